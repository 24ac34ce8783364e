"""Where failures become one sentence and an exit code."""

import errno
import io
import json
import logging
import os
import sys
from collections.abc import Sequence

import click

from orchestrator.errors import BadInput, OrchestratorError, Unavailable
from orchestrator.text.redaction import redact

_INTERRUPTED = 130
_PATH_ERRORS = {errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.ELOOP}


class _Warnings(logging.Handler):
    """Prints each warning once: a write that lost a race repeats its own."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = redact(record.getMessage())
        if message not in self._said:
            self._said.add(message)
            click.echo(f"warning: {message}", err=True)


def run(root: click.Command, args: Sequence[str] | None) -> int:
    args = list(sys.argv[1:] if args is None else args)
    for stream in (sys.stdout, sys.stderr):
        # The same bytes in every locale.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    logger, warnings = logging.getLogger("orchestrator"), _Warnings()
    logger.addHandler(warnings)
    try:
        return int(root.main(args, prog_name="orchestrator", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as help_page:
        click.echo(help_page.format_message(), err=True)
        return BadInput.exit_code
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return _INTERRUPTED
    except Exception as failure:
        error = _expected(failure)
        if error.exit_code == OrchestratorError.exit_code and os.environ.get("ORCHESTRATOR_DEBUG"):
            raise
        click.echo(f"error: {error}", err=True)
        if "--json" in args:
            click.echo(json.dumps({"error": {"code": error.code, "message": str(error)}}, ensure_ascii=False))
        return error.exit_code
    finally:
        logger.removeHandler(warnings)


def _expected(failure: Exception) -> OrchestratorError:
    if isinstance(failure, OrchestratorError):
        return failure
    if isinstance(failure, click.ClickException):
        context = getattr(failure, "ctx", None)
        return BadInput(
            failure.format_message() + (f" See `{context.command_path} --help`." if context else "")
        )
    if isinstance(failure, OSError):
        cause = f"{failure.filename}: {failure.strerror}" if failure.filename else str(failure)
        if failure.errno in _PATH_ERRORS:
            return BadInput(f"Cannot use {cause}. Check the path.")
        return Unavailable(f"A file could not be read or written ({cause}). Fix that, then try again.")
    if isinstance(failure, RuntimeError) and "home directory" in str(failure):
        return BadInput(
            "A path starts with `~`, or the token file has no place, and no home folder is known. "
            "Give full paths."
        )
    return OrchestratorError(
        f"This is a bug in orchestrator ({type(failure).__name__}: {failure}). "
        "Run it again with ORCHESTRATOR_DEBUG=1 and report the output."
    )
