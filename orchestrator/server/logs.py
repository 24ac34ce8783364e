"""The server's log: one JSON object a line, on standard error."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator import clock
from orchestrator.text.redaction import redact

_log = logging.getLogger("orchestrator.server")


def event(name: str, *, level: int = logging.INFO, bug: Exception | None = None, **fields: object) -> None:
    """Fields that are None are left out. Text from a caller must be redacted first."""
    known = {key: value for key, value in fields.items() if value is not None}
    _log.log(level, name, exc_info=bug, extra={"fields": known})


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {"time": clock.stamp(clock.now()), "level": record.levelname.lower()}
        if fields := getattr(record, "fields", None):
            line |= {"event": record.msg, **fields}
        else:
            line |= {"event": "message", "logger": record.name, "message": redact(record.getMessage())}
        if record.exc_info:
            line["traceback"] = redact(self.formatException(record.exc_info))
        return json.dumps(line)


@contextmanager
def as_json(level: int = logging.INFO) -> Iterator[None]:
    """Send this program's log, and its libraries' warnings, to standard error and nowhere else."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json())
    root, own = logging.getLogger(), logging.getLogger("orchestrator")
    handlers, own.handlers = own.handlers, []
    root.addHandler(handler)
    _log.setLevel(level)
    try:
        yield
    finally:
        root.removeHandler(handler)
        own.handlers = handlers


@contextmanager
def also_to(handler: logging.Handler) -> Iterator[None]:
    """Give `handler` the same lines."""
    handler.setFormatter(_Json())
    _log.addHandler(handler)
    try:
        yield
    finally:
        _log.removeHandler(handler)
