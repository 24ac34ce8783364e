"""The edges that wiki pages state: sources, links, anchors and relations."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.errors import BadInput
from orchestrator.memory import evidence
from orchestrator.memory.wiki.wiki_page import WikiPage

if TYPE_CHECKING:
    from orchestrator.memory.wiki.page_names import Wiki


class PageEdge(NamedTuple):
    page: str
    target: str
    #: As in `evidence.Citation`. A relation's role is its type.
    kind: str
    role: str
    #: For a relation, the source that supports it.
    source: str = ""


def of(wiki: "Wiki", page: WikiPage) -> Iterator[PageEdge]:
    """A page's edges, without broken links, broken relations, and relations that have no source."""
    path = page.path
    for relation in page.relations:
        with suppress(BadInput):
            if relation.source:
                source = evidence.citation(relation.source).target
                yield PageEdge(path, wiki.entity(relation.to, path).path, "record", relation.type, source)
    yield from (
        PageEdge(path, cited.target, cited.kind, "evidence") for cited in map(evidence.citation, page.cited)
    )
    yield from (PageEdge(path, anchor, "file", "anchor") for anchor in page.anchors)
    for written in page.links:
        with suppress(BadInput):
            yield PageEdge(path, wiki.target(written, path), "record", "link")
    yield from (PageEdge(path, target, "record", "link") for target in page.linked if wiki.has_file(target))
