"""How memories get in: the same words are counted and not stored twice, and what was forgotten stays so."""

import logging
from collections.abc import Sequence

from orchestrator import clock
from orchestrator.demands.demand_folder import Demand
from orchestrator.demands.demand_folder import load as load_demand
from orchestrator.demands.findings import Finding
from orchestrator.errors import BadInput, Refused
from orchestrator.memory import (
    anchors,
    closed_demands,
    lifecycle,
    lookup,
    memory_file,
    memory_paths,
    mentions,
)
from orchestrator.memory.memory_file import Anchor, Memory
from orchestrator.memory.source_code import Checkouts, Code
from orchestrator.store.snapshot import Draft
from orchestrator.text import display

log = logging.getLogger(__name__)


def new(finding: Finding, actor: str, demand_id: str = "") -> Memory:
    """A memory that is reported now, by a demand or else by `actor`. It is not yet tied to code."""
    if finding.kind not in memory_file.KINDS:
        shown = display.one_line(finding.kind, 50)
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


class Intake:
    """Adds memories to one draft."""

    def __init__(self, draft: Draft, checkouts: Checkouts | None = None) -> None:
        self.draft = draft
        self.code = Code(draft, checkouts)
        self.known = lookup.Known(draft)

    def admit(self, arriving: Memory, *, by_person: bool = False) -> Memory:
        """Store a memory for the whole project, or count it on the one that has its id.

        Returns what is stored. Only a person brings back what was withdrawn.
        """
        stored = self.known.get(arriving.id)
        if stored is None:
            memory = arriving.changed(path=memory_paths.memory_path(arriving.id))
            memory_file.save(self.draft, memory, moved_from=arriving.path)
        elif arriving.is_withdrawn or (stored.is_withdrawn and not by_person):
            return stored
        else:
            memory = _counted(self.code, stored, arriving, by_person)
            memory_file.save(self.draft, memory)
        if arriving.status == "active":
            was_waiting = stored is not None and stored.status == "proposed"
            lifecycle.supersede(self.draft, (memory if was_waiting else arriving).supersedes, by=memory)
        return memory

    def admit_imported(self, arriving: Memory, is_whole: bool) -> bool:
        """Whether it was new. An import vouches for nothing: it only adds its sources to what is stored."""
        stored = self.known.get(arriving.id)
        if stored is None and is_whole:
            memory_file.save(self.draft, arriving.changed(path=memory_paths.memory_path(arriving.id)))
        elif stored is None:
            self.admit(anchors.attach(self.code, arriving))
        elif stored.status != "forgotten":
            memory_file.save(self.draft, stored.with_sources(arriving.sources))
        return stored is None

    def admit_own(self, arriving: Memory) -> Memory:
        """Store a memory that only its demand sees."""
        path = memory_paths.own_path(arriving.demand, arriving.id)
        stored = memory_file.load(self.draft, path)
        memory = (
            _counted(self.code, stored, arriving, by_person=True) if stored else arriving.changed(path=path)
        )
        memory_file.save(self.draft, memory)
        for older_id in memory.supersedes:
            # What it supersedes in the project stays in recall until the demand closes.
            if older := memory_file.load(self.draft, memory_paths.own_path(memory.demand, older_id)):
                memory_file.save(self.draft, lifecycle.superseded(older, by=memory))
        return memory


def _counted(code: Code, stored: Memory, arriving: Memory, by_person: bool) -> Memory:
    """`stored`, after its words were reported again."""
    memory = stored.with_sources(arriving.sources)
    if arriving.status != "active":
        return memory
    if stored.status != "active":
        memory = lifecycle.activated(memory).changed(text=stored.text or arriving.text)
    elif not by_person and set(arriving.sources) <= set(stored.sources):
        return stored
    # Whoever reports it again vouches for it against the code as it is now.
    memory = anchors.attach(code, memory)
    given = {anchor.target: anchor for anchor in (*memory.anchors, *arriving.anchors)}
    named = {anchor.target: anchor for anchor in (*memory.mentions, *arriving.mentions)}
    is_more_lasting = stored.kind == "scratch" or (stored.kind == "finding" and arriving.kind != "scratch")
    return memory.changed(
        kind=arriving.kind if is_more_lasting else stored.kind,
        anchors=tuple(given.values()),
        mentions=tuple(anchor for target, anchor in named.items() if target not in given),
        supersedes=tuple(sorted({*stored.supersedes, *arriving.supersedes})),
        evidence=tuple(dict.fromkeys((*stored.evidence, *arriving.evidence))),
    )


