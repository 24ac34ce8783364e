"""The shelf: a shallow clone of the knowledge at the package's commit, with unpushed work on top.

Its checkout is sparse. Its objects are complete, so this program can read all of it with no network.
"""

import itertools
import logging
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.base import limits
from orchestrator.base.errors import OrchestratorError
from orchestrator.demands import ids, order_file
from orchestrator.demands.findings import is_findings_file
from orchestrator.index import index_format
from orchestrator.sandbox import agent_files, sandbox_paths, shelf_git
from orchestrator.sandbox.shelf_git import ORIGIN, PROVISIONED, ShelfGit
from orchestrator.sandbox.surrounding_checkout import ignore_pattern
from orchestrator.store import ancestry, disk, git
from orchestrator.store.branch import Branch
from orchestrator.store.objects import Objects
from orchestrator.store.snapshot import Snapshot, is_safe
from orchestrator.text.display import one_line

log = logging.getLogger(__name__)

#: Starts the name of a branch, or a folder, that holds work which has no other place.
_UNPUSHED = "unpushed"
_IGNORED, _SPARSE = ".git/info/exclude", ".git/info/sparse-checkout"
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

_OWN_REFS = ("refs/heads", "refs/tags")
#: A commit and its parents, then its author time, author and subject, which survive a rebase.
_WITH_SIGNATURE = ("--no-commit-header", "--format=%H %P:%at %an %s")

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


@dataclass(frozen=True)
class Edits:
    """Files whose content in the old shelf is in no commit of the new branch."""

    paths: list[str]
    #: The commit that they are edits of.
    base: str
    #: Whether lines that the knowledge has removed since `base` are dropped even next to the agent's edits.
    drops_removed_lines: bool = False


@dataclass(frozen=True)
class Upstream:
    """The knowledge that a shelf is a clone of."""

    store: Branch
    commit: str
    #: The demand that the shelf is for.
    demand: str = ""
    #: The source repositories that the demand involves.
    repos: Sequence[str] = ()

    @property
    def location(self) -> str:
        return self.store.location

    @property
    def branch(self) -> str:
        return self.store.name

    @property
    def patterns(self) -> bytes:
        """What is checked out, in the syntax of `.gitignore`. The last line that matches a path decides."""
        for_grep = (index_format.OUTLINE, index_format.HISTORY)
        derived = (index_format.DATA, index_format.LANDED, *for_grep)
        lines = [
            "/*",
            *(f"!/{index_format.folder('*')}/{part}/" for part in derived),
            *(
                ignore_pattern(f"{index_format.folder(name)}/{part}/")
                for name in self.repos
                for part in for_grep
            ),
            # Review comments, a model's answers and other agents' orders could pass for knowledge.
            "!/events/repos/*/reviews/",
            "!/kept-answers/",
            f"!/{ids.FOLDER}/{order_file.PREFIX}*/{order_file.ORDER}",
            ignore_pattern(order_file.path_of(self.demand, order_file.ORDER)),
        ]
        return "".join(f"{line}\n" for line in lines).encode()

    def has_removed(self, commit: str) -> bool:
        """Whether a published commit has been removed from the history. False if that cannot be checked."""
        try:
            if commit == self.commit or ancestry.contains(self.store, self.commit, commit):
                return False
            # The agent may have fetched it a moment ago.
            return not ancestry.contains(self.store, self.store.read_tip() or self.commit, commit)
        except OrchestratorError:
            return False


def is_current(path: Path, upstream: Upstream) -> bool:
    shelf = ShelfGit(path)
    return (
        shelf.resolve(PROVISIONED) == upstream.commit
        and (agent_files.head(path, _SPARSE, limits.LOCK_BYTES) or b"").startswith(upstream.patterns)
        and shelf.ask("merge-base", "--is-ancestor", upstream.commit, "HEAD") is not None
        and shelf.ask("symbolic-ref", "--quiet", "HEAD") is not None
        and shelf.ask("config", "--local", "remote.origin.url") == upstream.location
        and shelf_git.published_tips(shelf) == [upstream.commit]
    )


