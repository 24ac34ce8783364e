"""A demand's findings stay in its folder while it is open, and move to `memory/` when it closes."""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress

from orchestrator import clock
from orchestrator.code_refs import CodeRef
from orchestrator.demands import order_file
from orchestrator.demands.demand_folder import Demand
from orchestrator.demands.findings import Finding, says_something
from orchestrator.errors import BadInput
from orchestrator.memory import anchors, closed_demands, lookup, memory_file, memory_paths, mentions
from orchestrator.memory.memory_file import HOWTO, Anchor, Memory
from orchestrator.memory.writer import Writer
from orchestrator.text.display import one_line

log = logging.getLogger(__name__)


def as_memory(finding: Finding, actor: str, demand_id: str = "") -> Memory:
    """A new memory from a finding, with the demand or else `actor` as its source. Anchors have no hashes."""
    if finding.kind not in memory_file.KINDS:
        shown = one_line(finding.kind, 50)
        raise BadInput(f"'{shown}' is not a kind of memory. Use one of {', '.join(memory_file.KINDS)}.")
    return Memory(
        id=memory_file.id_of(finding.text),
        text=finding.text,
        kind=finding.kind,
        date=clock.stamp(clock.now()),
        actor=actor,
        demand=demand_id,
        sources=(demand_id or actor,),
        anchors=anchors.parse(finding.anchors),
    )


def keep(
    writer: Writer, demand: Demand, findings: Sequence[Finding], held: Collection[Finding] = ()
) -> list[str]:
    """Store findings in the folder of a demand that stays open. Findings in `held` are only proposed."""
    mentions.prepare(writer.code, (finding.text for finding in findings))
    arriving = _reported(writer, demand, findings, held)
    for memory in arriving:
        if writer.draft.read(memory_paths.own_path(demand.id, memory.id)) is None:
            writer.admit_own(anchors.attach(writer.code, memory))
    return list(dict.fromkeys(memory.id for memory in arriving))


def move_to_memory(
    writer: Writer,
    demand: Demand,
    findings: Sequence[Finding],
    *,
    proposed: bool,
    held: Collection[Finding] = (),
) -> list[str]:
    """Move a demand's own memories and its findings into `memory/`, with a short record of the demand.

    Returns the ids of the memories, without those that stay withdrawn. Running it again changes nothing.
    """
    own = lookup.own(writer.draft, demand.id)
    arriving: dict[str, Memory] = {}
    for memory in (*own, *_reported(writer, demand, findings, held)):
        if memory.kind != "scratch" and (not memory.text or says_something(memory.text)):
            arriving.setdefault(memory.id, memory)
        elif memory.path:
            writer.draft.delete(memory.path)
    mentions.prepare(writer.code, (memory.text for memory in arriving.values()))
    unmerged, changed = writer.code.keys() - demand.merged_repos, _changed_files(demand)
    ids = []
    for memory in arriving.values():
        memory = anchors.attach(writer.code, memory, nearby=changed, keep=unmerged)
        if proposed and memory.status == "active":
            memory = memory.changed(status="proposed")
        if memory.kind in (HOWTO, memory_file.INSTRUCTION) and not memory.repos:
            memory = memory.changed(repos=demand.repos or tuple(sorted({file.repo for file in changed})))
        stored = _admit_or_keep(writer, memory)
        if not (stored.is_withdrawn or memory.is_withdrawn):
            ids.append(stored.id)
    # A curation order is no precedent for a ticket.
    if not order_file.is_order(writer.draft, demand.id):
        closed_demands.save(writer.draft, demand)
    return list(dict.fromkeys(ids))


def follow_merge(writer: Writer, demand: Demand, repos: Collection[str]) -> None:
    """Re-anchor a demand's earlier findings after its merge into `repos`, so that they stay fresh."""
    for own in lookup.own(writer.draft, demand.id) if demand.status == "open" else ():
        if not own.is_withdrawn:
            writer.follow_merge(own, repos, _changed_files(demand))
    for memory_id in demand.memories:
        with suppress(BadInput):
            memory = lookup.find(writer.draft, memory_id)
            if memory and not memory.is_withdrawn and (memory.demand == demand.id or not memory.is_protected):
                writer.follow_merge(memory, repos, _changed_files(demand))


def _reported(
    writer: Writer, demand: Demand, findings: Sequence[Finding], held: Collection[Finding]
) -> list[Memory]:
    memories = {finding: as_memory(finding, writer.actor, demand.id) for finding in findings}
    return [one.changed(status="proposed") if finding in held else one for finding, one in memories.items()]


def _changed_files(demand: Demand) -> list[Anchor]:
    return [Anchor(*CodeRef.of_file(file)) for file in demand.files]


def _admit_or_keep(writer: Writer, memory: Memory) -> Memory:
    """Store a memory for the project. If its file is malformed, it stays in its demand's folder instead."""
    try:
        stored = writer.admit(memory)
    except BadInput as problem:
        log.warning(f"{problem} Until then, the memory {memory.id} stays with the demand {memory.demand}.")
        return writer.admit_own(memory)
    if memory.path:
        writer.draft.delete(memory.path)
    return stored
