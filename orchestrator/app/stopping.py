"""What happens when an agent stops: its sandbox is collected, and it is asked once what it learned."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from orchestrator.app.collecting import Collection, Send
from orchestrator.demands import ids
from orchestrator.errors import OrchestratorError
from orchestrator.sandbox import sandbox_paths
from orchestrator.sandbox.checkouts import changed_files
from orchestrator.sandbox.journal import Journal
from orchestrator.sandbox.lock import Lock

log = logging.getLogger(__name__)

_QUESTION = (
    "Before you finish: did you learn anything that the code does not show, and that would help whoever "
    "works here next? That is a finding (a cause, a trap, a decision and its reason) or a how-to (how work "
    'is done here). If not, answer "none": that is a good answer, and a summary of your changes is not '
    "wanted. If so, record each one."
)


def at_stop(
    root: Path, lock: Lock, host: str, *, may_ask: bool, send: Send, has_recorded: Callable[[str], bool]
) -> str:
    """The question, if it is due. `has_recorded` asks the knowledge about a demand."""
    collection = Collection(root, lock)
    try:
        if collection.is_news:
            collection.send(send)
    except OrchestratorError as problem:
        log.warning(str(problem))
    journal = Journal(root, lock.demand)
    with journal.exclusive():
        if not may_ask or journal.values("asked") or collection.outgoing.findings or not changed_files(root):
            return ""
        # When the knowledge is out of reach, so was any attempt to record there.
        with suppress(OrchestratorError):
            if has_recorded(lock.demand):
                return ""
        journal.add("asked", host)
    given = lock.given.get(host)
    file = f"{sandbox_paths.SHELF}/{ids.folder(lock.demand)}/findings.md"
    return f"{_QUESTION} {given.recording if given else ''} The findings file is `{file}`."
