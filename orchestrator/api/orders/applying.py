"""Check a curator's result against its order, and carry it out in one commit."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from orchestrator.api.curation import shown, verdicts
from orchestrator.api.demands import transitions
from orchestrator.api.orders import order_items
from orchestrator.api.orders.order_views import AppliedChange, AppliedOrder
from orchestrator.api.orders.result_file import PageEntry, Result, RuleEntry, Verdict
from orchestrator.base import clock
from orchestrator.base.errors import BadInput, Conflict, Refused
from orchestrator.demands import claims, demand_folder, order_file
from orchestrator.demands.demand_folder import Demand
from orchestrator.demands.order_file import Item, JudgedGroup, Order, Outcome, Receipt
from orchestrator.documents import wiki_page
from orchestrator.documents.links import citation
from orchestrator.documents.wiki_page import WikiPage
from orchestrator.memory import agents, lookup, memory_file, proposal_file, wiki_sources
from orchestrator.memory.agents import Agent
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.proposal_file import Proposal
from orchestrator.memory.revision import Revision
from orchestrator.memory.writer import Writer
from orchestrator.rules import edits
from orchestrator.rules.check_list import Check
from orchestrator.rules.edits import check_free
from orchestrator.rules.rule_file import NAME, parse_rule, readable_rule
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Draft
from orchestrator.text import frontmatter
from orchestrator.text.display import one_line, plural

_KEYS = {"entity", "aliases", "anchors", "relations"}


class _ResultPages:
    """A result's wiki pages. They may link to each other, so all are written before any is checked."""

    def __init__(self, draft: Draft, before: Revision, order: Order, order_id: str) -> None:
        self._draft, self._before, self._order, self._order_id = draft, before, order, order_id
        #: Keyed by the entry's label in error messages.
        self._written: dict[str, tuple[PageEntry, WikiPage]] = {}

    def write(self, where: str, entry: PageEntry) -> None:
        path, snapshot = entry.path, self._before.snapshot
        stored = snapshot.read(path)
        if not memory_paths.is_wiki(path) or not (stored or re.fullmatch(rf"wiki/{NAME}\.md", path)):
            raise BadInput(
                "A page's path is wiki/NAME.md, with letters, digits, '-', and '/' between folders."
            )
        known = self._order.records.get(path)
        if not shown.matches(snapshot, path, known.hash if known else ""):
            said = "has changed since the order was opened" if known else "exists, and was not in the order"
            raise Conflict(f"The page {said}. Leave it out.")
        check_free(self._draft, path)
        own, body = frontmatter.parse(entry.text, "its text")
        given = {
            key: value or None
            for key, value in entry.model_dump(mode="json", include=_KEYS).items()
            if value is not None
        }
        wish = [f"demand:{self._order_id}"] if self._order.ask else None
        keys = (
            own | given | {"sources": list(entry.sources) or own.get("sources") or (None if stored else wish)}
        )
        earlier = wiki_sources.read(snapshot, path) if stored else ""
        if stored and not keys["sources"]:
            del keys["sources"]
        content = frontmatter.compose(keys, body, over=earlier)
        self._written[where] = entry, wiki_page.parse(path, content)
        self._draft.put(path, content)

    def checked(self, problems: list[str]) -> Iterator[tuple[str, WikiPage]]:
        """Each page that names sources. What is wrong with any page is added to `problems`."""
        if self._draft.oid(memory_paths.WIKI) == self._before.snapshot.oid(memory_paths.WIKI):
            return
        after = Revision(self._draft)
        for where, (_, page) in self._written.items():
            found = (*wiki_sources.problems(after, page), *wiki_sources.missing_code(after, page))
            problems += (f"{where}: {problem}" for problem in found)
            if page.sources:
                yield where, page
        own = {page.path for _, page in self._written.values()}
        for path in sorted(after.wiki.pages.keys() & self._before.wiki.pages.keys() - own):
            if broken := list(wiki_sources.broken_links(after, after.wiki.pages[path])):
                earlier = set(wiki_sources.broken_links(self._before, after.wiki.pages[path]))
                problems += (f"{path}, after this result: {one}" for one in broken if one not in earlier)

    def finished(self, *, keep: bool) -> list[tuple[PageEntry, WikiPage, str]]:
        """Each page with its sources' hashes recorded, and its file's text.

        Without `keep`, the writes are undone.
        """
        done, revision = [], Revision(self._draft)
        for entry, page in self._written.values():
            # A source that does not resolve is reported already.
            with suppress(BadInput):
                renewed = {source: wiki_sources.tied(revision, source) for source in page.evidence}
                tied = wiki_sources.with_sources(self._draft, page, renewed)
                done.append((entry, tied, wiki_sources.read(self._draft, page.path)))
        for _, page in self._written.values() if not keep else ():
            self._draft.put_back(page.path, self._before.snapshot)
        return done


