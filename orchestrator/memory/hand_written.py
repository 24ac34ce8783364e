"""Find the memories that people wrote or edited, whose paths cannot be derived from their text.

That takes reading every file, so the result is cached for each folder, by its tree id.

The catalogue could answer too, but a close often runs on a new runner, and would have to build it first. With
50,000 memories and an empty cache, a close took 0.3 seconds of CPU with this index and 5.8 without.
Where a catalogue is cached already, only the files that it cannot vouch for are read.
"""

import hashlib
import sqlite3
from collections import defaultdict
from contextlib import closing
from itertools import accumulate
from pathlib import Path

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.memory import memory_file
from orchestrator.store import cache, databases, memory_paths
from orchestrator.store.snapshot import Entry, Snapshot
from orchestrator.text import frontmatter
from orchestrator.text.redaction import redact_each
from orchestrator.version import __version__

#: Raise this with any change to the tables.
_VERSION = 5
_SCHEMA = """
    CREATE TABLE folders (path TEXT, oid TEXT);
    CREATE TABLE files (area TEXT, path TEXT, blob TEXT, id TEXT, words_id TEXT);
    CREATE INDEX files_by_id ON files (id);
"""
#: To read this many files is quicker than to ask the catalogue.
_QUICK_TO_READ = 500
_BATCH = 1000
_Row = tuple[str, str, str, str | None, str | None]


def with_id(snapshot: Snapshot, memory_id: str) -> list[str]:
    """The paths of the hand-written files that have this id. A copied file shares that of its original."""
    query = "SELECT path FROM files WHERE id = ? ORDER BY path"
    return [path for (path,) in _ask(snapshot, "written", _peoples_areas(snapshot), query, memory_id)]


def paths(snapshot: Snapshot, *, quick: bool = False) -> defaultdict[str, list[str]]:
    """The paths for each id, and for the id that each text would get today.

    With `quick`, edits in `memory/by-id/` are sought only while it is small enough to read in a moment.
    """
    shards = _inside(snapshot, memory_paths.BY_ID)
    counts = accumulate(len(snapshot.names(shard.path)) for shard in shards)
    if quick and any(count > limits.MEMORIES_READ_BY_A_CLOSE for count in counts):
        shards = []
    query = "SELECT path, id, words_id FROM files WHERE id IS NOT NULL ORDER BY path"
    found = defaultdict(list)
    for name, areas in (("edited", shards), ("written", _peoples_areas(snapshot))):
        for path, *keys in _ask(snapshot, name, areas, query):
            for key in set(keys):
                found[key].append(path)
    return found


def _inside(snapshot: Snapshot, folder: str) -> list[Entry]:
    inside = (f"{folder}/{name}" for name in snapshot.names(folder))
    return [Entry(path, snapshot.oid(path) or "") for path in inside]


def _peoples_areas(snapshot: Snapshot) -> list[Entry]:
    return [
        area
        for area in _inside(snapshot, memory_paths.FOLDER)
        if area.path != memory_paths.BY_ID and memory_paths.may_hold_memories(area.path)
    ]


def _ask(
    snapshot: Snapshot, name: str, areas: list[Entry], query: str, *values: str
) -> list[tuple[str, ...]]:
    if not areas:
        return []
    folder = cache.derived_folder(snapshot.location) / f"hand-{name}-{__version__}-{_VERSION}"
    key = hashlib.sha256(repr(areas).encode()).hexdigest()[:24]
    with closing(databases.open_stored(folder, key) or _built(snapshot, areas, folder, key)) as database:
        return database.execute(query, values).fetchall()


def _built(snapshot: Snapshot, areas: list[Entry], folder: Path, key: str) -> sqlite3.Connection:
    trees_before, rows_before = _read_before(folder)
    ids_by_blob = {row[2]: row[3:] for row in rows_before}
    folders = [area for area in areas if snapshot.read(area.path) is None]
    since = {
        path: tree
        for path, now in folders
        if (tree := trees_before.get(path)) and (tree == now or snapshot.knows(tree))
    }
    changed = {area.path: (area.path, area.oid) for area in set(areas).difference(folders)} | {
        path: (area.path, oid or "")
        for area in folders
        if since.get(area.path) != area.oid
        for path, oid in snapshot.changes(area.path, since.get(area.path))
    }
    plain: set[str] = set()
    if len(changed) > _QUICK_TO_READ:
        from orchestrator.memory.catalogue import never_reworded

        plain = never_reworded(snapshot, folder.parent)
    unread = [
        Entry(path, oid)
        for path, (_, oid) in changed.items()
        if oid and path not in plain and memory_paths.is_memory(path)
    ]
    rows = [row for row in rows_before if row[0] in since and row[1] not in changed] + [
        (changed[file.path][0], *file, *(ids_by_blob.get(file.oid) or _ids(snapshot, file)))
        for start in range(0, len(unread), _BATCH)
        for file in _not_as_stored(snapshot, unread[start : start + _BATCH])
    ]
    database = sqlite3.connect(":memory:")
    database.executescript(_SCHEMA)
    with database:
        database.executemany("INSERT INTO folders VALUES (?, ?)", folders)
        database.executemany("INSERT INTO files VALUES (?, ?, ?, ?, ?)", rows)
    databases.store(folder, key, database, snapshot)
    return database


def _read_before(folder: Path) -> tuple[dict[str, str], list[_Row]]:
    for key in databases.keys(folder):
        if earlier := databases.open_stored(folder, key):
            with closing(earlier):
                trees = dict(earlier.execute("SELECT * FROM folders"))
                return trees, list(earlier.execute("SELECT * FROM files"))
    return {}, []


def _not_as_stored(snapshot: Snapshot, files: list[Entry]) -> list[Entry]:
    """The files that are not at the path that their text's id gives. This is faster than parsing them.

    That includes one whose text holds a credential that was stored before its shape was known.
    """
    by_id = [file for file in files if file.path.startswith(f"{memory_paths.BY_ID}/")]
    texts = redact_each(
        [frontmatter.split(snapshot.blob(oid).decode(errors="replace"))[1] for _, oid in by_id]
    )
    own = {
        file
        for file, words in zip(by_id, texts, strict=True)
        if file.path == memory_paths.memory_path(memory_file.id_of(words))
    }
    return [file for file in files if file not in own]


def _ids(snapshot: Snapshot, file: Entry) -> tuple[str | None, str | None]:
    """The memory's `id` and `words_id`. A malformed file has neither."""
    try:
        memory = memory_file.parse(file.path, snapshot.blob(file.oid))
    except BadInput:
        return None, None
    return memory.id, memory.words_id
