"""The agent's unpushed edits to a demand's findings on its shelf.

A close treats them as if they had been pushed. For findings that the agent did not touch, the knowledge
repository's version wins, since people may have corrected it.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator import limits
from orchestrator.app.transitions import ShelfEdits, check_findings
from orchestrator.demands import demand_folder, findings, ids
from orchestrator.demands.findings import Finding
from orchestrator.errors import BadInput
from orchestrator.sandbox import agent_files, published, sandbox_paths
from orchestrator.sandbox.shelf_git import ShelfGit
from orchestrator.store import git
from orchestrator.text import decoding

log = logging.getLogger(__name__)

#: Contents by path.
_Files = Mapping[str, bytes]


def _refuse(problem: BadInput) -> None:
    raise problem


def read_shelf(path: Path, demand_id: str, unreadable: Callable[[BadInput], None] = _refuse) -> ShelfEdits:
    """From the files as they are on disk, and from the commits on branches that are not checked out."""
    if path.is_symlink() or path.parent.is_symlink():
        unreadable(BadInput(f"{path} is behind a symbolic link, which is not followed. Move it back."))
        return ShelfEdits()
    shelf = ShelfGit(path)
    on_disk = {
        name: _on_disk(path, name, limits.FINDINGS_FILE_BYTES) or b""
        for name in findings.files_on_disk(path, demand_id)
    }
    if not shelf.is_self_contained():
        return ShelfEdits(_compare({}, on_disk, unreadable)[0])
    shared = published.tips(shelf)
    pushed = _files_at(shelf, shelf.ask("merge-base", "HEAD", *shared), demand_id)
    # A missing shelf or folder does not mean that the agent deleted the pushed findings.
    if not (path / ids.folder(demand_id)).is_dir():
        pushed = {}
    added, removed = _compare(pushed, on_disk, unreadable)
    for branch in (shelf.ask("for-each-ref", "--format=%(objectname)", "refs/heads") or "").split():
        fork = shelf.ask("merge-base", branch, "HEAD", *shared)
        if fork != branch:
            before, after = _files_at(shelf, fork, demand_id), _files_at(shelf, branch, demand_id)
            added += _compare(before, after, unreadable)[0]
    return ShelfEdits(added, frozenset(removed))


def read_progress(path: Path, demand_id: str) -> str | None:
    """The shelf's progress snapshot, if the agent has written it."""
    name = f"{ids.folder(ids.clean(demand_id))}/{demand_folder.PROGRESS}"
    data, shelf = _on_disk(path, name, limits.PROGRESS_BYTES), ShelfGit(path)
    if not data:
        return None
    if shelf.is_self_contained() and (pushed := shelf.ask("merge-base", "HEAD", *published.tips(shelf))):
        with suppress(git.GitFailed):
            if shelf.run("cat-file", "blob", f"{pushed}:{name}") == data:
                return None
    return decoding.decode(data, f"{sandbox_paths.SHELF}/{name}", limits.PROGRESS_BYTES).strip() or None


def _compare(
    before: _Files, after: _Files, unreadable: Callable[[BadInput], None]
) -> tuple[list[Finding], set[Finding]]:
    """The findings that were added, and those that were removed."""
    old: set[Finding] = set()
    new: list[Finding] = []
    for name in sorted(name for name in {*before, *after} if before.get(name) != after.get(name)):
        try:
            new += check_findings(
                findings.decode(after.get(name, b""), f"{sandbox_paths.SHELF}/{name}"), name
            )
        except BadInput as problem:
            # The sandbox may be deleted after a close, so an unreadable findings file is an error. Any other
            # file only gives a warning.
            if name.split("/", 2)[2].lower().startswith("finding"):
                unreadable(problem)
            else:
                log.warning(f"{problem} No findings were taken from it: fix it, then run this again.")
        else:
            with suppress(BadInput):
                old.update(findings.decode(before.get(name, b""), name))
    return [finding for finding in new if finding not in old], old.difference(new)


def _on_disk(shelf: Path, name: str, limit: int) -> bytes | None:
    return agent_files.head(shelf.parent.parent, f"{sandbox_paths.SHELF}/{name}", limit)


def _files_at(shelf: ShelfGit, commit: str | None, demand_id: str) -> _Files:
    """The findings files at a commit. Empty if the shelf is damaged, so that all its files count as new."""
    with suppress(git.GitFailed):
        return dict(_committed(shelf, commit, demand_id)) if commit else {}
    return {}


def _committed(shelf: ShelfGit, commit: str, demand_id: str) -> Iterator[tuple[str, bytes]]:
    names = shelf.listed("ls-tree", "--name-only", "-z", commit, f"{ids.FOLDER}/")
    for folder in (name for name in names if name.casefold() == ids.folder(demand_id).casefold()):
        for entry in shelf.listed("ls-tree", "-r", "-z", commit, folder):
            details, _, name = entry.partition("\t")
            mode, _, oid = details.split()
            if mode.startswith("100") and findings.belongs_to(demand_id, name):
                yield name, shelf.run("cat-file", "blob", oid)[: limits.FINDINGS_FILE_BYTES + 1]
