"""What every use case works with: one knowledge repository, and who is acting."""

import getpass
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from orchestrator.api.server_client import Server
from orchestrator.base import audiences
from orchestrator.base.errors import Conflict, NotFound, OrchestratorError, Refused, Unavailable
from orchestrator.base.progress import Progress, silent
from orchestrator.memory.agents import Agent
from orchestrator.sandbox import agent_files, sandbox_paths
from orchestrator.sandbox.joined import Joined
from orchestrator.store.bare import BareBranch
from orchestrator.store.branch import Branch
from orchestrator.store.knowledge import KnowledgeStore
from orchestrator.store.remote_branch import RemoteBranch
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text.display import one_line
from orchestrator.text.redaction import redact

if TYPE_CHECKING:
    from orchestrator.memory.revision import Revision

log = logging.getLogger(__name__)

T = TypeVar("T")


def actor_name(given: str | None) -> str:
    """The actor's name, cleaned for use as a commit's author."""
    name = given or os.environ.get("ORCHESTRATOR_ACTOR")
    if not name:
        with suppress(KeyError, OSError):
            name = getpass.getuser()
    plain = redact(name or "").encode(errors="ignore").decode().replace("<", "").replace(">", "")
    return one_line(plain, 100).strip(" .,:;\"'\\") or "orchestrator"


class Sandbox(NamedTuple):
    """The sandbox that the caller is in."""

    root: Path
    #: The demand that it was provisioned for.
    demand: str
    #: The kind of agent that it was provisioned for, if any.
    audience: str = ""

    @property
    def shelf(self) -> Path:
        return self.root / sandbox_paths.SHELF

    def note_ended(self) -> None:
        """So that hooks know it without reading the knowledge."""
        with suppress(OSError, OrchestratorError):
            agent_files.write(self.root, sandbox_paths.ENDED, b"")

    def read_shelf(self, outage: Unavailable, at: str | None = None) -> Snapshot | None:
        """What stands in for knowledge that is out of reach."""
        if not sandbox_paths.has_shelf(self.root):
            return None
        instead = "Reading the sandbox's shelf instead, which may be behind."
        log.warning(f"{outage} {instead}", extra={"notice": f"The knowledge is out of reach. {instead}"})
        shelf = BareBranch(self.shelf / ".git")
        # What the agent committed there is not yet the project's knowledge.
        tip = shelf.objects.ref("refs/remotes/origin/HEAD") or shelf.read_tip()
        return KnowledgeStore(shelf).snapshot_from(tip, at)


