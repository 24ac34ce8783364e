"""Whether a memory or a wiki page has gone stale. It is derived on reading, and never stored.

An anchor that an author chose is stale once its code changes. One that was added for the author is stale only
when what the text names is gone, or is no longer where the text says. A mere edit to it gives a remark.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from orchestrator.base.code_refs import Anchor
from orchestrator.base.errors import BadInput
from orchestrator.index.model import Change
from orchestrator.memory import anchors, evidence, lookup, mentions
from orchestrator.memory.entries import Entry
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.revision import Revision
from orchestrator.memory.source_code import Code, RepoCode, read_in
from orchestrator.text import markdown
from orchestrator.text.display import one_line, plural

_MOST_REASONS = 3
#: The index lists no more paths of a commit, so one with this many may have touched any file.
_PATHS_OF_A_COMMIT = 200


class CheckedMemory(NamedTuple):
    memory: Memory
    #: Empty if it is fresh.
    stale_reason: str
    #: See `remark`.
    remark: str = ""


def reason(revision: Revision, record: evidence.Citing) -> str:
    """Why it may no longer hold. Empty if it is fresh."""
    own_id = record.id if isinstance(record, Memory) else ""
    withdrawn = evidence.withdrawn_reason(revision.snapshot, record.evidence, own_id)
    causes = list(filter(None, [withdrawn, *stale_anchors(revision.code, record).values()]))
    more = [f"and {len(causes) - _MOST_REASONS} more"] if len(causes) > _MOST_REASONS else []
    return "; ".join(causes[:_MOST_REASONS] + more)


def stale_anchors(code: Code, record: evidence.Citing) -> Mapping[Anchor, str]:
    if not isinstance(record, Memory):
        found = {anchor: anchors.stale_reason(code, anchor) for anchor in evidence.code_of(record)}
    else:
        given = record.anchors if record.has_own_anchors else ()
        found = {anchor: anchors.stale_reason(code, anchor) for anchor in given}
        found |= {one: _loss(code, record, one) for one in (*_added(record), *record.code_names)}
    return {anchor: why for anchor, why in found.items() if why}


def _added(memory: Memory) -> tuple[Anchor, ...]:
    return memory.mentions if memory.has_own_anchors else memory.about


def reasons(revision: Revision, memories: Sequence[Entry]) -> list[str]:
    prepare(revision.code, memories)
    return [reason(revision, memory) for memory in memories]


def checked(revision: Revision, memories: Sequence[Memory]) -> list[CheckedMemory]:
    return [
        CheckedMemory(memory, why, remark(revision.code, memory, is_stale=bool(why)))
        for memory, why in zip(memories, reasons(revision, memories), strict=True)
    ]


def prepare(code: Code, memories: Sequence[Entry]) -> None:
    """Prefetch, in one pass over the index, the symbols that are missing from their anchored files."""
    tied = [
        anchor
        for one in memories
        if isinstance(one, Memory)
        for anchor in (*one.about, *one.code_names, *one.unlanded)
        if anchor.symbol and anchors.USED not in anchor.hashes
    ]
    for name, repo in code.items():
        repo.defining(
            {anchors.short_name(a) for a in tied if a.repo == name and not anchors.is_in_place(repo, a)}
        )


def _loss(code: Code, memory: Memory, anchor: Anchor) -> str:
    """The evidence against an anchor that no author chose. Empty if there is none."""
    repo = code.get(anchor.repo)
    if repo is None:
        return anchors.stale_reason(code, anchor)
    is_used = anchors.USED in anchor.hashes
    if repo.uses(anchor.path, anchor.symbol) if is_used else anchors.is_in_place(repo, anchor):
        return ""
    row = repo.listing.get(anchor.path)
    # The index does not know what is in a file that it skipped.
    is_unknown = not repo.index.commit or (row and row.skipped) or repo.leaves_out(anchor.path)
    if is_unknown or anchors.DELETED in anchor.hashes or anchors.awaits_merge(repo, anchor):
        return ""
    paths = mentions.paths_for(memory.text, anchor)
    if is_used:
        users = repo.users_of(anchor.symbol, repo.role(anchor.path), "source")
        homes = [Anchor(anchor.repo, path) for path in users]
    elif not anchor.symbol:
        homes = _moved_file(repo, memory, anchor)
    elif not paths and _is_chance(repo, memory, anchor):
        return ""
    else:
        homes = _moved_symbol(repo, memory, anchor)
    names = [] if is_used or not anchor.symbol else mentions.names_for(memory.text, anchor)
    # A path from the repository's root means that place, and not any that ends alike.
    for home in (one for one in homes if anchor.path not in paths or one.path == anchor.path):
        if all(mentions.is_end_of(path, home.path) for path in paths) and all(
            mentions.means(name, home) for name in names
        ):
            return ""
    if homes and is_used:
        return f"{anchor.file} no longer has {anchor.symbol}"
    if homes:
        return f"{anchor.target} has moved to {homes[0].target.partition(':')[2]}"
    if anchors.is_unmerged(anchor) and row:
        return f"{anchor.target} never landed, or was removed"
    return f"{anchor.target} was removed"


def _is_chance(repo: RepoCode, memory: Memory, anchor: Anchor) -> bool:
    """Whether the text may only share a word with a heading, or a plain one with a test's helper."""
    role, name = repo.role(anchor.path), anchors.short_name(anchor)
    is_plain = name.isalpha() and name.islower() and f"`{name}`" in memory.text
    return anchor.path.endswith((".md", ".mdx", ".markdown")) or (is_plain and role != "source")


