"""`memory/` and `wiki/` of one commit in SQLite. It is a cache: no answer depends on how it was built."""

import gc
import json
import sqlite3
import weakref
from array import array
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from functools import lru_cache, partial
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, get_args, overload

from orchestrator.base.errors import OrchestratorError
from orchestrator.memory import catalogue_tables, entries
from orchestrator.memory.catalogue_tables import DEMANDS, MEMORIES, PASSAGES, RECALLABLE, Change, Mark
from orchestrator.memory.entries import Entry, Passage
from orchestrator.memory.memory_file import Memory, Status
from orchestrator.store import databases, memory_paths
from orchestrator.store.objects import Objects
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.version import __version__

if TYPE_CHECKING:
    from orchestrator.documents.wiki_page import WikiPage
    from orchestrator.memory.closed_demands import ClosedDemand


K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_DATABASES = 8
#: Every process applies the newest changes again, until a new copy of the database would cost less.
_BYTES_PER_CHANGE, _MOST_CHANGES = 1 << 20, 32
#: Fewer files are read in the time that another process takes to start.
_FILES_FOR_A_BUILDER = 1500
#: Bounds on the search for a memory's twin: the postings that are read, and the memories that are compared.
_MOST_READ, _MOST_ALIKE = 600, 6
#: The cache of one kind of value is emptied when it grows past this.
_MOST_KEPT = 20_000
#: The same for the texts of whole lists, each of which can take megabytes.
_MOST_LISTS_KEPT = 4


class RowCache:
    """The decoded rows of a stored database. That never changes, so nothing needs invalidating.

    Threads share it with no lock: at worst two of them read the same row. Values must not be changed.
    """

    def __init__(self) -> None:
        self._kinds: dict[str, dict[Any, Any]] = {}

    def get(
        self, kind: str, keys: Collection[K], read: Callable[[list[K]], Iterable[tuple[K, V]]], most: int = 0
    ) -> dict[K, V]:
        """The value of each key that has one. `read` is called with the keys that are not cached."""
        kept = self._kinds.get(kind)
        if kept is None or len(kept) > (most or _MOST_KEPT):
            kept = self._kinds[kind] = {}
        if missing := [key for key in keys if key not in kept]:
            kept.update(read(missing))
        return {key: kept[key] for key in keys if key in kept}


@lru_cache(maxsize=_DATABASES)
def _row_cache(stored: databases.Stored) -> RowCache:
    return RowCache()


_BY_NUMBER = "json_each(?) CROSS JOIN entries ON number = value"
_NEWEST = "moment DESC, id, path"
_LISTED = "(SELECT value FROM json_each(?))"
_NUMBERS_AT = "SELECT number FROM json_each(?) CROSS JOIN entries ON entries.path = value"
_SINCE = f"""number IN (
    SELECT number FROM entries WHERE is_memory AND moment >= ?
    UNION ALL SELECT number FROM entries WHERE demand != '' AND demand IN {_LISTED}
    UNION ALL {_NUMBERS_AT}
)"""
_MARKED = """number IN (
    SELECT number FROM entries INDEXED BY entries_marked WHERE marks != '' AND marks IN (
        SELECT name FROM totals CROSS JOIN json_each(?) WHERE topic = 'marks' AND instr(name, value)
    )
)"""


class Total(NamedTuple):
    items: int
    #: In bytes for files, and in terms for a corpus.
    size: int


class Candidate(NamedTuple):
    """An entry's terms, for ranking."""

    number: int
    id: str
    path: str
    title: list[str]
    body: list[str]


class _Postings(NamedTuple):
    """The entries that hold a term, and its BM25 score in each, as integers so that sums are exact."""

    numbers: Sequence[int]
    shares: Sequence[int]


class Place(NamedTuple):
    """What a `Selection` can be sorted by."""

    number: int
    path: str
    #: Its date, in seconds.
    moment: float
    demand: str


class Outline(NamedTuple):
    """A few fields of a memory, which are read much faster than all of them."""

    words_id: str
    path: str
    status: str
    pinned: bool


