"""Opening, closing and reopening a demand in a draft, so that commands and events share one set of rules."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.api.demands import demand_views
from orchestrator.api.demands.demand_views import Closed, HowTo
from orchestrator.base import clock, limits
from orchestrator.base.errors import BadInput, Conflict, Refused
from orchestrator.demands import demand_folder, demand_links, findings, ids
from orchestrator.demands.demand_folder import Demand, DemandBranch, DemandLink, ReleaseRecord, Status
from orchestrator.demands.findings import Finding
from orchestrator.demands.spec import Spec
from orchestrator.memory import agents, deliveries, demand_findings, lookup
from orchestrator.memory.agents import Agent
from orchestrator.memory.demand_findings import Arrival, ShelfEdits
from orchestrator.memory.lookup import StoredMemories
from orchestrator.memory.memory_file import HOWTO, id_of
from orchestrator.memory.writer import Writer
from orchestrator.package import checklists
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text.display import plural
from orchestrator.text.redaction import redact

log = logging.getLogger(__name__)


class CriteriaOpen(Refused):
    """The project's policy keeps a demand open. It is raised before the draft is changed."""


@dataclass(frozen=True)
class Closing:
    """One request to close a demand."""

    findings: Sequence[Finding] = ()
    #: `REPO=COMMIT`, with full ids.
    merged: Sequence[str] = ()
    #: `REPO:PATH` of what the work changed.
    files: Sequence[str] = ()
    abandoned: bool = False
    shelf: ShelfEdits = field(default_factory=ShelfEdits)
    #: The source checkouts of the sandbox.
    checkouts: Mapping[str, Path] = field(default_factory=dict)
    #: References of the memories and rules that the agent was given.
    delivered: Sequence[str] = ()
    agent: Agent | None = None
    #: Whether `findings` are untrusted, and so only proposed. The demand's other findings are not affected.
    held: bool = False
    #: The demand of the caller's sandbox or token. Nothing tells a person in a sandbox from its agent.
    working_on: str = ""
    #: Whether a commit of `merged` is off its tracked branch, or older than the demand, as the HEAD of an
    #: agent that committed nothing is. Then nobody may have reviewed the work.
    is_unmerged: bool = False
    #: The release branch of each of `merged` that was not into the tracked branch.
    releases: Mapping[str, str] = field(default_factory=dict)
    #: Whether the index lacks `merged`, so that anchors must keep the hashes from their author's checkout.
    is_unindexed: bool = False
    #: Whether an abandoned branch may land after all, which then makes its findings active.
    may_land: bool = False
    #: Whether a person publishes or abandons a release, which nothing else ends.
    ends_release: bool = False

    @property
    def status(self) -> Status:
        return "abandoned" if self.abandoned else "closed"

    @property
    def unvouched(self) -> Sequence[Finding]:
        return self.findings if self.held else ()

    @property
    def fingerprints(self) -> tuple[str, ...]:
        """Hashes that identify this close, to detect a replay.

        A close with no merge and no findings has none.
        """
        words = "\0".join(sorted(finding.text for finding in self.findings))
        # A merge's push and request events carry different findings, so only its commit identifies it.
        parts = self.merged or ([f"{self.abandoned}\0{words}"] if words else [])
        return tuple(hashlib.sha256(part.encode()).hexdigest()[:12] for part in parts)

    def is_replay(self, demand: Demand) -> bool:
        """Whether this very close was applied to the demand before."""
        return bool(self.fingerprints) and set(self.fingerprints) <= set(demand.closes)


def refuse_release(demand: Demand) -> None:
    if demand.release:
        name = demand.id.removeprefix(ids.RELEASE_PREFIX)
        raise Refused(
            f"{demand.id} is a release, and not a ticket. It ends when it is cut and published, "
            f"or if a person abandons it before. See `release show {name}`."
        )


def reopen_release(draft: Draft, demand: Demand, record: ReleaseRecord) -> Demand:
    """Take back a cut, so that the ranges follow their branches again. What was recorded stays."""
    if demand.status == "closed":
        raise Conflict(f"{demand.id} is published, and stays as it is. Open another release.")
    ranges = {name: one.changed(cut="") for name, one in record.ranges.items()}
    uncut = record.changed(ranges=ranges, cut_at="", cut_by="")
    reopened = demand.changed(status="open", closed_at="", closed_by="", release=uncut)
    if reopened != demand:
        demand_folder.save(draft, reopened)
        draft.delete(demand.path(demand_folder.CHANGES))
        draft.describe(f"Reopen {demand.id}: {demand.title}")
    return reopened


