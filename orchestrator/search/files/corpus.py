"""The indexed files of some repositories, with the postings of one ticket's terms loaded."""

from bisect import bisect
from collections.abc import Collection, Sequence
from functools import cached_property
from operator import itemgetter

from orchestrator.index.imports import ModulePaths, Place
from orchestrator.index.model import File, Role
from orchestrator.search.bm25 import Field
from orchestrator.search.files.postings import FIELDS, Commit, Postings


class Corpus:
    """All repositories share one set of term statistics, so that their scores are comparable."""

    def __init__(self, repos: Sequence[Postings], wanted: Collection[str]) -> None:
        self.fields = {name: Field() for name in FIELDS}
        #: In the order of the documents in the fields.
        self.roles: dict[Place, Role] = {}
        self._commits_from: list[tuple[int, Postings]] = []
        self._repos: dict[str, tuple[Postings, int]] = {}
        self._files: dict[Place, File] = {}
        for postings in repos:
            repo = postings.index.name
            self._repos[repo] = postings, len(self.roles)
            self.roles |= {(repo, path): role for path, role in postings.files()}
            self._commits_from.append((len(self.fields["subjects"].lengths), postings))
            for name, field in self.fields.items():
                postings.add_to(field, name, wanted)
        self.numbers = {place: number for number, place in enumerate(self.roles)}

    @cached_property
    def modules(self) -> ModulePaths:
        return ModulePaths(self.roles)

    def commit(self, document: int) -> Commit | None:
        """The commit with this number in the field `subjects`. None for a bulk edit."""
        first, postings = self._commits_from[bisect(self._commits_from, document, key=itemgetter(0)) - 1]
        return postings.commit(document - first)

    def commits_of(self, place: Place) -> list[Commit]:
        return self._repos[place[0]][0].commits_of(place[1])

    def churn(self, place: Place) -> float:
        return self._repos[place[0]][0].churn(place[1])

    def file(self, place: Place) -> File:
        if place not in self._files:
            index = self._repos[place[0]][0].index
            if (file := index.file(place[1])) is None:
                raise index.damaged()
            self._files[place] = file
        return self._files[place]

    def text_for(self, wanted: Collection[str]) -> Field:
        """The field `text`, for other terms than the ticket's."""
        field = Field()
        for postings, _ in self._repos.values():
            postings.add_to(field, "text", wanted)
        return field

    def passages(self, place: Place) -> list[list[str]]:
        postings, first = self._repos[place[0]]
        return postings.passages(self.numbers[place] - first)
