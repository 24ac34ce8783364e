"""The events that matter to a project, whichever forge reported them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import AwareDatetime, BeforeValidator, Field

from orchestrator.base import clock, limits
from orchestrator.base.payloads import Payload
from orchestrator.demands.demand_folder import Status
from orchestrator.demands.spec import Spec
from orchestrator.text.redaction import redact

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

#: What a payload shows of an author. The forge's API is asked about "likely" and "unknown". Without an API,
#: "likely" counts as a member and "unknown" does not.
Membership = Literal["member", "likely", "unknown", "bot"]

#: A remark without one of these words holds nothing to remember.
MAY_TEACH = re.compile("lesson|decision|how[ -]?to", re.IGNORECASE)

_BOT = re.compile(r"\[bot\]$|(?:^|[-_])bot(?:[-_]|\d*$)|^service_account_|-actions$", re.IGNORECASE)
#: What forges write into the commit of a merge, which is the merger's but can quote the request.
_MERGED = re.compile(r"\AMerge (?:pull request|PR) |^See merge request |^Reviewed-on: ", re.MULTILINE)
#: The end of a squash's subject.
_SQUASHED = re.compile(r".*\([#!]\d+\)[ \r]*$", re.MULTILINE)
#: A merge keeps updating its request for a short while, as when the branch is deleted.
_SETTLING = timedelta(minutes=1)


class PushedCommit(Payload):
    """In the payload of any forge's push."""

    id: CommitId = ""
    message: Text = ""
    #: Its author's name, address and account, as far as the forge gives them.
    author: dict[str, object] | None = None


@dataclass(frozen=True)
class Author:
    name: str = ""
    membership: Membership = "likely"
    #: For an API that does not take names.
    id: int = 0


@dataclass(frozen=True)
class Labelling:
    """The last time that an issue was given a label."""

    by: Author
    time: datetime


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
    #: The request that it is, or that brought it. 0 if none is known.
    number: int = 0
    url: str = ""
    author: Author = Author()
    #: Whether the message may have changed since the merge.
    is_edited: bool = False
    #: How many files it changed, if that is known. A rebase spreads them over several commits.
    files: int | None = None
    #: Whether `branch` is in a fork, whose numbers are not this repository's.
    is_from_fork: bool = False
    #: For a pushed commit before the one that its request would give as its merge: that one.
    tip: str = ""


@dataclass(frozen=True)
class Merge:
    """A branch moved."""

    #: The repository's addresses.
    urls: tuple[str, ...]
    branch: str
    work: tuple[Work, ...]


@dataclass(frozen=True)
class Remark:
    """A comment or a review."""

    text: str
    url: str
    author: Author
    time: str = ""
    #: The code that it is on, with the line as of `commit`. A review has only the commit that it judged.
    path: str = ""
    line: int = 0
    commit: str = ""


@dataclass(frozen=True)
class Discussion:
    urls: tuple[str, ...]
    remarks: tuple[Remark, ...]
    #: The tracker's key of the issue that the remarks are on, in place of `urls`.
    key: str = ""
    #: A request whose comments on code the event leaves out, so that the API has to be asked.
    request: int = 0
    #: The request that the remarks are on, if they are on one. A comment that was deleted has no text.
    on: Work | None = None
    is_merged: bool = False


@dataclass(frozen=True)
class Issue:
    """An issue as it was just after a change."""

    #: Its repository's addresses. A tracker's issue has none.
    urls: tuple[str, ...]
    number: int
    spec: Spec
    labels: tuple[str, ...]
    status: Status
    #: "opened", "edited", "closed" or "reopened", or "found" for the state that an API gives now.
    action: str
    #: When it changed, as a `stamp`.
    time: str
    #: A tracker's name for it, such as `PLAT-7`, in place of `number`.
    key: str = ""
    #: A tracker's project, team or components.
    groups: tuple[str, ...] = ()
    #: Why its text must not be stored, such as "is confidential".
    withheld: str = ""
    #: Who opened it, and so can edit it at any time.
    author: Author = Author()
    #: Whether a person with rights in the project made this change: not a template, a bot or a stranger.
    is_members_change: bool = False
    #: For an edit of its text, the spec before it.
    spec_before: Spec | None = None
    #: For a change of its labels, those before it. None if the event does not say.
    labels_before: tuple[str, ...] | None = None
    is_relabelled: bool = False
    #: A tracker's id of it, which stays when it moves to another project or team and so gets another key.
    lasting_id: str = ""
    earlier_keys: tuple[str, ...] = ()
    #: "member" or "stranger", if the API said which its author is.
    confirmed_author: str = ""

    @property
    def name(self) -> str:
        return self.key or f"Issue {self.number}"


