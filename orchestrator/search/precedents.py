"""Earlier commits that did what a ticket asks for, or worked on the same thing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from math import fsum, sqrt

from orchestrator.memory.revision import Revision
from orchestrator.search.bm25 import Field, best_first
from orchestrator.search.files import ticket
from orchestrator.search.files.corpus import Commit, Postings
from orchestrator.text.terms import CHATTER, terms

_MOST = 3
_EXAMINED = 60
#: A commit of more files is no example to follow.
_SWEEP = 15
#: The least similarity for a commit that touched a likely file, a file in the same folder, or neither.
_LEAST = (0.34, 0.55, 0.7)
#: Beside a good precedent, a much weaker one is noise.
_OF_THE_BEST = 0.7


@dataclass(frozen=True)
class Precedent:
    repo: str
    commit: str
    subject: str
    #: Source files first.
    files: list[str]


def find(revision: Revision, text: str, likely: Sequence[tuple[str, str]]) -> list[Precedent]:
    """For the ticket `text`, in the repositories of its `likely` files, best first."""
    asked, found = ticket.read(text), []
    for repo in dict.fromkeys(repo for repo, _ in likely):
        paths = [path for own, path in likely if own == repo]
        postings = Postings(revision, repo)
        for score, change in _alike(asked, postings, paths):
            rows = {path: postings.index.listed(path) for path in change.paths}
            sources = [path for path, row in rows.items() if path in paths or (row and row.role == "source")]
            # A commit that changed no source, such as one to the change log, is no example of the work.
            if sources:
                files = list(dict.fromkeys([*sources, *change.paths]))
                found.append((score, Precedent(repo, change.id, change.subject, files)))
    found.sort(key=lambda one: -one[0])
    return [precedent for score, precedent in found[:_MOST] if score >= _OF_THE_BEST * found[0][0]]


def _alike(asked: ticket.Ticket, postings: Postings, likely: Collection[str]) -> list[tuple[int, Commit]]:
    """The commits that are like enough, with scores."""
    subjects = Field()
    postings.add_to(subjects, "subjects", asked.weights)
    worth = subjects.worth({term: weight for term, weight in asked.weights.items() if term not in CHATTER})
    scores = subjects.scores(worth, length_effect=0.5)
    title = set(terms(asked.title)) & worth.keys()
    # Words that no subject has, such as the name of a new feature, are left out so that they lower no
    # commit's score.
    whole_title = fsum(subjects.rarity(term) for term in title if subjects.entries.get(term))
    folders = {path.rpartition("/")[0] for path in likely}
    commits = filter(None, map(postings.commit, best_first(scores)))
    found: dict[str, tuple[int, Commit]] = {}
    for change in islice((one for one in commits if 0 < len(one.paths) <= _SWEEP), _EXAMINED):
        own = {term for term in terms(change.subject) if term not in CHATTER and not term.isdigit()}
        shared = own & worth.keys()
        if len(shared) < 2 or not shared & title:
            continue
        # How much of the title the subject says, and how much of the subject the ticket says.
        of_title = fsum(map(subjects.rarity, shared & title)) / whole_title
        of_subject = fsum(map(subjects.rarity, shared)) / fsum(map(subjects.rarity, own))
        beside = any(path.rpartition("/")[0] in folders for path in change.paths)
        least = _LEAST[0 if any(path in likely for path in change.paths) else 1 if beside else 2]
        if (likeness := sqrt(of_title * of_subject)) >= least:
            found.setdefault(change.subject, (round(1000 * likeness / sqrt(least)), change))
    return list(found.values())
