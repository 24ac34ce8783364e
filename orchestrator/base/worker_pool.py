"""A pool of worker processes, to use every core.

Most of the work is Python code, so threads would contend for the GIL. Workers are started as plain programs:
`multiprocessing` either forks, which is unsafe beside threads, or imports the caller's script again.
"""

import gc
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

B = TypeVar("B")
R = TypeVar("R")

_MOST_WORKERS = 16
_MEMORY_BYTES = 1536 * 1024**2


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_WORKERS)


class WorkerDied(Exception):
    def __init__(self, code: int) -> None:
        #: The worker's exit status, or minus the signal that ended it.
        self.code = code


class Pool(Generic[B, R]):
    """One worker process for each thread that calls `ask`. `program` is Python code that calls `serve`."""

    def __init__(self, program: str) -> None:
        self._program = program
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._spare: list[subprocess.Popen[bytes]] = []

    @contextmanager
    def starting(self, count: int) -> Iterator[None]:
        """Start workers ahead of their work, so that they load while the caller prepares it."""
        try:
            self._spare.extend(self._start() for _ in range(count))
            yield
        finally:
            while self._spare:
                _stop(self._spare.pop())

    def map(self, run: Callable[[B], R], batches: Iterable[B], count: int) -> Iterator[R]:
        """Yield `run(batch)` for each batch, in order.

        `run` calls `ask`. Only a few batches are queued at a time.
        """
        # A worker imports this module too, and this would add a tenth to its start.
        from concurrent.futures import Future, ThreadPoolExecutor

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
                    _stop(process)

    def ask(self, batch: B) -> R:
        """The result of a batch, from this thread's worker. Raises `WorkerDied` if the worker fails."""
        thread = threading.get_ident()
        process = self._processes[thread] = self._processes.get(thread) or self._take()
        assert process.stdin and process.stdout
        with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
            pickle.dump(batch, process.stdin)
            process.stdin.flush()
            result: R = pickle.load(process.stdout)
            return result
        # Closing the pipes also ends a worker that is still alive but sent unreadable output.
        with suppress(OSError), self._processes.pop(thread):
            pass
        raise WorkerDied(process.wait())

    def _take(self) -> "subprocess.Popen[bytes]":
        with suppress(IndexError):
            return self._spare.pop()
        return self._start()

    def _start(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-c", self._program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, sys.path)))},
            # Ctrl-C is for the parent, which stops its workers.
            start_new_session=True,
        )


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), process:
        process.kill()


def limit_memory() -> None:
    """On some broken source a parser takes quadratic memory, in one step that cannot be cancelled."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS refuses this limit, and so does a system that has set a lower one.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))


def end_with_parent() -> None:
    """For a worker that is asked nothing, and so would not notice that its pipe has closed."""

    def wait() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def serve(work: Callable[[B], R]) -> None:
    """A worker's main loop. It ends when its pipes close, so it exits however its parent dies."""
    # Collect garbage rarely: results have no reference cycles, and scanning so many small objects is slow.
    gc.set_threshold(100_000)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            pickle.dump(work(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
