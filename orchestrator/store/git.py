"""The one place that runs the `git` program: never at a prompt, never for ever, never through a shell."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator.base.errors import BadInput, NotFound, OrchestratorError, Refused, Unavailable
from orchestrator.base.patterns import regex
from orchestrator.base.timeout import timeout_seconds
from orchestrator.text.display import one_line
from orchestrator.text.redaction import without_credentials, without_url_credentials

# Git sets these for its hooks. They would point our commands at the caller's repository.
_INHERITED = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
)
_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LFS_SKIP_SMUDGE": "1",
    # Failures are classified by their English text.
    "LC_ALL": "C",
    "LANGUAGE": "C",
}
_OPTIONS = ("-c", "protocol.ext.allow=never", "-c", "gc.autoDetach=false", "-c", "color.ui=false")
_LOOK_SECONDS = 0.25
#: For `git init`: the formats that pygit2 can open, whatever the user's defaults.
PLAIN_FORMAT = {"GIT_DEFAULT_HASH": "sha1", "GIT_DEFAULT_REF_FORMAT": "files"}

_DENIED = regex(
    r"Authentication failed|could not read (Username|Password)|Permission denied|Access denied"
    r"|Permission to .* denied|returned error: 40[13]|HTTP 40[13]|Host key verification failed"
    r"|not allowed to (push|download)|access denied or repository not exported"
    # Over SSH these come before "Could not read from remote", which alone means an outage.
    r"|marked as read only|is read-only|does not have write access|not allowed to upload",
    re.IGNORECASE,
)
_MISSING = regex(
    r"does not appear to be a git repository|repository .*(not found|does not exist)"
    r"|project you were looking for could not be found",
    re.IGNORECASE,
)
_NETWORK = regex(
    r"unable to (access|connect|look up)|Could not resolve|Connection (refused|reset|timed out|closed)"
    r"|RPC failed|hung up unexpectedly|no answer for|Could not read from remote",
    re.IGNORECASE,
)
_NO_ADDRESS = regex(
    r"'remote-\S+' is not a git command|unable to find remote helper|bad/illegal format|URL rejected"
    r"|transport '\w+' not allowed"
)
_NOISE = regex(r"^(hint:|To |Done$|Cloning into|(remote: )?(Total \d|Delta compression))|objects: +\d|\d% \(")


class GitFailed(Unavailable):
    """Git ended badly. `output` is what it said, for a caller that can do better than give up."""

    def __init__(self, command: str, output: str) -> None:
        self.output = without_url_credentials(output)
        lines = (line.strip() for line in re.split(r"[\r\n]", self.output))
        self.reason = one_line(" ".join(line for line in lines if not _NOISE.search(line)), 400).rstrip(".")
        super().__init__(f"git {command} failed: {self.reason}.")

    @property
    def is_remote_fault(self) -> bool:
        """Whether the remote or the network is the cause, as opposed to our own files."""
        return any(pattern.search(self.output) for pattern in (_DENIED, _MISSING, _NETWORK))

    def about(self, url: str) -> OrchestratorError:
        """The error to show for a failed exchange with `url`."""
        shown = without_credentials(url)
        reason = self.reason.replace(url, shown)
        if "could not read Username" in self.output:
            return Refused(
                f"{shown} needs a credential, and Git has none. "
                "Set up a credential helper, or put one in the URL."
            )
        if _DENIED.search(self.output):
            return Refused(f"{shown} refused the credentials ({reason}). Give Git a credential with access.")
        if _MISSING.search(self.output):
            return NotFound(
                f"There is no Git repository at {shown}. Check the address and your access to it."
            )
        if _NO_ADDRESS.search(self.output):
            return BadInput(
                f"Git cannot use the address {shown}. Check its scheme, and percent-encode a password in it."
            )
        if "No space left" in self.output:
            return Unavailable(f"A disk is full ({reason}). Free some space, then try again.")
        return Unavailable(f"{shown} is unavailable ({reason}). It is safe to try again.")


def is_url(location: str) -> bool:
    """Git's own rule: a scheme, or a colon before the first slash (but not a Windows drive)."""
    return re.match(r"[^/\\]{2,}:", location) is not None


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    return kept | _UNATTENDED


def run(
    *args: str, cwd: Path | None = None, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """Run a command on local files and return its output. Raises `GitFailed`."""
    return _run(args, cwd, stdin, env or {}, timeout=None)


def line(*args: str, cwd: Path | None = None) -> str:
    """Like `run`, for a command that prints one value."""
    return os.fsdecode(run(*args, cwd=cwd)).rstrip("\n")


def transfer(*args: str, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> bytes:
    """Run a command that talks to a remote, and stop it when the remote stays silent.

    Pass `--progress` where Git takes it, so that a long transfer is not mistaken for a hang.
    """
    if cwd is None and args[0] == "ls-remote":
        # A CI checkout around the current directory holds a token that would replace the caller's own.
        args = (f"--git-dir={os.devnull}", *args)
    return _run(args, cwd, b"", env or {}, timeout_seconds())


def _run(
    args: tuple[str, ...], cwd: Path | None, stdin: bytes, env: Mapping[str, str], timeout: float | None
) -> bytes:
    command = next((arg for arg in args if re.fullmatch(r"[a-z][a-z-]*", arg)), args[0])
    try:
        process = subprocess.Popen(
            ["git", *_OPTIONS, *(("-C", str(cwd)) if cwd else ()), *args],
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment() | dict(env),
            # Without a controlling terminal, ssh cannot ask for a password or about a host key.
            start_new_session=timeout is not None,
        )
    except FileNotFoundError:
        raise Unavailable("The git program is not on PATH. Install Git 2.36 or later.") from None
    with process:
        try:
            out, err = process.communicate(stdin) if timeout is None else _watch(process, command, timeout)
        except BaseException:
            # Leaving the block waits for Git. On this signal it removes its lock files first.
            process.terminate()
            raise
    if process.returncode:
        raise GitFailed(command, (err + b"\n" + out[:10_000]).decode(errors="replace"))
    return out


def _watch(process: "subprocess.Popen[bytes]", command: str, timeout: float) -> tuple[bytes, bytes]:
    heard, deadline = 0, time.monotonic() + timeout
    try:
        while True:
            has_ended = process.poll() is not None
            try:
                return process.communicate(timeout=min(timeout, _LOOK_SECONDS))
            except subprocess.TimeoutExpired as waiting:
                out, err = waiting.stdout or b"", waiting.stderr or b""
                if has_ended:
                    # Something that Git started, such as a shared ssh connection, holds its output open.
                    return out, err
                if len(out) + len(err) > heard:
                    heard, deadline = len(out) + len(err), time.monotonic() + timeout
                elif time.monotonic() >= deadline:
                    raise GitFailed(command, f"no answer for {timeout:g} seconds") from None
    except BaseException:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        raise
