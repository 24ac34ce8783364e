"""Jira Cloud and Data Center: their issues, webhooks and search."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote

from pydantic import AliasPath, Field

from orchestrator.base import clock
from orchestrator.base.errors import NotFound
from orchestrator.base.payloads import Payload
from orchestrator.demands import spec
from orchestrator.forges import event_model, exported_issues, wiki_markup
from orchestrator.forges.api_client import ANSWER, ApiClient, page_numbers
from orchestrator.forges.event_model import (
    Author,
    Discussion,
    Event,
    Ignored,
    Issue,
    Moment,
    Name,
    Remark,
    Text,
    stamp,
)
from orchestrator.forges.forge import CriteriaField, Delivery, Headers, Lists, Pending, Site, is_signed

NAME = "Jira"
WEBHOOK_SECONDS = 20

_GIVEN_UP = re.compile(r"won.?t|duplicate|cannot reproduce|declined|cancel|reject|obsolete|incomplete", re.I)
_FIELDS = (
    "summary,description,labels,components,project,status,resolution,security,updated,comment,"
    "creator,reporter"
)
_RESTRICTED = "has a security level"
_BULLET = re.compile(r"^ *(?:[-*+]|\d+[.)]) +", re.MULTILINE)


class _Named(Payload):
    name: Text = ""
    key: Text = ""


class _Comment(Payload):
    id: Name = ""
    body: Any = None
    created: Moment | None = None
    author: Name = Field(default="", validation_alias=AliasPath("author", "displayName"))
    #: In Jira Cloud, "app" or "customer" for authors who are not team members.
    account: Text = Field(default="atlassian", validation_alias=AliasPath("author", "accountType"))


class _Fields(Payload):
    summary: str
    labels: tuple[str, ...] | None = None
    components: tuple[_Named, ...] | None = None
    project: _Named = Field(default_factory=_Named)
    category: Text = Field(default="", validation_alias=AliasPath("status", "statusCategory", "key"))
    status: _Named = Field(default_factory=_Named)
    resolution: _Named | None = None
    security: _Named | None = None
    updated: Moment | None = None
    comments: tuple[dict[str, Any], ...] = Field(
        default=(), validation_alias=AliasPath("comment", "comments")
    )
    comment_count: int = Field(default=0, validation_alias=AliasPath("comment", "total"))


class _Issue(Payload):
    id: int | str = ""
    key: Name = Field(min_length=1)
    address: Name = Field(default="", validation_alias="self")
    fields: _Fields


class _Change(Payload):
    field: Text = ""
    before: Text = Field(default="", validation_alias="fromString")


class _Event(Payload):
    issue: _Issue
    comment: dict[str, Any] | None = None
    changes: tuple[_Change, ...] = Field(default=(), validation_alias=AliasPath("changelog", "items"))
    account: Text = Field(default="", validation_alias=AliasPath("user", "accountType"))


class _Page(Payload):
    issues: tuple[dict[str, Any], ...]
    total: int = 0
    next_token: Text = Field(default="", validation_alias="nextPageToken")


class _Comments(Payload):
    comments: tuple[dict[str, Any], ...]
    total: int = 0


def recognise(delivery: Delivery) -> bool:
    """Data Center sends no header of its own."""
    return "webhookEvent" in delivery.payload


def verify(headers: Headers, body: bytes, secret: str) -> bool:
    return is_signed(headers.get("x-hub-signature", ""), body, secret, "sha256=")


def ticket(export: Mapping[str, Any], criteria_field: CriteriaField) -> spec.Spec | None:
    issue = exported_issues.inside(export, "issue")
    fields = issue.get("fields")
    if not isinstance(fields, dict) or not isinstance(fields.get("summary"), str):
        return None
    if fields.get("security"):
        raise exported_issues.withheld(_RESTRICTED)
    page = fields.get("comment")
    comments = page.get("comments") if isinstance(page, dict) else None
    convert = wiki_markup.Converter()
    body = exported_issues.with_comments(_body(fields, criteria_field, convert), comments, convert)
    found = spec.from_parts(fields["summary"], body, _page_of(str(issue.get("self", "")), issue.get("key")))
    return replace(found, by_stranger=exported_issues.is_strangers(fields, comments))


def parse(delivery: Delivery) -> Event:
    payload, origin, name = delivery.payload, delivery.origin, str(delivery.payload.get("webhookEvent"))
    is_comment = name in ("comment_created", "comment_updated")
    is_issue = name in ("jira:issue_created", "jira:issue_updated", "jira:issue_deleted")
    if not (is_comment or is_issue) or "issue" not in payload:
        return Ignored(f"The event {name} is no change of an issue, and no comment on one.")
    event = _Event.checked(payload, origin)
    # Data Center reports a comment as an update of its issue.
    if event.comment and (is_comment or not event.changes):
        said = _discussion(event.issue, (event.comment,))
        if isinstance(said, Discussion) and said.remarks and (why := _doubt(delivery, event.issue)):
            return Ignored(f"{said.key} {why}, so its comments are not stored.")
        return said
    is_closing = event.issue.fields.category == "done" and any(one.field == "status" for one in event.changes)
    is_new = name == "jira:issue_created" and event.issue.fields.category != "done"
    action = "opened" if is_new else "closed" if is_closing else "edited"
    issue = _issue(payload["issue"], origin, action, delivery.criteria_field)
    before = {one.field: one.before for one in event.changes}
    if before.keys() & {"summary", "description"} and not issue.withheld:
        earlier = {**payload["issue"]["fields"], **before}
        body = _body(earlier, delivery.criteria_field, wiki_markup.Converter())
        issue = replace(issue, spec_before=event_model.spec_before(earlier["summary"], body))
    if "labels" in before:
        issue = replace(issue, labels_before=tuple(before["labels"].split()), is_relabelled=True)
    keys = tuple(one.before for one in event.changes if one.field.casefold() == "key")
    issue = replace(issue, is_members_change=event.account == "atlassian", earlier_keys=keys)
    return event_model.gone(issue) if name == "jira:issue_deleted" else issue


def _doubt(delivery: Delivery, issue: _Issue) -> str:
    """Why a comment must not be stored. Its webhook has only a few of the issue's fields."""
    if issue.fields.model_fields_set & {"security", "labels"}:
        return ""
    if (site := delivery.site()) is None:
        return "may have a security level (set ORCHESTRATOR_JIRA_URL and ORCHESTRATOR_JIRA_TOKEN to ask)"
    try:
        answer = _client(site).get(f"/issue/{quote(issue.key, safe='')}", fields="summary,security")
    except NotFound:
        return "is hidden from the token"
    return _RESTRICTED if _Issue.checked(answer, ANSWER).fields.security else ""


