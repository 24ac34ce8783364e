"""What search finds: the memories and passages in each file under `memory/`, `wiki/` or `inherited/`."""

from collections.abc import Sequence
from typing import ClassVar

from orchestrator.base.code_refs import Anchor
from orchestrator.base.models import Model
from orchestrator.memory import memory_file
from orchestrator.memory.memory_file import Memory
from orchestrator.store import memory_paths
from orchestrator.text import decoding
from orchestrator.text.prose_terms import characters, prose_terms
from orchestrator.text.redaction import redact

_DOCUMENTS = (
    memory_paths.PAGES,
    memory_paths.PAST,
    memory_paths.REPORTS,
    memory_paths.SYSTEM_STATE,
    memory_paths.PAST_SUMMARY,
)


class Passage(Model):
    """A part of a document or a wiki page, which is recalled by itself."""

    id: str
    path: str
    #: The slug of its heading.
    section: str
    text: str
    #: Its file's other names, from the front matter.
    tags: str = ""
    #: The slug of the decision that it belongs to, and its excerpt, which ends `text` and is not searched.
    decision: str = ""
    excerpt: str = ""
    #: The sources of its wiki page.
    evidence: tuple[str, ...] = ()

    # What a ranking asks of every entry. A passage is tied to code only by the paths in its text.
    kind: ClassVar[str] = "page"
    date: ClassVar[str] = ""
    is_standing: ClassVar[bool] = False
    anchors: ClassVar[tuple[Anchor, ...]] = ()
    mentions: ClassVar[tuple[Anchor, ...]] = ()
    about: ClassVar[tuple[Anchor, ...]] = ()

    @property
    def ref(self) -> str:
        return f"{self.path}#section={self.section}"

    @property
    def words_id(self) -> str:
        return memory_file.id_of(self.text)


Entry = Memory | Passage


def reaches(entry: Entry, audience: str) -> bool:
    return isinstance(entry, Passage) or entry.reaches(audience)


def is_withdrawn(entry: Entry) -> bool:
    return isinstance(entry, Memory) and entry.is_withdrawn


def of_file(path: str, data: bytes) -> Sequence[Entry]:
    """One entry for a memory, and one for each passage of a longer document.

    The result depends on nothing but the arguments. Raises `BadInput` if the file is malformed.
    """
    if memory_paths.is_memory(path):
        return [memory_file.parse(path, data)]
    if memory_paths.is_inherited_fact(path):
        # Its evidence and its code are the parent's, and mean nothing here.
        fact = memory_file.parse(path, data)
        return [fact.without_code().changed(kind=memory_file.FACT, evidence=(), pinned=False)]
    area, is_wiki = memory_paths.area(path), memory_paths.is_wiki(path)
    if not is_wiki and area not in _DOCUMENTS:
        return []
    from orchestrator.documents import document_file, wiki_page
    from orchestrator.memory import passage_entries

    if is_wiki:
        text = wiki_page.text_of(path, data)
        return passage_entries.entries(path, text, wiki_page.parse(path, text).evidence)
    # Archived debts are skipped: each is also a memory, and must not be found once that is forgotten.
    is_debts = area == memory_paths.PAST and path.endswith("/debts.md")
    if not document_file.is_document(path) or is_debts:
        return []
    if area == memory_paths.PAGES:
        # This raises for a document with no source, which keeps it out of search.
        document_file.parse(path, data)
    return passage_entries.entries(path, redact(decoding.decode(data, path, document_file.STORED_BYTES)))


def repos_of(entry: Entry) -> set[str]:
    """The repositories that an entry is scoped to, anchored in or copied from. Empty if project-wide."""
    folder = f"{memory_paths.PAGES}/repos/"
    if isinstance(entry, Passage):
        return {entry.path.removeprefix(folder).partition("/")[0]} if entry.path.startswith(folder) else set()
    return set(entry.repos) if entry.repos or entry.is_standing else {anchor.repo for anchor in entry.about}


#: Keys of front matter under which people and their note-taking tools give a text more names.
LABEL_KEYS = ("alias", "aliases", "tag", "tags", "keywords")

#: A first line that is longer than this is a paragraph, and only its start counts as a title.
_TITLE_TERMS = 24
_LABEL_CHARACTERS = 1000


def of_query(text: str) -> tuple[list[str], list[str]]:
    first_line, _, rest = text.lstrip().partition("\n")
    first = prose_terms(first_line)
    return first[:_TITLE_TERMS], first[_TITLE_TERMS:] + (prose_terms(rest) if rest else [])


def of_entry(entry: Entry) -> tuple[list[str], list[str]]:
    """An entry's title terms and body terms. Its aliases, tags and topic count as title terms."""
    if isinstance(entry, Passage):
        return of_text(entry.text.removesuffix(entry.excerpt), entry.tags)
    if not entry.extra:
        return of_text(entry.text, entry.topic)
    values = [value for key, value in entry.extra.items() if key.lower() in LABEL_KEYS]
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return of_text(
        entry.text, ", ".join(one for one in (entry.topic, *items) if one and isinstance(one, str))
    )


def of_text(text: str, labels: str = "") -> tuple[list[str], list[str]]:
    (title, body), labels = of_query(text), labels[:_LABEL_CHARACTERS]
    if labels:
        title += [term for term in dict.fromkeys(prose_terms(labels)) if term not in title]
    if single := characters(f"{labels} {text}"):
        held = {*title, *body}
        body += [character for character in single if character not in held]
    return title, body
