"""Linear's issues, webhooks and GraphQL API."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Annotated, Any

from pydantic import AliasPath, BeforeValidator, Field

from orchestrator.base.payloads import Payload
from orchestrator.demands import spec
from orchestrator.forges import event_model, exported_issues
from orchestrator.forges.api_client import ANSWER, ApiClient, WrongAnswer, page_numbers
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
from orchestrator.text.display import one_line

NAME = "Linear"
WEBHOOK_SECONDS = 5

_GIVEN_UP = ("canceled", "duplicate")
_ENDED = ("completed", *_GIVEN_UP)
_PRIVATE = "is in a private team"
_TO_ASK = "(set ORCHESTRATOR_LINEAR_URL and ORCHESTRATOR_LINEAR_TOKEN to ask)"
_TEAMS = """query($filter: TeamFilter, $after: String) {
  page: teams(filter: $filter, after: $after, first: 1, includeArchived: true) {
    nodes { private visibility }
    pageInfo { hasNextPage endCursor }
  }
}"""
_USERS = """query($filter: UserFilter, $after: String) {
  page: users(filter: $filter, after: $after, first: 1, includeDisabled: true) {
    nodes { app }
    pageInfo { hasNextPage endCursor }
  }
}"""
_ISSUES = """query($filter: IssueFilter, $after: String) {
  page: issues(filter: $filter, after: $after, first: 50, includeArchived: true) {
    nodes {
      id identifier previousIdentifiers title description url updatedAt trashed externalUserCreator { id }
      state { type } team { key name private visibility } project { name } labels { nodes { name } }
    }
    pageInfo { hasNextPage endCursor }
  }
}"""
_COMMENTS = """query($filter: CommentFilter, $after: String) {
  page: comments(filter: $filter, after: $after, first: 100) {
    nodes {
      body url createdAt user { name app } botActor { id } issue { identifier team { private visibility } }
    }
    pageInfo { hasNextPage endCursor }
  }
}"""


class _Group(Payload):
    name: Text = ""
    key: Text = ""
    id: Text = ""
    private: bool = False
    #: A team inside a private team is "restricted", and its `private` is false.
    visibility: Text = ""

    @property
    def is_private(self) -> bool:
        return self.private or self.visibility not in ("", "public")


class _Issue(Payload):
    id: Name = ""
    identifier: Name = Field(min_length=1)
    earlier: tuple[Name, ...] | None = Field(default=None, validation_alias="previousIdentifiers")
    title: str
    description: Text = ""
    url: Name = ""
    updated: Moment | None = Field(default=None, validation_alias="updatedAt")
    trashed: bool | None = None
    state: Text = Field(default="", validation_alias=AliasPath("state", "type"))
    team: _Group = Field(default_factory=_Group)
    project: _Group | None = None
    #: The API wraps each list in `nodes`.
    labels: Annotated[
        tuple[_Group, ...],
        BeforeValidator(lambda value: value.get("nodes") if isinstance(value, dict) else value),
    ] = ()


class _User(Payload):
    id: Name = ""
    name: Name = ""
    #: Only the API says.
    app: bool | None = None
    #: Of a webhook's actor: "user" for a person and for an app's own account alike.
    type: Text = ""


class _Comment(Payload):
    body: Text = ""
    url: Name = ""
    created: Moment | None = Field(default=None, validation_alias="createdAt")
    #: None for a comment that came in from a chat or a mail.
    user: _User | None = None
    bot: Any = Field(default=None, validation_alias="botActor")
    key: Name = Field(default="", validation_alias=AliasPath("issue", "identifier"))
    team: _Group = Field(default_factory=_Group, validation_alias=AliasPath("issue", "team"))


class _Event(Payload):
    data: dict[str, Any]
    url: Name = ""
    before: dict[str, Any] | None = Field(default=None, validation_alias="updatedFrom")
    label_ids: tuple[str, ...] | None = Field(
        default=None, validation_alias=AliasPath("updatedFrom", "labelIds")
    )
    actor: _User | None = None


class _Page(Payload):
    nodes: tuple[dict[str, Any], ...] = Field(validation_alias=AliasPath("data", "page", "nodes"))
    has_next: bool = Field(validation_alias=AliasPath("data", "page", "pageInfo", "hasNextPage"))
    cursor: Text = Field(validation_alias=AliasPath("data", "page", "pageInfo", "endCursor"))


def recognise(delivery: Delivery) -> bool:
    if delivery.headers:
        return "linear-signature" in delivery.headers
    return delivery.payload.keys() >= {"action", "type", "data"}


def verify(headers: Headers, body: bytes, secret: str) -> bool:
    return is_signed(headers.get("linear-signature", ""), body, secret)


def ticket(export: Mapping[str, Any], criteria_field: CriteriaField) -> spec.Spec | None:
    """A webhook has the issue under `data`, and the API under `data.issue`."""
    item = exported_issues.inside(exported_issues.inside(export, "data"), "issue")
    if "identifier" not in item or not isinstance(item.get("title"), str):
        return None
    issue = _issue({"url": export.get("url"), **item}, "The spec", "found")
    if issue.withheld == _PRIVATE:
        raise exported_issues.withheld(_PRIVATE)
    return replace(issue.spec, by_stranger=exported_issues.is_strangers(item))


def parse(delivery: Delivery) -> Event:
    kind, action, origin = delivery.payload.get("type"), delivery.payload.get("action"), delivery.origin
    if kind != "Issue" and (kind != "Comment" or action == "remove"):
        return Ignored(f"The action '{action}' of the event {kind} changes no knowledge.")
    event = _Event.checked(delivery.payload, origin)
    item = {"url": event.url} | event.data
    if kind == "Comment":
        said, comment = _discussion(item, origin), _Comment.checked(item, origin)
        if not isinstance(said, Discussion):
            return said
        if why := _doubt(delivery, said.key, comment.team):
            return Ignored(f"{said.key} {why}, so its comments are not stored.")
        if (
            comment.user
            and event_model.MAY_TEACH.search(comment.body)
            and _may_be_app(delivery, comment.user)
        ):
            why = "is an app, or unknown" if delivery.site() else f"may be an app {_TO_ASK}"
            return Ignored(f"The author of the comment on {said.key} {why}.")
        return said
    found, before = _Issue.checked(item, origin), event.before or {}
    if found.state in _ENDED:
        change = "closed" if "stateId" in before else "edited"
    else:
        change = "opened" if action == "create" else "edited"
    issue = _issue(item | {"trashed": True} if action == "remove" else item, origin, change)
    if before.keys() & {"title", "description"}:
        earlier = item | before
        issue = replace(
            issue, spec_before=event_model.spec_before(earlier["title"], earlier.get("description"))
        )
    if event.label_ids is not None:
        kept = tuple(label.name for label in found.labels if label.id in event.label_ids)
        issue = replace(issue, labels_before=kept, is_relabelled=True)
    withheld = issue.withheld or _doubt(delivery, issue.key, found.team)
    actor = event.actor or _User()
    # Who made a change matters only for a non-member's issue.
    is_person = actor.type == "user" and (
        issue.author.membership == "member" or not _may_be_app(delivery, actor)
    )
    return replace(issue, withheld=withheld, is_members_change=is_person)


def _may_be_app(delivery: Delivery, user: _User) -> bool:
    """Linear always gives a user's id, so a body without one is the operator's own."""
    if user.app is not None or not user.id:
        return bool(user.app)
    site = delivery.site()
    found = next(_nodes(site, _USERS, {"id": {"eq": user.id}}), {}) if site else {}
    return found.get("app") is not False


def _doubt(delivery: Delivery, key: str, team: _Group) -> str:
    """Why the text of a webhook must not be stored. It does not say who can see its team, but the API does.

    A saved body needs no token, since a person chose to pass it.
    """
    if team.visibility:
        return ""
    if (site := delivery.site()) is None:
        return f"may be in a private team {_TO_ASK}" if delivery.headers or delivery.started_job else ""
    found = next(_nodes(site, _TEAMS, {"key": {"eq": team.key or key.rpartition("-")[0]}}), None)
    return _PRIVATE if found is None or _Group.checked(found, ANSWER).is_private else ""


def is_page(site: Site, url: str) -> bool:
    return bool(re.search(r"/issue/\w+-\d", url))


def lists(site: Site, label: str, field: CriteriaField) -> Lists:
    labelled = {"labels": {"some": {"name": {"eqIgnoreCase": label}}}}

    def issues(since: datetime) -> Iterator[Pending]:
        either = [{"updatedAt": {"gte": stamp(since)}}, {"state": {"type": {"nin": _ENDED}}}]
        for item in _nodes(site, _ISSUES, labelled | {"or": either}):
            yield Pending(partial(_issue, item, ANSWER, "found"))

    def comments(since: datetime) -> Iterator[Pending]:
        for item in _nodes(site, _COMMENTS, {"issue": labelled, "updatedAt": {"gte": stamp(since)}}):
            yield Pending(partial(_discussion, item, ANSWER))

    return Lists(issues, None, {"comments": comments})


def _nodes(site: Site, query: str, wanted: Mapping[str, object]) -> Iterator[dict[str, Any]]:
    # A personal API key is sent as it is, and an OAuth token with `Bearer`.
    token = site.token if site.token.startswith("lin_api_") else f"Bearer {site.token}"
    client = ApiClient(site, site.url, "", {"Authorization": token})
    after = None
    for _ in page_numbers(site):
        answer = client.post("/graphql", {"query": query, "variables": {"filter": wanted, "after": after}})
        if answer.get("errors"):
            raise WrongAnswer(f"{site.url} did not answer the query: {one_line(str(answer['errors']), 300)}")
        page = _Page.checked(answer, ANSWER)
        yield from page.nodes
        if not page.has_next:
            return
        after = page.cursor


def _issue(item: Mapping[str, Any], origin: str, action: str) -> Issue:
    found = _Issue.checked(item, origin)
    issue = Issue(
        (),
        0,
        spec.from_parts(found.title, found.description, found.url),
        tuple(label.name for label in found.labels),
        event_model.issue_status(action, found.state in _ENDED, found.state in _GIVEN_UP),
        action,
        stamp(found.updated),
        found.identifier,
        (found.team.key, found.team.name, found.project.name if found.project else ""),
        _PRIVATE if found.team.is_private else "",
        Author("", "unknown" if exported_issues.is_strangers(item) else "member"),
        lasting_id=found.id,
        earlier_keys=found.earlier or (),
    )
    return event_model.gone(issue) if found.trashed and not issue.withheld else issue


def _discussion(item: Mapping[str, Any], origin: str) -> Event:
    comment = _Comment.checked(item, origin)
    if not comment.key or comment.team.is_private:
        return Ignored("The comment is not on an issue of a public team, so it is not stored.")
    user = comment.user or _User()
    author = event_model.commenter(
        user.name, is_member=bool(comment.user), is_bot=user.app or bool(comment.bot)
    )
    return Discussion((), (Remark(comment.body, comment.url, author, stamp(comment.created)),), comment.key)
