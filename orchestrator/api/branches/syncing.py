"""Record a finding on a branch, send it to the branch's demand, and end that demand when the branch does.

A finding is on this machine's disk before it is sent, and each step can be repeated. So an outage or a kill
neither loses nor doubles one.
"""

import hashlib
import logging
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import cast

from orchestrator.api.branches import branch_work, held_counts, work_records
from orchestrator.api.branches.clone_history import Clone, Landing, patch_ids
from orchestrator.api.branches.work_records import BranchWork, Learned
from orchestrator.api.demands.transitions import (
    Closing,
    CriteriaOpen,
    close_demand,
    note_merge,
    open_demand,
    reopen_demand,
)
from orchestrator.api.workspace import Workspace
from orchestrator.base import clock, limits
from orchestrator.base.code_refs import Anchor
from orchestrator.base.errors import BadInput, OrchestratorError
from orchestrator.demands import demand_folder, ids, spec
from orchestrator.demands.demand_folder import Demand, DemandBranch
from orchestrator.index.reader import RepoIndex
from orchestrator.index.source import storable
from orchestrator.memory import demand_findings, lookup, memory_file
from orchestrator.memory.agents import Agent
from orchestrator.memory.demand_findings import Arrival
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.writer import Writer
from orchestrator.sandbox.checkouts import listed
from orchestrator.sandbox.joined import Joined, branch_at, git_folders
from orchestrator.sandbox.journal import Journal
from orchestrator.sandbox.lock import read_lock
from orchestrator.store import git
from orchestrator.store.config import Repo
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text.redaction import redact

log = logging.getLogger(__name__)

_MOST_FILES = 50


@dataclass(frozen=True)
class _Outcome:
    """What the source repository shows of a piece of work."""

    #: What a forge's event can know the branch by.
    note: DemandBranch | None = None
    landing: Landing | None = None
    closing: Closing | None = None
    #: The message of the commit that landed.
    message: str = ""
    is_given_up: bool = False


def learn(workspace: Workspace, joined: Joined, arriving: Memory) -> tuple[Memory, bool, Snapshot | None]:
    """Record a memory for the checked-out branch. Also gives whether it is new, and the knowledge, if any."""
    snapshot, outage = _read(workspace)
    clone, branch, now = _clone(joined, snapshot), joined.branch or "", clock.stamp(clock.now())
    files = _edited(joined.top)
    if snapshot:
        writer = Writer(cast(Draft, snapshot), workspace.actor, Agent(None), {joined.repo: joined.top})
        others = {memory.id for memory in branch_work.unlanded(snapshot, joined)}
        # Those are not in the project's memory, and may not be in the knowledge at all yet.
        own = tuple(name for name in (Path(one).stem for one in arriving.supersedes) if name in others)
        shared = tuple(name for name in arriving.supersedes if Path(name).stem not in others)
        nearby = [Anchor(joined.repo, path) for path in files]
        arriving = writer.checked(arriving.changed(supersedes=shared, demand=ids.BRANCH_PREFIX), nearby)
        arriving = arriving.changed(supersedes=tuple(sorted({*arriving.supersedes, *own} - {arriving.id})))
    arriving = arriving.changed(branches=(branch,) if clone.repo.is_release(branch) else ())
    heads = clone.known_heads()
    if not outage:
        # The branch may have landed since this clone last fetched.
        with suppress(OrchestratorError):
            heads = clone.fetch_heads(clone.repo.branch, branch)
    with work_records.locked(joined.location):
        work, after = _current(clone, snapshot, heads, now)
        if _follows_landing(clone, work, heads):
            work, after = work.changed(tips=(work.start,), has_landed=True), 0
        earlier = next((one for one in work.learned if one.id == arriving.id), None)
        fields = memory_file.keys_of(arriving) | {"text": arriving.text}
        learned = Learned(id=arriving.id, after=earlier.after if earlier else after, unsent=fields)
        work = work.changed(
            learned=(*(one for one in work.learned if one is not earlier), learned),
            files=tuple(dict.fromkeys((*work.files, *files)))[:_MOST_FILES],
            active_at=now,
        )
        work_records.save(joined.location, work)
        stored = work.unsent()[-1]
        try:
            if outage:
                raise outage
            stored = _commit(workspace, joined, work, _Outcome(_note(clone, work, heads))).get(
                stored.id, stored
            )
        except OrchestratorError as problem:
            kept = "The finding is kept on this machine, and will be sent later."
            log.warning(f"{problem} {kept}", extra={"notice": f"The knowledge was not written. {kept}"})
    return stored, earlier is None and not stored.is_withdrawn, snapshot


