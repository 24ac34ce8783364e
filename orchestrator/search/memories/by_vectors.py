"""Rank by meaning. Vectors are cached by content, so each text is embedded once."""

import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from orchestrator.memory.catalogue.queries import Catalogue
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.revision import Revision
from orchestrator.progress import Progress
from orchestrator.search.memories import embedding
from orchestrator.store import disk

#: Every text has a nearest neighbour. Below this cosine it is about something else.
_LEAST_SIMILARITY = 0.2
#: Work is saved this often, so that an interrupted first search is not wasted.
_BATCH = 200


class VectorRetriever:
    name = "vectors"

    def __init__(self, revision: Revision, progress: Progress) -> None:
        self._cache = revision.cache
        self._progress = progress

    def rank(self, projection: Catalogue, own: Sequence[Memory], text: str, limit: int) -> list[Memory]:
        model = embedding.load()
        import numpy as np

        numbers = projection.wordings()
        mine = {memory.words_id: memory for memory in own}
        keys = sorted(numbers.keys() | mine.keys())
        if not keys:
            return []

        def memory(key: str) -> Memory:
            return mine.get(key) or projection.numbered([numbers[key]])[numbers[key]]

        file = self._cache / f"vectors-{model.key}.db"
        with disk.locked(file.with_suffix(".lock")):
            vectors = _cached(file)
            missing = [key for key in keys if key not in vectors]
            if missing:
                with self._progress("Embedding memories", len(missing)) as advance:
                    for start in range(0, len(missing), _BATCH):
                        batch = {
                            key: model.embed(memory(key).text) for key in missing[start : start + _BATCH]
                        }
                        _save(file, batch)
                        vectors |= batch
                        advance(len(batch))
        matrix = np.frombuffer(b"".join(vectors[key] for key in keys), np.float32).reshape(len(keys), -1)
        similarities = (matrix @ np.frombuffer(model.embed(text), np.float32)).round(4)
        nearest = np.argsort(-similarities, kind="stable")[:limit]
        return [memory(keys[at]) for at in nearest if similarities[at] >= _LEAST_SIMILARITY]


def _cached(file: Path) -> dict[str, bytes]:
    """A file with any damage is thrown away."""
    with suppress(sqlite3.Error, TypeError, AttributeError):
        with closing(sqlite3.connect(file)) as database:
            rows = database.execute("SELECT key, vector, checksum FROM vectors").fetchall()
        if all(_checksum(key, vector) == checksum for key, vector, checksum in rows):
            return {key: vector for key, vector, _ in rows}
    file.unlink(missing_ok=True)
    return {}


def _save(file: Path, vectors: dict[str, bytes]) -> None:
    rows = [(key, vector, _checksum(key, vector)) for key, vector in vectors.items()]
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT, vector BLOB, checksum INTEGER)")
        database.executemany("INSERT INTO vectors VALUES (?, ?, ?)", rows)


def _checksum(key: str, vector: bytes) -> int:
    return zlib.crc32(vector, zlib.crc32(key.encode()))
