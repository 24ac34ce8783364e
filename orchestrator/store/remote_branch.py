"""A repository at a URL: fetched into a bare cache, and written by pushing from there."""

import errno
import hashlib
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from orchestrator.base.errors import OrchestratorError, Unavailable
from orchestrator.base.patterns import regex
from orchestrator.store import cache, disk, git
from orchestrator.store.branch import NameTaken, Rejected, Uncertain, choose_default
from orchestrator.store.cache import tip_checked_for_rewrite
from orchestrator.store.objects import Damaged, Objects, not_sha1
from orchestrator.text.redaction import without_credentials

_CACHED = "refs/heads/knowledge"
#: Holds the name of the remote's branch, for when the remote cannot be asked.
_NAME_FILE = "remote-branch"
#: Holds a hash of each URL, with its credential, that the remote lately answered.
_READERS_FILE = "readers"
_MOST_READERS = 100
#: Git's own threshold.
_MOST_PACKS = 50
_SETTINGS = ("fetch.unpackLimit=1", f"core.hooksPath={os.devnull}", "gc.auto=0", "maintenance.auto=false")
_LEFTOVERS = ("*.lock", "*/*.lock", f"{_CACHED}.lock", "objects/pack/*tmp*", "objects/pack/*.keep")

#: Matches only Git's own status line for the ref, since a hook's message may use the same words.
_LOST_RACE = regex(
    r"^!\t.*(stale info|fetch first|non-fast-forward|failed to (update|lock|write)|cannot lock ref"
    r"|incorrect old value|reference already exists|atomic transaction failed"
    r"|already been updated by another client)",
    re.MULTILINE,
)
#: These options override the user's Git settings, which are meant for their own pushes.
_PUSH = (
    "push",
    "--porcelain",
    "--progress",
    "--no-verify",
    "--no-signed",
    "--no-follow-tags",
    "--no-recurse-submodules",
)
#: An old server does not name its branch, and the user's own default must not decide it.
_CLONE = ("-c", "init.defaultBranch=main", "clone", "--bare", "--template=")
#: Hosts report their own failures as rejections: Git's words first, then GitHub's and GitLab's.
_SERVER_FAULT = regex(
    r"unpacker error|unpack failed|unable to migrate|No space left"
    r"|Internal Server Error|fatal error in commit_refs|be created or updated due to timeout"
    r"|Internal API unreachable|Push operation timed out"
)
_ANOTHER_CACHE = "Set ORCHESTRATOR_CACHE to another folder."


