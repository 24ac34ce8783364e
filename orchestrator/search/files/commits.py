"""What earlier work says: the files of commits and closed demands that resemble the ticket."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import sqrt
from typing import NamedTuple

from orchestrator.index.imports import Place
from orchestrator.search.files.corpus import Commit, Corpus
from orchestrator.text.display import one_line

#: A closed demand's id, its title, and the files that it changed.
Precedent = tuple[str, str, Sequence[Place]]

_SIMILAR = 35


class Evidence(NamedTuple):
    strength: float
    reason: str


def similar_commits(corpus: Corpus, worth: Mapping[str, float]) -> dict[Place, Evidence]:
    scores = corpus.fields["subjects"].scores(worth, length_effect=0.5)
    totals: defaultdict[Place, float] = defaultdict(float)
    closest: dict[Place, str] = {}
    for number in heapq.nlargest(_SIMILAR, filter(scores.__getitem__, corpus.commits), scores.__getitem__):
        repo, subject, paths, sources = corpus.commits[number]
        for path in paths:
            totals[repo, path] += scores[number] ** 2 / sqrt(len(sources) or len(paths))
            closest.setdefault((repo, path), subject)
    # A file that changes all the time is among any set of commits.
    churn = _churn(corpus)
    return {
        place: Evidence(
            sqrt(totals[place] / sqrt(churn.get(place, 0.0) + 3)), f'changed by "{one_line(subject, 60)}"'
        )
        for place, subject in closest.items()
        if place in corpus.roles
    }


def _churn(corpus: Corpus) -> dict[Place, float]:
    churn: defaultdict[Place, float] = defaultdict(float)
    for repo, _, paths, sources in corpus.commits.values():
        for path in paths:
            churn[repo, path] += 1 / (len(sources) or len(paths))
    return churn


def commits_of(corpus: Corpus, places: Sequence[Place]) -> dict[Place, list[Commit]]:
    found: dict[Place, list[Commit]] = {place: [] for place in places}
    paths = {path for _, path in places}
    for commit in corpus.commits.values():
        for path in paths.intersection(commit.paths):
            if (commit.repo, path) in found:
                found[commit.repo, path].append(commit)
    return found


def changed_with(corpus: Corpus, tests: Mapping[Place, float]) -> dict[Place, float]:
    """The source files that `tests` seem to exercise. They come best first, each with how well it matches."""
    totals: defaultdict[Place, float] = defaultdict(float)
    for rank, (test, own) in enumerate(commits_of(corpus, list(tests)).items()):
        with_source = [commit for commit in own if commit.sources]
        for repo, _, _, sources in with_source:
            for path in sources:
                totals[repo, path] += tests[test] / len(sources) / (len(with_source) + 1) / (1 + rank / 2)
    return {place: sqrt(total) for place, total in totals.items()}


def similar_demands(precedents: Sequence[Precedent]) -> dict[Place, Evidence]:
    found: dict[Place, Evidence] = {}
    for rank, (demand, title, places) in enumerate(precedents, start=1):
        for repo, path in places:
            first = Evidence(0.0, f'changed for demand {demand} "{one_line(title, 50)}"')
            strength, reason = found.get((repo, path), first)
            found[repo, path] = Evidence(min(1.0, strength + 1 / rank / sqrt(len(places))), reason)
    return found
