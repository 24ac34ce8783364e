"""Which demands a merged request or a commit closes."""

import re
from typing import NamedTuple

from orchestrator import limits
from orchestrator.errors import BadInput
from orchestrator.forges.event_model import Work
from orchestrator.text import decoding
from orchestrator.text.fences import without_fences

NAME = "the request or commit message"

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
    message = _REVERT_SUBJECT.sub("", message_of(work))
    words = own_words(message)
    named = [name for first in _FIRST.finditer(words) for name in _listed(words, first)[0]]

    subject = _MERGE_SUBJECT.match(message)
    branch = work.branch or (subject["branch"] if subject else "")
    found = None if _REVERT_BRANCH.match(branch) else re.search(branch_pattern, branch[:255])
    if found and found["id"]:
        named.append(Named(found["id"]))
    distinct = list(dict.fromkeys(named))
    check_count(len(distinct), limits.NAMED_DEMANDS, "demands to close")
    return distinct


def own_words(message: str) -> str:
    """`message` with its code, quotations and comments masked. Every line and position stays."""
    return _NOT_ITS_OWN_WORDS.sub(lambda found: re.sub(".", "\0", found[0]), without_fences(message))


def check_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise BadInput(
            f"There are {count} {things} in {NAME}, and the limit is {limit}. "
            "Use `index update` and `demand close` for this merge."
        )


def message_of(work: Work) -> str:
    # Twice a spec's limit: a title comes before the longest description that a forge allows.
    return decoding.clean(work.message, NAME.capitalize(), 2 * limits.SPEC_BYTES)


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


def only_closes(line: str) -> bool:
    line = line.strip(" -*.")
    first = _FIRST.match(line)
    return first is not None and _listed(line, first)[1] == len(line)
