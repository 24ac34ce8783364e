"""What a grammar or a reader of declarations finds in source. Positions are offsets in its bytes."""

from collections.abc import Iterable

#: The offsets of a first byte and of the byte after the last.
Span = tuple[int, int]


# Importing `dataclasses` would add a tenth to a worker's start.
class Definition:
    __slots__ = ("body", "end", "kind", "name", "named_at", "start")

    def __init__(self, kind: str, name: str, start: int, end: int, named_at: int, body: int | None) -> None:
        self.kind = kind
        #: Without the names of the definitions around it.
        self.name = name
        self.start = start
        self.end = end
        #: Where its name ends.
        self.named_at = named_at
        #: Where its signature ends. None for the first `{` or line end outside parentheses.
        self.body = body


class Syntax:
    def __init__(self, comments: Iterable[Span] = ()) -> None:
        self.definitions: list[Definition] = []
        self.imports: list[str] = []
        #: Each documents the definition below it.
        self.comments = list(comments)
        #: Each documents the definition around it, or the file.
        self.docstrings: list[Span] = []
        #: Decorators and annotations: part of a definition, but not of its signature.
        self.attributes: list[Span] = []
        #: Lines such as `#if`, which may stand inside a signature and are no part of it.
        self.directives: list[Span] = []
