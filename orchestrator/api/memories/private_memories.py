"""Memories for their writer alone, as files in the user's state folder."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.base.errors import BadInput, NotFound
from orchestrator.memory import lookup, memory_file
from orchestrator.memory.memory_file import Memory
from orchestrator.sandbox.joined import made_personal_folder, personal_folder, state_folder
from orchestrator.store import disk
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import frontmatter
from orchestrator.text.display import one_line

if TYPE_CHECKING:
    from orchestrator.api.workspace import Workspace
    from orchestrator.demands.findings import Finding

log = logging.getLogger(__name__)

#: Starts the `path` of a private memory, which is no path of the knowledge repository.
_PREFIX = "private/"


def is_private(memory: Memory) -> bool:
    return memory.path.startswith(_PREFIX)


def load_all(location: str) -> list[Memory]:
    """Those that go with the knowledge at `location`, oldest first, forgotten ones too."""
    return _load(personal_folder(location))


def _load(folder: Path) -> list[Memory]:
    found = []
    for path in sorted(folder.glob("*.md")):
        try:
            with suppress(FileNotFoundError):
                found.append(
                    memory_file.parse(str(path), path.read_bytes()).changed(path=_PREFIX + path.name)
                )
        except BadInput as problem:
            log.warning(f"Passed over a private memory: {problem}")
    return sorted(found, key=memory_file.chronologically)


def only_for(workspace: "Workspace", snapshot: Snapshot) -> list[Memory]:
    """What only this caller has: private memories and, in a joined checkout, those that have not landed."""
    private = load_all(workspace.store.branch.location) if workspace.is_local else []
    if workspace.joined is None:
        return private
    from orchestrator.api.branches.branch_work import unlanded

    return [*private, *unlanded(snapshot, workspace.joined)]


def save(location: str, memory: Memory) -> Memory:
    return _save(made_personal_folder(location), memory)


def _save(folder: Path, memory: Memory) -> Memory:
    memory = memory.changed(path=memory.path or f"{_PREFIX}{memory.id}.md")
    content = frontmatter.compose(memory.extra | memory_file.keys_of(memory), memory.text)
    disk.write_atomically(folder / memory.path.removeprefix(_PREFIX), content.encode())
    return memory


def add(folder: Path, memory: Memory, *, may_be_an_agents: bool) -> tuple[Memory, bool]:
    """Also says whether it is new."""
    stored = _load(folder)
    older = [next((one for one in stored if name in (one.id, one.path)), None) for name in memory.supersedes]
    if None in older:
        raise BadInput("A private memory can only supersede another private one.")
    if memory.kind == memory_file.INSTRUCTION and may_be_an_agents:
        log.warning("An agent may have run this, so it is kept as a how-to, and not as an instruction.")
        memory = memory.changed(kind=memory_file.HOWTO)
    if known := _known(stored, memory.id):
        # As in the team's memories, the first words of one that was edited do not undo the edit.
        text = memory.text if known.words_id == memory.id or known in older else known.text
        memory = memory.changed(id=known.id, path=known.path, text=text)
    for one in filter(None, older):
        _save(folder, one.superseded(by=memory))
    return _save(folder, memory.changed(supersedes=())), known is None


def _known(stored: Sequence[Memory], words_id: str) -> Memory | None:
    """The one that has these words, or else began with them."""
    found = (one for one in stored if words_id in (one.words_id, one.id))
    return min(found, key=lambda one: one.words_id != words_id, default=None)


def _successor(stored: Sequence[Memory], memory: Memory) -> Memory:
    by_id = {one.id: one for one in stored}
    while memory.status == "superseded" and (later := by_id.pop(memory.superseded_by, None)):
        memory = later
    return memory


class Keeper:
    """Keeps on this machine whatever confirms, corrects or supersedes a private memory.

    Every report passes it before it leaves, since its words are as private as those that it judges.
    """

    def __init__(
        self, is_shared: Callable[[str], bool], location: str = "", *, is_person: bool = False
    ) -> None:
        """`is_shared` tells whether the team has that id too. A server's client knows no `location`."""
        self._is_shared, self._location, self._is_person = is_shared, location, is_person

    @classmethod
    def of(cls, workspace: "Workspace") -> "Keeper":
        location = workspace.store.branch.location
        return cls(partial(_is_shared, workspace), location, is_person=not workspace.working_on)

    def kept(self, arriving: Memory, *, is_from_a_file: bool = False) -> tuple[Memory, bool] | None:
        """The private memory that `arriving` became, and whether that is new. None if it may be shared."""
        from orchestrator.demands.findings import verdict_in

        verdict = verdict_in(arriving.text)
        if not (found := self._find([*([verdict.on] if verdict else ()), *arriving.supersedes])):
            return None
        folder, stored, judged = found
        if verdict and not verdict.correction:
            return judged, False
        words = verdict.correction if verdict else arriving.text
        # Anyone can work out a remedy's id, and a sandbox's file may be a stranger's.
        if is_from_a_file and judged.remedy:
            log.warning(
                f"{judged.id} is a private remedy, which no file may correct. To take the correction, give "
                f"`memory add` its words: Corrects {judged.id}: {one_line(words, 500)}"
            )
            return judged, False
        words_id, latest = memory_file.id_of(words), _successor(stored, judged)
        known = _known(stored, words_id)
        # A file is read again at each collection, and must not undo what its user has done since.
        if known and (is_from_a_file or (known is latest and known.words_id == words_id)):
            return known, False
        if verdict:
            arriving = arriving.changed(
                id=words_id,
                text=words,
                kind=judged.kind,
                repos=judged.repos,
                audience=judged.audience,
                anchors=arriving.anchors or judged.anchors,
                supersedes=(*arriving.supersedes, latest.id),
            )
        kept = add(folder, arriving, may_be_an_agents=is_from_a_file or not self._is_person)
        if is_from_a_file:
            log.warning(f"{judged.id} is private, so its correction stays on this machine, as {kept[0].id}.")
        return kept

    def shareable(self, findings: "Sequence[Finding]", actor: str) -> "list[Finding]":
        from orchestrator.demands.findings import verdict_in
        from orchestrator.memory.demand_findings import as_memory

        return [
            one
            for one in findings
            if not (verdict_in(one.text) and self.kept(as_memory(one, actor), is_from_a_file=True))
        ]

    def _find(self, names: Sequence[str]) -> tuple[Path, list[Memory], Memory] | None:
        if not names:
            return None
        own = personal_folder(self._location)
        # Knowledge that has moved leaves an older copy behind.
        folders = (state_folder() / "personal").glob("*/")
        for folder in sorted(folders, key=lambda one: (one != own, -one.stat().st_mtime)):
            stored = _load(folder)
            for one in stored:
                if one.path in names or (one.id in names and not self._is_shared(one.id)):
                    return folder, stored, one
        return None


def _is_shared(workspace: "Workspace", memory_id: str) -> bool:
    found = lookup.find_anywhere(workspace.cached() or workspace.read(), memory_id)
    return bool(found and not found.is_withdrawn)


def shareable(workspace: "Workspace", findings: "Sequence[Finding]") -> "list[Finding]":
    """The findings that may be stored. The others are kept on this machine, or refused by a server."""
    if workspace.is_local:
        return Keeper.of(workspace).shareable(findings, workspace.actor)
    refuse_unknown(workspace, [one.text for one in findings])
    return list(findings)


def refuse_unknown(workspace: "Workspace", texts: Sequence[str]) -> None:
    """A server cannot tell a mistyped id from that of its caller's private memory."""
    from orchestrator.demands.findings import verdict_in

    for verdict in filter(None, map(verdict_in, texts)):
        if verdict.correction and not lookup.find_anywhere(workspace.read(), verdict.on):
            raise NotFound(
                f"There is no memory {verdict.on} here. It may be private, so nothing was stored. Check the "
                "id, or leave out `Corrects` to share the words. Correct a private one on its machine."
            )
