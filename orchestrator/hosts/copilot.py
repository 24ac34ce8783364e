"""GitHub Copilot, on the command line and in VS Code."""

from orchestrator.hosts.host_protocol import Dialect, Host, Settings, Setup
from orchestrator.hosts.own_program import serve_line, servers_file


class Copilot(Host):
    name = "copilot"
    folder = ".github"
    dialects = (
        Dialect(r"\.github/copilot-instructions\.md"),
        Dialect(r"\.github/instructions/.+\.instructions\.md", ("applyTo",), default="on-demand"),
    )
    instructions = (
        "/AGENTS.md",
        "/.github/copilot-instructions.md",
        "/.github/instructions/**/*.instructions.md",
    )
    package_paths = (".github/instructions/orchestrator.instructions.md",)
    header = '---\napplyTo: "**"\n---\n'

    def settings(self, setup: Setup) -> list[Settings]:
        if not setup.mcp:
            return []
        program, serve = setup.program, serve_line(setup.program)
        return [
            Settings(
                ".mcp.json",
                servers_file("mcpServers", program),
                f"Run `copilot mcp add orchestrator -- {serve}`.",
            ),
            Settings(
                ".vscode/mcp.json",
                servers_file("servers", program),
                f"In VS Code, use `MCP: Add Server` with `{serve}`.",
            ),
        ]


HOST = Copilot()