def remember(
    draft: Draft, arriving: Memory, checkouts: Checkouts, nearby: Sequence[Anchor]
) -> tuple[Memory, bool]:
    """Store one memory for its demand, if it has one, or else for all. Also says whether it is new."""
    intake = Intake(draft, checkouts)
    if arriving.demand and (status := load_demand(draft, arriving.demand).status) != "open":
        raise Refused(
            f"The demand {arriving.demand} is {status}, so nothing would take this to memory. "
            f"Run `demand reopen {arriving.demand}` first."
        )
    for anchor in arriving.anchors:
        anchors.require(intake.code, anchor, may_be_unmerged=bool(arriving.demand))
    memory = anchors.attach(intake.code, arriving, nearby=nearby)
    draft.describe(f"Remember {memory.id}: {display.headline(memory.text, 60)}")
    if memory.demand:
        is_new = draft.read(memory_paths.own_path(memory.demand, memory.id)) is None
        return intake.admit_own(memory), is_new
    is_new = intake.known.get(memory.id) is None
    return intake.admit(memory, by_person=memory.status == "active"), is_new


def add_findings(
    draft: Draft, demand: Demand, findings: Sequence[Finding], actor: str, checkouts: Checkouts | None = None
) -> list[str]:
    """Add findings to the own memories of a demand that stays open. Returns their ids."""
    intake = Intake(draft, checkouts)
    mentions.prepare(intake.code, (finding.text for finding in findings))
    arriving = [new(finding, actor, demand.id) for finding in findings]
    for memory in arriving:
        if draft.read(memory_paths.own_path(demand.id, memory.id)) is None:
            intake.admit_own(anchors.attach(intake.code, memory))
    return list(dict.fromkeys(memory.id for memory in arriving))


def close_demand(
    draft: Draft,
    demand: Demand,
    findings: Sequence[Finding],
    actor: str,
    *,
    proposed: bool,
    checkouts: Checkouts | None = None,
) -> list[str]:
    """Move a demand's own memories and its findings into `memory/`, with a short record of the demand.

    Returns the ids of the memories, without those that stay withdrawn. Running it again changes nothing.
    """
    merged = {merge.partition("=")[0] for merge in demand.merged}
    # The index already holds what was merged. A checkout of it could only add states that never were.
    intake = Intake(draft, {name: path for name, path in (checkouts or {}).items() if name not in merged})
    own = lookup.own(draft, demand.id)
    arriving = {memory.id: memory for memory in own if memory.kind != "scratch"}
    for finding in findings:
        if finding.kind != "scratch":
            memory = new(finding, actor, demand.id)
            arriving.setdefault(memory.id, memory)
    mentions.prepare(intake.code, (memory.text for memory in arriving.values()))
    changed = [Anchor(repo, path) for repo, _, path in (f.partition(":") for f in demand.files)]
    ids = []
    for memory in arriving.values():
        memory = anchors.attach(intake.code, memory, nearby=changed, keep=intake.code.keys() - merged)
        if proposed and memory.status == "active":
            memory = memory.changed(status="proposed")
        stored = _admit_or_keep(intake, memory)
        if not (stored.is_withdrawn or memory.is_withdrawn):
            ids.append(stored.id)
    for memory in own:
        if memory.kind == "scratch":
            draft.delete(memory.path)
    closed_demands.save(draft, demand)
    return ids


def _admit_or_keep(intake: Intake, memory: Memory) -> Memory:
    """A malformed file is never rewritten, so words that belong in one stay in their demand's folder."""
    try:
        stored = intake.admit(memory)
    except BadInput as problem:
        log.warning(f"{problem} Until then, the memory {memory.id} stays with the demand {memory.demand}.")
        return intake.admit_own(memory)
    if memory.path:
        intake.draft.delete(memory.path)
    return stored
