"""Demands: from open, through claims, progress and evidence, to close."""

import builtins
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, get_args

from orchestrator.api.arguments import clean_reason, read_ticket
from orchestrator.api.demands import demand_views
from orchestrator.api.demands.demand_views import Closed, Collected, DemandDetails, DemandSummary
from orchestrator.api.workspace import Workspace, actor_name
from orchestrator.base import clock, limits
from orchestrator.base.errors import BadInput, Conflict, Refused
from orchestrator.base.models import as_tuple
from orchestrator.demands import claims, criteria, demand_folder, demand_links, ids
from orchestrator.demands.demand_folder import Demand, Status, Verdict
from orchestrator.demands.demand_links import Relation
from orchestrator.demands.findings import Finding
from orchestrator.demands.findings import parse as parse_findings
from orchestrator.memory import agents
from orchestrator.store.snapshot import Draft
from orchestrator.text import decoding
from orchestrator.text.display import one_line
from orchestrator.text.redaction import redact

if TYPE_CHECKING:
    from orchestrator.api.demands.transitions import Closing

log = logging.getLogger(__name__)


class Demands:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def open(
        self,
        demand_id: str | None = None,
        *,
        title: str | None = None,
        spec: str | None = None,
        repos: Sequence[str] = (),
        follows: str | None = None,
    ) -> DemandSummary:
        """Open a demand, or update its text. `spec` is Markdown, or the JSON of a tracker's issue.

        Without `repos` it involves every repository. With `follows` it is a follow-up: it is linked to that
        demand, takes its repositories by default, and needs no id.
        """
        from orchestrator.api.demands.transitions import open_demand, open_follow_up

        if demand_id is None and follows is None:
            raise BadInput("Give the demand an id. Only a follow-up can do without one.")
        ticket = read_ticket(title, spec, self._workspace.criteria_field)
        names, actor, agent = as_tuple(repos), self._workspace.actor, self._workspace.agent

        def change(draft: Draft) -> DemandSummary:
            if follows is None:
                return demand_views.summary(draft, open_demand(draft, demand_id or "", ticket, names, actor))
            earlier = demand_folder.load(draft, follows)
            in_sandbox = bool(self._workspace.sandbox or self._workspace.joined)
            opened = open_follow_up(
                draft, earlier, demand_id, ticket, names, actor, agent, in_sandbox=in_sandbox
            )
            return demand_views.summary(draft, opened)

        return self._workspace.write(change)

    def link(self, first: str, relation: Relation, second: str, *, remove: bool = False) -> DemandDetails:
        """Link two demands, or unlink them with `remove`.

        Read it as "`first` `relation` `second`". The relation is `blocks`, `parent`, `relates` or `follows`.
        """
        if relation not in get_args(Relation):
            raise BadInput(f"'{relation}' is not a link. Use one of {', '.join(get_args(Relation))}.")

        def change(draft: Draft) -> DemandDetails:
            verb = "Unlink" if remove else "Link"
            draft.describe(f"{verb} {ids.clean(first)} {relation} {ids.clean(second)}")
            one, other = (demand_folder.load(draft, name) for name in (first, second))
            if not remove:
                return demand_views.details(draft, demand_links.link(draft, one, relation, other)[0])
            demand_links.unlink(draft, other, demand_links.INVERSE[relation], one.id)
            return demand_views.details(draft, demand_links.unlink(draft, one, relation, other.id))

        return self._workspace.write(change)

    def close(
        self,
        demand_id: str,
        *,
        findings: str | None = None,
        merged: Mapping[str, str] | None = None,
        abandoned: bool = False,
    ) -> Closed:
        """Close a demand and commit its findings (Markdown or JSON), with those on the sandbox's shelf.

        `merged` maps repository names to merge commits. Their indexes are updated in the same commit. A
        commit that the tracked branch lacks is recorded, and not indexed. One on a release branch limits the
        findings to that branch.
        Without a merge, a close by an agent or inside a sandbox only proposes its how-tos.
        """
        from orchestrator.api.demands.transitions import close_demand, refuse_release

        if merged and abandoned:
            raise BadInput("A merged demand is not abandoned. Give the merge or abandon it, not both.")
        snapshot = self._workspace.read()
        stored = demand_folder.load(snapshot, demand_id)
        stored_id = stored.id
        if stored.work_branch and self._workspace.working_on and not abandoned:
            raise Refused(
                f"{stored_id} is a branch, and closes by itself when that lands. Nothing is to be done."
            )
        if abandoned and stored.release:
            self._workspace.require_person("abandon a release")
        else:
            refuse_release(stored)
        closing = replace(
            self._closing(stored_id, findings, abandoned),
            ends_release=abandoned and bool(stored.release),
            agent=self._workspace.agent,
            working_on=self._workspace.working_on,
        )
        updates = []
        if merged:
            from orchestrator.api.index import prepare_update, write_updates

            updates = [prepare_update(self._workspace, snapshot, n, merged=c) for n, c in merged.items()]
            opened_at = demand_folder.load(snapshot, stored_id).opened_at
            releases = {f"{one.name}={one.merged}": one.release for one in updates if one.release}
            closing = replace(
                closing,
                releases=releases,
                merged=[f"{update.name}={update.merged}" for update in updates],
                is_unmerged=not all(update.is_merge_since(opened_at) for update in updates),
                files=[*closing.files, *(f"{u.name}:{path}" for u in updates for path in u.merged_paths())],
            )

        sandbox = self._workspace.sandbox

        def change(draft: Draft) -> Closed:
            for update in updates:
                update.apply(draft)
            if joined := self._workspace.joined:
                from orchestrator.api.branches import held_counts

                held_counts.add_to(draft, joined)
            demand = demand_folder.load(draft, stored_id)
            if sandbox and sandbox.demand == stored_id and demand.status == "open":
                from orchestrator.memory.usage import recorded
                from orchestrator.sandbox import run_counts

                if (after := recorded(demand, run_counts.of_sandbox(sandbox.root, stored_id))) != demand:
                    demand_folder.save(draft, demand := after)
            with draft.leading():
                closed = close_demand(draft, demand, closing, self._workspace.actor)
            return replace(closed, indexed=tuple(update.name for update in updates if update.is_on_branch))

        closed = write_updates(self._workspace, updates, change) if merged else self._workspace.write(change)
        if sandbox and sandbox.demand == stored_id and closed.status != "open":
            sandbox.note_ended()
        return closed

    def collect(
        self,
        demand_id: str,
        *,
        findings: str | Sequence[Finding] = (),
        progress: str | None = None,
        delivered: Sequence[str] = (),
        based_on: Sequence[str] | None = None,
        shelf: str = "",
        is_whole: bool = False,
        removed: str | Sequence[Finding] = (),
        project: str | None = None,
        violations: Sequence[dict[str, str]] = (),
        usage: dict[str, dict[str, int]] | None = None,
    ) -> Collected:
        """Keep findings (Markdown or JSON) and progress with a demand, without closing it.

        `delivered` names the memories and rules that the agent was given. If the demand has already ended,
        the findings become memories, and an agent's are only proposed.

        The rest is what `sandboxes.collect` adds: the hashes of the snapshots that `progress` may replace,
        the id of the `shelf` that holds the findings, whether they are all that it holds (`is_whole`), the
        pushed findings that it has `removed`, the `ACCOUNT/PROJECT` that it must belong to, the
        `violations` of checks, each with its `rule`, `file` and `state`, and the `usage` of its runs, as
        counts by run.
        """
        from orchestrator.api.demands.transitions import Closing, check_findings, collect_findings
        from orchestrator.api.memories import private_memories
        from orchestrator.memory.deliveries import with_violations
        from orchestrator.memory.demand_findings import ShelfEdits
        from orchestrator.memory.usage import recorded

        name, workspace = "The findings file", self._workspace
        workspace.require_project(project)
        if not re.fullmatch("[0-9a-f]{0,12}", shelf):
            raise BadInput("A shelf's id has up to 12 hexadecimal digits.")
        added, gone = (
            check_findings(parse_findings(one, name) if isinstance(one, str) else list(one), name)
            for one in (findings, removed)
        )
        # A server's own client names its project, and has kept back what is private.
        if workspace.is_local or project is None:
            added = private_memories.shareable(workspace, added)
        notes = _progress_notes(progress or "")
        closing = Closing(
            shelf=ShelfEdits(added, frozenset(gone), shelf, is_whole),
            files=self._changed_files() if added else (),
            checkouts=workspace.checkouts(),
            delivered=as_tuple(delivered),
            agent=workspace.agent,
            working_on=workspace.working_on,
        )

        def change(draft: Draft) -> Collected:
            demand = demand_folder.load(draft, demand_id)
            if (after := recorded(demand, usage or {})) != demand:
                demand_folder.save(draft, demand := after)
            if demand.status == "open" and (after := with_violations(draft, demand, violations)) != demand:
                demand_folder.save(draft, demand := after)
            is_refused = bool(notes) and not _may_replace_progress(draft, demand, notes, based_on)
            if notes and not is_refused:
                self._put_progress(draft, demand, notes)
            return Collected(collect_findings(draft, demand, closing, workspace.actor), is_refused)

        return workspace.write(change)

    def reopen(self, demand_id: str) -> DemandSummary:
        """Open a closed or abandoned demand again, or accept a proposed follow-up. Memories stay.

        For a release, it takes back the cut.
        """
        from orchestrator.api.demands.transitions import reopen_demand, reopen_release

        def change(draft: Draft) -> DemandSummary:
            demand = demand_folder.load(draft, demand_id)
            if demand.release is None:
                return demand_views.summary(draft, reopen_demand(draft, demand))
            self._workspace.require_person("reopen a release")
            return demand_views.summary(draft, reopen_release(draft, demand, demand.release))

        return self._workspace.write(change)

    def show(self, demand_id: str) -> DemandDetails:
        """A demand's status, claim, criteria, saved progress, artifacts and spec."""
        snapshot = self._workspace.read()
        return demand_views.details(snapshot, demand_folder.load(snapshot, demand_id))

    def claim(
        self,
        demand_id: str | None = None,
        *,
        minutes: int = limits.DEFAULT_CLAIM_MINUTES,
        next: bool = False,
        host: str = "",
        model: str = "",
    ) -> DemandDetails:
        """Claim a demand for `minutes`. Refused while anyone holds it. `host` and `model` say who is working.

        With `next` or no id, it claims the oldest ready demand, or raises `Conflict` if none is ready.
        """
        from orchestrator.package import checklists

        if next and demand_id is not None:
            raise BadInput("Name a demand or ask for the next one, and not both.")
        actor, said = self._workspace.actor, [_label(host, "The host"), _label(model, "The model")]

        def edit(draft: Draft, demand: Demand) -> Demand:
            if demand.proposed:
                raise Conflict(f"{demand.id} is only proposed. A person accepts it with `demand reopen`.")
            if unmet := demand_views.unmet(draft, demand, "claim"):
                raise Refused(
                    f"{demand.id} cannot be claimed yet: {demand_views.in_a_sentence(unmet)}. "
                    "Meet or waive each of these criteria first."
                )
            if blockers := demand_links.blockers(draft, demand):
                log.warning(f"{demand.id} is blocked by {', '.join(blockers)}.")
            return checklists.noted(draft, claims.claimed(demand, actor, minutes, *said), "claimed")

        return self._edit(demand_id, "Claim {}", edit)

    def release(self, demand_id: str, *, reason: str | None = None) -> DemandDetails:
        """End a claim: your own or, as an admin with a `reason`, anyone's."""
        actor, why = self._workspace.actor, "" if reason is None else _reason(reason)
        is_admin = self._workspace.agent is None
        return self._edit(
            demand_id, "Release {}", lambda _, demand: claims.released(demand, actor, why, is_admin=is_admin)
        )

    def handoff(self, demand_id: str, *, to: str, reason: str) -> DemandDetails:
        """Pass your claim to someone else."""
        if not to.strip():
            raise BadInput("Name who takes the demand over.")
        actor, heir, why = self._workspace.actor, actor_name(to), _reason(reason)
        return self._edit(
            demand_id, "Hand off {}", lambda _, demand: claims.handed_off(demand, actor, heir, why)
        )

    def save_progress(self, demand_id: str, progress: str) -> DemandDetails:
        """Replace the demand's progress snapshot: what is done, and what comes next."""
        notes = _progress_notes(progress)
        if not notes:
            raise BadInput("The progress snapshot is empty. Say what is done and what comes next.")
        details = self._edit(
            demand_id, "Save the progress of {}", lambda draft, one: self._put_progress(draft, one, notes)
        )
        if sandbox := self._workspace.sandbox:
            from orchestrator.api.sandboxes.shelf_progress import note_progress

            note_progress(sandbox.root, details.id, details.progress)
        return details

    def meet(self, demand_id: str, criterion: int, *, evidence: str) -> DemandDetails:
        """Mark a criterion as met by a commit, file, artifact or link, which must resolve."""
        from orchestrator.memory.evidence import resolve

        snapshot = self._workspace.read()
        demand_folder.load(snapshot, demand_id)
        cited = resolve(snapshot, evidence, links=True, checkouts=self._workspace.checkouts())
        return self._decide(demand_id, criterion, "met", cited.stored())

    def waive(self, demand_id: str, criterion: int, *, reason: str) -> DemandDetails:
        """Say why a criterion does not have to be met."""
        return self._decide(demand_id, criterion, "waived", _reason(reason))

    def decide(
        self, demand_id: str, number: int, *, evidence: str | None = None, waive: str | None = None
    ) -> DemandDetails:
        """`meet` a criterion with `evidence`, or `waive` it with that reason."""
        if evidence is not None and waive is None:
            return self.meet(demand_id, number, evidence=evidence)
        if waive is not None and evidence is None:
            return self.waive(demand_id, number, reason=waive)
        raise BadInput("Give either `evidence` or `waive`.")

    def list(self, *, status: Status | None = None, ready: bool = False) -> builtins.list[DemandSummary]:
        """Open demands first, and then the newest.

        With `ready`, those that are open, unclaimed and wait for no other, in the order of the queue.
        """
        if status not in (None, *get_args(Status)):
            raise BadInput(f"'{status}' is not a status. Use one of {', '.join(get_args(Status))}.")
        snapshot = self._workspace.read()
        if ready:
            queue = (
                claims.ready(snapshot, demand_views.claim_guard(snapshot)) if status in (None, "open") else []
            )
            return [demand_views.summary(snapshot, demand) for demand in queue]
        demands = [demand for demand in demand_folder.load_all(snapshot) if status in (None, demand.status)]
        demands.sort(key=lambda d: (d.status == "open", d.closed_at or d.opened_at), reverse=True)
        return [demand_views.summary(snapshot, demand) for demand in demands]

    def _put_progress(self, draft: Draft, demand: Demand, notes: str) -> Demand:
        if agents.needs_review(self._workspace.agent, self._workspace.actor, demand, draft.config):
            raise Refused(
                f"This project reviews what agents write, so only the agent of {demand.id} can save its "
                "progress. Claim the demand, or use a token that is tied to it."
            )
        draft.put(demand.path(demand_folder.PROGRESS), _without_forgotten(draft, demand, notes) + "\n")
        return demand

    def _changed_files(self) -> Sequence[str]:
        """`REPO:PATH` of what the work in the caller's sandbox has changed."""
        from orchestrator.sandbox.checkouts import changed_files

        sandbox = self._workspace.sandbox
        return [f"{repo}:{path}" for repo, path in changed_files(sandbox.root)] if sandbox else []

    def _closing(self, demand_id: str, given: str | None, abandoned: bool) -> "Closing":
        from orchestrator.api.demands.transitions import Closing, check_findings
        from orchestrator.api.memories.private_memories import shareable

        name = "The findings file"
        found = check_findings(parse_findings(given or "", name), name)
        closing = Closing(shareable(self._workspace, found), abandoned=abandoned)
        sandbox = self._workspace.sandbox
        if self._workspace.joined:
            from orchestrator.api.branches.syncing import is_strangers_checkout

            closing = replace(closing, held=is_strangers_checkout(self._workspace))
        if sandbox is None:
            return closing
        from orchestrator.api.sandboxes.collecting import read_shelf
        from orchestrator.sandbox.lock import delivered, usable_lock

        shelf = read_shelf(sandbox.shelf, demand_id)
        closing = replace(closing, shelf=replace(shelf, added=shareable(self._workspace, shelf.added)))
        if sandbox.demand != demand_id:
            return closing
        files = self._changed_files()
        given_refs = delivered(sandbox.root, usable_lock(sandbox.root))
        return replace(closing, files=files, checkouts=self._workspace.checkouts(), delivered=given_refs)

    def _decide(
        self, demand_id: str, number: int, state: Literal["met", "waived"], note: str
    ) -> DemandDetails:
        verdict = Verdict(state=state, note=note, by=self._workspace.actor, date=clock.stamp(clock.now()))
        return self._edit(
            demand_id,
            f"Mark criterion {number} of {{}} as {state}",
            lambda draft, demand: criteria.decided(
                draft, demand, demand_views.checks(draft, demand), number, verdict
            ),
            is_verdict=True,
        )

    def _edit(
        self,
        demand_id: str | None,
        subject: str,
        edit: Callable[[Draft, Demand], Demand],
        *,
        is_verdict: bool = False,
    ) -> DemandDetails:
        """Change an open demand or, with no id, the first ready one. `{}` in `subject` stands for its id."""

        def change(draft: Draft) -> DemandDetails:
            if demand_id is None:
                demand = claims.first_ready(draft, demand_views.claim_guard(draft))
            else:
                demand = demand_folder.load(draft, demand_id)
            if demand.release and (demand.release.cut_at or not is_verdict):
                from orchestrator.api.demands.transitions import refuse_release

                refuse_release(demand)
            if demand.status != "open":
                raise Conflict(f"The demand {demand.id} is {demand.status}. Reopen it first.")
            edited = edit(draft, demand)
            if edited != demand:
                demand_folder.save(draft, edited)
            draft.describe(subject.format(demand.id))
            return demand_views.details(draft, edited)

        return self._workspace.write(change)


