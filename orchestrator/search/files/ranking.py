"""Rank the files of some repositories for a ticket, and say why each is likely."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from orchestrator.index.imports import Place
from orchestrator.memory.revision import Revision
from orchestrator.search.files import covering, definitions, spans, ticket
from orchestrator.search.files.commits import SimilarDemand
from orchestrator.search.files.corpus import Corpus, Postings
from orchestrator.search.files.signals import EntityFiles, Signals
from orchestrator.search.files.spans import Candidate, Span

#: The order in which reasons are given. Those that a reader can check at a glance come first.
_REASON_ORDER = (
    "named_path",
    "frame",
    "raises",
    "entity",
    "named_module",
    "precedent",
    "defines",
    "history",
    "imported",
    "tested",
)
_NOTABLE = 0.5
_MOST_REASONS = 2
_MOST_WORDS = 4


#: This many of the first hits come with their tests.
_DETAILED, _DETAILED_QUICKLY = 10, 3
#: The leading files are at most this many of the first hits, each with at least this share of the best score.
MOST_LEADING, _LEADING_FROM = 12, 0.35
#: The same for the likely files.
_MOST_LIKELY, _LIKELY_FROM = 6, 0.6


@dataclass(frozen=True)
class FileHit:
    repo: str
    path: str
    #: Compares only with the other hits for the same ticket.
    score: int
    why: str
    #: The qualified names of the definitions that bear on the ticket, best first.
    symbols: tuple[str, ...] = ()
    #: The paths of tests that cover the file, best first.
    tests: tuple[str, ...] = ()
    #: The definitions to read first, best first. All hits together have at most twelve.
    spans: tuple[Span, ...] = ()


class RankingEvidence(NamedTuple):
    """The evidence for files, for the definitions in the best of them, and for their tests."""

    signals: Signals
    definitions: list[Candidate]
    spans: dict[Place, tuple[Span, ...]]
    links: dict[Place, covering.Links]


def locate(
    revision: Revision,
    text: str,
    *,
    repos: Sequence[str],
    limit: int,
    similar: Sequence[SimilarDemand] = (),
    entities: EntityFiles | None = None,
    is_quick: bool = False,
    only_likely_tests: bool = False,
) -> list[FileHit]:
    """The files that the ticket `text` most likely needs, best first. Its first line is its title.

    `similar` are similar closed demands, best first. `is_quick` looks into fewer files and tests, for a
    caller that wants only the first few and has a person waiting. With `only_likely_tests`, the hits that
    are not `likely` come without tests.
    """
    measured = measure(
        revision, text, repos, similar, entities, is_quick=is_quick, only_likely_tests=only_likely_tests
    )
    return hits(measured, limit)


def measure(
    revision: Revision,
    text: str,
    repos: Sequence[str],
    similar: Sequence[SimilarDemand] = (),
    entities: EntityFiles | None = None,
    *,
    is_quick: bool = False,
    only_likely_tests: bool = False,
) -> RankingEvidence:
    asked = ticket.read(text)
    corpus = Corpus([Postings(revision, name) for name in sorted(set(repos))], asked.weights)
    signals = Signals(corpus, asked, similar, entities or {}, is_quick=is_quick)
    best = signals.ranked(MOST_LEADING)
    candidates = spans.measure(signals, list(best)[: _count_leading(list(best.values()))])
    chosen = spans.choose(candidates)
    detailed = list(best)[: _DETAILED_QUICKLY if is_quick else _DETAILED]
    wanted = detailed[: _count_likely(list(best.values()))] if only_likely_tests else detailed
    links = covering.measure(signals, detailed, chosen, wanted, is_quick=is_quick)
    return RankingEvidence(signals, candidates, chosen, links)


def hits(measured: RankingEvidence, limit: int) -> list[FileHit]:
    signals = measured.signals
    best, corpus, examined = signals.ranked(limit), signals.corpus, signals.definitions
    return [
        FileHit(
            *place,
            score=best[place],
            why=why,
            symbols=definitions.relevant(corpus.file(place), examined[place]) if place in examined else (),
            tests=covering.choose(corpus, measured.links.get(place, {})),
            spans=measured.spans.get(place, ()),
        )
        for place, why in zip(best, _explain(signals, list(best)), strict=True)
    ]


def leading(found: Sequence[FileHit]) -> list[FileHit]:
    """The hits that are more than noise. Only they have spans."""
    return list(found[: _count_leading([hit.score for hit in found])])


def likely(found: Sequence[FileHit]) -> list[FileHit]:
    """The hits that a package calls likely."""
    return list(found[: _count_likely([hit.score for hit in found])])


def _count_likely(scores: Sequence[int]) -> int:
    return sum(score >= _LIKELY_FROM * scores[0] for score in scores[:_MOST_LIKELY])


def _count_leading(scores: Sequence[int]) -> int:
    return sum(score >= _LEADING_FROM * scores[0] for score in scores[:MOST_LEADING])


def _explain(signals: Signals, places: Sequence[Place]) -> list[str]:
    subject = signals.ticket.subject()
    best_first = sorted(signals.worth, key=signals.worth.__getitem__, reverse=True)
    on_subject = [term for term in best_first if term in subject]
    return [
        _why(
            signals,
            place,
            _shared_words(signals, place, on_subject) or _shared_words(signals, place, best_first)[:2],
        )
        for place in places
    ]


def _why(signals: Signals, place: Place, shared: list[str]) -> str:
    strengths = {name: signals.values[name].get(place, 0.0) for name in _REASON_ORDER}
    notable = [
        name
        for name in _REASON_ORDER
        if strengths[name] >= _NOTABLE or (name in ("frame", "entity") and strengths[name])
    ]
    reasons = [_reason(signals, name, place) for name in notable[:_MOST_REASONS]]
    if len(reasons) < _MOST_REASONS and shared:
        reasons.append(f"matches {', '.join(shared)}")
    return "; ".join(reasons) or _reason(signals, max(_REASON_ORDER, key=strengths.__getitem__), place)


def _reason(signals: Signals, name: str, place: Place) -> str:
    match name:
        case "frame":
            return "in the stack trace"
        case "raises":
            return "has the quoted message"
        case "entity":
            return f"part of {signals.entities[place][1]}"
        case "precedent":
            return signals.demands[place].reason
        case "history":
            return signals.commits[place].reason
        case "imported":
            return f"imported by {signals.importers[place][1]}"
        case "tested":
            return "changes with tests that match"
        case "defines":
            named = signals.definitions[place].named
            best, *rest = sorted(named, key=lambda own: -named[own])
            others = [own for own in rest if own.lower() != best.lower()]
            return f"defines {', '.join([best, *others[:1]])}"
        case _:
            return "named in the ticket"


def _shared_words(signals: Signals, place: Place, candidates: list[str]) -> list[str]:
    """The first of these terms that the file holds, as the ticket spells them."""
    number = signals.corpus.numbers[place]
    fields = [field for name, field in signals.corpus.fields.items() if name != "subjects"]
    held = (term for term in candidates if any(field.holds(number, term) for field in fields))
    return [signals.ticket.spellings.get(term, term) for term in islice(held, _MOST_WORDS)]
