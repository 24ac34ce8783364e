"""Where things are under `memory/`, and the wiki beside it."""

import hashlib

from orchestrator.base.patterns import regex
from orchestrator.store import inherited

FOLDER = "memory"
#: Each demand's folder in here has a `FOLDER` of its own.
DEMANDS = "demand"
#: Memories that commands wrote, each at a path that follows from its id.
BY_ID = "memory/by-id"
CLOSED_DEMANDS = "memory/demands"
PAGES = "memory/pages"
PAST = "memory/past"
REPORTS = "memory/reports"
SYSTEM_STATE = "memory/system-state.md"
PAST_SUMMARY = "memory/past-summary.md"
WIKI = "wiki"
#: In the folder of a parent.
INHERITED_FACTS = "facts"

_NOT_MEMORIES = {CLOSED_DEMANDS, PAGES, PAST, REPORTS, SYSTEM_STATE, PAST_SUMMARY, "memory/README.md"}
_OWN = regex(rf"{DEMANDS}/[^/]+/{FOLDER}/[0-9a-f]{{8,}}\.md")


def path_of_ref(ref: str) -> str:
    """A reference is a memory's id, or else a path already."""
    return ref if "/" in ref else memory_path(ref)


def memory_path(memory_id: str) -> str:
    return f"{BY_ID}/{memory_id[:2]}/{memory_id}.md"


def alias_path(words_id: str) -> str:
    """The alias file of a text's id. It holds the id of the memory that was reworded to that text."""
    return f"{BY_ID}/{words_id[:2]}/{words_id}.alias"


def own_folder(demand_id: str) -> str:
    """Where a demand keeps its memories until it closes."""
    return f"{DEMANDS}/{demand_id}/{FOLDER}"


def own_path(demand_id: str, memory_id: str) -> str:
    return f"{own_folder(demand_id)}/{memory_id}.md"


def closed_demand_path(demand_id: str) -> str:
    shard = hashlib.sha256(demand_id.casefold().encode()).hexdigest()[:2]
    return f"{CLOSED_DEMANDS}/{shard}/{demand_id}.md"


def area(path: str) -> str:
    """The file or folder directly under `memory/` that holds `path`, to compare with the names above."""
    return "/".join(path.split("/", 2)[:2])


def may_hold_memories(path: str) -> bool:
    return path.startswith(f"{FOLDER}/") and area(path) not in _NOT_MEMORIES


def is_memory(path: str) -> bool:
    """Whether the file at `path` is one of the project's memories."""
    return may_hold_memories(path) and path.lower().endswith(".md")


def is_own(path: str) -> bool:
    """Whether the file at `path` is a demand's own memory. Other files in that folder are findings."""
    return _OWN.fullmatch(path) is not None


def is_wiki(path: str) -> bool:
    """Whether the file at `path` is a page of the wiki."""
    lowered = path.lower()
    return path.startswith(f"{WIKI}/") and lowered.endswith(".md") and lowered != f"{WIKI}/readme.md"


def is_inherited_fact(path: str) -> bool:
    is_fact = inherited.original(path).startswith(f"{INHERITED_FACTS}/") and path.endswith(".md")
    return is_fact and bool(inherited.parent_of(path))
