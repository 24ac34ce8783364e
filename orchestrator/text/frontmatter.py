"""YAML front matter of Markdown files. Every scalar is read as text, so `0123` and `no` stay as typed."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.patterns import regex
from orchestrator.text.decoding import check_nesting, check_size, too_deep

# The first line inside must look like YAML. Otherwise a document that starts with a horizontal rule would
# lose its first section.
_BLOCK = regex(
    r"""\A\n*---[ \t]*\n
        (?P<yaml>(?:(?=(?:[ \t]*(?:\#.*)?\n)*[ \t]*(?:\{|["']?[\w$.-][\w$. -]*+["']?[ \t]*:))(?:.*\n)*?)??)
        (?:---|\.\.\.)[ \t]*(?:\n|\Z)""",
    re.VERBOSE,
)


def split(text: str) -> tuple[str, str]:
    """The front matter's YAML (empty if there is none) and the body."""
    found = _BLOCK.match(text)
    return (found["yaml"], text[found.end() :]) if found else ("", text)


def unquoted(value: str) -> str:
    """A value of another tool's front matter, which need not be valid YAML, without its quotes."""
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", value)


def parse(text: str, name: str) -> tuple[dict[str, Any], str]:
    """The keys and the body of the file that messages call `name`."""
    source, body = split(text)
    if not source:
        return {}, body
    import yaml

    check_size(len(source), limits.FRONT_MATTER_BYTES, f"The front matter of {name}")
    source = _with_plain_markers(source)
    try:
        keys = yaml.load(source, yaml.CBaseLoader) or {}
    except yaml.YAMLError as error:
        if "nesting depth" in str(error):
            raise too_deep(name) from None
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 2}" if mark else ""
        problem = getattr(error, "problem", None) or "it holds a control character"
        raise BadInput(
            f"The front matter of {name} is not valid YAML{where}: {problem}. "
            "Put quotes around values that hold ':', '*' or '#'."
        ) from None
    if not isinstance(keys, dict):
        raise BadInput(f"The front matter of {name} is not a list of `key: value` lines. Fix it.")
    written = re.findall(r"(?m)^([\w-]+):", source)
    if len(written) > len(keys) and (twice := [key for key, n in Counter(written).items() if n > 1]):
        raise BadInput(f"The front matter of {name} has the key `{twice[0]}` twice. Keep one.")
    check_nesting(keys, f"The front matter of {name}", 10 * len(source))
    return keys, body


def _with_plain_markers(source: str) -> str:
    """A file is redacted before it is parsed, and the brackets of a marker can make its YAML invalid."""
    import yaml

    try:
        if "[redacted:" in source:
            yaml.compose(source, yaml.CBaseLoader)
    except yaml.YAMLError:
        return re.sub(r"\[redacted:[\w-]+\]", "redacted", source)
    return source


def compose(keys: Mapping[str, Any], body: str, *, over: str = "") -> str:
    """A file with these keys and this body. Keys whose value is None are left out.

    With `over`, the file's earlier text, every other key of it stays exactly as it was written.
    """
    import yaml

    wanted = {key: value for key, value in keys.items() if value is not None}
    source = yaml.dump(wanted, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=10_000)
    source = (source if wanted else "") + _without(_with_plain_markers(split(over)[0]), keys)
    body = body.strip("\n") + "\n"
    return f"---\n{source}---\n{body}" if source or _BLOCK.match(body) else body


def _without(source: str, unwanted: Mapping[str, Any]) -> str:
    import yaml

    root = yaml.compose(source, yaml.CBaseLoader)
    if not isinstance(root, yaml.MappingNode):
        return source
    if root.flow_style or root.start_mark.column or re.search(r"[:-] +[&*]\w", source):
        # Its lines cannot be taken apart one key at a time.
        rest = {k: v for k, v in yaml.load(source, yaml.CBaseLoader).items() if k not in unwanted}
        return yaml.dump(rest, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True) if rest else ""
    lines = source.splitlines(keepends=True)
    starts = [key.start_mark.line for key, _ in root.value] + [len(lines)]
    kept = lines[: starts[0]]
    for (key, _), start, end in zip(root.value, starts, starts[1:], strict=False):
        own = lines[start:end]
        kept += [line for line in own if line.startswith("#")] if key.value in unwanted else own
    return "".join(kept)