def open_demand(draft: Draft, demand_id: str, spec: Spec, repos: Sequence[str], actor: str) -> Demand:
    """Open a demand, or bring an existing one's text up to date. Its status never changes here."""
    for name in repos:
        draft.config.repo(name)
    known = ids.exact(draft, demand_id)
    if known and not draft.has_room_for(ids.folder(known)):
        raise Conflict(
            f"{ids.folder(known)} is a file, so it cannot be a demand. Move it, or use another id."
        )
    exists = known and any(
        draft.read(f"{ids.folder(known)}/{name}") for name in (demand_folder.RECORD, demand_folder.SPEC)
    )
    if known and exists:
        before = demand_folder.load(draft, known)
        refuse_release(before)
    else:
        before = Demand(id=known or ids.clean(demand_id), title=spec.title, opened_at=_now(), opened_by=actor)
        before = checklists.noted(draft, before, "opened")
    demand = before.changed(
        title=spec.title, repos=tuple(sorted(set(repos))) or before.repos, url=spec.url or before.url
    ).changed(by_stranger=before.by_stranger or spec.by_stranger)
    stored = demand_folder.read_spec(draft, demand)
    # A title alone does not wipe a description.
    keeps_text = stored.strip() not in ("", f"# {before.title}")
    text = spec.text or (stored if keeps_text else f"# {spec.title}\n")
    if not exists or demand != before or text != stored:
        demand_folder.save(draft, demand)
        draft.put(demand.path(demand_folder.SPEC), text)
        draft.describe(f"{'Update' if exists else 'Open'} {demand.id}: {demand.title}")
    return demand


def close_demand(draft: Draft, demand: Demand, closing: Closing, actor: str) -> Closed:
    """Close a demand and move its findings into memory. On a closed one, only what is new is added."""
    if not closing.ends_release or demand.status == "closed":
        refuse_release(demand)
    is_replay = closing.is_replay(demand)
    if demand.status == "open" and is_replay:
        log.warning(
            f"{demand.id} was reopened after this very close, so it stays open. "
            "To close it again, give new findings, a new merge or neither."
        )
        return Closed(demand.id, "open", keep_new_findings(draft, demand, closing, actor), proposed=False)
    if demand.status == "open" and not closing.abandoned:
        _require_criteria(draft, _with_merge(demand, closing))
    after, tree = _ended(demand, closing, actor), draft.tree()
    earlier = draft.as_it_is()
    if after.status == demand.status:
        draft.describe(f"Add to the closed demand {demand.id}")
    else:
        draft.describe(f"{'Abandon' if closing.abandoned else 'Close'} {demand.id}: {demand.title}")
    is_agents = bool(closing.agent or closing.working_on)
    # A merge that was applied before says nothing of what the agent has written since.
    is_vouched = not is_replay if closing.merged and not closing.is_unmerged else not is_agents
    arrival = Arrival(
        closing.abandoned,
        self_closed=is_agents and not is_vouched,
        working_on=closing.working_on,
        may_land=closing.may_land,
        is_unindexed=closing.is_unindexed,
    )
    writer = _writer(draft, after, closing, actor)
    released = demand_findings.release_howtos(writer, after, arrival) if is_vouched else []
    memories = [*dict.fromkeys((*_settle(writer, demand, after, closing, arrival), *released))]
    # An agent may repeat a close, but not add findings that way: they would bypass review.
    if closing.agent and demand.status != "open" and draft.tree() != tree:
        raise Conflict(
            f"The demand {demand.id} is already {demand.status}, and only an admin can add findings to it."
        )
    if after.status != closing.status and not (is_replay or memories):
        log.warning(f"{demand.id} is already {demand.status}, and stays so. Reopen it first to change that.")
    waiting, active_howtos, waiting_howtos = _outcomes(earlier, draft, memories)
    proposed = demand_findings.only_proposes(writer, after, arrival) and bool(waiting or not memories)
    return Closed(after.id, after.status, memories, proposed, active_howtos, waiting_howtos, waiting=waiting)


def _outcomes(
    before: Snapshot, after: Snapshot, ids: Sequence[str]
) -> tuple[list[str], list[HowTo], list[HowTo]]:
    """Among these memories, those that wait, the how-tos that have become active, and those that wait."""
    then, now = StoredMemories(before, quick=True), StoredMemories(after, quick=True)
    waiting, active, waiting_howtos = list[str](), list[HowTo](), list[HowTo]()
    for memory_id in ids:
        with suppress(BadInput):
            if (memory := now.get(memory_id)) is None:
                continue
            howto = [HowTo(memory.id, memory.text)] if memory.kind == HOWTO else []
            if memory.status == "proposed":
                waiting.append(memory.id)
                waiting_howtos += howto
            elif howto and (not (old := then.get(memory_id)) or (old.kind, old.status) != (HOWTO, "active")):
                active += howto
    return waiting, active, waiting_howtos


