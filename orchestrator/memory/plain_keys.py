"""A fast parser for the front matter that commands write. YAML is half the cost of reading a memory."""

import re

_WORDS = r"\w(?:[\w./@#+=-]++|:(?=\w)| (?=[\w@]))*+"
_VALUE = rf"(?:{_WORDS}|'{_WORDS}')"
_KEY = re.compile(rf"([a-z_]{{1,40}}):(?: ({_VALUE})\n|\n((?:- {_VALUE}\n)+))")


def read(source: str) -> dict[str, str | list[str]] | None:
    """What YAML would give for lines of plain words and lists of them, or None for anything else."""
    keys: dict[str, str | list[str]] = {}
    position = 0
    while found := _KEY.match(source, position):
        key, value, items = found.groups()
        if key in keys:
            return None
        keys[key] = value.strip("'") if value else [item[2:].strip("'") for item in items.split("\n")[:-1]]
        position = found.end()
    return keys if position == len(source) else None
