"""All the twins among many memories, without comparing each with every other."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from orchestrator.memory.memory_file import Memory, chronologically
from orchestrator.text.terms import distinct_terms

#: The most memories that are compared for each term. Texts from one template would otherwise take quadratic
#: time.
_MOST_COMPARED = 20


def twin_pairs(memories: Sequence[Memory], least_overlap: float) -> Iterator[tuple[Memory, Memory]]:
    """Each memory that has an older twin, with the closest one, oldest first.

    Two sets that overlap enough share one of their rarest terms, so only those are looked up.
    """
    ordered = sorted(memories, key=lambda memory: (chronologically(memory), memory.id))
    words = [distinct_terms(memory.text) for memory in ordered]
    uses = Counter(chain.from_iterable(words))
    # A term's number is its place among the rarest.
    numbers = {term: at for at, term in enumerate(sorted(uses, key=lambda term: (uses[term], term)))}
    held = [{numbers[term] for term in own} for own in words]
    holders: dict[int, list[int]] = defaultdict(list)
    for at, (memory, own) in enumerate(zip(ordered, held, strict=True)):
        least_shared = math.floor(least_overlap * len(own))
        rarest = sorted(own)[: len(own) - least_shared + 1]
        overlaps = [
            (shared / (len(own) + len(held[other]) - shared), other)
            for other in set(chain.from_iterable(holders[term][-_MOST_COMPARED:] for term in rarest))
            if (shared := len(own & held[other])) >= least_shared
            and ordered[other].id not in memory.distinct_from
            and memory.id not in ordered[other].distinct_from
        ]
        overlap, closest = max(overlaps, default=(0.0, at))
        if overlap >= least_overlap:
            yield memory, ordered[closest]
        for term in rarest:
            holders[term].append(at)
