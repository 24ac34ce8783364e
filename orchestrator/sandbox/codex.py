"""Codex reads one instruction file a folder, from the checkout's top down, and cuts the total in silence."""

import logging
import os
from collections.abc import Container
from pathlib import Path

from orchestrator.errors import OverBudget
from orchestrator.package.host_limit import Limit
from orchestrator.sandbox import generated_marker, sandbox_paths
from orchestrator.sandbox.hosts import POINTER, Renderer
from orchestrator.sandbox.surrounding_checkout import Enclosing

log = logging.getLogger(__name__)

LIMIT = 32 * 1024

_SHARED, _OVERRIDE = "AGENTS.md", "AGENTS.override.md"
_LINK_NOTE = f"Read `{_SHARED}`, and follow it.\n\n".encode()


def override(renderer: Renderer, enclosing: Enclosing | None) -> bytes | None:
    """The file that Codex reads instead of `AGENTS.md`: a copy of that, then the package.

    None if the checkout's own instructions leave no room at all.
    """
    root = renderer.root
    top = enclosing.top if enclosing else root
    above = [_chosen(folder) for folder in root.parents if folder.is_relative_to(top)]
    opening = _own_instructions(root, top)
    room = LIMIT - sum(map(_size, above)) - len(generated_marker.seal_markdown(opening))
    loaded = {*above, root / _SHARED}.__contains__
    try:
        text = renderer.render(loaded, Limit(max(room - _most_below(root, enclosing), 0), "bytes"))
    except OverBudget:
        # Rules that would not fit even alone are the knowledge's fault, and this raises again.
        renderer.render(loaded, Limit(LIMIT - len(generated_marker.seal_markdown(b"")), "bytes"))
        if len(POINTER) > room:
            return None
        log.warning(
            f"The {_SHARED} files here leave too little of Codex's {LIMIT // 1024} KiB for the package. "
            f"{_OVERRIDE} tells Codex to read {sandbox_paths.CONTEXT} instead."
        )
        text = POINTER
    return generated_marker.seal_markdown(opening + text.encode())


def warn_if_behind(root: Path, written: Container[str]) -> None:
    """An override goes on hiding `AGENTS.md` after that has changed."""
    shared, copy = root / _SHARED, root / _OVERRIDE
    hidden = _OVERRIDE in written and shared.is_file() and copy.is_file()
    if hidden and not copy.read_bytes().startswith((shared.read_bytes(), _LINK_NOTE)):
        log.warning(f"{_SHARED} has changed, and Codex reads the old text in {_OVERRIDE}. Provision again.")


def _own_instructions(root: Path, top: Path) -> bytes:
    file = root / _SHARED
    if not file.is_file():
        return b""
    if not Path(os.path.realpath(file)).is_relative_to(top):
        # A link may lead to a file that the agent is not meant to have a copy of.
        return _LINK_NOTE
    data = file.read_bytes()
    return data + (b"\n" if data.endswith(b"\n") else b"\n\n")


def _most_below(root: Path, enclosing: Enclosing | None) -> int:
    """The bytes that come after ours when Codex is started in the folder with the most instructions."""
    if not enclosing:
        return 0
    files = enclosing.tracked(f":(glob)**/{_SHARED}", f":(glob)**/{_OVERRIDE}")
    sizes = {file.parent: _size(_chosen(file.parent)) for file in files if root in file.parent.parents}
    totals = (sum(sizes.get(step, 0) for step in (folder, *folder.parents)) for folder in sizes)
    return max(totals, default=0)


def _chosen(folder: Path) -> Path:
    return folder / _OVERRIDE if (folder / _OVERRIDE).is_file() else folder / _SHARED


def _size(file: Path) -> int:
    return file.stat().st_size if file.is_file() else 0
