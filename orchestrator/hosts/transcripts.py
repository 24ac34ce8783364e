"""Read the record that Claude Code, Codex, Copilot or Gemini keeps of a conversation.

No host promises its format, and a file may be half written, so a record that is not understood is skipped.
"""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple
from urllib.parse import unquote

from orchestrator.base.patterns import regex

_RECORD_BYTES = 16 * 2**20
#: Of a longer text, the start and the end are kept.
_TEXT_CHARACTERS = 8_000
_MOST_KEPT = 20_000
#: A file whose first records are no host's is some other data.
_FOREIGN_RECORDS = 200
#: A longer silence is a person's absence, and not the agent's work.
_LONGEST_STEP_SECONDS = 600
_EDITOR = regex(r"(?i)(?:multi|notebook)?edit|write(?:_file)?|create|replace|str_replace\w*|apply_patch")
_ODD = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


class Command(NamedTuple):
    """A shell command that ran. One that was refused or interrupted is none."""

    line: str
    output: str
    #: None if the host does not say how it ended.
    failed: bool | None
    exit_code: int | None
    #: Where it started.
    folder: str
    #: Whether a tool other than the shell changed a file since the command before it.
    after_edit: bool = False


class Act(NamedTuple):
    """What the person did, and not a hook, a setting or another agent.

    The exception is a stop hook's text, which Copilot and Gemini record just as they do a message.
    """

    kind: Literal["message", "interruption", "denial"]
    text: str
    #: How many replies the model had given by then.
    after_turns: int


@dataclass
class Transcript:
    host: str = ""
    #: The host's id. A subagent of Claude Code has that of its parent.
    session: str = ""
    #: The same in a conversation and in a fork of it, which repeats its records.
    origin: str = ""
    #: Where the host was started. Empty if it does not say.
    folder: str = ""
    #: As `2026-01-15T12:00:00Z`, or empty.
    started: str = ""
    commands: list[Command] = field(default_factory=list)
    acts: list[Act] = field(default_factory=list)
    #: The model's replies.
    turns: int = 0
    #: Read and written, cached ones included. 0 if the host reports none.
    tokens: int = 0
    #: Without the waits for a person's next message.
    seconds: float = 0


def find(path: Path) -> list[Path]:
    """The files at or under `path` that may be transcripts. No link below it is followed."""
    if not path.is_dir():
        return [path]
    files = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    named = (file for file in files if file.suffix == ".jsonl" or file.match("session-*.json"))
    return sorted(file for file in named if not file.is_symlink())


def read(file: Path) -> Transcript | None:
    """None if the file cannot be read, or is no transcript."""
    reader = None
    with suppress(OSError, ValueError):
        # Opening a pipe would wait for ever.
        if not file.is_file():
            return None
        with file.open("rb") as stream:
            for number, record in enumerate(_records(stream, is_whole=file.suffix == ".json")):
                if reader := reader or _reader_for(record, file):
                    with suppress(*_ODD):
                        reader.take(record)
                    with suppress(*_ODD):
                        reader.tick(record.get("timestamp") or record["startTime"])
                elif number > _FOREIGN_RECORDS:
                    break
    return reader.finished() if reader else None


def _records(stream: BinaryIO, *, is_whole: bool) -> Iterator[dict[str, Any]]:
    if is_whole:
        # Gemini once kept a conversation as one object.
        with suppress(*_ODD):
            whole = json.loads(stream.read(4 * _RECORD_BYTES))
            yield from (one for one in (whole, *whole["messages"]) if isinstance(one, dict))
            return
        stream.seek(0)
    # The pieces of a longer line are no JSON, so they are skipped too.
    while line := stream.readline(_RECORD_BYTES):
        with suppress(*_ODD):
            if isinstance(record := json.loads(line.decode("utf-8-sig", "replace")), dict):
                yield record


def _text(content: object) -> str:
    """Of a string, or of a list of parts."""
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""


def _cut(text: str) -> str:
    half = _TEXT_CHARACTERS // 2
    kept = text if len(text) <= _TEXT_CHARACTERS else f"{text[:half]}\n...\n{text[-half:]}"
    # JSON can spell half of a surrogate pair, which cannot be encoded.
    return kept.encode(errors="replace").decode()


def _sum(table: Any, *keys: str) -> int:
    values = map((table or {}).get, keys)
    return sum(int(value) for value in values if isinstance(value, int | float) and 0 < value < 1e12)


