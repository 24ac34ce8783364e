"""Acceptance criteria: the spec's task-list items, with what became of each. Counts are never stored."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.demands import demand_folder, spec
from orchestrator.demands.demand_folder import Demand, Verdict
from orchestrator.errors import NotFound
from orchestrator.store.snapshot import Snapshot


@dataclass(frozen=True)
class Criterion:
    number: int
    text: str
    state: Literal["open", "met", "waived"]
    #: The evidence, or the reason for the waiver.
    note: str


def of_demand(snapshot: Snapshot, demand: Demand) -> list[Criterion]:
    """A ticked box is not evidence: a criterion is open until it has a verdict."""
    criteria = []
    for number, (key, text) in enumerate(spec.criteria(demand_folder.read_spec(snapshot, demand)).items(), 1):
        verdict = demand.verdicts.get(key)
        criteria.append(
            Criterion(number, text, verdict.state if verdict else "open", verdict.note if verdict else "")
        )
    return criteria


def blocking(snapshot: Snapshot, demand: Demand) -> list[Criterion]:
    """The criteria that keep a demand from closing, under the project's policy."""
    if not snapshot.config.demands.require_criteria:
        return []
    return [criterion for criterion in of_demand(snapshot, demand) if criterion.state == "open"]


def decided(snapshot: Snapshot, demand: Demand, number: int, verdict: Verdict) -> Demand:
    """`demand` with a verdict on one criterion. The same verdict again keeps the first one's date."""
    keys = list(spec.criteria(demand_folder.read_spec(snapshot, demand)))
    if not 1 <= number <= len(keys):
        known = f"It has 1 to {len(keys)}." if keys else "Its spec has no `- [ ]` items."
        raise NotFound(f"The demand {demand.id} has no criterion {number}. {known}")
    key = keys[number - 1]
    earlier = demand.verdicts.get(key)
    if earlier and (earlier.state, earlier.note) == (verdict.state, verdict.note):
        return demand
    return demand.changed(verdicts=demand.verdicts | {key: verdict})
