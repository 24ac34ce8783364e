"""What an agent has left in its sandbox: findings, progress or a curator's result. None of it is trusted."""

import logging
import os
import re
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

from orchestrator.api import remote
from orchestrator.api.demands.demand_views import Collected, progress_hash
from orchestrator.api.demands.demands import Demands
from orchestrator.api.demands.transitions import check_findings
from orchestrator.api.memories import relaying
from orchestrator.api.orders.order_views import AppliedOrder
from orchestrator.api.sandboxes import remedy_hook
from orchestrator.api.sandboxes.shelf_progress import unsent_progress
from orchestrator.api.server_client import Server
from orchestrator.api.setup.find_project import require_as_provisioned
from orchestrator.api.workspace import Sandbox, Workspace
from orchestrator.base import limits
from orchestrator.base.errors import BadInput, NotFound, OrchestratorError, Refused, Unavailable
from orchestrator.demands import findings, ids, order_file
from orchestrator.demands.findings import Finding
from orchestrator.memory.agents import Agent
from orchestrator.memory.demand_findings import ShelfEdits
from orchestrator.sandbox import agent_files, run_counts, sandbox_paths, shelf_git
from orchestrator.sandbox.guard import Ledger
from orchestrator.sandbox.journal import Journal
from orchestrator.sandbox.lock import Lock, delivered, digest, read_lock
from orchestrator.sandbox.shelf_git import ShelfGit
from orchestrator.store import git
from orchestrator.text import decoding
from orchestrator.text.markdown import fenced

log = logging.getLogger(__name__)


#: Contents by path.
_Files = Mapping[str, bytes]
#: In the shelf's `.git`, so that a shelf which is cloned again does not answer for the earlier one's files.
_ID_FILE = f"{sandbox_paths.SHELF}/.git/orchestrator-shelf"


def _refuse(problem: BadInput) -> None:
    raise problem


def read_shelf(path: Path, demand_id: str, unreadable: Callable[[BadInput], None] = _refuse) -> ShelfEdits:
    """The agent's unpushed edits to a demand's findings: on disk, and on branches that are not checked out.

    A close treats them as if they had been pushed. For findings that the agent did not touch, the knowledge
    repository's version wins, since people may have corrected it.
    """
    if path.is_symlink() or path.parent.is_symlink():
        unreadable(BadInput(f"{path} is behind a symbolic link, which is not followed. Move it back."))
        return ShelfEdits()
    shelf, root = ShelfGit(path), path.parent.parent
    on_disk = {
        name: agent_files.head(root, f"{sandbox_paths.SHELF}/{name}", limits.FINDINGS_FILE_BYTES) or b""
        for name in findings.files_on_disk(path, demand_id)
    }
    passed_over: list[str] = []
    compare = partial(_compare, unreadable=unreadable, passed_over=passed_over)
    learned = remedy_hook.findings_in(root, demand_id)
    if not shelf.is_self_contained():
        return ShelfEdits(compare({}, on_disk)[0] + learned)
    shared = shelf_git.published_tips(shelf)
    pushed = _files_at(shelf, shelf.ask("merge-base", "HEAD", *shared), demand_id)
    # A missing shelf or folder does not mean that the agent deleted the pushed findings.
    folder = path / ids.folder(demand_id)
    is_there = folder.is_dir() and not any(map(Path.is_symlink, (folder.parent, folder, *folder.rglob("*"))))
    is_there = is_there and all(os.access(one, os.R_OK) for one in (folder, *folder.rglob("*")))
    added, removed = compare(pushed if folder.is_dir() else {}, on_disk)
    for branch in (shelf.ask("for-each-ref", "--format=%(objectname)", "refs/heads") or "").split():
        fork = shelf.ask("merge-base", branch, "HEAD", *shared)
        if fork != branch:
            before, after = _files_at(shelf, fork, demand_id), _files_at(shelf, branch, demand_id)
            added += compare(before, after)[0]
    return ShelfEdits(added + learned, frozenset(removed), _shelf_id(root), is_there and not passed_over)


def _shelf_id(root: Path) -> str:
    """The shelf's id, made when first needed. A moved shelf keeps it, and a copy gets its own."""
    own, place = _identity(root)
    if place != root:
        if not own or (place and _identity(place) == (own, place)):
            own = secrets.token_hex(6)
        with suppress(OSError):
            agent_files.write(root, _ID_FILE, os.fsencode(f"{own} {root}"))
    own, place = _identity(root)
    return own if place == root else ""


