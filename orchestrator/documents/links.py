"""What a text cites, and the links that it makes to other files of the knowledge repository."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from orchestrator.base.patterns import regex
from orchestrator.documents import document_file
from orchestrator.store import memory_paths
from orchestrator.text.fences import without_fences

_LINK = regex(
    r"""\]\(\s*(?:<(?P<spaced>[^<>\n]{1,500})>|(?P<inline>[^\s()]{1,500})(?=[\s)]))
      | ^[ ]{0,3}\[[^\]^\n]{1,200}\]:[ \t]+(?P<defined>\S{1,500})
      | `[^`<]{0,200}<(?P<embedded>[^<>\s]{1,500})>`_
      | :doc:`(?:[^`<]{0,200}<)?(?P<sphinx>[\w./-]{1,500})>?`
      # Code is matched only so that it is passed over.
      | ``[^`\n]{1,500}`` | `[^`\n]{1,500}`""",
    re.VERBOSE | re.MULTILINE,
)
_FROM_THE_ROOT = regex(r"/?((?:memory|rules|demand|wiki)/.+\.md)")


class Citation(NamedTuple):
    """An edge from a memory to what it cites."""

    #: `memory`, `record`, `demand`, `artifact`, `file`, `commit` or `link`.
    kind: str
    #: An id, a reference that `show` opens, `REPO:PATH[#SYMBOL]`, `REPO@COMMIT` or a URL.
    target: str
    #: `evidence`, `supersedes`, `demand`, `anchor` or `link`.
    role: str = "evidence"
    #: The target's hash when it was cited. Set for a record and, on a wiki page, for a memory or a file too.
    seen: str = ""

    def stored(self) -> str:
        return f"{self.kind}:{self.target} @ {self.seen}" if self.seen else f"{self.kind}:{self.target}"


def citation(stored: str) -> Citation:
    """The reverse of `Citation.stored`. What a person wrote with no kind is an id, a path or a URL."""
    found = re.fullmatch(r"(memory|record|demand|artifact|file|commit|link):(.+?)(?: @ (\w+))?", stored)
    if found:
        return Citation(found[1], found[2], seen=found[3] or "")
    return Citation("link" if "://" in stored else "record" if "/" in stored else "memory", stored)


def _may_link(words: str) -> bool:
    return "](" in words or "]:" in words or ">`_" in words or ":doc:" in words


def written(path: str, words: str) -> Iterator[str]:
    """The path of each link to a document, as it is written. Links in code do not count."""
    if not _may_link(words):
        return
    for found in _LINK.finditer(without_fences(words)):
        target = unquote(found[found.lastgroup].partition("#")[0]) if found.lastgroup else ""
        if found["sphinx"]:
            target += posixpath.splitext(path.removesuffix(".md"))[1]
        if document_file.is_document(target) and ":" not in target and target.isprintable():
            yield target


def resolve(path: str, target: str) -> str | None:
    """The file that a link in the file at `path` means. None if it leads out of the knowledge repository."""
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    if document_file.is_ingested(path):
        return document_file.stored_path(beside) if beside.startswith(f"{memory_paths.PAGES}/") else None
    if rooted := _FROM_THE_ROOT.fullmatch(target):
        return rooted[1]
    # Whoever adds a memory does not know its folder, so a relative link in it is about the code.
    is_placed = memory_paths.area(path) != memory_paths.BY_ID and not memory_paths.is_own(path)
    return beside if is_placed and not beside.startswith(("/", "../")) else None


def targets(path: str, words: str) -> list[str]:
    """The files that `words` link to. An archive's links were written for another folder, so it has none."""
    if not _may_link(words) or memory_paths.area(path) in (memory_paths.PAST, memory_paths.CLOSED_DEMANDS):
        return []
    found = (resolve(path, target) for target in written(path, words))
    return list(dict.fromkeys(target for target in found if target and target != path))
