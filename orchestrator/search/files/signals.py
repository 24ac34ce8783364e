"""Measure the evidence for each file. A signal is about 1 for the source file that it favours most."""

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress, repeat, takewhile
from math import exp, fsum, log
from operator import mul

from orchestrator.base.patterns import regex
from orchestrator.index.imports import Place
from orchestrator.index.languages import language_of
from orchestrator.index.model import File
from orchestrator.search.files import commits, definitions
from orchestrator.search.files.corpus import Corpus
from orchestrator.search.files.named_files import mentions_in
from orchestrator.search.files.ticket import Ticket
from orchestrator.search.files.weights import (
    ASKED_SHARE,
    ENTITY,
    IN_TITLE,
    PRECEDENT,
    ROLE_SHARE,
    TRANSLATED_SHARE,
    WEIGHTS,
)
from orchestrator.text.terms import terms

_MOST_MESSAGES = 20
#: In a quoted message, fewer words are a name or a label.
_LEAST_WORDS, _LEAST_TERMS = 3, 2
#: A file raises a message if its strings hold this share of the terms, weighted by rarity. The rest may be
#: values that are filled in at run time.
_RAISED_FROM = 0.7
#: A message gets the full signal once the rarities of its terms add up to this.
_TELLING = 2.0
_AFTER_LABEL = regex(r"(?i)(?:error|exception|warning|panic|fatal|fail)[^:\n]{0,20}: +(.{8,300})")
_IN_QUOTES = regex(r'"([^"\n]*)"|“([^“”\n]*)”|`([^`\n]*)`|(?<!\w)\'([^\'\n]*)\'(?!\w)')
#: Names, numbers and quoted words are what a program fills in.
_PLAIN_WORD = regex(r"(?<![^\s(])[^\W\d_]++(?=[\s,:;!?)]|\.(?!\w)|$)")


#: The kinds of symbol that have a body of code.
FUNCTIONS = ("function", "method", "macro", "test", "procedure", "trigger")
_TYPINGS = (".d.ts", ".d.mts", ".d.cts", ".pyi")
_HEADERS = (".h", ".hh", ".hpp", ".hxx")
#: A header with less of its lines in functions than this only declares.
_IMPLEMENTING_FROM = 0.2
_SCRIPT = regex(
    r"(?:^|/)(?:scripts?|tools?|bin|build|ci|contrib|bench\w*|fuzz\w*|hack|misc|demos?)/|\.(?:sh|bash|bat|ps1)$"
)

#: The files of the entities that a ticket names, each with a strength and the entity's title.
EntityFiles = Mapping[Place, tuple[float, str]]

#: How many source files and other files get the costly signals. These do not depend on the caller's limit, so
#: the limit never changes the order.
_EXAMINED, _EXAMINED_OTHERS = 55, 5
_EXAMINED_QUICKLY = 10, 2
#: The imports of this many of the best files count.
_IMPORTERS = 5
#: This many of the best-matching tests raise the source files that change with them.
_TESTS = 8
#: For each field: BM25's `b`, and the least score that counts as a full match, as a share of the best term's
#: worth.
_FIELDS = {"text": (0.75, 1.0), "path": (0.5, 0.25), "names": (0.5, 0.5), "strings": (0.75, 0.5)}
#: The `code` signal is 1 at this many lines in functions. An entry point that only forwards has few.
_MUCH_CODE = 1000
_WEIGHTS = WEIGHTS | {"precedent": PRECEDENT, "entity": ENTITY}


class Column:
    """A signal that most files have, as a list in the order of the corpus."""

    def __init__(self, corpus: Corpus, values: list[float]) -> None:
        self._numbers, self.values = corpus.numbers, values

    def get(self, place: Place, default: float) -> float:
        return self.values[self._numbers[place]] if place in self._numbers else default


