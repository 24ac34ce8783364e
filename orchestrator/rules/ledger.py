"""What was last imported from one source, and which folder that source's rules go to."""

import json
from typing import NamedTuple

from orchestrator import limits
from orchestrator.models import Model
from orchestrator.rules.discovery import Found
from orchestrator.rules.rule_file import FOLDER, digest
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text import decoding
from orchestrator.urls import same_repository

_FOLDER = f"{FOLDER}/imported"


class Provider(NamedTuple):
    """A repository or folder that rules are imported from."""

    name: str
    #: Without credentials.
    location: str
    is_registered: bool


class Entry(Model):
    source: str
    #: Hashes of the text and the keys in the source.
    text: str
    keys: str
    #: The keys may have been written otherwise, to fit the budget.
    written_keys: str


class Ledger(Model):
    #: Empty for a registered repository, whose address may change.
    location: str = ""
    rules: dict[str, Entry]


def folder(name: str) -> str:
    return f"{_FOLDER}/{name}"


def find(snapshot: Snapshot, provider: Provider, found: Found) -> tuple[str, Ledger]:
    """The name to import under, and its ledger. A source whose own name is taken gets a longer one."""
    name = provider.name
    stored = _load(snapshot, name)
    is_reserved = name in snapshot.config.repos and not provider.is_registered
    if is_reserved or (stored and not _is_of(stored, provider, found)):
        others = (other for other in snapshot.names(_FOLDER) if other.startswith(f"{name}+"))
        for other in others:
            if (stored := _load(snapshot, other)) and _is_of(stored, provider, found):
                return other, stored
        name, stored = f"{name}+{digest(provider.location)[:6]}", None
    return name, stored or Ledger(location="" if provider.is_registered else provider.location, rules={})


def save(draft: Draft, name: str, ledger: Ledger) -> None:
    if ledger.rules:
        fields = ledger.model_dump(exclude_defaults=True)
        draft.put(_path(name), json.dumps(fields, indent=2, sort_keys=True, ensure_ascii=False) + "\n")
    else:
        draft.delete(_path(name))


def _is_of(ledger: Ledger, provider: Provider, found: Found) -> bool:
    if not ledger.location:
        return provider.is_registered
    # A folder that was moved or copied is known by its texts.
    texts = {digest(instruction.text) for instruction in found.instructions}
    has_same_texts = texts == {entry.text for entry in ledger.rules.values()}
    return has_same_texts or same_repository(ledger.location, provider.location)


def _path(name: str) -> str:
    return f"{folder(name)}/ledger.json"


def _load(snapshot: Snapshot, name: str) -> Ledger | None:
    path = _path(name)
    data = snapshot.read(path)
    if not data:
        return None
    return Ledger.checked(decoding.parse_json(decoding.decode(data, path, limits.PAGE_BYTES), path), path)
