"""Remedies as memories: how they are counted, become how-tos, and lose their place.

A memory's key `remedy` has, as `runs`, the demands that have confirmed it since it last failed.
Only a demand whose findings need no review counts.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from orchestrator.index.reader import RepoIndex
from orchestrator.index.runner_table import seen_runner
from orchestrator.memory import lookup, remedy
from orchestrator.memory.memory_file import HOWTO, Memory
from orchestrator.memory.remedy import Remedy
from orchestrator.memory.revision import Revision

if TYPE_CHECKING:
    from orchestrator.memory.writer import Writer

_MOST_RUNS = 10
#: A line of the map lists commands as code spans, in groups that each end with the file that they are from.
_SPAN = r"(?P<ticks>`+)(?P<code>.+?)(?<!`)(?P=ticks)(?!`)"
_GROUP = r"(?P<commands>`.*?`)(?P<source> \((?:[\w./-]+|`.*?`)\))(?:; |$)"


def runs_of(memory: Memory) -> tuple[str, ...]:
    runs = memory.remedy.get("runs", ())
    return runs if isinstance(runs, tuple) else ()


def marked(memory: Memory) -> Memory:
    """`memory` with the key `remedy` and its repository, if it is a remedy or reports one's failure."""
    found = remedy.parse(memory.text) or remedy.stopped(memory.text)
    if found is None or memory.remedy:
        return memory
    return memory.changed(remedy={"runs": ()}, repos=(found.repo,), mentions=())


def make_way(writer: "Writer", arriving: Memory) -> None:
    """Drop those of an open demand's own remedies that its newest report contradicts."""
    new, failed = remedy.parse(arriving.text), remedy.stopped(arriving.text)
    for own in lookup.own(writer.draft, arriving.demand) if arriving.remedy else ():
        old = remedy.parse(own.text)
        is_outdated = (old and (old == failed or (new and new.contradicts(old)))) or (
            new and own.text == new.failure_text
        )
        if is_outdated and not own.is_withdrawn and not own.accepted_by:
            writer.draft.delete(own.path)


def admit(writer: "Writer", arriving: Memory, demand: str) -> Memory:
    """Store what a demand that has ended reports. A remedy that arrives as a how-to had three runs there."""
    is_trusted, reported = arriving.status == "active", remedy.parse(arriving.text)
    if failed := remedy.stopped(arriving.text):
        if is_trusted and (stored := writer.known.get(failed.id)) and _share_a_branch(stored, arriving):
            _demote(writer, stored, demand)
        return arriving.changed(status="superseded")
    if reported and reported.stays_here:
        return arriving.changed(status="superseded")
    before = writer.known.get(arriving.id)
    stored = writer.admit(arriving)
    if not (is_trusted and reported and stored.text == reported.text) or _is_vouched_for(stored):
        return stored
    # A later close or merge of a demand reports its remedies again, and is no new run.
    outdated = stored.remedy.get("outdated", ())
    if (stored.status != "active" and not stored.is_outdone) or demand in outdated:
        return stored
    runs = (*dict.fromkeys((*runs_of(stored), demand)),)[-_MOST_RUNS:]
    is_confirmed = (
        reported.is_confirmed(len(runs))
        or (arriving.kind == HOWTO and reported.is_confirmed(remedy.CONFIRMED, machines=len(runs)))
        or bool(before and (before.kind, before.status) == (HOWTO, "active"))
    )
    memory = stored.activated().changed(
        kind="finding", remedy={"runs": runs} | ({"outdated": outdated} if outdated else {})
    )
    others = _ranked(one for one in Revision(writer.draft).catalogue.remedies() if one.id != memory.id)
    others = [(one, its) for one, its in others if one.status == "active" and its.repo == reported.repo]
    rivals = [one for one, its in others if its.contradicts(reported) and _share_a_branch(one, memory)]
    if rivals and (_is_vouched_for(rivals[0]) or len(runs_of(rivals[0])) > len(runs)):
        return writer.keep_remedy(_outdone(memory, rivals[0]))
    others = [(one, its) for one, its in others if one not in rivals]
    for one in (*rivals, *(one for one, _ in others[remedy.MOST_KEPT - 1 :] if not _is_vouched_for(one))):
        writer.keep_remedy(_outdone(one, memory))
    has_room = reported.has_room_among(its for one, its in others if one.kind == HOWTO)
    is_howto = is_confirmed and has_room
    return writer.keep_remedy(memory.changed(kind=HOWTO) if is_howto else memory)


