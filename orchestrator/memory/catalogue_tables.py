"""Write the catalogue: the tables, and how a Git diff of the `FOLDERS` changes them."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from operator import attrgetter
from typing import Literal, NamedTuple, get_args

from orchestrator.base.errors import BadInput
from orchestrator.memory import anchors, entries, evidence, memory_file, mentions
from orchestrator.memory.entries import Entry
from orchestrator.memory.memory_file import Memory, chronologically, id_of
from orchestrator.store import inherited, memory_paths
from orchestrator.store.snapshot import Snapshot

#: Each corpus has its own full-text index, so that it does not skew the term statistics of the others.
MEMORIES, PASSAGES, DEMANDS, PROPOSALS = CORPORA = "memories", "passages", "demands", "proposals"
#: The corpora that a search of memory reads.
RECALLABLE = (MEMORIES, PASSAGES)

#: Paths and contents.
Batch = list[tuple[str, bytes]]
#: A path, and its blob id or None if it is gone.
Change = tuple[str, str | None]


class Rows(NamedTuple):
    """Rows for each table. Except in `files` and `wiki`, a row starts with its entry's index in the batch."""

    files: list[tuple[object, ...]]
    entries: list[tuple[object, ...]]
    citations: list[tuple[object, ...]]
    places: list[tuple[object, ...]]
    wiki: list[tuple[object, ...]]


def rows_of(batch: Batch) -> Rows:
    """Rows hold no `None` and no `bool` where they can help it, since sqlite3 is slow to bind those."""
    rows = Rows([], [], [], [], [])
    memories = memory_file.parse_each(file for file in batch if memory_paths.is_memory(file[0]))
    for path, data in batch:
        if (memory := memories.get(path)) is None:
            _add_other_file(rows, path, data)
        elif isinstance(memory, Memory):
            rows.files.append((path, memory_paths.FOLDER, len(data), ""))
            _add_entry(rows, memory, is_memory=1)
        else:
            rows.files.append((path, memory_paths.FOLDER, len(data), str(memory)))
    return rows


def _add_other_file(rows: Rows, path: str, data: bytes) -> None:
    from orchestrator.memory import closed_demands

    is_wiki = memory_paths.is_wiki(path)
    try:
        found, problem = entries.of_file(path, data), ""
        if closed_demands.is_record(path):
            rows.entries.append(_demand_row(len(rows.entries), path, data))
    except BadInput as error:
        found, problem = [], str(error)
    rows.files.append((path, memory_paths.WIKI if is_wiki else memory_paths.area(path), len(data), problem))
    if is_wiki and not problem:
        rows.wiki.append(_wiki_row(path, data))
    for entry in found:
        # A wiki page's citations are stored once, in its `wiki` row, and not for each section.
        _add_entry(rows, entry, is_memory=0, cites=not is_wiki)


def _wiki_row(path: str, data: bytes) -> tuple[object, ...]:
    from orchestrator.documents import wiki_page

    page = wiki_page.parse(path, wiki_page.text_of(path, data))
    return path, json.dumps(page.names) if page.entity else None, page.packed()


def _add_entry(rows: Rows, entry: Entry, *, is_memory: int, cites: bool = True) -> None:
    number = len(rows.entries)
    if isinstance(entry, Memory):
        status, pinned, corpus = entry.status, entry.pinned, MEMORIES
        marks = " ".join(compress(_MARKED, _marked_fields(entry)))
        repos = f"/{'//'.join(sorted(names))}/" if (names := entries.repos_of(entry)) else ""
        listing = chronologically(entry).timestamp(), entry.kind, repos, entry.demand, marks
    else:
        status, pinned, corpus, listing = "active", False, PASSAGES, _UNLISTED
    if status == "active":
        search = (int(pinned), int(entry.is_standing), corpus, *_term_columns(*entries.of_entry(entry)))
        rows.places.extend(_places(number, entry))
    elif status == "proposed" and is_memory:
        search = (0, 0, PROPOSALS, *_term_columns(*entries.of_entry(entry)))
    else:
        search = (0, 0, None, *_term_columns([], []))
    rows.entries.append(
        (number, entry.path, entry.id, entry.words_id, is_memory, status, *search, *listing, entry.packed())
    )
    for cited in evidence.citations(entry) if cites else ():
        rows.citations.append((number, cited.target))


def _demand_row(number: int, path: str, data: bytes) -> tuple[object, ...]:
    from orchestrator.memory import closed_demands

    closed, title = closed_demands.parse(path, data)
    state, terms = (0, "active", 0, 0, DEMANDS), _term_columns(*entries.of_text(title))
    return number, path, id_of(path), "", *state, *terms, *_UNLISTED, json.dumps(vars(closed))


