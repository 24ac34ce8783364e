"""A bare repository on this machine: read directly, written by a conditional ref update."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.base.errors import NotFound
from orchestrator.store import disk, git
from orchestrator.store.branch import Branch, NameTaken, choose_default
from orchestrator.store.cache import tip_checked_for_rewrite
from orchestrator.store.objects import Objects

#: Git's own test of whether there are too many loose objects, and its own pause after a `gc` that left them.
_MOST_LOOSE_IN_A_FOLDER, _GC_PAUSE_SECONDS = 27, 86400


class BareBranch:
    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self.objects = Objects(path)

    @property
    def name(self) -> str:
        return self._ref().removeprefix("refs/heads/")

    def _ref(self) -> str:
        ref, commit = self.objects.head()
        return ref if ref and commit else choose_default(ref, self.objects.branches())

    def read_tip(self) -> str | None:
        return tip_checked_for_rewrite(self.location, self.objects, lambda: self.objects.ref(self._ref()))

    write_tip = read_tip

    @contextmanager
    def writing(self) -> Iterator[None]:
        with disk.locked(self.objects.git_dir / "orchestrator-writer"):
            yield

    def publish(self, old: str | None, new: str) -> bool:
        make_durable(self.objects, old, new)
        if has_moved := move_ref(self.objects, self._ref(), old, new):
            tidy(self)
        return has_moved

    def fork(self, name: str, old: str | None, new: str) -> None:
        fork_locally(self.objects, self.location, name, old, new)

    def boundary(self) -> frozenset[str]:
        return self.objects.boundary()

    def deepen(self, commits: int | None) -> None:
        raise shallow_clone(self.location)


def shallow_clone(location: str) -> NotFound:
    return NotFound(f"{location} is a shallow clone. `git fetch --unshallow` there brings its older commits.")


def tidy(branch: Branch) -> None:
    """After a successful write: record the new tip, and let Git pack the repository if that is due."""
    branch.write_tip()
    in_vain = branch.objects.git_dir / "orchestrator-gc-in-vain"

    def is_crowded() -> bool:
        return len([*branch.objects.folder.glob("17/*")]) > _MOST_LOOSE_IN_A_FOLDER

    with suppress(git.GitFailed, OSError):
        if in_vain.exists():
            if is_crowded() and abs(time.time() - in_vain.stat().st_mtime) < _GC_PAUSE_SECONDS:
                return
            # A `gc` also leaves the objects loose when another writer's is running, which then packs them.
            in_vain.unlink(missing_ok=True)
        # A `gc` that was killed leaves this, and every later one would fail.
        disk.clear_abandoned(branch.objects.git_dir / "packed-refs.lock")
        settings = ("-c", f"core.hooksPath={os.devnull}")
        git.run(f"--git-dir={branch.objects.git_dir}", *settings, "gc", "--auto", "--quiet")
        # Unreachable objects, as a force push leaves, stay loose for two weeks. Each write would try again.
        if is_crowded():
            in_vain.touch()


def fork_locally(objects: Objects, location: str, name: str, old: str | None, new: str) -> None:
    ref = f"refs/heads/{name}"
    # Git keeps refs as files, so `a` and `a/b` cannot both exist.
    if any(f"{ref}/".startswith(f"{one}/") or one.startswith(f"{ref}/") for one in objects.branches()):
        raise NameTaken(location, name)
    make_durable(objects, old, new)
    if not move_ref(objects, ref, None, new):
        raise NameTaken(location, name)


def make_durable(objects: Objects, old: str | None, new: str) -> None:
    """Sync the new objects before the ref moves, or after a power cut the ref could name lost objects."""
    listed = objects.git("rev-list", "--objects", "--no-object-names", new, *([f"^{old}"] if old else []))
    objects.sync(listed.decode().split())


def move_ref(objects: Objects, ref: str, old: str | None, new: str) -> bool:
    for lock in ("HEAD.lock", f"{ref}.lock"):
        disk.clear_abandoned(objects.git_dir / lock)
    try:
        objects.git("-c", "core.fsync=reference", "update-ref", "-m", "orchestrator", ref, new, old or "")
    except git.GitFailed as failure:
        if objects.ref(ref) != old or "File exists" in failure.output:
            return False
        raise
    return True