def collect_findings(draft: Draft, demand: Demand, closing: Closing, actor: str) -> list[str]:
    """Store findings and deliveries as a close would, but leave the demand's status as it is."""
    draft.describe(f"Collect the findings of {demand.id}")
    if demand.status != "open":
        arrival = Arrival(
            late=bool(closing.agent), self_closed=bool(closing.working_on), working_on=closing.working_on
        )
        return _settle(_writer(draft, demand, closing, actor), demand, demand, closing, arrival)
    if (after := deliveries.recorded(draft, demand, closing.delivered)) != demand:
        demand_folder.save(draft, after)
    return keep_findings(draft, after, closing, actor)


def _writer(draft: Draft, demand: Demand, closing: Closing, actor: str) -> Writer:
    # The index already holds the merged code. A checkout could add anchor hashes of code that was never
    # merged.
    checkouts = {name: path for name, path in closing.checkouts.items() if name not in demand.merged_repos}
    return Writer(draft, actor, closing.agent, checkouts, quick=True)


def _settle(writer: Writer, before: Demand, demand: Demand, closing: Closing, arrival: Arrival) -> list[str]:
    """Move the findings of a demand that has ended into memory, and save it."""
    draft = writer.draft
    if before.status == "open":
        demand_findings.follow_shelf(writer, demand, closing.shelf)
    _follow_merges(writer, before, demand, closing)
    reported = [*closing.findings, *closing.shelf.added, *_take_committed(draft, demand, closing.shelf)]
    memories = demand_findings.move_to_memory(writer, demand, reported, arrival, closing.unvouched)
    demand = deliveries.recorded(draft, demand, closing.delivered)
    demand = demand.changed(memories=tuple(dict.fromkeys((*demand.memories, *memories))))
    if demand != before:
        demand_folder.save(draft, demand)
    return memories


def _follow_merges(writer: Writer, before: Demand, demand: Demand, closing: Closing) -> None:
    if (new_merges := demand.tracked_merges - set(before.merged)) and not closing.is_unindexed:
        demand_findings.follow_merge(writer, demand, {merge.partition("=")[0] for merge in new_merges})
    if before.releases not in ((), demand.releases):
        demand_findings.widen(writer, demand)


def note_merge(draft: Draft, demand: Demand, closing: Closing, actor: str) -> Demand:
    """Record a merge on a demand without closing it, so that the merge makes none of its findings stale."""
    if demand.release or set(closing.merged) <= set(demand.merged):
        return demand
    before, demand = demand, _with_merge(demand, closing)
    demand_folder.save(draft, demand)
    writer = Writer(draft, actor, quick=True)
    _follow_merges(writer, before, demand, closing)
    if demand.status == "closed":
        demand_findings.release_howtos(writer, demand, Arrival())
    return demand


def keep_findings(draft: Draft, demand: Demand, closing: Closing, actor: str) -> list[str]:
    """The demand stays open, and the findings stay with it."""
    writer = Writer(draft, actor, closing.agent, closing.checkouts, quick=True)
    arrival, shelf = Arrival(working_on=closing.working_on), closing.shelf
    demand_findings.follow_shelf(writer, demand, shelf)
    given = demand_findings.keep(writer, demand, closing.findings, arrival, closing.unvouched)
    written = demand_findings.keep(writer, demand, shelf.added, arrival, shelf=shelf.id, files=closing.files)
    return [*dict.fromkeys(given + written)]


def keep_new_findings(draft: Draft, demand: Demand, closing: Closing, actor: str) -> list[str]:
    """Keep with the open demand only those findings that are not in memory yet, as after a replayed close."""
    known = StoredMemories(draft, quick=True)

    def new(reported: Sequence[Finding]) -> list[Finding]:
        return [one for one in reported if one.kind != "scratch" and known.get(id_of(one.text)) is None]

    shelf = replace(closing.shelf, added=new(closing.shelf.added), is_whole=False)
    closing = replace(closing, findings=new(closing.findings), shelf=shelf)
    if closing.findings or shelf.added:
        draft.describe(f"Add findings to {demand.id}")
    return keep_findings(draft, demand, closing, actor)


def reopen_demand(draft: Draft, demand: Demand) -> Demand:
    """Reopen a demand, or accept a proposed follow-up. Memories from an earlier close stay."""
    refuse_release(demand)
    if demand.status == "open" and not demand.proposed:
        return demand
    reopened = demand.changed(status="open", proposed=False, closed_at="", closed_by="")
    demand_folder.save(draft, reopened)
    draft.describe(f"Reopen {demand.id}: {demand.title}")
    return reopened


def _now() -> str:
    return clock.stamp(clock.now())