def is_page(site: Site, url: str) -> bool:
    return url.startswith(f"{site.url}/browse/")


def lists(site: Site, label: str, field: CriteriaField) -> Lists:
    client, found = _client(site), list[Mapping[str, Any]]()

    def issues(since: datetime) -> Iterator[Pending]:
        # Use relative minutes, since a date would be read in the time zone of the token's owner.
        minutes = max(0, int((clock.now() - since).total_seconds())) // 60 + 1
        quoted = re.sub(r'["\\]', r"\\\g<0>", label)
        query = f'labels = "{quoted}" AND (statusCategory != Done OR updated >= -{minutes}m) ORDER BY key'
        for item in _search(site, client, query, f"{_FIELDS},{field()}".rstrip(",")):
            found.append(item)
            yield Pending(partial(_issue, item, ANSWER, "found", field))

    def comments(since: datetime) -> list[Pending]:
        return [Pending(partial(_listed_discussion, site, client, item)) for item in found]

    return Lists(issues, None, {"comments": comments})


def _is_cloud(site: Site) -> bool:
    return ":" in site.token


def _client(site: Site) -> ApiClient:
    """Version 2 of the API gives wiki markup, as webhooks do, so both lead to the same spec."""
    token = f"Basic {b64encode(site.token.encode()).decode()}" if _is_cloud(site) else f"Bearer {site.token}"
    return ApiClient(site, f"{site.url}/rest/api/2", "", {"Authorization": token})


def _search(site: Site, client: ApiClient, query: str, fields: str) -> Iterator[dict[str, Any]]:
    is_cloud = _is_cloud(site)
    path = "/search/jql" if is_cloud else "/search"
    position: dict[str, object] = {}
    seen = 0
    for _ in page_numbers(site):
        answer = client.get(path, jql=query, fields=fields, maxResults=100, **position)
        page = _Page.checked(answer, ANSWER)
        yield from page.issues
        seen += len(page.issues)
        if not (page.next_token if is_cloud else page.issues and seen < page.total):
            return
        position = {"nextPageToken": page.next_token} if is_cloud else {"startAt": seen}


