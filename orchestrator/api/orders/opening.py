"""Open an order: choose as many items as its package has room for."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from orchestrator.api.curation import shown, verdicts
from orchestrator.api.curation.review_queue import ReviewQueue
from orchestrator.api.demands import transitions
from orchestrator.api.orders import order_items, review_groups
from orchestrator.api.orders.order_items import ItemMaker
from orchestrator.api.orders.order_views import OpenedOrder, OrderedItem
from orchestrator.base import limits
from orchestrator.base.errors import BadInput, NotFound, OverBudget
from orchestrator.demands import claims, demand_folder, order_file, spec
from orchestrator.demands.demand_folder import Demand
from orchestrator.demands.order_file import Item, Kind, Order, Receipt
from orchestrator.documents import document_file
from orchestrator.documents.links import citation
from orchestrator.memory import evidence, lookup, proposal_file
from orchestrator.memory.code_changes import SourceOf
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.revision import Revision
from orchestrator.package import excerpt, gather, order_segments
from orchestrator.rules.rule_file import readable_rule
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text import markdown, tokens
from orchestrator.text.display import one_line, plural

log = logging.getLogger(__name__)


def _resolve(snapshot: Snapshot, given: str) -> str:
    """The reference of a record or a folder. Documents may also be named as they were to `ingest`."""
    path, mark, slug = given.strip().removeprefix("./").rstrip("/").partition("#section=")
    if memory := lookup.find(snapshot, path):
        return memory.ref
    if path == review_groups.SOURCE and not (mark or snapshot.oid(path) or _ingested_as(snapshot, path)):
        return path
    meanings = [path] if path and snapshot.oid(path) else _ingested_as(snapshot, path)
    if len(meanings) > 1:
        raise BadInput(f"'{one_line(given, 200)}' could be {' or '.join(meanings[:5])}. Name one.")
    if not (meanings and _expanded(snapshot, meanings[0] + mark + slug)):
        raise NotFound(
            f"The knowledge has no document, page, rule or memory '{one_line(given, 200)}'. "
            "Bring documents in with `ingest` first. `show memory/pages` lists them."
        )
    return meanings[0] + mark + slug


def _ingested_as(snapshot: Snapshot, given: str) -> list[str]:
    """The ingested documents and folders whose path ends with `given`, or is itself a suffix of `given`."""
    known: set[tuple[str, ...]] = set()
    for entry in snapshot.walk(memory_paths.PAGES):
        parts = tuple(entry.path.split("/"))
        known.update(parts[:end] for end in range(4, len(parts) + 1))
    spellings = [tuple(one.replace(":", "/").split("/")) for one in (given, document_file.stored_path(given))]

    def fits(stored: tuple[str, ...], wanted: tuple[str, ...]) -> bool:
        # `stored[3]` is the repository or folder name given at ingestion. A checkout on disk may have
        # another.
        inside = stored[4:] or stored[3:]
        return stored[3:][-len(wanted) :] == wanted or wanted[-len(inside) :] == inside

    found = [stored for stored in known if any(fits(stored, wanted) for wanted in spellings)]
    exact = [stored for stored in found if stored[3:] in spellings]
    return sorted(map("/".join, exact or found))


def _expanded(snapshot: Snapshot, source: str) -> list[str]:
    if "#section=" in source:
        return [source] if order_items.text_of(snapshot, source)[0] else []
    if memory := lookup.find(snapshot, source):
        return [] if memory.is_withdrawn else [source]
    paths = [source] if snapshot.read(source) is not None else sorted(e.path for e in snapshot.walk(source))
    return [
        path
        for path in paths
        if document_file.is_document(path)
        and not path.startswith(("index/", "demand/"))
        and shown.kind_of(path) != "memory"
        and (path == source or shown.kind_of(path) == "rule" or not path.startswith("rules/"))
    ]


#: An order with less room than this for its items is not worth an agent's run.
_LEAST_ROOM = 300
#: An order for the review queue holds this many items, unless each would get fewer tokens than this.
_LEAST_ITEMS, _LEAST_SHARE = 20, 150
#: An item left unanswered by this many orders waits for a person, or a scheduled job would pay for it at
#: every run. Until then it goes to the back of the queue.
_MOST_TRIES = 2


class _Candidate(NamedTuple):
    ref: str
    reason: str
    twin: Memory | None = None
    comments: review_groups.Recurring | None = None


class OrderPlan:
    """Does an order's slow reading in advance, so that the write is quick."""

    def __init__(self, revision: Revision, sources: Sequence[str], ask: str, source_of: SourceOf) -> None:
        self._revision, self._snapshot = revision, revision.snapshot
        self._items = ItemMaker(revision, source_of)
        self._asked = Order(
            ask=ask, sources=tuple(dict.fromkeys(_resolve(self._snapshot, s) for s in sources))
        )
        self._under_way = list(_under_way(self._snapshot))

    def open(self, draft: Draft, actor: str) -> OpenedOrder | None:
        """None if another order was opened, claimed or ended since the plan was made."""
        if _state(_under_way(draft)) != _state(self._under_way):
            return None
        if self._waiting:
            return self._opened(*self._waiting)
        if not (self._order.items or self._order.ask):
            return OpenedOrder(None, [])
        for demand, _ in self._outdated:
            transitions.close_demand(draft, demand, transitions.Closing(abandoned=True), actor)
            draft.delete(demand.path(order_file.ORDER))
        digest = hashlib.sha256(f"{draft.commit}{self._order.as_json()}".encode()).hexdigest()
        with draft.leading():
            demand = transitions.open_demand(
                draft, order_file.PREFIX + digest[:8], _spec(self._order), (), actor
            )
        order_file.save(draft, demand.id, self._order)
        return self._opened(demand, self._order)

    def prepare(self) -> None:
        _ = self._candidates, self._waiting or self._order

    def _opened(self, demand: Demand, order: Order) -> OpenedOrder:
        taken = {item.ref for item in order.items}
        remaining = sum(one.ref not in taken and one.reason != "related" for one in self._candidates)
        return OpenedOrder(demand.id, [OrderedItem(item.ref, item.reason) for item in order.items], remaining)

    @cached_property
    def _alike(self) -> list[tuple[Demand, Order]]:
        """The open orders with the same `ask` and sources.

        A claimed one is left out, unless it has an `ask`.
        """
        wanted = (self._asked.ask, self._asked.sources)
        return [
            (demand, order)
            for demand, order in self._under_way
            if (order.ask, order.sources) == wanted and (order.ask or not claims.current(demand))
        ]

    @cached_property
    def _outdated(self) -> list[tuple[Demand, Order]]:
        return [
            (demand, order)
            for demand, order in self._alike
            if not claims.current(demand) and not all(self._is_current(order, one) for one in order.items)
        ]

    @cached_property
    def _waiting(self) -> tuple[Demand, Order] | None:
        return next((one for one in self._alike if one not in self._outdated), None)

    def _is_current(self, order: Order, item: Item) -> bool:
        hashes = order_items.hashes_shown(self._snapshot, order, item)
        if not all(shown.matches(self._snapshot, *one) for one in hashes.items()):
            return False
        return not item.grounds or verdicts.grounds_of(self._revision, item.ref) == item.grounds

    @cached_property
    def _order(self) -> Order:
        order, items = self._asked, list[Item]()
        if not (self._candidates or order.ask):
            return order
        # Until the items are known, allow for the longest instructions.
        first = self._candidates[: limits.ITEMS_PER_ORDER]
        kinds: set[Kind] = {"comments" if one.comments else shown.kind_of(one.ref) for one in first}
        blank = tuple(Item(ref="", kind=kind, hash="", text="", reason="") for kind in kinds)
        trial = order.changed(items=blank, existing=self._items.existing(order.ask))
        material = gather.for_order(self._revision, f"{order_file.PREFIX}0a1b2c3d", trial)
        budget = self._snapshot.config.package.budget
        room = order_segments.room_for_items(material, budget)
        if room < _LEAST_ROOM:
            raise OverBudget(
                f"The rules and the curator's instructions leave no room for an item in {budget} tokens. "
                f"Set `budget` under [package] to {budget - room + _LEAST_ROOM} or more, or shorten them."
            )
        made = (
            self._items.beside_rules(comments.item()) if comments else self._items.of(ref, reason, twin)
            for ref, reason, twin, comments in first
        )
        shared = [] if order.sources or order.ask else self._sharing([*islice(made, _LEAST_ITEMS)], room)
        for item in chain(shared, made):
            item = item if items else self._cut_to(item, room)
            if _cost(item) <= room or not items:
                items.append(item)
                room -= _cost(item)
            elif room < _LEAST_ROOM:
                break
        about = "\n".join([order.ask, *(item.text for item in items)])
        return order.changed(items=tuple(items), existing=self._items.existing(about))

    def _sharing(self, items: list[Item], room: int) -> list[Item]:
        """Shorten the longest items until all fit. A short one leaves the rest of its share to others."""
        fitted = list(items)
        for done, at in enumerate(sorted(range(len(items)), key=lambda at: _cost(items[at]))):
            share = max(_LEAST_SHARE, room // (len(items) - done))
            fitted[at] = self._cut_to(_with_less(items[at], share), share)
            room -= _cost(fitted[at])
        return fitted

    def _cut_to(self, item: Item, room: int) -> Item:
        """Truncate an item that alone exceeds `room`. Its `rest` refers to the lines that were cut."""
        if _cost(item) <= room:
            return item
        if item.group:
            # Each comment has two lines. What recurs cannot be judged from fewer than three.
            while _cost(item) > room and item.text.count("\n") > 5:
                item = item.changed(text=item.text.rsplit("\n", 2)[0])
            return item
        path = item.ref.partition("#")[0]
        item = item.changed(rest=f"{path}#lines=99999-99999")
        dispensable: list[dict[str, object]] = [{"similar": (), "twin": ""}, {"quotes": {}}]
        for emptied in dispensable:
            if _cost(item.changed(text="")) > max(room // 2, min(room - 60, _LEAST_ROOM)):
                item = item.changed(**emptied)
        start = excerpt.start_of(item.text, room - _cost(item.changed(text="")) - 20)
        first = 1 if item.kind == "memory" else order_items.text_of(self._snapshot, item.ref)[1]
        lines = f"{first + start.count(chr(10))}-{first + item.text.count(chr(10))}"
        return item.changed(text=start, rest=f"{path}#lines={lines}" * (start != item.text))

    @cached_property
    def _candidates(self) -> list[_Candidate]:
        order, snapshot = self._asked, self._snapshot
        named = [ref for source in order.sources for ref in _expanded(snapshot, source)]
        is_wanted = review_groups.SOURCE in order.sources or not (order.sources or order.ask)
        others = [order for demand, order in self._under_way if (demand, order) not in self._alike]
        groups = self._recurring(others) if is_wanted else []
        if order.ask:
            return [*(_Candidate(ref, "source") for ref in dict.fromkeys(named)), *groups] or [
                _Candidate(ref, "related") for ref in self._items.related(order.ask)
            ]
        if order.sources:
            found = [_Candidate(ref, "source") for ref in dict.fromkeys(named) if not self._is_digested(ref)]
        else:
            queue = ReviewQueue(self._revision)
            found = [_Candidate(one.ref, one.reason, one.twin) for one in queue.waiting]
            groups += (_Candidate(one.ref, one.reason, one.twin) for one in queue.dormant)
        found += groups
        busy = {item.ref for order in others for item in order.items if item.reason != "related"}
        busy |= {ref for one in self._proposals for ref in (one.path, *one.based_on)}
        left = Counter(
            (ref, receipt.items.get(ref)) for receipt in self._receipts for ref in receipt.unanswered
        )
        times = {ref: count for (ref, then), count in left.items() if shown.hash_of(snapshot, ref) == then}
        offered = (one for one in found if one.ref not in busy and times.get(one.ref, 0) < _MOST_TRIES)
        return sorted(offered, key=lambda one: one.ref in times)

    def _recurring(self, others: Iterable[Order]) -> list[_Candidate]:
        taken = [item.group for order in others for item in order.items if item.group]
        taken += (group for receipt in self._receipts for group in receipt.reviews)
        found = review_groups.waiting(self._snapshot, sorted(self._snapshot.config.repos), taken)
        return [_Candidate(one.ref, "recurring", comments=one) for one in found]

    def _is_digested(self, ref: str) -> bool:
        """Whether a wiki page cites this version of the document, or a curator rejected this version.

        For a rule: whether it has checks, or some were proposed for this version.
        """
        now = shown.hash_of(self._snapshot, ref)
        if shown.kind_of(ref) == "rule":
            rule = readable_rule(ref, self._snapshot.read(ref) or b"")
            return not rule or bool(rule.checks) or (ref, now) in self._answered
        return ref in self._cited or (ref, now) in self._answered

    @cached_property
    def _cited(self) -> set[str]:
        sources = {source for page in self._revision.wiki.pages.values() for source in page.evidence}
        sources |= {s for one in self._proposals if shown.kind_of(one.ref) == "page" for s in one.sources}
        fresh = (source for source in sources if not evidence.withdrawn_reason(self._snapshot, [source]))
        return {ref for one in map(citation, fresh) for ref in (one.target, one.target.partition("#")[0])}

    @cached_property
    def _answered(self) -> set[tuple[str, str | None]]:
        return {
            (outcome.ref, receipt.items.get(outcome.ref))
            for receipt in self._receipts
            for outcome in receipt.applied
            if outcome.action == "reject" or shown.kind_of(outcome.ref) == "rule"
        }

    @cached_property
    def _proposals(self) -> list[proposal_file.Proposal]:
        return proposal_file.load_all(self._snapshot)

    @cached_property
    def _receipts(self) -> list[Receipt]:
        return order_file.receipts(self._snapshot)


def _with_less(item: Item, room: int) -> Item:
    """`item` without what only resembles it, and then with ever shorter quotes, until it fits `room`."""
    if _cost(item) > room:
        needed = (one for one in item.similar if one.ref == item.twin or one.ref in " ".join(item.facts))
        item = item.changed(similar=tuple(needed))
    width = 1000
    while _cost(item) > room and width >= 100:
        quotes = {label: _start_of(quote, width) for label, quote in item.quotes.items()}
        similar = tuple(one.changed(text=one_line(one.text, width)) for one in item.similar)
        item, width = item.changed(quotes=quotes, similar=similar), width * 2 // 3
    return item


def _start_of(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[:width]} [...]"


def _cost(item: Item) -> int:
    return tokens.estimate(order_segments.item_piece(item).text)


def _under_way(snapshot: Snapshot) -> Iterator[tuple[Demand, Order]]:
    for name in order_file.stored_ids(snapshot):
        try:
            order = order_file.load_order(snapshot, name)
            if order and (demand := demand_folder.load(snapshot, name)).status == "open":
                yield demand, order
        except BadInput as problem:
            log.warning(f"Passed over the order {name}: {problem}")


def _state(orders: Iterable[tuple[Demand, Order]]) -> list[tuple[str, bool]]:
    return [(demand.id, bool(claims.current(demand))) for demand, _ in orders]


def _spec(order: Order) -> spec.Spec:
    count = len(order.items)
    title = f"Digest {plural(count, 'document')}" if order.sources else f"Review {plural(count, 'item')}"
    if all(item.kind == "rule" for item in order.items):
        title = f"Write checks for {plural(count, 'rule')}"
    if order.items and all(item.group for item in order.items):
        title = f"Make rules from {plural(count, 'group')} of review comments"
    listed = "".join(f"- {markdown.code(item.ref)} ({item.reason})\n" for item in order.items)
    body = (
        f"{markdown.fenced(order.ask) + chr(10) if order.ask else ''}"
        f"This is a curation order. Its package holds the items, and `curate apply` closes it.\n\n{listed}"
    )
    return spec.from_parts(f"Curate: {one_line(order.ask, 100)}" if order.ask else title, body)
