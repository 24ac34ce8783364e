"""Add, search and list memories, move them through their life cycle, and bring them in and out in bulk."""

import builtins
import heapq
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, get_args

from orchestrator.api.arguments import clean_reason
from orchestrator.api.memories import private_memories
from orchestrator.api.memories.memory_views import (
    AddedMemory,
    ChangedMemories,
    EditedMemory,
    GarbageCollected,
    LeftOut,
    ListedMemory,
    MemoryImport,
    MemoryInfo,
    MemorySearch,
    added,
    describe,
    describe_other,
    described,
    search_hit,
    with_look_alikes,
)
from orchestrator.api.workspace import Workspace
from orchestrator.base import audiences, clock, limits
from orchestrator.base.code_refs import Anchor
from orchestrator.base.errors import BadInput, Conflict, Refused, Unavailable
from orchestrator.base.models import as_tuple
from orchestrator.demands import ids
from orchestrator.memory import catalogue, lookup, memory_file, mentions, staleness
from orchestrator.memory import evidence as citing
from orchestrator.memory.entries import Entry, reaches, repos_of
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.revision import Revision
from orchestrator.sandbox.joined import Joined, left_branch, made_personal_folder, sandbox_wins
from orchestrator.search.memories import by_anchor, hits, twins
from orchestrator.search.memories.by_words import WordRetriever
from orchestrator.search.memories.hits import Hit
from orchestrator.search.memories.retriever import Retriever
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Snapshot
from orchestrator.text.decoding import clean
from orchestrator.text.display import one_line, plural

if TYPE_CHECKING:
    from orchestrator.demands.order_file import Action
    from orchestrator.memory.transfer import Arrivals
    from orchestrator.memory.writer import Writer

log = logging.getLogger(__name__)
T = TypeVar("T")

