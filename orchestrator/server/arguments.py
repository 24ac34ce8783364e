"""What each verb takes. None of it names a file of the server, a repository's address or a project."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from orchestrator import limits
from orchestrator.models import Model, Strings
from orchestrator.rules.rule_file import Load

Name = Annotated[str, Field(max_length=limits.REASON_BYTES)]
Names = Annotated[Strings, Field(max_length=100)]
Limit = Annotated[int, Field(ge=1, le=50)]


class Arguments(Model):
    model_config = ConfigDict(extra="forbid")


class Demand(Arguments):
    demand: Name | None = None


class Package(Demand):
    budget: Annotated[int, Field(ge=1, le=50_000)] | None = None
    at: Name | None = None


class Locate(Arguments):
    text: str
    repos: Names = ()
    limit: Limit = 10


class Outline(Arguments):
    target: Name


class Recall(Demand):
    text: str = ""
    files: Names = ()
    limit: Limit = 8
    at: Name | None = None


class Read(Arguments):
    refs: Annotated[Strings, Field(min_length=1, max_length=limits.REFS_PER_READ)]
    at: Name | None = None


class Remember(Demand):
    text: str
    kind: Name = "finding"
    anchors: Names = ()
    supersedes: Names = ()


class Progress(Demand):
    text: str


class Claim(Demand):
    minutes: Annotated[int, Field(ge=1, le=limits.CLAIM_MINUTES)] = limits.DEFAULT_CLAIM_MINUTES


class Handoff(Demand):
    to: Name
    reason: str


class Criterion(Demand):
    number: int
    evidence: Name | None = None
    waive: str | None = None


class Close(Demand):
    findings: str | None = None
    abandoned: bool = False


class Demands(Arguments):
    status: Literal["open", "closed", "abandoned"] | None = None


class Rule(Arguments):
    name: Name


class EditRule(Rule):
    text: str
    based_on: Name | None = None
    load: Load | None = None
    paths: Names | None = None
    repos: Names | None = None
    description: str | None = None


class Memories(Arguments):
    ids: Annotated[Names, Field(min_length=1)]


class Promote(Arguments):
    id: Name
    topic: Name
    evidence: Names
