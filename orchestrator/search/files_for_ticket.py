"""The files that a ticket needs, from its words, the entities that it names and closed demands like it."""

from collections.abc import Sequence

from orchestrator.base.code_refs import CodeRef
from orchestrator.memory.revision import Revision
from orchestrator.search import entities
from orchestrator.search.files import FileHit, locate
from orchestrator.search.files.corpus import Corpus, Postings
from orchestrator.search.memories.recall import similar_demands
from orchestrator.text.terms import terms


def is_about(revision: Revision, text: str, hits: Sequence[FileHit]) -> bool:
    """Whether `text` has to do with any of `hits`, which are of one repository.

    Scores only compare files, so even a remark that is about no code has a best one.
    """
    from orchestrator.search import prompts

    wanted = set(prompts.telling(terms(text)))
    if not (hits and wanted):
        return False
    corpus = Corpus([Postings(revision, hits[0].repo)], wanted)

    def held(hit: FileHit, field: str) -> int:
        return sum(corpus.fields[field].holds(corpus.numbers[hit.repo, hit.path], term) for term in wanted)

    return any(
        held(hit, "path") or held(hit, "names") or held(hit, "text") >= min(2, len(wanted)) for hit in hits
    )


def files_for(
    revision: Revision,
    text: str,
    *,
    repos: Sequence[str],
    limit: int,
    demand: str = "",
    is_quick: bool = False,
    only_likely_tests: bool = False,
) -> list[FileHit]:
    """`demand` is the ticket's own id, if it has one: it is no precedent for itself."""
    similar = [
        (closed.id, closed.title, [(file.repo, file.path) for file in map(CodeRef.of_file, closed.files)])
        for closed in similar_demands(revision, text, without=demand)
    ]
    named = entities.files(revision, text)
    return locate(
        revision,
        text,
        repos=repos,
        limit=limit,
        similar=similar,
        entities=named,
        is_quick=is_quick,
        only_likely_tests=only_likely_tests,
    )
