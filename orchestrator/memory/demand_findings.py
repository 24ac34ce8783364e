"""A demand's findings stay in its folder while it is open, and move to `memory/` when it closes.

`place` decides where each one goes, and whether it waits for a person.
"""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.base import clock
from orchestrator.base.code_refs import Anchor, CodeRef
from orchestrator.base.errors import BadInput, NotFound, Refused
from orchestrator.demands import demand_folder, order_file
from orchestrator.demands.demand_folder import Demand
from orchestrator.demands.findings import Finding, says_something, verdict_in
from orchestrator.memory import (
    agents,
    anchors,
    closed_demands,
    lookup,
    memory_file,
    mentions,
    remedy_memories,
)
from orchestrator.memory.memory_file import HOWTO, Memory
from orchestrator.memory.source_code import Code
from orchestrator.memory.writer import Writer
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Snapshot
from orchestrator.text.display import one_line

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Arrival:
    """How a report reached its demand."""

    #: With a request to abandon the demand.
    abandoned: bool = False
    #: From an agent, after the demand had ended.
    late: bool = False
    #: With a close by the agent itself, and no merge.
    self_closed: bool = False
    #: The demand of the reporter's sandbox or token, if any.
    working_on: str = ""
    #: With the abandoning of a branch that may still land.
    may_land: bool = False
    #: With a merge that the index lacks.
    is_unindexed: bool = False


def place(writer: Writer, demand: Demand | None, memory: Memory, arrival: Arrival) -> Memory:
    """Store a memory in the folder of its open demand, or else for the project, as active or proposed.

    One that arrives as proposed stays so. The writer also holds back what would displace a person's words.
    """
    is_own, memory = demand is not None and demand.status == "open", remedy_memories.marked(memory)
    if demand is None:
        waits = writer.agent is not None
    elif is_own:
        waits = agents.needs_review(writer.agent, writer.actor, demand, writer.draft.config)
    else:
        waits = only_proposes(writer, demand, arrival) and not (demand.by_stranger and memory.accepted_by)
    if demand and not memory.path and arrival.working_on.casefold() not in ("", demand.id.casefold()):
        with suppress(BadInput):
            waits = waits or demand_folder.load(writer.draft, arrival.working_on).by_stranger
    awaits_merge = arrival.self_closed and not memory.accepted_by and _needs_merge(writer, memory)
    if memory.status == "active" and (waits or awaits_merge):
        memory = memory.changed(status="proposed", awaits_merge=arrival.may_land or not waits)
    if is_own:
        remedy_memories.make_way(writer, memory)
        return writer.admit_own(memory)
    if demand and demand.merged:
        memory = memory.changed(branches=demand.releases)
    if memory.branches:
        # What holds on a release branch replaces nothing on the others.
        older = (lookup.find(writer.draft, name) for name in memory.supersedes)
        replaced = (one.id for one in older if one and one.branches and {*one.branches} <= {*memory.branches})
        memory = memory.changed(supersedes=tuple(replaced))
    if demand and memory.remedy:
        return remedy_memories.admit(writer, memory, demand.id)
    return writer.admit(memory, by_person=demand is None and memory.status == "active")


def _needs_merge(writer: Writer, memory: Memory) -> bool:
    """A how-to is in every package, and a verdict on a stored memory is one on code that may never land."""
    older = (lookup.find(writer.draft, name, memory.demand) for name in memory.supersedes)
    # A demand that corrects its own finding judges nothing of the project's.
    is_own = (one and one.is_withdrawn and one.demand == memory.demand for one in older)
    if memory.kind == HOWTO or memory.remedy or not all(is_own):
        return True
    stored = writer.known.get(memory.id)
    return bool(stored and stored.status == "active" and stored.about)


