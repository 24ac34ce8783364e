"""What waits for a judgement. Commands, pages, the status, the digest and orders all read this queue."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from orchestrator.api.curation import stale_memories
from orchestrator.api.memories.memory_views import with_look_alikes
from orchestrator.memory import deliveries, proposal_file, wiki_sources
from orchestrator.memory.catalogue import Selection
from orchestrator.memory.memory_file import HOWTO, Memory
from orchestrator.memory.proposal_file import Proposal
from orchestrator.memory.revision import Revision
from orchestrator.search.memories import by_words, twins
from orchestrator.store import databases, memory_paths
from orchestrator.version import __version__

if TYPE_CHECKING:
    from orchestrator.api.curation.verdicts import Subject

Reason = Literal["proposed", "wrong", "stale", "twin"]

#: With more changed files than this, a full rebuild is quicker than an update.
_MOST_CHANGES = 100
_NEIGHBOURS = 30
#: From this many memories on, a search for their twins costs more than the cache.
_WORTH_CACHING = 500


class QueueEntry(NamedTuple):
    ref: str
    reason: Reason
    subject: "Subject"
    stale_reason: str = ""
    twin: Memory | None = None


@dataclass(frozen=True)
class ReviewCounts:
    """Each item that waits is in one of these."""

    proposed: int
    stale: int
    twins: int
    #: Rated as wrong.
    wrong: int


class ReviewQueue:
    """One commit's memories by path, with their staleness and twins. Threads can share it.

    It can be updated from that of an `earlier` commit, so that a write does not force them to be read again.
    """

    #: Whether `stale` must also know of the memories that cannot wait.
    _KNOWS_ALL_STALE = False

    def __init__(
        self,
        revision: Revision,
        earlier: "ReviewQueue | None" = None,
        *,
        only_waiting: bool = False,
        used: Counter[str] | None = None,
    ) -> None:
        """With `only_waiting`, it reads only the memories that may wait, and knows nothing of the others."""
        snapshot = self._snapshot = revision.snapshot
        self._catalogue = revision.catalogue
        if used is not None:
            self.used = used
        self._tree = snapshot.oid(memory_paths.FOLDER)
        self._by_path: dict[str, Memory]
        self._twins: dict[str, str]
        self._staleness: stale_memories.Staleness | None = None
        is_large = (len(self.used) if only_waiting else len(Selection(self._catalogue))) >= _WORTH_CACHING
        if earlier and (changed := _changed(revision, earlier._tree)) is not None:
            self._update(earlier, changed)
        elif is_large:
            self._read_with_cache(revision)
        else:
            self._read(self._at_stake() if only_waiting else self._catalogue.memories())
        if earlier or is_large or self._KNOWS_ALL_STALE:
            self._staleness = stale_memories.of_all(revision, earlier._staleness if earlier else None)
            self.stale = self._staleness.reasons
            unread = self.stale.keys() - self._by_path.keys()
            due = [path for path in unread if not only_waiting or self.used[path] or self.used[_stem(path)]]
            self._by_path |= {memory.path: memory for memory in self._catalogue.with_refs(due)}
        else:
            self.stale = stale_memories.among(revision, [*self._by_path.values()])
        changes = sorted(proposal_file.load_all(snapshot), key=lambda one: (one.date, one.ref))
        self._others = [QueueEntry(change.path, "proposed", change) for change in changes]
        for page in revision.catalogue.wiki_pages():
            if (not only_waiting or self.used[page.path]) and (
                stale := wiki_sources.stale_reason(revision, page)
            ):
                self._others.append(QueueEntry(page.path, "stale", page, stale))

    @cached_property
    def used(self) -> Counter[str]:
        """For each reference, how many demands were given it."""
        return deliveries.counts(self._snapshot)

    @cached_property
    def waiting(self) -> list[QueueEntry]:
        """What asks for a person: the most delivered first, and then by reason.

        Within a reason, proposed changes and stale pages come first, and then the newest memory.
        """
        return [one for one in self._ordered if self._asks_for_a_person(one)]

    @cached_property
    def dormant(self) -> list[QueueEntry]:
        """What is stale or has a twin, but was never delivered. It starts to wait when it is."""
        return [one for one in self._ordered if not self._asks_for_a_person(one)]

    @cached_property
    def _ordered(self) -> list[QueueEntry]:
        known = self._by_path.values()
        due = [(one, why) for one in known if not one.is_withdrawn and (why := self._reason(one))]
        due.sort(key=lambda pair: (pair[0].status != "proposed", pair[0].id, pair[0].path))
        due.sort(key=lambda pair: pair[0].date, reverse=True)
        entries = (
            QueueEntry(m.ref, why, m, self.stale.get(m.path, ""), self._known_twin(m)) for m, why in due
        )
        reasons = get_args(Reason)
        return sorted(
            [*self._others, *entries], key=lambda one: (-self._stake(one), reasons.index(one.reason))
        )

    def _stake(self, entry: QueueEntry) -> int:
        """How many demands were given it, its twin, or what it would replace or change."""
        subject, refs = entry.subject, [entry.ref]
        if isinstance(subject, Proposal):
            refs.append(subject.ref)
        elif isinstance(subject, Memory) and subject.status == "proposed":
            refs += subject.supersedes
        elif entry.twin and entry.reason == "twin":
            refs.append(entry.twin.ref)
        return max([self.used.get(ref, 0) for ref in refs])

    def _asks_for_a_person(self, entry: QueueEntry) -> bool:
        """Whoever rated a memory has had it, and the next package holds what is pinned or standing."""
        if entry.reason in ("proposed", "wrong") or self._stake(entry):
            return True
        subject = entry.subject
        if not isinstance(subject, Memory):
            return False
        pair = filter(None, (subject, entry.twin if entry.reason == "twin" else None))
        return bool(self._undecided(subject)) or any(m.pinned or m.is_standing or m.helped for m in pair)

    def _at_stake(self) -> list[Memory]:
        """The memories that may wait, with those that could be their twins."""
        stored = self._catalogue
        found = [*stored.with_refs(self.used), *stored.judged(), *stored.pinned(), *stored.standing()]
        found += stored.with_refs([name for memory in found for name in memory.undecided_twins])
        active = {m.path: m for m in found if m.status == "active" and memory_paths.is_memory(m.path)}
        return [*active.values(), *with_look_alikes(stored, [*active.values()]), *stored.memories("proposed")]

    @cached_property
    def counts(self) -> ReviewCounts:
        reasons = Counter(one.reason for one in self.waiting)
        return ReviewCounts(reasons["proposed"], reasons["stale"], reasons["twin"], reasons["wrong"])

    def _reason(self, memory: Memory) -> Reason | None:
        is_judged = memory.is_accepted or memory.curated_in or memory.wrong
        if memory.status == "proposed" or (memory.kind == HOWTO and not is_judged):
            return "proposed"
        if memory.wrong:
            return "wrong"
        return "stale" if memory.path in self.stale else "twin" if self._known_twin(memory) else None

    def _read(self, memories: Sequence[Memory]) -> None:
        self._by_path = {memory.path: memory for memory in memories}
        self._twins = {new.path: old.path for new, old in _pairs(self._by_path.values())}

    def _read_with_cache(self, revision: Revision) -> None:
        """Read only the memories that may be due. Twins take long to find, so their pairs are kept."""
        stored, folder = self._catalogue, revision.cache / f"twins-{__version__}"
        self._by_path = {}
        for key in databases.keys(folder):
            if (changed := _changed(revision, key)) is not None and (
                kept := databases.open_stored(folder, key)
            ):
                with closing(kept):
                    self._follow(
                        dict(kept.execute("SELECT * FROM twins")), changed, stored.with_refs(changed)
                    )
                break
        else:
            key, self._twins = "", {new.path: old.path for new, old in _pairs(stored.memories("active"))}
        if self._tree and key != self._tree:
            with closing(sqlite3.connect(":memory:")) as database:
                database.execute("CREATE TABLE twins (newer, older)")
                database.executemany("INSERT INTO twins VALUES (?, ?)", self._twins.items())
                databases.store(folder, self._tree, database, revision.snapshot)
        found = [
            *stored.with_refs({*self._twins, *self._twins.values()}),
            *stored.pinned(),
            *stored.standing(),
        ]
        found += [*stored.judged(), *stored.memories("proposed"), *stored.memories("active", kind=HOWTO)]
        self._by_path = {memory.path: memory for memory in found if memory_paths.is_memory(memory.path)}

    def _update(self, earlier: "ReviewQueue", changed: set[str]) -> None:
        arrived = self._catalogue.with_refs([*changed, *(self.used.keys() - earlier.used.keys())])
        arrived += self._catalogue.with_refs([name for one in arrived for name in one.undecided_twins])
        self._by_path = {path: memory for path, memory in earlier._by_path.items() if path not in changed}
        self._follow(earlier._twins, changed, arrived)

    def _follow(self, pairs: Mapping[str, str], changed: set[str], arrived: Sequence[Memory]) -> None:
        """Bring an earlier commit's pairs of twins up to date."""
        self._by_path |= {memory.path: memory for memory in arrived}
        # A memory that was read only as another's twin may come to wait, and its own twin was never sought.
        doubted = changed | {memory.path for memory in arrived}
        doubted |= {newer for newer, older in pairs.items() if older in changed}
        near = cache(self._near)
        doubted |= {one.path for memory in arrived for one in near(memory.path)}
        self._twins = {newer: older for newer, older in pairs.items() if newer not in doubted}
        for path in doubted:
            # Among very many that are alike, the nearest may all be newer.
            around = {one.path: one for one in (*near(path), self.get(pairs.get(path, ""))) if one}
            for new, old in _pairs(around.values()):
                if new.path == path:
                    self._twins[path], self._by_path[old.path] = old.path, old

    def _near(self, path: str) -> list[Memory]:
        """An active memory, with those that say nearly the same, which are known from then on."""
        memory = self.get(path)
        if memory is None or not _may_have_twin(memory):
            return []
        found = {
            one.path: one
            for one in (*by_words.nearest(self._catalogue, memory.text, _NEIGHBOURS), memory)
            if memory_paths.is_memory(one.path)
            and twins.overlap(memory.text, one.text) >= twins.LEAST_OVERLAP
        }
        self._by_path |= found
        return [*found.values()]

    def get(self, path: str) -> Memory | None:
        return self._by_path.get(path) or next(iter(self._catalogue.with_refs([path] * ("/" in path))), None)

    def with_ref(self, ref: str) -> Memory | None:
        return self.get(memory_paths.path_of_ref(ref))

    def twin(self, memory: Memory) -> Memory | None:
        """The closest older memory that says nearly the same, or one that a verdict left beside it."""
        pairs = _pairs(with_look_alikes(self._catalogue, [memory]) if _may_have_twin(memory) else ())
        return self._known_twin(memory) or next((old for new, old in pairs if new.path == memory.path), None)

    def _known_twin(self, memory: Memory) -> Memory | None:
        return self._undecided(memory) or self._by_path.get(self._twins.get(memory.path, ""))

    def _undecided(self, memory: Memory) -> Memory | None:
        if not memory.undecided_twins:
            return None
        others = (self.with_ref(ref) for ref in memory.undecided_twins)
        standing = (one for one in others if one and one.status == "active")
        return next((one for one in standing if memory.id not in one.distinct_from), None)


def _may_have_twin(memory: Memory) -> bool:
    """Remedies share the pattern of their sentence, and prune themselves."""
    return memory.status == "active" and not memory.remedy


def _pairs(memories: Iterable[Memory]) -> Iterator[tuple[Memory, Memory]]:
    return twins.twin_pairs([*filter(_may_have_twin, memories)], twins.LEAST_OVERLAP)


def _changed(revision: Revision, since: str | None) -> set[str] | None:
    """The memories that differ from the tree `since`. None if they are many, or cannot be known."""
    snapshot = revision.snapshot
    if since and not snapshot.knows(since):
        return None
    paths = (path for path, _ in snapshot.changes(memory_paths.FOLDER, since) if memory_paths.is_memory(path))
    first = set(islice(paths, _MOST_CHANGES + 1))
    return first if len(first) <= _MOST_CHANGES else None


def _stem(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".md")
