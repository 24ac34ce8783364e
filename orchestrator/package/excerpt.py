"""Texts that are cut to fit: the spec, which keeps its start and end, and the system state."""

from bisect import bisect_right
from itertools import accumulate, dropwhile

from orchestrator.memory.memory_paths import SYSTEM_STATE
from orchestrator.package.material import Omission
from orchestrator.package.segment import NO_ROOM, Filled
from orchestrator.package.spec_noise import without_noise
from orchestrator.text import markdown, tokens

_HEADING = "\n## Spec\n\n"
_HEAD_PART = 0.7
#: No token is longer, so text beyond this many characters for each token of room cannot fit.
_LONGEST_TOKEN = 40


def fill(spec: str, path: str, room: int) -> Filled:
    kept = list(dropwhile(lambda line: not line.text, without_noise(spec, path)))
    spec = "\n".join(line.text for line in kept)
    if len(spec) <= room * _LONGEST_TOKEN:
        whole = _HEADING + markdown.fenced(spec, "markdown")
        if tokens.estimate(whole) <= room:
            return Filled(whole, [path])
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
        text = _HEADING + markdown.fenced("\n".join([head.removesuffix("\n"), marker, tail]), "markdown")
        if (excess := tokens.estimate(text) - room) <= 0:
            return Filled(text, [path], [Omission(reference, f"{NO_ROOM}: the middle of the spec")])
        allowed -= excess
    return Filled(cut=[Omission(path, f"{NO_ROOM}: the spec")])


def start_of(text: str, room: int) -> str:
    return _end(text, room, from_start=True)


def start_of_state(state: str, room: int) -> Filled:
    state = state.strip("\n")
    allowed = room
    while allowed > 0 and (start := _end(state, allowed, from_start=True)).strip():
        label = SYSTEM_STATE if start == state else f"the start of {SYSTEM_STATE}"
        text = f"\n## Current state\n\nFrom {label}:\n{markdown.fenced(start, 'markdown')}"
        if (excess := tokens.estimate(text) - room) <= 0:
            cut = [] if start == state else [Omission(SYSTEM_STATE, f"{NO_ROOM}: the rest of the state")]
            return Filled(text, [SYSTEM_STATE], cut)
        allowed -= excess
    return Filled(cut=[Omission(SYSTEM_STATE, f"{NO_ROOM}: the current state")] if state.strip() else [])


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
