"""A curation order is a demand with an `order.json`. Applying its result leaves a `receipt.json` instead."""

import json
from contextlib import suppress
from functools import cached_property
from typing import Literal, TypeVar

from msgspec import field

from orchestrator.base.errors import BadInput
from orchestrator.base.models import Model
from orchestrator.demands import ids
from orchestrator.demands.demand_folder import parse_record
from orchestrator.store.snapshot import Draft, Snapshot

ORDER, RECEIPT, RESULT = "order.json", "receipt.json", "result.json"
#: Starts the id of every order.
PREFIX = "curate-"

Kind = Literal["memory", "page", "document", "rule", "comments"]
Action = Literal["accept", "reword", "merge", "supersede", "confirm", "reject"]


class Record(Model):
    """Something that the curator is told of, as it was when the order was opened."""

    ref: str
    kind: Kind
    hash: str
    #: One line of the record's text or, for an `Item`, the whole text.
    text: str


class Group(Model):
    """Review comments that say the same."""

    repo: str
    #: Their ids, and the addresses of the most typical.
    comments: tuple[str, ...]
    links: tuple[str, ...] = ()
    #: The terms that they share, with their weights.
    terms: dict[str, float] = field(default_factory=dict)


class JudgedGroup(Group):
    #: The rules that were proposed from it. None if it was rejected.
    rules: tuple[str, ...] = ()


class Item(Record):
    #: Why it is in the order: a reason of the review queue, `source` if it was named, or `related` if it
    #: matches the order's `ask`.
    reason: str
    #: What the curator may do to it.
    actions: tuple[Action, ...] = ()
    #: Short statements in the program's own words, such as its kind and date.
    facts: tuple[str, ...] = ()
    #: Exact quotations by their labels: its source's words, complaints, and the change to its code.
    quotes: dict[str, str] = field(default_factory=dict)
    #: The hash of the code and the sources that it rests on, as they were then.
    grounds: str = ""
    was_stale: bool = False
    #: A reference to the end of a text that was too long to hold whole.
    rest: str = ""
    #: The memory that shares most of its words. Whether they say the same is for the curator to judge.
    twin: str = ""
    similar: tuple[Record, ...] = ()
    #: For review comments that recur.
    group: Group | None = None


class Order(Model, dict=True):
    #: What the person asked the curator to do.
    ask: str = ""
    #: What was named with `--source`.
    sources: tuple[str, ...] = ()
    items: tuple[Item, ...] = ()
    #: The wiki's pages and the rules. The result may rewrite these, and no others that exist.
    existing: tuple[Record, ...] = ()

    @cached_property
    def records(self) -> dict[str, Record]:
        similar = (record for item in self.items for record in item.similar)
        return {record.ref: record for record in (*self.existing, *similar, *self.items)}


class Outcome(Model):
    ref: str
    #: The verdict's action, or `write` for a page or a rule.
    action: str
    reason: str = ""
    #: The id of the proposal that it became. Empty if it was carried out.
    proposal: str = ""


class Receipt(Model):
    #: The SHA-256 of the result, by which a replay is known.
    result: str
    by: str
    date: str
    applied: tuple[Outcome, ...]
    #: `items` has the hash of each item. `unanswered` lists the items that the result did not mention.
    items: dict[str, str]
    unanswered: tuple[str, ...] = ()
    #: The files that undoing it puts back.
    paths: tuple[str, ...] = field(default=(), name="changed")
    undone_by: str = ""
    reviews: tuple[JudgedGroup, ...] = ()


_File = TypeVar("_File", Order, Receipt)


def path_of(demand_id: str, name: str) -> str:
    return f"{ids.folder(demand_id)}/{name}"


def is_order(snapshot: Snapshot, demand_id: str) -> bool:
    names = (ORDER, RECEIPT) if demand_id.startswith(PREFIX) else ()
    return any(snapshot.oid(path_of(demand_id, name)) for name in names)


def stored_ids(snapshot: Snapshot) -> list[str]:
    return [name for name in ids.stored_ids(snapshot, PREFIX) if is_order(snapshot, name)]


def open_ids(snapshot: Snapshot) -> list[str]:
    return [name for name in ids.stored_ids(snapshot, PREFIX) if snapshot.oid(path_of(name, ORDER))]


def load_order(snapshot: Snapshot, demand_id: str) -> Order | None:
    return _load(snapshot, demand_id, ORDER, Order)


def load_receipt(snapshot: Snapshot, demand_id: str) -> Receipt | None:
    return _load(snapshot, demand_id, RECEIPT, Receipt)


def receipts(snapshot: Snapshot) -> list[Receipt]:
    """Those of the results that were not undone."""
    found: list[Receipt] = []
    for name in stored_ids(snapshot):
        with suppress(BadInput):
            found += filter(None, [load_receipt(snapshot, name)])
    return [receipt for receipt in found if not receipt.undone_by]


def save(draft: Draft, demand_id: str, record: Order | Receipt) -> None:
    text = json.dumps(record.as_dict(defaults=False), ensure_ascii=False, indent=2)
    draft.put(path_of(demand_id, ORDER if isinstance(record, Order) else RECEIPT), text + "\n")


def _load(snapshot: Snapshot, demand_id: str, name: str, shape: type[_File]) -> _File | None:
    path = path_of(demand_id, name)
    data = snapshot.read(path) if demand_id.startswith(PREFIX) else None
    if data is None:
        return None
    return shape.checked(parse_record(data, path), path)
