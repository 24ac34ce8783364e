"""The last line of a generated file, which tells it from a person's and shows whether it was edited."""

import itertools
import json
import re
from functools import cache

from orchestrator.hosts import host_registry, own_program
from orchestrator.hosts.host_protocol import Setup
from orchestrator.sandbox.lock import digest

_WORDS = "Written by orchestrator sandbox provision"
_SEAL = re.compile(rf"^(?:<!--|#|//) {_WORDS} \((\w+)\)(?: -->)?$\n?".encode(), re.MULTILINE)
_INTERPRETER = re.compile(rb'"command": ("(?:[ !#-\[\]-~]|\\u[0-9a-f]{4})+"),\s*"args": \[\s*"-P"')


def with_marker(path: str, body: bytes) -> bytes:
    """`body` with the mark, as a comment in the language of the file."""
    if path.endswith(".json"):
        return body
    mark = f"{_WORDS} ({_check(body)})"
    if path.endswith((".md", ".mdc")):
        return body + f"<!-- {mark} -->\n".encode()
    return body + f"{'//' if path.endswith(('.js', '.jsonc')) else '#'} {mark}\n".encode()


def is_generated(data: bytes) -> bool:
    return _SEAL.search(data) is not None or _is_our_json(data)


def was_edited(data: bytes) -> bool:
    """Whether a generated file no longer matches the checksum in its marker."""
    seals = list(_SEAL.finditer(data))
    if not seals:
        return False
    last = seals[-1]
    return last.end() != len(data) or last[1].decode() != _check(data[: last.start()])


def says_all(found: object, wanted: object) -> bool:
    """Whether the JSON value `found` is a superset of `wanted`."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(key in found and says_all(found[key], value) for key, value in wanted.items())
    if isinstance(found, list) and isinstance(wanted, list):
        return all(item in found for item in wanted)
    return found == wanted


def _is_our_json(data: bytes) -> bool:
    """JSON has no comments. Such a file is ours if it is, byte for byte, what some installation writes."""
    programs = {own_program.ON_PATH, own_program.BY_INTERPRETER}
    if other := _INTERPRETER.search(data):
        programs.add((json.loads(other[1]), *own_program.BY_INTERPRETER[1:]))
    return data.startswith(b"{") and any(data in _settings(program) for program in programs)


@cache
def _settings(program: own_program.Command) -> set[bytes]:
    return {
        file.text.encode()
        for host in host_registry.every()
        for options in itertools.product((False, True), (False, True), host.package_paths)
        for file in host.settings(Setup(program, *options))
    }


def _check(body: bytes) -> str:
    return digest(body)[:8]
