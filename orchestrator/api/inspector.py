"""The reads that only the web front end needs. They are not public, and may change in any release."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count, islice
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import quote

from orchestrator.api.checks import enforcing
from orchestrator.api.curation import digest, review, shown, status
from orchestrator.api.curation.effectiveness import in_words
from orchestrator.api.curation.memory_stats import MemoryStats, MemoryStatsCache
from orchestrator.api.curation.status import IndexFreshness
from orchestrator.api.demands import demand_views
from orchestrator.api.demands.demand_views import lateness
from orchestrator.api.demands.demands import Demands
from orchestrator.api.memories.memories import FORGET_ALL, forgettable
from orchestrator.api.orders.order_views import run_command
from orchestrator.api.packages import Explained, Packages, explained, meter_of_rule
from orchestrator.api.records import restoring
from orchestrator.api.records.commit_log import Difference, FileChange, LogEntry, read_log
from orchestrator.api.records.records import Shown, paths_of
from orchestrator.api.rules.rules import Rules, hash_of
from orchestrator.api.sight import Sight
from orchestrator.api.workspace import Workspace
from orchestrator.base import clock, limits
from orchestrator.base.code_refs import CodeRef
from orchestrator.base.errors import BadInput, NotFound
from orchestrator.demands import claims, demand_folder, demand_links, findings, ids, order_file
from orchestrator.demands.demand_folder import Demand
from orchestrator.demands.findings import Finding
from orchestrator.documents import document_file, passages, wiki_page
from orchestrator.documents.links import citation
from orchestrator.hosts import host_registry
from orchestrator.index.reader import RepoIndex
from orchestrator.memory import lookup, memory_file, proposal_file, remedy_memories, staleness, usage
from orchestrator.memory.catalogue import Selection
from orchestrator.memory.memory_file import Memory, moment
from orchestrator.memory.proposal_file import Proposal
from orchestrator.package.build import Meter, overflow
from orchestrator.rules import edits, ledger, rule_file, skill_file
from orchestrator.rules.rule_file import Rule
from orchestrator.search.citations import citing_code, links
from orchestrator.search.graph import Graph, Node
from orchestrator.search.memories.by_words import WordRetriever
from orchestrator.store import inherited, memory_paths
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import decoding, frontmatter
from orchestrator.text.display import headline
from orchestrator.text.fences import with_fences
from orchestrator.text.redaction import redact

__all__ = [
    "FORGET_ALL",
    "Graph",
    "Inspector",
    "InspectorCache",
    "Memory",
    "Node",
    "citation",
    "files_of",
    "in_words",
    "lateness",
    "moment",
]

T = TypeVar("T")

MEMORY_KINDS = (*(one for one in memory_file.KINDS if one != "scratch"), memory_file.FACT)
#: What a method found, by the names that its template uses.
Details = dict[str, Any]

_FOLDERS = (memory_paths.WIKI, skill_file.FOLDER, memory_paths.REPORTS, memory_paths.PAGES, memory_paths.PAST)
#: A record's own history has this many of each commit's files, and a source file this many of its commits.
_FILES_PER_COMMIT, _MOST_PER_FILE = 3, 8
#: How far down a search's ranking, and the log of all proposals, are read.
_SEARCHED, _PROPOSALS_FOLLOWED = 2000, 400
_PATIENCE_SECONDS, _ASKED_AT_ONCE = 3, 8
#: Notes for visitors other than the operator. The full ones quote Git's errors, or a tip of a repository that
#: the visitor may not read.
_FOR_OTHERS = {
    "unknown": "unknown: the server cannot read its source. `orchestrator doctor` there says why.",
    "behind": "behind its branch: run `index update`",
}
_SLOW = "unknown: its source has not answered yet. Reload in a moment."


def kind_of(path: str) -> tuple[Literal["change", "rule", "memory", "demand", "file"], str]:
    """What a path or an id names, and its name among those of its kind."""
    if proposal_file.is_path(path):
        return "change", path
    if rule_file.is_rule_path(path):
        return "rule", path.removeprefix(f"{rule_file.FOLDER}/")
    if memory_paths.is_memory(path) or memory_paths.is_own(path) or not re.search(r"[/.]", path):
        return "memory", path
    folder, _, name = path.partition("/")
    return (
        ("demand", name)
        if folder == ids.FOLDER and "/" not in name and name != "README.md"
        else ("file", path)
    )


class StoredRule(NamedTuple):
    rule: Rule = Rule("", "", "", "always", (), (), None, "")
    name: str = ""
    #: The parent that it is inherited from.
    parent: str = ""
    #: Empty if the description is only the text's first line.
    description: str = ""
    #: Why the file is no rule. Its `text` is then the whole file.
    problem: str = ""
    #: As they are written.
    checks: str = ""


class Change(NamedTuple):
    file: FileChange
    #: The blob id of the file in the newest commit, or empty.
    current: str
    #: The commits from which the earlier and the later version can be restored, or empty.
    restore_before: str
    restore_after: str


class ProposalEvent(NamedTuple):
    proposal: Proposal
    #: What a commit did with it.
    outcome: Literal["proposed", "applied", "discarded"]


class HistoryRow(NamedTuple):
    entry: LogEntry
    changes: list[Change]
    proposals: list[ProposalEvent]


class InspectorCache:
    """What a process keeps of one project between requests."""

    def __init__(self) -> None:
        self.stats = MemoryStatsCache()
        self.threads = ThreadPoolExecutor(_ASKED_AT_ONCE)
        #: A source's answer that comes too late for one request is given to the next.
        self.freshness: dict[tuple[object, ...], Future[IndexFreshness]] = {}


class Inspector:
    """It belongs to one thread, and reads one commit. Only the operator is told of sources and places."""

    def __init__(self, workspace: Workspace, cache: InspectorCache, is_operator: bool) -> None:
        self._workspace, self._cache, self._is_operator = workspace, cache, is_operator
        self._revision = workspace.revision()
        self._snapshot = self._revision.snapshot
        self.commit, self.config = self._snapshot.commit, self._snapshot.config
        self.sight = Sight(workspace, self._snapshot)

    @cached_property
    def stats(self) -> MemoryStats:
        return self._cache.stats.of(self._revision)

    def digest(self, since: str) -> digest.Digest:
        indexes = self.indexes(sorted(self.config.repos))
        return digest.digest(self._snapshot, self.stats, clock.start_of(since), indexes)

    def resolved(self, ref: str, kind: str = "") -> str:
        """What a link to `ref` leads to. Empty if that is gone, or hidden from the visitor."""
        if kind in ("link", "commit"):
            return ref
        if kind == "demand":
            return (ids.is_valid(ref) and ids.lookup(self._snapshot, ref)) or ""
        readings = [*CodeRef.readings(ref, self.config.repos)]
        if repo := readings[0].repo:
            files = (one for one in reversed(readings) if one.path.strip("/") in self._places(repo))
            return next((one.file for one in files), "")
        written = re.sub(r"#(?:section|lines?)=[^#]*$", "", ref)
        path = rule_file.moved(self._snapshot, written)
        is_there = self._snapshot.oid(path) or self.stats.with_ref(path) or self.find_memory(path)
        may_open = self.sight.is_whole if proposal_file.is_path(path) else self.sight.opens(path)
        return path + ref.removeprefix(written) if is_there and may_open else ""

    def stands(self, commit: str) -> bool:
        """Whether each file that a commit changed is still as it left it."""
        difference = Difference(self._workspace.store, commit)
        return all(self._snapshot.oid(path) == difference.after.oid(path) for path in difference.paths())

    # Memories

    def memories(self, group: str, repo: str = "", kind: str = "") -> Selection:
        """`group` is one of `MemoryStats.groups`, or a time for those learned since."""
        groups = self.stats.groups
        chosen = groups[group] if group in groups else self.stats.learned(clock.start_of(group))
        if repo:
            self.config.repo(repo)
            chosen = chosen.for_repo(repo)
        if not self.sight.is_whole:
            chosen = chosen.without(self._once(("hidden",), self._hidden))
        return chosen.of_kind(kind) if kind else chosen

    def count(self, group: str, repo: str, kind: str) -> int:
        """The length of `memories`."""
        if group == "unused":
            # Either of the two takes a look at every memory that was ever given.
            return self.count("active", repo, kind) - self.count("used", repo, kind)
        return len(self.memories(group, repo, kind))

    def _hidden(self) -> list[str]:
        doubtful = self._revision.catalogue.memories("proposed", "forgotten", "superseded")
        return [one.path for one in doubtful if not self.sight.sees(one)]

    def with_words(self, memories: Sequence[Memory]) -> list[Memory]:
        """A demand's own memory takes the place of its tombstone."""
        if all(one.text for one in memories):
            return [*memories]
        own = {one.id: one for one in self.private_memories() if one.status == "forgotten"}
        return [own.get(one.id, one) if not one.text else one for one in memories]

    def forgettable(self) -> dict[str, int]:
        """How many memories `forget_all` would take, in all and of each sort."""
        going = self.stats.once("forgettable", lambda: forgettable(self._snapshot))
        own = {one.path for one in self.private_memories()}
        return {
            "all": len(going),
            "pinned": sum(one.pinned for one in going),
            "proposed": sum(one.status == "proposed" for one in going),
            "own": sum(one.path in own for one in going),
        }

    def runs_of(self, memory: Memory) -> int:
        """How many runs are on record as confirming a remedy. Only the latest are kept."""
        return len(remedy_memories.runs_of(memory))

    def _once(self, name: tuple[object, ...], work: Callable[[], T]) -> T:
        """Like `MemoryStats.once`, for a result that depends on what the visitor may see."""
        workspace = self._workspace
        viewer = self.sight.is_whole or (workspace.is_reader, workspace.actor, workspace.working_on)
        return self.stats.once((*name, viewer), work)

    def matching(self, words: str, hits: Sequence[str], limit: int, *filters: str) -> list[Memory]:
        """Of `memories(*filters)`, those that hold every typed fragment, and then the other search hits."""
        among, parts = self.memories(*filters), words.casefold().split()
        if filters[0] == "forgotten":
            texts = ((one, f"{one.id} {one.text}".casefold()) for one in self.with_words(among[:]))
            return [one for one, text in texts if all(part in text for part in parts)][:limit]
        # Passages of documents can fill a search's first hits.
        ranked = WordRetriever().rank(self._revision.catalogue, (), words, _SEARCHED)
        paths = self._once(("paths", filters), among.paths)
        hit = {one.ref: one for one in self._revision.catalogue.with_refs(hits)}
        in_order = (*(hit[ref] for ref in hits if ref in hit), *ranked)
        recalled = [one for one in in_order if isinstance(one, Memory) and one.path in paths]
        best = [one for one in recalled if all(part in one.text.casefold() for part in parts)]
        found = {one.path: one for one in (*best, *among.containing(parts, limit), *recalled)}
        return [*found.values()][:limit]

    def private_memories(self) -> list[Memory]:
        """What demands keep to themselves until they close."""
        own = self.stats.once("own", lambda: lookup.all_own(self._snapshot))
        return [*filter(self.sight.sees, own)]

    def find_memory(self, ref: str) -> Memory | None:
        with suppress(BadInput):
            found = lookup.find_anywhere(self._snapshot, ref)
            return found if found and self.sight.sees(found) else None
        return None

    def memory(self, ref: str) -> Details:
        found = lookup.require(self._snapshot, ref)
        self.sight.require(found.path)
        cites, cited_by = (
            [link for link in side if self.sight.opens(link.ref)] for side in links(self._revision, found.ref)
        )
        stale = "" if found.is_withdrawn else staleness.reason(self._revision, found)
        return {
            "memory": found,
            "stale": stale,
            "remark": staleness.remark(self._revision.code, found, is_stale=bool(stale)),
            "is_queued": any(one.ref == found.ref for one in self.stats.waiting),
            "is_own": memory_paths.is_own(found.path),
            "twin": self.stats.twin(found),
            "given_to": [one for one in self.stats.demands if found.ref in one.delivered],
            "cites": [link for link in cites if link.role not in ("anchor", "demand")],
            "cited_by": cited_by,
        }

    def review_item(self, place: int) -> review.ReviewItem:
        return review.item_of(self._revision, self.stats.waiting[place])

    def review_details(self, place: int) -> Details:
        item, subject = self.review_item(place), self.stats.waiting[place].subject
        replaced = filter(None, map(self.find_memory, item.supersedes))
        return {
            "item": item,
            "replaced": [one for one in replaced if not one.is_withdrawn],
            "memory": subject,
            "change": subject if item.kind == "change" else None,
            "counts": self.stats.counts,
            "replay": self.replay(item.ref) if item.kind == "change" else [],
            # On a shared server, whoever can push could point a source at other code and read it with the
            # server's credentials. So only the operator's request fetches it.
            "changes": review.changes_to_code(self._workspace, item, {} if self._is_operator else None),
        }

    # Rules

    def rule_paths(self) -> list[str]:
        return [entry.path for entry in rule_file.entries(self._snapshot)]

    def rule_named(self, name: str) -> StoredRule:
        return self.rule(rule_file.stored_path(self._snapshot, name)) if name else StoredRule()

    def rule(self, path: str) -> StoredRule:
        data, problem = self._snapshot.read(path) or b"", ""
        try:
            rule = rule_file.parse_rule(path, data)
        except BadInput as malformed:
            text, problem = decoding.lenient(data), str(malformed)
            rule = replace(StoredRule().rule, path=path, text=redact(text), hash=hash_of(path, data))
        checks = (
            redact(edits.checks_text(decoding.decode(data, path, limits.RULE_BYTES))) if rule.checks else ""
        )
        description = "" if rule.description == rule_file.default_description(rule.text) else rule.description
        return StoredRule(
            rule, rule_file.name_of(path), inherited.parent_of(path), description, problem, checks
        )

    def replay(self, ref: str) -> list[str]:
        """What the checks of a rule or proposal say of past changes. Only the operator's request asks."""
        found = enforcing.replay_of(self._snapshot, ref, may_fetch=self._is_operator)
        return found.samples() if found else []

    def rule_conflicts(self) -> dict[str, str]:
        return {one.path: one.reason for one in ledger.conflicts(self._snapshot)}

    def meter(self) -> Meter | None:
        """What all packages share. None while a malformed rule stops them."""
        return self.stats.once(("meter", self._workspace.audience), lambda: _meter(self._workspace))

    def overflow(self) -> str:
        """Why some audience gets no package. Empty if all do."""
        return self.stats.once("overflow", lambda: overflow(self._snapshot))

    def reach_of(self, rule: Rule, workspace: Workspace | None = None) -> Details:
        """The meter of a package that loads this rule, and how many indexed files its paths cover."""
        meter, covered = None, None
        with suppress(BadInput):
            meter = meter_of_rule(workspace or self._workspace, rule)
        files = [(name, path) for name in self.config.repos if rule.paths for path in self._files(name)]
        if files:
            covered = sum(rule.applies_to(*file) for file in files)
        return {"meter": meter, "covered": covered, "drafted": rule}

    def reach_of_draft(self, name: str, text: str, **options: Any) -> Details:
        """`reach_of` after a dry run of `rules.add`."""
        rules = Rules(rehearsal := self._workspace.rehearsal())
        return self.reach_of(rules.get(rules.add(name, text, **options).path), rehearsal)

    def over_rule(self, path: str, text: str) -> str:
        """`text`, with the keys of the stored rule that its own front matter does not set."""
        text, checks = rule_file.cut_checks(text.replace("\r\n", "\n"))
        keys, body = frontmatter.parse(text, "the rule")
        data = self._snapshot.read(path) if path else None
        if keys and data and rule_file.readable_rule(path, data):
            stored = rule_file.cut_checks(decoding.decode(data, path, limits.RULE_BYTES))[0]
            text = frontmatter.compose(keys, body, over=stored)
        return rule_file.with_checks(text, checks)

    def breaches(self, path: str) -> list[tuple[Demand, list[str]]]:
        """The demands whose work broke a rule, each with what became of that."""
        states = (
            (one, sorted({v.state for v in one.violations if v.rule == path})) for one in self.stats.demands
        )
        return [(demand, [*own]) for demand, own in states if own]

    # Demands and their packages

    def demand(self, name: str) -> Demand:
        return demand_folder.load(self._snapshot, name)

    def summary(self, demand: Demand) -> demand_views.DemandSummary:
        return demand_views.summary(self._snapshot, demand)

    def stage(self, demand: Demand) -> str:
        """`ready`, `claimed`, `blocked`, `proposed`, `branch` or `release` if it is open, else its status."""
        if demand.status != "open":
            return demand.status
        if demand.work_branch or demand.release:
            return "branch" if demand.work_branch else "release"
        obstacle = self.obstacle(demand)
        return obstacle if obstacle in ("claimed", "proposed") else "blocked" if obstacle else "ready"

    def obstacle(self, demand: Demand) -> str:
        return claims.obstacle(self._snapshot, demand, self._claim_guard)

    @cached_property
    def _claim_guard(self) -> claims.Guard:
        return demand_views.claim_guard(self._snapshot)

    def usage(self, demand: Demand) -> dict[str, int]:
        return dict(usage.totals(demand))

    def linked(self, demand: Demand) -> list[tuple[str, Demand]]:
        return [*demand_links.linked(self._snapshot, demand)]

    def findings(self, demand: Demand) -> list[Memory]:
        shared = filter(None, (lookup.find(self._snapshot, one) for one in demand.memories))
        return [*filter(self.sight.sees, (*lookup.own(self._snapshot, demand.id), *shared))]

    def committed_findings(self, demand: Demand) -> Iterator[tuple[str, Finding]]:
        """Each with its file's path. An unreadable file is skipped, since the package reports it."""
        for path in findings.committed_files(self._snapshot, demand.id) if demand.status == "open" else ():
            with suppress(BadInput):
                yield from [(path, one) for one in findings.read_committed(self._snapshot, path)]

    def order_command(self, demand: Demand) -> str:
        """What runs a curation order that waits. Empty for any other demand."""
        if demand.status != "open" or not self._snapshot.oid(demand.path(order_file.ORDER)):
            return ""
        host = next(iter(self.config.package.hosts), host_registry.NAMES[0])
        return run_command(demand.id, host, self._snapshot.location if self._is_operator else "")

    def receipt(self, order: str) -> order_file.Receipt | None:
        is_shown = self.sight.opens(order_file.path_of(order, order_file.RECEIPT))
        return order_file.load_receipt(self._snapshot, order) if is_shown else None

    def shows_package(self, demand_id: str) -> bool:
        return self.sight.opens(order_file.path_of(demand_id, order_file.ORDER))

    def order_items(self, demand: Demand) -> Sequence[order_file.Item]:
        is_shown = demand.id.startswith(order_file.PREFIX) and self.shows_package(demand.id)
        # The package of an unreadable order says what is wrong.
        with suppress(BadInput):
            if is_shown and (order := order_file.load_order(self._snapshot, demand.id)):
                return order.items
        return ()

    def audiences(self) -> list[str]:
        """Those that some rule or memory is for."""

        def find() -> list[str]:
            of_rules = {name for path in self.rule_paths() for name in self.rule(path).rule.audience}
            return sorted(
                of_rules.union(*(one.audience for one in self.stats.groups["active"].marked("audience")))
            )

        return self.stats.once("audiences", find)

    def package(self, demand_id: str, audience: str | None) -> Explained:
        self.sight.require_package(demand_id)
        return explained(self._workspace.revision(audience=audience), demand_id, self.sight)

    def preview(self, ticket: str, repos: Sequence[str], audience: str | None) -> Explained:
        """The package of a ticket that is opened in a dry run."""
        names = (f"PREVIEW-{number}" for number in count(1))
        free = (one for one in names if not ids.exact(self._snapshot, one))
        # Only a holdout of every demand leaves no name outside it.
        tried = [*islice(free, 200)]
        name = next((one for one in tried if not usage.is_held_out(self._snapshot, one)), tried[0])
        rehearsal = self._workspace.rehearsal()
        Demands(rehearsal).open(name, spec=ticket, repos=repos)
        return explained(rehearsal.revision(audience=audience), name, self.sight)

    # Source repositories

    def indexes(self, names: Sequence[str]) -> list[IndexFreshness]:
        """Whether each index is current. The sources are asked in parallel, and awaited only briefly."""
        cache, asked, found = self._cache, {}, []
        for name in names:
            repo = self.config.repo(name)
            key = (name, self._index(name).commit, repo.source, repo.branch)
            future = cache.freshness.get(key) or cache.threads.submit(status.freshness, self._snapshot, name)
            cache.freshness[key] = asked[key] = future
        wait(asked.values(), _PATIENCE_SECONDS)
        for key, future in asked.items():
            if not future.done():
                found.append(IndexFreshness(key[0], key[1], None, "unknown", _SLOW))
                continue
            cache.freshness.pop(key, None)
            one = future.result()
            note = one.note if self._is_operator else _FOR_OTHERS.get(one.state, one.note)
            found.append(replace(one, note=note))
        return found

    def repo(self, name: str) -> Details:
        index, (state,) = self._index(name), self.indexes([name])
        gaps = self.stats.once_for_index(("gaps", name), index.notices)
        return {"state": state, "gaps": gaps, "map": index.map().partition("\n")[2]}

    def folder(self, repo: str, path: str) -> list[str] | None:
        """The names in a folder of source code, folders first. None if `path` is a file."""
        index, prefix = self._index(repo), f"{path}/" if path else ""
        if path and index.listed(path):
            return None
        paths = self._files(repo)
        below = [one.removeprefix(prefix).partition("/") for one in paths if one.startswith(prefix)]
        if path and not below:
            raise NotFound(f"The index of {repo} has no file '{path}'. It may have moved or been removed.")
        return sorted({first + slash for first, slash, _ in below}, key=lambda one: (one[-1] != "/", one))

    def file(self, repo: str, path: str) -> Details:
        """What is known about a source file."""
        code, with_ref = CodeRef(repo, path), self.stats.with_ref
        citing = {one.ref: one for one in citing_code(self._revision, code, []) if self.sight.opens(one.ref)}
        own = (one for one in self.private_memories() if any(about.file == code.file for about in one.about))
        written = (one for demand in self.stats.demands for one in self.committed_findings(demand))
        rules = map(self.rule, self.rule_paths())
        commits = (one for one in self._index(repo).history() if path in one.paths)
        return {
            "memories": [one for one in (*own, *map(with_ref, citing)) if one and one.status == "active"],
            "written": [
                (file, one)
                for file, one in written
                if path in one.text or any(map(code.is_file_of, one.anchors))
            ],
            "cited_by": [link for ref, link in citing.items() if not with_ref(ref)],
            "rules": [one.rule for one in rules if not one.problem and one.rule.applies_to(repo, path)],
            "demands": [one for one in self.stats.demands if code.file in files_of(one)],
            "commits": list(islice(commits, _MOST_PER_FILE)),
        }

    def files_named(self, words: Sequence[str]) -> Iterator[CodeRef]:
        """The source files whose paths hold every fragment."""
        for repo in sorted(self.config.repos):
            paths = (path for path in self._files(repo) if all(word in path.casefold() for word in words))
            yield from (CodeRef(repo, path) for path in paths)

    def _files(self, repo: str) -> list[str]:
        return self.stats.once_for_index(("files", repo), lambda: sorted(self._index(repo).listing()))

    def _places(self, repo: str) -> set[str]:
        """The files and the folders."""

        def find() -> set[str]:
            split = (path.split("/") for path in self._files(repo))
            return {"", *("/".join(names[: end + 1]) for names in split for end in range(len(names)))}

        return self.stats.once_for_index(("places", repo), find)

    def _index(self, repo: str) -> RepoIndex:
        self.config.repo(repo)
        return RepoIndex(self._snapshot, repo)

    # Documents

    def document_paths(self) -> list[str]:
        def find() -> list[str]:
            snapshot = self._snapshot
            below = (path for folder in _FOLDERS for path in sorted(e.path for e in snapshot.walk(folder)))
            copies = inherited.walk(snapshot, skill_file.FOLDER, memory_paths.INHERITED_FACTS)
            return [
                *filter(snapshot.oid, (memory_paths.SYSTEM_STATE, memory_paths.PAST_SUMMARY)),
                *filter(document_file.is_document, below),
                *(path for path, _ in copies if inherited.parent_of(path)),
            ]

        return self.stats.once("documents", find)

    def documents_with(self, words: Sequence[str]) -> Iterator[str]:
        """The paths of the documents that hold every fragment."""
        for path in self.document_paths():
            text = path.casefold() + (self._snapshot.read(path) or b"").decode(errors="replace").casefold()
            # What is redacted must not be found by guessing at it.
            if all(word in text for word in words) and all(word in self._shown_text(path) for word in words):
                yield path

    def _shown_text(self, path: str) -> str:
        return redact(f"{path} {(self._snapshot.read(path) or b'').decode(errors='replace')}").casefold()

    def document_heading(self, path: str) -> Details:
        data, text = self._snapshot.read(path) or b"", ""
        # A malformed one is listed by its path, and says what is wrong when it is opened.
        with suppress(BadInput):
            text = redact(decoding.decode(data, path, document_file.STORED_BYTES))
        return _heading(path, text[:8000]) | {"path": path, "size": len(data)}

    def document(self, whole: Shown, part: Shown) -> Details:
        """More about what `records.show` gave for a record, and for the part of it that is read."""
        is_folder = self._snapshot.read(whole.path) is None
        is_document = not is_folder and whole.path.lower().endswith(".md")
        text = frontmatter.split(part.text)[1] if is_document else part.text
        page = self._revision.wiki.pages.get(whole.path)
        return _heading(whole.path, whole.text if is_document else "") | {
            "page": page,
            "text": self._with_links(page.path, text) if page else text,
            "is_folder": is_folder,
            "is_markdown": is_document and not re.search(r"(?i)\.(rst|rest|txt|text)\.md$", whole.path),
        }

    def _with_links(self, path: str, text: str) -> str:
        """`text` with each `[[link]]` that resolves turned into a Markdown link."""

        def link(found: re.Match[str]) -> str:
            with suppress(BadInput):
                if inside := found["inside"]:
                    file, _, slug = self._revision.wiki.target(inside, path).partition("#section=")
                    relative = quote(posixpath.relpath(file, posixpath.dirname(path)))
                    return f"[{inside.rpartition('|')[2]}]({relative}{'#' * bool(slug)}{quote(slug)})"
            return found[0]

        lines = with_fences(text.split("\n"))
        return "\n".join(line if is_fenced else wiki_page.LINK.sub(link, line) for line, is_fenced in lines)

    # History

    def history(self, ref: str, since: str, rows: range) -> Iterator[HistoryRow]:
        """Those `rows` of the log. In the history of a record, each commit comes with its changes to it."""
        store, paths = self._workspace.store, paths_of(self._snapshot, ref) if ref else []
        start = clock.start_of(since) if since else None
        if ref and not paths[0].startswith(f"{ids.FOLDER}/"):
            paths += self._proposals_for({ref, *paths})
        for entry in read_log(
            store.branch, self.commit, paths, len(rows), since=start, skip=rows.start, with_paths=False
        ):
            difference = Difference(store, entry.commit)
            changes = self._changes(difference, paths, range(_FILES_PER_COMMIT)) if ref else []
            yield self._row(entry, difference, changes)

    def changes_in(self, commit: str, rows: range) -> Details:
        """A commit, those `rows` of its changes, and the curation order that it applied."""
        store = self._workspace.store
        (entry,) = read_log(store.branch, store.snapshot(commit).commit, [], 1, with_paths=False)
        difference = Difference(store, entry.commit)
        order = restoring.applied_by(difference)
        receipt = self.receipt(order) if order else None
        is_in_force = not (receipt and receipt.undone_by) if order else self.stands(entry.commit)
        return self._row(entry, difference, self._changes(difference, (), rows))._asdict() | {
            "order": order,
            "receipt": receipt,
            "is_undoable": is_in_force and restoring.is_undoable(difference),
        }

    def _row(self, entry: LogEntry, difference: Difference, changes: list[Change]) -> HistoryRow:
        events = [*_proposal_events(difference)] if self.sight.is_whole else []
        # A subject holds only an id, so that a secret in a memory is not copied into it.
        if named := re.fullmatch(r"(\w+) (?:proposed/)?([0-9a-f]{12})(?:\.json)?", entry.subject):
            memory = self.find_memory(named[2])
            if memory and not memory.is_withdrawn:
                entry = replace(entry, subject=f"{entry.subject}: {headline(memory.text, 60)}")
            for one in (one.proposal for one in events if one.proposal.id == named[2]):
                entry = replace(entry, subject=f"{named[1]} the proposal of {one.by} for {one.ref}")
        return HistoryRow(entry, changes, events)

    def _proposals_for(self, refs: set[str]) -> list[str]:
        """The files of the recent proposals, waiting or judged, that would change one of these records."""

        def find() -> list[Proposal]:
            store, folder = self._workspace.store, [proposal_file.FOLDER]
            entries = read_log(store.branch, self.commit, folder, _PROPOSALS_FOLLOWED)
            named = ((store.snapshot_from(one.commit), path) for one in entries for path in one.paths)
            return [*filter(None, (_proposal(snapshot, path) for snapshot, path in named))]

        recent = self.stats.once("proposals", find) if self.sight.is_whole else []
        return [one.path for one in recent if one.ref in refs]

    def _changes(self, difference: Difference, within: Sequence[str], rows: range) -> list[Change]:
        earlier, later = (Sight(self._workspace, one) for one in (difference.before, difference.after))

        def is_shown(path: str) -> bool:
            return later.opens(path) if difference.after.oid(path) else earlier.opens(path)

        changes = []
        for path in islice(filter(is_shown, difference.paths(within)), rows.start, rows.stop):
            current, is_restorable = self._snapshot.oid(path) or "", restoring.is_restorable(path)
            before, after = (
                one.commit if is_restorable and one.oid(path) not in (None, current) else ""
                for one in (difference.before, difference.after)
            )
            file = difference.of(path)
            if (proposal := _proposal(difference.after, path)) and proposal.action == "write":
                # Its file holds the whole text on one line of JSON.
                file = FileChange(path, difference.after.read(proposal.ref), proposal.text.encode())
            changes.append(
                Change(file if earlier.opens(path) else replace(file, before=None), current, before, after)
            )
        return changes


