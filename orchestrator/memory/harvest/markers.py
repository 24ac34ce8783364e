"""The explicit markers in a commit message or a demand's notes."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from orchestrator.text.stop_words import VAGUE
from orchestrator.text.terms import terms

Marker = Literal["revert", "breaking", "decision", "lesson", "recurred"]

#: A proposal takes whole paragraphs, and then whole sentences, up to this many characters.
_LONGEST = 700
_FEWEST_WORDS_OF_REASON = 3

_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE

#: A cheap prefilter, so that most messages skip the patterns below.
_ANY_MARKER = re.compile("revert|breaking|incompatible|lesson|decision|decided|agreed|!: ")
_KEY = r"lessons?(?:[ -]learn(?:ed|t))? | decision | breaking[ -]changes?"
_ANY_KEY = rf"\**(?:{_KEY} | \w+(?:-\w+)*-(?:by|id|on|to) | refs | fixes | closes):"
_TRAILER = re.compile(
    rf"""^[ *-]{{0,4}} (?P<key>{_KEY}) (?:\*\*)?:(?:\*\*)? [ \t]*\n?[ \t]*
        # It runs on to a blank line, the next item of a list or the next trailer.
        (?P<value>(?!{_ANY_KEY})\S.* (?:\n(?![ \t]*$ | [*-][ ] | {_ANY_KEY}).*)*)""",
    _FLAGS,
)
_BANG = re.compile(r"\w+(?:\([^()]*\))?!: ")
_INCOMPATIBLE = r"(?:breaking[ -]change | backwards?[ -]incompatible)"
_BREAKING = re.compile(
    rf"""\b(?:is|are|as|makes?|introduces?) \s+ (?:\w+\s+){{0,3}}? [*_]* {_INCOMPATIBLE}
        | \A[#* \[]* {_INCOMPATIBLE} (?:s|[ ]changes?)? \W*$""",
    _FLAGS,
)
_DECIDED = re.compile(
    r"""\b(?:we | I | it[ ]was | it[ ]has[ ]been) (?:'ve|[ ]have)? \s+ (?:decided|agreed) \s+
        (?:to|that|not|against|on)\b | \A\#+[ ]Decision$""",
    _FLAGS,
)
_HEDGE = re.compile(r"(?:\b(?:not|no|non|never|without|would|could|might|if) | n't)\b", _FLAGS)

