"""The command line: its commands by task, and what a failure prints and exits with.

A command's module is imported only when it runs, to keep start-up short.
"""

import errno
import io
import json
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from typing import Any, NoReturn

import click

from orchestrator.base.errors import BadInput, OrchestratorError, Unavailable, require_unix
from orchestrator.base.warning_lines import printed_warnings
from orchestrator.version import __version__

_INTERRUPTED = 130
_PATH_ERRORS = {errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.ELOOP}

#: Commands by task. `name` is the function of that name in `cli/<module>_commands.py`.
_TASKS = {
    "Get started": {"setup": "host", "start": "setup"},
    "Every day": {"rule": "rule", "check": "rule", "memory": "memory", "package": "package", "ui": "serve"},
    "Work on tickets, and in CI": {
        "demand": "demand",
        "sandbox": "sandbox",
        "event": "event",
        "artifact": "artifact",
        "release": "release",
    },
    "Look things up": {
        "locate": "find",
        "outline": "find",
        "impact": "find",
        "show": "find",
        "graph": "find",
        "log": "find",
        "meter": "package",
        "answer": "answer",
    },
    "Bring in and share knowledge": {
        "harvest": "curation",
        "ingest": "curation",
        "curate": "order",
        "publish": "rule",
        "inherit": "parent",
    },
    "Administer": {
        "status": "curation",
        "doctor": "setup",
        "verify": "setup",
        "init": "setup",
        "repo": "repo",
        "index": "repo",
        "serve": "serve",
        "token": "serve",
    },
}
_MODULES = {name: module for commands in _TASKS.values() for name, module in commands.items()}


def run(root: click.Command, args: Sequence[str] | None) -> int:
    args = list(sys.argv[1:] if args is None else args)
    for stream in (sys.stdout, sys.stderr):
        # The same bytes in every locale.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    try:
        with printed_warnings():
            return int(root.main(args, prog_name="orchestrator", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as help_page:
        click.echo(help_page.format_message(), err=True)
        return BadInput.exit_code
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return _INTERRUPTED
    except Exception as failure:
        error = _expected(failure)
        if error.exit_code == OrchestratorError.exit_code and os.environ.get("ORCHESTRATOR_DEBUG"):
            raise
        click.echo(f"error: {error}", err=True)
        if "--json" in args:
            body = {"error": {"code": error.code, "message": str(error)}, **error.details}
            click.echo(json.dumps(body, ensure_ascii=False))
        return error.exit_code


def _expected(failure: Exception) -> OrchestratorError:
    if isinstance(failure, OrchestratorError):
        return failure
    if isinstance(failure, click.ClickException):
        context = getattr(failure, "ctx", None)
        return BadInput(
            failure.format_message() + (f" See `{context.command_path} --help`." if context else "")
        )
    if isinstance(failure, OSError):
        cause = f"{failure.filename}: {failure.strerror}" if failure.filename else str(failure)
        if failure.errno in _PATH_ERRORS:
            return BadInput(f"Cannot use {cause}. Check the path.")
        return Unavailable(f"A file could not be read or written ({cause}). Fix that, then try again.")
    if isinstance(failure, RuntimeError) and "home directory" in str(failure):
        return BadInput(
            "A path starts with `~`, or the token file has no place, and no home folder is known. "
            "Give full paths."
        )
    return OrchestratorError(
        f"This is a bug in orchestrator ({type(failure).__name__}: {failure}). "
        "Run it again with ORCHESTRATOR_DEBUG=1 and report the output."
    )


class TaskGroup(click.Group):
    def __init__(self, *, tasks: Mapping[str, Collection[str]], **options: Any) -> None:
        super().__init__(**options)
        self.tasks = tasks

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in self.tasks.values() for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for task, names in self.tasks.items():
            commands = {name.ljust(width): self.get_command(ctx, name) for name in names}
            with formatter.section(task):
                formatter.write_dl([(n, c.get_short_help_str(68)) for n, c in commands.items() if c])


class _Commands(TaskGroup):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        require_unix()
        command: click.Command = getattr(
            import_module(f"orchestrator.cli.{_MODULES[cmd_name]}_commands"), cmd_name
        )
        return command


@click.group(
    cls=_Commands,
    tasks=_TASKS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  orchestrator setup && orchestrator start .
  orchestrator rule add money "Prices are integers, in cents."
  orchestrator memory search coupons

Every command takes --json and --kb after its own name.""",
)
@click.version_option(__version__, prog_name="orchestrator")
def orchestrator() -> None:
    """Keep a team's coding agents from making the same mistake twice.

    Each piece of work (a demand) gets a small package with your rules, how work is done here (how-tos), and
    what earlier work learned about the code (findings).
    """


def main(args: Sequence[str] | None = None) -> NoReturn:
    raise SystemExit(run(orchestrator, args))
