"""What this user has learned on each branch that has not landed. The records never leave the machine."""

import json
import logging
import os
from contextlib import AbstractContextManager, suppress
from typing import Any, Self

from orchestrator.base.errors import BadInput
from orchestrator.base.models import Model
from orchestrator.demands import ids
from orchestrator.memory import memory_file
from orchestrator.memory.memory_file import Memory
from orchestrator.sandbox.joined import made_personal_folder, personal_folder
from orchestrator.store import disk, memory_paths
from orchestrator.text import decoding
from orchestrator.text.display import slugify
from orchestrator.text.redaction import redact

log = logging.getLogger(__name__)

#: How many entries a reflog had, and the last of them, by which it is found once older ones have expired.
Cursor = tuple[int, str]


class Learned(Model):
    id: str
    #: It lands with the tip at this place in `BranchWork.tips`, or with a later one.
    after: int
    #: Its front matter and text, until the knowledge repository is known to have it.
    unsent: dict[str, Any] | None = None


class BranchWork(Model):
    """One life of one branch, from the first finding until it lands."""

    id: str
    repo: str
    #: The name of the checkout's state folder, and the Git folder of the worktree.
    checkout: str
    git_dir: str
    #: Empty for a detached HEAD.
    branch: str
    #: Also in the branch's Git settings, which Git renames and deletes with the branch.
    mark: str = ""
    #: The demand that its name gives, if any.
    ticket: str = ""
    #: The name of its own demand, which stays when the branch is renamed.
    demand: str = ""
    by_stranger: bool = False
    #: The commit that was checked out when it began, and where the reflogs ended then.
    start: str
    head_log: Cursor
    branch_log: Cursor
    #: Where the tracked branch stood then.
    base: str = ""
    #: Where the branch has been after each commit of its own, oldest first.
    tips: tuple[str, ...] = ()
    #: The files that were being edited when something was learned.
    files: tuple[str, ...] = ()
    learned: tuple[Learned, ...] = ()
    #: When it last got a finding or a commit.
    active_at: str
    #: Whether it is known to have landed, so that what is learned from here on is new work.
    has_landed: bool = False

    @property
    def demand_id(self) -> str:
        return self.ticket or self.demand

    def named(self, work_id: str) -> Self:
        """With this id, and a demand that no other person's branch and no later one can have."""
        words = slugify(redact(self.branch))[:40].strip("-._")
        readable = f"{ids.BRANCH_PREFIX}{words}-{work_id[:8]}"
        is_usable = words and ids.is_valid(readable)
        return self.changed(id=work_id, demand=readable if is_usable else ids.BRANCH_PREFIX + work_id[:8])

    def unsent(self) -> list[Memory]:
        memories = []
        for fields in filter(None, (one.unsent for one in self.learned)):
            keys = {key: value for key, value in fields.items() if key != "text"}
            path = memory_paths.own_path(self.demand_id, keys["id"])
            memory = memory_file.from_keys(keys, fields["text"], "An unsent finding", path)
            memories.append(memory.changed(demand=self.demand_id, sources=(self.demand_id,)))
        return memories


def new_id() -> str:
    return os.urandom(8).hex()


def locked(location: str) -> AbstractContextManager[None]:
    """Hold this from reading a record until it is saved."""
    return disk.locked(made_personal_folder(location) / "lock")


def load_all(location: str) -> list[BranchWork]:
    """Those of all this user's checkouts."""
    found = []
    for path in sorted(personal_folder(location).glob("work-*.json")):
        try:
            with suppress(FileNotFoundError):
                fields = decoding.parse_json(path.read_text("utf-8", "replace"), str(path))
                found.append(BranchWork.checked(fields, str(path)))
        except BadInput as problem:
            log.warning(f"Passed over a branch's record: {problem}")
    return found


def save(location: str, work: BranchWork) -> None:
    disk.write_atomically(
        made_personal_folder(location) / f"work-{work.id}.json",
        json.dumps(work.as_dict(), indent=1).encode(),
    )


def delete(location: str, work: BranchWork) -> None:
    (personal_folder(location) / f"work-{work.id}.json").unlink(missing_ok=True)