_REVERT_SUBJECT = re.compile(r"(?:^|[:\]-][ ]) (?:partially[ ]|partly[ ])? revert(?:s|ed)?\b", _FLAGS)
#: A revert that a squash merge lists among its commits. It undid only a commit of the same branch.
_SQUASHED_REVERT = re.compile(r"^\*[ ]revert\b", _FLAGS)
_REVERTED = re.compile(r"\bThis reverts (?:commit )?([0-9a-f]{7,64})\b")
_COMMITS = r"(?:[ ]commits?)?:? (?:(?:[\s,*-]|and\b)* (?:[0-9a-f]{7,64}\b | \[?[\w./-]{0,80}\#\d+\]?))+"
_WHAT_IS_REVERTED = re.compile(
    rf"""\b(?:this[ ](?:\w+[ ])?reverts | regression[ ]in) {_COMMITS}
        (?:,\s+reversing\s+changes\s+made\s+to\s+\w+)? (?:\.|(?=\n\n)|\s*\Z)""",
    _FLAGS,
)
_GIVES_CAUSE = re.compile(
    r"\b(?:because | due[ ]to | since | as[ ]it | to[ ](?:fix|avoid|prevent) | broke | breaks | caused?)\b.*",
    _FLAGS,
)
#: Words that a revert has whether or not it gives a reason.
_NO_REASON = re.compile(
    rf"""\b(?:this[ ])?(?:\w+ly[ ])?reverts {_COMMITS} | \bRevert(?:ed)?[ ]"[^"]*" | (?<!\S)\S*[/\#]\S+
        | \b[0-9a-f]{{7,64}}\b | ^\#+[ ].* | \badd(?:s|ed)\s[^.]{{0,30}}\btests?\b[^.]*""",
    _FLAGS,
)
#: Credits, signatures and references.
_BOILERPLATE = re.compile(
    r"""^(?:(?:thanks?\b | conflicts:).*(?:\n.+)* | \w+(?:-\w+)*-(?:by|id|on|to):.*
        | \[[^\]\n]+\]:[ ]\S+ | -{3,} | \(cherry[ ]picked[ ].* | backport[ ]of[ ].*
        | (?:fix(?:es|ed)?|closes?|refs?|see|resolves?):?[ ]\S*[#/]\d+[.,]?)[ \t]*$""",
    _FLAGS,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


class Marked(NamedTuple):
    marker: Marker
    #: What to remember, in the source's own words.
    text: str
    #: The lines that hold the marker, exactly.
    quote: str
    #: Whether the marker is a phrase in prose, and not a trailer or a convention.
    in_prose: bool = False


def trailers(words: str, subject: str = "") -> Iterator[Marked]:
    for found in _TRAILER.finditer(words):
        key, value = found["key"].lower(), _shortened(_unwrapped(found["value"]))
        if value.lower().strip(". ") in ("none", "n/a", "no", "tbd", "todo", "-"):
            continue
        if not key.startswith("breaking"):
            yield Marked("decision" if key == "decision" else "lesson", value, found[0])
        else:
            yield Marked("breaking", f"{subject}\n\nBreaking change: {value}".strip(), found[0])


def in_commit(message: str) -> list[Marked]:
    """Each trailer, and at most one more proposal for what the rest of the message marks."""
    if not _ANY_MARKER.search(message.lower()):
        return []
    subject, _, body = message.strip().partition("\n")
    found = list(trailers(message, subject if body else ""))
    paragraphs = _paragraphs(_TRAILER.sub("", body))
    has_breaking = any(marked.marker == "breaking" for marked in found)
    if _REVERT_SUBJECT.search(subject) or (_REVERTED.search(body) and not _SQUASHED_REVERT.search(body)):
        rest = _revert(subject, body, message)
    elif _BANG.match(subject) and not has_breaking:
        rest = Marked("breaking", _proposal(f"Breaking change: {subject}", paragraphs), subject)
    else:
        rest = None if found else _in_prose(subject, paragraphs)
    return [*found, rest] if rest else found


def reverted_commits(message: str) -> list[str]:
    """The ids, or their starts, of the commits that a message says it reverts."""
    return _REVERTED.findall(message)


def _revert(subject: str, body: str, message: str) -> Marked | None:
    paragraphs = _paragraphs(_WHAT_IS_REVERTED.sub("", _TRAILER.sub("", body)))
    reason = _NO_REASON.sub("", "\n".join(paragraphs))
    cause = _GIVES_CAUSE.search(re.sub(r'".*"', "", subject))
    # In scripts without spaces, each character counts as a word.
    words = re.findall(r"[\u2e80-\ud7ff]|[^\W\d]{2,}", f"{cause[0] if cause else ''} {reason}".lower())
    if len(words) < _FEWEST_WORDS_OF_REASON or VAGUE.issuperset(terms(" ".join(words))):
        return None
    return Marked("revert", _proposal(subject, paragraphs), message.strip())


def _in_prose(subject: str, paragraphs: list[str]) -> Marked | None:
    patterns: dict[Marker, re.Pattern[str]] = {"breaking": _BREAKING, "decision": _DECIDED}
    for marker, pattern in patterns.items():
        for at, paragraph in enumerate(paragraphs):
            found = pattern.search(paragraph)
            if not found:
                continue
            lead = _SENTENCE_END.split(paragraph[: found.end() if marker == "breaking" else found.start()])[
                -1
            ]
            if _HEDGE.search(lead):
                continue
            # After a heading or a short label, the content is in the next paragraph.
            taken = paragraphs[at : at + 2] if len(paragraph.split()) < 8 else [paragraph]
            if len(" ".join(taken).split()) < 8:
                taken = [*paragraphs[:at][:1], *taken]
            return Marked(marker, _proposal(subject, taken), paragraph, in_prose=True)
    return None


def _paragraphs(body: str) -> list[str]:
    parts = re.split(r"\n[ \t]*\n", _BOILERPLATE.sub("", body))
    return [part.strip() for part in parts if re.search(r"\w", part)]


def _proposal(subject: str, paragraphs: list[str]) -> str:
    kept: list[str] = []
    for paragraph in map(_unwrapped, paragraphs):
        if sum(map(len, kept)) > _LONGEST // 5 and sum(map(len, kept)) + len(paragraph) > _LONGEST:
            break
        kept.append(_shortened(paragraph))
    return "\n\n".join([_shortened(subject), *kept])


def _unwrapped(paragraph: str) -> str:
    """Join hard-wrapped lines, except in lists and code."""
    return (
        paragraph
        if "```" in paragraph
        else re.sub(r"[ \t]*\n(?!\s*(?:[*-]|\d+\.) )\s*", " ", paragraph).strip()
    )


def _shortened(words: str) -> str:
    if len(words) <= _LONGEST:
        return words
    ends = [end.start() for end in _SENTENCE_END.finditer(words, 0, _LONGEST)]
    return words[: ends[-1]] if ends else f"{words[:_LONGEST]}…"
