"""A host's process, from its start until its sandbox has been collected."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.hosts.host_protocol import Launch

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
#: Container runtimes send SIGKILL ten seconds after SIGTERM, and collecting needs the rest of that time.
_GRACE_SECONDS = 5.0
_STDERR = 2


@contextmanager
def ended(launch: Launch, folder: Path, *, quiet: bool) -> Iterator[int]:
    """Run the host to its end, and give its exit code as a shell would. `quiet` sends its output to stderr.

    A signal to stop goes to the host, and interrupts neither the wait nor the `with` block.
    """
    with _held_signals() as received:
        # In its own session, the host and its children get each signal once: from us, and not also from the
        # terminal.
        host = subprocess.Popen(
            launch.command,
            cwd=folder,
            env={**os.environ, "PWD": str(folder), **launch.variables},
            stdin=subprocess.DEVNULL,
            stdout=_STDERR if quiet else None,
            start_new_session=True,
        )
        deadline = float("inf")
        while host.poll() is None:
            if received:
                _send(host, received.pop(0))
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
            if time.monotonic() > deadline:
                _send(host, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                host.wait(0.1)
        yield host.returncode if host.returncode >= 0 else 128 - host.returncode


def _send(host: "subprocess.Popen[bytes]", number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(host.pid, number)


@contextmanager
def _held_signals() -> Iterator[list[int]]:
    received: list[int] = []
    # Only the main thread can handle signals. One that is ignored, as under `nohup`, stays so.
    is_main = threading.current_thread() is threading.main_thread()
    held = [number for number in _STOPS if is_main and signal.getsignal(number) is not signal.SIG_IGN]
    before = {number: signal.signal(number, lambda got, _: received.append(got)) for number in held}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
