"""A package: a pure function of one knowledge commit, the demand and the options."""

import hashlib
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Literal, get_args

from msgspec.structs import replace

from orchestrator.base.errors import BadInput, OverBudget
from orchestrator.memory.revision import Revision
from orchestrator.package import gather, history_segment
from orchestrator.package.budget import Layout, lay_out, lay_out_stable, least_budget, refusal
from orchestrator.package.checkout_view import View, narrowed
from orchestrator.package.material import RECORDING, Material, Omission
from orchestrator.package.segment import BlockName, BudgetedSegment
from orchestrator.rules.rule_file import load_rules
from orchestrator.search.companions import Companion
from orchestrator.search.files import Span
from orchestrator.search.precedents import Precedent
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import tokens

State = Literal["under", "near", "over"]
_WITH_RULES = (
    "rules",
    "project imports",
    "repository rules",
    "imported rules",
    "scoped rules",
    "rule sections",
)
_WITH_MEMORIES = (
    "instructions",
    "pinned",
    "repo instructions",
    "repo pins",
    "how-tos",
    "memories",
    "documents",
)


@dataclass(frozen=True)
class Limit:
    size: int
    unit: Literal["bytes", "characters"]

    def measure(self, text: str) -> int:
        # Hosts written in JavaScript count UTF-16 units, so an emoji is two characters.
        return len(text.encode()) if self.unit == "bytes" else len(text.encode("utf-16-le")) // 2


@dataclass(frozen=True)
class Block:
    name: BlockName
    text: str


@dataclass(frozen=True)
class NamedFile:
    repo: str
    path: str
    #: The definitions to read first, best first.
    spans: tuple[Span, ...] = ()


@dataclass(frozen=True)
class NamedMemory:
    #: For a section of a document or a page, its reference.
    id: str
    stale: bool


@dataclass(frozen=True)
class Segment:
    name: str
    block: BlockName
    tokens: int
    share: int
    #: `under` 90% of its share, `near` it, or `over`: it took more, or something was cut.
    state: State
    cut: list[Omission]


@dataclass(frozen=True)
class Package:
    demand: str
    #: The knowledge commit that it was built from.
    commit: str
    text: str
    sha256: str
    tokens: int
    budget: int
    blocks: list[Block]
    #: Up to twelve, best first. The text names at most five of them.
    files: list[NamedFile]
    memories: list[NamedMemory]
    #: Paths of the rules in it, whole or in part.
    rules: list[str]
    omitted: list[Omission]
    segments: list[Segment]
    #: What such a change usually touches too, and earlier commits like it.
    companions: list[Companion] = field(default_factory=list)
    precedents: list[Precedent] = field(default_factory=list)


@dataclass(frozen=True)
class Meter:
    #: Empty when only what every demand gets was measured.
    demand: str
    commit: str
    tokens: int
    budget: int
    segments: list[Segment]
    omitted: list[Omission]
    #: Why no package can be built. Empty if one can.
    refusal: str


def build(
    revision: Revision, demand_id: str, *, budget: int | None = None, views: Mapping[str, View] | None = None
) -> Package:
    return assemble(as_viewed(revision, demand_id, views or {}), revision.snapshot, budget=budget)


def as_viewed(revision: Revision, demand_id: str, views: Mapping[str, View]) -> Material:
    """A demand's material for the checkouts that `views` recorded."""
    revision.releases = {name: view.releases for name, view in views.items()}
    return narrowed(gather.gather(revision, demand_id), views)


def assemble(
    material: Material,
    snapshot: Snapshot,
    *,
    budget: int | None = None,
    fit: Limit | None = None,
    loaded: Set[str] = frozenset(),
    recording: str = RECORDING,
) -> Package:
    """`fit` is a host's size limit, and `loaded` the rules and memories that the host loads itself.

    `recording` is the text that tells the agent how to record findings.
    """
    budget = budget_of(snapshot, budget)
    material = replace(material.without(loaded), recording=recording)
    layout = lay_out(material, budget) if fit is None else _within(fit, material, budget)
    return packaged(material, layout, snapshot, budget)


