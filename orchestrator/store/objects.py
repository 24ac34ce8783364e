"""Git objects of a knowledge repository, read and built with pygit2. The branches move the refs."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from orchestrator.base import clock, own_process
from orchestrator.base.errors import BadInput, NotFound, Unavailable
from orchestrator.base.patterns import regex
from orchestrator.store import git

with own_process.without_certificates():
    import pygit2
    from pygit2.enums import FileMode, ObjectType, RepositoryOpenFlag

_FILES = (FileMode.BLOB, FileMode.BLOB_EXECUTABLE)
_TREE_ENTRY = regex(rb"(\d+) ([^\0]+)\0(.{20})", re.DOTALL)

#: From this many objects on, a pack is cheaper to write, to sync and to read than loose files.
_PACK_FROM = 200
_MOST_PACKS, _PACK_BYTES = 4, 4 * 1024**2
#: A server would otherwise list every demand for each call that reads one.
_LONG_LISTING, _LISTINGS_KEPT = 500, 4

#: New contents by path. None deletes a file.
Changes = Mapping[str, bytes | None]


class Damaged(Unavailable):
    """An object that the repository should hold cannot be read."""


class NotOurs(BadInput):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} belongs to another user. Run this as that user, or change the folder's owner."
        )


def not_sha1(location: str) -> BadInput:
    return BadInput(
        f"{location} uses SHA-256, and a knowledge repository has to use SHA-1. "
        "Create one with `git init --object-format=sha1`, and copy the files there."
    )


class Listing(NamedTuple):
    """Object ids by name. Symbolic links and submodules are left out, so nothing can follow them."""

    files: dict[str, str]
    folders: dict[str, str]


class Migration(NamedTuple):
    """A tree of an earlier format, in the newest."""

    tree: str
    #: What a person should know of it, for the commit's message.
    notes: list[str]
    #: The files that it depends on.
    paths: list[str]


class Objects:
    """One object database. If an object is unreadable, `repair` is called and the read is retried."""

    def __init__(self, git_dir: Path, repair: Callable[[str], None] | None = None) -> None:
        self.git_dir = git_dir
        self._repair = repair
        self._opened: pygit2.Repository | None = None
        #: The blobs and trees that migrations made, in Git's own encoding. They are read like stored ones.
        self.in_memory: dict[str, bytes] = {}
        self.migrations: dict[str, Migration] = {}
        self._long_listings: dict[str | None, Listing] = {}

    @property
    def _repository(self) -> pygit2.Repository:
        if self._opened is None:
            try:
                self._opened = pygit2.Repository(str(self.git_dir), RepositoryOpenFlag.NO_SEARCH)
            except (pygit2.GitError, OSError, ValueError) as error:
                if self._repair:
                    raise Damaged(f"The cache at {self.git_dir} cannot be opened. Try again.") from error
                raise self._unopened(error) from None
        return self._opened

    def _unopened(self, error: Exception) -> BadInput:
        if "not owned" in str(error) or "Permission denied" in str(error):
            return NotOurs(self.git_dir)
        if self._setting("extensions.objectformat") == "sha256":
            return not_sha1(str(self.git_dir))
        if self._setting("extensions.refstorage") == "reftable":
            return BadInput(
                f"{self.git_dir} keeps its refs in a reftable, which this program cannot read. "
                "Run `git refs migrate --ref-format=files` there, or name it by a file:// URL."
            )
        return self._partial() or BadInput(f"{self.git_dir} cannot be opened ({error}).")

    def _partial(self) -> BadInput | None:
        if not self._setting(r"^(remote\..*\.promisor|extensions\.partialclone)$"):
            return None
        return BadInput(
            f"{self.git_dir} is a partial clone, as `--filter=blob:none` makes, and lacks files that are "
            "needed. Clone it again without the filter, or name its URL instead."
        )

    def _setting(self, pattern: str) -> str:
        with suppress(git.GitFailed):
            found = git.line("config", "--file", str(self._common_dir / "config"), "--get-regexp", pattern)
            return found.rpartition(" ")[2]
        return ""

    @property
    def _common_dir(self) -> Path:
        """A linked worktree shares the objects of another."""
        pointer = self.git_dir / "commondir"
        return self.git_dir / os.fsdecode(pointer.read_bytes()).strip() if pointer.exists() else self.git_dir

    @property
    def folder(self) -> Path:
        """Where the packs and loose objects are."""
        return self._common_dir.absolute() / "objects"

    def boundary(self) -> frozenset[str]:
        """In a shallow clone, the commits whose parents were left out."""
        try:
            return frozenset((self._common_dir / "shallow").read_text("ascii", "replace").split())
        except FileNotFoundError:
            return frozenset()

    def descends(self, commit: str, ancestor: str) -> bool:
        """Whether `commit` descends from `ancestor`, as far as the fetched history shows."""
        try:
            return self._repository.descendant_of(commit, ancestor)
        except (KeyError, ValueError, OSError, pygit2.GitError, Damaged):
            return False

    def git(self, *args: str, stdin: bytes = b"") -> bytes:
        """Run a Git command on these objects. It needs no remote, and so none of the user's settings."""
        env = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return git.run(f"--git-dir={self.git_dir}", "--literal-pathspecs", *args, stdin=stdin, env=env)

    def reopen(self) -> None:
        self._opened = None

    def has(self, oid: str) -> bool:
        if oid in self.in_memory:
            return True
        try:
            self._repository[oid]
        except (KeyError, ValueError, OSError, pygit2.GitError, Damaged):
            return False
        return True

    def _get(self, oid: str) -> pygit2.Object:
        try:
            return self._repository[oid]
        except (KeyError, ValueError, OSError, pygit2.GitError, Damaged):
            if self._repair:
                self._repair(oid)
        if not self.has(oid):
            raise self._partial() or Damaged(
                f"Object {oid} in {self.git_dir} is missing or damaged. Check it with `git fsck`."
            )
        return self._repository[oid]

    def blob(self, oid: str) -> bytes:
        if oid in self.in_memory:
            return self._raw(oid)
        # This makes no object, and so takes a third less time. `_get` deals with any failure.
        try:
            kind, data = self._repository.odb.read(oid)
        except (KeyError, ValueError, OSError, pygit2.GitError, Damaged):
            kind, data = ObjectType.ANY, b""
        return data if kind == ObjectType.BLOB else self._get(oid).peel(pygit2.Blob).data

    def listing(self, tree: str | None) -> Listing:
        """Callers share it, so none may change it."""
        if known := self._long_listings.get(tree):
            return known
        listing = Listing({}, {})
        if tree in self.in_memory:
            for mode, raw_name, oid in _TREE_ENTRY.findall(self._raw(tree)):
                if mode == b"40000" or mode.startswith(b"100"):
                    listing[mode == b"40000"][raw_name.decode(errors="replace")] = oid.hex()
            return listing
        for entry in self._get(tree).peel(pygit2.Tree) if tree else ():
            name = (entry.raw_name or b"").decode(errors="replace")
            if entry.filemode == FileMode.TREE:
                listing.folders[name] = str(entry.id)
            elif entry.filemode in _FILES:
                listing.files[name] = str(entry.id)
        if len(listing.folders) >= _LONG_LISTING:
            self._long_listings = dict([*self._long_listings.items(), (tree, listing)][-_LISTINGS_KEPT:])
        return listing

    def tree_of(self, commit: str) -> str:
        return str(self._get(commit).peel(pygit2.Commit).tree_id)

    def head(self) -> tuple[str | None, str | None]:
        """The ref that HEAD names (None when detached), and its commit (None before the first)."""
        repository = self._repository
        if not self.git_dir.exists():
            raise NotFound(f"{self.git_dir} has been moved or deleted. Put it back, or open it where it is.")
        target = repository.references["HEAD"].target
        if not isinstance(target, str):
            return None, str(target)
        return target, self.ref(target)

    def ref(self, name: str) -> str | None:
        try:
            found = self._repository.references.get(name)
        except (ValueError, OSError, pygit2.GitError, Damaged):
            return None
        return str(found.resolve().target) if found else None

    def branches(self) -> list[str]:
        return [name for name in self._repository.references if name.startswith("refs/heads/")]

    def apply(self, tree: str | None, changes: Changes) -> str | None:
        """The tree after `changes`, or None if it is empty. The cost grows with the changes alone."""
        contents = {path: data for path, data in changes.items() if data is not None}
        blobs = dict(zip(contents, self._store_blobs(list(contents.values())), strict=True))
        return self._with_blobs(tree, {path: blobs.get(path) for path in changes})

    def _store_blobs(self, contents: list[bytes]) -> list[str]:
        # A remote's cache tells a draft from what was pushed by its being loose.
        if len(contents) < _PACK_FROM or self._repair:
            return [str(self._repository.create_blob(data)) for data in contents]
        from concurrent.futures import ThreadPoolExecutor

        def pack(part: list[bytes]) -> list[str]:
            commands = ((b"blob\nmark :1\ndata %d\n" % len(data), data, b"\nget-mark :1\n") for data in part)
            script = b"".join(chain.from_iterable(commands))
            options = ("-c", "pack.compression=1", "-c", "fastimport.unpackLimit=0")
            return self.git(*options, "fast-import", "--quiet", "--depth=0", stdin=script).decode().split()

        # Compressing takes most of the time, so a large write is spread over several packs.
        count = min(_MOST_PACKS, 1 + sum(map(len, contents)) // _PACK_BYTES)
        with ThreadPoolExecutor(count) as threads:
            packed = list(threads.map(pack, (contents[start::count] for start in range(count))))
        return [packed[number % count][number // count] for number in range(len(contents))]

    def _with_blobs(self, tree: str | None, blobs: Mapping[str, str | None]) -> str | None:
        base = self._get(tree).peel(pygit2.Tree) if tree else None
        builder = self._repository.TreeBuilder(base) if base else self._repository.TreeBuilder()
        below: dict[str, dict[str, str | None]] = {}
        for path, blob in blobs.items():
            name, _, rest = path.partition("/")
            if rest:
                below.setdefault(name, {})[rest] = blob
            elif blob:
                builder.insert(name, blob, FileMode.BLOB)
            elif builder.get(name) is not None:
                builder.remove(name)
        for name, inner in below.items():
            old = builder.get(name)
            is_folder = old is not None and old.filemode == FileMode.TREE
            if new := self._with_blobs(str(old.id) if old is not None and is_folder else None, inner):
                builder.insert(name, new, FileMode.TREE)
            elif is_folder:
                builder.remove(name)
        return str(builder.write()) if len(builder) else None

    def migrated(self, tree: str, location: str) -> Migration:
        from orchestrator.store import migrations

        return self.migrations.get(tree) or migrations.migrate(self, tree, location)

    def apply_in_memory(self, tree: str | None, changes: Changes) -> str | None:
        """Like `apply`, with the same ids, for a repository that may be read-only."""
        listed = _TREE_ENTRY.findall(self._raw(tree)) if tree else ()
        entries = {name: (mode.lstrip(b"0"), oid) for mode, name, oid in listed}
        below: dict[bytes, dict[str, bytes | None]] = {}
        for path, data in changes.items():
            first, _, rest = path.partition("/")
            if rest:
                below.setdefault(first.encode(), {})[rest] = data
            elif data is None:
                entries.pop(first.encode(), None)
            else:
                entries[first.encode()] = (b"100644", bytes.fromhex(self._hold(b"blob", data)))
        for name, inner in below.items():
            old = entries.pop(name)[1].hex() if entries.get(name, [b""])[0] == b"40000" else None
            if new := self.apply_in_memory(old, inner):
                entries[name] = (b"40000", bytes.fromhex(new))
        names = sorted(entries, key=lambda name: name + b"/" * (entries[name][0] == b"40000"))
        content = b"".join(b"%s %s\0%s" % (entries[name][0], name, entries[name][1]) for name in names)
        return self._hold(b"tree", content) if content else None

    def _hold(self, kind: bytes, content: bytes) -> str:
        encoded = b"%s %d\0%s" % (kind, len(content), content)
        oid = hashlib.sha1(encoded, usedforsecurity=False).hexdigest()
        self.in_memory[oid] = encoded
        return oid

    def _raw(self, oid: str) -> bytes:
        return self.in_memory[oid].partition(b"\0")[2] if oid in self.in_memory else self._get(oid).read_raw()

    def unstored(self, oid: str) -> Iterator[tuple[str, bytes]]:
        """The objects in memory at or below `oid`, each before the tree that lists it."""
        if encoded := self.in_memory.get(oid):
            for _, _, inner in _TREE_ENTRY.findall(self._raw(oid)) if encoded.startswith(b"tree") else ():
                yield from self.unstored(inner.hex())
            yield oid, encoded

    def store(self, tree: str) -> bool:
        """Store a tree that is in memory, so that it can be committed. False if this is a rehearsal."""
        for oid, encoded in self.unstored(tree):
            kind = ObjectType.TREE if encoded.startswith(b"tree") else ObjectType.BLOB
            self._repository.odb.write(kind, self._raw(oid))
        return True

    def commit(self, tree: str, parent: str | None, message: str, actor: str) -> str:
        moment = int(clock.now().timestamp())
        author = pygit2.Signature(actor, _email(), moment, 0)
        parents = [parent] if parent else []
        commit = str(self._repository.create_commit(None, author, author, message, tree, parents))
        # On a full disk libgit2 can return the id of a commit that it failed to store.
        if not self.has(commit):
            raise Unavailable(
                f"A commit could not be stored in {self.git_dir}. Free some space, then try again."
            )
        return commit

    def copy_commit(self, commit: str, tree: str, parent: str) -> str:
        """A commit with the same people, times and message."""
        old = self._get(commit).peel(pygit2.Commit)
        return str(
            self._repository.create_commit(None, old.author, old.committer, old.message, tree, [parent])
        )

    def sync(self, oids: list[str]) -> None:
        """Force objects to the disk. Git does that for a pack, but libgit2 does not for a loose object."""
        folder = self.folder
        files = {oid: f"{folder}/{oid[:2]}/{oid[2:]}" for oid in oids}
        loose = {oid: file for oid, file in files.items() if os.access(file, os.F_OK)}
        if len(loose) >= _PACK_FROM:
            options = ("--quiet", "--window=0", "--compression=1")
            self.git("pack-objects", *options, f"{folder}/pack/pack", stdin="\n".join([*loose, ""]).encode())
            self.git("prune-packed", "--quiet")
            return
        from concurrent.futures import ThreadPoolExecutor

        def sync_one(path: str) -> None:
            with suppress(FileNotFoundError), Path(path).open("rb") as file:
                os.fsync(file.fileno())

        # The file system batches concurrent fsync calls, so they take less time than consecutive ones.
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(sync_one, loose.values()))


def _email() -> str:
    """A host's push rules may accept only the addresses of its own users."""
    email = os.environ.get("ORCHESTRATOR_EMAIL", "").strip() or "orchestrator@localhost"
    if not (email.isprintable() and re.fullmatch(r"[^ <>@]+@[^ <>@]+", email)):
        raise BadInput("ORCHESTRATOR_EMAIL is not an email address. Set it as in knowledge@example.com.")
    return email
