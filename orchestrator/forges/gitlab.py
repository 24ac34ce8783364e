"""GitLab's webhooks, its pipelines and its issues."""

import hmac
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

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
from orchestrator.text.redaction import without_credentials

NAME = "GitLab"
CHECKOUT_VARIABLE = "CI_PROJECT_DIR"

_ISSUE_ACTIONS = {"open": "opened", "update": "edited", "close": "closed", "reopen": "reopened"}


def _iso(value: object) -> object:
    """GitLab writes times both in ISO 8601 and as `2026-01-15 12:00:00 UTC` or `… +0100`."""
    if not isinstance(value, str):
        return value
    return re.sub(r" (?=[+-]\d{4}$)", "", value.replace(" UTC", "Z"))


_Time = Annotated[Moment | None, BeforeValidator(_iso)]


class _Project(Model):
    web_url: Name = ""
    git_http_url: Name = ""
    git_ssh_url: Name = ""

    @property
    def urls(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.web_url, self.git_http_url, self.git_ssh_url)))


class _Commit(Model):
    id: CommitId = ""
    message: Text = ""


class _PushEvent(Model):
    project: _Project
    ref: Name
    after: Text = ""
    commits: tuple[_Commit, ...] = ()


class _Request(Model):
    title: Text = ""
    description: Text = ""
    target_branch: Name
    source_branch: Name = ""
    merge_commit_sha: CommitId = ""
    squash_commit_sha: CommitId = ""
    last_commit: _Commit | None = None
    updated_at: _Time = None


class _RequestEvent(Model):
    project: _Project
    object_attributes: _Request


class _Label(Model):
    title: str


class _Issue(Model):
    iid: int = Field(ge=0)
    title: str
    description: Text = ""
    url: Name = ""
    state: Text = ""
    duplicated_to_id: int | None = None
    moved_to_id: int | None = None
    labels: tuple[_Label, ...] = ()
    updated_at: _Time = None


class _IssueEvent(Model):
    project: _Project
    object_attributes: _Issue
    labels: tuple[_Label, ...] = ()


class _Pipeline(Model):
    CI_PROJECT_URL: Name = ""
    CI_REPOSITORY_URL: str = ""
    CI_COMMIT_BRANCH: Name = ""
    CI_COMMIT_TAG: Name = ""
    CI_COMMIT_SHA: CommitId = ""
    CI_COMMIT_MESSAGE: str = ""


def recognise(delivery: Delivery) -> bool:
    return "x-gitlab-event" in delivery.headers if delivery.headers else "object_kind" in delivery.payload


def verify(headers: Headers, body: bytes, secret: str) -> bool:
    """GitLab sends a webhook's secret token itself."""
    return bool(secret) and hmac.compare_digest(headers.get("x-gitlab-token", "").encode(), secret.encode())


def job(variables: Mapping[str, str]) -> Delivery | Event | None:
    # The body of a webhook that triggered the pipeline, which any forge may have sent.
    if path := variables.get("TRIGGER_PAYLOAD"):
        return Delivery.saved_at(path, {})
    return _pipeline(variables) if variables.get("GITLAB_CI") or variables.get("CI_PROJECT_URL") else None


def ticket(export: Mapping[str, Any]) -> spec.Spec | None:
    issue = exported_issues.inside(export, "object_attributes")
    has_its_keys = issue is not export or "description" in issue or "web_url" in issue
    if not has_its_keys or issue.get("body") or not isinstance(issue.get("title"), str):
        return None
    body = exported_issues.discussion(issue.get("description"), issue.get("comments"))
    return spec.from_parts(issue["title"], body, exported_issues.first_text(issue, "web_url", "url"))


def parse(delivery: Delivery) -> Event:
    payload, origin = delivery.payload, delivery.origin
    kind, attributes = payload.get("object_kind"), payload.get("object_attributes")
    action = str(attributes.get("action")) if isinstance(attributes, dict) else ""
    match kind:
        case "push" | "tag_push":
            event = _PushEvent.checked(payload, origin)
            work = tuple(Work(commit.id, commit.message) for commit in event.commits)
            return event_model.push(event.project.urls, event.ref, event.after, work)
        case "merge_request" if action == "merge":
            return _request(_RequestEvent.checked(payload, origin))
        case "merge_request" if action == "close":
            return Ignored("The merge request was closed without being merged.")
        # Tasks and incidents are work items, and share their project's issue numbers. Epics have no project.
        case "issue" | "work_item" if action in _ISSUE_ACTIONS and payload.get("project"):
            return _issue(_IssueEvent.checked(payload, origin), _ISSUE_ACTIONS[action])
        case "merge_request" | "issue":
            return Ignored(f"The action '{action}' of the event {kind} changes no knowledge.")
    return Ignored(f"The event {kind} is no push, merge or change of an issue.")


def _pipeline(variables: Mapping[str, str]) -> Event:
    """GitLab runs no pipeline for a merge itself, only the one for the commit that it pushes."""
    pipeline = _Pipeline.checked(dict(variables), "The environment")
    if pipeline.CI_COMMIT_TAG:
        return Ignored(f"{pipeline.CI_COMMIT_TAG} is a tag, not a branch.")
    if not pipeline.CI_COMMIT_BRANCH:
        return Ignored("This pipeline is for a request that is not merged yet, not for a branch.")
    urls = filter(None, (pipeline.CI_PROJECT_URL, without_credentials(pipeline.CI_REPOSITORY_URL)))
    work = Work(pipeline.CI_COMMIT_SHA, pipeline.CI_COMMIT_MESSAGE)
    return Merge(tuple(urls), pipeline.CI_COMMIT_BRANCH, (work,))


def _request(event: _RequestEvent) -> Event:
    request = event.object_attributes
    # A fast-forward makes no merge commit.
    last = request.last_commit.id if request.last_commit else ""
    work = Work(
        request.merge_commit_sha or request.squash_commit_sha or last,
        f"{request.title}\n\n{request.description}",
        request.source_branch,
        stamp(request.updated_at),
    )
    return Merge(event.project.urls, request.target_branch, (work,))


def _issue(event: _IssueEvent, action: str) -> Event:
    issue = event.object_attributes
    return Issue(
        event.project.urls,
        issue.iid,
        spec.from_parts(issue.title, issue.description, issue.url),
        tuple(label.title for label in event.labels or issue.labels),
        event_model.issue_status(
            action, issue.state == "closed", bool(issue.duplicated_to_id or issue.moved_to_id)
        ),
        action,
        stamp(issue.updated_at),
    )
