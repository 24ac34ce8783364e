"""Decide which files the chosen hosts get, and say what could not be done."""

import json
import logging
import shlex
import tomllib
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.base import limits
from orchestrator.base.errors import BadInput, OrchestratorError
from orchestrator.hosts import host_registry, own_program
from orchestrator.hosts.host_protocol import POINTER, Ability, Host, Loaded, NoRoom, Settings, Setup
from orchestrator.hosts.own_program import DEMANDS, NAME, Command
from orchestrator.package.build import Limit
from orchestrator.package.material import RECORDING
from orchestrator.rules import skill_file
from orchestrator.sandbox import agent_files, generated_files, merged_settings, sandbox_paths
from orchestrator.sandbox.generated_files import GeneratedFiles, ignore_file_beside
from orchestrator.sandbox.lock import HostDelivery, Lock, Options
from orchestrator.sandbox.merged_settings import Added, Merged
from orchestrator.sandbox.rendering import Rendered, Renderer
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import tokens

log = logging.getLogger(__name__)

_BY_FILE = "a list item to your demand's findings file, starting a how-to with `How-to:`"


_MERGEABLE = (".json", ".jsonc", "config.toml")
_POINT = f"Tell the agent to read {sandbox_paths.CONTEXT}."


@dataclass(frozen=True)
class HostFile:
    host: str
    path: str
    #: The size of the package as this host gets it. None for a file of settings.
    tokens: int | None = None


@dataclass(frozen=True)
class SkippedHostFile:
    host: str
    path: str
    #: Why it was not written, and what to do instead.
    reason: str


@dataclass
class Plan:
    contents: dict[str, bytes] = field(default_factory=dict)
    files: list[HostFile] = field(default_factory=list)
    settings: list[HostFile] = field(default_factory=list)
    skipped: list[SkippedHostFile] = field(default_factory=list)
    #: For each settings file that is someone else's, its bytes now and what they are to become.
    edits: dict[str, tuple[bytes, Merged]] = field(default_factory=dict)
    #: What stays ours in those.
    merged: dict[str, Added] = field(default_factory=dict)
    given: dict[str, HostDelivery] = field(default_factory=dict)
    #: The names of the skills that some host gets.
    skills: list[str] = field(default_factory=list)

    def add(self, file: HostFile, data: bytes, *, delivers: bool = True) -> None:
        self.contents[file.path] = generated_files.with_marker(file.path, data)
        (self.files if delivers else self.settings).append(file)

    @property
    def adopted(self) -> list[str]:
        """Settings that were generated, and that a host or a person has added to since."""
        return [path for path, added in self.merged.items() if added.skeleton is not None]

    def apply_edits(self, root: Path) -> None:
        for path, (old, merged) in self.edits.items():
            if merged.data != old:
                merged_settings.write(root / path, old, merged.data)

    def skip(self, host: str, path: str, obstacle: str, remedy: str) -> None:
        self.skipped.append(
            SkippedHostFile(host, path, f"{path} was not written for {host}: it {obstacle}. {remedy}")
        )


@dataclass
class _PackagePlace:
    generated: GeneratedFiles
    renderer: Renderer
    recording: str
    #: What the host's file holds.
    last: Rendered | None = None

    @property
    def root(self) -> Path:
        return self.generated.root

    @property
    def top(self) -> Path:
        return self.generated.enclosing.top if self.generated.enclosing else self.root

    def tracked(self, *pathspecs: str) -> list[Path]:
        return self.generated.enclosing.tracked(*pathspecs) if self.generated.enclosing else []

    def render(self, loaded: Loaded, most_bytes: int | None = None) -> str:
        fit = None if most_bytes is None else Limit(most_bytes, "bytes")
        self.last = self.renderer.render(loaded, fit, self.recording)
        return self.last.text

    def pointer(self) -> str:
        self.last = Rendered(f"{POINTER}Record only in this way: {self.recording}\n", None)
        return self.last.text


class _SettingsPath(NamedTuple):
    settings: Settings
    #: None if each of its paths is taken.
    path: str | None
    #: For someone else's file, its bytes now and with our settings.
    edit: tuple[bytes, Merged] | None = None
    obstacle: str = ""


