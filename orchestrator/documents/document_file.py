"""An ingested document's file: where it came from, and then its text as it was written."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.models import Model, Strings
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import decoding, frontmatter

#: Documents from files on someone's machine, and those that follow a source repository.
FROM_FILES, FROM_REPOS = f"{memory_paths.PAGES}/files", f"{memory_paths.PAGES}/repos"
#: Larger than the limit on a document, since front matter is added and redaction can lengthen a text.
STORED_BYTES = 2 * limits.PAGE_BYTES

DOCUMENT_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".rest", ".txt", ".text")


class Lock(Model):
    """What ties a document to its origin."""

    #: `FOLDER/PATH` for a file, or `REPO:PATH`. It is the same on every machine.
    source: str
    #: The hash of the original document's bytes.
    sha256: str
    #: The hash of the stored text, which is redacted and has LF line ends. It reveals an edit by hand.
    text_sha256: str
    #: The document's Git blob id, which lets an update skip unchanged documents without reading them.
    blob: str = ""
    #: For a file, a hash of where it lay: its repository and path, or else its machine and path.
    place: str = ""
    #: The stored paths of linked documents that exist at the source but were not ingested. `verify` allows
    #: these links.
    elsewhere: Strings = ()


def is_document(name: str) -> bool:
    return name.lower().endswith(DOCUMENT_SUFFIXES)


def is_ingested(path: str) -> bool:
    return memory_paths.area(path) == memory_paths.PAGES and path.lower().endswith(".md")


def stored_path(origin: str) -> str:
    """Add `.md` to a document's path. The earlier ending stays, since it says how headings are found."""
    if origin.lower().endswith(".md"):
        return origin
    return f"{origin}.md" if is_document(origin) else f"{origin}.txt.md"


def repo_folder(name: str) -> str:
    return f"{FROM_REPOS}/{name}"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def text_digest(document: str) -> str:
    return digest(document.strip("\n").encode())


def compose(lock: Lock, document: str) -> str:
    return frontmatter.compose(lock.as_dict(defaults=False), document)


def parse(path: str, data: bytes) -> tuple[Lock, str]:
    """The lock and the document. Raises `BadInput` for a file with no source."""
    keys, document = frontmatter.parse(decoding.decode(data, path, STORED_BYTES), path)
    if not keys.get("source") or not re.fullmatch(r"[0-9a-f]{64}", str(keys.get("sha256"))):
        raise BadInput(
            f"{path} is a document with no source: its front matter lacks `source` or `sha256`. "
            f"Add the document with `orchestrator ingest`, or move it out of {memory_paths.PAGES}/."
        )
    return Lock.checked({"text_sha256": text_digest(document), **keys}, path), document


def is_edited(lock: Lock, document: str) -> bool:
    return lock.text_sha256 != text_digest(document)


def stored(snapshot: Snapshot, folder: str) -> Iterator[tuple[str, Lock, str]]:
    """The path, lock and text of each document below `folder` that has a source."""
    for path, oid in snapshot.walk(folder):
        with suppress(BadInput):
            yield path, *parse(path, snapshot.blob(oid))
