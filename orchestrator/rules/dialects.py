"""Where each agent host keeps its instructions, and how it scopes them."""

import re
from typing import NamedTuple

from orchestrator.rules.rule_file import Load, split_globs
from orchestrator.text import frontmatter


class Scope(NamedTuple):
    load: Load = "always"
    paths: tuple[str, ...] = ()


class Dialect(NamedTuple):
    #: Matches the path. What precedes the match is the folder that the file governs.
    pattern: str
    #: The front matter keys that may hold its globs.
    glob_keys: tuple[str, ...] = ()
    #: What a file with no globs means.
    default: Load = "always"
    has_imports: bool = False


#: When files say the same, the earlier dialect names the rule.
DIALECTS = (
    Dialect(r"AGENTS\.md"),
    Dialect(r"(?:\.claude/)?CLAUDE\.md", has_imports=True),
    Dialect(r"\.github/copilot-instructions\.md"),
    Dialect(r"\.cursorrules"),
    Dialect(r"\.claude/rules/.+\.md", ("paths", "globs"), has_imports=True),
    Dialect(r"\.cursor/rules/.+\.mdc?", ("globs",), default="on-demand"),
    Dialect(r"\.github/instructions/.+\.instructions\.md", ("applyTo",), default="on-demand"),
)
_EVERYTHING = frozenset(("*", "**", "**/*", "**/*.*", "*.*", "**/**"))


def dialect_of(path: str) -> tuple[Dialect, str] | None:
    """The dialect of an instruction file, and the folder that it governs."""
    if not path.endswith((".md", ".mdc", ".cursorrules")):
        return None
    # Backwards, since `.claude/rules/AGENTS.md` is a Claude rule.
    for dialect in reversed(DIALECTS):
        if match := re.fullmatch(rf"(|.*?/){dialect.pattern}", path):
            return dialect, match[1]
    return None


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
        return Scope("always", tuple(_below(prefix, pattern) for pattern in patterns))
    return Scope(dialect.default, (f"{prefix}**",) if folder else ())


def _globs(lines: list[str]) -> list[str]:
    """From a YAML list in either style, or a comma-separated string, quoted or not."""
    joined = ",".join(re.sub(r"^- +| #.*", "", line) for line in lines)
    if joined.startswith("[") and joined.endswith("]"):
        joined = joined[1:-1]
    return [glob for glob in split_globs(joined) if glob not in ("null", "~")]


def _below(prefix: str, pattern: str) -> str:
    sign, glob = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if not prefix or glob.startswith(prefix):
        return pattern
    inner = glob.removeprefix("./").lstrip("/") if "/" in glob.rstrip("/") else f"**/{glob}"
    return sign + prefix + inner
