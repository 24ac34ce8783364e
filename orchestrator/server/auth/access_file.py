"""The access file: which issuer signs people in, and the role that each has in each project."""

import logging
import re
import tomllib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Annotated, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, StringConstraints, field_validator, model_validator

from orchestrator.api.operations import Role
from orchestrator.base import audiences, clock, http_request, limits
from orchestrator.base.errors import BadInput
from orchestrator.base.payloads import Payload, Strings
from orchestrator.server import logs
from orchestrator.server.auth.token_file import address_at, hashed
from orchestrator.store import git
from orchestrator.text import decoding

LOOPBACK = ("localhost", "127.0.0.1", "::1")
PROJECT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")

_Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_SCOPE = re.compile(r"[!#-\[\]-~]+")


def is_protected(url: str) -> bool:
    """Whether `url` is HTTPS, or HTTP on loopback, so that nobody in between can read or change a request."""
    plain = url.partition("?")[0]
    if not http_request.is_address(plain) or not http_request.PRINTABLE.fullmatch(url):
        return False
    return urlsplit(plain).scheme == "https" or urlsplit(plain).hostname in LOOPBACK


@dataclass(frozen=True)
class Person:
    """A person, as the issuer's token identifies them."""

    name: str
    #: None if the token does not say.
    groups: frozenset[str] | None
    #: Whether the name is an email address, in which the case of ASCII letters does not count.
    is_email: bool = False
    #: Whether the issuer left the groups out because they are too many.
    has_overage: bool = False


class _Strict(Payload):
    # A misspelt denial or expiry must not be passed over.
    model_config = ConfigDict(extra="forbid")


class RoleGrant(_Strict):
    group: _Word | None = None
    person: _Word | None = None
    role: Literal[Role, "denied"]
    expires: datetime | None = None
    audience: str = ""

    @field_validator("expires", mode="before")
    @classmethod
    def _moment(cls, given: object) -> datetime:
        if not isinstance(given, date):
            raise ValueError("give a date or a time with no quotes, as in 2030-01-31 or 2030-01-31T18:00:00Z")
        moment = given if isinstance(given, datetime) else datetime.combine(given, time())
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    @field_validator("audience")
    @classmethod
    def _audience(cls, given: str) -> str:
        try:
            return audiences.clean(given)
        except BadInput as problem:
            raise ValueError(str(problem).rstrip(".")) from None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.group is None) == (self.person is None):
            raise ValueError("give either `group` or `person`")
        return self

    def applies_to(self, person: Person) -> bool:
        if self.expires and self.expires <= clock.now():
            return False
        if self.role == "denied":
            return self._may_mean(person)
        if self.person is None:
            return self.group in (person.groups or ())
        if person.is_email:
            return self.person.encode().lower() == person.name.encode().lower()
        return self.person == person.name

    def _may_mean(self, person: Person) -> bool:
        """A denial must not be escaped by another spelling, or by a token that leaves the groups out."""
        if self.group is None:
            return _loosely(self.person or "") == _loosely(person.name)
        return person.groups is None or _loosely(self.group) in map(_loosely, person.groups)


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


class ProjectAccess(_Strict):
    #: The project is identified by its address, since whoever can push can edit its name.
    kb: _Word
    grants: tuple[RoleGrant, ...] = ()

    def grant_for(self, person: Person) -> RoleGrant | None:
        """The grant that counts: a denial, else the highest role.

        In a tie, a personal grant wins, and then the first.
        """
        order = (*get_args(Role), "denied")
        found = [one for one in self.grants if one.applies_to(person)]
        return max(found, key=lambda one: (order.index(one.role), one.person is not None), default=None)


