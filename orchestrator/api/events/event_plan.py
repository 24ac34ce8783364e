"""Batch events into one commit. Slow lookups come before the write, so that retrying a lost race is cheap."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

from orchestrator.api.events import closing_words, landed_branches, landing, matching, review_comments
from orchestrator.api.events.event_actions import Action, follow_issue, had_label, ignored, take_out_of_queue
from orchestrator.api.events.forge_lookups import TO_ASK, Lookups, by_member, requests_in
from orchestrator.api.events.review_comments import Heard
from orchestrator.api.index import UpdateWithDocuments, prepare_update, write_updates
from orchestrator.api.workspace import Workspace
from orchestrator.base.errors import BadInput, OrchestratorError
from orchestrator.demands import demand_folder, ids
from orchestrator.demands.demand_folder import Demand
from orchestrator.forges.event_model import (
    Discussion,
    Event,
    Ignored,
    Issue,
    Merge,
    Remark,
    Work,
    has_label,
)
from orchestrator.index.reader import RepoIndex
from orchestrator.index.source import Source
from orchestrator.index.target import Target
from orchestrator.memory import usage
from orchestrator.memory.lookup import StoredMemories
from orchestrator.memory.memory_file import Memory
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text.display import plural

log = logging.getLogger(__name__)

_Step = Callable[[Draft], Iterable[Action]]


class EventPlan:
    def __init__(
        self,
        workspace: Workspace,
        api_of: matching.ApiOf,
        source: str | os.PathLike[str] | None = None,
        *,
        polled: Sequence[str] | None = None,
        keeper: str = "",
    ) -> None:
        """`source` is a checkout to take objects from.

        `polled` is given if the events come from an API's lists: the names of its repository, if it has one.
        An event that cannot be applied then does not stop the others. A harvest gives `keeper`, the name
        under which review comments are stored.
        """
        self._workspace = workspace
        self._api_of = api_of
        self._source = source
        self._polled = polled
        self._keeper = keeper
        self._updates: dict[str, UpdateWithDocuments] = {}
        self._lookups: dict[str, Lookups] = {}
        self._targets: dict[str, Target] = {}
        self._steps: list[_Step] = []
        self._ignored: list[Action] = []
        #: What is said of a discussion that changes nothing.
        self._no_lesson: list[Action] = []
        #: The numbers of the labelled issues that were added, whose demands `snapshot` may lack.
        self._issues: set[str] = set()
        #: The demands of the issues that were applied.
        self._followed: set[str] = set()
        #: By repository, the comments on its requests.
        self.heard: dict[str, list[Heard]] = {}
        #: By commit, the demands with no ticket whose branches it lands.
        self._landed: dict[str, list[str]] = {}

    @cached_property
    def snapshot(self) -> Snapshot:
        return self._workspace.read()

    @property
    def doubts(self) -> list[OrchestratorError]:
        return next((lookups.doubts for lookups in self._lookups.values()), [])

    def _names_of(self, urls: Sequence[str]) -> Sequence[str]:
        return self._polled or matching.repositories(self.snapshot.config, urls, self._api_of)

    def _lookups_of(self, name: str) -> Lookups:
        if name not in self._lookups:
            api = self._api_of(self.snapshot.config.repo(name))
            self._lookups[name] = Lookups(api, is_polling=self._polled is not None)
        return self._lookups[name]

    def update(self, name: str) -> UpdateWithDocuments:
        """Prepare an index update to the branch's current tip. The event's own commit may be out of date."""
        if name not in self._updates:
            self._updates[name] = prepare_update(self._workspace, self.snapshot, name, source=self._source)
        return self._updates[name]

    def add(self, event: Event) -> None:
        match event:
            case Ignored():
                self._ignored.append(ignored(event.reason))
            case Issue():
                self._add_issue(event)
            case Merge():
                self._add_merge(event)
            case Discussion():
                self._add_discussion(event)

    def also(self, step: _Step) -> None:
        self._steps.append(step)

    def write(self) -> list[Action]:
        steps: list[_Step] = [
            *self._steps,
            *(partial(review_comments.store, repo=name, heard=heard) for name, heard in self.heard.items()),
        ]
        if not (steps or self._updates):
            return [*self._ignored, *self._no_lesson]

        def apply(draft: Draft) -> list[Action]:
            # Update the index first, since findings are anchored to it. `leading` lets a close be the
            # commit's subject.
            actions = [_index(draft, update) for update in self._updates.values()]
            with draft.leading():
                for step in steps:
                    try:
                        actions += step(draft)
                    except BadInput as problem:
                        if self._polled is None:
                            raise
                        log.warning(f"Passed over: {problem}")
            return list(dict.fromkeys([*(actions or self._no_lesson), *self._ignored]))

        return write_updates(self._workspace, list(self._updates.values()), apply)

    def take_out_of_queue(self, expected: Sequence[Demand]) -> None:
        """Those of these demands whose issues were not among the events so far."""

        def step(draft: Draft) -> Iterator[Action]:
            for demand in expected:
                if demand.id not in self._followed:
                    yield from take_out_of_queue(draft, demand)

        self.also(step)

    def _add_issue(self, issue: Issue) -> None:
        label, names = self.snapshot.config.events.label, [] if issue.key else self._names_of(issue.urls)
        if names and not issue.withheld and has_label(issue.labels, label):
            self._issues.add(str(issue.number))
            issue = self._as_recorded(issue, names) or self._lookups_of(names[0]).with_people(issue, label)
        self.also(partial(self._follow, issue, names))

    def _as_recorded(self, issue: Issue, names: Sequence[str]) -> Issue | None:
        """A polled issue that has not changed since the API was asked about its people."""
        known = matching.of_issue(self.snapshot, issue, names) if self._polled else None
        demand = demand_folder.load(self.snapshot, known) if known else None
        if not (demand and demand.tracker_author and had_label(demand) and demand.tracker_time == issue.time):
            return None
        return by_member(issue) if demand.tracker_author == "member" else issue

    def _follow(self, issue: Issue, names: Sequence[str], draft: Draft) -> Iterator[Action]:
        self._followed.add(matching.of_issue(draft, issue, names) or "")
        yield follow_issue(draft, issue, names, self._workspace.actor)

    def _add_merge(self, merge: Merge) -> None:
        config, names = self.snapshot.config, self._names_of(merge.urls)
        merged_into = [name for name in names if config.repo(name).branch == merge.branch]
        released = (
            [] if merged_into else [name for name in names if config.repo(name).is_release(merge.branch)]
        )
        needs_all = partial(self._needs_all, names)
        if not (merged_into or released):
            tracked = ", ".join(f"{name} follows {config.repo(name).branch}" for name in names)
            self._ignored.append(ignored(f"The branch {merge.branch} is not tracked: {tracked}."))
            if not self._polled and self._keeper_of(names) and any(work.number for work in merge.work):
                self._add_reviews(*self._lookups_of(names[0]).with_requests(merge, needs_all), names)
            return
        lookups = self._lookups_of(names[0])
        pattern, url = config.events.branch_pattern, next(iter(merge.urls), "")
        remarks: dict[int, tuple[Remark, ...]] = {}
        if self._polled:
            [request] = merge.work
            lacks = landing.what_is_new(self.snapshot, request, names, url, self._issues)
            lacks = "merge" if landed_branches.may_land(self._open_branches, request, names) else lacks
            if not lacks:
                return
            merge = replace(merge, work=(lookups.with_files(request),)) if lacks == "merge" else merge
        else:
            merge, remarks = lookups.with_requests(merge, needs_all)
        targets = {name: (self._target(name), self.update(name).commit) for name in merged_into}
        for name in released:
            target = Target(config.repo(name).changed(branch=merge.branch), self._checkout, None)
            # A polled request's branch may be gone, and only one that names no commit needs its tip.
            targets[name] = target, "" if all(work.commit for work in merge.work) else target.tip()
        if released and not self._polled:
            self._ignored.append(ignored(f"The index does not follow the release branch {merge.branch}."))
        for work in merge.work:
            landed = landing.learn(
                work,
                pattern,
                targets,
                lookups.vouches_for,
                self._open_branches,
                is_polled=bool(self._polled),
                release=merge.branch if released else "",
            )
            self.also(partial(landing.land, landed=landed, names=names, url=url, actor=self._workspace.actor))
            self._landed.setdefault(work.commit, []).extend(landed.branches)
        if not self._polled:
            self._add_reviews(merge, remarks, names)
        try:
            self._add_lessons([one for said in remarks.values() for one in said], names)
        except BadInput as problem:
            log.warning(f"The lessons of the review are not taken: {problem}")

    def _add_discussion(self, discussion: Discussion) -> None:
        remarks = discussion.remarks
        names = [] if discussion.key else self._names_of(discussion.urls)
        api = self._lookups_of(names[0]).api if discussion.request else None
        on, whole = discussion.on, None
        if api:
            is_whole = bool(on and discussion.is_merged and self._needs_all(names, on))
            remarks = whole = api.remarks(discussion.request, is_whole=is_whole)
        elif on and discussion.is_merged and self._keeper_of(names):
            # Events come late and twice, and one of them would bring back what was edited or deleted since.
            whole = self._lookups_of(names[0]).all_remarks(on.number)
        if on:
            said = replace(discussion, remarks=remarks if whole is None else whole)
            self._add_review(said, on, names, is_whole=whole is not None)
        if not self._add_lessons(remarks, names, discussion.key):
            self._no_lesson = [
                ignored("No comment by a member starts a line with Lesson:, Decision: or How-to:.")
            ]

    def _add_reviews(
        self, merge: Merge, remarks: Mapping[int, tuple[Remark, ...]], names: Sequence[str]
    ) -> None:
        for request in requests_in(merge.work):
            said = Discussion(merge.urls, remarks.get(request.number, ()), is_merged=True)
            self._add_review(said, request, names, is_whole=request.number in remarks)

    def _add_review(self, said: Discussion, request: Work, names: Sequence[str], *, is_whole: bool) -> None:
        """With an API, a request is read once it is merged. Without one, comments are kept as they come."""
        lookups, config = self._lookups_of(names[0]), self.snapshot.config
        if not request.number or not (said.is_merged or lookups.api is None):
            return
        bots, repos = set(map(str.casefold, config.events.bots)), list(map(config.repo, names))
        theirs = [
            one
            for one in said.remarks
            if review_comments.is_reviewers(one, request) and one.author.name.casefold() not in bots - {""}
        ]
        if is_whole:
            self._add_rounds(request, theirs, names, next(iter(said.urls), ""))
        if not (keeper := self._keeper_of(names)):
            return
        comments, doubtful = [], []
        for remark in theirs:
            comment = review_comments.comment_of(remark, request, repos)
            is_taken = not comment.text or lookups.is_reviewer(remark.author)
            doubtful += [comment] if is_taken is None else []
            comments.append(self._rules.counted(comment, names) if is_taken else comment.taken_back)
        self.heard.setdefault(keeper, []).append(
            Heard(request.number, tuple(comments), said.is_merged, is_whole, tuple(doubtful))
        )

    def _keeper_of(self, names: Sequence[str]) -> str:
        return self._keeper or review_comments.keeper(self.snapshot, names)

    def _needs_all(self, names: Sequence[str], request: Work) -> bool:
        """A request's conversation costs calls, and serves only a curator and a demand's rounds of review."""
        return bool(self._keeper_of(names) or self._named_by(request))

    def _named_by(self, request: Work) -> list[closing_words.Named]:
        with suppress(BadInput):
            return [*chain(*closing_words.named_by(request, self.snapshot.config.events.branch_pattern))]
        return []

    def _add_rounds(self, request: Work, remarks: Sequence[Remark], names: Sequence[str], url: str) -> None:
        named = self._named_by(request)
        if not (named or self._landed.get(request.commit)):
            return
        is_reviewer = self._lookups_of(names[0]).is_reviewer
        in_time = (one for one in remarks if not request.time or one.time <= request.time)
        rounds = review_comments.rounds(one for one in in_time if is_reviewer(one.author))
        merged = {f"{name}={request.commit}" for name in names}

        def step(draft: Draft) -> Iterator[Action]:
            found = [matching.demand(draft, one, names, url) for one in named]
            found += (ids.exact(draft, one) for one in self._landed.get(request.commit, ()))
            for demand in (demand_folder.load(draft, one) for one in found if one):
                noted = usage.with_request(demand, names[0], request.number, rounds=rounds)
                if merged.intersection(demand.merged) and noted != demand:
                    is_news = not draft.subjects
                    demand_folder.save(draft, noted)
                    if is_news:
                        draft.describe(f"Note the rounds of review of {demand.id}")
                        yield Action("updated", demand.id, f"Noted {plural(rounds, 'round')} of review.")

        self.also(step)

    @cached_property
    def _rules(self) -> review_comments.RulesInForce:
        return review_comments.RulesInForce(self.snapshot, self._workspace.store)

    def _add_lessons(self, remarks: Sequence[Remark], names: Sequence[str], key: str = "") -> bool:
        lookups = self._lookups_of(names[0]) if names else Lookups(None)
        lessons: list[Memory] = []
        # A tracker gives only a display name, which anyone can choose.
        bots = set() if key else {name.casefold() for name in self.snapshot.config.events.bots if name}
        for remark in remarks:
            if not (found := landing.lessons_of(remark, names, self._workspace.actor)):
                continue
            if remark.author.name.casefold() in bots or lookups.is_member(remark.author):
                is_new = remark.path and any(self._known.get(one.id) is None for one in found)
                on = landing.anchor_of(remark, names[0], self._target(names[0])) if is_new else ()
                lessons += (one.changed(anchors=on) for one in found)
            elif remark.author.membership == "unknown" and names and lookups.api is None:
                log.warning(
                    f"The lesson at {remark.url} is not taken: the event does not show that its author is "
                    f"a member. {TO_ASK}"
                )
        if lessons:
            self.also(partial(self._propose, lessons, key))
        return bool(lessons)

    def _propose(self, lessons: Sequence[Memory], key: str, draft: Draft) -> Iterator[Action]:
        # A tracker serves many teams, and only a demand shows that an issue is this project's.
        if key and not matching.keyed(draft, key):
            yield ignored(f"There is no demand {key}, so its comments are not read.")
        else:
            yield landing.propose_lessons(draft, lessons, self._workspace.actor)

    @cached_property
    def _open_branches(self) -> landed_branches.OpenBranches:
        return landed_branches.open_branches(self.snapshot)

    @cached_property
    def _known(self) -> StoredMemories:
        return StoredMemories(self.snapshot, quick=True)

    @cached_property
    def _checkout(self) -> Source | None:
        return None if self._source is None else Source.at(self._source)

    def _target(self, name: str) -> Target:
        if name not in self._targets:
            indexed = RepoIndex(self.snapshot, name).commit
            self._targets[name] = Target(self.snapshot.config.repo(name), self._checkout, indexed)
        return self._targets[name]


def _index(draft: Draft, update: UpdateWithDocuments) -> Action:
    done = update.apply(draft)
    if done.changed:
        return Action("indexed", done.name, f"Indexed {done.name} at {done.commit[:12]}.")
    return Action("unchanged", done.name, f"The index of {done.name} is at {done.commit[:12]} already.")
