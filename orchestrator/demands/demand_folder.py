"""A demand's folder: `demand.json`, and the names of the files beside it."""

import json
import logging
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.models import After, Moment, StoredModel, matching
from orchestrator.base.patterns import regex
from orchestrator.demands import ids, spec
from orchestrator.demands.folder_cache import FolderCache
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text import decoding
from orchestrator.text.redaction import credential_families, redact, redact_values

log = logging.getLogger(__name__)

RECORD = "demand.json"
SPEC = "spec.md"
PROGRESS = "progress.md"
#: A release has it from the cut on, and can then be read whatever becomes of its sources.
CHANGES = "changes.json"
#: Memories that only this demand sees until it closes.
MEMORY_FOLDER = memory_paths.FOLDER
#: References to the demand's artifacts.
ARTIFACTS_FOLDER = "artifacts"

Status = Literal["open", "closed", "abandoned"]
_Commit = Annotated[str, matching(r"([0-9a-f]{40}|[0-9a-f]{64})?")]
_ENDED = regex(rb'\n  "status": "(?:closed|abandoned)"')


def _reachable(until: datetime) -> datetime:
    if until >= datetime(9999, 1, 1, tzinfo=UTC):
        raise ValueError("input should be a time before the year 9999")
    return until


class Claim(StoredModel):
    holder: str
    until: Annotated[Moment, After(_reachable)]
    #: When its holder last wrote to the demand. Empty if they have not, as after a hand-off.
    seen: str = ""
    #: The agent host and the model, as the holder gave them.
    host: str = ""
    model: str = ""


class DemandLink(StoredModel):
    #: Read as "this demand TYPE that one". See `demand_links`.
    type: str
    id: str


class Handoff(StoredModel):
    by: str
    #: Empty for a release.
    to: str
    reason: str
    date: str


class Verdict(StoredModel):
    """What became of an acceptance criterion."""

    state: Literal["met", "waived"]
    #: The evidence, or the reason for the waiver.
    note: str
    by: str
    date: str


class DemandBranch(StoredModel):
    """The branch that a demand with no ticket is, or else a release branch that a demand was merged into."""

    repo: str
    #: Empty for a detached HEAD.
    name: str = ""
    #: For a release branch: the merge.
    merged: str = ""
    #: The rest tells the branch from others of its name: its last commit and the id of its whole change, if
    #: it has a commit, its files, and hashes of its author's name and address.
    commit: str = ""
    patch: str = ""
    files: tuple[str, ...] = ()
    author: tuple[str, ...] = ()
    #: Where the tracked branch stood at its first finding. No merge up to there is this branch's.
    base: str = ""
    #: When it last got a finding or a commit.
    active_at: str = ""


class BrokenRule(StoredModel):
    """A rule that the work broke in one file, and what became of that."""

    rule: str
    #: `REPO:PATH`. Empty for a command, and for a change that lacked a file.
    file: str = ""
    #: `refused` says that a hook kept it from happening.
    state: Literal["open", "mended", "excused", "refused"]


class ReleaseRange(StoredModel):
    """The commits of one repository's `branch` after `start`, up to its tip or else up to `end`."""

    start: Annotated[_Commit, Meta(min_length=1)]
    branch: str
    end: _Commit = ""
    #: Where it ended when the release was cut.
    cut: _Commit = ""


class ReleaseRecord(StoredModel):
    """What makes a demand a release. What accounts for its changes is among the demand's `verdicts`."""

    ranges: Annotated[dict[str, ReleaseRange], Meta(min_length=1)]
    surfaces: tuple[str, ...] = ()
    cut_at: str = ""
    cut_by: str = ""
    #: The way back, which publishing it takes.
    rollback: str = ""


class Demand(StoredModel):
    id: str
    title: str
    status: Status = "open"
    #: Empty means every source repository.
    repos: tuple[str, ...] = ()
    url: str = ""
    opened_at: str = ""
    opened_by: str = ""
    closed_at: str = ""
    closed_by: str = ""
    #: `REPO=COMMIT` for each merge that closed it.
    merged: tuple[str, ...] = ()
    #: `REPO:PATH` for each file that its work changed.
    files: tuple[str, ...] = ()
    #: Fingerprints of the closes that were applied, so that a replay is known after a reopen.
    closes: tuple[str, ...] = ()
    #: Ids of the memories that its closes reported.
    memories: tuple[str, ...] = ()
    #: References of the memories and rules that its agents were given.
    delivered: tuple[str, ...] = ()
    #: When the tracker last changed it, by the newest event applied.
    tracker_time: str = ""
    #: The issue's state in that event. It differs from `status` after a merge closed the demand.
    tracker_state: str = ""
    #: Whether the issue had the label in that event: "on" or "off".
    tracker_label: str = ""
    #: "member" or "stranger", if the forge's API was asked about the issue's author.
    tracker_author: str = ""
    #: Hashes of the events applied and the specs replaced at `tracker_time`, which is in whole seconds.
    tracker_seen: tuple[str, ...] = ()
    claim: Claim | None = None
    handoffs: tuple[Handoff, ...] = ()
    links: tuple[DemandLink, ...] = ()
    #: The demand is not ready until a person reopens it, or labels its issue. Set on a stranger's issue, on
    #: one that lost its label, and on an agent's follow-up under `memory.review`.
    proposed: bool = False
    #: Whether someone outside the team wrote its spec. What is learned on it then waits for a person.
    by_stranger: bool = False
    #: By the key of the criterion's text.
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    branches: tuple[DemandBranch, ...] = ()
    violations: tuple[BrokenRule, ...] = ()
    #: Counts of what the work took, by their source.
    usage: dict[str, dict[str, int]] = field(default_factory=dict)
    release: ReleaseRecord | None = None
    #: The keys of the checklist items that existed when it was `opened`, and when it was first `claimed`.
    checklists_seen: dict[str, str] = field(default_factory=dict)

    @property
    def work_branch(self) -> DemandBranch | None:
        """The branch that it is, if it has no ticket."""
        return next((branch for branch in self.branches if not branch.merged), None)

    @property
    def tracked_merges(self) -> set[str]:
        """Those of `merged` that were not into a release branch."""
        return set(self.merged) - {f"{branch.repo}={branch.merged}" for branch in self.branches}

    @property
    def merged_repos(self) -> set[str]:
        return {merge.partition("=")[0] for merge in self.tracked_merges}

    @property
    def releases(self) -> tuple[str, ...]:
        """The release branches that it was merged into, unless it was merged into a tracked branch too."""
        names = {branch.name for branch in self.branches if branch.merged}
        return () if self.tracked_merges else tuple(sorted(names))

    def path(self, name: str) -> str:
        return f"{ids.folder(self.id)}/{name}"

    def involved(self, snapshot: Snapshot) -> list[str]:
        """The names of its source repositories that are still registered."""
        return [name for name in sorted(snapshot.config.repos) if not self.repos or name in self.repos]


