"""Which demand a branch is, and what only its author recalls. Hooks call this: it runs no Git command."""

import re
from contextlib import suppress

from orchestrator.api.branches import work_records
from orchestrator.api.branches.work_records import BranchWork
from orchestrator.api.memories import private_memories
from orchestrator.api.setup.find_project import with_own_credential
from orchestrator.api.workspace import Workspace, actor_name
from orchestrator.base.errors import BadInput
from orchestrator.demands import demand_folder, ids
from orchestrator.memory import lookup
from orchestrator.memory.memory_file import Memory
from orchestrator.sandbox.joined import Joined
from orchestrator.store.knowledge import KnowledgeStore
from orchestrator.store.locations import at_hand, open_branch
from orchestrator.store.snapshot import Snapshot


def workspace_of(joined: Joined) -> Workspace:
    """The checkout's knowledge, whatever the current directory is. Opening it needs no network."""
    branch = open_branch(with_own_credential(joined.location), known_to_exist=True)
    return Workspace(KnowledgeStore(branch), actor_name(None), joined=joined)


def cached_snapshot(joined: Joined) -> Snapshot:
    return at_hand(workspace_of(joined).store.branch)


def demand_of(snapshot: Snapshot, joined: Joined) -> str | None:
    """The open demand that the branch names, or else the branch's own, once it has one."""
    if ticket := ticket_of(snapshot, joined.repo, joined.branch or ""):
        return ticket
    return next((work.demand_id for work in _of_branch(joined) if is_open(snapshot, work.demand_id)), None)


def learned_here(joined: Joined) -> set[str]:
    """The ids of what was recorded on this branch, and has not landed."""
    return {one.id for work in _of_branch(joined) for one in work.learned}


def own_memories(snapshot: Snapshot, joined: Joined) -> list[Memory]:
    """The active memories that only this user recalls: private ones, and findings that have not landed."""
    found = [*private_memories.load_all(joined.location), *unlanded(snapshot, joined)]
    return [memory for memory in found if memory.status == "active"]


def unlanded(snapshot: Snapshot, joined: Joined) -> list[Memory]:
    """This user's findings on any branch. What a stranger's work taught stays on that branch."""
    found: dict[str, Memory] = {}
    for work in work_records.load_all(joined.location):
        if not work.learned or not (_is_here(work, joined) or _is_trusted(snapshot, work)):
            continue
        wanted = {one.id for one in work.learned}
        sent = (memory for memory in lookup.own(snapshot, work.demand_id) if memory.id in wanted)
        for memory in (*sent, *work.unsent()):
            if (known := found.get(memory.id)) is None or (known.is_withdrawn and known.path != memory.path):
                found[memory.id] = memory
    return list(found.values())


def ticket_of(snapshot: Snapshot, repo: str, branch: str) -> str | None:
    """The open demand that a branch's name gives.

    A number may be no issue at all, as in `2-factor-login`. It counts if it stands alone, is called an issue,
    or comes with words of that issue's title.
    """
    config = snapshot.config
    found = re.search(config.events.branch_pattern, branch) if config.events.branch_pattern else None
    if not (found and found["id"]) or repo not in config.repos or config.repos[repo].is_release(branch):
        return None
    from orchestrator.api.events import closing_words, matching
    from orchestrator.forges.event_model import Work

    naming = closing_words.named_by(Work("", "", branch), config.events.branch_pattern)
    for named in (*naming.closes, *naming.advances):
        demand_id = matching.demand(snapshot, named, [repo], "")
        if not (demand_id and is_open(snapshot, demand_id)):
            continue
        is_key = not named.id.isdecimal() or demand_id.casefold() == named.key.casefold()
        if is_key or re.search(r"(?i)issues?[-_/]$", branch[: found.start("id")]):
            return demand_id
        rest = _words(branch[found.end("id") :]) - {"part", "pt", "step", "phase"}
        shared = rest & _words(demand_folder.load(snapshot, demand_id).title)
        if not rest or 2 * len(shared) > len(rest):
            return demand_id
    return None


def is_open(snapshot: Snapshot, demand_id: str) -> bool:
    with suppress(BadInput):
        return bool(snapshot.oid(ids.folder(demand_id))) and (
            demand_folder.load(snapshot, demand_id).status == "open"
        )
    return False


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W\d_]{2,}", text.casefold())}


def _of_branch(joined: Joined) -> list[BranchWork]:
    works = work_records.load_all(joined.location)
    here = (work for work in works if _is_here(work, joined) and not work.has_landed)
    return sorted(here, key=lambda work: work.active_at, reverse=True)


def _is_here(work: BranchWork, joined: Joined) -> bool:
    is_its_worktree = bool(work.branch) or work.git_dir == str(joined.git_dir)
    return work.checkout == joined.state.name and work.branch == (joined.branch or "") and is_its_worktree


def _is_trusted(snapshot: Snapshot, work: BranchWork) -> bool:
    with suppress(BadInput):
        return not (
            work.by_stranger or (work.ticket and demand_folder.load(snapshot, work.ticket).by_stranger)
        )
    return False
