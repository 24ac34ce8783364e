from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from orchestrator.text import markdown

_MARKUP = st.lists(st.sampled_from(["`", "```", "~~~", "\n", " ", "# ", "a", "@x", "---"])).map("".join)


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
