"""Who changed what in a knowledge repository, as Git recorded it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from orchestrator import clock
from orchestrator.errors import OrchestratorError
from orchestrator.store import ancestry
from orchestrator.store.branch import Branch
from orchestrator.text.redaction import redact

log = logging.getLogger(__name__)

_PATHS_SHOWN = 50
_FORMAT = "--format=%x00%x00%H%n%at%n%an%n%s"
_OPTIONS = ("-z", "--no-renames", "--no-follow", "--no-show-signature", "--root", "--encoding=UTF-8")


@dataclass(frozen=True)
class LogEntry:
    commit: str
    date: str
    actor: str
    subject: str
    #: The first `_PATHS_SHOWN` paths that it changed, and how many there are in all.
    paths: list[str]
    changed: int
    #: A unified diff, if one was asked for.
    diff: str = ""


def read_log(
    branch: Branch,
    tip: str,
    paths: Sequence[str],
    limit: int,
    *,
    since: datetime | None = None,
    skip: int = 0,
    with_paths: bool = True,
) -> list[LogEntry]:
    """The newest commits up to `tip` that touched any of `paths`. With no `paths`, all commits count.

    Without `with_paths`, the cost does not depend on the size of the commits. If a shallow clone cannot be
    deepened, there is a warning, and its oldest commit lists no paths.
    """
    period = [f"--since={clock.stamp(since)}"] if since else []
    options = [*_OPTIONS, f"-{limit}", f"--skip={skip}", *period, *["--name-only"] * with_paths]
    entries: list[LogEntry] = []
    boundary: frozenset[str] = frozenset()
    try:
        for boundary in ancestry.widening(branch):
            entries = _entries(branch.objects.git("log", *options, _FORMAT, tip, "--", *paths))
            walked = [entry.commit for entry in entries]
            if boundary and len(entries) < limit:
                walked = branch.objects.git("rev-list", *period, tip).decode().split()
            if boundary.isdisjoint(walked):
                break
    except OrchestratorError as problem:
        if not boundary:
            raise
        lack = "Older commits are out of reach, and are left out."
        log.warning(f"{lack} {problem}", extra={"notice": lack})
    # Git reports a commit at a shallow boundary as adding every file.
    whole = (replace(one, paths=[], changed=0) if one.commit in boundary else one for one in entries)
    return [entry for entry in whole if not (paths and entry.commit in boundary)]


def _entries(listed: bytes) -> list[LogEntry]:
    entries = []
    for record in filter(None, (part.strip("\0") for part in listed.decode(errors="replace").split("\0\0"))):
        header, *changed = redact(record).replace("\0\n", "\0", 1).split("\0")
        commit, seconds, actor, subject = header.split("\n", 3)
        date = clock.stamp(datetime.fromtimestamp(int(seconds), UTC))
        entries.append(LogEntry(commit, date, actor, subject, changed[:_PATHS_SHOWN], len(changed)))
    return entries