def _follows_landing(clone: Clone, work: BranchWork, heads: dict[str, str]) -> bool:
    """Whether the checked-out branch has landed, and no further work has begun on it."""
    is_own = work.branch and not (work.tips or work.learned or clone.is_target(work.branch))
    return bool(
        is_own
        and clone.is_own(work.start, work.branch)
        and clone.landing_of(work.changed(tips=(work.start,)), heads)
        and not _is_edited_after(clone, work.start)
    )


def _is_edited_after(clone: Clone, commit: str) -> bool:
    """A file that was lying around when the commit was made is no new work."""
    made = int(clone.source.ask("log", "-1", "--no-show-signature", "--format=%ct", commit, "--") or 0)
    paths = (clone.joined.top / name for name in _edited(clone.joined.top))
    return any(not os.path.lexists(path) or path.lstat().st_mtime >= made for path in paths)


def credit_session(workspace: Workspace, began: int, finished: Collection[str]) -> str:
    """Let what a session recorded after its last commit land with that commit, which is returned.

    An agent is asked what it learned when it has committed, pushed and perhaps left the branch. `began` is
    in seconds, and `finished` has the commits with which the session's earlier turns ended.
    """
    joined = workspace.joined
    assert joined, "only a joined checkout has sessions"
    clone, now = _clone(joined, workspace.cached()), clock.stamp(clock.now())
    if not (commit := clone.last_commit(began)) or _is_edited_after(clone, commit):
        return commit
    with work_records.locked(joined.location):
        for work in _uncommitted(clone, now, began, joined.git_dir):
            earlier = clone.backdated(work, commit, may_change_branch=commit not in finished)
            work_records.save(joined.location, clone.followed(earlier, now))
    return commit


def follow_session(workspace: Workspace, began: int, first: Path) -> None:
    """Take a session's findings along to the worktree that it has moved to. Its MCP server stays behind."""
    joined, left = workspace.joined, git_folders(first)
    assert joined, "only a joined checkout has sessions"
    clone, now = _clone(joined, workspace.cached()), clock.stamp(clock.now())
    with work_records.locked(joined.location):
        for work in _uncommitted(clone, now, began, left.git_dir) if left else ():
            new = clone.begin(joined.branch or "", now)
            if not clone.is_strangers(new.branch):
                place = {"git_dir", "branch", "mark", "start", "head_log", "branch_log"}
                work_records.save(joined.location, work.changed(**{key: getattr(new, key) for key in place}))


def _uncommitted(clone: Clone, now: str, began: int, git_dir: Path) -> list[BranchWork]:
    """The work in one worktree that got a finding since `began`, and has no commit."""
    since = clock.stamp(datetime.fromtimestamp(began, UTC))
    works = (work for work in _followed(clone, now) if work.learned and not work.tips)
    return [work for work in works if work.active_at >= since and work.git_dir == str(git_dir)]


def is_strangers_checkout(workspace: Workspace) -> bool:
    joined = workspace.joined
    return bool(joined and _clone(joined, workspace.cached()).is_strangers(joined.branch or ""))


def is_sandboxes_branch(snapshot: Snapshot, root: Path, demand_id: str) -> bool:
    """Whether the branch that a sandbox's checkout has moved to is still for its demand. Warns of a doubt.

    An agent that is started on the tracked branch makes a branch for its work, under any name.
    """
    branch, journal = branch_at(root) or "", Journal(root, demand_id)
    starts = read_lock(root).checkouts.items()
    name, start = next(one for one in starts if root.is_relative_to((root / one[1].path).resolve()))
    if (ticket := branch_work.ticket_of(snapshot, name, branch)) == demand_id:
        return True
    if not ticket and start.head in ("", start.branch) and journal.values("branch")[:1] in ([], [branch]):
        if not journal.values("branch"):
            journal.add("branch", branch)
            log.warning(
                f"The branch {branch} is taken to be the work on {demand_id}, which gets its findings."
            )
        return True
    log.warning(
        f"This checkout has left the branch of {demand_id}, so the finding waits for review. Name its demand "
        "to file it there, or run `orchestrator start .` so that findings follow the branch."
    )
    return False


