"""Collect what could go into a demand's package from one knowledge commit."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from orchestrator.base.code_refs import CodeRef
from orchestrator.base.errors import BadInput
from orchestrator.demands import artifact_refs, criteria, demand_folder, demand_links, findings, order_file
from orchestrator.demands.criteria import Criterion
from orchestrator.demands.demand_folder import Demand
from orchestrator.documents.archive import read_document
from orchestrator.index.reader import RepoIndex
from orchestrator.memory import lookup, remedy_memories, staleness, usage
from orchestrator.memory.catalogue import build_during
from orchestrator.memory.lookup import StoredMemories
from orchestrator.memory.memory_file import HOWTO, Memory, id_of
from orchestrator.memory.revision import Revision
from orchestrator.memory.staleness import CheckedMemory
from orchestrator.package import checklists, history_segment, notes
from orchestrator.package.imported_rules import is_imported
from orchestrator.package.material import CandidateFile, Material, Note, Omission
from orchestrator.rules.rule_file import Rule, load_rules
from orchestrator.search import entities, files, files_for_ticket
from orchestrator.search.files import MOST_LEADING, FileHit
from orchestrator.search.files.corpus import Postings
from orchestrator.search.memories import recall
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import frontmatter, markdown
from orchestrator.text.display import headline, human_size, one_line
from orchestrator.text.terms import terms

log = logging.getLogger(__name__)

_SYMBOLS, _TESTS_SHOWN = 4, 4
_WITHHELD = Omission(f"{memory_paths.FOLDER}/", "withheld: this demand is in the project's holdout")


def _checklist(demand: Demand, criteria: Sequence[Criterion]) -> Iterator[Note]:
    if lines := [f"{one.number}. ({one.state}) {one.text} [{one.rule}]" for one in criteria if one.rule]:
        settling = markdown.code(f"orchestrator demand criterion {demand.id} N --evidence REF")
        remarks = (f"Rules add these acceptance criteria. Meet each with {settling}.",)
        yield Note(demand.path(demand_folder.RECORD), "Checklist for", "\n".join(lines), remarks=remarks)


def _own(
    revision: Revision, demand: Demand, unreadable: list[Omission], *, with_findings: bool = True
) -> Iterator[Note]:
    """What an agent that takes the demand up again should know."""
    snapshot = revision.snapshot
    if progress := demand_folder.read_progress(snapshot, demand).strip():
        yield Note(demand.path(demand_folder.PROGRESS), "Progress", progress)
    if stored := artifact_refs.of_demand(snapshot, demand.id):
        lines = "\n".join(
            f"{artifact.ref} ({artifact.type}, {human_size(artifact.size)})" for artifact in stored
        )
        label = "Artifacts, for `orchestrator artifact get REF --output FILE`, in"
        yield Note(demand.path(demand_folder.ARTIFACTS_FOLDER), label, lines)
    if not with_findings:
        return
    known, memories = StoredMemories(snapshot, quick=True), lookup.own(snapshot, demand.id)
    withdrawn = {memory.id for memory in memories if memory.is_withdrawn}

    def is_outdated(text: str) -> bool:
        """Whether the project had these words, and has since withdrawn or changed them."""
        with suppress(BadInput):
            if stored := known.get(id_of(text)):
                return (stored.is_withdrawn and not stored.is_outdone) or stored.words_id != id_of(text)
        return False

    def stands(text: str) -> bool:
        return id_of(text) not in withdrawn and not is_outdated(text)

    for memory in memories:
        if (
            memory.status == "active"
            and (memory.kind == HOWTO or not memory.remedy)
            and memory.reaches(revision.audience)
            and not is_outdated(memory.text)
        ):
            yield Note(memory.id, notes.kind_of(memory), memory.text)
    for path in findings.committed_files(snapshot, demand.id):
        try:
            written = findings.read_committed(snapshot, path)
        except BadInput as problem:
            unreadable.append(Omission(path, one_line(str(problem), 200)))
        else:
            yield from (Note(path, "Finding in", finding.text) for finding in written if stands(finding.text))


def _of_linked(revision: Revision, demand: Demand, unreadable: list[Omission]) -> Iterator[Note]:
    """The linked demands and their work so far.

    That work is left out where it waits for a person: with `memory.review`, and on a stranger's ticket.
    """
    snapshot = revision.snapshot
    others = [
        (relation, other) for relation, other in demand_links.linked(snapshot, demand) if not other.proposed
    ]
    if lines := [f"{demand.id} {demand_links.in_words(r)} {o.id} ({o.status}): {o.title}" for r, o in others]:
        yield Note(demand.path(demand_folder.RECORD), "Linked demands, in", "\n".join(lines))
    shown = {
        other.id: other for _, other in others if not (snapshot.config.memory.review or other.by_stranger)
    }
    for other in shown.values():
        with suppress(BadInput):
            remarks = (f"It is of the linked demand {markdown.code(other.id)}.",)
            work = _own(revision, other, unreadable, with_findings=not revision.is_held_out)
            yield from (replace(note, remarks=remarks) for note in work)


def _linked_findings(revision: Revision, demand: Demand) -> list[CheckedMemory]:
    """The memories that linked demands left when they ended, as they stand now."""
    snapshot = revision.snapshot
    ids = [name for _, other in demand_links.linked(snapshot, demand) for name in other.memories]
    found = {one.id: one for one in revision.catalogue.with_ids(ids) if isinstance(one, Memory)}
    active = [found[name] for name in dict.fromkeys(ids) if name in found and found[name].status == "active"]
    return staleness.checked(revision, [memory for memory in active if revision.reaches(memory)])


def without_demand(snapshot: Snapshot, audience: str = "") -> Material:
    """What every package of the project for that audience must have room for."""
    config = snapshot.config
    # An imported rule that a person edited outlives `repo remove`, and is then for no demand.
    rules = [
        rule
        for rule in load_rules(snapshot)
        if not (is_imported(rule) and rule.repos) or any(map(rule.applies_to, config.repos))
    ]
    return Material(
        project=config.full_name if config.account != "default" else config.project,
        all_repos=tuple(sorted(config.repos)),
        rules=tuple(rule for rule in rules if rule.reaches(audience)),
        for_others=tuple(
            Omission(rule.path, f"for {', '.join(rule.audience)}: {one_line(rule.description, 160)}")
            for rule in rules
            if not rule.reaches(audience)
        ),
        maps=dict.fromkeys(sorted(config.repos), ""),
    )


def standing(revision: Revision, repos: Sequence[str] = ()) -> Material:
    """The material of the stable blocks, for work on `repos`, or by default on every repository."""
    repos = repos or sorted(revision.snapshot.config.repos)
    return _with_standing(revision, repos, recall.standing_memories(revision, repos))


def for_order(revision: Revision, demand_id: str, order: order_file.Order) -> Material:
    """A curator changes no code, so it gets nothing that is for one repository."""
    base = _with_standing(revision, [], recall.standing_memories(revision, []))
    is_reviewed = revision.snapshot.config.memory.review
    return replace(base, demand=demand_id, order=order, howtos=(), is_reviewed=is_reviewed)


def gather(revision: Revision, demand_id: str) -> Material:
    snapshot = revision.snapshot
    demand = demand_folder.load(snapshot, demand_id)
    if order := order_file.load_order(snapshot, demand.id):
        return for_order(revision, demand.id, order)
    return _for_task(revision, demand.involved(snapshot), demand, *_spec_and_query(snapshot, demand))


def for_prompt(revision: Revision, repo: str, prompt: str, demand_id: str | None) -> Material:
    """For what a person typed in a checkout of `repo`, whose branch may be a demand's."""
    if demand_id is None:
        return _for_task(revision, [repo], None, "", prompt, is_prompt=True)
    demand = demand_folder.load(revision.snapshot, demand_id)
    spec, query = _spec_and_query(revision.snapshot, demand)
    title, _, body = query.partition("\n")
    return _for_task(revision, [repo], demand, spec, f"{title} {prompt}\n{body}", is_prompt=True)