def only_proposes(writer: Writer, demand: Demand, arrival: Arrival) -> bool:
    """Whether all that a demand which has ended brings to memory waits for a person."""
    is_abandoned = arrival.abandoned or demand.status == "abandoned"
    return is_abandoned or arrival.late or demand.by_stranger or writer.draft.config.memory.review


def add(writer: Writer, arriving: Memory, nearby: Sequence[Anchor], working_on: str) -> tuple[Memory, bool]:
    """Store a memory that a caller gave, for its demand if it has one. Also says whether it is new."""
    demand = demand_folder.load(writer.draft, arriving.demand) if arriving.demand else None
    if demand and demand.status != "open":
        raise Refused(
            f"The demand {demand.id} is {demand.status}, so nothing would take this to memory. "
            "Reopen it first, or add it for the whole project: outside its sandbox, and with no demand."
        )
    memory, tree = writer.checked(arriving, nearby), writer.draft.tree()
    if demand and memory.supersedes and not (writer.agent or working_on):
        # The close must know that it was a person who asked for the replacement.
        memory = memory.changed(accepted_by=writer.actor)
    if demand:
        is_new = writer.draft.read(memory_paths.own_path(demand.id, memory.id)) is None
    else:
        is_new = writer.known.get(memory.id) is None
    stored = place(writer, demand, memory, Arrival(working_on=working_on))
    if stored.text and stored.words_id != memory.words_id:
        log.warning(f"These were the words of {stored.id}, which now says: {one_line(stored.text, 200)}")
    return stored, is_new and writer.draft.tree() != tree


def as_memory(finding: Finding, actor: str, demand_id: str = "") -> Memory:
    """A new memory from a finding, with the demand or else `actor` as its source. It is not tied yet."""
    if finding.kind not in memory_file.KINDS:
        shown = one_line(finding.kind, 50)
        raise BadInput(f"'{shown}' is not a kind of memory. Use one of {', '.join(memory_file.KINDS)}.")
    memory = Memory(
        id=memory_file.id_of(finding.text),
        text=finding.text,
        kind=finding.kind,
        date=clock.stamp(clock.now()),
        actor=actor,
        demand=demand_id,
        sources=(demand_id or actor,),
    )
    return anchors.with_given(memory, finding.anchors)


def as_verdict(snapshot: Snapshot, memory: Memory, own: Sequence[Memory] = ()) -> Memory:
    """What a report of `Confirms ID` or `Corrects ID: TEXT` stands for. Any other is returned as it is.

    To confirm is to report the same words again, and to correct is to report words that supersede them. So
    both wait with their demand, and are trusted as any finding is. Only an active memory can be judged: the
    project's, its demand's, or one of the reporter's `own`.
    """
    verdict = verdict_in(memory.text)
    if verdict is None:
        return memory
    if verdict.is_private:
        raise NotFound(f"{verdict.on} is someone's private memory, so a verdict on it is not stored here.")
    judged = lookup.find(snapshot, verdict.on, memory.demand)
    judged = judged or next((one for one in own if one.id == verdict.on), None)
    is_repeat = bool(judged and judged.superseded_by == memory_file.id_of(verdict.correction))
    if judged is None or not (judged.status == "active" or is_repeat):
        if not verdict.correction:
            raise NotFound(f"There is no active memory {verdict.on} to confirm.")
        log.warning(f"There is no active memory {verdict.on} to correct, so the words stand by themselves.")
        return memory.changed(id=memory_file.id_of(verdict.correction), text=verdict.correction)
    words = verdict.correction or judged.text
    memory = memory.changed(id=memory_file.id_of(words), text=words, audience=judged.audience)
    if memory.id == judged.words_id:
        return memory.changed(id=judged.id, kind="finding")
    return memory.changed(
        kind="finding" if judged.kind == memory_file.FACT else judged.kind,
        repos=judged.repos,
        anchors=memory.anchors or _still_there(snapshot, judged),
        supersedes=memory.supersedes if is_repeat else (*memory.supersedes, judged.id),
    )


