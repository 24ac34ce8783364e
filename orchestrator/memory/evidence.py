"""The evidence for a fact or an acceptance criterion, and whether it is still valid."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Protocol

from orchestrator.base import limits
from orchestrator.base.code_refs import Anchor, parse_anchor
from orchestrator.base.errors import BadInput, NotFound, Refused
from orchestrator.base.patterns import regex
from orchestrator.demands import ids
from orchestrator.documents.links import Citation, citation, targets
from orchestrator.memory import anchors, lookup
from orchestrator.memory.entries import Entry
from orchestrator.memory.memory_file import FACT, Memory
from orchestrator.memory.source_code import Checkouts, Code
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import decoding, display, frontmatter
from orchestrator.text.redaction import redact, without_credentials

_LONGEST = 2 * limits.KIB
_COMMIT = regex(r"(?:(?P<repo>[\w.-]+)[@=:])?(?P<id>[0-9a-fA-F]{7,64})")


def link(url: str) -> Citation:
    return Citation("link", redact(without_credentials(url)))


def citations(entry: Entry) -> list[Citation]:
    """Everything that a memory or a passage cites."""
    cited = [*map(citation, entry.evidence)]
    cited += (Citation("record", target, "link") for target in targets(entry.path, entry.text))
    if isinstance(entry, Memory):
        cited += (Citation("memory", older, "supersedes") for older in entry.supersedes)
        cited += [Citation("demand", entry.demand, "demand")] if entry.demand else []
    return cited + [Citation("file", anchor.target, "anchor") for anchor in entry.about]


def resolve(
    snapshot: Snapshot,
    given: str,
    *,
    links: bool = False,
    checkouts: Checkouts | None = None,
    fetch: bool = True,
) -> Citation:
    """The one thing that `given` names. A prefix such as `demand:` says which kind is meant.

    A commit is sought in the index's history, then in the checkouts, then at the registered sources. Without
    `fetch` the last step is skipped, and `REPO@ID` with a full id is accepted unchecked.
    """
    from orchestrator.demands import artifact_refs
    from orchestrator.rules.rule_file import moved

    given = decoding.clean(given, "The evidence", _LONGEST).strip()
    if links and re.fullmatch(r"(link:)?https?://\S+", given):
        return link(given.removeprefix("link:"))
    code = Code(snapshot, checkouts)
    finders: dict[str, Callable[[str], str | None]] = {
        "memory": lambda name: _memory(snapshot, name),
        "demand": lambda name: ids.lookup(snapshot, name),
        "artifact": lambda name: artifact_refs.resolve(snapshot, name).ref,
        "file": lambda name: _file(code, name),
        "record": lambda name: ref if _digest(snapshot, ref := moved(snapshot, name)) else None,
        "commit": lambda name: _commit(snapshot, code, name, fetch),
    }
    prefix, _, rest = given.partition(":")
    attempts = [(prefix, rest)] if prefix in finders else []
    for kind, name in attempts + [(kind, given) for kind in finders]:
        with suppress(BadInput):
            if target := finders[kind](name):
                return Citation(kind, target, seen=_digest(snapshot, target) if kind == "record" else "")
    raise NotFound(
        f"The evidence '{display.one_line(given, 200)}' does not resolve. Name a commit (REPO@ID), a file "
        f"(REPO:PATH), a demand, an artifact, {'a link, ' if links else ''}a memory or a path in the "
        "knowledge repository."
    )


def _memory(snapshot: Snapshot, name: str) -> str | None:
    memory = lookup.find(snapshot, name)
    return memory.id if memory else None


def _file(code: Code, name: str) -> str | None:
    for spelling in [name, *(f"{repo}:{name}" for repo in code)]:
        with suppress(BadInput):
            [anchor] = anchors.parse([spelling])
            if anchor.repo in code and code[anchor.repo].names_in(anchor.path):
                anchors.require(code, anchor, may_be_unmerged=False)
                return anchor.target
    return None


def _commit(snapshot: Snapshot, code: Code, name: str, fetch: bool) -> str | None:
    from orchestrator.index.origin import open_source
    from orchestrator.index.source import Source

    found = _COMMIT.fullmatch(name)
    if not found:
        return None
    start = found["id"].lower()
    repos = {key: repo for key, repo in code.items() if found["repo"] in (None, key)}
    for key, repo in repos.items():
        commits = [repo.index.commit or "", *(change.commit for change in repo.history)]
        full = next((commit for commit in commits if commit.startswith(start)), None)
        if not full and repo.checkout:
            full = Source.at(repo.checkout).resolve(start)
        if full:
            return f"{key}@{full}"
    if not fetch:
        return f"{found['repo']}@{start}" if found["repo"] in repos and len(start) >= 40 else None
    for key in repos:
        registered = snapshot.config.repos[key]
        with suppress(BadInput):
            if full := open_source(registered.source, registered.branch)[0].resolve(start):
                return f"{key}@{full}"
    return None


def _digest(snapshot: Snapshot, ref: str) -> str:
    """A hash of a knowledge file, or of its section. Empty if there is none."""
    path, by_section, slug = ref.partition("#section=")
    data = snapshot.read(path)
    if data is not None and by_section:
        return section_digests(path, data).get(slug, "")
    if data is not None and memory_paths.is_wiki(path):
        # Only the body is hashed. Front matter holds other pages' hashes, so pages that cite each other would
        # keep making each other stale.
        data = frontmatter.split(decoding.decode(data, path, len(data)))[1].strip().encode()
    return "" if data is None else _short_hash(data)


@lru_cache(maxsize=512)
def section_digests(path: str, data: bytes) -> Mapping[str, str]:
    """The hash of each section by slug. Cached, since a wiki cites the same documents many times."""
    from orchestrator.documents.passages import section_texts

    texts = section_texts(path, decoding.decode(data, path, len(data)))
    return {slug: _short_hash(words.encode()) for slug, words in texts.items() if words}


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]


def seen_of(memory: Memory) -> str:
    return memory.hash[:8]


class Citing(Protocol):
    """A memory, a wiki page or a passage of one."""

    @property
    def evidence(self) -> tuple[str, ...]: ...


def code_of(record: Citing) -> list[Anchor]:
    """The code whose change makes a record stale. A fact's cited files are among its anchors."""
    if isinstance(record, Memory):
        return list(record.about)
    found = []
    for cited in map(citation, record.evidence):
        with suppress(ValueError):
            found += [parse_anchor(cited.stored().removeprefix("file:"))] if cited.kind == "file" else []
    return found


