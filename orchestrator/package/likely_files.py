"""The files segment: the likeliest in detail, and further ones a line each."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from orchestrator.index.model import Symbol
from orchestrator.package.material import CandidateFile, Omission
from orchestrator.package.segment import NO_ROOM, Filled
from orchestrator.text import markdown, tokens
from orchestrator.text.display import one_line

_HEADING = "\n## Likely files\n\nRanked from the spec's words: leads to check, not a verdict.\n\n"
_FURTHER = "Less likely:\n"
_NONE = "\n## Likely files\n\nNo indexed file matches the spec's words.\n"


def reference(candidate: CandidateFile) -> str:
    return f"{candidate.repo}:{candidate.path}"


def fill(candidates: Sequence[CandidateFile], several_repos: bool, room: int) -> Filled:
    """Naming a file matters more than describing it, so the likeliest get their names in first."""
    if not candidates:
        return Filled(_NONE if tokens.estimate(_NONE) <= room else "")
    names = [
        one_line(reference(candidate) if several_repos else candidate.path, 400) for candidate in candidates
    ]
    frame = _HEADING + markdown.fenced("".join(names)).partition("\n")[0] * 2 + "\n\n" + _FURTHER
    likely = [at for at, candidate in enumerate(candidates) if candidate.likely]
    further = [at for at, candidate in enumerate(candidates) if not candidate.likely]
    offers = [
        *((at, f"{names[at]} ({one_line(candidates[at].why, 160)})\n") for at in likely),
        *((at, line) for at in likely for line in _details(candidates[at])[:2]),
        *((at, names[at] + "\n") for at in further),
        *((at, line) for at in likely for line in _details(candidates[at])[2:]),
    ]
    spare = room - tokens.estimate(frame)
    while True:
        lines = _accept(offers, spare)
        text = _render(candidates, lines)
        # A signature that holds backticks needs a longer fence than was allowed for.
        if (excess := tokens.estimate(text) - room) <= 0 or not text:
            break
        spare -= excess
    cut = [
        Omission(reference(candidate), f"{NO_ROOM}: a candidate file")
        for at, candidate in enumerate(candidates)
        if at not in lines
    ]
    return Filled(text, [reference(candidates[at]) for at in sorted(lines)], cut)


def _details(candidate: CandidateFile) -> list[str]:
    """The lines below a file's name, most useful first."""
    lines = [f"  {symbol.start}: {one_line(_qualified(symbol), 120)}\n" for symbol in candidate.symbols]
    if candidate.tests:
        tests = [_test(*pair) for pair in zip_longest(candidate.tests, candidate.commands, fillvalue="")]
        lines[1:1] = tests[:1]
        lines += tests[1:]
    return lines


def _test(path: str, command: str) -> str:
    """A command that names its file says it all."""
    if command.endswith(f" {path}"):
        return f"  test: {command}\n"
    return f"  test: {one_line(path, 400)}" + (f", run by {command}\n" if command else "\n")


def _qualified(symbol: Symbol) -> str:
    """The signature with its owner's name in it: `def Cart.total(self)`."""
    *owners, name = symbol.name.split(".")
    if not owners or owners[-1] in symbol.signature.partition(name + "(")[0]:
        return symbol.signature
    return re.sub(
        rf"(?<![\w@]){re.escape(name)}(?!\w)", lambda _: f"{owners[-1]}.{name}", symbol.signature, count=1
    )


def _accept(offers: Sequence[tuple[int, str]], room: int) -> dict[int, list[str]]:
    lines: dict[int, list[str]] = {}
    for at, line in offers:
        room -= tokens.estimate(line)
        if room < 0:
            break
        lines.setdefault(at, []).append(line)
    return lines


def _render(candidates: Sequence[CandidateFile], lines: dict[int, list[str]]) -> str:
    if not lines:
        return ""
    parts = {True: "", False: ""}
    for at, own in sorted(lines.items()):
        parts[candidates[at].likely] += "".join(sorted(own, key=_position))
    return _HEADING + markdown.fenced(parts[True] + (_FURTHER + parts[False] if parts[False] else ""))


def _position(line: str) -> float:
    """A file's name, then its definitions in the order of their lines, then its tests."""
    if not line.startswith("  "):
        return 0
    label = line.partition(":")[0].strip()
    return int(label) if label.isdigit() else float("inf")