class Access(_Strict):
    #: Without it, people sign in only with passphrases.
    issuer: str | None = None
    #: Where people and hosts reach this server.
    url: str
    token_audience: _Word | None = None
    #: This server's client at the issuer. Without it, only the issuer's access tokens are accepted.
    client_id: _Word | None = None
    scopes: Strings = ("openid", "email")
    name_claim: _Word = "email"
    groups_claim: _Word = "groups"
    projects: dict[str, ProjectAccess] = Field(default_factory=dict)

    @property
    def uses_groups(self) -> bool:
        return any(grant.group for one in self.projects.values() for grant in one.grants)

    @field_validator("issuer", "url")
    @classmethod
    def _address(cls, given: str) -> str:
        if not is_protected(given) or re.search(r'[?"\\]', given):
            raise ValueError("give an https address with no user or query; http is for loopback only")
        return given

    @field_validator("url")
    @classmethod
    def _origin(cls, given: str) -> str:
        if urlsplit(given).path.strip("/"):
            raise ValueError("give the server's address with no path, as in https://knowledge.example.com")
        return given.rstrip("/").lower()

    @field_validator("scopes")
    @classmethod
    def _scopes(cls, given: Sequence[str]) -> Sequence[str]:
        if not all(map(_SCOPE.fullmatch, given)):
            raise ValueError('give a list of scopes with no spaces in them, as in ["openid", "email"]')
        return given

    @field_validator("projects")
    @classmethod
    def _names(cls, given: dict[str, ProjectAccess]) -> dict[str, ProjectAccess]:
        if not all(map(PROJECT_NAME.fullmatch, given)):
            raise ValueError("a project's name has up to 100 ASCII letters, digits and any of . _ -")
        return given

    @model_validator(mode="after")
    def _has_its_issuer(self) -> Self:
        gives_roles = any(grant.role != "denied" for one in self.projects.values() for grant in one.grants)
        if self.issuer is None and (self.client_id or gives_roles or self.uses_groups):
            raise ValueError("`client_id`, groups and roles need an `issuer`. Without one, only deny people")
        return self


class AccessFile:
    """The file is read at each use, so an edit needs no restart, and a broken one lets nobody in."""

    def __init__(self, given: str) -> None:
        self.path = Path(given).expanduser().absolute()
        self._text = self._audited = self._read_text()
        #: The last valid contents. They say where to sign in, and are never used to grant access.
        self.last = self._parsed(self._text)

    def read(self) -> Access:
        """The current contents, with each `kb` normalised as `address_of` does."""
        text = self._read_text()
        try:
            if text != self._text:
                self.last, self._text = self._parsed(text), text
        finally:
            if text != self._audited:
                self._audited = text
                self.audit()
        return self.last

    def audit(self) -> None:
        """Record the contents that were last read."""
        is_used = self._audited == self._text
        logs.event(
            "access",
            level=logging.INFO if is_used else logging.ERROR,
            sha256=hashed(self._audited),
            administration=True,
            outcome="ok" if is_used else "refused",
        )

    def _read_text(self) -> str:
        return decoding.read_file(self.path, limits.ACCESS_FILE_BYTES)

    def _parsed(self, text: str) -> Access:
        try:
            access = Access.checked(tomllib.loads(text), str(self.path))
        except tomllib.TOMLDecodeError as error:
            raise BadInput(f"{self.path} is not valid TOML: {error}.") from None
        except RecursionError:
            raise decoding.too_deep(str(self.path)) from None
        projects = {
            name: one.model_copy(update={"kb": self._address(one.kb)})
            for name, one in access.projects.items()
        }
        if len({one.kb for one in projects.values()}) < len(projects):
            raise BadInput(f"{self.path} has two projects with the same `kb`. Put their grants in one.")
        return access.model_copy(update={"projects": projects})

    def _address(self, kb: str) -> str:
        if git.is_url(kb):
            return address_at(kb)
        try:
            return str((self.path.parent / Path(kb).expanduser()).resolve())
        except (OSError, RuntimeError, ValueError) as error:
            raise BadInput(f"{self.path} has a `kb` that is not a usable path: {error}.") from None