#: How far down each retriever's ranking is read, beyond the hits that were asked for.
_DEPTH, _FILTERED_DEPTH = 40, 2000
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
        repos: Sequence[str] = (),
        audience: Sequence[str] = (),
        private: bool = False,
    ) -> AddedMemory:
        """Remember `text`.

        With `demand`, or in a sandbox, only that demand recalls it until the demand closes. In a joined
        checkout, only you do until the branch lands. With `private`, it stays on this machine, for you.

        With `proposed`, a memory outside a demand waits for review, and does not restore a forgotten memory
        with the same text. `repos` limits a how-to, an instruction or a later pin to those repositories.
        `audience` limits it to those kinds of agent.

        The text `Confirms ID` repeats that memory's words, and `Corrects ID: TEXT` supersedes it with TEXT.
        """
        from orchestrator.demands.findings import Finding, labelled, verdict_in
        from orchestrator.memory.demand_findings import add, as_memory, as_verdict

        workspace = self._workspace
        finding = labelled(Finding(memory_file.clean_text(text), kind, as_tuple(anchors)))
        arriving = as_memory(finding, workspace.actor).changed(
            supersedes=as_tuple(supersedes),
            repos=as_tuple(repos),
            audience=audiences.clean_all(as_tuple(audience)),
        )
        if private and (demand is not None or proposed or kind == "scratch"):
            raise BadInput("A private memory has no demand, is not scratch, and is not reviewed.")
        if not workspace.is_local:
            private_memories.refuse_unknown(workspace, [arriving.text])
        elif kept := private_memories.Keeper.of(workspace).kept(arriving):
            return added(*kept)
        if verdict_in(arriving.text):
            read = (workspace.joined and workspace.cached()) or workspace.read()
            mine = private_memories.only_for(workspace, read)
            of_demand = lookup.own_active(read, self._known_demand(read, demand))
            arriving = as_verdict(read, arriving, [*mine, *of_demand])
        if private:
            return added(*self._add_private(arriving))
        if (joined := self._branch_checkout(demand)) and not proposed:
            from orchestrator.api.branches.syncing import learn

            memory, created, snapshot = learn(workspace, joined, arriving)
            own = private_memories.only_for(self._workspace, snapshot) if snapshot else []
            twin = twins.find(Revision(snapshot).catalogue, memory, own) if snapshot else None
            return added(memory, created, memory.demand or None, twin)
        revision = workspace.revision()
        demand_id = "" if joined else self._known_demand(revision.snapshot, demand) or ""
        if demand_id and self._is_default(demand) and not self._is_still_for(revision.snapshot, demand_id):
            demand_id, proposed = "", True
        if kind == "scratch" and not demand_id:
            raise BadInput(
                "A scratch memory lasts only as long as its demand. Name one, or use another kind."
            )
        arriving = arriving.changed(
            status="proposed" if (proposed and not demand_id) or self._is_strangers_checkout() else "active",
            demand=demand_id,
            sources=(demand_id or workspace.actor,),
        )
        twin = twins.find(revision.catalogue, arriving, lookup.own_active(revision.snapshot, demand_id))
        nearby = self._changed_files()

        def change(writer: "Writer") -> tuple[Memory, bool]:
            memory, created = add(writer, arriving, nearby, workspace.working_on)
            writer.draft.describe(f"Remember {memory.id}")
            return memory, created

        return added(*self._write(change), demand_id or None, twin)

    def edit(self, memory: str, text: str, *, based_on: str | None = None) -> EditedMemory:
        """Replace a memory's text. It keeps its id, pin and sources, and stops being stale.

        `based_on` is the hash that you read. If the text has changed since, `Conflict` is raised.
        """
        from orchestrator.package.pins import keeping_room

        words = memory_file.clean_text(text)
        if private := self._private_named(memory):
            private = private_memories.save(self._location, private.changed(text=words))
            return EditedMemory(private.id, private.status, private.text, private.hash)

        def change(writer: "Writer") -> Memory:
            stored = lookup.require(writer.draft, memory, self._demand(None))
            if based_on not in (None, stored.hash) and stored.text != words:
                raise Conflict(
                    f"The memory {stored.id} has changed since you read it. Make your edit again on the "
                    f"text below, whose hash is {stored.hash}.\n\n{stored.text}"
                )
            writer.draft.describe(f"Edit {stored.id}")
            with keeping_room(writer.draft, stored.pinned):
                return writer.reword(stored, words)

        edited = self._write(change)
        return EditedMemory(edited.id, edited.status, edited.text, edited.hash)

    def import_lines(self, lines: str) -> MemoryImport:
        """Add JSON Lines in one commit, or nothing if a line is bad. A forgotten memory stays forgotten."""
        from orchestrator.memory import transfer

        return self._import(transfer.of_text(lines, self._workspace.actor, clock.stamp(clock.now())))

    def import_path(self, path: str | os.PathLike[str]) -> MemoryImport:
        """Like `import_lines`, for a file or for a folder of Markdown memories.

        Other tools' memories are an agent's words: with `memory.review`, they wait for a person.
        """
        from orchestrator.memory import transfer

        return self._import(transfer.of_path(Path(path), self._workspace.actor, clock.stamp(clock.now())))

    def _import(self, found: "Arrivals") -> MemoryImport:
        from orchestrator.memory import transfer

        arriving, left_out = transfer.merged(found.lines), tuple(LeftOut(*one) for one in found.left_out)

        def change(writer: "Writer") -> MemoryImport:
            mentions.prepare(writer.code, (line.memory.text for line in arriving if not line.is_whole))
            new, waits = 0, found.by_agents and writer.draft.config.memory.review
            with self._workspace.progress("Importing memories", len(arriving)) as advance:
                for memory, is_whole in arriving:
                    new += writer.admit_imported(
                        memory.changed(status="proposed") if waits else memory, is_whole
                    )
                    advance(1)
            writer.draft.describe(f"Import {plural(new, 'memory', 'memories')}")
            return MemoryImport(new, len(found.lines) - new, new if waits else 0, left_out)

        return self._write(change)

    def accept(self, *memories: str) -> ChangedMemories:
        """Make proposed memories active, apply proposed changes, and mark agents' how-tos as reviewed.

        A stale memory or wiki page is confirmed too.
        """
        return self._judge("Accept", memories, "accept")

    def confirm(self, *memories: str) -> ChangedMemories:
        """Confirm that memories or wiki pages still hold. This clears staleness and `wrong` ratings."""
        return self._judge("Confirm", memories, "confirm")

    def pin(self, *memories: str, repos: Sequence[str] = ()) -> ChangedMemories:
        """Put memories in every package, or in those of `repos`. It is refused if they have no room there."""
        from orchestrator.package.pins import keeping_room

        def step(writer: "Writer", memory: Memory) -> Memory:
            with keeping_room(writer.draft):
                return writer.pin(memory, as_tuple(repos))

        return self._each("Pin", memories, step)

    def unpin(self, *memories: str) -> ChangedMemories:
        """Unpin memories, so that they are recalled only when they are relevant."""
        return self._each("Unpin", memories, lambda writer, one: writer.unpin(one))

    def promote(self, memory: str, *, topic: str, evidence: Sequence[str]) -> ChangedMemories:
        """Make a memory a fact, with a configured topic and evidence that resolves."""
        snapshot, checkouts = self._workspace.read(), self._workspace.checkouts()
        cited = [citing.resolve(snapshot, given, checkouts=checkouts) for given in as_tuple(evidence)]
        return self._each("Promote", [memory], lambda writer, one: writer.promote(one, topic, cited))

    def rate(
        self, memory: str, verdict: str, *, demand: str | None = None, reason: str = ""
    ) -> ChangedMemories:
        """Rate a memory as `helped` or `wrong`.

        The rating is recorded for `demand`, else for the sandbox's demand, else for you. A memory rated wrong
        enters the review queue, which shows `reason`.
        """
        from orchestrator.api.sight import Sight

        _require_one_of("rating", verdict, ("helped", "wrong"))
        why = clean_reason(reason)
        snapshot = self._workspace.read()
        Sight(self._workspace, snapshot).require(memory)
        rater = self._known_demand(snapshot, demand) or self._workspace.actor
        return self._each(
            "Rate",
            [memory],
            lambda writer, one: writer.rate(one, rater, helped=verdict == "helped", reason=why),
        )

    def forget(self, *memories: str) -> ChangedMemories:
        """Take memories out of recall, reject proposals, or delete wiki pages and kept answers.

        `restore` brings back a memory or a page, but not a proposed change or an answer.
        """
        now, joined, local = clock.stamp(clock.now()), self._workspace.joined, {}
        for name in memories:
            if (private := self._private_named(name)) and (
                private.status != "forgotten" or not self._has(name)
            ):
                local[name] = private_memories.save(self._location, private.forgotten(now))
                # The hooks made this copy of the team's remedy, and the user means both.
                if private.remedy and self._has(name):
                    del local[name]
            elif joined:
                from orchestrator.api.branches.syncing import withdraw_unsent

                if (unsent := withdraw_unsent(joined, name)) and not self._has(name):
                    local[name] = unsent
        return _with_local(memories, local, lambda names: self._judge("Forget", names, "reject"))

    def restore(self, *memories: str) -> ChangedMemories:
        """Bring back memories that were forgotten or superseded, and wiki pages that were deleted."""
        from orchestrator.api.curation import verdicts
        from orchestrator.api.records.restoring import undelete

        def step(writer: "Writer", name: str) -> Memory | MemoryInfo:
            if not memory_paths.is_wiki(name):
                return writer.restore(lookup.require(writer.draft, name, self._demand(None)))
            undelete(self._workspace, writer.draft, name)
            return verdicts.described(verdicts.find(writer.draft, name))

        local = {
            name: private_memories.save(self._location, private.activated())
            for name in memories
            if (private := self._private_named(name)) and private.is_withdrawn
        }
        return _with_local(memories, local, lambda names: self._commit("Restore", names, step))

    def forget_all(self, confirmation: str) -> ChangedMemories:
        """Forget every memory, and touch nothing else. `confirmation` must be `FORGET ALL`."""
        if confirmation != FORGET_ALL:
            raise Refused(
                f"Nothing was forgotten. To forget every memory, confirm with the words {FORGET_ALL}."
            )

        def change(writer: "Writer") -> ChangedMemories:
            going = {memory.path for memory in forgettable(writer.draft)}
            # What was superseded goes too, uncounted, so that `gc` drops its text.
            every = [writer.forget(one) for one in _all(writer.draft) if one.status != "forgotten"]
            forgotten = [one for one in every if one.path in going]
            writer.draft.describe(f"Forget all {plural(len(forgotten), 'memory', 'memories')}")
            return ChangedMemories(tuple(describe(one, "") for one in forgotten))

        return self._write(change)

    def gc(self) -> GarbageCollected:
        """Drop the text of what was forgotten over 30 days ago. The Git history keeps it.

        Kept answers that have expired, or whose code has changed, are deleted.
        """
        from orchestrator.memory import kept_answers

        def change(writer: "Writer") -> GarbageCollected:
            emptied = writer.empty_past_grace(_all(writer.draft, "forgotten"))
            answers = kept_answers.drop_dead(writer.draft)
            if emptied:
                dropped = plural(len(emptied), "forgotten memory", "forgotten memories")
                writer.draft.describe(f"Drop the text of {dropped}")
            if answers:
                writer.draft.describe(f"Drop {plural(answers, 'kept answer')}")
            return GarbageCollected(tuple(describe(one, "") for one in emptied), answers)

        return self._write(change)

    def search(
        self,
        text: str = "",
        *,
        files: Sequence[str] = (),
        demand: str | None = None,
        limit: int = 8,
        at: str | None = None,
        retrievers: Sequence[Retriever] | None = None,
        repos: Sequence[str] = (),
        audience: str | None = None,
    ) -> MemorySearch:
        """Active memories that match `text` or are anchored to `files` (`[REPO:]PATH`), best first.

        Memories private to `demand`, or to the sandbox's demand, are included. `retrievers` replace the
        built-in ones. `repos` leaves out what belongs only to other repositories. `audience` is the kind
        of agent that asks, by default that of the sandbox or the token.
        """
        text, files = clean(text, "The query", limits.SPEC_BYTES).strip(), as_tuple(files)
        if not text and not files:
            raise BadInput("There is nothing to search for. Give some words, or a file.")
        if limit < 1:
            raise BadInput("The limit must be at least 1.")
        newest = self._workspace.revision(audience=audience)
        revision = newest if at is None else self._workspace.revision(at, audience)
        snapshot, code = revision.snapshot, revision.code
        demand_id = self._known_demand(newest.snapshot, demand)
        own = lookup.own_active(snapshot, demand_id)
        if at is None:
            own = _distinct(
                [
                    *own,
                    *(
                        one
                        for one in private_memories.only_for(self._workspace, snapshot)
                        if one.status == "active"
                    ),
                ]
            )
        is_in_repos, on_branch = (
            _concerning(snapshot, as_tuple(repos)),
            on_callers_branch(self._workspace, revision),
        )
        audience = revision.audience

        def is_wanted(entry: Entry) -> bool:
            # A person who searches has no audience, and wants to find everything.
            return is_in_repos(entry) and on_branch(entry) and (not audience or reaches(entry, audience))

        depth = limit + (_FILTERED_DEPTH if repos or audience else _DEPTH)
        rankings, notices = {}, []
        _report(revision.catalogue)
        for way in (retrievers or self._retrievers(revision)) if text else ():
            try:
                rankings[way.name] = [*filter(is_wanted, way.rank(revision.catalogue, own, text, depth))]
            except Unavailable as outage:
                notices.append(f"Searched without {way.name}. {outage}")
                log.warning(notices[-1], extra={"notice": f"Searched without {way.name}."})
        named, ranked = by_anchor.files_named(code, files), chain(own, *rankings.values())
        anchored = by_anchor.rank(revision.catalogue, code, named, depth, ranked) if files else []
        anchored = [one for one in anchored if is_wanted(one.entry)]
        found = hits.best(revision, hits.added_up(hits.fuse(rankings) + anchored), limit)
        changed = _changed(newest, found, demand_id) if at is not None else {}
        first = [hit.entry for hit in found[:_TWINS_AMONG]]
        shown = (search_hit(code, hit, first, changed.get(hit.entry.ref)) for hit in found)
        return MemorySearch(snapshot.commit, tuple(shown), tuple(notices))

    def list(
        self,
        *,
        status: str | None = None,
        kind: str | None = None,
        stale: bool = False,
        pinned: bool = False,
        demand: str | None = None,
        repos: Sequence[str] = (),
        limit: int | None = None,
    ) -> builtins.list[ListedMemory]:
        """The active and proposed memories, or those with `status` (which may be `all`), newest first.

        `demand` selects the memories that this demand reported. Memories private to it, or to the sandbox's
        demand, are included. `repos` leaves out what belongs only to other repositories. With `limit`, only
        that many are returned.
        """
        from orchestrator.memory import deliveries

        _require_one_of("status", status, (*get_args(memory_file.Status), "all"))
        _require_one_of("kind", kind, (*memory_file.KINDS, memory_file.FACT))
        revision = self._workspace.revision()
        snapshot = revision.snapshot
        demand_id = self._known_demand(snapshot, demand)
        _report(revision.catalogue)
        if limit is not None and limit < 1:
            raise BadInput("The limit must be at least 1.")
        stored = revision.catalogue
        statuses = {None: ("active", "proposed"), "all": get_args(memory_file.Status)}.get(status, (status,))
        shared: Iterable[Memory] = stored.newest(statuses)
        if pinned or kind:
            shared = _newest_first(stored.pinned() if pinned else stored.memories(*statuses, kind=kind))
        own = lookup.own(snapshot, demand_id) if demand_id and not pinned else []
        own = _distinct(
            [*own, *([] if pinned or demand else private_memories.only_for(self._workspace, snapshot))]
        )
        reported = (memory for memory in shared if demand is None or demand_id in memory.sources)
        every = heapq.merge(reported, _newest_first(own), key=memory_file.chronologically, reverse=True)
        is_in_repos = _concerning(snapshot, as_tuple(repos))
        wanted = (m for m in every if m.status in statuses and kind in (None, m.kind) and is_in_repos(m))
        if stale:
            candidates = [*wanted]
            wanted = (
                m for m, why in zip(candidates, staleness.reasons(revision, candidates), strict=True) if why
            )
        chosen = [*islice(wanted, limit)]
        pool = with_look_alikes(stored, [one for one in (*chosen, *own) if not one.is_withdrawn])
        pairs = twins.twin_pairs(pool, twins.LEAST_OVERLAP)
        # A demand holds a copy of a memory that it confirms.
        twin_of = {newer.ref: older.ref for newer, older in pairs if newer.id != older.id}
        used = deliveries.counts(snapshot)
        return [
            ListedMemory(**vars(one), twin=twin_of.get(one.ref), used=used[one.ref], hash=memory.hash)
            for memory, one in zip(chosen, described(revision, chosen), strict=True)
        ]

    def proposals(self, *, limit: int | None = None) -> builtins.list[ListedMemory]:
        """The proposed memories, newest first. With `limit`, only that many."""
        return self.list(status="proposed", limit=limit)

    def export(self) -> Sequence[dict[str, object]]:
        """Every field of every memory, by id. Written as JSON Lines, they can be read by `import_lines`."""
        from orchestrator.memory import transfer

        revision = self._workspace.revision()
        _report(revision.catalogue)
        return [transfer.fields_of(memory) for memory in revision.catalogue.memories()]

    def _demand(self, given: str | None) -> str | None:
        sandbox, joined = self._workspace.sandbox, self._workspace.joined
        if not (sandbox and self._is_default(given)):
            return given
        return None if joined and not sandbox_wins(sandbox.root) else sandbox.demand

    def _is_default(self, demand: str | None) -> bool:
        """The server fills in its sandbox's demand for a call that names none."""
        agent = self._workspace.agent
        return demand is None or bool(self._workspace.sandbox and agent and agent.demand == demand)

    def _branch_checkout(self, demand: str | None) -> Joined | None:
        """The joined checkout whose branch gets a new finding, unless a named demand or a sandbox does."""
        joined = self._workspace.joined
        if joined is None or not self._is_default(demand):
            return None
        from orchestrator.api.branches.branch_work import is_open

        if (own := self._demand(None)) and (sandbox := self._workspace.sandbox):
            if is_open(self._workspace.read(), own):
                return None
            sandbox.note_ended()
        return joined

    def _is_still_for(self, snapshot: Snapshot, demand_id: str) -> bool:
        sandbox = self._workspace.sandbox
        if sandbox is None or not left_branch(sandbox.root):
            return True
        from orchestrator.api.branches.syncing import is_sandboxes_branch

        return is_sandboxes_branch(snapshot, sandbox.root, demand_id)

    def _is_strangers_checkout(self) -> bool:
        if self._workspace.joined is None:
            return False
        from orchestrator.api.branches.syncing import is_strangers_checkout

        return is_strangers_checkout(self._workspace)

    @property
    def _location(self) -> str:
        return self._workspace.store.branch.location

    def _private(self) -> Sequence[Memory]:
        return private_memories.load_all(self._location) if self._workspace.is_local else []

    def _private_named(self, name: str) -> Memory | None:
        return next((memory for memory in self._private() if name in (memory.id, memory.path)), None)

    def _has(self, name: str) -> bool:
        snapshot = self._workspace.cached()
        return bool(snapshot and lookup.find_anywhere(snapshot, name))

    def _add_private(self, memory: Memory) -> tuple[Memory, bool]:
        workspace = self._workspace
        if not workspace.is_local:
            raise Refused("A server keeps no private memories.")
        for name in memory.repos:
            (workspace.cached() or workspace.read()).config.repo(name)
        folder = made_personal_folder(self._location)
        return private_memories.add(folder, memory, may_be_an_agents=bool(workspace.working_on))

    def _known_demand(self, snapshot: Snapshot, given: str | None) -> str | None:
        demand = self._demand(given)
        return None if demand is None else ids.resolve(snapshot, demand)

    def _retrievers(self, revision: Revision) -> Sequence[Retriever]:
        if not revision.snapshot.config.memory.semantic:
            return [WordRetriever()]
        from orchestrator.search.memories.by_vectors import VectorRetriever

        return [WordRetriever(), VectorRetriever(revision, self._workspace.progress)]

    def _write(self, change: "Callable[[Writer], T]") -> T:
        from orchestrator.memory.writer import Writer

        workspace, checkouts = self._workspace, self._workspace.checkouts()
        return workspace.write(
            lambda draft: change(Writer(draft, workspace.actor, workspace.agent, checkouts))
        )

    def _judge(self, verb: str, names: Sequence[str], action: "Action") -> ChangedMemories:
        from orchestrator.api.curation import verdicts

        stored = self._workspace.revision().catalogue if action == "accept" else None

        def step(writer: "Writer", name: str) -> Memory | MemoryInfo:
            if action == "reject" and (answer := _forgotten_answer(writer, name)):
                return answer
            subject, twin = verdicts.find(writer.draft, name, self._demand(None)), None
            if stored and isinstance(subject, Memory) and subject.status == "proposed":
                twin = twins.among(subject, stored.alike(subject))
            done = verdicts.carry_out(
                writer, subject, action, other=twin.ref if twin else "", keeps_both=False
            )
            status = "forgotten" if action == "reject" else "active"
            return done if isinstance(done, Memory) else verdicts.described(done, status=status)

        return self._commit(verb, names, step)

    def _each(
        self, verb: str, names: Sequence[str], step: "Callable[[Writer, Memory], Memory]"
    ) -> ChangedMemories:
        demand = self._demand(None)
        return self._commit(verb, names, lambda w, name: step(w, lookup.require(w.draft, name, demand)))

    def _commit(
        self, verb: str, names: Sequence[str], step: "Callable[[Writer, str], Memory | MemoryInfo]"
    ) -> ChangedMemories:
        """Take `step` for each name, in a commit whose subject starts with `verb`."""
        for name in names:
            if self._private_named(name) and not self._has(name):
                raise BadInput(
                    f"{name} is private, so it can only be edited, corrected, forgotten or restored. "
                    "To share it, add its words as a memory that is not private."
                )

        def change(writer: "Writer") -> ChangedMemories:
            draft, done = writer.draft, [step(writer, name) for name in names]
            if len(done) > 1:
                draft.describe(f"{verb} {len(done)} memories")
            for one in done:
                draft.describe(f"{verb} {one.ref if one.kind == 'page' else one.id}")
            memories = iter(described(Revision(draft), [one for one in done if isinstance(one, Memory)]))
            return ChangedMemories(tuple(next(memories) if isinstance(one, Memory) else one for one in done))

        return self._write(change)

    def _changed_files(self) -> Sequence[Anchor]:
        if self._workspace.sandbox is None:
            return []
        from orchestrator.sandbox.checkouts import changed_files

        return [Anchor(repo, path) for repo, path in changed_files(self._workspace.sandbox.root)]


