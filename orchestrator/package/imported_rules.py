"""Imported rules go into a package whole if they fit, and otherwise by section. They never make it fail."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from msgspec import structs

from orchestrator.base.patterns import regex
from orchestrator.documents.passages import Structure
from orchestrator.package.material import Material, Omission
from orchestrator.package.segment import NO_ROOM, SegmentText, pack, rule_piece
from orchestrator.rules.rule_file import Rule, name_of
from orchestrator.search.bm25 import Field, saturated
from orchestrator.text import fences, markdown, tokens
from orchestrator.text.display import one_line
from orchestrator.text.terms import EVERYDAY, terms

_MODAL = regex(
    r"\b(?:must|never|always|do not|don['\u2019]t|should|required|important|critical|avoid|prefer|make sure"
    r"|ensure)\b|必须|禁止|不要|必ず|ください",
    re.IGNORECASE,
)
_IMPERATIVE = regex(
    r"[\W\d_]{0,12}(?:add|check|commit|create|document|follow|format|ignore|include|keep|name|no|only|place|put"
    r"|read|remove|return|run|test|update|use|verify|write)\b(?![*_]*:)",
    re.IGNORECASE,
)
_COMMAND = regex(
    r"(?:^\s*(?:\$ )?|`)(?:(?:\./|bin/|scripts?/)[\w./-]+(?:[ `]|$)|(?:bun|bundle|cargo|cmake|composer|dart"
    r"|docker|dotnet|flutter|git|go|gradle|just|make|mix|mvn|npm|npx|pip|pnpm|poetry|pytest|python3?|rake"
    r"|tox|uv|yarn) )"
)
_ORDERING_HEADING = regex(
    r"\b(?:before|build|checklist|command|commit|convention|critical|guideline|important|lint|prohibit"
    r"|pull request|requirement|rule|security|style|test|workflow)",
    re.IGNORECASE,
)
#: Added to the share of a section's lines that give an order or a command.
_FOR_HEADING, _FOR_TOP_LEVEL_FILE = 0.3, 0.1
_LEAST_FORCE = 0.35
#: Such a heading turns round what stands below it.
_NEGATIVE = regex(r"\b(?:not|never|don.?ts?|avoid|forbidden|prohibited|bad|anti)\b")

_READ_CHARACTERS = 20_000
_TITLE_WEIGHT, _HEADING_WEIGHT, _QUERY_SATURATION, _LENGTH_EFFECT = 3, 3, 3, 0.75
#: A relevant section needs this fraction of the best section's score.
_LEAST_SHARE = 0.35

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
#: A statement of fewer words means little without its heading.
_WHOLE_STATEMENT = 4


class RuleSection(NamedTuple):
    rule: Rule
    slug: str
    #: The headings above the section, ending with its own.
    trail: tuple[str, ...]
    text: str

    @property
    def ref(self) -> str:
        return f"{self.rule.path}#section={self.slug}"

    @property
    def heading(self) -> str:
        return one_line(self.trail[-1] if self.trail else self.text, 80)


@lru_cache(maxsize=256)
def sections(rule: Rule) -> tuple[RuleSection, ...]:
    """All of the rule's text, in order. No section ends within a code fence."""
    found: list[RuleSection] = []
    # A rule's text may start with a thematic break, which must not be taken for front matter.
    for passage in Structure(rule.path, f"---\nx: x\n---\n{rule.text}").passages():
        trail = tuple(section.title for section in passage.trail)
        if found and found[-1].trail == trail and fences.closed(found[-1].text) != found[-1].text:
            found[-1] = found[-1]._replace(text=f"{found[-1].text}\n{passage.text}")
        else:
            found.append(RuleSection(rule, passage.slug, trail, passage.text))
    return tuple(found)


def giving_orders(offered: Sequence[RuleSection]) -> list[RuleSection]:
    """The sections that give instructions and do not just describe, the most imperative first."""
    return sorted((one for one in offered if _force(one) >= _LEAST_FORCE), key=lambda one: -_force(one))


