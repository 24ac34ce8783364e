"""Questions about the source code, answered from its index."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator import limits
from orchestrator.app.workspace import Workspace
from orchestrator.errors import BadInput, NotFound
from orchestrator.index.model import File
from orchestrator.index.reader import RepoIndex
from orchestrator.models import as_tuple
from orchestrator.search.files import FileHit
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import decoding


@dataclass(frozen=True)
class Located:
    #: The knowledge commit that was read.
    commit: str
    files: list[FileHit]


@dataclass(frozen=True)
class Definition:
    kind: str
    name: str
    signature: str
    doc: str
    start: int
    end: int


@dataclass(frozen=True)
class Outline:
    repo: str
    path: str
    language: str
    role: str
    lines: int
    imports: list[str]
    symbols: list[Definition]


class Code:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def locate(self, words: str, *, repos: Sequence[str] = (), limit: int = 10) -> Located:
        """The files that a ticket's text points to, best first, each with why it was chosen."""
        from orchestrator.app.tickets import read_ticket
        from orchestrator.search.files_for_ticket import files_for

        if limit < 1:
            raise BadInput(f"The limit is {limit}. Ask for at least one file.")
        if not words.strip():
            raise BadInput("There are no words to locate. Give a ticket's title or text.")
        ticket = read_ticket(None, words)
        revision = self._workspace.revision()
        snapshot = revision.snapshot
        names = _indexed(snapshot, as_tuple(repos))
        hits = files_for(revision, ticket.text or ticket.title, repos=names, limit=limit)
        return Located(snapshot.commit, hits)

    def outline(self, target: str) -> Outline:
        """The definitions in `[REPO:]PATH`, or with `#SYMBOL` those of one symbol and its members."""
        target = decoding.clean(target, "The path", limits.REF_BYTES)
        snapshot = self._workspace.read()
        repo, colon, rest = target.partition(":")
        names, place = ([repo], rest) if colon and repo in snapshot.config.repos else ([], target)
        indexes = [RepoIndex(snapshot, name) for name in _indexed(snapshot, names)]
        path, symbol = place.removeprefix("./"), ""
        if "#" in path and not any(index.listed(path) for index in indexes):
            path, _, symbol = path.rpartition("#")
        repo, file = _one_file(indexes, path)
        symbols = [s for s in file.symbols if not symbol or f".{symbol}." in f".{s.name}."]
        if symbol and not symbols:
            raise NotFound(f"{repo}:{path} defines no '{symbol}'. Leave out #{symbol} to see what it does.")
        definitions = [Definition(s.kind, s.name, s.signature, s.doc, s.start, s.end) for s in symbols]
        return Outline(repo, path, file.language, file.role, file.lines, list(file.imports), definitions)


def _indexed(snapshot: Snapshot, repos: Sequence[str]) -> list[str]:
    for name in repos:
        snapshot.config.repo(name)
    names = [name for name in sorted(set(repos or snapshot.config.repos)) if RepoIndex(snapshot, name).commit]
    if not names:
        raise NotFound("No code has been indexed yet. Run `repo add`, and then `index update`.")
    return names


def _one_file(indexes: Sequence[RepoIndex], path: str) -> tuple[str, File]:
    found = [(index.name, file) for index in indexes if (file := index.file(path))]
    if len(found) > 1:
        raise BadInput(f"Several repositories have it. Name {' or '.join(f'{r}:{path}' for r, _ in found)}.")
    if found:
        return found[0]
    for index in indexes:
        if listed := index.listed(path):
            raise NotFound(f"{index.name}:{path} was not indexed: {listed.skipped}.")
    raise NotFound(
        f"The index has no file '{path}'. Give its path from the repository's top, or use `locate`."
    )
