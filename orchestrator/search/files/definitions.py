"""Which definitions in the best files the ticket names or describes.

Here a passage is the text of one definition, or the rest of its file. A term's worth is its weight in the
ticket times its rarity.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from math import fsum
from typing import NamedTuple

from orchestrator.base.patterns import regex
from orchestrator.index.imports import Place
from orchestrator.index.model import File, Symbol
from orchestrator.search.bm25 import Field
from orchestrator.search.files.corpus import Corpus
from orchestrator.search.files.ticket import Ticket
from orchestrator.text.terms import terms

#: These repeat a name that is defined elsewhere.
_NOT_DEFINING = ("impl", "module", "extension")
#: A term in a definition's name counts like this many in its body.
_NAME_COUNT = 4
#: A passage of this many terms gets half the credit for holding the title's terms.
_LONG = 1500
_SYMBOLS_SHOWN = 8
#: A definition is shown if it matches at least this well, where the best passage of any file is 1.
_RELEVANT = 0.45
_RUST_TESTS = regex(r"(?:^|\.)(?:tests?|\w+_tests?)(?:\.|$)")


class Definitions(NamedTuple):
    """How one file's definitions match the ticket."""

    #: The score of its best passage, as a share of the best in any file.
    passage: float
    #: The worth of the symbol whose qualified name the ticket's words cover best.
    symbol: float
    #: The most that one passage holds of the title's terms, by their worth.
    title: float
    #: The worth of each name that the file defines and the ticket mentions.
    named: dict[str, float]
    #: For each symbol, and last for the rest of the file: the value whose maximum is `passage`, the value
    #: whose maximum is `symbol`, and the terms, with spaces between.
    matches: list[float]
    covered: list[float]
    bodies: list[str]


def examine(
    corpus: Corpus, places: Sequence[Place], ticket: Ticket, worth: Mapping[str, float]
) -> dict[Place, Definitions]:
    """Scores passages by the rarity of terms within these files alone, to separate close candidates."""
    wanted = frozenset(ticket.weights)
    in_title = wanted.intersection(terms(ticket.title))
    field = Field()
    titles = dict.fromkeys(places, 0.0)
    covered: dict[Place, list[float]] = {place: [] for place in places}
    bodies: dict[Place, list[str]] = {place: [] for place in places}
    for place in places:
        for name, passage in corpus.passages(place):
            body, name_terms = passage.split(), name.split()
            in_name = wanted.intersection(name_terms)
            value = fsum(map(worth.__getitem__, in_name)) * len(in_name) / len(name_terms) if in_name else 0.0
            covered[place].append(value)
            bodies[place].append(passage)
            in_body = wanted.intersection(body)
            field.add(len(body), [(_NAME_COUNT, in_name), (1, in_body - in_name if in_name else in_body)])
            if shared := in_title & in_body:
                titles[place] = max(
                    titles[place], fsum(map(worth.__getitem__, shared)) / (1 + len(body) / _LONG)
                )
    local_worth = field.worth(ticket.weights)
    scores = iter(field.scores(local_worth, length_effect=0.5))
    named = _named(corpus, places, ticket)
    passages = {place: list(islice(scores, len(corpus.file(place).symbols) + 1)) for place in places}
    # Scores are scaled by at least the worth of the best term, so that the best of poor matches stays low.
    best = max([*map(max, passages.values()), *local_worth.values()], default=1.0)
    found = {}
    for place, own in passages.items():
        matches = [score / best for score in own]
        found[place] = Definitions(
            max(matches),
            max(covered[place]),
            titles[place],
            named[place],
            matches,
            covered[place],
            bodies[place],
        )
    return found


def relevant(file: File, found: Definitions) -> tuple[str, ...]:
    """The qualified names of the definitions that bear on the ticket, best first."""
    relevance = [
        (passage + min(found.named.get(short_name(symbol), 0.0), 0.5), symbol.name)
        for symbol, passage in zip(file.symbols, found.matches, strict=False)
        if not is_inline_test(file, symbol)
    ]
    relevance.sort(key=lambda pair: -pair[0])
    least = max(_RELEVANT, relevance[0][0] / 2) if relevance else _RELEVANT
    return tuple(islice(dict.fromkeys(name for value, name in relevance if value >= least), _SYMBOLS_SHOWN))


def is_inline_test(file: File, symbol: Symbol) -> bool:
    """Whether it is a source file's module of tests, or a test or helper in one."""
    if file.language != "rust" or file.role != "source":
        return False
    return bool(
        _RUST_TESTS.search(symbol.name if symbol.kind == "module" else symbol.name.rpartition(".")[0])
    )


def short_name(symbol: Symbol) -> str:
    return symbol.name.rpartition(".")[2]


def _named(corpus: Corpus, places: Sequence[Place], ticket: Ticket) -> dict[Place, dict[str, float]]:
    defined = {
        place: ticket.names.keys()
        & {short_name(symbol) for symbol in corpus.file(place).symbols if symbol.kind not in _NOT_DEFINING}
        for place in places
    }
    definers = Counter(name for names in defined.values() for name in names)
    values = {
        name: ticket.names[name] * corpus.fields["text"].rarity(whole[0]) / count**0.7
        for name, count in definers.items()
        if (whole := terms(name)) and whole[0] in ticket.weights
    }
    return {
        place: {name: values[name] for name in sorted(names) if values.get(name)}
        for place, names in defined.items()
    }
