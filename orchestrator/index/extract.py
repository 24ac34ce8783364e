"""What the index keeps of one file. It depends on the file's path, bytes and role, and on nothing else."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.patterns import regex
from orchestrator.index import symbols
from orchestrator.index.languages import COMPONENTS, MARKDOWN, NAMED, ending, is_notebook, language_of
from orchestrator.index.model import BINARY, FILE_BYTES, TOO_LARGE, File, Role, Symbol, Unreadable
from orchestrator.index.symbols import FileOutline, body_hash
from orchestrator.index.syntax import Span, blanked
from orchestrator.text.decoding import composed
from orchestrator.text.display import one_line
from orchestrator.text.fences import with_fences
from orchestrator.text.redaction import redact

_ASTRO_SCRIPT = regex(rb"(?s)\s*+---[ \t]*\n(.*?)(?:(?<=\n)---|\Z)")
#: A comment is matched only to be passed over. An attribute may hold `>`, as Vue's `generic` does.
_SCRIPT = regex(
    rb"""(?s)<!--.*?(?:-->|\Z)|<script(?=[\s>])((?:[^<>"']|"[^"]{0,2000}+"|'[^']{0,2000}+')*+)"""
    rb"""(?<!/)>(.*?)(?:</script\s*>|\Z)"""
)
_NOT_A_PROGRAM = regex(rb"""\btype=["']?[\w/+]*(?:json|importmap|template|html)""")
_DIALECT = regex(rb"""\blang=["']?(tsx|ts|typescript)\b""")

_HEADING_WIDTH = 120
_HASHES = regex(r" {0,3}(#{1,6})[ \t]+(.*)")
_UNDERLINE = regex(r" {0,3}(=+|-+)[ \t]*")

_JSON_STRING = r'"(?:[^"\\]++|\\.)*+"'
_CELL_SOURCE = regex(rf'"source"\s*+:\s*+({_JSON_STRING}|\[(?:\s*+{_JSON_STRING}\s*+,?)*+\s*+\])')
_IMAGE = regex(r"data:[\w/+.-]{1,40};base64,[\w+/=]+")
#: A cell magic other than these holds another language.
_FOREIGN_CELL = regex(r"\s*%%(?!time|capture|prun|writefile \S+\.py)")
_MAGIC = regex(r"(?m)^([ \t]*+)(?:!(?!=)|%%?[a-z]).*")


def decoded(data: bytes) -> str:
    """Bytes that are not UTF-8, as in a Latin-1 comment, are replaced, and the rest is still read."""
    if b"\0" in data:
        raise Unreadable(BINARY)
    if data.startswith(b"version https://git-lfs.github.com/spec/"):
        raise Unreadable("it is a Git LFS pointer")
    text = data.decode("utf-8-sig", errors="replace")
    # Looking for one character is many times faster than looking for two.
    return text.replace("\r\n", "\n") if "\r" in text else text


def cleaned(text: str) -> str:
    """The text in Unicode NFC, with credentials redacted."""
    try:
        return redact(composed(text, "The file"))
    except BadInput:
        raise Unreadable(f"it has a letter with more than {limits.MARKS} accents") from None


def source_text(data: bytes) -> str:
    return cleaned(decoded(data))


def extract(path: str, blob: str, text: str, role: Role) -> File:
    """`text` comes from `source_text`."""
    if is_notebook(path):
        return extract_notebook(path, blob, text, role)[0]
    language = language_of(path, text)
    found = FileOutline("", (), ())
    if language in COMPONENTS and language and text:
        found = _component_outline(path, language.name, text.encode())
    elif language and text:
        found = symbols.outline(language, text.encode())
    elif ending(path) in MARKDOWN:
        found = markdown_outline(text)
    return File(path, blob, role, language.name if language else "", _count_lines(text), *found)


def extract_notebook(path: str, blob: str, text: str, role: Role) -> tuple[File, str]:
    """The file, and the text of its cells. `text` need not be cleaned, which would take long for outputs."""

    notebook = Notebook(text)
    return File(
        path, blob, role, notebook.language, _count_lines(text), *notebook.outline()
    ), notebook.words()


def _count_lines(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))


def _component_outline(path: str, language: str, source: bytes) -> FileOutline:
    """For Vue, Svelte and Astro: the definitions of the file's scripts, and the component itself."""
    scripts = list(_scripts(language, source))
    dialects = {dialect for _, dialect in scripts}
    dialect = next((name for name in ("tsx", "typescript") if name in dialects), "javascript")
    edges = [0, *(edge for span, _ in scripts for edge in span), len(source)]
    found = symbols.outline(NAMED[dialect], blanked(source, zip(edges[::2], edges[1::2], strict=True)))
    # `Card` for `Card.client.vue`, and `[slug]` for `[...slug].astro`.
    name = one_line(re.split(r"(?<=[^.\[])\.", path.rpartition("/")[2])[0].replace(".", ""), 200)
    lines = source.count(b"\n", 0, -1) + 1
    itself = Symbol("component", name, f"<{name}>", found.doc, 1, lines, symbols.body_hash(source))
    return found._replace(symbols=(itself, *found.symbols))


def _scripts(language: str, source: bytes) -> Iterator[tuple[Span, str]]:
    """Each script's span, and the language of the grammar that reads it."""
    front = _ASTRO_SCRIPT.match(source) if language == "astro" else None
    if front:
        yield front.span(1), "typescript"
    for script in _SCRIPT.finditer(source, front.end() if front else 0):
        if script[2] and not _NOT_A_PROGRAM.search(script[1]):
            stated = _DIALECT.search(script[1])
            if stated and stated[1] == b"tsx":
                yield script.span(2), "tsx"
            else:
                yield script.span(2), "typescript" if stated or language == "astro" else "javascript"


def _headings(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """The line index, level and title of each heading outside front matter and code fences.

    markdown-it takes eleven times as long: 110 ms for each MB, against 10 ms.
    """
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


def markdown_outline(text: str) -> FileOutline:
    lines = text.removesuffix("\n").split("\n")
    ends = dict.fromkeys(range(1, 7), len(lines))
    symbols = []
    for start, level, raw in reversed(list(_headings(lines))):
        if title := one_line(raw, _HEADING_WIDTH):
            section = body_hash("".join(lines[start : ends[level]]).encode())
            symbols.append(
                Symbol("heading", title, f"{'#' * level} {title}", "", start + 1, ends[level], section)
            )
        ends.update(dict.fromkeys(range(level, 7), start))
    symbols.reverse()
    return FileOutline(symbols[0].name if symbols else "", tuple(symbols), ())


class _Cell(NamedTuple):
    is_code: bool
    text: str
    #: For each line of the text, its line in the file.
    rows: list[int]


class Notebook:
    """A Jupyter notebook's code and Markdown cells, at their lines in the file. Never its outputs."""

    def __init__(self, text: str) -> None:
        # Few trees have notebooks, and this would add to every worker's start.
        from orchestrator.index.map.build_file import Data

        try:
            document = json.loads(text.strip() or '{"cells": []}')
            cells = [(cell["cell_type"], "".join(cell["source"])) for cell in document["cells"]]
            found = [cell for cell in _cells_with_rows(text, cells) if cell.text]
        except (ValueError, TypeError, KeyError, RecursionError):
            raise Unreadable("it is not a notebook of format 4") from None
        if sum(len(cell.text.encode()) for cell in found) > FILE_BYTES:
            raise Unreadable(TOO_LARGE)
        self._cells = [cell._replace(text=cleaned(cell.text)) for cell in found]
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

    def outline(self) -> FileOutline:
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
        return FileOutline(title, tuple(found), tuple(imports))

    def _outline_of(self, cell: _Cell) -> FileOutline:
        if not cell.is_code:
            return markdown_outline(cell.text)
        language = self._language
        if not language or not (language.wheel or language.declarations) or _FOREIGN_CELL.match(cell.text):
            return FileOutline("", (), ())
        code = _MAGIC.sub(r"\1pass", cell.text) if language.name == "python" else cell.text
        return symbols.outline(language, code.encode())


def _cells_with_rows(text: str, cells: list[tuple[str, str]]) -> Iterator[_Cell]:
    """The cells with their line numbers, found by searching the text, since `json` gives no positions.

    An output can also have a `source` key, so each match is compared with the cell's source.
    """
    candidates = _CELL_SOURCE.finditer(text)
    row, counted = 1, 0
    for kind, source in cells:
        written = next((found for found in candidates if "".join(json.loads(found[1])) == source), None)
        if written is None:
            raise ValueError("a cell's source is no text")
        rows: list[int] = []
        starts_line = True
        for string in re.compile(_JSON_STRING).finditer(text, *written.span(1)):
            row += text.count("\n", counted, string.start())
            counted = string.start()
            if piece := json.loads(string[0]):
                rows += [row] * (starts_line + piece.count("\n", 0, -1))
                starts_line = piece.endswith("\n")
        if kind in ("code", "markdown"):
            # JSON can spell half of a surrogate pair, which UTF-8 cannot.
            plain = source.encode(errors="replace").decode().replace("\r\n", "\n").removesuffix("\n")
            yield _Cell(kind == "code", _IMAGE.sub("", plain), rows)
