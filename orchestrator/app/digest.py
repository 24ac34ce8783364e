"""What a lead wants to know of a period: what was learned, what needs a person, and what gets used."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from orchestrator import clock
from orchestrator.app.memory_views import ListedMemory
from orchestrator.app.status import IndexFreshness, ReviewCounts
from orchestrator.app.survey import Survey
from orchestrator.memory.memory_file import Memory, chronologically
from orchestrator.store.snapshot import Snapshot

_SHOWN = 5


@dataclass(frozen=True)
class SomeMemories:
    count: int
    #: The first `_SHOWN` of them.
    memories: tuple[ListedMemory, ...]


@dataclass(frozen=True)
class Digest:
    project: str
    commit: str
    since: str
    #: Active memories that date from the period, newest first. The other lists ignore the period.
    learned: SomeMemories
    #: How many demands were closed in the period.
    closed_demands: int
    review: ReviewCounts
    proposed: SomeMemories
    stale: SomeMemories
    wrong: SomeMemories
    most_used: SomeMemories
    #: Active ones that no demand was given, oldest first.
    never_used: SomeMemories
    repos: tuple[IndexFreshness, ...]


class Groups(NamedTuple):
    active: list[Memory]
    proposed: list[Memory]
    stale: list[Memory]
    wrong: list[Memory]
    most_used: list[Memory]
    never_used: list[Memory]
    review: ReviewCounts


def groups(survey: Survey) -> Groups:
    def work() -> Groups:
        active = [memory for memory in survey.memories if memory.status == "active"]
        given = {memory.path for memory in map(survey.with_ref, survey.used) if memory}
        used = [memory for memory in active if memory.path in given]
        reasons = Counter(one.reason for one in survey.waiting)
        return Groups(
            active=active,
            proposed=[
                one.memory
                for one in survey.waiting
                if one.reason == "proposed" and survey.get(one.memory.path)
            ],
            stale=[memory for memory in active if memory.path in survey.stale],
            wrong=[memory for memory in active if memory.wrong],
            most_used=sorted(used, key=lambda memory: -survey.used[memory.ref]),
            never_used=[memory for memory in reversed(active) if memory.path not in given],
            review=ReviewCounts(reasons["proposed"], reasons["stale"], reasons["twin"], reasons["wrong"]),
        )

    return survey.once("groups", work)


def digest(snapshot: Snapshot, survey: Survey, since: datetime, repos: Sequence[IndexFreshness]) -> Digest:
    def some(memories: Sequence[Memory], count: int | None = None) -> SomeMemories:
        count = len(memories) if count is None else count
        return SomeMemories(count, tuple(map(survey.listed, memories[: min(count, _SHOWN)])))

    found, stamp = groups(survey), clock.stamp(since)
    learned = bisect_left(found.active, True, key=lambda memory: chronologically(memory) < since)
    return Digest(
        project=snapshot.config.project,
        commit=snapshot.commit,
        since=stamp,
        learned=some(found.active, learned),
        closed_demands=sum(one.status == "closed" and one.closed_at >= stamp for one in survey.demands),
        review=found.review,
        proposed=some(found.proposed),
        stale=some(found.stale),
        wrong=some(found.wrong),
        most_used=some(found.most_used),
        never_used=some(found.never_used),
        repos=tuple(repos),
    )
