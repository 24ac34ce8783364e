"""What can happen to a stored memory. Each step saves it, returns it, and is harmless to repeat."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from orchestrator import clock
from orchestrator.errors import BadInput, Refused
from orchestrator.memory import anchors, evidence, lookup, memory_file, memory_paths
from orchestrator.memory.evidence import Citation
from orchestrator.memory.memory_file import FACT, Memory
from orchestrator.memory.source_code import Code
from orchestrator.store.snapshot import Draft
from orchestrator.text.display import one_line

#: How long the text of a forgotten memory is kept, so that it can be restored.
_GRACE = timedelta(days=30)


def activated(memory: Memory) -> Memory:
    return memory.changed(status="active", superseded_by="", forgotten_at="", forgotten_as="active")


def superseded(memory: Memory, *, by: Memory) -> Memory:
    if memory.is_withdrawn:
        return memory
    return memory.changed(status="superseded", superseded_by=by.id)


def accept(draft: Draft, memory: Memory) -> Memory:
    if memory.is_withdrawn:
        raise Refused(f"The memory {memory.id} was {memory.status}. Bring it back with `memory restore`.")
    if memory.status == "proposed":
        supersede(draft, memory.supersedes, by=memory)
    return _saved(draft, activated(memory))


def supersede(draft: Draft, older_ids: Sequence[str], *, by: Memory) -> None:
    """Take memories out of recall. One that is gone or malformed is out of it already."""
    for older_id in older_ids:
        with suppress(BadInput):
            older = lookup.find(draft, older_id)
            if older and older.id != by.id:
                memory_file.save(draft, superseded(older, by=by))


def forget(draft: Draft, memory: Memory) -> Memory:
    if memory.status == "forgotten":
        return memory
    now = clock.stamp(clock.now())
    return _saved(draft, memory.changed(status="forgotten", forgotten_at=now, forgotten_as=memory.status))


def forget_with_copies(draft: Draft, memory: Memory) -> Memory:
    """A person may have saved the same words in other files, which would keep them in recall."""
    for copy in list(lookup.by_hand(draft, memory.id)):
        if copy.path != memory.path and memory_file.id_of(copy.text) == memory_file.id_of(memory.text):
            forget(draft, copy)
    return forget(draft, memory)


def restore(draft: Draft, memory: Memory) -> Memory:
    """Undo a `forget`, or bring a superseded memory back."""
    if not memory.text:
        raise Refused(
            f"`memory gc` dropped the text of {memory.id}. Find it in the Git history, and add it again."
        )
    if memory.status == "superseded":
        return _saved(draft, activated(memory))
    if memory.status == "forgotten":
        return _saved(
            draft, memory.changed(status=memory.forgotten_as, forgotten_at="", forgotten_as="active")
        )
    return memory


def confirm(draft: Draft, code: Code, memory: Memory) -> Memory:
    """Vouch for a memory against the code and the records as they are now."""
    standing = evidence.renewed(draft, memory)
    if memory.kind == FACT and memory.evidence and not standing:
        raise Refused(
            f"All the evidence for the fact {memory.id} was withdrawn. Give it more with `memory promote`."
        )
    registered = tuple(anchor for anchor in memory.anchors if anchor.repo in code)
    return _saved(draft, anchors.attach(code, memory.changed(evidence=standing, anchors=registered)))


def set_pinned(draft: Draft, memory: Memory, pinned: bool) -> Memory:
    if pinned:
        _require_shared_and_active(memory, "pinned")
    return _saved(draft, memory.changed(pinned=pinned))


def promote(draft: Draft, code: Code, memory: Memory, topic: str, cited: Sequence[Citation]) -> Memory:
    """Make a memory a fact. The files among its evidence become anchors, so that their changes show."""
    _require_shared_and_active(memory, "promoted")
    topics = draft.config.memory.topics
    if topic not in topics:
        raise BadInput(
            f"'{one_line(topic, 100)}' is not a topic of this project. Use one of {', '.join(topics)}."
        )
    if not cited:
        raise BadInput("A fact needs evidence. Pass --evidence.")
    if Citation("memory", memory.id) in cited:
        raise BadInput(f"The memory {memory.id} cannot be its own evidence. Name something else.")
    basis = tuple(dict.fromkeys([*evidence.renewed(draft, memory), *(one.stored() for one in cited)]))
    files = anchors.parse(one.target for one in cited if one.kind == "file")
    fact = memory.changed(kind=FACT, topic=topic, evidence=basis, anchors=memory.anchors + files)
    if reason := evidence.withdrawn_reason(draft, fact):
        raise Refused(f"The memory {memory.id} cannot become a fact: {reason}. Name other evidence.")
    return _saved(draft, anchors.attach(code, fact))


def is_past_grace(memory: Memory) -> bool:
    """Whether it was forgotten long ago, and still has its text."""
    forgotten = (
        memory_file.moment(memory.forgotten_at) if memory.status == "forgotten" and memory.text else None
    )
    return forgotten is not None and clock.now() - forgotten > _GRACE


def empty(draft: Draft, memory: Memory) -> Memory:
    """Drop its text. The id stays, so that no replay revives it."""
    words_id = memory_file.id_of(memory.text)
    if words_id != memory.id and draft.read(path := memory_paths.memory_path(words_id)) is None:
        # It was edited or given an id by hand, so only its text showed that these words are forgotten.
        memory_file.save(draft, Memory(id=words_id, text="", path=path, status="forgotten"))
    return _saved(draft, memory.changed(text="", quote="", anchors=(), mentions=(), pinned=False))


def _require_shared_and_active(memory: Memory, action: str) -> None:
    if memory_paths.is_own(memory.path):
        raise Refused(f"The memory {memory.id} cannot be {action} until its demand {memory.demand} closes.")
    if memory.status != "active":
        step = "accept" if memory.status == "proposed" else "restore"
        raise Refused(
            f"The memory {memory.id} is {memory.status}, so it cannot be {action}. Run `memory {step}` first."
        )


def _saved(draft: Draft, memory: Memory) -> Memory:
    memory_file.save(draft, memory)
    return memory
