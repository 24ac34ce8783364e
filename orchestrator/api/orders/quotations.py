"""An open order quotes memories, files and review comments. What is taken back there leaves the order too."""

from contextlib import suppress
from typing import TYPE_CHECKING

from orchestrator.api.curation import shown
from orchestrator.base.errors import BadInput
from orchestrator.demands import ids, order_file
from orchestrator.demands.order_file import Group, Item, Record
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Draft, Snapshot

if TYPE_CHECKING:
    from orchestrator.api.events.review_comments import Comment

_GONE = "(This was withdrawn or rewritten after the order was opened. Leave it out of your result.)"
#: No record has this hash. So an item whose words are gone is not judged unseen once it is restored.
_UNSEEN = "withdrawn"
#: Writes that change only these folders are the most common, and take nothing back.
_UNQUOTED = (ids.FOLDER, "index")


def follow(draft: Draft, before: Snapshot, order_id: str) -> None:
    """Only a write that takes back what the order quotes changes it."""
    if all(draft.oid(top) == before.oid(top) for top in before.names("") if top not in _UNQUOTED):
        return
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
        self._comments = dict[str, "list[Comment]"]()

    def item(self, item: Item) -> Item:
        item = item.changed(similar=tuple(map(self.record, item.similar)))
        if item.group:
            return self._of_comments(item, item.group)
        if self._is_lost(item.ref):
            return item.changed(text=_GONE, hash=_UNSEEN, quotes={}, rest="")
        return item.changed(
            quotes={k: text for k, text in item.quotes.items() if not self._quotes_lost(text)}
        )

    def record(self, record: Record) -> Record:
        return record.changed(text=_GONE) if self._is_lost(record.ref) else record

    def _of_comments(self, item: Item, group: Group) -> Item:
        if self._now.oid("events") == self._before.oid("events"):
            return item
        # These take longer to import than most writes take.
        from orchestrator.api.events import review_comments
        from orchestrator.api.orders.review_groups import quotation

        if group.repo not in self._comments:
            self._comments[group.repo] = review_comments.load(self._now, group.repo)
        standing = [one for one in self._comments[group.repo] if one.id in group.comments]
        text = f"{item.text}\n"
        said = sorted((one for one in map(quotation, standing) if f"{one}\n" in text), key=text.index)
        links = tuple(link for link in group.links if any(link == one.url for one in standing))
        return item.changed(
            text="\n".join(said) or _GONE,
            quotes=item.quotes if standing else {},
            group=group.changed(links=links) if standing else group.changed(links=(), terms={}),
        )

    def _quotes_lost(self, quote: str) -> bool:
        """A quotation of an item's sources has each after a line with its reference."""
        refs = (line[:-1] for line in quote.split("\n") if line.endswith(":") and " " not in line)
        return any(self._before.oid(_path_of(ref)) and self._is_lost(ref) for ref in refs)

    def _is_lost(self, ref: str) -> bool:
        path = _path_of(ref)
        if (oid := self._now.oid(path)) and oid == self._before.oid(path):
            return False
        if shown.kind_of(ref) != "memory":
            return not oid
        words = shown.hashes_of(self._now, ref).text
        return not words or words != shown.hashes_of(self._before, ref).text


def _path_of(ref: str) -> str:
    return ref.partition("#")[0] if "/" in ref else memory_paths.memory_path(ref)
