"""The events that matter to a project, whichever forge reported them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AwareDatetime, BeforeValidator, Field

from orchestrator import clock, limits
from orchestrator.demands.demand_folder import Status
from orchestrator.demands.spec import Spec

#: In a payload: text that a forge sends as null when it is empty.
Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
#: In a payload: an address or a branch. It is compared, printed and passed to Git, and never cleaned.
Name = Annotated[
    str,
    Field(max_length=limits.EVENT_NAME_CHARACTERS, pattern=r"^[^\x00-\x1f]*$"),
    BeforeValidator(lambda value: value or ""),
]
#: In a payload: when something happened. The bounds keep its stamp sortable as text.
Moment = Annotated[
    AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))
]
#: In a payload: a commit id, which is passed to Git, or nothing.
CommitId = Annotated[str, Field(pattern=r"^([0-9a-f]{7,64})?$"), BeforeValidator(lambda value: value or "")]


@dataclass(frozen=True)
class Ignored:
    reason: str


@dataclass(frozen=True)
class Work:
    """A merged request or a pushed commit."""

    #: Empty if the forge did not say.
    commit: str
    #: A title on the first line, then the description.
    message: str
    #: The branch that a request came from.
    branch: str = ""
    #: When it landed, as a `stamp`.
    time: str = ""


@dataclass(frozen=True)
class Merge:
    """A branch moved."""

    #: The repository's addresses.
    urls: tuple[str, ...]
    branch: str
    work: tuple[Work, ...]


@dataclass(frozen=True)
class Issue:
    """An issue as it was just after a change."""

    urls: tuple[str, ...]
    number: int
    spec: Spec
    labels: tuple[str, ...]
    status: Status
    #: "opened", "edited", "closed" or "reopened".
    action: str
    #: When it changed, as a `stamp`.
    time: str


Event = Merge | Issue | Ignored


def stamp(moment: datetime | None) -> str:
    """A time that sorts as text. Empty if the forge did not say."""
    return clock.stamp(moment) if moment else ""


def issue_status(action: str, is_closed: bool, was_given_up: bool) -> Status:
    """An action that opens or closes an issue outranks the state that comes with it."""
    if action == "closed" or (action == "edited" and is_closed):
        return "abandoned" if was_given_up else "closed"
    return "open"


def push(urls: tuple[str, ...], ref: str, after: str, work: tuple[Work, ...]) -> Merge | Ignored:
    """Both forges report a deleted ref as one that moved to a commit id of zeros."""
    if ref.startswith("refs/tags/"):
        return Ignored(f"{ref.removeprefix('refs/tags/')} is a tag, not a branch.")
    branch = ref.removeprefix("refs/heads/")
    if set(after) == {"0"}:
        return Ignored(f"The branch {branch} was deleted.")
    return Merge(urls, branch, work)
