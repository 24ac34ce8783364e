"""Work on every core.

Most of the work is Python, so it takes processes. They are started as plain programs: `multiprocessing`
either forks, which is unsafe beside threads, or imports the caller's script again.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, TypeVar

B = TypeVar("B")
R = TypeVar("R")

_MOST_WORKERS = 16


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_WORKERS)


class Died(Exception):
    def __init__(self, code: int) -> None:
        #: The worker's exit status, or minus the signal that ended it.
        self.code = code


class Pool(Generic[B, R]):
    """One process for each thread that asks. `program` is Python code that calls `serve`."""

    def __init__(self, program: str) -> None:
        self._program = program
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def map(self, run: Callable[[B], R], batches: Iterable[B], count: int) -> Iterator[R]:
        """What `run`, which calls `ask`, gives for each batch, in order. Few are in memory at a time."""
        waiting: deque[Future[R]] = deque()
        with ThreadPoolExecutor(count) as threads:
            try:
                for batch in batches:
                    waiting.append(threads.submit(run, batch))
                    if len(waiting) > 3 * count:
                        yield waiting.popleft().result()
                while waiting:
                    yield waiting.popleft().result()
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
                for process in list(self._processes.values()):
                    with suppress(OSError), process:
                        process.kill()

    def ask(self, batch: B) -> R:
        """Raises `Died`."""
        thread = threading.get_ident()
        process = self._processes[thread] = self._processes.get(thread) or self._start()
        assert process.stdin and process.stdout
        with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
            pickle.dump(batch, process.stdin)
            process.stdin.flush()
            result: R = pickle.load(process.stdout)
            return result
        # Closing its pipes also ends a worker that is alive but made no sense.
        with suppress(OSError), self._processes.pop(thread):
            pass
        raise Died(process.wait())

    def _start(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-c", self._program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            # Ctrl-C is for the parent, which stops its workers.
            start_new_session=True,
        )


def serve(work: Callable[[B], R]) -> None:
    """A worker's life. It ends when its parent does, however that dies."""
    # Results hold no cycles, and looking for them among so many small objects is slow.
    gc.set_threshold(100_000)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            pickle.dump(work(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