class Selection(Sequence[Memory]):
    """Some of the project's memories, newest first. Only those that are asked for are read."""

    def __init__(
        self,
        catalogue: "Catalogue",
        condition: str = "is_memory",
        values: tuple[object, ...] = (),
        order: "bool | Callable[[Place], Any]" = False,
    ) -> None:
        """`order` is whether the oldest comes first, or else a key."""
        self._catalogue, self._condition, self._values, self._order = catalogue, condition, values, order

    def with_status(self, *statuses: str) -> "Selection":
        # Most are active, and the `+` keeps SQLite from finding those by their status and then sorting them.
        return self._where(f"{'+' * ('active' in statuses)}status IN {_LISTED}", json.dumps(statuses))

    def of_kind(self, kind: str) -> "Selection":
        return self._where("kind = ?", kind)

    def for_repo(self, repo: str) -> "Selection":
        """A memory that is tied to no repository is for every one."""
        return self._where("(repos = '' OR instr(repos, ?))", f"/{repo}/")

    def marked(self, *marks: Mark) -> "Selection":
        """Those that have one of these fields."""
        return self._where(_MARKED, json.dumps(marks))

    def since(self, moment: float, demands: Collection[str], paths: Collection[str]) -> "Selection":
        """Those of this date or a later one, those of these demands, and those at these paths."""
        if not (demands or paths):
            return self._where("moment >= ?", moment)
        return self._where(_SINCE, moment, json.dumps(list(demands)), json.dumps(list(paths)))

    def at(self, paths: Iterable[str]) -> "Selection":
        return self._where(f"number IN ({_NUMBERS_AT})", json.dumps(list(paths)))

    def without(self, paths: Iterable[str]) -> "Selection":
        return self._where(f"number NOT IN ({_NUMBERS_AT})", json.dumps(list(paths)))

    def oldest_first(self) -> "Selection":
        return Selection(self._catalogue, self._condition, self._values, True)

    def sorted_by(self, key: Callable[[Place], Any]) -> "Selection":
        return Selection(self._catalogue, self._condition, self._values, key)

    def paths(self) -> set[str]:
        query = f"SELECT path FROM entries WHERE {self._condition}"
        return {path for (path,) in self._execute(query)}

    def containing(self, fragments: Sequence[str], limit: int) -> list[Memory]:
        """The first that hold every one of the casefolded fragments in their id and text."""
        query = (
            f"SELECT number, id || ' ' || json_extract(record, '$.text') FROM entries WHERE {self._condition}"
        )

        key = query, self._values

        def read(_: object) -> list[tuple[Any, list[tuple[int, str]]]]:
            rows = self._execute(f"{query} ORDER BY {_NEWEST}")
            return [(key, [(number, text.casefold()) for number, text in rows])]

        texts = self._catalogue._cache.get("texts", [key], read, _MOST_LISTS_KEPT)[key]
        longest = max(fragments, key=len)
        found = (n for n, text in texts if longest in text and all(part in text for part in fragments))
        return self._read(list(islice(found, limit)))

    def __len__(self) -> int:
        [(count,)] = self._catalogue._rows(
            f"SELECT count(*) FROM entries WHERE {self._condition}", *self._values
        )
        return int(count)

    def __iter__(self) -> Iterator[Memory]:
        return iter(self[:])

    @overload
    def __getitem__(self, index: int) -> Memory: ...
    @overload
    def __getitem__(self, index: slice) -> list[Memory]: ...
    def __getitem__(self, index: int | slice) -> Memory | list[Memory]:
        if isinstance(index, int):
            return self[: index + 1 or None][index]
        query = f"SELECT number, path, moment, demand FROM entries WHERE {self._condition} ORDER BY "
        query += "moment, id DESC, path DESC" if self._order is True else _NEWEST
        if callable(self._order):
            places = sorted(map(Place._make, self._execute(query)), key=self._order)
        else:
            is_from_start = (index.start or 0) >= 0 and (index.stop or 0) > 0 and not index.step
            places = list(islice(self._execute(query), index.stop if is_from_start else None))
        return self._read([place[0] for place in places[index]])

    def _execute(self, query: str) -> sqlite3.Cursor:
        return self._catalogue._database.execute(query, self._values)

    def _read(self, numbers: list[int]) -> list[Memory]:
        return [one for one in self._catalogue.numbered(numbers).values() if isinstance(one, Memory)]

    def _where(self, condition: str, *values: object) -> "Selection":
        both = f"{self._condition} AND {condition}"
        return Selection(self._catalogue, both, (*self._values, *values), self._order)


