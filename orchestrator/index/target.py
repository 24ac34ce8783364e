"""Which commit of a source repository to index, and where to read it."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress

from orchestrator.base.errors import NotFound, OrchestratorError
from orchestrator.index.origin import DEEP, SHALLOW, open_origin, require_tip
from orchestrator.index.source import Source, storable
from orchestrator.store.config import Repo

log = logging.getLogger(__name__)

#: GitHub rebases no more commits than this.
_MOST_REBASED = 100
_REBASE_SECONDS = 2


class Target:
    """A registered source as one attempt sees it. `indexed` is the commit that the snapshot's index holds."""

    def __init__(self, repo: Repo, checkout: Source | None, indexed: str | None) -> None:
        self._repo, self._branch = repo, repo.branch
        self._origin = open_origin(repo.source, checkout)
        self._checkout = checkout
        self._indexed = indexed
        self._fetched: Source | None = None

    def tip(self) -> str:
        """The branch's tip at the registered source.

        If the source is unreachable, the checkout's branch is used, provided that it includes the indexed
        commit.
        """
        try:
            return require_tip(self._origin, self._branch)
        except OrchestratorError as error:
            # The checkout's own branch may hold commits that were never pushed.
            pushed = self._checkout and self._checkout.resolve(f"refs/remotes/origin/{self._branch}")
            seen = pushed or (self._checkout and self._checkout.branch_tip(self._branch))
            if not (self._checkout and seen):
                raise
            if self._indexed and not self._checkout.includes(seen, self._indexed):
                raise
            log.warning(f"{error} Using the checkout's own {self._branch}, which may be behind.")
            return seen

    def resolve(self, revision: str) -> str:
        commit = self._checkout and self._checkout.resolve(revision)
        if not commit:
            self._fetched = self._fetch(revision, SHALLOW if self._indexed else DEEP)
            commit = self._fetched.resolve(revision)
        if not commit:
            raise NotFound(
                f"{self._origin.location} has no commit '{revision}'. Push it, or name a checkout with it."
            )
        return commit

    def release_with(self, commit: str) -> str:
        """The release branch that has `commit`, if any. Fixes are merged from older releases into newer."""
        names = filter(self._repo.is_release, self._origin.branches())
        for name in sorted(names, key=lambda name: [*map(int, re.findall(r"\d+", name))]):
            release = Target(self._repo.changed(branch=name), self._checkout, None)
            if release.includes(release.tip(), commit):
                return name
        return ""

    def after_merge(self, merged: str, tip: str) -> str:
        """The commit to index so that the index includes `merged`, which is `tip` or one of its ancestors."""
        if self._indexed is None or self.includes(merged, self._indexed):
            return merged
        is_ahead = self.includes(self._indexed, merged) and self.includes(tip, self._indexed)
        return self._indexed if is_ahead else tip

    def source(self, commit: str) -> Source:
        """The nearest repository that holds `commit` and, if possible, all its files."""
        nearest = self._nearest(commit)
        if not nearest.lacks_files(commit):
            return nearest
        return next((s for s in self._ever_deeper(commit) if not s.lacks_files(commit)), nearest)

    def _nearest(self, commit: str) -> Source:
        for source in (self._checkout, self._fetched):
            if source and source.resolve(commit):
                return source
        self.resolve(commit)
        assert self._fetched
        return self._fetched

    def lineage(self, commit: str) -> tuple[Source, bool | None]:
        """Where to read the history of `commit`, and whether it includes the indexed commit, if known.

        A shallow clone cannot tell skipped merges from a force-push. The registered source can.
        """
        if self._indexed is None:
            return self._nearest(commit), False
        for source in self._ever_deeper(commit):
            if (answer := source.includes(commit, self._indexed)) is not None:
                break
        return source, answer

    def changed_paths(self, commit: str) -> list[str]:
        """Empty if no clone within reach has the commit's parent."""
        answers = (source.changed_paths(commit) for source in self._ever_deeper(commit))
        return storable(next((paths for paths in answers if paths is not None), []))

    def landed_paths(self, commit: str, count: int | None) -> list[str]:
        """The files of a request that ends at `commit`. A rebase merge spreads them over several commits.

        `count` is the number of files. Without it, commits made within `_REBASE_SECONDS` of each other are
        taken to belong to the request.
        """
        own = self.changed_paths(commit)
        paths = dict.fromkeys(own)
        for _ in range(_MOST_REBASED):
            if count is not None and len(paths) >= count:
                break
            parents = self._nearest(commit).parents(commit)
            if len(parents) != 1 or (count is None and not self._came_together(commit, parents[0])):
                break
            [commit] = parents
            paths |= dict.fromkeys(self.changed_paths(commit))
        # If the number of files does not match `count`, the earlier commits may be other people's.
        return list(paths) if count in (None, len(paths)) else own

    def _came_together(self, commit: str, parent: str) -> bool:
        if not self._indexed or self.includes(self._indexed, parent):
            return False
        later, earlier = (self._nearest(one).commit(one).time for one in (commit, parent))
        return abs(later - earlier) <= _REBASE_SECONDS

    def includes(self, commit: str, earlier: str) -> bool:
        if commit == earlier:
            return True
        with suppress(NotFound):
            answers = (source.includes(commit, earlier) for source in self._ever_deeper(commit))
            return next((answer for answer in answers if answer is not None), False)
        return False

    def _ever_deeper(self, commit: str) -> Iterator[Source]:
        """Repositories that hold `commit`, each costlier to reach than the last."""
        yield self._nearest(commit)
        for depth in (SHALLOW, DEEP):
            try:
                source = self._fetch(commit, depth)
            except OrchestratorError:
                return
            if source.resolve(commit):
                yield source

    def _fetch(self, revision: str, depth: int) -> Source:
        return self._origin.fetch(self._branch, revision, depth)
