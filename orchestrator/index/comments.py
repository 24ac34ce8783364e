"""The line of a comment or docstring that says what something is for."""

import re

from orchestrator.text.display import one_line

_WIDTH = 120
_OPENING = re.compile(r"""(?:@(?:module|type)?doc\s+)?(?:~[sS]|[rRuU])?(?P<quotes>"{3}|'{3}|["'])""")
_MARKS = re.compile(r"^\s*(?:/\*+[!<]?|\*+(?!\*?\w)|//[/!]*|#+|--+(?:\[=*\[)?|=begin)|\*+/\s*$|\]=*\]\s*$")
_TAGS = re.compile(r"</?(?:summary|p|para|remarks)>|[@\\](?:brief|file(?:overview)?)\b")
_DIRECTIVE = re.compile(
    r"[!@<]|-\*-|\+build|go:|eslint|prettier-|tslint|jshint|biome-|istanbul |shellcheck |rubocop:|nolint"
    r"|frozen_string_literal|(?:en)?coding[:=]|typed:|vim?:|MARK:|(?:end)?region\b|TODO|FIXME|global "
    r"|(?:pyright|mypy|ruff|pylint|flake8|type|fmt):|noqa|import [\"']|\w+(?:\(\))? ?:$"
)
#: These start a section on parameters, results or the like, so the summary has ended.
_SECTION = re.compile(r"[@:\\](?:param|returns?|throws|deprecated|see|example)\b|(?:Args|Returns|Raises):$")
_LICENCE = re.compile(r"(?i)copyright|\blicen[sc]ed\b|\blicen[sc]e\b|spdx-|\(c\)|©")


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
            return line if len(line) <= _WIDTH and line.isprintable() else one_line(line, _WIDTH)
    return ""


def is_licence(comment: str) -> bool:
    return bool(_LICENCE.search(comment, 0, 1000))
