"""What callers are told about a demand."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from orchestrator.base import clock
from orchestrator.demands import artifact_refs, claims, criteria, demand_folder, demand_links
from orchestrator.demands.artifact_refs import Artifact
from orchestrator.demands.criteria import Check, Criterion, Phase
from orchestrator.demands.demand_folder import Demand, Status
from orchestrator.store.snapshot import Snapshot
from orchestrator.text.display import one_line, plural
from orchestrator.text.redaction import redact


@dataclass(frozen=True)
class Hold:
    holder: str
    until: str
    #: When the holder last wrote to the demand. Empty if they have not.
    seen: str = ""
    host: str = ""
    model: str = ""

    def presence(self) -> str:
        tools = " with ".join(filter(None, (self.host, self.model)))
        return (f"last seen {self.seen}" if self.seen else "not seen yet") + (f" on {tools}" if tools else "")


@dataclass(frozen=True)
class LinkedDemand:
    #: Read as "this demand TYPE that one": `blocks`, `blocked-by`, `parent`, `child`, `relates`, `follows`
    #: or `followed-by`.
    type: str
    id: str


@dataclass(frozen=True)
class DemandSummary:
    id: str
    title: str
    status: Status
    repos: list[str]
    opened_at: str
    closed_at: str
    #: None when nobody holds it, or the claim has run out.
    claim: Hold | None
    #: The open demands that block it.
    blocked_by: list[str] = field(default_factory=list, kw_only=True)
    #: Whether it is an agent's follow-up that waits for a person.
    proposed: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class DemandDetails(DemandSummary):
    url: str
    spec: str
    progress: str
    criteria: list[Criterion]
    #: How many criteria are `open`, `met` and `waived`.
    criteria_counts: dict[str, int]
    #: Each with `by`, `to`, `reason` and `date`.
    handoffs: list[dict[str, str]]
    artifacts: list[Artifact]
    merged: list[str]
    files: list[str]
    links: list[LinkedDemand] = field(default_factory=list)
    #: The rules that its work broke, each with `rule`, `file` and `state`.
    violations: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class HowTo:
    id: str
    text: str


@dataclass(frozen=True)
class Closed:
    id: str
    #: `open` when this repeats a close from before the demand was reopened.
    status: Status
    #: Ids of the memories that it reported.
    memories: list[str]
    #: Whether they wait for a person to accept them.
    proposed: bool
    #: The how-tos that this close put into every package of their repositories.
    active_howtos: list[HowTo] = field(default_factory=list)
    #: Its how-tos that wait for a person.
    waiting_howtos: list[HowTo] = field(default_factory=list)
    #: The repositories whose index holds the merge that was given.
    indexed: tuple[str, ...] = ()
    #: Those of `memories` that wait for a person. One that only confirmed an active memory does not.
    waiting: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Collected:
    #: Ids of the findings, new or not.
    memories: list[str]
    #: Whether the progress was left in the sandbox, since the demand has newer progress or has ended.
    progress_refused: bool = False


def counted(memories: Sequence[str], waiting: Sequence[str]) -> str:
    if not memories:
        return "no findings"
    count = plural(len(memories), "memory", "memories")
    if len(waiting) == len(memories):
        return f"{count} to review"
    return f"{count}, {len(waiting)} of them to review" if waiting else count


def progress_hash(text: str) -> str:
    """What an edit of a demand's progress names as its base."""
    return hashlib.sha256(" ".join(redact(text).split()).encode()).hexdigest()[:16]


def summary(snapshot: Snapshot, demand: Demand) -> DemandSummary:
    claim = claims.current(demand)
    return DemandSummary(
        id=demand.id,
        title=demand.title,
        status=demand.status,
        repos=demand.involved(snapshot),
        opened_at=demand.opened_at,
        closed_at=demand.closed_at,
        claim=Hold(claim.holder, clock.stamp(claim.until), claim.seen, claim.host, claim.model)
        if claim
        else None,
        blocked_by=demand_links.blockers(snapshot, demand) if demand.status == "open" else [],
        proposed=demand.proposed,
    )


def checks(snapshot: Snapshot, demand: Demand, phases: Sequence[Phase] = get_args(Phase)) -> list[Check]:
    from orchestrator.package import checklists

    def likely() -> checklists.Files:
        from orchestrator.package.gather import likely_files

        return likely_files(snapshot, demand)

    # A release's files are known only to its source repositories.
    return checklists.of_demand(snapshot, demand, list if demand.release else likely, phases)


def unmet(snapshot: Snapshot, demand: Demand, phase: Phase) -> list[Criterion]:
    """The open criteria that guard this phase."""
    asked = checks(snapshot, demand, [phase])
    stated = criteria.of_demand(snapshot, demand, asked) if asked or phase == "close" else []
    return [one for one in stated if one.state == "open" and one.guards == phase]


def claim_guard(snapshot: Snapshot) -> claims.Guard:
    from orchestrator.rules import rule_file

    has_any = any(rule.claim_checklist for rule in rule_file.with_checklists(snapshot))
    return lambda demand: has_any and unmet(snapshot, demand, "claim")


def in_a_sentence(listed: Sequence[Criterion]) -> str:
    named = (f"{c.number}. {one_line(c.text, 100)}" + (f" [{c.rule}]" if c.rule else "") for c in listed[:20])
    return "; ".join(named) + (f"; and {len(listed) - 20} more" if len(listed) > 20 else "")


def lateness(written_before: bool | None, phase: Phase) -> str:
    """When an item of a checklist was written, in words."""
    began = {"close": "the work began", "claim": "the demand was opened", "release": "the release was opened"}
    return (
        "" if written_before is None else f"written {'before' if written_before else 'after'} {began[phase]}"
    )


def details(snapshot: Snapshot, demand: Demand) -> DemandDetails:
    stated = criteria.of_demand(snapshot, demand, checks(snapshot, demand))
    counts = Counter(criterion.state for criterion in stated)
    return DemandDetails(
        **vars(summary(snapshot, demand)),
        url=demand.url,
        spec=demand_folder.read_spec(snapshot, demand),
        progress=demand_folder.read_progress(snapshot, demand),
        criteria=stated,
        criteria_counts={"open": counts["open"], "met": counts["met"], "waived": counts["waived"]},
        handoffs=[handoff.as_dict() for handoff in demand.handoffs],
        artifacts=artifact_refs.of_demand(snapshot, demand.id),
        violations=[one.as_dict(only={"rule", "file", "state"}) for one in demand.violations],
        merged=list(demand.merged),
        files=list(demand.files),
        links=[LinkedDemand(one.type, one.id) for one in demand.links],
    )
