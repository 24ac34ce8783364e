"""Answer a host's hook, in a sandbox or in a joined checkout. Each answer imports only what it needs."""

import json
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from orchestrator.sandbox import hook_process, joined, sandbox_paths
from orchestrator.sandbox.joined import Joined

if TYPE_CHECKING:
    from orchestrator.hosts.hook_calls import Call
    from orchestrator.hosts.host_protocol import Host
    from orchestrator.hosts.own_program import Event
    from orchestrator.sandbox.session import Session

#: The part of each hook's time that the rules' checks may take.
_CHECK_SECONDS = {"start": 5, "prompt": 5, "guard": 5, "file": 3, "stop": 15}
_REMEDY_SECONDS = 5


def respond(event: str, host_name: str, *, for_user: bool, kb: str | None = None) -> None:
    """Never raises: whatever went wrong, the agent must be able to go on."""
    try:
        payload = hook_process.read_payload()
        folders = hook_process.folders(payload, host_name)
        # A command reaches the knowledge of the folder that it runs in, and no other.
        place = hook_process.place_of(folders[:1] if event == "permit" else folders, for_user=for_user)
        if place is None:
            if event == "start" and (objection := joined.objection(Path(folders[0]))):
                print(json.dumps({"systemMessage": objection}))
            return
        if event == "guard" and not _checks_file(place).exists():
            return
        from orchestrator.base.warning_lines import printed_warnings

        with printed_warnings():
            payload["cwd"] = folders[0]
            if reply := _reply(cast("Event", event), host_name, payload, place, for_user, kb):
                print(json.dumps(reply))
    except Exception as problem:
        _warn(problem)


def _warn(problem: BaseException, what: str = "The hook failed") -> None:
    from orchestrator.text.redaction import redact

    print(redact(f"warning: {what} ({type(problem).__name__}: {problem})."), file=sys.stderr)


def _reply(
    event: "Event",
    named: str,
    payload: dict[str, Any],
    place: hook_process.Place,
    for_user: bool,
    kb: str | None,
) -> Mapping[str, object]:
    from orchestrator.hosts import host_registry

    host = host_registry.named(host_registry.caller(named, payload))
    call = host.call(payload)
    root = place.top if isinstance(place, Joined) else place
    if event not in host.hooks:
        return {}
    lock = _lock(root) if isinstance(place, Path) else None
    if for_user and lock and not lock["options"]["hooks"]:
        return {}
    if event == "permit":
        is_strangers = isinstance(place, Joined) and _is_in_strangers_sandbox(call)
        return host.permit(call, root) if host.name == named and not is_strangers else {}
    if call.session and not hook_process.claim(f"{host.name} {event} {call.session}", f"{named} {for_user}"):
        return {}
    if event == "prompt" or call.is_aborted:
        _note_objection(event, host, call, place)
    # A stop sends what the checks found, and a start stores the checks.
    is_persons = event in ("start", "prompt")
    texts = [] if is_persons else [_checked(event, host, call, place, lock)]
    if event in ("file", "failure"):
        texts.append(_remedy(host, call, place, lock))
    try:
        if isinstance(place, Joined) and event not in ("guard", "failure"):
            texts.append(_in_checkout(event, host, call, place))
        elif isinstance(place, Path):
            texts.append(_in_sandbox(event, host, call, root, lock, kb))
    except Exception as problem:
        _warn(problem)
    if is_persons and isinstance(place, Joined) and call.cause != "compacted":
        _checked(event, host, call, place, lock)
    text = "\n\n".join(filter(None, texts))
    return host.reply(event, text) if text else {}


def _remedy(host: "Host", call: "Call", place: hook_process.Place, lock: Any) -> str:
    if not (call.command or call.edits):
        return ""
    from orchestrator.api.sandboxes import remedy_hook
    from orchestrator.base.timeout import OutOfTime, limited

    try:
        with limited(_REMEDY_SECONDS):
            if isinstance(place, Path):
                return remedy_hook.in_sandbox(place, lock, call)
            return remedy_hook.in_checkout(_session(place, host, call), call)
    except (Exception, OutOfTime) as problem:
        # Its message could quote the command's output.
        print(f"warning: Nothing was learned from this command ({type(problem).__name__}).", file=sys.stderr)
        return ""


