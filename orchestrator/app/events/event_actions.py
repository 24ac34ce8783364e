"""What an event does to demands, in a draft."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from orchestrator.app.events import matching, ordering
from orchestrator.app.transitions import (
    Closing,
    CriteriaOpen,
    close_demand,
    collect_findings,
    keep_findings,
    keep_new_findings,
    note_merge,
    open_demand,
    reopen_demand,
)
from orchestrator.demands import demand_folder, ids
from orchestrator.demands.demand_folder import Demand
from orchestrator.forges.event_model import Issue
from orchestrator.store.snapshot import Draft
from orchestrator.text.display import one_line, plural
from orchestrator.text.redaction import redact

ActionKind = Literal[
    "indexed",
    "opened",
    "updated",
    "closed",
    "abandoned",
    "reopened",
    "added_findings",
    "left_open",
    "proposed",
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


def ignored(reason: str) -> Action:
    # A reason quotes the payload, and JSON can hold a lone surrogate.
    return Action("ignored", "", one_line(redact(reason.encode(errors="replace").decode()), 500))


def add_merge(draft: Draft, demand: Demand, closing: Closing, actor: str) -> Action:
    """A merge that names a demand without closing it. The demand gets its files and findings."""
    tree, subjects = draft.tree(), [*draft.subjects]
    demand = note_merge(draft, demand, closing, actor)
    keep = keep_new_findings if demand.status == "open" else collect_findings
    memories = tuple(keep(draft, demand, closing, actor))
    draft.subjects = subjects
    if draft.tree() == tree:
        return Action("unchanged", demand.id, f"{demand.id} has this merge already.")
    draft.describe(f"Add a merge to {demand.id}")
    added = (
        f"Added the merge and {_count(memories, closing.held)} to {demand.id}, which stays {demand.status}."
    )
    return Action("added_findings" if memories else "updated", demand.id, added, memories)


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
    """`names` are those under which the issue's repository is registered. A tracker's issue has none."""
    label = draft.config.events.label
    is_labelled = label.casefold() in map(str.casefold, issue.labels)
    known = ids.exact(draft, issue.key) if issue.key else matching.numbered(draft, issue.number, names)
    demand_id = known or issue.key or f"{names[0]}#{issue.number}"
    before = demand_folder.load(draft, known) if known else None
    if before and ordering.is_outdated(issue, before):
        return Action("ignored", demand_id, f"A newer event of {demand_id} was applied already.")
    moves = ordering.changes_status(issue, before)
    tree = draft.tree()
    if is_labelled and not issue.withheld:
        demand = _with_spec(draft, demand_id, issue, before, names, actor)
    elif before and moves:
        demand = before
    else:
        why = (
            f"{issue.withheld}, so its text is not stored"
            if is_labelled
            else f"does not have the label '{label}'"
        )
        return Action("ignored", demand_id, f"{issue.name} {why}.")

    if (noted := ordering.noted(demand, issue)) != demand:
        demand_folder.save(draft, noted)
    # A demand that was merged stays closed, even if its issue is then closed as not planned.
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
        # The stored description came from the issue, so emptying the issue's must empty it too.
        spec = replace(spec, text=f"# {spec.title}\n")
    chosen = matching.chosen_by(draft.config, issue)
    # Someone may have chosen the repositories of a known demand by hand, so those stay.
    repos = [*(before.repos if before else names), *chosen]
    return open_demand(draft, demand_id, spec, repos if chosen or not before else (), actor)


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
    count = _count(memories, closed.proposed or closing.held)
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


def _count(memories: Sequence[str], are_proposed: bool) -> str:
    if not memories:
        return "no findings"
    return plural(len(memories), "memory", "memories") + (" to review" if are_proposed else "")


def _left_open(demand: Demand, memories: Sequence[str], why: str) -> Action:
    added = f", with {plural(len(memories), 'finding')} added" if memories else ""
    return Action("left_open", demand.id, f"{why} It stays open{added}.", tuple(memories))
