"""Who changed what in a knowledge repository, as Git recorded it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from orchestrator import clock
from orchestrator.store.objects import Objects
from orchestrator.text.redaction import redact

_PATHS_SHOWN = 50
_OPTIONS = ("-z", "--no-renames", "--no-follow", "--no-show-signature", "--root", "--encoding=UTF-8")


@dataclass(frozen=True)
class LogEntry:
    commit: str
    date: str
    actor: str
    subject: str
    #: The first of the paths that it changed, and how many there are in all.
    paths: list[str]
    changed: int
    #: A unified diff, if one was asked for.
    diff: str = ""


def read_log(
    objects: Objects,
    tip: str,
    paths: Sequence[str],
    limit: int,
    *,
    since: datetime | None = None,
    skip: int = 0,
    with_paths: bool = True,
) -> list[LogEntry]:
    """The newest commits up to `tip` that touched any of `paths`, or anything if there are none.

    Without `with_paths`, the time that it takes does not depend on the size of the commits.
    """
    options = [*_OPTIONS, f"-{limit}", f"--skip={skip}", "--format=%x00%x00%H%n%at%n%an%n%s"]
    options += ["--name-only"] if with_paths else []
    options += [f"--since={clock.stamp(since)}"] if since else []
    listed = objects.git("log", *options, tip, "--", *paths)
    entries = []
    for record in filter(None, (part.strip("\0") for part in listed.decode(errors="replace").split("\0\0"))):
        header, *changed = redact(record).replace("\0\n", "\0", 1).split("\0")
        commit, seconds, actor, subject = header.split("\n", 3)
        date = clock.stamp(datetime.fromtimestamp(int(seconds), UTC))
        entries.append(LogEntry(commit, date, actor, subject, changed[:_PATHS_SHOWN], len(changed)))
    return entries


def parent_of(objects: Objects, commit: str) -> str | None:
    """The first parent. None for the first commit."""
    return next(iter(objects.git("rev-list", "-1", "--parents", commit).decode().split()[1:]), None)
