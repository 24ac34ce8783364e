"""Rank the files of some repositories for a ticket."""

import heapq
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from orchestrator.memory.revision import Revision
from orchestrator.search.files import covering, reasons, ticket
from orchestrator.search.files.commits import Precedent
from orchestrator.search.files.corpus import Corpus
from orchestrator.search.files.postings import Postings
from orchestrator.search.files.signals import Signals

#: So many of the first hits come with their tests.
_DETAILED = 10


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


def locate(
    revision: Revision,
    text: str,
    *,
    repos: Sequence[str],
    limit: int,
    precedents: Sequence[Precedent] = (),
) -> list[FileHit]:
    """The files that the ticket `text` most likely needs, best first. Its first line is its title.

    `precedents` are similar closed demands, best first.
    """
    return hits(measure(revision, text, repos, precedents), limit)


def measure(
    revision: Revision, text: str, repos: Sequence[str], precedents: Sequence[Precedent] = ()
) -> Signals:
    asked = ticket.read(text)
    with ExitStack() as stack:
        opened = [stack.enter_context(closing(Postings(revision, name))) for name in sorted(set(repos))]
        return Signals(Corpus(opened, asked.weights), asked, precedents)


def hits(signals: Signals, limit: int) -> list[FileHit]:
    scores = {place: max(1, round(100 * score)) for place, score in signals.scores.items()}
    best = heapq.nsmallest(limit, scores, key=lambda place: (-scores[place], place))
    tests = covering.tests_of(signals.corpus, best[:_DETAILED], signals.values["text"])
    return [
        FileHit(
            *place,
            score=scores[place],
            why=why,
            symbols=signals.definitions[place].relevant if place in signals.definitions else (),
            tests=tests.get(place, ()),
        )
        for place, why in zip(best, reasons.explain(signals, best), strict=True)
    ]
