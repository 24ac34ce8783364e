"""How a host starts this program."""

import json
import shlex
import shutil
import sys

NAME = "orchestrator"
ON_PATH = (NAME,)
# Without -P, a module in the checkout could take the place of one of ours.
BY_INTERPRETER = (sys.executable, "-P", "-m", NAME)
#: What the program reads from its environment, for a host that passes on only what is named.
VARIABLES = (
    "ORCHESTRATOR_KB",
    "ORCHESTRATOR_ACTOR",
    "ORCHESTRATOR_CACHE",
    "ORCHESTRATOR_URL",
    "ORCHESTRATOR_TOKEN",
    "SSH_AUTH_SOCK",
)

Command = tuple[str, ...]


def find() -> Command:
    return ON_PATH if shutil.which(NAME) else BY_INTERPRETER


def serve_line(program: Command) -> str:
    return shlex.join((*program, "serve"))


def server_entry(program: Command) -> dict[str, object]:
    """The MCP server, in the keys that most hosts share."""
    return {"command": program[0], "args": [*program[1:], "serve"]}


def servers_file(table: str, program: Command, **extra: object) -> str:
    """A JSON file that holds nothing but our server."""
    return json.dumps({table: {NAME: {"type": "stdio", **server_entry(program), **extra}}}, indent=2) + "\n"