def _identity(root: Path) -> tuple[str, Path | None]:
    """A shelf's id, and the sandbox in which that was last used."""
    with suppress(OSError):
        content = os.fsdecode(agent_files.head(root, _ID_FILE, 5000) or b"")
        if found := re.fullmatch(r"([0-9a-f]{12}) ([^\0]+)", content):
            return found[1], Path(found[2])
    return "", None


def _compare(
    before: _Files, after: _Files, unreadable: Callable[[BadInput], None], passed_over: list[str]
) -> tuple[list[Finding], set[Finding]]:
    """The findings that were added, and those that were removed. Unreadable files go to `passed_over`."""
    old: set[Finding] = set()
    new: list[Finding] = []
    for name in sorted(name for name in {*before, *after} if before.get(name) != after.get(name)):
        try:
            new += check_findings(
                findings.decode(after.get(name, b""), f"{sandbox_paths.SHELF}/{name}"), name
            )
        except BadInput as problem:
            passed_over.append(name)
            # The sandbox may be deleted after a close, so an unreadable findings file is an error. Any other
            # file only gives a warning.
            if name.split("/", 2)[2].lower().startswith("finding"):
                unreadable(problem)
            else:
                log.warning(f"{problem} No findings were taken from it: fix it, then run this again.")
        else:
            with suppress(BadInput):
                old.update(findings.decode(before.get(name, b""), name))
    return [finding for finding in new if finding not in old], old.difference(new)


def _files_at(shelf: ShelfGit, commit: str | None, demand_id: str) -> _Files:
    """The findings files at a commit. Empty if the shelf is damaged, so that all its files count as new."""
    with suppress(git.GitFailed):
        return dict(_committed(shelf, commit, demand_id)) if commit else {}
    return {}


def _committed(shelf: ShelfGit, commit: str, demand_id: str) -> Iterator[tuple[str, bytes]]:
    names = shelf.listed("ls-tree", "--name-only", "-z", commit, f"{ids.FOLDER}/")
    for folder in (name for name in names if name.casefold() == ids.folder(demand_id).casefold()):
        for entry in shelf.listed("ls-tree", "-r", "-z", commit, folder):
            details, _, name = entry.partition("\t")
            mode, _, oid = details.split()
            if mode.startswith("100") and findings.belongs_to(demand_id, name):
                yield name, shelf.run("cat-file", "blob", oid)[: limits.FINDINGS_FILE_BYTES + 1]


@dataclass(frozen=True)
class UnsentWork:
    #: As `ACCOUNT/PROJECT`.
    project: str
    demand: str
    shelf: ShelfEdits
    #: None unless the agent has rewritten the shelf's copy since it was last sent.
    progress: str | None
    delivered: tuple[str, ...]
    #: The hashes of the snapshots that `progress` may replace.
    based_on: tuple[str, ...] = ()
    violations: Sequence[dict[str, str]] = ()
    usage: dict[str, dict[str, int]] | None = None


class Collection:
    """The findings and progress in a sandbox, read once. The caller must have checked `lock`."""

    def __init__(self, root: Path, lock: Lock, violations: Sequence[dict[str, str]] | None = None) -> None:
        """The default `violations` are those that the hooks noted."""
        require_as_provisioned(root, lock.demand)
        self._root, self._journal = root, Journal(root, lock.demand)
        self._unreadable: list[BadInput] = []
        shelf = read_shelf(root / sandbox_paths.SHELF, lock.demand, self._unreadable.append)
        progress, based_on = None, tuple[str, ...]()
        try:
            progress, based_on = unsent_progress(root, lock.demand)
        except BadInput as problem:
            self._unreadable.append(problem)
        if violations is None:
            violations = Ledger.of_sandbox(root, lock.demand).outcomes()
        given, usage = delivered(root, lock), run_counts.of_sandbox(root, lock.demand)
        self.outgoing = UnsentWork(
            lock.project, lock.demand, shelf, progress, given, based_on, violations, usage
        )

    @property
    def is_news(self) -> bool:
        """Whether this holds anything that the last collection did not."""
        return bool(self.outgoing.progress) or [self._digest] != self._journal.values("collected")[-1:]

    def send(self, workspace: Workspace) -> Collected:
        """Send what could be read, and then raise if any file was unreadable."""
        # The findings have only an agent's authority, even if a person collects them.
        demands = remote.area(Demands, replace(workspace, agent=Agent(self.outgoing.demand)))
        try:
            collected = _send(demands, self.outgoing, self._root)
        except OrchestratorError as problem:
            raise Unavailable(
                f"{problem} Nothing was sent: keep {self._root}, and run `sandbox collect` on it."
            ) from None
        # The send has succeeded, so a journal that cannot be written is no failure.
        with suppress(OSError):
            self._journal.add("collected", self._digest)
            if self.outgoing.progress and not collected.progress_refused:
                self._journal.add("progress", digest(self.outgoing.progress.encode()))
                self._journal.add("saved", progress_hash(self.outgoing.progress))
        if self._unreadable:
            problems = " ".join(map(str, self._unreadable))
            raise BadInput(f"{problems} That stays in {self._root}, and the rest was sent.")
        return collected

    @property
    def _digest(self) -> str:
        shelf = self.outgoing.shelf
        held = (shelf.added, sorted(map(repr, shelf.removed)), shelf.id, shelf.is_whole)
        return digest(
            repr((held, self.outgoing.delivered, self.outgoing.usage, *self.outgoing.violations)).encode()
        )


