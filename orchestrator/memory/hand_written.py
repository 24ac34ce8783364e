"""Where the memories that people wrote are, since their paths do not follow from their ids.

Only reading them all can tell, so the answer is cached. It does not depend on `memory/by-id/`: a write
costs the same however many memories the commands have stored.
"""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from orchestrator.errors import BadInput
from orchestrator.memory import memory_file, memory_paths
from orchestrator.store import databases, disk
from orchestrator.store.snapshot import Entry, Snapshot
from orchestrator.version import __version__

_SCHEMA = """
    CREATE TABLE files (path TEXT, blob TEXT, id TEXT, words_id TEXT);
    CREATE INDEX files_by_id ON files (id);
"""


def with_id(snapshot: Snapshot, memory_id: str) -> list[str]:
    """The paths of the files that have this id. A copied file shares that of its original."""
    query = "SELECT path FROM files WHERE id = ? ORDER BY path"
    return [path for (path,) in _ask(snapshot, query, memory_id)]


def paths(snapshot: Snapshot) -> dict[str, str]:
    """The first path for each id, and for the id that each text would get today."""
    rows = _ask(snapshot, "SELECT path, id, words_id FROM files WHERE id IS NOT NULL ORDER BY path DESC")
    return {key: path for path, *keys in rows for key in keys}


def _ask(snapshot: Snapshot, query: str, *values: str) -> list[tuple[str, ...]]:
    areas = _areas(snapshot)
    if not areas:
        return []
    folder = disk.derived_folder(snapshot.location) / f"hand-written-{__version__}"
    key = hashlib.sha256(repr(areas).encode()).hexdigest()[:24]
    with closing(databases.open_stored(folder, key) or _built(snapshot, areas, folder, key)) as database:
        return database.execute(query, values).fetchall()


def _areas(snapshot: Snapshot) -> list[Entry]:
    """The files and folders directly under `memory/` that are people's own."""
    inside = (f"{memory_paths.FOLDER}/{name}" for name in snapshot.names(memory_paths.FOLDER))
    return [
        Entry(path, snapshot.oid(path) or "")
        for path in inside
        if path != memory_paths.BY_ID and memory_paths.may_hold_memories(path)
    ]


def _built(snapshot: Snapshot, areas: list[Entry], folder: Path, key: str) -> sqlite3.Connection:
    read_before = _ids_by_blob(folder)
    rows = (
        (*file, *(read_before.get(file.oid) or _ids(snapshot, file)))
        for area in areas
        for file in _files(snapshot, area)
    )
    database = sqlite3.connect(":memory:")
    database.executescript(_SCHEMA)
    with database:
        database.executemany("INSERT INTO files VALUES (?, ?, ?, ?)", rows)
    folder.mkdir(parents=True, exist_ok=True)
    databases.store(folder, key, database)
    return database


def _ids_by_blob(folder: Path) -> dict[str, tuple[str | None, str | None]]:
    for key in databases.keys(folder):
        if earlier := databases.open_stored(folder, key):
            with closing(earlier):
                rows = earlier.execute("SELECT blob, id, words_id FROM files")
                return {blob: (memory_id, words_id) for blob, memory_id, words_id in rows}
    return {}


def _files(snapshot: Snapshot, area: Entry) -> Iterator[Entry]:
    found = snapshot.walk(area.path) if snapshot.read(area.path) is None else [area]
    return (file for file in found if memory_paths.is_memory(file.path))


def _ids(snapshot: Snapshot, file: Entry) -> tuple[str | None, str | None]:
    """Its id and that of its words. A malformed file has neither."""
    try:
        memory = memory_file.parse(file.path, snapshot.blob(file.oid))
    except BadInput:
        return None, None
    return memory.id, memory_file.id_of(memory.text)
