"""References to a demand's artifacts: one small file each, while the bytes live in the object store."""

import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from orchestrator.base import limits
from orchestrator.base.errors import BadInput, NotFound
from orchestrator.base.models import Model, Text, matching
from orchestrator.base.patterns import regex
from orchestrator.demands import demand_folder, ids
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text import decoding, display
from orchestrator.text.redaction import redact

log = logging.getLogger(__name__)

UNKNOWN_TYPE = "application/octet-stream"

_REFERENCE = regex(rf"{ids.FOLDER}/(?P<demand>[^/]+)/{demand_folder.ARTIFACTS_FOLDER}/[^/]+\.json")
_DIGEST = regex(r"(?:sha256:)?(?P<start>[0-9a-f]{12,64})")
_NAME_WIDTH = 255


@dataclass(frozen=True)
class Artifact:
    #: The path of the reference file.
    ref: str
    demand: str
    name: str
    sha256: str
    size: int
    type: str


class _Reference(Model):
    name: Text
    # It becomes part of an object's key, so it must not be able to name another project's.
    sha256: Annotated[str, matching(r"[0-9a-f]{64}")]
    size: Annotated[int, Meta(ge=0)]
    type: Annotated[str, matching(r"[A-Za-z0-9.+_-]+/[A-Za-z0-9.+_-]+")] = UNKNOWN_TYPE


def is_reference(path: str) -> bool:
    return _REFERENCE.fullmatch(path) is not None


def add(draft: Draft, demand_id: str, name: str, sha256: str, size: int, media_type: str) -> Artifact:
    """The path holds part of the digest, so a new version of a file never replaces one that is cited."""
    plain = re.sub(r"[^\w.-]+", "-", name).encode()[-150:].decode(errors="ignore")
    path = f"{_folder(demand_id)}/{sha256[:12]}-{plain}.json"
    if draft.read(path) is None:
        fields = {"name": name, "sha256": sha256, "size": size, "type": media_type}
        draft.put(path, json.dumps(fields, ensure_ascii=False, indent=2) + "\n")
    return load(draft, path)


def load(snapshot: Snapshot, path: str) -> Artifact:
    """The reference at exactly this path."""
    place = _REFERENCE.fullmatch(path)
    data = snapshot.read(path)
    if place is None or data is None:
        raise _unknown(path)
    source = redact(decoding.decode(data, path, limits.CONFIG_BYTES))
    fields = _Reference.checked(decoding.parse_json(source, path), path)
    return Artifact(path, place["demand"], clean_name(fields.name), fields.sha256, fields.size, fields.type)


def of_demand(snapshot: Snapshot, demand_id: str) -> list[Artifact]:
    """By name. A malformed reference is reported and passed over."""
    found = []
    for entry in snapshot.walk(_folder(demand_id)):
        if is_reference(entry.path):
            try:
                found.append(load(snapshot, entry.path))
            except BadInput as problem:
                log.warning(f"Passed over an artifact: {problem}")
    return sorted(found, key=lambda artifact: (artifact.name, artifact.ref))


def of_project(snapshot: Snapshot) -> Iterator[Artifact]:
    for demand_id in demand_folder.having(snapshot, demand_folder.ARTIFACTS_FOLDER):
        yield from of_demand(snapshot, demand_id)


def resolve(snapshot: Snapshot, ref: str) -> Artifact:
    """The artifact named by its reference's path, by `DEMAND/NAME`, or by 12 or more digits of its digest."""
    if is_reference(ref):
        return load(snapshot, ref)
    matches = _matching(snapshot, ref)
    if not matches:
        raise _unknown(ref)
    if len({artifact.sha256 for artifact in matches}) > 1:
        choices = " or ".join(artifact.ref for artifact in matches[:10])
        raise BadInput(f"'{ref}' could be {choices}. Name one of them.")
    return matches[0]


def _matching(snapshot: Snapshot, ref: str) -> list[Artifact]:
    if digest := _DIGEST.fullmatch(ref.lower()):
        return [artifact for artifact in of_project(snapshot) if artifact.sha256.startswith(digest["start"])]
    demand, _, name = ref.partition("/")
    if not name or "/" in name:
        return []
    attached = of_demand(snapshot, ids.resolve(snapshot, demand))
    return [artifact for artifact in attached if artifact.name == clean_name(name)]


def _folder(demand_id: str) -> str:
    return f"{ids.folder(demand_id)}/{demand_folder.ARTIFACTS_FOLDER}"


def clean_name(name: str) -> str:
    return (
        display.one_line(redact(decoding.clean(name, "The file's name", limits.CONFIG_BYTES)), _NAME_WIDTH)
        or "-"
    )


def _unknown(ref: str) -> NotFound:
    return NotFound(
        f"There is no artifact '{display.one_line(ref, 300)}'. Give DEMAND/NAME, or a reference that "
        "`demand show ID` lists."
    )