def load(snapshot: Snapshot, given: str) -> Demand:
    """The demand that `given` names. A folder that a person made with only a spec is an open demand."""
    return Demand.checked(*_unchecked(snapshot, given))


def _unchecked(snapshot: Snapshot, given: str) -> tuple[Any, str]:
    """Its fields, and the path of their file."""
    demand_id = ids.resolve(snapshot, given)
    path = f"{ids.folder(demand_id)}/{RECORD}"
    data = snapshot.read(path)
    if data is None:
        by_hand = Demand(id=demand_id, title="")
        if snapshot.read(by_hand.path(SPEC)) is None:
            raise ids.unknown(given)
        return {"id": demand_id, "title": spec.title_of(read_spec(snapshot, by_hand)) or demand_id}, path
    fields = parse_record(data, path)
    return fields | {"id": demand_id} if isinstance(fields, dict) else fields, path


def is_release(snapshot: Snapshot, demand_id: str) -> bool:
    return demand_id.startswith(ids.RELEASE_PREFIX) and load(snapshot, demand_id).release is not None


def parse_record(data: bytes, path: str) -> Any:
    """The JSON of a demand, an order, a receipt or a proposal, with any credential redacted."""
    text = decoding.decode(data, path, limits.DEMAND_RECORD_BYTES)
    fields = decoding.parse_json(text, path)
    return redact_values(fields) if credential_families(text) else fields


def load_all(snapshot: Snapshot, *, only_open: bool = False, prefix: str = "") -> list[Demand]:
    """Every demand. One that is malformed is reported and passed over."""
    read = _read_if_open if only_open else _read_record
    if prefix:
        records = {name: read(snapshot, name) for name in ids.stored_ids(snapshot, prefix)}
        found = {name: _revived(record) for name, record in records.items() if record}
    else:
        found = (_OPEN if only_open else _ALL).of(snapshot)
    for name, problem in found.items():
        if isinstance(problem, str):
            log.warning(f"Passed over {ids.folder(name)}: {problem}")
    return [
        one for one in found.values() if isinstance(one, Demand) and (one.status == "open" or not only_open)
    ]


def having(snapshot: Snapshot, folder: str) -> list[str]:
    """The ids of the demands that have this folder, such as `MEMORY_FOLDER`."""
    return [name for name, folders in _FOLDERS.of(snapshot).items() if folder in folders]


def _read_record(snapshot: Snapshot, demand_id: str) -> tuple[Any, str] | str:
    try:
        return _unchecked(snapshot, demand_id)
    except BadInput as problem:
        return str(problem)


def _read_if_open(snapshot: Snapshot, demand_id: str) -> tuple[Any, str] | str | None:
    # A new runner has no cache, and this spares it parsing the many that have ended.
    has_ended = _ENDED.search(snapshot.read(f"{ids.folder(demand_id)}/{RECORD}") or b"")
    return None if has_ended else _read_record(snapshot, demand_id)


def _revived(record: tuple[Any, str] | str) -> Demand | str:
    """The demand, or what is wrong with it."""
    try:
        return record if isinstance(record, str) else Demand.checked(*record)
    except BadInput as problem:
        return str(problem)


_ALL = FolderCache("all", _read_record, _revived)
_OPEN = FolderCache("open", _read_if_open, _revived)
_FOLDERS = FolderCache("folders", lambda snapshot, name: [*snapshot.folders(ids.folder(name))] or None, tuple)


def save(draft: Draft, demand: Demand) -> None:
    fields = {"id": demand.id, "title": demand.title, "status": demand.status}
    fields |= demand.as_dict(defaults=False)
    draft.put(demand.path(RECORD), json.dumps(fields, ensure_ascii=False, indent=2) + "\n")


def read_spec(snapshot: Snapshot, demand: Demand) -> str:
    return _read(snapshot, demand.path(SPEC), limits.SPEC_BYTES)


def read_progress(snapshot: Snapshot, demand: Demand) -> str:
    return _read(snapshot, demand.path(PROGRESS), limits.PROGRESS_BYTES)


def _read(snapshot: Snapshot, path: str, limit: int) -> str:
    # A stored file may exceed the input limit, since a title is added and redaction can lengthen a text.
    return redact(decoding.decode(snapshot.read(path) or b"", path, 2 * limit))
