"""What the rest of the program asks of an agent host, and what it tells one."""

from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from orchestrator import globs
from orchestrator.hosts.own_program import Command

#: Stands in for a package that a host has no room for.
POINTER = "Before anything else, read all of `.knowledge/CONTEXT.md`, and follow its rules.\n"

#: A test for the instruction files that a host loads by itself.
Loaded = Callable[[Path], bool]


class Dialect(NamedTuple):
    """A kind of instruction file that `rule import` reads."""

    #: Matches the path. What precedes the match is the folder that the file governs.
    pattern: str
    #: The front matter keys that may hold its globs.
    glob_keys: tuple[str, ...] = ()
    #: What a file with no globs means.
    default: Literal["always", "on-demand"] = "always"
    has_imports: bool = False
    is_outdated: bool = False


class Place(Protocol):
    """The sandbox that a package is rendered for."""

    @property
    def root(self) -> Path: ...

    @property
    def top(self) -> Path:
        """The top of the checkout that the sandbox is in, or else the root."""

    def tracked(self, *pathspecs: str) -> list[Path]:
        """The files of that checkout that match."""

    def render(self, loaded: Loaded, most_bytes: int | None = None) -> str:
        """The package without the rules from `loaded` files. Raises `OverBudget` if it cannot fit."""


class NoRoom(Exception):
    """Not even a pointer to the package fits. The message completes "The file ..."."""


class Setup(NamedTuple):
    """What a host's settings have to provide."""

    #: Starts `orchestrator`.
    program: Command
    #: Whether to register `orchestrator serve`.
    mcp: bool


class Settings(NamedTuple):
    """A file of settings, which is written whole or not at all."""

    path: str
    text: str
    #: What a person can do when the file may not be written.
    by_hand: str


class Host(Protocol):
    """A host subclasses this, for the defaults. Paths are relative to the sandbox's root."""

    #: The name in the registry.
    name: str
    #: Its own folder in a checkout.
    folder: str
    dialects: Sequence[Dialect] = ()
    #: Globs of the instruction files that it loads when it is started in the root.
    instructions: Sequence[str] = ()
    #: Where the package goes: the first of these that is free.
    package_paths: Sequence[str]
    #: The front matter that makes it load the package's file in every session.
    header: str = ""

    def loads(self, root: Path) -> Loaded:
        matches = globs.matcher(self.instructions)
        return lambda file: file.is_relative_to(root) and matches(file.relative_to(root).as_posix())

    def package(self, place: Place, path: str) -> bytes:
        """The content of the package's file. May raise `NoRoom`."""
        return (self.header + place.render(self.loads(place.root))).encode()

    def settings(self, setup: Setup) -> list[Settings]:
        """With every option on, this names every file that the host can get."""

    def warn_if_behind(self, root: Path, written: Container[str]) -> None:
        """Log a warning if the checkout has changed in a way that outdates a `written` file."""
        return