def withdrawn_reason(snapshot: Snapshot, evidence: Sequence[str], own_id: str = "") -> str:
    """Why some of this evidence, direct or through memories other than `own_id`, is invalid. Else empty."""
    pending, visited = [evidence], {own_id}
    while pending:
        for cited in map(citation, pending.pop()):
            try:
                if cited.kind == "record" and (change := _record_change(snapshot, cited)):
                    return f"it rests on {cited.target}, which {change}"
                if cited.kind != "memory" or cited.target in visited:
                    continue
                basis = lookup.find(snapshot, cited.target)
            except BadInput:
                return f"it rests on {cited.target}, which is malformed"
            if basis is None or basis.is_withdrawn:
                return f"it rests on {cited.target}, which was {basis.status if basis else 'removed'}"
            if cited.seen and cited.seen != seen_of(basis):
                return f"it rests on {cited.target}, which has changed"
            visited.add(cited.target)
            pending.append(basis.evidence)
    return ""


def _record_change(snapshot: Snapshot, cited: Citation) -> str:
    digest = _digest(snapshot, cited.target)
    if not digest:
        return "was removed"
    return "has changed" if cited.seen and digest != cited.seen else ""


def as_fact(snapshot: Snapshot, memory: Memory, topic: str, cited: Sequence[Citation]) -> Memory:
    """`memory` as a fact with the evidence `cited`. Cited files become anchors, still without hashes."""
    topics = snapshot.config.memory.topics
    if topic not in topics:
        raise BadInput(
            f"'{display.one_line(topic, 100)}' is not a topic of this project. "
            f"Use one of {', '.join(topics)}."
        )
    if not cited:
        raise BadInput("A fact needs evidence. Name some.")
    if Citation("memory", memory.id) in cited:
        raise BadInput(f"The memory {memory.id} cannot be its own evidence. Name something else.")
    basis = tuple(dict.fromkeys([*renewed(snapshot, memory), *(one.stored() for one in cited)]))
    files = anchors.parse(one.target for one in cited if one.kind == "file")
    fact = memory.changed(kind=FACT, topic=topic, evidence=basis, anchors=memory.anchors + files)
    if reason := withdrawn_reason(snapshot, basis, memory.id):
        raise Refused(f"The memory {memory.id} cannot become a fact: {reason}. Name other evidence.")
    return fact


def renewed(snapshot: Snapshot, memory: Memory) -> tuple[str, ...]:
    """The memory's evidence with the records' current hashes, and without what was withdrawn."""
    cited = [
        c._replace(seen=_digest(snapshot, c.target)) if c.seen else c for c in map(citation, memory.evidence)
    ]
    stored = [one.stored() for one in cited]
    return tuple(one for one in stored if not withdrawn_reason(snapshot, [one], memory.id))
