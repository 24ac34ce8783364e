from hypothesis import given
from hypothesis import strategies as st

from orchestrator.text.tokens import estimate


@given(st.lists(st.text(st.sampled_from("abcdefgXY09 \t/_.-=é日가나😀"), max_size=40)))
def test_the_costs_of_whole_lines_add_up(lines):
    ended = [f"{line}\n" for line in lines]
    assert estimate("".join(ended)) == sum(map(estimate, ended))


def test_words_that_run_together_in_a_path_cost_more_than_prose():
    assert estimate("internal") == 1
    assert estimate("xds/clusterimpl") == 4
