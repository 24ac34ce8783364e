"""The indexed files of some repositories, with the postings of one ticket's terms loaded from a cache."""

import json
import sqlite3
import sys
import weakref
from array import array
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, repeat
from operator import itemgetter
from typing import NamedTuple

from orchestrator.base.patterns import regex
from orchestrator.index import index_format, word_record
from orchestrator.index.imports import ModulePaths, Place
from orchestrator.index.model import Change, File, Role
from orchestrator.index.reader import RepoIndex
from orchestrator.memory.revision import Revision
from orchestrator.search.bm25 import Field
from orchestrator.store import databases
from orchestrator.text.terms import distinct_terms, terms
from orchestrator.version import __version__

#: The documents of `subjects` are the commits of `RepoIndex.history`, and those of the others are files.
_FIELDS = ("text", "path", "names", "strings", "subjects")

#: Raise this with any change to what is stored.
_FORMAT = 8
#: One row of `pages` holds all terms of a field that share this many first letters. A row for each term is
#: slow to write, and a row for each field is slow to read.
_PREFIX = 2
_SCHEMA = """
    CREATE TABLE files (paths TEXT, roles TEXT, translations BLOB);
    CREATE TABLE lengths (field TEXT PRIMARY KEY, lengths BLOB);
    CREATE TABLE pages (field, prefix, terms, starts, entries, PRIMARY KEY (field, prefix));
    CREATE TABLE sources (path TEXT PRIMARY KEY, symbols TEXT, names TEXT, passages TEXT);
    CREATE TABLE commits (document INTEGER PRIMARY KEY, id TEXT, subject TEXT, paths TEXT, sources TEXT);
    CREATE TABLE changed (path TEXT PRIMARY KEY, churn REAL, commits BLOB) WITHOUT ROWID;
"""
#: A commit of more files than this says little about any of them, and is left out.
_SWEEP = 30
_LANGUAGE = (
    r"(?:ar|bn|cn|cs|de|es|fa|fr|he|hi|hu|id|it|ja|jp|ko|kr|nl|pl|pt|ro|ru|sv|th|tr|uk|vi|zh)"
    r"(?:[_-][A-Za-z]{2,4})?"
)
_TRANSLATION = regex(rf"(?:^|/){_LANGUAGE}/|(?:\.|[A-Z]{{4}}[_-])(?i:{_LANGUAGE})\.\w+$")


class Commit(NamedTuple):
    repo: str
    id: str
    subject: str
    paths: list[str]
    #: Those of its paths that are source files today.
    sources: list[str]


