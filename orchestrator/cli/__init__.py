"""The command line. A command's module is imported only when it runs, to keep start-up short."""

import atexit
import gc
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from orchestrator.cli.error_handler import run
from orchestrator.cli.task_group import TaskGroup
from orchestrator.version import __version__

#: Commands by task. `name` is the function of that name in `cli/<module>_commands.py`.
_TASKS = {
    "Set up": {
        "start": "setup",
        "init": "setup",
        "repo": "repo",
        "rule": "rule",
        "inherit": "parent",
        "ingest": "curation",
        "harvest": "curation",
    },
    "Work on a demand": {
        "demand": "demand",
        "sandbox": "sandbox",
        "package": "package",
        "meter": "package",
        "artifact": "artifact",
    },
    "Find things": {
        "locate": "find",
        "outline": "find",
        "impact": "find",
        "memory": "memory",
        "show": "find",
        "graph": "find",
        "log": "find",
    },
    "Run unattended": {
        "event": "event",
        "index": "index",
        "curate": "order",
        "serve": "serve",
        "token": "serve",
    },
    "Check": {"ui": "serve", "status": "curation", "verify": "check", "doctor": "check"},
}
_MODULES = {name: module for commands in _TASKS.values() for name, module in commands.items()}


class _Commands(TaskGroup):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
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
  orchestrator start ~/code/shop --title "Cart total ignores coupons"
  orchestrator sandbox provision PROJ-7 /sandbox --kb git@host:team/knowledge.git
  orchestrator demand close PROJ-7 --findings findings.md

Every command takes --json and --kb after its own name.""",
)
@click.version_option(__version__, prog_name="orchestrator")
def orchestrator() -> None:
    """Keep a project's knowledge in Git, and give each coding agent the part that its ticket needs."""


def main(args: Sequence[str] | None = None) -> NoReturn:
    if args is None:
        # The process is ours. Its work makes many objects and few cycles, and none needs collecting at exit.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    raise SystemExit(run(orchestrator, args))
