"""Files outside `.knowledge/`. Only what provisioning itself wrote is ever replaced or removed."""

import logging
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from orchestrator.base.patterns import regex
from orchestrator.sandbox import sandbox_paths
from orchestrator.sandbox.lock import digest
from orchestrator.sandbox.surrounding_checkout import SurroundingCheckout
from orchestrator.store import disk

log = logging.getLogger(__name__)

_MARK = "Written by orchestrator"
_SEAL = regex(
    rf"^(?:<!--|#|//) {_MARK} (?:sandbox provision|setup) \((\w+)\)(?: -->)?$\n?".encode(), re.MULTILINE
)
_BITS_AS_SPACE = str.maketrans("01", " \t")


def with_marker(path: str, body: bytes, command: str = "sandbox provision") -> bytes:
    """`body` with a last line that marks it as ours and holds its checksum: a comment, where there are any.

    JSON has none, and a host may refuse a key that it does not know. There the checksum is written in spaces
    and tabs, which every parser passes over.
    """
    if path.endswith(".json"):
        return body + f"{int(_checksum(body), 16):032b}\n".translate(_BITS_AS_SPACE).encode()
    mark = f"{_MARK} {command} ({_checksum(body)})"
    if path.endswith((".md", ".mdc")):
        return body + f"<!-- {mark} -->\n".encode()
    return body + f"{'//' if path.endswith(('.js', '.jsonc')) else '#'} {mark}\n".encode()


def _is_generated(path: str, data: bytes) -> bool:
    """A JSON file is ours only until it is edited, since hosts save a person's choices in theirs."""
    if path.endswith(".json"):
        return data == with_marker(path, data[:-33])
    return _SEAL.search(data) is not None


def _was_edited(data: bytes) -> bool:
    """Whether a generated file no longer matches the checksum in its marker."""
    seals = list(_SEAL.finditer(data))
    if not seals:
        return False
    last = seals[-1]
    return last.end() != len(data) or last[1].decode() != _checksum(data[: last.start()])


def is_untouched(path: str, data: bytes) -> bool:
    return _is_generated(path, data) and not _was_edited(data)


def _checksum(body: bytes) -> str:
    return digest(body)[:8]


@dataclass(frozen=True)
class GeneratedFiles:
    """A sandbox's root as a place to write. Paths are relative to it."""

    root: Path
    enclosing: SurroundingCheckout | None
    #: The SHA-256 of each file that the last provisioning wrote, which may have been another version's.
    written: Mapping[str, str] = field(default_factory=dict)

    def obstacle(self, path: str, *, merges: bool = False) -> str | None:
        """Why `path` may not be written, or merged into, as the end of a sentence about it."""
        file = self._real(path)
        is_inside = file.is_relative_to(self.root)
        if not is_inside or {".git", sandbox_paths.FOLDER} & set(file.relative_to(self.root).parts):
            return "is behind a symbolic link that leaves the sandbox's files"
        if self.enclosing and self.enclosing.tracks(file):
            return "is tracked by Git"
        folders = [self.root / folder for folder in PurePosixPath(path).parents]
        if any(not folder.is_dir() and (folder.exists() or folder.is_symlink()) for folder in folders):
            return "has a file in the place of its folder"
        if merges and file.is_file() and not file.is_symlink():
            return None
        if (file.exists() or file.is_symlink()) and not self._looks_generated(path):
            return "exists, and was not written by provisioning"
        return None

    def is_hidden(self, path: str) -> bool:
        return self.enclosing is None or self.enclosing.ignores(self._real(path))

    def written_before(self, paths: Iterable[str]) -> list[str]:
        """Those of `paths` that an earlier provisioning wrote."""
        return [path for path in paths if (self.root / path).is_file() and not self.obstacle(path)]

    def exclude(self, paths: Iterable[str]) -> None:
        """Keep the sandbox's own folders and `paths` out of `git status`."""
        if self.enclosing:
            self.enclosing.exclude(
                self.root, map(self._real, (sandbox_paths.FOLDER, sandbox_paths.STAGING, *paths))
            )

    def ignore_files(self, paths: Iterable[str]) -> dict[str, bytes]:
        """A `.gitignore` beside each of `paths` that a tracked `!pattern` un-ignores despite `exclude`."""
        if not self.enclosing:
            return {}
        listed: dict[str, list[str]] = {}
        for path in paths:
            beside = ignore_file_beside(path)
            if self.enclosing.ignores(self._real(path)) and not self.written_before([beside]):
                continue
            if "/" in path and not self.obstacle(beside):
                listed.setdefault(beside, ["/.gitignore\n"]).append(f"/{PurePosixPath(path).name}\n")
            else:
                log.warning(f"A `!` pattern in .gitignore makes `git status` show {path}. Do not commit it.")
        return {path: with_marker(path, "".join(lines).encode()) for path, lines in listed.items()}

    def save_edits(self, paths: Iterable[str]) -> None:
        """Copy into `.knowledge/` each generated file that someone has edited."""
        for path in paths:
            data = (self.root / path).read_bytes()
            if _was_edited(data):
                name = f"{digest(data)[:8]}-{PurePosixPath(path).name}"
                copy = f"{sandbox_paths.FOLDER}/{sandbox_paths.EDITED}{name}"
                disk.write_atomically(self.root / copy, data)
                log.warning(f"{path} is generated, and had been edited. That version is kept as {copy}.")

    def write(self, files: Mapping[str, bytes], scratch: Path) -> None:
        for path, data in files.items():
            file = self._real(path)
            if not file.exists() or file.read_bytes() != data:
                # Written elsewhere first, so that a killed run leaves no temporary file in the checkout.
                (scratch / "file").write_bytes(data)
                file.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(scratch / "file", file)

    def remove(self, paths: Iterable[str]) -> None:
        for path in paths:
            (self.root / path).unlink(missing_ok=True)
            with suppress(OSError):
                for folder in PurePosixPath(path).parents[:-1]:
                    (self.root / folder).rmdir()

    def _real(self, path: str) -> Path:
        file = self.root / path
        return Path(os.path.realpath(file.parent), file.name)

    def _looks_generated(self, path: str) -> bool:
        file = self._real(path)
        if file.is_symlink() or not file.is_file():
            return False
        data = file.read_bytes()
        return digest(data) == self.written.get(path) or _is_generated(path, data)


def ignore_file_beside(path: str) -> str:
    return str(PurePosixPath(path).with_name(".gitignore"))
