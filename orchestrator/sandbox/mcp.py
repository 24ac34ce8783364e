"""The files that register `orchestrator serve` with each host, for one folder."""

import json
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.config import Host
from orchestrator.sandbox import generated_marker

_NAME = "orchestrator"
_ON_PATH = (_NAME, "serve")
# Without -P, a module in the checkout could take the place of one of ours.
_BY_INTERPRETER = (sys.executable, "-P", "-m", "orchestrator", "serve")
#: Codex gives a server only the variables that are named.
_VARIABLES = ("ORCHESTRATOR_KB", "ORCHESTRATOR_ACTOR", "ORCHESTRATOR_CACHE", "SSH_AUTH_SOCK")

Command = tuple[str, ...]


@dataclass(frozen=True)
class Registration:
    path: str
    content: Callable[[Command], bytes]
    #: What a person can do when the file may not be written. `{}` stands for the server's command.
    by_hand: str

    def data(self) -> bytes:
        return self.content(_command())

    def remedy(self) -> str:
        return self.by_hand.format(shlex.join(_command()))


def _command() -> Command:
    return _ON_PATH if shutil.which(_NAME) else _BY_INTERPRETER


def _json(table: str, **extra: object) -> Callable[[Command], bytes]:
    def content(command: Command) -> bytes:
        server = {"type": "stdio", "command": command[0], "args": command[1:], **extra}
        return (json.dumps({table: {_NAME: server}}, indent=2) + "\n").encode()

    return content


def _toml(command: Command) -> bytes:
    import tomlkit

    server = {"command": command[0], "args": list(command[1:]), "env_vars": list(_VARIABLES)}
    return generated_marker.seal_settings(tomlkit.dumps({"mcp_servers": {_NAME: server}}).encode())


REGISTRATIONS: dict[Host, tuple[Registration, ...]] = {
    "claude": (
        Registration(".mcp.json", _json("mcpServers"), "Run `claude mcp add orchestrator -- {}` here."),
    ),
    "codex": (Registration(".codex/config.toml", _toml, "Run `codex mcp add orchestrator -- {}`."),),
    "cursor": (
        Registration(
            ".cursor/mcp.json",
            # Cursor does not promise to start a server in the workspace.
            _json("mcpServers", env={"ORCHESTRATOR_KB": "${workspaceFolder}"}),
            "Add a server that runs `{}`, with ORCHESTRATOR_KB set to this folder, to ~/.cursor/mcp.json.",
        ),
    ),
    # The command line reads the first, and VS Code the second.
    "copilot": (
        Registration(".mcp.json", _json("mcpServers"), "Run `copilot mcp add orchestrator -- {}`."),
        Registration(".vscode/mcp.json", _json("servers"), "In VS Code, use `MCP: Add Server` with `{}`."),
    ),
}


def is_generated(data: bytes) -> bool:
    """Whether this is one of our JSON files, as any installation writes it, and nothing more."""
    try:
        (servers,) = json.loads(data).values()
        command = (servers[_NAME]["command"], *servers[_NAME]["args"])
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        return False
    if command != _ON_PATH and command[1:] != _BY_INTERPRETER[1:]:
        return False
    written = (r for group in REGISTRATIONS.values() for r in group if r.path.endswith(".json"))
    return any(registration.content(command) == data for registration in written)
