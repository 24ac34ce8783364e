"""The checks on a wiki page that `verify` and `curate apply` run."""

from collections.abc import Iterator

from orchestrator.errors import BadInput
from orchestrator.memory import evidence
from orchestrator.memory.revision import Revision
from orchestrator.memory.wiki import page_sources
from orchestrator.memory.wiki.wiki_page import WikiPage
from orchestrator.text.display import one_line


def problems(revision: Revision, page: WikiPage) -> Iterator[str]:
    """A sentence for each problem of the page."""
    if not page.sources:
        yield "It names no source. List the documents, memories, code or URLs behind it under `sources`."
    for source in page.cited:
        try:
            page_sources.tied(revision, source)
        except BadInput as problem:
            yield f"{problem} Correct or remove it."
    yield from broken_links(revision, page)
    for name, other in revision.wiki.sharing_a_name(page):
        yield f"'{one_line(name, 100)}' is also a name of {other}. Keep it on one page."
    if (page.relations or page.anchors) and not page.entity:
        yield "It has relations or anchors, and is no entity. Say what it is, as in `entity: service`."
    for relation in page.relations:
        if not relation.source:
            yield f"The relation `{relation.type}: {relation.to}` has no `source`. Name what states it."


def broken_links(revision: Revision, page: WikiPage) -> Iterator[str]:
    snapshot, wiki = revision.snapshot, revision.wiki
    for written in page.links:
        try:
            if "#section=" in (target := wiki.target(written, page.path)):
                page_sources.section_ref(snapshot, target)
        except BadInput as problem:
            yield f"The link [[{written}]] is broken. {problem} Correct or remove it."
    for path in page.linked:
        if snapshot.read(path) is None:
            yield f"It links to {path}, which does not exist. Correct or remove the link."
    for relation in page.relations:
        try:
            wiki.entity(relation.to, page.path)
        except BadInput as problem:
            yield f"The relation `{relation.type}: {relation.to}` has an unknown end. {problem}"


def missing_code(revision: Revision, page: WikiPage) -> list[str]:
    return [
        f"The anchor {anchor.target} names no indexed code. Write REPO:PATH[#SYMBOL], or REPO:FOLDER/."
        for anchor in page.code
        if page_sources.is_missing(revision.code, anchor)
    ]


def is_untied(page: WikiPage) -> bool:
    """Whether a source could change unnoticed, since it was written without a hash."""
    return any(c.kind in page_sources.CHANGEABLE and not c.seen for c in map(evidence.citation, page.cited))
