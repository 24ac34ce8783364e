"""Who may do what. Every verb on every transport passes through `authorise`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import get_args

from orchestrator.errors import BadInput, Refused
from orchestrator.memory import lookup, memory_file
from orchestrator.memory.agents import Agent
from orchestrator.project import Project
from orchestrator.server.credentials import Role, Token
from orchestrator.server.served import Served
from orchestrator.server.view import View
from orchestrator.store.knowledge import KnowledgeStore


@dataclass(frozen=True)
class Caller:
    served: Served
    #: None on stdio, where the caller is the agent that started the process.
    token: Token | None = None

    @property
    def role(self) -> Role:
        return self.token.role if self.token else "writer"

    @property
    def actor(self) -> str:
        return self.token.name if self.token else self.served.project.workspace.actor

    @property
    def demand(self) -> str | None:
        """The demand of a call that names none."""
        return self.token.demand if self.token else self.served.project.sandbox_demand

    def has_role(self, least: Role) -> bool:
        return get_args(Role).index(self.role) >= get_args(Role).index(least)


@dataclass(frozen=True)
class Grant:
    """What a verb works with: the project as its caller may see it, under the caller's name."""

    project: Project
    #: The same, for a call that must turn out to change nothing.
    read_only: Project
    #: What an agent says outside an open demand waits for review.
    is_agent: bool
    own_demand: str | None

    def demand_if_any(self, given: str | None) -> str | None:
        return self.own_demand if given is None else given

    def demand(self, given: str | None) -> str:
        demand = self.demand_if_any(given)
        if demand is None:
            raise BadInput("Name a demand in `demand`: this connection has none of its own.")
        return demand

    def check_replaceable(self, memory: str) -> None:
        """To supersede what an admin pinned or promoted would undo that."""
        older = lookup.find(self.project.workspace.read(), memory)
        if self.is_agent and older and (older.pinned or older.kind == memory_file.FACT):
            raise Refused(
                f"Only an admin can replace {older.id}, which is pinned or a fact. Leave out `supersedes`."
            )


def authorise(caller: Caller, verb: str, least: Role, *, writes: bool) -> Grant:
    """Refuse the call, or give it all that it may touch. No argument of the call has a say in this."""
    if not caller.has_role(least):
        raise Refused(f"`{verb}` needs the role {least}, and {caller.actor} has the role {caller.role}.")
    tip = cache(caller.served.tip)
    read_only = _seen_by(caller, tip, writable=False)
    if token := caller.token:
        config = read_only.workspace.read().config
        if (config.account, config.project) != (token.account, token.project):
            raise Refused(
                f"This token is for {token.account}/{token.project}, and its knowledge repository now has "
                "another name. Restore the name in orchestrator.toml, or create a new token."
            )
    project = _seen_by(caller, tip, writable=True) if writes else read_only
    return Grant(project, read_only, not caller.has_role("admin"), caller.demand)


def _seen_by(caller: Caller, tip: Callable[[], str | None], *, writable: bool) -> Project:
    view = View(
        caller.served.branch, tip, demand=caller.token.demand if caller.token else None, writable=writable
    )
    workspace = replace(
        caller.served.project.workspace,
        store=KnowledgeStore(view),
        actor=caller.actor,
        agent=None if caller.has_role("admin") else Agent(caller.demand),
    )
    # A caller from the network is not in a sandbox that the server happens to run in.
    return Project(replace(workspace, sandbox=None) if caller.token else workspace)
