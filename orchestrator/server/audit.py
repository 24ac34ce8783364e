"""The audit file: the lines of the log that tell of administration or of a refusal."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from orchestrator.errors import BadInput
from orchestrator.project import Project
from orchestrator.server import logs
from orchestrator.server.auth.authenticators import NO_CREDENTIAL
from orchestrator.server.auth.token_file import require_outside


@contextmanager
def appended_to(given: str, projects: Sequence[Project]) -> Iterator[None]:
    """Append audit lines to the file `given` during the block. Use it inside `logs.as_json`."""
    path = Path(given).expanduser().absolute()
    for project in projects:
        require_outside(path, project, "audit")
    try:
        _append(path, b"")
    except OSError as error:
        raise BadInput(f"Cannot append to {path}: {error.strerror}. Name another with --audit.") from None
    with logs.also_to(_Audit(path)):
        yield


class _Audit(logging.Handler):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def filter(self, record: logging.LogRecord) -> bool:
        fields = getattr(record, "fields", {})
        if record.msg == "refusal":
            is_first_visit = record.levelno < logging.WARNING and fields["cause"] == NO_CREDENTIAL
            return fields["status"] in (401, 403) and not is_first_visit
        return bool(fields.get("administration")) or fields.get("outcome") == "refused"

    def emit(self, record: logging.LogRecord) -> None:
        try:
            _append(self._path, f"{self.format(record)}\n".encode())
        except OSError as error:
            message = f"Cannot append to {self._path}: {error.strerror}. Only this log has the line."
            logs.event("audit", level=logging.ERROR, message=message)


def _append(path: Path, line: bytes) -> None:
    """The file is opened for each line, so that it can be rotated by renaming."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
        file.write(line)