def _still_there(snapshot: Snapshot, memory: Memory) -> tuple[Anchor, ...]:
    code = Code(snapshot)
    own = (one for one in memory.anchors if memory.has_own_anchors and one.repo in code)
    return tuple(one._replace(hashes=()) for one in own if anchors.is_in_place(code[one.repo], one))


@dataclass(frozen=True)
class ShelfEdits:
    """How the findings on a sandbox's shelf differ from those that it last shared with the repository."""

    added: Sequence[Finding] = ()
    removed: frozenset[Finding] = frozenset()
    #: Tells this shelf from the demand's others. Empty if it has none, and then it can withdraw nothing.
    id: str = ""
    #: Whether every file was there and could be read, so that a finding which is not here was withdrawn.
    is_whole: bool = False


def follow_shelf(writer: Writer, demand: Demand, shelf: ShelfEdits) -> None:
    """Drop the own memories that only this shelf's files held, and that the agent has since changed."""
    if not (shelf.id and shelf.is_whole):
        return
    written = {one.id: one for one in reported(writer, demand.id, shelf.added)}
    removed = {one.id: one for one in reported(writer, demand.id, [*shelf.removed]) if one.id not in written}
    for own in lookup.own(writer.draft, demand.id):
        # Text that is not its id's was edited by a person.
        if shelf.id not in own.on_shelves or own.words_id != own.id:
            continue
        if own.is_retracted:
            stands = own.id in removed
        else:
            now = written.get(own.id)
            stands = own.is_withdrawn or (now is not None and _as_written(now) == _as_written(own))
        if not stands:
            writer.set_shelves(own, set(own.on_shelves) - {shelf.id})
    # The pushed file still has these, and a close by a merge sees only the repository.
    for memory in removed.values():
        writer.admit_own(memory.changed(status="superseded", on_shelves=(shelf.id,)))


def _as_written(memory: Memory) -> tuple[object, ...]:
    return memory.text, memory.kind, {anchor.target for anchor in memory.anchors}


def keep(
    writer: Writer,
    demand: Demand,
    findings: Sequence[Finding],
    arrival: Arrival,
    held: Collection[Finding] = (),
    shelf: str = "",
    files: Sequence[str] = (),
) -> list[str]:
    """Store findings in the folder of a demand that stays open. Findings in `held` are only proposed.

    `shelf` is the id of the shelf whose files they are from. `files` are those that the work has changed,
    where code that the index lacks is sought. Returns the ids of the findings that are not withdrawn.
    """
    mentions.prepare(writer.code, (finding.text for finding in findings))
    own, ids = {memory.id: memory for memory in lookup.own(writer.draft, demand.id)}, []
    for memory in reported(writer, demand.id, findings, held):
        stored = own.get(memory.id)
        if stored is None and writer.draft.read(memory_paths.own_path(demand.id, memory.id)) is not None:
            continue
        if stored is None or stored.is_retracted:
            memory = memory.changed(on_shelves=(shelf,) if shelf else ())
            nearby = [Anchor(*CodeRef.of_file(file)) for file in files]
            memory = anchors.attach(writer.code, memory, nearby=nearby, keep=writer.code.keys())
            stored = own[memory.id] = place(writer, demand, memory, arrival)
        elif stored.on_shelves and shelf:
            writer.set_shelves(stored, (*stored.on_shelves, shelf))
        elif stored.on_shelves and not stored.is_withdrawn:
            place(writer, demand, memory, arrival)
        if not stored.is_withdrawn:
            ids.append(memory.id)
    return list(dict.fromkeys(ids))


