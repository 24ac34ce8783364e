import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import BadInput
from orchestrator.text import frontmatter

_MARKUP = st.lists(st.sampled_from(["`", "```", "~~~", "\n", " ", "# ", "a", "@x", "---"])).map("".join)


@pytest.mark.parametrize("depth", [70, 50_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(BadInput, match="nested deeper"):
        frontmatter.parse(f"---\na: {'[' * depth}{']' * depth}\n---\n", "a.md")


def test_aliases_that_explode_are_refused():
    levels = "".join(f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]\n" for n in range(1, 12))
    with pytest.raises(BadInput, match="nested deeper"):
        frontmatter.parse(f"---\nk0: &k0 [x]\n{levels}---\n", "a.md")


@pytest.mark.parametrize(
    ("source", "keys", "body"),
    [
        ("---\nid: 0123\nok: no\n---\nBody\n", {"id": "0123", "ok": "no"}, "Body\n"),
        ("---\n---\nBody", {}, "Body"),
        ("---\n# why\ntítulo: x\n...\nBody\n---\nMore", {"título": "x"}, "Body\n---\nMore"),
        ("---\n\nJust prose.\n\n---\nMore", {}, "---\n\nJust prose.\n\n---\nMore"),
        ("Body\n---\na: b\n---\n", {}, "Body\n---\na: b\n---\n"),
    ],
)
def test_front_matter_is_told_from_prose(source, keys, body):
    assert frontmatter.parse(source, "a.md") == (keys, body)


def test_a_key_that_stands_twice_is_ambiguous():
    with pytest.raises(BadInput, match="has the key `paths` twice"):
        frontmatter.parse("---\npaths: a\nload: always\npaths: b\n---\n", "a.md")


def test_an_update_keeps_other_keys_as_they_were_written():
    before = "---\n# Ours\nstatus: old\nreviewed: yes  # by ops\ntags:\n  - 007\ngone: x\n---\nOld\n"
    after = frontmatter.compose({"status": "new", "gone": None}, "New", over=before)
    assert after == "---\nstatus: new\n# Ours\nreviewed: yes  # by ops\ntags:\n  - 007\n---\nNew\n"


@given(st.dictionaries(st.sampled_from("abc"), st.text(max_size=12) | _MARKUP), _MARKUP)
def test_front_matter_round_trips(keys, body):
    for written in (body, "---\na: b\n---\n" + body):
        assert frontmatter.parse(frontmatter.compose(keys, written), "a.md") == (
            keys,
            written.strip("\n") + "\n",
        )
