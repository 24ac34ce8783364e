"""Keep the code index of each source repository current."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.app.index_updates import prepare_update, write_updates
from orchestrator.app.workspace import Workspace
from orchestrator.errors import BadInput, NotFound
from orchestrator.index import index_format
from orchestrator.index.reader import RepoIndex
from orchestrator.index.target import Target
from orchestrator.index.update import Indexed, refuse_newer
from orchestrator.models import as_tuple
from orchestrator.problems import Problem
from orchestrator.store.snapshot import Snapshot


@dataclass(frozen=True)
class IndexReport:
    repos: tuple[Indexed, ...]


@dataclass(frozen=True)
class IndexCheck:
    #: The repositories that were rebuilt and compared.
    checked: tuple[str, ...]
    problems: tuple[Problem, ...]


class Index:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def update(
        self,
        names: str | Sequence[str] = (),
        *,
        source: str | os.PathLike[str] | None = None,
        commit: str | None = None,
        full: bool = False,
    ) -> IndexReport:
        """Index the tip of each named repository's branch (default: all), in one commit.

        `source` is a checkout to take objects from, and `commit` an exact revision to index instead.
        """
        snapshot = self._workspace.read()
        chosen = _chosen(snapshot, names)
        if len(chosen) > 1 and (source is not None or commit is not None):
            raise BadInput(
                f"--source and --commit are about one repository. Name one of: {', '.join(chosen)}."
            )
        updates = [
            prepare_update(self._workspace, snapshot, name, source=source, commit=commit, full=full)
            for name in chosen
        ]
        return write_updates(
            self._workspace, updates, lambda draft: IndexReport(tuple(u.apply(draft) for u in updates))
        )

    def check(self, names: str | Sequence[str] = ()) -> IndexCheck:
        """Rebuild each index at its own commit, and compare the bytes. Nothing is written."""
        snapshot = self._workspace.read()
        chosen = _chosen(snapshot, names)
        problems = [problem for name in chosen for problem in self._differences(snapshot, name)]
        return IndexCheck(tuple(chosen), tuple(problems))

    def _differences(self, snapshot: Snapshot, name: str) -> list[Problem]:
        from orchestrator.index.builder import Builder

        index = RepoIndex(snapshot, name)
        refuse_newer(index)
        folder = index_format.folder(name)
        remedy = f"Run `orchestrator index update {name} --full`."
        if index.commit is None:
            return [Problem(folder, f"It has not been indexed. {remedy}")]
        try:
            source = Target(snapshot.config.repo(name), None, index.commit).source(index.commit)
        except NotFound as error:
            return [Problem(folder, f"Its commit cannot be rebuilt. {error}")]
        built = Builder(name, self._workspace.progress).build(snapshot, source, index.commit, full=True)
        problems = []
        for path, rebuilt in sorted(built.changes.items()):
            stored = snapshot.read(f"{folder}/{path}")
            if stored != rebuilt:
                how = "is missing" if stored is None else "differs from a full rebuild"
                problems.append(Problem(f"{folder}/{path}", f"It {how}. {remedy}"))
        return problems


def _chosen(snapshot: Snapshot, names: str | Sequence[str]) -> list[str]:
    chosen = list(dict.fromkeys(as_tuple(names))) or sorted(snapshot.config.repos)
    for name in chosen:
        snapshot.config.repo(name)
    return chosen
