"""Add, list, remove and import rules."""

import builtins
import logging
from collections.abc import Sequence
from contextlib import suppress

from orchestrator import limits
from orchestrator.app.workspace import Workspace
from orchestrator.errors import BadInput, OverBudget
from orchestrator.models import as_tuple
from orchestrator.rules.edits import SavedRule, remove_rule, save_rule
from orchestrator.rules.importing import RuleImport
from orchestrator.rules.rule_file import Load, Rule, load_rules, parse_rule, split_globs, stored_path
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text.decoding import clean

log = logging.getLogger(__name__)


class Rules:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def add(
        self,
        name: str,
        text: str,
        *,
        load: Load | None = None,
        paths: Sequence[str] | None = None,
        repos: Sequence[str] | None = None,
        description: str | None = None,
        based_on: str | None = None,
        branch: str | None = None,
    ) -> SavedRule:
        """Add the rule `name`, or replace its text. A key that is None stays as it is; an empty one goes.

        With `based_on`, the hash of the rule as it was read, a rule that has changed since is not replaced.
        With `branch`, the commit starts a new branch of that name, for a pull request.
        """
        keys: dict[str, object] = {}
        if description is not None:
            keys["description"] = clean(description, "The description", limits.RULE_BYTES).strip() or None
        if load is not None:
            keys["load"] = load
        for key, values in (("paths", paths), ("repos", repos)):
            if values is not None:
                listed = ",".join(as_tuple(values))
                keys[key] = split_globs(clean(listed, f"The list of {key}", limits.RULE_BYTES)) or None

        def change(draft: Draft) -> tuple[SavedRule, str]:
            saved = save_rule(draft, name, text, keys, based_on)
            return saved, _overflow(draft)

        saved, overflow = self._workspace.write(change, branch=branch)
        if overflow:
            log.warning(
                f"{saved.path} is stored, but a package that needs all these rules will stop. {overflow}"
            )
        return saved

    def get(self, name: str) -> Rule:
        """One rule, by its name or path."""
        snapshot = self._workspace.read()
        path = stored_path(snapshot, name)
        return parse_rule(path, snapshot.read(path) or b"")

    def remove(self, name: str) -> SavedRule:
        """Delete a rule. One that was imported stays away until an import with `force`."""
        return self._workspace.write(lambda draft: remove_rule(draft, name))

    def import_from(self, source: str, *, force: bool = False) -> RuleImport:
        """Import the instructions for agents of a registered repository, a folder or a Git URL.

        What a person has edited or deleted since an earlier import stays so, unless `force` is set.
        From then on, the rules of a registered repository follow each update of its index.
        """
        from orchestrator.app import rule_updates

        return rule_updates.import_from(self._workspace, source, force)

    def list(self) -> builtins.list[Rule]:
        """Every rule, by path."""
        return load_rules(self._workspace.read())


def _overflow(snapshot: Snapshot) -> str:
    """Why the always-loaded rules leave no room for a package. Empty if they do."""
    from orchestrator.package.build import check_standing_rules

    try:
        # A malformed rule must not stand in the way of writing another.
        with suppress(BadInput):
            check_standing_rules(snapshot)
    except OverBudget as error:
        return str(error)
    return ""
