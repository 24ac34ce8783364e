"""Write the catalogue: the tables, and how a Git diff of `memory/` changes them."""

import sqlite3
from collections.abc import Iterable
from itertools import count, islice

from orchestrator.errors import BadInput
from orchestrator.memory import closed_demands, entries, entry_terms, evidence, memory_paths, mentions
from orchestrator.memory.memory_file import Memory
from orchestrator.store.snapshot import Snapshot

#: Raise this with any change to the tables, or to what a file puts in them.
VERSION = 8

#: Bodies of text that are ranked apart, so that one does not shift the statistics of the other.
MEMORIES, PASSAGES, DEMANDS = _CORPORA = "memories", "passages", "demands"
#: Those that a search of memory reads.
RECALLABLE = (MEMORIES, PASSAGES)

_SCHEMA = """
    CREATE TABLE files (path TEXT PRIMARY KEY, area TEXT, size INTEGER, problem TEXT) WITHOUT ROWID;
    CREATE INDEX files_with_problems ON files (path) WHERE problem IS NOT NULL;
    CREATE TABLE entries (
        number INTEGER PRIMARY KEY, path TEXT, id TEXT, words_id TEXT, is_memory INTEGER, status TEXT,
        pinned INTEGER, standing INTEGER, corpus TEXT, title_length INTEGER, length INTEGER,
        title TEXT, body TEXT, record TEXT
    );
    CREATE INDEX entries_by_path ON entries (path);
    CREATE INDEX entries_by_id ON entries (id);
    CREATE INDEX entries_pinned ON entries (id) WHERE pinned;
    CREATE INDEX entries_standing ON entries (id) WHERE standing;
    CREATE TABLE citations (entry INTEGER, kind TEXT, target TEXT, role TEXT);
    CREATE INDEX citations_by_entry ON citations (entry);
    CREATE INDEX citations_by_target ON citations (target);
    CREATE TABLE places (
        place TEXT, file TEXT, is_given INTEGER, id TEXT, entry INTEGER,
        PRIMARY KEY (place, file, is_given, id, entry)
    ) WITHOUT ROWID;
    CREATE INDEX places_by_entry ON places (entry);
    CREATE TABLE totals (topic TEXT, name TEXT, count INTEGER, size INTEGER);
"""
# The terms are already split and stemmed, and the `ascii` tokenizer leaves them as they are.
_CORPUS = """
    CREATE VIRTUAL TABLE {0} USING fts5(title, body, content='', tokenize='ascii');
    CREATE VIRTUAL TABLE {0}_vocabulary USING fts5vocab({0}, row);
"""
_TOTALS = """
    DELETE FROM totals;
    INSERT INTO totals SELECT 'area', area, count(*), sum(size) FROM files GROUP BY area;
    INSERT INTO totals SELECT 'corpus', corpus, count(*), sum(length) FROM entries GROUP BY corpus;
    INSERT INTO totals SELECT 'title', corpus, count(*), sum(title_length) FROM entries GROUP BY corpus;
    INSERT INTO totals SELECT 'status', status, count(*), 0 FROM entries WHERE is_memory GROUP BY status;
"""
_BATCH = 2000


def create(database: sqlite3.Connection) -> None:
    database.executescript(_SCHEMA + "".join(map(_CORPUS.format, _CORPORA)))


def update(database: sqlite3.Connection, snapshot: Snapshot, since: str | None) -> None:
    """Bring tables that hold the tree `since` of `memory/`, or nothing, to that of `snapshot`."""
    numbers = count(database.execute("SELECT coalesce(max(number), 0) + 1 FROM entries").fetchone()[0])
    changes = snapshot.changes(memory_paths.FOLDER, since)
    while batch := list(islice(changes, _BATCH)):
        if since:
            _remove(database, [path for path, _ in batch])
        read = [_read(path, snapshot.blob(oid)) for path, oid in batch if oid]
        database.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", [row for row, _ in read])
        _insert(database, {next(numbers): entry for _, found in read for entry in found})
    database.executescript(_TOTALS)


def _read(path: str, data: bytes) -> tuple[tuple[str, str, int, str | None], list[Memory]]:
    area = memory_paths.FOLDER if memory_paths.is_memory(path) else memory_paths.area(path)
    try:
        return (path, area, len(data), None), entries.of_file(path, data)
    except BadInput as problem:
        return (path, area, len(data), str(problem)), []


def _corpus(entry: Memory) -> str | None:
    if entry.status != "active":
        return None
    if entry.kind == closed_demands.KIND:
        return DEMANDS
    return PASSAGES if entry.section else MEMORIES


def _row(number: int, entry: Memory) -> tuple[object, ...]:
    corpus = _corpus(entry)
    title, body = entry_terms.of_entry(entry) if corpus else ([], [])
    return (
        number,
        entry.path,
        entry.id,
        entry.words_id,
        memory_paths.is_memory(entry.path),
        entry.status,
        entry.pinned and corpus == MEMORIES,
        entry.is_standing and corpus == MEMORIES,
        corpus,
        len(title),
        len(title) + len(body),
        " ".join(title),
        " ".join(body),
        entry.model_dump_json(exclude_defaults=True),
    )


def _insert(database: sqlite3.Connection, found: dict[int, Memory]) -> None:
    rows = [_row(number, entry) for number, entry in found.items()]
    database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    for corpus in _CORPORA:
        database.execute(
            f"INSERT INTO {corpus} (rowid, title, body) "
            "SELECT number, title, body FROM entries WHERE number >= ? AND corpus = ?",
            (min(found, default=None), corpus),
        )
    database.executemany(
        "INSERT INTO citations VALUES (?, ?, ?, ?)",
        [
            (number, cited.kind, cited.target, cited.role)
            for number, entry in found.items()
            for cited in evidence.citations(entry)
        ],
    )
    database.executemany(
        "INSERT OR IGNORE INTO places VALUES (?, ?, ?, ?, ?)",
        [(*place, entry.id, number) for number, entry in found.items() for place in _places(entry)],
    )


def _places(entry: Memory) -> list[tuple[str, str, bool]]:
    """What each of its anchors is found by, the anchor's file, and whether the author gave it."""
    if _corpus(entry) not in RECALLABLE:
        return []
    if not entry.about:
        # It was written by hand, or before its code was indexed.
        return [(path, path, False) for path in mentions.full_paths_in(entry.text)]
    return [
        (place, anchor.file, anchor in entry.anchors)
        for anchor in entry.about
        for place in (anchor.file, *anchor.hashes)
    ]


def _remove(database: sqlite3.Connection, paths: Iterable[str]) -> None:
    for path in paths:
        held = database.execute("SELECT number, corpus, title, body FROM entries WHERE path = ?", (path,))
        for number, corpus, title, body in held.fetchall():
            if corpus:
                database.execute(
                    f"INSERT INTO {corpus} ({corpus}, rowid, title, body) VALUES ('delete', ?, ?, ?)",
                    (number, title, body),
                )
            database.execute("DELETE FROM citations WHERE entry = ?", (number,))
            database.execute("DELETE FROM places WHERE entry = ?", (number,))
        database.execute("DELETE FROM entries WHERE path = ?", (path,))
        database.execute("DELETE FROM files WHERE path = ?", (path,))
