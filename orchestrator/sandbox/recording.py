"""How an agent is told to record: only in ways that work for its host in its sandbox."""

import shlex
from collections.abc import Container

from orchestrator.hosts.host_protocol import Ability
from orchestrator.hosts.own_program import NAME, Command
from orchestrator.package.material import RECORDING

_FILE = "a list item to your demand's findings file"
_HOWTO = "starting a how-to with `How-to:`"


def instructions(abilities: Container[Ability], program: Command) -> str:
    """The package's sentences on how to record. They name no demand, so that a prompt cache can keep them."""
    if "server" in abilities:
        return (
            f"Call `remember` of the `{NAME}` MCP server, with kind `howto` for a how-to. Its `recall`, "
            f"`locate`, `outline` and `read` search the knowledge. If that fails, add {_FILE}, {_HOWTO}."
        )
    if "shell" in abilities:
        return RECORDING.replace(f"`{NAME} ", f"`{shlex.join(program)} ")
    return f"Add {_FILE}, {_HOWTO}."
