"""Measure the evidence for each file. A signal is about 1 for the source file that it favours most."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from math import exp, fsum, log

from orchestrator.index.imports import Place
from orchestrator.index.languages import language_of
from orchestrator.search.files import commits, definitions, file_kinds, messages, named_files
from orchestrator.search.files.corpus import Corpus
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

Signal = Mapping[Place, float]
#: The files of the entities that a ticket names, each with a strength and the entity's title.
EntityFiles = Mapping[Place, tuple[float, str]]

#: How many source files and other files get the costly signals. These do not depend on the caller's limit, so
#: the limit never changes the order.
_EXAMINED, _EXAMINED_OTHERS = 55, 5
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


class Signals:
    """Cheap signals are measured for every file, and the others for the files that those favour."""

    def __init__(
        self, corpus: Corpus, ticket: Ticket, similar: Sequence[commits.SimilarDemand], entities: EntityFiles
    ) -> None:
        self.corpus = corpus
        self.ticket = ticket
        self.entities = entities
        self.values: dict[str, Signal] = {}
        self.scores: dict[Place, float] = {}
        self._totals: dict[Place, float] = {}
        self._added = 0
        self._sources = [place for place, role in corpus.roles.items() if role == "source"]
        self.mentions = named_files.find(ticket, corpus.modules)
        self.messages = messages.quoted(ticket.text)
        self.demands = commits.demand_evidence(similar)
        self.worth = corpus.fields["text"].worth(ticket.weights)
        self.best_word = max(self.worth.values(), default=0.0)
        self.commits = commits.similar_commits(corpus, self.worth)
        asked = ticket.roles()
        self._shares = ROLE_SHARE | dict.fromkeys(asked, ASKED_SHARE)
        documents = (place for place, role in corpus.roles.items() if role == "docs" and role not in asked)
        self._translations = {place for place in documents if file_kinds.is_translation(place[1])}
        self._measure_all()
        self._add_up()

        others = (place for place, role in corpus.roles.items() if role != "source")
        self.examined = self._best(_EXAMINED, self._sources) + self._best(_EXAMINED_OTHERS, others)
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
        if place in self._translations:
            return TRANSLATED_SHARE
        return self._shares.get(self.corpus.roles[place], 0.0)

    def _measure_all(self) -> None:
        for name, (length_effect, least) in _FIELDS.items():
            scores = self.corpus.fields[name].scores(self.worth, length_effect)
            self.values[name] = self._scaled(
                dict(zip(self.corpus.roles, scores, strict=True)), least * self.best_word
            )
        self.values["history"] = self._scaled(
            {place: found.strength for place, found in self.commits.items()}
        )
        self.values["tested"] = commits.changed_with(self.corpus, self._matching_tests())
        self.values["precedent"] = {place: found.strength for place, found in self.demands.items()}
        self.values["entity"] = {place: strength for place, (strength, _) in self.entities.items()}
        self.values["named_path"] = self.mentions.paths
        self.values["named_module"] = self.mentions.modules
        self.values["frame"] = self.mentions.frames

    def _measure_examined(self) -> None:
        found = self.definitions.items()
        # A file that is not cut into passages is one passage.
        whole = {
            place: value
            for place, value in self.values["text"].items()
            if self.corpus.roles[place] != "source" or not language_of(place[1])
        }
        passages = {place: own.passage for place, own in found if place not in whole}
        self.values["passage"] = {**whole, **self._scaled(passages, 0.8)}
        self.values["symbol"] = self._scaled({place: own.symbol for place, own in found}, self.best_word / 2)
        self.values["defines"] = self._scaled({place: fsum(own.named.values()) for place, own in found}, 0.5)
        self.values["parsed"] = {place: 1.0 for place in self.examined if language_of(place[1])}
        self.values["title"] = self._scaled({place: own.title for place, own in found}, self.best_word / 2)
        bodies = {place: own.bodies for place, own in found}
        self.values["raises"] = messages.raisers(self.corpus, bodies, self.messages)
        files = [(place, self.corpus.file(place)) for place in self.examined]
        self.values["code"] = {
            place: log(1 + file_kinds.function_lines(file), _MUCH_CODE) for place, file in files
        }
        self.values["declares"] = {place: 1.0 for place, file in files if file_kinds.only_declares(file)}
        self.values["script"] = {place: 1.0 for place, file in files if file_kinds.is_script(file)}

    def _matching_tests(self) -> Signal:
        text, path = self.values["text"], self.values["path"]
        tests = (place for place in text if self.corpus.roles[place] == "test")
        best = heapq.nlargest(_TESTS, tests, key=lambda place: text[place] + 0.3 * path.get(place, 0.0))
        return {place: min(text[place], 1.0) for place in best}

    def _imported(self) -> Signal:
        """A ticket often describes the caller of the code that is wrong."""
        best = self._best(_IMPORTERS, self.examined)
        odds = {place: exp(self.scores[place] - self.scores[best[0]]) for place in best}
        values: dict[Place, float] = {}
        for importer in best:
            for place in self.corpus.modules.imported(importer, self.corpus.file(importer).imports):
                values[place] = values.get(place, 0.0) + odds[importer] / fsum(odds.values())
                self.importers.setdefault(place, importer)
        return values

    def _scaled(self, scores: Mapping[Place, float], at_least: float = 0.0) -> Signal:
        in_source = max(map(scores.get, self._sources, repeat(0.0)), default=0.0)
        # When source files hardly match, the best of them must not pass for a good match.
        unit = max(in_source, max(scores.values(), default=0.0) / 2, at_least)
        return {place: score / unit for place, score in scores.items() if score}

    def _add_up(self) -> None:
        """Add the signals measured since the last call, and rescore only the files that they touch."""
        totals, touched = self._totals, dict[Place, float]()
        for name, values in list(self.values.items())[self._added :]:
            weight = _WEIGHTS[name]
            touched.update(values)
            for place, value in values.items():
                totals[place] = totals.get(place, 0.0) + weight * value
        self._added, roles = len(self.values), self.corpus.roles
        self.scores |= {place: self._for_role(place, totals[place]) for place in touched if place in roles}

    def _for_role(self, place: Place, total: float) -> float:
        role = self.corpus.roles[place]
        if role != "source" and place in self.mentions.in_title:
            return total + IN_TITLE
        return total * self.share(place)

    def _best(self, count: int, places: Iterable[Place]) -> list[Place]:
        scored = filter(self.scores.__contains__, places)
        return heapq.nsmallest(count, scored, key=lambda place: (-self.scores[place], place))
