"""GitLab's webhooks, its pipelines and its issues."""

import hmac
import logging
import re
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from pydantic import AliasChoices, AliasPath, Field

from orchestrator.base import clock
from orchestrator.base.payloads import Payload
from orchestrator.demands import spec
from orchestrator.forges import event_model, exported_issues
from orchestrator.forges.api_client import ApiClient
from orchestrator.forges.event_model import (
    Author,
    CommitId,
    Discussion,
    Event,
    Ignored,
    Issue,
    Merge,
    Name,
    PushedCommit,
    Text,
    Work,
)
from orchestrator.forges.forge import CriteriaField, Delivery, Headers, Site
from orchestrator.forges.gitlab_api import GitLabApi
from orchestrator.forges.gitlab_shapes import Label, Note, Project, Request, Ticket
from orchestrator.text.redaction import without_credentials

log = logging.getLogger(__name__)

NAME = "GitLab"
WEBHOOK_SECONDS = 10
CHECKOUT_VARIABLE = "CI_PROJECT_DIR"

#: How far the time of a signature may be from ours.
_SIGNATURE_SECONDS = 300
_SIGNING_TOKEN = re.compile(r"whsec_((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)")
_ISSUE_ACTIONS = {"open": "opened", "update": "edited", "close": "closed", "reopen": "reopened"}


class _PushEvent(Payload):
    project: Project
    ref: Name
    after: Text = ""
    commits: tuple[PushedCommit, ...] = ()
    user_name: Text = ""
    user_email: Text = ""
    user_username: Text = ""


class _RequestEvent(Payload):
    project: Project
    object_attributes: Request
    changes: dict[str, Any] = Field(default_factory=dict)


class _IssueEvent(Payload):
    project: Project
    object_attributes: Ticket
    labels: tuple[Label, ...] = ()
    user_id: int = Field(default=0, validation_alias=AliasPath("user", "id"))
    username: Name = Field(default="", validation_alias=AliasPath("user", "username"))
    changes: dict[str, dict[str, Any]] = Field(default_factory=dict)
    before: tuple[Label, ...] | None = Field(
        default=None, validation_alias=AliasPath("changes", "labels", "previous")
    )

    def change(self, action: str) -> Issue:
        ticket = self.object_attributes
        issue = ticket.issue(self.project, _ISSUE_ACTIONS[action], self.labels)
        if action != "update":
            return issue
        # Its author can edit an issue. Any other edit, and any later change of labels, takes rights.
        has_rights = self.user_id not in (0, ticket.author_id) or self.before is not None
        is_person = event_model.commenter(self.username, is_member=True).membership == "member"
        earlier = [
            self.changes[part].get("previous") if part in self.changes else getattr(ticket, part)
            for part in ("title", "description")
        ]
        is_edit = not self.changes.keys().isdisjoint(("title", "description"))
        return replace(
            issue,
            is_members_change=has_rights and is_person,
            spec_before=event_model.spec_before(*earlier) if is_edit else None,
            labels_before=self.before,
            is_relabelled=self.before is not None,
        )


class _NoteEvent(Payload):
    project: Project
    object_attributes: Note
    event_type: Text = ""
    username: Name = Field(default="", validation_alias=AliasPath("user", "username"))
    request: int = Field(default=0, ge=0, validation_alias=AliasPath("merge_request", "iid"))
    request_author: int | None = Field(default=0, validation_alias=AliasPath("merge_request", "author_id"))
    request_state: Text = Field(default="", validation_alias=AliasPath("merge_request", "state"))
    on_confidential: bool | None = Field(
        default=None,
        validation_alias=AliasChoices(
            AliasPath("issue", "confidential"), AliasPath("work_item", "confidential")
        ),
    )


class _Pipeline(Payload):
    CI_PROJECT_URL: Name = ""
    CI_REPOSITORY_URL: str = ""
    CI_COMMIT_BRANCH: Name = ""
    CI_COMMIT_TAG: Name = ""
    CI_COMMIT_SHA: CommitId = ""
    CI_COMMIT_MESSAGE: str = ""
    #: As in `Name <address>`.
    CI_COMMIT_AUTHOR: str = ""
    CI_PROJECT_VISIBILITY: str = ""


def recognise(delivery: Delivery) -> bool:
    return "x-gitlab-event" in delivery.headers if delivery.headers else "object_kind" in delivery.payload


def verify(headers: Headers, body: bytes, secret: str) -> bool:
    """A secret token is sent as it is. A signing token signs as Standard Webhooks describes."""
    if secret and hmac.compare_digest(headers.get("x-gitlab-token", "").encode(), secret.encode()):
        return True
    token, time = _SIGNING_TOKEN.fullmatch(secret), headers.get("webhook-timestamp", "")
    if not (token and re.fullmatch("[0-9]{1,12}", time)):
        return False
    signed = f"{headers.get('webhook-id', '')}.{time}.".encode() + body
    signature = b"v1," + b64encode(hmac.digest(b64decode(token[1]), signed, "sha256"))
    return abs(int(time) - clock.now().timestamp()) <= _SIGNATURE_SECONDS and any(
        hmac.compare_digest(given.encode(), signature)
        for given in headers.get("webhook-signature", "").split()
    )


def job(variables: Mapping[str, str]) -> Delivery | Event | None:
    # The body of a webhook that triggered the pipeline, which any forge may have sent.
    if path := variables.get("TRIGGER_PAYLOAD"):
        return Delivery.saved_at(path, {})
    return _pipeline(variables) if variables.get("GITLAB_CI") or variables.get("CI_PROJECT_URL") else None


