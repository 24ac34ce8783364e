"""Turn marked text into a proposed memory."""

from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.memory.evidence import Citation
from orchestrator.memory.harvest.markers import Marked, Marker
from orchestrator.memory.memory_file import Anchor, Memory, id_of

#: Each anchor can make a memory stale, so a sweeping change is tied to a few of its files.
MOST_ANCHORS = 5
_LONGEST_QUOTE = 4000


class Candidate(NamedTuple):
    marker: Marker
    memory: Memory


def candidate(marked: Marked, origins: Sequence[Citation], date: str, files: Sequence[Anchor]) -> Candidate:
    """`origins` are the commits or demands that said it. They are its sources and its evidence."""
    memory = Memory(
        id=id_of(marked.text),
        text=marked.text,
        kind="decision" if marked.marker in ("decision", "breaking") else "lesson",
        status="proposed",
        date=date,
        sources=tuple(origin.target for origin in origins),
        quote=marked.quote[:_LONGEST_QUOTE],
        evidence=tuple(origin.stored() for origin in origins),
        anchors=tuple(files[:MOST_ANCHORS]),
    )
    return Candidate(marked.marker, memory)
