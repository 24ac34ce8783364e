"""Releases: open, account for each change, cut and publish."""

import builtins
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from orchestrator.api.arguments import clean_reason
from orchestrator.api.demands.transitions import Closing, close_demand, open_demand
from orchestrator.api.releases import release_range
from orchestrator.api.releases.release_range import Commits
from orchestrator.api.releases.release_views import (
    BY_DEMAND,
    Accounts,
    Release,
    ReleaseState,
    ReleaseSummary,
    record_of,
    summary,
)
from orchestrator.api.workspace import Workspace
from orchestrator.base import clock, limits
from orchestrator.base.errors import BadInput, Conflict, NotFound, Refused
from orchestrator.base.models import as_tuple
from orchestrator.demands import criteria, demand_folder, ids
from orchestrator.demands.demand_folder import CHANGES, Demand, ReleaseRange, ReleaseRecord, Verdict
from orchestrator.demands.spec import Spec
from orchestrator.package import checklists
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text import decoding
from orchestrator.text.display import one_line, plural
from orchestrator.text.redaction import redact

log = logging.getLogger(__name__)


class Releases:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def open(self, name: str, start: Mapping[str, str], *, surfaces: Sequence[str] = ()) -> ReleaseState:
        """Open a release, or add repositories and surfaces to an open one.

        `start` maps each of its repositories to the revision after which it begins. The range follows the
        tracked branch, unless that is `START..END`, where `END` is a release branch or a revision.
        `surfaces` name what else must be brought up to date, such as `changelog`.
        """
        workspace, demand_id = self._workspace, _id_of(name)
        if workspace.agent and workspace.agent.demand:
            raise Refused(f"This connection is for {workspace.agent.demand}, and cannot open a release.")
        if not start:
            raise BadInput("Give the revision that the release starts from, for each of its repositories.")
        named, snapshot = [*map(_surface, as_tuple(surfaces))], workspace.read()
        repos = {repo: snapshot.config.repo(repo) for repo in sorted(start)}
        spans = {repo: release_range.pinned(repo, one, start[repo].strip()) for repo, one in repos.items()}
        wanted = _with(_earlier(snapshot, demand_id), spans, named)
        ranges = [
            Commits(repo, snapshot.config.repo(repo), span, is_new=repo in spans)
            for repo, span in wanted.ranges.items()
        ]
        if others := [repo for repo in sorted(snapshot.config.repos) if repo not in wanted.ranges]:
            log.warning(f"The release has no range in {', '.join(others)}, so it leaves out those changes.")

        def change(draft: Draft) -> ReleaseState:
            before = _earlier(draft, demand_id)
            record = _with(before, spans, named)
            _require_ranges(record, wanted)
            demand = before or _new(draft, demand_id, workspace.actor)
            demand = demand.changed(release=record, repos=tuple(record.ranges))
            if demand.status == "abandoned":
                demand = demand.changed(status="open", closed_at="", closed_by="")
                draft.delete(demand.path(CHANGES))
            demand_folder.save(draft, demand := checklists.noted(draft, demand, "opened"))
            draft.subjects = [f"Open the release {summary(demand).name}"]
            return Accounts(draft, demand, () if record.cut_at else ranges).state()

        return workspace.write(change)

    def record(
        self, name: str, items: Sequence[str], *, by_demand: str | None = None, waive: str | None = None
    ) -> ReleaseState:
        """Account for items `by_demand`, which must be closed, or `waive` them with that reason.

        An item is `REPO=COMMIT`, a surface's name, or the number of a checklist's item.
        """
        if (by_demand is None) == (waive is None):
            raise BadInput("Give either the closed demand that accounts for it, or a reason to waive it.")
        if not (items := as_tuple(items)):
            raise BadInput("Name what to account for: REPO=COMMIT, a surface, or a checklist item's number.")
        if waive is not None and not (waive := clean_reason(waive)):
            raise BadInput("The reason is empty. Say why.")
        snapshot = self._workspace.read()
        read = _require_open(_load(snapshot, name))
        ranges = {commits.name: commits for commits in _ranges(snapshot, read)}
        keys = [_change_key(ranges, item) for item in items if "=" in item]

        def change(draft: Draft) -> ReleaseState:
            demand = _require_open(_load(draft, name))
            _require_ranges(record_of(demand), record_of(read))
            verdict = Verdict(
                state="waived" if waive else "met",
                note=waive or BY_DEMAND + _closed(draft, by_demand or ""),
                by=self._workspace.actor,
                date=clock.stamp(clock.now()),
            )
            for item in (one for one in items if "=" not in one):
                accounts = Accounts(draft, demand, [*ranges.values()])
                demand = criteria.decided(draft, demand, accounts.checks, _number(accounts, item), verdict)
            demand_folder.save(draft, demand := criteria.with_verdict(demand, keys, verdict))
            draft.describe(f"Account for {plural(len(items), 'item')} of the release {summary(demand).name}")
            return Accounts(draft, demand, [*ranges.values()]).state()

        return self._workspace.write(change)

    def cut(self, name: str) -> ReleaseState:
        """Fix the end of each range. What lands later belongs to the next release.

        While anything is unaccounted for, it raises `Refused`, whose `details` have `unaccounted`.
        """
        snapshot = self._workspace.read()
        read = _load(snapshot, name)
        ranges = _ranges(snapshot, read) if summary(read).status == "open" else []

        def change(draft: Draft) -> ReleaseState:
            demand = _load(draft, name)
            if summary(demand).status in ("cut", "published"):
                return _require_accounts(Accounts(draft, demand), "cut").state()
            _require_ranges(record := record_of(_require_open(demand)), record_of(_require_open(read)))
            _require_accounts(Accounts(draft, demand, ranges), "cut").store(draft)
            spans = {one.name: record.ranges[one.name].changed(cut=one.end) for one in ranges}
            done = {"ranges": spans, "cut_at": clock.stamp(clock.now()), "cut_by": self._workspace.actor}
            demand_folder.save(draft, demand := demand.changed(release=record.changed(**done)))
            draft.describe(f"Cut the release {summary(demand).name}")
            return Accounts(draft, demand).state()

        return self._workspace.write(change)

    def publish(self, name: str, *, rollback: str) -> ReleaseState:
        """Record that a release which was cut went out, and the way back. Nothing is tagged or deployed.

        It is refused for an agent, in a sandbox, and in a joined checkout unless it runs at a terminal.
        """
        self._workspace.require_person("publish a release")
        way_back = redact(decoding.clean(rollback, "The way back", limits.REASON_BYTES)).strip()
        if not re.search(r"\w", way_back):
            raise BadInput("The way back is empty. Say how this release is rolled back.")
        snapshot = self._workspace.read()
        read = _load(snapshot, name)
        ranges = _ranges(snapshot, read) if summary(read).status == "cut" else []

        def change(draft: Draft) -> ReleaseState:
            demand = _load(draft, name)
            now, record = summary(demand), record_of(demand)
            if now.status == "published":
                if now.rollback != way_back:
                    raise Conflict(f"The release {now.name} is published already, with another way back.")
                return Accounts(draft, demand).state()
            if now.status != "cut":
                raise Refused(f"The release {now.name} is {now.status}. Only one that was cut is published.")
            _require_ranges(record, record_of(read))
            # A demand may have been reopened since the cut.
            _require_accounts(Accounts(draft, demand, ranges), "published").store(draft)
            demand = demand.changed(release=record.changed(rollback=way_back))
            close_demand(draft, demand, Closing(ends_release=True), self._workspace.actor)
            draft.subjects = [f"Publish the release {now.name}"]
            return Accounts(draft, _load(draft, name)).state()

        return self._workspace.write(change)

    def show(self, name: str) -> Release:
        """What accounts for each change, and the range's demands, decisions and debts as draft notes."""
        revision = self._workspace.revision()
        demand = _load(snapshot := revision.snapshot, name)
        ranges = _ranges(snapshot, demand) if summary(demand).status == "open" else []
        return Accounts(snapshot, demand, ranges).details(revision)

    def list(self) -> builtins.list[ReleaseSummary]:
        """Those that have not ended first, and then the newest. No source repository is read."""
        found = demand_folder.load_all(self._workspace.read(), prefix=ids.RELEASE_PREFIX)
        found.sort(key=lambda one: (one.status == "open", one.closed_at or one.opened_at), reverse=True)
        return [summary(demand) for demand in found if demand.release]


