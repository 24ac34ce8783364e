"""`events/`: what one event leaves for a later one, where no demand can hold it."""

import hashlib
import logging
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, ClassVar, Literal, Self

from msgspec import field

from orchestrator.base import clock
from orchestrator.base.errors import BadInput
from orchestrator.base.models import Model, StoredModel, matching
from orchestrator.demands import demand_folder, ids
from orchestrator.demands.demand_folder import Claim
from orchestrator.store.snapshot import Draft, Snapshot

log = logging.getLogger(__name__)

_FOLDER = "events"
#: The two events of a merge are seconds apart, so only the last ones are kept.
_MOST_MERGES = 200
STAMP = len("2026-01-15T12:00:00Z")

_Mark = Annotated[str, matching(r"(?s)\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ.*")]


def folder_of(repo: str) -> str:
    return f"{_FOLDER}/repos/{repo}"


class Record(StoredModel):
    """A file about one source repository. If it is lost, the next event starts a new one."""

    FILE: ClassVar[str]

    @classmethod
    def load(cls, snapshot: Snapshot, repo: str) -> Self:
        path = f"{folder_of(repo)}/{cls.FILE}"
        try:
            return cls.checked(demand_folder.parse_record(snapshot.read(path) or b"{}", path), path)
        except BadInput as problem:
            log.warning(f"Passed over: {problem}")
            return cls()

    def save(self, draft: Draft, repo: str) -> None:
        text = self.as_json(defaults=False, indent=2)
        draft.put(f"{folder_of(repo)}/{self.FILE}", f"{text}\n")


class Position(Model):
    """All items with marks from `start` to `end` were read, except for the `failed` ones."""

    start: _Mark
    end: _Mark
    failed: tuple[_Mark, ...] = ()

    def has(self, mark: str) -> bool:
        return self.start <= mark <= self.end and mark not in self.failed

    def begins_at(self, since: datetime) -> datetime:
        with suppress(ValueError):
            return min(since, datetime.fromisoformat(self.start[:STAMP]))
        return since

    def resumes_at(self, since: datetime) -> datetime:
        with suppress(ValueError):
            return max(since, datetime.fromisoformat(min((self.end, *self.failed))[:STAMP]).astimezone(UTC))
        return since


class Positions(Record):
    FILE = "catch-up.json"

    #: The address of the repository whose lists these are.
    url: str = ""
    lists: dict[str, Position] = field(default_factory=dict)

    def of(self, url: str, name: str, since: datetime) -> Position:
        """Where to go on with a list. One that was not read from `since` on starts again."""
        known, start = self.lists.get(name) if self.url == url else None, clock.stamp(since)
        return known if known and known.start <= start <= known.end else Position(start=start, end=start)


class HarvestPositions(Positions):
    """It lies with the comments, so that deleting their folder undoes the harvest."""

    FILE = "reviews/harvest.json"


class SeenMerge(StoredModel):
    """A merge is reported by its push and by its request, in either order. The request has the last word."""

    #: Who wrote the request. Empty until it is seen.
    author: Literal["", "member", "stranger"] = ""
    #: By demand: ids of the memories that the push brought before that.
    pushed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: The demands that the push closed by the branch's name alone, with the claims that they had.
    closed: dict[str, Claim | None] = field(default_factory=dict)


class SeenMerges(Record):
    FILE = "merges.json"

    #: By commit, the newest last.
    merges: dict[str, SeenMerge] = field(default_factory=dict)


def seen_merge(snapshot: Snapshot, repo: str, commit: str) -> SeenMerge:
    return SeenMerges.load(snapshot, repo).merges.get(commit, SeenMerge())


def note_seen_merge(draft: Draft, repo: str, commit: str, seen: SeenMerge) -> None:
    merges = SeenMerges.load(draft, repo).merges | {commit: seen}
    SeenMerges(merges=dict([*merges.items()][-_MOST_MERGES:])).save(draft, repo)


def demand_of(snapshot: Snapshot, name: str) -> str | None:
    """The demand of a tracker's issue that has this lasting id, or that got this key when it moved."""
    stored = (snapshot.read(_issue_path(name)) or b"").decode(errors="replace").strip()
    return ids.exact(snapshot, stored) if ids.is_valid(stored) else None


def note_demand_of(draft: Draft, name: str, demand_id: str) -> None:
    draft.put(_issue_path(name), f"{demand_id}\n")


def _issue_path(name: str) -> str:
    digest = hashlib.sha256(name.casefold().encode(errors="replace")).hexdigest()
    return f"{_FOLDER}/issues/{digest[:2]}/{digest[2:16]}"
