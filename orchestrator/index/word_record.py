"""A file's words record: one line that holds what ranking needs of its text.

    LENGTH;PATH;NAMES;STRINGS;1 term term,2 term;PASSAGE,PASSAGE

`LENGTH` is the number of terms in the file. `PATH`, `NAMES` and `STRINGS` are the terms of its path, of its
symbols' names and of its string literals. Then come all its terms, grouped by how often each occurs. Last are
the terms of each passage: one for each of `File.symbols`, and one for the rest of the file. Only a source
file has strings and passages.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from orchestrator.base.patterns import regex
from orchestrator.index.model import File
from orchestrator.text.terms import distinct_terms, term_counts, terms

#: Words past this many characters are left out: such a file is data, not prose or code.
_LONGEST_TEXT = 1_000_000
#: A count is rounded down to one of these, so that most edits leave the record's groups as they are.
_COUNTS = (1, 2, 3, 5, 8, 16, 40)
_ROUNDED = {count: max(step for step in _COUNTS if step <= count) for count in range(1, _COUNTS[-1])}
#: Comments come first, so that an apostrophe in one opens no string. No branch scans the same text twice.
_STRING = regex(
    # Each branch starts with a plain character, so the search skips to the next of those.
    r'"(?:""(?:[^"]++|"(?!""))*+(?:""")?|([^"\n]*+)")'
    r"|'([^'\n]*+)'"
    r"|/(?:\*[\s*](?:[^*]++|\*(?!/))*+(?:\*/)?|/.*)|#[ #].*"
)


class Words(NamedTuple):
    """A decoded record."""

    length: int
    path: list[str]
    names: list[str]
    strings: list[str]
    #: The terms of the text, grouped by roughly how often each occurs.
    groups: list[tuple[int, list[str]]]
    #: Still encoded, since few are ever read. See `decode_passages`.
    passages: str


def encode(file: File, text: str) -> str:
    """The record of a file whose redacted text is `text`. It holds no tab or line break."""
    text = text[:_LONGEST_TEXT]
    is_source = file.role == "source"
    passages = [terms(passage) for passage in _passages(file, text)] if is_source else []
    counts = Counter(chain.from_iterable(passages)) if passages else term_counts(text)
    groups = defaultdict(list)
    for term, count in counts.items():
        groups[_ROUNDED.get(count, _COUNTS[-1])].append(term)
    sections = (
        str(sum(counts.values())),
        _listed(distinct_terms(file.path)),
        _listed(distinct_terms(" ".join([symbol.name for symbol in file.symbols]))),
        _listed(distinct_terms(" ".join(chain.from_iterable(_STRING.findall(text))))) if is_source else "",
        ",".join(f"{count} {_listed(groups[count])}" for count in sorted(groups)),
        ",".join([_listed(set(passage)) for passage in passages]),
    )
    return ";".join(sections)


def _listed(found: Iterable[str]) -> str:
    return " ".join(sorted(found))


def _passages(file: File, text: str) -> Iterator[str]:
    """The text of each definition, without the definitions inside it, and last the text outside them all."""
    lines = text.split("\n")
    owners = [len(file.symbols)] * len(lines)
    largest_first = sorted(enumerate(file.symbols), key=lambda item: item[1].start - item[1].end)
    for position, symbol in largest_first:
        span = slice(symbol.start - 1, symbol.end)
        owners[span] = [position] * len(owners[span])
    owned: list[list[str]] = [[] for _ in range(len(file.symbols) + 1)]
    for owner, line in zip(owners, lines, strict=True):
        owned[owner].append(line)
    return map("\n".join, owned)


def decode(record: str) -> Words:
    """Raises ValueError for a line that is no record."""
    length, path, names, strings, text, passages = record.split(";")
    groups = (group.split(" ") for group in text.split(",") if group)
    counted = [(int(group[0]), group[1:]) for group in groups]
    if not 0 <= int(length) <= 2**31 or any(count not in _COUNTS for count, _ in counted):
        raise ValueError("a number is out of range")
    return Words(int(length), path.split(), names.split(), strings.split(), counted, passages)


def decode_passages(passages: str) -> list[str]:
    """Each passage's terms, with spaces between. Keeping them all split would take megabytes."""
    return passages.split(",")
