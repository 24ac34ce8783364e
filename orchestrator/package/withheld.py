"""The memories that bear on a demand and are kept from it. Only people are told of them."""

from collections.abc import Iterator, Sequence
from itertools import chain

from orchestrator.memory import lookup
from orchestrator.memory.catalogue import Selection
from orchestrator.memory.memory_file import HOWTO, INSTRUCTION, Memory
from orchestrator.memory.revision import Revision
from orchestrator.package.material import Material, Omission
from orchestrator.search.memories import by_words

_CONSIDERED = 200


def withheld(revision: Revision, material: Material) -> list[Omission]:
    """Those that share enough words with the ticket, are about a likely file, or are for every package."""
    kept = {memory.ref: (memory, reason) for memory, reason in _kept(revision, material)}
    # The catalogue has indexed the project's memories, but not those of demands.
    unindexed = [one for one, _ in kept.values() if one.ref != one.id]
    matched = by_words.scored(
        revision.catalogue, material.query, _CONSIDERED, own=unindexed, with_proposals=True
    )
    related = {one.entry.ref for one in matched if one.is_related}
    waiting = _proposals(revision, [one.entry.path for one in matched if one.is_related])
    kept = {memory.ref: (memory, "waits for review") for memory in waiting} | kept
    likely = {(file.repo, file.path) for file in material.files if file.likely}
    return [
        Omission(ref, reason)
        for ref, (memory, reason) in kept.items()
        if ref in related
        or any((anchor.repo, anchor.path) in likely for anchor in memory.about)
        or ((memory.is_standing or memory.pinned) and memory.is_for(material.maps))
    ]


def _proposals(revision: Revision, paths: Sequence[str]) -> list[Memory]:
    """Those at `paths`, and those that can bear on a demand without sharing its words."""
    waiting = Selection(revision.catalogue).with_status("proposed")
    groups = waiting.at(paths), waiting.marked("anchors", "mentions", "pinned")
    found = chain(*groups, waiting.of_kind(HOWTO), waiting.of_kind(INSTRUCTION))
    return sorted(found, key=lambda memory: (memory.id, memory.path))


def _kept(revision: Revision, material: Material) -> Iterator[tuple[Memory, str]]:
    """Each memory that the demand cannot get, with the reason, except the project's proposals."""
    active = Selection(revision.catalogue).with_status("active")
    for memory in active if revision.is_held_out else active.marked("audience", "branches", "remedy"):
        if not memory.reaches(revision.audience):
            yield memory, f"for {', '.join(memory.audience)}"
        elif revision.forbids(memory):
            yield memory, "a rule forbids its command"
        elif not revision.reaches(memory):
            yield (
                memory,
                "withheld by the holdout"
                if revision.is_held_out
                else f"for work on {', '.join(memory.branches)}",
            )
    given = {note.text for note in (*material.work, *material.memories, *material.howtos)}
    for name in lookup.owners(revision.snapshot):
        for memory in lookup.own(revision.snapshot, name):
            if memory.is_withdrawn or memory.text in given:
                continue
            if memory.status == "proposed":
                yield memory, "waits for review"
            elif not memory.reaches(revision.audience):
                yield memory, f"for {', '.join(memory.audience)}"
            elif name != material.demand and memory.kind != "scratch":
                yield memory, f"kept by {name} until it closes"
