"""The headings of a Markdown file, as symbols.

This is a line scan and not a full Markdown parse, which would take several times as long as
parsing the same amount of code.
"""

import re
from collections.abc import Iterator

from orchestrator.index.model import Symbol
from orchestrator.index.symbols import Extracted, body_hash
from orchestrator.text.display import one_line
from orchestrator.text.fences import with_fences

_WIDTH = 120
_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_UNDERLINE = re.compile(r" {0,3}(=+|-+)[ \t]*")


def _headings(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """The line index, level and title of each heading outside front matter and code fences."""
    first = lines.index("---", 1) + 1 if lines[0] == "---" and "---" in lines[1:] else 0
    paragraph: int | None = None
    for number, (line, is_fenced) in enumerate(with_fences(lines[first:]), first):
        above, paragraph = paragraph, None
        if is_fenced:
            continue
        if heading := _HASHES.match(line):
            title = heading[2].rstrip()
            yield number, len(heading[1]), title.rstrip("#") if title.rstrip("#").endswith(" ") else title
        elif above is not None and (underline := _UNDERLINE.fullmatch(line)):
            yield above, 1 if "=" in underline[1] else 2, " ".join(lines[above:number])
        elif line.strip() and not line.startswith(("    ", "\t", "- ", "* ", ">", "|", "<", "---")):
            paragraph = number if above is None else above


def outline(text: str) -> Extracted:
    lines = text.removesuffix("\n").split("\n")
    ends = dict.fromkeys(range(1, 7), len(lines))
    symbols = []
    for start, level, raw in reversed(list(_headings(lines))):
        if title := one_line(raw, _WIDTH):
            section = body_hash("".join(lines[start : ends[level]]).encode())
            symbols.append(
                Symbol("heading", title, f"{'#' * level} {title}", "", start + 1, ends[level], section)
            )
        ends.update(dict.fromkeys(range(level, 7), start))
    symbols.reverse()
    return Extracted(symbols[0].name if symbols else "", tuple(symbols), ())