def on_callers_branch(workspace: Workspace, revision: Revision) -> Callable[[Entry], bool]:
    """A filter that leaves out what holds only on release branches other than the caller's checkout's."""
    tops, named = workspace.checkouts(), revision.catalogue.branches()
    if not (tops and named):
        return lambda entry: True
    from orchestrator.sandbox.viewing import release_of

    repos = revision.snapshot.config.repos
    here = {
        one
        for name in tops.keys() & repos.keys()
        for one in release_of(tops[name], repos[name], named) or [repos[name].branch]
    }
    return lambda entry: (
        not (
            isinstance(entry, Memory)
            and entry.branches
            and not memory_paths.is_own(entry.path)
            and here.isdisjoint(entry.branches)
        )
    )


def _forgotten_answer(writer: "Writer", name: str) -> MemoryInfo | None:
    """Delete the kept answer with this id or path, even if it is malformed."""
    from orchestrator.memory import kept_answers

    path = name if kept_answers.is_path(name) else f"{kept_answers.FOLDER}/{name[:2]}/{name}.json"
    if (data := writer.draft.read(path)) is None:
        return None
    if writer.agent:
        raise Refused("Only an admin can forget a kept answer.")
    question = ""
    with suppress(BadInput):
        question = kept_answers.parse(path, data).question
    writer.draft.delete(path)
    return describe_other(path, question, "answer", "", id=Path(path).stem, status="forgotten")


