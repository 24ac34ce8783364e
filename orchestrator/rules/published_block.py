"""The marked block that `publish` writes into a file of a source repository.

Each part of it has a stamp, a hash of its words. So the file alone shows what was edited, in any clone and
on any branch. The last line has a tag for each record, which shows one that was deleted.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote, unquote

from orchestrator.base.errors import BadInput
from orchestrator.base.patterns import regex
from orchestrator.rules.rule_file import Rule, name_of
from orchestrator.text import fences, markdown
from orchestrator.text.display import one_line

#: The words of a block that come from no record.
OWN_WORDS = {
    "notice": "<!-- Written by `orchestrator publish`. An edit in this block becomes a proposed change. -->",
    "displaced": "Read `{}` and follow it, unless you have it already.",
    "rule": "## Team rules",
    "index": "## More rules\n\nRead a file below only when your work touches what its line names.",
    "instruction": "## Team instructions",
    "pin": "## Good to know",
    "howto": "## How work is done here",
    "more": "Some of the team's knowledge did not fit here. `orchestrator publish` names it.",
    "reporting": (
        "## Reporting what you learn\n\n"
        "If you learned something that the next agent will need, list it under `## Findings` in your pull "
        "request's description.\n"
        "Start an item with `How-to:` if it says how to build, test or run things here."
    ),
}
#: These lines start a part with no marker, so that the block reads better. Committed blocks depend on them.
_UNMARKED = {OWN_WORDS[name] for name in ("notice", "rule", "instruction", "pin", "howto")}
#: Prettier rewrites the code in fences too, which no stamp could tell from an edit.
_SPARED = ("<!-- prettier-ignore-start -->", "<!-- prettier-ignore-end -->")
_TABLE_RULE = regex(r"(?m)^[ \t]*+\|[-:| \t]++$")
_CODE_OR_EMPHASIS = regex(r"(`++)[^`]*+\1|(?<!\w)(_++)(?=\S)|(?<=[^\s_])(_++)(?!\w)")

_MARKER = regex(r"\ufeff?[ \t]*<!--\s*orchestrator:(begin|end)\b(.*?)(-->)?\s*")
_PART = regex(r"(?m)^[ \t]*<!--\sorchestrator:\s(?:(\S+)\s)?([0-9a-f]{8})\s-->[^\S\n]*$")
_LINE = regex(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_REMEDY = "Restore the block from Git, or delete it whole, and publish again."
_APPLIES = regex(r"\AApplies to .*`\.\n\n")

#: What would end the block, and what makes Kiro or VS Code load a file. They do not spare code.
_DIRECTIVE = regex(r"(?i)<!--\s*orchestrator(?=:)|#(?=\[\[file:|file:)")
#: Gemini CLI's idea of code, which is not Markdown's.
_BETWEEN_BACKTICKS = regex(r"(?s)(`+).*?\1")
_FOR_GEMINI = regex(r"(?<!\S)@")
_AT = r"(?<![A-Za-z0-9])@(?=[^\s@])"
#: A team or a package, which reads best as code.
_NAME = regex(r"(?<![^\s(\[*])@\w+(?:[./-]\w+)*+(?=\]\(|[.,;:!?)*]*(?:\s|\Z))")
_URL = regex(r"https?://[^\s<>()`\1]+")
_SPAN = regex(r"(`++) ?(.*?) ?(?<!`)\1")
_IN_PROSE = regex(rf"\\?(`|<!--|{_AT})")
_ENTITIES = {"`": "&#96;", "<!--": "&lt;!--", "@": "&#64;"}
#: These are broken up even in code, in case some host sees none there.
_LEADS_OUT = regex(r"(?<!\S)@(?=[/~]|\S{0,500}\.\./)")


class Part(NamedTuple):
    #: The rule or memory. Empty for our own words.
    ref: str
    text: str
    #: Of the text as it was published.
    stamp: str

    @classmethod
    def of(cls, ref: str, text: str) -> "Part":
        return cls(ref, text, stamp_of(text))

    @property
    def is_edited(self) -> bool:
        return self.stamp != stamp_of(self.text)

    def written(self) -> str:
        if not self.ref and self.text in _UNMARKED:
            return f"{self.text}\n\n"
        name = f"{quote(self.ref)} " if self.ref else ""
        return f"<!-- orchestrator: {name}{self.stamp} -->\n\n{self.text}\n\n"


class Block(NamedTuple):
    parts: Sequence[Part]
    #: The `key=value` words of its first line.
    options: Mapping[str, str]
    tags: Sequence[str]

    @classmethod
    def of(cls, parts: Sequence[Part], **options: str) -> "Block":
        tags = [tag_of(part.ref) for part in parts if part.ref]
        return cls(parts, {key: value for key, value in options.items() if value}, tags)

    @property
    def deleted(self) -> set[str]:
        """The tags of the records that someone took out."""
        return set(self.tags) - {tag_of(part.ref) for part in self.parts}

    @property
    def is_edited(self) -> bool:
        return bool(self.deleted) or any(part.is_edited for part in self.parts)

    def says_the_same(self, other: "Block") -> bool:
        """A formatter may have rewrapped either, and must not be fought."""
        one, two = ([(p.ref, p.stamp, p.is_edited) for p in block.parts] for block in (self, other))
        return (one, self.options, self.tags) == (two, other.options, other.tags)

    def written(self) -> str:
        options = "".join(f" {key}={value}" for key, value in self.options.items())
        parts, tags = "".join(map(Part.written, self.parts)), "".join(f" {tag}" for tag in self.tags)
        parts = f"{_SPARED[0]}\n{parts}{_SPARED[1]}\n"
        return f"<!-- orchestrator:begin{options} -->\n{parts}<!-- orchestrator:end{tags} -->\n"


class SplitFile(NamedTuple):
    """A file's text, exactly, around its block. With no block, all of it is `before`."""

    before: str
    block: Block | None = None
    after: str = ""

    @property
    def outside(self) -> str:
        has_gap = self.before.endswith("\n\n") and self.after.startswith("\n")
        return self.before + self.after[has_gap:]


