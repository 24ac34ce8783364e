"""Imported rules go into a package whole if they fit, and otherwise by section. They never make it fail."""

from collections.abc import Collection, Sequence
from itertools import groupby

from orchestrator.package import rule_sections
from orchestrator.package.material import Omission
from orchestrator.package.rule_sections import RuleSection
from orchestrator.package.segment import NO_ROOM, Filled, pack, rule_piece
from orchestrator.rules.rule_file import Rule, name_of
from orchestrator.text import markdown, tokens
from orchestrator.text.display import one_line

#: When the rules do not fit whole, the stable block uses this much of their room. The rest is kept for
#: sections that are relevant to the demand.
_STABLE_SHARE = 5 / 7
#: As fractions of the room: the largest rule that still goes in whole, and the most that such rules take.
_SHORT_RULE, _SHORT_RULES = 1 / 10, 1 / 3
#: The most of the demand's room that the list of the other sections takes.
_LIST_SHARE = 0.5

_STANDING = "\n## Rules from the repositories\n"
_FOR_DEMAND = "\n## More rules, chosen for this demand\n"
_OTHERS = "\n## Other sections of the rules\n\nOpen one with `orchestrator show 'REF'`.\n\n"


def is_imported(rule: Rule) -> bool:
    return name_of(rule.path).startswith("imported/")


def standing(rules: Sequence[Rule], room: int) -> tuple[Filled, list[RuleSection]]:
    """What every demand gets, and the sections that are left for `for_demand`."""
    whole = pack(_STANDING, [rule_piece(rule) for rule in rules], room)
    if not whole.cut:
        return whole, []
    costs = {rule: tokens.estimate(rule_piece(rule).text) for rule in rules}
    short, spare = [], room * _SHORT_RULES
    for rule in sorted(rules, key=costs.__getitem__):
        if costs[rule] <= min(room * _SHORT_RULE, spare):
            short.append(rule)
            spare -= costs[rule]
    filled = pack(_STANDING, [rule_piece(rule) for rule in rules if rule in short], room)
    offered = [one for rule in rules if rule.path not in filled.taken for one in rule_sections.sections(rule)]
    frame = filled.text or _STANDING
    # If no section is recognised as an instruction, as in other languages, the first sections are taken.
    wanted = rule_sections.giving_orders(offered) or offered
    chosen = _fitting(wanted, int(room * _STABLE_SHARE) - tokens.estimate(frame))
    text = frame + _rendered(offered, chosen) if chosen else filled.text
    return Filled(text, filled.taken + _paths(offered, chosen)), [s for s in offered if s not in chosen]


def for_demand(left: Sequence[RuleSection], scoped: Sequence[Rule], query: str, room: int) -> Filled:
    """Choose sections for a demand from `left`, and from the oversized `scoped` rules. List the rest."""
    own = [section for rule in scoped for section in rule_sections.sections(rule)]
    offered = [*own, *left]
    if not offered:
        return Filled()
    wanted = [*rule_sections.bearing_on(offered, query), *rule_sections.giving_orders(offered)]
    kept = _listed(offered, int(room * _LIST_SHARE)).tokens
    chosen = _fitting(wanted, room - kept - tokens.estimate(_FOR_DEMAND))
    text = _FOR_DEMAND + _rendered(offered, chosen) if chosen else ""
    rest = [section for section in offered if section not in chosen]
    listing = _listed(rest, room - tokens.estimate(text))
    cut = [Omission(section.ref, f"{NO_ROOM}: {section.heading}") for section in rest]
    return Filled(text + listing.text, _paths(offered, chosen), cut, set(listing.taken))


def _fitting(wanted: Sequence[RuleSection], room: int) -> set[RuleSection]:
    chosen: set[RuleSection] = set()
    begun: set[str] = set()
    for section in wanted:
        cost = tokens.estimate(_section_text(section))
        cost += 0 if section.rule.path in begun else tokens.estimate(_rule_heading(section.rule))
        if cost <= room and section not in chosen:
            room -= cost
            chosen.add(section)
            begun.add(section.rule.path)
    return chosen


def _paths(offered: Sequence[RuleSection], chosen: Collection[RuleSection]) -> list[str]:
    return list(dict.fromkeys(section.rule.path for section in offered if section in chosen))


def _rendered(offered: Sequence[RuleSection], chosen: Collection[RuleSection]) -> str:
    """In the order of their files."""
    by_rule = groupby((section for section in offered if section in chosen), key=lambda one: one.rule)
    return "".join(_rule_heading(rule) + "".join(map(_section_text, own)) for rule, own in by_rule)


def _rule_heading(rule: Rule) -> str:
    scope = f" (for {', '.join(map(markdown.code, rule.paths))})" if rule.paths else ""
    return f"\n### From {markdown.code(rule.path)}{scope}\n"


def _section_text(section: RuleSection) -> str:
    trail = one_line(" > ".join(section.trail[1:] or section.trail), 300)
    return (f"\n#### {trail}\n" if trail else "") + f"\n{markdown.nested(section.text, 5)}"


def _listed(sections: Sequence[RuleSection], room: int) -> Filled:
    """A line for each if there is room, else a line for each rule, for as many rules as fit."""
    slugs = {(section.rule.path, section.slug) for section in sections}
    # A long section's first reference opens its later passages too.
    heads = [s for s in sections if "." not in s.slug or (s.rule.path, s.slug.partition(".")[0]) not in slugs]
    text = _OTHERS + markdown.fenced("".join(f"{one_line(s.ref, 300)}: {s.heading}\n" for s in heads))
    if tokens.estimate(text) <= room:
        return Filled(text if heads else "", [section.ref for section in sections])
    filled, lines = Filled(), ""
    for rule, own in groupby(heads, key=lambda section: section.rule):
        names = [section.slug for section in own]
        choice = f" with one of: {' '.join(names)}" if len(names) > 1 else names[0]
        more = f"{lines}{one_line(rule.path, 300)}#section={choice}\n"
        if tokens.estimate(text := _OTHERS + markdown.fenced(more)) <= room:
            lines, filled.text = more, text
            filled.taken += [section.ref for section in sections if section.rule.path == rule.path]
    return filled
