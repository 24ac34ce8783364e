import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from orchestrator.text import fences

LINES = st.lists(st.sampled_from(["```", "````", "``` py", "~~~", "  ```", "``` `", "text", "  text", "\t"]))


@given(LINES)
def test_fences_are_those_of_commonmark(lines):
    tokens = MarkdownIt().parse("\n".join(lines) + "\n")
    expected = {at for token in tokens if token.type == "fence" for at in range(*token.map)}
    assert {at for at, (_, is_fenced) in enumerate(fences.with_fences(lines)) if is_fenced} == expected


@pytest.mark.parametrize(
    ("text", "prose"),
    [
        ("1. Run\n\n    ```sh\n    make\n\n    ```\n    again", "1. Run again"),
        ("- Run\n\t```\n\tmake\n\n# Next", "- Run # Next"),
        ("```\n    ```\ncode\n```\nafter", "after"),
    ],
)
def test_indented_marks(text, prose):
    blanked = fences.without_fences(text)
    assert (blanked.split(), len(blanked)) == (prose.split(), len(text))


def test_a_fence_is_closed_inside_its_list_item():
    assert fences.closed("- Run\n  ~~~~\n  make") == "- Run\n  ~~~~\n  make\n  ~~~~"
