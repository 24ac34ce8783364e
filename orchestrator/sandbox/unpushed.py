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
KEPT = "unpushed"
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


@dataclass(frozen=True)
class Edits:
    """Files whose content in the old shelf is in no commit of the new branch."""

    paths: list[str]
    #: The commit that they are edits of.
    base: str
    #: Whether lines that the knowledge has removed since `base` are dropped even next to the agent's edits.
    drops_removed_lines: bool = False


def edited(shelf: ShelfGit) -> list[str]:
    """The files that are not as they were committed."""
    status = shelf.listed("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored")
    # `git status` misses a file at the path of a skip-worktree link. A nested repository is left where it is.
    links = [link for link in shelf.links() if (shelf.path / link).is_file()]
    return links + [entry[3:] for entry in status if not entry.endswith("/")]


def move(shelf: ShelfGit, branch: str, commit: str, published: Sequence[str]) -> Edits:
    """Check out `branch` at `commit`, with the commits that are in none of `published` on top.

    Commits that cannot be rebased stay on a branch of their own, and what they changed counts as edits.
    """
    head = shelf.resolve("HEAD") or commit
    fork = shelf.ask("merge-base", head, *published) or _EMPTY_TREE
    paths = edited(shelf)
    if fork != head:
        shelf.run("checkout", "--quiet", "--force", "-B", branch, head, "--")
        # A rebase would drop in silence what was written in a merge commit itself.
        in_merges = shelf.ask(
            "log", "--merges", "--cc", "--name-only", "--format=", head, "--not", *published
        )
        if not in_merges and shelf.ask("rebase", "--quiet", "--onto", commit, fork) is not None:
            return Edits(paths, head)
        shelf.ask("rebase", "--abort")
        keep(shelf, head, "cannot be rebased on newer knowledge. Their changes are now uncommitted edits")
        paths += shelf.listed("diff-tree", "-r", "--name-only", "-z", fork, head, "--")
    shelf.run("checkout", "--quiet", "--force", "-B", branch, commit, "--")
    return Edits(paths, fork)


def keep_branch(shelf: ShelfGit, branch: str, published: Sequence[str]) -> None:
    """Save the unpushed commits of a branch that is not checked out, before it is reset."""
    tip = shelf.resolve(f"refs/heads/{branch}")
    if tip and shelf.ask("rev-list", "-1", tip, "--not", "HEAD", *published):
        keep(shelf, tip, f"were on {branch}, which was not checked out")


def restore(shelf: ShelfGit, old: Path, edits: Edits) -> None:
    """Reapply the edits. Where the knowledge changed the same lines, the agent's version of the file wins."""
    if not edits.paths:
        return
    moved_on = set(shelf.listed("diff-tree", "-r", "--name-only", "-z", edits.base, "HEAD", "--"))
    present = {path for path in edits.paths if _is_entry(old / path)}
    for path in sorted(set(edits.paths) - present - moved_on):
        if _is_entry(shelf.path / path):
            (shelf.path / path).unlink()
    conflicts = []
    for path in sorted(present):
        if path in moved_on and _merge(shelf, path, old / path, edits):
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
        target = Path(tempfile.mkdtemp(prefix=f"{KEPT}-", dir=top), target.name)
        log.warning(f"The knowledge leaves no place for {path}. It is kept as {target.relative_to(top)}.")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)


def keep(shelf: ShelfGit, commit: str, why: str) -> None:
    name = f"{KEPT}-{commit[:12]}"
    shelf.run("update-ref", f"refs/heads/{name}", commit)
    log.warning(f"Unpushed commits on the shelf {why}. The commits are kept on the branch {name}.")


def _is_entry(path: Path) -> bool:
    """Whether a file or a link is there, and is not reached through another link."""
    return (path.is_symlink() or path.is_file()) and os.path.realpath(path.parent) == str(path.parent)


def _merge(shelf: ShelfGit, path: str, ours: Path, edits: Edits) -> bool:
    """Merge the agent's file into the checked-out one. False if they conflict."""
    theirs = shelf.path / path
    is_gone = edits.drops_removed_lines and not os.path.lexists(theirs)
    if ours.is_symlink() or theirs.is_symlink() or not (is_gone or _is_entry(theirs)):
        return False
    base = b""
    with suppress(git.GitFailed):
        base = shelf.run("cat-file", "blob", f"{edits.base}:{path}")
    versions = (base, ours.read_bytes(), b"" if is_gone else theirs.read_bytes())
    merged = carried(shelf, *versions) if edits.drops_removed_lines else _merged(shelf, *versions)
    if merged is not None:
        with tempfile.TemporaryDirectory(dir=shelf.git_dir) as folder:
            Path(folder, theirs.name).write_bytes(merged)
            put(shelf.path, path, Path(folder, theirs.name))
    return merged is not None


def carried(shelf: ShelfGit, base: bytes, own: bytes, newer: bytes) -> bytes:
    """The changes from `base` to `own`, made to `newer`. No line that `newer` has lost comes back."""
    if base == newer:
        return own
    merged = _merged(shelf, base, own, newer)
    if merged is None:
        merged = _merged(shelf, base, own, newer, "--union")
    lost = set(base.splitlines()) - set(newer.splitlines())
    lines = (own if merged is None else merged).splitlines(keepends=True)
    return b"".join(line for line in lines if line.rstrip(b"\r\n") not in lost)


def _merged(shelf: ShelfGit, base: bytes, own: bytes, newer: bytes, *options: str) -> bytes | None:
    """None for a conflict, and for a binary file."""
    if own == newer:
        return own
    with tempfile.TemporaryDirectory(dir=shelf.git_dir) as folder:
        files = [Path(folder, name) for name in ("newer", "base", "own")]
        for file, data in zip(files, (newer, base, own), strict=True):
            file.write_bytes(data)
        with suppress(git.GitFailed):
            return shelf.run("merge-file", "--stdout", *options, *map(str, files))
    return None
