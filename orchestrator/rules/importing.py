"""Keep imported rules in step with their source, and never undo what a person did to them.

A ledger beside the rules holds hashes of what was last imported. Comparing the rule and its source
with that tells who changed what, and also remembers the rules that a person deleted.
"""

import json
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from orchestrator.base import globs, limits
from orchestrator.base.errors import BadInput
from orchestrator.rules import ledger
from orchestrator.rules.discovery import FoundInstructions, Instruction
from orchestrator.rules.ledger import Entry, Ledger, Provider, Unmerged
from orchestrator.rules.rule_file import (
    Rule,
    cut_checks,
    default_description,
    digest,
    is_rule_path,
    parse_rule,
    readable_rule,
    trimmed,
    with_checks,
)
from orchestrator.store.snapshot import Draft
from orchestrator.text import decoding, display, frontmatter
from orchestrator.text.redaction import credential_families

Status = Literal["added", "updated", "unchanged", "removed", "kept", "skipped"]


@dataclass(frozen=True)
class ImportedRule:
    #: The rule; empty if its source was skipped.
    path: str
    #: The file of the source repository.
    source: str
    status: Status
    #: What a person should know about it, if anything.
    reason: str = ""


@dataclass(frozen=True)
class RuleImport:
    #: The name of the folder in `rules/imported/`.
    repo: str
    rules: list[ImportedRule]


class _Keys(NamedTuple):
    description: str
    load: str
    paths: tuple[str, ...]
    repos: tuple[str, ...]

    @property
    def hash(self) -> str:
        return digest(json.dumps(self))


def import_rules(
    draft: Draft, provider: Provider, found: FoundInstructions, *, force: bool = False
) -> RuleImport:
    """Write what was found. The rules of a registered repository apply to it alone."""
    run = _Import(draft, provider, found, force)
    outcomes = [ImportedRule("", source, "skipped", reason) for source, reason in found.skipped.items()]
    paths = run.assign_paths(found.instructions)
    for path in [path for path in run.entries if path not in paths]:
        reason = next(filter(None, map(found.skipped.get, run.sources_of(path))), "")
        if reason and not run.is_pointer(path):
            run.note_unreadable(path, reason)
        elif outcome := run.remove(path):
            outcomes.append(outcome)
    for path, instruction in paths.items():
        try:
            outcomes.append(run.take(path, instruction))
        except BadInput as error:
            run.note_unreadable(path, str(error))
            outcomes.append(ImportedRule("", instruction.files[0], "skipped", str(error)))
    run.finish()
    return RuleImport(run.name, outcomes)


