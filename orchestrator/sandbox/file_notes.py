"""The table that `file_hook` reads. That runs after most tool calls, with no time to open the knowledge."""

import glob
from collections import defaultdict
from collections.abc import Collection, Sequence, Set

from orchestrator.base.code_refs import Anchor
from orchestrator.memory import anchors, remedy_memories, staleness
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.revision import Revision
from orchestrator.memory.source_code import Code
from orchestrator.package import notes
from orchestrator.package.segment import note_piece, rule_piece
from orchestrator.rules.rule_file import Rule
from orchestrator.sandbox.file_hook import Scoped
from orchestrator.search.memories import recall

#: More memories would not fit in the file hook's answer.
_MOST_OF_A_FILE = 8


def table(
    revision: Revision, rules: Sequence[Rule], repos: Collection[str], held: Set[str] = frozenset()
) -> dict[str, object]:
    """The scopes of rules and how-tos, each file's first memories and the number of all, and their texts.

    It omits `held`, the references that every agent has already.
    """
    rules = [rule for rule in rules if rule.paths and rule.load == "always" and rule.path not in held]
    local = [howto for howto in recall.standing_memories(revision, repos).local if howto.ref not in held]
    scopes: list[Scoped] = [(rule.path, rule.repos, rule.paths) for rule in rules]
    for howto in local:
        folders = recall.folders_of(revision, howto)
        scopes += [(howto.ref, [repo], [f"/{glob.escape(folder)}**"]) for repo, folder in folders]
    by_file = _memories_by_file(revision, repos, {*held, *(howto.ref for howto in local)})
    kept = {memory.ref: memory for found in by_file.values() for memory in found[:_MOST_OF_A_FILE]}
    hits = staleness.checked(revision, [*local, *kept.values()])
    stale = {hit.memory.ref for hit in hits if hit.stale_reason}
    pieces = [*map(rule_piece, rules), *(note_piece(*notes.ranked([hit], ())) for hit in hits)]
    entries: dict[str, object] = {"rules": scopes, "held out": revision.is_held_out}
    entries |= remedy_memories.table(revision, repos) if repos else {}
    for file, found in by_file.items():
        first = sorted((memory.ref for memory in found[:_MOST_OF_A_FILE]), key=stale.__contains__)
        entries[f"file {file}"] = first, len(found)
    return entries | {f"text {piece.ref}": piece.text for piece in pieces}


def _memories_by_file(revision: Revision, repos: Collection[str], held: Set[str]) -> dict[str, list[Memory]]:
    """The memories of each file: explicit anchors before mentions, and each group newest first."""
    if not repos:
        return {}
    memories = [
        memory
        for memory in (*revision.catalogue.active("anchors", "mentions"), *revision.own)
        if memory.about and memory.ref not in held and revision.reaches(memory)
    ]
    memories.sort(key=lambda memory: memory.date, reverse=True)
    moved = _moved_anchors(revision.code, {a for memory in memories for a in memory.about if a.repo in repos})
    found: dict[str, dict[str, Memory]] = defaultdict(dict)
    for is_given in (True, False):
        for memory in memories:
            for anchor in memory.anchors if is_given else memory.mentions:
                if anchor.repo in repos:
                    found[moved.get(anchor, anchor).file].setdefault(memory.words_id, memory)
    return {file: list(distinct.values()) for file, distinct in found.items()}


def _moved_anchors(code: Code, wanted: Collection[Anchor]) -> dict[Anchor, Anchor]:
    """Where the code went, for the anchors whose files were renamed."""
    moved: dict[Anchor, Anchor] = {}
    for name, repo in code.items():
        gone = [anchor for anchor in wanted if anchor.repo == name and anchor.path not in repo.listing]
        repo.defining({anchors.short_name(anchor) for anchor in gone if anchor.symbol})
        moved |= {old: old._replace(path=path) for old in gone if (path := anchors.place(repo, old))}
    return moved
