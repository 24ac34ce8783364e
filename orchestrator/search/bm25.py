"""BM25: its arithmetic, which files and memories share, and an inverted index of one field."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from math import log

_SATURATION = 1.2
#: An entry is one number, `document * _STRIDE + count`, so that a list of them is quick to build and store.
_STRIDE = 64


def idf(holders: int, documents: int) -> float:
    """The inverse document frequency of a term that `holders` of the `documents` have."""
    return log((documents + 1) / (holders + 0.5))


def damping(relative_length: float, length_effect: float) -> float:
    """BM25's length normalisation: the divisor of a term's count. `length_effect` is BM25's `b`."""
    return 1 - length_effect + length_effect * relative_length


def saturated(uses: float, half: float) -> float:
    """BM25's term frequency saturation: it rises from 0 towards 1, and is 0.5 at `half` uses."""
    return uses / (uses + half)


def best_first(scores: Sequence[float]) -> list[int]:
    """The documents that have a score. Of equal ones, the earlier comes first."""
    return sorted(compress(range(len(scores)), scores), key=scores.__getitem__, reverse=True)


class Field:
    """One field of numbered documents."""

    def __init__(self) -> None:
        self.lengths: list[int] = []
        #: For each term, an entry for each document that holds it, in order.
        self.entries: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, length: int, groups: Iterable[tuple[int, Iterable[str]]]) -> None:
        """Add a document, given its distinct terms in groups that occur equally often, under 64 times."""
        entries, start = self.entries, len(self.lengths) * _STRIDE
        self.lengths.append(length)
        for count, group in groups:
            entry = start + count
            for term in group:
                entries[term].append(entry)

    def add_short(self, distinct: Sequence[str]) -> None:
        """Add a document in which repeats do not count."""
        self.add(len(distinct), [(1, distinct)])

    def extend(self, lengths: Sequence[int], entries: Mapping[str, Sequence[int]]) -> None:
        """Add the documents of another field."""
        start = len(self.lengths) * _STRIDE
        self.lengths += lengths
        for term, own in entries.items():
            self.entries[term] += [start + entry for entry in own] if start else own

    def holds(self, document: int, term: str) -> bool:
        entries = self.entries.get(term, ())
        at = bisect_left(entries, document * _STRIDE)
        return at < len(entries) and entries[at] // _STRIDE == document

    def holders(self, wanted: Iterable[str]) -> set[int]:
        """The documents with all of these terms. Empty if there are no terms."""
        each = [{entry // _STRIDE for entry in self.entries.get(term, ())} for term in wanted]
        return set.intersection(*each) if each else set()

    def rarity(self, term: str) -> float:
        """The inverse document frequency: 1 for a term of at most one document, near 0 for one of all."""
        total, holders = len(self.lengths), max(1, len(self.entries.get(term, ())))
        return idf(holders, total) / idf(1, total) if total > 1 else 1.0

    def worth(self, weights: Mapping[str, float]) -> dict[str, float]:
        return {term: weight * self.rarity(term) for term, weight in weights.items()}

    def scores(self, worth: Mapping[str, float], length_effect: float) -> list[float]:
        """The BM25 score of each document. Sums follow the order of `worth`, so no hash seed changes them."""
        filled = len(self.lengths) - self.lengths.count(0)
        per_term = filled / max(sum(self.lengths), 1)
        by_length = {n: _SATURATION * damping(n * per_term, length_effect) for n in set(self.lengths)}
        halves = list(map(by_length.__getitem__, self.lengths))
        scores = [0.0] * len(halves)
        for term, value in worth.items():
            for entry in self.entries.get(term, ()):
                document, uses = entry // _STRIDE, entry % _STRIDE
                # `saturated`, without the call, which would take a third of the time.
                scores[document] += value * (uses / (uses + halves[document]))
        return scores