class _OthersSettings:
    """The settings files that are someone else's, and what earlier provisioning put into them."""

    def __init__(self, generated: GeneratedFiles, earlier: Lock | None) -> None:
        self.generated = generated
        self.ours: dict[str, Added] = {}
        for path, file in _possible_settings():
            is_known = earlier and path in (*earlier.written, *earlier.merged)
            if earlier and is_known and path.endswith(_MERGEABLE) and generated.obstacle(path):
                self.ours[path] = _ours_in(path, file, earlier)

    def place(self, file: Settings) -> _SettingsPath:
        obstacles = []
        for path in (file.path, *file.or_else):
            if not (obstacle := self.generated.obstacle(path)):
                return _SettingsPath(file, path)
            try:
                old, merged = self.edit(path, _content(file))
                if merged.has_other_server and self._may_merge(file, path):
                    obstacle = f"has another server named {NAME}"
                elif not merged.has_other_server and (merged.data == old or self._may_merge(file, path)):
                    if merged.data != old:
                        merged_settings.require_writable(self.generated.root / path)
                    return _SettingsPath(file, path, (old, merged))
            except (OrchestratorError, ValueError) as problem:
                if self._may_merge(file, path):
                    obstacle = (
                        str(problem)
                        .removeprefix(f"{self.generated.root}/")
                        .removeprefix(f"{path} ")
                        .removesuffix(".")
                    )
            obstacles.append(obstacle)
        return _SettingsPath(file, None, obstacle=obstacles[0])

    def edit(self, path: str, content: dict[str, Any]) -> tuple[bytes, Merged]:
        old = agent_files.head(self.generated.root, path, limits.CONFIG_BYTES)
        if old is None or len(old) > limits.CONFIG_BYTES:
            raise BadInput(f"{path} is too large, or is behind a symbolic link.")
        return old, merged_settings.merge(path, old, content, self.ours.get(path, Added()))

    def _may_merge(self, file: Settings, path: str) -> bool:
        if file.merges == "never" or self.generated.obstacle(path, merges=True):
            return False
        is_ignored = file.merges == "if ignored" and self.generated.is_hidden(path)
        return path in self.ours or file.merges == "if untracked" or is_ignored


def _ours_in(path: str, file: Settings, earlier: Lock) -> Added:
    """Only what names us counts, since the agent can edit the lock, and must not get a limit taken out."""
    whole = merged_settings.merge(path, None, _content(file), Added()).added
    added, routes = earlier.merged.get(path, whole), {entry.route for entry in whole.entries}
    kept = [
        entry
        for entry in added.entries
        if entry.route in routes
        and (
            NAME in str(entry.value)
            or DEMANDS in str(entry.value)
            or (entry in whole.entries and not entry.is_item)
        )
    ]
    return added.changed(entries=tuple(kept))


def _content(file: Settings) -> dict[str, Any]:
    content: dict[str, Any] = (tomllib.loads if file.path.endswith("config.toml") else json.loads)(file.text)
    return content


def _possible_settings() -> Iterator[tuple[str, Settings]]:
    for host in host_registry.every():
        for file in host.settings(Setup(own_program.find(), True, True, host.package_paths[-1], guards=True)):
            yield from ((path, file) for path in (file.path, *file.or_else))


def possible_paths(root: Path) -> list[str]:
    """Every path outside `.knowledge/` at which provisioning may have written a file."""
    paths = {path for path, _ in _possible_settings()}
    for host in host_registry.every():
        paths.update(host.package_paths)
        for folder, name in product((host.skills, *host.more_skills), (skill_file.FILE, skill_file.POLICY)):
            paths.update(file.relative_to(root).as_posix() for file in (root / folder).glob(f"*/{name}"))
    return sorted(paths | {ignore_file_beside(path) for path in paths if "/" in path})


def plan_files(
    generated: GeneratedFiles,
    renderer: Renderer,
    options: Options,
    earlier: Lock | None,
    *,
    guards: bool = False,
) -> Plan:
    theirs = _OthersSettings(generated, earlier)
    plan, hosts = Plan(), [host_registry.named(name) for name in options.hosts]
    for host in hosts:
        others = [other.loads(generated.root) for other in hosts if other is not host]
        shared = [
            path for path in host.package_paths if any(loaded(generated.root / path) for loaded in others)
        ]
        setup = Setup(
            own_program.find(), options.mcp, options.hooks, host.package_paths[0], generated.root, guards
        )
        path = _package_path(theirs, host, setup, shared)
        placed = [theirs.place(file) for file in host.settings(setup._replace(package=path or setup.package))]
        place = _PackagePlace(generated, renderer, _how_to_record(_abilities(host, placed), setup.program))
        if path:
            _add_package(
                plan, place, host, path, host.private_headers.get(path, "") if path in shared else ""
            )
        elif obstacle := generated.obstacle(setup.package):
            plan.skip(host.name, setup.package, obstacle, _POINT)
        _add_settings(plan, host, placed)
        plan.given[host.name] = HostDelivery(
            held=place.last.held if place.last else None, recording=place.recording
        )
    _take_out_settings(plan, theirs)
    _add_skills(plan, generated, hosts, renderer.snapshot)
    return plan


