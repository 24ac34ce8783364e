"""Find a repository's instructions for agents, each text once."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.patterns import regex
from orchestrator.hosts import host_registry
from orchestrator.hosts.host_protocol import Dialect
from orchestrator.rules import published_block
from orchestrator.rules.rule_file import Load, digest, split_globs, trimmed
from orchestrator.text import decoding, frontmatter, markdown
from orchestrator.text.fences import without_fences
from orchestrator.text.redaction import credential_families, redact

_HOSTS = host_registry.every()
#: Roo reads its folders whatever the files are called, and writes the rules of a mode as XML.
_ROO_FILE = r"(?:.+\.(?:mdc?|txt|xml)|[^.]+)"
#: The instruction files of the hosts that have no module in `hosts/`, by the folder of each.
_OTHER_HOSTS = {
    (".windsurf", ".devin"): (
        Dialect(r"\.windsurfrules", is_outdated=True),
        Dialect(
            r"\.(?:windsurf|devin)/rules/.+\.md",
            ("globs",),
            default="on-demand",
            modes={"trigger: always_on": "always", "trigger: glob": "scoped", "trigger": "on-demand"},
        ),
    ),
    (".clinerules", ".cline"): (
        Dialect(r"\.clinerules", is_outdated=True),
        Dialect(
            r"(?:\.clinerules/(?!workflows/|hooks/|skills/)|\.cline/rules/).+\.(?:md|txt)",
            ("paths",),
            modes={"paths: []": "on-demand"},
        ),
    ),
    (".roo",): (
        Dialect(r"\.roorules", is_outdated=True),
        Dialect(rf"\.roo/rules/{_ROO_FILE}"),
        # These are for one of its modes, such as `architect`.
        Dialect(rf"(?:\.roo/rules-[\w-]+/{_ROO_FILE}|\.(?:roo|cline)rules-[\w-]+)", default="on-demand"),
    ),
    (".kiro",): (
        Dialect(
            r"\.kiro/steering/.+\.md",
            ("fileMatchPattern",),
            modes={"inclusion: always": "always", "inclusion: filematch": "scoped", "inclusion": "on-demand"},
        ),
    ),
    (".junie",): (Dialect(r"\.junie/(?:AGENTS|guidelines|playbook|(?:rules|guidelines)/.+)\.md"),),
    (".amazonq",): (Dialect(r"\.amazonq/rules/.+\.md"),),
    (".continue",): (
        Dialect(r"\.continuerules", is_outdated=True),
        Dialect(
            r"\.continue/rules/.+\.(?:md|ya?ml)",
            ("globs",),
            modes={"invokable: true": "on-demand", "alwaysApply: false": "scoped", "regex": "scoped"},
        ),
    ),
}
_HOST_FOLDERS = {*(host.folder for host in _HOSTS), *(name for names in _OTHER_HOSTS for name in names)}
#: Of files with the same text, the one of the earliest dialect names the rule. `AGENTS.md` is host-neutral.
_DIALECTS = (
    Dialect(r"AGENTS\.md"),
    *sorted((d for host in _HOSTS for d in host.dialects), key=lambda d: (bool(d.glob_keys), d.is_outdated)),
    *(dialect for dialects in _OTHER_HOSTS.values() for dialect in dialects),
)
_ANY = regex(f"(?:{'|'.join(dialect.pattern for dialect in _DIALECTS)})$")
_EVERYTHING = frozenset(("*", "**", "**/*", "**/*.*", "*.*", "**/**"))

#: As in Claude Code.
IMPORT_HOPS = 5
LINK_HOPS = 8
_LONGEST_PATH = 4096
_PROSE_ENDINGS = (".md", ".mdc", ".markdown", ".txt", ".rst", ".cursorrules")
_CODE_OR_IMPORT = regex(
    r"(?s)``[^\n]+?``|`[^`\n]+`|<!--.*?(?:-->|\Z)"
    r"|(?<![^\s(*])@(?P<target>(?:\\ |[^\s`])*[^\s`.,;:!?)*])"
)


class Scope(NamedTuple):
    load: Load = "always"
    paths: tuple[str, ...] = ()


def dialect_of(path: str) -> tuple[Dialect, str] | None:
    """The dialect of an instruction file, and the folder that it governs."""
    if not _ANY.search(path):
        return None
    # Backwards, since `.claude/rules/AGENTS.md` is a Claude rule.
    for dialect in reversed(_DIALECTS):
        if match := re.fullmatch(rf"(|.*?/){dialect.pattern}", path):
            return dialect, match[1]
    return None


def _is_in_host_folder(path: str) -> bool:
    """Whether a path is, or is below, a folder such as `.claude`."""
    return not _HOST_FOLDERS.isdisjoint(path.split("/"))


def _split_loosely(content: str) -> tuple[dict[str, list[str]], str]:
    """The lines of each front matter key, and the body. Hosts accept what YAML does not: `globs: *.ts`."""
    source, body = frontmatter.split(content)
    # Cursor's editor puts its own keys, often empty, above those that a file already has.
    pasted, body = frontmatter.split(body) if source else ("", body)
    keys: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in (source + pasted).split("\n"):
        if match := re.match(r"([\w-]+) *:(.*)", line):
            lines = []
            keys[match[1]] = keys.get(match[1]) or lines
            line = match[2]
        if line.strip() and not re.fullmatch(r"#.*|[>|][+-]?", line.strip()):
            lines.append(line.strip())
    return keys, body


def _description_of(keys: dict[str, list[str]]) -> str:
    return frontmatter.unquoted(" ".join(keys.get("description", ())))


def _scope_of(dialect: Dialect, folder: str, keys: dict[str, list[str]]) -> Scope:
    listed = next((keys[key] for key in dialect.glob_keys if key in keys), [])
    patterns = _globs(listed)
    values = {key: re.sub(r"[\"']| #.*", "", "".join(lines)).strip().lower() for key, lines in keys.items()}
    stated = {one for key, value in values.items() if value for one in (key, f"{key}: {value}")}
    mode = next((mode for line, mode in dialect.modes.items() if line in stated), None)
    always = mode == "always" or (mode != "on-demand" and "alwaysApply: true" in stated)
    patterns = [] if mode == "on-demand" else patterns
    prefix = re.sub(r"[][*?{}!\\]", r"\\\g<0>", folder)
    if always or _EVERYTHING.intersection(patterns):
        return Scope("always", (f"{prefix}**",) if folder else ())
    if patterns:
        return Scope("always", tuple(_below(folder, prefix, pattern) for pattern in patterns))
    return Scope("on-demand" if mode else dialect.default, (f"{prefix}**",) if folder else ())


def _globs(lines: list[str]) -> list[str]:
    """From a YAML list in either style, or a comma-separated string, quoted or not."""
    joined = ",".join(re.sub(r"^- +| #.*", "", line) for line in lines)
    # People also write `a|b`. Within braces or parentheses, the bar belongs to its glob.
    joined = re.sub(r"(\([^()]*\)|\{[^{}]*\})|\|", lambda found: found[1] or ",", joined)
    # In `[locale]/**, app/[id]`, the first bracket closes early and starts no list.
    if joined.startswith("[") and joined.endswith("]") and not re.match(r"\[+[^][]*\]+[/.]", joined):
        joined = joined[1:-1]
    # Within double quotes, YAML has `\\[` for `\[`.
    return [glob.replace("\\\\", "\\") for glob in split_globs(joined) if glob not in ("null", "~")]


def _below(folder: str, prefix: str, pattern: str) -> str:
    """`prefix` is the glob that matches `folder` alone."""
    sign, glob = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if glob.startswith((prefix, folder)):
        return pattern
    inner = glob.removeprefix("./").lstrip("/") if "/" in glob.rstrip("/") else f"**/{glob}"
    return sign + prefix + inner


@dataclass(frozen=True)
class SourceFiles:
    """The files of a source repository that may be read."""

    paths: Set[str]
    #: The target of each symbolic link. Links are not among `paths`.
    links: Mapping[str, str]
    #: Raises `BadInput` for a file that cannot be supplied.
    read: Callable[[str], bytes]

    def resolve(self, path: str) -> str:
        """`path` with no links in it. One that leaves the repository is not among `paths`."""
        for _ in range(LINK_HOPS if len(path) <= _LONGEST_PATH else 0):
            parts = path.split("/")
            prefixes = ("/".join(parts[: end + 1]) for end in range(len(parts)))
            link = next((prefix for prefix in prefixes if prefix in self.links), None)
            if link is None:
                break
            target = posixpath.join(posixpath.dirname(link), self.links[link])
            path = posixpath.normpath(target + path[len(link) :])
        return path

    def names(self) -> Iterator[str]:
        """Every path, also as it is seen through a linked folder of a host, such as `.claude/rules`."""
        yield from self.paths
        for link in self.links:
            yield link
            if _is_in_host_folder(link):
                folder = self.resolve(link) + "/"
                yield from (f"{link}/{path[len(folder) :]}" for path in self.paths if path.startswith(folder))


class Instruction(NamedTuple):
    #: The file that holds the text, then those through which a host reaches it.
    files: tuple[str, ...]
    text: str
    description: str
    scope: Scope
    #: The kinds of credential that were redacted from the text.
    redacted: tuple[str, ...] = ()
    #: The hash of the text with them, which a ledger has if they were imported. It is never stored.
    unredacted_hash: str = ""


class FoundInstructions(NamedTuple):
    instructions: list[Instruction]
    #: Why each file that could not be taken was not.
    skipped: dict[str, str]


def find_instructions(source: SourceFiles) -> FoundInstructions:
    found = FoundInstructions([], {})
    known = ((path, match) for path in source.names() if (match := dialect_of(path)))
    for path, (dialect, folder) in sorted(known, key=lambda k: (k[1][1], _DIALECTS.index(k[1][0]), k[0])):
        if path.endswith((".yaml", ".yml")):
            found.skipped[path] = f"{path} holds rules as YAML. Write each as a Markdown file beside it."
        elif content := _content(source, path, found):
            scope = _scope_of(dialect, folder, _split_loosely(content)[0])
            _collect(source, path, content, scope, dialect.has_imports, found)

    copies: dict[str, list[Instruction]] = {}
    for instruction in found.instructions:
        # Copies made for another host often differ in their title alone.
        untitled = re.sub(r"\A# .*\n", "", instruction.text)
        copies.setdefault(" ".join(untitled.split()), []).append(instruction)
    # One file can be read both with and without its imports.
    by_file: dict[str, list[Instruction]] = {}
    for group in copies.values():
        by_file.setdefault(group[0].files[0], []).extend(group)
    return FoundInstructions([_merged(group) for group in by_file.values()], found.skipped)


def _content(source: SourceFiles, path: str, found: FoundInstructions) -> str:
    real = source.resolve(path)
    try:
        if real not in source.paths:
            raise BadInput(f"{path} is a link to something that is not in the repository.")
        content = decoding.decode(source.read(real), path, limits.RULE_BYTES)
        content = published_block.split(content, path).outside
    except BadInput as error:
        found.skipped[path] = str(error)
        return ""
    return content


def _collect(
    source: SourceFiles, start: str, content: str, scope: Scope, follow: bool, found: FoundInstructions
) -> None:
    """Add a file and all that it imports, each as an instruction of its own in the same scope."""
    pending = [(start, content, 0)]
    seen = {source.resolve(start)}
    for path, content, hops in pending:
        real = source.resolve(path)
        keys, body = _split_loosely(content)
        if hops and not real.lower().endswith(_PROSE_ENDINGS) and "." in posixpath.basename(real):
            keys, body = {}, f"{markdown.code(real)}:\n\n{markdown.fenced(content)}"
        body = markdown.without_comments(body)
        body, targets = _without_imports(source, real, body) if follow else (body, [])
        if re.search(r"\w", re.sub(r"(?m)^#+ .*", "", body) if targets else body):
            files = tuple(dict.fromkeys((real, path, start)))
            found.instructions.append(Instruction(files, trimmed(body), _description_of(keys), scope))
        for target in targets if hops < IMPORT_HOPS else ():
            if source.resolve(target) not in seen:
                seen.add(source.resolve(target))
                pending.append((target, _content(source, target, found), hops + 1))


def imports_in(text: str) -> list[str]:
    """The paths that a text imports with `@`, as it writes them."""
    return [name for match in _CODE_OR_IMPORT.finditer(without_fences(text)) if (name := _target_of(match))]


def _target_of(match: re.Match[str]) -> str:
    return (match["target"] or "").partition("#")[0].replace("\\ ", " ")


def _without_imports(source: SourceFiles, path: str, body: str) -> tuple[str, list[str]]:
    """The text with its `@path` imports made plain, and the files that they name."""
    targets = []

    def find(name: str) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
        return target if source.resolve(target) in source.paths else ""

    # On a system without symbolic links, Git checks a link out as a file that holds its target.
    if body.strip() and "\n" not in body.strip() and (linked := find(body.strip())):
        return "", [linked]
    plain, done = [], 0
    for match in _CODE_OR_IMPORT.finditer(without_fences(body)):
        if target := match["target"] and find(_target_of(match)):
            targets.append(target)
            start, end = match.span()
            is_whole_line = body[start - 1 : start] in ("", "\n") and body[end : end + 1] in ("", "\n")
            plain += [body[done:start], "" if is_whole_line else markdown.code(target)]
            done = end
    return "".join([*plain, body[done:]]), targets


def _merged(copies: list[Instruction]) -> Instruction:
    """One instruction in the widest scope of its copies, redacted."""
    widest = [copy for copy in copies if copy.scope.load == "always"] or copies
    widest = [copy for copy in widest if not copy.scope.paths] or widest
    paths = tuple(dict.fromkeys(glob for copy in widest for glob in copy.scope.paths))
    text, description = widest[0].text, next((copy.description for copy in copies if copy.description), "")
    return Instruction(
        files=tuple(dict.fromkeys(path for copy in widest for path in copy.files)),
        text=trimmed(redact(text)),
        description=redact(description),
        scope=Scope(widest[0].scope.load, tuple(map(redact, paths))),
        redacted=tuple(credential_families(f"{description}\n{text}")),
        unredacted_hash=digest(text),
    )
