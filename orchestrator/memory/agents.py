"""What an agent may do. A caller who is no `Agent` is a person, or acts for one."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from orchestrator.demands.demand_folder import Demand
    from orchestrator.store.config import Config


class Agent(NamedTuple):
    #: The demand that the agent's token or sandbox is for.
    demand: str | None
    #: Whether the agent is applying the result of a curation order, and so may judge that order's memories.
    curates: bool = False


def is_own(agent: Agent, actor: str, demand: "Demand") -> bool:
    """A demand is an agent's own if the agent was assigned to it, or holds its claim."""
    from orchestrator.demands import claims

    claim = claims.current(demand)
    return (agent.demand or "").casefold() == demand.id.casefold() or bool(claim and claim.holder == actor)


def needs_review(agent: Agent | None, actor: str, demand: "Demand", config: "Config") -> bool:
    """Whether this caller's words stay out of the demand's package until a person has read them."""
    return agent is not None and config.memory.review and not is_own(agent, actor, demand)
