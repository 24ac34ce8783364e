"""The memories that are in every package of their repositories, whatever the demand says."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from orchestrator import limits
from orchestrator.memory import staleness
from orchestrator.memory.memory_file import HOWTO, INSTRUCTION, Memory, chronologically
from orchestrator.memory.revision import Revision
from orchestrator.search.memories.hits import Hit

#: How many of each kind are checked for staleness. No package has room for more, and each check reads the
#: index.
_CHECKED = 60


class Standing(NamedTuple):
    """Each list is in the order in which its memories get room."""

    instructions: list[Hit]
    pinned: list[Hit]
    howtos: list[Hit]


def of(revision: Revision, repos: Collection[str]) -> Standing:
    """Pins beyond the limit, which a hand edit can cause, are among `recall.problems`."""

    def is_meant(memory: Memory) -> bool:
        return memory.is_for(repos) and memory.reaches(revision.audience)

    pins = [memory for memory in within_pin_limit(revision) if is_meant(memory)]
    standing = [memory for memory in revision.catalogue.standing() if is_meant(memory)]
    instructions = [memory for memory in standing if memory.kind == INSTRUCTION]
    howtos = [memory for memory in standing if memory.kind == HOWTO and memory not in pins]
    # A new instruction never pushes out one that agents already follow.
    instructions.sort(key=lambda memory: (not memory.pinned, chronologically(memory)))
    howtos.sort(key=chronologically)
    howtos.sort(key=lambda m: (bool(m.wrong), not m.is_accepted, -len({*m.sources, *m.helped})))
    return Standing(
        _hits(revision, instructions),
        _hits(revision, [memory for memory in pins if memory not in instructions]),
        _hits(revision, howtos),
    )


def within_pin_limit(revision: Revision) -> list[Memory]:
    return revision.catalogue.pinned()[: limits.PINNED_MEMORIES]


def _hits(revision: Revision, memories: Sequence[Memory]) -> list[Hit]:
    distinct: dict[tuple[str, tuple[str, ...]], Memory] = {}
    for memory in memories:
        distinct.setdefault((memory.words_id, memory.repos), memory)
    found = list(distinct.values())
    reasons = staleness.reasons(revision, found[:_CHECKED]) + [""] * (len(found) - _CHECKED)
    return [Hit(memory, 0, (), reason) for memory, reason in zip(found, reasons, strict=True)]
