"""What happened to the code of a stale anchor, for the person who must judge the memory."""

import difflib
from collections.abc import Iterator

from orchestrator import limits
from orchestrator.index import extract
from orchestrator.index.model import Unreadable
from orchestrator.index.source import Source
from orchestrator.memory.memory_file import Anchor
from orchestrator.memory.source_code import RepoCode, hashes

#: How many versions of a file are tried, to find the one that an anchor was tied to.
_MOST_VERSIONS = 40
_MOST_COMMITS = 5
_MOST_LINES = 40


def commits_since(repo: RepoCode, anchor: Anchor, date: str) -> list[str]:
    """The index's newest commits to the anchor's file, a line each."""
    touching = (change for change in repo.history if anchor.path in change.paths and change.date >= date)
    return [f"{c.commit[:10]} {c.date[:10]} {c.subject}" for c in touching][:_MOST_COMMITS]


def difference(source: Source, commit: str, anchor: Anchor) -> list[str]:
    """A diff from the code that the anchor was tied to, to that at `commit`. Empty if that is not found."""
    touching = source.ask(
        "--literal-pathspecs", "rev-list", f"--max-count={_MOST_VERSIONS}", commit, "--", anchor.path
    )
    versions = _versions(source, (touching or "").split(), anchor)
    _, now = next(versions, ("", []))
    then = next((lines for state, lines in versions if state in anchor.hashes), None)
    if then is None:
        return []
    diff = list(difflib.unified_diff(then, now, lineterm="", n=2))[2:]
    more = [f"… {len(diff) - _MOST_LINES} more lines"] if len(diff) > _MOST_LINES else []
    return diff[:_MOST_LINES] + more


def _versions(source: Source, commits: list[str], anchor: Anchor) -> Iterator[tuple[str, list[str]]]:
    """The hash and the lines of the anchor's code in each commit. Both are empty where it is missing."""
    for commit in commits:
        oid = source.ask("rev-parse", "--verify", "--quiet", f"{commit}:{anchor.path}")
        if not oid or not 0 < source.sizes([oid]).get(oid, 0) <= limits.MIB:
            yield "", []
            continue
        try:
            words = extract.source_text(source.blobs([oid])[oid])
            file = extract.extract(anchor.path, oid, words, "source")
        except Unreadable:
            yield "", []
            continue
        lines = words.split("\n")
        if anchor.symbol:
            spans = [symbol for symbol in file.symbols if symbol.name == anchor.symbol]
            lines = [line for symbol in spans for line in lines[symbol.start - 1 : symbol.end]]
        yield hashes(file).get(anchor.symbol, ""), lines