def _moved_file(repo: RepoCode, memory: Memory, anchor: Anchor) -> list[Anchor]:
    if not mentions.paths_for(memory.text, anchor) and (modules := mentions.modules_for(memory.text, anchor)):
        return [Anchor(anchor.repo, path) for path in mentions.module_files(repo, max(modules, key=len))]
    since = _since(repo, memory, anchor)
    added = [
        path
        for path in repo.ending_in(anchor.path.rpartition("/")[2])
        if _may_have_changed(since, path)
        and len(_touching(since, path)) == len(_touching(repo.history, path))
    ]
    return [Anchor(anchor.repo, path) for path in filter(None, [anchors.place(repo, anchor), *added])]


def _moved_symbol(repo: RepoCode, memory: Memory, anchor: Anchor) -> list[Anchor]:
    """The definitions that the anchor's may have become. One that only has the same name is another."""
    name, role = anchors.short_name(anchor), repo.role(anchor.path)
    found = [
        Anchor(anchor.repo, path, symbol)
        for path in repo.defining([name])[name]
        if repo.role(path) == role
        for symbol in sorted(repo.indexed(path))
        if symbol.rpartition(".")[2] == name
    ]
    names = mentions.names_for(memory.text, anchor) or [anchor.symbol]
    meant = [one for one in found if any(mentions.means(written, one) for written in names)]
    if here := [one for one in meant if one.path == anchor.path]:
        return here
    since = _since(repo, memory, anchor)
    moved = [one for one in found if _may_have_changed(since, one.path)]
    if same := [one for one in moved if repo.indexed(one.path)[one.symbol] in anchor.hashes]:
        return same
    namesakes = [one for one in found if one in meant or one.symbol == anchor.symbol]
    file_name = anchor.path.rpartition("/")[2]
    return [
        one
        for one in moved
        if one in namesakes
        and (
            len(namesakes) == 1 or (mentions.is_end_of(file_name, one.path) and not repo.indexed(anchor.path))
        )
    ]


def _since(repo: RepoCode, memory: Memory, anchor: Anchor) -> list[Change]:
    """The commits since the anchor was tied, or else since the memory's date.

    The last one to its file is always among them, since a merge brings commits with earlier dates.
    """
    commit = anchors.tied_at(anchor)
    later = list(takewhile(lambda change: not (commit and change.commit.startswith(commit)), repo.history))
    if len(later) == len(repo.history):
        later = [change for change in later if change.date > memory.date]
    last = next((change for change in repo.history if anchor.path in change.paths), None)
    return later if last is None or last in later else [*later, last]


