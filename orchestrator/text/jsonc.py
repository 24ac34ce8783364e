"""JSON with comments and trailing commas, edited in place so that all else keeps its bytes."""

import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

from orchestrator.base.patterns import regex

#: The keys and list positions that lead to a value.
Route = tuple[str | int, ...]

_GAP = regex(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_DECODER = json.JSONDecoder()


class Node(NamedTuple):
    value: Any
    start: int
    end: int
    members: tuple["Member", ...] = ()


class Member(NamedTuple):
    """An entry of an object or of a list."""

    key: str | int
    start: int
    node: Node
    #: Where the comma after it is.
    comma: int | None


@lru_cache(maxsize=1)
def parse(text: str) -> Node:
    """Raises `json.JSONDecodeError`. The result is shared, and must not be changed."""
    node = _node(text, _skip(text, 0))
    if (end := _skip(text, node.end)) < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return node


def is_blank(text: str) -> bool:
    return _skip(text, 0) == len(text)


def source(text: str, route: Route) -> str:
    node = _at(text, route)
    return text[node.start : node.end]


def replace_source(text: str, route: Route, new: str) -> str:
    node = _at(text, route)
    return text[: node.start] + new + text[node.end :]


def replace(text: str, route: Route, value: object) -> str:
    return replace_source(text, route, _written(text, value, _margin(text, _at(text, route).start)))


def add(text: str, route: Route, key: str | None, value: object) -> str:
    """Add `value` as the last member of the object at `route` or, with no `key`, of the list."""
    node = _at(text, route)
    last = node.members[-1] if node.members else None
    # After the comments that follow the last member.
    at = len(text[: node.end - 1].rstrip(" \t\r\n"))
    label = "" if key is None else f"{json.dumps(key, ensure_ascii=False)}: "
    if last and "\n" not in text[node.start : node.end]:
        new = f" {label}{json.dumps(value, ensure_ascii=False)}"
    else:
        outer, newline = _margin(text, node.start), line_end(text)
        has_own_line = last and "\n" in text[node.start : last.start]
        margin = _margin(text, last.start) if last and has_own_line else outer + _step(text)
        new = f"{newline}{margin}{label}{_written(text, value, margin)}"
        if not last and "\n" not in text[at : node.end]:
            new += newline + outer
    if last and last.comma is None:
        return f"{text[: last.node.end]},{text[last.node.end : at]}{new}{text[at:]}"
    return text[:at] + new + "," * bool(last) + text[at:]


def delete(text: str, route: Route) -> str:
    """Undoes `add`. A comment beside the member stays."""
    members = _at(text, route[:-1]).members
    place = max(n for n, member in enumerate(members) if member.key == route[-1])
    gone = members[place]
    before, after = text[: gone.start], text[gone.node.end :]
    if gone.comma is not None:
        after = text[gone.node.end : gone.comma] + text[gone.comma + 1 :]
    elif place and (comma := members[place - 1].comma) is not None:
        before = before[:comma] + before[comma + 1 :]
    trimmed = before.rstrip(" \t\r\n")
    # The line break before it must stay if what follows would otherwise join a comment.
    is_needed = "//" in trimmed.rpartition("\n")[2] and "\n" in before[len(trimmed) :]
    return (before if is_needed and not re.match(r"[ \t]*\r?\n", after) else trimmed) + after


def line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _node(text: str, start: int) -> Node:
    closing = {"{": "}", "[": "]"}.get(text[start : start + 1])
    if closing is None:
        value, end = _DECODER.raw_decode(text, start)
        return Node(value, start, end)
    members: list[Member] = []
    at = _skip(text, start + 1)
    while not text.startswith(closing, at):
        if members and members[-1].comma is None:
            raise json.JSONDecodeError(f"Expecting ',' or '{closing}'", text, at)
        key, begins = (len(members), at) if closing == "]" else _key(text, at)
        node = _node(text, begins)
        after = _skip(text, node.end)
        has_comma = text.startswith(",", after)
        members.append(Member(key, at, node, after if has_comma else None))
        at = _skip(text, after + has_comma)
    value = {m.key: m.node.value for m in members} if closing == "}" else [m.node.value for m in members]
    return Node(value, start, at + 1, tuple(members))


def _key(text: str, start: int) -> tuple[str | int, int]:
    """The key, and where its value begins."""
    if not text.startswith('"', start):
        raise json.JSONDecodeError("Expecting a name in double quotes", text, start)
    key, end = _DECODER.raw_decode(text, start)
    if not text.startswith(":", colon := _skip(text, end)):
        raise json.JSONDecodeError("Expecting ':'", text, colon)
    return key, _skip(text, colon + 1)


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _at(text: str, route: Route) -> Node:
    node = parse(text)
    for key in route:
        # Of two equal keys, the last counts.
        node = next(member.node for member in reversed(node.members) if member.key == key)
    return node


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _step(text: str) -> str:
    indented = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return indented[1] if indented else "  "


def _written(text: str, value: object, margin: str) -> str:
    return json.dumps(value, indent=_step(text), ensure_ascii=False).replace("\n", line_end(text) + margin)