def _work(
    revision: Revision, demand: Demand, base: Material, likely: checklists.Files, unreadable: list[Omission]
) -> tuple[Note, ...]:
    snapshot = revision.snapshot
    checks, own = checklists.of_demand(snapshot, demand, lambda: likely), {rule.path for rule in base.rules}
    asked = [one for one in criteria.of_demand(snapshot, demand, checks) if one.rule in own] if checks else []
    return (
        *_checklist(demand, asked),
        *_own(revision, demand, unreadable),
        *_of_linked(revision, demand, unreadable),
    )


def _for_task(
    revision: Revision,
    repos: Sequence[str],
    demand: Demand | None,
    spec: str,
    query: str,
    *,
    is_prompt: bool = False,
) -> Material:
    demand_id = demand.id if demand else ""
    revision.is_held_out = bool(demand) and usage.is_held_out(revision.snapshot, demand_id)
    build_during(lambda: [Postings(revision, name) for name in repos], revision.snapshot, revision.cache)
    always = recall.standing_memories(revision, repos)
    base = _with_standing(revision, repos, always)
    indexes = {name: RepoIndex(revision.snapshot, name) for name in repos}
    candidates = tuple(_candidate_files(revision, demand_id, query, indexes, is_prompt=is_prompt))
    likely = [(candidate.repo, candidate.path) for candidate in candidates if candidate.likely]
    unreadable = [Omission(path, one_line(problem, 200)) for path, problem in recall.problems(revision)]
    work = _work(revision, demand, base, likely, unreadable) if demand else ()
    for omission in unreadable[:10]:
        log.warning(f"Passed over {omission.ref}: {omission.reason}")
    definitions = {CodeRef(one.repo, one.path, name) for one in candidates for name in one.symbols}
    recalled = recall.recall(revision, query, likely, repos, definitions)
    relevant = (_linked_findings(revision, demand) if demand else []) + [
        CheckedMemory(
            hit.entry,
            hit.stale_reason,
            staleness.remark(revision.code, hit.entry, is_stale=bool(hit.stale_reason)),
        )
        for hit in (*recalled.memories, *recalled.standing)
        if isinstance(hit.entry, Memory)
    ]
    local = {memory.ref: _is_in_point(revision, memory, likely) for memory in always.local}
    relevant = staleness.checked(revision, [memory for memory in always.local if local[memory.ref]]) + [
        hit for hit in relevant if hit.memory.ref not in local or not likely
    ]
    beside = [*always.instructions, *always.pinned, *always.howtos]
    return replace(
        base,
        demand=demand_id,
        spec=spec,
        query=query,
        files=candidates,
        past=history_segment.gather(revision, demand_id, query, indexes, likely),
        memories=notes.ranked(list({hit.memory.ref: hit for hit in relevant}.values()), beside),
        passages=notes.passages(revision, entities.named(revision, query), recalled.passages),
        further=(_WITHHELD,) * revision.is_held_out
        + tuple(
            Omission(memory.ref, f"relevant, but ranked lower: {one_line(memory.text, 70)}")
            for memory in recalled.further
        ),
        work=work,
        rules_in_point=_in_point(base.rules, query),
        unreadable=tuple(unreadable),
    )