def withdraw_unsent(joined: Joined, name: str) -> Memory | None:
    """Drop the finding with this id or path, if it has not been sent."""
    dropped = None
    with work_records.locked(joined.location):
        for work in work_records.load_all(joined.location):
            for memory in (one for one in work.unsent() if name in (one.id, one.path)):
                dropped = memory.forgotten(clock.stamp(clock.now()))
                kept = tuple(one for one in work.learned if one.id != memory.id)
                work_records.save(joined.location, work.changed(learned=kept))
    return dropped


def sync(workspace: Workspace) -> None:
    """Fetch the knowledge, send what is unsent, end the demands of branches that have ended, and index.

    It raises if the knowledge or the source cannot be reached, after doing all that it can.
    """
    joined = workspace.joined
    assert joined, "only a joined checkout has branches to follow"
    workspace = replace(workspace, sandbox=None, agent=None)
    snapshot, outage = _read(workspace)
    clone, now = _clone(joined, snapshot), clock.stamp(clock.now())
    with work_records.locked(joined.location):
        # This comes first, since a worktree can be removed with its reflog while the machine is offline.
        has_work = bool(_followed(clone, now))
        if snapshot and branch_work.ticket_of(snapshot, joined.repo, joined.branch or ""):
            work_records.save(joined.location, _current(clone, snapshot, clone.known_heads(), now)[0])
            has_work = True
    if outage or snapshot is None:
        raise cast(OrchestratorError, outage)
    snapshot.config.repo(joined.repo)
    problems: list[OrchestratorError] = []
    try:
        heads, is_current = clone.fetch_heads(*([] if has_work else [clone.repo.branch])), True
        _update_index(workspace, snapshot, clone, heads, problems)
    except OrchestratorError as problem:
        heads, is_current = clone.known_heads(), False
        problems.append(problem)
    with work_records.locked(joined.location):
        for work in work_records.load_all(joined.location):
            try:
                if work.checkout == joined.state.name:
                    _settle(workspace, clone, work, heads, is_current)
                elif work.unsent():
                    _commit(workspace, joined, work, _Outcome())
            except OrchestratorError as problem:
                problems.append(problem)
    held_counts.send_due(workspace, joined)
    if problems:
        raise problems[0]
    if _idle_demands(snapshot):
        workspace.write(partial(_give_up_idle, actor=workspace.actor))


def _read(workspace: Workspace) -> tuple[Snapshot | None, OrchestratorError | None]:
    """The newest knowledge that can be had, and why it is not the remote's, if so."""
    try:
        snapshot = workspace.store.snapshot()
        _ = snapshot.config
        return snapshot, None
    except OrchestratorError as outage:
        with suppress(OrchestratorError):
            if (cached := workspace.cached()) and cached.config:
                return cached, outage
        return None, outage


def _clone(joined: Joined, snapshot: Snapshot | None) -> Clone:
    repo = snapshot.config.repos.get(joined.repo) if snapshot else None
    if repo is None:
        from orchestrator.index.origin import LocalOrigin

        top = str(joined.top)
        repo = Repo.checked({"source": top, "branch": LocalOrigin(top).default_branch() or "main"}, top)
    return Clone(joined, repo)


