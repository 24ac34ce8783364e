"""Rank by words. FTS5 picks candidates, and BM25F over title and body orders them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.memory import entries
from orchestrator.memory.catalogue import Candidate, Catalogue, Total
from orchestrator.memory.catalogue_tables import DEMANDS, MEMORIES, PASSAGES, PROPOSALS, RECALLABLE
from orchestrator.memory.entries import Entry
from orchestrator.memory.memory_file import Memory
from orchestrator.search.bm25 import damping, idf, saturated
from orchestrator.search.memories.chance import Chance
from orchestrator.text.terms import EVERYDAY, terms

if TYPE_CHECKING:
    from orchestrator.memory.closed_demands import ClosedDemand

#: Added to both margins for a passage, which takes the room of several memories and was not written for
#: agents.
_PASSAGE_MARGIN = 1.0
#: A memory this far above the floor is recalled even if it is about code outside the likely files.
_STRIKING_MARGIN = 8.0

#: A ticket says what it is about long before this. The rest is logs.
_READ_CHARACTERS = 20_000
_QUERY_TERMS = 300
#: Bounds on the work of finding candidates: the best terms are taken until one is reached.
_SOUGHT_TERMS, _SOUGHT_ENTRIES = 48, 40_000
#: A text that is nearly the same shares some of the rarest terms, so far fewer entries need reading.
_NEAREST_ENTRIES = 3000
_CANDIDATES = 120
_SATURATION = 2.0
_LENGTH_EFFECT = 0.75
_QUERY_TITLE_WEIGHT = 4
_QUERY_SATURATION = 30
_EVERYDAY_WEIGHT = 0.5
_ENTRY_TITLE_WEIGHT = 2


class Scored(NamedTuple):
    entry: Entry
    score: float
    #: Whether it shares more words with the query than chance would give.
    is_related: bool
    #: Whether it shares far more.
    is_striking: bool


class _Query:
    def __init__(
        self, catalogue: Catalogue, corpora: Sequence[str], text: str, unstored: Sequence[Entry]
    ) -> None:
        """The `corpora` are ranked as one, with the `unstored` memories under numbers below zero."""
        self._catalogue, self._corpora = catalogue, corpora
        self._own_memories = {-number: memory for number, memory in enumerate(unstored, 1)}
        self._own = own = [
            Candidate(n, m.id, m.path, *entries.of_entry(m)) for n, m in self._own_memories.items()
        ]
        self.title, body = entries.of_query(text[:_READ_CHARACTERS])
        counts = dict(Counter(self.title * _QUERY_TITLE_WEIGHT + body).most_common(_QUERY_TERMS))
        self.terms = list(counts)
        stored, stored_titles = (_summed(catalogue, topic, corpora) for topic in ("corpus", "title"))
        self.entries = stored.items + len(own)
        titles = stored_titles.size + sum(len(c.title) for c in own)
        wholes = stored.size + sum(len(c.title) + len(c.body) for c in own)
        self._usual_title, self._usual_whole = (max(1, n) / max(1, self.entries) for n in (titles, wholes))
        self.frequencies: Counter[str] = Counter()
        for corpus in corpora:
            self.frequencies.update(catalogue.frequencies(corpus, counts))
        self.frequencies.update(term for c in own for term in counts.keys() & {*c.title, *c.body})
        self._weights = {
            term: saturated(count, _QUERY_SATURATION) * self._rarity(term)
            for term, count in counts.items()
            if self.frequencies[term]
        }

    def _rarity(self, term: str) -> float:
        rarity = idf(self.frequencies[term], self.entries)
        return rarity * _EVERYDAY_WEIGHT if term in EVERYDAY else rarity

    def _sought(self, most_read: int) -> list[str]:
        chosen: list[str] = []
        entries = 0
        for term in sorted(self._weights, key=lambda term: (-self._weights[term], term))[:_SOUGHT_TERMS]:
            entries += self.frequencies[term]
            if entries > most_read and len(chosen) > 1:
                break
            chosen.append(term)
        return chosen

    def _score(self, candidate: Candidate) -> float:
        per_title_use = _ENTRY_TITLE_WEIGHT / damping(
            len(candidate.title) / self._usual_title, _LENGTH_EFFECT
        )
        length = len(candidate.title) + len(candidate.body)
        per_body_use = 1 / damping(length / self._usual_whole, _LENGTH_EFFECT)
        uses: dict[str, float] = {}
        for field, per_use in ((candidate.title, per_title_use), (candidate.body, per_body_use)):
            for term in filter(self._weights.__contains__, field):
                uses[term] = uses.get(term, 0) + per_use
        # Unlike `sum`, `fsum` gives the same result in any order and in every version of Python.
        return math.fsum([self._weights[term] * saturated(used, _SATURATION) for term, used in uses.items()])

    def best(self, limit: int, most_read: int = _SOUGHT_ENTRIES) -> list[tuple[float, Candidate]]:
        sought, most = self._sought(most_read), max(_CANDIDATES, limit)
        stored = (self._catalogue.candidates(corpus, sought, most) for corpus in self._corpora)
        scores = [(score, found) for found in chain(self._own, *stored) if (score := self._score(found))]
        return sorted(scores, key=lambda pair: (-round(pair[0], 9), pair[1].id))[:limit]

    def entries_of(self, best: Sequence[tuple[float, Candidate]]) -> list[Entry]:
        numbers = [found.number for _, found in best]
        known = self._own_memories | self._catalogue.numbered(numbers)
        return [known[number] for number in numbers]

    def floor(self, commonplace: str = "") -> Chance:
        idle = set(terms(commonplace))
        return Chance(set(self.title) - idle, set(self.terms) - idle, self.frequencies, self.entries)


def _summed(catalogue: Catalogue, topic: str, corpora: Sequence[str]) -> Total:
    totals = [total for corpus, total in catalogue.totals(topic).items() if corpus in corpora]
    return Total(sum(total.items for total in totals), sum(total.size for total in totals))


def scored(
    catalogue: Catalogue,
    text: str,
    limit: int,
    corpus: str = MEMORIES,
    *,
    commonplace: str = "",
    own: Sequence[Entry] = (),
    with_proposals: bool = False,
) -> list[Scored]:
    """Entries that share a word with `text`, best first, each judged against the relevance floor.

    The words of `commonplace` do not count towards the floor.
    """
    corpora = [corpus, PROPOSALS] if with_proposals else [corpus]
    query = _Query(catalogue, corpora, text, own if corpus == MEMORIES else ())
    best, floor = query.best(limit), query.floor(commonplace)
    margin = _PASSAGE_MARGIN if corpus == PASSAGES else 0
    excesses = (floor.excess(found.title + found.body) for _, found in best)
    return [
        Scored(entry, score, excess >= margin, excess >= _STRIKING_MARGIN)
        for entry, (score, _), excess in zip(query.entries_of(best), best, excesses, strict=True)
    ]


def related_demands(catalogue: Catalogue, text: str, limit: int) -> "Iterator[tuple[ClosedDemand, float]]":
    """The closed demands whose titles are above the relevance floor for `text`, best first, and how far."""
    query = _Query(catalogue, [DEMANDS], text, ())
    floor = query.floor()
    for _, found in query.best(limit):
        if (excess := floor.excess(found.title + found.body)) >= 0:
            yield from ((closed, excess) for closed in catalogue.closed_demands(found.number))


def closest(
    catalogue: Catalogue,
    text: str,
    limit: int,
    corpora: Sequence[str] = (MEMORIES,),
    own: Sequence[Entry] = (),
) -> list[Entry]:
    """The entries that are worded most like `text`, at a cost that does not grow with the project."""
    query = _Query(catalogue, corpora, text, own)
    return query.entries_of(query.best(limit, _NEAREST_ENTRIES))


def nearest(catalogue: Catalogue, text: str, limit: int) -> list[Memory]:
    return [one for one in closest(catalogue, text, limit) if isinstance(one, Memory)]


class WordRetriever:
    """The retriever that needs no model."""

    name = "words"

    def rank(self, projection: Catalogue, own: Sequence[Entry], text: str, limit: int) -> list[Entry]:
        query = _Query(projection, RECALLABLE, text, own)
        return query.entries_of(query.best(limit))
