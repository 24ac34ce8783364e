"""What each agent host loads by itself, and the rendering of the package that is written there."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from orchestrator import globs
from orchestrator.config import Host
from orchestrator.package.build import assemble
from orchestrator.package.host_limit import Limit
from orchestrator.package.material import Material
from orchestrator.sandbox import sandbox_paths
from orchestrator.store.snapshot import Snapshot

#: Stands in for a package that a host has no room for.
POINTER = f"Before anything else, read all of `{sandbox_paths.CONTEXT}`, and follow its rules.\n"


@dataclass(frozen=True)
class Convention:
    #: Where the package goes: the first of these that is free.
    paths: tuple[str, ...]
    #: The instruction files that the host loads from the folder that it is started in, or on the way down.
    loads: tuple[str, ...]
    #: The front matter that makes the host load the file in every session.
    header: str = ""


CONVENTIONS: dict[Host, Convention] = {
    # A rule file comes first: CLAUDE.local.md is people's own, and stops Claude Code from reading AGENTS.md.
    "claude": Convention(
        paths=(".claude/rules/orchestrator.md", "CLAUDE.local.md"),
        loads=("CLAUDE.md", "CLAUDE.local.md", "/.claude/rules/**/*.md"),
    ),
    "codex": Convention(paths=("AGENTS.override.md",), loads=()),
    "cursor": Convention(
        paths=(".cursor/rules/orchestrator.mdc",),
        loads=("AGENTS.md", "/.cursor/rules/**/*.mdc"),
        header="---\ndescription: Context for the current demand\nalwaysApply: true\n---\n",
    ),
    "copilot": Convention(
        paths=(".github/instructions/orchestrator.instructions.md",),
        loads=(
            "/AGENTS.md",
            "/.github/copilot-instructions.md",
            "/.github/instructions/**/*.instructions.md",
        ),
        header='---\napplyTo: "**"\n---\n',
    ),
}


@dataclass(frozen=True)
class Renderer:
    """Renders one demand's package for the hosts of one sandbox."""

    material: Material
    snapshot: Snapshot
    budget: int
    root: Path
    checkouts: Mapping[str, Path]

    def loads(self, host: Host) -> Callable[[Path], bool]:
        """A test for the files that a host which is started in the sandbox's root loads by itself."""
        matches = globs.matcher(CONVENTIONS[host].loads)

        def loaded(file: Path) -> bool:
            if file.is_relative_to(self.root):
                return matches(file.relative_to(self.root).as_posix())
            return host == "claude" and file.name == "CLAUDE.md" and file.parent in self.root.parents

        return loaded

    def render(self, loaded: Callable[[Path], bool], fit: Limit | None = None) -> str:
        """The package without the rules that were imported from `loaded` files, and where the clones are."""
        clones = [f"`{name}/`" for name, top in sorted(self.checkouts.items()) if top.parent == self.root]
        note = f"\nEach repository's paths start in its folder here: {', '.join(clones)}.\n" if clones else ""
        room = Limit(fit.size - fit.measure(note), fit.unit) if fit else None
        known = self._rules_from(loaded)
        return assemble(self.material, self.snapshot, budget=self.budget, fit=room, loaded=known).text + note

    def _rules_from(self, loaded: Callable[[Path], bool]) -> set[str]:
        known = set()
        for rule in self.material.rules:
            top = self.checkouts.get(rule.origin.repo) if rule.origin else None
            # A host does not read the instructions of a clone below the folder that it starts in.
            if rule.origin and top and self.root.is_relative_to(top):
                files = (top / path for path in rule.origin.files)
                if any(file.is_file() and loaded(file) for file in files):
                    known.add(rule.path)
        return known
