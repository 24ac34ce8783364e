"""An area's methods, carried out by a server. What they send and get back follows from their signatures."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar, cast

from orchestrator.api import client_steps
from orchestrator.api.operations import OPERATIONS, ListAnswer, Operation
from orchestrator.api.server_client import Posted, Server
from orchestrator.api.workspace import Sandbox, Workspace
from orchestrator.base.errors import BadInput

A = TypeVar("A")


def area(owner: Callable[[Workspace], A], workspace: Workspace) -> A:
    """The area on the workspace's server if it has one, and else on its repository."""
    return cast(A, RemoteArea(owner, workspace.server, None)) if workspace.server else owner(workspace)


def post(server: Server, sandbox: Sandbox | None, verb: Operation, given: Mapping[str, Any]) -> Posted:
    """Call a verb, and do the part that needs the caller's files, which a server cannot see.

    `given` holds every argument of the verb, with None for those that are left out.
    """
    given = dict(given)
    if sandbox and verb.means_own_demand(given):
        given["demand"] = sandbox.demand
    # In a verb that writes, `audience` says whom the record is for, so it gets no default.
    if sandbox and not verb.writes and given.get("audience", "") is None:
        given["audience"] = sandbox.audience or None
    if verb.sent_by:
        return cast(Posted, getattr(client_steps, verb.sent_by)(server, sandbox, given))
    return server.post(verb.name, given)


class RemoteArea:
    def __init__(self, owner: Any, server: Server, sandbox: Sandbox | None) -> None:
        self._owner, self.server, self.sandbox = owner, server, sandbox

    def __getattr__(self, name: str) -> Callable[..., Any]:
        step = next((one.on_client for one in self._operations(name) if one.on_client), None)
        return partial(getattr(client_steps, step), self) if step else partial(self.call, name)

    def _operations(self, name: str) -> list[Operation]:
        return [one for one in OPERATIONS.values() if one.method == f"{self._owner.__name__.lower()}.{name}"]

    def call(self, name: str, /, *values: object, **named: object) -> Any:
        method = getattr(self._owner, name)
        (verb,) = (one for one in self._operations(name) if one.description)
        bound = inspect.signature(method).bind(None, *values, **named).arguments
        if withheld := [key for key in verb.withheld if bound.get(key)]:
            raise BadInput(
                f"The server takes no `{withheld[0]}`. For that, name the knowledge repository with --kb."
            )
        given = {key: bound.get(one.name) for key, one in verb.arguments(method).items()}
        answer = post(self.server, self.sandbox, verb, given)
        result = self.server.result(verb.name, verb.answer_type(method), *answer)
        return result.listed() if isinstance(result, ListAnswer) else result