def packaged(material: Material, layout: Layout, snapshot: Snapshot, budget: int) -> Package:
    text, shown = layout.text, set(layout.taken(*_WITH_MEMORIES))
    past = set(layout.taken("history"))
    notes = (
        *material.instructions,
        *material.pinned,
        *material.howtos,
        *material.memories,
        *material.passages,
    )
    return Package(
        demand=material.demand,
        commit=snapshot.commit,
        text=text,
        sha256=hashlib.sha256(text.encode()).hexdigest(),
        tokens=tokens.estimate(text),
        budget=budget,
        blocks=[
            Block(name, "".join(placed.filled.text for placed in layout.segments if placed.block == name))
            for name in get_args(BlockName)
        ],
        files=[NamedFile(one.repo, one.path, one.spans) for one in material.files],
        memories=list({n.ref: NamedMemory(n.ref, bool(n.stale)) for n in notes if n.ref in shown}.values()),
        rules=list(dict.fromkeys(layout.taken(*_WITH_RULES))),
        omitted=layout.omitted,
        segments=[_segment(placed) for placed in layout.segments],
        companions=[one for one in material.past.companions if history_segment.reference(one) in past],
        precedents=[one for one in material.past.precedents if history_segment.reference(one) in past],
    )


def overflow(snapshot: Snapshot) -> str:
    """An error message if some audience's always-loaded rules do not fit the budget. Otherwise empty.

    It assumes the worst case, a demand that involves every repository.
    """
    try:
        names = sorted({"", *(name for rule in load_rules(snapshot) for name in rule.audience)})
        budget = snapshot.config.package.budget
    except BadInput:
        # A malformed rule has its own message, and must not stand in the way of writing another.
        return ""
    for material in (gather.without_demand(snapshot, name) for name in names):
        if budget < (least := least_budget(material)):
            return str(refusal(material, budget, least))
    return ""


def measure(revision: Revision, demand_id: str | None, budget: int | None = None) -> Meter:
    """Where the tokens go. With no demand, or no room for one, only those of the stable blocks."""
    budget = budget_of(revision.snapshot, budget)
    material = gather.standing(revision) if demand_id is None else gather.gather(revision, demand_id)
    least = least_budget(material)
    layout = (lay_out if material.demand and budget >= least else lay_out_stable)(material, budget)
    return Meter(
        demand=material.demand,
        commit=revision.snapshot.commit,
        tokens=tokens.estimate(layout.text),
        budget=budget,
        segments=[_segment(placed) for placed in layout.segments],
        omitted=layout.omitted,
        refusal=str(refusal(material, budget, least)) if budget < least else "",
    )


def budget_of(snapshot: Snapshot, given: int | None) -> int:
    budget = snapshot.config.package.budget if given is None else given
    if budget < 1:
        raise BadInput(f"The budget is {budget}. Give a number of tokens, such as 8000.")
    return budget


def _within(limit: Limit, material: Material, budget: int) -> Layout:
    """Lay out the package, lowering the budget until its text is within the host's limit."""
    least = least_budget(material)
    while True:
        layout = lay_out(material, budget)
        size = limit.measure(layout.text)
        if size <= limit.size:
            return layout
        if budget == least:
            raise OverBudget(
                f"The always-loaded rules make a package of {size} {limit.unit}, and the host takes "
                f"{limit.size}. Give some of them `paths` or `load: on-demand`."
            )
        used = tokens.estimate(layout.text)
        budget = max(least, min(budget - 1, used * limit.size // size))


def _segment(placed: BudgetedSegment) -> Segment:
    used, cut = placed.filled.tokens, placed.filled.cut
    share = used if placed.share is None else placed.share
    state: State = "under"
    if cut or used > share:
        state = "over"
    elif placed.share and used * 10 >= share * 9:
        state = "near"
    return Segment(placed.name, placed.block, used, share, state, cut)


def anthropic_blocks(package: Package) -> list[dict[str, object]]:
    """Content blocks, each ending at a cache breakpoint. The API refuses an empty one."""
    return [
        {"type": "text", "text": block.text, "cache_control": {"type": "ephemeral"}}
        for block in package.blocks
        if block.text
    ]


def openai_messages(package: Package) -> list[dict[str, object]]:
    """Chat messages. The demand block holds a tracker's untrusted text, so it gets the `user` role."""
    return [
        {"role": "user" if block.name == "demand" else "system", "content": block.text}
        for block in package.blocks
        if block.text
    ]
