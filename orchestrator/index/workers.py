"""Make records on every core.

Most of the work is Python, so it takes processes. They are started as plain programs: `multiprocessing`
either forks, which is unsafe beside threads, or imports the caller's script again. A process also
contains a grammar that crashes, loops or runs out of memory.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from orchestrator.errors import Unavailable
from orchestrator.index.file_record import Batch, Record, skip
from orchestrator.index.model import TOO_HARD

_PROGRAM = "from orchestrator.index.recorder import serve; serve()"
_MOST_WORKERS = 16
#: Why a file is skipped, by the signal that it makes a worker die of.
_REASONS = {signal.SIGVTALRM: TOO_HARD} | dict.fromkeys(
    (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGBUS),
    "it crashes the parser or takes too much memory",
)


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_WORKERS)


def run_here(batches: Iterable[Batch]) -> Iterator[list[Record]]:
    # A process that leaves the work to others is spared the parsers.
    from orchestrator.index.recorder import record_all

    return map(record_all, batches)


def run_in_workers(batches: Iterable[Batch], count: int) -> Iterator[list[Record]]:
    """The records of each batch, in order. Only a few batches are in memory at a time."""
    pool = _Pool()
    waiting: deque[Future[list[Record]]] = deque()
    with ThreadPoolExecutor(count) as threads:
        try:
            for batch in batches:
                waiting.append(threads.submit(pool.run, batch))
                if len(waiting) > 3 * count:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            pool.stop()


class _Pool:
    """One process for each thread that asks."""

    def __init__(self) -> None:
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def run(self, batch: Batch) -> list[Record]:
        thread = threading.get_ident()
        process = self._processes[thread] = self._processes.get(thread) or _start()
        assert process.stdin and process.stdout
        with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
            pickle.dump(batch, process.stdin)
            process.stdin.flush()
            records: list[Record] = pickle.load(process.stdout)
            return records
        # Closing its pipes also ends a worker that is alive but made no sense.
        with suppress(OSError), self._processes.pop(thread):
            pass
        code = process.wait()
        if code >= 0:
            raise RuntimeError(f"a parser process failed with status {code}")
        if -code not in _REASONS:
            raise Unavailable(
                f"A parser process was killed by signal {-code}. Check free memory, then try again."
            )
        if len(batch) == 1:
            return [skip(batch[0][0], _REASONS[signal.Signals(-code)])]
        return [made for item in batch for made in self.run([item])]

    def stop(self) -> None:
        for process in list(self._processes.values()):
            with suppress(OSError), process:
                process.kill()


def _start() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        # Ctrl-C is for the parent, which stops its workers.
        start_new_session=True,
    )
