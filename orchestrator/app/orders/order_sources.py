"""Resolve the sources that were named for an order to stored records."""

from orchestrator.app.orders import order_items
from orchestrator.errors import BadInput, NotFound
from orchestrator.memory import lookup, memory_paths
from orchestrator.memory.pages import page_file
from orchestrator.store.snapshot import Snapshot
from orchestrator.text.display import one_line


def resolve(snapshot: Snapshot, given: str) -> str:
    """The reference of a record or a folder. Documents may also be named as they were to `ingest`."""
    path, mark, slug = given.strip().removeprefix("./").rstrip("/").partition("#section=")
    if memory := lookup.find(snapshot, path):
        return memory.ref
    meanings = [path] if path and snapshot.oid(path) else _ingested_as(snapshot, path)
    if len(meanings) > 1:
        raise BadInput(f"'{one_line(given, 200)}' could be {' or '.join(meanings[:5])}. Name one.")
    if not (meanings and expanded(snapshot, meanings[0] + mark + slug)):
        raise NotFound(
            f"The knowledge has no document, page, rule or memory '{one_line(given, 200)}'. "
            "Bring documents in with `ingest` first. `show memory/pages` lists them."
        )
    return meanings[0] + mark + slug


def _ingested_as(snapshot: Snapshot, given: str) -> list[str]:
    """The ingested pages and folders whose path ends with `given`, or is itself a suffix of `given`."""
    known: set[tuple[str, ...]] = set()
    for entry in snapshot.walk(memory_paths.PAGES):
        parts = tuple(entry.path.split("/"))
        known.update(parts[:end] for end in range(4, len(parts) + 1))
    spellings = [tuple(one.replace(":", "/").split("/")) for one in (given, page_file.page_path(given))]

    def fits(stored: tuple[str, ...], wanted: tuple[str, ...]) -> bool:
        # `stored[3]` is the repository or folder name given at ingestion. A checkout on disk may have
        # another.
        inside = stored[4:] or stored[3:]
        return stored[3:][-len(wanted) :] == wanted or wanted[-len(inside) :] == inside

    found = [stored for stored in known if any(fits(stored, wanted) for wanted in spellings)]
    exact = [stored for stored in found if stored[3:] in spellings]
    return sorted(map("/".join, exact or found))


def expanded(snapshot: Snapshot, source: str) -> list[str]:
    if "#section=" in source:
        return [source] if order_items.text_of(snapshot, source)[0] else []
    if memory := lookup.find(snapshot, source):
        return [] if memory.is_withdrawn else [source]
    paths = [source] if snapshot.read(source) is not None else sorted(e.path for e in snapshot.walk(source))
    return [
        path
        for path in paths
        if page_file.is_document(path)
        and not path.startswith(("index/", "demand/"))
        and order_items.kind_of_ref(path) != "memory"
    ]