class Postings:
    """One repository's cached database of terms and commits."""

    def __init__(self, revision: Revision, name: str) -> None:
        snapshot = revision.snapshot
        self.index = RepoIndex(snapshot, name)
        folder = revision.cache / "postings" / name
        key = index_format.digest(
            _FORMAT, __version__, sys.byteorder, snapshot.oid(index_format.folder(name))
        )
        database = databases.open_stored(folder, key)
        if database is None:
            database = _build_postings(self.index)
            databases.store(folder, key, database, snapshot)
        self._database = database
        weakref.finalize(self, database.close)

    def files(self) -> tuple[list[str], list[Role], Sequence[int]]:
        """The path and role of each document, and the numbers of the translations."""
        paths, roles, translations = self._database.execute("SELECT * FROM files").fetchone()
        return paths.split("\t")[1:], roles.split("\t")[1:], array("I", translations)

    def add_to(self, field: Field, name: str, wanted: Collection[str]) -> None:
        """Extend `field` by this repository's documents, with the entries of the `wanted` terms."""
        (lengths,) = self._database.execute("SELECT lengths FROM lengths WHERE field = ?", (name,)).fetchone()
        query = (
            "SELECT prefix, terms, starts, entries FROM json_each(?) "
            "CROSS JOIN pages ON field = ? AND prefix = value"
        )
        found = {}
        by_prefix = defaultdict(list)
        for term in wanted:
            by_prefix[term[:_PREFIX]].append(term)
        for prefix, known, starts, entries in self._database.execute(query, (json.dumps([*by_prefix]), name)):
            for term in by_prefix[prefix]:
                if (position := known.find(f" {term} ")) >= 0:
                    at = known.count(" ", 0, position)
                    start, end = memoryview(starts).cast("I")[at : at + 2]
                    found[term] = memoryview(entries).cast("I")[start:end]
        field.extend(array("I", lengths), found)

    def file(self, path: str) -> File:
        found = self._database.execute("SELECT symbols FROM sources WHERE path = ?", (path,)).fetchone()
        if (file := self.index.decoded(found[0]) if found else self.index.file(path)) is None:
            raise self.index.damaged()
        return file

    def passages(self, file: File) -> Iterator[tuple[str, str]]:
        """The distinct terms of the name and of the text of each symbol, and last of the rest of the file.

        Each has spaces between. Only a source file has those of the text.
        """
        query = "SELECT names, passages FROM sources WHERE path = ?"
        names, passages = self._database.execute(query, (file.path,)).fetchone() or (_name_terms(file), "")
        return zip(names.split(","), chain(word_record.decode_passages(passages), repeat("")), strict=False)

    def commit(self, document: int) -> Commit | None:
        """The commit with this number in the field `subjects`. None for a bulk edit."""
        return next(self._commits([document]), None)

    def _commits(self, documents: Sequence[int]) -> Iterator[Commit]:
        query = (
            "SELECT commits.id, subject, paths, sources FROM json_each(?) "
            "CROSS JOIN commits ON document = value"
        )
        for commit, subject, paths, sources in self._database.execute(query, (json.dumps(documents),)):
            yield Commit(self.index.name, commit, subject, paths.split("\t")[1:], sources.split("\t")[1:])

    def churn(self, path: str) -> float:
        """How often the file changes.

        Each commit counts 1 / its number of source files, or else of all files.
        """
        found = self._database.execute("SELECT churn FROM changed WHERE path = ?", (path,)).fetchone()
        return float(found[0]) if found else 0.0

    def commits_of(self, path: str) -> list[Commit]:
        """Newest first."""
        found = self._database.execute("SELECT commits FROM changed WHERE path = ?", (path,)).fetchone()
        return list(self._commits(array("I", found[0]).tolist())) if found else []


def _build_postings(index: RepoIndex) -> sqlite3.Connection:
    fields = {name: Field() for name in _FIELDS}
    paths, roles, sources = [], [], {}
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
        if role == "source":
            sources[path] = decoded.passages
    history = index.history()
    for change in history:
        fields["subjects"].add_short(list(set(terms(change.subject))))

    # Whichever thread collects the `Postings` closes it.
    database = sqlite3.connect(":memory:", check_same_thread=False)
    with database:
        database.executescript(_SCHEMA)
        translations = [n for n, path in enumerate(paths) if roles[n] == "docs" and is_translation(path)]
        row = _joined(paths), _joined(roles), array("I", translations)
        database.execute("INSERT INTO files VALUES (?, ?, ?)", row)
        # A ticket looks into some 60 source files, and Git would inflate a whole shard for each.
        rows = (
            (path, line, _name_terms(index.decoded(line)), sources[path])
            for path, line in index.symbol_lines()
            if path in sources
        )
        database.executemany("INSERT OR IGNORE INTO sources VALUES (?, ?, ?, ?)", rows)
        _add_commits(database, history, sources)
        for name, field in fields.items():
            database.execute("INSERT INTO lengths VALUES (?, ?)", (name, array("I", field.lengths)))
            database.executemany("INSERT INTO pages VALUES (?, ?, ?, ?, ?)", _pages(name, field))
    return database


def is_translation(path: str) -> bool:
    """For a document: `README.zh-CN.md`, `README_ja.md` or `docs/pt-br/usage.md`."""
    return bool(_TRANSLATION.search(path))