class Signals:
    """Cheap signals are measured for every file, and the others for the files that those favour."""

    def __init__(
        self,
        corpus: Corpus,
        ticket: Ticket,
        similar: Sequence[commits.SimilarDemand],
        entities: EntityFiles,
        *,
        is_quick: bool = False,
    ) -> None:
        self.corpus = corpus
        self.ticket = ticket
        self.entities = entities
        self.values: dict[str, Mapping[Place, float] | Column] = {}
        #: By the numbers of the files in the corpus, as are the next few.
        self._totals = self._scores = [0.0] * len(corpus.places)
        #: The files for which there is any evidence.
        self._scored: set[int] = set()
        self._sources = corpus.having("source")
        self.tests = corpus.having("test")
        self._added = 0
        self.mentions = mentions_in(ticket, corpus.modules)
        self.messages = quoted_messages(ticket.text)
        self.demands = commits.demand_evidence(similar)
        self.worth = corpus.fields["text"].worth(ticket.weights)
        self.best_word = max(self.worth.values(), default=0.0)
        self.commits = commits.similar_commits(corpus, self.worth)
        asked = ticket.roles()
        shares = ROLE_SHARE | dict.fromkeys(asked, ASKED_SHARE)
        self._shares = list(map(shares.get, corpus.roles, repeat(0.0)))
        for number in () if "docs" in asked else corpus.translations:
            self._shares[number] = TRANSLATED_SHARE
        columns = {name: self._matches(name) for name in _FIELDS}
        self.text = columns["text"].values
        self.values |= columns
        self._measure_all(columns["path"].values)
        self._add_up()

        count, further = _EXAMINED_QUICKLY if is_quick else (_EXAMINED, _EXAMINED_OTHERS)
        sources = self._scored.intersection(self._sources)
        self.examined = [*self._best(count, sources), *self._best(further, self._scored - sources)]
        self.definitions = definitions.examine(corpus, self.examined, ticket, self.worth)
        self._measure_examined()
        self._add_up()

        self.importers: dict[Place, Place] = {}
        self.values["imported"] = self._imported()
        self._add_up()

    def of(self, place: Place) -> dict[str, float]:
        return {name: values.get(place, 0.0) for name, values in self.values.items()}

    def share(self, place: Place) -> float:
        """How much of its score a file keeps."""
        return self._shares[self.corpus.numbers[place]]

    def score(self, place: Place) -> float:
        return self._scores[self.corpus.numbers[place]]

    def ranked(self, count: int) -> dict[Place, int]:
        """The best files, with their scores as they are shown."""
        return {place: _shown(self.score(place)) for place in self._best(count, self._scored, _shown)}

    def _matches(self, name: str) -> Column:
        length_effect, least = _FIELDS[name]
        scores = self.corpus.fields[name].scores(self.worth, length_effect)
        unit = _unit(map(scores.__getitem__, self._sources), scores, least * self.best_word)
        return Column(self.corpus, [score and score / unit for score in scores])

    def _measure_all(self, in_path: Sequence[float]) -> None:
        self.values["history"] = self._scaled(
            {place: found.strength for place, found in self.commits.items()}
        )
        self.values["tested"] = commits.changed_with(self.corpus, self._matching_tests(in_path))
        self.values["precedent"] = {place: found.strength for place, found in self.demands.items()}
        self.values["entity"] = {place: strength for place, (strength, _) in self.entities.items()}
        self.values["named_path"] = self.mentions.paths
        self.values["named_module"] = self.mentions.modules
        self.values["frame"] = self.mentions.frames

    def _measure_examined(self) -> None:
        found = self.definitions.items()
        places, numbers = self.corpus.places, self.corpus.numbers
        # A file that is not cut into passages is one passage.
        passages = self.text.copy()
        for number in filter(passages.__getitem__, self._sources):
            if language_of(places[number][1]):
                passages[number] = 0.0
        cut = {place: own.passage for place, own in found if not passages[numbers[place]]}
        for place, value in self._scaled(cut, 0.8).items():
            passages[numbers[place]] = value
        self.values["passage"] = Column(self.corpus, passages)
        self.values["symbol"] = self._scaled({place: own.symbol for place, own in found}, self.best_word / 2)
        self.values["defines"] = self._scaled({place: fsum(own.named.values()) for place, own in found}, 0.5)
        self.values["parsed"] = {place: 1.0 for place in self.examined if language_of(place[1])}
        self.values["title"] = self._scaled({place: own.title for place, own in found}, self.best_word / 2)
        bodies = {place: own.bodies for place, own in found}
        self.values["raises"] = _raisers(self.corpus, bodies, self.messages)
        files = [(place, self.corpus.file(place)) for place in self.examined]
        self.values["code"] = {place: log(1 + _function_lines(file), _MUCH_CODE) for place, file in files}
        self.values["declares"] = {place: 1.0 for place, file in files if _only_declares(file)}
        self.values["script"] = {place: 1.0 for place, file in files if _is_script(file)}

    def _matching_tests(self, in_path: Sequence[float]) -> dict[Place, float]:
        text = self.text
        tests = filter(text.__getitem__, self.tests)
        best = heapq.nlargest(_TESTS, tests, key=lambda number: text[number] + 0.3 * in_path[number])
        return {self.corpus.places[number]: min(text[number], 1.0) for number in best}

    def _imported(self) -> dict[Place, float]:
        """A ticket often describes the caller of the code that is wrong."""
        best = self._best(_IMPORTERS, map(self.corpus.numbers.__getitem__, self.examined))
        odds = {place: exp(self.score(place) - self.score(best[0])) for place in best}
        values: dict[Place, float] = {}
        for importer in best:
            for place in self.corpus.modules.imported(importer, self.corpus.file(importer).imports):
                values[place] = values.get(place, 0.0) + odds[importer] / fsum(odds.values())
                self.importers.setdefault(place, importer)
        return values

    def _scaled(self, scores: Mapping[Place, float], at_least: float = 0.0) -> dict[Place, float]:
        in_source = (score for place, score in scores.items() if self.corpus.role(place) == "source")
        unit = _unit(in_source, scores.values(), at_least)
        return {place: score / unit for place, score in scores.items() if score}

    def _add_up(self) -> None:
        """Add the signals that were measured since the last call."""
        totals, numbers = self._totals, self.corpus.numbers
        for name, signal in list(self.values.items())[self._added :]:
            weight = _WEIGHTS[name]
            if isinstance(signal, Column):
                totals = [total + weight * value for total, value in zip(totals, signal.values, strict=True)]
                self._scored.update(compress(numbers.values(), signal.values))
                continue
            for place, value in signal.items():
                if place in numbers:
                    totals[numbers[place]] += weight * value
                    self._scored.add(numbers[place])
        self._added, self._totals = len(self.values), totals
        self._scores = list(map(mul, totals, self._shares))
        for place in self.mentions.in_title:
            if self.corpus.role(place) != "source":
                self._scores[numbers[place]] = totals[numbers[place]] + IN_TITLE

    def _best(self, count: int, numbers: Iterable[int], key: Callable[[float], float] = float) -> list[Place]:
        """By the `key` of their scores, and then by place."""
        scores, places = self._scores, self.corpus.places
        ordered = sorted(numbers, key=scores.__getitem__, reverse=True)
        first = ordered[:count]
        tied = takewhile(
            lambda number: first and key(scores[number]) == key(scores[first[-1]]), ordered[count:]
        )
        return [place for _, place in sorted((-key(scores[n]), places[n]) for n in (*first, *tied))[:count]]


