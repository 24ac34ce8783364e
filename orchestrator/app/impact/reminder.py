"""The stop hook's one-time reminder of companion files that the agent has not changed."""

from contextlib import suppress
from pathlib import Path

from orchestrator.app.impact.impact_model import Impact, companion_line
from orchestrator.app.workspace import Workspace
from orchestrator.errors import OrchestratorError
from orchestrator.index.reader import RepoIndex
from orchestrator.sandbox.checkouts import changed_files
from orchestrator.sandbox.journal import Journal
from orchestrator.search.companions import Companion, lacking

_MOST = 3
_WORDS = (
    "Changes like yours often also touch what is listed below, which yours does not. That is the history's "
    "habit and no rule: add what this change needs, and leave the rest."
)


def once(workspace: Workspace, root: Path, demand: str) -> str:
    """The reminder. Empty if no companion is missing, or if it was already given for this demand."""
    journal = Journal(root, demand)
    with journal.exclusive():
        if journal.values("reminded"):
            return ""
        changed, found = changed_files(root), []
        for repo in dict.fromkeys(repo for repo, _ in changed):
            # An agent must be able to stop while the knowledge is out of reach.
            with suppress(OrchestratorError):
                found += _lacking(workspace, repo, [path for own, path in changed if own == repo])
        if not found:
            return ""
        journal.add("reminded", found[0].path)
    return "\n".join([_WORDS, *(f"- {companion_line(companion)}" for companion in found[:_MOST])])


def _lacking(workspace: Workspace, repo: str, paths: list[str]) -> list[Companion]:
    if workspace.server:
        return workspace.server.ask("impact", Impact, paths=[f"./{p}" for p in paths], repo=repo).companions
    return lacking(RepoIndex(workspace.read(), repo), paths)
