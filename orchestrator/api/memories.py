"""Add, search and list memories, move them through their life cycle, and bring them in and out in bulk."""

import builtins
import logging
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import get_args

from orchestrator import clock, limits
from orchestrator.app.memory_views import (
    AddedMemory,
    ChangedMemories,
    ListedMemory,
    MemoryImport,
    MemorySearch,
    describe,
    described,
    search_hit,
)
from orchestrator.app.workspace import Workspace
from orchestrator.demands import ids
from orchestrator.errors import BadInput, Refused, Unavailable
from orchestrator.memory import evidence as citing
from orchestrator.memory import lifecycle, lookup, memory_file, mentions
from orchestrator.memory.catalogue import queries
from orchestrator.memory.memory_file import Anchor, Memory
from orchestrator.memory.revision import Revision
from orchestrator.memory.source_code import Code
from orchestrator.models import as_tuple
from orchestrator.search.memories import by_anchor, hits, pairs, retriever, twins
from orchestrator.search.memories.by_words import WordRetriever
from orchestrator.search.memories.hits import Hit
from orchestrator.search.memories.retriever import Retriever
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text.decoding import clean
from orchestrator.text.display import headline, one_line, plural

log = logging.getLogger(__name__)

#: How far down each retriever's ranking is read, beyond the hits that were asked for.
_DEPTH = 40
_TWINS_AMONG = 20
#: What a person types to forget every memory.
FORGET_ALL = "FORGET ALL"