def update(staged: Path, live: Path, upstream: Upstream, new: Path | None = None) -> None:
    """Bring `staged`, a copy of the shelf `live`, to the upstream's commit. `live` is only read.

    If there is no shelf yet, the one that `create` made at `new` is moved there.
    """
    shelf = ShelfGit(staged)
    if new and new.exists() and not staged.exists():
        new.rename(staged)
    else:
        _update(shelf, live, upstream)
    _add_moved_files(shelf, upstream)


def _update(shelf: ShelfGit, live: Path, upstream: Upstream) -> None:
    if not shelf.path.exists():
        create(shelf.path, upstream)
        return
    if _is_sound(shelf):
        try:
            if not is_current(shelf.path, upstream):
                _refresh(shelf, live, upstream)
            return
        except git.GitFailed:
            if shelf.ask("fsck", "--no-dangling") is not None and shelf.ask("ls-files") is not None:
                raise
    _replace_damaged(shelf, live, upstream)


def _edited(shelf: ShelfGit) -> list[str]:
    """The files that are not as they were committed."""
    # Git reads again each file that is as new as its index. After this, neither it nor the checkout has to.
    shelf.ask("update-index", "-q", "--refresh")
    status = shelf.listed("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored")
    # `git status` misses a file at the path of a skip-worktree link. A nested repository is left where it is.
    links = [link for link in shelf.links() if (shelf.path / link).is_file()]
    return links + [entry[3:] for entry in status if not entry.endswith("/")]


def _rebase(shelf: ShelfGit, branch: str, commit: str, published: Sequence[str]) -> Edits:
    """Check out `branch` at `commit`, with the commits that are in none of `published` on top.

    Commits that cannot be rebased stay on a branch of their own, and what they changed counts as edits.
    """
    head = shelf.resolve("HEAD") or commit
    fork = shelf.ask("merge-base", head, *published) or _EMPTY_TREE
    paths = _edited(shelf)
    if fork != head:
        shelf.run("checkout", "--quiet", "--force", "-B", branch, head, "--")
        # A rebase would drop in silence what was written in a merge commit itself.
        in_merges = shelf.ask(
            "log", "--merges", "--cc", "--name-only", "--format=", head, "--not", *published
        )
        if not in_merges and shelf.ask("rebase", "--quiet", "--onto", commit, fork) is not None:
            return Edits(paths, head)
        shelf.ask("rebase", "--abort")
        _keep_commits(
            shelf, head, "cannot be rebased on newer knowledge. Their changes are now uncommitted edits"
        )
        paths += shelf.listed("diff-tree", "-r", "--name-only", "-z", fork, head, "--")
    shelf.run("checkout", "--quiet", "--force", "-B", branch, commit, "--")
    return Edits(paths, fork)


def _keep_branch(shelf: ShelfGit, branch: str, published: Sequence[str]) -> None:
    """Save the unpushed commits of a branch that is not checked out, before it is reset."""
    tip = shelf.resolve(f"refs/heads/{branch}")
    if tip and shelf.ask("rev-list", "-1", tip, "--not", "HEAD", *published):
        _keep_commits(shelf, tip, f"were on {branch}, which was not checked out")


def _restore_edits(shelf: ShelfGit, old: Path, edits: Edits) -> None:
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
        if path in moved_on and _merge_edit(shelf, path, old / path, edits):
            continue
        _put(shelf.path, path, old / path)
        if path in moved_on:
            conflicts.append(path)
    if conflicts:
        log.warning(
            f"Newer knowledge also changed {one_line(', '.join(conflicts), 300)}. The shelf keeps the "
            f"unpushed version; `git -C {sandbox_paths.SHELF} diff` compares them."
        )


def _put(top: Path, path: str, source: Path) -> None:
    """Copy a file or link to `path` below `top`, or to a new folder if something is in the way."""
    target = top / path
    with suppress(OSError):
        target.rmdir()
    on_the_way = [top / folder for folder in Path(path).parents]
    if (target.is_dir() and not target.is_symlink()) or any(map(_is_entry, on_the_way)):
        target = Path(tempfile.mkdtemp(prefix=f"{_UNPUSHED}-", dir=top), target.name)
        log.warning(f"The knowledge leaves no place for {path}. It is kept as {target.relative_to(top)}.")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)


