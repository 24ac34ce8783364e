"""Texts that are cut to fit: the system state, and the spec.

The spec first loses what an issue template added to it, and then its middle.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, dropwhile, groupby
from typing import NamedTuple

from orchestrator.base.patterns import regex
from orchestrator.package.material import Omission
from orchestrator.package.segment import NO_ROOM, SegmentText
from orchestrator.store.memory_paths import SYSTEM_STATE
from orchestrator.text import markdown, tokens
from orchestrator.text.fences import without_fences

#: Only comments on lines of their own. An inline comment is more likely the reporter's own HTML.
_COMMENT = regex(r"^ {0,3}<!--(?:(?!<!--|-->).){0,4000}+-->[ \t]*$", re.DOTALL | re.MULTILINE)
_ENTRY = regex(
    r"""[\s*-]{0,12}(?:set[ ])?(?:
          [\w@][\w@/.() -]{0,40}?(?::|==?)\s.{0,160} | [\w@][\w@/.-]{0,60}(?:==?|@).{1,160}   # name: value
        | [\w@][\w@/.-]{0,60}\s+v?\d[\w.+-]*(?:\s+\S+){0,2}\s*                       # name  version  build
    )""",
    re.VERBOSE,
)
#: A blank line, a rule, or a label above further entries.
_BETWEEN = regex(r"[\s=-]*|\s*[\w ]{1,30}:\s*")
_VERSION = regex(r"\d\.\d+\.\d")
_VARIABLE = regex(r"(?:set )?[A-Z][A-Z\d_]+=")
#: One of these words must be near a list of versions. Otherwise the list may be the requested change.
_CUE = regex(
    r"environment|envinfo|installed|show_versions|system|platform|pip (?:freeze|list)|conda list|go env"
    r"|^\W*(?:versions?|os)\W*(?::|$)",
    re.IGNORECASE | re.MULTILINE,
)
_LEAST_ENTRIES, _LEAST_VERSIONS, _CUE_LINES = 10, 3, 8
#: Beyond this a spec is cut in any case.
_READ_CHARACTERS = 200_000

_SPEC_HEADING = "\n## Spec\n\n"
_HEAD_PART = 0.7
#: No token is longer, so text beyond this many characters for each token of room cannot fit.
_LONGEST_TOKEN = 40


class Line(NamedTuple):
    #: In the stored spec, counted from 1.
    number: int
    text: str


def without_noise(spec: str, path: str) -> list[Line]:
    """The spec's lines, with a marker for each environment and one at the end for all comments."""
    lines = spec.rstrip("\n").split("\n")
    kept: dict[int, str] = dict(enumerate(lines, 1))
    head = spec[:_READ_CHARACTERS]
    for first, last in _environments(lines[: head.count("\n") + 1]):
        for number in range(first + 1, last + 1):
            del kept[number]
        kept[first] = f"[... the environment is skipped: orchestrator show '{path}#lines={first}-{last}' ...]"
    commented = kept.keys() & set(_commented(head))
    marker = f"[... the template's comments are skipped: orchestrator show '{path}' ...]"
    if sum(tokens.estimate(kept[number]) for number in commented) > tokens.estimate(marker):
        for number in commented:
            del kept[number]
        for number in commented:
            if not kept.get(number + 1, "x").strip():
                del kept[number + 1]
        kept[len(lines) + 1] = marker
    return [Line(min(number, len(lines)), text) for number, text in kept.items()]


def _commented(spec: str) -> Iterator[int]:
    number, at = 1, 0
    for found in _COMMENT.finditer(without_fences(spec)) if "<!--" in spec else ():
        number, at = number + spec.count("\n", at, found.start()), found.start()
        yield from range(number, number + found[0].count("\n") + 1)


