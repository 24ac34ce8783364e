"""Findings as people and agents write them: Markdown or JSON, in a file or in a demand's folder."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PurePosixPath
from textwrap import dedent
from typing import Annotated, NamedTuple

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.models import After, Model, Strings
from orchestrator.base.patterns import regex
from orchestrator.demands import demand_folder, ids
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import decoding, fences, frontmatter, markdown
from orchestrator.text.redaction import redact

_SUFFIXES = (".md", ".markdown", ".txt")
#: JSON has no comments, but a file that starts with one was meant as JSON and gets its error.
_JSON_START = regex(r"""(?://.*\n)*\s*(\[\s*(["{\]\[]|$)|\{\s*["}]|\[[\d\s,.]*\]\s*$)""")
#: An object or a list that was cut off, or written as Python or JavaScript would.
_BROKEN_JSON = regex(r"(?s)\s*(?:\{[^}]*|\[[^\]]*|(?:\[\s*'|\{\s*'?\w+'?\s*:).*[\]}]\s*)")
_MARKER = regex(r" *(?:[-*+]|\d+[.)])(?:\s+\[[ xX]\](?=\s))?\s*")
#: A heading that labels a list of findings, and is not one itself.
_LABEL = regex(r"(key )?(findings?|lessons?( learn(ed|t))?|learnings?|notes)\b:?", re.IGNORECASE)
_HOWTO = r"how[ -]?tos?"
#: `How-to:` at the start of a finding, plain or in bold, and the same as a heading or a list's lead-in.
_HOWTO_LABEL = regex(rf"(?:[*_]{{0,2}}{_HOWTO}[*_]{{0,2}}\s*[:：][*_]{{0,2}}\s*)+", re.IGNORECASE)
_HOWTO_HEADING = regex(rf"[#*_ ]*{_HOWTO}[*_: ]*", re.IGNORECASE)
#: An agent's verdict on a memory that it was given, plain or with Markdown's marks. An id that is not a hash
#: needs backticks, or any sentence that starts with these words would be one. A package names a private
#: memory, or a demand's own, by its path.
_VERDICT = regex(
    r"[*_`]*(?:(?P<confirms>confirm(?:s|ed)?)|correct(?:s|ed)?)[*_:]* +"
    r"(?:`?(?:(?P<private>private/)|demand/[^/\s]+/memory/)?(?P<hash>[0-9a-f]{12})(?:\.md)?\b"
    r"|`(?P<id>[\w-]{2,64})`(?=[*_]*(?:[:.]?$|:)))[*_`]*[ .:,—–-]*(?:\*\*\s)?",
    re.IGNORECASE | re.MULTILINE,
)
#: A paragraph, with the code blocks that follow it.
_PARAGRAPH = regex(r".+(?:\n+```.*(?:\n(?!```).*)*\n```|\n[ \t]*\S.*)*")
#: A text with only `_STATUS_REPORT` words, including one of `_OUTCOMES`, is a status report and no finding.
_OUTCOMES = frozenset(
    """complete completed done finished fixed green implemented lgtm merged n na no none nothing ok okay pass
    passed passes passing ready resolved succeeded succeeds success successful tbd tested todo
    works""".split()  # noqa: SIM905
)
_STATUS_REPORT = _OUTCOMES | frozenset(
    """a add added all also and are as at been bug build builds change changes check checks ci clean described
    else everything existing expected far finding findings fine fix for found further good has have here i is
    issue issues it lessons lint locally new notable note noteworthy now problems ran record report requested
    response review so special status still successfully suite summary task test testing tests the this ticket
    time to unit unusual updated was were work yet""".split()  # noqa: SIM905
)
_COMMENT = regex(r"^ {0,3}<!--(?:(?!<!--|-->).)*-->[ \t]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Finding:
    """Clean, redacted text. `anchors` are `REPO:PATH[#SYMBOL]`."""

    text: str
    kind: str = "finding"
    anchors: tuple[str, ...] = ()


class _Details(Model):
    kind: Annotated[str, After(lambda kind: kind.strip().lower())] = "finding"
    anchors: Strings = ()


class _JsonFinding(_Details):
    text: str


def parse(source: str, name: str) -> list[Finding]:
    """The findings in a file's text: JSON, or Markdown's `##` sections, top-level list items or whole."""
    source = fences.unfenced_json(decoding.clean(source, name, limits.FINDINGS_FILE_BYTES))
    is_named_json = name.lower().endswith(".json") and source.strip()
    if is_named_json or _JSON_START.match(source) or _BROKEN_JSON.fullmatch(source):
        found = list(_from_json(decoding.parse_json(source, name), name))
    else:
        from orchestrator.text import footers

        keys, body = frontmatter.parse(source, name)
        details = _Details.checked(keys, name)
        verdicts, rest = _without_verdicts(footers.trimmed(body))
        found = [*((piece, details) for piece in _split(rest)), *((one, _Details()) for one in verdicts)]
    findings = []
    for words, details in found:
        words = redact(decoding.clean(words, f"{name} has a finding that", limits.MEMORY_BYTES)).strip()
        finding = labelled(Finding(words, details.kind, details.anchors))
        if says_something(_HOWTO_LABEL.sub("", words)):
            findings.append(finding)
    if len(findings) > limits.FINDINGS_PER_FILE:
        raise BadInput(
            f"{name} holds {len(findings)} findings, and the limit is {limits.FINDINGS_PER_FILE}. "
            "Use `memory import` for bulk."
        )
    return findings


def labelled(finding: Finding) -> Finding:
    """A finding that starts with `How-to:`, or whose kind is spelt so, is a how-to."""
    label = _HOWTO_LABEL.match(finding.text)
    if label and label.end() < len(finding.text) and finding.kind in ("finding", "lesson", "howto"):
        return Finding(finding.text[label.end() :], "howto", finding.anchors)
    return replace(finding, kind="howto") if _HOWTO_HEADING.fullmatch(finding.kind) else finding


class Verdict(NamedTuple):
    #: The id of a memory, or the path of a private one.
    on: str
    #: The words that are to replace it. Empty if it still holds.
    correction: str

    @property
    def is_private(self) -> bool:
        return "/" in self.on


def verdict_in(words: str) -> Verdict | None:
    """For a finding that reads `Confirms ID`, or `Corrects ID: TEXT`."""
    found = _VERDICT.match(words)
    if not found:
        return None
    correction = "" if found["confirms"] else words[found.end() :].strip()
    on = found["id"] or found["hash"].lower()
    on = f"private/{on}.md" if found["private"] else on
    return Verdict(on, correction) if found["confirms"] or correction else None


def _from_json(value: object, name: str) -> Iterator[tuple[str, _Details]]:
    if isinstance(value, dict):
        value = value.get("findings", [value])
    if not isinstance(value, list):
        raise BadInput(f"{name} is JSON, but not a list of strings or of objects with `text`.")
    for number, item in enumerate(value, 1):
        finding = _JsonFinding.checked(
            item if isinstance(item, dict) else {"text": item}, f"{name}, item {number}"
        )
        yield finding.text, finding


def _without_verdicts(body: str) -> tuple[list[str], str]:
    """The verdicts, each with the rest of its paragraph, and the other text, which must not join one."""
    verdicts: list[str] = []
    rest, goes_on = [], False
    for line in body.split("\n"):
        marker = _MARKER.match(line)
        words = line[marker.end() :] if marker and not line.startswith("**") else line
        if _VERDICT.match(words):
            verdicts.append(words)
            goes_on = not _VERDICT.fullmatch(words) or not verdict_in(words)
        elif goes_on and line.strip() and not (marker or line.startswith("#") or _HOWTO_LABEL.match(line)):
            verdicts[-1] += f"\n{line.strip()}"
        else:
            rest.append(line)
            goes_on = False
    return verdicts, "\n".join(rest)


def _split(body: str) -> list[str]:
    sections = [section for section in markdown.sections(body) if section.level == 2]
    if not sections:
        return _items(body)
    lines = body.split("\n")
    spans = []
    for section in sections:
        content = "\n".join(lines[section.body - 1 : section.end]).strip("\n")
        if _HOWTO_HEADING.fullmatch(section.title):
            pieces = _items(f"How-to:\n{content}")
        else:
            pieces = _items(content) if _LABEL.fullmatch(section.title) else [f"{section.title}\n\n{content}"]
        spans.append((section.start, section.end, pieces))
    return _with_prose(lines, spans)


def _items(body: str) -> list[str]:
    lines = body.split("\n")
    spans: list[tuple[int, int, list[str]]] = []
    label, done = "", 0
    for item in [*(one for one in markdown.list_items(body) if one.depth == 0), None]:
        start = item.start if item else len(lines) + 1
        between = [(at, line) for at, line in enumerate(lines[done : start - 1], done + 1) if line.strip()]
        if between:
            label = "How-to: " if _HOWTO_HEADING.fullmatch(between[-1][1]) else ""
        if item or spans or not _HOWTO_HEADING.fullmatch(between[0][1] if between else ""):
            spans += _labelled_paragraphs(lines, done + 1, start - 1)
        if item:
            first, *rest = lines[item.start - 1 : item.end]
            words = _MARKER.sub("", first, count=1) + "\n" + dedent("\n".join(rest))
            spans.append((item.start, item.end, [words if _HOWTO_LABEL.match(words) else label + words]))
            done = item.end
    if spans:
        return _with_prose(lines, spans)
    first, _, remainder = _COMMENT.sub("", body).strip().partition("\n")
    if _HOWTO_HEADING.fullmatch(first):
        return [f"How-to: {remainder}"]
    is_label = first.startswith("#") and _LABEL.match(first.lstrip("# "))
    return [remainder if is_label else f"{first}\n{remainder}"]


def _labelled_paragraphs(lines: list[str], first: int, last: int) -> list[tuple[int, int, list[str]]]:
    """The how-tos in prose between two line numbers. Each is one paragraph, with its code blocks."""
    starts = [
        at
        for at in range(first, last + 1)
        if _HOWTO_LABEL.match(lines[at - 1]) and not _HOWTO_HEADING.fullmatch(lines[at - 1])
    ]
    spans = []
    for start, following in pairwise([*starts, last + 1]):
        words = _PARAGRAPH.match("\n".join(lines[start - 1 : following - 1]))
        assert words, "the line at `start` is not empty"
        spans.append((start, start + words[0].count("\n"), [words[0]]))
    return spans


def _with_prose(lines: list[str], spans: list[tuple[int, int, list[str]]]) -> list[str]:
    """The findings of each span of lines. Prose between them joins the nearest, so that none is lost.

    It joins no how-to, which is in every package and has to be short.
    """
    groups: list[list[str]] = [[]]
    done = 0
    for start, end, found in [*spans, (len(lines) + 1, 0, [])]:
        prose = _prose(lines[done : start - 1])
        if groups[-1] and _HOWTO_LABEL.match(groups[-1][0]):
            groups.append([])
        groups[-1].append(prose if says_something(prose) else "")
        groups += [[piece] for piece in found if says_something(piece)]
        done = end
    if len(groups) > 1 and not _HOWTO_LABEL.match(groups[1][0]):
        groups[:2] = [groups[0] + groups[1]]
    return ["\n\n".join(part.rstrip() for part in group if part) for group in groups]


def _prose(lines: list[str]) -> str:
    """The text without lead-ins: headings, a template's comments, or a lone line that ends in a colon."""
    block = _COMMENT.sub("", "\n".join(lines))
    block = re.sub(r"(?m)^#+ .*$|^.+\n=+$", "", block).strip() if "```" not in block else block.strip()
    block = "\n".join(line for line in block.split("\n") if not _HOWTO_HEADING.fullmatch(line)).strip()
    return "" if block.endswith(":") and "\n" not in block else block


def says_something(words: str) -> bool:
    """False for answers such as "None", "Done." and "All 12 tests pass"."""
    if len(words.strip()) > 100:
        return True
    used = set(re.findall(r"[^\W\d_]+", words.lower().replace("not applicable", "none")))
    is_status = used <= _STATUS_REPORT and not used.isdisjoint(_OUTCOMES)
    return bool(re.search(r"[^\W_]", words)) and not is_status


def is_findings_file(relative: str) -> bool:
    """Whether a file at this path in a demand's folder holds findings that were written by hand."""
    path = PurePosixPath(relative)
    if (
        relative in (demand_folder.SPEC, demand_folder.PROGRESS)
        or path.parts[0] == demand_folder.ARTIFACTS_FOLDER
    ):
        return False
    if path.parts[0] == demand_folder.MEMORY_FOLDER and re.fullmatch(r"[0-9a-f]{8,}", path.stem):
        return False
    is_json = path.suffix == ".json" and path.parts[0].lower().startswith("finding")
    return not path.name.startswith(".") and (is_json or path.suffix.lower() in _SUFFIXES)


def committed_files(snapshot: Snapshot, demand_id: str) -> list[str]:
    """The findings files in a demand's folder."""
    folder = ids.folder(demand_id)
    return [entry.path for entry in snapshot.walk(folder) if is_findings_file(entry.path[len(folder) + 1 :])]


def read_committed(snapshot: Snapshot, path: str) -> list[Finding]:
    return decode(snapshot.read(path) or b"", path)


def decode(data: bytes, name: str) -> list[Finding]:
    return parse(decoding.decode(data, name, limits.FINDINGS_FILE_BYTES), name)


def files_on_disk(clone: Path, demand_id: str) -> list[str]:
    """The findings files in a demand's folder of a clone. Symbolic links are not followed."""
    clone = clone.resolve()
    folders = (path for path in clone.glob(f"{ids.FOLDER}/*") if path.name.casefold() == demand_id.casefold())
    found = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    paths = (file.relative_to(clone).as_posix() for file in found if file.resolve() == file)
    return sorted(path for path in paths if belongs_to(demand_id, path))


def belongs_to(demand_id: str, path: str) -> bool:
    """Whether a path from the top of the repository is one of a demand's findings files."""
    parts = path.split("/", 2)
    return len(parts) == 3 and parts[1].casefold() == demand_id.casefold() and is_findings_file(parts[2])
