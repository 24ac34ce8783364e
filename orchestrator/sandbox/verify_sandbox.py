"""Does a sandbox hold what its lock says, and how has the knowledge moved on since?"""

import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.base import limits
from orchestrator.base.errors import BadInput, NotFound, OrchestratorError
from orchestrator.base.problem import Problem
from orchestrator.demands import demand_folder, findings
from orchestrator.hosts import host_registry
from orchestrator.index import index_format
from orchestrator.memory import lookup
from orchestrator.memory.lookup import StoredMemories
from orchestrator.memory.memory_file import id_of
from orchestrator.memory.revision import Revision
from orchestrator.package.build import build
from orchestrator.sandbox import sandbox_paths
from orchestrator.sandbox.agent_files import digest_file
from orchestrator.sandbox.lock import Lock, Selection, read_lock
from orchestrator.store import disk
from orchestrator.store.knowledge import KnowledgeStore
from orchestrator.store.objects import NotOurs, Objects
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import decoding
from orchestrator.version import __version__

log = logging.getLogger(__name__)


_MOST_PATHS = 200


@dataclass(frozen=True)
class Since:
    """The newest knowledge, against the sandbox's."""

    commit: str
    #: How many knowledge files differ, and the first of them.
    changes: int = 0
    changed: list[str] = field(default_factory=list)
    #: Whether provisioning now would give another package.
    package_differs: bool = False
    #: The rules, memories and files that such a package would gain and lose.
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SandboxVerification:
    demand: str
    commit: str
    #: The rebuilt package, the lock and the files on disk all agree.
    matches: bool
    problems: list[Problem]
    #: None when the newest knowledge could not be read.
    since: Since | None


def shelved(root: Path, lock: Lock) -> Snapshot:
    """The lock's commit, from the shelf's objects: no edit of the agent's changes it."""
    objects = Objects(root / sandbox_paths.SHELF / ".git")
    try:
        return Snapshot(objects, lock.commit, lock.location)
    except NotOurs:
        raise NotOurs(root) from None
    except OrchestratorError:
        raise NotFound(
            f"{sandbox_paths.SHELF} does not hold the commit {lock.commit[:12]} that the lock names. "
            "Provision the sandbox again."
        ) from None


def revision_of(snapshot: Snapshot, lock: Lock, store: KnowledgeStore) -> Revision:
    """For the `shelved` snapshot. It uses what this machine has of `store`, and fetches nothing."""
    revision = Revision(snapshot, home=lock.location, audience=lock.options.audience)
    # The shelf has no history, so it cannot bring a cached catalogue of an earlier commit up to date.
    with suppress(OrchestratorError):
        at_hand = Snapshot(Objects(store.branch.objects.git_dir), lock.commit, store.branch.location)
        revision.catalogue = Revision(at_hand).catalogue
    return revision


def verify(root: Path, store: KnowledgeStore, learned: Collection[str] = ()) -> SandboxVerification:
    """The verdict needs only the sandbox, so `store` may be out of reach.

    `learned` are the texts of what its hooks have learned, which are in no findings file.
    """
    lock = read_lock(root)
    problems = []
    for path, expected in {sandbox_paths.CONTEXT: lock.sha256, **lock.written}.items():
        if (found := digest_file(root / path)) != expected:
            message = "It has changed since provisioning." if found else "It is missing."
            problems.append(Problem(path, message))
    for name in lock.options.hosts:
        host_registry.named(name).warn_if_behind(root, lock.written)
    snapshot = since = None
    try:
        snapshot = shelved(root, lock)
    except NotFound as problem:
        problems.append(Problem(sandbox_paths.SHELF, str(problem)))
        with suppress(OrchestratorError):
            snapshot = store.snapshot(lock.commit)
    if snapshot:
        try:
            newest = store.snapshot()
            warn_of_findings(root, newest, lock.demand, is_current=True, learned=learned)
            since = _since(snapshot, newest, lock)
        except OrchestratorError as problem:
            log.warning(f"What has changed since is unknown. {problem}")
        problems += _rebuild(revision_of(snapshot, lock, store), lock)
    return SandboxVerification(lock.demand, lock.commit, not problems, problems, since)


