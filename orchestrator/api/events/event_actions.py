"""What an event does to demands, in a draft."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from orchestrator.api.demands.demand_views import counted
from orchestrator.api.demands.transitions import (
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
from orchestrator.api.events import event_records, matching
from orchestrator.demands import demand_folder
from orchestrator.demands.demand_folder import Demand
from orchestrator.demands.spec import BOX, Spec
from orchestrator.forges.event_model import Issue, has_label
from orchestrator.store.snapshot import Draft
from orchestrator.text.display import one_line, plural
from orchestrator.text.redaction import redact

# Events arrive late, twice or never. A demand stores its issue's last time and state, to detect old ones.

#: The `tracker_state` of an issue that is open after it had been closed.
_REOPENED = "reopened"


def _is_outdated(issue: Issue, demand: Demand) -> bool:
    if issue.action == "opened":
        # Times are in whole seconds. In a tie the opening is the older event, since it always comes first.
        return bool(demand.tracker_time) and issue.time <= demand.tracker_time
    return bool(issue.time) and issue.time < demand.tracker_time


def _is_replay(issue: Issue, demand: Demand) -> bool:
    return _is_tie(issue, demand) and _event_hash(issue) in demand.tracker_seen


def _has_old_text(issue: Issue, demand: Demand) -> bool:
    """Whether an edit within the same second has replaced this event's text."""
    return _is_tie(issue, demand) and _text_hash(issue.spec.text) in demand.tracker_seen


def _changes_status(issue: Issue, demand: Demand | None) -> bool:
    """Whether the issue was closed or reopened since the last event applied.

    A mere edit of an open issue must not reopen a demand that a merge closed, nor may a replay.
    """
    if demand is None:
        return True
    differs = issue.status != _last_status(demand)
    is_newer = issue.time > demand.tracker_time
    if {issue.status, _last_status(demand)} == {"closed", "abandoned"} and not is_newer:
        # GitLab closes a duplicate and marks it within one second, in two events.
        return issue.status == "abandoned"
    if issue.action in ("closed", "reopened"):
        return differs or is_newer
    return differs and (is_newer or issue.action == "found")


def _noted(demand: Demand, issue: Issue, replaced: str) -> Demand:
    """The demand, with this event as the last one applied. `replaced` is the spec that it replaced."""
    has_been_closed = issue.action == "reopened" or demand.tracker_state not in ("", "open")
    state = _REOPENED if issue.status == "open" and has_been_closed else issue.status
    seen = [*demand.tracker_seen] if issue.time <= demand.tracker_time else []
    old_texts = (replaced, issue.spec_before.text if issue.spec_before else "")
    seen += [_text_hash(text) for text in old_texts if text and text.split() != issue.spec.text.split()]
    seen += [_event_hash(issue)] if issue.time and issue.action != "found" else []
    time = max(issue.time, demand.tracker_time)
    return demand.changed(tracker_time=time, tracker_state=state, tracker_seen=tuple(dict.fromkeys(seen)))


def _reopened_since(demand: Demand, time: str) -> bool:
    """Whether the issue has been reopened, and was still open after `time`."""
    return demand.tracker_state == _REOPENED and "" < time < demand.tracker_time


def _is_tie(issue: Issue, demand: Demand) -> bool:
    """What an API gives is the newest state, whatever was seen before."""
    return bool(issue.time) and issue.time == demand.tracker_time and issue.action != "found"


def _event_hash(issue: Issue) -> str:
    said = (issue.action, issue.status, issue.spec.title, issue.spec.text, issue.labels, issue.labels_before)
    return _text_hash(repr((*said, issue.withheld, issue.is_members_change)))


def _text_hash(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:12]


def _last_status(demand: Demand) -> str:
    return "open" if demand.tracker_state in ("", _REOPENED) else demand.tracker_state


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
    count = counted(memories, memories if closing.held else ())
    added = f"Added the merge and {count} to {demand.id}, which stays {demand.status}."
    return Action("added_findings" if memories else "updated", demand.id, added, memories)


