"""The review comments that recur, as items of an order."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from orchestrator.api.events import review_comments
from orchestrator.api.events.review_comments import Comment
from orchestrator.demands.order_file import Group, Item
from orchestrator.index.classify import may_quote
from orchestrator.search import recurring
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import markdown
from orchestrator.text.display import one_line, plural
from orchestrator.text.redaction import redact

#: What `curate open --source` calls them.
SOURCE = "reviews"
#: Only a repository's strongest groups, judged ones included, are worth a curator's run. A weaker one is
#: offered once it has grown, or if most of it is newer than all that was judged.
_MOST_GROUPS = 40
_MOST_QUOTED, _QUOTE, _MOST_FILES = 5, 280, 5
#: The cosine at which a group says what a judged one said.
_AS_JUDGED = 0.6


class Recurring(NamedTuple):
    group: Group
    #: The most typical first.
    comments: list[Comment]

    @property
    def ref(self) -> str:
        first = min(self.comments, key=lambda one: (one.request, one.date, one.id))
        return f"{SOURCE}/{self.group.repo}/{first.id}"

    def item(self) -> Item:
        by_request: dict[int, Comment] = {}
        for one in self.comments:
            by_request.setdefault(one.request, one)
        quoted = list(by_request.values())[:_MOST_QUOTED]
        dates = sorted(one.date[:10] for one in self.comments if one.date)
        facts = [
            f"{plural(len(self.comments), 'review comment')} on {len(by_request)} requests of "
            f"{markdown.code(self.group.repo)}",
            *([markdown.code(one_line(f"{dates[0]} to {dates[-1]}", 30))] if dates else ()),
        ]
        files = Counter(one.path for one in self.comments if one.path)
        listed = [f"{one_line(path, 200)} ({times})" for path, times in files.most_common(_MOST_FILES)]
        listed += [f"and {len(files) - _MOST_FILES} more"] if len(files) > _MOST_FILES else []
        return Item(
            ref=self.ref,
            kind="comments",
            hash="",
            text="\n".join(map(quotation, quoted)),
            reason="recurring",
            actions=("reject",),
            facts=tuple(facts),
            quotes={"On the files": redact(", ".join(listed))} if files else {},
            group=self.group.changed(links=tuple(one.url for one in quoted if one.url)),
        )


def quotation(comment: Comment) -> str:
    return redact(f"{one_line(comment.url, 300)}\n  {one_line(redact(comment.text), _QUOTE)}")


def waiting(snapshot: Snapshot, repos: Iterable[str], judged: Sequence[Group]) -> list[Recurring]:
    """The groups that are none of `judged`. The repositories take turns, each with its strongest first."""
    found = [
        (rank, one)
        for repo in repos
        for rank, one in enumerate(islice(_waiting_in(snapshot, repo, judged), _MOST_GROUPS))
    ]
    return [one for _, one in sorted(found, key=lambda pair: pair[0])]


def _waiting_in(snapshot: Snapshot, repo: str, judged: Sequence[Group]) -> Iterable[Recurring]:
    comments = review_comments.load(snapshot, repo)
    # The repository's `exclude` may have grown since they were stored.
    settings = snapshot.config.repo(repo)
    comments = [one for one in comments if not one.path or may_quote(one.path, settings, is_document=True)]
    said = [recurring.Said(one.request, one.text) for one in comments]
    weights, seen = (
        recurring.Weights(said),
        {one for group in judged if group.repo == repo for one in group.comments},
    )
    newest = max((one.request for one in comments if one.id in seen), default=None)
    for rank, places in enumerate(recurring.groups(said, weights)):
        own = [comments[at] for at in places]
        is_new = newest is not None and 2 * sum(one.request > newest for one in own) > len(own)
        if rank < _MOST_GROUPS or is_new:
            terms = recurring.key_terms([weights.topics[at] for at in places], weights)
            group = Group(repo=repo, comments=tuple(one.id for one in own), terms=terms)
            if not any(is_same(group, one) for one in judged):
                yield Recurring(group, own)


def is_same(one: Group, other: Group) -> bool:
    """Groups gain and lose comments as the history grows."""
    shared = len(set(one.comments).intersection(other.comments))
    is_overlapping = 2 * shared >= min(len(one.comments), len(other.comments)) > 0
    return one.repo == other.repo and (
        is_overlapping or recurring.cosine(one.terms, other.terms) >= _AS_JUDGED
    )