def split(text: str, name: str) -> SplitFile:
    """Raises `BadInput` if the markers are damaged."""
    if "orchestrator:" not in text:
        return SplitFile(text)
    lines = _LINE.findall(text)
    markers = {at: found for at, line in enumerate(lines) if (found := _MARKER.fullmatch(line))}
    prose = {at for at, (_, is_fenced) in enumerate(fences.with_fences(lines)) if not is_fenced}
    parts = [at for at, line in enumerate(lines) if _PART.match(line)]
    # Markers in code are the team's own example, unless a fence that was left open hides the real ones.
    if not (len(markers) == 2 and parts):
        markers = {at: found for at, found in markers.items() if at in prose}
        parts = [at for at in parts if at in prose]
    if not (markers or parts):
        return SplitFile(text)
    begins, ends = ([at for at, found in markers.items() if found[1] == kind] for kind in ("begin", "end"))
    for kind, places in (("begin", begins), ("end", ends)):
        if len(places) != 1:
            where = ", ".join(str(at + 1) for at in places)
            problem = f"more than one marker (lines {where})" if places else "no marker"
            raise BadInput(f"The published block in {name} has {problem} `orchestrator:{kind}`. {_REMEDY}")
    [begin], [end] = begins, ends
    if end < begin:
        raise BadInput(f"The published block in {name} ends in line {end + 1}, before it begins. {_REMEDY}")
    for at in (at for at in (begin, end) if not markers[at][3] or "-->" in markers[at][2]):
        raise BadInput(f"The marker in line {at + 1} of {name} is damaged, or shares its line. {_REMEDY}")
    inside = _parts("".join(line.rstrip("\r\n") + "\n" for line in lines[begin + 1 : end]))
    if any(part.is_edited and re.search(r"(?m)^(?:<{7}|>{7}) ", part.text) for part in inside):
        raise BadInput(f"The published block in {name} has a merge conflict. Take either side, and publish.")
    block = Block(inside, dict(re.findall(r"(\w+)=(\S+)", markers[begin][2])), markers[end][2].split())
    mark = "\ufeff" * lines[begin].startswith("\ufeff")
    return SplitFile("".join(lines[:begin]) + mark, block, "".join(lines[end + 1 :]))


def _parts(inside: str) -> list[Part]:
    parts = []
    pieces = ["", "", *_PART.split(inside)]
    for ref, stamp, text in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        lines: list[str] = []
        for line, is_fenced in fences.with_fences(text.split("\n")):
            words = "" if is_fenced else " ".join(line.split())
            if words in _SPARED:
                continue
            if words in _UNMARKED:
                parts.append(Part(unquote(ref or ""), "\n".join(lines).strip("\n"), stamp))
                ref, stamp, lines = "", stamp_of(line), []
            lines.append(line)
        parts.append(Part(unquote(ref or ""), "\n".join(lines).strip("\n"), stamp))
    return [part for part in parts if part.stamp or part.text.strip()]


def stamp_of(text: str) -> str:
    """What formatters change does not count: spacing, and the marks of lists, tables and emphasis.

    In a fence, the marks and the indentation have a meaning.
    """
    words: list[str] = []
    for is_fenced, group in groupby(fences.with_fences(text.split("\n")), key=lambda one: one[1]):
        lines = [line.expandtabs(4) for line, _ in group]
        if is_fenced:
            filled = [(len(line) - len(line.lstrip()), line) for line in lines if line.strip()]
            words += " ".join(f"{depth - filled[0][0]} {line}" for depth, line in filled).split()
        else:
            prose = re.sub(r"(?m)^ *[*+] ", "- ", "\n".join(lines))
            prose = _TABLE_RULE.sub(lambda row: re.sub("-+", "-", row[0].replace(" ", "")), prose)
            prose = _CODE_OR_EMPHASIS.sub(lambda found: found[0] if found[1] else "*" * len(found[0]), prose)
            words += prose.replace("|", " | ").split()
    return _hash(" ".join(words), 8)