class CachedClone:
    """The cache's bare clone of a remote. It starts with one commit, and gets older ones when asked.

    Everything fetched or pushed is stored in packs, and only drafts use loose objects. That is because
    libgit2 reports a damaged pack, but hangs on a truncated loose object.

    A writer holds `writing` for as long as its push takes. Fetches take another lock, so reads never wait for
    a push.
    """

    def __init__(self, url: str, repair: Callable[[str], None]) -> None:
        self._url = url
        self._reader = hashlib.sha256(os.fsencode(url)).hexdigest()[:24]
        self.path = cache.place("knowledge", url)
        self.objects = Objects(self.path, repair)
        self._thread = threading.local()

    def tip(self) -> str | None:
        """What the last fetch or push saw, however old. None until the remote accepts this credential."""
        cache.touch(self.path)
        return self.objects.ref(_CACHED) if self._reader in self._readers() else None

    def remembered_ref(self) -> str:
        file = self.path / _NAME_FILE
        return file.read_text("utf-8", "replace") if file.exists() else ""

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The lock for making drafts or deleting the clone. Re-entrant, since a write may need a repair."""
        if getattr(self._thread, "writing", False):
            yield
            return
        with disk.locked(self.path.with_suffix(".writing")):
            self._thread.writing = True
            try:
                self._drop_drafts()
                yield
            finally:
                self._thread.writing = False
                self._drop_drafts()

    def fetch(self, ref: str, wanted: str | None = None) -> None:
        """Fetch `ref`, unless the clone is already at `wanted`. Fails unless it is a fast-forward."""
        with self._fetching():
            known = self.objects.ref(_CACHED)
            if not known:
                self._fetch_first(ref)
            elif known != wanted:
                self._fetch(f"{ref}:{_CACHED}")
            self._note_answer(ref)

    def deepen(self, ref: str, commits: int | None) -> None:
        with self._fetching():
            if self.objects.boundary():
                self._fetch(f"{ref}:{_CACHED}", f"--deepen={commits}" if commits else "--unshallow")

    def pack(self, old: str | None, new: str) -> Path:
        """Pack the commits from `old` to `new`, so that they need not be fetched after their push."""
        base = self.path / "objects/pack/pack"
        with self._fetching():
            self._merge_packs()
            wanted = f"{new}\n^{old}\n" if old else f"{new}\n"
            # A write's files are seldom alike, and looking for deltas among them takes longer than the push.
            options = ("--revs", "--quiet", "--window=0", "--compression=1")
            name = self.objects.git("pack-objects", *options, str(base), stdin=wanted.encode())
        return base.with_name(f"pack-{name.decode().strip()}")

    def drop(self, pack: Path) -> None:
        with self._fetching():
            for file in sorted(pack.parent.glob(f"{pack.name}.*")):
                file.unlink(missing_ok=True)
        # libgit2 would still find objects in the deleted pack, and so would not write them again.
        self.objects.reopen()

    def advance(self, ref: str, old: str | None, new: str) -> None:
        """Move the cached ref after a successful push.

        If that fails, the next read catches up by fetching.
        """
        with suppress(git.GitFailed, OSError), self._fetching():
            self.objects.git("update-ref", _CACHED, new, old or "")
            self._note_answer(ref)

    def empty(self) -> None:
        with self.writing(), self._fetching():
            self._init(afresh=True)

    def leave_full_disk(self) -> bool:
        """Move the clone to a temporary folder. False if there is no usable one."""
        self.empty()
        if folder := cache.instead_of(self.path.parent, os.strerror(errno.ENOSPC)):
            self.path = self.objects.git_dir = folder / self.path.name
        return folder is not None

    def transfer(self, *args: str) -> None:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        git.transfer(f"--git-dir={self.path}", *settings, *args)

    def _readers(self) -> list[str]:
        with suppress(OSError):
            return (self.path / _READERS_FILE).read_text("ascii", "replace").split()
        return []

    def _note_answer(self, ref: str) -> None:
        disk.write_atomically(self.path / _NAME_FILE, ref.encode())
        if self._reader not in (readers := self._readers()):
            latest = [*readers, self._reader][-_MOST_READERS:]
            disk.write_atomically(self.path / _READERS_FILE, "\n".join(latest).encode())

    def _fetch_first(self, ref: str) -> None:
        self._init(afresh=not (self.path / "HEAD").exists())
        try:
            self._fetch(f"{ref}:{_CACHED}", "--depth=1")
        except git.GitFailed as failure:
            if "does not support shallow" not in failure.output:
                raise
            self._fetch(f"{ref}:{_CACHED}")

    def _fetch(self, refspec: str, *options: str) -> None:
        self.transfer("fetch", "--progress", "--no-tags", *options, "--", self._url, refspec)
        self._merge_packs()
        self.objects.reopen()

    def _merge_packs(self) -> None:
        """Unlike `git gc`, this keeps a pending push's objects, and seldom rewrites the largest pack."""
        if len(list(self.path.glob("objects/pack/*.pack"))) > _MOST_PACKS:
            with suppress(git.GitFailed):
                self.objects.git("repack", "-d", "-n", "--quiet", "--geometric=2", "--no-write-bitmap-index")

    def _init(self, *, afresh: bool) -> None:
        if afresh:
            shutil.rmtree(self.path, ignore_errors=True)
            git.run("init", "--bare", "--template=", "-b", "knowledge", str(self.path), env=git.PLAIN_FORMAT)
            self.objects.reopen()

    @contextmanager
    def _fetching(self) -> Iterator[None]:
        with disk.locked(self.path.with_suffix(".fetching")):
            # We hold the lock, so any of these files was left by a killed process.
            for pattern in _LEFTOVERS:
                for leftover in self.path.glob(pattern):
                    leftover.unlink(missing_ok=True)
            yield

    def _drop_drafts(self) -> None:
        for folder in self.path.glob("objects/??"):
            shutil.rmtree(folder, ignore_errors=True)