def _issue(item: Mapping[str, Any], origin: str, action: str, criteria_field: CriteriaField) -> Issue:
    issue = _Issue.checked(item, origin)
    fields = issue.fields
    outcome = f"{fields.status.name} {fields.resolution.name if fields.resolution else ''}"
    body = "" if fields.security else _body(item["fields"], criteria_field, wiki_markup.Converter())
    return Issue(
        (),
        0,
        spec.from_parts(fields.summary, body, _page_of(issue.address, issue.key)),
        fields.labels or (),
        event_model.issue_status(action, fields.category == "done", bool(_GIVEN_UP.search(outcome))),
        action,
        stamp(fields.updated),
        issue.key,
        (fields.project.key, *(component.name for component in fields.components or ())),
        _RESTRICTED if fields.security else "",
        Author("", "unknown" if exported_issues.is_strangers(item["fields"]) else "member"),
        lasting_id=f"{issue.address.partition('/rest/api/')[0]} {issue.id}" if issue.id else "",
    )


def _listed_discussion(site: Site, client: ApiClient, item: Mapping[str, Any]) -> Event:
    """Jira Cloud's search gives 20 of an issue's comments at most."""
    issue = _Issue.checked(item, ANSWER)
    if issue.fields.security or issue.fields.comment_count <= len(issue.fields.comments):
        return _discussion(issue, issue.fields.comments)
    comments: tuple[dict[str, Any], ...] = ()
    for _ in page_numbers(site):
        answer = client.get(
            f"/issue/{quote(issue.key, safe='')}/comment", startAt=len(comments), maxResults=100
        )
        page = _Comments.checked(answer, ANSWER)
        comments += page.comments
        if not page.comments or len(comments) >= page.total:
            break
    return _discussion(issue, comments)


def _discussion(issue: _Issue, comments: tuple[dict[str, Any], ...]) -> Event:
    shared = [one for one in comments if not (issue.fields.security or exported_issues.is_restricted(one))]
    if comments and not shared:
        return Ignored(f"The comment on {issue.key} is restricted, so it is not stored.")
    convert = wiki_markup.Converter()
    remarks = (_remark(issue, _Comment.checked(one, f"A comment on {issue.key}"), convert) for one in shared)
    return Discussion((), tuple(remark for remark in remarks if remark), issue.key)


def _remark(issue: _Issue, comment: _Comment, convert: Callable[[str], str]) -> Remark | None:
    if not event_model.MAY_TEACH.search(str(comment.body)):
        # Converting markup is slow, and this comment holds no lesson.
        return None
    account = comment.account
    return Remark(
        exported_issues.as_markdown(comment.body, convert),
        f"{_page_of(issue.address, issue.key)}?focusedCommentId={comment.id}",
        event_model.commenter(comment.author, is_member=account == "atlassian", is_bot=account == "app"),
        stamp(comment.created),
    )


def _page_of(address: str, key: object) -> str:
    site, is_api_address, _ = address.partition("/rest/api/")
    return f"{site}/browse/{key}" if is_api_address and key else ""


def _body(fields: Mapping[str, Any], criteria_field: CriteriaField, convert: Callable[[str], str]) -> str:
    has_custom_fields = any(name.startswith("customfield_") for name in fields)
    criteria = _criteria(fields.get(criteria_field()), convert) if has_custom_fields else ""
    body = exported_issues.as_markdown(fields.get("description"), convert)
    return f"{body.rstrip()}\n\n## Acceptance criteria\n\n{criteria}" if criteria else body


def _criteria(value: object, convert: Callable[[str], str]) -> str:
    """The field as a task list. Without tasks of its own, its list items, options or lines become tasks."""
    if isinstance(value, list):
        items = (
            exported_issues.first_text(one, "value", "name") if isinstance(one, dict) else one
            for one in value
        )
        value = "\n".join(map(str, items))
    text = exported_issues.as_markdown(value, convert).strip()
    if spec.criteria(text):
        return text
    if _BULLET.search(text):
        return _BULLET.sub(r"\g<0>[ ] ", text)
    return "\n".join(f"- [ ] {line.strip()}" for line in text.split("\n") if line.strip())
