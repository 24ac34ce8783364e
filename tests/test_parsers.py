"""A quick, seeded part of `benchmarks/parsers.py`."""

import pytest

from benchmarks import parsers

pytestmark = pytest.mark.slow("fuzzes the parsers")


@pytest.mark.parametrize("name", [*parsers.TEXTS, *parsers.DOCUMENTS])
def test_noise_is_read_or_refused_and_never_a_traceback(name):
    read, _refused = parsers.feed(name, 300, seed=0)
    assert read > 0