def close_by_merge(draft: Draft, demand: Demand, closing: Closing, time: str, actor: str) -> Action:
    """`time` is when the merge was made, if that is known."""
    was_reopened = closing.is_replay(demand) or _reopened_since(demand, time)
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
    is_labelled = has_label(issue.labels, label)
    known = matching.of_issue(draft, issue, names)
    demand_id = known or issue.key or f"{names[0]}#{issue.number}"
    before = demand_folder.load(draft, known) if known else None
    approves = _approves(issue, before, label)
    tree, up_to_date = draft.tree(), Action("unchanged", demand_id, f"{demand_id} is up to date.")
    if before and issue.key and matching.keyed(draft, issue.key) is None:
        event_records.note_demand_of(draft, issue.key, demand_id)
        draft.describe(f"Note that the issue of {demand_id} is also {issue.key}")
    if before and _is_outdated(issue, before):
        # A stranger's edit can overtake the label that approved the text before it.
        if not (approves and before.proposed and before.by_stranger and had_label(before)):
            kind: ActionKind = "ignored" if draft.tree() == tree else "updated"
            return Action(kind, demand_id, f"A newer event of {demand_id} was applied already.")
        issue = replace(issue, action="edited", status=before.status)
    elif before and _is_replay(issue, before):
        return up_to_date
    stored = demand_folder.read_spec(draft, before) if before else ""
    demand, why_not = _with_text(draft, demand_id, issue, before, names, actor, approves=approves)
    if demand is None:
        return Action("ignored", demand_id, f"{issue.name} {why_not}.")
    demand = _queued(demand, before, issue, label, approves=approves)
    demand = demand.changed(tracker_author=issue.confirmed_author or demand.tracker_author)
    if issue.lasting_id:
        event_records.note_demand_of(draft, issue.lasting_id, demand_id)
    moves = _changes_status(issue, before)
    if before and not moves and demand == before and draft.tree() == tree:
        if why_not:
            return Action("ignored", demand_id, f"{issue.name} {why_not}.")
        if issue.time <= before.tracker_time:
            return up_to_date
    demand = demand.changed(tracker_label="on" if is_labelled else "off")
    replaced = stored if stored != demand_folder.read_spec(draft, demand) else ""
    demand_folder.save(draft, demand := _noted(demand, issue, replaced))
    # A demand that was merged stays closed, even if its issue is then closed as not planned.
    is_settled = demand.status == "closed" and demand.merged and issue.status != "open"
    if moves and issue.status != demand.status and not is_settled:
        return _move(draft, demand, issue, actor)
    return up_to_date if draft.tree() == tree else _changed(draft, demand, before)


def _changed(draft: Draft, demand: Demand, before: Demand | None) -> Action:
    demand_id = demand.id
    if before is None:
        waits = f"\n{_waits(demand, draft.config.events.label)}" if demand.proposed else ""
        return Action("opened", demand_id, f"Opened {demand_id}: {demand.title}{waits}")
    if demand.proposed != before.proposed:
        return _queue_changed(draft, demand)
    if draft.subjects:
        return Action("updated", demand_id, f"Updated {demand_id}: {demand.title}")
    draft.describe(f"Note a change to the issue of {demand_id}")
    return Action("updated", demand_id, f"Noted the change to the issue. {demand_id} stays {demand.status}.")


def had_label(demand: Demand) -> bool:
    """Whether its issue had the label when it was last seen. A record may lack `tracker_label`."""
    return demand.tracker_label == "on" if demand.tracker_label else bool(demand.tracker_time and demand.url)


def take_out_of_queue(draft: Draft, listed: Demand) -> Iterator[Action]:
    """For a demand whose issue the API does not list with the label, unless an event came meanwhile."""
    demand = demand_folder.load(draft, listed.id)
    if demand.status == "open" and demand.tracker_time == listed.tracker_time:
        demand_folder.save(draft, demand := demand.changed(proposed=True, tracker_label="off"))
        yield _queue_changed(draft, demand)


def _approves(issue: Issue, before: Demand | None, label: str) -> bool:
    """Whether a member put the label on in this event, and so vouches for the text in it."""
    if not (issue.is_members_change and issue.is_relabelled and has_label(issue.labels, label)):
        return False
    if issue.labels_before is None:
        return not (before and had_label(before))
    return not has_label(issue.labels_before, label)


def _is_teams_text(issue: Issue, stored: str) -> bool:
    """Whether a member wrote the issue, or has just edited it and left in it nothing that was not approved.

    A member who ticks a box or corrects the title has not approved what a stranger changed before that.
    """
    if issue.author.membership == "member":
        return True
    if not (issue.is_members_change and issue.spec_before):
        return False
    approved, earlier, text = (
        re.sub(BOX, "", one) for one in (stored, issue.spec_before.text, issue.spec.text)
    )
    lines = {line.strip() for line in earlier.split("\n")} - {line.strip() for line in approved.split("\n")}
    return not any(line in text for line in lines if line.strip("#"))


