"""When a history is rewritten, what was derived from the old one must go: it may hold a removed secret."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from orchestrator.store import cache, disk
from orchestrator.store.objects import Objects


def tip_checked_for_rewrite(
    location: str, objects: Objects, read_tip: Callable[[], str | None]
) -> str | None:
    """The result of `read_tip`.

    If it is no fast-forward of the last tip seen, derived databases are deleted.
    """
    # The last tip is read first, so that another process cannot have noted a later one.
    last, note = "", None
    with suppress(OSError):
        note = cache.derived_folder(location) / "tip"
        last = note.read_text("ascii", "replace")
    tip = read_tip()
    if note and tip and tip != last:
        with suppress(OSError):
            if not objects.descends(tip, last):
                _empty_folders(note.parent)
            disk.write_atomically(note, tip.encode())
    return tip


def _empty_folders(derived: Path) -> None:
    """The folders and locks stay, since a reader may be about to list or take one.

    The files beside the folders hold only vectors, which are slow to make and have no text.
    """
    for file in derived.glob("*/**/*"):
        if file.suffix != ".lock" and not file.is_dir():
            file.unlink(missing_ok=True)
