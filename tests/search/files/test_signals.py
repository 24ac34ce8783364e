import pytest

from orchestrator.search.files import locate
from orchestrator.search.files.corpus import is_translation
from orchestrator.search.files.signals import quoted_messages
from orchestrator.text.terms import terms

BODY = "export function roundQuarter(date) {\n  return Math.ceil(date.month / 3)\n}\n"
FILES = {
    "src/quarter.js": BODY,
    "scripts/quarter.js": BODY,
    "a/quarter.d.ts": "export function roundQuarter(date: Date): number\n",
    "index.js": "export { roundQuarter } from './src/quarter'\n",
    "lib/pack.c": "int pack_frame(int size) {\n  return size;\n}\n",
    "lib/api/pack.h": "/* Pack a frame. */\nint pack_frame(int size);\n",
    "README.md": "# Dates\n\nroundQuarter\n",
    "README.zh-CN.md": "# 日期\n\n季度计算的结果: roundQuarter\n",
}


def test_the_implementation_goes_before_what_repeats_its_words(project, make_repo):
    project.repos.add("dates", str(make_repo(FILES)))
    project.index.update()
    for text, path in [
        ("`roundQuarter` is off by one", "src/quarter.js"),
        ("roundQuarter 季度计算的结果不对", "src/quarter.js"),
        ("`pack_frame` overflows", "lib/pack.c"),
        ("Wrong type of roundQuarter in a/quarter.d.ts", "a/quarter.d.ts"),
        ("scripts/quarter.js is slow", "scripts/quarter.js"),
        ("README.zh-CN.md 的 roundQuarter 不对", "README.zh-CN.md"),
    ]:
        assert locate(project.workspace.revision(), text, repos=["dates"], limit=1)[0].path == path, text


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *((path, True) for path in ("README_ja.md", "README-CN.md", "docs/pt-br/use.md", "docs/use.fr.rst")),
        *(
            (path, False)
            for path in ("README.md", "docs/en/use.md", "docs/use-it.md", "docs/de-duplicate/a.md")
        ),
    ],
)
def test_translations_are_known_by_their_paths(path, expected):
    assert is_translation(path) == expected


@pytest.mark.parametrize(
    ("text", "fixed"),
    [
        ("ValueError: shelf 'b7' is exhausted for order_id 12.", "shelf exhausted"),
        ("error[E0308]: expected one more argument\r\n", "expected one more argument"),
        ('It says "cannot open the drawer", and stops.', "cannot open drawer"),
        ("It says “cannot open the drawer”.", "cannot open drawer"),
        ("It doesn't say 'cannot open the drawer', it's silent.", "cannot open drawer"),
        ("Diz `não foi possível abrir`", "não foi possível abrir"),
    ],
)
def test_a_message_is_its_fixed_words(text, fixed):
    assert quoted_messages(text) == [frozenset(terms(fixed))]


@pytest.mark.parametrize("text", ['Set "a" before the long "b"', "`cart.total(a, b) + tax`", "Error: 404"])
def test_names_and_code_are_no_message(text):
    assert quoted_messages(text) == []