def _newest_first(memories: Iterable[Memory]) -> builtins.list[Memory]:
    return sorted(memories, key=memory_file.chronologically, reverse=True)


def forgettable(snapshot: Snapshot) -> builtins.list[catalogue.Outline | Memory]:
    """What `forget_all` takes out of recall and review, each memory once however many files hold it."""
    found: dict[str, catalogue.Outline | Memory] = {}
    shared: Sequence[catalogue.Outline | Memory] = Revision(snapshot).catalogue.outlines()
    for memory in [*shared, *(one for one in lookup.all_own(snapshot) if not one.is_withdrawn)]:
        found.setdefault(memory.words_id, memory)
    return [*found.values()]


def _distinct(memories: Iterable[Memory]) -> builtins.list[Memory]:
    return [*{memory.path: memory for memory in memories}.values()]


def _with_local(
    names: Sequence[str], local: dict[str, Memory], others: Callable[[Sequence[str]], ChangedMemories]
) -> ChangedMemories:
    """The memories that were changed on this machine, and the result of `others` for the remaining names."""
    rest = [name for name in names if name not in local]
    shared = others(rest).memories if rest or not local else ()
    return ChangedMemories((*(describe(one, "") for one in local.values()), *shared))


def _all(snapshot: Snapshot, *statuses: str) -> Sequence[Memory]:
    """The project's memories, or those with `statuses`, and all that demands keep to themselves."""
    return Revision(snapshot).catalogue.memories(*statuses) + lookup.all_own(snapshot)


