"""Pages from files and folders on this machine."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pygit2

from orchestrator import limits
from orchestrator.errors import BadInput, NotFound, Refused
from orchestrator.index.classify import holds_secrets
from orchestrator.memory.pages import ingest, page_file
from orchestrator.memory.pages.ingest import Document, IngestedPage
from orchestrator.memory.pages.page_file import Lock
from orchestrator.store.snapshot import Draft

_KINDS = "Markdown, reStructuredText or plain text"


class _Batch(NamedTuple):
    """The documents that were read for one path argument."""

    folder: Path
    #: False if only one file of the folder was named.
    is_whole: bool
    #: By their paths in the folder.
    documents: dict[str, Document]


class Files:
    """Documents that were read from disk, so that a write can be repeated without reading them again."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]]) -> None:
        """A bad file that was named stops everything. One that was only found in a folder is skipped."""
        self._skipped: list[IngestedPage] = []
        self._batches = sorted(map(self._read_batch, paths), key=lambda batch: len(batch.folder.parts))

    def apply(self, draft: Draft) -> list[IngestedPage]:
        """Store the documents, and remove the pages of files that have left the folders."""
        locks = {page: lock for page, lock, _ in page_file.stored(draft, page_file.FROM_FILES)}
        files: dict[str, Path] = {}
        documents: dict[str, Document] = {}
        gone: dict[str, Lock] = {}
        for batch in self._batches:
            name = _name_of(batch.folder, [*files, *(lock.source for lock in locks.values())])
            for path, document in batch.documents.items():
                source, file = f"{name}/{path}", batch.folder / path
                ingest.check_name(source)
                if files.setdefault(source, file) != file:
                    raise BadInput(f"{files[source]} and {file} are both known as {source}. Rename a folder.")
                documents[source] = document._replace(source=source)
            if batch.is_whole:
                gone |= _gone(batch, name, locks)
        removed = [
            ingest.remove(draft, page, lock) for page, lock in gone.items() if lock.source not in files
        ]

        def leads_to_file(document: Document, link: str) -> bool:
            # Unlike `Path.exists`, this does not raise for a name that is too long.
            return os.access(files[document.source].parent / link, os.F_OK)

        stored = ingest.store(draft, _placed(documents, locks), leads_to_file)
        if not stored and not removed:
            folders = ", ".join(str(batch.folder) for batch in self._batches)
            cause = f" {self._skipped[0].reason}" if self._skipped else ""
            raise NotFound(f"Found no {_KINDS} to ingest in {folders}.{cause}")
        return stored + removed + self._skipped

    def _read_batch(self, given: str | os.PathLike[str]) -> _Batch:
        path = Path(given).expanduser().resolve()
        if not os.fspath(given) or not path.exists():
            raise NotFound(f"There is no file or folder '{given}'. For a glob in a repository, pass --repo.")
        if not path.is_dir():
            if holds_secrets(path.name) or (path.suffix and not page_file.is_document(path.name)):
                raise BadInput(f"{given} is not {_KINDS}. Convert it, or store it with `artifact put`.")
            return _Batch(path.parent, False, {path.name: _read(path)})
        documents = {}
        for file in _documents_below(path):
            try:
                documents[file.relative_to(path).as_posix()] = _read(file)
            except BadInput as problem:
                self._skipped.append(ingest.skipped(str(file), str(problem)))
        return _Batch(path, True, documents)


def _name_of(folder: Path, sources: Collection[str]) -> str:
    """A name for the folder that is the same on every machine, so it omits the local path above it."""
    if in_checkout := _name_in_checkout(folder):
        return in_checkout
    parts = [part.lstrip(".") or "root" for part in folder.parts[1:]] or ["root"]
    # It may be inside a folder that was ingested before.
    names = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((name for name in names if any(one.startswith(f"{name}/") for one in sources)), parts[-1])


def _name_in_checkout(folder: Path) -> str | None:
    """The repository's name and the path in it. A checkout's own folder can have any name."""
    with suppress(pygit2.GitError, KeyError, ValueError, OSError):
        checkout = pygit2.Repository(str(folder))
        origin = checkout.remotes["origin"].url or ""
        name = re.split(r"[/:]", origin.rstrip("/").removesuffix(".git").rstrip("/"))[-1].lstrip(".")
        if re.fullmatch(r"[\w .-]+", name) and checkout.workdir:
            return "/".join([name, *folder.relative_to(Path(checkout.workdir).resolve()).parts])
    return None


def _gone(batch: _Batch, name: str, locks: dict[str, Lock]) -> dict[str, Lock]:
    """The pages of the folder `name` whose files are no longer in it.

    Outside a checkout, a folder is known only by its name. If it brings new files and shares no document with
    the stored pages, it is probably another folder, and is refused.
    """
    own = {page: lock for page, lock in locks.items() if lock.source.startswith(f"{name}/")}
    paths = {page: lock.source.removeprefix(f"{name}/") for page, lock in own.items()}
    gone = {page: own[page] for page, path in paths.items() if not os.access(batch.folder / path, os.F_OK)}
    has_new = batch.documents.keys() - paths.values()
    in_common = {lock.sha256 for lock in own.values()} & {one.sha256 for one in batch.documents.values()}
    if gone and has_new and not in_common:
        raise Refused(
            f"{batch.folder} shares no document with the folder '{name}' that was ingested before, whose "
            "pages it would replace. Rename it to keep both. If it is that folder, ingest one of its files "
            "first."
        )
    return gone


def _placed(documents: dict[str, Document], locks: dict[str, Lock]) -> dict[str, Document]:
    """The documents by page path. An ingested document keeps its path, so that references stay valid."""
    homes = {lock.source: page for page, lock in locks.items()}
    placed = {homes[source]: document for source, document in documents.items() if source in homes}
    for source, document in documents.items():
        if source in homes:
            continue
        # A folder inside this one may have been ingested by itself before.
        shorter = (source.split("/", depth)[-1] for depth in range(1, source.count("/")))
        doubles = (homes[one] for one in shorter if one in homes and homes[one] not in placed)
        page = next((page for page in doubles if locks[page].sha256 == document.sha256), None)
        if page is None:
            page = page_file.page_path(f"{page_file.FROM_FILES}/{source}")
            if page in placed or page in locks:
                folder, _, name = page.rpartition("/")
                page = f"{folder}/{page_file.digest(source.encode())[:6]}-{name}"
        placed[page] = document
    return placed


def _read(file: Path) -> Document:
    ingest.check_name(str(file))
    if not file.is_file():
        raise BadInput(f"{file} is not a plain file, so a page could not be tied to it. Save it first.")
    try:
        with file.open("rb") as stream:
            data = stream.read(limits.PAGE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {file}: {error.strerror}. Check its permissions.") from None
    return ingest.read(str(file), data)


def _documents_below(folder: Path) -> Iterator[Path]:
    """Hidden files, other projects' packages and symbolic links are left out."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        for name in sorted(filter(page_file.is_document, names)):
            file = Path(parent, name)
            if not (name.startswith(".") or holds_secrets(name) or file.is_symlink()):
                yield file
