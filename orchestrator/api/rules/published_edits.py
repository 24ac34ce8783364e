"""An edit inside a published block becomes a proposed change, once."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from orchestrator.api.curation import shown
from orchestrator.api.events.event_records import Record
from orchestrator.base import limits
from orchestrator.base.errors import BadInput, Refused
from orchestrator.base.models import Strings
from orchestrator.memory import lookup, memory_file, proposal_file
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.proposal_file import Proposal
from orchestrator.memory.revision import Revision
from orchestrator.rules import edits, published_block, readers, rule_file
from orchestrator.rules.discovery import SourceFiles
from orchestrator.rules.published_block import OWN_WORDS, Block, Part, stamp_of, tag_of
from orchestrator.rules.rule_file import Rule
from orchestrator.store import inherited
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text import decoding, frontmatter, markdown
from orchestrator.text.redaction import redact

log = logging.getLogger(__name__)

_OWN_LINES = {line for words in OWN_WORDS.values() for line in words.split("\n")}
_OWN_POINTER = re.compile(
    r"@\./\.\S+/orchestrator\S+|Read `\S+` and follow it, .*|- `/[^`]+/`: `\S+orchestrator-howto\S+`"
)
_GLOBS = r"`[^`\n]+`(?:,\s+`[^`\n]+`)*"
#: A rule's title, and the line below it that gives its scope.
_SCOPE = re.compile(
    rf"(#.*\n+)?(Applies to\s+(?:({_GLOBS})|all files)(?:,\s+except\s+({_GLOBS}))?\.)[ \t]*(?:\n+|\Z)"
)
_MOST_SEEN = 1000


class _Seen(Record):
    """Without this, an edit that a person turned down would come back with each merge."""

    FILE = "edits.json"

    edits: Strings = ()


class _Edit(NamedTuple):
    file: str
    #: None for a record that was deleted, which only its `tag` names.
    part: Part | None
    tag: str = ""
    #: The block's edited text, where a record is if only its marker was deleted.
    around: str = ""


def unseen(snapshot: Snapshot, repo: str, blocks: Mapping[str, Block]) -> dict[str, _Edit]:
    """The edits that were not proposed yet, by a hash. The same one in several hosts' files is one."""
    found: dict[str, _Edit] = {}
    for file, block in blocks.items():
        edited = [part for part in block.parts if part.is_edited]
        around = "\n".join(part.text for part in edited)
        for part in edited:
            key = f"{part.ref} {part.stamp} {stamp_of(part.text)}"
            found.setdefault(rule_file.digest(key), _Edit(file, part))
        for tag in sorted(block.deleted):
            found.setdefault(rule_file.digest(tag), _Edit(file, None, tag, around))
    seen = _Seen.load(snapshot, repo).edits if found else ()
    return {key: edit for key, edit in found.items() if key not in seen}


def propose(draft: Draft, repo: str, blocks: Mapping[str, Block], by: str) -> list[str]:
    """Returns the proposals' ids. Raises if an edit cannot be stored."""
    if not (found := unseen(draft, repo, blocks)):
        return []
    tags = {edit.tag for edit in found.values() if edit.tag}
    refs = [entry.path for entry in rule_file.entries(draft)] if tags else []
    refs += [memory.ref for memory in Revision(draft).catalogue.active()] if tags else []
    deleted = {tag_of(ref): record for ref in refs if tag_of(ref) in tags and (record := _record(draft, ref))}
    proposals = []
    for edit in found.values():
        record = _record(draft, edit.part.ref) if edit.part else deleted.get(edit.tag)
        text = edit.part.text if edit.part else ""
        for other in deleted.values():
            text = text.replace(_published(other), "").strip("\n")
        if edit.part or (record and _published(record) not in edit.around):
            text = redact(decoding.clean(text, f"The edit in {edit.file}", limits.RULE_BYTES))
            for proposal in _changes(draft, repo, edit, record, text):
                proposals.append(proposal_file.save(draft, proposal.changed(by=by)).id)
    _Seen(edits=(*_Seen.load(draft, repo).edits, *found)[-_MOST_SEEN:]).save(draft, repo)
    draft.describe(f"Propose the edits to what was published in {repo}")
    return list(dict.fromkeys(proposals))


def follow(draft: Draft, repo: str, source: SourceFiles, by: str) -> None:
    """`propose` for a merge or an import, which a damaged block must not stop."""
    blocks: dict[str, Block] = {}
    for real in sorted({source.resolve(path) for path in source.names() if readers.may_hold_block(path)}):
        with suppress(BadInput):
            text = source.read(real).decode(errors="replace") if real in source.paths else ""
            blocks |= {real: block} if (block := published_block.split(text, real).block) else {}
    try:
        for name in propose(draft, repo, blocks, by):
            log.warning(f"An edit to what was published in {repo} waits for `memory review`, as {name}.")
    except (BadInput, Refused) as problem:
        log.warning(f"An edit to what was published in {repo} was not proposed: {problem}")


def _record(snapshot: Snapshot, ref: str) -> Rule | Memory | None:
    """A marker is anyone's words, so it may name anything."""
    with suppress(BadInput):
        if ref in (entry.path for entry in rule_file.entries(snapshot)):
            return rule_file.parse_rule(ref, snapshot.read(ref) or b"")
        memory = lookup.find(snapshot, ref) if ref and shown.kind_of(ref) == "memory" else None
        return memory if memory and memory.status == "active" else None
    return None


