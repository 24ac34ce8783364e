"""Hooks as Claude Code defines them. The other hosts differ from that only in names."""

import json
import re
from typing import NamedTuple

from orchestrator.hosts.own_program import Command, Event, hook_line

#: Each hook's timeout. The stop hook waits for a push, and the others read only the sandbox.
SECONDS: dict[Event, int] = {"file": 10, "permit": 10, "stop": 120}
BY_HAND = "Add the hooks that docs/hosts.md lists to it, or provision with --no-hooks."

_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path")
_SCRIPT_KEYS = ("command", "patchText", "input")
_PATCHED = re.compile(r"^\*\*\* (?:Update|Add) File: (.+)$", re.MULTILINE)
_WORD = re.compile(r"""'([^'\n]+)'|"([^"\n]+)"|([^\s'"<>|;&()]+)""")
_MOST_WORDS = 50


class Call(NamedTuple):
    """What a host tells a hook. What it leaves out is empty."""

    #: One conversation. A subagent has its own.
    session: str
    folder: str
    tool: str
    #: The file that the tool was given.
    path: str
    #: The command line or the patch that it was given.
    script: str
    #: The agent is stopping after a stop hook made it go on, or was stopped from outside.
    is_last_stop: bool

    @property
    def paths(self) -> list[str]:
        """What may be the files that the tool read or changed. Some hosts read only through the shell."""
        if self.path:
            return [self.path]
        words = ["".join(groups) for groups in _WORD.findall(self.script[:4000])]
        return (_PATCHED.findall(self.script) or words)[:_MOST_WORDS]


def parse(data: bytes) -> Call:
    payload = json.loads(data.strip() or b"{}")
    given = payload.get("tool_input") or payload.get("toolInput") or {}
    arguments = given if isinstance(given, dict) else {"input": given}
    return Call(
        session=_text(payload, "session_id", "conversation_id") + _text(payload, "agent_id"),
        folder=_text(payload, "cwd"),
        tool=_text(payload, "tool_name", "toolName"),
        path=_text(arguments, *_PATH_KEYS),
        script=_text(arguments, *_SCRIPT_KEYS),
        is_last_stop=bool(payload.get("stop_hook_active") or payload.get("loop_count"))
        or payload.get("status") in ("aborted", "error"),
    )


def entry(
    program: Command, event: Event, host: str, matcher: str = "", *, per_second: int = 1
) -> list[dict[str, object]]:
    """What a settings file lists under the host's name for `event`."""
    hook = {
        "type": "command",
        "command": hook_line(program, event, host),
        "timeout": SECONDS[event] * per_second,
    }
    return [{"matcher": matcher, "hooks": [hook]} if matcher else {"hooks": [hook]}]


def context(text: str, event_name: str = "PostToolUse") -> dict[str, object]:
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}


def _text(table: dict[str, object], *keys: str) -> str:
    return next((value for key in keys if isinstance(value := table.get(key), str)), "")