def _id_of(name: str) -> str:
    """A release's name, or the id of its demand."""
    plain = re.sub(
        f"(?i)^{ids.RELEASE_PREFIX}", "", decoding.clean(name, "The name", limits.REF_BYTES).strip()
    )
    if "#" in plain or not (ids.is_valid(plain) and ids.is_valid(ids.RELEASE_PREFIX + plain)):
        raise BadInput(
            f"{one_line(name, 200)!r} cannot name a release. "
            "Use up to 100 letters, digits, '-', '_' and '.', as in 2.4.0."
        )
    return ids.RELEASE_PREFIX + plain


def _surface(given: str) -> str:
    name = " ".join(decoding.clean(given, "A surface", limits.REF_BYTES).split())
    if not re.fullmatch(r"[\w.][\w ./-]{0,99}", name) or name.isdigit() or redact(name) != name:
        raise BadInput(f"{one_line(given, 200)!r} cannot name a surface. Use a few words, such as changelog.")
    return name


def _earlier(snapshot: Snapshot, demand_id: str) -> Demand | None:
    known = ids.exact(snapshot, demand_id)
    demand = demand_folder.load(snapshot, known) if known else None
    if demand and not demand.release:
        raise Conflict(f"The demand {demand.id} exists, and is no release. Give the release another name.")
    return demand


