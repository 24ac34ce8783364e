"""Turn the matches of a language's query into definitions and imports.

A query says what it found by the names of its captures:

| Capture | Meaning |
|---|---|
| `@definition.KIND` | A definition. Where two patterns find the same name, the earlier pattern wins. |
| `@name` | Its name. Several are joined by dots. |
| `@owner` | What it belongs to without being written inside it, such as a Go receiver. |
| `@body` | Where its signature ends. Default: the field `body`, else the end of its first line. |
| `@import`, `@member` | An imported module, and a name taken from it. |
| `@comment` | Documents the definition below it. |
| `@docstring` | Documents the definition around it, or the file. |
| `@embedded` | Braces whose inside the grammar leaves unparsed, such as a Rust macro's. It is parsed again. |
| `@attribute` | A decorator or annotation: part of a definition, but not of its signature. |
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

from orchestrator.index import comments, grammar
from orchestrator.index.comments_and_decorators import Margins, Span, text_of
from orchestrator.index.grammar import Captures, Node
from orchestrator.index.languages import Language
from orchestrator.index.model import Symbol
from orchestrator.text.display import one_line

_WIDTH = 200
_CALLABLE = frozenset({"function", "method", "test"})
_VALUES = frozenset({"variable", "constant", "property", "prototype"})
_TYPES = frozenset({"class", "struct", "interface", "trait", "enum", "impl", "object", "extension"})
_GENERICS = re.compile(r"<.*>|\[.*\]")
_SEPARATORS = re.compile(r"::|\\|(?<=\w):(?=\w)|\.prototype\.")
_HEADER_MARKS = re.compile(rb"[(){\n]")


class Extracted(NamedTuple):
    doc: str
    symbols: tuple[Symbol, ...]
    imports: tuple[str, ...]


@dataclass(slots=True)
class _Definition:
    start: int
    end: int
    pattern: int
    kind: str
    node: Node
    captures: Captures
    name: str = ""
    docstring: str = ""


def body_hash(body: bytes) -> str:
    return blake2b(body.translate(None, b" \t\n\r\f\v"), digest_size=4).hexdigest()


def outline(language: Language, source: bytes) -> Extracted:
    spans: dict[str, list[Span]] = {"comment": [], "attribute": [], "docstring": []}
    imports: dict[str, None] = {}
    by_name: dict[int, _Definition] = {}
    for pattern, captures in grammar.matches(language, source):
        for capture, nodes in captures.items():
            if capture in spans:
                spans[capture].append((nodes[0].start_byte, nodes[-1].end_byte))
            elif capture == "import":
                imports[_import(source, captures, language.separator)] = None
            elif capture.startswith("definition."):
                named_at = captures["name"][0].start_byte
                if named_at not in by_name or pattern < by_name[named_at].pattern:
                    kind = capture.removeprefix("definition.")
                    by_name[named_at] = _Definition(*nodes[0].byte_range, pattern, kind, nodes[0], captures)
    definitions = list(_nested(source, sorted(by_name.values(), key=lambda found: (found.start, -found.end))))
    docstring = _hand_out(source, sorted(spans["docstring"]), definitions)
    margins = Margins(source, spans["comment"], spans["attribute"])
    symbols = tuple([_symbol(source, margins, found) for found in definitions])
    return Extracted(docstring or margins.file_doc(), symbols, tuple(filter(None, imports)))


def _word(source: bytes, node: Node) -> str:
    text = text_of(source, *node.byte_range)
    return text if text.isidentifier() else one_line(text, _WIDTH).strip("\"'`")


def _import(source: bytes, captures: Captures, separator: str) -> str:
    name = _word(source, captures["import"][0]).removeprefix("import ").strip("<>")
    if "member" in captures:
        name += ("" if name.endswith(".") else separator) + _word(source, captures["member"][0])
    return name


def _nested(source: bytes, definitions: list[_Definition]) -> Iterator[_Definition]:
    """Give each definition its qualified name, and leave out local variables."""
    around: list[_Definition] = []
    for found in definitions:
        # Definitions with one range, as in `const a, b = 1, 2`, are siblings.
        while around and (around[-1].end <= found.start or around[-1].node == found.node):
            around.pop()
        parent = around[-1] if around else None
        name = _own_name(source, found)
        if not name or (parent and parent.kind in _CALLABLE and found.kind in _VALUES):
            continue
        if found.kind == "function" and parent and parent.kind in _TYPES:
            found.kind = "method"
        found.name = (f"{parent.name}.{name}" if parent else name)[-_WIDTH:]
        around.append(found)
        yield found


def _own_name(source: bytes, found: _Definition) -> str:
    """`Matrix.at` for `Matrix<T>::at`."""
    name = ".".join(
        [_word(source, node) for node in found.captures.get("owner", []) + found.captures["name"]]
    )
    if name.isidentifier() or found.kind == "test":
        return name
    return _SEPARATORS.sub(".", name if "operator" in name else _GENERICS.sub("", name) or name)


def _hand_out(source: bytes, docstrings: list[Span], definitions: list[_Definition]) -> str:
    """Give each docstring to the innermost definition around it, and return the file's own."""
    file_doc = ""
    ahead = definitions[::-1]
    begun: list[_Definition] = []
    for start, end in docstrings:
        while ahead and ahead[-1].start <= start:
            begun.append(ahead.pop())
        while begun and begun[-1].end <= start:
            begun.pop()
        if not begun:
            file_doc = file_doc or comments.first_line(text_of(source, start, end))
        elif not begun[-1].docstring:
            begun[-1].docstring = comments.first_line(text_of(source, start, end))
    return file_doc


def _symbol(source: bytes, margins: Margins, found: _Definition) -> Symbol:
    header = margins.with_keywords(found.start)
    top = margins.with_attributes(header)
    first_line = found.node.start_point[0] + 1 - source.count(b"\n", top, found.start)
    end_row, end_column = found.node.end_point
    return Symbol(
        found.kind,
        found.name,
        _signature(source, margins, found, header),
        found.docstring or margins.doc_above(top),
        first_line,
        max(first_line, end_row + bool(end_column)),
        body_hash(source[top : found.end]),
    )


def _signature(source: bytes, margins: Margins, found: _Definition, start: int) -> str:
    name = found.captures["name"][-1]
    named_at = name.end_byte
    body = found.captures["body"][0] if "body" in found.captures else found.node.child_by_field_name("body")
    end = body.start_byte if body else _header_end(source, named_at, found.end)
    text = " ".join(margins.bare(start, end, named_at).split())
    text = (
        text.replace("( ", "(").replace(", )", ")").replace(" )", ")").removesuffix("=>").rstrip(" {:=;,\\")
    )
    if end < named_at:
        # The name comes after the body, as in `typedef struct { ... } name`.
        text += f" {{…}} {_word(source, name)}"
    elif found.kind == "test" and "(" in text[:10] and not text.endswith(")"):
        text += ")"
    return text if len(text) <= _WIDTH and text.isprintable() else one_line(text, _WIDTH)


def _header_end(source: bytes, start: int, end: int) -> int:
    """The first `{` or line end outside parentheses."""
    depth = 0
    for mark in _HEADER_MARKS.finditer(source, start, min(end, start + 2000)):
        depth += (mark[0] == b"(") - (mark[0] == b")")
        if depth <= 0 and mark[0] in b"{\n":
            return mark.start()
    return end
