"""Collect what could go into a demand's package from one knowledge commit."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from orchestrator.code_refs import CodeRef
from orchestrator.demands import artifact_refs, demand_folder, findings, order_file
from orchestrator.demands.demand_folder import Demand
from orchestrator.errors import BadInput
from orchestrator.index.reader import RepoIndex
from orchestrator.memory import lookup, memory_paths
from orchestrator.memory.cycle.archive import read_document
from orchestrator.memory.revision import Revision
from orchestrator.package import history_segment, notes
from orchestrator.package.material import CandidateFile, Material, Note, Omission
from orchestrator.rules.rule_file import Rule, load_rules
from orchestrator.search import entities, files_for_ticket
from orchestrator.search.files import MOST_LEADING, FileHit, leading
from orchestrator.search.memories import recall
from orchestrator.search.memories import standing as standing_memories
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import frontmatter
from orchestrator.text.display import headline, human_size, one_line
from orchestrator.text.terms import terms

log = logging.getLogger(__name__)

#: So many files are likely, if they have this part of the best one's score.
_MOST_LIKELY, _LIKELY_FROM = 6, 0.6
_SYMBOLS, _TESTS_SHOWN = 4, 4


def without_demand(snapshot: Snapshot) -> Material:
    """What every package of the project must have room for."""
    config = snapshot.config
    return Material(
        project=f"{config.account}/{config.project}" if config.account != "default" else config.project,
        all_repos=tuple(sorted(config.repos)),
        rules=tuple(load_rules(snapshot)),
        maps=dict.fromkeys(sorted(config.repos), ""),
    )


def standing(revision: Revision) -> Material:
    """What a demand on every repository starts from."""
    repos = sorted(revision.snapshot.config.repos)
    return _with_standing(revision, repos, standing_memories.of(revision, repos))


def for_order(revision: Revision, demand_id: str, order: order_file.Order) -> Material:
    """A curator changes no code, so it gets nothing that is for one repository."""
    base = _with_standing(revision, [], standing_memories.of(revision, []))
    is_reviewed = revision.snapshot.config.memory.review
    return replace(base, demand=demand_id, order=order, howtos=(), is_reviewed=is_reviewed)


def gather(revision: Revision, demand_id: str) -> Material:
    snapshot = revision.snapshot
    demand = demand_folder.load(snapshot, demand_id)
    if order := order_file.load_order(snapshot, demand.id):
        return for_order(revision, demand.id, order)
    repos = demand.involved(snapshot)
    always = standing_memories.of(revision, repos)
    base = _with_standing(revision, repos, always)
    spec = demand_folder.read_spec(snapshot, demand) or demand.title
    # Ranking weighs the first line as the title.
    body = frontmatter.split(spec)[1]
    query = body if headline(body, len(demand.title)) == demand.title else f"{demand.title}\n{body}"
    indexes = {name: RepoIndex(snapshot, name) for name in repos}
    candidates = tuple(_candidate_files(revision, demand, query, indexes))
    likely = [(candidate.repo, candidate.path) for candidate in candidates if candidate.likely]
    unreadable = [Omission(path, one_line(problem, 200)) for path, problem in recall.problems(revision)]
    work = tuple(_work(snapshot, demand, unreadable))
    for omission in unreadable[:10]:
        log.warning(f"Passed over {omission.ref}: {omission.reason}")
    definitions = {CodeRef(one.repo, one.path, name) for one in candidates for name in one.symbols}
    recalled = recall.recall(revision, query, likely, repos, definitions)
    beside = [*always.instructions, *always.pinned, *always.howtos]
    return replace(
        base,
        demand=demand.id,
        spec=spec,
        query=query,
        files=candidates,
        past=history_segment.gather(revision, demand.id, query, indexes, likely),
        memories=notes.ranked([*recalled.memories, *recalled.standing], beside),
        passages=notes.passages(revision, entities.named(revision, query), recalled.passages),
        further=tuple(
            Omission(memory.ref, f"relevant, but ranked lower: {one_line(memory.text, 70)}")
            for memory in recalled.further
        ),
        work=work,
        rules_in_point=_in_point(base.rules, query),
        unreadable=tuple(unreadable),
    )


def _with_standing(revision: Revision, repos: Sequence[str], always: standing_memories.Standing) -> Material:
    snapshot, several = revision.snapshot, len(repos) > 1
    return replace(
        without_demand(snapshot),
        maps={name: RepoIndex(snapshot, name).map() for name in repos},
        instructions=notes.standing(always.instructions, several),
        pinned=notes.standing(always.pinned, several),
        howtos=notes.howtos(always.howtos, several),
        state=_state(revision),
    )


def _state(revision: Revision) -> str:
    """A malformed one is among `recall.problems`."""
    try:
        return frontmatter.split(read_document(revision.snapshot, memory_paths.SYSTEM_STATE))[1]
    except BadInput:
        return ""


def _candidate_files(
    revision: Revision, demand: Demand, spec: str, indexes: dict[str, RepoIndex]
) -> Iterator[CandidateFile]:
    hits = leading(
        files_for_ticket.files_for(revision, spec, repos=list(indexes), limit=MOST_LEADING, demand=demand.id)
    )
    likely = [hit for hit in hits[:_MOST_LIKELY] if hit.score >= _LIKELY_FROM * hits[0].score]
    tests = _tests_shown(likely)
    for hit in hits:
        own = tuple(path for (_, path), covered in tests.items() if covered is hit)
        if hit in likely or hit.spans or (hit.repo, hit.path) not in tests:
            commands = tuple(map(indexes[hit.repo].test_command, own))
            symbols = hit.symbols[:_SYMBOLS] if hit in likely else ()
            yield CandidateFile(hit.repo, hit.path, hit.why, hit in likely, hit.spans, own, commands, symbols)


def _tests_shown(likely: Sequence[FileHit]) -> dict[tuple[str, str], FileHit]:
    """Each with the file that it stands under: two for the first, and one for each of the next."""
    shown: dict[tuple[str, str], FileHit] = {}
    for rank, hit in enumerate(likely):
        for path in hit.tests[: 1 if rank else 2]:
            shown.setdefault((hit.repo, path), hit)
    return dict(list(shown.items())[:_TESTS_SHOWN])


def _work(snapshot: Snapshot, demand: Demand, unreadable: list[Omission]) -> Iterator[Note]:
    """What an agent that takes the demand up again should know."""
    if progress := demand_folder.read_progress(snapshot, demand).strip():
        yield Note(demand.path(demand_folder.PROGRESS), "Progress", progress)
    if stored := artifact_refs.of_demand(snapshot, demand.id):
        lines = "\n".join(
            f"{artifact.ref} ({artifact.type}, {human_size(artifact.size)})" for artifact in stored
        )
        label = "Artifacts, for `orchestrator artifact get REF --output FILE`, in"
        yield Note(demand.path(demand_folder.ARTIFACTS_FOLDER), label, lines)
    for memory in lookup.own(snapshot, demand.id):
        if memory.status == "active":
            yield Note(memory.id, notes.kind_of(memory), memory.text)
    for path in findings.committed_files(snapshot, demand.id):
        try:
            written = findings.read_committed(snapshot, path)
        except BadInput as problem:
            unreadable.append(Omission(path, one_line(str(problem), 200)))
        else:
            yield from (Note(path, "Finding in", finding.text) for finding in written)


def _in_point(rules: Sequence[Rule], spec: str) -> frozenset[str]:
    """The on-demand rules whose descriptions share two terms with the spec, or the only one they have."""
    described = {rule.path: set(terms(rule.description)) for rule in rules if rule.load == "on-demand"}
    wanted = set(terms(spec[:20_000])) if described else set()
    return frozenset(path for path, own in described.items() if own and len(own & wanted) >= min(2, len(own)))