class Catalogue:
    """Threads can share it."""

    def __init__(self, database: sqlite3.Connection, cache: RowCache | None = None) -> None:
        self._database, self._cache = database, cache or RowCache()
        weakref.finalize(self, database.close)

    def memories(self, *statuses: str, kind: str | None = None) -> list[Memory]:
        """Those with one of `statuses`, by default any."""
        condition = f"is_memory AND status IN {_LISTED}" + (" AND kind = ?" if kind else "")
        return self._memories(condition, json.dumps(statuses or get_args(Status)), *filter(None, [kind]))

    def outlines(self) -> list[Outline]:
        """Of the memories that are not withdrawn, in the order of `memories`."""
        query = (
            "SELECT words_id, path, status, json_type(record, '$.pinned') IS 'true' FROM entries "
            "WHERE is_memory AND +status IN ('active', 'proposed') ORDER BY +id, +path"
        )
        return [Outline._make(row) for row in self._database.execute(query)]

    def marked(self, *marks: Mark) -> list[Memory]:
        """The memories that have one of these fields."""
        return self._memories(f"+is_memory AND {_MARKED}", json.dumps(marks))

    def newest(self, statuses: Sequence[str]) -> Iterator[Memory]:
        """The memories with one of `statuses`, newest first, each decoded when it is asked for."""
        query = (
            "SELECT record FROM entries INDEXED BY entries_by_age WHERE is_memory "
            "AND status IN (SELECT value FROM json_each(?)) ORDER BY moment DESC, id, path"
        )
        return (Memory.unpacked(row[0]) for row in self._database.execute(query, (json.dumps(statuses),)))

    def judged(self) -> list[Memory]:
        """Those that were rated, or left beside a twin."""
        return self.marked("wrong", "helped", "undecided_twins")

    def with_refs(self, refs: Collection[str]) -> list[Memory]:
        paths = [ref if "/" in ref else memory_paths.memory_path(ref) for ref in refs]
        return self._memories("is_memory AND path IN (SELECT value FROM json_each(?))", json.dumps(paths))

    def alike(self, memory: Memory) -> list[Memory]:
        """The few active memories that share most of its rarest terms. The cost has a bound."""
        counts = self.frequencies(MEMORIES, set(chain(*entries.of_text(memory.text))))
        # It is itself the only holder of some.
        shared = sorted(
            (count, term) for term, count in counts.items() if count > (memory.status == "active")
        )
        read = accumulate(count for count, _ in shared)
        rarest = [
            term
            for at, ((_, term), total) in enumerate(zip(shared, read, strict=True))
            if at < 2 or total <= _MOST_READ
        ]
        found = self.numbered([one.number for one in self.candidates(MEMORIES, rarest, _MOST_ALIKE)])
        return [
            one
            for one in found.values()
            if isinstance(one, Memory) and one.path != memory.path and not one.remedy
        ]

    def recallable(self) -> list[Entry]:
        return self._entries("corpus IN (?, ?)", *RECALLABLE)

    def active(self, *marks: Mark) -> list[Memory]:
        """The project's active memories, and the facts that it inherits. `marks` is as in `marked`."""
        if marks:
            return self._memories(f"+corpus = ? AND {_MARKED}", MEMORIES, json.dumps(marks))
        return self._memories("corpus = ?", MEMORIES)

    def closed_demands(self, number: int | None = None) -> "list[ClosedDemand]":
        """All of them, or the one with this entry number."""
        from orchestrator.memory.closed_demands import ClosedDemand

        chosen = "? IS NULL" if number is None else "number = ?"
        query = f"SELECT record FROM entries WHERE corpus = ? AND {chosen} ORDER BY +id, +path"
        rows = self._database.execute(query, (DEMANDS, number))
        records = (json.loads(row[0]) for row in rows)
        return [ClosedDemand(**record | {"files": tuple(record["files"])}) for record in records]

    def wordings(self) -> dict[str, int]:
        """For each distinct recallable text, by its `words_id`, the number of one entry that has it."""
        query = (
            "SELECT words_id, number FROM entries WHERE corpus IN (?, ?) "
            "ORDER BY is_memory, +id DESC, +path DESC"
        )
        return dict(self._database.execute(query, RECALLABLE))

    def pinned(self) -> list[Memory]:
        return self._memories("pinned")

    def debts(self) -> list[Memory]:
        """The active debts, oldest first."""
        return sorted(self.memories("active", kind="debt"), key=lambda debt: debt.date)

    def branches(self) -> set[str]:
        """The branches that some active memory is limited to."""
        query = (
            "SELECT DISTINCT named.value FROM entries, json_each(record, '$.branches') AS named "
            f"WHERE corpus = ? AND {_MARKED}"
        )
        return {row[0] for row in self._rows(query, MEMORIES, '["branches"]')}

    def remedies(self) -> list[Memory]:
        """The learned commands, of any status."""
        return self.marked("remedy")

    def standing(self) -> list[Memory]:
        """The active how-tos, and people's instructions."""
        return self._memories("standing")

    def with_ids(self, ids: Collection[str]) -> list[Entry]:
        condition = "id IN (SELECT value FROM json_each(?)) AND corpus IS NOT ?"
        return self._entries(condition, json.dumps(list(ids)), DEMANDS)

    def numbered(self, numbers: Collection[int]) -> dict[int, Entry]:
        return self._cache.get("records", numbers, self._read_records)

    def citing(self, targets: Collection[str]) -> list[Entry]:
        """Entries that cite one of these `Citation.target` values, or a section or symbol of one."""
        return self._entries(
            "number IN (SELECT entry FROM json_each(?) JOIN citations"
            " ON target = value OR (target > value || '#' AND target < value || '$'))",
            json.dumps(list(targets)),
        )

    def anchored(self, places: Collection[str], most: int | None = None) -> list[Entry]:
        """Recallable entries about these places: `REPO:PATH`, a hash of code, or a path in a text.

        For each file, at most `most` entries with an explicit anchor and `most` with a mention are returned,
        lowest ids first.
        """
        condition = """number IN (
            SELECT entry FROM (
                SELECT entry, dense_rank() OVER (PARTITION BY file, is_given ORDER BY places.id) AS nth
                FROM json_each(?) JOIN places ON place = value
            ) WHERE nth <= coalesce(?, nth)
        )"""
        return self._entries(condition, json.dumps(list(places)), most)

    def wiki_pages(self, paths: Sequence[str] | None = None) -> "list[WikiPage]":
        """The pages at `paths`, or by default every well-formed page, sorted by path."""
        if paths is None:
            paths = [row[0] for row in self._rows("SELECT path FROM wiki ORDER BY path")]
        return list(self._cache.get("wiki", paths, self._read_wiki).values())

    def entity_names(self) -> dict[str, list[str]]:
        """The title and the aliases of each entity, by its path."""
        query = "SELECT path, entity_names FROM wiki WHERE entity_names IS NOT NULL"
        return {path: json.loads(names) for path, names in self._rows(query)}

    def problems(self) -> list[tuple[str, str]]:
        """The path of each malformed file, and what is wrong with it."""
        query = "SELECT path, problem FROM files WHERE problem != '' ORDER BY path"
        return list(self._rows(query))

    def sizes(self, folder: str) -> dict[str, int]:
        """The size of each file below a folder, by path."""
        query = "SELECT path, size FROM files WHERE path > ?1 || '/' AND path < ?1 || '0' ORDER BY path"
        return dict(self._database.execute(query, (folder,)))

    def totals(self, topic: str) -> dict[str, Total]:
        """Counts and sizes by name. `topic` is `area` (files), `corpus` or `title`."""
        query = "SELECT name, count, size FROM totals WHERE topic = ? AND count ORDER BY name"
        return {name: Total(items, size) for name, items, size in self._rows(query, topic)}

    def frequencies(self, corpus: str, terms: Collection[str]) -> dict[str, int]:
        """How many entries hold each of the terms that occur at all."""
        return self._cache.get(f"{corpus} frequencies", terms, partial(self._read_frequencies, corpus))

    def candidates(self, corpus: str, terms: Sequence[str], limit: int) -> list[Candidate]:
        """The entries that match any of the terms best, by plain BM25."""
        scores: dict[int, int] = {}
        postings = self._cache.get(f"{corpus} postings", terms, partial(self._read_postings, corpus))
        for numbers, shares in postings.values():
            for number, share in zip(numbers, shares, strict=True):
                scores[number] = scores.get(number, 0) + share
        found = self._cache.get("candidates", self._highest(scores, limit), self._read_candidates)
        ranked = sorted(found.values(), key=lambda one: (-scores[one.number], one.id, one.path, one.number))
        return ranked[:limit]

    def _highest(self, scores: dict[int, int], limit: int) -> list[int]:
        """The numbers of the `limit` best entries, and perhaps a few that tie with the last.

        A large tie is broken by id, since entry numbers vary between builds.
        """
        if len(scores) <= limit:
            return list(scores)
        least = sorted(scores.values())[-limit]
        above = [number for number, score in scores.items() if score > least]
        tied = [number for number, score in scores.items() if score == least]
        if len(tied) > limit:
            query = f"SELECT number FROM {_BY_NUMBER} ORDER BY entries.id, entries.path, number LIMIT ?"
            tied = [row[0] for row in self._database.execute(query, (json.dumps(tied), limit - len(above)))]
        return above + tied

    def _read_postings(self, corpus: str, terms: list[str]) -> Iterator[tuple[str, _Postings]]:
        # The matches are aggregated into one row: fetching row by row makes threads contend for the GIL.
        query = f"""
            WITH scored AS MATERIALIZED (
                SELECT rowid AS number, CAST(bm25({corpus}, 2, 1) * -1e12 AS INTEGER) AS share
                FROM {corpus} WHERE {corpus} MATCH ?
            )
            SELECT json_group_array(number), json_group_array(share) FROM scored
        """
        for term in terms:
            numbers, shares = self._database.execute(query, (f'"{term}"',)).fetchone()
            yield term, _Postings(array("q", json.loads(numbers)), array("q", json.loads(shares)))

    def _read_candidates(self, numbers: list[int]) -> Iterator[tuple[int, Candidate]]:
        query = f"SELECT number, entries.id, entries.path, title, body FROM {_BY_NUMBER}"
        for number, entry_id, path, title, body in self._database.execute(query, (json.dumps(numbers),)):
            yield number, Candidate(number, entry_id, path, title.split(), body.split())

    def _read_records(self, numbers: list[int]) -> Iterator[tuple[int, Entry]]:
        rows = self._database.execute(
            f"SELECT number, corpus, record FROM {_BY_NUMBER}", (json.dumps(numbers),)
        )
        return ((number, _decoded(*row)) for number, *row in rows)

    def _read_wiki(self, paths: list[str]) -> "Iterator[tuple[str, WikiPage]]":
        from orchestrator.documents.wiki_page import WikiPage

        query = "SELECT wiki.path, record FROM json_each(?) CROSS JOIN wiki ON wiki.path = value"
        rows = self._database.execute(query, (json.dumps(paths),))
        return ((path, WikiPage.unpacked(stored)) for path, stored in rows)

    def _read_frequencies(self, corpus: str, terms: list[str]) -> Iterator[tuple[str, int]]:
        query = f"SELECT term, doc FROM json_each(?) CROSS JOIN {corpus}_vocabulary ON term = value"
        return self._database.execute(query, (json.dumps(terms),))

    def _rows(self, query: str, *values: object) -> list[Any]:
        """A query's rows, cached. For the small queries that every search makes."""

        def read(_: object) -> list[tuple[tuple[object, ...], list[Any]]]:
            return [(values, self._database.execute(query, values).fetchall())]

        return self._cache.get(query, [values], read)[values]

    def _entries(self, condition: str, *values: object) -> list[Entry]:
        query = f"SELECT corpus, record FROM entries WHERE {condition} ORDER BY +id, +path, +number"
        return [_decoded(*row) for row in self._database.execute(query, values)]

    def _memories(self, condition: str, *values: object) -> list[Memory]:
        return [entry for entry in self._entries(condition, *values) if isinstance(entry, Memory)]