def tag_of(ref: str) -> str:
    return _hash(ref, 6)


def _hash(text: str, digits: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:digits]


def rule_text(rule: Rule) -> str:
    """Raises `BadInput` for one that cannot be made safe."""
    source = markdown.without_comments(rule.text).strip("\n")
    if re.match(r"#{1,6} ", source) and len(markdown.headings(source)) == 1:
        title, _, body = markdown.nested(source, 3).partition("\n")
    else:
        words = re.sub(r"[\W_]+", " ", name_of(rule.path).rpartition("/")[2]).strip()
        title, body = f"### {words[:1].upper()}{words[1:]}", markdown.nested(source, 4)
    return inert(f"{title}\n\n{_applies(rule.paths)}{body.strip(chr(10))}".rstrip())


def memory_text(text: str, paths: Sequence[str] = ()) -> str:
    return inert(_applies(paths) + markdown.nested(markdown.without_comments(text), 4).strip("\n"))


def holds_rule(part: Part, rule: Rule) -> bool:
    return stamp_of(part.text) == stamp_of(rule_text(rule))


def holds_memory(part: Part, text: str) -> bool:
    return stamp_of(_APPLIES.sub("", part.text)) == stamp_of(_APPLIES.sub("", memory_text(text)))


def scope_text(paths: Sequence[str]) -> str:
    wanted = ", ".join(markdown.code(one) for one in paths if not one.startswith("!")) or "all files"
    unwanted = ", ".join(markdown.code(one[1:]) for one in paths if one.startswith("!"))
    return wanted + f", except {unwanted}" * bool(unwanted)


def occasion(paths: Sequence[str], description: str) -> str:
    """When to read a rule's file. Only one that is on demand has a `description`."""
    about = one_line(markdown.without_comments(description), 160).rstrip(".")
    scope = scope_text(paths) if paths else ""
    return inert(f"- {about} ({scope})" if about and scope else f"- {about or scope or 'Any'}")


def _applies(paths: Sequence[str]) -> str:
    return f"Applies to {scope_text(paths)}.\n\n" if paths else ""


def inert(text: str) -> str:
    """`text` so that it ends no block, hides nothing after it, and makes no host load a file.

    Hosts follow `@path` outside code, and each has its own idea of code. Copilot also ignores a backslash.
    """
    text = _DIRECTIVE.sub(lambda found: found[0] + " ", text.replace("\r", "\n"))
    if not re.search("[`@]|~~~|<!--", text):
        return text
    for found in reversed(list(re.finditer("\1+", markdown.without_code(text)))):
        # Gemini CLI ends a span at any run of backticks that is long enough.
        if (span := _SPAN.fullmatch(text, *found.span())) and span[1] in span[2]:
            text = text[: found.start()] + markdown.code(span[2]) + text[found.end() :]
    for found in reversed(list(_URL.finditer(markdown.without_code(text)))):
        text = text[: found.start()] + found[0].replace("/@", "/%40") + text[found.end() :]
    for found in reversed(list(_NAME.finditer(markdown.without_code(text)))):
        text = f"{text[: found.start()]}`{found[0]}`{text[found.end() :]}"
    for found in reversed(list(_IN_PROSE.finditer(markdown.without_code(text)))):
        text = text[: found.start()] + _ENTITIES[found[1]] + text[found.end() :]
    prose, unfenced = markdown.without_code(f"{text}\n\nx"), fences.without_fences(text)
    unquoted = _BETWEEN_BACKTICKS.sub(lambda found: "\0" * len(found[0]), text)
    lines = zip(fences.with_fences(text.split("\n")), prose.split("\n"), strict=False)
    is_disputed = any(is_fenced and seen.strip("\0 ") for (_, is_fenced), seen in lines)
    if is_disputed or "`" in unquoted or not prose.endswith("x") or fences.closed(text) != text:
        raise BadInput("Hosts would disagree on where its code ends. Give each code fence a line of its own.")
    for at in reversed([found.start() for found in re.finditer(_AT, text)]):
        is_outside_fence = prose[at] == "\0" and unfenced[at] == "@"
        if is_outside_fence or _LEADS_OUT.match(text, at) or _FOR_GEMINI.match(unquoted, at):
            text = f"{text[: at + 1]} {text[at + 1 :]}"
    return text