def _session(checkout: Joined, host: "Host", call: "Call") -> "Session":
    from orchestrator.sandbox.session import Session

    return Session(checkout, f"{host.name} {call.session}")


def _checks_file(place: hook_process.Place) -> Path:
    return place.state / joined.CHECKS if isinstance(place, Joined) else place / sandbox_paths.CHECKS


def _note_objection(event: "Event", host: "Host", call: "Call", place: hook_process.Place) -> None:
    from orchestrator.sandbox import objections
    from orchestrator.sandbox.journal import Journal

    with suppress(OSError):
        journal = Journal(place, "") if isinstance(place, Path) else _session(place, host, call).whole
        objections.note(journal, event, call)


def _checked(event: "Event", host: "Host", call: "Call", place: hook_process.Place, lock: Any) -> str:
    """What the rules' checks say. If they fail or are slow, that is nothing."""
    is_idle = event in ("guard", "file") and not (call.command or call.edits)
    if is_idle or event not in _CHECK_SECONDS or not _checks_file(place).is_file():
        return ""
    from orchestrator.base.timeout import OutOfTime, limited

    try:
        with limited(_CHECK_SECONDS[event]):
            from orchestrator.sandbox import guard

            table = _checks_file(place).read_bytes()
            if isinstance(place, Joined):
                return guard.in_checkout(event, host, call, place, table)
            return guard.in_sandbox(event, call, place, lock, table)
    except (Exception, OutOfTime) as problem:
        _warn(problem, "The rules' checks did not run")
        return ""


def _is_in_strangers_sandbox(call: "Call") -> bool:
    """Whether a lock that this user did not write would lead a command to other knowledge."""
    root = sandbox_paths.root_around(Path(call.folder))
    return root is not None and not sandbox_paths.is_provisioned_here(root)


def _lock(root: Path) -> Any:
    from orchestrator.base import limits
    from orchestrator.sandbox import agent_files

    return json.loads(agent_files.head(root, sandbox_paths.LOCK, limits.LOCK_BYTES) or b"")


def _in_checkout(event: "Event", host: "Host", call: "Call", checkout: Joined) -> str:
    """Copilot runs the start hook beside the first prompt's. Whichever is first gives the opening."""
    from orchestrator.api.sandboxes import joined_hooks

    if event not in ("start", "prompt") or call.called_at is None:
        return joined_hooks.answer(event, host, call, checkout)
    with hook_process.in_turn(checkout, call.session):
        seen = _session(checkout, host, call).seen
        if event == "start" and any(float(at) > call.called_at for at in seen.values("late")):
            return ""
        was_started = seen.values("started")
        text = joined_hooks.answer(event, host, call, checkout)
        if event == "prompt" and not was_started and seen.values("started"):
            seen.add("late", str(time.time()))
        return text


def _in_sandbox(event: "Event", host: "Host", call: "Call", root: Path, lock: Any, kb: str | None) -> str:
    if event in ("file", "stop"):
        from orchestrator.sandbox import file_hook

        file_hook.note_worktree(root, lock, Path(call.folder))
        if event == "file":
            return file_hook.notes_for(root, host.name, call)
    if event == "start":
        has_package = host.name in lock["given"] or call.cause == "resumed"
        return "" if has_package else f"Before anything else, read all of `{root / sandbox_paths.CONTEXT}`."
    if event != "stop":
        return ""
    from orchestrator.api.sandboxes.stop_hook import StopHook
    from orchestrator.api.setup.find_project import knowledge_of
    from orchestrator.project import Project

    workspace = Project.open(knowledge_of(root, kb, is_inside=True)).workspace
    return StopHook(workspace).answer(root, host.name, may_ask=not call.is_last_stop, call=call)
