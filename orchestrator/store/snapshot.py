"""One commit of a knowledge repository, and the draft of the next."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from orchestrator.base.errors import BadInput, NeedsRepair
from orchestrator.base.patterns import regex
from orchestrator.store.config import CONFIG_PATH, Config, is_outdated, parse_config
from orchestrator.store.objects import Listing, Migration, Objects

_UNSAFE = regex(r"(^|/)(\.{0,2}|\.git[. ]*|git~1)(/|$)|[\x00-\x1f\\]|[^/]{256}", re.IGNORECASE)


def is_safe(path: str) -> bool:
    """Whether a checkout of `path` stays inside its folder, on every system."""
    return not _UNSAFE.search(path)


class Entry(NamedTuple):
    path: str
    oid: str


class Snapshot:
    """The files of one commit. Paths are relative and use `/`; the folder "" is the root."""

    def __init__(
        self, objects: Objects, commit: str | None, location: str, *, as_stored: bool = False
    ) -> None:
        """A commit of an earlier format is migrated in memory, unless it is wanted `as_stored`."""
        #: Empty in a repository that has no commit yet.
        self.commit = commit or ""
        self._objects = objects
        self.location = location
        self._tree = objects.tree_of(commit) if commit else None
        self._listings: dict[str | None, Listing] = {}
        self._config: Config | None = None
        self.migration: Migration | None = None
        if self._tree and not as_stored and is_outdated(Snapshot.read(self, CONFIG_PATH) or b""):
            self.migration = objects.migrated(self._tree, location)
            self._tree = self.migration.tree

    @property
    def config(self) -> Config:
        self._config = self._config or self._read_config()
        return self._config

    @property
    def git_dir(self) -> Path:
        return self._objects.git_dir

    def _read_config(self) -> Config:
        data = self.read(CONFIG_PATH)
        if data is None:
            raise NeedsRepair(
                f"{self.location} is not a knowledge repository: no {CONFIG_PATH} is committed there.",
                f"Name another with --kb, or create one with `orchestrator init {self.location}`.",
            )
        return parse_config(data)

    def read(self, path: str) -> bytes | None:
        folder, _, name = path.rpartition("/")
        oid = self._listing(self._folder(self._tree, folder)).files.get(name)
        return self.blob(oid) if oid else None

    def blob(self, oid: str) -> bytes:
        return self._objects.blob(oid)

    def oid(self, path: str) -> str | None:
        """The id of a file or folder. It changes exactly when the content does, so it is a cache key."""
        if not path:
            return self.tree()
        folder, _, name = path.rpartition("/")
        listing = self._listing(self._folder(self._tree_for(path), folder))
        return listing.files.get(name) or listing.folders.get(name)

    def has_room_for(self, folder: str) -> bool:
        """Whether no file stands where `folder`, or a folder above it, would be."""
        parts = folder.split("/")
        return all(self.read("/".join(parts[: end + 1])) is None for end in range(len(parts)))

    def names(self, folder: str) -> list[str]:
        """The files and folders directly in `folder`, sorted."""
        listing = self._listing(self._folder(self.tree(), folder))
        return sorted([*listing.files, *listing.folders])

    def folders(self, folder: str) -> Mapping[str, str]:
        """The id of each folder directly in `folder`, by name."""
        return self._listing(self._folder(self.tree(), folder)).folders

    def walk(self, folder: str) -> Iterator[Entry]:
        """Every file below `folder`, in an order that depends on the paths alone."""
        return (Entry(path, oid) for path, oid in self.changes(folder, None) if oid)

    def changes(self, folder: str, since: str | None) -> Iterator[tuple[str, str | None]]:
        """Each path that differs from the tree `since`, an earlier `oid(folder)`, and its id or None.

        Ask `knows(since)` first when the id comes from a cache.
        """
        pending = [(f"{folder}/" if folder else "", since, self._folder(self.tree(), folder))]
        while pending:
            prefix, old_tree, new_tree = pending.pop()
            if old_tree == new_tree:
                continue
            old, new = self._objects.listing(old_tree), self._objects.listing(new_tree)
            for name in sorted(old.files.keys() | new.files.keys()):
                if old.files.get(name) != new.files.get(name):
                    yield prefix + name, new.files.get(name)
            for name in sorted(old.folders.keys() | new.folders.keys(), reverse=True):
                pending.append((f"{prefix}{name}/", old.folders.get(name), new.folders.get(name)))

    def knows(self, oid: str) -> bool:
        """Whether the repository has this object. An object of a rewritten history may be gone."""
        return self._objects.has(oid)

    def tree(self) -> str | None:
        return self._tree

    def _tree_for(self, path: str) -> str | None:
        return self._tree

    def _folder(self, tree: str | None, folder: str) -> str | None:
        for name in folder.split("/") if folder else ():
            tree = self._listing(tree).folders.get(name)
        return tree

    def _listing(self, tree: str | None) -> Listing:
        if tree not in self._listings:
            self._listings[tree] = self._objects.listing(tree)
        return self._listings[tree]


class Draft(Snapshot):
    """A snapshot with changes on top, which its reads see. `commit` is the commit that it builds on."""

    def __init__(self, objects: Objects, commit: str | None, location: str) -> None:
        super().__init__(objects, commit, location)
        self.subjects: list[str] = []
        self._base = self._tree
        self._pending: dict[str, bytes | None] = {}
        #: The top folders of all paths that this draft has changed.
        self._tops: set[str] = set()

    @property
    def config(self) -> Config:
        return self._read_config()

    def put(self, path: str, content: bytes | str) -> None:
        if not is_safe(path):
            raise BadInput(f"{path!r} cannot be a path in the knowledge repository. Choose a plainer name.")
        try:
            self._change(path, content.encode() if isinstance(content, str) else content)
        except UnicodeEncodeError:
            raise BadInput(f"{path} would hold half a character, as in \\ud800. Take that out.") from None

    def delete(self, path: str) -> None:
        """Delete one file, if it exists."""
        self._change(path, None)

    def put_back(self, path: str, earlier: Snapshot) -> None:
        """Make one file as it is in `earlier`, which may lack it."""
        self._change(path, earlier.read(path))

    def _change(self, path: str, content: bytes | None) -> None:
        self._pending[path] = content
        self._tops.add(path.partition("/")[0])

    def _tree_for(self, path: str) -> str | None:
        """Changes in other top folders stay pending, since many files are stored much faster at once."""
        return self.tree() if path.partition("/")[0] in self._tops else self._tree

    def as_it_is(self) -> "Draft":
        """A copy that later changes to this draft do not reach. It is only for reading."""
        copy = Draft(self._objects, self.commit or None, self.location)
        copy._tree = self.tree()
        return copy

    def go_back(self, copy: "Draft") -> None:
        """Drop the changes that were made since `as_it_is` gave this copy."""
        self._tree, self._pending = copy.tree(), {}

    def describe(self, subject: str) -> None:
        """Say what this write does. The first description is the commit's subject, the rest its body."""
        self.subjects.append(subject)

    @contextmanager
    def leading(self) -> Iterator[None]:
        """Put the descriptions made in this block first, so that they give the commit its subject."""
        earlier, self.subjects = self.subjects, []
        yield
        self.subjects += earlier

    def read(self, path: str) -> bytes | None:
        return self._pending[path] if path in self._pending else super().read(path)

    def tree(self) -> str | None:
        if self._pending:
            self._tree = self._objects.apply(self._tree, self._pending)
            self._pending = {}
        return self._tree

    @property
    def changed(self) -> bool:
        return self.tree() != self._base