@lru_cache(maxsize=4096)
def _force(section: RuleSection) -> float:
    lines = [pair for pair in fences.with_fences(section.text.split("\n")) if re.search(r"\w", pair[0])]
    prose = [line for line, is_fenced in lines if not is_fenced]
    orders = sum(bool(_MODAL.search(x) or _IMPERATIVE.match(x) or _COMMAND.search(x)) for x in prose)
    commands = sum(bool(_COMMAND.match(line)) for line, is_fenced in lines if is_fenced)
    # A line of example code is short, so it dilutes the score a third as much as a line of prose.
    weight = len(prose) + commands + (len(lines) - len(prose) - commands) / 3
    # Skip the outermost heading: it is the file's title, which every section shares.
    origin, headings = section.rule.origin, section.trail[1:][-2:] or section.trail
    return (
        (orders + commands) / max(1, weight)
        + _FOR_HEADING * any(map(_ORDERING_HEADING.search, headings))
        + _FOR_TOP_LEVEL_FILE * bool(origin and any("/" not in file for file in origin.files))
    )


def bearing_on(offered: Sequence[RuleSection], query: str) -> list[RuleSection]:
    """The sections that match `query` by BM25, best first. The query's first line counts most."""
    title, _, body = query[:_READ_CHARACTERS].partition("\n")
    counts = Counter(term for term in terms(title) * _TITLE_WEIGHT + terms(body) if term not in EVERYDAY)
    field = Field()
    for section in offered:
        field.add(*_counted(section))
    worth = field.worth({term: saturated(count, _QUERY_SATURATION) for term, count in counts.items()})
    scores = [round(score, 9) for score in field.scores(worth, _LENGTH_EFFECT)]
    least = max(scores, default=0) * _LEAST_SHARE
    ranked = sorted(zip(scores, offered, strict=True), key=lambda pair: -pair[0])
    return [section for score, section in ranked if score and score >= least]


@lru_cache(maxsize=4096)
def _counted(section: RuleSection) -> tuple[int, list[tuple[int, list[str]]]]:
    counts = Counter(terms(" ".join(section.trail[-1:])) * _HEADING_WEIGHT + terms(section.text))
    return counts.total(), [(min(count, 63), [term]) for term, count in counts.items()]


def is_imported(rule: Rule) -> bool:
    return name_of(rule.path).startswith("imported/")


def said_once(material: Material) -> Material:
    """Take out of each imported rule what another of the same scope says, as the guides of several hosts do.

    The one that the host loads itself stays whole, or else the longest. A rule may be left with no text.
    """
    scopes: dict[object, list[Rule]] = {}
    for rule in (*material.loaded, *sorted(material.rules, key=lambda rule: -len(rule.text))):
        if is_imported(rule) and rule.load == "always":
            scopes.setdefault((frozenset(rule.repos), frozenset(rule.paths)), []).append(rule)
    texts = {}
    for rules in scopes.values():
        said: set[tuple[str, ...]] = set()
        for rule in rules if len(rules) > 1 else ():
            texts[rule.path] = _less(rule.text, said)
            said.update(block.key for block in _blocks(rule.text))
    return structs.replace(
        material, rules=tuple(replace(r, text=texts.get(r.path, r.text)) for r in material.rules)
    )


class _Block(NamedTuple):
    text: str
    #: A heading's level, 7 for the line that leads into a list, and 8 for a statement.
    level: int
    #: What a statement says, with what it depends on.
    key: tuple[str, ...] = ()


def _pieces(text: str) -> Iterator[str]:
    """Headings, paragraphs and bullets. Code, tables and numbered steps stay with what introduces them."""
    piece, is_ended = "", False
    for line, is_fenced in fences.with_fences(text.split("\n")):
        is_heading = not is_fenced and bool(re.match(r"#{1,6} ", line))
        goes_on = is_fenced or re.match(r"\s|$|\||\d+[.)] ", line)
        if (
            piece
            and (
                is_heading
                or re.match(r"#{1,6} ", piece)
                or (not goes_on and (is_ended or re.match(r"[*+-] ", line)))
            )
            and line.strip()
        ):
            yield piece
            piece = ""
        piece, is_ended = f"{piece}{line}\n", not line.strip()
    yield piece


