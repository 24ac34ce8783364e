"""Savings that are only right in the program's own process, and not in one that uses the Python API."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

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
        # Output that cannot be written is left for Python's own exit to report.
        with suppress(OSError, ValueError):
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(exit_code)

    atexit.register(leave)


@contextmanager
def without_certificates() -> Iterator[None]:
    """For importing pygit2, which would parse the machine's certificates. Only `git` makes connections."""
    hidden = {"SSL_CERT_FILE": os.devnull, "SSL_CERT_DIR": os.sep} if _is_command else {}
    earlier = {name: os.environ[name] for name in hidden if name in os.environ}
    os.environ.update(hidden)
    try:
        yield
    finally:
        for name in hidden:
            del os.environ[name]
        os.environ.update(earlier)
