"""A group whose help lists its commands by task."""

from collections.abc import Collection, Mapping
from typing import Any

import click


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