class Memories:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def add(
        self,
        text: str,
        *,
        demand: str | None = None,
        kind: str = "finding",
        anchors: Sequence[str] = (),
        supersedes: Sequence[str] = (),
        proposed: bool = False,
    ) -> AddedMemory:
        """Remember `text`: for `demand` alone until it closes (in a sandbox, its own), else for all.

        With `proposed`, a memory outside a demand waits for review, and revives nothing.
        """
        from orchestrator.demands.findings import Finding
        from orchestrator.memory import intake

        finding = Finding(memory_file.clean_text(text), kind, as_tuple(anchors))
        revision = self._workspace.revision()
        snapshot = revision.snapshot
        demand_id = self._known_demand(snapshot, demand) or ""
        if kind == "scratch" and not demand_id:
            raise BadInput(
                "A scratch memory lasts only as long as its demand. Pass --demand, or another --kind."
            )
        arriving = intake.new(finding, self._workspace.actor, demand_id)
        if not demand_id and (same := revision.catalogue.reworded_to(arriving.text)):
            arriving = arriving.changed(id=same[0].id)
        twin = twins.find(revision.catalogue, arriving, lookup.own_active(snapshot, demand_id))
        arriving = arriving.changed(
            status="proposed" if proposed and not demand_id else "active",
            supersedes=tuple(sorted({_replaced(snapshot, name, arriving) for name in as_tuple(supersedes)})),
        )
        checkouts, nearby = self._workspace.checkouts(), self._changed_files()
        memory, created = self._workspace.write(
            lambda draft: intake.remember(draft, arriving, checkouts, nearby)
        )
        return AddedMemory(
            id=memory.id,
            status=memory.status,
            created=created,
            count=len(memory.sources),
            demand=demand_id or None,
            anchors=tuple(anchor.target for anchor in memory.about),
            twin=twin.ref if twin and twin.id not in memory.supersedes else None,
        )

    def import_lines(self, lines: str) -> MemoryImport:
        """Add JSON Lines in one commit, or nothing if a line is bad. A forgotten memory stays forgotten."""
        from orchestrator.memory import intake, transfer

        parsed = transfer.parse(lines, self._workspace.actor, clock.stamp(clock.now()))
        arriving = transfer.merged(parsed)

        def change(draft: Draft) -> MemoryImport:
            importer = intake.Intake(draft)
            mentions.prepare(importer.code, (line.memory.text for line in arriving if not line.is_whole))
            added = 0
            with self._workspace.progress("Importing memories", len(arriving)) as advance:
                for memory, is_whole in arriving:
                    added += importer.admit_imported(memory, is_whole)
                    advance(1)
            draft.describe(f"Import {plural(added, 'memory', 'memories')}")
            return MemoryImport(added, len(parsed) - added)

        return self._workspace.write(change)

    def accept(self, *memories: str) -> ChangedMemories:
        """Make proposals active."""
        return self._each("Accept", memories, lifecycle.accept)

    def confirm(self, *memories: str) -> ChangedMemories:
        """Vouch for memories against the code as it is now, so that they are no longer stale."""
        checkouts = self._workspace.checkouts()
        return self._each(
            "Confirm", memories, lambda draft, one: lifecycle.confirm(draft, Code(draft, checkouts), one)
        )

    def pin(self, *memories: str) -> ChangedMemories:
        """Put memories in every package."""
        return self._each(
            "Pin",
            memories,
            lambda draft, one: self._within_pins(draft, lifecycle.set_pinned(draft, one, True)),
        )

    def unpin(self, *memories: str) -> ChangedMemories:
        """Recall pinned memories only when they are relevant."""
        return self._each("Unpin", memories, lambda draft, one: lifecycle.set_pinned(draft, one, False))

    def promote(self, memory: str, *, topic: str, evidence: Sequence[str]) -> ChangedMemories:
        """Make a memory a fact, with a configured topic and evidence that resolves."""
        snapshot, checkouts = self._workspace.read(), self._workspace.checkouts()
        cited = [citing.resolve(snapshot, given, checkouts=checkouts) for given in as_tuple(evidence)]
        return self._each(
            "Promote",
            [memory],
            lambda draft, one: lifecycle.promote(draft, Code(draft, checkouts), one, topic, cited),
        )

    def forget(self, *memories: str) -> ChangedMemories:
        """Take memories out of recall, or turn proposals down. `restore` undoes it."""
        return self._each("Forget", memories, lifecycle.forget_with_copies)

    def restore(self, *memories: str) -> ChangedMemories:
        """Bring back memories that were forgotten or superseded."""
        return self._each(
            "Restore", memories, lambda draft, one: self._within_pins(draft, lifecycle.restore(draft, one))
        )

    def forget_all(self, confirmation: str) -> ChangedMemories:
        """Forget every memory, and touch nothing else. `confirmation` must be `FORGET ALL`."""
        if confirmation != FORGET_ALL:
            raise Refused(
                f"Nothing was forgotten. To forget every memory, confirm with the words {FORGET_ALL}."
            )

        def change(draft: Draft) -> ChangedMemories:
            forgotten = [
                lifecycle.forget(draft, one) for one in self._all(draft) if one.status != "forgotten"
            ]
            draft.describe(f"Forget all {plural(len(forgotten), 'memory', 'memories')}")
            return ChangedMemories(tuple(describe(one, "") for one in forgotten))

        return self._workspace.write(change)

    def gc(self) -> ChangedMemories:
        """Drop the text of what was forgotten over 30 days ago. The Git history keeps it."""

        def change(draft: Draft) -> ChangedMemories:
            emptied = [
                lifecycle.empty(draft, one) for one in self._all(draft) if lifecycle.is_past_grace(one)
            ]
            draft.describe(
                f"Drop the text of {plural(len(emptied), 'forgotten memory', 'forgotten memories')}"
            )
            return ChangedMemories(tuple(describe(one, "") for one in emptied))

        return self._workspace.write(change)

    def search(
        self,
        text: str = "",
        *,
        files: Sequence[str] = (),
        demand: str | None = None,
        limit: int = 8,
        at: str | None = None,
        retrievers: Sequence[Retriever] | None = None,
    ) -> MemorySearch:
        """Active memories that match `text` or are anchored to `files` (`[REPO:]PATH`), best first.

        It also sees the own memories of `demand`, or the sandbox's. `retrievers` replace the built-in ones.
        """
        text, files = clean(text, "The query", limits.SPEC_BYTES).strip(), as_tuple(files)
        if not text and not files:
            raise BadInput("There is nothing to search for. Give some words, or --file.")
        if limit < 1:
            raise BadInput("The limit must be at least 1.")
        newest = self._workspace.revision()
        revision = newest if at is None else self._workspace.revision(at)
        snapshot, code = revision.snapshot, revision.code
        demand_id = self._known_demand(newest.snapshot, demand)
        own = lookup.own_active(snapshot, demand_id)
        rankings, notices = {}, []
        _report(revision.catalogue)
        for way in (retrievers or self._retrievers(revision)) if text else ():
            try:
                rankings[way.name] = way.rank(revision.catalogue, own, text, limit + _DEPTH)
            except Unavailable as outage:
                notices.append(f"Searched without {way.name}. {outage}")
                log.warning(notices[-1])
        named, ranked = by_anchor.files_named(code, files), chain(own, *rankings.values())
        anchored = by_anchor.rank(revision.catalogue, code, named, limit + _DEPTH, ranked) if files else []
        found = hits.best(revision, hits.added_up(retriever.fuse(rankings) + anchored), limit)
        changed = _changed(newest, found, demand_id) if at is not None else {}
        first = [hit.memory for hit in found[:_TWINS_AMONG]]
        shown = (search_hit(hit, first, changed.get(hit.memory.ref)) for hit in found)
        return MemorySearch(snapshot.commit, tuple(shown), tuple(notices))

    def list(
        self,
        *,
        status: str | None = None,
        kind: str | None = None,
        stale: bool = False,
        pinned: bool = False,
        demand: str | None = None,
    ) -> builtins.list[ListedMemory]:
        """The active and proposed memories, or those with `status` (which may be `all`), newest first.

        With `demand`, those that it reported. Its own, and a sandbox's, are included.
        """
        _require_one_of("status", status, (*get_args(memory_file.Status), "all"))
        _require_one_of("kind", kind, (*memory_file.KINDS, memory_file.FACT))
        revision = self._workspace.revision()
        snapshot = revision.snapshot
        demand_id = self._known_demand(snapshot, demand)
        _report(revision.catalogue)
        shared = revision.catalogue.pinned() if pinned else revision.catalogue.memories()
        own = lookup.own(snapshot, demand_id) if demand_id and not pinned else []
        standing = [memory for memory in shared + own if not memory.is_withdrawn]
        twin_of = {newer.ref: older.ref for newer, older in pairs.twin_pairs(standing, twins.LEAST_OVERLAP)}
        memories = [memory for memory in shared if demand is None or demand_id in memory.sources] + own
        statuses = ("active", "proposed") if status is None else (status,)
        chosen = [m for m in memories if (status == "all" or m.status in statuses) and kind in (None, m.kind)]
        chosen.sort(key=memory_file.chronologically, reverse=True)
        shown = (one for one in described(revision, chosen) if one.stale or not stale)
        return [ListedMemory(**vars(one), twin=twin_of.get(one.ref)) for one in shown]

    def export(self) -> Sequence[dict[str, object]]:
        """Every field of every memory, by id. As JSON Lines, `import_lines` takes them back."""
        from orchestrator.memory import transfer

        revision = self._workspace.revision()
        _report(revision.catalogue)
        return [transfer.fields_of(memory) for memory in revision.catalogue.memories()]

    def _demand(self, given: str | None) -> str | None:
        sandbox = self._workspace.sandbox
        return sandbox.demand if given is None and sandbox else given

    def _known_demand(self, snapshot: Snapshot, given: str | None) -> str | None:
        demand = self._demand(given)
        return None if demand is None else ids.resolve(snapshot, demand)

    def _retrievers(self, revision: Revision) -> Sequence[Retriever]:
        if not revision.snapshot.config.memory.semantic:
            return [WordRetriever()]
        from orchestrator.search.memories.by_vectors import VectorRetriever

        return [WordRetriever(), VectorRetriever(revision, self._workspace.progress)]

    def _each(
        self, verb: str, names: Sequence[str], step: Callable[[Draft, Memory], Memory]
    ) -> ChangedMemories:
        def change(draft: Draft) -> ChangedMemories:
            done = [step(draft, lookup.require(draft, name, self._demand(None))) for name in names]
            if len(done) > 1:
                draft.describe(f"{verb} {len(done)} memories")
            for memory in done:
                draft.describe(f"{verb} {memory.id}: {headline(memory.text, 60)}")
            return ChangedMemories(described(Revision(draft), done))

        return self._workspace.write(change)

    def _within_pins(self, draft: Draft, memory: Memory) -> Memory:
        if memory.pinned and len(Revision(draft).catalogue.pinned()) > limits.PINNED_MEMORIES:
            raise Refused(
                f"With {memory.id}, more than {limits.PINNED_MEMORIES} memories would be pinned. "
                "Unpin one first: `memory list --pinned` shows them."
            )
        return memory

    def _all(self, snapshot: Snapshot) -> Sequence[Memory]:
        own = [memory for name in ids.stored_ids(snapshot) for memory in lookup.own(snapshot, name)]
        return Revision(snapshot).catalogue.memories() + own

    def _changed_files(self) -> Sequence[Anchor]:
        if self._workspace.sandbox is None:
            return []
        from orchestrator.sandbox.checkouts import changed_files

        return [Anchor(repo, path) for repo, path in changed_files(self._workspace.sandbox.root)]


