"""Jira's rich text, the Atlassian Document Format, as Markdown. A node of an unknown type keeps its text."""

from collections.abc import Mapping
from datetime import UTC, datetime
from textwrap import indent
from typing import Any

from pydantic import Field

from orchestrator.base.payloads import Payload
from orchestrator.text import markdown

_EMPHASIS = {"strong": "**", "em": "*", "strike": "~~"}
_LISTS = ("bulletList", "orderedList", "taskList", "decisionList")
#: Nodes whose children are a run of text, not blocks.
_RUNS = ("paragraph", "heading", "codeBlock", "taskItem", "decisionItem", "caption")


class _Node(Payload):
    type: str
    text: str = ""
    attrs: dict[str, Any] = Field(default_factory=dict)
    marks: tuple["_Node", ...] = ()
    content: tuple["_Node", ...] = ()

    def attribute(self, *names: str) -> str:
        """The first of these attributes that is set."""
        return next((str(self.attrs[name]) for name in names if self.attrs.get(name)), "")


def to_markdown(document: Mapping[str, Any]) -> str:
    return _render(_Node.checked(document, "The issue's description"))


def _render(node: _Node) -> str:
    match node.type:
        case "text":
            return _marked(node)
        case "hardBreak":
            return "\n"
        case "rule":
            return "---"
        case "heading":
            level = node.attrs.get("level")
            return "#" * (level if type(level) is int and 1 <= level <= 6 else 2) + " " + _inside(node)
        case "codeBlock":
            return markdown.fenced(_inside(node), node.attribute("language") or "text").rstrip()
        case "blockquote" | "panel":
            return indent(_inside(node), "> ", lambda line: True)
        case "table":
            return _table(node)
        case "date":
            return _date(node.attribute("timestamp"))
        case kind if kind in _LISTS:
            return "\n".join(_item(node, item, number) for number, item in enumerate(node.content, 1))
    label = node.attribute("text", "title", "url", "shortName", "alt")
    return "\n\n".join(filter(None, [label, _inside(node)]))


def _inside(node: _Node) -> str:
    separator = "" if node.type in _RUNS else "\n" if node.type == "listItem" else "\n\n"
    return separator.join(filter(None, map(_render, node.content)))


def _marked(node: _Node) -> str:
    marks = {mark.type: mark for mark in node.marks}
    words = node.text.strip()
    if not marks or not words:
        return node.text
    shown = markdown.code(words) if "code" in marks else words
    for name, sign in _EMPHASIS.items():
        shown = f"{sign}{shown}{sign}" if name in marks else shown
    if "link" in marks and marks["link"].attribute("href") != words:
        shown = f"[{shown}]({marks['link'].attribute('href')})"
    # Spaces stay outside the markers, or Markdown would not read them as emphasis.
    return node.text.replace(words, shown, 1)


def _item(parent: _Node, item: _Node, number: int) -> str:
    if item.type in _LISTS:
        return indent(_render(item), "  ")
    marker = f"{number}. " if parent.type == "orderedList" else "- "
    box = "" if parent.type != "taskList" else "[x] " if item.attribute("state") == "DONE" else "[ ] "
    return marker + box + indent(_inside(item), " " * len(marker)).lstrip()


def _table(table: _Node) -> str:
    rows = [
        [" ".join(_inside(cell).split()).replace("|", r"\|") for cell in row.content] for row in table.content
    ]
    if rows:
        rows.insert(1, ["---"] * len(rows[0]))
    drawn = "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
    # A cell of Markdown cannot hold a list, so the tasks follow the table.
    return "\n\n".join([drawn, *map(_render, _task_lists(table))])


def _task_lists(node: _Node) -> list[_Node]:
    return (
        [node] if node.type == "taskList" else [one for inner in node.content for one in _task_lists(inner)]
    )


def _date(milliseconds: str) -> str:
    if not milliseconds.isdecimal() or len(milliseconds) > 13:
        return milliseconds
    return datetime.fromtimestamp(int(milliseconds) // 1000, UTC).date().isoformat()
