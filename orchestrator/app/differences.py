"""What one commit of the knowledge repository changed."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from orchestrator import limits
from orchestrator.index import index_format
from orchestrator.store.ancestry import parent_of
from orchestrator.store.knowledge import KnowledgeStore
from orchestrator.store.snapshot import Snapshot
from orchestrator.text.redaction import redact

_MOST_FILES = 50


@dataclass(frozen=True)
class FileChange:
    path: str
    #: None where the file does not exist.
    before: bytes | None
    after: bytes | None

    @property
    def unshown(self) -> str:
        """Why no diff is shown for this file. Empty if one is."""
        versions = (self.before or b"", self.after or b"")
        top, _, part = [*self.path.split("/"), "", ""][:3]
        if top == "index" and part in (
            index_format.DATA,
            index_format.LANDED,
            index_format.HISTORY.partition("/")[0],
        ):
            return "generated"
        if max(map(len, versions)) > limits.RULE_BYTES:
            return "too large to compare"
        return "binary" if any(b"\0" in data for data in versions) else ""

    @cached_property
    def hunks(self) -> list[str]:
        """The lines of a unified diff. A credential may span lines, so each whole version is redacted."""
        if self.unshown:
            return []
        old, new = (redact((data or b"").decode(errors="replace")) for data in (self.before, self.after))
        return list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[2:]


class Difference:
    """From a commit's first parent to the commit."""

    def __init__(self, store: KnowledgeStore, commit: str) -> None:
        self.after: Snapshot = store.snapshot_from(commit)
        self.before: Snapshot = store.snapshot_from(parent_of(store.branch, commit))

    def paths(self, within: Sequence[str] = ()) -> Iterator[str]:
        """The files that differ at or below the paths `within`, or anywhere."""
        for top in dict.fromkeys(path.removeprefix("./") if path != "." else "" for path in within or [""]):
            is_file = [one.read(top) is not None for one in (self.before, self.after)]
            if not any(is_file):
                yield from (path for path, _ in self.after.changes(top, self.before.oid(top)))
            elif self.before.oid(top) != self.after.oid(top):
                yield top

    def of(self, path: str) -> FileChange:
        return FileChange(path, self.before.read(path), self.after.read(path))

    def unified(self, within: Sequence[str] = ()) -> str:
        paths, lines = self.paths(within), []
        for change in map(self.of, islice(paths, _MOST_FILES)):
            if change.unshown:
                lines.append(f"Changed {change.path} ({change.unshown})")
                continue
            lines.append("--- /dev/null" if change.before is None else f"--- a/{change.path}")
            lines.append("+++ /dev/null" if change.after is None else f"+++ b/{change.path}")
            lines += change.hunks
        if others := sum(1 for _ in paths):
            lines.append(f"And {others:,} more. Name a path to see its changes.")
        return redact("".join(f"{line}\n" for line in lines))
