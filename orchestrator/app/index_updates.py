"""An index update that also refreshes the source's pages and imported rules, in the same commit."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from orchestrator.app.workspace import Workspace
from orchestrator.errors import OrchestratorError
from orchestrator.index.source import Source
from orchestrator.index.target import Target
from orchestrator.index.update import Indexed, Request, Update
from orchestrator.rules.rule_file import IMPORTED
from orchestrator.store.branch import Rejected
from orchestrator.store.snapshot import Draft, Snapshot

log = logging.getLogger(__name__)

T = TypeVar("T")


class UpdateWithDocuments(Update):
    follows_rules = True
    #: Whether the last `apply` changed any imported rule.
    moved_rules = False

    def apply(self, draft: Draft) -> Indexed:
        """Update the index, and bring the repository's pages and imported rules to the same source commit."""
        indexed = super().apply(draft)
        if draft.config.repo(self.name).pages:
            from orchestrator.memory.pages.from_repos import follow_merge

            follow_merge(draft, self.name, self.source, self.commit)
        if self.follows_rules and (before := draft.oid(IMPORTED)):
            from orchestrator.app import rule_updates

            rule_updates.follow_merge(draft, self.name, self.commit, lambda: self._merged_source(draft))
            self.moved_rules = draft.oid(IMPORTED) != before
        return indexed

    def _merged_source(self, snapshot: Snapshot) -> Source | None:
        """The source, or None if the commit is not on the tracked branch: only merged rules count."""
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
) -> UpdateWithDocuments:
    """Do the slow part of an update, so that a write can `apply` it beside other changes.

    `merged` is a revision to index unless the index includes it already.
    """
    checkout = None if source is None else Source.at(source)
    return UpdateWithDocuments(snapshot, Request(name, checkout, commit, merged, full), workspace.progress)


def write_updates(
    workspace: Workspace, updates: Sequence[UpdateWithDocuments], change: Callable[[Draft], T]
) -> T:
    """Commit a `change` that applies `updates`.

    If the Git host rejects it, retry without the rule changes.
    """
    try:
        return workspace.write(change)
    except Rejected:
        if not (held := [update for update in updates if update.moved_rules]):
            raise
    for update in held:
        update.follows_rules = False
    result = workspace.write(change)
    log.warning(
        f"The rules of {', '.join(update.name for update in held)} stay as they are, since the Git host "
        f"rejected their change. All else was written. Exempt {IMPORTED}/** from its protection."
    )
    return result