def _is_vouched_for(memory: Memory) -> bool:
    return memory.is_accepted or memory.is_protected


def _share_a_branch(one: Memory, other: Memory) -> bool:
    """A release branch may be set up in another way, so it tells nothing of the tracked branch."""
    return one.branches == other.branches or not set(one.branches).isdisjoint(other.branches)


def _outdone(memory: Memory, by: Memory) -> Memory:
    """Unlike what a person superseded, it comes back when it has more runs than its rival."""
    return memory.superseded(by=by).changed(kind="finding", remedy=memory.remedy | {"outdone_by": by.id})


def _demote(writer: "Writer", memory: Memory, demand: str) -> None:
    if memory.status != "active" or not memory.remedy:
        return
    if _is_vouched_for(memory):
        writer.rate(memory, demand, helped=False, reason="Its command failed.")
    else:
        reset = {"runs": (), "outdated": memory.sources[-_MOST_RUNS:]}
        writer.keep_remedy(memory.changed(kind="finding", remedy=memory.remedy | reset))


def _ranked(memories: Iterable[Memory]) -> list[tuple[Memory, Remedy]]:
    """A person's first, then how-tos, then by their runs."""
    found = [(memory, its) for memory in memories if (its := remedy.parse(memory.text))]
    found.sort(key=lambda pair: (not _is_vouched_for(pair[0]), pair[0].kind != HOWTO, -len(runs_of(pair[0]))))
    return found


def in_force(revision: Revision, repo: str) -> list[tuple[Memory, Remedy]]:
    """The remedies and test commands that a reader may be given, best first."""
    shared = (m for m in revision.catalogue.remedies() if _is_vouched_for(m) or runs_of(m))
    own = (memory for memory in revision.own if memory.remedy)
    usable = (m for m in (*shared, *own) if m.status == "active" and not m.wrong and revision.reaches(m))
    found = {its: memory for memory, its in reversed(_ranked(usable)) if its.repo == repo}
    # On a release branch, its own comes before the tracked branch's.
    best = sorted(_ranked(reversed(found.values())), key=lambda pair: not pair[0].branches)
    return [(found[its], its) for its in remedy.consistent(its for _, its in best)]


def commands_for(revision: Revision, index: RepoIndex, tests: Sequence[str]) -> tuple[str, ...]:
    """What runs each test file. Empty where that is not known, or a rule forbids it."""
    known = in_force(revision, index.name) if tests else []
    seen = [seen_runner(its.was, its.use) for _, its in known if not its.error]
    commands = (index.test_command(path, seen) for path in tests)
    return tuple("" if one and revision.refuses(index.name, one) else one for one in commands)


def allowed_map(revision: Revision, repo: str) -> str:
    """A repository's map, without the commands that a rule forbids."""
    text = RepoIndex(revision.snapshot, repo).map()

    def allowed(line: re.Match[str]) -> str:
        groups = [
            f"{', '.join(kept)}{group['source']}"
            for group in re.finditer(_GROUP, line["groups"])
            if (
                kept := [
                    span[0]
                    for span in re.finditer(_SPAN, group["commands"])
                    if not revision.refuses(repo, span["code"].strip())
                ]
            )
        ]
        return f"{line['purpose']}{'; '.join(groups)}\n" if groups else ""

    def section(found: re.Match[str]) -> str:
        lines = re.sub(r"(?P<purpose>- \w+: )(?P<groups>`.*)\n", allowed, found[2])
        return f"{found[1]}{lines}" if lines else ""

    return (
        re.sub(r"(\n## Commands\n\n?)((?:- .*\n)+)", section, text, count=1)
        if revision.command_checks
        else text
    )


def table(revision: Revision, repos: Collection[str]) -> dict[str, object]:
    """For the table of notes: what the hooks need to know of each repository's remedies."""
    catalogue = revision.catalogue
    # What is left of a forgotten one may be only its id.
    refused = [memory.id for memory in catalogue.memories("forgotten") if memory.remedy or not memory.text]
    refused += [
        memory.id
        for memory in catalogue.remedies()
        if memory.wrong or memory.id != memory.words_id or (memory.is_withdrawn and not memory.is_outdone)
    ]
    return {
        f"remedies {repo}": {
            "known": [
                (its.text, memory.ref, len(runs_of(memory)), _is_vouched_for(memory))
                for memory, its in in_force(revision, repo)
            ],
            "refused": refused,
            "checks": [vars(check) for check in revision.command_checks],
            "guessed": sorted({runner.command for runner in RepoIndex(revision.snapshot, repo).runners}),
        }
        for repo in repos
    }