def open_request(variables: Mapping[str, str]) -> Merge | None:
    if not variables.get("CI_MERGE_REQUEST_IID"):
        return None
    prefix = "CI_MERGE_REQUEST_"
    given = {
        name.removeprefix(prefix).lower(): variables[name] for name in variables if name.startswith(prefix)
    }
    renamed = {
        "source_branch": given.get("source_branch_name"),
        "target_branch": given.get("target_branch_name"),
        "target_project_id": given.get("project_id"),
    }
    if given.get("description_is_truncated") == "true":
        log.warning("GitLab gave the job only the start of the description, so findings may be missing.")
    project = {"web_url": given.get("project_url"), "visibility": variables.get("CI_PROJECT_VISIBILITY", "")}
    request = Request.checked(given | renamed, "The environment")
    return request.merge(Project.checked(project, "The environment"), is_edited=False)


def ticket(export: Mapping[str, Any], criteria_field: CriteriaField) -> spec.Spec | None:
    issue = exported_issues.inside(export, "object_attributes")
    has_its_keys = issue is not export or "description" in issue or "web_url" in issue
    if not has_its_keys or issue.get("body") or not isinstance(issue.get("title"), str):
        return None
    if issue.get("confidential"):
        raise exported_issues.withheld("is confidential")
    body = exported_issues.discussion(issue.get("description"), issue.get("comments"))
    found = spec.from_parts(issue["title"], body, exported_issues.first_text(issue, "web_url", "url"))
    return replace(found, by_stranger=exported_issues.is_strangers(issue))


def parse(delivery: Delivery) -> Event:
    payload, origin = delivery.payload, delivery.origin
    kind, attributes = payload.get("object_kind"), payload.get("object_attributes")
    action = str(attributes.get("action")) if isinstance(attributes, dict) else ""
    match kind:
        case "push" | "tag_push":
            event = _PushEvent.checked(payload, origin)
            pusher = (event.user_name, event.user_email, event.user_username)
            work = event_model.pushed(event.commits, event.after, pusher, is_private=event.project.is_private)
            return event_model.push(event.project.urls, event.ref, event.after, work)
        case "merge_request" if action in ("merge", "update"):
            return _request(_RequestEvent.checked(payload, origin), action)
        case "merge_request" if action == "close":
            return Ignored("The merge request was closed without being merged.")
        # Tasks and incidents are work items, and share their project's issue numbers. Epics have no project.
        case "issue" | "work_item" if action in _ISSUE_ACTIONS and payload.get("project"):
            return _IssueEvent.checked(payload, origin).change(action)
        case "note" if payload.get("project"):
            return _note(_NoteEvent.checked(payload, origin))
        case "merge_request" | "issue":
            return Ignored(f"The action '{action}' of the event {kind} changes no knowledge.")
    return Ignored(f"The event {kind} is no push, merge, issue or comment.")


def api(site: Site, path: str) -> GitLabApi:
    project, headers = f"/projects/{quote(path, safe='')}", {"Authorization": f"Bearer {site.token}"}
    return GitLabApi(ApiClient(site, f"{site.url}/api/v4", project, headers))


def _pipeline(variables: Mapping[str, str]) -> Event:
    """GitLab runs no pipeline for a merge itself, only the one for the commit that it pushes."""
    pipeline = _Pipeline.checked(dict(variables), "The environment")
    if pipeline.CI_COMMIT_TAG:
        return Ignored(f"{pipeline.CI_COMMIT_TAG} is a tag, not a branch.")
    if not pipeline.CI_COMMIT_BRANCH:
        return Ignored("This pipeline is for a request that is not merged yet, not for a branch.")
    urls = filter(None, (pipeline.CI_PROJECT_URL, without_credentials(pipeline.CI_REPOSITORY_URL)))
    name, _, email = pipeline.CI_COMMIT_AUTHOR.removesuffix(">").rpartition(" <")
    author: dict[str, object] = {"name": name, "email": email}
    commit = PushedCommit(id=pipeline.CI_COMMIT_SHA, message=pipeline.CI_COMMIT_MESSAGE, author=author)
    pusher = (variables.get(f"GITLAB_USER_{part}") for part in ("NAME", "EMAIL", "LOGIN"))
    work = event_model.pushed(
        [commit], commit.id, pusher, is_private=pipeline.CI_PROJECT_VISIBILITY == "private"
    )
    return Merge(tuple(urls), pipeline.CI_COMMIT_BRANCH, work)


def _request(event: _RequestEvent, action: str) -> Event:
    request = event.object_attributes
    if action == "update" and not (request.state == "merged" and "description" in event.changes):
        return Ignored("This update of a merge request changes no knowledge.")
    return request.merge(event.project, is_edited=action == "update")


def _note(event: _NoteEvent) -> Event:
    note = event.object_attributes
    if not note.is_open_to_all or event.on_confidential or event.event_type == "confidential_note":
        return Ignored("The comment is confidential or GitLab's own, so it is not stored.")
    on = Work("", "", number=event.request, author=Author(id=event.request_author or 0))
    remarks, is_merged = (
        (note.remark(event.project, note.url, event.username),),
        event.request_state == "merged",
    )
    return Discussion(event.project.urls, remarks, on=on if event.request else None, is_merged=is_merged)
