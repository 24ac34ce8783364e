"""What an agent has left in its sandbox for its demand. Nothing in the sandbox is trusted."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from orchestrator import limits
from orchestrator.app.demand_views import Collected
from orchestrator.app.server_client import Server
from orchestrator.app.shelf_findings import read_progress, read_shelf
from orchestrator.app.workspace import Sandbox, Workspace
from orchestrator.demands.findings import Finding
from orchestrator.errors import BadInput, Conflict, OrchestratorError, Unavailable
from orchestrator.sandbox import sandbox_paths
from orchestrator.sandbox.delivered import delivered
from orchestrator.sandbox.journal import Journal
from orchestrator.sandbox.lock import Lock, digest, read_lock


@dataclass(frozen=True)
class Outgoing:
    #: As `ACCOUNT/PROJECT`.
    project: str
    demand: str
    findings: tuple[Finding, ...]
    #: None unless the agent has rewritten the shelf's copy since it was last sent.
    progress: str | None
    delivered: tuple[str, ...]


Send = Callable[[Outgoing], Collected]


class Collection:
    """The findings and progress in a sandbox, read once. The caller must have checked `lock`."""

    def __init__(self, root: Path, lock: Lock) -> None:
        self._root, self._journal = root, Journal(root, lock.demand)
        self._unreadable: list[BadInput] = []
        shelf = root / sandbox_paths.SHELF
        findings = read_shelf(shelf, lock.demand, self._unreadable.append).added
        progress = None
        try:
            progress = read_progress(shelf, lock.demand)
        except BadInput as problem:
            self._unreadable.append(problem)
        # Resending the same progress would overwrite any that the agent has saved by other means since.
        if progress and [digest(progress.encode())] == self._journal.values("progress")[-1:]:
            progress = None
        self.outgoing = Outgoing(lock.project, lock.demand, tuple(findings), progress, delivered(root, lock))

    @property
    def is_news(self) -> bool:
        """Whether this holds anything that the last collection did not."""
        return bool(self.outgoing.progress) or [self._digest] != self._journal.values("collected")[-1:]

    def send(self, by: Send) -> Collected:
        """Send what could be read, and then raise if any file was unreadable."""
        try:
            collected = by(self.outgoing)
        except OrchestratorError as problem:
            raise Unavailable(
                f"{problem} Nothing was sent: keep {self._root}, and run `sandbox collect` on it."
            ) from None
        # The send has succeeded, so a journal that cannot be written is no failure.
        with suppress(OSError):
            self._journal.add("collected", self._digest)
            if self.outgoing.progress:
                self._journal.add("progress", digest(self.outgoing.progress.encode()))
        if self._unreadable:
            problems = " ".join(map(str, self._unreadable))
            raise BadInput(f"{problems} That stays in {self._root}, and the rest was sent.")
        return collected

    @property
    def _digest(self) -> str:
        return digest(repr((self.outgoing.findings, self.outgoing.delivered)).encode())


def require_project(workspace: Workspace, project: str) -> None:
    """Two projects can have a demand of one id, and must not get each other's findings."""
    config = workspace.read().config
    if project != (found := config.full_name):
        raise Conflict(f"The sandbox is of {project}, and this knowledge is of {found}.")


def send_to(server: Server, outgoing: Outgoing) -> Collected:
    return server.ask(
        "collect",
        Collected,
        project=outgoing.project,
        demand=outgoing.demand,
        findings=json.dumps([asdict(finding) for finding in outgoing.findings], ensure_ascii=False),
        progress=outgoing.progress,
        delivered=outgoing.delivered[: limits.DELIVERED_PER_DEMAND],
    )


def send_before_close(server: Server, sandbox: Sandbox, demand_id: str) -> None:
    """Send the shelf's findings first: a close includes them, and the server cannot see the shelf."""
    lock = read_lock(sandbox.root)
    findings = tuple(read_shelf(sandbox.shelf, demand_id).added)
    given = delivered(sandbox.root, lock) if demand_id.casefold() == lock.demand.casefold() else ()
    send_to(server, Outgoing(lock.project, demand_id, findings, None, given))
