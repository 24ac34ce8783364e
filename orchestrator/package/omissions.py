"""The last segment: what was left out, and how to open it, in bounded space."""

from collections.abc import Sequence

from orchestrator.package.material import Omission
from orchestrator.package.segment import Filled
from orchestrator.text import markdown, tokens
from orchestrator.text.display import one_line

_HEADING = "\n## Left out\n\nOpen any of these with `orchestrator show REF`.\n\n"


def summary(count: int) -> str:
    """The shortest form of the segment. The budget always has room for it."""
    return f"\n{count} more left out: `orchestrator meter` lists them.\n"


def fill(omitted: Sequence[Omission], unlisted: int, room: int) -> Filled:
    """As many of `omitted` as fit, then a count of the rest and of `unlisted` others."""
    lines = [f"{one_line(omission.ref, 300)}: {omission.reason}\n" for omission in omitted]

    def render(count: int) -> str:
        rest = len(lines) - count + unlisted
        listed = _HEADING + markdown.fenced("".join(lines[:count])) if count else ""
        return listed + (summary(rest) if rest else "")

    spare, count = room - tokens.estimate(_HEADING), 0
    while count < len(lines) and (spare := spare - tokens.estimate(lines[count])) >= 0:
        count += 1
    while count and tokens.estimate(render(count)) > room:
        count -= 1
    return Filled(render(count))
