"""What a grammar or a reader of declarations finds in source. Positions are offsets in its bytes."""

from dataclasses import dataclass, field

#: The offsets of a first byte and of the byte after the last.
Span = tuple[int, int]


@dataclass(slots=True)
class Definition:
    kind: str
    #: Without the names of the definitions around it.
    name: str
    start: int
    end: int
    #: Where its name ends.
    named_at: int
    #: Where its signature ends. None for the first `{` or line end outside parentheses.
    body: int | None = None


@dataclass
class Syntax:
    definitions: list[Definition] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    #: Each documents the definition below it.
    comments: list[Span] = field(default_factory=list)
    #: Each documents the definition around it, or the file.
    docstrings: list[Span] = field(default_factory=list)
    #: Decorators and annotations: part of a definition, but not of its signature.
    attributes: list[Span] = field(default_factory=list)
    #: Lines such as `#if`, which may stand inside a signature and are no part of it.
    directives: list[Span] = field(default_factory=list)
