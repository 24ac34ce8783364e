"""The only source of the current time. Call it as `clock.now()`, so that tests can fix it."""

import re
from datetime import UTC, datetime, timedelta

from orchestrator.base.errors import BadInput
from orchestrator.text.display import one_line

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
#: Keeps a date that a span is added to within what `datetime` can hold.
_LONGEST = 2000 * 365 * 86_400
_EPOCH = datetime.fromtimestamp(0, UTC)


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def stamp(moment: datetime) -> str:
    """How a moment is stored: UTC, to the second, so that stamps sort as text."""
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def span(given: str, units: str) -> timedelta | None:
    """A length of time such as `90m`, in one of `units`. None for any other text."""
    found = re.fullmatch(rf"([0-9]{{1,9}}) ?([{units}])", given.strip())
    return timedelta(seconds=min(int(found[1]) * _SECONDS[found[2]], _LONGEST)) if found else None


def start_of(given: str) -> datetime:
    """A span back from now, or an ISO 8601 date or time. One with no zone is in UTC."""
    present = now()
    if (back := span(given, "mhdw")) is not None:
        return present - min(back, present - _EPOCH)
    try:
        moment = datetime.fromisoformat(given.strip())
        return max(_EPOCH, (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC))
    except (ValueError, OverflowError):
        raise BadInput(
            f"'{one_line(given, 40)}' is not a time. Give a span such as 12h, 7d or 2w, "
            "or a date such as 2026-01-31."
        ) from None
