"""Gemini CLI."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.base import templating
from orchestrator.base.patterns import regex
from orchestrator.hosts.hook_calls import BY_HAND, Call, Hook
from orchestrator.hosts.host_protocol import (
    Ability,
    Dialect,
    Host,
    Job,
    Launch,
    Place,
    Settings,
    Setup,
    UserFile,
    home,
    read_settings,
    strings,
    table,
)
from orchestrator.hosts.own_program import (
    DEMANDS,
    NAME,
    NOTES,
    TOOLS,
    Command,
    Event,
    bare_line,
    commands,
    json_file,
    serve_line,
    server_entry,
)

_USUAL, _OWN = "GEMINI.md", ".gemini/orchestrator.md"
_POLICY = ".gemini/orchestrator.toml"
#: Naming any policy makes Gemini CLI pass over this folder, unless it is named too.
_USERS_POLICIES = "${GEMINI_CLI_HOME:-~}/.gemini/policies"
#: Gemini CLI withholds variables that look like secrets from an MCP server, unless its settings name them.
_SECRETS = {name: f"${{{name}:-}}" for name in ("ORCHESTRATOR_TOKEN", "SSH_AUTH_SOCK")}
_EDITS = ("write_file", "replace")
#: Matches a code span as Gemini CLI parses it, or else an `@` that it would treat as a file import.
_CODE_OR_IMPORT = regex(r"(`+).*?\1|(?<![^ \t\r\n])@(?=[A-Za-z./])", re.DOTALL)
_TOOL_RULE: dict[str, object] = {"mcpName": NAME, "toolName": list(TOOLS)}
#: A headless run puts what the start hook said before the prompt.
_ADDED_CONTEXT = regex(r"\A<hook_context>.*?</hook_context>\s*", re.DOTALL)


class Gemini(Host):
    name = "gemini"
    folder = ".gemini"
    dialects = (Dialect(r"GEMINI\.md", has_imports=True),)
    instructions = (_USUAL,)
    looks_up = True
    package_paths = (_USUAL, _OWN)
    hooks = {  # noqa: RUF012
        "start": Hook("SessionStart"),
        "prompt": Hook("BeforeAgent"),
        # With the trigger `auto`, it runs before every request, whether or not anything is compressed.
        "compact": Hook("PreCompress", "manual"),
        "guard": Hook("BeforeTool", f"^(run_shell_command|{'|'.join(_EDITS)})$"),
        "file": Hook("AfterTool", f"^(read_file|run_shell_command|{'|'.join(_EDITS)})$"),
        "stop": Hook("AfterAgent"),
    }
    saves_start_text = False

    def package(self, place: Place, path: str) -> bytes:
        text = place.render(self.loads(place.root))
        return _CODE_OR_IMPORT.sub(lambda found: found[0] if found[1] else r"\@", text).encode()

    def settings(self, setup: Setup) -> list[Settings]:
        # Not `tools.allowed`: naming a command there forbids every other, even to a person.
        content: dict[str, object] = {"policyPaths": [_USERS_POLICIES, _POLICY]}
        gives: list[Ability] = ["shell"]
        by_hand = f'Add "{_POLICY}" and "~/.gemini/policies" to its `policyPaths`.'
        if setup.package == _OWN:
            # This list replaces the user's.
            theirs = (
                table(read_settings(HOST.user_folder() / "settings.json").get("context"))
                if setup.root
                else {}
            )
            content["context"] = {
                "fileName": [*dict.fromkeys((*strings(theirs.get("fileName")), _USUAL, _OWN))]
            }
            gives.append("package")
        if setup.mcp:
            content["mcpServers"] = {NAME: server_entry(setup.program) | {"env": _SECRETS}}
            gives.append("server")
            by_hand += f" Run `gemini mcp add --scope user orchestrator {serve_line(setup.program)}`."
        if setup.hooks:
            content["hooks"] = self.hook_table(setup.program, guards=setup.guards)
            by_hand += f" {BY_HAND}"
        return [
            Settings(".gemini/settings.json", json_file(content), by_hand, gives, merges="if generated"),
            Settings(_POLICY, _policy(setup), "Move it away.", {"shell"}),
            # Its tools refuse to read what Git ignores.
            Settings(
                ".geminiignore",
                "!/.knowledge/\n!/.knowledge/**\n/.knowledge/shelf/.git/\n",
                "Add `!/.knowledge/` and `!/.knowledge/**` to it, so that the agent can read the shelf.",
            ),
        ]

    def user_folder(self) -> Path:
        return home("GEMINI_CLI_HOME", "") / self.folder

    def user_files(self, program: Command, *, mcp: bool) -> list[UserFile]:
        settings, policy = self.user_folder() / "settings.json", self.user_folder() / f"policies/{NAME}.toml"
        content: dict[str, object] = {"hooks": self.hook_table(program, for_user=True)}
        files = [UserFile(settings, content)]
        if mcp:
            content["mcpServers"] = {NAME: server_entry(program, ".") | {"env": _SECRETS}}
        if mcp and not _ties_with_ours():
            files.append(UserFile(policy, _allowing([_TOOL_RULE])))
            if set(strings(read_settings(settings).get("policyPaths"))) - {str(policy)}:
                content["policyPaths"] = [str(policy)]
        return files

    def user_limits(self) -> list[str]:
        file = self.user_folder() / "settings.json"
        is_off = table(read_settings(file).get("hooksConfig")).get("enabled") is False
        return [f"No hook runs while {file} has `hooksConfig.enabled` off."] * is_off + [
            f"No tool is approved beforehand, since a limit in {tied} has a priority that ours would equal."
            for tied in _ties_with_ours()
        ]

    def hook_entry(self, line: str, seconds: int) -> dict[str, Any]:
        return super().hook_entry(line, seconds * 1000)

    def launch(self, job: Job) -> Launch:
        # Not `--allowed-tools`, which outranks most of the user's rules.
        policies = [*_policies(job.root), str(templating.shipped("templates") / "gemini-run.toml")]
        command = [
            "gemini",
            *(f"--policy={path}" for path in policies),
            *job.arguments,
            f"--prompt={job.prompt}",
        ]
        # `--skip-trust` takes effect only after the folder's settings have been passed over.
        return Launch(command, {"GEMINI_CLI_TRUST_WORKSPACE": "true"})

    def reply(self, event: Event, text: str) -> Mapping[str, object]:
        return {"decision": "deny", "reason": text} if event == "guard" else super().reply(event, text)

    def call(self, payload: Mapping[str, Any]) -> Call:
        call = super().call(payload)
        return call._replace(prompt=_ADDED_CONTEXT.sub("", call.prompt))


def _ties_with_ours() -> list[Path]:
    """The user's policies with a limit of the lowest priority that may be about our tools."""
    return [
        file
        for file in sorted((HOST.user_folder() / "policies").glob("*.toml"))
        if any(
            (rule.get("decision") != "allow" and not rule.get("priority"))
            and (rule.get("mcpName") in (NAME, "*") or re.search(rf"\*|{NAME}", str(rule.get("toolName"))))
            for rule in map(table, read_settings(file).get("rule") or ())
        )
    ]


