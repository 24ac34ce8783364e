"""The warnings of one call, kept for its caller. The command line prints the same ones on standard error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from orchestrator.text.redaction import redact

#: Loggers whose warnings concern the server's disk or other callers, and so are not passed on.
_FOR_THE_OPERATOR = ("orchestrator.store.", "orchestrator.server")

_current: ContextVar[list[str]] = ContextVar("notices")


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notices = _current.get(None)
        if notices is not None and not record.name.startswith(_FOR_THE_OPERATOR):
            # A warning that quotes an outage supplies `notice`, a version without the server's details.
            notice = redact(getattr(record, "notice", None) or record.getMessage())
            # A write that is retried after a lost race repeats its warnings.
            if notice not in notices:
                notices.append(notice)


_COLLECTOR = _Collector(logging.WARNING)


@contextmanager
def collected() -> Iterator[list[str]]:
    """Collect this thread's warnings during the block, in order and without duplicates."""
    # The handler is never removed, since other threads use it. Adding it again does nothing.
    logging.getLogger("orchestrator").addHandler(_COLLECTOR)
    notices: list[str] = []
    earlier = _current.set(notices)
    try:
        yield notices
    finally:
        _current.reset(earlier)
