"""Say in a few words why a file was chosen."""

from collections.abc import Sequence
from itertools import islice

from orchestrator.index.imports import Place
from orchestrator.search.files.signals import Signals

#: The order in which reasons are given. Those that a reader can check at a glance come first.
_ORDER = (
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
_REASONS = 2
_WORDS = 4


def explain(signals: Signals, places: Sequence[Place]) -> list[str]:
    subject = signals.ticket.subject()
    best_first = sorted(signals.worth, key=signals.worth.__getitem__, reverse=True)
    on_subject = [term for term in best_first if term in subject]
    return [
        _why(signals, place, _shared(signals, place, on_subject) or _shared(signals, place, best_first)[:2])
        for place in places
    ]


def _why(signals: Signals, place: Place, shared: list[str]) -> str:
    strengths = {name: signals.values[name].get(place, 0.0) for name in _ORDER}
    notable = [
        name
        for name in _ORDER
        if strengths[name] >= _NOTABLE or (name in ("frame", "entity") and strengths[name])
    ]
    reasons = [_reason(signals, name, place) for name in notable[:_REASONS]]
    if len(reasons) < _REASONS and shared:
        reasons.append(f"matches {', '.join(shared)}")
    return "; ".join(reasons) or _reason(signals, max(_ORDER, key=strengths.__getitem__), place)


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


def _shared(signals: Signals, place: Place, candidates: list[str]) -> list[str]:
    """The first of these terms that the file holds, as the ticket spells them."""
    number = signals.corpus.numbers[place]
    fields = [field for name, field in signals.corpus.fields.items() if name != "subjects"]
    held = (term for term in candidates if any(field.holds(number, term) for field in fields))
    return [signals.ticket.spellings.get(term, term) for term in islice(held, _WORDS)]
