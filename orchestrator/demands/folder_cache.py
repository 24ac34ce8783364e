"""What was read from every demand's folder, kept by the folder's Git id.

Nearly all of a large project's demands have ended and never change, so only the others are read again.
"""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import Any, Generic, TypeVar

from orchestrator.demands import ids
from orchestrator.store import cache, databases
from orchestrator.store.snapshot import Snapshot
from orchestrator.version import __version__

T = TypeVar("T")

#: To read fewer folders than this is quicker than to open or write the cache.
WORTH_CACHING = 30


class FolderCache(Generic[T]):
    """`read` gives plain JSON values, from the demand's folder alone. Change `name` when it gives others.

    A demand for which it gives None is left out. `revive` makes the result that callers share.
    """

    def __init__(self, name: str, read: Callable[[Snapshot, str], Any], revive: Callable[[Any], T]) -> None:
        self._name, self._read, self._revive = name, read, revive
        #: By location, the last folders that were asked for, and their results.
        self._last: dict[str, tuple[dict[str, str], dict[str, T]]] = {}

    def of(self, snapshot: Snapshot) -> dict[str, T]:
        """By the demand's id, in the order of the ids."""
        folders = dict(snapshot.folders(ids.FOLDER))
        known, results = self._last.get(snapshot.location, ({}, {}))
        changed = [name for name, oid in folders.items() if known.get(name) != oid]
        if len(changed) < WORTH_CACHING:
            values = {name: self._value(snapshot, name) for name in changed}
        else:
            values = self._through_disk(snapshot, folders)
        results = {name: one for name, one in results.items() if name in folders and name not in values}
        results |= {name: self._revive(value) for name, value in values.items() if value is not None}
        if len(folders) >= WORTH_CACHING:
            self._last[snapshot.location] = folders, results
        return {name: results[name] for name in sorted(results)}

    def _value(self, snapshot: Snapshot, name: str) -> Any:
        return self._read(snapshot, name) if ids.is_stored_id(name) else None

    def _through_disk(self, snapshot: Snapshot, folders: dict[str, str]) -> dict[str, Any]:
        place = cache.derived_folder(snapshot.location) / f"demands-{self._name}-{__version__}"
        known, values = {}, {}
        if earlier := next(
            filter(None, (databases.open_stored(place, key) for key in databases.keys(place))), None
        ):
            with closing(earlier):
                known, values = json.loads(earlier.execute("SELECT json FROM folders").fetchone()[0])
        fresh = {name: self._value(snapshot, name) for name, oid in folders.items() if known.get(name) != oid}
        values = {name: fresh[name] if name in fresh else values[name] for name in folders}
        if len(fresh) >= WORTH_CACHING:
            with closing(sqlite3.connect(":memory:")) as database:
                database.execute("CREATE TABLE folders AS SELECT ? AS json", [json.dumps([folders, values])])
                databases.store(place, snapshot.oid(ids.FOLDER) or "", database, snapshot)
        return values
