"""One repository's words turned around, from terms to files. They are kept in the cache."""

import json
import sqlite3
import sys
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, chain

from orchestrator.index import index_format, word_record
from orchestrator.index.model import Role
from orchestrator.index.reader import RepoIndex
from orchestrator.memory.revision import Revision
from orchestrator.search.bm25 import Field
from orchestrator.store import databases
from orchestrator.text.terms import terms
from orchestrator.version import __version__

#: The documents of `subjects` are the commits of `RepoIndex.history`, and those of the others are files.
FIELDS = ("text", "path", "names", "strings", "subjects")

#: Raise this with any change to what is stored.
_FORMAT = 4
#: A page holds the terms of a field that share so many first letters. A row for each term is slow to
#: write, and a row for each field slow to read.
_PREFIX = 2
_SCHEMA = """
    CREATE TABLE files (paths TEXT, roles TEXT);
    CREATE TABLE lengths (field TEXT PRIMARY KEY, lengths BLOB);
    CREATE TABLE pages (field, prefix, terms, starts, entries, PRIMARY KEY (field, prefix));
    CREATE TABLE passages (document INTEGER PRIMARY KEY, passages TEXT);
"""


class Postings:
    def __init__(self, revision: Revision, name: str) -> None:
        snapshot = revision.snapshot
        self.index = RepoIndex(snapshot, name)
        folder = revision.cache / "postings" / name
        key = index_format.digest(
            _FORMAT, __version__, sys.byteorder, snapshot.oid(index_format.folder(name))
        )
        database = databases.open_stored(folder, key)
        if database is None:
            database = _build(self.index)
            databases.store(folder, key, database)
        self._database = database

    def close(self) -> None:
        self._database.close()

    def files(self) -> Iterable[tuple[str, Role]]:
        """The path and role of each document."""
        paths, roles = self._database.execute("SELECT paths, roles FROM files").fetchone()
        return zip(json.loads(paths), json.loads(roles), strict=True)

    def add_to(self, field: Field, name: str, wanted: Collection[str]) -> None:
        """Extend `field` by this repository's documents, with the entries of the `wanted` terms."""
        (lengths,) = self._database.execute("SELECT lengths FROM lengths WHERE field = ?", (name,)).fetchone()
        query = "SELECT terms, starts, entries FROM pages WHERE field = ? AND prefix = ?"
        found = {}
        for prefix in {term[:_PREFIX] for term in wanted}:
            for known, *packed in self._database.execute(query, (name, prefix)):
                starts, entries = (memoryview(numbers).cast("I") for numbers in packed)
                for at, term in enumerate(known.split(" ")):
                    if term in wanted:
                        found[term] = entries[starts[at] : starts[at + 1]]
        field.extend(array("I", lengths), found)

    def passages(self, document: int) -> list[list[str]]:
        query = "SELECT passages FROM passages WHERE document = ?"
        return word_record.decode_passages(self._database.execute(query, (document,)).fetchone()[0])


def _build(index: RepoIndex) -> sqlite3.Connection:
    fields = {name: Field() for name in FIELDS}
    paths, roles, passages = [], [], []
    for path, role, record in index.words():
        try:
            decoded = word_record.decode(record)
        except ValueError:
            raise index.damaged() from None
        fields["text"].add(decoded.length, decoded.groups)
        fields["path"].add_short(decoded.path)
        fields["names"].add_short(decoded.names)
        fields["strings"].add_short(decoded.strings)
        paths.append(path)
        roles.append(role)
        passages.append(decoded.passages)
    for change in index.history():
        fields["subjects"].add_short(list(set(terms(change.subject))))

    database = sqlite3.connect(":memory:")
    with database:
        database.executescript(_SCHEMA)
        database.execute("INSERT INTO files VALUES (?, ?)", (json.dumps(paths), json.dumps(roles)))
        database.executemany("INSERT INTO passages VALUES (?, ?)", enumerate(passages))
        for name, field in fields.items():
            database.execute("INSERT INTO lengths VALUES (?, ?)", (name, array("I", field.lengths)))
            database.executemany("INSERT INTO pages VALUES (?, ?, ?, ?, ?)", _pages(name, field))
    return database


def _pages(name: str, field: Field) -> Iterator[tuple[object, ...]]:
    pages: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    for term, entries in field.entries.items():
        pages[term[:_PREFIX]][term] = entries
    for prefix, page in pages.items():
        starts = array("I", accumulate(map(len, page.values()), initial=0))
        yield name, prefix, " ".join(page), starts, array("I", list(chain.from_iterable(page.values())))
