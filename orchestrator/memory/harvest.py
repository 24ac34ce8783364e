"""Proposals from what people marked in commit messages and in the notes of closed demands."""

import logging
import posixpath
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from orchestrator.base import clock
from orchestrator.base.code_refs import Anchor, CodeRef
from orchestrator.base.errors import BadInput
from orchestrator.demands import demand_folder
from orchestrator.demands.demand_folder import Demand
from orchestrator.documents.links import Citation
from orchestrator.index.classify import may_quote, role_of
from orchestrator.index.languages import language_of
from orchestrator.index.source import Source, storable
from orchestrator.memory import anchors
from orchestrator.memory.memory_file import Memory, id_of
from orchestrator.store.snapshot import Snapshot
from orchestrator.text.redaction import redact
from orchestrator.text.terms import VAGUE, terms

log = logging.getLogger(__name__)

Marker = Literal["revert", "decision", "lesson", "recurred"]

#: A proposal takes whole paragraphs, and then whole sentences, up to this many characters.
_LONGEST = 700
_FEWEST_WORDS_OF_REASON = 3

_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE

#: A cheap prefilter, so that most messages skip the patterns below.
_ANY_MARKER = re.compile("revert|lesson|decision|decided|agreed")
#: A notice of a breaking change is for a release's users, so it is matched only to be left out.
_KEY = r"lessons?(?:[ -]learn(?:ed|t))? | decision | breaking[ -]changes?"
_ANY_KEY = rf"\**(?:{_KEY} | \w+(?:-\w+)*-(?:by|id|on|to) | refs | fixes | closes):"
_TRAILER = re.compile(
    rf"""^[ *-]{{0,4}} (?P<key>{_KEY}) (?:\*\*)?:(?:\*\*)? [ \t]*\n?[ \t]*
        # It runs on to a blank line, the next item of a list or the next trailer.
        (?P<value>(?!{_ANY_KEY})\S.* (?:\n(?![ \t]*$ | [*-][ ] | {_ANY_KEY}).*)*)""",
    _FLAGS,
)
_DECIDED = re.compile(
    r"""\b(?:we | I | it[ ]was | it[ ]has[ ]been) (?:'ve|[ ]have)? \s+ (?:decided|agreed) \s+
        (?:to|that|not|against|on)\b | \A\#+[ ]Decision$""",
    _FLAGS,
)
_HEDGE = re.compile(r"(?:\b(?:not|no|non|never|without|would|could|might|if) | n't)\b", _FLAGS)

