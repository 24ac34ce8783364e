"""The sections of any stored document: Markdown, reStructuredText or plain text."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from orchestrator.base.patterns import regex
from orchestrator.store import memory_paths
from orchestrator.text import frontmatter, markdown
from orchestrator.text.fences import with_fences
from orchestrator.text.markdown import Heading, Section

#: Keeps a passage out of search, as when it repeats text that is indexed elsewhere.
NOT_SEARCHED = "<!-- not searched -->"
#: A memory goes into a package whole or not at all, so longer text is cut into passages.
_PASSAGE_BYTES = 1500
#: An ingested document's name ends in `.md` even where it is not Markdown.
_NOT_MARKDOWN = regex(r"\.(rst|rest|txt|text)(\.md)?$", re.IGNORECASE)
_TOML_FRONT_MATTER = regex(r"\A\n*\+\+\+[ \t]*\n(?P<keys>(?:.*\n)*?)\+\+\+[ \t]*(?:\n|\Z)")
_RULE = regex(r"""([!-/:-@\[-`{-~])\1+[ \t]*""")


class PassageLines(NamedTuple):
    """Lines that are recalled together. They hold no heading."""

    slug: str
    #: The headings above it, outermost first.
    trail: tuple[Section, ...]
    start: int
    end: int
    text: str


class Structure:
    def __init__(self, path: str, text: str) -> None:
        self.is_markdown = not _NOT_MARKDOWN.search(path)
        if memory_paths.area(path) == memory_paths.PAGES:
            text = _blanked(text, frontmatter.split(text)[1])
        toml = _TOML_FRONT_MATTER.match(text)
        #: The document's own front matter, in YAML or TOML.
        self.front_matter, body = (toml["keys"], text[toml.end() :]) if toml else frontmatter.split(text)
        text = _blanked(text, body)
        self._lines = text.rstrip().split("\n")
        # Text that was copied from a web page has no-break spaces, also after a heading's `#`.
        text = text.replace("\u00a0", " ")
        found = markdown.headings(text) if self.is_markdown else list(_underlined_headings(self._lines))
        self.headed = markdown.sections(text, found)

    def passages(self) -> Iterator[PassageLines]:
        """All the text, in order. A section's first passage has its slug, and the next `slug.2`.

        The text before the first heading has the slug `top`.
        """
        starts = [section.start for section in self.headed] + [len(self._lines) + 1]
        top = "top.1" if any(section.slug == "top" for section in self.headed) else "top"
        yield from self._cut(top, (), 1, starts[0] - 1)
        trail: tuple[Section, ...] = ()
        for section, following in zip(self.headed, starts[1:], strict=True):
            trail = (*(above for above in trail if above.level < section.level), section)
            yield from self._cut(section.slug, trail, section.body, following - 1)

    def _cut(self, slug: str, trail: tuple[Section, ...], start: int, end: int) -> Iterator[PassageLines]:
        filled = [number for number in range(start, end + 1) if self._lines[number - 1].strip()]
        if not filled:
            return
        cuts = [filled[0] + at for at in _cuts(self._lines[filled[0] - 1 : filled[-1]], self.is_markdown)]
        for count, (first, following) in enumerate(pairwise([*cuts, filled[-1] + 1]), 1):
            words = "\n".join(self._lines[first - 1 : following - 1]).rstrip()
            name = slug if count == 1 else f"{slug}.{count}"
            yield PassageLines(name, trail, first, first + words.count("\n"), words)


def sections(path: str, text: str) -> list[Section]:
    """All that `#section=` can name in the file at `path`. A passage without a heading has level 0."""
    outline = Structure(path, text)
    headed = {section.slug for section in outline.headed}
    rest = [
        Section(0, "", passage.slug, passage.start, passage.start, passage.end)
        for passage in outline.passages()
        if passage.slug not in headed
    ]
    return sorted([*outline.headed, *rest], key=lambda section: section.start)


def section_texts(path: str, text: str) -> dict[str, str]:
    """By slug."""
    lines, texts = text.split("\n"), dict[str, str]()
    for section in sections(path, text):
        texts.setdefault(section.slug, "\n".join(lines[section.start - 1 : section.end]).strip("\n"))
    return texts


def _blanked(text: str, rest: str) -> str:
    """`rest`, a suffix of `text`, padded with blank lines so that it keeps its line numbers."""
    return "\n" * text.count("\n", 0, len(text) - len(rest)) + rest


def _underlined_headings(lines: list[str]) -> Iterator[Heading]:
    """As in reStructuredText: each new style of underline, with or without an overline, is one level down."""
    levels: dict[tuple[str, bool], int] = {}
    last_end = 0
    for number, (title, below) in enumerate(pairwise(lines), 1):
        title, below = title.rstrip(), below.rstrip()
        if not (title and _RULE.fullmatch(below)) or _RULE.fullmatch(title):
            continue
        above = lines[number - 2].rstrip() if number - 1 > last_end else ""
        is_overlined = above == below
        stands_alone = not title[0].isspace() and (not above or above.startswith(".. _"))
        if (is_overlined or stands_alone) and len(below) >= min(len(title.strip()), 4):
            level = levels.setdefault((below[0], is_overlined), len(levels) + 1)
            last_end = number + 1
            yield Heading(level, _without_roles(title.strip()), number - is_overlined, last_end)


def _without_roles(title: str) -> str:
    return re.sub(r":[\w:]{1,30}:`~?", "`", title)


def _cuts(lines: list[str], has_fences: bool) -> list[int]:
    """The line index at which each passage starts: between paragraphs, or within a very long one."""
    cuts, size = [0], 0
    remaining = sum(len(line.encode()) + 1 for line in lines)
    for at, (line, is_fenced) in enumerate(with_fences(lines) if has_fences else ((x, False) for x in lines)):
        starts_paragraph = at > 0 and not lines[at - 1].strip() and not line[:1].isspace() and not is_fenced
        wanted = _PASSAGE_BYTES * 2 // 3 if starts_paragraph else _PASSAGE_BYTES * 2
        if line.strip() and size >= wanted and remaining >= _PASSAGE_BYTES // 3:
            cuts.append(at)
            size = 0
        size += len(line.encode()) + 1
        remaining -= len(line.encode()) + 1
    return cuts
