"""Sandboxes: provision one for a demand, check it, and collect what its agent learned."""

import logging
import os
import secrets
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from orchestrator.api.demands.demand_views import Collected, DemandDetails
from orchestrator.api.orders.order_views import AppliedOrder
from orchestrator.api.sandboxes.shelf_progress import note_progress
from orchestrator.api.setup.find_project import require_as_provisioned
from orchestrator.api.workspace import Workspace
from orchestrator.base.errors import (
    BadInput,
    Conflict,
    NotFound,
    OrchestratorError,
    OverBudget,
    Unavailable,
    needs_extra,
)
from orchestrator.base.models import as_tuple
from orchestrator.demands import demand_folder
from orchestrator.hosts import claude, host_registry
from orchestrator.hosts.host_protocol import POINTER
from orchestrator.package.build import Limit, as_viewed, budget_of
from orchestrator.rules.judge import Judgement, Violation
from orchestrator.sandbox import agent_files, guard, headless, run_counts, sandbox_paths
from orchestrator.sandbox.checkouts import checkouts
from orchestrator.sandbox.journal import Journal
from orchestrator.sandbox.lock import Lock, Options, read_lock, usable_lock
from orchestrator.sandbox.provision import Provisioned, Provisioning
from orchestrator.sandbox.rendering import Renderer
from orchestrator.sandbox.shelf import Upstream
from orchestrator.sandbox.verify_sandbox import SandboxVerification, revision_of, shelved, verify
from orchestrator.store import git
from orchestrator.store.remote_branch import RemoteBranch

log = logging.getLogger(__name__)

_MOST_GAPS = 10


@dataclass(frozen=True)
class HostRun:
    command: list[str]
    #: What the host needs in its environment, beyond the caller's.
    environment: dict[str, str]
    #: The host's exit code, or 128 plus the signal that ended it. None for a dry run.
    exit_code: int | None = None
    #: Ids of the findings that were collected after the run.
    memories: Sequence[str] = ()
    #: For a curation order, what became of its result.
    order: AppliedOrder | None = None
    #: What the knowledge's checks say of the demand's work after the run.
    violations: Sequence[Violation] = ()
    excused: Sequence[Violation] = ()