def _put_bytes(shelf: ShelfGit, path: str, data: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=shelf.git_dir) as folder:
        Path(folder, "file").write_bytes(data)
        _put(shelf.path, path, Path(folder, "file"))


def _keep_commits(shelf: ShelfGit, commit: str, why: str) -> None:
    name = f"{_UNPUSHED}-{commit[:12]}"
    shelf.run("update-ref", f"refs/heads/{name}", commit)
    log.warning(f"Unpushed commits on the shelf {why}. The commits are kept on the branch {name}.")


def _is_entry(path: Path) -> bool:
    """Whether a file or a link is there, and is not reached through another link."""
    return (path.is_symlink() or path.is_file()) and os.path.realpath(path.parent) == str(path.parent)


def _merge_edit(shelf: ShelfGit, path: str, ours: Path, edits: Edits) -> bool:
    """Merge the agent's file into the checked-out one. False if they conflict."""
    theirs = shelf.path / path
    is_gone = edits.drops_removed_lines and not os.path.lexists(theirs)
    if ours.is_symlink() or theirs.is_symlink() or not (is_gone or _is_entry(theirs)):
        return False
    base = b""
    with suppress(git.GitFailed):
        base = shelf.run("cat-file", "blob", f"{edits.base}:{path}")
    versions = (base, ours.read_bytes(), b"" if is_gone else theirs.read_bytes())
    merged = _carried(shelf, *versions) if edits.drops_removed_lines else _merged(shelf, *versions)
    if merged is not None:
        _put_bytes(shelf, path, merged)
    return merged is not None


def _carried(shelf: ShelfGit, base: bytes, own: bytes, newer: bytes) -> bytes:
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


class Replay:
    """Move a shelf off a history that was rewritten, as after a leak. Only what the agent added comes along.

    A rebase would not do. Where the agent wrote next to a removed line it conflicts, and the agent's side of
    the conflict holds that line. The branch that kept such commits would also keep the old history.
    """

    def __init__(self, shelf: ShelfGit, onto: str, tips: Sequence[str], removed: Sequence[str]) -> None:
        """`tips` are the published commits, and `removed` those of them that belong to the old history."""
        self._shelf, self._objects = shelf, Objects(shelf.git_dir)
        self._onto = onto
        told = (line.partition(":") for line in self._lines("rev-list", *_WITH_SIGNATURE, *removed))
        self._old = {signature: commits.split()[0] for commits, _, signature in told}
        self._published = [onto, *tips, *self._lines("for-each-ref", "--format=%(objectname)", ORIGIN)]

    def move(self, branch: str) -> Edits:
        """Move every branch, tag and stash, and check out `branch`."""
        shelf = self._shelf
        head = shelf.resolve("HEAD") or self._onto
        edits = Edits(_edited(shelf), head, drops_removed_lines=True)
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
            "rev-list", "--reverse", "--topo-order", *_WITH_SIGNATURE, tip, "--not", *self._published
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
        before, after, now = (
            Snapshot(self._objects, one, "", as_stored=True) for one in (parent, commit, top)
        )
        base = Snapshot(self._objects, original, "", as_stored=True) if original else before
        changes: dict[str, bytes | None] = {}
        for path, oid in after.changes("", before.tree()):
            if oid != base.oid(path):
                old, new = base.read(path) or b"", now.read(path) or b""
                changes[path] = _carried(self._shelf, old, after.blob(oid), new) if oid else None
        tree = self._objects.apply(now.tree(), changes)
        return top if tree is None or tree == now.tree() else self._objects.copy_commit(commit, tree, top)

    def _keep_stash(self, stash: str) -> None:
        base, _index, *untracked = self._lines("rev-parse", f"{stash}^@")
        top = self._replayed(stash, base, self._own_work(base))
        for commit in untracked:
            top = self._replayed(commit, None, top)
        _keep_commits(self._shelf, top, "were stashed on the old history")

    def _set_aside(self, merge: str) -> None:
        """Save a merge's own changes as a diff. They are not replayed, since they may hold removed text."""
        if typed := self._shelf.run("diff-tree", "--cc", "--no-commit-id", "--no-textconv", merge).strip():
            name = f"{_UNPUSHED}-{merge[:12]}.diff"
            disk.write_atomically(self._shelf.path.with_name(name), typed + b"\n")
            log.warning(
                "A merge on the shelf has changes of its own, which may hold what was removed. "
                f"They are kept in {sandbox_paths.FOLDER}/{name}."
            )

    def _lines(self, *args: str) -> list[str]:
        return [os.fsdecode(line) for line in self._shelf.run(*args).split(b"\n") if line]


