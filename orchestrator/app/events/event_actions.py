"""What an event does to demands, in a draft."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from orchestrator.app.events import matching, ordering
from orchestrator.app.transitions import (
    Closing,
    CriteriaOpen,
    close_demand,
    keep_findings,
    keep_new_findings,
    note_merge,
    open_demand,
    reopen_demand,
)
from orchestrator.demands import demand_folder
from orchestrator.demands.demand_folder import Demand
from orchestrator.forges.event_model import Issue
from orchestrator.store.snapshot import Draft
from orchestrator.text.display import plural

ActionKind = Literal[
    "indexed",
    "opened",
    "updated",
    "closed",
    "abandoned",
    "reopened",
    "added_findings",
    "left_open",
    "unchanged",
    "ignored",
]


@dataclass(frozen=True)
class Action:
    action: ActionKind
    #: A repository's name or a demand's id. Empty if the event concerns neither.
    target: str
    message: str
    #: Ids of the memories that it reported.
    memories: tuple[str, ...] = ()


def close_by_merge(draft: Draft, demand: Demand, closing: Closing, time: str, actor: str) -> Action:
    """`time` is when the merge was made, if that is known."""
    was_reopened = closing.is_replay(demand) or ordering.reopened_since(demand, time)
    if demand.status != "open" or not was_reopened:
        return _close(draft, demand, closing, actor)
    why, tree = f"{demand.id} was reopened after this merge.", draft.tree()
    memories = keep_new_findings(draft, note_merge(draft, demand, closing, actor), closing, actor)
    if draft.tree() == tree:
        return Action("unchanged", demand.id, f"{why} It stays open.")
    if not memories:
        draft.describe(f"Leave {demand.id} open")
    return _left_open(demand, memories, why)


def follow_issue(draft: Draft, issue: Issue, names: Sequence[str], actor: str) -> Action:
    """`names` are those under which the issue's repository is registered."""
    label = draft.config.events.label
    is_labelled = label.casefold() in map(str.casefold, issue.labels)
    known = matching.numbered(draft, issue.number, names)
    demand_id = known or f"{names[0]}#{issue.number}"
    before = demand_folder.load(draft, known) if known else None
    if before and ordering.is_outdated(issue, before):
        return Action("ignored", demand_id, f"A newer event of {demand_id} was applied already.")
    moves = ordering.changes_status(issue, before)
    tree = draft.tree()
    if is_labelled:
        demand = _with_spec(draft, demand_id, issue, before, names, actor)
    elif before and moves:
        demand = before
    else:
        return Action("ignored", demand_id, f"Issue {issue.number} does not have the label '{label}'.")

    if (noted := ordering.noted(demand, issue)) != demand:
        demand_folder.save(draft, noted)
    # What was merged is done, whatever reason its issue is closed with.
    is_settled = demand.status == "closed" and demand.merged and issue.status != "open"
    if moves and issue.status != demand.status and not is_settled:
        return _move(draft, noted, issue, actor)
    if before is None:
        return Action("opened", demand_id, f"Opened {demand_id}: {demand.title}")
    if draft.tree() == tree:
        return Action("unchanged", demand_id, f"{demand_id} is up to date.")
    if draft.subjects:
        return Action("updated", demand_id, f"Updated {demand_id}: {demand.title}")
    draft.describe(f"Note a change to the issue of {demand_id}")
    return Action("updated", demand_id, f"Noted the change to the issue. {demand_id} stays {demand.status}.")


def _with_spec(
    draft: Draft, demand_id: str, issue: Issue, before: Demand | None, names: Sequence[str], actor: str
) -> Demand:
    spec = issue.spec
    if before and before.tracker_time and not spec.text:
        # The description was the issue's, so it goes when the issue's does.
        spec = replace(spec, text=f"# {spec.title}\n")
    return open_demand(draft, demand_id, spec, () if before else names, actor)


def _move(draft: Draft, demand: Demand, issue: Issue, actor: str) -> Action:
    if issue.status == "open":
        reopen_demand(draft, demand)
        return Action("reopened", demand.id, f"Reopened {demand.id}.")
    if demand.status != "open":
        # The issue was closed again for another reason, and the reopening in between never arrived.
        demand = reopen_demand(draft, demand)
    return _close(draft, demand, Closing(abandoned=issue.status == "abandoned"), actor)


def _close(draft: Draft, demand: Demand, closing: Closing, actor: str) -> Action:
    tree, subjects = draft.tree(), [*draft.subjects]
    try:
        closed = close_demand(draft, demand, closing, actor)
    except CriteriaOpen as refusal:
        draft.describe(f"Leave {demand.id} open")
        demand = note_merge(draft, demand, closing, actor)
        return _left_open(demand, keep_findings(draft, demand, closing, actor), str(refusal))
    memories = tuple(closed.memories)
    count = plural(len(memories), "memory", "memories") if memories else "no findings"
    if memories and closed.proposed:
        count += " to review"
    if closed.status != "open" and closed.status != demand.status:
        return Action(
            closed.status, demand.id, f"{closed.status.capitalize()} {demand.id}, with {count}.", memories
        )
    if draft.tree() == tree:
        draft.subjects = subjects
        return Action("unchanged", demand.id, f"{demand.id} is {closed.status} already.", memories)
    kind: ActionKind = "added_findings" if memories else "updated"
    return Action(
        kind, demand.id, f"{demand.id} is {closed.status} already. Added the merge and {count}.", memories
    )


def _left_open(demand: Demand, memories: Sequence[str], why: str) -> Action:
    added = f", with {plural(len(memories), 'finding')} added" if memories else ""
    return Action("left_open", demand.id, f"{why} It stays open{added}.", tuple(memories))
