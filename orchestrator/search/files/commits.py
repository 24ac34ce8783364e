"""Signals from earlier work: the files of commits and closed demands that resemble the ticket."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from math import sqrt
from typing import NamedTuple

from orchestrator.index.imports import Place
from orchestrator.search.bm25 import best_first
from orchestrator.search.files.corpus import Corpus
from orchestrator.text.display import one_line

#: A closed demand's id, its title, and the files that it changed.
SimilarDemand = tuple[str, str, Sequence[Place]]

_SIMILAR = 35


class Evidence(NamedTuple):
    strength: float
    reason: str


def similar_commits(corpus: Corpus, worth: Mapping[str, float]) -> dict[Place, Evidence]:
    scores = corpus.fields["subjects"].scores(worth, length_effect=0.5)
    totals: defaultdict[Place, float] = defaultdict(float)
    closest: dict[Place, str] = {}
    commits = ((number, commit) for number in best_first(scores) if (commit := corpus.commit(number)))
    for number, (repo, _, subject, paths, sources) in islice(commits, _SIMILAR):
        for path in paths:
            totals[repo, path] += scores[number] ** 2 / sqrt(len(sources) or len(paths))
            closest.setdefault((repo, path), subject)
    # Divide by churn, since a file that changes all the time turns up in any set of commits.
    return {
        place: Evidence(
            sqrt(totals[place] / sqrt(corpus.churn(place) + 3)), f'changed by "{one_line(subject, 60)}"'
        )
        for place, subject in closest.items()
        if place in corpus.numbers
    }


def changed_with(corpus: Corpus, tests: Mapping[Place, float]) -> dict[Place, float]:
    """The source files that `tests` seem to exercise. They come best first, each with how well it matches."""
    totals: defaultdict[Place, float] = defaultdict(float)
    for rank, test in enumerate(tests):
        with_source = [commit for commit in corpus.commits_of(test) if commit.sources]
        for repo, _, _, _, sources in with_source:
            for path in sources:
                totals[repo, path] += tests[test] / len(sources) / (len(with_source) + 1) / (1 + rank / 2)
    return {place: sqrt(total) for place, total in totals.items()}


def demand_evidence(similar: Sequence[SimilarDemand]) -> dict[Place, Evidence]:
    found: dict[Place, Evidence] = {}
    for rank, (demand, title, places) in enumerate(similar, start=1):
        for repo, path in places:
            first = Evidence(0.0, f'changed for demand {demand} "{one_line(title, 50)}"')
            strength, reason = found.get((repo, path), first)
            found[repo, path] = Evidence(min(1.0, strength + 1 / rank / sqrt(len(places))), reason)
    return found
