"""Cut an answer down to a size, and say what was cut."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic_core import to_json

#: Ids, paths and references are shorter than this, so they stay usable.
_SHORTEST_TEXT = 400
_CUTS_NAMED = 25
_STEP = 0.85


class _Caps(NamedTuple):
    characters: int
    items: int


def fitted(answer: dict[str, Any], most_bytes: int, how_to_get_more: str) -> dict[str, Any]:
    """`answer` if its JSON fits. Otherwise its longest texts are truncated, and then its longest lists."""
    if len(to_json(answer)) <= most_bytes:
        return answer
    for caps in _tightening(most_bytes):
        cuts: list[str] = []
        shorter = {key: _cut(value, key, caps, cuts) for key, value in answer.items()}
        others = f", and {len(cuts) - _CUTS_NAMED} more cuts" if len(cuts) > _CUTS_NAMED else ""
        shorter["more"] = f"Cut to fit: {'; '.join(cuts[:_CUTS_NAMED])}{others}. {how_to_get_more}"
        if len(to_json(shorter)) <= most_bytes:
            break
    return shorter


def _tightening(most_bytes: int) -> Iterator[_Caps]:
    # No list of more items than this can fit, and to walk all of a long one at each step would be slow.
    characters, items = most_bytes, most_bytes // 16
    while characters > _SHORTEST_TEXT:
        characters = max(_SHORTEST_TEXT, int(characters * _STEP))
        yield _Caps(characters, items)
    while items:
        items = int(items * _STEP)
        yield _Caps(characters, items)


def _cut(value: Any, place: str, caps: _Caps, cuts: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _cut(inner, f"{place}.{key}", caps, cuts) for key, inner in value.items()}
    if isinstance(value, list):
        if len(value) > caps.items:
            cuts.append(f"{place} has {caps.items} of {len(value)} items")
        return [_cut(inner, f"{place}[{at}]", caps, cuts) for at, inner in enumerate(value[: caps.items])]
    if not isinstance(value, str) or len(value) <= caps.characters:
        return value
    end = value.rfind("\n", 0, caps.characters) + 1
    if end < caps.characters // 2:
        cuts.append(f"{place} has {caps.characters} of {len(value)} characters")
        return value[: caps.characters]
    kept, lines = value.count("\n", 0, end), value.rstrip("\n").count("\n") + 1
    cuts.append(f"{place} has {kept} of {lines} lines")
    return value[:end]
