"""What a ticket's fix changed, beyond its files: its functions and its tests. The ranking sees none of it."""

from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.common import git
from orchestrator.index.classify import role_of
from orchestrator.index.languages import language_of
from orchestrator.index.reader import RepoIndex

#: A path, and a first and last line in it.
Lines = tuple[str, int, int]

_FUNCTIONS = ("function", "method", "macro", "test")
#: A fix is looked for among so many of the changes that landed after its base.
_LATER = 40


def edited_functions(ticket: dict[str, Any], index: RepoIndex) -> list[Lines]:
    """The innermost function around each of `gold_lines`. A line outside every function has none."""
    edited = set()
    for file in filter(None, map(index.file, ticket["gold"])):
        functions = [(file.path, one.start, one.end) for one in file.symbols if one.kind in _FUNCTIONS]
        for line in ticket["gold_lines"].get(file.path, ()):
            if around := [lines for lines in functions if lines[1] <= line <= lines[2]]:
                edited.add(min(around, key=lambda lines: lines[2] - lines[1]))
    return sorted(edited)


def holds_all(spans: list[Lines], edited: list[Lines]) -> bool:
    return all(
        any(own == path and first <= start and end <= last for own, first, last in spans)
        for path, start, end in edited
    )


def edited_tests(ticket: dict[str, Any], clone: Path) -> list[str]:
    """The test files that were edited by the first later change to exactly the ticket's source files."""
    base = int(git(clone, "log", "-1", "--format=%ct", ticket["base_commit"]))
    later = [commit for time, commit in _landed(clone) if time > base][:_LATER]
    options = ("--no-walk=unsorted", "--diff-merges=first-parent", "--no-renames", "--name-status")
    for change in git(clone, "log", *options, "--format=%x00", *later).split("\0") if later else ():
        status = {line[2:]: line[0] for line in change.split("\n") if line}
        code = {path: role_of(path) for path in status if language_of(path)}
        sources = {path for path, role in code.items() if role == "source"}
        if set(ticket["gold"]) <= status.keys() and sources <= set(ticket["gold_files"]):
            return [path for path, role in code.items() if role == "test" and status[path] == "M"]
    return []


@cache
def _landed(clone: Path) -> list[tuple[int, str]]:
    lines = git(clone, "log", "--first-parent", "--reverse", "--format=%ct %H").split("\n")
    return [(int(time), commit) for time, commit in map(str.split, lines)]