class _Import:
    def __init__(self, draft: Draft, provider: Provider, found: FoundInstructions, force: bool) -> None:
        self._draft = draft
        self._force = force
        self._repos = (provider.name,) if provider.is_registered else ()
        self.name, stored = ledger.find(draft, provider, found)
        self._origin = provider.name if provider.is_registered else self.name
        self._location = stored.location
        self._folder = ledger.folder(self.name)
        self._rules = {rule.path: rule for rule in _readable(draft, self._folder)}
        # A credential that was imported before its shape was known is neither an edit nor a change of source.
        self._redacted = {one.unredacted_hash: digest(one.text) for one in found.instructions if one.redacted}
        for path, rule in self._rules.items():
            self._redacted[digest(trimmed(frontmatter.split(self._content(path))[1]))] = digest(rule.text)
        self.entries = {path: self._resumed(path, entry) for path, entry in stored.rules.items()}

    def _content(self, path: str) -> str:
        return decoding.decode(self._draft.read(path) or b"", path, limits.RULE_BYTES)

    def _resumed(self, path: str, entry: Entry) -> Entry:
        """The entry for a new import.

        A later edit settles a conflict, unless it only undid the first edit.
        """
        entry = self._rehashed(entry)
        if entry.conflict and entry.conflict.blob != self._draft.oid(path) and self._is_touched(path, entry):
            entry = self._rehashed(entry.settled())
        return entry.changed(conflict=None, unreadable="")

    def _rehashed(self, entry: Entry) -> Entry:
        return entry.changed(text=self._redacted.get(entry.text, entry.text))

    def _is_touched(self, path: str, entry: Entry) -> bool:
        """Whether a person has edited or deleted the rule."""
        rule = self._rules.get(path)
        return not rule or (digest(rule.text), _keys_of(rule).hash) != (entry.text, entry.written_keys)

    def _holds_work(self, path: str, entry: Entry) -> bool:
        """Checks do not keep a rule from following its source, but must not be lost with that."""
        return self._is_touched(path, entry) or bool(self._rules[path].checks)

    def assign_paths(self, instructions: list[Instruction]) -> dict[str, Instruction]:
        """A rule keeps its file for as long as its source exists."""
        earlier = {entry.source: path for path, entry in self.entries.items()}
        sources = {instruction.files[0] for instruction in instructions}
        orphans = {
            path: entry
            for path, entry in self.entries.items()
            if entry.source not in sources and self._holds_work(path, entry) and not self._force
        }
        paths: dict[str, Instruction] = {}
        for instruction in instructions:
            source = instruction.files[0]
            # What a person did to a rule also holds when its source is renamed, or becomes a link.
            moved = (
                path
                for path, entry in orphans.items()
                if path not in paths
                and (entry.source in instruction.files or entry.text == digest(instruction.text))
            )
            path = earlier.get(source) or next(moved, None)
            if path is None:
                # The slug has no dots: a host that walks into the shelf would load a file named `AGENTS.md`.
                slug = re.sub(r"\W+", "-", source.lower()).strip("-")[-60:]
                path = f"{self._folder}/{slug}.md"
                if path in paths or path in self.entries:
                    path = f"{self._folder}/{slug}-{digest(source)[:6]}.md"
            paths[path] = instruction
        return paths

    def sources_of(self, path: str) -> tuple[str, ...]:
        """The file that a rule came from, and those through which it was reached."""
        rule = self._rules.get(path)
        return (self.entries[path].source, *(rule.origin.files if rule and rule.origin else ()))

    def is_pointer(self, path: str) -> bool:
        return path in self._rules and decoding.is_lfs_pointer(self._rules[path].text)

    def note_unreadable(self, path: str, reason: str) -> None:
        if path in self.entries:
            self.entries[path] = self.entries[path].changed(unreadable=reason)

    def remove(self, path: str) -> ImportedRule | None:
        """The rule's source is gone."""
        entry, exists = self.entries[path], self._draft.read(path) is not None
        if self._force or not self._holds_work(path, entry):
            del self.entries[path]
            self._draft.delete(path)
            self._rules.pop(path, None)
            return ImportedRule(path, entry.source, "removed") if exists else None
        # The entry stays, in case the source comes back.
        outcome = self._keep(path, entry, "", "")
        return outcome if exists and outcome.reason else None

    def take(self, path: str, instruction: Instruction) -> ImportedRule:
        source, text = instruction.files[0], digest(instruction.text)
        globs.matcher(instruction.scope.paths)
        description = _own_description(display.one_line(instruction.description, 300), instruction.text)
        keys = _Keys(description, *instruction.scope, self._repos)
        entry, rule = self.entries.get(path), self._rules.get(path)
        if self._force or not (entry or self._draft.read(path) is not None):
            return self._write(path, instruction, keys)

        entry = entry or Entry(source=source, text="", keys="", written_keys="")
        entry = self.entries[path] = entry.changed(source=source)
        if not rule:
            return self._keep(path, entry, text, keys.hash)
        text_was_edited = digest(rule.text) not in (entry.text, text)
        keys_were_edited = _keys_of(rule).hash not in (entry.written_keys, keys.hash)
        if text_was_edited or (keys_were_edited and entry.keys != keys.hash):
            return self._keep(path, entry, text, keys.hash)
        return self._write(path, instruction, keys, _keys_of(rule) if keys_were_edited else None)

    def _keep(self, path: str, entry: Entry, text: str, keys: str) -> ImportedRule:
        """Leave a rule as a person left it. `text` and `keys` are the hashes that its source has now."""
        if (entry.text, entry.keys) == (text, keys):
            return ImportedRule(path, entry.source, "kept")
        blob = self._draft.oid(path) or ""
        entry = entry.changed(conflict=Unmerged(text=text, keys=keys, blob=blob))
        # A deleted rule cannot give agents outdated text, so its conflict is reported once and then settled.
        self.entries[path] = entry if blob else entry.settled()
        deleted = (
            f"It was deleted here, and {entry.source} has changed. `rule import --force` brings it back."
        )
        return ImportedRule(path, entry.source, "kept", ledger.conflict_reason(entry) if blob else deleted)

    def _write(
        self, path: str, instruction: Instruction, keys: _Keys, edited_keys: _Keys | None = None
    ) -> ImportedRule:
        """`edited_keys` are the keys that a person gave the rule, which stay."""
        source = instruction.files[0]
        written = edited_keys or keys
        front = {
            "description": written.description or None,
            "load": None if written.load == "always" else written.load,
            "paths": list(written.paths) or None,
            "repos": list(written.repos) or None,
            "origin": {
                "repo": self._origin,
                "files": list(instruction.files),
                "hash": digest(instruction.text),
            },
        }
        before = self._rules.get(path)
        over, checks = cut_checks(self._content(path) if before else "")
        content = with_checks(frontmatter.compose(front, instruction.text, over=over), checks)
        rule = parse_rule(path, content.encode())
        self.entries[path] = Entry(
            source=source,
            text=digest(instruction.text),
            keys=keys.hash,
            written_keys=self.entries[path].written_keys if edited_keys else written.hash,
        )
        is_same = before and (before.text, before.origin, _keys_of(before)) == (
            rule.text,
            rule.origin,
            written,
        )
        if is_same and not (instruction.redacted and credential_families(self._content(path))):
            return ImportedRule(path, source, "unchanged")
        self._draft.put(path, content)
        self._rules[path] = rule
        kinds = ", ".join(instruction.redacted)
        reason = f"{source} holds a credential ({kinds}), which was redacted. Take it out, and rotate it."
        return ImportedRule(path, source, "updated" if before else "added", reason if kinds else "")

    def finish(self) -> None:
        ledger.save(self._draft, self.name, Ledger(location=self._location, rules=self.entries))


def _readable(draft: Draft, folder: str) -> list[Rule]:
    stored = (readable_rule(path, draft.blob(oid)) for path, oid in draft.walk(folder) if is_rule_path(path))
    return [rule for rule in stored if rule]


def _keys_of(rule: Rule) -> _Keys:
    return _Keys(_own_description(rule.description, rule.text), rule.load, rule.paths, rule.repos)


def _own_description(description: str, body: str) -> str:
    """Empty for the default description, which is derived from the text and so is not stored as a key."""
    return "" if description == default_description(body) else description
