"""Propose remedies and test commands from the transcripts of past runs. Nothing else is read."""

import logging
import posixpath
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from orchestrator.api.curation.harvesting import Harvested, Proposal
from orchestrator.api.workspace import Workspace
from orchestrator.base.errors import BadInput, NotFound
from orchestrator.demands.findings import Finding
from orchestrator.hosts import shell_commands, transcripts
from orchestrator.hosts.shell_commands import Line
from orchestrator.hosts.shell_outcomes import Outcome, outcome_of
from orchestrator.hosts.transcripts import Transcript
from orchestrator.index.reader import RepoIndex
from orchestrator.memory import remedy, remedy_memories
from orchestrator.memory.demand_findings import as_memory
from orchestrator.memory.memory_file import HOWTO
from orchestrator.memory.remedy import Remedy
from orchestrator.memory.remedy_learning import Book, Lesson, Watch, of_test_run, short_name
from orchestrator.memory.revision import Revision
from orchestrator.memory.writer import Writer
from orchestrator.store.config import Repo
from orchestrator.store.snapshot import Draft
from orchestrator.text.display import plural

log = logging.getLogger(__name__)


def harvest(workspace: Workspace, path: str | Path, repos: Sequence[str] = ()) -> Harvested:
    snapshot, path = workspace.read(), Path(path).expanduser()
    config = snapshot.config
    for name in repos:
        config.repo(name)
    if not path.exists():
        raise NotFound(f"There is no {path}. Name a transcript, or a folder that holds some.")
    # Only what teaches is kept of each, since a folder can hold years of them.
    runs = [trimmed(one) for file in transcripts.find(path) if (one := transcripts.read(file))]
    if not runs:
        raise BadInput(f"{path} holds no transcript of Claude Code, Codex, Copilot or Gemini.")
    files = {name: RepoIndex(snapshot, name).listing() for name in repos or config.repos}
    found: list[tuple[Remedy, list[str]]] = []
    for name, own in _by_repo(sorted(runs, key=lambda run: run.started), config.repos, files, repos).items():
        book, guessed = Book(), {runner.command for runner in RepoIndex(snapshot, name).runners}
        for run in own:
            for _ in replay(run, name, _top(run, files[name]) or _folder(run), book, files[name]):
                pass
        shared = (one for one in book.ranked() if not one.stays_here and one.adds_to(guessed))
        found += [(one, book.runs[one.text]) for one in remedy.consistent(shared)]

    def change(draft: Draft) -> Harvested:
        writer, proposals = Writer(draft, workspace.actor, workspace.agent), []
        stored = [m for m in Revision(draft).catalogue.remedies() if not m.is_withdrawn]
        others = [(memory.kind, its) for memory in stored if (its := remedy.parse(memory.text))]
        howtos = [its for kind, its in others if kind == HOWTO]
        for one, names in found:
            if writer.known.get(one.id) or any(one.contradicts(its) for _, its in others):
                continue
            is_howto = one.is_confirmed(len(names)) and one.has_room_among(howtos)
            howtos += [one] * is_howto
            finding = Finding(one.text, HOWTO if is_howto else "finding")
            memory = remedy_memories.marked(as_memory(finding, workspace.actor))
            sources = tuple(f"run-{name}" for name in names)
            writer.admit(memory.changed(status="proposed", sources=sources))
            proposals.append(Proposal(memory.id, "remedy", memory.text, "", sources, (), ()))
        draft.describe(f"Propose {plural(len(proposals), 'remedy', 'remedies')}")
        return Harvested(tuple(proposals), 0, len(found) - len(proposals))

    return workspace.write(change)


def replay(
    run: Transcript, repo: str, top: str, book: Book, files: Container[str] = ()
) -> Iterator[tuple[Line, Outcome, Lesson]]:
    """Learn from each command of a run, in order, as the hooks would have. `files` are the checkout's."""
    watch, name = Watch(repo), short_name(run.origin or run.session)
    for command in run.commands:
        if command.after_edit:
            watch.note_edit()
        line = shell_commands.parse(command.line, command.folder, top)
        outcome = outcome_of(line, command.output, command.failed)
        lesson = watch.see(
            line, outcome, remedy.consistent(book.ranked()) if outcome.cause or watch.state else ()
        )
        if outcome.worked and (seen := of_test_run(repo, line, top, files.__contains__)):
            lesson = lesson._replace(worked=[*lesson.worked, seen])
        book.note(lesson, name)
        yield line, outcome, lesson


def _folder(run: Transcript) -> str:
    return posixpath.normpath(posixpath.join("/", run.folder))


def trimmed(run: Transcript) -> Transcript:
    """With whole paths, which a published transcript may have made relative, and no output of a mere look."""
    start, commands = run.folder if run.folder.startswith("./") else "\0", []
    for one in run.commands:
        line, folder = one.line.replace(start, _folder(run)), posixpath.join("/", one.folder or run.folder)
        output = (
            one.output if one.failed is not False or shell_commands.parse(line, folder, "/").attempts else ""
        )
        commands.append(one._replace(line=line, output=output, folder=posixpath.normpath(folder)))
    run.commands, run.acts = commands, []
    return run


def _top(run: Transcript, files: Container[str]) -> str | None:
    """The checkout's top, as the repository's files that the commands name show it."""
    votes: Counter[str] = Counter()
    for command in run.commands:
        for word in (word for word in command.line[:2000].split() if "/" in word):
            parts = posixpath.normpath(posixpath.join(command.folder, word.partition("::")[0])).split("/")
            tops = (at for at in range(2, len(parts) - 1) if "/".join(parts[at:]) in files)
            votes.update("/".join(parts[:at]) for at in tops)
    # A word after `cd FOLDER &&` votes for the folder above, so a deeper top that has any votes is the one.
    first = max(votes, key=votes.__getitem__, default=None)
    return max((top for top in votes if f"{top}/".startswith(f"{first}/")), key=len, default=None)


def _by_repo(
    runs: list[Transcript],
    repos: Mapping[str, Repo],
    files: Mapping[str, Container[str]],
    given: Sequence[str],
) -> dict[str, list[Transcript]]:
    """A run is of the repository that its folder is named after. A host keeps other projects' runs too."""

    def named(run: Transcript) -> str | None:
        folders = _folder(run).split("/")[::-1]
        names = {Path(repo.source).stem: name for name, repo in repos.items()} | {
            name: name for name in repos
        }
        return next((names[folder] for folder in folders if folder in names), None)

    only = next(iter(files)) if len(files) == 1 else None
    takes_all = not any(map(named, runs)) and (given or len({run.folder for run in runs}) == 1)
    found, unknown = defaultdict(list), 0
    for run in runs:
        name = named(run)
        if name is None and only and (takes_all or (given and _top(run, files[only]))):
            name = only
        if name and name in files:
            found[name].append(run)
        unknown += name is None
    if unknown:
        log.warning(
            f"Passed over {plural(unknown, 'run')} in folders that are not named after a repository. "
            "If they are of one, name just those transcripts, and give --repo."
        )
    return found
