"""`REPO:PATH#SYMBOL`, the name of a source file or of a definition in one."""

from collections.abc import Container, Iterator
from typing import NamedTuple, Self

from orchestrator.base.patterns import regex

#: The `#` that starts a symbol.
#: One before a slash or a space, as in `C#/`, or at either end is part of the path.
_SYMBOL_MARK = regex(r"(?<=.)#(?=[^/ ])")


class CodeRef(NamedTuple):
    #: Empty where a person left it out.
    repo: str
    path: str
    symbol: str = ""

    @classmethod
    def of_file(cls, written: str, repos: Container[str] | None = None) -> Self:
        """Parse `REPO:PATH`. With `repos`, a prefix that is none of them is taken as part of the path."""
        repo, colon, path = written.partition(":")
        if not colon or (repos is not None and repo not in repos):
            repo, path = "", written
        return cls(repo, path.removeprefix("./"))

    @classmethod
    def parse(cls, written: str, repos: Container[str] | None = None) -> Self:
        """Like `of_file`, with an optional `#SYMBOL`."""
        return next(cls.readings(written, repos))

    @classmethod
    def readings(cls, written: str, repos: Container[str] | None = None) -> Iterator[Self]:
        """All that `written` can mean, the likeliest first, since paths and symbols may both hold a `#`."""
        whole = cls.of_file(written, repos)
        for mark in _SYMBOL_MARK.finditer(whole.path):
            yield cls(whole.repo, whole.path[: mark.start()], whole.path[mark.end() :])
        yield whole

    @property
    def file(self) -> str:
        return f"{self.repo}:{self.path}" if self.repo else self.path

    def is_file_of(self, written: str) -> bool:
        """Whether `written` can name this file, or a definition in it."""
        return any(reading.file == self.file for reading in self.readings(written))

    def __str__(self) -> str:
        return f"{self.file}#{self.symbol}" if self.symbol else self.file


_ANCHOR = regex(r"(?P<ref>[\w.-]+:.+?)(?: @ (?P<hashes>[\w: ]+))?")
_LONGEST_ANCHOR = 2000


class Anchor(NamedTuple):
    """Code that a memory is about."""

    repo: str
    path: str
    symbol: str = ""
    #: The hashes of the code for which the memory is fresh. With none, it is fresh while the code exists.
    hashes: tuple[str, ...] = ()

    @property
    def file(self) -> str:
        return f"{self.repo}:{self.path}" if self.repo else self.path

    @property
    def target(self) -> str:
        return f"{self.file}#{self.symbol}" if self.symbol else self.file

    def stored(self) -> str:
        return f"{self.target} @ {' '.join(self.hashes)}" if self.hashes else self.target


def parse_anchor(given: object) -> Anchor:
    """From `REPO:PATH[#SYMBOL]`, which may end in the hashes that `Anchor.stored` adds."""
    found = (
        _ANCHOR.fullmatch(given.strip()) if isinstance(given, str) and len(given) < _LONGEST_ANCHOR else None
    )
    ref = CodeRef.parse(found["ref"] if found else "")
    if not found or {"", ".", ".."} & set(ref.path.split("/")):
        raise ValueError(
            "an anchor is REPO:PATH or REPO:PATH#SYMBOL, with a file's path from the repository's root"
        )
    return Anchor(*ref, tuple((found["hashes"] or "").split()))
