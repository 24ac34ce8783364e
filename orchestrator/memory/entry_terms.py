"""The search terms of an entry or a query, split into title terms and body terms."""

from orchestrator.memory.memory_file import Memory
from orchestrator.text.prose_terms import characters, prose_terms

#: Keys of front matter under which people and their note-taking tools give a text more names.
LABEL_KEYS = ("alias", "aliases", "tag", "tags", "keywords")
#: Keys of a passage's `extra`: the slug of the decision that the passage belongs to, and the excerpt of that
#: decision which is appended to its text. The excerpt is not searched.
DECISION, REPEATED = "decision", "repeated"

#: A first line that is longer than this is a paragraph, and only its start counts as a title.
_TITLE_TERMS = 24
_LABEL_CHARACTERS = 1000


def of_query(text: str) -> tuple[list[str], list[str]]:
    first_line, _, rest = text.lstrip().partition("\n")
    first = prose_terms(first_line)
    return first[:_TITLE_TERMS], first[_TITLE_TERMS:] + prose_terms(rest)


def of_entry(entry: Memory) -> tuple[list[str], list[str]]:
    """An entry's aliases, tags and topic count as title terms."""
    text = entry.text.removesuffix(entry.extra.get(REPEATED, "")) if entry.section else entry.text
    title, body = of_query(text)
    if labels := _labels(entry):
        title += [term for term in dict.fromkeys(prose_terms(labels)) if term not in title]
    if single := characters(f"{labels} {text}"):
        held = {*title, *body}
        body += [character for character in single if character not in held]
    return title, body


def _labels(entry: Memory) -> str:
    values = [value for key, value in entry.extra.items() if key.lower() in LABEL_KEYS]
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return ", ".join(item for item in (entry.topic, *items) if item and isinstance(item, str))[
        :_LABEL_CHARACTERS
    ]
