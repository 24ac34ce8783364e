"""Which files of a source tree are indexed, and their records, made here or by worker processes."""

import signal
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager

from orchestrator.base import limits, worker_pool
from orchestrator.base.errors import Unavailable
from orchestrator.base.progress import Advance
from orchestrator.base.worker_pool import Pool, WorkerDied
from orchestrator.index import attributes
from orchestrator.index.classify import is_binary, is_translation, may_quote, path_filter
from orchestrator.index.file_record import Batch, Job, Record, skip
from orchestrator.index.languages import is_notebook
from orchestrator.index.model import (
    BINARY,
    FILE_BYTES,
    LINK_SKIPPED,
    MISSING,
    NOTEBOOK_BYTES,
    SUBMODULE_SKIPPED,
    TOO_HARD,
    TOO_LARGE,
    File,
)
from orchestrator.index.source import LINK, SUBMODULE, Blob, Source, escaped, storable
from orchestrator.store.config import Repo

_PROGRAM = "from orchestrator.index.recorder import serve; serve()"
#: Why a file is skipped, by the signal that it makes a worker die of.
_REASONS = {signal.SIGVTALRM: TOO_HARD} | dict.fromkeys(
    (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGBUS),
    "it crashes the parser or takes too much memory",
)


_LONGEST_PATH = 500
_LEAST_BATCH_BYTES, _MOST_BATCH_BYTES = 384 * limits.KIB, 2 * limits.MIB
#: Below these sizes, files are parsed in this process: that is faster than starting a worker, and cannot take
#: much memory. They go without a worker's protection against crashes and endless loops.
_SMALL_FILE_BYTES, _SMALL_TOTAL_BYTES = 8 * limits.KIB, 128 * limits.KIB


Workers = Pool[Batch, list[Record]]


def workers() -> Workers:
    """For one use."""
    return Pool(_PROGRAM)


def worker_count(size: int) -> int:
    """For so many bytes. A short job leaves a core to this process, which has about as much to do."""
    return max(1, min(worker_pool.cores() - (size < limits.MIB), 1 + size // _SMALL_TOTAL_BYTES))


def attribute_files(tree: Mapping[str, Blob]) -> dict[str, Blob]:
    named = (path for path in tree if path.endswith(attributes.FILE_NAME))
    return {path: tree[path] for path in named if path.rpartition("/")[2] == attributes.FILE_NAME}


def jobs_for(files: Mapping[str, Blob], repo: Repo, marked: attributes.Attributes) -> dict[str, Job]:
    """A job for each of `files` that the configuration lets in, by the path that it is stored under."""
    paths = list(filter(path_filter(repo.include, repo.exclude), files))
    return {
        name: Job(
            name, files[path].oid, tuple(sorted(marked.marks(path).items())), _unread(path, files[path])
        )
        for path, name in zip(paths, storable(paths), strict=True)
    }


def _unread(path: str, blob: Blob) -> str:
    if blob.mode == LINK:
        return LINK_SKIPPED
    if blob.mode == SUBMODULE:
        return SUBMODULE_SKIPPED
    if escaped(path) != path:
        return "its name is not UTF-8 or holds a control character"
    if len(path) > _LONGEST_PATH:
        return f"its path is longer than {_LONGEST_PATH} characters"
    return "" if may_quote(path) else "it may hold secrets"


def records_for(
    source: Source,
    jobs: list[Job],
    twin: Callable[[Job], File | None],
    progress: Callable[[int], AbstractContextManager[Advance]],
    pool: Workers | None = None,
) -> dict[Job, Record]:
    records = {job: skip(job, job.skipped or BINARY) for job in jobs if job.skipped or is_binary(job.path)}
    jobs = [job for job in jobs if job not in records]
    # Only the path of a translation is indexed, so it counts as empty.
    sizes = {job: 0 for job in jobs if is_translation(job.path)}
    supplied = source.sizes({job.oid for job in jobs if job not in sizes})
    for job in (job for job in jobs if job not in sizes):
        if job.oid not in supplied:
            records[job] = skip(job, MISSING)
        elif supplied[job.oid] > (NOTEBOOK_BYTES if is_notebook(job.path) else FILE_BYTES):
            records[job] = skip(job, TOO_LARGE)
        else:
            sizes[job] = supplied[job.oid]

    total = sum(sizes.values())
    count = worker_count(total)
    is_small = total < _SMALL_TOTAL_BYTES and all(size < _SMALL_FILE_BYTES for size in sizes.values())

    def batches() -> Iterator[Batch]:
        for group in _groups(sizes, count):
            read = source.blobs(dict.fromkeys(job.oid for job in group if sizes[job]))
            contents = {job: read.get(job.oid) if sizes[job] else b"" for job in group}
            records.update({job: skip(job, MISSING) for job, data in contents.items() if data is None})
            yield [(job, data, twin(job)) for job, data in contents.items() if data is not None]

    by_path = {job.path: job for job in sizes}
    results = _run_here(batches()) if is_small else run_in_workers(batches(), count, pool)
    with progress(total) as advance:
        for made in results:
            done = {by_path[record.listed.path]: record for record in made}
            records.update(done)
            advance(sum(map(sizes.__getitem__, done)))
    return records


def _groups(sizes: Mapping[Job, int], workers: int) -> Iterator[list[Job]]:
    """Large files come first, and the groups shrink towards the end, so that the workers end together.

    The other files keep their order, since neighbours share words and Git's deltas.
    """
    left = sum(sizes.values())
    least = min(_LEAST_BATCH_BYTES, left // workers + 1)
    group: list[Job] = []
    size = 0
    for job in sorted(sizes, key=lambda job: -(sizes[job] * 4 // least)):
        if group and size + sizes[job] // 2 > max(least, min(_MOST_BATCH_BYTES, left // (2 * workers))):
            yield group
            group, size, left = [], 0, left - size
        group.append(job)
        size += sizes[job]
    if group:
        yield group


def _run_here(batches: Iterable[Batch]) -> Iterator[list[Record]]:
    # Imported here, so that a process that only uses workers never loads the parsers.
    from orchestrator.index.recorder import record_all

    return map(record_all, batches)


def run_in_workers(
    batches: Iterable[Batch], count: int, started: Workers | None = None
) -> Iterator[list[Record]]:
    """The records of each batch, in order."""
    pool = started or workers()

    def run(batch: Batch) -> list[Record]:
        try:
            return pool.ask(batch)
        except WorkerDied as death:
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
