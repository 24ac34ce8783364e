"""What stands around definitions in a file: comments, decorators and leading keywords."""

import re
from bisect import bisect_left

from orchestrator.base.patterns import regex
from orchestrator.index.syntax import Span, Syntax
from orchestrator.text.display import one_line

_DOC_WIDTH = 120
_OPENING = regex(r"""(?:@(?:module|type)?doc\s+)?(?:~[sS]|[rRuU])?(?P<quotes>"{3}|'{3}|["'])""")
_MARKS = regex(r"^\s*(?:/\*+[!<]?|\*+(?!\*?\w)|//[/!]*|#+|--+(?:\[=*\[)?|=begin)|\*+/\s*$|\]=*\]\s*$")
_TAGS = regex(r"</?(?:summary|p|para|remarks)>|[@\\](?:brief|file(?:overview)?)\b")
_DIRECTIVE = regex(
    r"[!@<]|-\*-|\+build|go:|eslint|prettier-|tslint|jshint|biome-|istanbul |shellcheck |rubocop:|nolint"
    r"|frozen_string_literal|(?:en)?coding[:=]|typed:|vim?:|MARK:|(?:end)?region\b|TODO|FIXME|global "
    r"|(?:pyright|mypy|ruff|pylint|flake8|type|fmt):|noqa|import [\"']|\w+(?:\(\))? ?:$"
)
#: These start a section on parameters, results or the like, so the summary has ended.
_SECTION = regex(r"[@:\\](?:param|returns?|throws|deprecated|see|example)\b|(?:Args|Returns|Raises):$")
_LICENCE = regex(r"(?i)copyright|\blicen[sc]ed\b|\blicen[sc]e\b|spdx-|\(c\)|©")

_LONGEST_TEXT = 4000
#: Space that holds no blank line. Some grammars count the line end as part of a comment.
_GAP = regex(rb"[ \t]*(?:(?<!\n)\n[ \t]*)?")


def first_line(comment: str) -> str:
    """The first line with words in it, without comment marks, quotes or directives to tools."""
    opening = _OPENING.match(comment)
    body = comment[opening.end() :].removesuffix(opening["quotes"]) if opening else comment
    for raw in body[:2000].split("\n"):
        line = (raw if opening else _TAGS.sub("", _MARKS.sub("", raw))).strip()
        if _SECTION.match(line):
            break
        if any(map(str.isalpha, line)) and not _DIRECTIVE.match(line):
            line = line.lstrip("# ")
            return line if len(line) <= _DOC_WIDTH and line.isprintable() else one_line(line, _DOC_WIDTH)
    return ""


def _is_licence(comment: str) -> bool:
    return bool(_LICENCE.search(comment, 0, 1000))


def text_of(source: bytes, start: int, end: int) -> str:
    return source[start : end if end - start < _LONGEST_TEXT else start + _LONGEST_TEXT].decode(
        "utf-8", "replace"
    )


class Margins:
    def __init__(self, source: bytes, syntax: Syntax) -> None:
        self._source = source
        self._comments = sorted(set(syntax.comments))
        attributes = set(syntax.attributes)
        self._comment_before = self._by_follower(self._comments)
        self._attribute_before = self._by_follower(sorted(attributes))
        unwanted = self._comments + syntax.directives
        self._cuts = sorted([*((*s, False) for s in unwanted), *((*s, True) for s in attributes)])
        self._cut_starts = [cut[0] for cut in self._cuts]
        self._used: set[Span] = set()

    def _by_follower(self, spans: list[Span]) -> dict[int, Span]:
        """The spans, keyed by the offset of the text that directly follows each."""
        gaps = ((_GAP.match(self._source, span[1]), span) for span in spans if span[0] < span[1])
        return {gap.end(): span for gap, span in gaps if gap}

    def _left_of(self, position: int) -> bytes:
        """What precedes `position` on its line, without the indentation."""
        return self._source[position - 80 if position > 80 else 0 : position].rpartition(b"\n")[2].lstrip()

    def with_keywords(self, start: int) -> int:
        """Grammars leave words such as `export const` outside a definition."""
        left = self._left_of(start)
        return start - len(left) if left and left.replace(b" ", b"").isalpha() else start

    def with_attributes(self, start: int) -> int:
        while start in self._attribute_before:
            start = self._attribute_before[start][0]
        return start

    def bare(self, start: int, end: int, named_at: int) -> str:
        """The text of a range without its comments, and without the attributes before `named_at`."""
        text = ""
        first = bisect_left(self._cut_starts, start)
        for cut_start, cut_end, is_attribute in self._cuts[first : bisect_left(self._cut_starts, end, first)]:
            if cut_start < named_at or not is_attribute:
                text += text_of(self._source, start, cut_start)
                start = max(start, cut_end)
        return text + text_of(self._source, start, end)

    def doc_above(self, position: int) -> str:
        """The first line of the comment that ends directly above `position`."""
        start = position
        while (span := self._comment_before.get(start)) and not self._left_of(span[0]):
            self._used.add(span)
            start = span[0]
            if self._stands_alone(span):
                break
        if start == position:
            return ""
        comment = text_of(self._source, start, self._comment_before[position][1])
        return "" if start < 20 and _is_licence(comment) else first_line(comment)

    def file_doc(self) -> str:
        """The first line of the first opening comment that is not a licence.

        Call this after all calls of `doc_above`, so that a definition's comment is not taken for the file's.
        """
        blocks: list[Span] = []
        for span in self._comments:
            gap = self._source[blocks[-1][1] if blocks else 0 : span[0]].strip()
            if span in self._used or (gap and gap != b"<?php" and not re.fullmatch(rb"#!.*", gap)):
                break
            if blocks and span[0] in self._comment_before and not self._stands_alone(span):
                blocks[-1] = (blocks[-1][0], span[1])
            else:
                blocks.append(span)
        texts = (text_of(self._source, *block) for block in blocks)
        return next(filter(None, (first_line(t) for t in texts if not _is_licence(t))), "")

    def _stands_alone(self, comment: Span) -> bool:
        """A block comment or an Elixir `@doc` does not continue the comment above it."""
        return self._source.startswith((b"/*", b"@"), comment[0])
