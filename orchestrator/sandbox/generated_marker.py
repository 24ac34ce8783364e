"""The last line of a generated file, which tells it from a person's and shows whether it was edited."""

import re

from orchestrator.sandbox.lock import digest

_WORDS = "Written by orchestrator sandbox provision"
_SEAL = re.compile(rf"^(?:<!--|#) {_WORDS} \((\w+)\)(?: -->)?$\n?".encode(), re.MULTILINE)


def seal_markdown(body: bytes) -> bytes:
    return body + f"<!-- {_WORDS} ({_check(body)}) -->\n".encode()


def seal_settings(body: bytes) -> bytes:
    """For a file whose comments start with `#`."""
    return body + f"# {_WORDS} ({_check(body)})\n".encode()


def is_sealed(data: bytes) -> bool:
    return _SEAL.search(data) is not None


def was_edited(data: bytes) -> bool:
    """Whether a sealed file has changed since it was sealed."""
    seals = list(_SEAL.finditer(data))
    if not seals:
        return False
    last = seals[-1]
    return last.end() != len(data) or last[1].decode() != _check(data[: last.start()])


def _check(body: bytes) -> str:
    return digest(body)[:8]
