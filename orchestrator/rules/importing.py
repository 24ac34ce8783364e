"""Keep imported rules in step with their source, and never undo what a person did to them.

A ledger beside the rules holds hashes of what was last imported. Comparing the rule and its source
with that tells who changed what, and also remembers the rules that a person deleted.
"""

import json
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from orchestrator import globs, limits
from orchestrator.errors import BadInput
from orchestrator.rules import ledger
from orchestrator.rules.discovery import Found, Instruction
from orchestrator.rules.ledger import Entry, Ledger, Provider
from orchestrator.rules.rule_file import (
    FOLDER,
    Rule,
    default_description,
    digest,
    is_rule_path,
    parse_rule,
    readable_rule,
)
from orchestrator.store.snapshot import Draft
from orchestrator.text import decoding, display, frontmatter
from orchestrator.text.tokens import estimate

#: An import leaves the always-loaded rules within this part of the package's budget.
_ALWAYS_SHARE = 0.4
#: What a package spends on a rule's heading.
_HEADING_TOKENS = 20
_TOO_LARGE = (
    "It is too large to be in every package, so it is on-demand. "
    "Split it by path, or set `load: always` and raise the budget."
)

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


def import_rules(draft: Draft, provider: Provider, found: Found, *, force: bool = False) -> RuleImport:
    """Write what was found. The rules of a registered repository apply to it alone."""
    run = _Import(draft, provider, found, force)
    outcomes = [ImportedRule("", source, "skipped", reason) for source, reason in found.skipped.items()]
    paths = run.assign_paths(found.instructions)
    gone = [
        path for path, entry in run.entries.items() if path not in paths and entry.source not in found.skipped
    ]
    outcomes += [outcome for path in gone if (outcome := run.remove(path))]
    for path, instruction in paths.items():
        try:
            outcomes.append(run.take(path, instruction))
        except BadInput as error:
            outcomes.append(ImportedRule("", instruction.files[0], "skipped", str(error)))
    run.finish()
    return RuleImport(run.name, outcomes)


class _Import:
    def __init__(self, draft: Draft, provider: Provider, found: Found, force: bool) -> None:
        self._draft = draft
        self._force = force
        self._repos = (provider.name,) if provider.is_registered else ()
        self.name, stored = ledger.find(draft, provider, found)
        self._origin = provider.name if provider.is_registered else self.name
        self._location = stored.location
        self._folder = ledger.folder(self.name)
        self.entries = dict(stored.rules)
        self._rules: dict[str, Rule] = {}
        for path, oid in draft.walk(FOLDER):
            if is_rule_path(path) and (rule := readable_rule(path, draft.blob(oid))):
                self._rules[path] = rule

    def assign_paths(self, instructions: list[Instruction]) -> dict[str, Instruction]:
        """A rule keeps its file for as long as its source exists."""
        earlier = {entry.source: path for path, entry in self.entries.items()}
        paths: dict[str, Instruction] = {}
        for instruction in instructions:
            source = instruction.files[0]
            path = earlier.get(source)
            if path is None:
                # With its dot, `AGENTS.md` would be loaded by a host that walks into the shelf.
                slug = re.sub(r"\W+", "-", source.lower()).strip("-")[-60:]
                path = f"{self._folder}/{slug}.md"
                if path in paths or path in self.entries:
                    path = f"{self._folder}/{slug}-{digest(source)[:6]}.md"
            paths[path] = instruction
        return paths

    def remove(self, path: str) -> ImportedRule | None:
        entry = self.entries.pop(path)
        if self._draft.read(path) is None:
            return None
        rule = self._rules.get(path)
        is_edited = not rule or (digest(rule.text), _keys_of(rule).hash) != (entry.text, entry.written_keys)
        if is_edited and not self._force:
            reason = "Its source is gone, but it was edited here. Delete it if it no longer holds."
            return ImportedRule(path, entry.source, "kept", reason)
        self._draft.delete(path)
        self._rules.pop(path, None)
        return ImportedRule(path, entry.source, "removed")

    def take(self, path: str, instruction: Instruction) -> ImportedRule:
        source = instruction.files[0]
        globs.matcher(instruction.scope.paths)
        description = _own_description(display.one_line(instruction.description, 300), instruction.text)
        keys = _Keys(description, *instruction.scope, self._repos)
        entry, rule = self.entries.get(path), self._rules.get(path)
        exists = self._draft.read(path) is not None
        if self._force or not (entry or exists):
            return self._write(path, instruction, keys)

        has_new_text = not entry or entry.text != digest(instruction.text)
        has_new_keys = not entry or entry.keys != keys.hash
        has_changed = has_new_text or has_new_keys
        if not (entry and rule):
            return _kept(path, source, "edited" if exists else "deleted", is_conflict=has_changed)
        text_was_edited = digest(rule.text) not in (entry.text, digest(instruction.text))
        keys_were_edited = _keys_of(rule).hash not in (entry.written_keys, keys.hash)
        if text_was_edited or (keys_were_edited and has_new_keys):
            return _kept(path, source, "edited", is_conflict=has_changed)
        keys_stay = not has_changed or _keys_of(rule).hash != entry.written_keys
        return self._write(path, instruction, keys, _keys_of(rule) if keys_stay else None)

    def _write(
        self, path: str, instruction: Instruction, keys: _Keys, standing: _Keys | None = None
    ) -> ImportedRule:
        """`standing` are the keys that the rule has, if they are to stay."""
        source = instruction.files[0]
        is_too_large = (
            not standing and keys.load == "always" and not keys.paths and not self._fits(path, instruction)
        )
        written = standing or (keys._replace(load="on-demand") if is_too_large else keys)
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
        over = decoding.decode(self._draft.read(path) or b"", path, limits.RULE_BYTES) if before else ""
        content = frontmatter.compose(front, instruction.text, over=over)
        rule = parse_rule(path, content.encode())
        self.entries[path] = Entry(
            source=source,
            text=digest(instruction.text),
            keys=keys.hash,
            written_keys=self.entries[path].written_keys if standing else written.hash,
        )
        if before and (before.text, before.origin, _keys_of(before)) == (rule.text, rule.origin, written):
            return ImportedRule(path, source, "unchanged")
        self._draft.put(path, content)
        self._rules[path] = rule
        return ImportedRule(
            path, source, "updated" if before else "added", _TOO_LARGE if is_too_large else ""
        )

    def _fits(self, path: str, instruction: Instruction) -> bool:
        """A demand may involve every repository, so the rules of all of them count."""
        others = (
            r.text for r in self._rules.values() if r.load == "always" and not r.paths and r.path != path
        )
        tokens = sum(estimate(body) + _HEADING_TOKENS for body in (instruction.text, *others))
        return tokens <= self._draft.config.package.budget * _ALWAYS_SHARE

    def finish(self) -> None:
        ledger.save(self._draft, self.name, Ledger(location=self._location, rules=self.entries))
        self._draft.describe(f"Import the rules of {self.name}")


def _keys_of(rule: Rule) -> _Keys:
    return _Keys(_own_description(rule.description, rule.text), rule.load, rule.paths, rule.repos)


def _own_description(description: str, body: str) -> str:
    """A description that is only the first line follows the text, and is not a key."""
    return "" if description == default_description(body) else description


def _kept(path: str, source: str, how: str, is_conflict: bool) -> ImportedRule:
    reason = f"It was {how} here, and {source} has changed too. Pass --force to take the source's version."
    return ImportedRule(path, source, "kept", reason if is_conflict else "")
