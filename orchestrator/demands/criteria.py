"""Acceptance criteria: the spec's task-list items and rules' checklists, with what became of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from orchestrator.demands import demand_folder, spec
from orchestrator.demands.demand_folder import Demand, Verdict
from orchestrator.errors import NotFound
from orchestrator.store.snapshot import Snapshot


class Check(NamedTuple):
    """One that does not apply still has its number, so that numbers do not move with the demand's files."""

    key: str
    text: str
    rule: str = ""
    applies: bool = True


@dataclass(frozen=True)
class Criterion:
    number: int
    text: str
    state: Literal["open", "met", "waived"]
    #: The evidence, or the reason for the waiver.
    note: str
    #: The rule whose checklist has it. Empty for one of the spec.
    rule: str = ""


def _numbered(snapshot: Snapshot, demand: Demand, checks: Sequence[Check]) -> list[Check]:
    stated = spec.criteria(demand_folder.read_spec(snapshot, demand))
    by_key = {key: Check(key, text) for key, text in stated.items()}
    for check in checks:
        if check.key not in by_key or (check.applies and not by_key[check.key].applies):
            by_key[check.key] = check
    return list(by_key.values())


def of_demand(snapshot: Snapshot, demand: Demand, checks: Sequence[Check]) -> list[Criterion]:
    """A ticked box is not evidence: a criterion is open until it has a verdict."""
    criteria = []
    for number, check in enumerate(_numbered(snapshot, demand, checks), 1):
        if verdict := demand.verdicts.get(check.key):
            criteria.append(Criterion(number, check.text, verdict.state, verdict.note, check.rule))
        elif check.applies:
            criteria.append(Criterion(number, check.text, "open", "", check.rule))
    return criteria


def decided(
    snapshot: Snapshot, demand: Demand, checks: Sequence[Check], number: int, verdict: Verdict
) -> Demand:
    """`demand` with a verdict on one criterion. The same verdict again keeps the first one's date."""
    keys = [check.key for check in _numbered(snapshot, demand, checks)]
    if not 1 <= number <= len(keys):
        known = f"It has 1 to {len(keys)}." if keys else "Its spec has no `- [ ]` items."
        raise NotFound(f"The demand {demand.id} has no criterion {number}. {known}")
    key = keys[number - 1]
    earlier = demand.verdicts.get(key)
    if earlier and (earlier.state, earlier.note) == (verdict.state, verdict.note):
        return demand
    return demand.changed(verdicts=demand.verdicts | {key: verdict})
