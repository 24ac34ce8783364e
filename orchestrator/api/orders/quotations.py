"""An open order quotes memories, files and review comments. What is taken back there leaves the order too."""

from contextlib import suppress
from functools import cache
from typing import TypeVar

from orchestrator.api.curation import shown
from orchestrator.api.events import review_comments
from orchestrator.api.orders import review_groups
from orchestrator.base.errors import BadInput
from orchestrator.demands import order_file
from orchestrator.demands.order_file import Item, Record
from orchestrator.memory import lookup
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text.display import one_line

_GONE = "(This was withdrawn or rewritten after the order was opened.)"
_Quoting = TypeVar("_Quoting", Item, Record)


def follow(draft: Draft, before: Snapshot, order_id: str) -> None:
    """The hashes stay, so a verdict on what has changed is still refused."""
    with suppress(BadInput):
        if order := order_file.load_order(draft, order_id):
            sources = _Sources(draft, before)
            items, existing = (
                tuple(map(sources.item, order.items)),
                tuple(map(sources.record, order.existing)),
            )
            if (after := order.changed(items=items, existing=existing)) != order:
                order_file.save(draft, order_id, after)


class _Sources:
    def __init__(self, now: Snapshot, before: Snapshot) -> None:
        self._now, self._before = now, before
        self._comments = cache(lambda repo: review_comments.load(now, repo))

    def item(self, item: Item) -> Item:
        item = item.changed(similar=tuple(map(self.record, item.similar)))
        if not (group := item.group):
            quotes = {label: text for label, text in item.quotes.items() if not self._quotes_lost(text)}
            return self.record(item).changed(quotes={} if self._is_lost(item.ref, item.text) else quotes)
        if self._is_untouched(review_comments.folder_of(group.repo)):
            return item
        standing = [one for one in self._comments(group.repo) if one.id in group.comments]
        text = f"{item.text}\n"
        said = [one for one in standing if f"{review_groups.quotation(one)}\n" in text]
        said.sort(key=lambda one: text.index(review_groups.quotation(one)))
        links = tuple(link for link in group.links if any(link == one.url for one in standing))
        return item.changed(
            text="\n".join(map(review_groups.quotation, said)) or _GONE,
            quotes=item.quotes if standing else {},
            group=group.changed(links=links) if standing else group.changed(links=(), terms={}),
        )

    def record(self, record: _Quoting) -> _Quoting:
        return record.changed(text=_GONE) if self._is_lost(record.ref, record.text) else record

    def _quotes_lost(self, quote: str) -> bool:
        """A quotation of an item's sources has each after a line with its reference."""
        refs = (line[:-1] for line in quote.split("\n") if line.endswith(":") and " " not in line)
        return any(self._before.oid(_path_of(ref)) and self._is_lost(ref, "") for ref in refs)

    def _is_lost(self, ref: str, quoted: str) -> bool:
        if self._is_untouched(_path_of(ref)):
            return False
        if shown.kind_of(ref) != "memory":
            return not self._now.oid(_path_of(ref))
        memory = lookup.find(self._now, ref)
        words = one_line(memory.text, len(memory.text)) if memory and not memory.is_withdrawn else ""
        return not words or one_line(quoted, len(quoted)).rstrip("…") not in words

    def _is_untouched(self, path: str) -> bool:
        """Every write comes here while an order is open, so only what it changed is read."""
        return (oid := self._now.oid(path)) is not None and oid == self._before.oid(path)


def _path_of(ref: str) -> str:
    return ref.partition("#")[0] if "/" in ref else memory_paths.memory_path(ref)