def _rebuild(revision: Revision, lock: Lock) -> list[Problem]:
    try:
        package = build(revision, lock.demand, budget=lock.options.budget, views=lock.views)
    except OrchestratorError as problem:
        return [Problem(sandbox_paths.LOCK, f"The package cannot be rebuilt from it. {problem}")]
    if package.sha256 == lock.sha256:
        return []
    message = "The package that is rebuilt from it has other bytes."
    if lock.version != __version__:
        message += f" It was written by version {lock.version}, and this is {__version__}."
    return [Problem(sandbox_paths.LOCK, message)]


def _since(old: Snapshot, new: Snapshot, lock: Lock) -> Since:
    if new.commit == old.commit:
        return Since(new.commit)
    # The two may be in different object stores, and a rewritten history shares no commit.
    changed = sorted({entry.path for entry in set(old.walk("")) ^ set(new.walk(""))})
    revision = Revision(new, audience=lock.options.audience)
    package = build(revision, lock.demand, budget=lock.options.budget, views=lock.views)
    before, after = _references(lock.selected), _references(Selection.of(package))
    return Since(
        commit=new.commit,
        changes=len(changed),
        # A merge rewrites many index files, and people want to see the others.
        changed=sorted(changed, key=lambda path: path.startswith(index_format.folder("")))[:_MOST_PATHS],
        package_differs=package.sha256 != lock.sha256,
        added=[reference for reference in after if reference not in before],
        removed=[reference for reference in before if reference not in after],
    )


def _references(selected: Selection) -> list[str]:
    return [*selected.rules, *selected.memories, *selected.files]


def warn_of_findings(
    root: Path, snapshot: Snapshot, demand_id: str, *, is_current: bool, learned: Collection[str] = ()
) -> None:
    """Warn of findings that only the shelf holds. A close by an event cannot see them.

    `snapshot` is the newest knowledge. `is_current` says that the sandbox is still this demand's.
    """
    remedy = "sandbox collect" if is_current else f"demand close {demand_id}"
    shelf = root / sandbox_paths.SHELF
    if _is_unsent(learned, snapshot, demand_id) or any(
        _is_uncollected(shelf, path, snapshot, demand_id) for path in findings.files_on_disk(shelf, demand_id)
    ):
        log.warning(
            f"The shelf holds findings of {demand_id} that are not in memory yet. "
            f"`orchestrator {remedy}`, run in this sandbox, collects them."
        )


def _is_unsent(learned: Collection[str], snapshot: Snapshot, demand_id: str) -> bool:
    with suppress(BadInput):
        if learned and demand_folder.load(snapshot, demand_id).status == "open":
            kept, known = (
                {one.id for one in lookup.own(snapshot, demand_id)},
                StoredMemories(snapshot, quick=True),
            )
            missing = (known.get(one) for one in set(map(id_of, learned)) - kept)
            return any(one is None or not one.is_withdrawn for one in missing)
    return False


def _is_uncollected(shelf: Path, path: str, snapshot: Snapshot, demand_id: str) -> bool:
    try:
        written = set(findings.parse(decoding.read_file(shelf / path, limits.FINDINGS_FILE_BYTES), path))
        # Findings that were pushed are safe: the demand's close will read them.
        if (demand := demand_folder.load(snapshot, demand_id)).status == "open":
            written -= set(findings.read_committed(snapshot, path))
        known = StoredMemories(snapshot, quick=True)
        kept = {*demand.memories, *(memory.id for memory in lookup.own(snapshot, demand_id))}

        def is_missing(text: str) -> bool:
            verdict = findings.verdict_in(text)
            # A verdict on a private memory is never collected.
            is_private = verdict and (
                verdict.is_private or any(disk.state_folder().glob(f"personal/*/{verdict.on}.md"))
            )
            if verdict and is_private and not lookup.find(snapshot, verdict.on):
                return False
            if verdict and not verdict.correction:
                judged = lookup.find(snapshot, verdict.on)
                return bool(judged and judged.status == "active" and judged.id not in kept)
            words_id = id_of(verdict.correction if verdict else text)
            return words_id not in kept and known.get(words_id) is None

        return any(is_missing(finding.text) for finding in written)
    except BadInput:
        # The close will say what is wrong with the file.
        return True