class RemoteBranch:
    """Every read asks the remote first, so the cache shows nothing to a caller whom the remote refuses."""

    def __init__(self, url: str) -> None:
        self.location = without_credentials(url)
        self._url = url
        self._clone = CachedClone(url, self._repair)
        self.objects = self._clone.objects
        self._ref = ""
        #: The shallow boundary at the time when the cached history last passed its integrity check.
        self._checked: frozenset[str] | None = None

    @property
    def name(self) -> str:
        return (self._ref or self._clone.remembered_ref() or "main").removeprefix("refs/heads/")

    def cached_tip(self) -> str | None:
        """What the last fetch or push saw, however old."""
        return self._clone.tip()

    def read_tip(self) -> str | None:
        return tip_checked_for_rewrite(self.location, self.objects, self._newest)

    def write_tip(self) -> str | None:
        tip = self.read_tip()
        if tip is None:
            self._start_from_empty()
        return tip

    def writing(self) -> AbstractContextManager[None]:
        return self._clone.writing()

    def publish(self, old: str | None, new: str) -> bool:
        if not self._push(self._ref, old, new, expected=old):
            return False
        self._clone.advance(self._ref, old, new)
        tip_checked_for_rewrite(self.location, self.objects, self.cached_tip)
        return True

    def fork(self, name: str, old: str | None, new: str) -> None:
        if not self._push(f"refs/heads/{name}", old, new, expected=None):
            raise NameTaken(self.location, name)

    def boundary(self) -> frozenset[str]:
        if self.objects.boundary() != self._checked:
            try:
                self.objects.git("rev-list", "--quiet", "--all")
            except git.GitFailed:
                self.rebuild()
        self._checked = self.objects.boundary()
        return self._checked

    def deepen(self, commits: int | None) -> None:
        try:
            self._clone.deepen(f"refs/heads/{self.name}", commits)
        except git.GitFailed as failure:
            if failure.is_remote_fault:
                raise failure.about(self._url) from None
            self.rebuild()
            try:
                self._clone.deepen(self._ref, commits)
            except git.GitFailed as again:
                raise self._fetch_error(again) from None

    def rebuild(self) -> None:
        """Throw the cache away and fetch it again."""
        with self.writing():
            self._ask()
            self._clone.empty()
            try:
                self._clone.fetch(self._ref)
            except git.GitFailed as failure:
                if not (_is_our_disk_full(failure) and self._clone.leave_full_disk()):
                    raise self._fetch_error(failure) from None
                self.rebuild()
            if not self.cached_tip():
                raise Damaged(f"The cache at {self._clone.path} cannot be read. {_ANOTHER_CACHE}")

    def _newest(self) -> str | None:
        known, tip = self.cached_tip(), self._ask()
        if tip is None or tip == known:
            return tip
        try:
            self._clone.fetch(self._ref, tip)
        except git.GitFailed as failure:
            if failure.is_remote_fault:
                raise failure.about(self._url) from None
        else:
            if fetched := self.cached_tip():
                return fetched
        # The cache is damaged, or holds commits that have been taken out of the history.
        self.rebuild()
        return self.cached_tip()

    def _push(self, ref: str, old: str | None, new: str, *, expected: str | None) -> bool:
        """Push with a lease. False unless the remote's `ref` was at `expected`.

        A plain push would also succeed on a branch that was just rewound, and restore the removed commits.
        """
        pack = None
        try:
            pack = self._clone.pack(old, new) if new != old else None
            lease = f"--force-with-lease={ref}:{expected or ''}"
            self._clone.transfer(*_PUSH, lease, "--", self._url, f"{new}:{ref}")
        except git.GitFailed as failure:
            error = None if _LOST_RACE.search(failure.output) else self._push_error(failure, ref)
            if pack and not isinstance(error, Uncertain):
                self._clone.drop(pack)
            if error:
                raise error from None
            return False
        if pack and ref != self._ref:
            # The cache follows one branch, and would not learn that this one was deleted or rewritten.
            self._clone.drop(pack)
        return True

    def _push_error(self, failure: git.GitFailed, ref: str) -> Exception:
        if "[remote rejected]" in failure.output and not _SERVER_FAULT.search(failure.output):
            reason = re.sub(r"! \w{40}:\S+ |error: failed to push some refs to \S+ ?", "", failure.reason)
            return Rejected(
                f"{self.location} rejected the push to {ref.removeprefix('refs/heads/')} ({reason}). "
                "Nothing was written. Allow this credential to push to that branch."
            )
        if "does not support this repository's hash algorithm" in failure.output:
            return not_sha1(self.location)
        error = failure.about(self._url)
        if not isinstance(error, Unavailable):
            return error
        if not failure.is_remote_fault:
            self._clone.empty()
        return Uncertain(str(error))

    def _fetch_error(self, failure: git.GitFailed) -> OrchestratorError:
        if _is_our_disk_full(failure):
            return Unavailable(f"The disk of the cache at {self._clone.path} is full. {_ANOTHER_CACHE}")
        return failure.about(self._url)

    def _ask(self) -> str | None:
        """Learn the default branch and its tip, without fetching."""
        try:
            listed = git.transfer("ls-remote", "--symref", "--", self._url, "HEAD", "refs/heads/*")
        except git.GitFailed as failure:
            raise failure.about(self._url) from None
        text = listed.decode(errors="replace")
        head = re.search(r"^ref: (\S+)\tHEAD$", text, re.MULTILINE)
        tips: dict[str, str] = {
            ref: oid for oid, ref in re.findall(r"^(\w+)\t(refs/heads/\S+)$", text, re.MULTILINE)
        }
        if any(len(oid) == 64 for oid in tips.values()):
            raise not_sha1(self.location)
        self._ref = choose_default(head[1] if head else None, list(tips))
        return tips.get(self._ref)

    def _start_from_empty(self) -> None:
        """Learn which branch an empty remote expects. `git clone` is told that, and `ls-remote` is not."""
        with tempfile.TemporaryDirectory() as folder:
            try:
                git.transfer(*_CLONE, "--", self._url, folder)
            except git.GitFailed as failure:
                raise failure.about(self._url) from None
            self._ref = git.line(f"--git-dir={folder}", "symbolic-ref", "HEAD")
        self._clone.empty()

    def _repair(self, oid: str) -> None:
        # Another process may have merged the packs.
        self.objects.reopen()
        if not self.objects.has(oid):
            with self.writing():
                self.objects.reopen()
                if not self.objects.has(oid):
                    self.rebuild()


def _is_our_disk_full(failure: git.GitFailed) -> bool:
    return re.search(r"(?:^|[\r\n])(?!remote: )[^\r\n]*No space left", failure.output) is not None
