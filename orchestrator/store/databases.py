"""SQLite databases in the cache that never change once written.

A file's name holds its key and its checksum. So readers need no lock, a killed writer leaves nothing that
a reader would open, and damage of any kind is seen before the first query.
"""

import os
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.store import disk

if TYPE_CHECKING:
    from orchestrator.store.snapshot import Snapshot

#: Enough for the newest commit and a few older ones that are being read.
_KEPT = 4
_ABANDONED_SECONDS = 3600


class Stored(NamedTuple):
    """A file that has passed its checksum. It compares unequal to a later file of the same name."""

    file: Path
    size: int
    inode: int
    changed: int

    def connect(self, options: str = "mode=ro&immutable=1") -> sqlite3.Connection:
        # Threads can share a connection only if it does not hand them the same prepared statement.
        return sqlite3.connect(
            f"{self.file.as_uri()}?{options}", uri=True, check_same_thread=False, cached_statements=0
        )

    def private_copy(self) -> sqlite3.Connection:
        """A connection that can change the database for itself alone, at a cost that follows the changes.

        It is in a transaction, so SQLite keeps the changed pages in memory. Never commit it, nor run a
        script on it, which commits.
        """
        database = self.connect("mode=rw&nolock=1")
        database.executescript("PRAGMA journal_mode = MEMORY; PRAGMA cache_spill = OFF; BEGIN")
        return database


def find(folder: Path, key: str) -> Stored | None:
    """None if the database for `key` is missing or fails its checksum."""
    for file in folder.glob(f"{key}-*.db"):
        # Another process may delete it at any moment until it is open.
        with suppress(OSError):
            status = file.stat()
            if _is_sound(stored := Stored(file, status.st_size, status.st_ino, status.st_ctime_ns)):
                return stored
            file.unlink()
    return None


def open_stored(folder: Path, key: str) -> sqlite3.Connection | None:
    """The database for `key`, read-only, if `find` finds it."""
    with suppress(sqlite3.OperationalError):
        return stored.connect() if (stored := find(folder, key)) else None
    return None


def keys(folder: Path) -> list[str]:
    """The keys that are stored, last written first."""
    return [file.name.partition("-")[0] for file in _newest_first(folder)]


def store(folder: Path, key: str, database: sqlite3.Connection, source: "Snapshot | None" = None) -> None:
    """Commit `database`, and copy it to a file. A full or read-only disk only costs time.

    `source` is what it was made from. It can be left out if `key` is the id of that commit's root tree.
    """
    # The file hook only reads, and must not wait for this import.
    from orchestrator.store.cache import may_keep

    database.commit()
    temporary = folder / f".{os.urandom(6).hex()}.tmp"
    with suppress(OSError, sqlite3.OperationalError):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(temporary)) as copy:
                # A rewrite that is seen after this deletes the temporary file.
                if not may_keep(folder, source or key):
                    return
                # The checksum tells if it did not all reach the disk.
                copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
                database.backup(copy)
            temporary.replace(folder / f"{key}-{_checksum(temporary)}.db")
        finally:
            temporary.unlink(missing_ok=True)
    for old in _newest_first(folder)[_KEPT:]:
        with suppress(OSError):
            old.unlink()
    for leftover in folder.glob(".*.tmp"):
        with suppress(OSError):
            if time.time() - leftover.stat().st_mtime > _ABANDONED_SECONDS:
                leftover.unlink()


@contextmanager
def building(folder: Path) -> Iterator[None]:
    """Keep readers from building the same database at once. Where nothing can be written, each builds it."""
    with ExitStack() as stack:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(disk.locked(folder / "build.lock"))
        yield


def _newest_first(folder: Path) -> list[Path]:
    written = {}
    for file in folder.glob("*.db"):
        with suppress(OSError):
            written[file] = file.stat().st_mtime_ns
    return sorted(written, key=written.__getitem__, reverse=True)


@lru_cache(maxsize=1024)
def _is_sound(stored: Stored) -> bool:
    """A long-lived process checks each file once."""
    return stored.file.stem.endswith(f"-{_checksum(stored.file)}")


def _checksum(file: Path) -> str:
    checksum = 0
    with file.open("rb", buffering=0) as stream:
        while block := stream.read(1 << 18):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