_MOST_PROBLEMS = 100


def apply(draft: Draft, given_id: str, result: Result, actor: str, caller: Agent | None) -> AppliedOrder:
    demand = demand_folder.load(draft, given_id)
    if receipt := order_file.load_receipt(draft, demand.id):
        if receipt.result != result.digest:
            raise Conflict(f"Another result was applied to {demand.id}, by {receipt.by}. Open a new order.")
        return _told(demand, receipt, replayed=True)
    if demand.status != "open":
        raise Conflict(f"The demand {demand.id} is {demand.status}. Open a new order.")
    order = order_file.load_order(draft, demand.id)
    if order is None:
        raise BadInput(f"The demand {demand.id} is no curation order. `curate open` makes one.")
    if caller and not agents.is_own(caller, actor, demand):
        raise Refused(f"Only the curator of {demand.id} can apply a result. Claim it, or use a token for it.")
    before = draft.tree()
    application = _Application(draft, demand, order, actor)
    outcomes, used = application.run(result)
    receipt = Receipt(
        result=result.digest,
        by=actor,
        date=clock.stamp(clock.now()),
        applied=tuple(outcomes),
        items={item.ref: item.hash for item in order.items},
        unanswered=tuple(item.ref for item in order.items if item.ref not in used and not order.ask),
        paths=tuple(path for path, _ in draft.changes("", before)),
        reviews=tuple(application.judged.values()),
    )
    order_file.save(draft, demand.id, receipt)
    # The order quotes memories that may have just been forgotten. Git's history keeps it.
    draft.delete(demand.path(order_file.ORDER))
    draft.describe(f"Apply the curation order {demand.id}: {plural(len(outcomes), 'change')}")
    transitions.close_demand(draft, demand, transitions.Closing(agent=Agent(demand.id)), actor)
    told = _told(demand, receipt)
    return replace(told, applied=[replace(o, checks=application.checks.get(o.ref, ())) for o in told.applied])


def _told(demand: Demand, receipt: Receipt, *, replayed: bool = False) -> AppliedOrder:
    applied = [AppliedChange(one.ref, one.action, one.proposal or None) for one in receipt.applied]
    return AppliedOrder(demand.id, applied, list(receipt.unanswered), replayed)


