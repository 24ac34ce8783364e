"""A repository at a URL: fetched into a bare cache, and written by pushing from there."""

import re
import tempfile
from contextlib import AbstractContextManager

from orchestrator.errors import OrchestratorError, Unavailable
from orchestrator.store import git
from orchestrator.store.branch import NameTaken, Rejected, Uncertain, choose_default
from orchestrator.store.cached_clone import CachedClone
from orchestrator.store.objects import Damaged, not_sha1
from orchestrator.store.rewrites_seen import tip_checked_for_rewrite
from orchestrator.text.redaction import without_credentials

#: Matches only Git's own status line for the ref, since a hook's message may use the same words.
_LOST_RACE = re.compile(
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
_SERVER_FAULT = re.compile(
    r"unpacker error|unpack failed|unable to migrate|No space left"
    r"|Internal Server Error|fatal error in commit_refs|be created or updated due to timeout"
    r"|Internal API unreachable|Push operation timed out"
)
_ANOTHER_CACHE = "Set ORCHESTRATOR_CACHE to another folder."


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
