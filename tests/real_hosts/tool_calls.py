"""The scripted model's turns, in the tools of each host."""

import shlex

HOSTS = ("claude", "codex", "copilot", "gemini", "opencode")


def shell(host, command):
    if host == "codex":
        return [["exec_command", {"cmd": command, "yield_time_ms": 30_000}]]
    name = {"claude": "Bash", "gemini": "run_shell_command"}.get(host, "bash")
    return [[name, {"command": command, "description": "A step"}]]


def mcp(host, tool, **arguments):
    prefix = {"copilot": "orchestrator-", "gemini": "mcp_orchestrator_", "opencode": "orchestrator_"}
    name = prefix.get(host, "mcp__orchestrator__") + tool
    # Claude Code offers a server's tools only after a search for them.
    search = [["ToolSearch", {"query": f"select:{name}"}]] if host == "claude" else []
    return [*search, [name, arguments]]


def read(host, file):
    calls = {
        "claude": ["Read", {"file_path": str(file)}],
        "copilot": ["view", {"path": str(file)}],
        "gemini": ["read_file", {"file_path": str(file)}],
        "opencode": ["read", {"filePath": str(file)}],
    }
    return [calls[host]] if host in calls else shell(host, f"cat {shlex.quote(str(file))}")


def create(host, file, line):
    calls = {
        "claude": ["Write", {"file_path": str(file), "content": line}],
        "codex": ["apply_patch", f"*** Begin Patch\n*** Add File: {file}\n+{line}\n*** End Patch"],
        "copilot": ["create", {"path": str(file), "file_text": line}],
        "gemini": ["write_file", {"file_path": str(file), "content": line}],
        "opencode": ["write", {"filePath": str(file), "content": line}],
    }
    return [calls[host]]


def use_skill(host, root, name):
    calls = {
        "claude": ["Skill", {"skill": name}],
        "copilot": ["skill", {"skill": name}],
        "gemini": ["activate_skill", {"name": name}],
        "opencode": ["skill", {"name": name}],
    }
    return [calls[host]] if host in calls else read(host, root / f".agents/skills/{name}/SKILL.md")
