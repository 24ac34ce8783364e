"""Everything that could go into one package, as plain data, before any budget is applied."""

from collections.abc import Container
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from orchestrator.memory.closed_demands import ClosedDemand
from orchestrator.rules.rule_file import Rule
from orchestrator.search.companions import Companion
from orchestrator.search.files import Span
from orchestrator.search.precedents import Precedent

if TYPE_CHECKING:
    from orchestrator.demands.order_file import Order

#: How an agent finds more, in a sandbox.
READING = "For more, see `.knowledge/MANIFEST.md` or `grep -rn WORD .knowledge/shelf/memory`."
#: How an agent records what it learns, where nothing is known of its sandbox.
RECORDING = (
    'Run `orchestrator memory add "TEXT"`, with `--kind howto` for a how-to. If that fails, list it in your '
    "findings file and under `## Findings` in your pull request, a how-to after `How-to:`."
)


class CandidateFile(Struct, frozen=True):
    """A file that the demand may need to change."""

    repo: str
    path: str
    why: str
    #: Among the likeliest: shown with its reason, and brings in the rules scoped to it.
    likely: bool
    #: Best first.
    spans: tuple[Span, ...] = ()
    tests: tuple[str, ...] = ()
    #: For each of `tests`, what runs that one file. Empty where that is not known.
    commands: tuple[str, ...] = ()
    #: The names of a likely file's relevant definitions, including classes. Memories about them are recalled.
    symbols: tuple[str, ...] = ()


class Note(Struct, frozen=True):
    """A memory, a passage, or a piece of the demand's work so far."""

    #: What `show` opens.
    ref: str
    label: str
    text: str
    #: Why the note is stale. Empty when it is fresh.
    stale: str = ""
    #: Short sentences for its reader, in the program's own words.
    remarks: tuple[str, ...] = ()
    #: The repositories that an instruction, a pin or a how-to is for. Empty means all.
    repos: tuple[str, ...] = ()


@dataclass(frozen=True)
class Omission:
    ref: str
    reason: str


class RelatedHistory(Struct, frozen=True):
    """What the history says of a demand."""

    companions: tuple[Companion, ...] = ()
    precedents: tuple[Precedent, ...] = ()
    demands: tuple[ClosedDemand, ...] = ()


class Material(Struct, frozen=True):
    project: str
    #: Every registered repository.
    all_repos: tuple[str, ...]
    rules: tuple[Rule, ...]
    #: The map of each repository that the demand involves. Empty for one with no index yet.
    maps: dict[str, str]
    #: By repository, what to say of a map that is of another branch than the checkout.
    cautions: dict[str, str] = field(default_factory=dict)
    #: The rules of other audiences, which are not among `rules`.
    for_others: tuple[Omission, ...] = ()
    #: The rules that the host loads itself, which are not among `rules` either.
    loaded: tuple[Rule, ...] = ()
    pinned: tuple[Note, ...] = ()
    #: Instructions and how-tos, each in the order in which they get room.
    instructions: tuple[Note, ...] = ()
    howtos: tuple[Note, ...] = ()
    #: The text of `system-state.md`.
    state: str = ""
    #: The guide's sentences on how to find more, and how to record.
    reading: str = READING
    recording: str = RECORDING
    #: False in a joined checkout, which has no findings file.
    has_shelf: bool = True
    demand: str = ""
    spec: str = ""
    #: The demand's title, and then the rest of its spec.
    query: str = ""
    files: tuple[CandidateFile, ...] = ()
    past: RelatedHistory = RelatedHistory()
    memories: tuple[Note, ...] = ()
    passages: tuple[Note, ...] = ()
    #: Memories and passages that are relevant too, beyond the most that a package takes.
    further: tuple[Omission, ...] = ()
    work: tuple[Note, ...] = ()
    #: Paths of the on-demand rules whose descriptions share words with the spec.
    rules_in_point: frozenset[str] = frozenset()
    #: What was passed over for being malformed.
    unreadable: tuple[Omission, ...] = ()
    #: Set for a curation order, which has its items in place of a ticket's files and memories.
    order: "Order | None" = None
    #: Whether all that a curator returns waits for a person.
    is_reviewed: bool = False

    def without(self, refs: Container[str]) -> "Material":
        """Less the rules and memories that a host has already."""

        def rest(notes: tuple[Note, ...]) -> tuple[Note, ...]:
            return tuple(note for note in notes if note.ref not in refs)

        return replace(
            self,
            rules=tuple(rule for rule in self.rules if rule.path not in refs),
            loaded=(*self.loaded, *(rule for rule in self.rules if rule.path in refs)),
            pinned=rest(self.pinned),
            instructions=rest(self.instructions),
            howtos=rest(self.howtos),
            memories=rest(self.memories),
        )
