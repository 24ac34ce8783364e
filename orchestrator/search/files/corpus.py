"""The indexed files of some repositories, as far as one ticket's terms need them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from orchestrator.index.imports import ModulePaths, Place
from orchestrator.index.model import Change, File, Role
from orchestrator.search.bm25 import Field
from orchestrator.search.files.postings import FIELDS, Postings

#: A commit of more files than this says little about any of them.
_SWEEP = 30


class Commit(NamedTuple):
    repo: str
    subject: str
    paths: tuple[str, ...]
    #: Those of its paths that are source files today.
    sources: set[str]


class Corpus:
    """Repositories share one set of statistics, so that their scores compare."""

    def __init__(self, repos: Sequence[Postings], wanted: Collection[str]) -> None:
        self.fields = {name: Field() for name in FIELDS}
        #: In the order of the documents in the fields.
        self.roles: dict[Place, Role] = {}
        self._history: list[tuple[str, Change]] = []
        self._repos: dict[str, tuple[Postings, int]] = {}
        self._files: dict[Place, File] = {}
        for postings in repos:
            repo = postings.index.name
            self._repos[repo] = postings, len(self.roles)
            self.roles |= {(repo, path): role for path, role in postings.files()}
            self._history += [(repo, change) for change in postings.index.history()]
            for name, field in self.fields.items():
                postings.add_to(field, name, wanted)
        self.numbers = {place: number for number, place in enumerate(self.roles)}

    @cached_property
    def modules(self) -> ModulePaths:
        return ModulePaths(self.roles)

    @cached_property
    def commits(self) -> dict[int, Commit]:
        """By document number in the field `subjects`, without the sweeping ones."""
        sources: defaultdict[str, set[str]] = defaultdict(set)
        for (repo, path), role in self.roles.items():
            if role == "source":
                sources[repo].add(path)
        return {
            number: Commit(repo, change.subject, change.paths, sources[repo].intersection(change.paths))
            for number, (repo, change) in enumerate(self._history)
            if len(change.paths) <= _SWEEP
        }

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