def _touching(changes: Sequence[Change], path: str) -> list[Change]:
    return [change for change in changes if path in change.paths]


def _may_have_changed(changes: Sequence[Change], path: str) -> bool:
    return any(path in change.paths or len(change.paths) >= _PATHS_OF_A_COMMIT for change in changes)


def unlanded(code: Code, memory: Memory) -> list[str]:
    """The code that the memory's own demand wrote, and that the index does not have."""
    found = []
    for anchor in (one for one in memory.unlanded if one.repo in code):
        repo = code[anchor.repo]
        if anchor.hashes:
            is_missing = repo.indexed(anchor.path).get(anchor.symbol) in anchor.hashes
        else:
            is_missing = not anchors.has_landed(repo, anchor)
        found += [anchor.target] * is_missing
    # Code that is stale may have landed and gone again.
    stale = {anchor.target for anchor in stale_anchors(code, memory)} if found else ()
    return [target for target in found if target not in stale]


def remark(code: Code, memory: Memory, *, is_stale: bool) -> str:
    """A sentence on its code that asks for no review: that it never landed, or how much it has changed."""
    if unlanded(code, memory):
        return "It is about code that its own demand wrote, and that has not landed."
    commits: set[str] = set()
    for anchor in (one for one in _added(memory) if one.repo in code and not is_stale):
        repo, bodies = code[anchor.repo], anchors.bodies_of(anchor)
        now = repo.indexed(anchor.path).get(anchor.symbol)
        if now and bodies and now not in bodies:
            commits.update(c.commit for c in _touching(_since(repo, memory, anchor), anchor.path))
    return f"Its code has been edited since: {plural(len(commits), 'commit')} to the files." * bool(commits)


_MOST_ASKED = 3
_ASKING = (
    "Your change touches the code of what you were told below. Judge each by the code as you leave it, and "
    "record your answer as you would a finding: `Confirms ID` if it still holds, or `Corrects ID: ` and the "
    "right words if not. Leave out one that you cannot judge."
)


def question(revision: Revision, delivered: Iterable[str], changed: Iterable[tuple[str, str]]) -> str:
    """Asks an agent to judge the first few of the `delivered` memories that its change touches, if any.

    `changed` has the repository and path of each changed file, and `revision` has their checkouts.
    """
    files, ranked = set(changed), []
    for ref in dict.fromkeys(delivered):
        with suppress(BadInput):
            memory = lookup.find(revision.snapshot, ref)
            # An agent's word does not count for what is protected.
            if memory and memory.status == "active" and not memory.is_protected:
                used = (one for one in memory.code_names if anchors.USED in one.hashes)
                hit = [anchor for anchor in (*memory.about, *used) if (anchor.repo, anchor.path) in files]
                if ranks := [rank for anchor in hit if (rank := _how_hit(revision.code, memory, anchor))]:
                    ranked.append((min(ranks), memory))
    first = [memory for _, memory in sorted(ranked, key=lambda pair: pair[0])[:_MOST_ASKED]]
    listed = "".join(f"{markdown.code(one.id)}\n{markdown.fenced(one_line(one.text, 600))}" for one in first)
    return f"{_ASKING}\n{listed}".rstrip() if first else ""


def _how_hit(code: Code, memory: Memory, anchor: Anchor) -> tuple[bool, ...]:
    """Empty if the checkout leaves the anchor's code alone. A removal sorts first, and a whole file last."""
    repo = code.get(anchor.repo)
    if not (repo and repo.checkout):
        return ()
    if anchors.USED in anchor.hashes:
        # Unlike the index, a checkout tells `inputSchema` from `input_schema`.
        is_lost = anchor.symbol.encode() not in (read_in(repo.checkout, anchor.path) or b"")
        is_news = anchor.symbol in memory.text and anchors.DELETED not in anchor.hashes
        return (False, True, False) if is_lost and is_news else ()
    now = repo.checked_out(anchor.path).get(anchor.symbol)
    if now in (repo.indexed(anchor.path).get(anchor.symbol), *anchor.hashes):
        return ()
    return now is not None, anchor not in memory.anchors, not anchor.symbol
