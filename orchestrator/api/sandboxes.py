"""Sandboxes: provision one for a demand, check it, and collect what its agent learned."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.app.demand_views import Collected
from orchestrator.app.workspace import Workspace
from orchestrator.errors import BadInput
from orchestrator.hosts import host_registry
from orchestrator.memory.agents import Agent
from orchestrator.models import as_tuple
from orchestrator.sandbox import sandbox_paths, session_start
from orchestrator.sandbox.lock import Options, read_lock
from orchestrator.sandbox.provision import Provisioned, Provisioning
from orchestrator.sandbox.shelf import Upstream
from orchestrator.sandbox.verify_sandbox import SandboxVerification, verify
from orchestrator.store import git
from orchestrator.store.remote import RemoteBranch
from orchestrator.store.snapshot import Snapshot

if TYPE_CHECKING:
    from orchestrator.app.collecting import Outgoing

log = logging.getLogger(__name__)


class Sandboxes:
    """Agents' folders, each with a demand's package and a clone of the knowledge."""

    def __init__(self, workspace: Workspace) -> None:
        # Inside a sandbox, reads fall back to its shelf. That must not pass for the newest knowledge.
        self._workspace = replace(workspace, sandbox=None)

    def provision(
        self,
        demand_id: str,
        directory: str | os.PathLike[str],
        *,
        hosts: Sequence[str] | None = None,
        budget: int | None = None,
        clone: bool = False,
        mcp: bool = False,
    ) -> Provisioned:
        """Write a demand's package, manifest, lock and shelf into a new folder or a checkout.

        `hosts` and `budget` default to the configuration's. `clone` also clones the demand's source
        repositories, and `mcp` registers the server with the hosts. Provisioning again refreshes
        the sandbox, and keeps the agent's unpushed work.
        """
        root = Path(directory).expanduser().resolve()
        branch = self._workspace.store.branch
        revision = self._workspace.revision()
        snapshot = revision.snapshot
        options = _options(snapshot, hosts, budget, clone, mcp)
        upstream = Upstream(branch.objects.git_dir, branch.location, branch.name, snapshot.commit)
        provisioning = Provisioning(revision, upstream, demand_id, options)
        try:
            return provisioning.into(root)
        except git.GitFailed:
            # The shelf needs every object, so it can meet damage in the cache that the package did not.
            if not isinstance(branch, RemoteBranch):
                raise
            branch.rebuild()
            return provisioning.into(root)

    def verify(self, directory: str | os.PathLike[str]) -> SandboxVerification:
        """Rebuild a sandbox's package from its lock, and compare it with the newest knowledge."""
        return verify(sandbox_paths.require_root(Path(directory)), self._workspace.store)

    def collect(self, directory: str | os.PathLike[str]) -> Collected:
        """Send a sandbox's findings and progress to its demand, and record what was delivered there.

        The demand is not closed, and collecting again is safe.
        """
        from orchestrator.app.collecting import Collection

        root = sandbox_paths.require_root(Path(directory))
        return Collection(root, read_lock(root)).send(self._send)

    def _send(self, outgoing: "Outgoing") -> Collected:
        from orchestrator.api.demands import Demands
        from orchestrator.app import collecting

        if self._workspace.server:
            return collecting.send_to(self._workspace.server, outgoing)
        collecting.require_project(self._workspace, outgoing.project)
        # Whoever collects, the words are the agent's.
        return Demands(replace(self._workspace, agent=Agent(outgoing.demand))).collect(
            outgoing.demand,
            findings=outgoing.findings,
            progress=outgoing.progress,
            delivered=outgoing.delivered,
        )

    def session_context(self, directory: str | os.PathLike[str]) -> str:
        """A sandbox's package, within the limit of a Claude Code SessionStart hook."""
        return session_start.session_context(sandbox_paths.require_root(Path(directory)))


def _options(
    snapshot: Snapshot, hosts: Sequence[str] | None, budget: int | None, clone: bool, mcp: bool
) -> Options:
    defaults = snapshot.config.package
    chosen = {
        host_registry.named(name).name for name in (defaults.hosts if hosts is None else as_tuple(hosts))
    }
    if mcp and not chosen:
        raise BadInput(
            "--mcp needs a host to register with. Add --host, or set `hosts` in orchestrator.toml."
        )
    if mcp and find_spec("mcp") is None:
        log.warning("`orchestrator serve` needs an extra: pip install 'knowledge-orchestrator[server]'.")
    # `assemble` refuses a budget below 1, in the words that `package` uses.
    return Options.model_construct(
        budget=defaults.budget if budget is None else budget,
        hosts=tuple(name for name in host_registry.NAMES if name in chosen),
        clone=clone,
        mcp=mcp,
    )
