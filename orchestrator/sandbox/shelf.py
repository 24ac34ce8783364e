"""The shelf: a shallow clone of the knowledge at the package's commit, with unpushed work on top."""

import itertools
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

from orchestrator.demands import ids
from orchestrator.demands.findings import is_findings_file
from orchestrator.errors import OrchestratorError
from orchestrator.sandbox import published, sandbox_paths, unpushed
from orchestrator.sandbox.after_rewrite import Replay
from orchestrator.sandbox.published import ORIGIN, PROVISIONED
from orchestrator.sandbox.shelf_git import ShelfGit
from orchestrator.store import ancestry, git
from orchestrator.store.branch import Branch

log = logging.getLogger(__name__)

_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


@dataclass(frozen=True)
class Upstream:
    """The knowledge that a shelf is a clone of."""

    store: Branch
    commit: str

    @property
    def location(self) -> str:
        return self.store.location

    @property
    def branch(self) -> str:
        return self.store.name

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
        and shelf.ask("merge-base", "--is-ancestor", upstream.commit, "HEAD") is not None
        and shelf.ask("symbolic-ref", "--quiet", "HEAD") is not None
        and shelf.ask("config", "--local", "remote.origin.url") == upstream.location
        and published.tips(shelf) == [upstream.commit]
    )


def update(staged: Path, live: Path, upstream: Upstream) -> None:
    """Bring `staged`, a copy of the shelf `live`, to the upstream's commit. `live` is only read."""
    shelf = ShelfGit(staged)
    if not staged.exists():
        _create(shelf, upstream)
        return
    if _is_sound(shelf):
        try:
            if not is_current(staged, upstream):
                _refresh(shelf, live, upstream)
            return
        except git.GitFailed:
            if shelf.ask("fsck", "--no-dangling") is not None and shelf.ask("ls-files") is not None:
                raise
    _replace_damaged(shelf, live, upstream)


def _is_sound(shelf: ShelfGit) -> bool:
    own = shelf.git_dir.is_dir() and not shelf.git_dir.is_symlink()
    return own and not (shelf.git_dir / "commondir").exists() and shelf.resolve("HEAD") is not None


def _create(shelf: ShelfGit, upstream: Upstream) -> None:
    _init(shelf)
    _fetch(shelf, upstream, "--depth=1")
    shelf.run("checkout", "--quiet", "-B", upstream.branch, upstream.commit, "--")
    _hide_links(shelf)
    _record(shelf, upstream)
    _configure(shelf, upstream)


def _refresh(shelf: ShelfGit, live: Path, upstream: Upstream) -> None:
    # The agent's Git configuration can name commands to run, so it is moved aside during the refresh.
    config, aside = shelf.git_dir / "config", shelf.git_dir / "config.aside"
    if config.exists():
        config.rename(aside)
    _init(shelf)
    tips = published.tips(shelf)
    # This also brings the commits since the last provisioning into the store's cache.
    removed = [tip for tip in tips if upstream.has_removed(tip)]
    _fetch(shelf, upstream, *["--depth=1"] * bool(removed))
    if any((shelf.git_dir / marker).exists() for marker in _UNDER_WAY):
        log.warning(
            f"A merge or rebase is under way in {sandbox_paths.SHELF}, so its files were left as they are. "
            "Finish or abort it, then provision again."
        )
    else:
        _move(shelf, live, upstream, tips, removed)
        _record(shelf, upstream)
    if aside.exists():
        aside.replace(config)
    _configure(shelf, upstream)


def _move(shelf: ShelfGit, live: Path, upstream: Upstream, tips: list[str], removed: list[str]) -> None:
    shared = [upstream.commit, *tips]
    followed = (shelf.ask("symbolic-ref", "--quiet", f"{ORIGIN}/HEAD") or "").removeprefix(f"{ORIGIN}/")
    current = (shelf.ask("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/")
    # An agent that made a branch of its own stays on it.
    branch = current if current and current != followed else upstream.branch
    if branch != current:
        unpushed.keep_branch(shelf, branch, shared)
    replay = Replay(shelf, upstream.commit, tips, removed) if removed else None
    edits = replay.move(branch) if replay else unpushed.move(shelf, branch, upstream.commit, shared)
    _hide_links(shelf)
    unpushed.restore(shelf, live, edits)
    if replay:
        replay.forget_old_history()


def _replace_damaged(shelf: ShelfGit, live: Path, upstream: Upstream) -> None:
    names = (shelf.path.with_name(f"damaged-shelf-{number}") for number in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    shutil.rmtree(shelf.path)
    shutil.copytree(live, kept, symlinks=True)
    _create(shelf, upstream)
    for file in sorted(kept.glob(f"{ids.FOLDER}/*/**/*")):
        path = file.relative_to(kept).as_posix()
        if file.is_file() and file.resolve() == file and is_findings_file(path.split("/", 2)[2]):
            unpushed.put(shelf.path, path, file)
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


def _hide_links(shelf: ShelfGit) -> None:
    """Remove symbolic links.

    Git checks each out as a file holding its target, which could pass for knowledge.
    """
    if links := shelf.links():
        shelf.run("update-index", "--skip-worktree", "-z", "--stdin", paths=links)
        for link in links:
            (shelf.path / link).unlink(missing_ok=True)


def _record(shelf: ShelfGit, upstream: Upstream) -> None:
    shelf.run("update-ref", PROVISIONED, upstream.commit)
    shelf.run("update-ref", f"{ORIGIN}/{upstream.branch}", upstream.commit)
    shelf.run("symbolic-ref", f"{ORIGIN}/HEAD", f"{ORIGIN}/{upstream.branch}")


def _configure(shelf: ShelfGit, upstream: Upstream) -> None:
    for key, value in {
        "core.symlinks": "false",
        "remote.origin.url": upstream.location,
        "remote.origin.fetch": f"+refs/heads/*:{ORIGIN}/*",
        f"branch.{upstream.branch}.remote": "origin",
        f"branch.{upstream.branch}.merge": f"refs/heads/{upstream.branch}",
    }.items():
        shelf.run("config", "--local", "--replace-all", key, value)
