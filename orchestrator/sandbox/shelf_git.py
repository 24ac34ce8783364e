"""Git commands on a shelf, isolated from any hook or setting that the agent or the knowledge supplies."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.store import git

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.symlinks=false",
    # Staging hard-links each file, which changes its ctime.
    "core.trustctime=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "user.name=orchestrator",
    "user.email=orchestrator@localhost",
)
#: With no filter or merge driver defined, the knowledge's `.gitattributes` cannot choose a command.
_NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}

#: An object that is missing from a "partial clone" is fetched, by a command that the shelf's settings name.
_NO_TRANSPORT = {"GIT_ALLOW_PROTOCOL": "none"}


@dataclass(frozen=True)
class ShelfGit:
    path: Path

    @property
    def git_dir(self) -> Path:
        return self.path / ".git"

    def is_self_contained(self) -> bool:
        """False if Git would read another repository through it."""
        if self.git_dir.is_symlink() or not self.git_dir.is_dir():
            return False
        inside = (
            Path(top, name) for top, folders, files in os.walk(self.git_dir) for name in folders + files
        )
        leads_out = {self.git_dir / "commondir", self.git_dir / "objects/info/alternates"}
        # Git would also wait for ever on a pipe.
        return not any(p in leads_out or p.is_symlink() or not (p.is_file() or p.is_dir()) for p in inside)

    def run(self, *args: str, paths: Iterable[str] = (), user_config: bool = False) -> bytes:
        # Both paths are explicit. Otherwise, if the shelf has lost its `.git`, Git would use the checkout
        # around it.
        place = (f"--git-dir={self.git_dir}", f"--work-tree={self.path}")
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        stdin = b"".join(os.fsencode(path) + b"\0" for path in paths)
        env = {} if user_config else _NO_USER_CONFIG | _NO_TRANSPORT
        return git.run(*place, *settings, *args, cwd=self.path, stdin=stdin, env=env)

    def ask(self, *args: str) -> str | None:
        """What a command prints, or None if it fails."""
        with suppress(git.GitFailed):
            return os.fsdecode(self.run(*args)).strip()
        return None

    def listed(self, *args: str) -> list[str]:
        """What a command prints with `-z`."""
        return [os.fsdecode(entry) for entry in self.run(*args).split(b"\0") if entry]

    def resolve(self, name: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def links(self) -> list[str]:
        """The paths that are committed as symbolic links."""
        entries = self.listed("ls-files", "--stage", "-z")
        return [entry.partition("\t")[2] for entry in entries if entry.startswith("120000 ")]