class _Reader:
    host = ""

    def __init__(self, file: Path) -> None:
        self.found, self.file = Transcript(self.host), file
        #: The line and folder of each shell call that has no result yet.
        self.calls: dict[str, tuple[str, str]] = {}
        #: By id, since hosts write a reply or a result again when they learn more of it.
        self.commands: dict[object, Command] = {}
        self.replies: dict[object, int] = {}
        self.has_edited = False
        self._last: float | None = None

    def take(self, record: dict[str, Any]) -> None:
        raise NotImplementedError

    def tick(self, stamp: str) -> None:
        moment = datetime.fromisoformat(stamp).astimezone(UTC)
        self.found.started = self.found.started or f"{moment:%Y-%m-%dT%H:%M:%SZ}"
        if self._last is not None and 0 < (step := moment.timestamp() - self._last) <= _LONGEST_STEP_SECONDS:
            self.found.seconds += step
        self._last = max(moment.timestamp(), self._last or 0)

    def wait(self) -> None:
        """The time since the last record was not the agent's."""
        self._last = None

    def ran(
        self, name: object, line: str, folder: str, output: str, code: object, failed: bool = False
    ) -> None:
        code = code if isinstance(code, int) else None
        if line and len(self.commands) < _MOST_KEPT:
            ended = failed or None if code is None else code != 0
            folder, earlier = folder or self.found.folder, self.commands.get(name)
            after_edit = earlier.after_edit if earlier else self.has_edited
            self.has_edited &= earlier is not None
            self.commands[name] = Command(_cut(line), _cut(output), ended, code, folder, after_edit)

    def act(self, kind: Literal["message", "interruption", "denial"], text: str = "") -> None:
        self.wait()
        if (text.strip() or kind != "message") and len(self.found.acts) < _MOST_KEPT:
            self.found.acts.append(Act(kind, _cut(text.strip()), len(self.replies)))

    def folder(self, named: object) -> str:
        return os.path.join(self.found.folder, _text(named)) if _text(named) else ""  # noqa: PTH118

    def finished(self) -> Transcript:
        found = self.found
        found.commands, found.origin = list(self.commands.values()), found.origin or found.session
        found.turns, found.tokens = len(self.replies), sum(self.replies.values())
        return found


