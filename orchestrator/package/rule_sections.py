"""An imported rule as sections: which of them give orders, and which bear on a demand."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from orchestrator.memory.pages.passages import Structure
from orchestrator.rules.rule_file import Rule
from orchestrator.search.bm25 import Field, saturated
from orchestrator.text import fences
from orchestrator.text.display import one_line
from orchestrator.text.stop_words import EVERYDAY
from orchestrator.text.terms import terms

_MODAL = re.compile(
    r"\b(?:must|never|always|do not|don['\u2019]t|should|required|important|critical|avoid|prefer|make sure"
    r"|ensure)\b|必须|禁止|不要|必ず|ください",
    re.IGNORECASE,
)
_IMPERATIVE = re.compile(
    r"[\W\d_]{0,12}(?:add|check|commit|create|document|follow|format|ignore|include|keep|name|no|only|place|put"
    r"|read|remove|return|run|test|update|use|verify|write)\b(?![*_]*:)",
    re.IGNORECASE,
)
_COMMAND = re.compile(
    r"(?:^\s*(?:\$ )?|`)(?:(?:\./|bin/|scripts?/)[\w./-]+(?:[ `]|$)|(?:bun|bundle|cargo|cmake|composer|dart"
    r"|docker|dotnet|flutter|git|go|gradle|just|make|mix|mvn|npm|npx|pip|pnpm|poetry|pytest|python3?|rake"
    r"|tox|uv|yarn) )"
)
_ORDERING_HEADING = re.compile(
    r"\b(?:before|build|checklist|command|commit|convention|critical|guideline|important|lint|prohibit"
    r"|pull request|requirement|rule|security|style|test|workflow)",
    re.IGNORECASE,
)
#: Added to the share of a section's lines that give an order or a command.
_FOR_HEADING, _FOR_TOP_LEVEL_FILE = 0.3, 0.1
_LEAST_FORCE = 0.35

_READ_CHARACTERS = 20_000
_TITLE_WEIGHT, _HEADING_WEIGHT, _QUERY_SATURATION, _LENGTH_EFFECT = 3, 3, 3, 0.75
#: A relevant section needs this fraction of the best section's score.
_LEAST_SHARE = 0.35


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
