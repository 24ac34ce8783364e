"""Write a repository's accepted knowledge into its checkout, as files to commit."""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from orchestrator.api.checks import enforcing
from orchestrator.api.rules import published_edits
from orchestrator.api.rules.publishable import Item, Publishable, Unpublished
from orchestrator.api.workspace import Workspace
from orchestrator.base import globs, limits
from orchestrator.base.errors import BadInput, Conflict, NotFound
from orchestrator.hosts.host_protocol import read_settings, strings, table
from orchestrator.hosts.reader_table import ANY, NAMES, READERS, SHARED, STANDING, Reader
from orchestrator.index.source import Source
from orchestrator.memory.revision import Revision
from orchestrator.rules import published_block, readers
from orchestrator.rules.published_block import OWN_WORDS, Block, Part
from orchestrator.rules.readers import InstructionFiles
from orchestrator.sandbox.checkouts import listed
from orchestrator.sandbox.surrounding_checkout import SurroundingCheckout
from orchestrator.store import disk
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import fences, markdown
from orchestrator.text.display import one_line

log = logging.getLogger(__name__)

#: What Codex reads of all the `AGENTS.md` files from the top down to its folder. No block is larger.
_MOST = 32 * limits.KIB
#: What a host stops reading once there is an `AGENTS.md`: OpenCode the first, and Junie the second.
_DISPLACED = ("CLAUDE.md", ".junie/guidelines.md")


@dataclass(frozen=True)
class PublishedFile:
    #: From the top of the checkout.
    path: str
    #: With `check`, what would be done.
    status: Literal["added", "updated", "unchanged", "removed"]


@dataclass(frozen=True)
class Publication:
    repo: str
    files: list[PublishedFile]
    left_out: list[Unpublished]
    #: The ids of the proposals that edits inside the blocks became.
    proposals: list[str]

    @property
    def is_current(self) -> bool:
        return all(file.status == "unchanged" for file in self.files)


class _Wanted(NamedTuple):
    parts: Sequence[Part]
    #: The keys of the front matter, in a file that is ours.
    keys: str = ""
    hosts: str = ""


def publish(
    workspace: Workspace, folder: Path, hosts: Sequence[str], repo: str | None, *, check: bool
) -> Publication:
    for name in (name for name in hosts if name not in NAMES):
        raise BadInput(f"There is no host '{one_line(name, 40)}'. Choose from {', '.join(NAMES)}.")
    if not folder.is_dir():
        raise NotFound(f"There is no folder {folder}. Name a checkout of a source repository.")
    if (checkout := SurroundingCheckout.around(folder.resolve())) is None:
        raise BadInput(f"{folder} is not in a Git checkout. Name one of a source repository.")
    snapshot = workspace.read()
    repo, files = _repo_of(snapshot, checkout, repo), InstructionFiles(checkout.top)
    chosen = Publishable(Revision(snapshot, home=workspace.store.branch.location), repo)
    layout = _Layout(checkout, files, chosen.items, hosts)
    contents = {real: layout.content(real) for real in sorted({*layout.wanted, *layout.earlier})}
    outcomes = [PublishedFile(real, _status(files.data(real), data)) for real, data in contents.items()]
    proposals: list[str] = []
    if not check:
        # An edit is stored before the file that holds it is replaced.
        if published_edits.unseen(snapshot, repo, layout.earlier):
            proposals = workspace.write(
                lambda draft: published_edits.propose(draft, repo, layout.earlier, workspace.actor)
            )
        elif any(block.is_edited for block in layout.earlier.values()):
            log.warning("A block held edits that were proposed before. It gets the accepted text again.")
        _write(files, {real: data for real, data in contents.items() if data != files.data(real)})
    return Publication(repo, outcomes, chosen.left_out + layout.left_out, proposals)


def _repo_of(snapshot: Snapshot, checkout: SurroundingCheckout, given: str | None) -> str:
    found = enforcing.repos_of(checkout, enforcing.in_force(snapshot, "", ()).repos)
    names = [one.name for one in found]
    if given is not None:
        snapshot.config.repo(given)
        if names and given not in names:
            raise BadInput(f"This is a checkout of {', '.join(names)}, and not of {given}.")
        return given
    if not found:
        raise NotFound(
            f"{checkout.top} is no registered repository. Use `repo add`, or name one with --repo."
        )
    branch = Source(checkout.git_dir).ask("branch", "--show-current")
    names = [one.name for one in found if one.branch == branch] or names
    if len(names) > 1:
        raise BadInput(f"This checkout is registered as {' and '.join(names)}. Choose one with --repo.")
    return names[0]


