"""What every command is given: the project, a way to read files, and a way to print."""

import dataclasses
import functools
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.errors import BadInput
from orchestrator.progress import Advance, Progress, silent
from orchestrator.text import decoding

if TYPE_CHECKING:
    from orchestrator.cli.remote_project import RemoteProject
    from orchestrator.project import Project

#: The type of an argument that names a file, or `-` for standard input.
FILE = click.Path(allow_dash=True, readable=False)
AUDIENCE = click.option(
    "--audience", metavar="NAME", help="The kind of agent that it is for, such as reviewer."
)
#: The exit code of a check that found problems.
PROBLEMS_FOUND = 1
#: Control characters, apart from tabs, line ends and the plain colours of `coloured`.
_CONTROL = re.compile(r"(?!\x1b\[(?:0|3\d)m)[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class App:
    def __init__(self, kb: str | None, as_json: bool) -> None:
        self.kb = kb
        self.as_json = as_json
        self.progress: Progress = _progress_bar if sys.stderr.isatty() else silent

    @functools.cached_property
    def project(self) -> "Project":
        return self.open()

    @functools.cached_property
    def for_agent(self) -> "Project | RemoteProject":
        """For the commands that go through ORCHESTRATOR_URL when that is set."""
        return self.remote or self.project

    @functools.cached_property
    def remote(self) -> "RemoteProject | None":
        from orchestrator.app.find_project import find_server

        if found := find_server(self.kb):
            from orchestrator.cli.remote_project import RemoteProject

            return RemoteProject(*found)
        return None

    def open(self, *, allow_stale: bool = False) -> "Project":
        from orchestrator.project import Project

        return Project.open(self.kb, progress=self.progress, allow_stale=allow_stale)

    def read(self, file: str, limit: int) -> str:
        """The text of a `FILE` argument."""
        if file == "-":
            return decoding.decode(sys.stdin.buffer.read(limit + 1), "Standard input", limit)
        return decoding.read_file(Path(file), limit)

    def demand(self, given: str | None) -> str:
        """The demand that was named, or else the sandbox's own."""
        if given is not None:
            return given
        if self.for_agent.sandbox_demand is None:
            raise BadInput("Name a demand, or run this inside its sandbox. Quote an id that starts with #.")
        return self.for_agent.sandbox_demand

    def coloured(self, words: str, colour: str) -> str:
        """`words` in colour on a terminal, unless NO_COLOR is set."""
        return (
            click.style(words, fg=colour) if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else words
        )

    def emit(self, result: object, for_people: str | Iterable[str]) -> None:
        """Print `result` (dataclasses, dicts and lists) with --json, and otherwise the text or lines."""
        if self.as_json:
            click.echo(json.dumps(result, default=_jsonable, ensure_ascii=False, indent=2))
            return
        shown = for_people if isinstance(for_people, str) else "\n".join(for_people)
        if sys.stdout.isatty():
            # Stored text must not be able to drive the terminal.
            shown = _CONTROL.sub("\ufffd", shown)
        if shown:
            sys.stdout.write(shown.removesuffix("\n") + "\n")
            sys.stdout.flush()


def with_app(function: Callable[..., int | None]) -> Callable[..., int | None]:
    """Add --kb and --json to a command, and pass it an `App` first. It may return an exit code.

    Put this decorator last, directly above the function.
    """

    @click.option("--kb", metavar="LOCATION", help="The knowledge repository: a path or a Git URL.")
    @click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
    @functools.wraps(function)
    def command(kb: str | None, as_json: bool, **options: Any) -> int | None:
        return function(App(kb, as_json), **options)

    return command


def table(rows: Iterable[Sequence[object]]) -> list[str]:
    """Rows as lines with aligned columns: plain text, the same on a terminal and in a pipe."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _jsonable(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Path):
        return str(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


@contextmanager
def _progress_bar(label: str, total: int) -> Iterator[Advance]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.advance(task, done)