def _term_columns(title: list[str], body: list[str]) -> tuple[object, ...]:
    return len(title), len(title) + len(body), " ".join(title), " ".join(body)


def _places(number: int, entry: Entry) -> Iterator[tuple[object, ...]]:
    """For each anchor: its lookup keys (file and hashes), with its file and whether it is explicit."""
    about = entry.about
    for anchor in about:
        file, is_given = anchor.file, int(anchor in entry.anchors)
        for place in (file, *anchors.bodies_of(anchor)):
            yield number, place, file, is_given, entry.id
    # An entry has no anchors if it was written by hand, or before its code was indexed.
    for path in () if about else mentions.full_paths_in(entry.text):
        yield number, path, path, 0, entry.id


#: Raise this with any change to the tables, or to what a file puts in them.
VERSION = 20
FOLDERS = (memory_paths.FOLDER, memory_paths.WIKI, inherited.FOLDER)

Mark = Literal[
    "activated_at",
    "anchors",
    "audience",
    "branches",
    "code_names",
    "evidence",
    "helped",
    "mentions",
    "pinned",
    "remedy",
    "undecided_twins",
    "wrong",
]
#: The column `marks` names those of these fields that a memory has, so that it is found without a scan.
_MARKED = get_args(Mark)
_marked_fields = attrgetter(*_MARKED)
_UNLISTED = (0.0, "", "", "", "")

_TABLES = """
    CREATE TABLE files (path TEXT PRIMARY KEY, area TEXT, size INTEGER, problem TEXT) WITHOUT ROWID;
    CREATE TABLE entries (
        number INTEGER PRIMARY KEY, path TEXT, id TEXT, words_id TEXT, is_memory INTEGER, status TEXT,
        pinned INTEGER, standing INTEGER, corpus TEXT, title_length INTEGER, length INTEGER,
        title TEXT, body TEXT, moment REAL, kind TEXT, repos TEXT, demand TEXT, marks TEXT, record TEXT
    );
    CREATE TABLE citations (entry INTEGER, target TEXT);
    CREATE TABLE places (
        place TEXT, file TEXT, is_given INTEGER, id TEXT, entry INTEGER,
        PRIMARY KEY (place, file, is_given, id, entry)
    ) WITHOUT ROWID;
    CREATE TABLE wiki (path TEXT PRIMARY KEY, entity_names TEXT, record TEXT) WITHOUT ROWID;
    CREATE TABLE totals (topic TEXT, name TEXT, count INTEGER, size INTEGER, PRIMARY KEY (topic, name));
"""
_INDEXES = """
    CREATE INDEX files_with_problems ON files (path) WHERE problem != '';
    CREATE INDEX entries_by_path ON entries (path);
    CREATE INDEX entries_by_id ON entries (id);
    CREATE INDEX entries_pinned ON entries (id) WHERE pinned;
    CREATE INDEX entries_standing ON entries (id) WHERE standing;
    CREATE INDEX entries_by_status ON entries (status, kind) WHERE is_memory;
    CREATE INDEX entries_by_age ON entries
        (moment DESC, id, path, status, kind, repos, demand) WHERE is_memory;
    CREATE INDEX entries_by_demand ON entries (demand) WHERE demand != '';
    CREATE INDEX entries_marked ON entries (marks) WHERE marks != '';
    CREATE INDEX citations_by_entry ON citations (entry);
    CREATE INDEX citations_by_target ON citations (target);
    CREATE INDEX places_by_entry ON places (entry);
"""
# The terms are already split and stemmed, and the `ascii` tokenizer leaves them as they are.
_CORPUS = """
    CREATE VIRTUAL TABLE {0} USING fts5(title, body, content='', tokenize='ascii');
    CREATE VIRTUAL TABLE {0}_vocabulary USING fts5vocab({0}, row);
"""
#: For each topic of `totals`: the table that is counted, the column of names, and that of sizes.
_TOTALS = {
    "area": ("files", "area", "size"),
    "corpus": ("entries", "corpus", "length"),
    "title": ("entries", "corpus", "title_length"),
    "marks": ("entries", "marks", "0"),
}
_BATCH = 1000
#: A worker takes as long to start as to read a few thousand files.
_FILES_PER_WORKER = 6000
_WORKER = """
from orchestrator.base import worker_pool
from orchestrator.memory.catalogue_tables import rows_of
worker_pool.serve(rows_of)
"""