def _policies(root: Path) -> list[str]:
    """Every policy that Gemini CLI would load, since `--policy` replaces them all."""
    top = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
    system = Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{top}/settings.json")
    defaults = Path(
        os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.with_name("system-defaults.json")
    )
    files = (defaults, HOST.user_folder() / "settings.json", root / ".gemini/settings.json", system)
    named = [path for file in files for path in strings(read_settings(file).get("policyPaths"))]
    expanded = (
        re.sub(r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)", lambda v: os.environ.get(v[1] or v[3], v[2] or ""), path)
        for path in named
        if path != _USERS_POLICIES
    )
    return [*dict.fromkeys((str(HOST.user_folder() / "policies"), *expanded, _POLICY))]


def _policy(setup: Setup) -> str:
    names = "|".join(map(re.escape, NOTES))
    rules: list[dict[str, object]] = [
        {"toolName": "run_shell_command", "commandPrefix": commands(setup.program)},
        {"toolName": "run_shell_command", "commandRegex": f'{re.escape(bare_line(setup.program))}"'},
        {
            "toolName": list(_EDITS),
            # It is matched against the arguments as JSON, with a NUL around each.
            "argsPattern": rf'\x00"file_path":"[^"]*{re.escape(DEMANDS)}/\w[^"/]*/(?:{names})"\x00',
        },
    ]
    return _allowing(rules + [_TOOL_RULE] * setup.mcp)


def _allowing(rules: list[dict[str, object]]) -> str:
    import tomlkit

    # Any rule of the user's outranks these, and plan mode stays read-only.
    allow = {"decision": "allow", "priority": 0, "modes": ["default", "autoEdit"]}
    return tomlkit.dumps({"rule": [rule | allow for rule in rules]})


HOST = Gemini()
