"""Which kind of location a path or URL is, and how to make a new one."""

from pathlib import Path
from typing import NoReturn

from orchestrator.base.errors import BadInput, Unavailable
from orchestrator.store import git
from orchestrator.store.bare import BareBranch
from orchestrator.store.branch import Branch
from orchestrator.store.objects import Objects
from orchestrator.store.remote_branch import RemoteBranch
from orchestrator.store.snapshot import Snapshot
from orchestrator.store.working import WorkingBranch


class AbsentBranch:
    """A path that exists somewhere else, as when a sandbox is mounted into a container without it."""

    name = "main"

    def __init__(self, location: str) -> None:
        self.location = location
        self.objects = Objects(Path(location))

    def _fail(self, *_: object) -> NoReturn:
        raise Unavailable(
            f"{self.location} cannot be reached from here. Mount it, or run this outside. "
            "If it has moved, provision again with its new place."
        )

    read_tip = write_tip = writing = boundary = _fail

    def publish(self, old: str | None, new: str) -> bool:
        self._fail()

    def fork(self, name: str, old: str | None, new: str) -> None:
        self._fail()

    def deepen(self, commits: int | None) -> None:
        self._fail()


def _is_bare(path: Path) -> bool:
    return (path / "HEAD").is_file() and (path / "objects").is_dir()


def open_branch(location: str, *, known_to_exist: bool = False, remedy: str = "") -> Branch:
    if git.is_url(location):
        return RemoteBranch(location)
    path = Path(location).expanduser().resolve()
    if known_to_exist and not path.exists():
        return AbsentBranch(str(path))
    if path.name == ".git":
        path = path.parent
    if (path / ".git").exists():
        return WorkingBranch(path)
    if _is_bare(path):
        return BareBranch(path)
    problem = (
        "is not a knowledge repository: it is not the top of a Git repository"
        if path.exists()
        else "does not exist"
    )
    remedy = remedy or f"Check --kb, or create one with `orchestrator init {path}`."
    raise BadInput(f"{path} {problem}. {remedy}")


def at_hand(branch: Branch) -> Snapshot:
    """The knowledge as this machine last saw it. Reading it never uses the network."""
    if not isinstance(branch, RemoteBranch):
        return Snapshot(branch.objects, branch.read_tip(), branch.location)
    if not (tip := branch.cached_tip()):
        raise Unavailable(f"{branch.location} has not been fetched yet.")
    # The branch's own objects would mend damage by fetching.
    return Snapshot(Objects(branch.objects.git_dir), tip, branch.location)


def create_repository(location: str, *, bare: bool) -> None:
    """Make an empty Git repository at a local path that has none. A URL's is made on its host."""
    path = Path(location).expanduser()
    if git.is_url(location) or (path / ".git").exists() or _is_bare(path):
        return
    if path.exists() and (not path.is_dir() or (bare and any(path.iterdir()))):
        raise BadInput(f"{path} is in the way. Choose a new or empty folder.")
    git.run("init", "-b", "main", *["--bare"] * bare, "--", str(path), env=git.PLAIN_FORMAT)
