"""Reads and writes of a knowledge repository, the same for every kind of location."""

import os
import random
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from orchestrator.errors import BadInput, NotFound, Unavailable
from orchestrator.store import git
from orchestrator.store.branch import Branch, Uncertain
from orchestrator.store.objects import Damaged
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text.display import one_line
from orchestrator.text.redaction import redact

T = TypeVar("T")

_ATTEMPTS = 60
_FAULTS = 3
#: A race that is lost this often to nobody is a lock that a crash left behind.
_STANDSTILLS = 10
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 8.0


class KnowledgeStore:
    def __init__(self, branch: Branch) -> None:
        self.branch = branch

    def snapshot(self, at: str | None = None) -> Snapshot:
        """The newest commit, or the one whose id starts with `at`."""
        return self.snapshot_from(self.branch.read_tip(), at)

    def snapshot_from(self, tip: str | None, at: str | None = None) -> Snapshot:
        """Like `snapshot`, for a caller that already knows the tip."""
        return Snapshot(self.branch.objects, tip if at is None else self._resolve(at), self.branch.location)

    def write(self, change: Callable[[Draft], T], actor: str) -> T:
        """Commit what `change` does to a draft of the newest commit, and return its result.

        After a lost race `change` runs again on the new snapshot, so it must have no other effect.
        If it changes nothing, there is no commit.
        """
        operation = os.urandom(16).hex()
        #: Results of the commits whose fate is unknown. A delayed push can land during a later attempt.
        in_doubt: dict[str, T] = {}
        faults = 0
        lost_at: Counter[str | None] = Counter()
        for attempt in range(_ATTEMPTS):
            try:
                with self.branch.writing():
                    tip = self.branch.write_tip()
                    for commit, result in in_doubt.items():
                        if self._contains(tip, commit):
                            return result
                    if faults == _FAULTS:
                        break
                    draft = Draft(self.branch.objects, tip, self.branch.location)
                    result = change(draft)
                    if not draft.changed:
                        return result
                    commit = self._commit(draft, actor, operation)
                    in_doubt[commit] = result
                    if self.branch.publish(tip, commit):
                        return result
                    del in_doubt[commit]
                    lost_at[tip] += 1
                    if lost_at[tip] == _STANDSTILLS:
                        raise self._stuck()
            except (Uncertain, Damaged) as fault:
                faults, last_fault = faults + 1, fault
                if faults > _FAULTS:
                    break
            time.sleep(random.uniform(0, min(_LONGEST_WAIT, _FIRST_WAIT * 2**attempt)))
        if faults >= _FAULTS:
            raise Unavailable(str(last_fault))
        raise Unavailable(
            f"Other writers got to {self.branch.location} first {_ATTEMPTS} times. "
            "Nothing was written; try again."
        )

    def write_beside(self, name: str, change: Callable[[Draft], T], actor: str) -> T:
        """Like `write`, but the commit starts the new branch `name`, and the default branch stays."""
        try:
            git.run("check-ref-format", f"refs/heads/{name}" if name.isprintable() else "")
        except git.GitFailed:
            raise BadInput(f"'{one_line(name, 100)}' cannot be the name of a Git branch.") from None
        with self.branch.writing():
            tip = self.branch.write_tip()
            draft = Draft(self.branch.objects, tip, self.branch.location)
            result = change(draft)
            if draft.changed:
                self.branch.fork(name, tip, self._commit(draft, actor, os.urandom(16).hex()))
            return result

    def _stuck(self) -> Unavailable:
        return Unavailable(
            f"{self.branch.location} cannot update {self.branch.name}, although nobody else moves it. "
            "Nothing was written. Look there for a stale lock file or a full disk, then try again."
        )

    def _commit(self, draft: Draft, actor: str, operation: str) -> str:
        subject, *body = [one_line(redact(line), 200) for line in draft.subjects or ["Update knowledge"]]
        paragraphs = [subject, "\n".join(body), f"Actor: {actor}\nOperation-Id: {operation}"]
        message = "\n\n".join(filter(None, paragraphs)) + "\n"
        tree = draft.tree()
        assert tree is not None, "no write empties the repository"
        return self.branch.objects.commit(tree, draft.commit or None, message, actor)

    def _contains(self, tip: str | None, commit: str) -> bool:
        with suppress(git.GitFailed):
            return tip is not None and not self.branch.objects.git("merge-base", "--is-ancestor", commit, tip)
        return False

    def _resolve(self, at: str) -> str:
        if re.fullmatch(r"[0-9a-fA-F]{4,40}", at):
            with suppress(git.GitFailed):
                return (
                    self.branch.objects.git("rev-parse", "--verify", "--quiet", f"{at}^{{commit}}")
                    .decode()
                    .strip()
                )
        raise NotFound(f"{self.branch.location} has no commit '{at}'. `orchestrator log` lists commit ids.")
