"""What members said on merged requests: a curator's material, which nothing else quotes."""

import codecs
import hashlib
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from orchestrator.api.events import event_records
from orchestrator.api.events.event_actions import Action
from orchestrator.api.records.commit_log import read_log
from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.models import Model
from orchestrator.demands import order_file
from orchestrator.forges.event_model import Remark, Work
from orchestrator.index.classify import may_quote
from orchestrator.rules.rule_file import Rule, load_rules, parse_rule
from orchestrator.search import recurring
from orchestrator.store.config import Repo
from orchestrator.store.knowledge import KnowledgeStore
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text import decoding, fences, markdown
from orchestrator.text.display import plural
from orchestrator.text.redaction import credential_families, redact, without_credentials

log = logging.getLogger(__name__)

#: How much is kept of a comment, of a request, and of a repository, whose newest requests stay.
_COMMENT_BYTES, _REQUEST_BYTES, _REPO_BYTES = 800, 40_000, 10 * limits.MIB
#: So that a file stays below the size at which `verify` reports it.
_REQUESTS_PER_FILE = 25
#: Without an API, the comments on a request wait here until it is merged.
_OPEN = "open.jsonl"
_SHARD = re.compile(r"[0-9]{8,}\.jsonl")
#: Much more than is kept, so that redaction sees the whole of whatever starts in the kept part.
_READ_CHARACTERS = 20_000


class Comment(Model):
    request: int
    #: It stays when the comment is edited.
    id: str
    date: str = ""
    url: str = ""
    path: str = ""
    text: str
    #: The rule that was in force when it was written, and that it says again.
    repeats: str = ""

    @property
    def line(self) -> str:
        return f"{self.as_json(defaults=False)}\n"

    @property
    def taken_back(self) -> "Comment":
        return self.changed(text="")


class Repeat(NamedTuple):
    rule: str
    date: str
    url: str


@dataclass(frozen=True)
class Heard:
    """Comments on one request. One with no text takes back the stored comment that has its id."""

    request: int
    comments: tuple[Comment, ...]
    is_merged: bool
    #: Whether these are all that it has.
    is_whole: bool
    #: Those of whose authors the forge did not say whether they are members. They stay if they are stored.
    doubtful: tuple[Comment, ...] = ()


def folder_of(repo: str) -> str:
    return f"{event_records.folder_of(repo)}/reviews"


def keeper(snapshot: Snapshot, names: Iterable[str]) -> str:
    """Which of a source's names has its comments. None has, and none are kept, until it is harvested."""
    return next((name for name in names if snapshot.oid(folder_of(name))), "")


def load(snapshot: Snapshot, repo: str) -> list[Comment]:
    """By request and then by time."""
    return [one for path in _shards(snapshot, repo) for one in _read(snapshot, path)]


def repeats(snapshot: Snapshot) -> list[Repeat]:
    """Each comment that said again what a rule says, if that rule still exists."""
    paths = (path for repo in sorted(snapshot.config.repos) for path in _shards(snapshot, repo))
    found = (one for path in paths for one in _read(snapshot, path, b'"repeats"'))
    return [
        Repeat(one.repeats, one.date, one.url) for one in found if one.repeats and snapshot.oid(one.repeats)
    ]


def is_reviewers(remark: Remark, request: Work) -> bool:
    """Whether it is by a person other than the request's author."""
    by, author = remark.author, request.author
    is_own = by.id == author.id if by.id and author.id else by.name.casefold() == author.name.casefold() != ""
    return by.membership != "bot" and not is_own


def comment_of(remark: Remark, request: Work, repos: Iterable[Repo]) -> Comment:
    """Its text is empty if it is noise, or on a file that may not be quoted."""
    url, path = (redact(one.encode(errors="replace").decode()) for one in (remark.url, remark.path))
    is_quotable = not path or any(may_quote(remark.path, repo, is_document=True) for repo in repos)
    text = _own_words(remark.text) if is_quotable else ""
    # The address before the fragment changes with the repository's name.
    name = f"{request.number} {remark.time} {path} {url.partition('#')[2] or text}"
    comment = Comment(
        request=request.number,
        id=hashlib.sha256(name.encode()).hexdigest()[:10],
        date=remark.time,
        url=without_credentials(url) if re.fullmatch(r"https?://\S+", url) else "",
        path=path,
        text=text,
    )
    is_kept = recurring.topic(text) and not credential_families(comment.line)
    return comment if is_kept else comment.taken_back


def _own_words(body: str) -> str:
    """Without what it quotes, which anyone may have written."""
    given = body[:_READ_CHARACTERS].encode(errors="replace").decode().replace("\0", "")
    text = markdown.without_comments(redact(decoding.clean(given, "A comment", 4 * _READ_CHARACTERS)))
    lines = fences.with_fences(text.split("\n"))
    own = redact("\n".join(line for line, is_code in lines if is_code or not line.lstrip().startswith(">")))
    return own.strip().encode()[:_COMMENT_BYTES].decode(errors="ignore").rstrip()


def rounds(remarks: Iterable[Remark]) -> int:
    """How many versions of a request were reviewed. A conversation names no version, and counts as one."""
    versions = {one.commit for one in remarks}
    return len(versions - {""} or versions)