def _name_terms(file: File) -> str:
    return "".join([" ".join(distinct_terms(symbol.name)) + "," for symbol in file.symbols])


def _joined(items: Iterable[str]) -> str:
    return "\t".join(["", *items])


def _add_commits(database: sqlite3.Connection, history: Sequence[Change], sources: Collection[str]) -> None:
    rows, churn = [], defaultdict[str, float](float)
    numbers = defaultdict[str, list[int]](list)
    for number, change in enumerate(history):
        if len(change.paths) <= _SWEEP:
            own = [path for path in change.paths if path in sources]
            rows.append((number, change.commit, change.subject, _joined(change.paths), _joined(own)))
            for path in change.paths:
                churn[path] += 1 / len(own or change.paths)
                numbers[path].append(number)
    database.executemany("INSERT INTO commits VALUES (?, ?, ?, ?, ?)", rows)
    changed = ((path, churn[path], array("I", numbers[path])) for path in sorted(churn))
    database.executemany("INSERT INTO changed VALUES (?, ?, ?)", changed)


def _pages(name: str, field: Field) -> Iterator[tuple[object, ...]]:
    pages: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    for term, entries in field.entries.items():
        pages[term[:_PREFIX]][term] = entries
    for prefix, page in pages.items():
        starts = array("I", accumulate(map(len, page.values()), initial=0))
        yield (
            name,
            prefix,
            f" {' '.join(page)} ",
            starts,
            array("I", list(chain.from_iterable(page.values()))),
        )


class Corpus:
    """All repositories share one set of term statistics, so that their scores are comparable."""

    def __init__(self, repos: Sequence[Postings], wanted: Collection[str]) -> None:
        self.fields = {name: Field() for name in _FIELDS}
        #: Both are in the order of the documents in the fields.
        self.places: list[Place] = []
        self.roles: list[Role] = []
        #: The numbers of the documents that are translations.
        self.translations: list[int] = []
        self._commits_from: list[tuple[int, Postings]] = []
        self._repos = {postings.index.name: postings for postings in repos}
        self._files: dict[Place, File] = {}
        for repo, postings in self._repos.items():
            paths, roles, translations = postings.files()
            self.translations += [len(self.places) + number for number in translations]
            self.places += zip(repeat(repo), paths)
            self.roles += roles
            self._commits_from.append((len(self.fields["subjects"].lengths), postings))
            for name, field in self.fields.items():
                postings.add_to(field, name, wanted)
        self.numbers = dict(zip(self.places, range(len(self.places)), strict=True))

    def role(self, place: Place) -> Role:
        return self.roles[self.numbers[place]]

    def having(self, role: Role) -> list[int]:
        """The numbers of the documents with this role."""
        return [number for number, own in enumerate(self.roles) if own == role]

    @cached_property
    def modules(self) -> ModulePaths:
        return ModulePaths(self.places)

    def commit(self, document: int) -> Commit | None:
        """The commit with this number in the field `subjects`. None for a bulk edit."""
        first, postings = self._commits_from[bisect(self._commits_from, document, key=itemgetter(0)) - 1]
        return postings.commit(document - first)

    def commits_of(self, place: Place) -> list[Commit]:
        return self._repos[place[0]].commits_of(place[1])

    def churn(self, place: Place) -> float:
        return self._repos[place[0]].churn(place[1])

    def file(self, place: Place) -> File:
        if place not in self._files:
            self._files[place] = self._repos[place[0]].file(place[1])
        return self._files[place]

    def passages(self, place: Place) -> Iterator[tuple[str, str]]:
        return self._repos[place[0]].passages(self.file(place))

    def text_for(self, wanted: Collection[str]) -> Field:
        """The field `text`, for other terms than the ticket's."""
        field = Field()
        for postings in self._repos.values():
            postings.add_to(field, "text", wanted)
        return field
