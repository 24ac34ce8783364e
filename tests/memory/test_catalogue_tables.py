import json
import sqlite3

import pytest

from orchestrator.base import worker_pool
from orchestrator.memory import catalogue_tables


@pytest.mark.parametrize(
    "worker", [catalogue_tables._WORKER, "raise SystemExit(1)"], ids=["working", "dying"]
)
def test_workers_make_the_same_tables(project, monkeypatch, worker):
    project.memories.import_lines("\n".join(json.dumps({"text": f"See shop/m{n}.py."}) for n in range(9)))

    def built():
        database = sqlite3.connect(":memory:")
        catalogue_tables.create(database, project.workspace.read())
        return [
            database.execute(f"SELECT * FROM {name}").fetchall() for name in ("entries", "places", "totals")
        ]

    alone = built()
    for name, value in {"_BATCH": 2, "_FILES_PER_WORKER": 2, "_WORKER": worker}.items():
        monkeypatch.setattr(catalogue_tables, name, value)
    monkeypatch.setattr(worker_pool, "cores", lambda: 2)
    assert built() == alone and len(alone[1]) == 9


def test_a_worker_answers_by_itself():
    """One that cannot start goes unnoticed otherwise, since its batch is then read in this process."""
    batches = [[("memory/a.md", b"Cards expire.")]]
    pool = worker_pool.Pool(catalogue_tables._WORKER)
    assert list(pool.map(pool.ask, batches, 1)) == list(map(catalogue_tables.rows_of, batches))
