from hypothesis import given
from hypothesis import strategies as st

from orchestrator.search.bm25 import Field

DOCUMENTS = st.lists(st.lists(st.sampled_from("abcd"), unique=True), max_size=6)


def field(documents):
    built = Field()
    for document in documents:
        built.add_short(document)
    return built


def test_rare_terms_and_short_documents_score_higher():
    built = field([["rare"], ["common"], ["common", "x", "y"], ["x"]])
    rare, short, long, none = built.scores(built.worth({"rare": 1, "common": 1}), 0.75)
    assert rare > short > long > none == 0


@given(DOCUMENTS, DOCUMENTS)
def test_joined_fields_equal_one_built_whole(first, second):
    joined, other, whole = field(first), field(second), field(first + second)
    joined.extend(other.lengths, other.entries)
    worth = whole.worth(dict.fromkeys("abcd", 1.0))
    assert joined.scores(worth, 0.5) == whole.scores(worth, 0.5)
    for number, document in enumerate(first + second):
        assert {term for term in "abcd" if joined.holds(number, term)} == set(document)