def _edited(top: Path) -> list[str]:
    with suppress(git.GitFailed):
        status = listed(top, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return storable([entry[3:] for entry in status][:_MOST_FILES])
    return []


def _followed(clone: Clone, now: str) -> list[BranchWork]:
    """This checkout's work, brought up to date."""
    joined, works = clone.joined, []
    for before in work_records.load_all(joined.location):
        if before.checkout == joined.state.name:
            works.append(clone.followed(before, now))
            if works[-1] != before:
                work_records.save(joined.location, works[-1])
    return works


def _current(
    clone: Clone, snapshot: Snapshot | None, heads: dict[str, str], now: str
) -> tuple[BranchWork, int]:
    """The work of the checked-out branch, and the place in its tips from which a new finding can land."""
    joined = clone.joined
    works, new = _followed(clone, now), clone.begin(joined.branch or "", now)
    by_stranger = clone.is_strangers(new.branch)
    ticket = snapshot and not by_stranger and branch_work.ticket_of(snapshot, joined.repo, new.branch)
    new = new.changed(by_stranger=by_stranger, ticket=ticket or "", base=heads.get(clone.repo.branch, ""))
    for work in works:
        is_same = (work.branch, work.mark, work.by_stranger) == (new.branch, new.mark, by_stranger)
        is_same &= bool(work.branch) or new.start in (work.start, *work.tips)
        if is_same and not work.has_landed and (snapshot is None or work.ticket == new.ticket):
            landing = clone.landing_of(work, heads)
            if landing is None or landing.tip < len(work.tips) - 1:
                break
            work_records.save(joined.location, work.changed(has_landed=True))
    else:
        work = new
    is_new_tip = new.start and new.start not in work.tips and clone.is_own(new.start, new.branch)
    if is_new_tip and not clone.landing_of(work.changed(tips=(new.start,)), heads):
        work = work.changed(tips=(*work.tips, new.start))
    # After a reset, the tips so far say nothing of the work to come.
    return work, len(work.tips) - 1 if work.tips[-1:] == (new.start,) else len(work.tips)


def _note(clone: Clone, work: BranchWork, heads: dict[str, str]) -> DemandBranch:
    is_committed = work.tips and all(one.after < len(work.tips) for one in work.learned)
    tip, patch, files = work.tips[-1] if is_committed else "", "", list(work.files)
    tracked = [heads.get(clone.repo.branch, ""), clone.known_heads().get(clone.repo.branch, "")]
    bases = (clone.source.ask("merge-base", tip, one) for one in tracked if tip and one)
    if base := next(filter(None, bases), None):
        with suppress(git.GitFailed):
            files = storable(clone.paths_between(base, tip)[:_MOST_FILES]) or files
            patch = patch_ids(clone.source, [f"{tip} {base}"]).get(tip, "")[:16]
    return DemandBranch(
        repo=work.repo,
        name=redact(work.branch),
        commit=tip,
        patch=patch,
        files=tuple(files),
        author=clone.author(tip),
        base=work.base,
        active_at=work.active_at,
    )


def _update_index(
    workspace: Workspace,
    snapshot: Snapshot,
    clone: Clone,
    heads: dict[str, str],
    problems: list[OrchestratorError],
) -> None:
    name, branch = clone.joined.repo, clone.repo.branch
    tip = heads.get(branch)
    if not git.is_url(clone.repo.source):
        from orchestrator.index.origin import open_origin, require_tip

        # A source that is registered by its path is indexed as it stands there.
        tip = None
        with suppress(OrchestratorError):
            tip = require_tip(open_origin(clone.repo.source), branch)
    if tip is None or not RepoIndex(snapshot, name).is_current(tip):
        from orchestrator.api.index import Index

        try:
            Index(workspace).update(name, source=clone.joined.top)
        except OrchestratorError as problem:
            problems.append(problem)


def _settle(
    workspace: Workspace, clone: Clone, work: BranchWork, heads: dict[str, str], is_current: bool
) -> None:
    joined = clone.joined
    landing = clone.landing_of(work, heads)
    if landing and work.learned and all(one.after > landing.tip for one in work.learned):
        landing = None
    if landing is None:
        is_gone = bool(work.branch) and not clone.name_of(work) and not _is_pushed(clone, work, heads)
        is_given_up = is_current and (is_gone or _is_older(work.active_at, limits.IDLE_BRANCH_DAYS))
        _commit(workspace, joined, work, _Outcome(_note(clone, work, heads), is_given_up=is_given_up))
        return
    source, name = clone.source, joined.repo
    paths = source.changed_paths(landing.commit) or []
    for tip in work.tips[: landing.tip + 1][-_MOST_FILES:]:
        paths += source.changed_paths(tip) or [] if len(source.parents(tip)) == 1 else []
    closing = Closing(
        merged=[f"{name}={landing.commit}"],
        files=[f"{name}:{path}" for path in storable(sorted(set(paths)))],
        releases={f"{name}={landing.commit}": landing.branch} if landing.branch != clone.repo.branch else {},
    )
    message = source.ask("log", "-1", "--no-show-signature", "--format=%B", landing.commit, "--") or ""
    indexed = RepoIndex(workspace.store.snapshot(), name).commit
    closing = replace(closing, is_unindexed=not (indexed and source.includes(indexed, landing.commit)))
    _commit(workspace, joined, work, _Outcome(None, landing, closing, message))


def _is_pushed(clone: Clone, work: BranchWork, heads: dict[str, str]) -> bool:
    """Whether the remote may still have the branch. Someone else may have pushed one of the same name."""
    theirs = heads.get(work.branch) if clone.remote and work.tips else None
    if theirs and clone.source.resolve(theirs):
        return any(clone.source.includes(theirs, tip) for tip in work.tips[-3:])
    return bool(theirs)


def _is_older(stamp: str, days: int) -> bool:
    return stamp < clock.stamp(clock.now() - timedelta(days=days))


def _commit(workspace: Workspace, joined: Joined, work: BranchWork, outcome: _Outcome) -> dict[str, Memory]:
    """Bring the work's demand up to date, and then its record. Returns the memories that were sent."""

    def change(draft: Draft) -> tuple[dict[str, Memory], list[BranchWork]]:
        before = draft.tree()
        applied = _apply(draft, work, outcome, workspace.actor)
        if draft.tree() != before:
            held_counts.add_to(draft, joined)
        return applied

    stored, kept = workspace.write(change)
    for one in kept:
        if one != work:
            work_records.save(joined.location, one)
    if work.id not in (one.id for one in kept):
        work_records.delete(joined.location, work)
    return stored


def _apply(
    draft: Draft, work: BranchWork, outcome: _Outcome, actor: str
) -> tuple[dict[str, Memory], list[BranchWork]]:
    """The memories that it sent, and the records to keep."""
    demand = demand_folder.load(draft, work.demand_id) if draft.oid(ids.folder(work.demand_id)) else None
    # A demand that was given up is taken up again if its branch lands after all.
    if (work.ticket and not (demand and demand.status == "open")) or (demand and demand.status == "closed"):
        taken = demand.memories if demand else ()
        rest = _successor(work, [one for one in work.learned if one.id not in taken])
        # Its demand exists if this step was taken before, and the record was not saved.
        if not draft.oid(ids.folder(rest.demand_id)):
            rest = rest.changed(learned=tuple(one for one in rest.learned if one.unsent))
        return _apply(draft, rest, outcome, actor) if rest.learned else ({}, [])
    landing = outcome.landing
    later = [one for one in work.learned if landing and one.after > landing.tip]
    if landing and later and len(later) == len(work.learned):
        landing, later = None, []
    demand, stored = _send(draft, work, demand, outcome.note, actor)
    work = work.changed(learned=tuple(one.changed(unsent=None) for one in work.learned))
    if demand is None:
        return stored, [] if landing or outcome.is_given_up else [work]
    kept = [_split_off(draft, work, demand, [one.id for one in later], actor)] if later else []
    if landing and outcome.closing:
        if not _land(draft, demand, work, outcome.closing, outcome.message, actor):
            # Its findings are the open ticket's, and their author goes on recalling them.
            kept.append(
                work.changed(
                    has_landed=True, learned=tuple(one for one in work.learned if one.after <= landing.tip)
                )
            )
        return stored, kept
    if not outcome.is_given_up:
        return stored, [work]
    if work.ticket:
        _propose(draft, demand, [one.id for one in work.learned], actor)
    elif demand.status == "open":
        close_demand(draft, demand, Closing(abandoned=True, may_land=True), actor)
    is_watched = not work.ticket and work.tips and not _is_older(work.active_at, limits.WATCHED_BRANCH_DAYS)
    return stored, [work] if is_watched else []


def _successor(work: BranchWork, learned: Sequence[Learned]) -> BranchWork:
    """The work that goes on after its demand has ended. A repeated step arrives at the same one."""
    following = hashlib.sha256(work.id.encode()).hexdigest()[:16]
    return work.changed(ticket="", learned=tuple(learned), has_landed=False).named(following)


def _send(
    draft: Draft, work: BranchWork, demand: Demand | None, note: DemandBranch | None, actor: str
) -> tuple[Demand | None, dict[str, Memory]]:
    unsent = work.unsent()
    if unsent:
        draft.describe(f"Remember {', '.join(memory.id for memory in unsent[:5])}")
        demand = reopen_demand(draft, demand) if demand else _open(draft, work, actor)
    if demand and demand.status == "open" and note and not work.ticket:
        earlier = demand.work_branch
        # The time alone is not worth a commit.
        if unsent or not earlier or note.changed(active_at=earlier.active_at) != earlier:
            demand_folder.save(draft, demand := demand.changed(branches=(note,)))
            draft.describe(f"Follow the branch of {demand.id}")
    stored = {}
    for memory in unsent if demand else ():
        writer = Writer(draft, actor, Agent(work.demand_id), quick=True)
        stored[memory.id] = demand_findings.place(writer, demand, memory.changed(path=""), Arrival())
    return demand, stored


def _open(draft: Draft, work: BranchWork, actor: str) -> Demand:
    name = redact(work.branch)
    ticket = replace(spec.from_parts(name or "A detached HEAD", ""), by_stranger=work.by_stranger)
    demand = open_demand(draft, work.demand_id, ticket, [work.repo], actor)
    demand = demand.changed(branches=(DemandBranch(repo=work.repo, name=name, active_at=work.active_at),))
    demand_folder.save(draft, demand)
    return demand


def _split_off(
    draft: Draft, work: BranchWork, demand: Demand, later: Sequence[str], actor: str
) -> BranchWork:
    """Give the findings that came after the part that landed a demand of their own."""
    rest = _successor(work, [one for one in work.learned if one.id in later])
    following, writer = _open(draft, rest, actor), Writer(draft, actor, quick=True)
    for memory in lookup.own(draft, demand.id):
        if memory.id in later:
            draft.delete(memory.path)
            writer.admit_own(memory.changed(demand=following.id, sources=(following.id,)))
    return rest


def _land(draft: Draft, demand: Demand, work: BranchWork, closing: Closing, message: str, actor: str) -> bool:
    """Close the demand, unless it is a ticket that an event would leave open too."""
    from orchestrator.api.events import closing_words, matching
    from orchestrator.forges.event_model import Work

    if work.ticket:
        pattern = draft.config.events.branch_pattern
        closes = closing_words.named_by(Work("", message, work.branch), pattern).closes
        closes_it = demand.id in (matching.demand(draft, one, [work.repo], "") for one in closes)
    if (not work.ticket or closes_it) and not (demand.status == "open" and closing.is_replay(demand)):
        with suppress(CriteriaOpen), draft.leading():
            return close_demand(draft, demand, closing, actor).status != "open"
    note_merge(draft, demand, closing, actor)
    draft.describe(f"Add a merge to {demand.id}")
    return False


def _propose(draft: Draft, demand: Demand, memory_ids: Sequence[str], actor: str) -> None:
    """The ticket stays open for other work, which must not take these findings to the team."""
    writer = Writer(draft, actor, quick=True)
    for memory in lookup.own(draft, demand.id):
        if memory.id in memory_ids and not memory.is_withdrawn:
            repos = demand.repos if memory.kind in (memory_file.HOWTO, memory_file.INSTRUCTION) else ()
            if memory.kind != "scratch":
                writer.admit(memory.changed(status="proposed", repos=memory.repos or repos))
            draft.delete(memory.path)
            draft.describe(f"Propose {memory.id}, whose branch did not land")


def _idle_demands(snapshot: Snapshot) -> list[Demand]:
    """Anyone's, since the machine that a branch was on may be gone."""
    return [
        demand
        for demand in demand_folder.load_all(snapshot, only_open=True, prefix=ids.BRANCH_PREFIX)
        if demand.work_branch and _is_older(demand.work_branch.active_at, limits.IDLE_BRANCH_DAYS)
    ]


def _give_up_idle(draft: Draft, actor: str) -> None:
    for demand in _idle_demands(draft):
        with suppress(BadInput):
            close_demand(draft, demand, Closing(abandoned=True, may_land=True), actor)
