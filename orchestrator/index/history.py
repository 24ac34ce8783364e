"""`history/`: recent commits of a source repository, in a file for each month."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime

from orchestrator import clock
from orchestrator.config import Repo
from orchestrator.index import index_format
from orchestrator.index.model import Change, Changes
from orchestrator.index.scan import path_filter
from orchestrator.index.source import Commit, storable
from orchestrator.index.target import Target
from orchestrator.store.git import GitFailed
from orchestrator.text.display import one_line
from orchestrator.text.redaction import redact

log = logging.getLogger(__name__)

COMMITS = 3000
#: A commit that touches more files than this says little about any of them.
_PATHS = 200
_SUBJECT_WIDTH = 200
_LAST_SECOND = 253_402_300_799


def updated(
    stored: Sequence[Change], target: Target, commit: str, repo: Repo, *, reread: bool
) -> list[Change]:
    """The history of `commit`, newest first.

    What a shallow clone cannot see is kept from `stored`. The rest is read again only with `reread`.
    """
    source, continues = target.lineage(commit)
    keeps = path_filter(repo)
    ends = source.cut_off(commit)
    # A boundary commit seems to touch every file.
    visible = [id for id in source.ancestors(commit, COMMITS) if id not in ends]
    known = {change.commit: change for change in stored}
    wanted = [id for id in visible if reread or id not in known]
    try:
        known |= {change.commit: change for change in _changes(source.commits(wanted), keeps)}
    except GitFailed as failure:
        # A clone made with `--filter=tree:0` has the commits, but not what they touched.
        log.warning(f"The history is not extended, since Git cannot read it ({failure.reason}).")
    changes = {id: known[id] for id in visible if id in known}
    if ends:
        unseen = [change for change in stored if change.commit not in changes]
        if not continues:
            # The branch may have been rewritten, so only what is older than the boundary is kept.
            horizon = _stamp(max(source.commit(end).time for end in ends))
            unseen = [change for change in unseen if change.date <= horizon]
        if reread:
            unseen = [change._replace(paths=tuple(filter(keeps, change.paths))) for change in unseen]
        changes |= {change.commit: change for change in unseen}
    return _newest(changes.values())


def including(changes: Sequence[Change], commit: Commit, touched: Sequence[str]) -> list[Change]:
    """`changes` and a commit whose paths Git cannot tell, and that are given as they are stored."""
    if any(change.commit == commit.id for change in changes):
        return list(changes)
    return _newest([_change(commit, touched), *changes])


def _newest(changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: change.date, reverse=True)[:COMMITS]


def _stamp(seconds: int) -> str:
    return clock.stamp(datetime.fromtimestamp(min(max(seconds, 0), _LAST_SECOND), UTC))


def _changes(commits: list[Commit], keeps: Callable[[str], bool]) -> Iterator[Change]:
    paths = list(filter(keeps, {path: None for commit in commits for path in commit.paths}))
    stored_as = dict(zip(paths, storable(paths), strict=True))
    for commit in commits:
        yield _change(commit, [stored_as[path] for path in commit.paths if path in stored_as])


def _change(commit: Commit, touched: Sequence[str]) -> Change:
    subject = one_line(redact(commit.subject.encode(errors="replace").decode()), _SUBJECT_WIDTH)
    return Change(commit.id, _stamp(commit.time), subject, tuple(touched[:_PATHS]))


def files(changes: Sequence[Change]) -> Changes:
    months = defaultdict(list)
    for change in changes:
        months[f"{index_format.HISTORY}/{change.date[:7]}.tsv"].append(
            "\t".join([*change[:3], *change.paths]) + "\n"
        )
    return {path: "".join(lines).encode() for path, lines in months.items()}
