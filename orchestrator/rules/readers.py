"""The files of a checkout that hosts read, and that may hold what `publish` wrote."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.patterns import regex
from orchestrator.hosts.reader_table import ANY, READERS, SHARED
from orchestrator.rules import discovery, published_block
from orchestrator.rules.published_block import Part, SplitFile
from orchestrator.text import decoding

_PLACES = [SHARED, *(p for one in (ANY, *READERS) for p in (*one.own, *one.copies, *one.scoped))]
_PLACE = regex("|".join(re.escape(place).replace(r"\{\}", "[^/]+") for place in _PLACES))


def may_hold_block(path: str) -> bool:
    return _PLACE.fullmatch(path) is not None


def is_ours(path: str) -> bool:
    """Whether a path is one that `publish` makes, and not one that it shares with the team."""
    return may_hold_block(path) and "/orchestrator" in path


def is_published(path: str, text: str, line: int) -> bool:
    """Whether a line, counted from 0, is in a block. A rule's words there may quote what it forbids."""
    with suppress(BadInput):
        before, block, after = published_block.split(text, path)
        if block and (may_hold_block(path) or discovery.dialect_of(path)):
            return before.count("\n") <= line < text.count("\n") - after.count("\n")
    return False


class InstructionFiles:
    """A checkout's files on disk, by their paths from its top. Nothing outside it is read."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self._data: dict[str, bytes | None] = {}

    def real(self, path: str) -> str:
        """`path` with no links in it."""
        for _ in range(discovery.LINK_HOPS):
            file = Path(os.path.realpath(self.top / path))
            inside = file.relative_to(self.top).parts if file.is_relative_to(self.top) else ()
            if not inside or file.is_symlink() or {".git", ".knowledge"} & {*map(str.lower, inside)}:
                break
            real = "/".join(inside)
            # On a system without symbolic links, Git checks a link out as a file that holds its target.
            named = os.fsdecode(self.data(real) or b"").strip()
            if not (re.fullmatch(r"[\w./-]{1,200}", named) and (file.parent / named).is_file()):
                return real
            path = posixpath.join(posixpath.dirname(real), named)
        raise BadInput(f"{path} is a link that leads to no file of the checkout. Make it a plain file.")

    def data(self, real: str) -> bytes | None:
        """The bytes that a file had when it was first read."""
        if real not in self._data:
            self._data[real] = self.fresh(real)
        return self._data[real]

    def fresh(self, real: str) -> bytes | None:
        if not (self.top / real).is_file():
            return None
        with (self.top / real).open("rb") as file:
            return file.read(limits.PAGE_BYTES + 1)

    def text(self, real: str) -> str:
        data = self.data(real) or b""
        decoding.check_size(len(data), limits.PAGE_BYTES, real)
        if b"\0" in data or decoding.is_lfs_pointer(data.decode(errors="replace")):
            raise BadInput(f"{real} is UTF-16, binary or a Git LFS pointer. Save it as UTF-8 text.")
        return data.decode(errors="surrogateescape")

    def split(self, real: str) -> SplitFile:
        return published_block.split(self.text(real), real)

    def existing(self) -> Iterator[str]:
        """The files that may hold a block, under the names by which hosts find them."""
        for place in dict.fromkeys(_PLACES):
            for file in sorted(self.top.glob(place.format("*"))):
                yield file.relative_to(self.top).as_posix()

    def reached(self, starts: Iterable[str], *, through_block: bool = False) -> set[str]:
        """The real paths of `starts`, and of all that they import."""
        found: set[str] = set()
        pending = [
            (path, 0, bool((one := discovery.dialect_of(path)) and one[0].has_imports)) for path in starts
        ]
        for path, hops, follows in pending:
            with suppress(BadInput, OSError, ValueError):
                if (real := self.real(path)) not in found and hops < discovery.IMPORT_HOPS:
                    found.add(real)
                    text = self.text(real) if through_block else self.split(real).outside
                    names = discovery.imports_in(text) if follows else ()
                    pending += [(posixpath.join(posixpath.dirname(real), n), hops + 1, True) for n in names]
        return found

    def parts(self, loaded: Callable[[Path], bool]) -> Iterator[Part]:
        """What a host that loads these files has of the published knowledge."""
        starts = [path for path in self.existing() if loaded(self.top / path)]
        for real in sorted(self.reached(starts, through_block=True)):
            with suppress(BadInput, OSError):
                block = self.split(real).block
                yield from (part for part in (block.parts if block else ()) if part.ref)
