"""Whether a principal may make a call. Every verb on every transport passes through `authorise`.

Finer rules on what an agent may do to a memory or a demand are checked inside the write, from
`Workspace.agent`.
"""

from dataclasses import dataclass, replace
from functools import cache

from orchestrator import audiences
from orchestrator.app.workspace import Sandbox
from orchestrator.errors import BadInput, Refused
from orchestrator.memory.agents import Agent
from orchestrator.project import Project
from orchestrator.server.auth.principal import Principal, Role
from orchestrator.server.auth.view import View
from orchestrator.server.served import Served
from orchestrator.store.knowledge import KnowledgeStore


@dataclass(frozen=True)
class Caller:
    served: Served
    principal: Principal

    @property
    def sandbox(self) -> Sandbox | None:
        return self.served.project.workspace.sandbox if self.principal.shares_sandbox else None


@dataclass(frozen=True)
class Grant:
    """What a verb works with: the project as its caller may see it, under the caller's name."""

    project: Project
    own_demand: str | None

    def project_for(self, audience: str | None) -> Project:
        """An audience is about relevance and not secrecy, so a caller may choose another than its own."""
        if audience is None:
            return self.project
        return Project(replace(self.project.workspace, audience=audiences.clean(audience)))

    def demand_if_any(self, given: str | None) -> str | None:
        return self.own_demand if given is None else given

    def demand(self, given: str | None) -> str:
        demand = self.demand_if_any(given)
        if demand is None:
            raise BadInput("Name a demand: this connection has none of its own.")
        return demand


def authorise(caller: Caller, verb: str, least: Role, *, writes: bool) -> Grant:
    """Refuse the call, or return the project as its caller may see it. The call's arguments play no part."""
    principal = caller.principal
    if not principal.has_role(least):
        raise Refused(
            f"`{verb}` needs the role {least}, and {principal.actor} has the role {principal.role}."
        )
    project = _seen_by(caller, writable=writes)
    if principal.project:
        config = project.workspace.read().config
        if config.full_name != principal.project:
            raise Refused(
                f"This token is for {principal.project}, and its knowledge repository now has "
                "another name. Restore the name in orchestrator.toml, or create a new token."
            )
    return Grant(project, principal.demand)


def _seen_by(caller: Caller, *, writable: bool) -> Project:
    principal, served = caller.principal, caller.served
    only_demand = principal.demand if principal.is_confined else None
    view = View(served.branch, cache(served.tip), demand=only_demand, writable=writable)
    workspace = served.project.workspace
    return Project(
        replace(
            workspace,
            # A batch of writes is pushed through one writer's view, so a read-only view must not join the
            # queue.
            store=KnowledgeStore(view, workspace.store.queue if writable else None),
            actor=principal.actor,
            agent=None if principal.has_role("admin") else Agent(principal.demand),
            sandbox=caller.sandbox,
            audience=principal.audience,
        )
    )