def _load(snapshot: Snapshot, name: str) -> Demand:
    known = ids.exact(snapshot, _id_of(name))
    if known and (demand := demand_folder.load(snapshot, known)).release:
        return demand
    raise NotFound(f"There is no release '{name}'. `demand list` shows them, and `release open` adds one.")


def _new(draft: Draft, demand_id: str, actor: str) -> Demand:
    name = demand_id.removeprefix(ids.RELEASE_PREFIX)
    text = f"# Release {name}\n\n`orchestrator release show {name}` lists its changes.\n"
    return open_demand(draft, demand_id, Spec(f"Release {name}", text), (), actor).changed(checklists_seen={})


def _with(before: Demand | None, spans: Mapping[str, ReleaseRange], surfaces: Sequence[str]) -> ReleaseRecord:
    """Opening again only adds, or a later start would drop changes that nothing accounts for."""
    if before is None or summary(before).status == "abandoned":
        old = ReleaseRecord(ranges=dict(spans))
    else:
        old = record_of(before)
    for repo, span in spans.items():
        kept = old.ranges.get(repo, span)
        if (kept.start, kept.branch, kept.end) != (span.start, span.branch, span.end):
            raise Conflict(
                f"The release has another range in {repo}, from {kept.start[:12]} on {kept.branch}. "
                "To change it, a person abandons the release, and opens it again."
            )
    names = {name.casefold(): name for name in reversed([*old.surfaces, *surfaces])}
    ordered = dict.fromkeys(names[name.casefold()] for name in (*old.surfaces, *surfaces))
    ranges = dict(sorted({**spans, **old.ranges}.items()))
    new = old.changed(ranges=ranges, surfaces=tuple(ordered))
    if before and new != old and summary(before).status != "abandoned":
        _require_open(before)
    return new


def _ranges(snapshot: Snapshot, demand: Demand) -> list[Commits]:
    spans = record_of(demand).ranges
    if gone := [repo for repo in spans if repo not in snapshot.config.repos]:
        raise Refused(f"The release has a range in {gone[0]}, which is no source repository. Add that again.")
    return [Commits(repo, snapshot.config.repo(repo), span) for repo, span in spans.items()]


def _require_open(demand: Demand) -> Demand:
    if (now := summary(demand)).status == "open":
        return demand
    remedy = (
        "" if now.status == "published" else f" A person can open it again with `demand reopen {now.id}`."
    )
    raise Conflict(f"The release {now.name} is {now.status}, and stays as it is.{remedy}")


def _require_ranges(record: ReleaseRecord, read: ReleaseRecord) -> None:
    if record.ranges != read.ranges:
        raise Conflict("Someone changed the release's ranges meanwhile. Try again.")


def _require_accounts(accounts: Accounts, verb: str) -> Accounts:
    state = accounts.state()
    if not state.unaccounted:
        return accounts
    lines = [
        f"The release {state.name} cannot be {verb}. Nothing accounts for:",
        *(f"  {one.line()}" for one in state.unaccounted),
        "Account for each with `release record`, by a closed demand or a waiver."
        if state.status == "open"
        else f"Close those demands, or take the cut back with `demand reopen {state.id}`.",
    ]
    raise Refused("\n".join(lines), details=asdict(state))


def _change_key(ranges: Mapping[str, Commits], item: str) -> str:
    repo, _, revision = item.strip().partition("=")
    if repo not in ranges:
        raise NotFound(f"The release has no range in '{one_line(repo, 100)}'. It has: {', '.join(ranges)}.")
    return f"{repo}={ranges[repo].change(revision)}"


def _number(accounts: Accounts, item: str) -> int:
    for one in accounts.criteria:
        if item.strip().casefold() in (str(one.number), one.text.casefold()):
            return one.number
    raise NotFound(
        f"The release has no surface or checklist item '{one_line(item, 200)}'. A change is REPO=COMMIT."
    )


def _closed(snapshot: Snapshot, given: str) -> str:
    demand = demand_folder.load(snapshot, given)
    if demand.release or demand.status != "closed":
        what = "a release" if demand.release else demand.status
        raise Refused(f"{demand.id} is {what}, and only a closed ticket or branch accounts for a change.")
    return demand.id