def _add_skills(plan: Plan, generated: GeneratedFiles, hosts: Sequence[Host], snapshot: Snapshot) -> None:
    for source, skill in skill_file.stored(snapshot) if hosts else ():
        if isinstance(skill, BadInput):
            plan.skipped.append(SkippedHostFile(hosts[0].name, source, f"A skill was refused. {skill}"))
            continue
        # Hosts read each other's folders, so one that ignores a limit closes its folders to the skill.
        ignoring = [host for host in hosts if not skill.limits <= set(host.skill_limits)]
        closed = {folder: host for host in ignoring for folder in (host.skills, *host.more_skills)}
        refused = set()
        # A host that needs more files comes first: if one cannot be written, no other writes the skill.
        for host in sorted(hosts, key=lambda host: -len(host.beside_skill(skill.limits))):
            folder = next(
                (one for one in (host.skills, *host.more_skills[:1]) if one not in closed), host.skills
            )
            path = f"{folder}/{skill.name}/{skill_file.FILE}"
            texts = {skill_file.FILE: skill.for_host(sandbox_paths.SHELF), **host.beside_skill(skill.limits)}
            files = {f"{folder}/{skill.name}/{name}": text for name, text in texts.items()}
            if folder in closed:
                reader = host if host in ignoring else closed[folder]
                keys = ", ".join(f"`{key}`" for key in sorted(skill.limits - set(reader.skill_limits)))
                remedy = f"Use it in a sandbox without {reader.name}, or take that out of {source}."
                plan.skip(host.name, path, f"has {keys}, which {reader.name} would ignore", remedy)
            elif path in refused:
                continue
            elif obstacle := next(filter(None, map(generated.obstacle, files)), None):
                plan.skip(host.name, path, obstacle, f"Rename {source} to give the agent both.")
                refused.add(path)
            else:
                plan.contents |= {one: generated_files.with_marker(one, files[one].encode()) for one in files}
                plan.skills += [skill.name] * (skill.name not in plan.skills)


def _package_path(theirs: _OthersSettings, host: Host, setup: Setup, shared: Sequence[str]) -> str | None:
    """The first package path that is writable and that the host will load.

    A path that another chosen host would also load comes last, unless a header can hide it from that host.
    """
    for path in sorted(host.package_paths, key=lambda p: p in shared and p not in host.private_headers):
        needed = [file for file in host.settings(setup._replace(package=path)) if "package" in file.gives]
        if not theirs.generated.obstacle(path) and all(theirs.place(file).path for file in needed):
            return path
    return None


def _how_to_record(abilities: Container[Ability], program: Command) -> str:
    """The ways to record that work for this host. They name no demand, so a prompt cache can keep them."""
    if "server" in abilities:
        return (
            f"Call `remember` of the `{NAME}` MCP server, with kind `howto` for a how-to. Its `recall`, "
            f"`locate`, `outline` and `read` search the knowledge. If that fails, add {_BY_FILE}."
        )
    if "shell" in abilities:
        return RECORDING.replace(f"`{NAME} ", f"`{shlex.join(program)} ")
    return f"Add {_BY_FILE}."


def _abilities(host: Host, placed: Sequence[_SettingsPath]) -> set[Ability]:
    offered: set[Ability] = {"shell"} if host.has_open_shell else set()
    offered.update(ability for file in placed for ability in file.settings.gives)
    return offered.difference(*(file.settings.gives for file in placed if not file.path))


def _add_package(plan: Plan, place: _PackagePlace, host: Host, path: str, header: str) -> None:
    try:
        data = header.encode() + host.package(place, path)
    except NoRoom as obstacle:
        plan.skip(host.name, path, str(obstacle), _POINT)
    else:
        plan.add(HostFile(host.name, path, tokens.estimate(place.last.text if place.last else "")), data)


def _add_settings(plan: Plan, host: Host, placed: Sequence[_SettingsPath]) -> None:
    for file, path, edit, obstacle in placed:
        delivers = bool(set(file.gives) - {"shell"})
        if path is None:
            plan.skip(host.name, file.path, obstacle, file.by_hand)
        elif edit is None:
            plan.add(HostFile(host.name, path), file.text.encode(), delivers=delivers)
        else:
            plan.edits[path], plan.merged[path] = edit, edit[1].added
            if edit[1].added.entries:
                (plan.files if delivers else plan.settings).append(HostFile(host.name, path))


def _take_out_settings(plan: Plan, theirs: _OthersSettings) -> None:
    for path in sorted(theirs.ours.keys() - plan.edits.keys()):
        try:
            if obstacle := theirs.generated.obstacle(path, merges=True):
                raise BadInput(f"It {obstacle}.")
            merged_settings.require_writable(theirs.generated.root / path)
            plan.edits[path] = theirs.edit(path, {})
        except OrchestratorError as problem:
            log.warning(f"What provisioning added to {path} is still there. {problem}")
            plan.merged[path] = theirs.ours[path]