def _moved_files(objects: Objects, commit: str | None, location: str) -> dict[str, bytes]:
    """The files that a commit of an earlier format has only once it is migrated."""
    migrated, stored = Snapshot(objects, commit, location), Snapshot(objects, commit, "", as_stored=True)
    changes = migrated.changes("", stored.tree())
    return {path: migrated.blob(oid) for path, oid in changes if oid and not stored.oid(path)}


def _add_moved_files(shelf: ShelfGit, upstream: Upstream) -> None:
    """A package names files by their migrated paths. Git ignores these copies, so no agent pushes them."""
    files = _moved_files(upstream.store.objects, upstream.commit, upstream.location)
    if files := {
        path: data for path, data in files.items() if is_safe(path) and not os.path.lexists(shelf.path / path)
    }:
        known = agent_files.head(shelf.path, _IGNORED, limits.LOCK_BYTES) or b""
        lines = "".join(f"\n{ignore_pattern(path)}" for path in files)
        for path, data in {**files, _IGNORED: known + lines.encode() + b"\n"}.items():
            _put_bytes(shelf, path, data)


def _drop_moved_files(shelf: ShelfGit, upstream: Upstream) -> None:
    with suppress(OrchestratorError):
        files = _moved_files(Objects(shelf.git_dir), shelf.resolve(PROVISIONED), upstream.location)
        for path, data in files.items():
            if is_safe(path) and _is_entry(file := shelf.path / path) and file.read_bytes() == data:
                file.unlink()


def _is_sound(shelf: ShelfGit) -> bool:
    own = shelf.git_dir.is_dir() and not shelf.git_dir.is_symlink()
    return own and not (shelf.git_dir / "commondir").exists() and shelf.resolve("HEAD") is not None


def create(path: Path, upstream: Upstream) -> Path:
    """Make a new shelf. It borrows the store's objects only until it has a pack of its own.

    A fetch would take several times as long, since it looks for deltas, and unpacks and hashes every file.
    """
    shelf, commit = ShelfGit(path), f"{upstream.commit}\n".encode()
    _init(shelf)
    borrowed = shelf.git_dir / "objects/info/alternates"
    # In quotes, a path can hold any byte.
    borrowed.write_text(
        '"' + "".join(f"\\{byte:03o}" for byte in bytes(upstream.store.objects.folder)) + '"\n'
    )
    (shelf.git_dir / "shallow").write_bytes(commit)
    options = ("--quiet", "--revs", "--window=0", "--compression=1", "--delta-base-offset")
    shelf.run("pack-objects", *options, str(shelf.git_dir / "objects/pack/pack"), stdin=commit)
    borrowed.unlink()
    _put_bytes(shelf, _SPARSE, upstream.patterns)
    shelf.run("checkout", "--quiet", "-B", upstream.branch, upstream.commit, "--")
    if shelf.links():
        _narrow(shelf, upstream)
    _set_refs(shelf, upstream)
    _configure(shelf, upstream)
    return path


def _refresh(shelf: ShelfGit, live: Path, upstream: Upstream) -> None:
    # The agent's Git configuration can name commands to run, so it is moved aside during the refresh.
    config, aside = shelf.git_dir / "config", shelf.git_dir / "config.aside"
    if config.exists():
        config.rename(aside)
    _init(shelf)
    _drop_moved_files(shelf, upstream)
    tips = shelf_git.published_tips(shelf)
    # This also brings the commits since the last provisioning into the store's cache.
    removed = [tip for tip in tips if upstream.has_removed(tip)]
    _fetch(shelf, upstream, *["--depth=1"] * bool(removed))
    if any((shelf.git_dir / marker).exists() for marker in _UNDER_WAY):
        log.warning(
            f"A merge or rebase is under way in {sandbox_paths.SHELF}, so its files were left as they are. "
            "Finish or abort it, then provision again."
        )
    else:
        _move_with_work(shelf, live, upstream, tips, removed)
        _set_refs(shelf, upstream)
    if aside.exists():
        aside.replace(config)
    _configure(shelf, upstream)