def _decoded(corpus: str | None, record: str) -> Entry:
    return (Passage if corpus == PASSAGES else Memory).unpacked(record)


def open_catalogue(snapshot: Snapshot, cache: Path) -> Catalogue:
    """The catalogue of `snapshot`: from the cache, or built by applying a diff to a cached one."""
    folder = _folder_in(cache)
    tree = "_".join(snapshot.folders("").get(name, "") for name in catalogue_tables.FOLDERS)
    if found := _cached(snapshot, folder, tree):
        return found
    # A writer does not wait, since the builder may need the writers' lock to repair the repository's cache.
    with nullcontext() if isinstance(snapshot, Draft) else databases.building(folder):
        if found := _cached(snapshot, folder, tree):
            return found
        database = _built(snapshot, folder)
        databases.store(folder, tree, database, snapshot)
        return Catalogue(database)


def build_during(work: Callable[[], object], snapshot: Snapshot, cache: Path) -> None:
    """If a large catalogue must be built from nothing, have another process do that while `work` runs here.

    Otherwise `work` is not called. If that process fails or starts late, `open_catalogue` builds as usual.
    """
    folder = _folder_in(cache)
    if databases.keys(folder) or isinstance(snapshot, Draft) or snapshot.migration:
        return
    from orchestrator.base.worker_pool import Pool, cores

    files = catalogue_tables.changes(snapshot, [None] * len(catalogue_tables.FOLDERS))
    if cores() > 1 and next(islice(files, _FILES_FOR_A_BUILDER, None), None):
        place = str(snapshot.git_dir), snapshot.commit, str(cache)
        with suppress(OSError), Pool(f"import {__name__}; {__name__}._build_at(*{place!a})").starting(1):
            work()
            # The builder holds the lock until it has stored the catalogue.
            with databases.building(folder):
                pass


