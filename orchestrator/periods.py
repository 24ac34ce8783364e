"""The start of a period, as people write it."""

import re
from datetime import UTC, datetime, timedelta

from orchestrator import clock
from orchestrator.errors import BadInput
from orchestrator.text.display import one_line

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_EPOCH = datetime.fromtimestamp(0, UTC)


def start_of(given: str) -> datetime:
    """A span back from now, or an ISO 8601 date or time. One with no zone is in UTC."""
    now = clock.now()
    if span := re.fullmatch(r"([0-9]{1,6}) ?([mhdw])", given.strip()):
        return now - min(timedelta(**{_UNITS[span[2]]: int(span[1])}), now - _EPOCH)
    try:
        moment = datetime.fromisoformat(given.strip())
        return max(_EPOCH, (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC))
    except (ValueError, OverflowError):
        raise BadInput(
            f"'{one_line(given, 40)}' is not a time. Give a span such as 12h, 7d or 2w, "
            "or a date such as 2026-01-31."
        ) from None
