"""An update of an index, with all that follows the source repository in the same commit."""

import os
from contextlib import suppress

from orchestrator.app.workspace import Workspace
from orchestrator.errors import OrchestratorError
from orchestrator.index.source import Source
from orchestrator.index.target import Target
from orchestrator.index.update import Indexed, Request, Update
from orchestrator.rules.rule_file import IMPORTED
from orchestrator.store.snapshot import Draft, Snapshot


class _UpdateWithDocuments(Update):
    def apply(self, draft: Draft) -> Indexed:
        """The pages and rules that came from the repository move to the same commit as its index."""
        indexed = super().apply(draft)
        if draft.config.repo(self.name).pages:
            from orchestrator.memory.pages.from_repos import follow_merge

            follow_merge(draft, self.name, self.source, self.commit)
        if draft.oid(IMPORTED):
            from orchestrator.app import rule_updates

            rule_updates.follow_merge(draft, self.name, self.commit, lambda: self._merged_source(draft))
        return indexed

    def _merged_source(self, snapshot: Snapshot) -> Source | None:
        """A caller can name any commit, but only what the team has merged may give orders."""
        request = self._request
        if request.commit is None and request.merged is None:
            return self.source
        target = Target(snapshot.config.repo(self.name), request.checkout, self.commit)
        with suppress(OrchestratorError):
            if (tip := target.tip()) == self.commit or target.lineage(tip)[1]:
                return self.source
        return None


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
    return _UpdateWithDocuments(snapshot, Request(name, checkout, commit, merged, full), workspace.progress)
