"""The files that a ticket names: by path, as a module, or in a stack trace."""

import re
from collections import defaultdict
from functools import cache
from math import fsum, sqrt
from typing import NamedTuple

from orchestrator.search.files.paths import PathFinder, Place
from orchestrator.search.files.ticket import Ticket

_REFERENCE = re.compile(
    r"(?<![\w-])[\w-]++(?:(?:[./\\]|::)\.?[\w-]++){1,30}|(?<![\w.])\.[a-z]\w+|\b[A-Z][a-z]+file\b", re.ASCII
)
_FRAME_END = re.compile(r'", line \d|:\d| in \w|\(\d')
_INNERMOST_LAST = "most recent call last"


class Mentions(NamedTuple):
    """For each way of naming a file, from 0 to 1, how surely the ticket singles it out."""

    paths: dict[Place, float]
    modules: dict[Place, float]
    frames: dict[Place, float]
    in_title: set[Place]


def find(ticket: Ticket, finder: PathFinder) -> Mentions:
    named = cache(finder.named)
    paths: list[list[Place]] = []
    modules: list[list[Place]] = []
    frames: list[list[Place]] = []
    in_title: set[Place] = set()
    for reference in _REFERENCE.finditer(ticket.text):
        if not (found := named(reference[0])):
            continue
        if not found.as_file:
            modules.append(found.places)
        elif _FRAME_END.match(ticket.text, reference.end()):
            frames.append(found.places)
        else:
            paths.append(found.places)
            if reference.start() < len(ticket.title) and len(found.places) == 1:
                in_title.update(found.places)
    if _INNERMOST_LAST in ticket.text:
        frames.reverse()
    return Mentions(_shared(paths), _shared(modules), _innermost_first(frames), in_title)


def _shared(mentions: list[list[Place]]) -> dict[Place, float]:
    """The more files are named, the less it says about each."""
    credit: defaultdict[Place, float] = defaultdict(float)
    for places in mentions:
        for place in places:
            credit[place] = max(credit[place], 1 / len(places))
    crowd = sqrt(max(1.0, fsum(credit.values())))
    return {place: value / crowd for place, value in credit.items()}


def _innermost_first(frames: list[list[Place]]) -> dict[Place, float]:
    credit: dict[Place, float] = {}
    for depth, places in enumerate(dict.fromkeys(map(tuple, frames)), start=1):
        for place in places:
            credit.setdefault(place, 1 / sqrt(depth) / len(places))
    return credit