class _Application:
    """Applies a result to the draft entry by entry, and raises at the end with every problem found."""

    def __init__(self, draft: Draft, demand: Demand, order: Order, actor: str) -> None:
        self._draft, self._demand, self._order, self._actor = draft, demand, order, actor
        self._before = Revision(draft.as_it_is())
        self._writer = Writer(draft, actor, Agent(demand.id, curates=True))
        self._items = {item.ref: item for item in order.items}
        self._is_reviewed = draft.config.memory.review
        self._problems: list[str] = []
        self._outcomes: list[Outcome] = []
        #: `_given` has the records with an entry of their own in the result. `_used` has those that another
        #: entry dealt with.
        self._given: set[str] = set()
        self._used: set[str] = set()
        #: By rule, where the result changes them.
        self.checks: dict[str, tuple[Check, ...]] = {}
        #: By item, the groups of review comments that were rejected or made into rules.
        self.judged: dict[str, JudgedGroup] = {}

    def run(self, result: Result) -> tuple[list[Outcome], set[str]]:
        claim = claims.current(self._demand)
        if claim and claim.holder != self._actor:
            self._problems.append(
                f"{claim.holder} holds the order until {clock.stamp(claim.until)}, and you are {self._actor}."
            )
        self._problems += result.problems
        self._verdicts(result.verdicts)
        self._pages(result)
        for where, rule in result.rules:
            with self._noting(where):
                self._rule(rule)
        if self._problems:
            listed = "".join(f"\n- {problem}" for problem in self._problems[:_MOST_PROBLEMS])
            more = len(self._problems) - _MOST_PROBLEMS
            raise Refused(
                f"Nothing was applied to {self._demand.id}. The result has "
                f"{plural(len(self._problems), 'problem')}:{listed}" + f"\n- and {more} more" * (more > 0)
            )
        return self._outcomes, self._given | self._used

    @contextmanager
    def _noting(self, where: str) -> Iterator[None]:
        try:
            yield
        except (BadInput, Refused) as problem:
            self._problems.append(f"{where}: {problem}")

    def _require_unchanged(self, *refs: str, remedy: str = "Leave it out") -> None:
        hashes = {ref: self._order.records[ref].hash for ref in refs}
        shown.require_unchanged(self._before.snapshot, hashes, f"the order was opened. {remedy}.")

    def _require_same_grounds(self, item: Item) -> None:
        if verdicts.grounds_of(self._before, item.ref) != item.grounds:
            raise Conflict("What it rests on has changed since the order was opened. Leave it out.")

    def _verdicts(self, given: list[tuple[str, Verdict]]) -> None:
        kept = {}
        for where, verdict in given:
            with self._noting(where):
                kept[where] = self._verdict(verdict)
        for where, ref in kept.items():
            if ref and lookup.require(self._draft, ref).status == "forgotten":
                self._problems.append(f"{where}: It keeps {ref}, which another verdict rejects.")

    def _verdict(self, verdict: Verdict) -> str:
        item, action = self._items.get(verdict.ref), verdict.action
        if item is None:
            raise BadInput("It is no item of this order. Give verdicts only on the items.")
        if item.ref in self._given:
            raise BadInput("It has a verdict already. Give one for each item.")
        self._given.add(item.ref)
        action = "confirm" if (item.kind, action) == ("page", "accept") else action
        if action not in item.actions:
            allowed = " or ".join(f"`{one}`" for one in item.actions) or "none: give it in `rules`"
            allowed += ", or a place among the `sources` of a rule" if item.group else ""
            what = "group of comments" if item.group else item.kind
            raise BadInput(f"`{action}` is no verdict on a {what}. It takes {allowed}.")
        text = memory_file.clean_text(verdict.text, "Its `text`") if verdict.text.strip() else ""
        text, other = _words(item, action, text), self._other(item, verdict, text)
        before = self._before.snapshot
        self._require_unchanged(*order_items.hashes_shown(before, self._order, item))
        outcome = Outcome(ref=item.ref, action=action, reason=one_line(verdict.reason, 1000))
        if item.group:
            self._judge(item)
        if item.kind in ("document", "comments"):
            self._outcomes.append(outcome)
            return ""
        confirms = action != "reject" and (bool(text) or item.was_stale)
        if confirms:
            self._require_same_grounds(item)
        touched = [item.ref, other] if action in ("merge", "supersede") and other else [item.ref]
        held = [lookup.require(self._draft, ref) for ref in touched if item.kind == "memory"]
        self._writer.require_new(text, held)
        if self._is_reviewed or self._writer.touches_protected(held):
            touched += shown.replaced_by(before, item.ref) if action != "reject" else []
            based_on = {ref: shown.hashes_of(before, ref).standing for ref in touched}
            if action == "merge":
                # Another proposal of this result may accept the memory that survives.
                based_on[other] = shown.hashes_of(before, other).wording
            grounds = item.grounds if confirms else ""
            self._propose(outcome, text=text, other=other, based_on=based_on, grounds=grounds)
            return ""
        self._outcomes.append(outcome)
        subject, action = verdicts.find(self._draft, item.ref), verdicts.of_curator(action)
        kept = verdicts.carry_out(self._writer, subject, action, text, other, was_stale=confirms)
        return kept.ref if isinstance(kept, Memory) and action != "reject" else ""

    def _judge(self, item: Item, *rules: str) -> None:
        assert item.group
        earlier = self.judged[item.ref].rules if item.ref in self.judged else ()
        self.judged[item.ref] = JudgedGroup(**item.group.fields, rules=(*earlier, *rules))
        self._used.add(item.ref)

    def _other(self, item: Item, verdict: Verdict, text: str) -> str:
        """The memory to merge with or to replace. For other verdicts, the item's twin, which is kept too."""
        if verdict.action != "merge" and (verdict.action != "supersede" or text):
            if verdict.other:
                raise BadInput("`with` goes with `merge`, or with a `supersede` that has no `text`.")
            return item.twin if verdict.action != "supersede" else ""
        other = verdict.other or item.twin
        known = {one.ref for one in (*item.similar, *self._order.items) if one.kind == "memory"} - {item.ref}
        if other not in known:
            said = f"'{one_line(other, 100)}' is neither" if other else "It has no twin. Name as `with`"
            raise BadInput(
                f"{said} another memory of the order {'nor' if other else 'or'} one that is similar to it."
            )
        self._require_unchanged(other)
        self._used.add(other)
        return other

    def _require_sources(self, given: tuple[str, ...], *, is_item: bool = False) -> None:
        """Require a source that was in the order, and that no such source has changed since.

        None is needed if the order has an `ask`, or for a page or a rule's checks if that is itself an item.
        """
        targets = {citation(source).target for source in given}
        documents = {target.partition("#section=")[0] for target in targets}
        records = self._order.records
        own = [ref for ref in records if ref in targets or ref.partition("#section=")[0] in documents]
        if not (own or is_item or self._order.ask):
            raise BadInput("It has no source in this order. Name under `sources` the items that it rests on.")
        self._require_unchanged(*own, remedy="Leave out what rests on it")
        # Citing a document answers that item. A cited memory still needs a verdict.
        self._used.update(ref for ref in own if records[ref].kind == "document")

    def _pages(self, result: Result) -> None:
        pages = _ResultPages(self._draft, self._before, self._order, self._demand.id)
        for where, entry in result.pages:
            with self._noting(where):
                if entry.path in self._given:
                    raise BadInput("It has a verdict too, or is given twice. Keep one.")
                self._given.add(entry.path)
                pages.write(where, entry)
        for where, page in pages.checked(self._problems):
            with self._noting(where):
                if (item := self._items.get(page.path)) and item.was_stale:
                    self._require_same_grounds(item)
                cited = tuple(one for one in page.evidence if citation(one).target != page.path)
                self._require_sources(cited, is_item=page.path in self._items)
        for entry, page, content in pages.finished(keep=not self._is_reviewed):
            outcome = Outcome(ref=page.path, action="write", reason=one_line(entry.reason, 1000))
            if self._is_reviewed:
                based_on = {page.path: shown.hash_of(self._before.snapshot, page.path)}
                self._propose(outcome, text=content, based_on=based_on, sources=page.evidence)
            else:
                self._outcomes.append(outcome)

    def _rule(self, entry: RuleEntry) -> None:
        import yaml

        checks = None if entry.checks is None else yaml.safe_dump(entry.checks, sort_keys=False, width=10_000)
        keys = edits.keys_of(entry.load, entry.paths, entry.repos, entry.description, checks=checks)
        edited = edits.edit(self._draft, entry.name, entry.text, keys)
        groups = {item.ref: item.group for item in self._order.items if item.group and _cites(entry, item)}
        is_everywhere = not parse_rule(edited.path, edited.content.encode()).repos
        if groups and edited.status == "added" and entry.repos is None and is_everywhere:
            # What was said in one repository's reviews is not for the others, nor for publishing in them.
            keys["repos"] = sorted({group.repo for group in groups.values()})
            edited = edits.edit(self._draft, entry.name, entry.text, keys)
        if any(one.ref == edited.path for one in self._outcomes):
            raise BadInput("It is given twice. Keep one.")
        if edited.path in self._order.records:
            self._require_unchanged(edited.path)
        elif self._draft.read(edited.path) is not None:
            raise Conflict(f"{edited.path} exists, and was not in the order. Leave it out.")
        cited = [one for one in entry.sources if one not in groups]
        cited += (link for group in groups.values() for link in group.links)
        sources = tuple(dict.fromkeys(wiki_sources.tied(self._before, source) for source in cited))
        is_item = edited.path in self._items and not entry.text.strip()
        self._require_sources(sources, is_item=is_item or bool(groups))
        for ref in groups:
            self._judge(self._items[ref], edited.path)
        self._used.add(edited.path)
        if edited.status != "unchanged":
            outcome = Outcome(ref=edited.path, action="write", reason=one_line(entry.reason, 1000))
            based_on = {edited.path: shown.hash_of(self._draft, edited.path)}
            self._propose(outcome, text=edited.content, based_on=based_on, sources=sources)
            earlier = readable_rule(edited.path, self._draft.read(edited.path) or b"")
            if (new := parse_rule(edited.path, edited.content.encode()).checks) != (
                earlier and earlier.checks
            ):
                self.checks[edited.path] = new

    def _propose(self, outcome: Outcome, **details: object) -> None:
        fields = outcome.as_dict(without={"proposal"}) | {"by": self._actor, "demand": self._demand.id}
        proposal = proposal_file.save(self._draft, Proposal.checked(fields | details, "The proposal"))
        self._outcomes.append(outcome.changed(proposal=proposal.id))


def _cites(entry: RuleEntry, item: Item) -> bool:
    """A group is named by its reference, or by the link to one of its comments."""
    return not {item.ref, *(item.group.links if item.group else ())}.isdisjoint(entry.sources)


def _words(item: Item, action: str, text: str) -> str:
    """The verdict's new text. Empty if an `accept`, `confirm` or `reject` only repeats the item's text."""
    if action == "reword" and not text:
        raise BadInput("`reword` needs the new words as `text`.")
    if text and action in ("accept", "confirm", "reject"):
        if text != item.text:
            raise BadInput(f"`{action}` takes no `text`. To change its words, use `reword`.")
        return ""
    return text
