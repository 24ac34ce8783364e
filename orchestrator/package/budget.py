"""Divide the budget among the segments. The stable blocks come first, and unused shares are passed on."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct

from orchestrator.base.errors import OverBudget
from orchestrator.demands import demand_folder, ids
from orchestrator.package import (
    excerpt,
    history_segment,
    imported_rules,
    likely_files,
    order_segments,
    segment,
    stable,
)
from orchestrator.package.material import Material, Note, Omission
from orchestrator.package.segment import (
    BudgetedSegment,
    SegmentText,
    describe_rule,
    note_piece,
    pack,
    rule_piece,
    stale_piece,
)
from orchestrator.package.stable import StableBlocks
from orchestrator.rules.rule_file import Rule
from orchestrator.store.memory_paths import SYSTEM_STATE
from orchestrator.text import tokens

#: Each segment's fraction of the room that the demand block has left after its rules.
_SHARES = {"spec": 0.33, "work": 0.10, "memories": 0.24, "files": 0.19, "history": 0.07, "documents": 0.07}
#: The order in which segments are offered the room that others left unused.
_SECOND_HELPINGS = ("memories", "spec", "work", "files", "history", "documents")
#: The most of the demand block that rules may take. Without room for the spec, the agent has no task.
_RULES_SHARE = 3 / 4
#: The most that the list of what is left out may take from the demand block.
_LEFT_OUT_SHARE = 1 / 6
#: Of the relevant memories that ranked too low for the package, this many are named and the rest counted.
_FURTHER_LISTED = 4
_ORDER = (
    "spec",
    "work",
    "scoped rules",
    "rule sections",
    "files",
    "history",
    "memories",
    "documents",
    "stale notices",
)
_SCOPED = "\n## Rules for the likely files\n"
_STALE = "\n## Stale pinned memories and how-tos\n\n"

Fill = Callable[[int], SegmentText]


class Layout(Struct, frozen=True):
    #: In the order of the text.
    segments: list[BudgetedSegment]
    omitted: list[Omission]

    @property
    def text(self) -> str:
        return "".join(segment.filled.text for segment in self.segments)

    def taken(self, *names: str) -> list[str]:
        return [ref for segment in self.segments if segment.name in names for ref in segment.filled.taken]


def least_budget(material: Material) -> int:
    """The tokens of the parts that may not be cut."""
    return stable.required_tokens(material, tuple(material.maps)) + order_segments.required_tokens(material)


def lay_out(material: Material, budget: int) -> Layout:
    if budget < (least := least_budget(material)):
        raise refusal(material, budget, least)
    if material.order:
        return Layout(*order_segments.lay_out(material, material.order, budget))
    material = imported_rules.said_once(material)
    return after(stable.lay_out(material, budget), material, budget)


def lay_out_stable(material: Material, budget: int) -> Layout:
    """The first two blocks alone, even if they are over the budget."""
    blocks = stable.lay_out(imported_rules.said_once(material), budget)
    sections = [Omission(one.ref, f"only if it bears on a demand: {one.heading}") for one in blocks.sections]
    return Layout(blocks.segments, [*(o for placed in blocks.segments for o in placed.filled.cut), *sections])


def in_repos(rule: Rule, material: Material) -> bool:
    """Whether a rule is for the whole project, or for a repository that the demand involves."""
    return not rule.repos or any(map(rule.applies_to, material.maps))


def refusal(material: Material, budget: int, least: int) -> OverBudget:
    standing = stable.required_rules(material, tuple(material.maps))
    costs = sorted(((tokens.estimate(rule_piece(rule).text), rule.path) for rule in standing), reverse=True)
    if not costs:
        return OverBudget(f"A budget of {budget} tokens is too small for any package. Use at least {least}.")
    named = ", ".join(f"{path} ({cost})" for cost, path in costs[:10])
    more = f" and {len(costs) - 10} more" if len(costs) > 10 else ""
    return OverBudget(
        f"The always-loaded rules do not fit a budget of {budget} tokens: {named}{more}. "
        f"Use a budget of at least {least}, or give some of them `paths` or `load: on-demand`."
    )


def after(blocks: StableBlocks, material: Material, budget: int, title: str = "") -> Layout:
    """`blocks`, and then the demand block. A `title` takes the place of the demand's own heading."""
    room = budget - blocks.tokens
    heading = SegmentText(title) if title else _heading(material, room)
    room -= heading.tokens
    least = tokens.estimate(segment.left_out_count(10**9))
    most = max(least, int(room * _LEFT_OUT_SHARE))
    matching, passed_over, elsewhere = _scoped_rules(material)
    fixed = _rules_and_notices(material, matching, blocks, room - least, budget)
    room -= sum(placed.filled.tokens for placed in fixed)
    fills = _fills(material, blocks)

    def omitted(shared: list[BudgetedSegment]) -> tuple[list[Omission], list[Omission], list[Omission]]:
        """Three lists of omissions: to list (most important first), only to count, and already named."""
        placed = [*fixed, *shared, *blocks.segments]
        taken = {ref for one in placed if one.name != "stale notices" for ref in one.filled.taken}
        listed, counted, named = [], [*material.further[_FURTHER_LISTED:], *material.for_others], []
        for one in sorted(placed, key=lambda one: one.name == "rule sections"):
            for omission in one.filled.cut:
                if omission.ref in one.filled.listed:
                    named.append(omission)
                elif one.name == "files":
                    counted.append(omission)
                elif one.block == "demand" or omission.ref not in taken or omission.ref == SYSTEM_STATE:
                    listed.append(omission)
        listed += [*material.further[:_FURTHER_LISTED], *passed_over, *material.unreadable]
        return list(dict.fromkeys(listed)), counted, named

    # What is left out depends on the room, and listing it takes room. A trial layout sizes that reserve.
    shared = _share_out(fills, room - least)
    listed, counted, named = omitted(shared)
    wanted = min(most, max(least, room // 2), segment.left_out(listed, len(counted), most).tokens + 2 * least)
    if sum(placed.filled.tokens for placed in shared) + wanted > room:
        shared = _share_out(fills, room - wanted)
        listed, counted, named = omitted(shared)
    spare = room - sum(placed.filled.tokens for placed in shared)
    segments = [
        *blocks.segments,
        BudgetedSegment("title", "demand", None, heading),
        *sorted([*fixed, *shared], key=lambda placed: _ORDER.index(placed.name)),
        BudgetedSegment("left out", "demand", most, segment.left_out(listed, len(counted), min(most, spare))),
    ]
    return Layout(segments, listed + named + counted + elsewhere)


def _heading(material: Material, room: int) -> SegmentText:
    """The title is the tracker's text, so it stays in the spec's fence."""
    plain = f"\n# Demand {material.demand}\n"
    whole = f"{plain}\nFindings file: `.knowledge/shelf/{ids.folder(material.demand)}/findings.md`\n"
    return SegmentText(whole if material.has_shelf and tokens.estimate(whole) <= room // 4 else plain)


def rank_of_scope(rule: Rule, material: Material) -> int | None:
    """The rank of the first likely file that the rule's `paths` cover, or None if they cover none.

    A file that the ticket only names comes last.
    """
    if not (rule.paths and in_repos(rule, material)):
        return None
    likely = [candidate for candidate in material.files if candidate.likely]
    ranks = (at for at, one in enumerate(likely) if rule.applies_to(one.repo, one.path))
    if (rank := next(ranks, None)) is not None:
        return rank
    is_named = likely_files.is_named(rule, material.query, [one.path for one in likely])
    return len(likely) if is_named else None


def _scoped_rules(material: Material) -> tuple[list[Rule], list[Omission], list[Omission]]:
    """The scoped rules to load, by rank, the other rules to name, and those of other repositories."""
    ranked, passed_over, elsewhere = [], [], []
    for rule in material.rules:
        if not in_repos(rule, material):
            omission = Omission(rule.path, f"for other repositories: {describe_rule(rule)}")
            # Work may spread to a repository that the ticket names.
            names = "|".join(map(re.escape, rule.repos))
            if re.search(
                rf"(?i)(?<![\w-])(?:{names})(?![\w-])", material.query[: likely_files.READ_CHARACTERS]
            ):
                passed_over.append((3, omission))
            else:
                elsewhere.append(omission)
            continue
        if stable.is_standing(rule):
            continue
        rank = rank_of_scope(rule, material)
        if rank is not None and rule.load == "always":
            ranked.append((rank, rule))
            continue
        if rank is not None or rule.path in material.rules_in_point:
            order, reason = 0, "on demand, and looks relevant"
        else:
            order, reason = (1, "on demand") if rule.load == "on-demand" else (2, "for other files")
        passed_over.append((order, Omission(rule.path, f"{reason}: {describe_rule(rule)}")))
    return (
        [rule for _, rule in sorted(ranked, key=lambda pair: pair[0])],
        [omission for _, omission in sorted(passed_over, key=lambda pair: pair[0])],
        elsewhere,
    )


def _rules_and_notices(
    material: Material, matching: list[Rule], blocks: StableBlocks, room: int, budget: int
) -> list[BudgetedSegment]:
    """The segments that get room first in the demand block: scoped rules, rule sections, stale notices."""
    share = int(room * _RULES_SHARE)
    own = pack(
        _SCOPED, [rule_piece(rule) for rule in matching if not imported_rules.is_imported(rule)], share
    )
    # Imported rules get the rest of their share, and at least a third of this block. They are capped so that
    # the demand keeps a quarter of the budget, but the cap is never below half of the block.
    allowed = min(
        max(blocks.imported_room, room // 3), max(room // 2, room - budget // 4), share - own.tokens
    )
    imported = [rule for rule in matching if imported_rules.is_imported(rule)]
    whole = pack("" if own.text else _SCOPED, list(map(rule_piece, imported)), allowed)
    if whole.cut or blocks.sections:
        whole = pack("" if own.text else _SCOPED, list(map(rule_piece, imported)), allowed // 2)
    scoped = SegmentText(own.text + whole.text, own.taken + whole.taken, own.cut)
    paths = " ".join(candidate.path for candidate in material.files if candidate.likely)
    title, _, body = material.query.partition("\n")
    too_long = [rule for rule in imported if rule.path not in whole.taken]
    allowed -= whole.tokens
    sections = imported_rules.for_demand(blocks.sections, too_long, f"{title}\n{paths}\n{body}", allowed)
    shown = {ref for placed in blocks.segments for ref in placed.filled.taken}
    standing = (*material.instructions, *material.pinned, *material.howtos)
    stale = [stale_piece(note) for note in standing if note.stale and note.ref in shown]
    for_notices = int((room - scoped.tokens - sections.tokens) * _RULES_SHARE)
    return [
        BudgetedSegment("scoped rules", "demand", share, scoped),
        BudgetedSegment("rule sections", "demand", allowed, sections),
        BudgetedSegment("stale notices", "demand", for_notices, pack(_STALE, stale, for_notices)),
    ]


def _fills(material: Material, blocks: StableBlocks) -> dict[str, Fill]:
    """How each segment that has a share fills a given room."""
    shown = {ref for placed in blocks.segments for ref in placed.filled.taken}
    state = "".join(placed.filled.text for placed in blocks.segments if placed.name == "state")
    memories = [note for note in material.memories if note.ref not in shown]
    passages = [
        note
        for note in material.passages
        if not (note.ref.startswith(f"{SYSTEM_STATE}#") and note.text.partition("\n\n")[2] in state)
    ]

    def notes(heading: str, own: Sequence[Note]) -> Fill:
        return partial(pack, heading, [note_piece(note) for note in own])

    def spec(room: int) -> SegmentText:
        if not material.demand:
            return SegmentText()
        return excerpt.of_spec(material.spec, f"{ids.folder(material.demand)}/{demand_folder.SPEC}", room)

    return {
        "spec": spec,
        "work": notes("\n## Work so far\n", material.work),
        "memories": notes("\n## Memories\n", memories),
        "files": partial(likely_files.fill, material.files, len(material.maps) > 1),
        "history": partial(history_segment.fill, material.past, len(material.maps) > 1),
        "documents": notes("\n## From documents\n", passages),
    }


def _share_out(fills: dict[str, Fill], room: int) -> list[BudgetedSegment]:
    shares = {name: int(room * part) for name, part in _SHARES.items()}
    filled = {name: fills[name](share) for name, share in shares.items()}
    unused = sum(shares[name] - filled[name].tokens for name in shares)
    for name in _SECOND_HELPINGS:
        # The files segment does not report dropped spans and tests in `cut`, so it is always offered more.
        if filled[name].cut or name == "files":
            again = fills[name](filled[name].tokens + unused)
            if again.tokens > filled[name].tokens:
                unused -= again.tokens - filled[name].tokens
                filled[name] = again
    return [BudgetedSegment(name, "demand", shares[name], filled[name]) for name in shares]
