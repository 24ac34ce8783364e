"""What an agent may do. A caller who is no `Agent` is a person, or acts for one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.config import Config
    from orchestrator.demands.demand_folder import Demand


@dataclass(frozen=True)
class Agent:
    #: The demand that it was given, by its token or its sandbox.
    demand: str | None


def needs_review(agent: Agent | None, actor: str, demand: "Demand", config: "Config") -> bool:
    """Whether the project's policy keeps this caller's words out of the demand's package until they are read.

    A demand is an agent's own if it was given that one, or holds its claim.
    """
    from orchestrator.demands import claims

    if agent is None or not config.memory.review:
        return False
    claim = claims.current(demand)
    was_given = (agent.demand or "").casefold() == demand.id.casefold()
    return not was_given and not (claim and claim.holder == actor)
