"""Move a shelf off a history that was rewritten, as after a leak. Only what the agent added comes along.

A rebase would not do. Where the agent wrote next to a removed line it conflicts, and the agent's side of the
conflict holds that line. The branch that kept such commits would also keep the old history.
"""

import logging
import os
import shutil
from collections.abc import Sequence

from orchestrator.sandbox import sandbox_paths, unpushed
from orchestrator.sandbox.published import ORIGIN
from orchestrator.sandbox.shelf_git import ShelfGit
from orchestrator.store import disk
from orchestrator.store.objects import Objects
from orchestrator.store.snapshot import Snapshot

log = logging.getLogger(__name__)

_OWN_REFS = ("refs/heads", "refs/tags")
#: A commit and its parents, then its author time, author and subject, which survive a rebase.
_TOLD = ("--no-commit-header", "--format=%H %P:%at %an %s")


class Replay:
    def __init__(self, shelf: ShelfGit, onto: str, tips: Sequence[str], removed: Sequence[str]) -> None:
        """`tips` are the published commits, and `removed` those of them that belong to the old history."""
        self._shelf, self._objects = shelf, Objects(shelf.git_dir)
        self._onto = onto
        told = (line.partition(":") for line in self._lines("rev-list", *_TOLD, *removed))
        self._old = {signature: commits.split()[0] for commits, _, signature in told}
        self._published = [onto, *tips, *self._lines("for-each-ref", "--format=%(objectname)", ORIGIN)]

    def move(self, branch: str) -> unpushed.Edits:
        """Move every branch, tag and stash, and check out `branch`."""
        shelf = self._shelf
        head = shelf.resolve("HEAD") or self._onto
        edits = unpushed.Edits(unpushed.edited(shelf), head, drops_removed_lines=True)
        listed = self._lines("for-each-ref", "--format=%(refname)", *_OWN_REFS)
        refs = {ref: shelf.resolve(ref) for ref in listed}
        for stash in (shelf.ask("rev-list", "--walk-reflogs", "refs/stash", "--") or "").split():
            self._keep_stash(stash)
        shelf.run("checkout", "--quiet", "--force", "-B", branch, self._own_work(head), "--")
        for ref, commit in refs.items():
            if commit and ref != f"refs/heads/{branch}":
                shelf.run("update-ref", "--no-deref", ref, self._own_work(commit))
        return edits

    def forget_old_history(self) -> None:
        shelf = self._shelf
        for ref in self._lines("for-each-ref", "--format=%(refname)"):
            if not ref.startswith(tuple(f"{own}/" for own in _OWN_REFS)):
                shelf.run("update-ref", "--no-deref", "-d", ref)
        shutil.rmtree(shelf.git_dir / "logs", ignore_errors=True)
        for name in ("ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "COMMIT_EDITMSG"):
            (shelf.git_dir / name).unlink(missing_ok=True)
        shelf.run("gc", "--quiet", "--force", "--prune=now")
        log.warning(
            "The knowledge's history was rewritten. The shelf now has the new one, with the agent's unpushed "
            "changes on top, and no longer holds the old commits."
        )

    def _own_work(self, tip: str) -> str:
        top = self._onto
        for line in self._lines(
            "rev-list", "--reverse", "--topo-order", *_TOLD, tip, "--not", *self._published
        ):
            commits, _, signature = line.partition(":")
            commit, *parents = commits.split()
            if len(parents) > 1:
                self._set_aside(commit)
            else:
                top = self._replayed(commit, parents[0] if parents else None, top, self._old.get(signature))
        return top

    def _replayed(self, commit: str, parent: str | None, top: str, original: str | None = None) -> str:
        """Apply the changes of `commit` to `top`, and return the new top.

        If `commit` is a rebased or amended copy of the removed commit `original`, only its differences from
        `original` are applied.
        """
        before, after, now = (Snapshot(self._objects, one, "") for one in (parent, commit, top))
        base = Snapshot(self._objects, original, "") if original else before
        changes: dict[str, bytes | None] = {}
        for path, oid in after.changes("", before.tree()):
            if oid != base.oid(path):
                old, new = base.read(path) or b"", now.read(path) or b""
                changes[path] = unpushed.carried(self._shelf, old, after.blob(oid), new) if oid else None
        tree = self._objects.apply(now.tree(), changes)
        return top if tree is None or tree == now.tree() else self._objects.copy_commit(commit, tree, top)

    def _keep_stash(self, stash: str) -> None:
        base, _index, *untracked = self._lines("rev-parse", f"{stash}^@")
        top = self._replayed(stash, base, self._own_work(base))
        for commit in untracked:
            top = self._replayed(commit, None, top)
        unpushed.keep(self._shelf, top, "were stashed on the old history")

    def _set_aside(self, merge: str) -> None:
        """Save a merge's own changes as a diff. They are not replayed, since they may hold removed text."""
        if typed := self._shelf.run("diff-tree", "--cc", "--no-commit-id", "--no-textconv", merge).strip():
            name = f"{unpushed.KEPT}-{merge[:12]}.diff"
            disk.write_atomically(self._shelf.path.with_name(name), typed + b"\n")
            log.warning(
                "A merge on the shelf has changes of its own, which may hold what was removed. "
                f"They are kept in {sandbox_paths.FOLDER}/{name}."
            )

    def _lines(self, *args: str) -> list[str]:
        return [os.fsdecode(line) for line in self._shelf.run(*args).split(b"\n") if line]
