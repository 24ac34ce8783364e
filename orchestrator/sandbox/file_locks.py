"""Locks on open files and folders. Sandboxes need them, and other calls that only POSIX systems have."""

from importlib.util import find_spec

from orchestrator.errors import Refused


def require_posix() -> None:
    if find_spec("fcntl") is None:
        raise Refused("Sandboxes need Linux or macOS. On Windows, run this in WSL or in a Linux container.")


def lock(descriptor: int) -> None:
    """Wait for other holders. Closing the descriptor lets go, and so does being killed."""
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX)
