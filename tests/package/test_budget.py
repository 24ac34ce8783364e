"""The budget's promises, for any knowledge and any budget."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from orchestrator import OverBudget
from orchestrator.package import excerpt
from orchestrator.package.budget import in_repos, lay_out, least_budget
from orchestrator.package.imported_rules import is_imported, sections
from orchestrator.package.likely_files import listed
from orchestrator.package.material import CandidateFile, Material, Note
from orchestrator.rules.rule_file import Rule
from orchestrator.search.files import Span
from orchestrator.text import tokens

_WORDS = [
    "word ",
    "snake_case(x) ",
    "日本語",
    "é",
    "😀",
    "12345",
    "\n",
    "\n\n",
    "```",
    "`",
    "{{ x }}",
    " @~/.ssh/key",
]


def prose(words, most):
    pieces = st.lists(st.sampled_from(words), min_size=1, max_size=6).map("".join)
    return st.builds(lambda piece, times: f"a{piece * times}z", pieces, st.integers(1, most))


def numbered(items, make, most):
    return st.lists(items, max_size=most).map(
        lambda drawn: tuple(make(n, *item) for n, item in enumerate(drawn))
    )


def notes(prefix, most=8, words=_WORDS):
    drawn = st.tuples(
        prose(words, 60), st.sampled_from(["", "`f` was removed"]), st.sampled_from([(), ("web",)])
    )
    return numbered(
        drawn, lambda n, text, stale, repos: Note(f"{prefix}{n}", "Lesson", text, stale, (), repos), most
    )


_RULES = numbered(
    st.tuples(
        prose(_WORDS[:8], 30),
        st.sampled_from(["always", "on-demand"]),
        st.sampled_from([(), ("src/**",), ("docs/**",)]),
        st.sampled_from([(), ("api",), ("web",)]),
    ),
    lambda n, text, load, paths, repos: Rule(f"rules/{n}.md", text, "About it", load, paths, repos, None, ""),
    12,
)
_SECTIONS = st.lists(
    st.tuples(st.sampled_from(["Always run `make x`.\n", "It has a word.\n"]), st.integers(1, 90)),
    min_size=1,
    max_size=9,
)
_IMPORTED = numbered(
    st.tuples(_SECTIONS, st.sampled_from([(), ("src/**",)]), st.sampled_from([(), ("api",), ("web",)])),
    lambda n, sections, paths, repos: Rule(
        f"rules/imported/x/{n}.md",
        "\n".join(
            f"## Part {at}\n\nMark {n}.{at}.\n{line * times}" for at, (line, times) in enumerate(sections)
        ).strip(),
        *("About it", "always", paths, repos, None, ""),
    ),
    4,
)
_FILES = numbered(
    st.tuples(prose(_WORDS, 3)),
    lambda n, text: CandidateFile("api", f"src/{n}.py", text, n < 5, (Span(text, 7, 9),), ("t.py",)),
    40,
)
_MAP = (
    "# api\n\nAbout.\n\n## Commands\n\n- Test: `make`\n\n## Layout\n\n"
    + "- `src/` Things that @it has\n" * 150
)
_DEMANDS = st.fixed_dictionaries(
    {
        "demand": st.sampled_from(["D-1", "9" * 120, "需" * 40]),
        "spec": prose(_WORDS, 3000),
        "files": _FILES,
        "memories": notes("m"),
        "passages": notes("d", 3),
        "work": notes("w", 3),
        "query": st.sampled_from(["word", "nothing"]),
    }
)
_STANDING = st.fixed_dictionaries(
    {
        "pinned": notes("p", 5),
        "instructions": notes("i", 3, _WORDS[:8]),
        "howtos": notes("h", 4),
        "state": st.just("") | prose(_WORDS, 200),
    }
)
_MATERIAL = st.builds(
    lambda own, imported, maps, standing, demand: Material(
        "shop", ("api", "web"), own + imported, maps, **standing, **demand
    ),
    _RULES,
    _IMPORTED,
    st.sampled_from([{}, {"api": _MAP}, {"api": _MAP, "web": ""}, {"api": _MAP, "web": _MAP}]),
    _STANDING,
    _DEMANDS,
)
_SPARE = st.integers(0, 300) | st.integers(0, 10_000)


@settings(max_examples=60)
@given(_MATERIAL, _SPARE)
def test_the_text_fits_and_everything_is_whole_or_reported(material, spare):
    budget = least_budget(material) + spare
    layout = lay_out(material, budget)
    assert tokens.estimate(layout.text) <= budget
    taken = layout.taken(*(segment.name for segment in layout.segments if segment.name != "stale notices"))
    omitted = [omission.ref for omission in layout.omitted]
    for ref, text in [
        *((rule.path, rule.text) for rule in material.rules if not is_imported(rule)),
        *((note.ref, note.text) for note in (*material.pinned, *material.instructions, *material.howtos)),
        *((note.ref, note.text) for note in (*material.memories, *material.passages, *material.work)),
        *((f"api:{lead.path}", lead.path) for lead in listed(material.files)),
    ]:
        assert text in layout.text if ref in taken else ref in omitted
    for rule in filter(is_imported, material.rules):
        for section in sections(rule):
            assert (section.text in layout.text) != bool({section.ref, rule.path} & set(omitted))
    report = layout.segments[-1].filled.text
    named = {ref for segment in layout.segments for ref in segment.filled.listed}
    named |= {rule.path for rule in material.rules if not in_repos(rule, material)}
    omitted = [ref for ref in omitted if ref not in named]
    counted = re.search(r"(\d+) more left out", report)
    assert sum(f"\n{ref}: " in report for ref in omitted) + int(counted[1] if counted else 0) >= len(omitted)
    assert tokens.estimate(report) <= max(budget // 6, 30)


@given(_MATERIAL, _SPARE)
def test_data_never_leaves_its_fence(material, spare):
    text = lay_out(material, least_budget(material) + spare).text
    blocks = [token for token in MarkdownIt().parse(text) if token.type == "inline"]
    assert not [
        child for block in blocks for child in block.children if child.type == "text" and "@" in child.content
    ]


@pytest.mark.slow("fuzzes packages")
@settings(max_examples=25)
@given(_MATERIAL, _DEMANDS, _SPARE)
def test_the_first_two_blocks_do_not_depend_on_the_demand(material, other, spare):
    budget = least_budget(replace(material, maps=dict.fromkeys(material.all_repos, ""))) + spare

    def blocks(material, *names):
        return [placed.filled.text for placed in lay_out(material, budget).segments if placed.block in names]

    assert blocks(material, "project", "repos") == blocks(replace(material, **other), "project", "repos")
    assert blocks(material, "project") == blocks(replace(material, maps={"web": _MAP}), "project")


@given(_MATERIAL)
def test_a_refusal_names_the_budget_that_would_do_and_no_imported_rule_adds_to_it(material):
    own = tuple(rule for rule in material.rules if not is_imported(rule))
    assert least_budget(material) == least_budget(replace(material, rules=own))
    with pytest.raises(OverBudget) as refusal:
        lay_out(material, least_budget(material) - 1)
    enough = int(re.search(r"at least (\d+)", str(refusal.value))[1])
    assert tokens.estimate(lay_out(material, enough).text) <= enough


def test_a_long_spec_keeps_its_start_and_end_around_the_skipped_lines():
    filled = excerpt.of_spec("".join(f"line {n:04}\n" for n in range(1, 1001)), "demand/D/spec.md", 700)
    head, first, last, tail = re.fullmatch(
        r"(.*)\[\.\.\. lines (\d+)-(\d+) skipped.*?\](.*)", filled.text, re.S
    ).groups()
    before, after = ([int(n) for n in re.findall(r"line (\d+)", part)] for part in (head, tail))
    assert (before, after) == (list(range(1, int(first))), list(range(int(last) + 1, 1001)))
    assert 0.67 < len(before) / (len(before) + len(after)) < 0.73
    assert [omission.ref for omission in filled.cut] == [f"demand/D/spec.md#lines={first}-{last}"]


def test_a_spec_on_one_line_keeps_both_its_ends():
    text = excerpt.of_spec("start " + "middle " * 100_000 + "end", "spec.md", 200).text
    assert "\nstart middle" in text and "middle end\n" in text and "lines 1-1 skipped" in text
