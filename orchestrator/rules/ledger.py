"""What was last imported from one source, and which folder that source's rules go to."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.models import StoredModel
from orchestrator.base.urls import same_repository
from orchestrator.rules.rule_file import IMPORTED, digest
from orchestrator.store import git
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text import decoding

if TYPE_CHECKING:
    from orchestrator.rules.discovery import FoundInstructions


class Provider(NamedTuple):
    """A repository or folder that rules are imported from."""

    name: str
    #: Without credentials.
    location: str
    is_registered: bool


class Unmerged(StoredModel):
    """A version of the source that was not taken, since the rule was edited here."""

    #: Hashes of its text and keys. Empty if the source is gone.
    text: str
    keys: str
    #: The blob id of the rule's file at the time. A different id means that a person has settled the
    #: conflict.
    blob: str


class Entry(StoredModel):
    source: str
    #: Hashes of the text and the keys in the source.
    text: str
    keys: str
    #: The hash of the keys as last written. It differs from `keys` once a conflict over them is settled.
    written_keys: str
    conflict: Unmerged | None = None
    #: Why the source could not be read the last time.
    unreadable: str = ""

    def settled(self) -> "Entry":
        """The entry with its conflict resolved: the source's version counts as seen, and the rule stays."""
        if not self.conflict:
            return self
        seen = {"text": self.conflict.text, "keys": self.conflict.keys, "conflict": None}
        return self.changed(**seen)


class Ledger(StoredModel):
    #: Empty for a registered repository, whose address may change.
    location: str = ""
    rules: dict[str, Entry]


@dataclass(frozen=True)
class RuleConflict:
    """An imported rule that no longer follows its source."""

    path: str
    #: The file of the source repository.
    source: str
    #: What happened, and what to do.
    reason: str


def folder(name: str) -> str:
    return f"{IMPORTED}/{name}"


def find(snapshot: Snapshot, provider: Provider, found: "FoundInstructions") -> tuple[str, Ledger]:
    """The name to import under, and its ledger. A source whose own name is taken gets a longer one."""
    name = provider.name
    stored = _load(snapshot, name)
    is_reserved = name in snapshot.config.repos and not provider.is_registered
    if is_reserved or (stored and not _is_of(stored, provider, found)):
        for other in _longer_names(snapshot, name):
            if (stored := _load(snapshot, other)) and _is_of(stored, provider, found):
                return other, stored
        name, stored = f"{name}+{digest(provider.location)[:6]}", None
    location = _for_others(provider.location) if git.is_url(snapshot.location) else provider.location
    return name, stored or Ledger(location="" if provider.is_registered else location, rules={})


def was_imported(snapshot: Snapshot, provider: Provider) -> bool:
    """Whether someone has asked for the rules of this registered repository."""
    ledgers = (_load(snapshot, name) for name in (provider.name, *_longer_names(snapshot, provider.name)))
    return any(not ledger.location or _is_at(ledger, provider.location) for ledger in ledgers if ledger)


def conflicts(snapshot: Snapshot) -> Iterator[RuleConflict]:
    for name in snapshot.names(IMPORTED):
        try:
            ledger = _load(snapshot, name)
        except BadInput as problem:
            yield RuleConflict(_path(name), "", f"{problem} Restore it from an earlier commit.")
            continue
        for path, entry in sorted(ledger.rules.items() if ledger else ()):
            blob = snapshot.oid(path)
            if blob and entry.unreadable:
                yield RuleConflict(path, entry.source, f"It may be out of date: {entry.unreadable}")
            elif entry.conflict and entry.conflict.blob == blob:
                yield RuleConflict(path, entry.source, conflict_reason(entry))


def conflict_reason(entry: Entry) -> str:
    if entry.conflict and not entry.conflict.text:
        return "Its source is gone, but it was edited here. Remove it, or edit it again to keep it."
    return (
        f"It was edited here, and {entry.source} has changed too. "
        "Edit it again to keep your version, or take the source's with `rule import --force`."
    )


def settle(draft: Draft, path: str) -> None:
    """A person has confirmed the rule at `path` as it stands."""
    name = path.removeprefix(f"{IMPORTED}/").rpartition("/")[0]
    ledger = _load(draft, name) if path.startswith(f"{IMPORTED}/") else None
    if ledger and (entry := ledger.rules.get(path)) and entry.conflict:
        save(draft, name, Ledger(location=ledger.location, rules=ledger.rules | {path: entry.settled()}))
        draft.describe(f"Keep the edited rule {path}")


def save(draft: Draft, name: str, ledger: Ledger) -> None:
    # An empty ledger makes a registered repository's future instruction files get imported.
    if ledger.rules or not ledger.location:
        fields = ledger.as_dict(defaults=False)
        draft.put(_path(name), json.dumps(fields, indent=2, sort_keys=True, ensure_ascii=False) + "\n")
    else:
        delete(draft, name)


def delete(draft: Draft, name: str) -> None:
    draft.delete(_path(name))


def _for_others(location: str) -> str:
    """A location as a team's knowledge holds it. A path on one machine is only told from others."""
    return location if git.is_url(location) else f"folder:{digest(location)}"


def _is_at(ledger: Ledger, location: str) -> bool:
    return ledger.location == _for_others(location) or same_repository(ledger.location, location)


def _longer_names(snapshot: Snapshot, name: str) -> list[str]:
    return [other for other in snapshot.names(IMPORTED) if other.startswith(f"{name}+")]


def _is_of(ledger: Ledger, provider: Provider, found: "FoundInstructions") -> bool:
    if not ledger.location:
        return provider.is_registered
    # A folder that was moved or copied is known by its texts.
    texts = {digest(instruction.text) for instruction in found.instructions}
    has_same_texts = bool(texts) and texts == {
        (entry.conflict or entry).text for entry in ledger.rules.values()
    } - {""}
    return has_same_texts or _is_at(ledger, provider.location)


def _path(name: str) -> str:
    return f"{folder(name)}/ledger.json"


def _load(snapshot: Snapshot, name: str) -> Ledger | None:
    data = snapshot.read(path := _path(name))
    if not data:
        return None
    return Ledger.checked(decoding.parse_json(decoding.decode(data, path, limits.PAGE_BYTES), path), path)
