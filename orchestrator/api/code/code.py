"""Questions about the source code, answered from its index."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.api.code.impact_model import Impact
from orchestrator.api.code.outlines import Outline, indexed_repos, outline
from orchestrator.api.workspace import Workspace
from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.models import as_tuple
from orchestrator.search.files import FileHit
from orchestrator.text import decoding

if TYPE_CHECKING:
    from orchestrator.sandbox.surrounding_checkout import SurroundingCheckout

__all__ = ["Code", "Impact", "Located", "Outline"]


@dataclass(frozen=True)
class Located:
    #: The knowledge commit that was read.
    commit: str
    files: list[FileHit]


class Code:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def locate(self, words: str, *, repos: Sequence[str] = (), limit: int = 10) -> Located:
        """The files that a ticket's text points to, best first, each with why it was chosen."""
        from orchestrator.api.arguments import read_ticket
        from orchestrator.search.files_for_ticket import files_for

        if limit < 1:
            raise BadInput(f"The limit is {limit}. Ask for at least one file.")
        if not words.strip():
            raise BadInput("There are no words to locate. Give a ticket's title or text.")
        ticket = read_ticket(None, words)
        revision = self._workspace.revision()
        snapshot = revision.snapshot
        names = indexed_repos(snapshot, as_tuple(repos))
        hits = files_for(revision, ticket.text or ticket.title, repos=names, limit=limit)
        return Located(snapshot.commit, hits)

    def impact(
        self,
        paths: Sequence[str] = (),
        *,
        diff: str | None = None,
        repo: str | None = None,
        checkout: str | os.PathLike[str] = ".",
    ) -> Impact:
        """What a change affects: importers, tests, missing companions, rules and memories.

        Give either `paths` from the repository's root, or as `diff` the revision that `checkout` branched
        from. In the CI job of a request, a diff also lists the findings that its merge would bring.
        """
        from orchestrator.api.code.checkout_diff import impact_of
        from orchestrator.api.code.impact import assess
        from orchestrator.api.memories.private_memories import only_for
        from orchestrator.sandbox import sources

        def ask(changed: list[str], around: "SurroundingCheckout | None") -> Impact:
            revision, name = self._workspace.revision(), repo
            if around and not name and len(revision.snapshot.config.repos) > 1:
                name = next(iter(sources.find(around.top, around, revision.snapshot, ())), None)
            # Its author has a test command before the work that showed it has landed.
            revision.own = only_for(self._workspace, revision.snapshot) if self._workspace.joined else ()
            if not revision.catalogue.branches():
                return assess(revision, changed, name)
            from orchestrator.api.memories.memories import on_callers_branch

            return assess(revision, changed, name, on_callers_branch(self._workspace, revision))

        found = impact_of(as_tuple(paths), diff, Path(checkout), ask)
        if diff is None:
            return found
        from orchestrator.api.code.request_findings import with_findings

        return with_findings(found, self._workspace, os.environ, Path(checkout), diff)

    def outline(self, target: str) -> Outline:
        """The definitions in `[REPO:]PATH`, or with `#SYMBOL` those of one symbol and its members."""
        target = decoding.clean(target, "The path", limits.REF_BYTES)
        return outline(self._workspace.read(), target)[1]
