"""The verbs, each defined once. MCP tools, REST routes and the OpenAPI description are made from `VERBS`.

An agent pays for every word of a description in each conversation.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from orchestrator import limits
from orchestrator.api.code import Located, Outline
from orchestrator.api.show_and_log import Reading
from orchestrator.app.demand_views import DemandDetails, DemandSummary
from orchestrator.app.memory_views import AddedMemory, ChangedMemories, ListedMemory, MemorySearch
from orchestrator.app.transitions import Closed
from orchestrator.errors import BadInput, Conflict, NotFound
from orchestrator.package.build import Package
from orchestrator.rules.edits import SavedRule
from orchestrator.rules.rule_file import Rule
from orchestrator.server import arguments
from orchestrator.server.authority import Grant
from orchestrator.server.credentials import Role
from orchestrator.server.view import ReadOnly

Run = Callable[[Grant, Any], object]


@dataclass(frozen=True)
class Verb:
    name: str
    description: str
    takes: type[arguments.Arguments]
    gives: type
    role: Role
    writes: bool
    #: How to get what was cut from an answer of more than `most_bytes`.
    more: str
    most_bytes: int
    run: Run

    @cached_property
    def answer(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.gives)


VERBS: dict[str, Verb] = {}


def _verb(
    description: str, role: Role, *, more: str, writes: bool = False, most_bytes: int = limits.ANSWER_BYTES
) -> Callable[[Run], Run]:
    """The function gives the verb its name, and its annotations give the input model and the output type."""

    def register(run: Run) -> Run:
        name, types = run.__name__, get_type_hints(run)
        VERBS[name] = Verb(
            name, description, types["given"], types["return"], role, writes, more, most_bytes, run
        )
        return run

    return register


_IN_FOLDER = "`read` the files in demand/ID/."
_BY_REF = "`read` a memory by its id."
#: An agent that changes a demand does not need a long spec back each time.
_RECEIPT_BYTES = 8 * limits.KIB


@_verb(
    "The demand's context: rules, maps, likely files, memories, spec.",
    "reader",
    more="Ask with a smaller `budget`.",
    # Its budget bounds it. This only stops lists that grow with a damaged repository.
    most_bytes=2 * limits.MIB,
)
def package(grant: Grant, given: arguments.Package) -> Package:
    return grant.project.packages.build(grant.demand(given.demand), budget=given.budget, at=given.at)


@_verb("Rank the source files that a task's text points to.", "reader", more="Ask with a smaller `limit`.")
def locate(grant: Grant, given: arguments.Locate) -> Located:
    return grant.project.code.locate(given.text, repos=given.repos, limit=given.limit)


@_verb(
    "Signatures and lines in [REPO:]PATH[#SYMBOL].",
    "reader",
    more="Ask for one PATH#SYMBOL, or `read` the folder's file under index/REPO/outline/.",
)
def outline(grant: Grant, given: arguments.Outline) -> Outline:
    return grant.project.code.outline(given.target)


@_verb(
    "Search what earlier work learned, by words or by source files. `at`: an earlier answer's commit.",
    "reader",
    more=_BY_REF,
)
def recall(grant: Grant, given: arguments.Recall) -> MemorySearch:
    demand = grant.demand_if_any(given.demand)
    return grant.project.memories.search(
        given.text, files=given.files, demand=demand, limit=given.limit, at=given.at
    )


@_verb(
    "Open up to 25 memory ids, REPO:PATH[#SYMBOL] or knowledge paths (whole, #section=SLUG or #lines=A-B).",
    "reader",
    more="Ask for fewer references, or for PATH#lines=A-B. A text begins at the line `start`.",
    # The longest memory fits whole.
    most_bytes=limits.MEMORY_BYTES + limits.ANSWER_BYTES // 2,
)
def read(grant: Grant, given: arguments.Read) -> Reading:
    return grant.project.records.show(*given.refs, at=given.at)


@_verb("The demand's status, holder, criteria, saved progress and spec.", "reader", more=_IN_FOLDER)
def status(grant: Grant, given: arguments.Demand) -> DemandDetails:
    return grant.project.demands.show(grant.demand(given.demand))


@dataclass(frozen=True)
class DemandList:
    demands: list[DemandSummary]


@_verb("List demands and who holds them.", "reader", more="Ask for one `status`, or `read` demand/.")
def demands(grant: Grant, given: arguments.Demands) -> DemandList:
    return DemandList(grant.project.demands.list(status=given.status))


@_verb(
    "Record what the code does not show. kind: finding, lesson, decision, debt or scratch. "
    "anchors: REPO:PATH[#SYMBOL].",
    "writer",
    writes=True,
    more=_BY_REF,
)
def remember(grant: Grant, given: arguments.Remember) -> AddedMemory:
    for older in given.supersedes:
        grant.check_replaceable(older)
    return grant.project.memories.add(
        given.text,
        demand=grant.demand_if_any(given.demand),
        kind=given.kind,
        anchors=given.anchors,
        supersedes=given.supersedes,
        proposed=grant.is_agent,
    )


@_verb(
    "Save what is done and what is next. `status` returns it.",
    "writer",
    writes=True,
    more=_IN_FOLDER,
    most_bytes=_RECEIPT_BYTES,
)
def progress(grant: Grant, given: arguments.Progress) -> DemandDetails:
    return grant.project.demands.save_progress(grant.demand(given.demand), given.text)


@_verb("Hold the demand for a while.", "writer", writes=True, more=_IN_FOLDER, most_bytes=_RECEIPT_BYTES)
def claim(grant: Grant, given: arguments.Claim) -> DemandDetails:
    return grant.project.demands.claim(grant.demand(given.demand), minutes=given.minutes)


@_verb("Pass your claim on.", "writer", writes=True, more=_IN_FOLDER, most_bytes=_RECEIPT_BYTES)
def handoff(grant: Grant, given: arguments.Handoff) -> DemandDetails:
    return grant.project.demands.handoff(grant.demand(given.demand), to=given.to, reason=given.reason)


@_verb(
    "Meet a criterion with evidence (commit, file, artifact or link), or waive it with a reason.",
    "writer",
    writes=True,
    more=_IN_FOLDER,
    most_bytes=_RECEIPT_BYTES,
)
def criterion(grant: Grant, given: arguments.Criterion) -> DemandDetails:
    demand = grant.demand(given.demand)
    if given.evidence is not None and given.waive is None:
        return grant.project.demands.meet(demand, given.number, evidence=given.evidence)
    if given.waive is not None and given.evidence is None:
        return grant.project.demands.waive(demand, given.number, reason=given.waive)
    raise BadInput("Give either `evidence` or `waive`.")


@_verb("Close the demand. findings: a Markdown list.", "writer", writes=True, more="`recall` them.")
def close(grant: Grant, given: arguments.Close) -> Closed:
    before = grant.project.demands.show(grant.demand(given.demand))
    # An agent may repeat a close. With new findings it would get past the review of proposals.
    project = grant.read_only if grant.is_agent and before.status != "open" else grant.project
    try:
        return project.demands.close(before.id, findings=given.findings, abandoned=given.abandoned)
    except ReadOnly:
        raise Conflict(
            f"The demand {before.id} is already {before.status}, and only an admin can add findings to it."
        ) from None


@dataclass(frozen=True)
class MemoryList:
    memories: list[ListedMemory]


@_verb("The memories that wait for review.", "admin", more="Accept or forget these, then ask again.")
def proposals(grant: Grant, given: arguments.Arguments) -> MemoryList:
    return MemoryList(grant.project.memories.list(status="proposed"))


@_verb("Make proposals active.", "admin", writes=True, more=_BY_REF)
def accept(grant: Grant, given: arguments.Memories) -> ChangedMemories:
    return grant.project.memories.accept(*given.ids)


@_verb("Put memories in every package.", "admin", writes=True, more=_BY_REF)
def pin(grant: Grant, given: arguments.Memories) -> ChangedMemories:
    return grant.project.memories.pin(*given.ids)


@_verb("Undo `pin`.", "admin", writes=True, more=_BY_REF)
def unpin(grant: Grant, given: arguments.Memories) -> ChangedMemories:
    return grant.project.memories.unpin(*given.ids)


@_verb("Make a memory a fact, with a topic and evidence.", "admin", writes=True, more=_BY_REF)
def promote(grant: Grant, given: arguments.Promote) -> ChangedMemories:
    return grant.project.memories.promote(given.id, topic=given.topic, evidence=given.evidence)


@_verb("Take memories out of recall, or turn proposals down.", "admin", writes=True, more=_BY_REF)
def forget(grant: Grant, given: arguments.Memories) -> ChangedMemories:
    return grant.project.memories.forget(*given.ids)


@_verb(
    "A rule, with the hash that an edit is based on.",
    "admin",
    more="`read` its path.",
    # An edit of a rule that was cut would lose its end.
    most_bytes=8 * limits.RULE_BYTES,
)
def rule(grant: Grant, given: arguments.Rule) -> Rule:
    return grant.project.rules.get(given.name)


@_verb("Add a rule, or replace one whose hash is `based_on`.", "admin", writes=True, more="Ask for `rule`.")
def edit_rule(grant: Grant, given: arguments.EditRule) -> SavedRule:
    based_on = given.based_on
    if based_on is None:
        with suppress(NotFound):
            grant.project.rules.get(given.name)
            # No hash matches this, so only a repeat of the same text passes.
            based_on = ""
    return grant.project.rules.add(
        given.name,
        given.text,
        load=given.load,
        paths=given.paths,
        repos=given.repos,
        description=given.description,
        based_on=based_on,
    )
