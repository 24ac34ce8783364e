"""A repository at a URL: fetched into a bare cache, and written by pushing from there."""

import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.errors import Unavailable
from orchestrator.store import disk, git
from orchestrator.store.branch import NameTaken, Rejected, Uncertain, choose_default
from orchestrator.store.objects import Damaged, Objects
from orchestrator.text.redaction import without_credentials

_CACHED = "refs/heads/knowledge"
#: Holds the name of the remote's branch, for when the remote cannot be asked.
_NAME_FILE = "remote-branch"
#: Git's own verdict line, since a hook's message may use the same words.
_LOST_RACE = re.compile(
    r"^!\t.*(fetch first|non-fast-forward|failed to (update|lock|write)|cannot lock ref"
    r"|incorrect old value|reference already exists|atomic transaction failed"
    r"|already been updated by another client)",
    re.MULTILINE,
)
#: The user's settings for their own pushes are not meant for these.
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
_SERVER_FAULT = re.compile(
    r"unpacker error|unpack failed|unable to migrate|No space left"
    r"|Internal Server Error|fatal error in commit_refs|be created or updated due to timeout"
    r"|Internal API unreachable|Push operation timed out"
)


class RemoteBranch:
    """Every read asks the remote first, so the cache shows nothing to a caller whom the remote refuses.

    What is fetched stays in packs, and loose objects are only a draft's: libgit2 reports a damaged
    pack, but reads a truncated loose object for ever.
    """

    def __init__(self, url: str) -> None:
        self.location = without_credentials(url)
        self._url = url
        self._cache = disk.cache_folder("remotes", url)
        self.objects = Objects(self._cache, self._repair)
        self._ref = ""
        #: The last tip of which Git said that the remote had moved on from it.
        self._overtaken: str | None = None
        self._thread = threading.local()

    @property
    def name(self) -> str:
        remembered = self._cache / _NAME_FILE
        ref = self._ref or (remembered.read_text("utf-8", "replace") if remembered.exists() else "main")
        return ref.removeprefix("refs/heads/")

    def cached_tip(self) -> str | None:
        """What the last fetch saw, however old."""
        return self.objects.ref(_CACHED)

    def read_tip(self) -> str | None:
        tip = self._ask()
        if tip and tip != self.cached_tip():
            with self.writing():
                return tip if tip == self.cached_tip() else self._fetch()
        return tip

    def write_tip(self) -> str | None:
        tip = self.read_tip()
        if tip is None:
            self._start_from_empty()
        elif tip == self._overtaken:
            # It had not. Git says the same when it cannot read that commit in the cache.
            self._overtaken = None
            self._discard()
            return self._fetch()
        return tip

    @contextmanager
    def writing(self) -> Iterator[None]:
        # A fetch or a repair takes the same lock, and may happen in the middle of a write.
        if getattr(self._thread, "writing", False):
            yield
            return
        with disk.locked(self._cache.with_suffix(".lock")):
            self._thread.writing = True
            try:
                self._sweep()
                yield
            finally:
                self._thread.writing = False

    def publish(self, old: str | None, new: str) -> bool:
        try:
            self._transfer(*_PUSH, "--", self._url, f"{new}:{self._ref}")
        except git.GitFailed as failure:
            if _LOST_RACE.search(failure.output):
                self._overtaken = old if "[rejected]" in failure.output else None
                return False
            raise self._push_error(failure, self.name) from None
        return True

    def fork(self, name: str, old: str | None, new: str) -> None:
        ref = f"refs/heads/{name}"
        try:
            # A lease with no value holds only while the ref does not exist.
            self._transfer(*_PUSH, f"--force-with-lease={ref}:", "--", self._url, f"{new}:{ref}")
        except git.GitFailed as failure:
            if "(stale info)" in failure.output or _LOST_RACE.search(failure.output):
                raise NameTaken(self.location, name) from None
            raise self._push_error(failure, name) from None

    def rebuild(self) -> None:
        """Throw the cache away and fetch it again."""
        with self.writing():
            self._ask()
            self._discard()
            self._fetch()

    def _push_error(self, failure: git.GitFailed, name: str) -> Exception:
        if "[remote rejected]" in failure.output and not _SERVER_FAULT.search(failure.output):
            reason = re.sub(r"! \w{40}:\S+ |error: failed to push some refs to \S+ ?", "", failure.reason)
            return Rejected(
                f"{self.location} rejected the push to {name} ({reason}). "
                "Nothing was written. Allow this credential to push to that branch."
            )
        error = failure.about(self._url)
        if not isinstance(error, Unavailable):
            return error
        if not failure.is_remote_fault:
            self._discard()
        return Uncertain(str(error))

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
        self._ref = choose_default(head[1] if head else None, list(tips))
        return tips.get(self._ref)

    def _fetch(self) -> str | None:
        """Whatever goes wrong on our side is put down to the cache, which is rebuilt once."""
        for rebuilt in (False, True):
            try:
                self._prepare()
                self._transfer("fetch", "--progress", "--no-tags", "--", self._url, f"+{self._ref}:{_CACHED}")
            except git.GitFailed as failure:
                if rebuilt or failure.is_remote_fault:
                    raise failure.about(self._url) from None
            else:
                self.objects.reopen()
                if tip := self.cached_tip():
                    disk.write_atomically(self._cache / _NAME_FILE, self._ref.encode())
                    return tip
            self._discard()
        raise Damaged(f"The cache at {self._cache} cannot be read. Set ORCHESTRATOR_CACHE to another folder.")

    def _prepare(self) -> None:
        if not (self._cache / "HEAD").exists():
            self._discard()
            git.run(
                "init", "--bare", "--template=", "-b", "knowledge", str(self._cache), env=git.PLAIN_FORMAT
            )

    def _sweep(self) -> None:
        """Remove earlier drafts, and Git's locks: we hold the cache, so a killed process left them."""
        for folder in self._cache.glob("objects/??"):
            shutil.rmtree(folder, ignore_errors=True)
        for pattern in ("*.lock", "*/*.lock", f"{_CACHED}.lock", "objects/pack/tmp_*", "objects/pack/*.keep"):
            for leftover in self._cache.glob(pattern):
                leftover.unlink(missing_ok=True)

    def _start_from_empty(self) -> None:
        """Only a clone is told which branch an empty remote expects."""
        self._discard()
        try:
            git.transfer(*_CLONE, "--", self._url, str(self._cache))
        except git.GitFailed as failure:
            raise failure.about(self._url) from None
        self._ref = git.line(f"--git-dir={self._cache}", "symbolic-ref", "HEAD")
        self._discard()
        self._prepare()

    def _repair(self, oid: str) -> None:
        with self.writing():
            self.objects.reopen()
            if not self.objects.has(oid):
                self.rebuild()

    def _discard(self) -> None:
        shutil.rmtree(self._cache, ignore_errors=True)
        self.objects.reopen()

    def _transfer(self, *args: str) -> None:
        settings = ("-c", "fetch.unpackLimit=1", "-c", f"core.hooksPath={os.devnull}")
        git.transfer(f"--git-dir={self._cache}", *settings, *args)
