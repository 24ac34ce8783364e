"""Make a file's record from its bytes. A worker process runs `serve`, and imports no more than this needs."""

import os
import signal
from collections.abc import Iterator
from itertools import zip_longest

from orchestrator.base import worker_pool
from orchestrator.index import index_format, script_imports, word_record
from orchestrator.index.classify import is_opaque, role_of
from orchestrator.index.extract import cleaned, decoded, extract, extract_notebook
from orchestrator.index.file_record import Batch, Job, Record, skip
from orchestrator.index.languages import COMPONENTS, ending, is_notebook, is_text, language_of
from orchestrator.index.map.summary import summarize
from orchestrator.index.model import BINARY, GARBLED, NOT_UTF8, File, Listed, Role, Unreadable

#: A last resort against a grammar that loops without making callbacks. The work limits in `grammar.py` stop
#: any other parse long before this.
_CPU_SECONDS = 120


def record(job: Job, data: bytes, twin: File | None) -> Record:
    return record_all([(job, data, twin)])[0]


def _stages(job: Job, data: bytes, twin: File | None) -> Iterator[Record | None]:
    """None after each stage, and last the record. `twin` is a stored file with the same blob."""
    try:
        raw = decoded(data)
        role = role_of(job.path, raw, dict(job.marks))
        raw = "" if is_opaque(job.path, role) else raw
        text = "" if is_notebook(job.path) else cleaned(raw)
        yield None
        if is_notebook(job.path):
            (file, text), parsed = extract_notebook(job.path, job.blob, raw, role), True
        elif twin and _has_same_symbols(twin, job.path, role):
            file, parsed = twin._replace(path=job.path), False
        else:
            file, parsed = extract(job.path, job.blob, text, role), True
    except Unreadable as reason:
        yield skip(job, NOT_UTF8 if str(reason) == BINARY and is_text(job.path) else str(reason))
        return
    yield None
    is_garbled = "\ufffd" in raw and raw.count("\ufffd") > data.count("\ufffd".encode()) and is_text(job.path)
    is_manifest = job.path.rpartition("/")[2] == script_imports.MANIFEST and role != "source"
    summary = script_imports.declared(text) if is_manifest else summarize(file)
    yield Record(
        Listed(job.path, job.blob, role, job.traits + GARBLED * is_garbled, "", summary),
        index_format.symbols_line(file),
        f"{job.path}\t{role}\t{word_record.encode(file, text)}",
        index_format.outline_lines(file),
        parsed,
    )


def _has_same_symbols(twin: File, path: str, role: Role) -> bool:
    """Whether the symbols of `twin` can be reused. A component's cannot, since it is named after its file."""
    return twin.role == role and ending(twin.path) == ending(path) and language_of(path) not in COMPONENTS


def record_all(batch: Batch) -> list[Record]:
    """All files pass one stage before the next begins, so that its tables stay in the processor's cache."""
    stages = zip_longest(*(_stages(*item) for item in batch))
    return [next(filter(None, results)) for results in zip(*stages, strict=True)]


def _record_in_time(batch: Batch) -> list[Record]:
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
    return record_all(batch)


def serve() -> None:
    worker_pool.limit_memory()
    try:
        worker_pool.serve(_record_in_time)
    except MemoryError:
        os.abort()