_REVERT_SUBJECT = re.compile(r"(?:^|[:\]-][ ]) (?:partially[ ]|partly[ ])? revert(?:s|ed)?\b", _FLAGS)
#: A revert that a squash merge lists among its commits. It undid only a commit of the same branch.
_SQUASHED_REVERT = re.compile(r"^\*[ ]revert\b", _FLAGS)
_REVERTED = re.compile(r"\bThis reverts (?:commit )?([0-9a-f]{7,64})\b")
_COMMITS = r"(?:[ ]commits?)?:? (?:(?:[\s,*-]|and\b)* (?:[0-9a-f]{7,64}\b | \[?[\w./-]{0,80}\#\d+\]?))+"
_WHAT_IS_REVERTED = re.compile(
    rf"""\b(?:this[ ](?:\w+[ ])?reverts | regression[ ]in) {_COMMITS}
        (?:,\s+reversing\s+changes\s+made\s+to\s+\w+)? (?:\.|(?=\n\n)|\s*\Z)""",
    _FLAGS,
)
_GIVES_CAUSE = re.compile(
    r"\b(?:because | due[ ]to | since | as[ ]it | to[ ](?:fix|avoid|prevent) | broke | breaks | caused?)\b.*",
    _FLAGS,
)
#: Words that a revert has whether or not it gives a reason.
_NO_REASON = re.compile(
    rf"""\b(?:this[ ])?(?:\w+ly[ ])?reverts {_COMMITS} | \bRevert(?:ed)?[ ]"[^"]*" | (?<!\S)\S*[/\#]\S+
        | \b[0-9a-f]{{7,64}}\b | ^\#+[ ].* | \badd(?:s|ed)\s[^.]{{0,30}}\btests?\b[^.]*
        | ^[*-][ ]revert.* | ^reason[ ]for[ ]revert(?:ing)?: | <insert[ ][^>]*>""",
    _FLAGS,
)
#: Credits, signatures and references.
_BOILERPLATE = re.compile(
    r"""^(?:(?:thanks?\b | conflicts:).*(?:\n.+)* | \w+(?:-\w+)*-(?:by|id|on|to|url):.*
        | original[ ]change's[ ]description:(?:\n>.*)* | release[ ]notes:.*(?:\n[*-][ ].*)*
        | \W{0,4}(?:generated|made|created)[ ](?:with|by)[ ](?:\[.*|\S+(?:[ ]\S+)?)
        | \[[^\]\n]+\]:[ ]\S+ | -{3,} | \(cherry[ ]picked[ ].* | backport[ ]of[ ].*
        | (?:fix(?:es|ed)?|closes?|refs?|see|resolves?):?[ ]\S*[#/]\d+[.,]?)[ \t]*$""",
    _FLAGS,
)
#: A paragraph of nothing but trailers. A key of one word is more often prose, as in "Problem: it hangs".
_ONLY_TRAILERS = re.compile(
    r"""(?:(?![\w-]*(?:reason|because|why))
        (?:[a-z]\w*(?:-\w+)+ | bugs? | cc | changelog | closes | fixes | issues? | jira | link | pr | refs?
          | related | resolves | reviewers? | see | task | tbr | test(?:s|ed)? | ticket
          | differential[ ]revision | pull[ ]request(?:[ ]resolved)? | reviewed[ ]by | test[ ]plan)
        [:=].*+ (?:\n[ \t].*+)*+ \n?)++""",
    _FLAGS,
)
_BREAKING_SECTION = re.compile(r"^\#+[ ]\W*breaking[ -]changes?\b.*(?:\n(?!\#).*)*", _FLAGS)
_COMMENT = re.compile(r"<!--(?:(?!<!--).){0,2000}?-->", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


class Marked(NamedTuple):
    marker: Marker
    #: What to remember, in the source's own words.
    text: str
    #: The lines that hold the marker, exactly.
    quote: str
    #: Whether the marker is a phrase in prose, and not a trailer or a convention.
    in_prose: bool = False


def _trailers(words: str) -> Iterator[Marked]:
    for found in _TRAILER.finditer(words):
        key, value = found["key"].lower(), _shortened(_unwrapped(found["value"]))
        if value.lower().strip(". ") in ("none", "n/a", "no", "tbd", "todo", "-"):
            continue
        if not key.startswith("breaking"):
            yield Marked("decision" if key == "decision" else "lesson", value, found[0])


def in_commit(message: str) -> list[Marked]:
    """Each trailer, and at most one more proposal for what the rest of the message marks."""
    if not _ANY_MARKER.search(message.lower()):
        return []
    subject, _, body = message.strip().partition("\n")
    body = _BREAKING_SECTION.sub("", body)
    found = list(_trailers(message))
    if _REVERT_SUBJECT.search(subject) or (_REVERTED.search(body) and not _SQUASHED_REVERT.search(body)):
        rest = _revert(subject, body, message)
    else:
        rest = None if found else _decided(subject, _paragraphs(_TRAILER.sub("", body)))
    return [*found, rest] if rest else found


def _revert(subject: str, body: str, message: str) -> Marked | None:
    if _SQUASHED_REVERT.search(body):
        # The subjects of the other squashed commits are no reason either.
        body = re.sub(r"(?<=\n\n)\* .*(?=\n\n|\Z)", "", f"\n{body}")
    paragraphs = _paragraphs(_WHAT_IS_REVERTED.sub("", _TRAILER.sub("", body)))
    reason = _NO_REASON.sub("", "\n".join(paragraphs))
    cause = _GIVES_CAUSE.search(re.sub(r'".*"', "", subject))
    # In scripts without spaces, each character counts as a word.
    words = re.findall(r"[\u2e80-\ud7ff]|[^\W\d]{2,}", f"{cause[0] if cause else ''} {reason}".lower())
    if len(words) < _FEWEST_WORDS_OF_REASON or VAGUE.issuperset(terms(" ".join(words))):
        return None
    return Marked("revert", _proposal(subject, paragraphs), message.strip())


def _decided(subject: str, paragraphs: list[str]) -> Marked | None:
    for at, paragraph in enumerate(paragraphs):
        found = _DECIDED.search(paragraph)
        if not found or _HEDGE.search(_SENTENCE_END.split(paragraph[: found.start()])[-1]):
            continue
        # After a heading or a short label, the content is in the next paragraph.
        taken = paragraphs[at : at + 2] if len(paragraph.split()) < 8 else [paragraph]
        if len(" ".join(taken).split()) < 8:
            taken = [*paragraphs[:at][:1], *taken]
        return Marked("decision", _proposal(subject, taken), paragraph, in_prose=True)
    return None


def _paragraphs(body: str) -> list[str]:
    parts = (part.strip() for part in re.split(r"\n[ \t]*\n", _BOILERPLATE.sub("", _COMMENT.sub("", body))))
    return [part for part in parts if re.search(r"\w", part) and not _ONLY_TRAILERS.fullmatch(part)]


def _proposal(subject: str, paragraphs: list[str]) -> str:
    kept: list[str] = []
    for paragraph in map(_unwrapped, paragraphs):
        if sum(map(len, kept)) > _LONGEST // 5 and sum(map(len, kept)) + len(paragraph) > _LONGEST:
            break
        kept.append(_shortened(paragraph))
    return "\n\n".join([_shortened(subject), *kept])


def _unwrapped(paragraph: str) -> str:
    """Join hard-wrapped lines, except in lists and code."""
    return (
        paragraph
        if "```" in paragraph
        else re.sub(r"[ \t]*\n(?!\s*(?:[*-]|\d+\.) )\s*", " ", paragraph).strip()
    )


def _shortened(words: str) -> str:
    if len(words) <= _LONGEST:
        return words
    ends = [end.start() for end in _SENTENCE_END.finditer(words, 0, _LONGEST)]
    return words[: ends[-1]] if ends else f"{words[:_LONGEST]}…"


#: Each anchor can make a memory stale, so a sweeping change is tied to a few of its files.
MOST_ANCHORS = 5
_LONGEST_QUOTE = 4000


class Candidate(NamedTuple):
    marker: Marker
    memory: Memory


def _candidate(marked: Marked, origins: Sequence[Citation], date: str, files: Sequence[Anchor]) -> Candidate:
    """`origins` are the commits or demands that said it. They are its sources and its evidence."""
    memory = Memory(
        id=id_of(marked.text),
        text=marked.text,
        kind="decision" if marked.marker == "decision" else "lesson",
        status="proposed",
        date=date,
        sources=tuple(dict.fromkeys(origin.target for origin in origins)),
        quote=marked.quote[:_LONGEST_QUOTE],
        evidence=tuple(origin.stored() for origin in origins),
        anchors=tuple(files[:MOST_ANCHORS]),
    )
    return Candidate(marked.marker, memory)


_MOST_COMMITS = 100_000
_TEN_YEARS = 3653 * 24 * 3600
_READ_CHARACTERS = 20_000
_CI = (".github/", ".circleci/", ".gitlab-ci", ".travis")
_ROLES = ("source", "config", "test", "docs")


class Message(NamedTuple):
    commit: str
    time: int
    text: str


def messages(source: Source, tip: str) -> list[Message]:
    """The messages of the ten years up to `tip`, newest first. Older ones describe outdated code."""
    bounds = (f"--max-count={_MOST_COMMITS}", f"--max-age={max(0, source.commit(tip).time - _TEN_YEARS)}")
    shape = ("--date-order", "--encoding=UTF-8", "--no-commit-header", "--format=%x00%H %ct%n%B")
    listed = source.git("rev-list", *bounds, *shape, tip)
    found = []
    for entry in listed.decode(errors="replace").replace("\r\n", "\n").split("\0")[1:]:
        header, _, message = entry.partition("\n")
        commit, _, time = header.partition(" ")
        found.append(Message(commit, int(time or 0), unicodedata.normalize("NFC", message)))
    return found


def candidates(name: str, source: Source, tip: str, history: list[Message]) -> Iterator[Candidate]:
    tree = source.tree(tip)
    undone: list[str] = []
    for commit, time, message in history:
        # Skip a reverted commit. If it was itself a revert, the commit that it reverted counts again.
        if commit.startswith(tuple(undone)):
            continue
        undone += _REVERTED.findall(message)
        if not in_commit(message[:_READ_CHARACTERS]):
            continue
        changed = source.changed_paths(commit) or []
        remaining = [path for path in changed if path in tree and tree[path].is_file]
        files = _involved(name, remaining, message)
        is_about_code = any(role_of(file.path) == "source" for file in files)
        date = clock.stamp(datetime.fromtimestamp(min(time, int(clock.now().timestamp())), UTC))
        for marked in in_commit(redact(message)[:_READ_CHARACTERS]):
            # A phrase in prose is weak evidence, so it counts only if the commit changed source that still
            # exists.
            if marked.in_prose and not is_about_code:
                continue
            if marked.marker == "revert" and _has_passed(source, commit, changed, remaining):
                continue
            yield _candidate(marked, [Citation("commit", f"{name}@{commit}")], date, files)


def _has_passed(source: Source, commit: str, changed: list[str], remaining: list[str]) -> bool:
    """Whether a revert is irrelevant: its remaining files are all CI files, or were all deleted later."""
    if remaining:
        return all(path.startswith(_CI) for path in remaining)
    return not source.tree(commit).keys().isdisjoint(changed)


def _involved(name: str, paths: Collection[str], message: str) -> list[Anchor]:
    """Anchors for the paths of the first of `_ROLES` that occurs.

    Files in a known language come first, then files that the message names.
    """
    plain = [path for path, stored in zip(paths, storable(paths), strict=True) if path == stored]
    roles = {path: role_of(path) for path in plain if may_quote(path) and "#" not in path}
    best = next((role for role in _ROLES if role in roles.values()), None)
    words = message.lower()

    def remoteness(path: str) -> tuple[bool, bool]:
        return language_of(path) is None, posixpath.basename(path).partition(".")[0].lower() not in words

    found: list[Anchor] = []
    for path in sorted((path for path, role in roles.items() if role == best), key=remoteness):
        with suppress(BadInput):
            found += anchors.parse([f"{name}:{path}"])
    return found


_FEWEST_DEMANDS = 2
#: A lesson cites at most this many demands, the newest.
_MOST_CITED = 20


def noted(snapshot: Snapshot, demand: Demand) -> Iterator[Candidate]:
    """The trailers in a demand's spec and saved progress."""
    try:
        notes = (
            f"{demand_folder.read_spec(snapshot, demand)}\n\n{demand_folder.read_progress(snapshot, demand)}"
        )
    except BadInput as problem:
        log.warning(f"Passed over the notes of {demand.id}: {problem}")
        return
    for marked in _trailers(notes):
        yield _candidate(marked, [Citation("demand", demand.id)], demand.closed_at, _files(demand))


def recurred(findings: Sequence[Memory], closed: Mapping[str, Demand]) -> Candidate | None:
    """A lesson that supersedes twin findings, if several closed demands reported them."""
    reporters = {source for finding in findings for source in finding.sources if source in closed}
    if len(reporters) < _FEWEST_DEMANDS:
        return None
    demands = sorted((closed[name] for name in reporters), key=lambda one: (one.closed_at, one.id))
    most_reported = max(findings, key=lambda finding: len(finding.sources))
    quote = "\n\n".join(finding.text for finding in findings)
    marked = Marked("recurred", f"This keeps coming up: {most_reported.text}", quote)
    own = [anchor._replace(hashes=()) for finding in findings for anchor in finding.about]
    shared = [file for file in _files(demands[0]) if all(file.target in one.files for one in demands)]
    cited = [Citation("demand", demand.id) for demand in demands[-_MOST_CITED:]]
    marker, memory = _candidate(marked, cited, demands[-1].closed_at, list(dict.fromkeys(own or shared)))
    return Candidate(marker, memory.changed(supersedes=tuple(sorted(finding.id for finding in findings))))


def _files(demand: Demand) -> list[Anchor]:
    return [Anchor(*CodeRef.of_file(file)) for file in demand.files if "#" not in file]
