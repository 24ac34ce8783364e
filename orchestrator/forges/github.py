"""GitHub's webhooks, its Actions jobs and its issues."""

import hmac
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from orchestrator.demands import spec
from orchestrator.forges import event_model, exported_issues
from orchestrator.forges.event_model import (
    CommitId,
    Event,
    Ignored,
    Issue,
    Merge,
    Moment,
    Name,
    Text,
    Work,
    stamp,
)
from orchestrator.forges.forge import Delivery, Headers
from orchestrator.models import Model

NAME = "GitHub"
CHECKOUT_VARIABLE = "GITHUB_WORKSPACE"

_EVENT_HEADER = "x-github-event"
#: A body does not hold its event's name, so the first of these keys that it has tells.
_NAME_BY_KEY = {
    "merge_group": "merge_group",
    "comment": "comment",
    "review": "pull_request_review",
    "pull_request": "pull_request",
    "issue": "issues",
    "after": "push",
}
#: The keys of a push, of a ping, and of nearly every whole body.
_SHAPES = ({"ref", "after"}, {"zen"}, {"repository", "sender"})
#: A label is how an existing issue becomes a demand.
_ISSUE_ACTIONS = {"labeled": "edited"} | {name: name for name in ("opened", "edited", "closed", "reopened")}
_GIVEN_UP = ("not_planned", "duplicate")


class _Repository(Model):
    html_url: Name = ""
    clone_url: Name = ""
    ssh_url: Name = ""

    @property
    def urls(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.html_url, self.clone_url, self.ssh_url)))


class _Commit(Model):
    id: CommitId = ""
    message: Text = ""


class _PushedRepository(_Repository):
    #: Seconds since 1970, in this event alone.
    pushed_at: Moment | None = None


class _PushEvent(Model):
    repository: _PushedRepository
    ref: Name
    after: Text = ""
    deleted: bool = False
    commits: tuple[_Commit, ...] = ()
    head_commit: _Commit | None = None


class _Branch(Model):
    ref: Name = ""
    sha: CommitId = ""


class _Request(Model):
    title: Text = ""
    body: Text = ""
    merged: bool | None = None
    merged_at: Moment | None = None
    merge_commit_sha: CommitId = ""
    base: _Branch
    head: _Branch = Field(default_factory=_Branch)


class _RequestEvent(Model):
    repository: _Repository
    pull_request: _Request


class _Label(Model):
    name: str


class _Issue(Model):
    number: int = Field(ge=0)
    title: str
    body: Text = ""
    html_url: Name = ""
    state: Text = ""
    state_reason: Text = ""
    labels: tuple[_Label, ...] = ()
    updated_at: Moment | None = None


class _IssueEvent(Model):
    repository: _Repository
    issue: _Issue


def recognise(delivery: Delivery) -> bool:
    if delivery.headers:
        return _EVENT_HEADER in delivery.headers
    keys = delivery.payload.keys()
    is_about_something = "action" in keys and not keys.isdisjoint(_NAME_BY_KEY)
    return is_about_something or any(keys >= shape for shape in _SHAPES)


def verify(headers: Headers, body: bytes, secret: str) -> bool:
    signature = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
    given = headers.get("x-hub-signature-256", "")
    return bool(secret) and hmac.compare_digest(given.encode(), signature.encode())


def job(variables: Mapping[str, str]) -> Delivery | None:
    """Actions saves the webhook's body for the job."""
    if path := variables.get("GITHUB_EVENT_PATH"):
        return Delivery.saved_at(path, {_EVENT_HEADER: variables.get("GITHUB_EVENT_NAME", "")})
    return None


def ticket(export: Mapping[str, Any]) -> spec.Spec | None:
    issue = exported_issues.inside(export, "issue")
    if not isinstance(issue.get("title"), str):
        return None
    body = exported_issues.discussion(issue.get("body"), issue.get("comments"))
    # The REST API has both, and there `url` is the address of the JSON. `gh` has only `url`, for the page.
    return spec.from_parts(issue["title"], body, exported_issues.first_text(issue, "html_url", "url"))


def parse(delivery: Delivery) -> Event:
    payload, origin = delivery.payload, delivery.origin
    by_key = (name for key, name in _NAME_BY_KEY.items() if key in payload)
    name = delivery.headers.get(_EVENT_HEADER) or next(by_key, "")
    action = str(payload.get("action"))
    match name:
        case "push":
            return _push(_PushEvent.checked(payload, origin))
        case "pull_request" | "pull_request_target" if action == "closed":
            return _request(_RequestEvent.checked(payload, origin))
        case "issues" if action in _ISSUE_ACTIONS:
            return _issue(_IssueEvent.checked(payload, origin), _ISSUE_ACTIONS[action])
        case "pull_request" | "pull_request_target" | "issues":
            return Ignored(f"The action '{action}' of the event {name} changes no knowledge.")
        case "merge_group":
            return Ignored("A merge_group event comes before the merge. The push that follows is acted on.")
    return Ignored(
        f"{f'The event {name}' if name else 'This event'} is no push, merge or change of an issue."
    )


def _push(event: _PushEvent) -> Event:
    commits = event.commits or ([event.head_commit] if event.head_commit else [])
    work = tuple(
        Work(commit.id, commit.message, time=stamp(event.repository.pushed_at)) for commit in commits
    )
    return event_model.push(event.repository.urls, event.ref, "0" if event.deleted else event.after, work)


def _request(event: _RequestEvent) -> Event:
    request = event.pull_request
    if not request.merged:
        return Ignored("The pull request was closed without being merged.")
    work = Work(
        request.merge_commit_sha or request.head.sha,
        f"{request.title}\n\n{request.body}",
        request.head.ref,
        stamp(request.merged_at),
    )
    return Merge(event.repository.urls, request.base.ref, (work,))


def _issue(event: _IssueEvent, action: str) -> Event:
    issue = event.issue
    return Issue(
        event.repository.urls,
        issue.number,
        spec.from_parts(issue.title, issue.body, issue.html_url),
        tuple(label.name for label in issue.labels),
        event_model.issue_status(action, issue.state == "closed", issue.state_reason in _GIVEN_UP),
        action,
        stamp(issue.updated_at),
    )
