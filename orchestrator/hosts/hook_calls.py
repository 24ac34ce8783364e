"""Hooks as Claude Code defines them. The other hosts differ from that only in names."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, NamedTuple

from orchestrator.base.patterns import regex
from orchestrator.hosts.own_program import Event

#: Each hook's timeout. The stop hook waits for a push, and the others read only what is on this machine.
SECONDS: dict[Event, int] = {
    "start": 20,
    "prompt": 20,
    "compact": 10,
    "guard": 10,
    "file": 10,
    "failure": 10,
    "permit": 10,
    "stop": 120,
}
BY_HAND = "Add the hooks that docs/hosts.md lists to it, or provision with --no-hooks."

_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path")
_SCRIPT_KEYS = ("command", "patchText", "input")
_PATCHED = regex(r"^\*\*\* (?:Update|Add) File: (.+)$", re.MULTILINE)
_TOUCHED = regex(r"^\*\*\* (?:(?:Update|Add|Delete) File|Move to): (.+?)\r?$", re.MULTILINE)
_PATCH = regex(r"\*\*\* Begin Patch.*?(?:^\*\*\* End Patch|\Z)", re.MULTILINE | re.DOTALL)
#: Some hosts ignore a hook's matcher, so a tool is also known by its name. With no name it may be either.
_WRITER = regex(r"(?i)^$|edit|write|create|replace|patch|delete|insert")
_SHELL = regex(r"(?i)^$|bash|shell|terminal|exec")
_WORD = regex(r"""'([^'\n]+)'|"([^"\n]+)"|([^\s'"<>|;&()]+)""")
_MOST_WORDS = 50
_GEMINI_END = (
    r"(?:\nExit Code: (\d+))?(\nSignal: .*)?(?:\nBackground .*)?\nProcess Group PGID: \d+(?:\n</\w+>)?\Z"
)

#: Why a session starts. A resumed one still holds what hooks have told it, and a compacted one has lost that.
Cause = Literal["new", "resumed", "compacted"]
_CAUSES: dict[str, Cause] = {"resume": "resumed", "compact": "compacted"}


class Hook(NamedTuple):
    """One of our events in a host."""

    #: The host's name for it.
    name: str
    matcher: str = ""
    #: The most text that it can add, in bytes of UTF-8. Claude Code and Codex cut what is longer.
    room: int = 9_800


class Call(NamedTuple):
    """What a host tells a hook. What it leaves out is empty."""

    #: One conversation. A subagent has its own.
    session: str
    #: Where the agent's shell is, which may be outside its project.
    folder: str
    tool: str
    #: The file that the tool was given.
    path: str
    #: The command line or the patch that it was given.
    script: str
    #: The agent is stopping after a stop hook made it go on, or was stopped from outside.
    is_last_stop: bool
    #: What the person typed. It is never stored.
    prompt: str = ""
    cause: Cause = "new"
    #: When the host called, as `time.time` gives it, if it says so.
    called_at: float | None = None
    #: The agent was stopped from outside, or failed.
    is_interrupted: bool = False
    #: A person stopped the agent or its tool.
    is_aborted: bool = False
    #: The file in which the host records the conversation.
    transcript: str = ""
    #: The conversation that a subagent belongs to, or else `session`.
    conversation: str = ""
    #: What a shell's command printed, if it has ended by itself. It is never stored.
    output: str | None = None
    #: Whether its exit code was not 0, if the host says.
    failed: bool | None = None
    #: The folder that it was told to run in, or else `folder`.
    command_folder: str = ""

    @property
    def command(self) -> str:
        """The shell's line, if the tool is a shell. A patch in it is text, and no command."""
        return _PATCH.sub("", self.script).strip() if _SHELL.search(self.tool) and not self.path else ""

    @property
    def edits(self) -> list[str]:
        """The files that the tool is sure to write or delete."""
        if self.path:
            # One tool of Copilot's both views and edits.
            return [self.path] if _WRITER.search(self.tool) and self.script != "view" else []
        return _TOUCHED.findall("\n".join(_PATCH.findall(self.script)))

    @property
    def paths(self) -> list[str]:
        """What may be the files that the tool read or changed. Some hosts read only through the shell."""
        if self.path:
            return [self.path]
        words = ["".join(groups) for groups in _WORD.findall(self.script[:4000])]
        return (_PATCHED.findall(self.script) or words)[:_MOST_WORDS]