class _Claude(_Reader):
    host = "claude"
    _EXIT = re.compile(r"(?:Error: )?Exit code (\d{1,3})\b\n?")
    #: What Claude Code itself writes in the person's name.
    _OWN = re.compile(r"\s*(?:<[a-z]+[-_][a-z_-]+[ >]|\w+ hook feedback:|Caveat: )")
    _TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")

    def take(self, record: dict[str, Any]) -> None:
        found, kind = self.found, record["type"]
        found.session = found.session or _text(record.get("sessionId"))
        found.folder = found.folder or _text(record.get("cwd"))
        if kind == "queue-operation":
            self.wait()
        elif kind == "attachment" and (queued := record["attachment"])["type"] == "queued_command":
            if queued.get("commandMode", "prompt") == "prompt":
                self._said(record | queued, _text(queued["prompt"]))
        elif kind in ("user", "assistant"):
            found.origin = found.origin or _text(record.get("uuid"))
            message = record["message"]
            content = message["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if kind == "assistant" and message.get("model") != "<synthetic>":
                name = message.get("id") or len(self.replies)
                self.replies[name] = _sum(message.get("usage"), *self._TOKENS)
            for block in blocks:
                with suppress(*_ODD):
                    self._block(record, block)

    def _block(self, record: dict[str, Any], block: dict[str, Any]) -> None:
        if block["type"] == "tool_use" and block["name"] in ("Bash", "PowerShell"):
            self.calls[block["id"]] = _text(block["input"]["command"]), _text(record.get("cwd"))
        elif block["type"] == "tool_use":
            self.has_edited |= bool(_EDITOR.fullmatch(block["name"]))
        elif block["type"] == "tool_result":
            self._result(record, block)
        elif block["type"] == "text" and record["type"] == "user":
            self._said(record, block["text"])

    def _said(self, record: dict[str, Any], text: str) -> None:
        if any(map(record.get, ("isMeta", "isSidechain", "isCompactSummary"))) or self._OWN.match(text):
            return
        if not text.startswith("[Request interrupted by user"):
            if (record.get("origin") or {}).get("kind", "human") == "human":
                self.act("message", text)
        # It also writes this after the result of a call that was denied or stopped.
        elif not any(act[1:] == ("", len(self.replies)) for act in self.found.acts[-1:]):
            self.act("interruption")

    def _result(self, record: dict[str, Any], block: dict[str, Any]) -> None:
        text, call = _text(block.get("content")), self.calls.pop(block["tool_use_id"], None)
        details = record.get("toolUseResult")
        details = details if isinstance(details, dict) else {}
        # `toolDenialKind` says "user-rejected" even where nobody was there to ask.
        if block.get("is_error") and text.startswith("The user doesn't want to"):
            self.act("interruption" if record.get("toolCallEnded") == "stopped_during_run" else "denial")
        elif call is None or details.get("interrupted") or "[Request interrupted by user" in text[:60]:
            return
        elif not block.get("is_error"):
            self.ran(block["tool_use_id"], *call, text, None if details.get("backgroundTaskId") else 0)
        elif ended := self._EXIT.match(text):
            self.ran(block["tool_use_id"], *call, text[ended.end() :], int(ended[1]))
        elif not (record.get("toolDenialKind") or _REFUSED.search(text[:300])):
            self.ran(block["tool_use_id"], *call, text, None, failed=True)


#: How older versions of Claude Code begin the result of a call that never ran.
_REFUSED = regex(
    r"^<tool_use_error>|^Permission to use|requested permissions|(?:requires?|needs) approval|was blocked|"
    r"^PreToolUse|^Hook "
)


class _Codex(_Reader):
    host = "codex"
    _ENDED = re.compile(r"^(?:Exit code: |Process exited with code )(-?\d{1,4})$", re.MULTILINE)
    _DENIED = re.compile(r"^(?:Script error:\s*)?[^\n]{0,200}\brejected by user(?! approval)", re.MULTILINE)

    def __init__(self, file: Path) -> None:
        super().__init__(file)
        self._is_subagent = False

    def take(self, record: dict[str, Any]) -> None:
        body, found = record["payload"], self.found
        if record["type"] == "session_meta":
            # A fork has its own first, and then its parent's.
            found.session, found.origin = found.session or _text(body["id"]), _text(body["id"])
            found.folder = found.folder or _text(body.get("cwd"))
            self._is_subagent |= isinstance(body.get("source"), dict) and "subagent" in body["source"]
            return
        body = body["item"] if body["type"] == "item_completed" else body
        match body["type"]:
            case "task_started" | "thread_settings_applied":
                self.wait()
            case "token_count":
                # It repeats the last count when only its rate limits have changed.
                name = json.dumps(body["info"]["total_token_usage"])
                self.replies[name] = _sum(body["info"].get("last_token_usage"), "total_tokens")
            case "UserMessage" | "user_message" if not self._is_subagent:
                self.act("message", _text(body.get("content") or body["message"]))
            case "turn_aborted" if body["reason"] == "interrupted" and not self._is_subagent:
                self.act("interruption")
            case "CommandExecution" | "exec_command_end" if body.get("status") != "declined":
                folder = _text(body.get("cwd"))
                folder = unquote(folder.removeprefix("file://")) if folder.startswith("file://") else folder
                name, output = body.get("call_id") or body["id"], _text(body.get("aggregated_output"))
                if body.get("source") != "user_shell":
                    self.ran(name, self._line(body["command"]), folder, output, body.get("exit_code"))
            case "function_call" if body["name"] in ("shell", "shell_command", "exec_command"):
                given = json.loads(body["arguments"])
                line = self._line(given.get("cmd") or given["command"])
                self.calls[body["call_id"]] = line, self.folder(given.get("workdir"))
            case "FileChange" | "patch_apply_end":
                self.has_edited = True
            case "function_call" | "custom_tool_call":
                self.has_edited |= body["name"] == "apply_patch"
            case "function_call_output" | "custom_tool_call_output":
                self._result(body["call_id"], _text(body["output"]))

    def _result(self, name: str, text: str) -> None:
        call, (head, _, output) = self.calls.pop(name, None), text.partition("Output:\n")
        if self._DENIED.search(text[:500] if text.startswith("Script failed") else head[:200].split("{")[0]):
            self.act("denial")
        elif call is None or name in self.commands:
            return
        elif text.startswith("{"):
            result = json.loads(text)
            self.ran(name, *call, _text(result["output"]), result["metadata"]["exit_code"])
        elif output or "Wall time" in head:
            ended = self._ENDED.search(head)
            self.ran(name, *call, output, int(ended[1]) if ended else None)

    @staticmethod
    def _line(command: Any) -> str:
        if isinstance(command, str):
            return command
        return _text(command[2]) if command[1:-1] in (["-lc"], ["-c"]) else shlex.join(command)


class _Copilot(_Reader):
    host = "copilot"
    _ENDED = re.compile(r"\n?<[^<>\n]{0,80}exit code (-?\d{1,4})>\s*\Z")

    def take(self, record: dict[str, Any]) -> None:
        data, found = record["data"], self.found
        match record["type"]:
            case "session.start":
                found.session, found.folder = _text(data["sessionId"]), _text(data["context"]["cwd"])
            case "session.resume" | "session.shutdown":
                self.wait()
            case "user.message":
                if data.get("source") in (None, "user") and not data.get("isAutopilotContinuation"):
                    self.act("message", _text(data["content"]))
            case "abort" if data["reason"].startswith(("user_initiated", "user initiated", "remote")):
                self.act("interruption")
            case "permission.completed" if data["result"]["kind"] == "denied-interactively-by-user":
                self.act("denial")
            case "session.usage_record":
                usage = data["usage"]
                name = usage.get("apiCallId") or record["id"]
                self.replies[name] = _sum(usage, "inputTokens", "outputTokens")
            case "assistant.message":
                name = data.get("apiCallId") or data.get("messageId") or len(self.replies)
                self.replies.setdefault(name, _sum(data, "outputTokens"))
            case "tool.execution_start" if data["toolName"] in ("bash", "powershell"):
                self.calls[data["toolCallId"]] = _text(data["arguments"]["command"]), ""
            case "tool.execution_start" if _EDITOR.fullmatch(data["toolName"]):
                self.has_edited |= (
                    not isinstance(given := data["arguments"], dict) or given.get("command") != "view"
                )
            case "tool.execution_complete":
                call, text = self.calls.pop(data["toolCallId"]), _text(data["result"]["content"])
                ended = self._ENDED.search(text, max(0, len(text) - 200))
                code = int(ended[1]) if ended else (data.get("shellExecution") or {}).get("exitCode")
                self.ran(data["toolCallId"], *call, text[: ended.start()] if ended else text, code)


class _Gemini(_Reader):
    host = "gemini"
    _FRAME = re.compile(r"\A<untrusted_context>\n|\n</untrusted_context>\Z")
    _TRAILER = re.compile(
        r"^(?:Error|Exit Code|Signal|Background PIDs|Process Group PGID): .*\Z", re.MULTILINE
    )

    def __init__(self, file: Path) -> None:
        super().__init__(file)
        self._seen: set[object] = set()
        self._is_subagent = False
        # Its transcripts hold only a hash of the folder.
        for marker in (folder / ".project_root" for folder in file.parents[1:3]):
            with suppress(OSError):
                if marker.is_file() and not marker.is_symlink() and marker.stat().st_size < 5000:
                    self.found.folder = os.fsdecode(marker.read_bytes()).strip()

    def take(self, record: dict[str, Any]) -> None:
        if "projectHash" in record:
            self.found.session, self._is_subagent = (
                _text(record["sessionId"]),
                record.get("kind") == "subagent",
            )
            return
        kind, text = record["type"], _text(record.get("content"))
        name = record.get("id") or len(self._seen)
        if kind == "gemini" and not text.startswith("[The previous response was interrupted"):
            self.replies[name] = _sum(record.get("tokens"), "total")
            for call in record.get("toolCalls") or ():
                with suppress(*_ODD):
                    self._call(call)
        elif self._is_new(name) and not self._is_subagent:
            if kind == "user" and text and not re.match(r"\s*<(session_context|state_snapshot)>", text):
                self.act("message", re.sub(r"(?s)<hook_context>.*?(?:</hook_context>|\Z)", "", text))
            elif kind == "info" and text == "Request cancelled.":
                self.act("interruption")

    def _is_new(self, name: object) -> bool:
        is_new = name not in self._seen
        self._seen.add(name)
        return is_new

    def _call(self, call: dict[str, Any]) -> None:
        response = call["result"][0]["functionResponse"]["response"]
        if call["status"] == "cancelled":
            if "User denied" in _text(response.get("error")) and self._is_new(call["id"]):
                self.act("denial")
        elif _EDITOR.fullmatch(call["name"]):
            self.has_edited |= self._is_new(call["id"])
        elif call["name"] == "run_shell_command":
            text, fields = self._FRAME.sub("", response["output"].partition("\n\n<hook_context>")[0]), {}
            while last := self._TRAILER.search(text, text.rfind("\n") + 1):
                key, _, value = last[0].partition(": ")
                if key in fields or (key == "Error" and value != "(none)"):
                    break
                fields[key], text = value, text[: last.start()].removesuffix("\n")
            _, is_output, output = text.partition("Output: ")
            is_cut_short = fields.get("Signal", "(none)") not in ("(none)", "0")
            code = fields.get("Exit Code", "" if is_cut_short else "0")
            given = call["args"]
            if is_output:
                line, folder = _text(given["command"]), self.folder(given.get("dir_path"))
                self.ran(call["id"], line, folder, output, int(code) if code.isdecimal() else None)


_KNOWN_BY: dict[type[_Reader], Callable[[dict[str, Any]], bool]] = {
    _Codex: lambda record: record.get("type") in ("session_meta", "response_item", "event_msg"),
    _Copilot: lambda record: record.get("type") in ("session.start", "user.message", "tool.execution_start"),
    _Gemini: lambda record: "projectHash" in record,
    _Claude: lambda record: record.get("type") in ("user", "assistant") and "message" in record,
}


def _reader_for(record: dict[str, Any], file: Path) -> _Reader | None:
    return next((reader(file) for reader, is_own in _KNOWN_BY.items() if is_own(record)), None)
