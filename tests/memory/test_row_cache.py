import json
import sqlite3
from contextlib import closing

import pytest

from orchestrator.memory import catalogue
from orchestrator.memory.catalogue_tables import MEMORIES

WORDS = ["ledger", "refund", "coupon", "gateway", "receipt"]


@pytest.mark.parametrize("most_kept", [3, 1000])
def test_candidates_are_those_of_sqlites_own_ranking_with_ties_by_id(project, monkeypatch, most_kept):
    monkeypatch.setattr(catalogue, "_MOST_KEPT", most_kept)
    texts = (f"{WORDS[n % 5]} {n + 100}\n\n{'vault ' * (n % 4 == 0) * (n % 3)}" for n in range(60))
    project.memories.import_lines("\n".join(json.dumps({"text": text}) for text in texts))
    project.memories.search("ledger")
    [file] = project.workspace.revision().cache.glob("memories-*/*.db")
    query = """
        SELECT id FROM memories JOIN entries ON number = memories.rowid WHERE memories MATCH ?
        ORDER BY bm25(memories, 2, 1), id LIMIT ?
    """
    for terms in (["ledger"], ["ledger", "vault"], ["vault", "coupon", "absent"], ["absent"]):
        for limit in (1, 5, 13, 100):
            found = [
                one.id for one in project.workspace.revision().catalogue.candidates(MEMORIES, terms, limit)
            ]
            with closing(sqlite3.connect(file)) as database:
                assert found == [row[0] for row in database.execute(query, (" OR ".join(terms), limit))]


def test_a_second_search_decodes_nothing_until_the_memories_change(project, monkeypatch):
    project.memories.add("The ledger is append-only.")
    for _ in range(2):
        first = project.memories.search("ledger")
    with monkeypatch.context() as patch:
        for reader in ("_read_postings", "_read_candidates", "_read_records"):
            patch.setattr(catalogue.Catalogue, reader, lambda *_: pytest.fail("It was read again."))
        assert project.memories.search("ledgers") == first
    project.memories.forget(first.hits[0].id)
    assert project.memories.search("ledger").hits == ()


def test_the_texts_of_only_a_few_lists_are_kept(project):
    """A visitor can ask for any number of different lists, and each holds a copy of its texts."""
    project.memories.add("The ledger is append-only.")
    stored = project.workspace.revision().catalogue
    for moment in range(20):
        assert catalogue.Selection(stored).since(moment, (), ()).containing(["ledger"], 1)
    assert len(stored._cache._kinds["texts"]) <= catalogue._MOST_LISTS_KEPT + 1
