"""What callers are told about memories."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.api.memories.private_memories import is_private
from orchestrator.base import clock
from orchestrator.memory import memory_file, staleness
from orchestrator.memory.catalogue import Catalogue
from orchestrator.memory.catalogue_tables import MEMORIES
from orchestrator.memory.entries import Entry, Passage
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.revision import Revision
from orchestrator.memory.source_code import Code
from orchestrator.search.memories import twins
from orchestrator.search.memories.hits import Hit
from orchestrator.store import memory_paths
from orchestrator.text.display import headline

#: A search for one memory's twin takes as long as comparing this many in one pass.
_SEARCH_COST = 10


@dataclass(frozen=True)
class MemoryInfo:
    id: str
    #: What `show` opens.
    ref: str
    text: str
    summary: str
    kind: str
    status: str
    pinned: bool
    stale: bool
    stale_reason: str
    date: str
    #: Bytes of text.
    size: int
    sources: tuple[str, ...]
    count: int
    anchors: tuple[str, ...]
    topic: str
    evidence: tuple[str, ...]
    #: The repositories that a how-to, an instruction or a pin is for. Empty means all.
    repos: tuple[str, ...]
    #: How many rated it so. A person's `accept` or `confirm` clears the `wrong` ratings.
    helped: int
    wrong: int
    #: The kinds of agent that it is for. Empty means all.
    audience: tuple[str, ...] = field(default=(), kw_only=True)
    #: The release branches that it holds on. Empty means all branches.
    branches: tuple[str, ...] = field(default=(), kw_only=True)
    #: The code that its own demand wrote, and that has not landed.
    unlanded: tuple[str, ...] = field(default=(), kw_only=True)
    #: A sentence that asks for no review: that its code has not landed, or how much that has changed.
    remark: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class ListedMemory(MemoryInfo):
    #: The reference of an older memory that says nearly the same.
    twin: str | None
    #: How many demands were given it.
    used: int
    #: The hash of its text, for an edit's `based_on`.
    hash: str


@dataclass(frozen=True)
class MemoryHit(MemoryInfo):
    score: int
    matched_by: tuple[str, ...]
    age_days: int | None
    #: The reference of another hit that says nearly the same.
    twin: str | None
    #: In a search at an older commit: whether its text or status differs in the newest. Else None.
    changed_since: bool | None


@dataclass(frozen=True)
class MemorySearch:
    #: The knowledge commit that was read.
    commit: str
    hits: tuple[MemoryHit, ...]
    #: Why a retriever was skipped.
    notices: tuple[str, ...]


@dataclass(frozen=True)
class AddedMemory:
    id: str
    status: str
    #: False if the same words were already stored.
    created: bool
    #: How many sources have reported it.
    count: int
    #: The demand that it is private to until that demand closes, if any.
    demand: str | None
    anchors: tuple[str, ...]
    #: The reference of a memory that says nearly the same.
    twin: str | None
    #: Whether it stays on this machine.
    private: bool = False


@dataclass(frozen=True)
class EditedMemory:
    #: Another memory's id, if that memory already had the new text and the two were merged.
    id: str
    status: str
    text: str
    hash: str


@dataclass(frozen=True)
class LeftOut:
    #: A file, with a section's heading if it is only a part, or the number of an export's record.
    source: str
    reason: str


@dataclass(frozen=True)
class MemoryImport:
    #: How many lines were new memories.
    added: int
    #: How many had words that were already stored.
    known: int
    #: How many of the new ones wait for review.
    proposed: int = 0
    left_out: tuple[LeftOut, ...] = ()


@dataclass(frozen=True)
class ChangedMemories:
    #: The memories after the change.
    memories: tuple[MemoryInfo, ...]


@dataclass(frozen=True)
class GarbageCollected(ChangedMemories):
    #: How many kept answers were deleted.
    answers: int = 0


def added(memory: Memory, created: bool, demand: str | None = None, twin: Entry | None = None) -> AddedMemory:
    return AddedMemory(
        id=memory.id,
        status=memory.status,
        created=created,
        count=len(memory.sources),
        demand=demand,
        anchors=tuple(anchor.target for anchor in memory.about),
        twin=twin.ref if twin and twin.id not in (memory.id, *memory.supersedes) else None,
        private=is_private(memory),
    )


def describe(memory: Entry, stale_reason: str, code: Code | None = None) -> MemoryInfo:
    """Only with `code` does it have `unlanded` and `remark`."""
    if isinstance(memory, Passage):
        stated = {"id": memory.id, "evidence": memory.evidence}
        return describe_other(memory.ref, memory.text, memory.kind, stale_reason, **stated)
    return MemoryInfo(
        id=memory.id,
        ref=memory.ref,
        text=memory.text,
        summary=headline(memory.text),
        kind=memory.kind,
        status=memory.status,
        pinned=memory.pinned,
        stale=bool(stale_reason),
        stale_reason=stale_reason,
        date=memory.date,
        size=len(memory.text.encode()),
        sources=memory.sources,
        count=len(memory.sources),
        anchors=tuple(anchor.target for anchor in memory.about),
        topic=memory.topic,
        evidence=memory.evidence,
        repos=memory.repos,
        helped=len(memory.helped),
        wrong=len(memory.wrong),
        audience=memory.audience,
        branches=memory.branches,
        unlanded=tuple(staleness.unlanded(code, memory)) if code else (),
        remark=staleness.remark(code, memory, is_stale=bool(stale_reason)) if code else "",
    )


def describe_other(ref: str, text: str, kind: str, stale_reason: str, **stated: Any) -> MemoryInfo:
    """A passage, a page or a proposed change, for a result that lists it among memories."""
    fields: dict[str, Any] = {
        "id": memory_file.id_of(ref),
        "status": "active",
        "pinned": False,
        "date": "",
        "topic": "",
    }
    fields |= dict.fromkeys(("sources", "anchors", "evidence", "repos"), ())
    fields |= dict.fromkeys(("count", "helped", "wrong"), 0)
    fields |= {"summary": headline(text), "size": len(text.encode()), "stale": bool(stale_reason)}
    return MemoryInfo(ref=ref, text=text, kind=kind, stale_reason=stale_reason, **fields | stated)


def described(revision: Revision, memories: Sequence[Memory]) -> tuple[MemoryInfo, ...]:
    reasons = staleness.reasons(revision, memories)
    return tuple(describe(one, why, revision.code) for one, why in zip(memories, reasons, strict=True))


def with_look_alikes(stored: Catalogue, memories: Sequence[Memory]) -> list[Memory]:
    """`memories`, and the active ones that could be their twins. A remedy has no twin."""
    held = stored.totals("corpus").get(MEMORIES)
    if held and len(memories) * _SEARCH_COST > held.items:
        others = stored.memories("active")
    else:
        others = [
            one
            for memory in memories
            for one in stored.alike(memory)
            if memory_paths.is_memory(one.path)
            and twins.overlap(memory.text, one.text) >= twins.LEAST_OVERLAP
        ]
    return [*{memory.path: memory for memory in (*others, *memories) if not memory.remedy}.values()]


def search_hit(code: Code, hit: Hit, others: Sequence[Entry], changed_since: bool | None) -> MemoryHit:
    created = memory_file.moment(hit.entry.date)
    twin = twins.among(hit.entry, others) if any(hit.entry is other for other in others) else None
    return MemoryHit(
        **vars(describe(hit.entry, hit.stale_reason, code)),
        score=hit.score,
        matched_by=hit.matched_by,
        age_days=max(0, (clock.now() - created).days) if created else None,
        twin=twin.ref if twin else None,
        changed_since=changed_since,
    )