def _queued(demand: Demand, before: Demand | None, issue: Issue, label: str, *, approves: bool) -> Demand:
    """The demand, proposed or not. One that a person opened or reopened by hand needs no label."""
    is_members = issue.author.membership == "member"
    if not has_label(issue.labels, label):
        has_lost_it = before is None or had_label(before) or has_label(issue.labels_before or (), label)
        return demand.changed(proposed=True, tracker_label="off") if has_lost_it else demand
    if before is None:
        return demand.changed(proposed=not (approves or is_members))
    if approves or (is_members and (before.tracker_label == "off" or before.by_stranger)):
        demand = demand.changed(proposed=False)
    return demand if had_label(before) else demand.changed(tracker_label="on")


def _queue_changed(draft: Draft, demand: Demand) -> Action:
    draft.describe(f"Take {demand.id} out of the queue" if demand.proposed else f"Queue {demand.id}")
    said = _waits(demand, draft.config.events.label) if demand.proposed else f"{demand.id} is in the queue."
    return Action("updated", demand.id, said)


def _waits(demand: Demand, label: str) -> str:
    why = "Its issue lacks the label" if demand.tracker_label == "off" else "Its author is not a known member"
    return (
        f"{why}, so {demand.id} is not handed to agents until a member puts the label '{label}' on again, "
        "or runs `demand reopen`."
    )


def _with_text(
    draft: Draft,
    demand_id: str,
    issue: Issue,
    before: Demand | None,
    names: Sequence[str],
    actor: str,
    *,
    approves: bool,
) -> tuple[Demand | None, str]:
    """The demand with the issue's text and repositories, and the reason if the text was not taken."""
    label, spec, why_not = draft.config.events.label, issue.spec, ""
    # The event that takes the label off can overtake the one that put it on.
    if not has_label((*issue.labels, *(() if before else issue.labels_before or ())), label):
        return before, f"does not have the label '{label}'"
    if issue.withheld:
        return before, f"{issue.withheld}, so its text is not stored"
    stored = demand_folder.read_spec(draft, before) if before else ""
    is_refused = before is not None and not (approves or _is_teams_text(issue, stored))
    if is_refused and (spec.text or f"# {spec.title}\n") != stored:
        why_not = f"has a non-member's text, which is taken when a member puts the label '{label}' on again"
    keeps_spec = before is not None and (is_refused or _has_old_text(issue, before))
    if before and keeps_spec:
        spec = Spec(before.title, "")
    elif before and before.tracker_time and not spec.text:
        # The stored description came from the issue, so emptying the issue's must empty it too.
        spec = replace(spec, text=f"# {spec.title}\n")
    # Someone may have chosen the repositories of a known demand by hand, so those stay. None means all.
    repos = [*(before.repos if before else names), *matching.chosen_by(draft.config, issue)]
    demand = open_demand(draft, demand_id, spec, () if before and not before.repos else repos, actor)
    by_stranger = demand.by_stranger if keeps_spec else issue.author.membership != "member"
    return demand.changed(by_stranger=by_stranger), why_not


def _move(draft: Draft, demand: Demand, issue: Issue, actor: str) -> Action:
    # A second close for another reason means that the reopening in between never arrived.
    if issue.status == "open" or demand.status != "open":
        # Its author can reopen an issue, and that approves nothing.
        demand = reopen_demand(draft, demand).changed(proposed=demand.proposed)
        demand_folder.save(draft, demand)
    if issue.status == "open":
        return Action("reopened", demand.id, f"Reopened {demand.id}.")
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
    count = counted(memories, closed.waiting if closed.proposed or closing.held else ())
    howtos = "".join(f"\nActive how-to {one.id}: {one_line(one.text, 300)}" for one in closed.active_howtos)
    if closed.status != "open" and closed.status != demand.status:
        said = f"{closed.status.capitalize()} {demand.id}, with {count}.{howtos}"
        return Action(closed.status, demand.id, said, memories)
    if draft.tree() == tree:
        draft.subjects = subjects
        return Action("unchanged", demand.id, f"{demand.id} is {closed.status} already.", memories)
    kind: ActionKind = "added_findings" if memories else "updated"
    return Action(
        kind,
        demand.id,
        f"{demand.id} is {closed.status} already. Added the merge and {count}.{howtos}",
        memories,
    )


def _left_open(demand: Demand, memories: Sequence[str], why: str) -> Action:
    added = f", with {plural(len(memories), 'finding')} added" if memories else ""
    return Action("left_open", demand.id, f"{why} It stays open{added}.", tuple(memories))
