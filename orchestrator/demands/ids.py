"""Demand ids: what trackers use, matched without regard to case, and never able to name another path."""

import unicodedata

from orchestrator.base.errors import BadInput, NotFound
from orchestrator.base.patterns import regex
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Snapshot
from orchestrator.text.display import one_line
from orchestrator.text.redaction import credential_families

FOLDER = memory_paths.DEMANDS
#: Starts the id of a demand that is a branch, and has no ticket.
BRANCH_PREFIX = "branch-"
#: Starts the id of a demand that is a release, before the release's name.
RELEASE_PREFIX = "release-"

_ID = regex(r"[^\W_](?:[\w.-]*\w)?(?:#\d+)?")
_LONGEST_BYTES = 120


def is_valid(demand_id: str) -> bool:
    return (
        _ID.fullmatch(demand_id) is not None
        and len(demand_id.encode()) <= _LONGEST_BYTES
        and ".." not in demand_id
        and demand_id.casefold() != "readme.md"
        and not credential_families(demand_id)
    )


def clean(given: str) -> str:
    """The id as it is stored: `#482` means `482`."""
    demand_id = unicodedata.normalize("NFC", given.strip()).removeprefix("#")
    if not is_valid(demand_id):
        raise BadInput(
            f"{one_line(given, 300)!r} is not a demand id. Use letters, digits, '-', '_' and '.', "
            f"as in PROJ-123, 482 or api#482, up to {_LONGEST_BYTES} bytes."
        )
    return demand_id


def folder(demand_id: str) -> str:
    return f"{FOLDER}/{demand_id}"


def is_stored_id(name: str) -> bool:
    return name != "README.md" and _ID.fullmatch(name) is not None


def stored_ids(snapshot: Snapshot, prefix: str = "") -> list[str]:
    return [name for name in snapshot.names(FOLDER) if name.startswith(prefix) and is_stored_id(name)]


def exact(snapshot: Snapshot, given: str) -> str | None:
    """The stored spelling of this very id, if there is such a demand."""
    wanted = clean(given)
    if snapshot.oid(folder(wanted)):
        return wanted
    folded = wanted.casefold()
    return next(
        filter(is_stored_id, (one for one in snapshot.names(FOLDER) if one.casefold() == folded)), None
    )


def lookup(snapshot: Snapshot, given: str) -> str | None:
    """Like `exact`, but a bare number also finds the one `REPO#number`."""
    if found := exact(snapshot, given):
        return found
    ending = f"#{clean(given)}"
    numbered = [name for name in snapshot.names(FOLDER) if name.endswith(ending) and is_stored_id(name)]
    if len(numbered) > 1:
        raise BadInput(f"'{given}' could be {' or '.join(numbered)}. Name one of them.")
    return numbered[0] if numbered else None


def resolve(snapshot: Snapshot, given: str) -> str:
    """Like `lookup`, for a demand that must exist."""
    if found := lookup(snapshot, given):
        return found
    raise unknown(given)


def unknown(given: str) -> NotFound:
    return NotFound(f"There is no demand '{given}'. `demand list` shows them, and `demand open` adds one.")
