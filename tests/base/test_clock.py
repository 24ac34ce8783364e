from datetime import UTC, datetime

import pytest

from orchestrator import BadInput
from orchestrator.base import clock
from orchestrator.base.clock import start_of


@pytest.mark.parametrize(
    ("given", "start"),
    [
        ("90m", "2026-01-15T10:30:00Z"),
        (" 7d ", "2026-01-08T12:00:00Z"),
        ("2w", "2026-01-01T12:00:00Z"),
        ("2025-12-31", "2025-12-31T00:00:00Z"),
        ("2025-12-31T09:00+02:00", "2025-12-31T07:00:00Z"),
        ("999999w", "1970-01-01T00:00:00Z"),
        ("0001-01-02", "1970-01-01T00:00:00Z"),
    ],
)
def test_spans_and_dates(fixed_clock, given, start):
    assert clock.stamp(start_of(given)) == start


@pytest.mark.parametrize("given", ["", "7", "-7d", "01/02/2026", "2026-13-01", "0001-01-01T00:00+09:00"])
def test_anything_else_is_named(given):
    with pytest.raises(BadInput, match="is not a time"):
        start_of(given)


def test_a_stamp_of_an_early_year_has_the_usual_form():
    assert clock.stamp(datetime(1, 1, 1, 0, 0, 0, 5, UTC)) == "0001-01-01T00:00:00Z"