def files_of(demand: Demand) -> list[str]:
    """`REPO:PATH` for each file that its work changed, or that its branch has changed so far."""
    branch = demand.work_branch
    return (
        [*dict.fromkeys([*demand.files, *(f"{branch.repo}:{path}" for path in branch.files)])]
        if branch
        else [*demand.files]
    )


def _proposal(snapshot: Snapshot, path: str) -> Proposal | None:
    with suppress(BadInput):
        return proposal_file.find(snapshot, path) if proposal_file.is_path(path) else None
    return None


def _proposal_events(difference: Difference) -> Iterator[ProposalEvent]:
    for path in difference.paths([proposal_file.FOLDER]):
        if waiting := _proposal(difference.after, path):
            yield ProposalEvent(waiting, "proposed")
        elif judged := _proposal(difference.before, path):
            before, after = (
                shown.hashes_of(one, judged.ref) for one in (difference.before, difference.after)
            )
            yield ProposalEvent(judged, "discarded" if before == after else "applied")


def _meter(workspace: Workspace) -> Meter | None:
    with suppress(BadInput):
        return Packages(workspace).meter()
    return None


def _heading(path: str, text: str) -> Details:
    sections, source = [one for one in passages.sections(path, text) if one.level], ""
    with suppress(BadInput):
        source = str(frontmatter.parse(text, path)[0].get("source", ""))
    name = path.removesuffix("/SKILL.md").rpartition("/")[2]
    title = (sections[0].title if sections else "") or name or "Files"
    return {"title": title, "source": source, "sections": sections}