def _build_at(git_dir: str, commit: str, cache: str) -> None:
    from orchestrator.base import worker_pool

    gc.disable()
    worker_pool.end_with_parent()
    # Whoever started this process meets the same fault, and repairs or reports it.
    with suppress(OrchestratorError, OSError):
        open_catalogue(Snapshot(Objects(Path(git_dir)), commit, git_dir, as_stored=True), Path(cache))


def never_reworded(snapshot: Snapshot, cache: Path) -> set[str]:
    """The memories that a cached catalogue shows to be at the path that their text gives. None is built."""
    query = "SELECT path, id FROM entries WHERE is_memory AND id = words_id"
    for stored, since in _earlier(snapshot, _folder_in(cache)):
        with suppress(sqlite3.OperationalError), closing(stored.connect()) as database:
            then = {path for path, name in database.execute(query) if path == memory_paths.memory_path(name)}
            return then - {path for path, _ in catalogue_tables.changes(snapshot, since)}
    return set()


def _folder_in(cache: Path) -> Path:
    return cache / f"memories-{__version__}-{catalogue_tables.VERSION}"


def _cached(snapshot: Snapshot, folder: Path, tree: str) -> Catalogue | None:
    """The stored catalogue of `tree`, or else the newest one with a few changes that stay in memory."""
    # Another process may delete a file at any moment until it is open.
    with suppress(sqlite3.OperationalError):
        if stored := databases.find(folder, tree):
            return Catalogue(stored.connect(), _row_cache(stored))
        for stored, since in islice(_earlier(snapshot, folder), 1):
            holder = _changed(stored, tree)
            if not holder and (few := _few_changes(snapshot, stored, since)):
                catalogue = Catalogue(database := stored.private_copy())
                catalogue_tables.update(database, snapshot, few)
                holder.append(catalogue)
            return holder[0] if holder else None
    return None


