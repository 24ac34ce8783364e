"""What a build file declares."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from orchestrator.index.map.tree import folder_of

Purpose = Literal["Install", "Build", "Test", "Lint", "Format", "Run"]

_WORDS: dict[Purpose, str] = {
    "Install": "setup bootstrap deps dependencies",
    "Build": "build compile assemble",
    "Test": "test tests unittest unittests pytest spec specs unit e2e",
    "Lint": "lint linter linters linting typecheck typing types style vet clippy static analyse analyze "
    "flake8 ruff mypy pyright pylint isort black eslint tsc rubocop phpstan psalm phpcs credo check",
    "Format": "format fmt prettier",
    "Run": "dev start serve run",
}
_PURPOSES = {word: purpose for purpose, words in _WORDS.items() for word in words.split()}
_SIDE_TASK = re.compile(
    "watch|clean|release|publish|deploy|docker|images?|update|upgrade|debug|docs?|install|coverage|cov"
    "|bench|benchmark|generate|gen|baseline|staged|pre|post|prepare|upload|fetch|download|sync"
)
_TASK_NAME = re.compile(r"[A-Za-z][\w:.-]{0,39}", re.ASCII)
_VERSION = re.compile(r"[<>=!~^v ]*\d[\w.*,|<>=!~^ +-]*", re.ASCII)


class Command(NamedTuple):
    purpose: Purpose
    line: str
    #: The file that it came from.
    source: str
    #: Where it is run.
    folder: str = ""
    #: Lower is preferred: 0 for the usual command, 1 for an alternative, and more for variants.
    rank: int = 0
    #: The word of a task's name that says what it does, such as `typecheck` in `typecheck:web`.
    verb: str = ""


@dataclass
class Manifest:
    path: str
    #: The languages that its tool builds; none for a task runner.
    languages: tuple[str, ...] = ()
    name: str = ""
    description: str = ""
    #: The toolchain that it asks for, such as `Python >=3.11`.
    requires: str = ""
    commands: list[Command] = field(default_factory=list)
    #: Pairs of a program's name and where it starts.
    programs: list[tuple[str, str]] = field(default_factory=list)
    #: Where its library may start, below its folder, besides the usual places.
    libraries: list[str] = field(default_factory=list)
    #: Globs of its workspace's folders.
    members: list[str] = field(default_factory=list)
    #: The file that lists the members, if it is another.
    members_source: str = ""
    #: The tool's option that selects one member.
    selector: str = ""

    @property
    def folder(self) -> str:
        return folder_of(self.path)

    def require(self, tool: str, *versions: str) -> None:
        """Require the first of `versions` that looks like a version.

        The others are empty or name a variable.
        """
        if version := next(filter(_VERSION.fullmatch, map(str.strip, versions)), ""):
            self.requires = f"{tool} {version}"

    def add(self, purpose: Purpose, line: str, source: str = "", rank: int = 0) -> None:
        self.commands.append(Command(purpose, line, source or self.path, self.folder, rank))

    def add_task(self, runner: str, task: str, source: str = "") -> None:
        """Add a named task, if its name says what it is for."""
        if purpose := purpose_of(task):
            words = [word for word in _words(task) if word != "all"]
            rank = 0 if task in (purpose.lower(), "dev") else min(len(words) + ("fix" in words), 3)
            verb = next((word for word in words if _PURPOSES.get(word) == purpose), "")
            line = f"{runner} {task}"
            self.commands.append(Command(purpose, line, source or self.path, self.folder, rank, verb))


def purpose_of(task: str) -> Purpose | None:
    """What a script, target or environment is for, going by its name."""
    words = _words(task)
    if not _TASK_NAME.fullmatch(task) or any(map(_SIDE_TASK.fullmatch, words)):
        return None
    if words[:2] == ["type", "check"]:
        return "Lint"
    purposes = [_PURPOSES.get(word) for word in words]
    if len(words) == 1:
        return purposes[0]
    if words[0] == "run":
        return purposes[1] if purposes[1] in ("Test", "Lint", "Format") else None
    if words[0] == "check":
        return "Lint" if purposes[1] in ("Lint", "Format") else None
    if purposes[0] in ("Build", "Test", "Lint", "Format"):
        return purposes[0]
    return purposes[-1] if purposes[-1] in ("Build", "Test", "Lint") and words[-1] != "check" else None


def _words(task: str) -> list[str]:
    return [
        word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", task.replace("pre-commit", "lint"))
    ]
