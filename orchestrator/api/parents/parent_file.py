"""`inherited/NAME/parent.json`: where a parent is, and what was copied from which commit."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping

from orchestrator.base import limits
from orchestrator.base.errors import BadInput, NotFound
from orchestrator.base.models import Model
from orchestrator.base.problem import Problem
from orchestrator.store import inherited
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text import decoding
from orchestrator.text.display import one_line


class Pin(Model):
    """One commit of one knowledge repository."""

    location: str
    #: `ACCOUNT/PROJECT`.
    project: str
    commit: str


class Parent(Pin):
    #: Its own parents, their parents, and so on.
    ancestors: tuple[Pin, ...] = ()
    #: The hash of each copy, by its path in this parent's folder.
    files: dict[str, str]


def folder(name: str) -> str:
    return f"{inherited.FOLDER}/{name}"


def check_name(name: str) -> None:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        raise BadInput(
            f"'{one_line(name, 60)}' cannot name a parent. Use up to 40 small letters, digits, '-' and '_'."
        )


def require(snapshot: Snapshot, name: str) -> str:
    """The path of the parent's `parent.json`. Raises `NotFound` for an unknown parent."""
    if name not in (known := inherited.parents(snapshot)):
        remedy = f"These exist: {', '.join(known)}." if known else "Add one with `inherit add`."
        raise NotFound(f"There is no parent '{one_line(name, 60)}'. {remedy}")
    return f"{folder(name)}/{inherited.RECORD}"


def load(snapshot: Snapshot, name: str) -> Parent:
    path = require(snapshot, name)
    text = decoding.decode(snapshot.read(path) or b"", path, limits.EVENT_BYTES)
    return Parent.checked(decoding.parse_json(text, path), path)


def hashes(files: Mapping[str, bytes]) -> dict[str, str]:
    return {path: hashlib.sha256(files[path]).hexdigest()[:16] for path in sorted(files)}


def copies(snapshot: Snapshot, name: str) -> dict[str, bytes]:
    """What the parent's folder holds now."""
    files = {inherited.original(path): snapshot.blob(oid) for path, oid in snapshot.walk(folder(name))}
    return {path: data for path, data in files.items() if path != inherited.RECORD}


def differing(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    return sorted(path for path in one.keys() | other.keys() if one.get(path) != other.get(path))


def save(draft: Draft, name: str, parent: Parent, files: Mapping[str, bytes]) -> list[str]:
    """Make the folder hold exactly these files. Returns the paths of those that changed."""
    changed = differing(copies(draft, name), files)
    for path in sorted(changed, key=files.__contains__):
        if path in files:
            draft.put(f"{folder(name)}/{path}", files[path])
        else:
            draft.delete(f"{folder(name)}/{path}")
    record = json.dumps(parent.as_dict(), indent=2, ensure_ascii=False)
    draft.put(f"{folder(name)}/{inherited.RECORD}", record + "\n")
    return changed


def edited(snapshot: Snapshot) -> Iterator[Problem]:
    for name in inherited.parents(snapshot):
        try:
            recorded = load(snapshot, name).files
        except BadInput as problem:
            yield Problem(folder(name), f"{problem} Run `inherit remove {name}`, and add the parent again.")
            continue
        for path in differing(recorded, hashes(copies(snapshot, name))):
            yield Problem(
                f"{folder(name)}/{path}",
                f"It is not as it was copied from the parent {name}, and `inherit update` will undo that. "
                "Make the change in the parent, or in a rule or skill of the same name here.",
            )