def _published(record: Rule | Memory) -> str:
    with suppress(BadInput):
        if isinstance(record, Rule):
            return published_block.rule_text(record)
        return published_block.memory_text(record.text)
    return record.text


def _changes(
    snapshot: Snapshot, repo: str, edit: _Edit, record: Rule | Memory | None, text: str
) -> Iterator[Proposal]:
    where = f"{repo}:{redact(edit.file)}"
    if record is None:
        added = _without_our_lines(snapshot, text)
        if words := re.sub(r"\n{3,}", "\n\n", "\n".join(added)).strip():
            content = frontmatter.compose({"repos": [repo]}, words)
            yield from _rule(snapshot, f"added/{stamp_of(repo + words)}", content, {}, f"Added in {where}.")
        return
    is_current = bool(edit.part and edit.part.stamp == stamp_of(_published(record)))
    body, paths = _without_scope(record, text) if isinstance(record, Rule) else (text, ())
    words = _as_stored(record, body).rstrip()
    if not paths and stamp_of(words) == stamp_of(markdown.without_comments(record.text)):
        if not (isinstance(record, Rule) and is_current):
            return
        if stamp_of(text) == stamp_of(_published(record)):
            return
        # Only the title was edited, which the rule did not have.
        words = body
    reason = f"{'Edited in' if words else 'Deleted from'} {where}."
    is_local = isinstance(record, Memory) and text.startswith("Applies to `/")
    if words and not (is_local or is_current):
        reason += " It has changed here since that was published, and accepting this replaces its text whole."
        reason += f" Its scope stays, though the block has {published_block.scope_text(paths)}." * bool(paths)
    if isinstance(record, Rule):
        content = (snapshot.read(record.path) or b"").decode("utf-8-sig").replace("\r\n", "\n")
        keys = frontmatter.split(content)[0]
        content = f"---\n{keys}---\n{words}" if words else content
        name = inherited.original(record.path)
        scope = {"paths": list(paths)} if paths and is_current else {}
        yield from _rule(snapshot, name, content, scope if words else {"publish": False}, reason)
    else:
        yield Proposal(
            ref=record.ref,
            action="reword" if words else "reject",
            text=words and memory_file.clean_text(words),
            based_on={record.ref: shown.of_memory(record).standing},
            reason=reason,
        )


def _without_our_lines(snapshot: Snapshot, text: str) -> Iterator[str]:
    occasions = set()
    for rule in rule_file.load_rules(snapshot):
        with suppress(BadInput):
            about = rule.description if rule.load == "on-demand" else ""
            occasions.add(published_block.occasion(rule.paths, about))
    for line in text.split("\n"):
        occasion, _, path = line.rpartition(": ")
        is_listed = occasion in occasions and readers.is_ours(path.strip("`"))
        if not line or not (is_listed or line in _OWN_LINES or _OWN_POINTER.fullmatch(line)):
            yield line


def _without_scope(rule: Rule, text: str) -> tuple[str, tuple[str, ...]]:
    """A rule's edited text without its line on the scope, and that line's globs if they are others."""
    own = f"Applies to {published_block.scope_text(rule.paths)}."
    found = _SCOPE.match(text)
    if not found or found[2] == own or found[2] in rule.text:
        return re.sub(rf"{re.escape(own)}\n*", "", text, count=1) if rule.paths else text, ()
    wanted, unwanted = (re.findall("`([^`]+)`", globs or "") for globs in found.group(3, 4))
    paths = (*(wanted or ["**"]), *(f"!{glob}" for glob in unwanted))
    return (found[1] or "") + text[found.end() :], paths if {*paths} != {*rule.paths} else ()


def _as_stored(record: Rule | Memory, text: str) -> str:
    """An edited text without what publishing added to its other lines."""
    stored = [line for line in markdown.without_comments(record.text).split("\n") if line.strip()]
    published = [line for line in _published(record).split("\n") if line.strip()]
    if isinstance(record, Rule) and record.paths:
        del published[1:2]
    elif isinstance(record, Memory) and not record.text.startswith("Applies to "):
        text = re.sub(r"\AApplies to `/.*/`\.\n", "", text)
    if len(published) == len(stored) + 1:
        stored.insert(0, "")
    original = dict(zip(published, stored, strict=True)) if len(published) == len(stored) else {}
    # In a line that was edited, the words that were made safe.
    plain = set(record.text.split())
    words = {
        safe: word
        for one, other in original.items()
        if len(one.split()) == len(other.split())
        for safe, word in zip(one.split(), other.split(), strict=True)
        if safe not in plain and re.search("[@`<]", word)
    }
    lines = (
        original.get(line, re.sub(r"\S+", lambda found: words.get(found[0], found[0]), line))
        for line in text.split("\n")
    )
    return "\n".join(lines).strip("\n")


def _rule(
    snapshot: Snapshot, name: str, content: str, keys: Mapping[str, object], reason: str
) -> Iterator[Proposal]:
    edited = edits.edit(snapshot, name, content, keys, is_whole=True)
    if edited.status != "unchanged":
        based_on = {edited.path: shown.hash_of(snapshot, edited.path)}
        yield Proposal(ref=edited.path, action="write", text=edited.content, based_on=based_on, reason=reason)
