"""Which of all memories are stale. A write or a merge has only those judged again that it can affect."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from orchestrator.documents.links import citation
from orchestrator.index import index_format
from orchestrator.memory import anchors, staleness
from orchestrator.memory.catalogue_tables import Mark
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.revision import Revision
from orchestrator.memory.source_code import Code
from orchestrator.store import databases, memory_paths
from orchestrator.store.config import CONFIG_PATH
from orchestrator.version import __version__

_MAY_GO_STALE: tuple[Mark, ...] = ("anchors", "mentions", "code_names", "evidence")
#: To judge fewer memories than this is quicker than to store the result.
_WORTH_CACHING = 100
_INDEX = "index"
#: What a memory can depend on, beside the shards of its own files.
_ANYTHING, _ANY_CODE = "anything", "any code"


class Staleness(NamedTuple):
    """Threads share it, so none may change it."""

    #: The trees of the memories and of the index.
    memories: str | None
    code: str | None
    #: What every judgement depends on.
    settings: str
    #: By path, why each stale memory is so.
    reasons: dict[str, str]
    #: The paths of the memories to judge again when something changes. It may name too many.
    dependants: dict[str, list[str]]


def of_all(revision: Revision, earlier: Staleness | None = None) -> Staleness:
    """It starts from `earlier`, or else from what an earlier process left in the cache."""
    snapshot, folder = revision.snapshot, revision.cache / f"stale-{__version__}"
    indexers = [repo.index.state and repo.index.state.indexer for repo in revision.code.values()]
    trees, settings = snapshot.folders(""), f"{snapshot.oid(CONFIG_PATH)} {indexers}"

    def known() -> Iterator[Staleness]:
        yield from [earlier] if earlier else ()
        for key in databases.keys(folder):
            if database := databases.open_stored(folder, key):
                with closing(database):
                    yield Staleness(*json.loads(database.execute("SELECT json FROM stale").fetchone()[0]))

    def is_usable(one: Staleness) -> bool:
        return one.settings == settings and all(map(snapshot.knows, filter(None, (one.memories, one.code))))

    if old := next(filter(is_usable, known()), None):
        changed = {path for path, _ in snapshot.changes(memory_paths.FOLDER, old.memories)}
        moved = {_shard_name(path) for path, _ in snapshot.changes(_INDEX, old.code)}
        moved |= {_ANY_CODE} if moved else set()
        changed.update(*(old.dependants.get(name, ()) for name in moved))
        doubted = changed.union(old.dependants.get(_ANYTHING, ()))
        reasons = {path: reason for path, reason in old.reasons.items() if path not in doubted}
        dependants = {
            name: paths for name, paths in old.dependants.items() if name not in (*moved, _ANYTHING)
        }
        memories, cost = revision.catalogue.with_refs(doubted), len(changed)
    else:
        memories = revision.catalogue.marked(*_MAY_GO_STALE)
        reasons, dependants, cost = {}, {}, len(memories)
    reasons |= among(revision, memories)
    added = defaultdict(list)
    for memory in (one for one in memories if not one.is_withdrawn):
        for name in _depends_on(revision.code, memory):
            added[name].append(memory.path)
    dependants |= {name: [*{*dependants.get(name, ()), *paths}] for name, paths in added.items()}
    found = Staleness(trees.get(memory_paths.FOLDER), trees.get(_INDEX), settings, reasons, dependants)
    if cost >= _WORTH_CACHING:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute("CREATE TABLE stale AS SELECT ? AS json", [json.dumps(found)])
            databases.store(folder, snapshot.tree() or "", database)
    return found


def among(revision: Revision, memories: Sequence[Memory]) -> dict[str, str]:
    """By path, why each stale one is so."""
    tied = [one for one in memories if not one.is_withdrawn and (one.about or one.code_names or one.evidence)]
    reasons = staleness.reasons(revision, tied)
    return {memory.path: reason for memory, reason in zip(tied, reasons, strict=True) if reason}


def _depends_on(code: Code, memory: Memory) -> set[str]:
    """Code that is where its anchor says is judged by its own file. Other code is sought everywhere."""
    if any(citation(one).kind in ("memory", "record") for one in memory.evidence):
        return {_ANYTHING}
    names = set()
    for anchor in (*memory.about, *memory.code_names):
        repo, is_used = code.get(anchor.repo), anchors.USED in anchor.hashes
        if repo is None or (is_used and anchor in memory.anchors):
            return {_ANY_CODE}
        if not (repo.uses(anchor.path, anchor.symbol) if is_used else anchors.is_in_place(repo, anchor)):
            return {_ANY_CODE}
        names.add(anchor.repo + index_format.shard("", anchor.path))
    return names


def _shard_name(path: str) -> str:
    """The repository and the file's name, which a source file's shards have in common."""
    parts = path.split("/")
    return f"{parts[1]}/{parts[-1]}"
