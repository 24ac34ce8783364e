"""The memories and rules that a sandbox's agent was given."""

from pathlib import Path

from orchestrator.sandbox.journal import Journal
from orchestrator.sandbox.lock import Lock


def delivered(root: Path, lock: Lock | None) -> tuple[str, ...]:
    """What each host's package held, followed by what the file hook showed."""
    if lock is None:
        return ()
    packages = [lock.held_by(host) for host in lock.given] or [lock.held_by(None)]
    shown = Journal(root, lock.demand).values("shown")
    return tuple(dict.fromkeys(ref for refs in (*packages, shown) for ref in refs))
