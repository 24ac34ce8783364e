"""The files that a ticket names: by path, as a module, or in a stack trace."""

import re
from collections import defaultdict
from functools import cache, partial
from math import fsum, sqrt
from typing import NamedTuple

from orchestrator.base.patterns import regex
from orchestrator.index.imports import ModulePaths, Place, segments_of
from orchestrator.search.files.ticket import Ticket

_REFERENCE = regex(
    r"(?<![\w-])[\w-]++(?:(?:[./\\]|::)\.?[\w-]++){1,30}|(?<![\w.])\.[a-z]\w+|\b[A-Z][a-z]+file\b", re.ASCII
)
_FRAME_END = regex(r'", line \d|:\d| in \w|\(\d')
_LINE = regex(r'(?:", line |:|#L|\()(\d{1,7})')
_URL = regex(r"\b[a-z]{2,10}://[^\s<>\"')\]]++|\bwww\.[^\s<>\"')\]]++")
#: How forges link to a file of a repository.
_FILE_LINK = regex(r"/(?:blob|blame|raw|src|tree)/|^https://raw\.")
_INNERMOST_LAST = "most recent call last"


class Mentions(NamedTuple):
    """The files that a ticket names, by the way it names them. Each has a confidence from 0 to 1."""

    paths: dict[Place, float]
    modules: dict[Place, float]
    frames: dict[Place, float]
    in_title: set[Place]
    #: The line numbers that it gives after a file's name.
    lines: dict[Place, set[int]]


class MatchingFiles(NamedTuple):
    #: The files that fit equally well.
    places: list[Place]
    #: Whether it was written as a file, with its ending, and not as a module.
    as_file: bool


def mentions_in(ticket: Ticket, known: ModulePaths) -> Mentions:
    named = cache(partial(files_named, known))
    paths: list[list[Place]] = []
    modules: list[list[Place]] = []
    frames: list[list[Place]] = []
    in_title: set[Place] = set()
    lines: dict[Place, set[int]] = {}
    for reference in _REFERENCE.finditer(_without_pages(ticket.text)):
        if not (found := named(reference[0])):
            continue
        if found.as_file and (line := _LINE.match(ticket.text, reference.end())):
            for place in found.places:
                lines.setdefault(place, set()).add(int(line[1]))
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
    return Mentions(_shared(paths), _shared(modules), _innermost_first(frames), in_title, lines)


def _without_pages(text: str) -> str:
    """With spaces in place of each URL, unless it links to a repository's file or is a stack frame."""

    def kept(url: re.Match[str]) -> str:
        path = url[0].partition("://")[2].partition("/")[2]
        is_file = url[0].startswith("file:") or _FILE_LINK.search(url[0]) or _FRAME_END.search(path)
        return url[0] if is_file else " " * len(url[0])

    return _URL.sub(kept, text)


def files_named(known: ModulePaths, written: str) -> MatchingFiles | None:
    """The files that a ticket means by a path or a dotted name."""
    parts = segments_of(written)
    for end, depth, fitting in known.fits(parts):
        files = [
            place
            for place, segments, ending in fitting
            if ending == list(parts[end : end + len(ending)])
            and (ending or (segments[-1] == place[1].rpartition("/")[2].lstrip(".")))
            # `numpy/core/base.py` is not this project's `shop/base.py`.
            and (depth > 1 or end == 1 or len(segments) == 1)
        ]
        if files:
            whole = [place for place in files if place[1] == written]
            return MatchingFiles(whole or files, as_file=True)
        if depth > 1:
            return MatchingFiles([spelling.place for spelling in fitting], as_file=False)
    return None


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
