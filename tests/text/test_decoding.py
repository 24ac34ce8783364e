"""Text, front matter, Markdown and globs as people really write them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from orchestrator import BadInput, globs
from orchestrator.text import decoding, frontmatter, markdown

_MARKUP = st.lists(st.sampled_from(["`", "```", "~~~", "\n", " ", "# ", "a", "@x", "---"])).map("".join)


@pytest.mark.parametrize("saved", ["é\nb\n", "\ufeffé\r\nb\r\n", "e\u0301\rb\r"])
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert decoding.decode(saved.encode(), "a.md", 100) == "é\nb\n"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a\né".encode("latin-1"), r"a.md is not UTF-8 text \(line 2\)"),
        ("a".encode("utf-16"), "not UTF-8"),
        (b"a\0b", "NUL bytes"),
        (b"a" * 101, "limit of 100 B"),
    ],
)
def test_what_is_not_text_is_refused_with_its_cause(data, message):
    with pytest.raises(BadInput, match=message):
        decoding.decode(data, "a.md", 100)


@pytest.mark.parametrize("depth", [70, 50_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(BadInput, match="nested deeper"):
        decoding.parse_json("[" * depth + "]" * depth, "a.json")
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


def test_sections_follow_commonmark():
    source = (
        "---\na: b\n---\n# Top\n```\n# not one\n```\n## Notes\nx\n\nNotes\n-----\n## 部署 [指南](x)\n# End\n"
    )
    assert [(s.slug, s.start, s.end) for s in markdown.sections(source)] == [
        ("top", 4, 13),
        ("notes", 8, 10),
        ("notes-1", 11, 12),
        ("部署-指南", 13, 13),
        ("end", 14, 14),
    ]


@given(_MARKUP)
def test_text_cannot_close_its_fence_or_span(inner):
    assert [token.type for token in MarkdownIt().parse(markdown.fenced(inner))] == ["fence"]
    assert [child.type for child in MarkdownIt().parseInline(markdown.code(f"a{inner}"))[0].children] == [
        "code_inline"
    ]


@given(_MARKUP)
def test_nested_text_cannot_swallow_the_fence_after_it(inner):
    document = markdown.nested(inner, 3) + "\n" + markdown.fenced("data")
    assert MarkdownIt().parse(document)[-1].content == "data\n"


@pytest.mark.parametrize(
    ("patterns", "matches", "others"),
    [
        (["*.{ts,tsx}"], ["a.ts", "src/b.tsx"], ["a.js"]),
        (["src/*.py"], ["src/a.py"], ["lib/src/a.py", "src/x/a.py"]),
        (["/docs", "./lib/"], ["docs/a/b.md", "lib/.hidden"], ["x/docs/a.md"]),
        (["vendor/"], ["vendor/a.go", "x/vendor/a.go"], ["vendors/a.go"]),
        (["**/*.py", "!tests"], ["a.py"], ["tests/a.py"]),
        ([], [], ["a"]),
    ],
)
def test_globs(patterns, matches, others):
    assert list(filter(globs.matcher(patterns), matches + others)) == matches
