"""One call of a verb, the same on every transport: authorise, check, run, bound, log."""

import asyncio
import logging
import time
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from orchestrator.errors import BadInput, OrchestratorError
from orchestrator.server import bounds, failures, logs
from orchestrator.server.auth.authority import Caller, authorise
from orchestrator.server.verbs.verb import Verb
from orchestrator.text.display import one_line
from orchestrator.text.redaction import redact

#: The arguments that say what a call acts on. What a caller writes or searches for is not logged.
_TARGETS = ("demand", "ids", "id", "name")


@dataclass(frozen=True)
class Reply:
    status: int
    body: dict[str, Any]


async def call(caller: Caller, verb: Verb, arguments: object) -> Reply:
    """A call that has begun runs to its end, and is logged, even if its caller leaves."""
    threads = caller.served.writers if verb.writes else caller.served.readers
    return await asyncio.wrap_future(threads.submit(_reply, caller, verb, arguments, time.perf_counter()))


def _reply(caller: Caller, verb: Verb, arguments: object, arrived: float) -> Reply:
    try:
        reply = Reply(200, _answer(caller, verb, arguments))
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
    return reply


def _answer(caller: Caller, verb: Verb, arguments: object) -> dict[str, Any]:
    grant = authorise(caller, verb.name, verb.role, writes=verb.writes)
    if not isinstance(arguments, dict):
        raise BadInput(f"The arguments of `{verb.name}` are not a JSON object. Send one, such as {{}}.")
    given = verb.takes.checked(arguments, f"The call of `{verb.name}`")
    with nullcontext() if verb.writes else caller.served.turn():
        result = verb.run(grant, given)
    answer = verb.answer.dump_python(result, mode="json")
    if notices := answer.get("notices"):
        # Only the first sentence is for the caller. The rest is an outage's own message, which is logged.
        answer["notices"] = [notice.partition(". ")[0] + "." for notice in notices]
    return bounds.fitted(answer, verb.most_bytes, verb.more)


def _about(caller: Caller, verb: Verb, arguments: object, arrived: float) -> dict[str, Any]:
    given = arguments if isinstance(arguments, dict) else {}
    targets = {key: one_line(redact(str(given[key])), 2000) for key in _TARGETS if given.get(key)}
    return {
        "verb": verb.name,
        "actor": caller.principal.actor,
        "role": caller.principal.role,
        "project": caller.principal.project,
        "target": targets or None,
        "administration": verb.role == "admin" or None,
        "ms": round((time.perf_counter() - arrived) * 1000, 1),
    }
