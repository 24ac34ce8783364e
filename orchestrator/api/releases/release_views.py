"""What callers are told about a release: what accounts for each change, what nothing does, and the notes."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from orchestrator.api.demands.demand_views import lateness
from orchestrator.api.releases.release_range import Commits
from orchestrator.base import clock
from orchestrator.base.errors import BadInput
from orchestrator.base.models import Model
from orchestrator.demands import criteria, demand_folder, demand_links, ids
from orchestrator.demands.criteria import Check, Criterion
from orchestrator.demands.demand_folder import CHANGES, Demand, ReleaseRecord, Verdict
from orchestrator.memory.revision import Revision
from orchestrator.package import checklists
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text.display import one_line, plural
from orchestrator.text.redaction import redact

#: Starts the evidence that a demand is.
BY_DEMAND = "demand:"
_LAST_SECOND = 253_402_300_799

ReleaseStatus = Literal["open", "cut", "published", "abandoned"]


@dataclass(frozen=True)
class ReleaseChange:
    repo: str
    commit: str
    date: str
    subject: str
    state: Literal["demand", "waived", "unaccounted"]
    #: The closed demands that it belongs to.
    demands: list[str]
    #: The reason for a waiver, or why a demand does not account for it.
    note: str = ""
    waived_by: str = ""
    #: Whether a later commit of the range took it back.
    reverted: bool = False


@dataclass(frozen=True)
class Unaccounted:
    #: A `demand` is an open one that the release was linked to wait for.
    kind: Literal["change", "surface", "checklist", "demand"]
    #: `REPO=COMMIT`, a surface's name, an item's number or a demand's id.
    ref: str
    text: str
    note: str = ""

    def line(self) -> str:
        repo, _, commit = self.ref.partition("=")
        ref = f"{repo}={commit[:12]}" if self.kind == "change" else self.ref
        return "  ".join(filter(None, (self.kind, ref, self.text))) + (f" ({self.note})" if self.note else "")


@dataclass(frozen=True)
class ReleaseSummary:
    name: str
    #: The id of the demand that it is.
    id: str
    status: ReleaseStatus
    opened_at: str
    opened_by: str
    cut_at: str
    cut_by: str
    published_at: str
    published_by: str
    rollback: str


@dataclass(frozen=True)
class ReleaseState(ReleaseSummary):
    #: How many `changes` it has, and how many of them are `by_demand`, `waived` and `unaccounted`.
    counts: dict[str, int]
    unaccounted: list[Unaccounted]


@dataclass(frozen=True)
class RepoRange:
    repo: str
    branch: str
    start: str
    #: The branch's tip, until the release is cut.
    end: str


@dataclass(frozen=True)
class ReleaseEntry:
    #: A demand's id, or what `show` opens.
    id: str
    text: str


@dataclass(frozen=True)
class Release(ReleaseState):
    ranges: list[RepoRange]
    #: By repository, the newest first.
    changes: list[ReleaseChange]
    surfaces: list[Criterion]
    checklist: list[Criterion]
    demands: list[ReleaseEntry]
    decisions: list[ReleaseEntry]
    debts: list[ReleaseEntry]
    #: A draft, in Markdown.
    notes: str


class _Stored(Model):
    changes: list[ReleaseChange]


def record_of(demand: Demand) -> ReleaseRecord:
    assert demand.release
    return demand.release


def summary(demand: Demand) -> ReleaseSummary:
    record = record_of(demand)
    status: ReleaseStatus = "cut" if record.cut_at else "open"
    if demand.status != "open":
        status = "published" if demand.status == "closed" and record.cut_at else "abandoned"
    return ReleaseSummary(
        demand.id.removeprefix(ids.RELEASE_PREFIX),
        demand.id,
        status,
        *(demand.opened_at, demand.opened_by, record.cut_at, record.cut_by),
        *((demand.closed_at, demand.closed_by) if status == "published" else ("", "")),
        record.rollback,
    )


def stored_changes(snapshot: Snapshot, demand: Demand) -> list[ReleaseChange]:
    path = demand.path(CHANGES)
    if (data := snapshot.read(path)) is None:
        raise BadInput(f"{path} is missing. Restore it, or reopen {demand.id} and cut it again.")
    return _Stored.checked(demand_folder.parse_record(data, path), path).changes


def check(snapshot: Snapshot, demand: Demand) -> None:
    """Raise `BadInput` for a record that no command would have written. It reads no source."""
    record, status = record_of(demand), summary(demand).status
    gone = [repo for repo in record.ranges if repo not in snapshot.config.repos and demand.status == "open"]
    changes = stored_changes(snapshot, demand) if record.cut_at else []
    faults = {
        f"its id does not start with {ids.RELEASE_PREFIX}": not demand.id.startswith(ids.RELEASE_PREFIX),
        f"it has a range in '{', '.join(gone)}', which is no source repository": gone,
        "it is closed, and was never cut": demand.status == "closed" and not record.cut_at,
        "it is published with no way back": status == "published" and not record.rollback.strip(),
        "its cut lacks the commit of a range": record.cut_at
        and not all(r.cut for r in record.ranges.values()),
        "it was cut with a change that nothing accounts for": not all(
            (one.state == "demand" and one.demands) or (one.state == "waived" and one.note) for one in changes
        ),
        "it has a waiver with no reason": not all(one.note.strip() for one in demand.verdicts.values()),
    }
    if found := [fault for fault, applies in faults.items() if applies]:
        raise BadInput(f"The release {demand.id} is not whole: {'; '.join(found)}. Correct that by hand.")


class Accounts:
    """A release in one snapshot. Without `ranges`, its changes are those that the cut stored."""

    def __init__(self, snapshot: Snapshot, demand: Demand, ranges: Sequence[Commits] = ()) -> None:
        self._snapshot, self._demand, self._ranges = snapshot, demand, ranges
        self._known = {one.id: one for one in demand_folder.load_all(snapshot) if not one.release}
        self.checks: list[Check] = checklists.of_demand(snapshot, demand, self._files, ["release"])
        self.criteria = criteria.of_demand(snapshot, demand, self.checks)
        self.changes = [
            replace(change, reverted=change.commit in commits.reverted)
            for commits in ranges
            for change in self._changes(commits)
        ]
        if not ranges and record_of(demand).cut_at:
            self.changes = [*map(self._as_it_stands, stored_changes(snapshot, demand))]

    def _as_it_stands(self, change: ReleaseChange) -> ReleaseChange:
        """Until the release is published, the demands of a change that was cut can be reopened."""
        doubts = [self._doubt(name, required=True) for name in change.demands]
        if self._demand.status == "open" and change.state == "demand" and all(doubts):
            return replace(change, state="unaccounted", demands=[], note="; ".join(doubts))
        return change

    def _files(self) -> checklists.Files:
        return [(commits.name, path) for commits in self._ranges for path in commits.files()]

    def _changes(self, commits: Commits) -> Iterator[ReleaseChange]:
        merges = defaultdict(list)
        for demand in self._known.values():
            for repo, _, commit in (merge.partition("=") for merge in demand.merged):
                if repo == commits.name:
                    merges[commit].append(demand)
        landed = commits.landed_by(merges)
        # One pass over all the subjects is far faster than one for each.
        subjects = redact("".join(one_line(one.subject, 4000) + "\n" for one in commits.changes)).split("\n")
        for change, subject in zip(commits.changes, subjects[:-1], strict=True):
            demands, is_whole = landed[change.id]
            verdict = self._demand.verdicts.get(f"{commits.name}={change.id}")
            closed = [one.id for one in demands if one.status == "closed"]
            date = clock.stamp(datetime.fromtimestamp(min(max(change.committed, 0), _LAST_SECOND), UTC))
            about = (commits.name, change.id, date, one_line(subject, 200))
            if verdict and verdict.state == "met" and not self._doubt(verdict.note, required=True):
                named = verdict.note.removeprefix(BY_DEMAND)
                yield ReleaseChange(*about, "demand", [*dict.fromkeys([named, *closed])])
            elif is_whole:
                yield ReleaseChange(*about, "demand", closed)
            elif verdict and verdict.state == "waived" and verdict.note.strip():
                yield ReleaseChange(*about, "waived", closed, verdict.note, verdict.by)
            else:
                yield ReleaseChange(*about, "unaccounted", closed, self._why_not(verdict, demands))

    def _doubt(self, evidence: str, *, required: bool = False) -> str:
        """Why evidence that is a demand does not count."""
        if not (required or evidence.startswith(BY_DEMAND)):
            return ""
        named = evidence.removeprefix(BY_DEMAND)
        status = self._known[named].status if named in self._known else "no ticket or branch"
        return "" if status == "closed" else f"{named} is {status}"

    def _why_not(self, verdict: Verdict | None, demands: Sequence[Demand]) -> str:
        if verdict and verdict.state == "met":
            return self._doubt(verdict.note, required=True)
        unclosed = "; ".join(f"{one.id} is {one.status}" for one in demands if one.status != "closed")
        partly = f"only a part of it is known to belong to {', '.join(one.id for one in demands)}"
        return one_line(unclosed or (partly if demands else ""), 300)

    def unaccounted(self) -> list[Unaccounted]:
        if self._demand.status != "open":
            return []
        found = [
            Unaccounted("change", f"{one.repo}={one.commit}", one.subject, one.note)
            for one in self.changes
            if one.state == "unaccounted"
        ]
        for one in self.criteria:
            doubt = self._doubt(one.note) if one.state == "met" else ""
            if (doubt or one.state == "open") and one.rule:
                about = (doubt, one.rule, lateness(one.written_before, "release"))
                found.append(
                    Unaccounted("checklist", str(one.number), one.text, "; ".join(filter(None, about)))
                )
            elif doubt or one.state == "open":
                found.append(Unaccounted("surface", one.text, "", doubt or f"criterion {one.number}"))
        snapshot, demand = self._snapshot, self._demand
        awaited = [*demand_links.blockers(snapshot, demand), *demand_links.open_parts(snapshot, demand)]
        titles = {one: demand_folder.load(snapshot, one).title for one in awaited}
        return found + [Unaccounted("demand", one, title, "it is open") for one, title in titles.items()]

    def store(self, draft: Draft) -> None:
        rows = ",\n".join(json.dumps(asdict(one), ensure_ascii=False) for one in self.changes)
        draft.put(self._demand.path(CHANGES), f'{{"changes": [\n{rows}\n]}}\n')

    def state(self) -> ReleaseState:
        states = Counter(one.state for one in self.changes)
        counts = {"changes": len(self.changes), "by_demand": states["demand"]}
        counts |= {"waived": states["waived"], "unaccounted": states["unaccounted"]}
        return ReleaseState(**vars(summary(self._demand)), counts=counts, unaccounted=self.unaccounted())

    def details(self, revision: Revision) -> Release:
        state, ends = self.state(), {commits.name: commits.end for commits in self._ranges}
        ranges = [
            RepoRange(name, one.branch, one.start, ends.get(name) or one.cut or one.end)
            for name, one in record_of(self._demand).ranges.items()
        ]
        named = dict.fromkeys(name for one in reversed(self.changes) for name in one.demands)
        known = [self._known[name] for name in named if name in self._known]
        demands = [
            ReleaseEntry(name, self._known[name].title if name in self._known else "") for name in named
        ]
        reported, own = {id for one in known for id in one.memories}, {*named, self._demand.id}
        # A demand that only confirms what it was given has decided nothing.
        given = {ref for one in known for ref in one.delivered}
        decisions, debts = (
            [
                ReleaseEntry(one.ref, one.text)
                for one in sorted(
                    revision.catalogue.memories("active", kind=kind), key=lambda one: (one.date, one.id)
                )
                if one.demand in own
                or (one.ref not in given and (one.id in reported or not own.isdisjoint(one.sources)))
            ]
            for kind in ("decision", "debt")
        )
        return Release(
            **vars(state),
            ranges=ranges,
            changes=self.changes,
            surfaces=[one for one in self.criteria if not one.rule],
            checklist=[one for one in self.criteria if one.rule],
            demands=demands,
            decisions=decisions,
            debts=debts,
            notes="\n\n".join(self._notes(state, demands, decisions, debts)) + "\n",
        )

    def _notes(
        self,
        state: ReleaseState,
        demands: list[ReleaseEntry],
        decisions: list[ReleaseEntry],
        debts: list[ReleaseEntry],
    ) -> Iterator[str]:
        waived: dict[str, list[ReleaseChange]] = defaultdict(list)
        for change in (one for one in self.changes if one.state == "waived"):
            waived[change.note].append(change)
        shipped = {name for one in self.changes if not one.reverted for name in one.demands}
        # The id of a branch's demand tells a reader nothing.
        titles = {
            one.id: _item(one.text if one.id.startswith(ids.BRANCH_PREFIX) else f"{one.text} ({one.id})")
            for one in demands
        }
        sections = {
            "Changes": [title for name, title in titles.items() if name in shipped],
            "Reverted": [title for name, title in titles.items() if name not in shipped],
            "Decisions": [_item(one.text) for one in decisions],
            "Debts": [_item(one.text) for one in debts],
            "Waived": [
                line
                for reason, changes in waived.items()
                for line in (
                    _item(reason),
                    *(f"  {_item(f'{c.subject} ({c.commit[:12]})')}" for c in changes),
                )
            ],
            "The way back": [state.rollback] if state.rollback else [],
        }
        yield f"# Release {state.name}"
        if lacking := state.counts["unaccounted"]:
            yield f"These notes leave out {plural(lacking, 'change')} that nothing accounts for yet."
        yield from (f"## {title}\n\n" + "\n".join(lines) for title, lines in sections.items() if lines)


def _item(text: str) -> str:
    """On one line, so that a text can start no section of its own."""
    words = " ".join(text.split())
    return f"- \\{words}" if words.startswith(("#", "`" * 3, "~" * 3, ">", "<")) else f"- {words}"
