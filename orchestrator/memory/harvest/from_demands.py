"""Candidates from closed demands."""

import logging
from collections.abc import Iterator, Mapping, Sequence

from orchestrator.code_refs import CodeRef
from orchestrator.demands import demand_folder
from orchestrator.demands.demand_folder import Demand
from orchestrator.errors import BadInput
from orchestrator.memory.evidence import Citation
from orchestrator.memory.harvest import markers
from orchestrator.memory.harvest.markers import Marked
from orchestrator.memory.harvest.proposals import Candidate, candidate
from orchestrator.memory.memory_file import Anchor, Memory
from orchestrator.store.snapshot import Snapshot

log = logging.getLogger(__name__)

_FEWEST_DEMANDS = 2
#: A lesson cites at most this many demands, the newest.
_MOST_CITED = 20


def noted(snapshot: Snapshot, demand: Demand) -> Iterator[Candidate]:
    """The trailers in a demand's spec and saved progress."""
    try:
        notes = (
            f"{demand_folder.read_spec(snapshot, demand)}\n\n{demand_folder.read_progress(snapshot, demand)}"
        )
    except BadInput as problem:
        log.warning(f"Passed over the notes of {demand.id}: {problem}")
        return
    for marked in markers.trailers(notes, demand.title):
        yield candidate(marked, [Citation("demand", demand.id)], demand.closed_at, _files(demand))


def recurred(findings: Sequence[Memory], closed: Mapping[str, Demand]) -> Candidate | None:
    """A lesson that supersedes twin findings, if several closed demands reported them."""
    reporters = {source for finding in findings for source in finding.sources if source in closed}
    if len(reporters) < _FEWEST_DEMANDS:
        return None
    demands = sorted((closed[name] for name in reporters), key=lambda one: (one.closed_at, one.id))
    most_reported = max(findings, key=lambda finding: len(finding.sources))
    quote = "\n\n".join(finding.text for finding in findings)
    marked = Marked("recurred", f"This keeps coming up: {most_reported.text}", quote)
    own = [anchor._replace(hashes=()) for finding in findings for anchor in finding.about]
    shared = [file for file in _files(demands[0]) if all(file.target in one.files for one in demands)]
    cited = [Citation("demand", demand.id) for demand in demands[-_MOST_CITED:]]
    marker, memory = candidate(marked, cited, demands[-1].closed_at, list(dict.fromkeys(own or shared)))
    return Candidate(marker, memory.changed(supersedes=tuple(sorted(finding.id for finding in findings))))


def _files(demand: Demand) -> list[Anchor]:
    return [Anchor(*CodeRef.of_file(file)) for file in demand.files if "#" not in file]
