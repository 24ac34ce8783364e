"""What a ticket asks for: its weighted terms, and the identifiers that it mentions."""

import re
from collections import Counter
from math import prod, sqrt
from typing import NamedTuple

from orchestrator.base.patterns import regex
from orchestrator.index.model import Role
from orchestrator.search.bm25 import saturated
from orchestrator.text.terms import CHATTER, terms

#: Of a longer ticket only the start and the end are read. What lies between is a pasted log.
_HEAD, _TAIL = 24_000, 8_000
#: Bounds the work of scoring. Later terms would weigh little.
_MOST_TERMS = 1000

# The numbers below were tuned on `benchmarks/localisation.py`. Measure there before changing one.
#: Factors for a term of the title, which also gains by coming first, and for one in backticks.
_IN_TITLE, _IN_INLINE_CODE = 1.3, 1.9
#: An identifier that matches whole also matches with each of its parts, so the whole counts little.
_WHOLE_IDENTIFIER = 0.3
_IN_CHATTER = 0.4
#: A term's weight grows with this power of its uses in sentences: two uses nearly double it.
_REPEAT_POWER = 0.57
#: A term's weight falls as (1 + position / _FADE_TERMS) ** -_FADE_POWER, which halves it after 125 terms.
_FADE_POWER, _FADE_TERMS = 0.35, 20
#: A name's weight starts at 1 for one use, and is halfway to its limit at this many.
_NAME_SATURATION = 3
#: A name's weight falls as 1 / sqrt(1 + offset / this), which halves it after 450 characters.
_NAME_FADE_CHARACTERS = 150
#: A word that is not written as code, such as "total", is seldom meant as a definition's name.
_PLAIN_WORD = 0.25
#: A line is a sentence if a space between letters comes at least once in so many characters.
_SENTENCE_SPACING = 14

_BOILERPLATE = regex(
    r"""
      <!--(?s:.{0,2000}?)-->                      # A template's instructions,
    | ^[ \t]{0,8}(?:
          (?P<heading>\#{2,6}[ ].{0,90} | \*\*[^*\n]{0,90}\*\*:?)   # its headings,
        | [-*][ ]\[[ xX]\][ ]I[ '].*              # what the reporter had to tick,
        | [\w.-]{1,30}[ :=]{1,40}(?:v?\d+\.\d\S{0,40}|None)     # and lists of installed versions.
      )[ \t\r]{0,8}$
    """,
    re.MULTILINE | re.VERBOSE,
)
_ROLE_WORDS: dict[Role, str] = {
    "docs": "docs documentation readme tutorial guide typo changelog",
    "test": "tests flaky",
    "config": "ci workflow bump upgrade",
}

_WORD_IN_SENTENCE = regex(r"[^\W\d_] (?=[^\W\d_])")
_INLINE_CODE = regex(r"(?<!`)`([^`\n]+)`")
_WORD = regex(r"[\w\xc0-\u052f]{2,64}", re.ASCII)
_PART = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IDENTIFIER = regex(r"(?<!\w)[A-Za-z_]\w+", re.ASCII)
_WRITTEN_AS_CODE = regex(r"(?<=[.`:@])[A-Za-z_]\w+|(?<!\w)[A-Za-z_]\w++(?=[(`]|\.\w|::)", re.ASCII)
_COMPOUND = regex(r"_|[a-z][A-Z]")
_SHAPED_AS_CODE = regex(r"[A-Z_\d]")


class Ticket(NamedTuple):
    title: str
    #: With the title, and without boilerplate.
    text: str
    #: How much each term counts.
    weights: dict[str, float]
    #: How likely each word is to be the name of a definition that matters.
    names: dict[str, float]
    #: How the ticket spells each term.
    spellings: dict[str, str]

    def subject(self) -> set[str]:
        """The terms that a reader takes for its subject: those of the title and of words written as code."""
        code = [name for name in self.names if _COMPOUND.search(name)] + _INLINE_CODE.findall(self.text)
        return set(terms(" ".join([self.title, *code]))) - CHATTER

    def roles(self) -> set[Role]:
        """The kinds of file besides source that the title asks for."""
        # Only whole words count: `TestClient` asks for no test.
        in_title = {term for word in _WORD.findall(self.title) for term in terms(word)[:1]}
        return {role for role, words in _ROLE_WORDS.items() if in_title.intersection(terms(words))}


def read(text: str) -> Ticket:
    if len(text) > _HEAD + _TAIL:
        text = f"{text[:_HEAD]}\n{text[-_TAIL:]}"
    title, _, body = text.strip().partition("\n")
    text = f"{title}\n{_BOILERPLATE.sub(_unless_own_heading, body)}"
    return Ticket(title, text, _term_weights(title, text), _name_weights(text), _spellings(text))


def _unless_own_heading(found: re.Match[str]) -> str:
    """Drop the boilerplate, but keep a heading that is mostly not `CHATTER`: the reporter wrote that one."""
    words = terms(found["heading"] or "")
    return found[0] if 2 * sum(word in CHATTER for word in words) < len(words) else ""


def _prose(text: str) -> str:
    """The lines that are sentences, and not code, logs or tables."""
    # Not `fences`: reporters also open and close code in the middle of a line, which Markdown does not allow.
    lines = "\n".join(text.split("```")[::2]).split("\n")
    return "\n".join(
        line
        for line in lines
        if not line.startswith(("  ", "\t", ">>>"))
        and _SENTENCE_SPACING * len(_WORD_IN_SENTENCE.findall(line)) > len(line)
    )


def _term_weights(title: str, text: str) -> dict[str, float]:
    """What is said early, and often in sentences, is the subject. Later come examples, logs and asides."""
    in_prose = Counter(terms(f"{title}\n{_prose(text)}"))
    split = (terms(word) for word in set(_IDENTIFIER.findall(text)))
    in_title = set(terms(title))
    factors = (
        (in_title, _IN_TITLE),
        (set(terms(" ".join(_INLINE_CODE.findall(text)))), _IN_INLINE_CODE),
        ({found[0] for found in split if len(found) > 2}, _WHOLE_IDENTIFIER),
        (CHATTER, _IN_CHATTER),
    )
    weights: dict[str, float] = {}
    for position, term in enumerate(terms(text)):
        if term not in weights and len(weights) < _MOST_TERMS:
            emphasis = (1 + in_prose[term]) ** _REPEAT_POWER / (1 + position / _FADE_TERMS) ** _FADE_POWER
            weights[term] = emphasis * prod(factor for group, factor in factors if term in group)
    return weights


def _name_weights(text: str) -> dict[str, float]:
    counts = Counter(_IDENTIFIER.findall(text))
    as_code = set(_WRITTEN_AS_CODE.findall(text))
    weights: dict[str, float] = {}
    for found in _IDENTIFIER.finditer(text):
        name = found[0]
        if name not in weights:
            is_code = name in as_code or _SHAPED_AS_CODE.search(name)
            repeats = saturated(counts[name], _NAME_SATURATION) / saturated(1, _NAME_SATURATION)
            emphasis = repeats / sqrt(1 + found.start() / _NAME_FADE_CHARACTERS)
            weights[name] = emphasis * (1 if is_code else _PLAIN_WORD)
    return weights


def _spellings(text: str) -> dict[str, str]:
    words = list(dict.fromkeys(_WORD.findall(text)))
    spellings: dict[str, str] = {}
    for word in [*words, *_PART.findall(" ".join(words))]:
        if found := terms(word):
            spellings.setdefault(found[0], word)
    return spellings
