"""Put a map together. It depends on the tree and the notes alone."""

from collections.abc import Collection

from orchestrator.index.gaps import gaps_in
from orchestrator.index.map import prose, shrink
from orchestrator.index.map.about import about_lines, note_lines
from orchestrator.index.map.ci import ci_commands, ci_paths
from orchestrator.index.map.commands import command_lines
from orchestrator.index.map.folder_lines import Layout
from orchestrator.index.map.projects import entry_point_lines, workspace_lines
from orchestrator.index.map.testing import test_lines
from orchestrator.index.map.tools import Manifests
from orchestrator.index.map.tree import Reader, Tree
from orchestrator.index.model import Listed
from orchestrator.text.markdown import code
from orchestrator.text.redaction import redact
from orchestrator.text.tokens import estimate

TOKENS = 1500


def tree_of(files: Collection[Listed], read: Reader) -> Tree:
    return Tree(((row.path, row.role, row.summary) for row in files), read)


def build_map(name: str, files: Collection[Listed], tree: Tree, notes: str = "") -> str:
    """The text of `map.md`. It reads files in at most two batches."""
    found = Manifests(tree)
    layout = Layout(tree)
    tree.load([*found.paths(), *ci_paths(tree), prose.readme_of(tree, ""), *layout.purposes.paths()])
    tree.load(found.included_paths())
    manifests = found.read()

    parts = {
        f"# {name}": about_lines(tree, manifests) + gaps_in(files).without_counts(code),
        shrink.COMMANDS: command_lines(tree, manifests, ci_commands(tree)),
        shrink.WORKSPACES: workspace_lines(tree, manifests, found.folders),
        shrink.ENTRY_POINTS: entry_point_lines(tree, manifests),
        shrink.LAYOUT: [],
        shrink.TESTS: test_lines(tree),
        shrink.NOTES: note_lines(notes, name),
    }
    room = TOKENS - estimate(f"{shrink.join(parts)}\n{shrink.LAYOUT}\n\n\n")
    descriptions = {manifest.folder: manifest.description for manifest in manifests if manifest.description}
    parts[shrink.LAYOUT] = layout.lines(descriptions, room)
    # JSON can spell half of a surrogate pair, which UTF-8 cannot.
    text = shrink.join(parts).encode(errors="replace").decode()
    return shrink.shrink(redact(text), TOKENS)
