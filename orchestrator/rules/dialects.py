"""Which files are instructions for an agent host, and what their front matter scopes them to."""

import re
from typing import NamedTuple

from orchestrator.hosts import host_registry
from orchestrator.hosts.host_protocol import Dialect
from orchestrator.rules.rule_file import Load, split_globs
from orchestrator.text import frontmatter


class Scope(NamedTuple):
    load: Load = "always"
    paths: tuple[str, ...] = ()


_HOSTS = host_registry.every()
#: Of files with the same text, the one of the earliest dialect names the rule. `AGENTS.md` is host-neutral.
DIALECTS = (
    Dialect(r"AGENTS\.md"),
    *sorted((d for host in _HOSTS for d in host.dialects), key=lambda d: (bool(d.glob_keys), d.is_outdated)),
)
_ANY = re.compile(f"(?:{'|'.join(dialect.pattern for dialect in DIALECTS)})$")
_EVERYTHING = frozenset(("*", "**", "**/*", "**/*.*", "*.*", "**/**"))


def dialect_of(path: str) -> tuple[Dialect, str] | None:
    """The dialect of an instruction file, and the folder that it governs."""
    if not _ANY.search(path):
        return None
    # Backwards, since `.claude/rules/AGENTS.md` is a Claude rule.
    for dialect in reversed(DIALECTS):
        if match := re.fullmatch(rf"(|.*?/){dialect.pattern}", path):
            return dialect, match[1]
    return None


def is_in_host_folder(path: str) -> bool:
    """Whether a path is, or is below, a folder such as `.claude`."""
    return any(host.folder in path.split("/") for host in _HOSTS)


def split_loosely(content: str) -> tuple[dict[str, list[str]], str]:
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


def description_of(keys: dict[str, list[str]]) -> str:
    return frontmatter.unquoted(" ".join(keys.get("description", ())))


def scope_of(dialect: Dialect, folder: str, keys: dict[str, list[str]]) -> Scope:
    listed = next((keys[key] for key in dialect.glob_keys if key in keys), [])
    patterns = _globs(listed)
    always = "".join(keys.get("alwaysApply", ())).lower().strip("\"'").startswith("true")
    prefix = re.sub(r"[][*?{}!\\]", r"\\\g<0>", folder)
    if always or _EVERYTHING.intersection(patterns):
        return Scope("always", (f"{prefix}**",) if folder else ())
    if patterns:
        return Scope("always", tuple(_below(folder, prefix, pattern) for pattern in patterns))
    return Scope(dialect.default, (f"{prefix}**",) if folder else ())


def _globs(lines: list[str]) -> list[str]:
    """From a YAML list in either style, or a comma-separated string, quoted or not."""
    joined = ",".join(re.sub(r"^- +| #.*", "", line) for line in lines)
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
