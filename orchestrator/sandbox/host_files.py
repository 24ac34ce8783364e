"""Decide which files the chosen hosts get, and say what could not be done."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.hosts import host_registry, own_program
from orchestrator.hosts.host_protocol import Host, Loaded, NoRoom, Setup
from orchestrator.package.host_limit import Limit
from orchestrator.sandbox import generated_marker, sandbox_paths
from orchestrator.sandbox.generated_files import Site, ignore_file_beside
from orchestrator.sandbox.rendering import Renderer

_POINT = f"Tell the agent to read {sandbox_paths.CONTEXT}."


@dataclass(frozen=True)
class HostFile:
    host: str
    path: str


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
    skipped: list[SkippedHostFile] = field(default_factory=list)

    def add(self, host: str, path: str, data: bytes) -> None:
        self.contents[path] = data
        self.files.append(HostFile(host, path))

    def skip(self, host: str, path: str, obstacle: str, remedy: str) -> None:
        self.skipped.append(
            SkippedHostFile(host, path, f"{path} was not written for {host}: it {obstacle}. {remedy}")
        )


@dataclass(frozen=True)
class _Place:
    site: Site
    renderer: Renderer

    @property
    def root(self) -> Path:
        return self.site.root

    @property
    def top(self) -> Path:
        return self.site.enclosing.top if self.site.enclosing else self.root

    def tracked(self, *pathspecs: str) -> list[Path]:
        return self.site.enclosing.tracked(*pathspecs) if self.site.enclosing else []

    def render(self, loaded: Loaded, most_bytes: int | None = None) -> str:
        return self.renderer.render(loaded, None if most_bytes is None else Limit(most_bytes, "bytes"))


def possible_paths() -> list[str]:
    """Every path outside `.knowledge/` at which provisioning may have written a file."""
    everything, hosts = Setup(own_program.ON_PATH, mcp=True), host_registry.every()
    paths = {path for host in hosts for path in host.package_paths}
    paths |= {file.path for host in hosts for file in host.settings(everything)}
    return sorted(paths | {ignore_file_beside(path) for path in paths if "/" in path})


def plan_files(site: Site, renderer: Renderer, names: Sequence[str], *, mcp: bool) -> Plan:
    plan, setup = Plan(), Setup(own_program.find(), mcp)
    for host in map(host_registry.named, names):
        _add_package(plan, _Place(site, renderer), host)
        for file in host.settings(setup):
            if obstacle := site.obstacle(file.path):
                plan.skip(host.name, file.path, obstacle, file.by_hand)
            else:
                plan.add(host.name, file.path, generated_marker.seal(file.path, file.text.encode()))
    return plan


def _add_package(plan: Plan, place: _Place, host: Host) -> None:
    first = host.package_paths[0]
    path = next((path for path in host.package_paths if not place.site.obstacle(path)), None)
    if path is None:
        plan.skip(host.name, first, place.site.obstacle(first) or "", _POINT)
        return
    try:
        plan.add(host.name, path, generated_marker.seal(path, host.package(place, path)))
    except NoRoom as obstacle:
        plan.skip(host.name, path, str(obstacle), _POINT)
