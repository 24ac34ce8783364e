"""A claim says who holds a demand. It is bounded and never renewed, so a dead agent blocks nobody long."""

from datetime import timedelta

from orchestrator import clock, limits
from orchestrator.demands.demand_folder import Claim, Demand, Handoff
from orchestrator.errors import BadInput, Conflict


def current(demand: Demand) -> Claim | None:
    return demand.claim if demand.claim and demand.claim.until > clock.now() else None


def claimed(demand: Demand, actor: str, minutes: int) -> Demand:
    """Even its holder is refused: agents often share a name, and only one of them may win."""
    if not 1 <= minutes <= limits.CLAIM_MINUTES:
        raise BadInput(f"A claim lasts from 1 to {limits.CLAIM_MINUTES} minutes, not {minutes}.")
    if held := current(demand):
        raise Conflict(
            f"{held.holder} holds {demand.id} until {clock.stamp(held.until)}. "
            "A claim is not renewed: wait for it to end, or ask for a hand-off."
        )
    return demand.changed(claim=Claim(holder=actor, until=clock.now() + timedelta(minutes=minutes)))


def handed_off(demand: Demand, actor: str, to: str, reason: str) -> Demand:
    """The claim moves, and ends when it would have."""
    held = current(demand)
    if held is None:
        raise Conflict(f"Nobody holds {demand.id}, so there is nothing to hand off. Claim it instead.")
    if held.holder != actor:
        raise Conflict(f"{held.holder} holds {demand.id}, and only they can hand it off. You are {actor}.")
    if to == actor:
        raise BadInput(f"{actor} holds {demand.id} already. Name someone else.")
    handoff = Handoff(by=actor, to=to, reason=reason, date=clock.stamp(clock.now()))
    return demand.changed(claim=Claim(holder=to, until=held.until), handoffs=(*demand.handoffs, handoff))