def create(database: sqlite3.Connection, snapshot: Snapshot) -> None:
    """Fill an empty database. The indexes come last, since sorting once is faster than keeping order."""
    database.executescript("PRAGMA temp_store = MEMORY;" + _TABLES + "".join(map(_CORPUS.format, CORPORA)))
    for made in _rows(snapshot, changes(snapshot, [None] * len(FOLDERS))):
        _insert(database, made)
    database.executescript(_INDEXES)
    _count(database, None, 1)


def changes(snapshot: Snapshot, since: Sequence[str | None]) -> Iterator[Change]:
    """How `snapshot` differs from `since`, which has a tree id for each of `FOLDERS`."""
    for folder, tree in zip(FOLDERS, since, strict=True):
        yield from snapshot.changes(folder, tree)


def update(database: sqlite3.Connection, snapshot: Snapshot, changed: Sequence[Change]) -> None:
    """Apply `changed` to the tables, in the open transaction or a new one. It is not committed."""
    paths = [path for path, _ in changed]
    _count(database, paths, -1)
    _remove(database, paths)
    for made in _rows(snapshot, changed):
        _insert(database, made)
    _count(database, paths, 1)
    # This makes FTS5 write what it has buffered, which it would otherwise do in the middle of a read.
    database.execute("SAVEPOINT updated")


def _count(database: sqlite3.Connection, paths: list[str] | None, sign: int) -> None:
    """Add these files to the totals, or subtract them. None is all files."""
    chosen = "? IS NOT NULL" if paths is None else "path IN (SELECT value FROM json_each(?))"
    for topic, (table, name, size) in _TOTALS.items():
        database.execute(
            f"INSERT INTO totals SELECT '{topic}', {name}, {sign} * count(*), {sign} * sum({size}) "
            f"FROM {table} WHERE {name} != '' AND {chosen} GROUP BY {name} "
            "ON CONFLICT DO UPDATE SET count = count + excluded.count, size = size + excluded.size",
            (json.dumps(paths),),
        )


def _rows(snapshot: Snapshot, changed: Iterable[Change]) -> Iterator[Rows]:
    files = [(path, oid) for path, oid in changed if oid]
    starts = range(0, len(files), _BATCH)
    batches = ([(path, snapshot.blob(oid)) for path, oid in files[at : at + _BATCH]] for at in starts)
    if len(files) < 2 * _FILES_PER_WORKER or os.name != "posix":
        return map(rows_of, batches)
    from orchestrator.base.worker_pool import Pool, WorkerDied, cores

    pool, count = Pool[Batch, Rows](_WORKER), min(cores(), len(files) // _FILES_PER_WORKER)

    def run(batch: Batch) -> Rows:
        try:
            return pool.ask(batch)
        except (WorkerDied, OSError):
            return rows_of(batch)

    return pool.map(run, batches, count) if count > 1 else map(rows_of, batches)


def _insert(database: sqlite3.Connection, made: Rows) -> None:
    first = int(database.execute("SELECT coalesce(max(number), 0) + 1 FROM entries").fetchone()[0])
    database.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", made.files)
    database.executemany("INSERT OR REPLACE INTO wiki VALUES (?, ?, ?)", made.wiki)
    database.executemany(f"INSERT INTO entries VALUES ({first} + ?{', ?' * 18})", made.entries)
    for corpus in CORPORA:
        database.execute(
            f"INSERT INTO {corpus} (rowid, title, body) "
            "SELECT number, title, body FROM entries WHERE number >= ? AND corpus = ?",
            (first, corpus),
        )
    database.executemany(f"INSERT INTO citations VALUES ({first} + ?, ?)", made.citations)
    database.executemany(f"INSERT OR IGNORE INTO places VALUES (?2, ?3, ?4, ?5, {first} + ?1)", made.places)


def _remove(database: sqlite3.Connection, paths: list[str]) -> None:
    listed = (json.dumps(paths),)
    chosen = "path IN (SELECT value FROM json_each(?))"
    numbers = f"(SELECT number FROM entries WHERE {chosen})"
    if database.execute(f"SELECT EXISTS {numbers}", listed).fetchone()[0]:
        for corpus in CORPORA:
            # FTS5 writes a new segment whenever a rowid is lower than the one before.
            database.execute(
                f"INSERT INTO {corpus} ({corpus}, rowid, title, body) SELECT 'delete', number, title, body "
                f"FROM entries WHERE number IN {numbers} AND corpus = '{corpus}' ORDER BY number",
                listed,
            )
        for table in ("citations", "places"):
            database.execute(f"DELETE FROM {table} WHERE entry IN {numbers}", listed)
    for table in ("entries", "files", "wiki"):
        database.execute(f"DELETE FROM {table} WHERE {chosen}", listed)