@lru_cache(maxsize=256)
def _blocks(text: str) -> tuple[_Block, ...]:
    found, heading, lead = [], "", ""
    for piece in _pieces(text):
        is_bullet = bool(re.match(r"[*+-] ", piece))
        words = " ".join(re.sub(r"^[*+-] |\*\*|`", "", piece).split()).removesuffix(".")
        if marks := re.match(r"(#{1,6}) ", piece):
            # A file's title names the file or its host.
            heading, lead = words.lstrip("#").casefold() if len(marks[1]) > 1 else "", ""
            found.append(_Block(piece, len(marks[1])))
        elif words.endswith(":") and not is_bullet:
            lead = words
            found.append(_Block(piece, 7))
        else:
            is_whole = len(words.split()) >= _WHOLE_STATEMENT and not _NEGATIVE.search(heading)
            found.append(_Block(piece, 8, ("" if is_whole else heading, lead, words)))
            lead = lead if is_bullet else ""
    return tuple(found)


def _less(text: str, said: Collection[tuple[str, ...]]) -> str:
    """Without the statements that were `said`, and the headings and leads that then have none below them."""
    blocks = _blocks(text)
    if not any(block.key and block.key in said for block in blocks):
        return text
    kept: list[_Block] = []
    follows = 0
    for block in reversed(blocks):
        if block.key not in said if block.key else follows > block.level:
            kept.append(block)
            follows = block.level
        elif not block.key:
            follows = min(follows, block.level)
    return "".join(block.text for block in reversed(kept)).strip("\n")


def standing(rules: Sequence[Rule], room: int) -> tuple[SegmentText, list[RuleSection]]:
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
    offered = [one for rule in rules if rule.path not in filled.taken for one in sections(rule)]
    frame = filled.text or _STANDING
    # If no section is recognised as an instruction, as in other languages, the first sections are taken.
    wanted = giving_orders(offered) or offered
    chosen = _fitting(wanted, int(room * _STABLE_SHARE) - tokens.estimate(frame))
    text = frame + _rendered(offered, chosen) if chosen else filled.text
    return SegmentText(text, filled.taken + _paths(offered, chosen)), [s for s in offered if s not in chosen]


def for_demand(left: Sequence[RuleSection], scoped: Sequence[Rule], query: str, room: int) -> SegmentText:
    """Choose sections for a demand from `left`, and from the oversized `scoped` rules. List the rest."""
    own = [section for rule in scoped for section in sections(rule)]
    offered = [*own, *left]
    if not offered:
        return SegmentText()
    wanted = [*bearing_on(offered, query), *giving_orders(offered)]
    kept = _list_of_sections(offered, int(room * _LIST_SHARE)).tokens
    chosen = _fitting(wanted, room - kept - tokens.estimate(_FOR_DEMAND))
    text = _FOR_DEMAND + _rendered(offered, chosen) if chosen else ""
    rest = [section for section in offered if section not in chosen]
    listing = _list_of_sections(rest, room - tokens.estimate(text))
    cut = [Omission(section.ref, f"{NO_ROOM}: {section.heading}") for section in rest]
    return SegmentText(text + listing.text, _paths(offered, chosen), cut, set(listing.taken))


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


def _list_of_sections(sections: Sequence[RuleSection], room: int) -> SegmentText:
    """A line for each if there is room, else a line for each rule, for as many rules as fit."""
    slugs = {(section.rule.path, section.slug) for section in sections}
    # A long section's first reference opens its later passages too.
    heads = [s for s in sections if "." not in s.slug or (s.rule.path, s.slug.partition(".")[0]) not in slugs]
    text = _OTHERS + markdown.fenced("".join(f"{one_line(s.ref, 300)}: {s.heading}\n" for s in heads))
    if tokens.estimate(text) <= room:
        return SegmentText(text if heads else "", [section.ref for section in sections])
    filled, lines = SegmentText(), ""
    for rule, own in groupby(heads, key=lambda section: section.rule):
        names = [section.slug for section in own]
        choice = f" with one of: {' '.join(names)}" if len(names) > 1 else names[0]
        more = f"{lines}{one_line(rule.path, 300)}#section={choice}\n"
        if tokens.estimate(text := _OTHERS + markdown.fenced(more)) <= room:
            lines, filled.text = more, text
            filled.taken += [section.ref for section in sections if section.rule.path == rule.path]
    return filled
