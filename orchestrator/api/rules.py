"""Add, list and import rules."""

import builtins
import logging
from collections.abc import Sequence

from orchestrator import limits
from orchestrator.app.workspace import Workspace
from orchestrator.errors import NotFound
from orchestrator.models import as_tuple
from orchestrator.rules.discovery import find_instructions
from orchestrator.rules.edits import SavedRule, save_rule
from orchestrator.rules.importing import RuleImport, import_rules
from orchestrator.rules.rule_file import Load, Rule, load_rules, parse_rule, rule_path, split_globs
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
    ) -> SavedRule:
        """Add the rule `name`, or replace its text. A key that is None stays as it is; an empty one goes.

        With `based_on`, the hash of the rule as it was read, a rule that has changed since is not replaced.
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
        return self._workspace.write(lambda draft: save_rule(draft, name, text, keys, based_on))

    def get(self, name: str) -> Rule:
        """One rule, by its name or path."""
        path = rule_path(name)
        data = self._workspace.read().read(path)
        if data is None:
            raise NotFound(f"There is no rule {path}. `rule list` shows those that exist.")
        return parse_rule(path, data)

    def import_from(self, source: str, *, force: bool = False) -> RuleImport:
        """Import the instructions for agents of a registered repository, a folder or a Git URL.

        What a person has edited or deleted since an earlier import stays so, unless `force` is set.
        """
        from orchestrator.app.rule_sources import open_rule_source

        provider, files = open_rule_source(self._workspace.read().config, source)
        found = find_instructions(files)
        imported = self._workspace.write(lambda draft: import_rules(draft, provider, found, force=force))
        for rule in imported.rules:
            if rule.reason:
                log.warning(f"{rule.path or 'Not imported'}: {rule.reason}")
        return imported

    def list(self) -> builtins.list[Rule]:
        """Every rule, by path."""
        return load_rules(self._workspace.read())
