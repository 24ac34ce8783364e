"""Act on what a forge reports, in one commit."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.app.events import closing_words, matching
from orchestrator.app.events.closing_words import Named
from orchestrator.app.events.event_actions import Action, close_by_merge, follow_issue
from orchestrator.app.events.reported_findings import findings_of
from orchestrator.app.index_updates import prepare_update
from orchestrator.app.transitions import Closing
from orchestrator.app.workspace import Workspace
from orchestrator.demands import demand_folder
from orchestrator.errors import BadInput, NotFound
from orchestrator.forges import forge_registry
from orchestrator.forges.event_model import Event, Ignored, Merge, Work
from orchestrator.forges.forge import Delivery
from orchestrator.index.source import Source
from orchestrator.index.target import Target
from orchestrator.index.update import Update
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text.display import one_line, plural
from orchestrator.text.redaction import redact


@dataclass(frozen=True)
class Handled:
    actions: tuple[Action, ...]


@dataclass(frozen=True)
class _Landed:
    """A request or a commit, with all that is slow to learn about it."""

    named: list[Named]
    closing: Closing
    time: str


class Events:
    """Pushes, merges and issues that GitHub and GitLab report."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def handle(self, payload: Mapping[str, Any], *, source: str | os.PathLike[str] | None = None) -> Handled:
        """Act on the parsed body of a webhook. `source` is a checkout to take objects from."""
        return self._act(forge_registry.event_of(Delivery(payload)), source)

    def handle_job(self, *, source: str | os.PathLike[str] | None = None) -> Handled:
        """Act on the event that started this GitHub Actions or GitLab CI job."""
        return self._act(forge_registry.event_of_job(os.environ), source)

    def _act(self, event: Event, source: str | os.PathLike[str] | None) -> Handled:
        if isinstance(event, Ignored):
            return Handled((_ignored(event.reason),))
        if isinstance(event, Merge):
            return self._merge(event, _job_checkout(event) if source is None else source)

        def follow(draft: Draft) -> Handled:
            names = matching.repositories(draft.config, event.urls)
            return Handled((follow_issue(draft, event, names, self._workspace.actor),))

        return self._workspace.write(follow)

    def _merge(self, merge: Merge, source: str | os.PathLike[str] | None) -> Handled:
        snapshot = self._workspace.read()
        names = matching.repositories(snapshot.config, merge.urls)
        branches = {name: snapshot.config.repo(name).branch for name in names}
        if merge.branch not in branches.values():
            tracked = ", ".join(f"{name} follows {branch}" for name, branch in branches.items())
            return Handled((_ignored(f"The branch {merge.branch} is not tracked: {tracked}."),))
        # The event is only a trigger: each update finds the branch's tip for itself.
        merged_into = [name for name in names if branches[name] == merge.branch]
        updates = [prepare_update(self._workspace, snapshot, name, source=source) for name in merged_into]
        checkout = None if source is None else Source.at(source)
        landed = [_learn(snapshot, work, updates, checkout) for work in merge.work]

        def apply(draft: Draft) -> Handled:
            # The index goes first, since findings are anchored to it, but a close is the better subject.
            actions = [_index(draft, update) for update in updates]
            with draft.leading():
                for one in landed:
                    actions += self._close_named(draft, one, names, merge.urls[0])
            return Handled(tuple(dict.fromkeys(actions)))

        return self._workspace.write(apply)

    def _close_named(self, draft: Draft, landed: _Landed, names: Sequence[str], url: str) -> Iterator[Action]:
        found = {named: matching.demand(draft, named, names, url) for named in landed.named}
        for demand_id in dict.fromkeys(filter(None, found.values())):
            demand = demand_folder.load(draft, demand_id)
            yield close_by_merge(draft, demand, landed.closing, landed.time, self._workspace.actor)
        for named in (named for named, demand_id in found.items() if demand_id is None):
            yield _ignored(f"There is no demand {named} to close.")
        if landed.closing.findings and not any(found.values()):
            count = plural(len(landed.closing.findings), "finding")
            yield _ignored(f"No demand was named for {count}. Use `memory add` for what is worth keeping.")


def _ignored(reason: str) -> Action:
    # A reason quotes the payload, and JSON can hold half a character.
    return Action("ignored", "", one_line(redact(reason.encode(errors="replace").decode()), 500))


def _index(draft: Draft, update: Update) -> Action:
    done = update.apply(draft)
    if done.changed:
        return Action("indexed", done.name, f"Indexed {done.name} at {done.commit[:12]}.")
    return Action("unchanged", done.name, f"The index of {done.name} is at {done.commit[:12]} already.")


def _learn(snapshot: Snapshot, work: Work, updates: Sequence[Update], checkout: Source | None) -> _Landed:
    named = closing_words.closed_by(work, snapshot.config.events.branch_pattern)
    merged, files = [], []
    for update in updates if named else ():
        commit = work.commit or update.commit
        merged.append(f"{update.name}={commit}")
        target = Target(snapshot.config.repo(update.name), checkout, update.commit)
        # A force push may have taken the commit away.
        with suppress(NotFound):
            files += [f"{update.name}:{path}" for path in target.changed_paths(commit)]
    return _Landed(named, Closing(findings_of(work), merged, files), work.time)


def _job_checkout(merge: Merge) -> Path | None:
    """The CI job's checkout, unless it is of some other repository or Git will not read it."""
    folder = forge_registry.job_folder(os.environ)
    with suppress(BadInput):
        if folder and (
            matching.is_clone_of(folder, merge.urls)
            or any(Source.at(folder).resolve(work.commit) for work in merge.work[-1:])
        ):
            return folder
    return None
