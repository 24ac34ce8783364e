"""An update of one repository's index: planned outside the write loop, and applied inside it."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from orchestrator.base import clock
from orchestrator.base.errors import OrchestratorError, Refused
from orchestrator.base.progress import Progress, silent
from orchestrator.index import index_format
from orchestrator.index.gaps import gaps_in, skip_notice
from orchestrator.index.model import MISSING, Plan
from orchestrator.index.reader import RepoIndex
from orchestrator.index.source import Source
from orchestrator.index.target import Target
from orchestrator.store.snapshot import Draft, Snapshot

if TYPE_CHECKING:
    from orchestrator.index.builder import Builder

log = logging.getLogger(__name__)

_CLOCK_SKEW_SECONDS = 300
#: It takes about 1,000 files to fill this many of a table's 256 shards.
_LARGE_SHARDS = 250
#: About how much the files of a merge hold.
_MERGE_BYTES = 200_000


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True)
class Indexed:
    """What an update did."""

    name: str
    commit: str
    #: Whether anything was written.
    changed: bool
    #: How many files the index holds, and how many of them this update had to parse.
    files: int
    parsed: int
    #: Every file of the tree that the index does not hold, except those that the configuration leaves out.
    skipped: tuple[Skipped, ...]
    #: The code that the index lacks or did not parse, with what to do.
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Request:
    """What to index. By default, the tip of the tracked branch."""

    name: str
    #: A checkout to take objects from.
    checkout: Source | None = None
    #: Exactly this revision, even if it is older than the index.
    commit: str | None = None
    #: This revision, unless the index includes it already. If the tracked branch lacks it, that branch's tip.
    merged: str | None = None
    full: bool = False


class Update:
    #: The commit that the index is at once this is applied. `apply` may change it, if it has to plan again.
    commit: str
    #: The full id of the request's `merged` commit.
    merged: str | None
    #: Whether the tracked branch has the request's `merged` or `commit`.
    is_on_branch: bool
    #: The tracked branch's tip. None if an exact commit is indexed while the source is out of reach.
    _tip: str | None

    def __init__(self, snapshot: Snapshot, request: Request, progress: Progress = silent) -> None:
        self.name = request.name
        self._request = request
        self._progress = progress
        self._prepare(snapshot)
        #: The release branch that has `merged`, if the tracked branch does not.
        self.release = self._target.release_with(self.merged) if self.merged and not self.is_on_branch else ""
        if self._tip and not (self.is_on_branch or self.release):
            branch = snapshot.config.repo(self.name).branch
            outcome = "it was not indexed" if self.merged else "the next update replaces this index"
            named = self.merged or self.commit
            log.warning(f"{named[:12]} is not on {branch}, the tracked branch of {self.name}, so {outcome}.")
        if missing := sorted(row.path for row in self._plan.listing if row.skipped == MISSING):
            log.warning(f"The index of {self.name} is incomplete. {skip_notice(MISSING, missing)}")

    @property
    def source(self) -> Source:
        """A repository on this machine that holds `commit`. This may fetch."""
        return self._target.source(self.commit)

    def merged_paths(self) -> list[str]:
        """The paths that the request's `merged` commit changed."""
        return self._target.changed_paths(self.merged) if self.merged else []

    def is_merge_since(self, moment: str) -> bool:
        """Whether `merged` is on the tracked or a release branch, and was not made well before `moment`."""
        if not (self.merged and (self.is_on_branch or self.release)):
            return False
        made = self._target.source(self.merged).ask("log", "-1", "--format=%ct", self.merged) or "0"
        return clock.stamp(datetime.fromtimestamp(int(made) + _CLOCK_SKEW_SECONDS, UTC)) >= moment

    def apply(self, draft: Draft) -> Indexed:
        """Write the index into `draft`. If another writer got there first, plan again on top of theirs."""
        if self._basis != self._basis_of(draft):
            self._prepare(draft)
        plan = self._plan
        folder = index_format.folder(self.name)
        before = draft.oid(folder)
        if plan.changes:
            for path, data in plan.changes.items():
                if data is None:
                    draft.delete(f"{folder}/{path}")
                else:
                    draft.put(f"{folder}/{path}", data)
            settings, seal = (
                index_format.settings_digest(draft, self.name),
                index_format.seal(draft, self.name),
            )
            state = index_format.State(index_format.INDEXER, self.commit, settings, plan.attributes, seal)
            draft.put(f"{folder}/{index_format.STATE}", state.text())
        changed = draft.oid(folder) != before
        if changed:
            draft.describe(f"Index {self.name} at {self.commit[:12]}")
        skipped = tuple(
            Skipped(*pair) for pair in sorted((r.path, r.skipped) for r in plan.listing if r.skipped)
        )
        files, notices = len(plan.listing) - len(skipped), gaps_in(plan.listing).notices()
        return Indexed(self.name, self.commit, changed, files, plan.parsed, skipped, notices)

    def _basis_of(self, snapshot: Snapshot) -> object:
        return snapshot.oid(index_format.folder(self.name)), snapshot.config.repo(self.name)

    def _prepare(self, snapshot: Snapshot) -> None:
        request = self._request
        self._basis = self._basis_of(snapshot)
        index = RepoIndex(snapshot, self.name)
        refuse_newer(index)
        # The branch is read after the snapshot, so its tip is at least as new as the index in the snapshot.
        self._target = target = Target(snapshot.config.repo(self.name), request.checkout, index.commit)
        self.merged = None if request.merged is None else target.resolve(request.merged)
        if request.commit is None:
            self._tip = self.commit = tip = target.tip()
            self.is_on_branch = target.includes(tip, self.merged or tip)
            if self.merged and self.is_on_branch:
                self.commit = target.after_merge(self.merged, tip)
        else:
            self.commit, self._tip, self.is_on_branch = target.resolve(request.commit), None, False
            with suppress(OrchestratorError):
                self._tip = target.tip()
                self.is_on_branch = target.includes(self._tip, self.commit)
        self._plan = self._plan_for(snapshot, index)

    def _plan_for(self, snapshot: Snapshot, index: RepoIndex) -> Plan:
        full = self._request.full or not index.is_sealed
        reread = full or not index.follows_settings
        if not full and index.is_current(self.commit):
            return Plan({}, list(index.listing().values()), 0, "", [])

        # An update with nothing to do is spared these imports.
        from concurrent.futures import ThreadPoolExecutor

        from orchestrator.index import history, scan

        repo, pool = snapshot.config.repo(self.name), scan.workers()
        # Reading a large index takes as long as starting a worker.
        is_large = len(index_format.paths(snapshot, self.name, index_format.FILES)) > _LARGE_SHARDS
        with pool.starting(scan.worker_count(_MERGE_BYTES) * is_large), ThreadPoolExecutor(1) as thread:
            source, stored = self.source, history.History(index.history(), index.landed())
            # Git reads the history while the files are parsed.
            recent = thread.submit(history.updated, stored, self._target, self.commit, repo, reread=reread)
            plan = self._builder.build(snapshot, source, self.commit, full=full, pool=pool)
        commits = recent.result()
        parents = source.parents(self.commit) if not reread and self.commit in source.boundary else []
        if parents[:1] == [index.commit]:
            # Git lacks the parent to compare with, but the stored listing is the parent's.
            commits = history.including(
                commits, source.commit(self.commit), plan, index, is_merge=len(parents) > 1
            )
        old_months = index_format.paths(snapshot, self.name, index_format.HISTORY, index_format.LANDED)
        return plan._replace(changes=dict.fromkeys(old_months) | history.files(commits) | plan.changes)

    @cached_property
    def _builder(self) -> "Builder":
        from orchestrator.index.builder import Builder

        return Builder(self.name, self._progress)


def refuse_newer(index: RepoIndex) -> None:
    """Runners of mixed versions would otherwise rebuild each other's work for ever."""
    if index.state and index.state.indexer > index_format.INDEXER:
        raise Refused(
            f"The index of {index.name} was written by indexer {index.state.indexer}, and this program has "
            f"indexer {index_format.INDEXER}. Upgrade orchestrator."
        )
