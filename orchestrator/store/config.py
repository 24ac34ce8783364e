"""`orchestrator.toml`: what a project is, and its policies."""

import re
import tomllib
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Any

from msgspec import Meta, field

from orchestrator.base import limits
from orchestrator.base.errors import BadInput, NotFound
from orchestrator.base.models import After, Model, Strings, matching
from orchestrator.hosts import host_registry
from orchestrator.text import decoding
from orchestrator.text.redaction import credential_families
from orchestrator.version import FORMAT

CONFIG_PATH = "orchestrator.toml"
_RELEASE_WORD = "(?:releases?|rel|stable|maint|maintenance|support|lts)"
_VERSION = r"v?\d+(?:[._-](?:\d+|x))*"
#: A bare number, or numbers with hyphens, may be a ticket or a date.
_RELEASE_BRANCH = (
    rf"(?i){_RELEASE_WORD}[/_-]{_VERSION}(?:[_-]{_RELEASE_WORD})?|{_VERSION}[/_-]{_RELEASE_WORD}"
    r"|v\d+|v?\d+(?:\.(?:\d+|x))+"
)


def _name(value: str) -> str:
    if not re.fullmatch(r"[^\W_](?:[\w.-]{0,98}\w)?", value):
        raise ValueError(
            "a name has up to 100 letters, digits, '.', '_' or '-', and starts with a letter or digit"
        )
    if credential_families(value):
        raise ValueError("this looks like a credential, and a name is stored and printed")
    return value


def _source(value: str) -> str:
    # Whoever can push could otherwise pass Git an option, or a transport that runs a command.
    if not value or value.startswith("-") or re.search(r"^[\w+.-]+::|[\x00-\x1f]", value):
        raise ValueError("a source is a path, or an https, ssh, git or file URL")
    return value


def _branch(value: str) -> str:
    if not value or re.search(r"^[-/+]|[\x00-\x20~^:?*\[\\]|\.\.|@\{|/$", value):
        raise ValueError("this is not a Git branch name")
    return value


def _pattern(value: str) -> str:
    try:
        groups = re.compile(value).groupindex
    except re.error as error:
        raise ValueError(f"this is not a regular expression ({error})") from None
    if value and "id" not in groups:
        raise ValueError("the pattern needs a group named id, as in (?P<id>[0-9]+)")
    return value


def _host(value: str) -> str:
    if value not in host_registry.NAMES:
        raise ValueError(f"a host is {host_registry.CHOICES}")
    return value


Name = Annotated[str, After(_name)]
HostName = Annotated[str, After(_host)]


class _Table(Model, forbid_unknown_fields=True):
    pass


class Repo(_Table):
    """A source repository."""

    source: Annotated[str, After(_source)]
    branch: Annotated[str, After(_branch)]
    #: When given, only these paths are indexed.
    include: Strings = ()
    exclude: Strings = ()
    #: Documents that are ingested, and follow the repository's merges.
    pages: Strings = ()
    #: An issue with one of these labels, components, teams or projects involves this repository.
    labels: Strings = ()
    #: Patterns for the names of its release branches, in place of the usual names.
    release_branches: Strings = ()

    def is_release(self, branch: str) -> bool:
        """Whether work lands on `branch`, though the index does not follow it."""
        if self.release_branches:
            return branch != self.branch and any(fnmatchcase(branch, one) for one in self.release_branches)
        return branch != self.branch and re.fullmatch(_RELEASE_BRANCH, branch) is not None


class PackageSettings(_Table):
    budget: Annotated[int, Meta(gt=0)] = 8000
    hosts: tuple[HostName, ...] = ()
    #: The share of demands that get no memories, to compare with the others.
    holdout: Annotated[float, Meta(ge=0, le=1)] = 0.0


class MemorySettings(_Table):
    #: Findings of a closed demand wait for a person to accept them.
    review: bool = False
    #: `memory search` also ranks by vectors.
    semantic: bool = False
    #: What a fact can be about.
    topics: Strings = ("architecture", "conventions", "data", "operations", "security", "testing")


class DemandSettings(_Table):
    #: A demand cannot be closed while an acceptance criterion is open.
    require_criteria: bool = False
    #: The field of a Jira issue that holds the acceptance criteria.
    criteria_field: Annotated[str, matching(r"(customfield_[0-9]+)?")] = ""


class EventSettings(_Table):
    #: Only issues with this label become demands.
    label: str = "agent"
    #: The accounts of the bots whose comments on a request teach, as a member's do.
    bots: Strings = ()
    #: Finds the demand in the name of a merged branch. If it is empty, no branch names one.
    branch_pattern: Annotated[str, After(_pattern)] = (
        r"^(?!(?:releases?|dependabot|renovate)/)(?:.*?/)??(?:(?:issue|fix|bug)[-_])?+"
        r"(?P<id>(?:[A-Za-z][A-Za-z0-9]*-)?(?!\d{4}[-_]\d\d(?:[-_/]|$))\d+)(?:[-_/]|$)"
    )


class Config(_Table):
    format: int
    account: Name
    project: Name
    repos: dict[Name, Repo] = field(default_factory=dict)
    package: PackageSettings = field(default_factory=PackageSettings)
    memory: MemorySettings = field(default_factory=MemorySettings)
    demands: DemandSettings = field(default_factory=DemandSettings)
    events: EventSettings = field(default_factory=EventSettings)

    @property
    def full_name(self) -> str:
        """`ACCOUNT/PROJECT`."""
        return f"{self.account}/{self.project}"

    def repo(self, name: str) -> Repo:
        if name not in self.repos:
            known = f"Known: {', '.join(sorted(self.repos))}." if self.repos else "Add it with `repo add`."
            raise NotFound(f"There is no source repository '{name}'. {known}")
        return self.repos[name]


@lru_cache(maxsize=32)
def _table(data: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(decoding.decode(data, CONFIG_PATH, limits.CONFIG_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{CONFIG_PATH} is not valid TOML: {error}. Fix it and commit.") from None
    except RecursionError:
        raise decoding.too_deep(CONFIG_PATH) from None


def is_outdated(data: bytes) -> bool:
    """Whether a configuration states an earlier format."""
    with suppress(BadInput):
        return type(version := _table(data).get("format")) is int and 0 < version < FORMAT
    return False


@lru_cache(maxsize=32)
def parse_config(data: bytes) -> Config:
    """The format is read first: a newer repository may hold keys that this program would misread."""
    table = _table(data)
    version = table.get("format")
    if version is not None and type(version) is not int:
        raise BadInput(
            f"In {CONFIG_PATH}, `format` is not a whole number. Write `format = {FORMAT}`, with no quotes."
        )
    if version is None or version < 1:
        raise BadInput(f"{CONFIG_PATH} does not state its format. Start it with `format = {FORMAT}`.")
    if version > FORMAT:
        raise BadInput(
            f"{CONFIG_PATH} is in format {version}, and this program reads up to format {FORMAT}. "
            "Upgrade orchestrator."
        )
    return Config.checked(table, CONFIG_PATH)
