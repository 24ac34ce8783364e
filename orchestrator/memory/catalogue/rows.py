"""What files of `memory/` and `wiki/` put in the catalogue's tables."""

import json
from typing import NamedTuple

from orchestrator.errors import BadInput
from orchestrator.memory import closed_demands, entries, entry_terms, evidence, memory_paths, mentions
from orchestrator.memory.memory_file import Memory

#: Each corpus has its own full-text index, so that it does not skew the term statistics of the others.
MEMORIES, PASSAGES, DEMANDS = CORPORA = "memories", "passages", "demands"
#: The corpora that a search of memory reads.
RECALLABLE = (MEMORIES, PASSAGES)

#: Paths and contents.
Batch = list[tuple[str, bytes]]


class Rows(NamedTuple):
    """Rows for each table. Except in `files` and `wiki`, a row starts with its entry's index in the batch."""

    files: list[tuple[object, ...]]
    entries: list[tuple[object, ...]]
    citations: list[tuple[object, ...]]
    places: list[tuple[object, ...]]
    wiki: list[tuple[object, ...]]


def of(batch: Batch) -> Rows:
    rows = Rows([], [], [], [], [])
    for path, data in batch:
        is_memory, is_wiki = memory_paths.is_memory(path), memory_paths.is_wiki(path)
        area = memory_paths.FOLDER if is_memory else memory_paths.WIKI if is_wiki else memory_paths.area(path)
        try:
            found, problem = entries.of_file(path, data), None
        except BadInput as error:
            found, problem = [], str(error)
        rows.files.append((path, area, len(data), problem))
        if is_wiki and not problem:
            rows.wiki.append(_wiki_row(path, data))
        for entry in found:
            # A wiki page's citations are stored once, in its `wiki` row, and not for each section.
            number, cited = len(rows.entries), [] if is_wiki else evidence.citations(entry)
            rows.entries.append(_row(number, entry, is_memory))
            rows.citations.extend((number, one.kind, one.target, one.role) for one in cited)
            rows.places.extend((number, *place, entry.id) for place in _places(entry))
    return rows


def _wiki_row(path: str, data: bytes) -> tuple[object, ...]:
    from orchestrator.memory.wiki import wiki_page

    page = wiki_page.parse(path, wiki_page.text_of(path, data))
    return path, json.dumps(page.names) if page.entity else None, page.model_dump_json(exclude_defaults=True)


def _corpus(entry: Memory) -> str | None:
    if entry.status != "active":
        return None
    if entry.kind == closed_demands.KIND:
        return DEMANDS
    return PASSAGES if entry.section else MEMORIES


def _row(number: int, entry: Memory, is_memory: bool) -> tuple[object, ...]:
    corpus = _corpus(entry)
    title, body = entry_terms.of_entry(entry) if corpus else ([], [])
    return (
        number,
        entry.path,
        entry.id,
        entry.words_id,
        is_memory,
        entry.status,
        entry.pinned and corpus == MEMORIES,
        entry.is_standing and corpus == MEMORIES,
        corpus,
        len(title),
        len(title) + len(body),
        " ".join(title),
        " ".join(body),
        entry.model_dump_json(exclude_defaults=True),
    )


def _places(entry: Memory) -> list[tuple[str, str, bool]]:
    """For each anchor: its lookup keys (file and hashes), with its file and whether it is explicit."""
    if _corpus(entry) not in RECALLABLE:
        return []
    if not entry.about:
        # An entry has no anchors if it was written by hand, or before its code was indexed.
        return [(path, path, False) for path in mentions.full_paths_in(entry.text)]
    return [
        (place, anchor.file, anchor in entry.anchors)
        for anchor in entry.about
        for place in (anchor.file, *anchor.hashes)
    ]
