"""Find the code fences of Markdown by a scan of its lines.

markdown-it takes fourteen times as long (110 ms for each MB, against 8 ms), and 15 ms to import, which
`package` and the index's workers are spared.
"""

from collections.abc import Iterable, Iterator

from orchestrator.base.patterns import regex

_MARK = regex(r"[ \t]*+(`{3,}+(?!.*`)|~{3,})(.*)")
_FENCED_JSON = regex(r"\s*```json\n((?:(?!```).*\n)*)```\s*")
#: A mark that is indented this far is code, unless it lies in a list item.
_CODE_INDENT = 4


def with_fences(lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is code in a fence or the fence around it."""
    return ((line, is_fenced) for line, is_fenced, _ in _scan(lines))


def without_fences(text: str) -> str:
    """`text` with spaces in place of its fenced lines, so that positions stay true."""
    if "```" not in text and "~~~" not in text:
        return text
    return "\n".join(" " * len(line) if hide else line for line, hide in with_fences(text.split("\n")))


def unfenced_json(text: str) -> str:
    """What is inside, if `text` is one fence of JSON, as a language model writes it."""
    fenced = _FENCED_JSON.fullmatch(text)
    return fenced[1] if fenced else text


def closed(text: str) -> str:
    """`text`, and the mark that closes a fence which it leaves open."""
    *_, (_, _, closing) = _scan(text.split("\n"))
    return f"{text}\n{closing}" if closing else text


def _scan(lines: Iterable[str]) -> Iterator[tuple[str, bool, str]]:
    """With each line, also what would close the fence that is open after it."""
    fence, indent = "", 0
    for line in lines:
        mark = _MARK.match(line) if "```" in line or "~~~" in line else None
        if not (fence or mark):
            yield line, False, ""
            continue
        own = len(line[: len(line) - len(line.lstrip(" \t"))].expandtabs(_CODE_INDENT))
        if indent >= _CODE_INDENT > own and line.strip():
            # The list item has ended, and its fence with it.
            fence, indent = "", 0
        is_fenced = bool(fence or mark)
        deepest = _CODE_INDENT + (indent if indent >= _CODE_INDENT else 0)
        if mark and not fence:
            fence, indent = mark[1], own
        elif mark and mark[1].startswith(fence) and not mark[2].strip() and own < deepest:
            fence, indent = "", 0
        yield line, is_fenced, " " * indent + fence
