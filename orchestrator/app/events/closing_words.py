"""What a merged request or a commit says about demands: which it closes, and with what findings."""

import re
from dataclasses import replace
from typing import NamedTuple

from orchestrator import limits
from orchestrator.demands import findings
from orchestrator.demands.findings import Finding
from orchestrator.errors import BadInput
from orchestrator.forges.event_model import Work
from orchestrator.text import decoding, markdown
from orchestrator.text.fences import without_fences

_NAME = "the request or commit message"

_KEYWORD = (
    r"(?<!not )(?<!n't )(?<!n’t )(?<!partly )(?<!partially )(?<![\w/-])"
    r"(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)"
    r"[*_]{0,2}(?::[*_]{0,2} *| +)(?:issues? +)?"
)
_KEY = r"[a-z][a-z0-9_]{0,50}-\d{1,18}"
_TARGET = (
    r"[\[<*]{0,2}(?:"
    r"(?P<url>https?://[^\s<>()]{1,300}?)(?:/-)?/(?:issues|work_items)/(?P<url_number>\d{1,18})"
    r"|(?P<path>[\w./-]{0,200})#(?P<number>\d{1,18})"
    rf"|(?:https?://[^\s<>()]{{1,300}}?/browse/)?(?P<key>{_KEY})"
    r")(?![\w-]|\.\d)(?:\]\([^\s()]{0,500}\)|[\]>*]{0,2})"
)
_FIRST = re.compile(_KEYWORD + _TARGET, re.IGNORECASE)
_NEXT = re.compile(r"(?:,? +and +|, *| +& +| +)" + _TARGET, re.IGNORECASE)
#: Templates hold examples in comments, and bots quote other projects' release notes.
_NOT_ITS_OWN_WORDS = re.compile(
    r"<!--.*?(?:-->|\Z)|<blockquote>.*?(?:</blockquote>|\Z)"
    r"|`[^`\n]*`|^ *>[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_MERGE_SUBJECT = re.compile(r"Merge (?:pull request #\d+ from [^/\s]+/|branch ')(?P<branch>[^\s']+)")
_REVERT_SUBJECT = re.compile(r'^Revert ".*', re.MULTILINE)
_REVERT_BRANCH = re.compile(r"revert-")

_TITLE = r"(?:key )?(?P<kind>finding|lesson)s?(?: learn(?:ed|t))?"
_SECTION = re.compile(rf"\W*{_TITLE}\W*", re.IGNORECASE)
#: `Findings:` or `**Findings**` above a list. Git drops the `#` lines of a message typed in an editor.
_LABELLED_LIST = re.compile(
    rf"^[*_]{{0,2}}{_TITLE}[*_:]{{1,3}} *\n+"
    # An item, an indented line, or the rest of a sentence that was wrapped.
    r"(?P<items>(?:(?:[-*+] |\d+[.)] |[ \t]|(?-i:[a-z])).*+\n*+)++)",
    re.IGNORECASE | re.MULTILINE,
)
#: What forges and tools append to a description, and so to its last section.
_FOOTER = re.compile(
    r"^(?:(?:[\w-]+-[Bb]y: |See merge request |[^\w\n]*Generated with \[).*|-{9})$", re.MULTILINE
)


class Named(NamedTuple):
    """A demand as a message names it."""

    #: A number, or a key such as `PROJ-7`.
    id: str
    #: For an issue of another repository: its name, path or URL.
    repository: str = ""

    def __str__(self) -> str:
        return f"{self.repository}#{self.id}" if self.id.isdecimal() else self.id


def closed_by(work: Work, branch_pattern: str) -> list[Named]:
    """The demands that follow a closing keyword, and the one in the branch's name."""
    message = _REVERT_SUBJECT.sub("", _message(work))
    words = _NOT_ITS_OWN_WORDS.sub("\n", without_fences(message))
    named = [name for first in _FIRST.finditer(words) for name in _listed(words, first)[0]]

    subject = _MERGE_SUBJECT.match(message)
    branch = work.branch or (subject["branch"] if subject else "")
    found = None if _REVERT_BRANCH.match(branch) else re.search(branch_pattern, branch[:255])
    if found and found["id"]:
        named.append(Named(found["id"]))
    distinct = list(dict.fromkeys(named))
    _check_count(len(distinct), limits.NAMED_DEMANDS, "demands to close")
    return distinct


def findings_of(work: Work) -> list[Finding]:
    """What is under a Findings or Lessons heading, or else in a list with such a label."""
    message = _message(work)
    if not re.search("finding|lesson", message, re.IGNORECASE):
        return []
    found: list[Finding] = []
    for body, kind in _findings_sections(message) or _labelled_lists(message):
        lines = [line for line in _FOOTER.sub("", body).split("\n") if not _only_closes(line)]
        pieces = findings.parse("\n".join(["## Findings", *lines]), _NAME)
        found += [replace(piece, kind=kind) for piece in pieces]
    return found


def _findings_sections(message: str) -> list[tuple[str, str]]:
    """The text of each, and the kind of memory that it holds. One inside another is a part of that one."""
    found: list[tuple[markdown.Section, str]] = []
    for section in markdown.sections(message):
        heading = _SECTION.fullmatch(section.title[:100])
        if heading and not (found and section.start <= found[-1][0].end):
            found.append((section, heading["kind"].lower()))
    _check_count(len(found), limits.FINDINGS_SECTIONS, "sections of findings")
    return [
        (_raised(markdown.line_range(message, section.body, section.end), section.level), kind)
        for section, kind in found
    ]


def _labelled_lists(message: str) -> list[tuple[str, str]]:
    """Like `_findings_sections`, for a message that has none."""
    quoted = [found.span() for found in _NOT_ITS_OWN_WORDS.finditer(message)]
    lists = list(_LABELLED_LIST.finditer(message))
    _check_count(len(lists), limits.FINDINGS_SECTIONS, "sections of findings")
    return [
        (found["items"], found["kind"].lower())
        for found in lists
        if not any(start <= found.start() < end for start, end in quoted)
    ]


def _check_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise BadInput(
            f"There are {count} {things} in {_NAME}, and the limit is {limit}. "
            "Use `index update` and `demand close` for this merge."
        )


def _message(work: Work) -> str:
    # Twice a spec's limit: a title comes before the longest description that a forge allows.
    return decoding.clean(work.message, _NAME.capitalize(), 2 * limits.SPEC_BYTES)


def _listed(words: str, first: re.Match[str]) -> tuple[list[Named], int]:
    """The demands of a list such as `Closes #1, #2 and #3`, and where it ends."""
    named, end = [], 0
    found: re.Match[str] | None = first
    while found:
        named.append(
            Named(found["key"] or found["number"] or found["url_number"], found["path"] or found["url"] or "")
        )
        end = found.end()
        found = _NEXT.match(words, end)
    return named, end


def _only_closes(line: str) -> bool:
    line = line.strip(" -*.")
    first = _FIRST.match(line)
    return first is not None and _listed(line, first)[1] == len(line)


def _raised(body: str, level: int) -> str:
    """Each heading directly below a section of this level becomes a `##`, which starts a finding."""
    lines = body.split("\n")
    for heading in markdown.headings(body):
        if heading.level == level + 1 and heading.start == heading.end:
            lines[heading.start - 1] = f"## {heading.title}"
    return "\n".join(lines)
