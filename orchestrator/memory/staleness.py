"""Whether a memory has gone stale. It is derived on reading, and never stored."""

from collections.abc import Sequence

from orchestrator.memory import anchors, evidence
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.revision import Revision
from orchestrator.memory.source_code import Code

_MOST_REASONS = 3


def reason(revision: Revision, memory: Memory) -> str:
    """Why it may no longer hold. Empty if it is fresh."""
    found = [
        evidence.withdrawn_reason(revision.snapshot, memory),
        *(anchors.stale_reason(revision.code, a) for a in (*memory.about, *evidence.code_of(memory))),
    ]
    causes = list(filter(None, found))
    more = [f"and {len(causes) - _MOST_REASONS} more"] if len(causes) > _MOST_REASONS else []
    return "; ".join(causes[:_MOST_REASONS] + more)


def reasons(revision: Revision, memories: Sequence[Memory]) -> list[str]:
    prepare(revision.code, memories)
    return [reason(revision, memory) for memory in memories]


def prepare(code: Code, memories: Sequence[Memory]) -> None:
    """Prefetch, in one pass over the index, the symbols that are missing from their anchored files."""
    for name, repo in code.items():
        symbols = (a for memory in memories for a in memory.about if a.repo == name and a.symbol)
        repo.defining({anchors.short_name(a) for a in symbols if not anchors.is_in_place(repo, a)})