@dataclass(frozen=True)
class Workspace:
    store: KnowledgeStore
    actor: str
    progress: Progress = silent
    sandbox: Sandbox | None = None
    #: Reads may use the last fetched commit when the remote is down.
    allow_stale: bool = False
    #: Set when the caller has less than a person's authority.
    agent: Agent | None = None
    #: Where a sandbox's findings are sent, in place of `store`.
    server: Server | None = None
    #: The kind of agent that reads, by its token or its sandbox. Empty for none in particular.
    audience: str = ""
    #: The joined checkout that the caller is in. Whatever runs there may be an agent's.
    joined: Joined | None = None
    #: Whether the caller is this machine's user, and so has their private memories.
    is_local: bool = True
    #: Whether the caller's role is only to read.
    is_reader: bool = False

    @property
    def working_on(self) -> str:
        """The demand of the caller's sandbox or token, if any. In a joined checkout, a name that none has."""
        if self.sandbox:
            return self.sandbox.demand
        return (self.agent and self.agent.demand) or ("a branch" if self.joined else "")

    @property
    def is_person(self) -> bool:
        """People and their agents share a joined checkout, where only a terminal tells them apart."""
        return not (self.agent or self.sandbox) and (not self.joined or os.isatty(0))

    def require_person(self, act: str) -> None:
        if not self.is_person:
            where = ". Run it in a terminal of your own, outside any sandbox, or use the web page"
            raise Refused(f"Only a person or an admin can {act}{'' if self.agent else where}.")

    def checkouts(self) -> dict[str, Path]:
        """The source checkouts of the caller's sandbox, or the joined one, by repository."""
        if self.sandbox is None:
            return {self.joined.repo: self.joined.top} if self.joined else {}
        from orchestrator.sandbox.checkouts import checkouts

        return checkouts(self.sandbox.root)

    def read(self, at: str | None = None) -> Snapshot:
        """The newest knowledge, or that of the commit `at`, in a format that this program reads."""
        try:
            snapshot = self.store.snapshot(at)
        except Unavailable as outage:
            snapshot = self._fall_back(outage, at)
        except NotFound as missing:
            # Off a company's network, or with a drive not mounted, the repository seems not to exist.
            if at or not self.joined:
                raise
            snapshot = self._fall_back(Unavailable(str(missing)), at)
        _ = snapshot.config
        return snapshot

    def cached(self) -> Snapshot | None:
        """The knowledge as this machine last saw it, with no network."""
        with suppress(OrchestratorError):
            branch = self._own_branch()
            tip = branch.cached_tip() if isinstance(branch, RemoteBranch) else branch.read_tip()
            return KnowledgeStore(branch).snapshot_from(tip) if tip else None
        return None

    def require_project(self, name: str | None) -> None:
        """Two projects can have a demand of one id, and must not get each other's findings."""
        if name is not None and name != (found := self.read().config.full_name):
            raise Conflict(f"The sandbox is of {name}, and this knowledge is of {found}.")

    def criteria_field(self) -> str:
        return self.read().config.demands.criteria_field

    def revision(self, at: str | None = None, audience: str | None = None) -> "Revision":
        """What `read` gives, with its catalogue and code. `audience` takes the place of the caller's own."""
        from orchestrator.memory.revision import Revision

        chosen = self.audience if audience is None else audiences.clean(audience)
        return Revision(self.read(at), home=self.store.branch.location, audience=chosen)

    def write(self, change: Callable[[Draft], T], *, branch: str | None = None) -> T:
        """Commit what `change` does, as `KnowledgeStore.write` describes, or to a new `branch`."""

        def checked(draft: Draft) -> T:
            from orchestrator.demands import claims, ids, order_file

            _, before = draft.config, draft.as_it_is()
            result = change(draft)
            claims.note_holders(draft, before.oid(ids.FOLDER), self.actor)
            for name in order_file.open_ids(before) if draft.tree() != before.tree() else ():
                from orchestrator.api.orders import quotations

                quotations.follow(draft, before, name)
            return result

        if branch is not None:
            return self.store.write_beside(branch, checked, self.actor)
        return self.store.write(checked, self.actor)

    def rehearsal(self) -> "Workspace":
        """A copy for dry runs. Its writes are visible only to itself, and are never published."""
        from orchestrator.store.rehearsal import Rehearsal

        return replace(self, store=KnowledgeStore(Rehearsal(self.store.branch)))

    def _own_branch(self) -> Branch:
        """The server gives each call a view of the branch. Only a joined checkout looks past it."""
        branch = self.store.branch
        return getattr(branch, "whole", branch) if self.joined else branch

    def _fall_back(self, outage: Unavailable, at: str | None) -> Snapshot:
        branch = self._own_branch()
        if self.sandbox and (shelved := self.sandbox.read_shelf(outage, at)):
            return shelved
        may_be_stale = self.allow_stale or self.joined
        if may_be_stale and isinstance(branch, RemoteBranch) and (tip := branch.cached_tip()):
            instead = f"Reading the cached commit {tip[:12]} instead, which may be behind."
            log.warning(f"{outage} {instead}", extra={"notice": f"The knowledge is out of reach. {instead}"})
            return self.store.snapshot_from(tip, at)
        raise outage
