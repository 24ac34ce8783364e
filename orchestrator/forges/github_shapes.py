"""GitHub's JSON, which Gitea imitates, as events. A webhook and the API give the same objects."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AliasPath, BeforeValidator, Field

from orchestrator.base.payloads import Payload
from orchestrator.demands import spec
from orchestrator.forges import event_model
from orchestrator.forges.event_model import (
    Author,
    CommitId,
    Discussion,
    Event,
    Ignored,
    Issue,
    Labelling,
    Merge,
    Moment,
    Name,
    PushedCommit,
    Remark,
    Text,
    Work,
    stamp,
)
from orchestrator.forges.exported_issues import MEMBERS

_GIVEN_UP = ("not_planned", "duplicate")
_RELABELLING = ("labeled", "unlabeled", "label_updated", "label_cleared")
#: Labelling counts as an edit, since that is how an existing issue becomes a demand.
_ISSUE_ACTIONS = {name: name for name in ("opened", "edited", "closed", "reopened")} | dict.fromkeys(
    _RELABELLING, "edited"
)
_GONE = ("deleted", "transferred")


class Repository(Payload):
    id: int = 0
    html_url: Name = ""
    clone_url: Name = ""
    ssh_url: Name = ""
    #: In a private repository, everyone who can comment counts as a member.
    private: bool = False
    has_issues: bool = True
    has_pull_requests: bool = True
    #: In Gitea, it takes the place of the issues.
    external_tracker: object = None

    @property
    def urls(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.html_url, self.clone_url, self.ssh_url)))


class _User(Payload):
    login: Name = ""
    type: Text = ""

    def author(self, *, is_member: bool = False) -> Author:
        return event_model.commenter(self.login, is_member=is_member, is_bot=self.type == "Bot")


#: Null once the account is deleted.
_Account = Annotated[_User, BeforeValidator(lambda value: value or {})]


class _Written(Payload):
    body: Text = ""
    html_url: Name = ""
    user: _Account = Field(default_factory=_User)
    #: This can prove membership but not disprove it, since private memberships are hidden.
    author_association: Text = ""
    created_at: Moment | None = None
    updated_at: Moment | None = None

    def author(self, repository: Repository) -> Author:
        return self.user.author(is_member=repository.private or self.author_association in MEMBERS)


class Comment(_Written):
    """On an issue or on a line of code, or a review's own text."""

    id: int = 0
    submitted_at: Moment | None = None
    path: Name = ""
    original_line: int | None = None
    original_commit_id: CommitId = ""
    commit_id: CommitId = ""

    def remark(self, repository: Repository) -> Remark:
        time, line = stamp(self.submitted_at or self.created_at), self.original_line or 0
        commit = self.original_commit_id if self.path else self.commit_id
        return Remark(self.body, self.html_url, self.author(repository), time, self.path, line, commit)


class _Branch(Payload):
    ref: Name = ""
    label: Name = ""
    sha: CommitId = ""
    #: Null once a fork is deleted.
    repo: Repository | None = Field(default_factory=Repository)

    @property
    def name(self) -> str:
        """The branch's name.

        Once a branch is deleted, Gitea puts `refs/pull/...` in `ref`, so `label` is used.
        """
        return self.label if self.ref.startswith("refs/pull/") else self.ref


