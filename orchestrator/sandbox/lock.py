"""`lock.json`: what a sandbox was made from. It holds no clock time and no credential."""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from msgspec import Meta, field

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.models import Model, matching
from orchestrator.package.checkout_view import View
from orchestrator.sandbox import agent_files, sandbox_paths
from orchestrator.sandbox.journal import Journal
from orchestrator.sandbox.merged_settings import Added
from orchestrator.store.config import HostName
from orchestrator.text import decoding

if TYPE_CHECKING:
    from orchestrator.package.build import Package


#: Validated, since the agent can edit the lock and these ids are passed to Git.
_ObjectId = Annotated[str, matching(r"[0-9a-f]{40,64}")]


class Options(Model):
    budget: Annotated[int, Meta(gt=0)]
    hosts: tuple[HostName, ...]
    clone: bool
    mcp: bool
    hooks: bool = False
    audience: str = ""


class HostDelivery(Model):
    """What one host's agent has."""

    #: The rules and memories in its package, or in files that it loads. None if it must read `CONTEXT.md`.
    held: tuple[str, ...] | None
    #: How it is told to record.
    recording: str


class Selection(Model):
    """What a package holds, best first."""

    #: As `REPO:PATH`.
    files: tuple[str, ...]
    memories: tuple[str, ...]
    rules: tuple[str, ...]

    @classmethod
    def of(cls, package: "Package") -> Self:
        return cls(
            files=tuple(f"{file.repo}:{file.path}" for file in package.files),
            memories=tuple(memory.id for memory in package.memories),
            rules=tuple(package.rules),
        )


class Checkout(Model):
    """A source checkout as it was when the demand's work began."""

    #: Its top, relative to the sandbox's root.
    path: str
    #: The branch that the knowledge follows.
    branch: str
    #: None before its first commit.
    commit: _ObjectId | None
    #: The SHA-256 of each file that already differed from the commit.
    uncommitted: dict[str, str]
    #: The branch that was checked out. Empty if HEAD was detached, and None if that is not known.
    head: str | None = None


class Lock(Model):
    location: str
    #: As `ACCOUNT/PROJECT`.
    project: str
    demand: str
    commit: _ObjectId
    version: str
    options: Options
    sha256: str
    tokens: int
    selected: Selection
    #: The SHA-256 of the manifest and of each host's file, by path from the sandbox's root.
    written: dict[str, str]
    checkouts: dict[str, Checkout]
    #: By repository, for each checkout that made a difference to the package.
    views: dict[str, View] = field(default_factory=dict)
    #: By host.
    given: dict[str, HostDelivery] = field(default_factory=dict)
    #: What is ours in each settings file that is someone else's.
    merged: dict[str, Added] = field(default_factory=dict)

    def held_by(self, host: str | None) -> tuple[str, ...]:
        """The rules and memories that a host's agent starts with."""
        held = self.given[host].held if host in self.given else None
        return (*self.selected.rules, *self.selected.memories) if held is None else held

    def encoded(self) -> bytes:
        return (json.dumps(self.as_dict(without=() if self.merged else {"merged"}), indent=2) + "\n").encode()


def read_lock(root: Path) -> Lock:
    path = root / sandbox_paths.LOCK
    try:
        data = agent_files.head(root, sandbox_paths.LOCK, limits.LOCK_BYTES)
        if data is None:
            raise BadInput(f"{path} is missing, or is behind a symbolic link.")
        text = decoding.decode(data, str(path), limits.LOCK_BYTES)
        return Lock.checked(decoding.parse_json(text, str(path)), str(path))
    except BadInput as problem:
        raise BadInput(f"{problem} Provision the sandbox again to repair it.") from None


def usable_lock(root: Path) -> Lock | None:
    """The lock, for a caller that can do without a missing or damaged one."""
    try:
        return read_lock(root)
    except (BadInput, PermissionError):
        return None


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def delivered(root: Path, lock: Lock | None) -> tuple[str, ...]:
    """What each host's package held, followed by what the file hook showed."""
    if lock is None:
        return ()
    packages = [lock.held_by(host) for host in lock.given] or [lock.held_by(None)]
    shown = Journal(root, lock.demand).values("shown")
    return tuple(dict.fromkeys(ref for refs in (*packages, shown) for ref in refs))
