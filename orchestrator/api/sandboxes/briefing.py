"""The knowledge for work in a joined checkout, from what this machine has of it. Only `refresh` fetches."""

import json
import shlex
import sqlite3
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from orchestrator.api.branches import branch_work
from orchestrator.api.memories.private_memories import is_private
from orchestrator.base.errors import OrchestratorError, Unavailable
from orchestrator.hosts import own_program
from orchestrator.index import index_format
from orchestrator.memory import entries, staleness, usage
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.revision import Revision
from orchestrator.package import conversation, gather, notes
from orchestrator.package.budget import least_budget, refusal
from orchestrator.package.build import Package, assemble, budget_of, packaged
from orchestrator.package.checkout_view import View, narrowed
from orchestrator.package.material import Material, Note
from orchestrator.package.segment import note_piece
from orchestrator.rules.rule_file import checks_for, load_rules
from orchestrator.sandbox import sandbox_paths, viewing
from orchestrator.sandbox.file_hook import Lookup
from orchestrator.sandbox.joined import CHECKS, Joined, around, personal_folder
from orchestrator.sandbox.rendering import Renderer
from orchestrator.sandbox.session import Prepared, Session, lookup_in, stamps
from orchestrator.search import prompts
from orchestrator.search.files.corpus import Postings
from orchestrator.store import databases, disk
from orchestrator.version import __version__

if TYPE_CHECKING:
    from orchestrator.hosts.host_protocol import Host


def how_to_record() -> str:
    command = f'`{shlex.join(own_program.find())} memory add "TEXT"`'
    if own_program.has_server():
        return (
            f"Call `remember` of the `{own_program.NAME}` MCP server, with kind `howto` for a how-to, or "
            f"else run {command}. It needs no demand, and reaches the team when this work lands."
        )
    return f"Run {command}, with `--kind howto` for a how-to. It reaches the team when this work lands."


def _how_to_read(*, is_prompted: bool) -> str:
    """`is_prompted` says that a hook will add what a prompt needs."""
    program = shlex.join(own_program.find())
    if own_program.has_server():
        ways = (
            f"The `{own_program.NAME}` MCP server's `recall` searches it, `locate` ranks files for a task, "
        )
        ways += f"and `read` opens a reference, as `{program} show REF` does."
    else:
        ways = (
            f"`{program} memory search WORDS` searches it, `{program} locate WORDS` ranks files for a task, "
        )
        ways += f"and `{program} show REF` opens a reference."
    first = (
        "" if is_prompted else " Before you start on a task, search it and rank files with the task's words."
    )
    return f"The project's knowledge, its shelf, is outside this checkout. {ways}{first}"


def without_knowledge() -> str:
    return (
        "This project keeps rules and findings for its agents, and they could not be read just now. "
        f"{_how_to_read(is_prompted=False)} Record what you learn that the code does not show. "
        f"{how_to_record()}\n"
    )


def fit(revision: Revision, joined: Joined) -> View:
    """Make `revision` recall as this user does on the checkout's branch."""
    snapshot = revision.snapshot
    if joined.repo not in snapshot.config.repos:
        raise Unavailable(f"The knowledge has no repository {joined.repo}. Run `orchestrator start .` again.")
    view = viewing.of_branch(revision, joined.repo, joined.top)
    revision.releases = {joined.repo: view.releases}
    revision.own = branch_work.own_memories(snapshot, joined)
    return view


def package(revision: Revision, joined: Joined, budget: int | None) -> Package:
    snapshot, repo, view = revision.snapshot, joined.repo, fit(revision, joined)
    if not (demand_id := branch_work.ticket_of(snapshot, repo, joined.branch or "")):
        material, budget = standing(revision, repo, view, is_prompted=False), budget_of(snapshot, budget)
        if budget < (least := least_budget(material)):
            raise refusal(material, budget, least)
        return packaged(material, conversation.opening(material, budget, sys.maxsize)[0], snapshot, budget)
    material = gather.gather(revision, demand_id)
    if repo in material.maps:
        material = narrowed(material, {repo: viewing.with_files(view, repo, joined.top, material)})
    material = replace(material, reading=_how_to_read(is_prompted=True), has_shelf=False)
    return assemble(material, snapshot, budget=budget, recording=how_to_record())


def standing(revision: Revision, repo: str, view: View, *, is_prompted: bool) -> Material:
    material = narrowed(gather.standing(revision, [repo]), {repo: view})
    private = [m for m in revision.own if is_private(m) and m.is_for([repo]) and revision.reaches(m)]
    pinned = (
        *(
            Note(memory.ref, "Your user's private note", memory.text)
            for memory in private
            if not memory.is_standing
        ),
        *material.pinned,
    )
    reading = _how_to_read(is_prompted=is_prompted)
    if private:
        reading += " Keep what is under `private/` out of findings, commits and pull requests."
    return replace(material, pinned=pinned, reading=reading, recording=how_to_record())


