"""Apply a merged request or a pushed commit: close its demands, and store its findings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.app.events import closing_words, matching, proposing
from orchestrator.app.events.closing_words import Named
from orchestrator.app.events.event_actions import Action, add_merge, close_by_merge, ignored
from orchestrator.app.events.reported_findings import findings_of
from orchestrator.app.transitions import Closing
from orchestrator.demands import demand_folder
from orchestrator.demands.demand_folder import Demand
from orchestrator.errors import NotFound
from orchestrator.forges.event_model import Work
from orchestrator.index.target import Target
from orchestrator.store.snapshot import Draft


@dataclass(frozen=True)
class Landed:
    """A merged request or a pushed commit, with the results of its slow lookups."""

    work: Work
    closes: list[Named]
    #: The demands that it contributes to without closing them.
    advances: list[Named]
    closing: Closing


def learn(
    work: Work,
    branch_pattern: str,
    targets: Mapping[str, tuple[Target, str]],
    is_member: Callable[[Work], bool],
) -> Landed:
    """`targets` has the source and the tip of each repository that it was merged into."""
    closes, advances = closing_words.named_by(work, branch_pattern)
    findings = findings_of(work)
    is_stranger = bool(findings or (closes and work.is_edited)) and not is_member(work)
    if is_stranger and work.is_edited:
        # A non-member's edit after the merge was never reviewed, so it closes nothing.
        closes, advances = [], [*closes, *advances]
    merged, files = [], []
    for name, (target, tip) in targets.items() if closes or advances or findings else ():
        merged.append(f"{name}={work.commit or tip}")
        # A force push may have taken the commit away.
        with suppress(NotFound):
            files += [f"{name}:{path}" for path in target.landed_paths(work.commit or tip, _files_of(work))]
    closing = Closing(findings, merged, files, held=is_stranger or work.is_edited)
    return Landed(work, closes, advances, closing)


def _files_of(work: Work) -> int | None:
    """How many files the work changed. For a pushed commit it is 0, which selects that one commit."""
    return work.files if work.branch else 0


def land(draft: Draft, landed: Landed, names: Sequence[str], url: str, actor: str) -> Iterator[Action]:
    """`names` are those under which the repository at `url` is registered."""
    found = {named: matching.demand(draft, named, names, url) for named in landed.closes}
    closed = list(dict.fromkeys(filter(None, found.values())))
    for demand_id in closed:
        demand = demand_folder.load(draft, demand_id)
        yield close_by_merge(draft, demand, landed.closing, landed.work.time, actor)
    for named in (named for named, demand_id in found.items() if demand_id is None):
        yield ignored(f"There is no demand {named} to close.")
    if closed:
        return
    named_ids = filter(None, (matching.demand(draft, one, names, url) for one in landed.advances))
    demands = (demand_folder.load(draft, demand_id) for demand_id in named_ids)
    if advanced := next((one for one in demands if _is_part_of(landed, one)), None):
        yield add_merge(draft, advanced, landed.closing, actor)
    elif landed.closing.findings:
        yield proposing.propose_findings(draft, landed.closing, landed.work.url, actor)


def _is_part_of(landed: Landed, demand: Demand) -> bool:
    """Whether the merge belongs to the demand's own work.

    A later fix to a demand that was merged and closed does not, so that it can make that demand's findings
    stale.
    """
    came_before_its_end = "" < landed.work.time <= demand.tracker_time
    is_recorded = set(landed.closing.merged) <= set(demand.merged)
    return demand.status == "open" or not demand.merged or is_recorded or came_before_its_end
