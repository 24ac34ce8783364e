"""Codex reads one instruction file per folder, from the checkout's top down, and silently cuts the total."""

import json
import logging
import os
from collections.abc import Container
from pathlib import Path

from orchestrator.errors import OverBudget
from orchestrator.hosts import hook_calls
from orchestrator.hosts.host_protocol import Host, Job, Launch, Loaded, NoRoom, Place, Settings, Setup
from orchestrator.hosts.own_program import NAME, TOOLS, VARIABLES, json_file, serve_line, server_entry

log = logging.getLogger(__name__)

#: Codex's limit of 32 KiB, less the line that marks the file as generated. A raised `project_doc_max_bytes`
#: is not taken into account.
_LIMIT = 32 * 1024 - 64

_SHARED, _OVERRIDE = "AGENTS.md", "AGENTS.override.md"
_LINK_NOTE = f"Read `{_SHARED}`, and follow it.\n\n".encode()
_SANDBOX_CHOICES = ("-s", "--sandbox", "--approve-for-me", "--dangerously-bypass-approvals", "--yolo")
_NO_CHECKOUT = "--skip-git-repo-check"


class Codex(Host):
    name = "codex"
    folder = ".codex"
    package_paths = (_OVERRIDE,)
    # Its sandbox has no network, and writes only to the workspace.
    has_open_shell = False

    def loads(self, root: Path) -> Loaded:
        return {root / _SHARED, *map(_chosen, root.parents)}.__contains__

    def package(self, place: Place, path: str) -> bytes:
        """Codex reads this file instead of `AGENTS.md`, so it starts with a copy of that."""
        root, loaded = place.root, self.loads(place.root)
        above = [_chosen(folder) for folder in root.parents if folder.is_relative_to(place.top)]
        opening = _own_instructions(root, place.top)
        room = _LIMIT - sum(map(_size, above)) - len(opening)
        try:
            return opening + place.render(loaded, max(room - _most_below(place), 0)).encode()
        except OverBudget:
            # If the rules exceed even the whole limit, the checkout is not to blame, and this raises again.
            place.render(loaded, _LIMIT)
        pointer = place.pointer().encode()
        if len(pointer) > room:
            raise NoRoom("has no room beside the checkout's AGENTS.md in Codex's 32 KiB")
        log.warning(
            f"The {_SHARED} files here leave too little of Codex's 32 KiB for the package. "
            f"{_OVERRIDE} tells Codex to read .knowledge/CONTEXT.md instead."
        )
        return opening + pointer

    def settings(self, setup: Setup) -> list[Settings]:
        files, program = [], setup.program
        if setup.mcp:
            by_hand = f"Run `codex mcp add orchestrator -- {serve_line(program)}`."
            files.append(Settings(".codex/config.toml", _config(setup), by_hand, {"server"}))
        if setup.hooks:
            hooks = {
                "PostToolUse": hook_calls.entry(program, "file", self.name, "Bash|apply_patch"),
                "Stop": hook_calls.entry(program, "stop", self.name),
            }
            files.append(Settings(".codex/hooks.json", json_file({"hooks": hooks}), hook_calls.BY_HAND))
        return files

    def launch(self, job: Job) -> Launch:
        # `--trust` would be saved in the home folder.
        trust = f'projects={{{json.dumps(str(job.root), ensure_ascii=False)}={{trust_level="trusted"}}}}'
        flags = ["--config", trust]
        # Codex refuses an option that is given twice.
        if not any(argument.startswith(_SANDBOX_CHOICES) for argument in job.arguments):
            flags += ["--sandbox", "workspace-write"]
        is_in_checkout = any((folder / ".git").exists() for folder in (job.root, *job.root.parents))
        if not is_in_checkout and _NO_CHECKOUT not in job.arguments:
            flags.append(_NO_CHECKOUT)
        return Launch(["codex", "exec", *flags, *job.arguments, "--", job.prompt])

    def warn_if_behind(self, root: Path, written: Container[str]) -> None:
        """An override goes on hiding `AGENTS.md` after that has changed."""
        shared, copy = root / _SHARED, root / _OVERRIDE
        hidden = _OVERRIDE in written and shared.is_file() and copy.is_file()
        if hidden and not copy.read_bytes().startswith((shared.read_bytes(), _LINK_NOTE)):
            log.warning(
                f"{_SHARED} has changed, and Codex reads the old text in {_OVERRIDE}. Provision again."
            )


def _config(setup: Setup) -> str:
    import tomlkit

    server = server_entry(setup.program) | {
        "env_vars": list(VARIABLES),
        # Otherwise a headless run can begin, and end, before the server is up.
        "required": True,
        "startup_timeout_sec": 60,
        "tools": {tool: {"approval_mode": "approve"} for tool in TOOLS},
    }
    return tomlkit.dumps({"mcp_servers": {NAME: server}})


def _own_instructions(root: Path, top: Path) -> bytes:
    file = root / _SHARED
    if not file.is_file():
        return b""
    if not Path(os.path.realpath(file)).is_relative_to(top):
        # A link may lead to a file that the agent is not meant to have a copy of.
        return _LINK_NOTE
    data = file.read_bytes()
    return data + (b"\n" if data.endswith(b"\n") else b"\n\n")


def _most_below(place: Place) -> int:
    """The bytes that come after ours when Codex is started in the folder with the most instructions."""
    files = place.tracked(f":(glob)**/{_SHARED}", f":(glob)**/{_OVERRIDE}")
    sizes = {file.parent: _size(_chosen(file.parent)) for file in files if place.root in file.parent.parents}
    totals = (sum(sizes.get(step, 0) for step in (folder, *folder.parents)) for folder in sizes)
    return max(totals, default=0)


def _chosen(folder: Path) -> Path:
    return folder / _OVERRIDE if (folder / _OVERRIDE).is_file() else folder / _SHARED


def _size(file: Path) -> int:
    return file.stat().st_size if file.is_file() else 0


HOST = Codex()
