"""The impact of changed paths, from one knowledge commit and no checkout."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from orchestrator.api.code.impact_model import AffectedMemory, ApplyingRule, CoveringTest, Dependent, Impact
from orchestrator.api.code.outlines import indexed_repos
from orchestrator.base.code_refs import CodeRef
from orchestrator.base.errors import BadInput
from orchestrator.index.importers import Importers
from orchestrator.index.imports import stem, tested_stem
from orchestrator.index.model import Listed
from orchestrator.index.reader import RepoIndex
from orchestrator.index.runner_table import holds_tests
from orchestrator.memory import anchors, entries, remedy_memories, staleness
from orchestrator.memory.memory_file import Memory
from orchestrator.memory.revision import Revision
from orchestrator.rules.rule_file import load_rules
from orchestrator.search import companions
from orchestrator.store.snapshot import Snapshot
from orchestrator.text.display import one_line

_DEPTH = 3
_MOST = {"dependents": 20, "tests": 10, "companions": 6, "rules": 15, "memories": 15}
_SWEEP = 30
#: The lowest score at which a test is listed. Importing a changed file is enough, and so is changing in about
#: a sixth of that file's commits.
_WEAKEST = 5


def assess(
    revision: Revision,
    written: Sequence[str],
    repo: str | None,
    holds: Callable[[entries.Entry], bool] = lambda _: True,
) -> Impact:
    """`holds` tells whether a memory holds on the caller's branch."""
    snapshot = revision.snapshot
    index, given = _located(snapshot, written, repo)
    listing = index.listing()
    paths = sorted({path for one in given for path in _files_of(one, listing)})
    known = [path for path in paths if path in listing]
    importers = Importers(index, revision.cache, listing)
    dependents = _dependents(importers, listing, known)
    tests = _tests(index, importers, listing, known, dependents[: _MOST["dependents"]])
    shown = tests[: _MOST["tests"]]
    lacking = companions.lacking(index, paths)
    rules = _rules(revision, index.name, paths)
    memories, about = _memories(revision, index.name, paths, holds)
    found = dict(zip(_MOST, (len(dependents), len(tests), len(lacking), len(rules), about), strict=True))
    return Impact(
        commit=snapshot.commit,
        repo=index.name,
        paths=paths,
        new=[path for path in paths if path not in listing],
        dependents=dependents[: _MOST["dependents"]],
        tests=list(map(CoveringTest, shown, remedy_memories.commands_for(revision, index, shown))),
        companions=lacking[: _MOST["companions"]],
        rules=rules[: _MOST["rules"]],
        memories=memories,
        left_out={key: count - _MOST[key] for key, count in found.items() if count > _MOST[key]},
    )


def _located(snapshot: Snapshot, written: Sequence[str], repo: str | None) -> tuple[RepoIndex, list[str]]:
    """The repository that is named, or else the one that lists most of the paths."""
    refs = [CodeRef.of_file(one, snapshot.config.repos) for one in written]
    for ref in refs:
        if {"", ".", ".."} & set(ref.path.removesuffix("/").split("/")):
            raise BadInput(f"'{one_line(ref.path, 200)}' is no path from a repository's top. Give one.")
    named = sorted({ref.repo for ref in refs if ref.repo} | ({repo} if repo else set()))
    if len(named) > 1:
        raise BadInput(f"The paths are in {' and '.join(named)}. Ask about one repository at a time.")
    indexes = [RepoIndex(snapshot, name) for name in indexed_repos(snapshot, named)]
    counts = [sum(bool(index.listed(ref.path)) for ref in refs[:100]) for index in indexes]
    best = [index for index, count in zip(indexes, counts, strict=True) if count == max(counts)]
    if refs and len(best) > 1:
        raise BadInput(f"The paths could be in {' or '.join(i.name for i in best)}. Name the repository.")
    return best[0], [ref.path for ref in refs]


def _files_of(path: str, listing: Collection[str]) -> list[str]:
    """The listed files at or below `path`, or else the path itself, as a new file."""
    folder = path.removesuffix("/") + "/"
    return [path] if path in listing else [one for one in listing if one.startswith(folder)] or [folder[:-1]]


def _dependents(
    importers: Importers, listing: Mapping[str, Listed], changed: Sequence[str]
) -> list[Dependent]:
    """Nearest first. No further depth is searched once the list is full."""
    found: list[Dependent] = []
    rest = {path for path, row in listing.items() if row.role == "source"}.difference(changed)
    ring: Collection[str] = set(changed)
    for depth in range(1, _DEPTH + 1):
        if len(found) >= _MOST["dependents"] or not ring:
            break
        ring = imported = importers.of(ring, rest)
        rest -= imported.keys()
        own = [Dependent(path, depth, targets[0]) for path, targets in imported.items()]
        found += sorted(own, key=lambda one: (-_shared_folders(one.path, one.via), one.path))
    return found


