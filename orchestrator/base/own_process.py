"""Savings that are only right in the program's own process, and not in one that uses the Python API."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_is_command = False


def begin_command() -> None:
    """A command makes many objects and few cycles. A package or a hook ends before its first collection."""
    global _is_command
    _is_command = True
    gc.set_threshold(500_000)


def end_command(exit_code: int) -> None:
    """Once threads and exit handlers are done, leave without freeing each module and object."""

    def leave() -> None:
        atexit.unregister(leave)
        atexit._run_exitfuncs()
        try:
            for stream in filter(None, (sys.stderr, sys.stdout)):
                stream.flush()
        except (OSError, ValueError):
            # A command that failed has said why. Otherwise Python's own exit reports the lost output.
            if not exit_code:
                return
        os._exit(exit_code)

    atexit.register(leave)


@contextmanager
def without_certificates() -> Iterator[None]:
    """For importing pygit2, which would parse the machine's certificates. It makes no connections.

    Another thread could start `git` or open a connection meanwhile, so then nothing is hidden.
    """
    import threading

    is_alone = _is_command and threading.active_count() == 1
    hidden = {"SSL_CERT_FILE": os.devnull, "SSL_CERT_DIR": os.sep} if is_alone else {}
    earlier = {name: os.environ[name] for name in hidden if name in os.environ}
    os.environ.update(hidden)
    try:
        yield
    finally:
        for name in hidden:
            del os.environ[name]
        os.environ.update(earlier)
