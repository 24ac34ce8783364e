"""The allowlist of parents on this machine.

Whoever can push can edit a parent's stored location, and could point it at a private repository that CI can
read.
"""

import json
import logging
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from orchestrator import limits
from orchestrator.errors import Refused
from orchestrator.models import Model
from orchestrator.store import disk, git
from orchestrator.text import decoding
from orchestrator.text.display import one_line
from orchestrator.text.redaction import without_credentials

log = logging.getLogger(__name__)

VARIABLE = "ORCHESTRATOR_PARENTS"


class _Added(Model):
    #: Keyed by the child's location, so that allowing a parent for one project does not allow it for another.
    parents: dict[str, list[str]]


def require(child: str, location: str, given: Iterable[str] = ()) -> str:
    """The allowlist's entry for `location`, which may hold a credential.

    Raises `Refused` if there is none.
    """
    listed = [one.strip() for one in re.split(r"[,\n]", os.environ.get(VARIABLE, "")) if one.strip()]
    for allowed in (*given, *listed, *_read().get(_plain(child), ())):
        # A stored path is already resolved. Resolving it again would touch a path that may not be allowed.
        if _plain(allowed) == (_plain(location) if git.is_url(location) else location):
            return allowed
    raise Refused(
        f"{one_line(without_credentials(location), 300)} is not allowed as a parent on this machine. If this "
        f"project's readers may see it, name it with `inherit update --allow`, or in {VARIABLE}."
    )


def remember(child: str, location: str) -> None:
    _change(child, lambda known: {*known, location})


def forget(child: str, location: str) -> None:
    _change(child, lambda known: set(known) - {location})


def _plain(location: str) -> str:
    """Normalise a location. Scheme and port are kept, since they can select another server."""
    if git.is_url(location):
        return without_credentials(location).rstrip("/").removesuffix(".git")
    return str(Path(location).expanduser().resolve())


def _path() -> Path:
    return disk.settings_folder() / "parents.json"


def _read() -> dict[str, list[str]]:
    path = _path()
    if not path.is_file():
        return {}
    stored = decoding.parse_json(decoding.read_file(path, limits.EVENT_BYTES), str(path))
    return _Added.checked(stored, str(path)).parents


def _change(child: str, change: Callable[[list[str]], set[str]]) -> None:
    path = _path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with disk.locked(path.with_suffix(".lock")):
            known = _read()
            changed = known | {_plain(child): sorted(change(known.get(_plain(child), [])))}
            disk.write_atomically(path, json.dumps({"parents": changed}, indent=2).encode() + b"\n")
    except OSError as problem:
        log.warning(f"{path} cannot be written ({problem.strerror}). Allow parents with {VARIABLE} instead.")
