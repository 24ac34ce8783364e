"""Calls that `serve` on standard input passes on to `serve --http`, when it has a token in place of Git."""

import asyncio
from typing import Any

from orchestrator.app import collecting
from orchestrator.app.server_client import Server
from orchestrator.app.workspace import Sandbox
from orchestrator.errors import OrchestratorError
from orchestrator.server import failures, notices
from orchestrator.server.calls import Reply
from orchestrator.server.verbs.verb import Verb


async def relay(server: Server, sandbox: Sandbox | None, verb: Verb, arguments: dict[str, Any]) -> Reply:
    return await asyncio.to_thread(_reply, server, sandbox, verb, arguments)


def _reply(server: Server, sandbox: Sandbox | None, verb: Verb, arguments: dict[str, Any]) -> Reply:
    if sandbox:
        arguments = _with_defaults(sandbox, verb, arguments)
    with notices.collected() as warnings:
        try:
            verb.takes.checked(arguments, f"The call of `{verb.name}`")
            if sandbox and verb.name == "close":
                collecting.send_before_close(server, sandbox, arguments["demand"])
            status, body = server.post(verb.name, arguments)
        except OrchestratorError as error:
            status, body = failures.STATUSES[error.code], failures.body(error)
    return Reply(status, body | {"notices": [*warnings, *body.get("notices", ())]} if warnings else body)


def _with_defaults(sandbox: Sandbox, verb: Verb, arguments: dict[str, Any]) -> dict[str, Any]:
    """The server cannot see the sandbox, so it is told the sandbox's demand and audience."""
    defaults = {}
    if "demand" in verb.takes.model_fields and not arguments.get("next"):
        defaults["demand"] = sandbox.demand
    # In a verb that writes, `audience` says whom the record is for, so it gets no default.
    if "audience" in verb.takes.model_fields and not verb.writes and sandbox.audience:
        defaults["audience"] = sandbox.audience
    return arguments | {key: value for key, value in defaults.items() if arguments.get(key) is None}