def move_to_memory(
    writer: Writer,
    demand: Demand,
    findings: Sequence[Finding],
    arrival: Arrival,
    held: Collection[Finding] = (),
) -> list[str]:
    """Move a demand's own memories and its findings into `memory/`, with a short record of the demand.

    Returns the ids of the memories, without those that stay withdrawn. Running it again changes nothing.
    """
    own = lookup.own(writer.draft, demand.id)
    arriving: dict[str, Memory] = {}
    for memory in (*own, *reported(writer, demand.id, findings, held)):
        is_lasting = memory.kind != "scratch" and not memory.is_retracted and says_something(memory.text)
        # A forgotten one moves too, since its id is what stops the words from coming back.
        if is_lasting or memory.status == "forgotten":
            arriving.setdefault(memory.id, memory)
        elif memory.path:
            writer.draft.delete(memory.path)
    mentions.prepare(writer.code, (memory.text for memory in arriving.values()))
    unmerged = writer.code.keys() - (() if arrival.is_unindexed else demand.merged_repos)
    changed = _changed_files(demand)
    outcome = anchors.Outcome(demand.merged_repos, arrival.abandoned and not demand.merged, demand.files)
    ids = []
    for memory in arriving.values():
        tied = anchors.attach(writer.code, memory, nearby=changed, keep=unmerged)
        # The index never has a release branch's code.
        memory = tied if demand.releases else anchors.with_unlanded(writer.code, memory, tied, outcome)
        if memory.kind in (HOWTO, memory_file.INSTRUCTION) and not memory.repos:
            memory = memory.changed(repos=demand.repos or tuple(sorted({file.repo for file in changed})))
        stored = _admit_or_keep(writer, demand, memory, arrival)
        if not (stored.is_withdrawn or memory.is_withdrawn):
            ids.append(stored.id)
    # Neither a release nor a curation order is a precedent for a ticket.
    if not (demand.release or order_file.is_order(writer.draft, demand.id)):
        closed_demands.save(writer.draft, demand)
    return list(dict.fromkeys(ids))


def release_howtos(writer: Writer, demand: Demand, arrival: Arrival) -> list[str]:
    """Place again the how-tos and corrections that waited for a merge or a person. Returns their ids."""
    ids = []
    for memory_id in demand.memories:
        with suppress(BadInput):
            memory = writer.known.get(memory_id)
            is_uncounted = memory and memory.remedy and memory.status == "active"
            if memory and (is_uncounted or (memory.status == "proposed" and memory.awaits_merge)):
                ids.append(place(writer, demand, memory.activated(), arrival).id)
    return ids


def widen(writer: Writer, demand: Demand) -> None:
    """After a further merge, what a demand taught on a release branch holds where that merge went too."""
    for memory_id in demand.memories:
        with suppress(BadInput):
            memory = writer.known.get(memory_id)
            if memory and memory.branches and not (memory.is_withdrawn or memory.is_protected):
                writer.widen(memory, demand.releases)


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


def reported(
    writer: Writer, demand_id: str, findings: Sequence[Finding], held: Collection[Finding] = ()
) -> list[Memory]:
    """The memories that findings stand for, verdicts included. Those in `held` are proposed."""
    memories = []
    for finding in dict.fromkeys(findings):
        memory = as_memory(finding, writer.actor, demand_id)
        try:
            memory = as_verdict(writer.draft, memory)
        except BadInput as problem:
            log.warning(f"Passed over a verdict. {problem}")
        else:
            memories.append(memory.changed(status="proposed") if finding in held else memory)
    return memories


def _changed_files(demand: Demand) -> list[Anchor]:
    return [Anchor(*CodeRef.of_file(file)) for file in demand.files]


def _admit_or_keep(writer: Writer, demand: Demand, memory: Memory, arrival: Arrival) -> Memory:
    """Store a memory for the project. If its file is malformed, it stays in its demand's folder instead."""
    try:
        stored = place(writer, demand, memory, arrival)
    except BadInput as problem:
        log.warning(f"{problem} Until then, the memory {memory.id} stays with the demand {memory.demand}.")
        return writer.admit_own(memory)
    if memory.path:
        writer.draft.delete(memory.path)
    return stored
