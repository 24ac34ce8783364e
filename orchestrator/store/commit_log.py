"""Who changed what in a knowledge repository, as Git recorded it."""

from dataclasses import dataclass
from datetime import UTC, datetime

from orchestrator import clock
from orchestrator.store.objects import Objects
from orchestrator.text.redaction import redact

_PATHS_SHOWN = 50


@dataclass(frozen=True)
class LogEntry:
    commit: str
    date: str
    actor: str
    subject: str
    #: The first of the paths that it changed, and how many there are in all.
    paths: list[str]
    changed: int


def read_log(objects: Objects, tip: str, paths: list[str], limit: int) -> list[LogEntry]:
    """The newest commits up to `tip` that touched any of `paths`, or anything if there are none."""
    options = [
        "-z",
        "--name-only",
        "--no-renames",
        "--no-follow",
        "--no-show-signature",
        "--root",
        "--encoding=UTF-8",
    ]
    listed = objects.git("log", *options, "--format=%x00%x00%H%n%at%n%an%n%s", f"-{limit}", tip, "--", *paths)
    entries = []
    for record in filter(None, (part.strip("\0") for part in listed.decode(errors="replace").split("\0\0"))):
        header, *changed = redact(record).replace("\0\n", "\0", 1).split("\0")
        commit, seconds, actor, subject = header.split("\n", 3)
        date = clock.stamp(datetime.fromtimestamp(int(seconds), UTC))
        entries.append(LogEntry(commit, date, actor, subject, changed[:_PATHS_SHOWN], len(changed)))
    return entries