class Sandboxes:
    """Agents' folders, each with a demand's package and a clone of the knowledge."""

    def __init__(self, workspace: Workspace) -> None:
        agent_files.require_posix()
        # Inside a sandbox, reads can fall back to its shelf, which must not be mistaken for the newest
        # knowledge.
        self._workspace = replace(workspace, sandbox=None, joined=None)

    def provision(
        self,
        demand_id: str,
        directory: str | os.PathLike[str],
        *,
        hosts: Sequence[str] | None = None,
        budget: int | None = None,
        clone: bool = False,
        mcp: bool = False,
        hooks: bool = True,
        audience: str | None = None,
    ) -> Provisioned:
        """Write a demand's package, manifest, lock and shelf into a new folder or a checkout.

        `hosts` and `budget` default to the configuration's. `clone` also clones the demand's source
        repositories, `mcp` registers the server with the hosts, and `hooks` gives them their hooks.
        `audience` is the kind of agent that will work there.
        Provisioning again refreshes the sandbox, and keeps the agent's unpushed work.
        """
        root = Path(directory).expanduser().resolve()
        branch = self._workspace.store.branch
        revision = self._workspace.revision(audience=audience or "")
        snapshot = revision.snapshot
        wanted = {
            "budget": budget_of(snapshot, budget),
            "hosts": _chosen_hosts(snapshot.config.package.hosts if hosts is None else as_tuple(hosts), mcp),
            "clone": bool(clone),
            "mcp": bool(mcp),
            "hooks": bool(hooks),
            "audience": revision.audience,
        }
        options = Options.checked(wanted, "The sandbox's options")
        demand = demand_folder.load(snapshot, demand_id)
        upstream = Upstream(branch, snapshot.commit, demand.id, demand.involved(snapshot))
        provisioning = Provisioning(revision, upstream, demand_id, options)
        earlier = usable_lock(root)
        if demand.proposed and demand.by_stranger and not (earlier and earlier.demand == demand.id):
            raise Conflict(f"{demand.id} is a non-member's, and only proposed. Run `demand reopen` first.")
        if earlier:
            note_progress(root, earlier.demand)
        try:
            done = provisioning.into(root)
        except git.GitFailed:
            # The shelf needs every object, so it can hit cache damage that building the package did not.
            if not isinstance(branch, RemoteBranch):
                raise
            branch.rebuild()
            done = provisioning.into(root)
        sandbox_paths.note_provisioned(root, upstream.location, done.demand)
        return done

    def verify(self, directory: str | os.PathLike[str]) -> SandboxVerification:
        """Rebuild a sandbox's package from its lock, and compare it with the newest knowledge."""
        from orchestrator.api.sandboxes import remedy_hook

        root = sandbox_paths.require_root(Path(directory))
        learned = remedy_hook.findings_in(root, read_lock(root).demand)
        return verify(root, self._workspace.store, [finding.text for finding in learned])

    def collect(self, directory: str | os.PathLike[str]) -> Collected:
        """Send a sandbox's findings and progress to its demand, and record what was delivered there.

        The demand is not closed, and collecting again is safe.
        """
        from orchestrator.api.sandboxes.collecting import Collection

        root = sandbox_paths.require_root(Path(directory))
        return Collection(root, read_lock(root)).send(self._workspace)

    def run(
        self,
        directory: str | os.PathLike[str],
        *,
        host: str | None = None,
        prompt: str | None = None,
        arguments: Sequence[str] = (),
        dry_run: bool = False,
        quiet: bool = False,
    ) -> HostRun:
        """Run a sandbox's host headless, and collect afterwards, even if the host fails or is interrupted.

        `arguments` go to the host, and `quiet` sends its output to standard error. A failure to collect is
        raised if the host succeeded, and is otherwise a warning. The same goes for applying the result, if
        the sandbox's demand is a curation order.
        """
        from orchestrator.api.sandboxes import collecting

        root = sandbox_paths.require_root(Path(directory))
        # Read before the host runs, since the agent can edit the lock.
        lock = read_lock(root)
        is_order = collecting.holds_order(root, lock.demand)
        if is_order and prompt is None:
            prompt = collecting.order_prompt(lock.demand)
        launch = headless.launch(root, lock, host, prompt, as_tuple(arguments))
        planned = HostRun(list(launch.command), dict(launch.variables))
        if dry_run:
            return planned
        if shutil.which(launch.command[0]) is None:
            raise NotFound(f"`{launch.command[0]}` is not on PATH. Install it, or choose another --host.")
        require_as_provisioned(root, lock.demand)
        self._require_open(lock)
        ledger = guard.Ledger.of_sandbox(root, lock.demand)
        # Only a person's uncommitted work is left out, as it was noted before the run.
        before = guard.Notes(dict)
        if any(checkout.uncommitted for checkout in lock.checkouts.values()):
            before["inherited"] = ledger.read()["inherited"]
        journal, began = Journal(root, lock.demand), time.monotonic()
        spent = journal.values("spent")
        with headless.ended(headless.pinned(launch, lock), root, quiet=quiet) as code:
            with suppress(OSError, OrchestratorError):
                # The host reported nothing, as when it has no hooks or was killed. Its time is still known.
                if journal.values("spent") == spent:
                    took = {"seconds": round(time.monotonic() - began)}
                    run_counts.note(Journal(root, ""), journal, run_counts.name_of(secrets.token_hex()), took)
            before["outcomes"] = ledger.read()["outcomes"]
            found = Judgement() if is_order else self._remaining(root, lock, before)
            planned = replace(planned, violations=found.violations, excused=found.excused)
            try:
                memories = (
                    collecting.Collection(root, lock, guard.outcomes_in(before))
                    .send(self._workspace)
                    .memories
                )
                order = collecting.apply_result(self._workspace, root, lock) if is_order else None
                return replace(planned, exit_code=code, memories=memories, order=order)
            except OrchestratorError as problem:
                if code == 0:
                    raise
                log.warning(str(problem))
                return replace(planned, exit_code=code)

    def _remaining(self, root: Path, lock: Lock, notes: guard.Notes) -> Judgement:
        from orchestrator.api import remote
        from orchestrator.api.checks.checks import Checks

        found = Judgement()
        try:
            listed = remote.area(Checks, self._workspace).list(lock.options.audience)
            repos = {repo.name: repo for repo in listed.repos if repo.name in lock.checkouts}
            if table := guard.table(listed.checks, repos):
                starts = guard.starts_in(root, lock.as_dict()["checkouts"])
                if gone := [str(one.top) for one in starts if not (one.top / ".git").exists()]:
                    log.warning(f"The rules' checks did not run on {', '.join(gone)}, which is no checkout.")
                found = guard.Guard(table, starts, notes, quotes=True).remaining()
        except (OrchestratorError, OSError) as problem:
            log.warning(f"The rules' checks did not run. {problem}")
        for gap in found.unchecked[:_MOST_GAPS]:
            log.warning(f"{gap.path or 'The change'} could not be checked against {gap.rule}. {gap.message}")
        return found

    def _require_open(self, lock: Lock) -> None:
        """An outage does not stop a run: what the agent learns can be collected later."""
        from orchestrator.api import remote
        from orchestrator.api.demands.demands import Demands

        demand: DemandDetails | demand_folder.Demand
        try:
            if self._workspace.server:
                demand = remote.area(Demands, self._workspace).show(lock.demand)
            else:
                self._workspace.require_project(lock.project)
                demand = demand_folder.load(self._workspace.read(), lock.demand)
                # A run is long, and the repository may be moved or repacked before the collection.
                self._workspace.store.branch.objects.reopen()
        except Unavailable as outage:
            log.warning(f"{outage} Whether {lock.demand} is still open was not checked.")
            return
        if demand.status != "open" or demand.proposed:
            state = "only proposed" if demand.status == "open" else demand.status
            raise Conflict(f"{demand.id} is {state}, so no agent was started. Run `demand reopen` first.")

    def session_context(self, directory: str | os.PathLike[str]) -> str:
        """A sandbox's package, within the limit of a Claude Code SessionStart hook."""
        # Built from the shelf, so a session starts without the network, and with the same text each time.
        root = sandbox_paths.require_root(Path(directory))
        lock = read_lock(root)
        snapshot = shelved(root, lock)
        revision = revision_of(snapshot, lock, self._workspace.store)
        material = as_viewed(revision, lock.demand, lock.views)
        renderer = Renderer(material, snapshot, lock.options.budget, root, checkouts(root))
        try:
            limit = Limit(claude.SESSION_START_CHARACTERS, "characters")
            return renderer.render(claude.HOST.loads(root), limit).text
        except OverBudget as problem:
            # The session starts whether or not its hook fails, and would then have no rules at all.
            log.warning(f"{problem} Until then, Claude is told to read the package's file.")
            return POINTER


def _chosen_hosts(names: Sequence[str], mcp: bool) -> tuple[str, ...]:
    chosen = {host_registry.named(name).name for name in names}
    if mcp and not chosen:
        raise BadInput(
            "--mcp needs a host to register with. Add --host, or set `hosts` in orchestrator.toml."
        )
    if mcp and find_spec("mcp") is None:
        log.warning(needs_extra("`orchestrator serve`", "server"))
    return tuple(name for name in host_registry.NAMES if name in chosen)
