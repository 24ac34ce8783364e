"""Who holds a demand, and which demands are ready to be claimed.

A claim is bounded and never renewed, so a dead agent blocks nobody long.
"""

import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from orchestrator.base import clock, limits
from orchestrator.base.errors import BadInput, Conflict, Refused
from orchestrator.demands import demand_folder, demand_links, ids
from orchestrator.demands.demand_folder import Claim, Demand, Handoff
from orchestrator.store.snapshot import Draft, Snapshot

log = logging.getLogger(__name__)

#: How far two machines' clocks may differ.
_SKEW_MINUTES = 5

#: Says whether a checklist still keeps a demand from being claimed.
Guard = Callable[[Demand], object]


def current(demand: Demand) -> Claim | None:
    claim = demand.claim
    return claim if claim and claim.until > clock.now() and not is_too_long(claim) else None


def is_too_long(claim: Claim) -> bool:
    """Whether it ends later than any claim can, by a wrong clock or an edit. Such a claim holds nothing."""
    began = clock.now()
    with suppress(ValueError, TypeError):
        began = min(began, datetime.fromisoformat(claim.seen))
    return claim.until - began > timedelta(minutes=limits.CLAIM_MINUTES + _SKEW_MINUTES)


def claimed(demand: Demand, actor: str, minutes: int, host: str = "", model: str = "") -> Demand:
    """A claimed demand is refused even to its holder: agents often share a name, and only one may win."""
    if not 1 <= minutes <= limits.CLAIM_MINUTES:
        raise BadInput(f"A claim lasts from 1 to {limits.CLAIM_MINUTES} minutes, not {minutes}.")
    if held := current(demand):
        raise Conflict(
            f"{held.holder} holds {demand.id} until {clock.stamp(held.until)}. "
            "A claim is not renewed: wait for it to end, or ask for a hand-off."
        )
    until, now = clock.now() + timedelta(minutes=minutes), clock.stamp(clock.now())
    return demand.changed(claim=Claim(holder=actor, until=until, seen=now, host=host, model=model))


def handed_off(demand: Demand, actor: str, to: str, reason: str) -> Demand:
    """Give the claim to `to`. Its expiry time stays the same."""
    held = current(demand)
    if held is None:
        raise Conflict(f"Nobody holds {demand.id}, so there is nothing to hand off. Claim it instead.")
    if held.holder != actor:
        raise Conflict(f"{held.holder} holds {demand.id}, and only they can hand it off. You are {actor}.")
    if to == actor:
        raise BadInput(f"{actor} holds {demand.id} already. Name someone else.")
    handoff = Handoff(by=actor, to=to, reason=reason, date=clock.stamp(clock.now()))
    return demand.changed(claim=Claim(holder=to, until=held.until), handoffs=(*demand.handoffs, handoff))


def released(demand: Demand, actor: str, reason: str, *, is_admin: bool) -> Demand:
    held = current(demand)
    if held is None:
        return demand.changed(claim=None) if demand.claim and is_too_long(demand.claim) else demand
    if held.holder != actor and not is_admin:
        raise Refused(f"{held.holder} holds {demand.id}, and only they or an admin can release it.")
    if held.holder != actor and not reason:
        raise Conflict(f"{held.holder} holds {demand.id}, and you are {actor}. Give a reason to release it.")
    noted = [Handoff(by=actor, to="", reason=reason, date=clock.stamp(clock.now()))] if reason else []
    return demand.changed(claim=None, handoffs=(*demand.handoffs, *noted))


def note_holders(draft: Draft, before: str | None, actor: str) -> None:
    """Update the claim's `seen` time on each demand that this write changes and `actor` holds.

    `before` is the tree of `demand/` that the write began with.
    """
    for name in {path.split("/")[1] for path, _ in draft.changes(ids.FOLDER, before)}:
        with suppress(BadInput):
            demand, now = demand_folder.load(draft, name), clock.stamp(clock.now())
            if (held := current(demand)) and held.holder == actor and held.seen != now:
                demand_folder.save(draft, demand.changed(claim=held.changed(seen=now)))


def ready(snapshot: Snapshot, guard: Guard) -> list[Demand]:
    """The demands that are open, unclaimed and wait for no other, the oldest first."""
    demands = _open_demands(snapshot)
    if stuck := deadlock_notice(snapshot, demands):
        log.warning(stuck)
    return [demand for demand in demands if not obstacle(snapshot, demand, guard)]


def first_ready(snapshot: Snapshot, guard: Guard) -> Demand:
    waiting: Counter[str] = Counter()
    demands = _open_demands(snapshot)
    for demand in demands:
        if not (reason := obstacle(snapshot, demand, guard)):
            return demand
        waiting[reason] += 1
    why = ", ".join(f"{count:,} {reason}" for reason, count in sorted(waiting.items()))
    advice = deadlock_notice(snapshot, demands) or "Try again later."
    raise Conflict(f"Nothing is ready: {why or 'no demand is open'}. {advice}")


def deadlock_notice(snapshot: Snapshot, demands: list[Demand]) -> str:
    circle = demand_links.deadlock(snapshot, demands)
    return circle and f"{circle}, so none of them can start. Undo a link with `demand link --remove`."


def _open_demands(snapshot: Snapshot) -> list[Demand]:
    demands = demand_folder.load_all(snapshot, only_open=True)
    tickets = (one for one in demands if not (one.work_branch or one.release))
    return sorted(tickets, key=lambda one: (one.opened_at, one.id))


def obstacle(snapshot: Snapshot, demand: Demand, guard: Guard | None = None) -> str:
    """What keeps an open demand from being ready. Empty if nothing does."""
    if demand.release:
        return "a release"
    if current(demand):
        return "claimed"
    if demand.proposed:
        return "proposed"
    if demand_links.blockers(snapshot, demand):
        return "blocked"
    if demand_links.open_parts(snapshot, demand):
        return "with open children"
    return "with an open checklist" if guard and guard(demand) else ""
