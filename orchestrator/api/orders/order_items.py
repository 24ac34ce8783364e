"""Build an order's items, with hashes that detect a later change to them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import get_args

from orchestrator.api.curation import shown, verdicts
from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.demands.order_file import Action, Item, Kind, Order, Record
from orchestrator.documents import document_file, passages
from orchestrator.documents.links import citation
from orchestrator.memory import code_changes, evidence, lookup, staleness, wiki_sources
from orchestrator.memory.catalogue_tables import RECALLABLE
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.revision import Revision
from orchestrator.package.notes import kind_of
from orchestrator.rules.rule_file import Rule, load_rules
from orchestrator.search import recurring
from orchestrator.search.memories import by_words, twins
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import decoding, frontmatter, markdown
from orchestrator.text.display import one_line
from orchestrator.text.redaction import redact
from orchestrator.text.terms import EVERYDAY, terms

_ACTIONS: dict[Kind, tuple[Action, ...]] = {
    "memory": get_args(Action),
    "page": ("confirm", "reject"),
    "document": ("reject",),
    "rule": (),
}
_MOST_SIMILAR, _MOST_EXISTING = 10, 1000
#: The share of their terms at which two texts are worth showing side by side.
_LEAST_OVERLAP = 0.2
_LINE, _QUOTE = 200, 1500
_STALE = "Stale, because"


def hashes_shown(snapshot: Snapshot, order: Order, item: Item) -> dict[str, str]:
    """The hashes that an order holds of an item, of its twin and of what it would replace."""
    refs = [item.ref, item.twin]
    with suppress(BadInput):
        refs += shown.replaced_by(snapshot, item.ref)
    return {ref: order.records[ref].hash for ref in refs if ref in order.records}


def text_of(snapshot: Snapshot, ref: str) -> tuple[str, int]:
    """A file or a section of one, and the line of the file at which that starts."""
    path, _, slug = ref.partition("#section=")
    text = redact(decoding.decode(snapshot.read(path) or b"", path, document_file.STORED_BYTES))
    if slug:
        named = next((one for one in passages.sections(path, text) if one.slug == slug), None)
        return (markdown.line_range(text, named.start, named.end), named.start) if named else ("", 1)
    body = (frontmatter.split(text)[1] if document_file.is_ingested(path) else text).lstrip("\n")
    return body.rstrip(), 1 + text.count("\n", 0, len(text) - len(body))


class ItemMaker:
    """Makes the items of one order."""

    def __init__(self, revision: Revision, source_of: code_changes.SourceOf) -> None:
        self._revision, self._snapshot = revision, revision.snapshot
        self._source_of = source_of

    def of(self, ref: str, reason: str, twin: Memory | None = None) -> Item:
        kind, snapshot = shown.kind_of(ref), self._snapshot
        memory = lookup.require(snapshot, ref) if kind == "memory" else None
        text = memory.text if memory else text_of(snapshot, ref)[0]
        if memory and not twin:
            found = twins.find(self._revision.catalogue, memory)
            twin = found if isinstance(found, Memory) else None
        quotes = dict(self._of_memory(memory) if memory else self._of_file(ref, kind))
        return Item(
            ref=ref,
            kind=kind,
            hash=shown.hash_of(snapshot, ref),
            text=text,
            reason=reason,
            actions=_ACTIONS[kind],
            facts=tuple(_facts(memory)) if memory else (f"A {kind}",),
            quotes=quotes,
            was_stale=_STALE in quotes,
            grounds=verdicts.grounds_of(self._revision, ref) if kind in ("memory", "page") else "",
            twin=twin.ref if twin else "",
            similar=self._similar(ref, text, memory, twin),
        )

    def beside_rules(self, item: Item) -> Item:
        """A group of comments, with the rules that may say the same already."""
        assert item.group
        rules = {one.path: one for one in self._rules if one.applies_to(item.group.repo)}
        alike = [path for path in self._wordings.closest_to(item.group.terms) if path in rules][:3]
        return item.changed(similar=tuple(self._record(one, rules[one].text) for one in alike))

    def existing(self, about: str) -> tuple[Record, ...]:
        """The wiki's pages and the rules, those that share most words with `about` first."""
        pages = [
            self._record(page.path, f"{', '.join(page.names)}{f' ({page.entity})' * bool(page.entity)}")
            for page in self._revision.wiki.pages.values()
        ]
        wanted = set(terms(about[: limits.MEMORY_BYTES])) - EVERYDAY
        records = [*pages, *(self._record(rule.path, rule.description) for rule in self._rules)]
        records.sort(key=lambda one: -len(wanted.intersection(terms(f"{one.ref} {one.text}"))))
        return tuple(records[:_MOST_EXISTING])

    def related(self, wish: str) -> list[str]:
        """The records that an order's `ask` names, and then the rules, memories and pages that match."""
        wanted = set(terms(wish)) - set(terms("rule"))

        def shared(rule: Rule) -> int:
            named = wanted.intersection(terms(rule.path.removesuffix(".md")))
            said = (wanted - EVERYDAY).intersection(terms(f"{rule.description} {rule.text}"))
            return 3 * len(named) + len(said)

        best = max(map(shared, self._rules), default=0)
        rules = [
            one for one in sorted(self._rules, key=shared, reverse=True) if shared(one) >= max(2, best / 2)
        ]
        named = filter(self._is_standing, re.findall(r"\b[0-9a-f]{12}\b|[\w./-]+\.md\b", wish))
        found = (
            one.entry.path if shown.kind_of(one.entry.path) == "page" else one.entry.ref
            for corpus in RECALLABLE
            for one in by_words.scored(self._revision.catalogue, wish, _MOST_SIMILAR, corpus)
            if one.is_related
        )
        refs = [*named, *(rule.path for rule in rules[:3]), *found]
        return list(dict.fromkeys(refs))

    def _is_standing(self, ref: str) -> bool:
        return shown.kind_of(ref) != "document" and bool(shown.hash_of(self._snapshot, ref))

    def _of_memory(self, memory: Memory) -> Iterator[tuple[str, str]]:
        if memory.quote and not _says_all(memory.text, memory.quote):
            yield "Its source says", _start(memory.quote)
        if memory.about:
            yield "About", ", ".join(anchor.target for anchor in memory.about)
        if cited := [one.target for one in map(citation, memory.evidence) if one.kind != "commit"]:
            yield "It rests on", ", ".join(cited)
        if later := code_changes.alike_since(self._revision.code, memory, self._source_of):
            yield "Later commits to that code, in similar words", "\n".join(later)
        if memory.wrong:
            said = (f"{name}: {why or 'no reason given'}" for name, why in memory.wrong.items())
            yield "Rated wrong by", _start("\n".join(said))
        yield from self._if_stale(memory, staleness.reason(self._revision, memory))

    def _of_file(self, ref: str, kind: Kind) -> Iterator[tuple[str, str]]:
        if kind == "page" and "#" not in ref:
            page = wiki_sources.load(self._snapshot, ref)
            yield from self._if_stale(page, wiki_sources.stale_reason(self._revision, page))
        elif kind == "document" and "#" not in ref:
            whole = redact(decoding.decode(self._snapshot.read(ref) or b"", ref, document_file.STORED_BYTES))
            if slugs := [one.slug for one in passages.sections(ref, whole) if one.level]:
                yield "Its sections", one_line(", ".join(slugs), _QUOTE)

    def _if_stale(self, record: evidence.Citing, reason: str) -> Iterator[tuple[str, str]]:
        if not reason:
            return
        changes = code_changes.of(self._revision.code, self._snapshot.config, record, self._source_of)
        yield _STALE, "\n".join([reason, *changes])
        now = []
        for source in record.evidence:
            cited = citation(source)
            with suppress(BadInput):
                if evidence.withdrawn_reason(self._snapshot, [source]):
                    basis = lookup.find(self._snapshot, cited.target) if cited.kind == "memory" else None
                    basis = (basis and lookup.find(self._snapshot, basis.superseded_by)) or basis
                    is_standing = basis is not None and not basis.is_withdrawn
                    text = basis.text if basis and is_standing else text_of(self._snapshot, cited.target)[0]
                    now += [f"{cited.target}:\n{_start(text)}"] if text else []
        if now:
            yield "Its changed sources now say", "\n\n".join(now[:3])

    def _similar(self, ref: str, text: str, memory: Memory | None, twin: Memory | None) -> tuple[Record, ...]:
        """Similar records.

        Its twin and what it would supersede come first, with longer quotes. The rest rank by shared words.
        """
        replaced = (lookup.find(self._snapshot, older) for older in (memory.supersedes if memory else ()))
        first = [one for one in (twin, *replaced) if one and not one.is_withdrawn]
        found = [
            one
            for corpus in RECALLABLE
            for one in by_words.scored(self._revision.catalogue, text, 2 * _MOST_SIMILAR, corpus)
            if memory_paths.area(one.entry.path) != memory_paths.PAST
            # For an item that is no memory, only overlap with curated knowledge matters.
            and (memory or not document_file.is_ingested(one.entry.path))
        ]
        texts = {one.entry.ref: one.entry.text for one in found}
        texts |= {one.ref: one.text for one in self._proposed if memory} | {
            r.path: r.text for r in self._rules
        }
        shares = {other: twins.overlap(text, words) for other, words in texts.items()}
        striking = {one.entry.ref for one in found if one.is_striking and not memory}
        close = [other for other in texts if shares[other] >= _LEAST_OVERLAP or other in striking]
        records = {one.ref: self._record(one.ref, one.text, _QUOTE) for one in first}
        for other in sorted(close, key=lambda other: (-shares[other], other)):
            if other.partition("#")[0] != ref.partition("#")[0]:
                records.setdefault(other, self._record(other, texts[other]))
        return tuple(records.values())[:_MOST_SIMILAR]

    def _record(self, ref: str, text: str, width: int = _LINE) -> Record:
        return Record(
            ref=ref,
            kind=shown.kind_of(ref),
            hash=shown.hash_of(self._snapshot, ref),
            text=one_line(text, width),
        )

    @cached_property
    def _rules(self) -> list[Rule]:
        return load_rules(self._snapshot)

    @cached_property
    def _wordings(self) -> recurring.Wordings:
        wordings = recurring.Wordings()
        for rule in self._rules:
            wordings.add(rule.path, rule.text, ())
        return wordings

    @cached_property
    def _proposed(self) -> list[Memory]:
        return self._revision.catalogue.memories("proposed")


def _facts(memory: Memory) -> Iterator[str]:
    yield f"{kind_of(memory).replace('@', '')}, {memory.status}{', pinned' * memory.pinned}"
    if memory.date:
        yield f"of {markdown.code(one_line(memory.date[:10], 10))}"
    if len(memory.sources) > 1:
        yield f"reported {len(memory.sources)} times"
    if memory.helped:
        yield f"rated helpful by {len(memory.helped)}"
    if memory.status == "proposed" and memory.supersedes:
        yield f"would replace {', '.join(map(markdown.code, memory.supersedes[:10]))}"


def _says_all(text: str, quote: str) -> bool:
    return " ".join(quote.split()) in " ".join(text.split())


def _start(text: str) -> str:
    return text if len(text) <= _QUOTE else f"{text[:_QUOTE]} [...]"
