"""Make records in worker processes, which isolate a grammar that crashes, loops or runs out of memory."""

import signal
from collections.abc import Iterable, Iterator

from orchestrator.errors import Unavailable
from orchestrator.index.file_record import Batch, Record, skip
from orchestrator.index.model import TOO_HARD
from orchestrator.worker_pool import Died, Pool

_PROGRAM = "from orchestrator.index.recorder import serve; serve()"
#: Why a file is skipped, by the signal that it makes a worker die of.
_REASONS = {signal.SIGVTALRM: TOO_HARD} | dict.fromkeys(
    (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGBUS),
    "it crashes the parser or takes too much memory",
)


def run_here(batches: Iterable[Batch]) -> Iterator[list[Record]]:
    # Imported here, so that a process that only uses workers never loads the parsers.
    from orchestrator.index.recorder import record_all

    return map(record_all, batches)


def run_in_workers(batches: Iterable[Batch], count: int) -> Iterator[list[Record]]:
    """The records of each batch, in order."""
    pool = Pool[Batch, list[Record]](_PROGRAM)

    def run(batch: Batch) -> list[Record]:
        try:
            return pool.ask(batch)
        except Died as death:
            code = death.code
        if code >= 0:
            raise RuntimeError(f"a parser process failed with status {code}")
        if -code not in _REASONS:
            raise Unavailable(
                f"A parser process was killed by signal {-code}. Check free memory, then try again."
            )
        if len(batch) == 1:
            return [skip(batch[0][0], _REASONS[signal.Signals(-code)])]
        return [made for item in batch for made in run([item])]

    return pool.map(run, batches, count)
