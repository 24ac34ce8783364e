"""Decide which files the chosen hosts get, and say what could not be done."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.config import Host
from orchestrator.sandbox import codex, generated_marker, sandbox_paths
from orchestrator.sandbox.generated_files import Site, ignore_file_beside
from orchestrator.sandbox.hosts import CONVENTIONS, Renderer
from orchestrator.sandbox.mcp import REGISTRATIONS

_HOST_PATHS = {path for convention in CONVENTIONS.values() for path in convention.paths} | {
    registration.path for group in REGISTRATIONS.values() for registration in group
}
#: Every path outside `.knowledge/` at which provisioning may have written a file.
ALL_PATHS = sorted(_HOST_PATHS | {ignore_file_beside(path) for path in _HOST_PATHS if "/" in path})

_POINT = f"Tell the agent to read {sandbox_paths.CONTEXT}."


@dataclass(frozen=True)
class HostFile:
    host: Host
    path: str


@dataclass(frozen=True)
class SkippedHostFile:
    host: Host
    path: str
    #: Why it was not written, and what to do instead.
    reason: str


@dataclass
class Plan:
    contents: dict[str, bytes] = field(default_factory=dict)
    files: list[HostFile] = field(default_factory=list)
    skipped: list[SkippedHostFile] = field(default_factory=list)

    def add(self, host: Host, path: str, data: bytes) -> None:
        self.contents[path] = data
        self.files.append(HostFile(host, path))

    def skip(self, host: Host, path: str, obstacle: str, remedy: str) -> None:
        self.skipped.append(
            SkippedHostFile(host, path, f"{path} was not written for {host}: it {obstacle}. {remedy}")
        )


def plan_files(site: Site, renderer: Renderer, hosts: Sequence[Host], *, mcp: bool) -> Plan:
    plan = Plan()
    for host in hosts:
        _add_package(plan, site, renderer, host)
        for registration in REGISTRATIONS[host] if mcp else ():
            if obstacle := site.obstacle(registration.path):
                plan.skip(host, registration.path, obstacle, registration.remedy())
            else:
                plan.add(host, registration.path, registration.data())
    return plan


def _add_package(plan: Plan, site: Site, renderer: Renderer, host: Host) -> None:
    convention = CONVENTIONS[host]
    path = next((path for path in convention.paths if not site.obstacle(path)), None)
    if path is None:
        plan.skip(host, convention.paths[0], site.obstacle(convention.paths[0]) or "", _POINT)
    elif host != "codex":
        header = _keep_agents_file(site) if path == "CLAUDE.local.md" else convention.header
        plan.add(
            host,
            path,
            generated_marker.seal_markdown((header + renderer.render(renderer.loads(host))).encode()),
        )
    elif data := codex.override(renderer, site.enclosing):
        plan.add(host, path, data)
    else:
        plan.skip(host, path, "has no room beside the checkout's AGENTS.md in Codex's 32 KiB", _POINT)


def _keep_agents_file(site: Site) -> str:
    """Claude Code reads AGENTS.md only while there is no file of the CLAUDE.md family."""
    shadowed = (site.root / "AGENTS.md").is_file() and not (site.root / "CLAUDE.md").exists()
    return "@AGENTS.md\n\n" if shadowed else ""
