"""The last line of a generated file, which tells it from a person's and shows whether it was edited."""

import json
import re

from orchestrator.hosts import host_registry, own_program
from orchestrator.hosts.host_protocol import Setup
from orchestrator.sandbox.lock import digest

_WORDS = "Written by orchestrator sandbox provision"
_SEAL = re.compile(rf"^(?:<!--|#) {_WORDS} \((\w+)\)(?: -->)?$\n?".encode(), re.MULTILINE)


def seal(path: str, body: bytes) -> bytes:
    """`body` with the mark, as a comment in the language of the file."""
    if path.endswith(".json"):
        return body
    mark = f"{_WORDS} ({_check(body)})"
    return body + (f"<!-- {mark} -->\n" if path.endswith((".md", ".mdc")) else f"# {mark}\n").encode()


def is_generated(data: bytes) -> bool:
    return _SEAL.search(data) is not None or _is_servers_file(data)


def was_edited(data: bytes) -> bool:
    """Whether a sealed file has changed since it was sealed."""
    seals = list(_SEAL.finditer(data))
    if not seals:
        return False
    last = seals[-1]
    return last.end() != len(data) or last[1].decode() != _check(data[: last.start()])


def _is_servers_file(data: bytes) -> bool:
    """Whether this registers our MCP server, as any installation writes it, and says nothing more."""
    try:
        (servers,) = json.loads(data).values()
        program = (servers[own_program.NAME]["command"], *servers[own_program.NAME]["args"][:-1])
    except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
        return False
    if program != own_program.ON_PATH and program[1:] != own_program.BY_INTERPRETER[1:]:
        return False
    setup = Setup(tuple(map(str, program)), mcp=True)
    return any(file.text.encode() == data for host in host_registry.every() for file in host.settings(setup))


def _check(body: bytes) -> str:
    return digest(body)[:8]
