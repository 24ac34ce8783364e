"""What happens when an agent stops in a joined checkout."""

import logging
import os
import time
from contextlib import suppress
from datetime import UTC, datetime

from orchestrator.api.branches import branch_work, held_counts
from orchestrator.api.branches.syncing import credit_session, follow_session, sync
from orchestrator.api.sandboxes.joined_hooks import refresh_later
from orchestrator.api.workspace import Workspace
from orchestrator.base import clock
from orchestrator.base.errors import OrchestratorError
from orchestrator.base.timeout import OutOfTime, limited
from orchestrator.demands import demand_folder, ids
from orchestrator.demands.demand_folder import Demand
from orchestrator.hosts.hook_calls import Call
from orchestrator.hosts.transcripts import Transcript
from orchestrator.index.reader import RepoIndex
from orchestrator.memory import deliveries, remedy, staleness
from orchestrator.memory.revision import Revision
from orchestrator.sandbox import checkouts, objections, run_counts
from orchestrator.sandbox.guard import Ledger
from orchestrator.sandbox.journal import Journal
from orchestrator.sandbox.session import Session, stamps
from orchestrator.store.snapshot import Draft, Snapshot

log = logging.getLogger(__name__)

#: A person waits for this at the end of each turn. What takes longer goes on in the background.
_SYNC_SECONDS = 15
#: For this long after that has happened, the hook does not wait at all.
_SLOW_SECONDS = 600


def answer(session: Session, *, may_ask: bool, call: Call) -> str:
    joined, began = session.joined, session.began
    changed = checkouts.changed_since(joined.top, began) if began else []
    # A host writes this when a person allows a command, which may be in a plain chat.
    changed = [path for path in changed if not path.endswith("/settings.local.json")]
    has_recorded = _has_recorded(session)
    transcript = run_counts.transcript_at(call.transcript)
    objected = objections.unmentioned(session.whole, call, transcript, may_ask=may_ask)
    reminder, is_first = _for_changes(session, changed, has_recorded) if changed and may_ask else ("", False)
    touched = _touched(session, changed) if changed and may_ask else ""
    asked = ""
    if is_first or objected or touched:
        # Most turns end with nothing to ask, and need neither of these.
        from orchestrator.api.sandboxes import briefing, stop_hook

        recording = briefing.how_to_record()
        asked = stop_hook.question(recording, is_first=is_first, objected=objected, touched=touched)
    parts = [part for part in (reminder, asked) if part]
    demand = ""
    with suppress(OrchestratorError, KeyError):
        demand = _count(session, transcript)
    if began:
        _credit(session, began, is_finished=not parts)
    has_run = bool(transcript and transcript.commands)
    _send(session, demand, has_worked=bool(changed or _violations(session)) or has_recorded or has_run)
    return "\n\n".join(parts)


def _is_shared(session: Session, snapshot: Snapshot) -> bool:
    repo = snapshot.config.repos[session.joined.repo]
    return session.branch in ("", repo.branch) or repo.is_release(session.branch)


def _work(session: Session, snapshot: Snapshot) -> Journal:
    return session.work(is_shared=_is_shared(session, snapshot))


def _count(session: Session, transcript: Transcript | None) -> str:
    """Note what is new in the session's counts, and return the demand that it is for, if any."""
    snapshot = branch_work.cached_snapshot(session.joined)
    work, demand = _work(session, snapshot), branch_work.demand_of(snapshot, session.joined) or ""
    # The turn in which a ticket is closed was still spent on it.
    ticket = "" if demand.startswith(ids.BRANCH_PREFIX) else demand
    if ticket != (before := "".join(session.whole.values("ticket", session.branch)[-1:])):
        session.whole.add("ticket", ticket, session=session.branch)
        demand = demand or before
    if transcript:
        origin = f"{transcript.host} {transcript.origin or session.name}"
        totals = run_counts.counts_of(transcript)
        run_counts.note(session.counted(origin), work, run_counts.name_of(origin), totals, demand)
    if recurred := len(session.whole.values("recurred")):
        run_counts.note(session.whole, work, run_counts.name_of(session.name), {"recurred": recurred}, demand)
    return demand


