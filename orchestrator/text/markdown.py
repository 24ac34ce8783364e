"""The structure of Markdown: headings and list items, as CommonMark finds them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.base.patterns import regex
from orchestrator.text import fences, frontmatter
from orchestrator.text.display import slugify

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

#: Text from a web page or a word processor has no-break spaces after its list and heading marks.
_PASTED_SPACE = regex(r"^( *(?:[-*+]|\d+[.)]|#+))\xa0", re.MULTILINE)

#: What a backtick means nothing in, a code span, or backticks that open none.
_INLINE = regex(
    r"""(?sx) \\. | <!--.{0,5000}?--> | \]\([^()\n]*+\) | https?://[^\s<]++
    | <[A-Za-z/](?:[^<>"']|"[^"]{0,2000}+"|'[^']{0,2000}+')*+>
    | (?P<code>(`++).{1,5000}?(?<!`)\2(?!`)) | `+"""
)
#: One that starts within a line ends in its paragraph.
_COMMENT = regex(
    r"(?ms)^[ \t]*+<!--(?:(?!-->|<!--).)*+-->[ \t]*+(?:\n|\Z)|^[ \t]*+<!--(?:(?!-->).)*+-->"
    r"|[ \t]?(?<!\\)<!--(?:(?!-->|<!--|\n[ \t]*\n).)*+-->"
)


class Heading(NamedTuple):
    level: int
    title: str
    #: Its first and last line, counted from 1. They differ when it is underlined.
    start: int
    end: int


class Section(NamedTuple):
    """A heading and all below it, down to the next heading of the same or a higher level."""

    level: int
    title: str
    #: Unique in its document.
    slug: str
    start: int
    #: The first line after the heading.
    body: int
    end: int


class Item(NamedTuple):
    """A list item. `depth` is 0 at the top level, and `lead` is its first paragraph."""

    depth: int
    start: int
    end: int
    lead: str


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Link definitions are no part of the structure, and an unclosed one takes quadratic time.
    return MarkdownIt("commonmark").disable(["inline", "reference"])


def _blocks(text: str) -> "list[Token]":
    """Front matter is blanked out, so that line numbers stay true."""
    body = frontmatter.split(text)[1]
    blank = "\n" * text.count("\n", 0, len(text) - len(body))
    return _parser().parse(blank + _PASTED_SPACE.sub(r"\1 ", body))


def headings(text: str) -> list[Heading]:
    tokens = _blocks(text)
    return [
        Heading(int(token.tag[1]), tokens[at + 1].content, token.map[0] + 1, token.map[1])
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]


def sections(text: str, found: Sequence[Heading] | None = None) -> list[Section]:
    """The sections of Markdown, or of any text whose headings are given as `found`."""
    found = headings(text) if found is None else found
    ends = [text.rstrip("\n").count("\n") + 1] * len(found)
    unfinished: list[int] = []
    for at, heading in enumerate(found):
        while unfinished and found[unfinished[-1]].level >= heading.level:
            ends[unfinished.pop()] = heading.start - 1
        unfinished.append(at)
    result = []
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    for heading, end in zip(found, ends, strict=True):
        slug = base = slugify(re.sub(r"\]\([^()]*\)", "]", heading.title)) or "section"
        while slug in taken:
            repeats[base] += 1
            slug = f"{base}-{repeats[base]}"
        taken.add(slug)
        result.append(Section(heading.level, heading.title, slug, heading.start, heading.end + 1, end))
    return result


def list_items(text: str) -> list[Item]:
    tokens = _blocks(text)
    return [
        Item(
            token.level // 2,
            token.map[0] + 1,
            token.map[1],
            tokens[at + 2].content if tokens[at + 1].type == "paragraph_open" else "",
        )
        for at, token in enumerate(tokens)
        if token.type == "list_item_open" and token.map
    ]


def without_code(text: str) -> str:
    """`text` with NUL in place of each character of its code blocks, and SOH for those of its code spans."""
    lines = text.split("\n")
    for token in _parser().parse(text):
        if token.map and token.type in ("fence", "code_block", "inline"):
            own = "\n".join(lines[slice(*token.map)])
            if token.type == "inline":
                own = _INLINE.sub(lambda found: _hidden(found[0], "\1") if found["code"] else found[0], own)
            lines[slice(*token.map)] = (own if token.type == "inline" else _hidden(own, "\0")).split("\n")
    return "\n".join(lines)


def _hidden(text: str, mark: str) -> str:
    return re.sub(r"[^\n]", mark, text)


def without_comments(text: str) -> str:
    """`text` without its HTML comments. Those in code stay, and so does one that never ends."""
    if "<!--" not in text or "-->" not in text:
        return text
    kept, done = [], 0
    for found in _COMMENT.finditer(
        without_code(text), 0, text.find("\n", text.rfind("-->")) + 1 or len(text)
    ):
        before = text[done : found.start()]
        kept.append(before)
        # A comment between two empty lines takes one of them along.
        is_apart = found[0].endswith("\n") and text.endswith("\n\n", 0, found.start())
        done = found.end() + (is_apart and text.startswith("\n", found.end()))
    return "".join([*kept, text[done:]])


def line_range(text: str, start: int, end: int) -> str:
    """Lines `start` to `end` of `text`, counted from 1, without blank lines around them."""
    return "\n".join(text.split("\n")[start - 1 : end]).strip("\n")


def fenced(text: str, label: str = "text") -> str:
    """`text` in a code fence that it cannot close. Hosts expand no `@path` import inside one."""
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}{label}\n{text.strip(chr(10))}\n{fence}\n"


def code(text: str) -> str:
    """`text` as a code span that it cannot close."""
    text = re.sub(r"[\x00-\x1f\x7f]", "?", text)
    ticks = "`" * (1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def nested(text: str, level: int) -> str:
    """`text` as part of a larger document: its headings start at `level`, and it leaves no fence open."""
    lines = text.split("\n")
    depths = {
        at: len(heading[0])
        for at, (line, is_fenced) in enumerate(fences.with_fences(lines))
        if not is_fenced and (heading := re.match(r"#{1,6}(?= )", line))
    }
    shift = level - min(depths.values(), default=level)
    for at, depth in depths.items():
        lines[at] = "#" * min(6, depth + shift) + lines[at][depth:]
    return fences.closed("\n".join(lines)) + "\n"
