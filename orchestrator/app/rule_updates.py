"""Import rules on request, and update them at each merge."""

import logging
from collections.abc import Callable
from pathlib import Path

from orchestrator.app.rule_sources import committed_files, open_rule_source
from orchestrator.app.workspace import Workspace
from orchestrator.config import Config
from orchestrator.errors import BadInput
from orchestrator.index.source import Source
from orchestrator.rules import ledger
from orchestrator.rules.discovery import Found, find_instructions
from orchestrator.rules.importing import RuleImport, import_rules
from orchestrator.rules.ledger import Provider
from orchestrator.rules.rule_file import IMPORTED
from orchestrator.store.snapshot import Draft

log = logging.getLogger(__name__)


def import_from(workspace: Workspace, source: str, force: bool) -> RuleImport:
    config = workspace.read().config
    provider, files = open_rule_source(config, source)
    found = find_instructions(files)

    def change(draft: Draft) -> RuleImport:
        imported = import_rules(draft, provider, found, force=force)
        draft.describe(f"Import the rules of {imported.repo}")
        return imported

    imported = workspace.write(change)
    _warn(imported)
    if provider.is_registered and source not in config.repos:
        _warn_of_unmerged(config, provider.name, Path(source).expanduser(), found)
    return imported


def follow_merge(draft: Draft, name: str, commit: str, merged_source: Callable[[], Source | None]) -> None:
    """Update a repository's imported rules to `commit`. A malformed rule only gives a warning.

    `merged_source` gives a repository that holds the commit, or None if the tracked branch does not.
    """
    repo = draft.config.repo(name)
    provider = Provider(name, repo.source, is_registered=True)
    before = draft.oid(IMPORTED)
    try:
        if not ledger.was_imported(draft, provider):
            return
        if source := merged_source():
            _warn(import_rules(draft, provider, find_instructions(committed_files(source, commit))))
        else:
            log.warning(
                f"The rules of {name} stay as they are: {commit[:12]} was not found on {repo.branch}."
            )
    except BadInput as problem:
        log.warning(f"The rules of {name} stay as they are: {problem}")
    if draft.oid(IMPORTED) != before:
        draft.describe(f"Bring the rules of {name} to {commit[:12]}")


def _warn(imported: RuleImport) -> None:
    for rule in imported.rules:
        if rule.reason:
            log.warning(f"{rule.path or 'Not imported'}: {rule.reason}")


def _warn_of_unmerged(config: Config, name: str, folder: Path, found: Found) -> None:
    """Warn of imported rules that differ from the tracked branch: the next index update reverts them."""
    branch = config.repo(name).branch
    checkout = Source.at(folder) if (folder / ".git").exists() else None
    if checkout and (tip := checkout.branch_tip(branch)):
        merged = find_instructions(committed_files(checkout, tip)).instructions
        if ahead := [one.files[0] for one in found.instructions if one not in merged]:
            log.warning(
                f"Not as on {branch}: {', '.join(ahead)}. The next update of the index undoes what "
                "is not merged by then. To keep such a rule, use `rule add`."
            )
