"""What a judge was shown, as hashes. A verdict is carried out only while they still match."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import msgspec

from orchestrator.base.errors import BadInput, Conflict
from orchestrator.demands.order_file import Kind
from orchestrator.memory import lookup
from orchestrator.memory.memory_file import Memory
from orchestrator.rules.rule_file import digest, is_rule_path
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import decoding

#: The fields of a memory that a judge relies on. Its sources and `helped` ratings only count up. Open orders
#: store the hash, so a change to this list outdates them.
_JUDGED = (
    "id text path section kind status pinned repos audience accepted_by curated_in wrong date actor demand "
    "quote anchors mentions topic evidence supersedes superseded_by distinct_from forgotten_at "
    "forgotten_as extra"
)


class Hashes(NamedTuple):
    """A record's hashes, from the strictest. Each is empty if it is gone, withdrawn or malformed."""

    whole: str = ""
    #: Of a memory's text, kind, pin and status. A proposal can wait for weeks, and ratings must not spoil it.
    standing: str = ""
    #: Without the status.
    wording: str = ""
    text: str = ""


def kind_of(ref: str) -> Kind:
    path = ref.partition("#section=")[0]
    if "/" not in path or memory_paths.is_memory(path):
        return "memory"
    return "page" if memory_paths.is_wiki(path) else "rule" if is_rule_path(path) else "document"


def hashes_of(snapshot: Snapshot, ref: str) -> Hashes:
    if kind_of(ref) != "memory":
        data = snapshot.read(ref.partition("#section=")[0])
        whole = "" if data is None else digest(decoding.lenient(data))
        return Hashes(whole, whole, whole, whole)
    with suppress(BadInput):
        if (memory := lookup.find(snapshot, ref)) and not memory.is_withdrawn:
            return of_memory(memory)
    return Hashes()


def of_memory(memory: Memory) -> Hashes:
    fields = memory.as_dict()
    whole = msgspec.json.encode({key: fields.get(key, "") for key in _JUDGED.split()}).decode()
    whole += msgspec.json.encode(memory.remedy).decode() if memory.remedy else ""
    wording = f"{memory.text} {memory.kind} {memory.pinned}"
    return Hashes(digest(whole), digest(f"{wording} {memory.status}"), digest(wording), memory.hash)


def hash_of(snapshot: Snapshot, ref: str) -> str:
    return hashes_of(snapshot, ref).whole


def matches(snapshot: Snapshot, ref: str, seen: str) -> bool:
    return seen in hashes_of(snapshot, ref)


def require_unchanged(snapshot: Snapshot, hashes: Mapping[str, str], since: str) -> None:
    """`since` ends the message, and says when the hashes were taken and what to do."""
    for ref, seen in hashes.items():
        if not matches(snapshot, ref, seen):
            raise Conflict(f"{ref} has changed since {since}")


def replaced_by(snapshot: Snapshot, ref: str) -> list[str]:
    """The references of the memories that a proposed memory withdraws once it is accepted."""
    memory, found = lookup.find(snapshot, ref), []
    for older_id in memory.supersedes if memory and memory.status == "proposed" else ():
        with suppress(BadInput):
            found.append(lookup.require(snapshot, older_id).ref)
    return found
