"""Whether each index is current. Sources are asked in parallel, and a page waits only briefly for them."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

from orchestrator.app import status
from orchestrator.app.status import IndexFreshness
from orchestrator.index.reader import RepoIndex
from orchestrator.store.snapshot import Snapshot

_PATIENCE_SECONDS = 3
_ASKED_AT_ONCE = 8
#: Notes for visitors other than the operator. The full ones quote Git's errors, or a tip of a repository that
#: the visitor may not read.
_FOR_OTHERS = {
    "unknown": "unknown: the server cannot read its source. `orchestrator doctor` there says why.",
    "behind": "behind its branch: run `index update`",
}
_SLOW = "unknown: its source has not answered yet. Reload in a moment."


class Freshness:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_ASKED_AT_ONCE)
        #: An answer that comes too late for one page is shown by the next.
        self._asked: dict[tuple[object, ...], Future[IndexFreshness]] = {}

    def of(self, snapshot: Snapshot, names: list[str], *, with_causes: bool) -> list[IndexFreshness]:
        asked = {}
        for name in names:
            repo, commit = snapshot.config.repo(name), RepoIndex(snapshot, name).commit
            key = (name, commit, repo.source, repo.branch)
            future = self._asked.get(key) or self._threads.submit(status.freshness, snapshot, name)
            self._asked[key] = future
            asked[key] = future
        wait(asked.values(), _PATIENCE_SECONDS)
        found = []
        for key, future in asked.items():
            if not future.done():
                found.append(IndexFreshness(key[0], key[1], None, "unknown", _SLOW))
                continue
            self._asked.pop(key, None)
            one = future.result()
            found.append(one if with_causes else replace(one, note=_FOR_OTHERS.get(one.state, one.note)))
        return found
