"""Cursor."""

from orchestrator.hosts.host_protocol import Dialect, Host, Settings, Setup
from orchestrator.hosts.own_program import serve_line, servers_file


class Cursor(Host):
    name = "cursor"
    folder = ".cursor"
    dialects = (
        Dialect(r"\.cursorrules", is_outdated=True),
        Dialect(r"\.cursor/rules/.+\.mdc?", ("globs",), default="on-demand"),
    )
    instructions = ("AGENTS.md", "/.cursor/rules/**/*.mdc")
    package_paths = (".cursor/rules/orchestrator.mdc",)
    header = "---\ndescription: Context for the current demand\nalwaysApply: true\n---\n"

    def settings(self, setup: Setup) -> list[Settings]:
        # Cursor does not promise to start a server in the workspace.
        servers = servers_file("mcpServers", setup.program, env={"ORCHESTRATOR_KB": "${workspaceFolder}"})
        by_hand = (
            f"Add a server that runs `{serve_line(setup.program)}`, "
            "with ORCHESTRATOR_KB set to this folder, to ~/.cursor/mcp.json."
        )
        return [Settings(".cursor/mcp.json", servers, by_hand)] if setup.mcp else []


HOST = Cursor()