class RulesInForce:
    """Tells which rule a comment repeats. That does not depend on other comments, nor on when it is read."""

    def __init__(self, snapshot: Snapshot, store: KnowledgeStore) -> None:
        self._snapshot, self._store = snapshot, store
        self._log = cache(
            lambda path: read_log(store.branch, snapshot.commit, [path], 1000, with_paths=False)
        )

    def counted(self, comment: Comment, repos: Sequence[str]) -> Comment:
        if not comment.text or comment.id in self._sources:
            return comment
        for path in self._wordings.repeated_by(comment.text):
            then = self._as_of(path, comment.date)
            is_in_scope = then and any(then.applies_to(repo, comment.path or None) for repo in repos)
            if then and is_in_scope and self._wordings_of([then]).repeated_by(comment.text):
                return comment.changed(repeats=path)
        return comment

    def _as_of(self, path: str, date: str) -> Rule | None:
        """A long guide gains its lines one by one, often because of the comments that asked for them."""
        entry = next((one for one in self._log(path) if one.date <= date), None)
        data = self._store.snapshot(entry.commit).read(path) if entry else None
        with suppress(BadInput):
            return parse_rule(path, data) if data else None
        return None

    @cached_property
    def _judged(self) -> list[order_file.JudgedGroup]:
        return [group for receipt in order_file.receipts(self._snapshot) for group in receipt.reviews]

    @cached_property
    def _sources(self) -> set[str]:
        """The comments that rules were made from."""
        return {one for group in self._judged if group.rules for one in group.comments}

    @cached_property
    def _wordings(self) -> recurring.Wordings:
        return self._wordings_of(load_rules(self._snapshot))

    def _wordings_of(self, rules: Iterable[Rule]) -> recurring.Wordings:
        wordings = recurring.Wordings()
        for rule in rules:
            wordings.add(rule.path, rule.text, [one.terms for one in self._judged if rule.path in one.rules])
        return wordings


def store(draft: Draft, repo: str, heard: Sequence[Heard]) -> Iterator[Action]:
    folder = folder_of(repo)
    before, files = draft.oid(folder), dict[str, list[Comment]]()
    if not before or repo not in draft.config.repos:
        # It was removed while the forge was being asked.
        return

    def take(name: str, request: int) -> list[Comment]:
        stored = files[name] if name in files else _read(draft, f"{folder}/{name}")
        files[name] = [one for one in stored if one.request != request]
        return [one for one in stored if one.request == request]

    for one in heard:
        shard = f"{one.request // _REQUESTS_PER_FILE * _REQUESTS_PER_FILE:08}.jsonl"
        merged, waiting = take(shard, one.request), take(_OPEN, one.request)
        files[shard if one.is_merged or merged else _OPEN] += _updated([*merged, *waiting], one)
    for name, comments in files.items():
        # What waits on a request that is never merged is pushed out by later comments.
        lines = (
            _fitting(comments[::-1], limits.FILE_IN_GIT_BYTES // 4)[::-1]
            if name == _OPEN
            else sorted(comments, key=lambda one: one.request)
        )
        if lines:
            draft.put(f"{folder}/{name}", "".join(one.line for one in lines))
        elif draft.read(f"{folder}/{name}") is not None:
            draft.delete(f"{folder}/{name}")
    if draft.oid(folder) != before:
        _drop_oldest(draft, repo)
    if draft.oid(folder) != before:
        requests = plural(len({one.request for one in heard}), "request")
        draft.describe(f"Keep the review comments of {requests} of {repo}")
        yield Action("updated", repo, f"Kept the review comments of {requests} for a curator.")


def _updated(stored: Sequence[Comment], heard: Heard) -> list[Comment]:
    counted: Mapping[tuple[str, str], Comment] = {(one.id, one.text): one for one in stored if one.repeats}
    given = {one.id for one in heard.comments}
    doubtful = {(one.id, one.text) for one in heard.doubtful}
    kept = [
        one for one in stored if (one.id, one.text) in doubtful or not (heard.is_whole or one.id in given)
    ]
    kept += {counted.get((one.id, one.text), one) for one in heard.comments if one.text}
    kept.sort(key=lambda one: (one.date, one.id, one.text))
    return _fitting(kept, _REQUEST_BYTES)


def _fitting(comments: Sequence[Comment], room: int) -> list[Comment]:
    return [one for one in comments if (room := room - len(one.line.encode())) >= 0]


def _drop_oldest(draft: Draft, repo: str) -> None:
    size = 0
    for path in reversed(_shards(draft, repo)):
        if (size := size + len(draft.read(path) or b"")) > _REPO_BYTES:
            draft.delete(path)


def _shards(snapshot: Snapshot, repo: str) -> list[str]:
    return [f"{folder_of(repo)}/{name}" for name in snapshot.names(folder_of(repo)) if _SHARD.fullmatch(name)]


def _read(snapshot: Snapshot, path: str, having: bytes = b"") -> list[Comment]:
    data = (snapshot.read(path) or b"").removeprefix(codecs.BOM_UTF8)
    lines = [line for line in data.splitlines() if line.strip() and having in line]
    found: list[Comment] = []
    for line in lines:
        with suppress(ValueError):
            found.append(Comment.from_json(line))
    if len(found) < len(lines):
        log.warning(f"Passed over {plural(len(lines) - len(found), 'malformed line')} of {path}.")
    return found
