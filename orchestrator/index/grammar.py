"""Run a language's query over source, within a fixed amount of work. The only user of tree-sitter."""

import importlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import tree_sitter

from orchestrator.index.languages import Language
from orchestrator.index.model import TOO_HARD, Unreadable

Node = tree_sitter.Node
Captures = dict[str, list[Node]]
Match = tuple[int, Captures]

#: How many levels of `@embedded` are parsed.
_EMBEDDINGS = 3
_CHUNK = 2 * 1024
#: Progress callbacks allowed for a file, and for each KiB of it. Real code was seen to need 41 a KiB.
_STEPS, _STEPS_PER_KIB = 2000, 200
#: A scanner that looks far ahead at every token makes few callbacks, but reads the file again and again.
_READS, _READS_PER_KIB = 2000, 80


class _Allowance:
    """Counts work instead of seconds, so that every machine gives up on the same files."""

    def __init__(self, size: int) -> None:
        self.steps = _STEPS + _STEPS_PER_KIB * size // 1024
        self.reads = _READS + _READS_PER_KIB * size // 1024

    def step(self, *_: object) -> bool:
        self.steps -= 1
        return self.spent

    def reader(self, source: bytes) -> Callable[[int, object], bytes]:
        """A read callback. It adds a last line break, as Kotlin's scanner hangs on a trailing `@name`."""
        padded = source if source.endswith(b"\n") else source + b"\n"

        def read(offset: int, _point: object) -> bytes:
            self.reads -= 1
            chunk = padded[offset : offset + _CHUNK]
            return chunk if self.reads >= 0 else b"\n" * len(chunk)

        return read

    @property
    def spent(self) -> bool:
        return self.steps < 0 or self.reads < 0


@cache
def grammar(language: Language) -> tree_sitter.Language:
    module = importlib.import_module(language.wheel.replace("-", "_"))
    return tree_sitter.Language(getattr(module, language.entry)())


@cache
def _query(language: Language) -> tree_sitter.Query:
    folder = Path(__file__).with_name("queries")
    text = "\n".join((folder / f"{name}.scm").read_text("utf-8") for name in language.queries)
    return tree_sitter.Query(grammar(language), text)


def matches(language: Language, source: bytes) -> list[Match]:
    """Each match of the language's query: the number of its pattern, and what it captured."""
    allowance = _Allowance(len(source))
    found = latest = _search(language, source, [], allowance)
    for _ in range(_EMBEDDINGS):
        braces = {node.start_byte: node for _, captures in latest for node in captures.get("embedded", ())}
        if not braces:
            break
        latest = _search(language, source, [_inside(braces[start]) for start in sorted(braces)], allowance)
        found = found + latest
    return found


def _inside(braces: Node) -> tree_sitter.Range:
    opening, closing = braces.child(0), braces.child(braces.child_count - 1)
    return tree_sitter.Range(opening.end_point, closing.start_point, opening.end_byte, closing.start_byte)


def _search(
    language: Language, source: bytes, parts: list[tree_sitter.Range], allowance: _Allowance
) -> list[Match]:
    parser = tree_sitter.Parser(grammar(language), included_ranges=parts)
    found = []
    try:
        # Only a source that is read through a callback gets progress callbacks.
        tree = parser.parse(allowance.reader(source), progress_callback=allowance.step)
    except ValueError:
        if not allowance.spent:
            raise
    else:
        cursor = tree_sitter.QueryCursor(_query(language))
        cursor.set_max_start_depth(language.depth)
        found = cursor.matches(tree.root_node, progress_callback=allowance.step)
    # A cancelled query returns what it had found, with no error.
    if allowance.spent:
        raise Unreadable(TOO_HARD)
    return found
