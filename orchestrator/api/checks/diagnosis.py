"""Is the knowledge sound, and can this machine work with it? Neither check makes a commit."""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orchestrator.api.checks import verify_knowledge
from orchestrator.api.events import matching
from orchestrator.api.workspace import Workspace
from orchestrator.base import limits
from orchestrator.base.errors import Conflict, OrchestratorError, Refused, Unavailable
from orchestrator.base.problem import Problem
from orchestrator.demands import artifact_refs
from orchestrator.forges import forge_registry
from orchestrator.hosts import host_registry, own_program
from orchestrator.hosts.host_protocol import Host
from orchestrator.hosts.own_program import Event
from orchestrator.index import index_format
from orchestrator.index.gaps import skip_notice
from orchestrator.index.model import MISSING
from orchestrator.index.origin import SHALLOW, Origin, open_origin, require_tip
from orchestrator.index.reader import RepoIndex
from orchestrator.index.source import Source
from orchestrator.index.update import refuse_newer
from orchestrator.sandbox import hook_process, user_settings
from orchestrator.sandbox.lock import usable_lock
from orchestrator.store import cache, git
from orchestrator.store.blobs.choose_store import open_store, store_at_hand
from orchestrator.store.blobs.object_store import Contents, digest_of
from orchestrator.store.branch import Branch
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import display

# A probe of `doctor` says what it found, or raises an error that says what to do.
_OLDEST_GIT = (2, 36)
_LEAST_FREE_BYTES = 100 * limits.MIB
_GETS: dict[Event, str] = {
    "start": "knowledge at its start",
    "prompt": "findings for a prompt",
    "file": "notes on files",
    "stop": "the question at its stop",
}


@dataclass(frozen=True)
class Probed:
    subject: str
    ok: bool
    message: str


def _probe_all(workspace: Workspace) -> Iterator[Probed]:
    yield _probe("git", _git)
    yield _probe("cache", _cache)
    for host in filter(user_settings.has_settings, host_registry.every()):
        yield _probe(f"host/{host.name}", partial(_what_it_gets, host))
    branch = workspace.store.branch
    try:
        # Not `workspace.read`, which would hide an outage behind a sandbox's shelf.
        snapshot = workspace.store.snapshot()
        project = snapshot.config.full_name
    except OrchestratorError as error:
        yield Probed("read", False, str(error))
        return
    yield Probed("read", True, f"{project} is at {snapshot.commit[:12]} in {branch.location}.")
    yield _probe("write", partial(_write_access, branch))
    yield _probe("store", partial(_object_store, branch, snapshot))
    joined = workspace.joined and workspace.joined.repo
    for name in sorted(snapshot.config.repos):
        yield _probe(index_format.folder(name), partial(_index, snapshot, name, name == joined))


def _probe(subject: str, probe: Callable[[], str]) -> Probed:
    try:
        return Probed(subject, True, probe())
    except OrchestratorError as error:
        return Probed(subject, False, str(error))
    except OSError as error:
        return Probed(subject, False, f"{error.filename} cannot be used ({error.strerror}). Check that path.")


def _git() -> str:
    version = git.line("version").removeprefix("git version ")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        raise Unavailable(
            f"Git {version} is too old. Install Git {'.'.join(map(str, _OLDEST_GIT))} or later."
        )
    return f"Git {version}."


def _cache() -> str:
    root = cache.root()
    remedy = "set ORCHESTRATOR_CACHE to another folder."
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
        free = shutil.disk_usage(root).free
    except OSError as error:
        raise Unavailable(f"{root} cannot be written ({error.strerror}). Fix that, or {remedy}") from None
    if free < _LEAST_FREE_BYTES:
        raise Unavailable(f"{root} has only {display.human_size(free)} free. Free some space, or {remedy}")
    return f"{root} has {display.human_size(free)} free. It is safe to delete."


def _write_access(branch: Branch) -> str:
    if not git.is_url(branch.location):
        if not os.access(branch.objects.git_dir, os.W_OK):
            raise Refused(f"This user may not write to {branch.objects.git_dir}. Check its permissions.")
        return "This user may write to it."
    # Pushing the current tip goes through the Git host's access check, and changes nothing.
    with branch.writing():
        if tip := branch.write_tip():
            branch.publish(tip, tip)
    return f"This credential may push. Whether {branch.name} is protected shows only on a real write."


def _object_store(branch: Branch, snapshot: Snapshot) -> str:
    store = store_at_hand(branch)
    if store is None:
        if not any(artifact_refs.of_project(snapshot)):
            return "None is in use, and there are no artifacts."
        raise Unavailable(
            f"There are artifacts, and {open_store(branch).location} does not exist. "
            "Set ORCHESTRATOR_STORE to where they are."
        )
    contents, empty = Contents(store, snapshot.config), io.BytesIO()
    digest = digest_of(empty, _unwatched)
    contents.upload(empty, digest, _unwatched)
    contents.download(digest, io.BytesIO(), _unwatched)
    return f"{store.location} can be written and read."


