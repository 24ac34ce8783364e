"""Read a source repository's objects on this machine. Nothing here writes to it or uses the network."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from orchestrator.base.errors import BadInput
from orchestrator.base.patterns import regex
from orchestrator.store import git
from orchestrator.text.redaction import redact

LINK, SUBMODULE = "120000", "160000"

# A partial clone would fetch what it lacks one object at a time, and `git replace` is local to one clone.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none", "GIT_NO_REPLACE_OBJECTS": "1"}
_UNWRITABLE = regex(r"[\x00-\x1f\x7f\udc80-\udcff]")


class Blob(NamedTuple):
    """A file in a tree."""

    mode: str
    oid: str

    @property
    def is_file(self) -> bool:
        return self.mode not in (LINK, SUBMODULE)


class Commit(NamedTuple):
    id: str
    #: When it was committed, in seconds since 1970.
    time: int
    subject: str
    paths: tuple[str, ...]
    #: Git's letter for each path, such as `A` for an added one.
    statuses: str = ""


def escaped(path: str) -> str:
    """A path that fits in a line of UTF-8: control characters and stray bytes become `\\xNN`."""
    return (
        path if path.isprintable() else _UNWRITABLE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", path)
    )


def storable(paths: Collection[str]) -> list[str]:
    """Paths as they are stored: escaped, and without credentials."""
    # One pass over all the names is far faster than one for each.
    return redact("\n".join(map(escaped, paths))).split("\n") if paths else []


def _lines(items: Iterable[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()


class Source:
    def __init__(self, git_dir: Path) -> None:
        self.git_dir = git_dir
        #: An update asks about the same commit many times, and each answer takes a process.
        self._found: set[str] = set()
        self._parents: dict[str, list[str]] = {}

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> Self:
        """The repository of a checkout, of a folder in one, or of a bare repository."""
        folder = Path(path).expanduser()
        if not folder.is_dir():
            raise BadInput(f"{folder} is not a folder on this machine. Name a Git checkout.")
        try:
            # The user named it, so it is not one that Git should be wary of finding by itself.
            found = git.line("-c", "safe.bareRepository=all", "rev-parse", "--absolute-git-dir", cwd=folder)
            return cls(Path(found))
        except git.GitFailed as failure:
            raise BadInput(f"Git cannot read {folder} ({failure.reason}). Name a Git checkout.") from None

    def git(self, *args: str, stdin: bytes = b"") -> bytes:
        return git.run(f"--git-dir={self.git_dir}", *args, stdin=stdin, env=_OFFLINE)

    def ask(self, *args: str) -> str | None:
        """What a command prints, or None where Git answers "no" by failing."""
        with suppress(git.GitFailed):
            return self.git(*args).decode(errors="replace").rstrip("\n")
        return None

    def resolve(self, revision: str) -> str | None:
        """The full id of a commit that is here."""
        if not revision.isprintable():
            return None
        if revision in self._found:
            return revision
        if commit := self.ask(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        ):
            self._found.add(commit)
        return commit

    def branch_tip(self, branch: str) -> str | None:
        """A CI checkout often has the branch only as `origin`'s."""
        return self.resolve(f"refs/heads/{branch}") or self.resolve(f"refs/remotes/origin/{branch}")

    def remotes(self, top: Path) -> dict[str, list[str]]:
        """Each remote's addresses, as written and as `insteadOf` makes them. `origin` comes first.

        A relative path starts at `top`, which is the checkout's.
        """
        listed = self.ask("config", "-z", "--get-regexp", r"^remote\..*\.url$") or ""
        written: dict[str, list[str]] = {}
        for name, url in re.findall(r"remote\.([^\n]*)\.url\n([^\0]*)", listed):
            written.setdefault(name, []).append(url)
        found = {}
        for name in sorted(written, key=lambda name: (name != "origin", name)):
            urls = filter(None, (*written[name], self.ask("remote", "get-url", "--", name)))
            found[name] = [url if git.is_url(url) else str((top / url).resolve()) for url in urls]
        return found

    def tree(self, commit: str) -> dict[str, Blob]:
        """Every file by path. Bytes of a name that are not UTF-8 become surrogates, as in `os`."""
        listed = self.git("ls-tree", "-r", "-z", "--full-tree", commit).decode(errors="surrogateescape")
        files = {}
        for entry in listed.split("\0")[:-1]:
            about, _, path = entry.partition("\t")
            mode, _, oid = about.split(" ")
            files[path] = Blob(mode, oid)
        return files

    @cached_property
    def _is_partial(self) -> bool:
        return bool(self.ask("config", "--get-regexp", r"^remote\..*\.promisor$|^extensions\.partialclone$"))

    def lacks_files(self, commit: str) -> bool:
        """Whether this is a partial clone that has not fetched all of the commit's files."""
        if not self._is_partial:
            return False
        return b"\n?" in self.git("rev-list", "--objects", "--no-walk", "--missing=print", commit)

    def sizes(self, oids: Collection[str]) -> dict[str, int]:
        """The size of each blob that Git can supply."""
        found = (
            line.split()
            for answer in self._batch("--batch-check", list(oids))
            for line in answer.splitlines()
        )
        return {fields[0].decode(): int(fields[2]) for fields in found if fields[1] == b"blob"}

    def blobs(self, oids: Collection[str]) -> dict[str, bytes]:
        """The content of each blob that Git can supply. Check `sizes` first."""
        contents = {}
        for answer in self._batch("--batch", list(oids)):
            position = 0
            while position < len(answer):
                start = answer.index(b"\n", position) + 1
                oid, *found = answer[position:start].split()
                position = start
                if found != [b"missing"]:
                    end = start + int(found[1])
                    contents[oid.decode()] = answer[start:end]
                    position = end + 1
        return contents

    def read(self, files: Mapping[str, Blob], limit: int) -> dict[str, bytes]:
        """The content of each plain file of at most `limit` bytes that Git can supply."""
        sizes = self.sizes({blob.oid for blob in files.values() if blob.is_file})
        contents = self.blobs([oid for oid, size in sizes.items() if size <= limit])
        return {
            path: contents[blob.oid] for path, blob in files.items() if blob.is_file and blob.oid in contents
        }

    def _batch(self, option: str, oids: list[str]) -> list[bytes]:
        """Run `cat-file` on `oids`.

        Git stops at a damaged or unfetched object, so a failed batch is bisected.
        """
        if not oids:
            return []
        try:
            return [self.git("cat-file", option, "--buffer", stdin=_lines(oids))]
        except git.GitFailed as failure:
            if not any(oid in failure.output for oid in oids):
                raise
        half = len(oids) // 2
        return self._batch(option, oids[:half]) + self._batch(option, oids[half:]) if half else []

    @cached_property
    def boundary(self) -> frozenset[str]:
        """The commits whose parents a shallow clone lacks."""
        path = Path(os.fsdecode(self.git("rev-parse", "--git-path", "shallow")).rstrip("\n"))
        return frozenset(path.read_text("ascii").split() if path.exists() else ())

    def parents(self, commit: str) -> list[str]:
        """The parents that the commit object names, even if a shallow clone lacks them."""
        if commit in self._parents:
            return self._parents[commit]
        header = self.git("cat-file", "commit", commit).partition(b"\n\n")[0]
        parents = [line[7:].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]
        # A name such as `HEAD` can move.
        if commit in self._found:
            self._parents[commit] = parents
        return parents

    def commit(self, id: str) -> Commit:
        """A commit without its paths. Unlike `commits`, this works on the shallow boundary."""
        listed = self.git("rev-list", "--max-count=1", "--encoding=UTF-8", "--format=%ct %s", id)
        time, _, subject = listed.decode(errors="surrogateescape").split("\n")[1].partition(" ")
        return Commit(id, int(time or 0), subject, ())

    def cut_off(self, commit: str) -> list[str]:
        """The boundary commits at which the history of `commit` ends."""
        if not self.boundary:
            return []
        roots = self.git("rev-list", "--max-parents=0", commit).decode().split()
        return [root for root in roots if root in self.boundary and self.parents(root)]

    def includes(self, commit: str, earlier: str) -> bool | None:
        """Whether `earlier` is `commit` or an ancestor of it. None if a shallow clone cannot tell."""
        if self.ask("merge-base", "--is-ancestor", earlier, commit) is not None:
            return True
        ends = self.cut_off(commit)
        if any(earlier in self.parents(end) for end in ends):
            return True
        if not ends or self.ask("merge-base", "--is-ancestor", commit, earlier) is not None:
            return False
        return None

    def ancestors(self, commit: str, limit: int, *, landed: bool = False) -> list[str]:
        """`commit` and its ancestors, newest first: without merges, or if `landed` along first parents."""
        which = "--first-parent" if landed else "--no-merges"
        return self.git("rev-list", which, f"--max-count={limit}", commit).decode().split()

    def commits(self, ids: Collection[str]) -> list[Commit]:
        """Each commit with the paths that it touched. Do not ask about one on the boundary."""
        if not ids:
            return []
        options = (
            "--stdin",
            "--root",
            "--always",
            "-r",
            "-z",
            "--name-status",
            "--diff-merges=first-parent",
            "--no-renames",
            "--encoding=UTF-8",
        )
        # No path holds two slashes in a row.
        listed = self.git("diff-tree", *options, "--format=%x00//%H %ct %s", stdin=_lines(ids))
        commits = []
        for entry in listed.decode(errors="surrogateescape").split("\0//")[1:]:
            header, _, paths = entry.partition("\0")
            commit, time, subject = header.split(" ", 2)
            touched = tuple(filter(None, paths.removeprefix("\n").split("\0")))
            commits.append(Commit(commit, int(time or 0), subject, touched[1::2], "".join(touched[::2])))
        return commits

    def changed_paths(self, commit: str) -> list[str] | None:
        """The paths that differ from the commit's first parent. None if this clone lacks that parent."""
        parents = self.parents(commit)[:1]
        if parents and self.ask("cat-file", "-e", f"{parents[0]}^{{tree}}") is None:
            return None
        listed = self.git(
            "diff-tree", "--root", "--no-commit-id", "-r", "-z", "--name-only", *parents, commit
        )
        return listed.decode(errors="surrogateescape").split("\0")[:-1]