def _move_with_work(
    shelf: ShelfGit, live: Path, upstream: Upstream, tips: list[str], removed: list[str]
) -> None:
    shared = [upstream.commit, *tips]
    followed = (shelf.ask("symbolic-ref", "--quiet", f"{ORIGIN}/HEAD") or "").removeprefix(f"{ORIGIN}/")
    current = (shelf.ask("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/")
    # An agent that made a branch of its own stays on it.
    branch = current if current and current != followed else upstream.branch
    if branch != current:
        _keep_branch(shelf, branch, shared)
    replay = Replay(shelf, upstream.commit, tips, removed) if removed else None
    edits = replay.move(branch) if replay else _rebase(shelf, branch, upstream.commit, shared)
    _narrow(shelf, upstream)
    _restore_edits(shelf, live, edits)
    if replay:
        replay.forget_old_history()


def _replace_damaged(shelf: ShelfGit, live: Path, upstream: Upstream) -> None:
    names = (shelf.path.with_name(f"damaged-shelf-{number}") for number in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    shutil.rmtree(shelf.path)
    shutil.copytree(live, kept, symlinks=True)
    create(shelf.path, upstream)
    for file in sorted(kept.glob(f"{ids.FOLDER}/*/**/*")):
        path = file.relative_to(kept).as_posix()
        if file.is_file() and file.resolve() == file and is_findings_file(path.split("/", 2)[2]):
            _put(shelf.path, path, file)
    log.warning(
        f"The shelf was damaged, and was cloned again with its findings. "
        f"The old one is in {sandbox_paths.FOLDER}/{kept.name}."
    )


def _init(shelf: ShelfGit) -> None:
    git.run("init", "--quiet", "--template=", "--", str(shelf.path), env=git.PLAIN_FORMAT)


def _fetch(shelf: ShelfGit, upstream: Upstream, *depth: str) -> None:
    """Fetch into a pack of the shelf's own, so that the shelf shares no file with the store."""
    settings = ("-c", "protocol.version=2", "-c", "protocol.file.allow=always", "-c", "fetch.unpackLimit=1")
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow")
    # The user's `safe.directory` may be what allows the store to be read.
    store = str(upstream.store.objects.git_dir)
    shelf.run(*settings, "fetch", *options, *depth, "--", store, upstream.commit, user_config=True)


def _narrow(shelf: ShelfGit, upstream: Upstream) -> None:
    """Leave in the checkout only what `upstream.patterns` match, and no symbolic link.

    Git checks a link out as a file holding its target, which could pass for knowledge.
    """
    links = "".join(f"!{ignore_pattern(link)}\n" for link in shelf.links())
    _put_bytes(shelf, _SPARSE, upstream.patterns + os.fsencode(links))
    shelf.run("read-tree", "--reset", "-u", "HEAD")


def _set_refs(shelf: ShelfGit, upstream: Upstream) -> None:
    shelf.run("update-ref", PROVISIONED, upstream.commit)
    shelf.run("update-ref", f"{ORIGIN}/{upstream.branch}", upstream.commit)
    shelf.run("symbolic-ref", f"{ORIGIN}/HEAD", f"{ORIGIN}/{upstream.branch}")


def _configure(shelf: ShelfGit, upstream: Upstream) -> None:
    for key, value in {
        "core.symlinks": "false",
        "core.sparseCheckout": "true",
        "core.sparseCheckoutCone": "false",
        "remote.origin.url": upstream.location,
        "remote.origin.fetch": f"+refs/heads/*:{ORIGIN}/*",
        f"branch.{upstream.branch}.remote": "origin",
        f"branch.{upstream.branch}.merge": f"refs/heads/{upstream.branch}",
    }.items():
        shelf.run("config", "--local", "--replace-all", key, value)