def _unwatched(done: int) -> None:
    """An empty object has no progress to show."""


def _index(snapshot: Snapshot, name: str, is_joined: bool) -> str:
    repo, index = snapshot.config.repo(name), RepoIndex(snapshot, name)
    refuse_newer(index)
    origin = open_origin(repo.source, _job_checkout(repo.source))
    tip = require_tip(origin, repo.branch)
    if index.state is None or index.commit is None:
        lag = "It has not been indexed"
    elif index.commit != tip:
        lag = _lag(origin, repo.branch, tip, index.commit)
        if is_joined:
            return f"{lag}. It catches up when an agent next starts here, or with `orchestrator start .`."
    elif index.state.indexer < index_format.INDEXER:
        lag = "It was written by an older indexer"
    elif missing := (gaps := index.gaps()).skipped.get(MISSING):
        raise Conflict(f"It lacks {display.plural(len(missing), 'file')}. {skip_notice(MISSING, missing)}")
    else:
        return " ".join([f"It is at the tip of {repo.branch}, {tip[:12]}.", *gaps.notices()])
    raise Conflict(f"{lag}. Run `orchestrator index update {name}`, and `orchestrator event` in its CI.")


def _job_checkout(source: str) -> Source | None:
    """In a CI job, `event` reaches a private source with the access that the job's checkout has."""
    folder = forge_registry.job_folder(os.environ)
    return Source.at(folder) if folder and matching.is_clone_of(folder, [source]) else None


def _lag(origin: Origin, branch: str, tip: str, indexed: str) -> str:
    source = origin.fetch(branch, tip, SHALLOW)
    includes = source.includes(tip, indexed)
    if includes is False:
        return f"It is at {indexed[:12]}, which is not on {branch}"
    since = [f"^{indexed}"] if source.resolve(indexed) else []
    count = display.plural(int(source.git("rev-list", "--count", tip, *since)), "commit")
    return f"It is {count if includes else f'at least {count}'} behind {branch}"


@dataclass(frozen=True)
class Verification:
    commit: str
    problems: tuple[Problem, ...]
    #: What could not be checked here, and why.
    unchecked: tuple[str, ...]


@dataclass(frozen=True)
class Diagnosis:
    checks: tuple[Probed, ...]
    #: The checks that failed, each with its subject as the path.
    problems: tuple[Problem, ...]


def verify(workspace: Workspace) -> Verification:
    snapshot = workspace.read()
    problems = list(verify_knowledge.problems(snapshot))
    unchecked = []
    if attached := list(artifact_refs.of_project(snapshot)):
        if store := store_at_hand(workspace.store.branch):
            problems += verify_knowledge.missing_objects(attached, Contents(store, snapshot.config))
        else:
            unchecked.append("The objects of artifacts were not looked for: ORCHESTRATOR_STORE is not set.")
    by_path = sorted(dict.fromkeys(problems), key=lambda problem: problem.path)
    return Verification(snapshot.commit, tuple(by_path), tuple(unchecked))


def doctor(workspace: Workspace) -> Diagnosis:
    checks = tuple(_probe_all(workspace))
    return Diagnosis(checks, tuple(Problem(c.subject, c.message) for c in checks if not c.ok))


def _what_it_gets(host: Host) -> str:
    """Not being set up is no failure, since a machine may use only sandboxes."""
    place = hook_process.place_of([str(Path.cwd())], for_user=True)
    lock = usable_lock(place) if isinstance(place, Path) else None
    here = ""
    if lock:
        package = "its package" if host.name in lock.given else "no package of its own"
        here = f"This sandbox gives it {package}{'' if lock.options.hooks else ', and runs no hook'}."
    if not user_settings.is_set_up(host):
        return f"It gets nothing in a joined checkout until you run `orchestrator setup`. {here}".strip()
    notes: list[str] = []
    if outdated := user_settings.outdated(host, notes):
        raise Conflict(f"Our entries in {outdated[0]} are missing or out of date. Run `orchestrator setup`.")
    gets = [words for event, words in _GETS.items() if host.room(event)]
    gets += ["the MCP tools"] * own_program.has_server()
    if place is None:
        here = "This folder is not joined, so it gets nothing here: run `orchestrator start .`."
    said = f"In a joined checkout it gets {', '.join(gets[:-1])} and {gets[-1]}."
    return " ".join(filter(None, (said, *notes, host.after_setup, here)))
