"""The wiki pages of a result. They may link to each other, so all are written before any is checked."""

import re
from collections.abc import Iterator
from contextlib import suppress

from orchestrator.app.orders import order_items
from orchestrator.app.orders.result_file import PageEntry
from orchestrator.demands.order_file import Order
from orchestrator.errors import BadInput, Conflict
from orchestrator.memory import memory_paths
from orchestrator.memory.revision import Revision
from orchestrator.memory.wiki import page_sources, wiki_page, wiki_problems
from orchestrator.memory.wiki.wiki_page import WikiPage
from orchestrator.rules.edits import check_free
from orchestrator.rules.rule_file import NAME
from orchestrator.store.snapshot import Draft
from orchestrator.text import frontmatter

_KEYS = {"entity", "aliases", "anchors", "relations"}


class Pages:
    def __init__(self, draft: Draft, before: Revision, order: Order, order_id: str) -> None:
        self._draft, self._before, self._order, self._order_id = draft, before, order, order_id
        #: Keyed by the entry's label in error messages.
        self._written: dict[str, tuple[PageEntry, WikiPage]] = {}

    def write(self, where: str, entry: PageEntry) -> None:
        path, snapshot = entry.path, self._before.snapshot
        stored = snapshot.read(path)
        if not memory_paths.is_wiki(path) or not (stored or re.fullmatch(rf"wiki/{NAME}\.md", path)):
            raise BadInput(
                "A page's path is wiki/NAME.md, with letters, digits, '-', and '/' between folders."
            )
        known = self._order.records.get(path)
        if (known.hash if known else "") != order_items.hash_of(snapshot, path):
            said = "has changed since the order was opened" if known else "exists, and was not in the order"
            raise Conflict(f"The page {said}. Leave it out.")
        check_free(self._draft, path)
        own, body = frontmatter.parse(entry.text, "its text")
        given = {
            key: value or None
            for key, value in entry.model_dump(mode="json", include=_KEYS).items()
            if value is not None
        }
        wish = [f"demand:{self._order_id}"] if self._order.ask else None
        keys = (
            own | given | {"sources": list(entry.sources) or own.get("sources") or (None if stored else wish)}
        )
        earlier = page_sources.read(snapshot, path) if stored else ""
        if stored and not keys["sources"]:
            del keys["sources"]
        content = frontmatter.compose(keys, body, over=earlier)
        self._written[where] = entry, wiki_page.parse(path, content)
        self._draft.put(path, content)

    def checked(self, problems: list[str]) -> Iterator[tuple[str, WikiPage]]:
        """Each page that names sources. What is wrong with any page is added to `problems`."""
        if self._draft.oid(memory_paths.WIKI) == self._before.snapshot.oid(memory_paths.WIKI):
            return
        after = Revision(self._draft)
        for where, (_, page) in self._written.items():
            found = (*wiki_problems.problems(after, page), *wiki_problems.missing_code(after, page))
            problems += (f"{where}: {problem}" for problem in found)
            if page.sources:
                yield where, page
        own = {page.path for _, page in self._written.values()}
        for path in sorted(after.wiki.pages.keys() & self._before.wiki.pages.keys() - own):
            if broken := list(wiki_problems.broken_links(after, after.wiki.pages[path])):
                earlier = set(wiki_problems.broken_links(self._before, after.wiki.pages[path]))
                problems += (f"{path}, after this result: {one}" for one in broken if one not in earlier)

    def finished(self, *, keep: bool) -> list[tuple[PageEntry, WikiPage, str]]:
        """Each page with its sources' hashes recorded, and its file's text.

        Without `keep`, the writes are undone.
        """
        done, revision = [], Revision(self._draft)
        for entry, page in self._written.values():
            # A source that does not resolve is reported already.
            with suppress(BadInput):
                renewed = {source: page_sources.tied(revision, source) for source in page.cited}
                tied = page_sources.with_sources(self._draft, page, renewed)
                done.append((entry, tied, page_sources.read(self._draft, page.path)))
        for _, page in self._written.values() if not keep else ():
            self._draft.put_back(page.path, self._before.snapshot)
        return done