def _send(demands: Demands, outgoing: UnsentWork, root: Path) -> Collected:
    shelf, server = outgoing.shelf, demands.server if isinstance(demands, remote.RemoteArea) else None
    return demands.collect(
        outgoing.demand,
        findings=relaying.findings_to_send(server, root, shelf.added) if server else shelf.added,
        removed=relaying.as_json(shelf.removed) if server else [*shelf.removed],
        shelf=shelf.id,
        is_whole=shelf.is_whole,
        based_on=outgoing.based_on,
        progress=outgoing.progress,
        delivered=outgoing.delivered[: limits.DELIVERED_PER_DEMAND] if server else outgoing.delivered,
        project=outgoing.project,
        violations=outgoing.violations,
        usage=outgoing.usage,
    )


def send_before_close(server: Server, sandbox: Sandbox, demand_id: str) -> None:
    """Send the shelf's findings first: a close includes them, and the server cannot see the shelf."""
    lock = read_lock(sandbox.root)
    shelf = read_shelf(sandbox.shelf, demand_id)
    is_own = demand_id.casefold() == lock.demand.casefold()
    given = delivered(sandbox.root, lock) if is_own else ()
    usage = run_counts.of_sandbox(sandbox.root, lock.demand) if is_own else None
    _send(
        cast(Demands, remote.RemoteArea(Demands, server, None)),
        UnsentWork(lock.project, demand_id, shelf, None, given, usage=usage),
        sandbox.root,
    )


def _order_path(demand_id: str, name: str) -> str:
    return f"{sandbox_paths.SHELF}/{order_file.path_of(ids.clean(demand_id), name)}"


def holds_order(root: Path, demand_id: str) -> bool:
    return agent_files.head(root, _order_path(demand_id, order_file.ORDER), 0) is not None


def order_prompt(demand_id: str) -> str:
    return (
        f"Carry out the curation order {demand_id}. Your context has its instructions and its items. "
        f"Write your result to {_order_path(demand_id, order_file.RESULT)}, and change nothing else."
    )


def apply_result(workspace: Workspace, root: Path, lock: Lock, *, dry_run: bool = False) -> AppliedOrder:
    from orchestrator.api.curation.curation import Curation

    path = _order_path(lock.demand, order_file.RESULT)
    data = agent_files.head(root, path, limits.RESULT_BYTES)
    if data is None:
        raise NotFound(f"There is no result at {path}, so the order {lock.demand} stays open.")
    result = decoding.decode(data, path, limits.RESULT_BYTES)
    return remote.area(Curation, workspace).apply(lock.demand, result, dry_run=dry_run, project=lock.project)


def objection(workspace: Workspace, root: Path, lock: Lock) -> str:
    """What to tell a curator that is about to stop. That is its result's problems or, once, its replays."""
    path = _order_path(lock.demand, order_file.RESULT)
    try:
        applied = apply_result(workspace, root, lock, dry_run=True).applied
    except Unavailable:
        return ""
    except (BadInput, Refused) as problem:
        return f"{problem}\nWrite the whole corrected result to `{path}`."
    replays = "\n".join(line for one in applied if one.replay for line in (one.ref, *one.replay))
    journal, seen = Journal(root, lock.demand), digest(replays.encode())
    if not replays or seen in journal.values("reminded"):
        return ""
    journal.add("reminded", seen)
    return (
        "Your result is sound. Its checks were replayed on changes that the team accepted. Where a sample "
        f"does not break the rule, narrow that check or drop it, in `{path}`. Otherwise stop.\n"
        + fenced(replays)
    )
