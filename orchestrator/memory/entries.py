"""The catalogue entries that each file under `memory/`, `wiki/` or `inherited/` produces."""

from orchestrator.memory import closed_demands, memory_file, memory_paths
from orchestrator.memory.memory_file import Memory
from orchestrator.text import decoding
from orchestrator.text.redaction import redact

_DOCUMENTS = (
    memory_paths.PAGES,
    memory_paths.PAST,
    memory_paths.REPORTS,
    memory_paths.SYSTEM_STATE,
    memory_paths.PAST_SUMMARY,
)


def of_file(path: str, data: bytes) -> list[Memory]:
    """One entry for a memory, and one for each passage of a longer document.

    The result depends on nothing but the arguments. Raises `BadInput` if the file is malformed.
    """
    if memory_paths.is_memory(path):
        return [memory_file.parse(path, data)]
    if memory_paths.is_inherited_fact(path):
        # Its evidence and its code are the parent's, and mean nothing here.
        fact = memory_file.parse(path, data)
        return [fact.changed(kind=memory_file.FACT, evidence=(), anchors=(), mentions=(), pinned=False)]
    if memory_paths.is_wiki(path):
        return _of_wiki_page(path, data)
    if memory_paths.area(path) == memory_paths.CLOSED_DEMANDS and path.endswith(".md"):
        return [closed_demands.entry(path, data)]
    return _of_document(path, data) if memory_paths.area(path) in _DOCUMENTS else []


def _of_wiki_page(path: str, data: bytes) -> list[Memory]:
    from orchestrator.memory.pages import recalled
    from orchestrator.memory.wiki import wiki_page

    text = wiki_page.text_of(path, data)
    cited = wiki_page.parse(path, text).cited
    return [entry.changed(evidence=cited) for entry in recalled.entries(path, text)]


def _of_document(path: str, data: bytes) -> list[Memory]:
    from orchestrator.memory.pages import page_file, recalled

    # Archived debts are skipped: each is also a memory, and must not be found once that is forgotten.
    if not page_file.is_document(path) or (
        memory_paths.area(path) == memory_paths.PAST and path.endswith("/debts.md")
    ):
        return []
    if memory_paths.area(path) == memory_paths.PAGES:
        # This raises for a page with no source, which keeps the page out of search.
        page_file.parse(path, data)
    return recalled.entries(path, redact(decoding.decode(data, path, page_file.STORED_BYTES)))


def repos_of(entry: Memory) -> set[str]:
    """The repositories that an entry is scoped to, anchored in or copied from. Empty if project-wide."""
    folder = f"{memory_paths.PAGES}/repos/"
    if entry.path.startswith(folder):
        return {entry.path.removeprefix(folder).partition("/")[0]}
    return set(entry.repos) if entry.repos or entry.is_standing else {anchor.repo for anchor in entry.about}