def parse(payload: Mapping[str, Any]) -> Call:
    given = payload.get("tool_input") or payload.get("toolInput") or {}
    arguments = given if isinstance(given, dict) else {"input": given}
    is_interrupted = payload.get("status") in ("aborted", "error")
    conversation = _text(payload, "session_id", "sessionId", "conversation_id")
    call = Call(
        session=conversation + _text(payload, "agent_id"),
        conversation=conversation,
        folder=_text(payload, "cwd"),
        tool=_text(payload, "tool_name", "toolName"),
        path=_text(arguments, *_PATH_KEYS),
        script=_text(arguments, *_SCRIPT_KEYS),
        is_last_stop=bool(payload.get("stop_hook_active") or payload.get("loop_count")) or is_interrupted,
        is_interrupted=is_interrupted,
        is_aborted=payload.get("status") == "aborted" or payload.get("is_interrupt") is True,
        prompt=_text(payload, "prompt"),
        cause=_CAUSES.get(_text(payload, "source"), "new"),
        called_at=_seconds(_text(payload, "timestamp")),
        transcript=_text(payload, "transcript_path", "transcriptPath"),
    )
    if not call.command or arguments.get("run_in_background") or arguments.get("is_background"):
        return call
    output, code = _result(payload)
    folder = os.path.join(call.folder, _text(arguments, "workdir", "dir_path", "working_directory"))  # noqa: PTH118
    return call._replace(output=output, failed=None if code is None else code != 0, command_folder=folder)


def _result(payload: Mapping[str, Any]) -> tuple[str | None, int | None]:
    """A shell's output and exit code. There is no output if it was refused, stopped, or goes on running."""
    if found := re.match(r"Exit code (\d+)\n?", error := _text(payload, "error")):
        return None if payload.get("is_interrupt") else error[found.end() :], int(found[1])
    result = payload.get("tool_response", payload.get("tool_result"))
    # Cursor gives its result as JSON in a text.
    with suppress(ValueError, RecursionError):
        result = json.loads(_text(payload, "tool_output"))
    if not isinstance(result, dict):
        return result if isinstance(result, str) else None, None
    if found := re.search(r"<[^<>\n]*exit code (\d+)>\s*\Z", text := _text(result, "text_result_for_llm")):
        return text[: found.start()], int(found[1])
    if found := re.search(_GEMINI_END, text := _text(result, "llmContent")):
        output = re.sub(r"\A(?:<\w+>\n)?Output: ", "", text[: found.start()])
        return None if found[2] else output, int(found[1] or 0)
    texts = [value for key in ("stdout", "stderr", "output") if isinstance(value := result.get(key), str)]
    code = result.get("exitCode", 0 if "stdout" in result else None)
    has_ended = (
        texts and isinstance(code, int) and not (result.get("interrupted") or result.get("backgroundTaskId"))
    )
    return ("\n".join(texts), code) if has_ended else (None, None)


def context(text: str, event_name: str) -> dict[str, object]:
    return {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}


def _seconds(stamp: str) -> float | None:
    try:
        return datetime.fromisoformat(stamp).timestamp()
    except ValueError:
        return None


def refusal(text: str, event_name: str) -> dict[str, object]:
    return {"hookEventName": event_name, "permissionDecision": "deny", "permissionDecisionReason": text}


def _text(table: Mapping[str, object], *keys: str) -> str:
    return next((value for key in keys if isinstance(value := table.get(key), str)), "")