def _credit(session: Session, began: int, *, is_finished: bool) -> None:
    journal = session.whole
    with suppress(OrchestratorError, OutOfTime), limited(_SYNC_SECONDS):
        workspace, finished = branch_work.workspace_of(session.joined), journal.values("finished")
        first = session.first_worktree
        if first != session.joined.top and first.is_dir() and not checkouts.changed_since(first, began):
            follow_session(workspace, began // 10**9, first)
        commit = credit_session(workspace, began // 10**9, finished)
        if commit and is_finished and commit not in finished:
            journal.add("finished", commit)


def _has_recorded(session: Session) -> bool:
    """Whether the user has a finding that is no older than the session, and has not landed."""
    began = clock.stamp(datetime.fromtimestamp((session.began or time.time_ns()) // 10**9, UTC))
    with suppress(OrchestratorError):
        found = branch_work.unlanded(branch_work.cached_snapshot(session.joined), session.joined)
        return any(memory.date >= began and not remedy.is_learned(memory.text) for memory in found)
    return False


def _for_changes(session: Session, changed: list[str], has_recorded: bool) -> tuple[str, bool]:
    """The reminder of companions, and whether to ask what was learned, each once for a piece of work."""
    from orchestrator.api.sandboxes import stop_hook
    from orchestrator.sandbox import viewing
    from orchestrator.search.companions import lacking

    joined, found, learned = session.joined, [], branch_work.learned_here(session.joined)
    try:
        snapshot = branch_work.cached_snapshot(session.joined)
        repo = snapshot.config.repos[joined.repo]
        is_shared = _is_shared(session, snapshot)
        learned -= {one.id for one in branch_work.unlanded(snapshot, joined) if remedy.is_learned(one.text)}
        base = (*viewing.release_of(joined.top, repo), repo.branch)[0]
        whole = {*changed, *checkouts.changed_on_branch(joined.top, base)}
        found = lacking(RepoIndex(snapshot, joined.repo), whole)
    except (OrchestratorError, KeyError):
        # A finding is kept on this machine until it can be sent, so the question is still worth asking.
        is_shared = not session.branch
    has_learned = has_recorded if is_shared else bool(learned)
    found = [one for one in found if os.path.lexists(joined.top / one.path.removesuffix("*"))]
    journal, reminder = session.work(is_shared=is_shared), ""
    with journal.exclusive():
        if found and not journal.values("reminded"):
            journal.add("reminded", found[0].path)
            reminder = stop_hook.reminder_of(found)
        if is_first := not journal.values("asked"):
            journal.add("asked", "")
    return reminder, is_first and not has_learned


def _touched(session: Session, changed: list[str]) -> str:
    """The delivered memories that the change touches, once for a piece of work."""
    joined = session.joined
    with suppress(OrchestratorError, KeyError):
        snapshot = branch_work.cached_snapshot(session.joined)
        journal = _work(session, snapshot)
        with journal.exclusive():
            revision = Revision(snapshot, checkouts={joined.repo: joined.top})
            given = [] if journal.values("judged") else session.delivered()
            if text := staleness.question(revision, given, [(joined.repo, path) for path in changed]):
                journal.add("judged", "")
            return text
    return ""


def _send(session: Session, earlier: str, *, has_worked: bool) -> None:
    """`earlier` was the branch's demand before its findings were credited to a commit, perhaps elsewhere."""
    demand = ""
    with suppress(OrchestratorError, KeyError):
        snapshot = branch_work.cached_snapshot(session.joined)
        if has_worked and (demand := branch_work.demand_of(snapshot, session.joined) or earlier):
            # One conversation may work for a demand on several branches.
            spent = run_counts.spent(_work(session, snapshot), demand).items()
            runs = {run_counts.name_of(run, session.branch): counts for run, counts in spent}
            held_counts.hold(session.joined, demand, runs)
    slow = session.folder / "slow"
    if time.time() - stamps([str(slow)])[0] / 1e9 < _SLOW_SECONDS:
        refresh_later(session)
        return
    try:
        with limited(_SYNC_SECONDS):
            workspace = branch_work.workspace_of(session.joined)
            if demand:
                with suppress(OrchestratorError, KeyError):
                    _record_deliveries(session, workspace, demand)
            sync(workspace)
    except OrchestratorError as problem:
        log.warning(f"{problem} What was learned here is kept, and sent later.")
    except OutOfTime:
        slow.touch()
        refresh_later(session)


def _violations(session: Session) -> list[dict[str, str]]:
    return Ledger.of_session(session).outcomes(session.branch)


def _record_deliveries(session: Session, workspace: Workspace, name: str) -> None:
    snapshot, refs = branch_work.cached_snapshot(session.joined), session.delivered()

    def updated(known: Snapshot, demand: Demand) -> Demand:
        demand = deliveries.recorded(known, demand, refs)
        return deliveries.with_violations(known, demand, _violations(session))

    def record(draft: Draft) -> None:
        if (demand := demand_folder.load(draft, name)).status == "open":
            demand_folder.save(draft, updated(draft, demand))
            held_counts.add_to(draft, session.joined)
            draft.describe(f"Record what the agents of {name} were given, spent and broke")

    known = demand_folder.load(snapshot, name)
    if known.status == "open" and updated(snapshot, known) != known:
        workspace.write(record)
