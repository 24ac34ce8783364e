"""The command that starts a sandbox's host with nobody at the keyboard."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from orchestrator.errors import BadInput
from orchestrator.hosts import host_registry, own_program
from orchestrator.hosts.host_protocol import POINTER, Job, Launch, Setup
from orchestrator.sandbox import sandbox_paths
from orchestrator.sandbox.lock import Lock, digest

log = logging.getLogger(__name__)

#: Holds the digest of the lock at the start of a run, so that the host's hooks notice an edited lock.
_LOCK_VARIABLE = "ORCHESTRATOR_LOCK"


def launch(root: Path, lock: Lock, name: str | None, prompt: str | None, arguments: Sequence[str]) -> Launch:
    host = host_registry.named(_only_host(lock) if name is None else name)
    if any(argument.partition("=")[0] in host.worktree_flags for argument in arguments):
        raise BadInput(
            f"A worktree that {host.name} makes has no package. Make one with `git worktree add`, "
            "provision it, and run that."
        )
    if prompt is None:
        prompt = (
            f"Resolve the demand {lock.demand}. Your context has its spec. "
            "Record what you learn, as your context says, and leave the demand open."
        )
    if not prompt.strip() or "\0" in prompt:
        raise BadInput("The prompt is empty, or holds a NUL. Leave --prompt out to resolve the demand.")
    if not any(path in lock.written for path in host.package_paths):
        log.warning(f"{host.name} has no package here, so the prompt points to {sandbox_paths.CONTEXT}.")
        prompt = f"{POINTER}\n{prompt}"
    setup = Setup(own_program.find(), lock.options.mcp, lock.options.hooks, host.package_paths[0])
    return host.launch(Job(root, prompt, arguments, setup, lock.written))


def pinned(started: Launch, lock: Lock) -> Launch:
    return started._replace(variables={**started.variables, _LOCK_VARIABLE: digest(lock.encoded())})


def is_replaced(lock: Lock) -> bool:
    """Whether this process is part of a run that began with another lock."""
    return os.environ.get(_LOCK_VARIABLE, "") not in ("", digest(lock.encoded()))


def _only_host(lock: Lock) -> str:
    if len(lock.options.hosts) != 1:
        provisioned = " and ".join(lock.options.hosts) or "no host"
        raise BadInput(f"The sandbox was provisioned for {provisioned}. Choose one with --host.")
    return lock.options.hosts[0]
