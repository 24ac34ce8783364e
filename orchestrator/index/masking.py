"""Source with parts blanked out. Every byte keeps its offset, and every line its number."""

import re
from collections.abc import Iterable, Iterator

from orchestrator.index.syntax import Span

_TO_SPACE = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_BRACKETS = re.compile(rb"[(\[{]|([)\]}])")


def blanked(source: bytes, spans: Iterable[Span]) -> bytes:
    text = bytearray(source)
    for start, end in spans:
        text[start:end] = source[start:end].translate(_TO_SPACE)
    return bytes(text)


def comments_and_strings(pattern: re.Pattern[bytes], source: bytes) -> Iterator[tuple[Span, bool]]:
    """The span of each match, and whether it is of the group `comment`."""
    return ((found.span(), found["comment"] is not None) for found in pattern.finditer(source))


class Masked:
    """Code without its comments and the insides of its strings, so that plain patterns can read it."""

    def __init__(self, source: bytes, tokens: Iterable[tuple[Span, bool]]) -> None:
        """`tokens` are the spans of comments and strings, each with whether it is a comment."""
        self.comments: list[Span] = []
        insides = []
        for (start, end), is_comment in tokens:
            if is_comment:
                self.comments.append((start, end))
            else:
                insides.append((start + 1, end - 1))
        self.text = blanked(source, self.comments + insides)

    def level(self, start: int, end: int) -> bytes:
        """A range of the text with the insides of its brackets blanked too. Offsets count from `start`."""
        text = self.text[start:end]
        insides = []
        depth = opened = 0
        for bracket in _BRACKETS.finditer(text):
            if not bracket[1]:
                opened = opened if depth else bracket.end()
                depth += 1
            elif depth:
                depth -= 1
                if not depth:
                    insides.append((opened, bracket.start()))
        return blanked(text, [*insides, (opened, len(text))] if depth else insides)
