"""Put an earlier version of a record back, as a new commit and under the rules of any other edit."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress

from orchestrator.api.records.commit_log import Difference, read_log
from orchestrator.api.workspace import Workspace
from orchestrator.base import limits
from orchestrator.base.errors import BadInput, Conflict, NotFound, Refused
from orchestrator.demands import ids, order_file
from orchestrator.index import index_format
from orchestrator.memory import entries, lookup, memory_file, proposal_file
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.writer import Writer
from orchestrator.package.pins import keeping_room
from orchestrator.rules import edits
from orchestrator.rules.rule_file import is_rule_path, moved, parse_rule, refuse_credentials
from orchestrator.store import inherited, memory_paths
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text import decoding
from orchestrator.text.display import one_line
from orchestrator.text.redaction import redact

log = logging.getLogger(__name__)

#: The fields restored besides the text and the pin. Sources and ratings record what happened, so they stay.
_RESTORED = {"kind", "topic", "evidence", "anchors", "repos", "audience"}


def is_restorable(path: str) -> bool:
    """Only files that people write. The settings, the index and the demands have commands of their own."""
    if path.startswith(f"{memory_paths.FOLDER}/"):
        return path.lower().endswith(".md") and memory_paths.area(path) != memory_paths.CLOSED_DEMANDS
    name = [*path.split("/"), ""][1]
    return (
        (is_rule_path(path) and not inherited.parent_of(path))
        or memory_paths.is_wiki(path)
        or path == f"{index_format.folder(name)}/{index_format.NOTES}"
    )


def restore(workspace: Workspace, path: str, at: str, *, seen: str | None) -> bool:
    earlier = workspace.read(at)
    data = earlier.read(path := moved(earlier, path))
    if data is None:
        raise NotFound(f"The commit {earlier.commit[:12]} has no file {path}.")
    if not is_restorable(path):
        raise BadInput(f"{path} is no rule, memory or document, so it cannot be restored here.")

    def change(draft: Draft) -> bool:
        if draft.read(path) == data:
            return False
        if seen not in (None, draft.oid(path) or ""):
            raise Conflict(f"{path} has changed since it was shown. Look at its history again.")
        draft.describe(f"Restore {path} from {earlier.commit[:12]}")
        if is_rule_path(path):
            text = decoding.decode(data, path, limits.RULE_BYTES)
            edits.save(draft, edits.edit(draft, path, text, {}, is_whole=True))
            _warn_of_overflow(draft)
        elif memory_paths.is_memory(path):
            version = memory_file.parse(path, data)
            with keeping_room(draft, version.pinned):
                _restore_memory(Writer(draft, workspace.actor, workspace.agent), version)
        else:
            entries.of_file(path, data)
            draft.put(path, redact(decoding.decode(data, path, limits.SHOWN_BYTES)))
        return draft.changed

    return workspace.write(change)


def undelete(workspace: Workspace, draft: Draft, path: str) -> None:
    """Put back the last version of a wiki page that was deleted."""
    if workspace.agent:
        raise Refused("Only an admin can restore a page.")
    if draft.read(path) is None:
        for entry in read_log(workspace.store.branch, draft.commit, [path], 1, with_paths=False):
            data = Difference(workspace.store, entry.commit).before.read(path)
            if data is not None:
                draft.put(path, redact(decoding.decode(data, path, limits.SHOWN_BYTES)))


def _restore_memory(writer: Writer, earlier: Memory) -> None:
    memory = memory_file.load(writer.draft, earlier.path)
    if memory is None:
        writer.admit(earlier, by_person=True)
    elif earlier.is_withdrawn:
        writer.forget(memory)
    else:
        said = {key: getattr(earlier, key) for key in _RESTORED}
        memory = writer.restore(memory.changed(text=memory.text or earlier.text, pinned=earlier.pinned))
        if memory.text != earlier.text or memory != memory.changed(**said):
            memory = writer.reword(memory.changed(**said), earlier.text)
        if memory.status == "proposed" and earlier.status == "active":
            writer.accept(memory)


def applied_by(difference: Difference) -> str | None:
    """The order whose result a commit applied."""
    for path in difference.paths([ids.FOLDER]):
        name = path.split("/")[1]
        is_receipt = name.startswith(order_file.PREFIX) and path == order_file.path_of(
            name, order_file.RECEIPT
        )
        if is_receipt and difference.before.oid(order_file.path_of(name, order_file.ORDER)):
            return name
    return None


def is_undoable(difference: Difference) -> bool:
    """Whether a commit applied an order, or changed nothing but what people write and judge."""

    def is_judged(path: str) -> bool:
        kinds = (is_restorable, memory_paths.is_own, proposal_file.is_path, _is_alias)
        return any(is_kind(path) for is_kind in kinds)

    has_changes = bool(difference.before.commit and next(_own_paths(difference), None))
    return bool(applied_by(difference)) or (has_changes and all(map(is_judged, _own_paths(difference))))


def _own_paths(difference: Difference) -> Iterator[str]:
    """Without the open orders that lost a quotation in the same commit. An undo leaves them as they are."""
    for path in difference.paths():
        is_order = path.startswith(ids.folder(order_file.PREFIX)) and path.endswith(f"/{order_file.ORDER}")
        if not (is_order and difference.before.oid(path) and difference.after.oid(path)):
            yield path


def undo(workspace: Workspace, commit: str) -> int:
    """Revert a commit's files, and return how many."""
    if workspace.agent:
        raise Refused("Only an admin can undo a change.")
    difference = Difference(workspace.store, workspace.read(commit).commit)
    name = difference.after.commit[:12]
    if not is_undoable(difference):
        raise BadInput(
            f"The commit {name} applied no curation order, and changed settings, an index or a demand. "
            "It cannot be undone as a whole."
        )
    if order_id := applied_by(difference):
        return _undo_order(workspace, difference, order_id)
    paths = [path for path in _own_paths(difference) if not _is_alias(path)]

    def change(draft: Draft) -> int:
        due = [path for path in paths if draft.oid(path) != difference.before.oid(path)]
        gone = [path for path in paths if not (draft.oid(path) or difference.before.oid(path))]
        for path in gone:
            _refuse_if_moved_on(draft, difference.after, path)
        if kept := _put_back(workspace, draft, difference, due):
            raise Conflict(f"It cannot be undone, since this has changed again: {_listed(kept)}.")
        draft.describe(f"Undo {name}")
        return len(due)

    return workspace.write(change)


