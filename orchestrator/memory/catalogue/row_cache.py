"""An in-process cache of catalogue rows, so that a server decodes each row once for each commit.

A stored database never changes, and its file's name holds its checksum, so nothing needs invalidating.
"""

import sqlite3
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import lru_cache
from typing import Any, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_DATABASES = 8
#: The cache of one kind of value is emptied when it grows past this.
_MOST_KEPT = 20_000


class RowCache:
    """Threads share it with no lock: at worst two of them read the same row. Values must not be changed."""

    def __init__(self) -> None:
        self._kinds: dict[str, dict[Any, Any]] = {}

    def get(
        self, kind: str, keys: Collection[K], read: Callable[[list[K]], Iterable[tuple[K, V]]]
    ) -> dict[K, V]:
        """The value of each key that has one. `read` is called with the keys that are not cached."""
        kept = self._kinds.get(kind)
        if kept is None or len(kept) > _MOST_KEPT:
            kept = self._kinds[kind] = {}
        if missing := [key for key in keys if key not in kept]:
            kept.update(read(missing))
        return {key: kept[key] for key in keys if key in kept}


def of(database: sqlite3.Connection) -> RowCache:
    _, _, file = database.execute("PRAGMA database_list").fetchone()
    return _of_file(file) if file else RowCache()


@lru_cache(maxsize=_DATABASES)
def _of_file(file: str) -> RowCache:
    return RowCache()
