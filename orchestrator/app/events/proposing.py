"""Turn an event's findings and lessons that belong to no demand into proposed memories."""

from collections.abc import Sequence
from contextlib import suppress

from orchestrator.app.events.event_actions import Action
from orchestrator.app.events.reported_findings import lessons_in
from orchestrator.app.transitions import Closing
from orchestrator.code_refs import CodeRef
from orchestrator.errors import OrchestratorError
from orchestrator.forges.event_model import Remark
from orchestrator.index.model import Unreadable
from orchestrator.index.target import Target
from orchestrator.limits import MIB
from orchestrator.memory import anchors
from orchestrator.memory.demand_findings import as_memory
from orchestrator.memory.evidence import Citation, link
from orchestrator.memory.memory_file import HOWTO, Anchor, Memory, parse_anchor
from orchestrator.memory.writer import Writer
from orchestrator.store.snapshot import Draft
from orchestrator.text.display import one_line, plural
from orchestrator.text.redaction import redact

_LARGEST_FILE = 1 * MIB


def propose_findings(draft: Draft, closing: Closing, url: str, actor: str) -> Action:
    """The findings of a merge that names no demand."""
    writer = Writer(draft, actor, quick=True)
    changed = [Anchor(*CodeRef.of_file(file)) for file in closing.files]
    repos = [merge.partition("=")[0] for merge in closing.merged]
    commits = [Citation("commit", merge.replace("=", "@")).stored() for merge in closing.merged]
    memories = (_proposal(as_memory(one, actor), repos, _link(url) or commits) for one in closing.findings)
    new = [
        anchors.attach(writer.code, one, nearby=changed) for one in memories if not writer.known.get(one.id)
    ]
    return _admit(writer, new, "finding", "No demand was named.")


def lessons_of(remark: Remark, repos: Sequence[str], actor: str) -> list[Memory]:
    """The lessons in a comment. Their source is its author, so that reading it again does not count twice."""
    author = one_line(redact(remark.author.name), 100) or actor
    memories = (
        _proposal(as_memory(one, author), repos, _link(remark.url)) for one in lessons_in(remark.text)
    )
    return [memory.changed(date=remark.time or memory.date) for memory in memories]


def anchor_of(remark: Remark, repo: str, target: Target) -> tuple[Anchor, ...]:
    """The definition that a remark is on, or else its file.

    It has no hash: the code under review is about to change, and that must not make the lesson stale.
    """
    try:
        file = parse_anchor(f"{repo}:{redact(remark.path)}")
    except ValueError:
        return ()
    with suppress(OrchestratorError, Unreadable):
        return (file._replace(symbol=_definition_at(remark, target), hashes=()),)
    return (file._replace(symbol="", hashes=()),)


def propose_lessons(draft: Draft, lessons: Sequence[Memory], actor: str) -> Action:
    return _admit(Writer(draft, actor, quick=True), lessons, "lesson", "")


def _definition_at(remark: Remark, target: Target) -> str:
    if not (remark.commit and remark.line):
        return ""
    from orchestrator.index import extract

    source = target.source(target.resolve(remark.commit))
    blob = source.tree(remark.commit).get(remark.path)
    if blob is None or (data := source.read({"": blob}, _LARGEST_FILE).get("")) is None:
        return ""
    symbols = extract.extract(remark.path, blob.oid, extract.source_text(data), "source").symbols
    around = [symbol for symbol in symbols if symbol.start <= remark.line <= symbol.end]
    return min(around, key=lambda symbol: symbol.end - symbol.start).name if around else ""


def _link(url: str) -> list[str]:
    is_web = url.startswith(("https://", "http://"))
    return [link(url).stored()] if is_web else []


def _proposal(memory: Memory, repos: Sequence[str], evidence: Sequence[str]) -> Memory:
    scope = tuple(repos) if memory.kind == HOWTO else ()
    return memory.changed(status="proposed", evidence=tuple(evidence), repos=scope)


def _admit(writer: Writer, memories: Sequence[Memory], noun: str, lead: str) -> Action:
    tree, new = writer.draft.tree(), []
    for memory in memories:
        if writer.known.get(memory.id) is None:
            new.append(memory.id)
        writer.admit(memory)
    if writer.draft.tree() == tree:
        return Action("unchanged", "", f"{lead} Its {noun}s are known already.".strip())
    if not new:
        writer.draft.describe(f"Count a {noun} that was repeated")
        return Action("updated", "", f"Counted a {noun} that was known already.")
    writer.draft.describe(f"Propose {plural(len(new), noun)}")
    return Action("proposed", "", f"{lead} Proposed {plural(len(new), noun)} for review.".strip(), tuple(new))