def _replaced(snapshot: Snapshot, name: str, by: Memory) -> str:
    older = lookup.find(snapshot, name, by.demand)
    if older is None:
        raise lookup.unknown(name)
    if older.id == by.id:
        raise BadInput(
            f"These are the words of {older.id} itself, which cannot supersede itself. Use `memory confirm`."
        )
    return older.id


def _changed(newest: Revision, found: Iterable[Hit], demand_id: str | None) -> dict[str, bool]:
    then = [hit.memory for hit in found]
    now = newest.catalogue.with_ids([memory.id for memory in then])
    now += lookup.own(newest.snapshot, demand_id) if demand_id else []
    states = {(memory.id, memory.text, memory.status) for memory in now}
    return {memory.ref: (memory.id, memory.text, memory.status) not in states for memory in then}


def _require_one_of(name: str, given: str | None, choices: Sequence[str]) -> None:
    if given is not None and given not in choices:
        raise BadInput(f"'{one_line(given, 50)}' is not a {name} of memory. Use one of {', '.join(choices)}.")


def _report(stored: queries.Catalogue) -> None:
    problems = stored.problems()
    for _, problem in problems[:5]:
        log.warning(f"Passed over a file: {problem}")
    if len(problems) > 5:
        log.warning(f"Passed over {len(problems) - 5} more. `orchestrator verify` lists them all.")