def _concerning(snapshot: Snapshot, repos: Sequence[str]) -> Callable[[Entry], bool]:
    """A filter for memories that are for these repositories, about their code, or tied to no repository."""
    for name in repos:
        snapshot.config.repo(name)
    return lambda memory: not repos or not (own := repos_of(memory)) or not own.isdisjoint(repos)


def _changed(newest: Revision, found: Iterable[Hit], demand_id: str | None) -> dict[str, bool]:
    then = [hit.entry for hit in found]
    now = newest.catalogue.with_ids([memory.id for memory in then])
    now += lookup.own(newest.snapshot, demand_id) if demand_id else []
    states = set(map(_state, now))
    return {entry.ref: _state(entry) not in states for entry in then}


def _state(entry: Entry) -> tuple[str, ...]:
    return entry.id, entry.text, entry.status if isinstance(entry, Memory) else "active"


def _require_one_of(name: str, given: str | None, choices: Sequence[str]) -> None:
    if given is not None and given not in choices:
        raise BadInput(f"'{one_line(given, 50)}' is not a {name} of memory. Use one of {', '.join(choices)}.")


def _report(stored: catalogue.Catalogue) -> None:
    problems = stored.problems()
    for _, problem in problems[:5]:
        log.warning(f"Passed over a file: {problem}")
    if len(problems) > 5:
        log.warning(f"Passed over {len(problems) - 5} more. `orchestrator verify` lists them all.")
