"""The memories and rules that a sandbox's agent was given."""

from pathlib import Path

from orchestrator.sandbox.journal import Journal
from orchestrator.sandbox.lock import Lock


def delivered(root: Path, lock: Lock | None) -> tuple[str, ...]:
    """By the package, and then by the file hook."""
    if lock is None:
        return ()
    in_package = (*lock.selected.rules, *lock.selected.memories)
    return tuple(dict.fromkeys((*in_package, *Journal(root, lock.demand).values("shown"))))
