"""Fit a stored map into fewer tokens."""

import re
from collections.abc import Iterator
from functools import cache

from orchestrator.base.patterns import regex
from orchestrator.text.tokens import estimate

COMMANDS = "## Commands"
NOTES = "## Notes"
LAYOUT = "## Layout"
WORKSPACES = "## Workspaces"
ENTRY_POINTS = "## Entry points"
TESTS = "## Tests"
#: In a line of the layout, the central names follow this.
NAMES = "Key names: "
_NAMED_FILES = regex(r" Includes [^ ]+(?:, [^ ]+)*\.$")
_BARE_NAMES = regex(r"- (?:Also )?(`[^`]*`(?:, `[^`]*`)*(?: and more)?)")
#: The file that a command was found in.
_FOUND_IN = regex(r"(?<=`) \([\w./-]*(?:\.\w+|file)\)(?=;|$)")
_CHILDREN, _MOST_NAMED = 6, 8

Sections = dict[str, list[str]]


def shrink(map_text: str, tokens: int) -> str:
    """The most useful part of a map within `tokens`: at least its commands, or else nothing."""
    if estimate(map_text) <= tokens:
        return map_text
    sections = _split(map_text)
    cost = cache(estimate)
    for _ in _cuts(sections):
        text = join(sections)
        if sum(map(cost, text.splitlines(keepends=True))) <= tokens:
            return text if "\n\n" in text else ""
    return ""


def lean(map_text: str) -> str:
    """Its introduction, commands and notes, a line for its main part, and the names of the other parts."""
    sections = _split(map_text)
    parts: list[list[str]] = []
    for line in sections.get(LAYOUT, []):
        if line.startswith("-"):
            parts.append([_NAMED_FILES.sub("", line.partition(f" {NAMES}")[0]).removesuffix(":")])
        elif parts and (child := re.match(r"  - (`[^`]*`)", line)):
            parts[-1].append(child[1])
    lines = [_with_children(line, children) for line, *children in parts]
    main = [line for line in lines[:1] if not _BARE_NAMES.fullmatch(line)]
    heads = [head[1] for line in lines[len(main) :] if (head := _BARE_NAMES.match(line))]
    names = re.findall("`[^`]*`", " ".join(heads))
    more = " and more" * (len(names) > _MOST_NAMED or any(head.endswith("more") for head in heads))
    sections[LAYOUT] = main + [names_line(", ".join(names[:_MOST_NAMED]) + more, bool(main))] * bool(names)
    if COMMANDS in sections:
        sections[COMMANDS] = [_FOUND_IN.sub("", line) for line in sections[COMMANDS]]
    title = next(iter(sections))
    return join({name: lines for name, lines in sections.items() if name in (title, COMMANDS, LAYOUT, NOTES)})


def _with_children(line: str, children: list[str]) -> str:
    """Add the first few `children` to `line`.

    The map lists only the main ones, so the rest are not counted.
    """
    verb = "Includes" if ": " in line else "includes"
    return f"{line} {verb} {', '.join(children[:_CHILDREN])}" if children else line


def names_line(listed: str, follows: bool) -> str:
    """The layout's last line, for folders that are only named. `_BARE_NAMES` reads it back."""
    return f"- Also {listed}" if follows else f"- {listed}"


def _split(map_text: str) -> Sections:
    title, *lines = map_text.split("\n")
    sections: Sections = {title: []}
    current = sections[title]
    for line in lines:
        if line.startswith("## "):
            current = sections.setdefault(line, [])
        elif line:
            current.append(line)
    return sections


def join(sections: Sections) -> str:
    """The first key is the title. Other sections without lines are left out."""
    title = next(iter(sections))
    blocks = []
    for heading, lines in sections.items():
        if lines:
            blocks += [heading, "\n".join(lines)]
        elif heading == title:
            blocks.append(heading)
    return "\n\n".join(blocks) + "\n"


def _cuts(sections: Sections) -> Iterator[None]:
    """Cut `sections` in place, the least useful part first, and pause after each cut."""
    layout = sections.get(LAYOUT, [])
    yield from _prune(layout, depth=2)
    for position in reversed(range(len(layout))):
        layout[position] = layout[position].partition(f" {NAMES}")[0].removesuffix(":")
        yield
    yield from _prune(layout, depth=0)
    title = next(iter(sections))
    for heading in (WORKSPACES, ENTRY_POINTS, LAYOUT, TESTS, title):
        lines = sections.get(heading, [])
        while lines:
            lines.pop()
            yield
    # Half of a note can say the opposite of the whole.
    sections.pop(NOTES, None)
    yield


def _prune(layout: list[str], depth: int) -> Iterator[None]:
    """Drop the lines nested deeper than `depth`: the deepest first, and of those the last."""

    def nesting(position: int) -> int:
        return layout[position].find("-") // 2

    while layout and nesting(last := max(reversed(range(len(layout))), key=nesting)) > depth:
        del layout[last]
        yield
