"""What every command is given: the project, a way to read files, and a way to print."""

import dataclasses
import functools
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.base.errors import BadInput, Refused
from orchestrator.base.patterns import regex
from orchestrator.base.progress import Advance, Progress, silent
from orchestrator.text import decoding

if TYPE_CHECKING:
    from orchestrator.project import Project

#: The type of an argument that names a file, or `-` for standard input.
FILE = click.Path(allow_dash=True, readable=False)
OPTIONAL_ID = click.argument("demand_id", metavar="[ID]", required=False)
AUDIENCE = click.option(
    "--audience", metavar="NAME", help="The kind of agent that it is for, such as reviewer."
)
#: The exit code of a check that found problems.
PROBLEMS_FOUND = 1
#: Control characters, apart from tabs, line ends and the plain colours of `coloured`.
_CONTROL = regex(r"(?!\x1b\[(?:0|3\d)m)[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LIKE_AN_OPTION = regex(r"--?[A-Za-z][\w-]*(?:=\S*)?")


class App:
    def __init__(self, kb: str | None, as_json: bool) -> None:
        self.kb = kb
        self.as_json = as_json
        self.progress: Progress = _progress_bar if sys.stderr.isatty() else silent

    @functools.cached_property
    def project(self) -> "Project":
        return self.open()

    @functools.cached_property
    def for_agent(self) -> "Project":
        """For the commands that go through ORCHESTRATOR_URL when that is set."""
        return self.remote or self.project

    @functools.cached_property
    def remote(self) -> "Project | None":
        from orchestrator.api.setup.find_project import find_server

        if found := find_server(self.kb):
            from orchestrator.project import RemoteProject

            return RemoteProject(*found)
        return None

    def open(self, *, allow_stale: bool = False) -> "Project":
        from orchestrator.project import Project

        return Project.open(self.kb, progress=self.progress, allow_stale=allow_stale)

    def read(self, file: str, limit: int) -> str:
        """The text of a `FILE` argument."""
        if file == "-":
            return decoding.read_stream(sys.stdin.buffer, "Standard input", limit)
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
        _keep_to_sandbox(click.get_current_context(), kb)
        return function(App(kb, as_json), **options)

    return command


def _keep_to_sandbox(context: click.Context, kb: str | None) -> None:
    """Hosts run some commands unasked, with any arguments. Those keep to the sandbox or checkout.

    A person still can, with a redirection or a variable, for which a host asks first.
    """
    given = (context.params[one.name] for one in context.command.params if one.name and one.type is FILE)
    files = [file for file in given if file and file != "-"]
    is_in_a_run = bool(os.environ.get("ORCHESTRATOR_LOCK"))
    if not (kb or files or is_in_a_run):
        return
    from orchestrator.sandbox import joined, sandbox_paths

    sandbox, checkout = sandbox_paths.root_around(Path.cwd()), joined.around(Path.cwd())
    if not (root := sandbox or (checkout and checkout.top)):
        return
    place = "sandbox" if sandbox else "joined checkout"
    from orchestrator.hosts.own_program import COMMANDS

    name = context.command_path.partition(" ")[2]
    if name not in COMMANDS:
        return
    if is_in_a_run and sandbox:
        from orchestrator.sandbox import headless, lock

        if headless.is_replaced(lock.read_lock(root)):
            raise Refused(
                "The sandbox's lock has changed since `sandbox run` began, and may name other knowledge. "
                "Record in the findings file, or start the run again."
            )
    for file in files:
        if not Path(os.path.realpath(file)).is_relative_to(root):
            raise Refused(
                f"In a {place}, `{name}` reads no file outside it, and {file} is outside {root}. "
                "Give - for the file, and send it to standard input."
            )
    from orchestrator.api.setup.find_project import is_own_knowledge

    if kb and not is_own_knowledge(kb, root, *([checkout.location] if checkout else [])):
        raise Refused(
            f"In a {place}, `{name}` takes only the {place}'s own knowledge as --kb. "
            f"For another repository, set ORCHESTRATOR_KB, or run it outside the {place}."
        )


class TakesText(click.Command):
    """A command whose argument is free text, which may start with a hyphen."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        options = [one for one in self.get_params(ctx) if isinstance(one, click.Option)]
        takes_value = {name: not one.is_flag for one in options for name in (*one.opts, *one.secondary_opts)}
        named: list[str] = []
        texts: list[str] = []
        rest = iter(args)
        for word in rest:
            if word == "--":
                texts += rest
            elif takes_value.get(word):
                if (value := next(rest, None)) is None:
                    raise click.BadOptionUsage(word, f"Option '{word}' requires an argument.", ctx)
                named += [word, value]
            else:
                is_option = word.partition("=")[0] in takes_value or _LIKE_AN_OPTION.fullmatch(word)
                (named if is_option else texts).append(word)
        try:
            return super().parse_args(ctx, [*named, "--", *texts])
        except click.UsageError as problem:
            if not isinstance(problem, click.NoSuchOption) and not any(" " in word for word in named):
                raise
            hint = "To pass text that looks like an option, give the options, then `--`, then the text."
            raise click.UsageError(f"{problem.format_message()} {hint}", ctx) from None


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
