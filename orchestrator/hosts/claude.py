"""Claude Code."""

from pathlib import Path

from orchestrator.hosts.host_protocol import Dialect, Host, Loaded, Place, Settings, Setup
from orchestrator.hosts.own_program import serve_line, servers_file

#: Of a SessionStart hook's output. Of a longer one, the model sees only a preview.
SESSION_START_CHARACTERS = 10_000
#: Names the folder that the session was started in, for its hooks.
PROJECT_VARIABLE = "CLAUDE_PROJECT_DIR"

_LOCAL = "CLAUDE.local.md"


class Claude(Host):
    name = "claude"
    folder = ".claude"
    dialects = (
        Dialect(r"(?:\.claude/)?CLAUDE\.md", has_imports=True),
        Dialect(r"\.claude/rules/.+\.md", ("paths", "globs"), has_imports=True),
    )
    instructions = ("CLAUDE.md", _LOCAL, "/.claude/rules/**/*.md")
    # A rule file comes first: CLAUDE.local.md is people's own, and stops Claude Code from reading AGENTS.md.
    package_paths = (".claude/rules/orchestrator.md", _LOCAL)

    def loads(self, root: Path) -> Loaded:
        below = super().loads(root)
        return lambda file: below(file) or (file.name == "CLAUDE.md" and file.parent in root.parents)

    def package(self, place: Place, path: str) -> bytes:
        root = place.root
        hides_agents = path == _LOCAL and (root / "AGENTS.md").is_file() and not (root / "CLAUDE.md").exists()
        return (b"@AGENTS.md\n\n" if hides_agents else b"") + super().package(place, path)

    def settings(self, setup: Setup) -> list[Settings]:
        by_hand = f"Run `claude mcp add orchestrator -- {serve_line(setup.program)}` here."
        return (
            [Settings(".mcp.json", servers_file("mcpServers", setup.program), by_hand)] if setup.mcp else []
        )


HOST = Claude()