class Request(_Written):
    number: int = Field(default=0, ge=0)
    title: Text = ""
    merged: bool | None = None
    merged_at: Moment | None = None
    merge_commit_sha: CommitId = ""
    changed_files: int | None = None
    base: _Branch
    head: _Branch = Field(default_factory=_Branch)
    #: Where a stack lands. In one, `base` is the branch of the request below.
    trunk: Name = Field(default="", validation_alias=AliasPath("stack", "base", "ref"))

    def merge(self, repository: Repository, *, is_edited: bool) -> Merge:
        work = Work(
            self.merge_commit_sha or self.head.sha,
            f"{self.title}\n\n{self.body}",
            self.head.name,
            stamp(self.merged_at),
            self.number,
            self.html_url,
            self._proposer(repository),
            is_edited,
            self.changed_files,
            is_from_fork=not self._is_in(repository),
        )
        return Merge(repository.urls, self.trunk or self.base.ref, (work,))

    def discussion(self, repository: Repository, *remarks: Remark) -> Discussion:
        [work], is_merged = self.merge(repository, is_edited=False).work, bool(self.merged or self.merged_at)
        return Discussion(repository.urls, remarks, request=self.number, on=work, is_merged=is_merged)

    def _is_in(self, repository: Repository) -> bool:
        return self.head.repo is not None and self.head.repo.id in (0, repository.id)

    def _proposer(self, repository: Repository) -> Author:
        """The request's author.

        An agent is often a bot, so a bot that pushed its branch here counts as a member.
        """
        author = self.author(repository)
        is_own_branch = self._is_in(repository)
        if (
            repository.private
            or author.membership == "member"
            or (is_own_branch and author.membership == "bot")
        ):
            return Author(author.name, "member")
        return Author(author.name, "likely" if is_own_branch and not self.author_association else "unknown")


class _Label(Payload):
    name: str


_Labels = Annotated[tuple[_Label, ...], BeforeValidator(lambda value: value or ())]


class Ticket(_Written):
    number: int = Field(ge=0)
    title: str
    state: Text = ""
    state_reason: Text = ""
    labels: _Labels = ()

    def issue(self, repository: Repository, action: str) -> Issue:
        return Issue(
            repository.urls,
            self.number,
            spec.from_parts(self.title, self.body, self.html_url),
            tuple(label.name for label in self.labels),
            event_model.issue_status(action, self.state == "closed", self.state_reason in _GIVEN_UP),
            action,
            stamp(self.updated_at),
            author=self._opener(repository),
        )

    def _opener(self, repository: Repository) -> Author:
        # A forge always says whether a repository is private, so such a body is the operator's own.
        is_by_hand = "private" not in repository.model_fields_set and not self.author_association
        if repository.private or is_by_hand:
            return Author(self.user.login, "member")
        return self.author(repository)


class LabelEvent(Payload):
    """In an issue's history."""

    actor: _Account = Field(default_factory=_User)
    name: Text = Field(default="", validation_alias=AliasPath("label", "name"))
    created_at: Moment

    def labelling(self) -> Labelling:
        return Labelling(self.actor.author(), self.created_at)


class _PushedRepository(Repository):
    #: Seconds since 1970, in this event alone.
    pushed_at: Moment | None = None


class _PushEvent(Payload):
    repository: _PushedRepository
    ref: Name
    after: Text = ""
    deleted: bool = False
    commits: Annotated[tuple[PushedCommit, ...], BeforeValidator(lambda value: value or ())] = ()
    head_commit: PushedCommit | None = None
    pusher: dict[str, object] | None = None


class RequestEvent(Payload):
    repository: Repository
    pull_request: Request