def _may_replace_progress(draft: Draft, demand: Demand, notes: str, based_on: Sequence[str] | None) -> bool:
    """If not, the text is not stored anywhere: it may hold what was since purged from the stored one."""
    if demand.status != "open":
        log.warning(f"{demand.id} is {demand.status}, so its progress was not saved.")
        return False
    stored = demand_folder.read_progress(draft, demand)
    if based_on is None or not stored.strip():
        return True
    if demand_views.progress_hash(stored) in (*based_on, demand_views.progress_hash(notes)):
        return True
    log.warning(
        f"{demand.id} has newer progress, which stays. This sandbox's was not saved, and is still in "
        f"{demand.path(demand_folder.PROGRESS)} on its shelf. Join the two, and save that."
    )
    return False


def _without_forgotten(draft: Draft, demand: Demand, notes: str) -> str:
    """The notes without each line, or list item, that repeats a forgotten memory."""
    from orchestrator.memory import lookup
    from orchestrator.memory.lookup import StoredMemories
    from orchestrator.memory.memory_file import id_of

    known = StoredMemories(draft, quick=True)
    own = {memory.id for memory in lookup.own(draft, demand.id) if memory.status == "forgotten"}

    def is_forgotten(line: str) -> bool:
        words = re.sub(r"^\s*(?:[-*+]|\d+[.)])\s+", "", line)
        return bool(words.strip()) and (id_of(words) in own or known.is_forgotten(words))

    lines = notes.split("\n")
    kept = [line for line in lines if not is_forgotten(line)]
    if kept != lines:
        log.warning("The progress repeats a memory that was forgotten. That line was left out.")
    return "\n".join(kept)


def _progress_notes(given: str) -> str:
    return redact(decoding.clean(given, "The progress snapshot", limits.PROGRESS_BYTES)).strip()


def _label(given: str, name: str) -> str:
    return one_line(redact(decoding.clean(given, name, limits.REASON_BYTES)), 100)


def _reason(given: str) -> str:
    reason = clean_reason(given)
    if not reason:
        raise BadInput("The reason is empty. Say why.")
    return reason
