"""An in-process cache of one commit's queue and demands, with the lists of memories that pages show."""

import threading
from collections.abc import Callable, Hashable
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from orchestrator.api.curation.review_queue import ReviewQueue
from orchestrator.api.memories.memory_views import ListedMemory, describe
from orchestrator.demands import demand_folder, ids
from orchestrator.demands.demand_folder import Demand
from orchestrator.memory import deliveries
from orchestrator.memory.catalogue import Selection
from orchestrator.memory.memory_file import Memory, moment
from orchestrator.memory.revision import Revision
from orchestrator.store import memory_paths

T = TypeVar("T")

_COMMITS_CACHED, _SELECTIONS_CACHED = 4, 256


class MemoryStats(ReviewQueue):
    """The review queue, with the demands and how often each memory was given to one."""

    _KNOWS_ALL_STALE = True

    def __init__(self, revision: Revision, earlier: "MemoryStats | None" = None) -> None:
        snapshot = revision.snapshot
        self._folders = (snapshot.oid(ids.FOLDER), tuple(snapshot.names(ids.FOLDER)))
        self._cached: dict[Hashable, Any] = {}
        self._index = snapshot.oid("index")
        self._of_index: dict[Hashable, Any] = (
            earlier._of_index if earlier and earlier._index == self._index else {}
        )
        #: `used`, by path.
        self._given: dict[str, int]
        #: Open ones first, and then the newest.
        self.demands: list[Demand]
        if earlier and earlier._folders == self._folders:
            self.demands, used, self._given = earlier.demands, earlier.used, earlier._given
        else:
            self.demands = demand_folder.load_all(snapshot)
            used = deliveries.counts(snapshot, self.demands)
            self._given = {memory_paths.path_of_ref(ref): count for ref, count in used.items()}
            self.demands.sort(key=lambda d: (d.status == "open", d.closed_at or d.opened_at), reverse=True)
        self.memories = Selection(revision.catalogue)
        super().__init__(revision, earlier, only_waiting=True, used=used)

    def listed(self, memory: Memory) -> ListedMemory:
        twin = self.once(("twin", memory.path), lambda: self.twin(memory))
        return ListedMemory(
            **vars(describe(memory, self.stale.get(memory.path, ""))),
            twin=twin.ref if twin else None,
            used=self.used[memory.ref],
            hash=memory.hash,
        )

    @cached_property
    def groups(self) -> dict[str, Selection]:
        """Lists of memories, newest first. `used` has the most used first, and `unused` the oldest."""
        every, active, given = self.memories, self.memories.with_status("active"), self._given
        subjects = (one.subject for one in self.waiting if one.reason == "proposed")
        proposed = {one.path: at for at, one in enumerate(subjects) if isinstance(one, Memory)}
        return {
            "all": every.with_status("active", "proposed"),
            "forgotten": every.with_status("forgotten", "superseded"),
            "commands": every.with_status("active", "proposed").marked("remedy"),
            "active": active,
            "pinned": active.at(memory.path for memory in self._catalogue.pinned()),
            "proposed": every.at(proposed).sorted_by(lambda one: proposed[one.path]),
            "stale": active.at(self.stale),
            "wrong": active.marked("wrong"),
            "used": active.at(given).sorted_by(lambda one: -given[one.path]),
            "unused": active.without(given).oldest_first(),
        }

    @cached_property
    def stale_and_unused(self) -> int:
        """How many stale memories do not wait, since no agent was given them."""
        waiting = (one.subject.path for one in self.waiting)
        return len(self.groups["stale"].without(waiting))

    def learned(self, since: datetime) -> Selection:
        """The active memories that became the team's since then, newest first.

        A finding reaches the team when its demand ends or it is accepted, however long before that it
        was written.
        """
        ends = ((one.id, moment(one.closed_at)) for one in self.demands)
        ended = {name: end.timestamp() for name, end in ends if end and end >= since}
        starts = ((one.path, moment(one.activated_at)) for one in self._catalogue.marked("activated_at"))
        accepted = {path: start.timestamp() for path, start in starts if start and start >= since}
        found = self.groups["active"].since(since.timestamp(), ended, accepted)
        if not (ended or accepted):
            return found
        return found.sorted_by(
            lambda one: -max(one.moment, ended.get(one.demand, 0), accepted.get(one.path, 0))
        )

    def once(self, name: Hashable, work: Callable[[], T]) -> T:
        """Cache the result of `work` under `name`. It must depend only on this commit and `name`."""
        cached = self._cached = self._cached if len(self._cached) < _SELECTIONS_CACHED else {}
        if name not in cached:
            cached[name] = work()
        result: T = cached[name]
        return result

    def once_for_index(self, name: Hashable, work: Callable[[], T]) -> T:
        """Like `once`, for a result that depends only on the index."""
        if name not in self._of_index:
            self._of_index[name] = work()
        result: T = self._of_index[name]
        return result


class MemoryStatsCache:
    """The latest `MemoryStats` of one knowledge repository."""

    def __init__(self) -> None:
        self._cached: dict[Hashable, MemoryStats] = {}
        self._lock = threading.Lock()

    def of(self, revision: Revision) -> MemoryStats:
        # A caller who sees only one demand needs separate stats of the same commit.
        key = (revision.snapshot.commit, tuple(revision.snapshot.names(ids.FOLDER)))
        with self._lock:
            stats = self._cached.pop(key, None) or MemoryStats(
                revision, next(reversed(self._cached.values()), None)
            )
            self._cached = dict([*self._cached.items(), (key, stats)][-_COMMITS_CACHED:])
            return stats
