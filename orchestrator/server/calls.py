"""One call of a verb, the same on every transport: authorise, check, run, bound, log."""

import asyncio
import logging
import time
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from orchestrator.errors import BadInput, OrchestratorError
from orchestrator.server import bounds, failures, logs, notices
from orchestrator.server.auth.authority import Caller, authorise
from orchestrator.server.served import Served
from orchestrator.server.verbs.verb import Verb
from orchestrator.text.display import one_line
from orchestrator.text.redaction import redact

#: The arguments that say what a call acts on. What a caller writes or searches for is not logged.
_TARGETS = ("demand", "ids", "id", "name")
_MOST_NOTICES = 10


@dataclass(frozen=True)
class Reply:
    status: int
    body: dict[str, Any]


async def call(caller: Caller, verb: Verb, arguments: object) -> Reply:
    """A call that has begun runs to its end, and is logged, even if its caller leaves."""
    threads = caller.served.writers if verb.writes else caller.served.readers
    return await asyncio.wrap_future(threads.submit(_reply, caller, verb, arguments, time.perf_counter()))


def _reply(caller: Caller, verb: Verb, arguments: object, arrived: float) -> Reply:
    warnings: list[str] = []
    try:
        with notices.collected() as warnings:
            answer = _answer(caller, verb, arguments)
        reply = Reply(200, bounds.fitted(answer, verb.most_bytes, verb.more))
    except Exception as failure:
        error = failures.for_caller(failure, caller.served)
        reply = Reply(failures.STATUSES[error.code], failures.body(error))
        logs.event(
            "call",
            level=logging.ERROR if reply.status >= 500 else logging.WARNING,
            bug=None if isinstance(failure, OrchestratorError | OSError) else failure,
            **_about(caller, verb, arguments, arrived),
            outcome=error.code,
            message=one_line(redact(str(failure)), 1000),
        )
    else:
        logs.event("call", **_about(caller, verb, arguments, arrived), outcome="ok")
    said = [*reply.body.get("notices", ()), *told(warnings, caller.served)]
    return Reply(reply.status, reply.body | {"notices": said}) if said else reply


def told(warnings: list[str], served: Served) -> list[str]:
    first = [one_line(failures.without_places(one, served), 1000) for one in warnings[:_MOST_NOTICES]]
    others = len(warnings) - len(first)
    return [*first, f"The server's log has {others} more."] if others else first


def _answer(caller: Caller, verb: Verb, arguments: object) -> dict[str, Any]:
    grant = authorise(caller, verb.name, verb.role, writes=verb.writes)
    if not isinstance(arguments, dict):
        raise BadInput(f"The arguments of `{verb.name}` are not a JSON object. Send one, such as {{}}.")
    given = verb.takes.checked(arguments, f"The call of `{verb.name}`")
    with nullcontext() if verb.writes else caller.served.turn():
        result = verb.run(grant, given)
    answer: dict[str, Any] = verb.answer.dump_python(result, mode="json")
    return answer


def _about(caller: Caller, verb: Verb, arguments: object, arrived: float) -> dict[str, Any]:
    given = arguments if isinstance(arguments, dict) else {}
    targets = {key: one_line(redact(str(given[key])), 2000) for key in _TARGETS if given.get(key)}
    return {
        "verb": verb.name,
        "actor": caller.principal.actor,
        "role": caller.principal.role,
        "project": caller.principal.project or caller.principal.signed_in_to,
        "target": targets or None,
        "administration": verb.role == "admin" or None,
        "ms": round((time.perf_counter() - arrived) * 1000, 1),
    }