def _environments(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The first and last line of each pasted list of versions or environment variables."""

    def belongs(at: int) -> bool:
        return len(lines[at]) < 300 and bool(_ENTRY.fullmatch(lines[at]) or _BETWEEN.fullmatch(lines[at]))

    # The first line is the title.
    for is_run, run in groupby(range(1, len(lines)), key=belongs):
        entries = [at for at in run if not _BETWEEN.fullmatch(lines[at])] if is_run else []
        # Trim the run to its versions and variables, since a line such as "Expected: ..." also looks like an
        # entry.
        telling = [at for at in entries if _VERSION.search(lines[at]) or _VARIABLE.match(lines[at])]
        entries = [at for at in entries if telling and telling[0] <= at <= telling[-1]]
        if len(entries) >= _LEAST_ENTRIES and len(telling) >= max(_LEAST_VERSIONS, len(entries) // 3):
            first, last = entries[0], entries[-1]
            if _CUE.search("\n".join(lines[max(1, first - _CUE_LINES) : first + _CUE_LINES])):
                yield first + 1, last + 1


def of_spec(spec: str, path: str, room: int) -> SegmentText:
    kept = list(dropwhile(lambda line: not line.text, without_noise(spec, path)))
    spec = "\n".join(line.text for line in kept)
    if len(spec) <= room * _LONGEST_TOKEN:
        whole = _SPEC_HEADING + markdown.fenced(spec, "markdown")
        if tokens.estimate(whole) <= room:
            return SegmentText(whole, [path])
    allowed = room
    while allowed > 0:
        head = _end(spec, int(allowed * _HEAD_PART), from_start=True)
        tail = _end(spec[len(head) :], allowed - tokens.estimate(head), from_start=False)
        skipped = spec[len(head) : len(spec) - len(tail)]
        first = head.count("\n")
        after = first + skipped.removesuffix("\n").count("\n") + 1
        last = max(kept[after - 1].number, kept[after].number - 1 if after < len(kept) else 0)
        lines = f"{kept[first].number}-{last}"
        reference = f"{path}#lines={lines}"
        marker = f"[... lines {lines} skipped: orchestrator show '{reference}' ...]"
        text = _SPEC_HEADING + markdown.fenced("\n".join([head.removesuffix("\n"), marker, tail]), "markdown")
        if (excess := tokens.estimate(text) - room) <= 0:
            return SegmentText(text, [path], [Omission(reference, f"{NO_ROOM}: the middle of the spec")])
        allowed -= excess
    return SegmentText(cut=[Omission(path, f"{NO_ROOM}: the spec")])


def start_of(text: str, room: int) -> str:
    return _end(text, room, from_start=True)


def start_of_state(state: str, room: int) -> SegmentText:
    state = state.strip("\n")
    allowed = room
    while allowed > 0 and (start := _end(state, allowed, from_start=True)).strip():
        label = SYSTEM_STATE if start == state else f"the start of {SYSTEM_STATE}"
        text = f"\n## Current state\n\nFrom {label}:\n{markdown.fenced(start, 'markdown')}"
        if (excess := tokens.estimate(text) - room) <= 0:
            cut = [] if start == state else [Omission(SYSTEM_STATE, f"{NO_ROOM}: the rest of the state")]
            return SegmentText(text, [SYSTEM_STATE], cut)
        allowed -= excess
    return SegmentText(cut=[Omission(SYSTEM_STATE, f"{NO_ROOM}: the current state")] if state.strip() else [])


def _end(text: str, room: int, *, from_start: bool) -> str:
    """The longest start or end of `text` that fits in `room`.

    It has whole lines, and part of the next one if over a third of the room would stay unused.
    """
    reach = min(len(text), room * _LONGEST_TOKEN)
    lines = _lines(text[:reach]) if from_start else _lines(text[len(text) - reach :])[::-1]
    costs = list(accumulate(map(tokens.estimate, lines), initial=0))
    count = bisect_right(costs, room) - 1
    kept, spare = lines[:count], room - costs[count]
    if count < len(lines) and spare > room // 3:
        line = lines[count]

        def part(length: int) -> str:
            return line[:length] if from_start else line[len(line) - length :]

        kept.append(part(bisect_right(range(len(line)), spare, key=lambda n: tokens.estimate(part(n))) - 1))
    return "".join(kept if from_start else reversed(kept))


def _lines(text: str) -> list[str]:
    *ended, last = text.split("\n")
    return [line + "\n" for line in ended] + ([last] if last else [])
