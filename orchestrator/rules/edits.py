"""Write or remove one rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from orchestrator import globs, limits
from orchestrator.errors import BadInput, Conflict
from orchestrator.rules import ledger
from orchestrator.rules.rule_file import (
    Rule,
    digest,
    parse_rule,
    readable_rule,
    refuse_credentials,
    rule_path,
    stored_path,
    trimmed,
)
from orchestrator.store.snapshot import Draft
from orchestrator.text import decoding, frontmatter
from orchestrator.text.redaction import redact


@dataclass(frozen=True)
class SavedRule:
    path: str
    hash: str
    status: Literal["added", "updated", "unchanged", "removed"]


def save_rule(
    draft: Draft, name: str, content: str, keys: Mapping[str, object], based_on: str | None = None
) -> SavedRule:
    """Add or replace a rule. `keys` go over its front matter, and None among them removes a key.

    Content with no front matter of its own keeps that of the rule which it replaces.
    """
    path = rule_path(name, draft)
    content = decoding.clean(content, "The rule", limits.RULE_BYTES)
    refuse_credentials(content, "The rule")
    _check_free(draft, path)
    stored = draft.read(path)
    # A malformed rule can still be replaced.
    current = None if stored is None else stored.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    own_keys, body = frontmatter.parse(content, "the rule")
    if not trimmed(body):
        raise BadInput("The rule is empty. Give its text.")
    earlier = None if stored is None else readable_rule(path, stored)
    over = current if current and earlier and not own_keys else content
    composed = frontmatter.compose(keys, trimmed(body), over=over)
    refuse_credentials(composed, "The rule")
    rule = parse_rule(path, decoding.clean(composed, "The rule", limits.RULE_BYTES).encode())
    globs.matcher(rule.paths)
    for repo in rule.repos:
        draft.config.repo(repo)

    if earlier and _meaning(earlier, current) == _meaning(rule, composed):
        ledger.settle(draft, path)
        return SavedRule(path, earlier.hash, "unchanged")
    if based_on is not None:
        _check_base(path, based_on, current, earlier)
    draft.put(path, composed)
    draft.describe(f"{'Add' if stored is None else 'Update'} the rule {path}")
    return SavedRule(path, rule.hash, "added" if stored is None else "updated")


def remove_rule(draft: Draft, name: str) -> SavedRule:
    """An imported rule stays in its ledger, which is what keeps it from being imported again."""
    path = stored_path(draft, name)
    rule = readable_rule(path, draft.read(path) or b"")
    draft.delete(path)
    draft.describe(f"Remove the rule {path}")
    return SavedRule(path, rule.hash if rule else "", "removed")


def _meaning(rule: Rule, content: str | None) -> tuple[str, object]:
    return rule.text, frontmatter.parse(content or "", rule.path)[0]


def _check_base(path: str, based_on: str, current: str | None, earlier: Rule | None) -> None:
    if current is None:
        raise Conflict(f"{path} does not exist, so no edit can be based on it. Add it without a hash.")
    actual = earlier.hash if earlier else digest(current)
    if based_on != actual:
        raise Conflict(
            f"{path} has changed since you read it. Make your edit again on the text below, "
            f"whose hash is {actual}.\n\n{redact(current)}"
        )


def _check_free(draft: Draft, path: str) -> None:
    folder, _, name = path.rpartition("/")
    if not draft.has_room_for(folder) or draft.names(path):
        raise Conflict(f"{path} needs a folder where a file is, or the other way round. Use another name.")
    # Names that differ only in case are one file in a clone on macOS or Windows.
    for other in draft.names(folder):
        if other != name and other.casefold() == name.casefold():
            raise Conflict(f"{folder}/{other} exists, and differs only in case. Use that name or another.")