class Briefing:
    def __init__(self, session: Session) -> None:
        self._session, self._joined = session, session.joined
        git_dir = branch_work.workspace_of(self._joined).store.branch.objects.git_dir
        own = personal_folder(self._joined.location)
        self._watched = list(map(str, (git_dir / "refs/heads", git_dir / "packed-refs", own)))
        self._stamps = stamps(self._watched)
        self._snapshot = branch_work.cached_snapshot(self._joined)
        self._revision = Revision(self._snapshot)
        self._view = fit(self._revision, self._joined)
        self._budget = self._snapshot.config.package.budget
        if self._snapshot.config.package.holdout and (ticket := self._ticket()):
            self._revision.is_held_out = usage.is_held_out(self._snapshot, ticket)

    def opening(self, host: "Host", room: int) -> str:
        self._store_checks()
        if not room:
            return ""
        repo, seen = self._joined.repo, self._session.seen
        material = standing(self._revision, repo, self._view, is_prompted=bool(host.room("prompt")))
        if not host.room("prompt") and (demand := self._ticket()):
            task = f" This branch is for the demand {demand}: call `package` for its spec and progress."
            material = replace(material, reading=material.reading + task)
        if (self._joined.top / sandbox_paths.CONTEXT).is_file():
            ended = f" A package that names `{sandbox_paths.SHELF}` is of earlier work: pass over its demand."
            material = replace(material, reading=material.reading + ended)
        loaded = self._loaded(host, material)
        material = material.without(loaded)
        layout, owed = conversation.opening(material, self._budget, room)
        self._note(packaged(material, layout, self._snapshot, self._budget), material, loaded)
        seen.add("owed", *owed)
        seen.add("started", host.name)
        return layout.text

    def for_task(self, host: "Host", task: str, room: int) -> str | None:
        """What the first prompt on a branch brings. None if the branch only goes on with earlier work."""
        session, repo, view = self._session, self._joined.repo, self._view
        known, before = session.known(), session.seen.values("briefed")[-1:]
        demand, owed = self._ticket(), session.seen.values("owed")
        session.seen.add("tried", session.branch)
        is_same_work = before in ([view.tracked], [""]) and not view.is_other_branch
        if is_same_work and not demand:
            session.seen.add("briefed", session.branch)
            return None
        if not demand and not prompts.has_subject(task) and not owed:
            return ""
        material = gather.for_prompt(self._revision, repo, task, demand)
        material = narrowed(material, {repo: viewing.with_files(view, repo, self._joined.top, material)})
        material = replace(material, cautions={k: v for k, v in material.cautions.items() if v not in known})
        layout = conversation.for_prompt(material, known, set(owed), self._budget, room)
        self._note(packaged(material, layout, self._snapshot, self._budget), material, layout.taken("work"))
        cut = {omission.ref for omission in layout.omitted}
        session.seen.add("named", *(ref for ref in owed if "#section=" in ref and ref not in cut))
        if layout.text and (demand or prompts.has_subject(task)):
            session.seen.add("briefed", session.branch)
        return layout.text

    def _ticket(self) -> str | None:
        return branch_work.ticket_of(self._snapshot, self._joined.repo, self._session.branch)

    def _loaded(self, host: "Host", material: Material) -> set[str]:
        top = self._joined.top
        renderer = Renderer(material, self._snapshot, self._budget, top, {self._joined.repo: top})
        return renderer.rules_from(host.loads(top))

    def _note(self, package: Package, material: Material, more: Collection[str]) -> None:
        self._session.seen.add("shown", *package.rules, *(memory.id for memory in package.memories), *more)
        self._session.seen.add("named", *material.cautions.values())

    def prepare(self) -> Lookup:
        """Make the table that the file hook and later prompts read, unless the cache has it."""
        self._store_checks()
        revision, repo = self._revision, self._joined.repo
        folder = revision.cache / "notes" / repo
        parts = [
            self._snapshot.oid(name)
            for name in self._snapshot.names("")
            if name not in ("demand", "kept-answers")
        ]
        own = [memory.as_json() for memory in revision.own]
        key = index_format.digest(__version__, parts, self._view.releases, own, revision.is_held_out)
        with databases.building(folder):
            if (database := databases.open_stored(folder, key)) is None:
                database = sqlite3.connect(":memory:")
                database.execute("CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID")
                rows = sorted((json.dumps(name), json.dumps(value)) for name, value in self._table().items())
                database.executemany("INSERT INTO notes VALUES (?, ?)", rows)
                databases.store(folder, key, database, self._snapshot)
        lookup = lookup_in(database)
        self._session.point_to(Prepared(str(folder), key, lookup("memories"), self._watched, self._stamps))
        return lookup

    def _store_checks(self) -> None:
        file, repo = self._joined.state / CHECKS, self._joined.repo
        if checks := checks_for(self._snapshot, ""):
            from orchestrator.sandbox import guard

            if table := guard.table(checks, {repo: self._snapshot.config.repos[repo]}):
                disk.write_atomically(file, table)
                return
        file.unlink(missing_ok=True)

    def _table(self) -> dict[str, object]:
        from orchestrator.sandbox import file_notes

        revision, repo = self._revision, self._joined.repo

        def is_offered(memory: Memory) -> bool:
            return (
                not (memory.is_standing or memory.remedy)
                and memory.is_for([repo])
                and revision.reaches(memory)
            )

        memories = {m.words_id: m for m in (*revision.own, *revision.catalogue.active()) if is_offered(m)}
        hits = staleness.checked(revision, list(memories.values()))
        texts = {f"text {hit.memory.ref}": note_piece(*notes.ranked([hit], ())).text for hit in hits}
        words = {memory.ref: set().union(*entries.of_entry(memory)) for memory in memories.values()}
        rules = [rule for rule in load_rules(self._snapshot) if rule.reaches("")]
        return prompts.table(words, repo) | texts | file_notes.table(revision, rules, [repo])

    def warm(self) -> None:
        """Fill the caches that the next hooks need."""
        Postings(self._revision, self._joined.repo)
        self.prepare()


def refresh(joined: Joined) -> None:
    """The hooks that follow should not wait for a slow remote, so the caches are filled before it too."""
    from orchestrator.api.branches.syncing import sync

    session = Session(joined, "")
    session.clean_up()
    with suppress(OrchestratorError):
        Briefing(session).warm()
    with suppress(OrchestratorError):
        sync(branch_work.workspace_of(joined))
    Briefing(Session(joined, "")).warm()


if __name__ == "__main__" and (checkout := around(Path(sys.argv[1]))):
    refresh(checkout)