def _is_in_point(revision: Revision, howto: Memory, likely: Sequence[tuple[str, str]]) -> bool:
    folders = recall.folders_of(revision, howto)
    return any(own == repo and path.startswith(folder) for repo, folder in folders for own, path in likely)


def likely_files(snapshot: Snapshot, demand: Demand) -> list[tuple[str, str]]:
    """The repository and path of each file that the demand's package calls likely."""
    indexes = {name: RepoIndex(snapshot, name) for name in demand.involved(snapshot)}
    found = _candidate_files(Revision(snapshot), demand.id, _spec_and_query(snapshot, demand)[1], indexes)
    return [(candidate.repo, candidate.path) for candidate in found if candidate.likely]


def _spec_and_query(snapshot: Snapshot, demand: Demand) -> tuple[str, str]:
    """Ranking weighs the first line as the title."""
    spec = demand_folder.read_spec(snapshot, demand) or demand.title
    body = frontmatter.split(spec)[1]
    return spec, body if headline(body, len(demand.title)) == demand.title else f"{demand.title}\n{body}"


def _with_standing(revision: Revision, repos: Sequence[str], always: recall.Standing) -> Material:
    snapshot, several = revision.snapshot, len(repos) > 1
    return replace(
        without_demand(snapshot, revision.audience),
        maps={name: remedy_memories.allowed_map(revision, name) for name in repos},
        instructions=notes.standing(always.instructions, several),
        pinned=notes.standing(always.pinned, several),
        howtos=notes.howtos(always.howtos, several),
        state=_state(revision),
    )


def _state(revision: Revision) -> str:
    """The system state, or empty if it is malformed. `recall.problems` reports that case."""
    try:
        return frontmatter.split(read_document(revision.snapshot, memory_paths.SYSTEM_STATE))[1]
    except BadInput:
        return ""


def _candidate_files(
    revision: Revision, demand_id: str, spec: str, indexes: dict[str, RepoIndex], *, is_prompt: bool = False
) -> Iterator[CandidateFile]:
    hits = files.leading(
        files_for_ticket.files_for(
            revision,
            spec,
            repos=list(indexes),
            limit=MOST_LEADING,
            demand=demand_id,
            is_quick=is_prompt,
            only_likely_tests=True,
        )
    )
    likely = files.likely(hits)
    if is_prompt:
        # A prompt may be no task at all, and gets only the best leads.
        hits = likely = likely if demand_id or files_for_ticket.is_about(revision, spec, likely[:3]) else []
    tests = _tests_shown(likely)
    for hit in hits:
        own = tuple(path for (_, path), covered in tests.items() if covered is hit)
        if hit in likely or hit.spans or (hit.repo, hit.path) not in tests:
            commands = remedy_memories.commands_for(revision, indexes[hit.repo], own)
            symbols = hit.symbols[:_SYMBOLS] if hit in likely else ()
            yield CandidateFile(hit.repo, hit.path, hit.why, hit in likely, hit.spans, own, commands, symbols)


def _tests_shown(likely: Sequence[FileHit]) -> dict[tuple[str, str], FileHit]:
    """The tests to show, each with the file that it covers: two for the best file, one for each other."""
    shown: dict[tuple[str, str], FileHit] = {}
    for rank, hit in enumerate(likely):
        for path in hit.tests[: 1 if rank else 2]:
            shown.setdefault((hit.repo, path), hit)
    return dict(list(shown.items())[:_TESTS_SHOWN])


def _in_point(rules: Sequence[Rule], spec: str) -> frozenset[str]:
    """The on-demand rules whose descriptions share two terms with the spec, or the only one they have."""
    described = {rule.path: set(terms(rule.description)) for rule in rules if rule.load == "on-demand"}
    wanted = set(terms(spec[:20_000])) if described else set()
    return frozenset(path for path, own in described.items() if own and len(own & wanted) >= min(2, len(own)))