@lru_cache(maxsize=_DATABASES)
def _changed(stored: databases.Stored, tree: str) -> list[Catalogue]:
    """Where a process keeps `stored` once it has changed it to `tree`."""
    return []


def _few_changes(snapshot: Snapshot, stored: databases.Stored, since: Sequence[str | None]) -> list[Change]:
    """Empty if there are many, or if one is to a document, which is slow to read."""
    from orchestrator.memory import closed_demands

    most = min(stored.size // _BYTES_PER_CHANGE, _MOST_CHANGES)
    first = list(islice(catalogue_tables.changes(snapshot, since), most + 1))
    are_small = (memory_paths.may_hold_memories(path) or closed_demands.is_record(path) for path, _ in first)
    return first if len(first) <= most and all(are_small) else []


def _earlier(snapshot: Snapshot, folder: Path) -> Iterator[tuple[databases.Stored, list[str | None]]]:
    """The stored catalogues that a diff can start from, newest first, each with its tree ids."""
    for key in databases.keys(folder):
        since = [part or None for part in key.split("_")]
        is_known = len(since) == len(catalogue_tables.FOLDERS) and all(
            map(snapshot.knows, filter(None, since))
        )
        if is_known and (stored := databases.find(folder, key)):
            yield stored, since


def _built(snapshot: Snapshot, folder: Path) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:", check_same_thread=False, cached_statements=0)
    for stored, since in _earlier(snapshot, folder):
        try:
            with closing(stored.connect()) as earlier:
                earlier.backup(database)
        except sqlite3.OperationalError:
            continue
        catalogue_tables.update(database, snapshot, list(catalogue_tables.changes(snapshot, since)))
        break
    else:
        catalogue_tables.create(database, snapshot)
    database.commit()
    return database