def _require_criteria(draft: Draft, demand: Demand) -> None:
    # Nobody could meet them for a branch, whose demand its author never sees.
    if demand.work_branch or demand.release or not draft.config.demands.require_criteria:
        return
    if unmet := demand_views.unmet(draft, demand, "close"):
        raise CriteriaOpen(
            f"{demand.id} has open acceptance criteria: {demand_views.in_a_sentence(unmet)}. "
            "Meet or waive each criterion, or close the demand as abandoned."
        )


def _ended(demand: Demand, closing: Closing, actor: str) -> Demand:
    """The first close decides the outcome, except that a new merge completes an abandoned demand."""
    is_new_merge = not closing.is_replay(demand) and not set(closing.merged) <= set(demand.merged)
    if demand.status == "open" or (demand.status == "abandoned" and is_new_merge):
        demand = demand.changed(status=closing.status, closed_at=_now(), closed_by=actor, claim=None)
    closes = tuple(dict.fromkeys((*demand.closes, *closing.fingerprints)))
    return _with_merge(demand, closing).changed(closes=closes)


def _with_merge(demand: Demand, closing: Closing) -> Demand:
    new = (
        (name, *merge.split("=")) for merge, name in closing.releases.items() if merge not in demand.merged
    )
    releases = (DemandBranch(repo=repo, name=name, merged=commit) for name, repo, commit in new)
    return demand.changed(
        branches=(*demand.branches, *releases),
        merged=tuple(dict.fromkeys((*demand.merged, *closing.merged))),
        files=tuple(sorted({*demand.files, *map(redact, closing.files)}))[: limits.FILES_PER_DEMAND],
    )


def _take_committed(draft: Draft, demand: Demand, shelf: ShelfEdits) -> list[Finding]:
    """The findings that were pushed to the demand's folder. A file that cannot be read stays there."""
    taken = []
    for path in findings.committed_files(draft, demand.id):
        try:
            in_file = check_findings(findings.read_committed(draft, path), path)
        except BadInput as problem:
            log.warning(f"{problem} The file {path} stays where it is: fix it, then close the demand again.")
        else:
            taken += in_file
            draft.delete(path)
    retracted = {own.id for own in lookup.own(draft, demand.id) if own.is_retracted}
    if dropped := {one for one in taken if one in shelf.removed or id_of(one.text) in retracted}:
        log.warning(
            f"Not taken, since the shelf rewrote or removed it: {plural(len(dropped), 'pushed finding')}. "
            f"`log {demand.id}` leads to the earlier text."
        )
    return [finding for finding in taken if finding not in dropped]


def check_findings(found: list[Finding], name: str) -> list[Finding]:
    """`found`, if each of them can become a memory."""
    try:
        for finding in found:
            demand_findings.as_memory(finding, actor="")
    except BadInput as problem:
        raise BadInput(f"{name}: {problem}") from None
    return found


_STEM_BYTES = 100


def open_follow_up(
    draft: Draft,
    earlier: Demand,
    given_id: str | None,
    spec: Spec,
    repos: tuple[str, ...],
    actor: str,
    agent: Agent | None,
    *,
    in_sandbox: bool,
) -> Demand:
    """Open a follow-up: a new demand that an agent or a person splits off from one under way.

    Its default id has a hash of its text, so repeating the call opens no duplicate.
    """
    if agent and not (agents.is_own(agent, actor, earlier) or earlier.closed_by == actor):
        raise Refused(f"Only the agent of {earlier.id} can open a follow-up to it. Claim it first.")
    # A token for one demand must not learn which other ids exist, as a conflict would reveal.
    if agent and agent.demand and given_id is not None:
        raise Refused("A follow-up to your demand gets its id from the server. Leave the id out.")
    digest = hashlib.sha256(f"{spec.title}\n{spec.text}".encode()).hexdigest()[:6]
    stem = earlier.id.replace("#", "-").encode()[:_STEM_BYTES].decode(errors="ignore").rstrip(".-")
    demand_id = ids.clean(f"{stem}-f{digest}" if given_id is None else given_id)
    known = ids.exact(draft, demand_id)
    is_repeat = DemandLink(type="followed-by", id=known or demand_id) in earlier.links
    if agent and known and not is_repeat:
        raise Conflict(f"The demand {known} exists already. Give another id, or none.")
    if is_repeat and (agent or given_id is None):
        log.warning(f"{known or demand_id} was opened earlier, and may have ended. Nothing was changed.")
        return demand_folder.load(draft, known) if known else Demand(id=demand_id, title=spec.title)
    demand = open_demand(draft, demand_id, spec, repos or earlier.repos, actor)
    if (agent or in_sandbox) and not known and draft.config.memory.review:
        demand = demand.changed(proposed=True)
    if earlier.by_stranger and not known:
        demand = demand.changed(by_stranger=True)
    return demand_links.link(draft, demand, "follows", earlier)[0]
