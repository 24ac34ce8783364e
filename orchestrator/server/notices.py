"""The warnings of one call, kept for its caller. The command line prints the same ones on standard error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from orchestrator.text.redaction import redact

#: These speak of the server's own disk and of other callers.
_FOR_THE_OPERATOR = ("orchestrator.store.", "orchestrator.server")

_current: ContextVar[list[str]] = ContextVar("notices")


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notices = _current.get(None)
        if notices is not None and not record.name.startswith(_FOR_THE_OPERATOR):
            # A warning that quotes an outage gives its other words as `notice`.
            notice = redact(getattr(record, "notice", None) or record.getMessage())
            # A write that lost a race repeats its own.
            if notice not in notices:
                notices.append(notice)


_COLLECTOR = _Collector(logging.WARNING)


@contextmanager
def collected() -> Iterator[list[str]]:
    """What this thread warns of meanwhile, each once and in order."""
    # It is never removed, since other threads are logging. Adding it again does nothing.
    logging.getLogger("orchestrator").addHandler(_COLLECTOR)
    notices: list[str] = []
    earlier = _current.set(notices)
    try:
        yield notices
    finally:
        _current.reset(earlier)
