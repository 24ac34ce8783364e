"""An update of an index, with all that follows the source repository in the same commit."""

import os

from orchestrator.app.workspace import Workspace
from orchestrator.index.source import Source
from orchestrator.index.update import Indexed, Request, Update
from orchestrator.store.snapshot import Draft, Snapshot


class _UpdateWithPages(Update):
    def apply(self, draft: Draft) -> Indexed:
        """Pages that were ingested from the repository move to the same commit as its index."""
        indexed = super().apply(draft)
        if draft.config.repo(self.name).pages:
            from orchestrator.memory.pages.from_repos import follow_merge

            follow_merge(draft, self.name, self.source, self.commit)
        return indexed


def prepare_update(
    workspace: Workspace,
    snapshot: Snapshot,
    name: str,
    *,
    source: str | os.PathLike[str] | None = None,
    commit: str | None = None,
    merged: str | None = None,
    full: bool = False,
) -> Update:
    """Do the slow part of an update, so that a write can `apply` it beside other changes.

    `merged` is a revision to index unless the index includes it already.
    """
    checkout = None if source is None else Source.at(source)
    return _UpdateWithPages(snapshot, Request(name, checkout, commit, merged, full), workspace.progress)
