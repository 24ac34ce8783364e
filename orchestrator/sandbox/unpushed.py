"""Carry an agent's unpushed work, committed or not, over to a newer commit of the knowledge."""

import logging
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.sandbox import sandbox_paths
from orchestrator.sandbox.shelf_git import ShelfGit
from orchestrator.store import git
from orchestrator.text.display import one_line

log = logging.getLogger(__name__)

#: Starts the name of a branch, or a folder, that holds work which has no other place.
_KEPT = "unpushed"
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


@dataclass(frozen=True)
class Edits:
    """Files whose content in the old shelf is in no commit of the new branch."""

    paths: list[str]
    #: The commit that they are edits of.
    base: str


def move(shelf: ShelfGit, branch: str, commit: str, published: Sequence[str]) -> Edits:
    """Check out `branch` at `commit`, with the commits that are in none of `published` on top.

    Commits that cannot be rebased stay on a branch of their own, and what they changed counts as edits.
    """
    head = shelf.resolve("HEAD") or commit
    fork = shelf.ask("merge-base", head, *published) or _EMPTY_TREE
    status = shelf.listed("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored")
    # Git does not look at the path of a hidden link, and a nested repository stays where it is.
    edited = [link for link in shelf.links() if (shelf.path / link).is_file()]
    edited += [entry[3:] for entry in status if not entry.endswith("/")]
    if fork != head:
        shelf.run("checkout", "--quiet", "--force", "-B", branch, head, "--")
        # A rebase would drop in silence what was written in a merge commit itself.
        in_merges = shelf.ask(
            "log", "--merges", "--cc", "--name-only", "--format=", head, "--not", *published
        )
        if not in_merges and shelf.ask("rebase", "--quiet", "--onto", commit, fork) is not None:
            return Edits(edited, head)
        shelf.ask("rebase", "--abort")
        _keep(shelf, head, "cannot be rebased on newer knowledge. Their changes are now uncommitted edits")
        edited += shelf.listed("diff-tree", "-r", "--name-only", "-z", fork, head, "--")
    shelf.run("checkout", "--quiet", "--force", "-B", branch, commit, "--")
    return Edits(edited, fork)


def keep_branch(shelf: ShelfGit, branch: str, published: Sequence[str]) -> None:
    """Save the unpushed commits of a branch that is not checked out, before it is reset."""
    tip = shelf.resolve(f"refs/heads/{branch}")
    if tip and shelf.ask("rev-list", "-1", tip, "--not", "HEAD", *published):
        _keep(shelf, tip, f"were on {branch}, which was not checked out")


def restore(shelf: ShelfGit, old: Path, edits: Edits) -> None:
    """Make the edits again. Where the knowledge changed the same lines, the agent's file stands."""
    if not edits.paths:
        return
    moved_on = set(shelf.listed("diff-tree", "-r", "--name-only", "-z", edits.base, "HEAD", "--"))
    present = {path for path in edits.paths if _is_entry(old / path)}
    for path in sorted(set(edits.paths) - present - moved_on):
        if _is_entry(shelf.path / path):
            (shelf.path / path).unlink()
    conflicts = []
    for path in sorted(present):
        if path in moved_on and _merge(shelf, path, old / path, edits.base):
            continue
        put(shelf.path, path, old / path)
        if path in moved_on:
            conflicts.append(path)
    if conflicts:
        log.warning(
            f"Newer knowledge also changed {one_line(', '.join(conflicts), 300)}. The shelf keeps the "
            f"unpushed version; `git -C {sandbox_paths.SHELF} diff` compares them."
        )


def put(top: Path, path: str, source: Path) -> None:
    """Copy a file or link to `path` below `top`, or to a new folder if something is in the way."""
    target = top / path
    with suppress(OSError):
        target.rmdir()
    on_the_way = [top / folder for folder in Path(path).parents]
    if (target.is_dir() and not target.is_symlink()) or any(map(_is_entry, on_the_way)):
        target = Path(tempfile.mkdtemp(prefix=f"{_KEPT}-", dir=top), target.name)
        log.warning(f"The knowledge leaves no place for {path}. It is kept as {target.relative_to(top)}.")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)


def _keep(shelf: ShelfGit, commit: str, why: str) -> None:
    name = f"{_KEPT}-{commit[:12]}"
    shelf.run("update-ref", f"refs/heads/{name}", commit)
    log.warning(f"Unpushed commits on the shelf {why}. The commits are kept on the branch {name}.")


def _is_entry(path: Path) -> bool:
    """Whether a file or a link is there, and is not reached through another link."""
    return (path.is_symlink() or path.is_file()) and os.path.realpath(path.parent) == str(path.parent)


def _merge(shelf: ShelfGit, path: str, ours: Path, base: str) -> bool:
    """Merge the agent's file into the checked-out one. False if they conflict."""
    theirs = shelf.path / path
    if ours.is_symlink() or theirs.is_symlink() or not _is_entry(theirs):
        return False
    with tempfile.NamedTemporaryFile(dir=shelf.git_dir) as ancestor:
        with suppress(git.GitFailed):
            ancestor.write(shelf.run("cat-file", "blob", f"{base}:{path}"))
            ancestor.flush()
        if ours.read_bytes() == theirs.read_bytes():
            return True
        try:
            merged = shelf.run("merge-file", "--stdout", str(ours), ancestor.name, str(theirs))
        except git.GitFailed:
            return False
    theirs.unlink()
    theirs.write_bytes(merged)
    return True
