"""The rules and memories of each source file, written out at provisioning.

The file hook runs after most of an agent's tool calls, and has no time to open the knowledge.
"""

from collections import defaultdict
from collections.abc import Collection, Set

from orchestrator.memory import anchors, memory_paths, staleness
from orchestrator.memory.memory_file import Anchor, Memory
from orchestrator.memory.revision import Revision
from orchestrator.memory.source_code import Code
from orchestrator.package import notes
from orchestrator.package.material import Material
from orchestrator.package.segment import Piece, note_piece, rule_piece
from orchestrator.sandbox import file_hook
from orchestrator.search.memories.hits import Hit

#: More would not fit in the hook's answer.
_MOST_OF_A_FILE = 8


def encoded(revision: Revision, material: Material, repos: Collection[str], held: Set[str]) -> bytes:
    """The table that `file_hook` reads. It omits `held`, the references in every host's package."""
    rules = [
        rule for rule in material.rules if rule.paths and rule.load == "always" and rule.path not in held
    ]
    by_file = _by_file(revision, repos, held)
    kept = {memory.ref: memory for found in by_file.values() for memory in found[:_MOST_OF_A_FILE]}
    reasons = staleness.reasons(revision, list(kept.values()))
    hits = [Hit(memory, 0, (), reason) for memory, reason in zip(kept.values(), reasons, strict=True)]
    stale = {hit.memory.ref for hit in hits if hit.stale_reason}
    pieces: list[Piece] = [*map(rule_piece, rules), *(note_piece(*notes.ranked([hit], ())) for hit in hits)]
    return file_hook.encode(
        rules=[(rule.path, rule.repos, rule.paths) for rule in rules],
        files={
            file: (sorted((m.ref for m in found[:_MOST_OF_A_FILE]), key=stale.__contains__), len(found))
            for file, found in by_file.items()
        },
        texts={piece.ref: piece.text for piece in pieces},
    )


def _by_file(revision: Revision, repos: Collection[str], held: Set[str]) -> dict[str, list[Memory]]:
    """The memories of each file: explicit anchors before mentions, and each group newest first."""
    memories = [
        memory
        for memory in revision.catalogue.recallable()
        if memory.about and memory.ref not in held and memory_paths.area(memory.path) != memory_paths.PAST
        if memory.reaches(revision.audience)
    ]
    memories.sort(key=lambda memory: memory.date, reverse=True)
    moved = _moved(revision.code, {a for memory in memories for a in memory.about if a.repo in repos})
    found: dict[str, dict[str, Memory]] = defaultdict(dict)
    for is_given in (True, False):
        for memory in memories:
            for anchor in memory.anchors if is_given else memory.mentions:
                if anchor.repo in repos:
                    found[moved.get(anchor, anchor).file].setdefault(memory.words_id, memory)
    return {file: list(distinct.values()) for file, distinct in found.items()}


def _moved(code: Code, wanted: Collection[Anchor]) -> dict[Anchor, Anchor]:
    """Where the code went, for the anchors whose files were renamed."""
    moved: dict[Anchor, Anchor] = {}
    for name, repo in code.items():
        gone = [anchor for anchor in wanted if anchor.repo == name and anchor.path not in repo.listing]
        repo.defining({anchors.short_name(anchor) for anchor in gone if anchor.symbol})
        moved |= {old: old._replace(path=path) for old in gone if (path := anchors.place(repo, old))}
    return moved