def _shared_folders(path: str, other: str) -> int:
    pairs = list(zip(path.split("/")[:-1], other.split("/")[:-1], strict=False))
    return next((at for at, (one, two) in enumerate(pairs) if one != two), len(pairs))


def _tests(
    index: RepoIndex,
    importers: Importers,
    listing: Mapping[str, Listed],
    changed: Sequence[str],
    dependents: Sequence[Dependent],
) -> list[str]:
    """The tests to run, best first.

    Changed tests lead. The others score by a matching name, shared commits and imports. A name that matches
    only a dependent scores least.
    """
    tests = {path for path, row in listing.items() if row.role == "test"}
    scores: Counter[str] = Counter(dict.fromkeys(changed, 100))
    by_name: dict[str, list[str]] = {}
    names = {stem(path) for path in (*changed, *(one.path for one in dependents))}
    for test in (test for test in tests if any(name in test for name in names)):
        by_name.setdefault(tested_stem(test), []).append(test)
    for path, points in (*((path, 20) for path in changed), *((d.path, 6 // d.depth) for d in dependents)):
        nearness = {test: _shared_folders(test, path) for test in by_name.get(stem(path), ())}
        nearest = [test for test in nearness if nearness[test] == max(nearness.values())]
        scores.update(dict.fromkeys(nearest, points // max(len(nearest), 1)))
    scores.update(dict.fromkeys(importers.of(set(changed), tests), 7))
    scores.update(_by_shared_commits(index, set(changed) - tests, tests))
    ranked = sorted((path for path in scores if scores[path] >= _WEAKEST), key=lambda p: (-scores[p], p))
    # Telling a test from a helper means reading its record, so those far down the ranking are only counted.
    opened = 3 * _MOST["tests"] + len(changed)
    return [
        path
        for at, path in enumerate(ranked)
        if at >= opened or ((file := index.file(path)) and file.language and holds_tests(file))
    ]


def _by_shared_commits(index: RepoIndex, changed: set[str], tests: set[str]) -> Counter[str]:
    commits: Counter[str] = Counter()
    pairs: Counter[tuple[str, str]] = Counter()
    for change in index.history():
        if len(change.paths) <= _SWEEP and (own := changed.intersection(change.paths)):
            commits.update(own)
            pairs.update((path, test) for path in own for test in tests.intersection(change.paths))
    points: Counter[str] = Counter()
    for (path, test), count in pairs.items():
        points[test] += 30 * count // (commits[path] + 2) if count > 1 else 0
    return points


def _rules(revision: Revision, repo: str, paths: Sequence[str]) -> list[ApplyingRule]:
    """The rules that apply to the paths. Those scoped to paths come before the general ones."""
    applying = [
        rule
        for rule in load_rules(revision.snapshot)
        if rule.reaches(revision.audience)
        if (rule.paths or rule.load == "always") and any(rule.applies_to(repo, path) for path in paths)
    ]
    applying.sort(key=lambda rule: not rule.paths)
    return [ApplyingRule(rule.path, one_line(rule.description, 160)) for rule in applying]


def _memories(
    revision: Revision, repo: str, paths: Sequence[str], holds: Callable[[entries.Entry], bool]
) -> tuple[list[AffectedMemory], int]:
    """The first memories about the paths, and their total.

    Explicit anchors rank first, and then the newest.
    """
    files = {CodeRef(repo, path).file for path in paths}
    found = [
        memory
        for memory in revision.catalogue.anchored(files)
        if entries.reaches(memory, revision.audience)
        and holds(memory)
        and any(a.file in files for a in memory.about)
    ]
    found.sort(key=lambda m: (any(a.file in files for a in m.anchors), m.date, m.ref), reverse=True)
    shown = found[: _MOST["memories"]]
    return [
        AffectedMemory(
            id=memory.ref,
            summary=one_line(memory.text, 200),
            stored_anchors=[
                anchor.stored()
                for anchor in (anchors.marked(memory) if isinstance(memory, Memory) else memory.about)
                if anchor.file in files
            ],
            stale=bool(reason),
            stale_reason=reason,
        )
        for memory, reason in zip(shown, staleness.reasons(revision, shown), strict=True)
    ], len(found)
