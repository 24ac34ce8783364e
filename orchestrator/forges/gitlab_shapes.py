"""GitLab's JSON as events. A webhook and the API name a few keys differently."""

import re
from dataclasses import replace
from typing import Annotated

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field

from orchestrator.base.payloads import Payload
from orchestrator.demands import spec
from orchestrator.forges import event_model
from orchestrator.forges.event_model import (
    Author,
    CommitId,
    Issue,
    Labelling,
    Merge,
    Moment,
    Name,
    Remark,
    Text,
    Work,
    stamp,
)


def _iso(value: object) -> object:
    """GitLab writes times both in ISO 8601 and as `2026-01-15 12:00:00 UTC` or `… +0100`."""
    if not isinstance(value, str):
        return value
    return re.sub(r" (?=[+-]\d{4}$)", "", value.replace(" UTC", "Z"))


_Time = Annotated[Moment | None, BeforeValidator(_iso)]
_URL = AliasChoices("url", "web_url")
_AUTHOR_ID = AliasChoices("author_id", AliasPath("author", "id"))
#: The API gives a label as its title.
Label = Annotated[
    str, BeforeValidator(lambda value: value.get("title") if isinstance(value, dict) else value)
]


class Project(Payload):
    web_url: Name = ""
    git_http_url: Name = ""
    git_ssh_url: Name = ""
    visibility: int | str = Field(default="", validation_alias=AliasChoices("visibility_level", "visibility"))
    issues_enabled: bool | None = None
    merge_requests_enabled: bool | None = None

    @property
    def urls(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.web_url, self.git_http_url, self.git_ssh_url)))

    @property
    def is_private(self) -> bool:
        """In a private project, everyone who can comment counts as a member."""
        return self.visibility in (0, "private")


class Request(Payload):
    iid: int = Field(default=0, ge=0)
    title: Text = ""
    description: Text = ""
    url: Name = Field(default="", validation_alias=_URL)
    author_id: int = Field(default=0, validation_alias=_AUTHOR_ID)
    state: Text = ""
    target_branch: Name
    source_branch: Name = ""
    target_project_id: int | None = None
    source_project_id: int | None = None
    merge_commit_sha: CommitId = ""
    squash_commit_sha: CommitId = ""
    sha: CommitId = Field(default="", validation_alias=AliasChoices("sha", AliasPath("last_commit", "id")))
    merged_at: _Time = None
    updated_at: _Time = None

    def merge(self, project: Project, *, is_edited: bool) -> Merge:
        is_own_branch = self.source_project_id == self.target_project_id
        author = Author(
            "", "member" if project.is_private else "likely" if is_own_branch else "unknown", self.author_id
        )
        # A fast-forward makes no commit of its own.
        made = self.merge_commit_sha or self.squash_commit_sha
        message, time = f"{self.title}\n\n{self.description}", stamp(self.merged_at or self.updated_at)
        files = 1 if made else None
        work = Work(
            made or self.sha, message, self.source_branch, time, self.iid, self.url, author, is_edited, files
        )
        return Merge(project.urls, self.target_branch, (replace(work, is_from_fork=not is_own_branch),))


class Ticket(Payload):
    iid: int = Field(ge=0)
    title: str
    description: Text = ""
    url: Name = Field(default="", validation_alias=_URL)
    state: Text = ""
    confidential: bool | None = None
    duplicate_of: int | str | None = Field(
        default=None,
        validation_alias=AliasChoices("duplicated_to_id", AliasPath("_links", "closed_as_duplicate_of")),
    )
    moved_to_id: int | None = None
    author_id: int = Field(default=0, validation_alias=_AUTHOR_ID)
    #: The address of someone who opened it by mail.
    mailed_by: Text = Field(
        default="", validation_alias=AliasChoices("service_desk_reply_to", "external_author")
    )
    labels: tuple[Label, ...] = ()
    updated_at: _Time = None

    def issue(self, project: Project, action: str, labels: tuple[str, ...] = ()) -> Issue:
        was_given_up = bool(self.duplicate_of or self.moved_to_id)
        return Issue(
            project.urls,
            self.iid,
            spec.from_parts(self.title, self.description, self.url),
            labels or self.labels,
            event_model.issue_status(action, self.state == "closed", was_given_up),
            action,
            stamp(self.updated_at),
            withheld="is confidential" if self.confidential else "",
            author=self._opener(project),
        )

    def _opener(self, project: Project) -> Author:
        if self.mailed_by:
            return Author("", "unknown")
        # GitLab always states a project's visibility, so a body without one is the operator's own.
        is_member = project.is_private or project.visibility == ""
        return Author("", "member" if is_member else "unknown", self.author_id)


class LabelEvent(Payload):
    """In an issue's history."""

    action: Text = ""
    name: Text = Field(default="", validation_alias=AliasPath("label", "name"))
    user_id: int = Field(default=0, validation_alias=AliasPath("user", "id"))
    username: Name = Field(default="", validation_alias=AliasPath("user", "username"))
    created_at: Moment

    def labelling(self) -> Labelling:
        by = event_model.commenter(self.username, is_member=False, id=self.user_id)
        return Labelling(by, self.created_at)


class _Position(Payload):
    new_path: Name = ""
    new_line: int | None = None
    head_sha: CommitId = ""


class Note(Payload):
    id: int = 0
    body: Text = Field(default="", validation_alias=AliasChoices("note", "body"))
    url: Name = ""
    author_id: int = Field(default=0, validation_alias=_AUTHOR_ID)
    username: Name = Field(default="", validation_alias=AliasPath("author", "username"))
    created_at: _Time = None
    position: _Position | None = None
    system: bool | None = None
    internal: bool | None = None
    confidential: bool | None = None

    @property
    def is_open_to_all(self) -> bool:
        """Whether a person wrote it, for all who can see the project."""
        return not (self.system or self.internal or self.confidential)

    def remark(self, project: Project, url: str, username: str) -> Remark:
        author = event_model.commenter(username, is_member=project.is_private, id=self.author_id)
        at = self.position or _Position()
        return Remark(
            self.body, url, author, stamp(self.created_at), at.new_path, at.new_line or 0, at.head_sha
        )