def _refuse_if_moved_on(draft: Draft, then: Snapshot, path: str) -> None:
    """A demand's finding leaves its folder when the demand ends."""
    if memory_paths.is_own(path) and (own := memory_file.load(then, path)):
        moved = lookup.find_anywhere(draft, own.id)
        if moved and not moved.is_withdrawn and moved.path != (lookup.find(then, own.id) or own).path:
            raise Conflict(
                f"It cannot be undone, since {own.demand} has ended and passed the finding on. "
                f"Forget the memory {moved.id} instead."
            )


def _undo_order(workspace: Workspace, difference: Difference, order_id: str) -> int:
    """A file that has changed again since is kept, with a warning."""
    applied = order_file.load_receipt(difference.after, order_id)
    paths = [path for path in applied.paths if not _is_alias(path)] if applied else []

    def change(draft: Draft) -> int:
        receipt = order_file.load_receipt(draft, order_id)
        if receipt and receipt.undone_by:
            raise Conflict(f"{receipt.undone_by} has undone {order_id} already.")
        judged = [path for path in paths if proposal_file.is_path(path) and not draft.oid(path)]
        steps = [*_verdicts(workspace, draft, judged), (difference, [p for p in paths if p not in judged])]
        kept = [path for step, own in steps for path in _put_back(workspace, draft, step, own)]
        if kept:
            log.warning(f"These have changed since, and stay as they are: {_listed(kept)}")
        if receipt:
            order_file.save(draft, order_id, receipt.changed(undone_by=workspace.actor))
        draft.describe(f"Undo the curation order {order_id}")
        return sum(len(own) for _, own in steps) - len(kept)

    return workspace.write(change)


def _verdicts(
    workspace: Workspace, draft: Draft, proposals: Sequence[str]
) -> Iterator[tuple[Difference, list[str]]]:
    """The commits that judged these proposals, newest first, each with the files that it changed for them."""
    store = workspace.store
    for entry in read_log(store.branch, draft.commit, proposals, 2 * len(proposals)) if proposals else ():
        verdict = Difference(store, entry.commit)
        changed, own = list(verdict.paths()), set[str]()
        for path in (one for one in proposals if one in changed and not verdict.after.oid(one)):
            with suppress(BadInput):
                if proposal := proposal_file.find(verdict.before, path):
                    own.update(one for one in changed if _is_changed_by(proposal, one, verdict.after))
        yield verdict, sorted(own)


def _is_changed_by(proposal: proposal_file.Proposal, path: str, after: Snapshot) -> bool:
    """One commit may hold several verdicts."""
    refs = {proposal.ref, proposal.other, *proposal.based_on}
    memory = memory_file.load(after, path) if memory_paths.is_memory(path) else None
    return path in refs or bool(memory and refs & {memory.id, *memory.supersedes})


def _put_back(workspace: Workspace, draft: Draft, difference: Difference, paths: Sequence[str]) -> list[str]:
    """Make these files what they were before a commit, and return those that stay as they are."""
    kept = [path for path in paths if draft.oid(path) != difference.after.oid(path)]
    free = set(paths).difference(kept)
    for path in free:
        if (data := difference.before.read(path)) is not None:
            # A commit that mended a file, or took a credential out of it, is not undone.
            refuse_credentials(data.decode(errors="replace"), f"The earlier version of {path}")
            if is_rule_path(path):
                parse_rule(path, data)
    memories = [path for path in paths if path in free and _holds_a_memory(path)]
    kept += Writer(draft, workspace.actor).put_back(memories, difference.before)
    for path in free.difference(memories):
        draft.put_back(path, difference.before)
    if any(map(is_rule_path, free)):
        _warn_of_overflow(draft)
    return kept


def _holds_a_memory(path: str) -> bool:
    return memory_paths.is_memory(path) or memory_paths.is_own(path)


def _is_alias(path: str) -> bool:
    """The writer keeps each alias with its memory."""
    return path.startswith(f"{memory_paths.BY_ID}/") and path.endswith(".alias")


def _listed(paths: Sequence[str]) -> str:
    return one_line(", ".join(paths), 1000)


def _warn_of_overflow(draft: Draft) -> None:
    from orchestrator.package.build import overflow

    if too_much := overflow(draft):
        log.warning(f"It is restored, but a package that needs all these rules will stop. {too_much}")
