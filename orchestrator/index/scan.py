"""Which files of a source tree are indexed, and their records."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager

from orchestrator import globs, limits
from orchestrator.config import Repo
from orchestrator.index import attributes, workers
from orchestrator.index.classify import holds_secrets
from orchestrator.index.file_record import Batch, Job, Record, skip
from orchestrator.index.languages import is_notebook
from orchestrator.index.model import (
    FILE_BYTES,
    LINK_SKIPPED,
    MISSING,
    NOTEBOOK_BYTES,
    SUBMODULE_SKIPPED,
    TOO_LARGE,
    File,
)
from orchestrator.index.source import LINK, SUBMODULE, Blob, Source, escaped, storable
from orchestrator.progress import Advance

_LONGEST_PATH = 500
_BATCH_BYTES = 1 * limits.MIB
#: A few files this small are done sooner than a worker starts, and cannot take much memory.
_SMALL_FILE_BYTES, _SMALL_TOTAL_BYTES = 8 * limits.KIB, 128 * limits.KIB


def path_filter(repo: Repo) -> Callable[[str], bool]:
    included, excluded = globs.matcher(repo.include), globs.matcher(repo.exclude)
    return lambda path: (not repo.include or included(path)) and not excluded(path)


def attribute_files(tree: Mapping[str, Blob]) -> dict[str, Blob]:
    named = (path for path in tree if path.endswith(attributes.FILE_NAME))
    return {path: tree[path] for path in named if path.rpartition("/")[2] == attributes.FILE_NAME}


def jobs_for(files: Mapping[str, Blob], repo: Repo, marked: attributes.Attributes) -> dict[str, Job]:
    """A job for each of `files` that the configuration lets in, by the path that it is stored under."""
    paths = list(filter(path_filter(repo), files))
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
    return "it may hold secrets" if holds_secrets(path) else ""


def records_for(
    source: Source,
    jobs: list[Job],
    twin: Callable[[Job], File | None],
    progress: Callable[[int], AbstractContextManager[Advance]],
) -> dict[Job, Record]:
    sizes = source.sizes({job.oid for job in jobs if not job.skipped})
    records = {}
    readable = []
    for job in jobs:
        if job.skipped or job.oid not in sizes:
            records[job] = skip(job, job.skipped or MISSING)
        elif sizes[job.oid] > (NOTEBOOK_BYTES if is_notebook(job.path) else FILE_BYTES):
            records[job] = skip(job, TOO_LARGE)
        else:
            readable.append(job)

    total = sum(sizes[job.oid] for job in readable)
    count = min(workers.cores(), 1 + total // _SMALL_TOTAL_BYTES)
    is_small = total < _SMALL_TOTAL_BYTES and all(sizes[job.oid] < _SMALL_FILE_BYTES for job in readable)

    def batches() -> Iterator[Batch]:
        for group in _groups(readable, sizes, min(_BATCH_BYTES, total // count + 1)):
            contents = source.blobs(dict.fromkeys(job.oid for job in group))
            records.update({job: skip(job, MISSING) for job in group if job.oid not in contents})
            yield [(job, contents[job.oid], twin(job)) for job in group if job.oid in contents]

    by_path = {job.path: job for job in readable}
    results = workers.run_here(batches()) if is_small else workers.run_in_workers(batches(), count)
    with progress(total) as advance:
        for made in results:
            done = {by_path[record.listed.path]: record for record in made}
            records.update(done)
            advance(sum(sizes[job.oid] for job in done))
    return records


def _groups(jobs: list[Job], sizes: Mapping[str, int], limit: int) -> Iterator[list[Job]]:
    """Groups of about `limit` bytes.

    Large files come first, so that the workers end together. The rest keep their order, since
    neighbours share words and Git's deltas.
    """
    group: list[Job] = []
    size = 0
    for job in sorted(jobs, key=lambda job: -(sizes[job.oid] * 8 // limit)):
        if group and size + sizes[job.oid] // 2 > limit:
            yield group
            group, size = [], 0
        group.append(job)
        size += sizes[job.oid]
    if group:
        yield group