Event = Merge | Issue | Discussion | Ignored


def has_label(labels: Iterable[str], label: str) -> bool:
    return label.casefold() in map(str.casefold, labels)


def stamp(moment: datetime | None) -> str:
    """A time that sorts as text. Empty if the forge did not say."""
    return clock.stamp(moment) if moment else ""


def issue_status(action: str, is_closed: bool, was_given_up: bool) -> Status:
    """The demand's status for an issue. An action that opens or closes it wins over the payload's state."""
    if action == "closed" or (action in ("edited", "found") and is_closed):
        return "abandoned" if was_given_up else "closed"
    return "open"


def gone(issue: Issue) -> Issue:
    """An issue that was deleted or moved.

    If it was open it counts as abandoned, and otherwise keeps its status.
    """
    status: Status = "abandoned" if issue.status == "open" else issue.status
    return replace(issue, status=status, action="closed", withheld="is gone")


def commenter(name: str, *, is_member: bool, is_bot: bool = False, id: int = 0) -> Author:
    """A comment's author. A bot never counts as a member, since it quotes and paraphrases other people."""
    return Author(name, "bot" if is_bot or _BOT.search(name) else "member" if is_member else "unknown", id)


def spec_before(title: object, body: object) -> Spec:
    """An issue's text before an edit. It is only compared, so it may be empty or too long to store."""
    return Spec("", redact(f"# {title or ''}\n\n{body or ''}".encode(errors="replace").decode()))


def was_touched(merged: datetime | None, updated: datetime | None) -> bool:
    """Whether a request changed after its merge.

    APIs do not say what changed, so any change counts as an edit.
    """
    return bool(merged and updated and updated - merged > _SETTLING)


def quotes_request(message: str) -> bool:
    return bool(_MERGED.search(message) or _SQUASHED.match(message))


def pushed(
    commits: Sequence[PushedCommit], tip: str, pusher: Iterable[object], *, is_private: bool
) -> tuple[Work, ...]:
    """The commits of a push. `pusher` has the name, address and account of the member who pushed.

    A merge, a squash and a rebase bring other people's words, and a push does not say if they are members.
    """
    has_merge, names = any(_MERGED.search(commit.message) for commit in commits), _names(pusher)
    # A merge queue pushes several requests at once, and only a merge commit shows where one ends.
    is_queue = "github-merge-queue[bot]" in names
    is_newest_first = bool(commits) and commits[0].id == tip
    end, work = "" if is_queue else tip, []
    for commit in commits if is_newest_first else reversed(commits):
        authors, is_request = _names((commit.author or {}).values()), quotes_request(commit.message)
        is_own = bool(authors & names) if authors and names else not is_request
        is_direct = is_own and not (has_merge or is_queue)
        author = Author("", "member" if is_private else "likely" if is_direct else "unknown")
        work.append(
            Work(commit.id, commit.message, author=author, tip="" if is_request or commit.id == end else end)
        )
        end = commit.id if _MERGED.search(commit.message) else end
    return tuple(reversed(work))


def _names(given: Iterable[object]) -> set[str]:
    return {name.casefold() for name in given if isinstance(name, str) and name}


def push(urls: tuple[str, ...], ref: str, after: str, work: tuple[Work, ...]) -> Merge | Ignored:
    """Forges report a deleted ref as one that moved to a commit id of zeros."""
    if ref.startswith("refs/tags/"):
        return Ignored(f"{ref.removeprefix('refs/tags/')} is a tag, not a branch.")
    branch = ref.removeprefix("refs/heads/")
    if set(after) == {"0"}:
        return Ignored(f"The branch {branch} was deleted.")
    return Merge(urls, branch, work)
