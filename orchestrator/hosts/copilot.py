"""GitHub Copilot, on the command line and in VS Code."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from orchestrator.hosts import hook_calls, own_program
from orchestrator.hosts.host_protocol import Dialect, Host, Job, Launch, Loaded, Settings, Setup, may_import
from orchestrator.hosts.own_program import DEMANDS, NAME, NOTES, TOOLS, json_file, serve_line, servers_file

_SERVERS = ".mcp.json"
#: Arguments in which a shell finds nothing to run, expand or redirect.
_PLAIN_ARGUMENTS = r"""(?: (?:[\w @+=:,./-]|(?<=\w)\#|'[^']*'|"[^"$`\\]*")*)?"""


class Copilot(Host):
    name = "copilot"
    folder = ".github"
    dialects = (
        Dialect(r"\.github/copilot-instructions\.md"),
        Dialect(r"\.github/instructions/.+\.instructions\.md", ("applyTo",), default="on-demand"),
    )
    instructions = (
        "/AGENTS.md",
        "/CLAUDE.md",
        "/GEMINI.md",
        "/.claude/rules/**/*.md",
        "/.github/copilot-instructions.md",
        "/.github/instructions/**/*.instructions.md",
    )
    looks_up = True
    package_paths = (".github/instructions/orchestrator.instructions.md",)
    header = '---\napplyTo: "**"\n---\n'
    # `--allow-tool` can only allow the whole program, including `demand close`. The `permit` hook is used
    # instead.
    has_open_shell = False

    def loads(self, root: Path) -> Loaded:
        loaded = super().loads(root)
        # It follows the imports of its own files, of AGENTS.md and of CLAUDE.md.
        return lambda file: (
            loaded(file) and not ((file.name == "GEMINI.md" or ".claude" in file.parts) and may_import(file))
        )

    def settings(self, setup: Setup) -> list[Settings]:
        files, program, serve = [], setup.program, serve_line(setup.program)
        if setup.mcp:
            in_terminal = f"Run `copilot mcp add orchestrator -- {serve}`."
            in_editor = f"In VS Code, use `MCP: Add Server` with `{serve}`."
            files += [
                Settings(_SERVERS, servers_file("mcpServers", program), in_terminal, {"server"}),
                Settings(".vscode/mcp.json", servers_file("servers", program), in_editor, {"editor server"}),
            ]
        if setup.hooks:
            hooks = {
                "PermissionRequest": hook_calls.entry(program, "permit", self.name),
                "PostToolUse": hook_calls.entry(program, "file", self.name, "Read|Edit|Write|Bash"),
                "Stop": hook_calls.entry(program, "stop", self.name),
            }
            text = json_file({"version": 1, "hooks": hooks})
            files.append(Settings(".github/hooks/orchestrator.json", text, hook_calls.BY_HAND, {"shell"}))
        return files

    def launch(self, job: Job) -> Launch:
        # Copilot itself keeps `write` within the folder.
        allowed, flags = ["write"], ["--trust-folder"]
        if job.setup.mcp:
            allowed += [f"{NAME}({tool})" for tool in TOOLS]
            if _SERVERS not in job.written:
                flags += ["--additional-mcp-config", servers_file("mcpServers", job.setup.program)]
        flags += [f"--allow-tool={tool}" for tool in allowed]
        return Launch(["copilot", *flags, *job.arguments, f"--prompt={job.prompt}"])

    def after_tool(self, text: str) -> Mapping[str, object]:
        # VS Code reads the first key, and the command line the second.
        return {**hook_calls.context(text), "additionalContext": text}

    def permit(self, call: hook_calls.Call, root: Path) -> Mapping[str, object]:
        if call.tool == "bash":
            ours = "|".join(map(re.escape, own_program.commands(own_program.find())))
            is_allowed = re.fullmatch(f"(?:{ours}){_PLAIN_ARGUMENTS}", call.script) is not None
        elif call.tool == "edit":
            file = Path(os.path.realpath(call.path))
            is_allowed = file.parent.parent == root / DEMANDS and file.name in NOTES
        else:
            is_allowed = call.tool in [f"{NAME}{joint}{tool}" for tool in TOOLS for joint in "-/"]
        return {"behavior": "allow"} if is_allowed else {}


HOST = Copilot()