class _IssueEvent(Payload):
    repository: Repository
    issue: Ticket
    sender: _Account = Field(default_factory=_User)
    label: _Label | None = None
    changes: dict[str, Any] | None = None
    added: _Labels = Field(default=(), validation_alias=AliasPath("changes", "added_labels"))
    removed: _Labels = Field(default=(), validation_alias=AliasPath("changes", "removed_labels"))

    def change(self, action: str) -> Issue:
        issue = self.issue.issue(self.repository, _ISSUE_ACTIONS.get(action, "edited"))
        # Besides its author, only someone with rights can change an issue. A template acts as the author.
        is_other = self.sender.login not in ("", self.issue.user.login)
        issue = replace(issue, is_members_change=is_other and self.sender.author().membership != "bot")
        if action in _RELABELLING:
            labels = () if action == "label_cleared" else issue.labels
            before = self._labels_before(action, labels)
            return replace(issue, labels=labels, labels_before=before, is_relabelled=True)
        if action == "edited":
            return replace(issue, spec_before=event_model.spec_before(*map(self._earlier, ("title", "body"))))
        return event_model.gone(issue) if action in _GONE else issue

    def _labels_before(self, action: str, labels: tuple[str, ...]) -> tuple[str, ...] | None:
        named = (self.label,) if self.label else ()
        if action == "labeled" and not named:
            return ()
        added, removed = (named, ()) if action == "labeled" else (self.added, (*named, *self.removed))
        kept = (name for name in labels if _Label(name=name) not in added)
        return (*kept, *(label.name for label in removed)) if added or removed else None

    def _earlier(self, part: str) -> object:
        if not self.changes:
            return ""
        change = self.changes.get(part)
        return change.get("from") if isinstance(change, dict) else getattr(self.issue, part)


class _Commented(Payload):
    """A request, or an issue, which stands for a request if it has `pull_request`."""

    number: int = Field(default=0, ge=0)
    user: _Account = Field(default_factory=_User)
    merged_at: object = None
    pull_request: dict[str, Any] | None = None


class _CommentEvent(Payload):
    repository: Repository
    comment: Comment
    issue: _Commented | None = None
    pull_request: _Commented | None = None

    def discussion(self, *, is_deleted: bool) -> Discussion:
        remark = self.comment.remark(self.repository)
        said = Discussion(self.repository.urls, (replace(remark, text="") if is_deleted else remark,))
        on = self.issue if self.issue and self.issue.pull_request is not None else self.pull_request
        if on is None:
            return said
        request = Work("", "", number=on.number, author=Author(on.user.login))
        return replace(
            said, on=request, is_merged=bool(on.merged_at or (on.pull_request or {}).get("merged_at"))
        )


class _ReviewEvent(RequestEvent):
    review: Comment


def event(name: str, payload: Mapping[str, Any], origin: str) -> Event:
    """`name` is GitHub's for the event."""
    action = str(payload.get("action"))
    match name:
        case "push":
            return _push(_PushEvent.checked(payload, origin))
        case "pull_request" | "pull_request_target" if action in ("closed", "edited"):
            return _request(RequestEvent.checked(payload, origin), action)
        case "issues" if action in _ISSUE_ACTIONS or action in _GONE:
            return _IssueEvent.checked(payload, origin).change(action)
        case "issue_comment" | "pull_request_review_comment" if action in ("created", "edited", "deleted"):
            return _CommentEvent.checked(payload, origin).discussion(is_deleted=action == "deleted")
        case "pull_request_review" if action in ("submitted", "edited"):
            review = _ReviewEvent.checked(payload, origin)
            return review.pull_request.discussion(review.repository, review.review.remark(review.repository))
        case "merge_group":
            return Ignored("A merge_group event comes before the merge. The push that follows is acted on.")
        case _ if name.startswith(("pull_request", "issue")):
            return Ignored(f"The action '{action}' of the event {name} changes no knowledge.")
    return Ignored(f"{f'The event {name}' if name else 'This event'} is no push, merge, issue or comment.")


def _push(event: _PushEvent) -> Event:
    commits = event.commits or ([event.head_commit] if event.head_commit else [])
    time = stamp(event.repository.pushed_at)
    pusher = map((event.pusher or {}).get, ("name", "email", "login", "full_name"))
    pushed = event_model.pushed(commits, event.after, pusher, is_private=event.repository.private)
    work = tuple(replace(one, time=time) for one in pushed)
    return event_model.push(event.repository.urls, event.ref, "0" if event.deleted else event.after, work)


def _request(event: RequestEvent, action: str) -> Event:
    if not event.pull_request.merged:
        return Ignored(f"The pull request was {action} without being merged.")
    return event.pull_request.merge(event.repository, is_edited=action == "edited")