def _unit(in_source: Iterable[float], scores: Iterable[float], at_least: float) -> float:
    """The score that counts as 1. If source files hardly match, their best must not pass for a good one."""
    return max(max(in_source, default=0.0), max(scores, default=0.0) / 2, at_least)


def _shown(score: float) -> int:
    return max(1, round(100 * score))


def quoted_messages(text: str) -> list[frozenset[str]]:
    """The fixed words of what stands in quotes, or after a label such as `ValueError:`.

    The index has no word order, so a message is a set of terms.
    """
    found = []
    for written in (*_AFTER_LABEL.findall(text), *map("".join, _IN_QUOTES.findall(text))):
        words = [word for word in _PLAIN_WORD.findall(written) if word[1:] == word[1:].lower()]
        if len(words) >= _LEAST_WORDS and 2 * len(words) > len(written.split()):
            found.append(frozenset(terms(" ".join(words))))
    return [message for message in dict.fromkeys(found) if len(message) >= _LEAST_TERMS][:_MOST_MESSAGES]


def raised_by(corpus: Corpus, place: Place, message: frozenset[str]) -> frozenset[str]:
    """The terms of `message` in the file's string literals. Empty unless those are nearly all."""
    strings, number = corpus.fields["strings"], corpus.numbers[place]
    held = frozenset(term for term in message if strings.holds(number, term))
    is_enough = len(held) >= _LEAST_TERMS and _rarity(corpus, held) >= _RAISED_FROM * _rarity(corpus, message)
    return held if is_enough else frozenset()


def _raisers(
    corpus: Corpus, bodies: Mapping[Place, list[str]], quotes: Iterable[frozenset[str]]
) -> dict[Place, float]:
    """The files with the most of a message in the strings of one definition. `bodies` are their terms."""
    found: dict[Place, float] = {}
    for message in quotes:
        whole = _rarity(corpus, message)
        parts = {
            place: max((_rarity(corpus, held.intersection(body.split())) for body in own), default=0.0)
            / whole
            for place, own in bodies.items()
            if (held := raised_by(corpus, place, message))
        }
        best = max([*parts.values(), _RAISED_FROM])
        places = [place for place, part in parts.items() if part == best]
        for place in places:
            found[place] = max(found.get(place, 0.0), best * min(1.0, whole / _TELLING) / len(places))
    return found


def _rarity(corpus: Corpus, wanted: Iterable[str]) -> float:
    return fsum(map(corpus.fields["strings"].rarity, wanted))


def _function_lines(file: File) -> int:
    return sum(symbol.end - symbol.start + 1 for symbol in file.symbols if symbol.kind in FUNCTIONS)


def _only_declares(file: File) -> bool:
    """Typings, and headers whose functions are written elsewhere."""
    if file.path.endswith(_HEADERS):
        return _function_lines(file) < _IMPLEMENTING_FROM * file.lines
    return file.path.endswith(_TYPINGS)


def _is_script(file: File) -> bool:
    """Code that builds, measures or shows the product."""
    return bool(file.language and _SCRIPT.search(file.path))
