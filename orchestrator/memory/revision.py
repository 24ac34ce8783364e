"""One commit with its catalogue, code and wiki, each loaded lazily."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.memory import entries
from orchestrator.memory.catalogue import Catalogue, open_catalogue
from orchestrator.memory.memory_file import INSTRUCTION, Memory
from orchestrator.memory.source_code import Checkouts, Code
from orchestrator.store import cache
from orchestrator.store.snapshot import Snapshot

if TYPE_CHECKING:
    from orchestrator.documents.wiki_names import Wiki
    from orchestrator.rules.check_list import Check


class Revision:
    """Not thread-safe. For a draft, a part that is already loaded does not see later writes."""

    def __init__(
        self, snapshot: Snapshot, *, home: str = "", checkouts: Checkouts | None = None, audience: str = ""
    ) -> None:
        """`home` is the knowledge repository of a snapshot that was read from a copy, such as a shelf."""
        self.snapshot = snapshot
        #: The kind of agent that reads. Empty for none in particular.
        self.audience = audience
        #: What only this reader is to recall, beside the catalogue: their unlanded and private memories.
        self.own: Sequence[Memory] = ()
        #: By repository, the release branches that the reader works on. With none, it is the tracked branch.
        self.releases: Mapping[str, Sequence[str]] = {}
        #: The reader's demand is in the holdout, so of the memories only a person's instructions reach it.
        self.is_held_out = False
        self._home = home or snapshot.location
        self._checkouts = checkouts

    def reaches(self, entry: entries.Entry) -> bool:
        """Whether an entry is meant for this reader's audience and branch, and its rules allow it."""
        if (
            self.is_held_out
            and isinstance(entry, Memory)
            and not (entry.kind == INSTRUCTION and entry.is_accepted)
        ):
            return False
        if isinstance(entry, Memory) and entry.branches:
            repos, own = self.snapshot.config.repos, entries.repos_of(entry)
            names = (name for name in repos if name in own or not own)
            worked_on = {
                branch for name in names for branch in self.releases.get(name) or [repos[name].branch]
            }
            if worked_on.isdisjoint(entry.branches):
                return False
        return entries.reaches(entry, self.audience) and not self.forbids(entry)

    def forbids(self, entry: entries.Entry) -> bool:
        """Whether it is a learned command that a rule's check would refuse."""
        if not (isinstance(entry, Memory) and entry.remedy):
            return False
        from orchestrator.memory import remedy

        return bool((its := remedy.parse(entry.text)) and its.is_forbidden(self.command_checks))

    def refuses(self, repo: str, command: str) -> bool:
        """Whether a rule's check would stop this reader from running a command in a repository."""
        from orchestrator.memory.remedy import is_refused

        return is_refused(command, repo, self.command_checks)

    @cached_property
    def command_checks(self) -> "list[Check]":
        from orchestrator.rules import check_list, rule_file

        checks = rule_file.checks_for(self.snapshot, self.audience)
        return [check for check in checks if check.kind == check_list.COMMAND]

    @cached_property
    def cache(self) -> Path:
        return cache.derived_folder(self._home)

    @cached_property
    def catalogue(self) -> Catalogue:
        return open_catalogue(self.snapshot, self.cache)

    @cached_property
    def code(self) -> Code:
        return Code(self.snapshot, self._checkouts)

    @cached_property
    def wiki(self) -> "Wiki":
        from orchestrator.documents.wiki_names import Wiki

        return Wiki(self.snapshot, self.catalogue.wiki_pages())
