"""The package as one sandbox's hosts get it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from orchestrator.hosts.host_protocol import Loaded
from orchestrator.package.build import assemble
from orchestrator.package.host_limit import Limit
from orchestrator.package.material import Material
from orchestrator.store.snapshot import Snapshot


@dataclass(frozen=True)
class Renderer:
    """Renders one demand's package for the hosts of one sandbox."""

    material: Material
    snapshot: Snapshot
    budget: int
    root: Path
    checkouts: Mapping[str, Path]

    def render(self, loaded: Loaded, fit: Limit | None = None) -> str:
        """The package without the rules that were imported from `loaded` files, and where the clones are."""
        clones = [f"`{name}/`" for name, top in sorted(self.checkouts.items()) if top.parent == self.root]
        note = f"\nEach repository's paths start in its folder here: {', '.join(clones)}.\n" if clones else ""
        room = Limit(fit.size - fit.measure(note), fit.unit) if fit else None
        known = self._rules_from(loaded)
        return assemble(self.material, self.snapshot, budget=self.budget, fit=room, loaded=known).text + note

    def _rules_from(self, loaded: Loaded) -> set[str]:
        known = set()
        for rule in self.material.rules:
            top = self.checkouts.get(rule.origin.repo) if rule.origin else None
            # A host does not read the instructions of a clone below the folder that it starts in.
            if rule.origin and top and self.root.is_relative_to(top):
                files = (top / path for path in rule.origin.files)
                if any(file.is_file() and loaded(file) for file in files):
                    known.add(rule.path)
        return known