def _status(old: bytes | None, new: bytes | None) -> Literal["added", "updated", "unchanged", "removed"]:
    return "unchanged" if old == new else "added" if old is None else "removed" if new is None else "updated"


def _write(files: InstructionFiles, contents: dict[str, bytes | None]) -> None:
    for real in (real for real in contents if files.fresh(real) != files.data(real)):
        raise Conflict(f"{real} was changed meanwhile. Publish again.")
    for real, data in contents.items():
        file = files.top / real
        if data is None:
            file.unlink()
            with suppress(OSError):
                os.removedirs(file.parent)
        else:
            disk.write_atomically(file, data, keeps_mode=True)


def _size(text: str) -> int:
    """With CRLF, so that the same is chosen in a checkout on any system."""
    return len(text.replace("\r\n", "\n").encode(errors="surrogateescape")) + text.count("\n")


class _Layout:
    """Which file gets what, so that each reader has every item once."""

    def __init__(
        self, checkout: SurroundingCheckout, files: InstructionFiles, items: list[Item], hosts: Sequence[str]
    ) -> None:
        self._is_ignored, self._files, self._items = cache(checkout.ignores), files, items
        self._listed = set(listed(files.top, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
        self.left_out: list[Unpublished] = []
        #: By real path, the blocks that are to be, and those that are.
        self.wanted: dict[str, _Wanted] = {}
        self.earlier: dict[str, Block] = {}
        self._ours: set[str] = set()
        for path in files.existing():
            if (
                (real := self._inside(path))
                and self._is_read(path, real)
                and (block := files.split(real).block)
            ):
                self.earlier[real] = block
                self._ours |= {real} if readers.is_ours(path) else set()

        shared = files.real(SHARED)
        if problem := self._obstacle(SHARED):
            raise BadInput(f"{SHARED} {problem}, so nothing can be published.")
        recorded = self.earlier[shared].options.get("hosts", "").split(",") if shared in self.earlier else []
        named = sorted({*hosts, *recorded} & {*NAMES})
        theirs = [p for p in self._listed if (p.startswith(".") or "/" not in p) and not readers.is_ours(p)]
        self._readers = [
            one
            for one in READERS
            if one.name in named or any(re.match(one.sign, p) and self._is_the_teams(p) for p in theirs)
        ]
        #: By an item's name, the files that hold it, by reader.
        self._files_of: dict[str, dict[str, str]] = {}
        for name in dict.fromkeys(item.name for item in items if item.name):
            self._scoped(name, [item for item in items if item.name == name])
        self._standing(shared, ANY, hosts=",".join(named))
        for reader in self._readers:
            self._copy(reader)

    def _inside(self, path: str) -> str | None:
        with suppress(BadInput):
            return self._files.real(path)
        return None

    def _is_read(self, path: str, real: str) -> bool:
        """A link under one of our names is the team's, and a file that is no text holds no block."""
        if readers.is_ours(path) and (self._files.top / path).is_symlink():
            return False
        is_copy = path == "AGENTS.override.md" and path not in self._listed
        return not is_copy and b"orchestrator:" in (self._files.data(real) or b"")

    def _is_the_teams(self, path: str) -> bool:
        real = self._inside(path) if readers.may_hold_block(path) else None
        is_only_block = real == path and real in self.earlier and not self._files.split(real).outside.strip()
        return os.path.lexists(self._files.top / path) and not is_only_block

    def _obstacle(self, path: str) -> str:
        """Why `path` cannot get a block, as the end of a sentence about it."""
        if (real := self._inside(path)) is None:
            return "is behind a link that leaves the checkout"
        file = self._files.top / real
        if (file.exists() and not file.is_file()) or any(map(Path.is_file, file.parents)):
            return "has a folder or a file in its way"
        if readers.is_ours(path) and os.path.lexists(self._files.top / path) and real not in self._ours:
            return "is a file of yours"
        if real not in self._listed and self._is_ignored(file):
            return "is ignored by Git"
        return ""

    def _scoped(self, name: str, items: Sequence[Item]) -> None:
        parts = [_own("notice"), *(item.part for item in sorted(items, key=lambda item: item.order))]
        slug = re.sub(r"[\W_]+", "-", name.lower()).strip("-")[:50].strip("-")
        held = self._files_of[name] = {}
        patterns = globs.portable(items[0].paths)
        able = [] if items[0].description else [one for one in self._readers if one.scoped]
        for reader in (*able, ANY):
            if reader is ANY and held:
                break
            place = next(
                (p for p in reader.scoped if (self._files.top / p).parent.is_dir()), reader.scoped[-1]
            )
            path = place.format(slug)
            if slug in ("", STANDING) or self._inside(path) in self.wanted or "yours" in self._obstacle(path):
                path = place.format(f"{slug}-{published_block.tag_of(name)}")
            keys = reader.header(patterns)
            if any(one.name == reader.rival for one in able):
                keys += reader.against_rival
            is_large = _size(keys + Block.of(parts).written()) + 40 > reader.most
            problem = f"would be over its {reader.most:,} characters" if is_large else self._obstacle(path)
            if not problem:
                self._want(path, _Wanted(parts, keys))
                held[reader.name] = path
            elif items[0].description:
                self._leave_out(items, reader.name, path, problem)
            else:
                log.warning(f"{path} {problem}, so {reader.name} finds that rule through {SHARED}.")

    def _leave_out(self, items: Sequence[Item], reader: str, path: str, problem: str) -> None:
        self.left_out += [
            Unpublished(one.part.ref, f"The file for {reader}, {path}, {problem}.") for one in items
        ]

    def _want(self, path: str, wanted: _Wanted) -> None:
        real = self._files.real(path)
        self.wanted[real] = wanted
        self._ours |= {real} if readers.is_ours(path) else set()

    def _copy(self, reader: Reader) -> None:
        """Give the block to a reader that does not reach one yet."""
        own = [path for path in reader.own if path in self._listed and (self._files.top / path).exists()]
        if reader.settings and (settings := self._inside(reader.settings)) in self._listed:
            own = (
                strings(table(read_settings(self._files.top / settings).get("context")).get("fileName"))
                or own
            )
        if (reader.reads_shared and not own) or not self._files.reached(own).isdisjoint(self.wanted):
            return
        paths, importer = list(reader.copies), None
        if reader.imports_copy:
            importer = paths[-1]
            if self._obstacle(importer) or self._inside(importer) != importer:
                paths = [importer]
        if (path := next((path for path in paths if not self._obstacle(path)), None)) is None:
            self._leave_out(self._items, reader.name, paths[0], self._obstacle(paths[0]))
            return
        if importer and importer != path:
            self._want(importer, _Wanted([_own("notice"), Part.of("", f"@./{path}")]))
        self._standing(path, reader, keys=reader.against_rival if readers.is_ours(path) else "")

    def _standing(self, path: str, reader: Reader, keys: str = "", hosts: str = "") -> None:
        """The block of what is always loaded, as far as there is room."""
        real = self._files.real(path)
        opening = [_own("notice"), *self._displaced(real)] if reader is ANY else [_own("notice")]
        ending = [] if reader.reviews else [_own("reporting")]
        headings = [_own(kind) for kind in ("rule", "index", "instruction", "pin", "howto")]
        frame = _size(Block.of([*opening, *headings, _own("more"), *ending], hosts=hosts).written()) + 40
        room = self._room(real, frame) if reader.shares_limit else _MOST - frame
        taken: list[Item] = []
        lines: dict[str, str] = {}
        cut: list[Item] = []
        for item in self._items:
            held = self._files_of.get(item.name, {})
            if (reader.name in held and reader is not ANY) or (
                item.description and (reader.reviews or not held)
            ):
                continue
            line = "" if reader.reviews or not held else _index_line(item, next(iter(held.values())))
            cost = 0 if item.name in lines else _size(line or item.part.written()) + 8
            if cost > room:
                cut.append(item)
                continue
            room -= cost
            lines |= {item.name: line} if line else {}
            taken += [] if line else [item]
        self.left_out += [Unpublished(one.part.ref, f"There is no room in {real}.") for one in cut]
        parts = opening
        for kind in ("rule", "instruction", "pin", "howto"):
            own = sorted((item for item in taken if item.kind == kind), key=lambda item: item.order)
            parts += [_own(kind), *(item.part for item in own)] if own else []
            if kind == "rule" and lines:
                index = "\n".join(lines[name] for name in sorted(lines))
                parts.append(Part.of("", f"{OWN_WORDS['index']}\n\n{index}"))
        if room < 0:
            log.warning(f"{real} fills the 32 KiB that Codex reads, so it gets no block. Shorten it.")
        else:
            self._want(path, _Wanted([*parts, *[_own("more")] * bool(cut), *ending], keys, hosts))

    def _displaced(self, shared: str) -> list[Part]:
        if self._files.split(shared).outside.strip():
            return []
        paths = [p for p in _DISPLACED if p in self._listed and shared not in self._files.reached([p])]
        return [
            Part.of("", OWN_WORDS["displaced"].format(path)) for path in paths if self._is_the_teams(path)
        ]

    def _room(self, real: str, frame: int) -> int:
        """Codex reads the top file first, so a block must not push out those of the folders below."""
        room = _MOST - frame - _size(self._files.split(real).outside.rstrip() + "\n\n")
        sizes: dict[Path, int] = {}
        for path in sorted(p for p in self._listed if p.endswith((f"/{SHARED}", "/AGENTS.override.md"))):
            if not path.startswith(".") and (inside := self._inside(path)):
                data = b"" if inside == real else self._files.data(inside) or b""
                sizes[Path(path).parent] = _size(data.decode(errors="surrogateescape")) + 4
        below = (sum(sizes.get(step, 0) for step in (folder, *folder.parents)) for folder in sizes)
        # One that leaves no room at all is cut, or nearly, whatever we do.
        return room - max((size for size in below if size <= room), default=0)

    def content(self, real: str) -> bytes | None:
        """What a file is to hold. None if it is to go."""
        text, (before, old, after) = self._files.text(real), self._files.split(real)
        newline = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else "\n"
        header, rest = "", before
        if real in self._ours and old and (found := re.match(r"(?s)\ufeff?---\r?\n.*?\n---\r?\n", before)):
            header, rest = found[0], before[found.end() :]
        if (wanted := self.wanted.get(real)) is None:
            return _encoded(before + after) if (rest + after).strip("\ufeff \t\r\n") else None

        ours = f"---\n{wanted.keys}---\n" if wanted.keys else ""
        stamp = _stamp_of_header(ours)
        if old and real in self._ours and _stamp_of_header(header) != stamp:
            if _stamp_of_header(header) == old.options.get("header", ""):
                before = ours.replace("\n", newline) + rest
            else:
                log.warning(f"The front matter of {real} was edited, and stays. Delete the file to renew it.")
                stamp = old.options.get("header", "")
        block = Block.of(wanted.parts, hosts=wanted.hosts, header=stamp)
        if old and old.says_the_same(block) and text.startswith(before):
            return _encoded(text)
        plain = re.sub(r"\r\n?", "\n", before)
        is_in_comment = re.search(r"(?ms)^ {0,3}<!--(?!.*-->)", markdown.without_code(plain))
        if fences.closed(plain) != plain or is_in_comment:
            raise BadInput(
                f"{real} has a code fence or a comment that never ends. Close it, and publish again."
            )
        if not old:
            ends = len(plain) - len(plain.rstrip("\n")) if plain.strip("\ufeff") else 2
            before += ("\n" * max(0, 2 - ends) + ours).replace("\n", newline)
        return _encoded(before + block.written().replace("\n", newline) + after)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _stamp_of_header(header: str) -> str:
    return header and published_block.stamp_of(re.sub(r"[\s\"'\ufeff]", "", header))


def _own(name: str) -> Part:
    return Part.of("", OWN_WORDS[name])


def _index_line(item: Item, path: str) -> str:
    return f"{item.description or published_block.occasion(item.paths, '')}: {markdown.code(path)}"
