"""The cache folder: its location, the temporary folder that replaces an unusable one, and eviction."""

import errno
import hashlib
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from orchestrator.base import limits
from orchestrator.store import disk
from orchestrator.store.objects import Damaged, Objects
from orchestrator.store.snapshot import Snapshot
from orchestrator.text.redaction import without_credentials

log = logging.getLogger(__name__)

#: Clones of knowledge repositories, clones of source repositories, and databases made from knowledge.
Kind = Literal["knowledge", "sources", "derived"]

_LEAST_FREE_BYTES = 16 * limits.MIB
_HOUR, _DAY = 3600, 86400
_DIGITS = 32
_NAME = "[0-9a-f]" * _DIGITS
_ENTRIES = [f"{kind}/{_NAME}" for kind in ("knowledge", "sources", "derived")]
#: Release 1.1 and earlier hashed a URL with its credential, so nothing tells whose history such an entry has.
_UNTRACEABLE = "[0-9a-f]" * 24
#: It exists once history was rewritten, and has a line with the tree and the commit of each tip seen since.
_SINCE_REWRITE = "since-rewrite"


def root() -> Path:
    """The folder that was asked for, whether or not it can be used."""
    try:
        return disk.cache_folder()
    except RuntimeError:
        # A container's user often has no home.
        return _temporary()


def place(kind: Kind, location: str) -> Path:
    """The path of the cache entry for `location`, which is marked as used.

    Every credential gets the same entry, so that a rotated one leaves no copy that misses a purge.
    """
    parent = _usable(root() / kind)
    entry = parent / hashlib.sha256(os.fsencode(without_credentials(location))).hexdigest()[:_DIGITS]
    # People delete the cache under a running server.
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    touch(entry)
    _trim_daily(parent.parent)
    return entry


def derived_folder(location: str) -> Path:
    """A folder for what is derived from a knowledge repository. It can vanish at any time."""
    folder = place("derived", location)
    folder.mkdir(exist_ok=True)
    return folder


def touch(entry: Path) -> None:
    """Mark an entry as recently used, which delays its eviction."""
    with suppress(OSError):
        os.utime(entry)


@cache
def _usable(folder: Path) -> Path:
    with suppress(OSError):
        for entry in folder.parent.glob(f"*/{_UNTRACEABLE}"):
            if entry.parent.name in get_args(Kind):
                _evict(entry)
    try:
        return _tried(folder)
    except OSError as error:
        return instead_of(folder, error.strerror) or folder


def instead_of(folder: Path, cause: str | None) -> Path | None:
    """A temporary replacement for `folder`, which holds one `Kind`. None if there is no usable one."""
    with suppress(OSError):
        if (instead := _tried(_temporary() / folder.name)) != folder:
            log.warning(
                f"The cache at {folder.parent} cannot be used ({cause}), so a temporary one is, "
                "which is slower. Set ORCHESTRATOR_CACHE to a folder that can be written."
            )
            return instead
    return None


def _tried(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
        probe.write(b"\0")
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return folder


@cache
def _temporary() -> Path:
    import atexit

    folder = tempfile.mkdtemp(prefix="orchestrator-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _trim_daily(top: Path) -> None:
    stamp = top / "trimmed"
    with suppress(OSError):
        if not stamp.exists() or _age(stamp) > _DAY:
            stamp.touch()
            _trim(top)


def _trim(top: Path) -> None:
    """Evict expired entries, and then the least recently used until the rest fit the size limit."""
    oldest = limits.CACHE_DAYS * _DAY
    # Databases of earlier versions and of removed repositories pile up inside entries that are still in use.
    for database in top.glob(f"derived/{_NAME}/*/**/*.db"):
        if _age(database) > oldest:
            database.unlink(missing_ok=True)
    size = 0
    for entry in sorted((entry for pattern in _ENTRIES for entry in top.glob(pattern)), key=_age):
        size += _size(entry)
        if _age(entry) > (_HOUR if size > limits.CACHE_BYTES else oldest):
            _evict(entry)


def _evict(entry: Path) -> None:
    shutil.rmtree(entry, ignore_errors=True)
    for lock in entry.parent.glob(f"{entry.name}.*"):
        lock.unlink(missing_ok=True)


def _age(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return 0


def _size(folder: Path) -> int:
    size = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            size += 0 if file.is_dir() else file.lstat().st_size
    return size


def tip_checked_for_rewrite(
    location: str, objects: Objects, read_tip: Callable[[], str | None]
) -> str | None:
    """The result of `read_tip`.

    If it is no fast-forward of the last tip seen, derived databases are deleted: they may hold a secret
    that a rewrite removed.
    """
    # The last tip is read first, so that another process cannot have noted a later one.
    last, note = "", None
    with suppress(OSError):
        note = derived_folder(location) / "tip"
        last = note.read_text("ascii", "replace")
    tip = read_tip()
    if note and tip and tip != last:
        is_new_history, tips = not objects.descends(tip, last), note.with_name(_SINCE_REWRITE)
        # This comes first, so that nothing of the old history is stored behind the deletion.
        if (last and is_new_history) or os.access(tips, os.F_OK):
            with suppress(OSError, Damaged), tips.open("w" if is_new_history else "a") as file:
                file.write(f"{objects.tree_of(tip)} {tip}\n")
        with suppress(OSError):
            if is_new_history:
                _empty_folders(note.parent)
            disk.write_atomically(note, tip.encode())
    return tip


def may_keep(folder: Path, source: Snapshot | str) -> bool:
    """Whether what was made from a snapshot, or from the root tree with this id, may be stored in `folder`.

    After a rewrite, the source must be known to be of the new history. A slow reader or an old sandbox
    would otherwise bring back the secret that was removed.
    """
    derived = next((one for one in folder.parents if one.parent.name == "derived"), folder)
    try:
        known = (derived / _SINCE_REWRITE).read_text("ascii", "replace").split()
    except FileNotFoundError:
        return True
    if isinstance(source, str):
        return source in known
    return source.commit in known or any(
        Objects(source.git_dir).descends(tip, source.commit) for tip in known[-1:]
    )


def _empty_folders(derived: Path) -> None:
    """The folders and locks stay, since a reader may be about to list or take one.

    The files beside the folders hold only vectors, which are slow to make and have no text.
    """
    for file in derived.glob("*/**/*"):
        if file.suffix != ".lock" and not file.is_dir():
            file.unlink(missing_ok=True)
