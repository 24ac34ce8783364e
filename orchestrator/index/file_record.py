"""A file to index, and everything that is stored about it."""

from typing import NamedTuple

from orchestrator.index.classify import role_of
from orchestrator.index.model import File, Listed

#: In `Listed.traits`, marks a file that is skipped for its name or mode.
UNREAD = "unread"


class Job(NamedTuple):
    """A file to index. Equal jobs give equal records."""

    path: str
    oid: str
    marks: tuple[tuple[str, bool], ...]
    #: Why it is skipped, where its name or mode is enough to tell.
    skipped: str = ""

    @property
    def blob(self) -> str:
        return self.oid[:12]

    @property
    def traits(self) -> str:
        marks = "".join(f"{'+' if value else '-'}{mark}" for mark, value in self.marks)
        return UNREAD + marks if self.skipped else marks


#: Jobs, each with its file's bytes and a stored file of the same blob, if any.
Batch = list[tuple[Job, bytes, File | None]]


class Record(NamedTuple):
    """A file's line in each table, and its lines in the outline."""

    listed: Listed
    symbols: str = ""
    words: str = ""
    outline: str = ""
    #: False when it was skipped, or its symbols were known under another path.
    parsed: bool = False


def skip(job: Job, reason: str) -> Record:
    return Record(Listed(job.path, job.blob, role_of(job.path, "", dict(job.marks)), job.traits, reason, ""))
