"""OpenCode. It runs commands and edits files unasked, and its hooks are a plugin."""

from collections.abc import Mapping
from pathlib import Path

from orchestrator import templating
from orchestrator.hosts.hook_calls import SECONDS
from orchestrator.hosts.host_protocol import Ability, Host, Job, Launch, Loaded, Settings, Setup, may_import
from orchestrator.hosts.own_program import NAME, TOOLS, hook_command, json_file, serve_line

_PACKAGE = ".opencode/orchestrator.md"


class OpenCode(Host):
    name = "opencode"
    folder = ".opencode"
    package_paths = (_PACKAGE,)

    def loads(self, root: Path) -> Loaded:
        """Each `AGENTS.md` from the root up or, if there is none, each `CLAUDE.md` without its imports."""
        folders = (root, *root.parents)
        shared = {folder / "AGENTS.md" for folder in folders}
        if any(map(Path.is_file, shared)):
            return shared.__contains__
        return lambda file: file.name == "CLAUDE.md" and file.parent in folders and not may_import(file)

    def settings(self, setup: Setup) -> list[Settings]:
        content: dict[str, object] = {
            # OpenCode writes this key into a file that lacks it.
            "$schema": "https://opencode.ai/config.json",
            "instructions": [_PACKAGE],
        }
        gives: list[Ability] = ["package"]
        by_hand = 'Add ".knowledge/CONTEXT.md" to its `instructions`.'
        if setup.mcp:
            content["mcp"] = {NAME: {"type": "local", "command": [*setup.program, "serve"]}}
            # The last rule that matches decides.
            content["permission"] = {f"{NAME}_*": "ask"} | {f"{NAME}_{tool}": "allow" for tool in TOOLS}
            gives.append("server")
            by_hand += f" Add a local server that runs `{serve_line(setup.program)}` to its `mcp`."
        others = (".opencode/opencode.jsonc", "opencode.json")
        files = [Settings(".opencode/opencode.json", json_file(content), by_hand, gives, others)]
        if setup.hooks:
            plugin = templating.render(
                "opencode-plugin.js.j2",
                file=hook_command(setup.program, "file", self.name),
                stop=hook_command(setup.program, "stop", self.name),
                seconds=SECONDS,
            )
            by_hand = "Move it away, or provision with --no-hooks."
            files.append(Settings(".opencode/plugins/orchestrator.js", plugin, by_hand))
        return files

    def launch(self, job: Job) -> Launch:
        return Launch(["opencode", "run", *job.arguments, "--", job.prompt])

    def after_tool(self, text: str) -> Mapping[str, object]:
        return {"text": text}

    def block_stop(self, text: str) -> Mapping[str, object]:
        return {"text": text}


HOST = OpenCode()
