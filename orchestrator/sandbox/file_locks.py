"""Locks on open files and folders. Sandboxes need them, and other calls that only POSIX systems have."""

from importlib.util import find_spec

from orchestrator.errors import Refused


def require_posix() -> None:
    if find_spec("fcntl") is None:
        raise Refused("Sandboxes need Linux or macOS. On Windows, run this in WSL or in a Linux container.")


def lock(descriptor: int) -> None:
    """Wait for an exclusive lock. It is released when the descriptor is closed or the process dies."""
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX)
