"""The definitions to read first in the best files: functions, methods and short declarations."""

import heapq
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import fsum, log, sqrt
from typing import NamedTuple

from orchestrator.base.patterns import regex
from orchestrator.index.imports import Place
from orchestrator.index.model import Symbol
from orchestrator.search.files.definitions import is_inline_test, short_name
from orchestrator.search.files.signals import FUNCTIONS, Signals
from orchestrator.search.files.weights import SPAN_WEIGHTS
from orchestrator.text.terms import terms

MOST_SPANS = 12

_NEVER = ("class", "impl", "module", "trait", "object", "extension", "heading")
#: The most lines of a declaration that is not a function.
_SHORT = 30
#: How many definitions get the costly signals, and how many of the best raise their callers and callees.
_EXAMINED, _LEADS = 150, 5
#: Scores are log-odds. A definition that is this far below the best is not shown.
_BEHIND = 6.0
#: A line of the ticket may be pasted code if it has at least this many terms. The other two limit how many
#: lines are tried, and their length.
_LINE_TERMS, _LINES_READ, _LINE_WIDTH = 3, 300, 250
_QUALIFIED = regex(r"\b(?=(\w{1,64})(?:\.|::|#)(\w{1,64}))", re.ASCII)


@dataclass(frozen=True)
class Span:
    #: Qualified, as in `Cart.total`.
    name: str
    #: Its first and last line, counted from 1.
    start: int
    end: int


class Candidate(NamedTuple):
    place: Place
    #: Its position among the file's symbols.
    at: int
    symbol: Symbol
    values: dict[str, float]

    @property
    def score(self) -> float:
        return sum(SPAN_WEIGHTS[name] * value for name, value in self.values.items())

    def holds(self, other: "Candidate") -> bool:
        own, its = self.symbol, other.symbol
        return self.place == other.place and own.start <= its.start and its.end <= own.end


def measure(signals: Signals, places: Sequence[Place]) -> list[Candidate]:
    """The definitions of `places`, which come best first, that share something with the ticket."""
    qualified = set(_QUALIFIED.findall(signals.ticket.text))
    found = [
        candidate
        for place in places
        if place in signals.definitions
        for candidate in _candidates(signals, place, signals.score(places[0]), qualified)
    ]
    examined = heapq.nlargest(_EXAMINED, found, key=lambda candidate: candidate.score)
    _add_quoted(signals, examined)
    _add_linked(signals, examined)
    return examined


def choose(candidates: Sequence[Candidate]) -> dict[Place, tuple[Span, ...]]:
    """At most `MOST_SPANS` in all, best first in each file. None lies inside another."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.score)
    chosen: list[Candidate] = []
    for candidate in ranked:
        if len(chosen) == MOST_SPANS or candidate.score < ranked[0].score - _BEHIND:
            break
        if not any(other.holds(candidate) for other in chosen):
            inside = [at for at, other in enumerate(chosen) if candidate.holds(other)]
            chosen = [other for other in chosen if not candidate.holds(other)]
            chosen.insert(inside[0] if inside else len(chosen), candidate)
    spans: dict[Place, tuple[Span, ...]] = {}
    for place, _, symbol, _ in chosen:
        spans[place] = (*spans.get(place, ()), Span(symbol.name, symbol.start, symbol.end))
    return spans


def _candidates(
    signals: Signals, place: Place, best_score: float, qualified: set[tuple[str, str]]
) -> Iterator[Candidate]:
    file, found = signals.corpus.file(place), signals.definitions[place]
    cited = signals.mentions.lines.get(place, ())
    for at, symbol in enumerate(file.symbols):
        is_cited = any(symbol.start <= line <= symbol.end for line in cited)
        if (found.matches[at] or is_cited) and _may_be_span(symbol) and not is_inline_test(file, symbol):
            *owners, name = symbol.name.split(".")
            values = {
                "file": signals.score(place) - best_score,
                "passage": found.matches[at],
                "best_in_file": found.matches[at] / (found.passage or 1.0),
                "symbol": found.covered[at] / signals.best_word,
                "defines": min(1.0, found.named.get(name, 0.0)),
                "qualified": float(bool(owners) and (owners[-1], name) in qualified),
                "line": float(is_cited),
                "function": float(symbol.kind in FUNCTIONS),
                "length": log(symbol.end - symbol.start + 1),
                "rivals": log(len(file.symbols)),
            }
            yield Candidate(place, at, symbol, values)


def _may_be_span(symbol: Symbol) -> bool:
    return symbol.kind in FUNCTIONS or (symbol.kind not in _NEVER and symbol.end - symbol.start < _SHORT)


def _add_quoted(signals: Signals, candidates: Sequence[Candidate]) -> None:
    """Add the `quoted` signal: the definition holds every term of a line that the ticket may have pasted."""
    known, text = signals.ticket.weights.keys(), signals.corpus.fields["text"]
    written = (line for line in signals.ticket.text.split("\n")[:_LINES_READ] if len(line) < _LINE_WIDTH)
    lines = {frozenset(known & terms(line)) for line in written}
    rarities = {line: fsum(map(text.rarity, line)) for line in lines if len(line) >= _LINE_TERMS}
    for candidate in candidates:
        held = set(_body(signals, candidate))
        rarest = max((rarity for line, rarity in rarities.items() if line <= held), default=0.0)
        candidate.values["quoted"] = min(1.0, rarest / 2)


def _add_linked(signals: Signals, candidates: Sequence[Candidate]) -> None:
    """Add the `calls` and `called` signals, for calls to and from the best definitions, judged by name."""
    leads = heapq.nlargest(_LEADS, candidates, key=lambda candidate: candidate.score)
    names = [_telling_name(lead) for lead in leads]
    bodies = [set(_body(signals, lead)) for lead in leads]
    for candidate in candidates:
        name, body = _telling_name(candidate), _body(signals, candidate)
        calls = [other != name and other in body for other in names]
        called = [other != name and name in held for other, held in zip(names, bodies, strict=True)]
        candidate.values.update(calls=_first(calls), called=_first(called))


def _first(found: list[bool]) -> float:
    return 1 / sqrt(found.index(True) + 1) if any(found) else 0.0


def _telling_name(candidate: Candidate) -> str:
    """The term of its whole name. Empty for a name of one word, which other code uses by chance."""
    found = terms(short_name(candidate.symbol))
    return found[0] if len(found) > 1 else ""


def _body(signals: Signals, candidate: Candidate) -> list[str]:
    return signals.definitions[candidate.place].bodies[candidate.at].split()
