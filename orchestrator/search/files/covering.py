"""The tests of a file: those that use its spans, assert a quoted message, or share its name or history."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from math import sqrt

from orchestrator.base.patterns import regex
from orchestrator.index.imports import Place, stem, tested_stem
from orchestrator.index.model import File
from orchestrator.index.runner_table import holds_tests
from orchestrator.search.files.corpus import Corpus
from orchestrator.search.files.definitions import is_inline_test
from orchestrator.search.files.signals import Signals, raised_by
from orchestrator.search.files.spans import Span
from orchestrator.search.files.weights import TEST_WEIGHTS
from orchestrator.text.terms import terms

#: The value of each signal, for each test that may cover one file.
Links = dict[Place, dict[str, float]]

_SHOWN = 3
#: Imports are read of only this many tests: the ones that match the ticket best.
_OPENED = 10
#: A test needs one link of this strength. Sharing the ticket's words is no link.
_WEAKEST = 0.19
_TEST_SCRIPT = regex(r"(?i)(?:^|/)test[^/]*\.(?:sh|lua)$|(?:tests?|spec)\.(?:sh|lua)$")


def choose(corpus: Corpus, links: Links) -> tuple[str, ...]:
    """Paths, best first. A file with inline tests is its own test."""
    ranked = sorted(links, key=lambda test: (-_score(links[test]), test))
    return tuple(islice((test[1] for test in ranked if _is_test(corpus.file(test))), _SHOWN))


def _is_test(file: File) -> bool:
    """Whether a file is a test and not a helper. Without a framework, a test is a program or a script."""
    if file.language in ("c", "cpp") and any(symbol.name == "main" for symbol in file.symbols):
        return "main" not in stem(file.path)
    return holds_tests(file) or bool(_TEST_SCRIPT.search(file.path))


def measure(
    signals: Signals,
    places: Sequence[Place],
    spans: Mapping[Place, Sequence[Span]],
    wanted: Sequence[Place],
    *,
    is_quick: bool = False,
) -> dict[Place, Links]:
    """For each source file that is `wanted` of `places`, which come best first."""
    named = {place: [_name_terms(span) for span in own] for place, own in spans.items() if place in wanted}
    tests = _Tests(signals, [name for names in named.values() for name in names])
    sources = [place for place in places if signals.corpus.role(place) == "source"]
    importers = tests.importers([] if is_quick else sources)
    found = {}
    for place in filter(wanted.__contains__, sources):
        commits = signals.corpus.commits_of(place)
        counts = Counter((place[0], path) for commit in commits for path in commit.paths)
        names = named.get(place, [])
        quoted = list(tests.messages_of(place, is_first=place == sources[0]))
        values = {
            "namesake": tests.namesakes(place),
            "together": {test: count / (len(commits) + 2) for test, count in counts.items() if count > 1},
            "imports": dict.fromkeys(importers[place], 1.0),
            "uses": tests.holding(names, place[0]),
            "asserts": tests.holding(quoted, place[0]),
        }
        linked = {test for own in values.values() for test, value in own.items() if value >= _WEAKEST}
        found[place] = {
            test: {name: own.get(test, 0.0) for name, own in values.items()} | {"text": tests.matches[test]}
            for test in sorted(linked & tests.matches.keys())
        } | _inline(signals, place, names, quoted)
    return found


def _score(values: Mapping[str, float]) -> float:
    return sum(TEST_WEIGHTS[name] * value for name, value in values.items())


def _name_terms(span: Span) -> frozenset[str]:
    """The terms that a caller's code would hold: those of the span's whole name, and of its owner's."""
    return frozenset(term for name in span.name.split(".")[-2:] for term in terms(name)[:1])


def _inline(
    signals: Signals, place: Place, names: Sequence[frozenset[str]], quoted: Sequence[frozenset[str]]
) -> Links:
    file, found = signals.corpus.file(place), signals.definitions.get(place)
    own = [at for at, symbol in enumerate(file.symbols) if is_inline_test(file, symbol)]
    if not own or not found:
        return {}
    held = {term for at in own for term in found.bodies[at].split()}
    values = {
        "namesake": 1.0,
        "uses": float(any(name and name <= held for name in names)),
        "asserts": float(any(message <= held for message in quoted)),
        "text": max(found.matches[at] for at in own),
    }
    return {place: values}


class _Tests:
    def __init__(self, signals: Signals, names: Sequence[frozenset[str]]) -> None:
        self._corpus = corpus = signals.corpus
        self._by_number = {number: corpus.places[number] for number in signals.tests}
        best = max(map(signals.text.__getitem__, signals.tests), default=0.0) or 1.0
        #: How well each matches the ticket, up to 1.
        self.matches = {test: signals.text[number] / best for number, test in self._by_number.items()}
        self._messages = signals.messages
        self._text = corpus.text_for(frozenset().union(*names, *self._messages))

    def importers(self, places: Sequence[Place]) -> defaultdict[Place, list[Place]]:
        names = [stem(path) for _, path in places]
        found = defaultdict(list)
        for test in heapq.nlargest(_OPENED if places else 0, self.matches, key=self.matches.__getitem__):
            imports = (one for one in self._corpus.file(test).imports if any(name in one for name in names))
            for place in self._corpus.modules.imported(test, imports):
                found[place].append(test)
        return found

    def namesakes(self, place: Place) -> dict[Place, float]:
        """For `cart.py`: `test_cart.py`, `cart_test.py`, `cart.spec.py` and the like."""
        name = stem(place[1])
        found = [
            (repo, path)
            for repo, path in self.matches
            if name in path and repo == place[0] and tested_stem(path) == name
        ]
        return {test: 1 / len(found) for test in found}

    def messages_of(self, place: Place, *, is_first: bool) -> Iterator[frozenset[str]]:
        """The terms of each quoted message that this file raises.

        The first file also gets the other messages.
        """
        for message in self._messages:
            if raised := raised_by(self._corpus, place, message):
                yield raised
            elif is_first:
                yield message

    def holding(self, groups: Iterable[frozenset[str]], repo: str) -> dict[Place, float]:
        """Score the tests that hold all terms of a group.

        Later groups, and those in many tests, count less.
        """
        found: dict[Place, float] = {}
        for rank, group in enumerate(groups, start=1):
            numbers = self._text.holders(group) & self._by_number.keys()
            holders = [test for test in map(self._by_number.__getitem__, numbers) if test[0] == repo]
            for test in holders:
                found[test] = min(1.0, found.get(test, 0.0) + 1 / len(holders) / sqrt(rank))
        return found
