import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.text.prose_terms import characters, prose_terms
from orchestrator.text.terms import terms


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("C++, (c#) and F♯.", "c++ c# f#"),
        ("C/C++17 with g++ and A*", "c++ g++ a* c"),
        ("用Ｃ＋＋写", "c++"),
        ("Django 4.2, v1.22.3 and python3.11.", "4.2 1.22 1.22.3 3.11"),
        ("Vue 3 and R.", "3 r"),
        ("税の計算 락을 경로를", "税 락"),
        ("I saw A cart, e.g. x. PR#123, Cart#total, X-Frame, T's, 1,000", ""),
        ("1.2.3.4.5 20240101.5", ""),
    ],
)
def test_what_prose_has_beyond_the_terms_of_code(text, more):
    found = prose_terms(text)
    assert found[: len(terms(text))] == terms(text)
    assert unicodedata.normalize("NFKC", " ".join(found[len(terms(text)) :])) == more


def test_characters_are_those_that_can_be_words():
    assert characters("Cart 锁は锁 락 ไทย") == ["锁", "락"]


@given(st.text("Cc+#*.1 '税の락을é\n") | st.text())
def test_no_term_holds_what_the_catalogue_cuts_at(text):
    for term in prose_terms(text) + characters(text):
        assert term
        assert not any(c.isspace() or (c.isascii() and not c.isalnum()) for c in term)
