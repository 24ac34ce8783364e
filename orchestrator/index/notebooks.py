"""Jupyter notebooks: their code and Markdown cells, at their lines in the file. Never outputs."""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from orchestrator.index import headings, symbols
from orchestrator.index.languages import NAMED
from orchestrator.index.map.data import Data
from orchestrator.index.model import FILE_BYTES, TOO_LARGE, Symbol, Unreadable

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_SOURCE = re.compile(rf'"source"\s*+:\s*+({_STRING}|\[(?:\s*+{_STRING}\s*+,?)*+\s*+\])')
_IMAGE = re.compile(r"data:[\w/+.-]{1,40};base64,[\w+/=]+")
#: A cell magic other than these holds another language.
_FOREIGN_CELL = re.compile(r"\s*%%(?!time|capture|prun|writefile \S+\.py)")
_MAGIC = re.compile(r"(?m)^([ \t]*+)(?:!(?!=)|%%?[a-z]).*")


class _Cell(NamedTuple):
    is_code: bool
    text: str
    #: For each line of the text, its line in the file.
    rows: list[int]


class Notebook:
    def __init__(self, text: str, clean: Callable[[str], str]) -> None:
        """`clean` is applied to each cell, and keeps its number of lines."""
        try:
            document = json.loads(text.strip() or '{"cells": []}')
            cells = [(cell["cell_type"], "".join(cell["source"])) for cell in document["cells"]]
            found = [cell for cell in _placed(text, cells) if cell.text]
        except (ValueError, TypeError, KeyError, RecursionError):
            raise Unreadable("it is not a notebook of format 4") from None
        if sum(len(cell.text.encode()) for cell in found) > FILE_BYTES:
            raise Unreadable(TOO_LARGE)
        self._cells = [cell._replace(text=clean(cell.text)) for cell in found]
        metadata = Data(document)["metadata"]
        kernel = metadata["kernelspec"]["language"].text or metadata["language_info"]["name"].text or "python"
        plain = re.sub(r"[^a-z#+]", "", kernel.lower())[:20] or "python"
        self._language = NAMED.get(plain.replace("c#", "csharp").replace("c++", "cpp"))
        #: The language of its code.
        self.language = self._language.name if self._language else plain.capitalize()

    def words(self) -> str:
        """The text of the cells, with each line where the file has it."""
        parts, reached = [], 1
        for cell in self._cells:
            for line, row in zip(cell.text.split("\n"), cell.rows, strict=True):
                parts += ["\n" * (row - reached) or " ", line]
                reached = row
        return "".join(parts)

    def outline(self) -> symbols.Extracted:
        found: list[Symbol] = []
        imports: dict[str, None] = {}
        assigned = set()
        for cell in self._cells:
            own = self._outline_of(cell)
            imports |= dict.fromkeys(own.imports)
            for symbol in own.symbols:
                # Cells assign the same names again and again.
                if symbol.kind != "variable" or symbol.name not in assigned:
                    assigned.add(symbol.name)
                    found.append(
                        symbol._replace(start=cell.rows[symbol.start - 1], end=cell.rows[symbol.end - 1])
                    )
        title = next((symbol.name for symbol in found if symbol.kind == "heading"), "")
        return symbols.Extracted(title, tuple(found), tuple(imports))

    def _outline_of(self, cell: _Cell) -> symbols.Extracted:
        if not cell.is_code:
            return headings.outline(cell.text)
        language = self._language
        if not language or not (language.wheel or language.declarations) or _FOREIGN_CELL.match(cell.text):
            return symbols.Extracted("", (), ())
        code = _MAGIC.sub(r"\1pass", cell.text) if language.name == "python" else cell.text
        return symbols.outline(language, code.encode())


def _placed(text: str, cells: list[tuple[str, str]]) -> Iterator[_Cell]:
    """The cells with their line numbers, found by searching the text, since `json` gives no positions.

    An output can also have a `source` key, so each match is compared with the cell's source.
    """
    candidates = _SOURCE.finditer(text)
    row, counted = 1, 0
    for kind, source in cells:
        written = next((found for found in candidates if "".join(json.loads(found[1])) == source), None)
        if written is None:
            raise ValueError("a cell's source is no text")
        rows: list[int] = []
        starts_line = True
        for string in re.compile(_STRING).finditer(text, *written.span(1)):
            row += text.count("\n", counted, string.start())
            counted = string.start()
            if piece := json.loads(string[0]):
                rows += [row] * (starts_line + piece.count("\n", 0, -1))
                starts_line = piece.endswith("\n")
        if kind in ("code", "markdown"):
            # JSON can spell half of a surrogate pair, which UTF-8 cannot.
            plain = source.encode(errors="replace").decode().replace("\r\n", "\n").removesuffix("\n")
            yield _Cell(kind == "code", _IMAGE.sub("", plain), rows)
