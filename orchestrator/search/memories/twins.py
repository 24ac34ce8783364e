"""Memories that say nearly the same. Both are kept, since one word can reverse a lesson."""

from collections.abc import Sequence
from functools import lru_cache

from orchestrator.memory.catalogue.queries import Catalogue
from orchestrator.memory.memory_file import Memory
from orchestrator.search.memories.by_words import WordRetriever
from orchestrator.text.terms import terms

#: The share of their terms that two texts have in common.
LEAST_OVERLAP = 0.6
_COMPARED = 8


def overlap(one: str, other: str) -> float:
    first, second = _distinct_terms(one), _distinct_terms(other)
    shared = len(first & second)
    return shared / max(1, len(first) + len(second) - shared)


@lru_cache(maxsize=4096)
def _distinct_terms(text: str) -> frozenset[str]:
    return frozenset(terms(text))


def among(memory: Memory, others: Sequence[Memory]) -> Memory | None:
    """The closest twin of `memory` among `others`, which may include itself."""
    # The passages of one document share its title, and its decision.
    others = [other for other in others if not (memory.section and other.path == memory.path)]
    overlaps = [(overlap(memory.text, other.text), other) for other in others if other.id != memory.id]
    share, closest = max(overlaps, key=lambda pair: pair[0], default=(0.0, None))
    return closest if share >= LEAST_OVERLAP else None


def find(catalogue: Catalogue, memory: Memory, own: Sequence[Memory] = ()) -> Memory | None:
    """Its closest twin among the recallable entries and `own`."""
    return among(memory, WordRetriever().rank(catalogue, own, memory.text, _COMPARED))
