import pytest

from orchestrator import BadInput
from orchestrator.demands import findings
from tests.helpers import commit_count, put, stored, write_files


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("One thing.\n\nWith its reason.", ["One thing.\n\nWith its reason."]),
        ("# Findings\n\n- a\n  more\n  - nested\n* b\n\n1. c\n", ["a\nmore\n- nested", "b", "c"]),
        ("What we learned:\n- [x] a\n- b\n\nAlso this.", ["a", "b\n\nAlso this."]),
        ("# PROJ-1\n\n## Cause\n\n- x\n- y\n\n## Fix\nz\n", ["Cause\n\n- x\n- y", "Fix\n\nz"]),
        ("## Findings\n\n- a\n- b\n\n## Lessons learned\nc", ["a", "b", "c"]),
        ("Before.\n\n## Cause\nx\n\n# Appendix\nAfter.", ["Before.\n\nCause\n\nx\n\nAfter."]),
        ("Run:\n```sh\n## no heading\n- no item\n```", ["Run:\n```sh\n## no heading\n- no item\n```"]),
        ("# Retries need jitter\n", ["# Retries need jitter"]),
        ("\ufeff- é\r\n- 日本語\r\n", ["é", "日本語"]),
        ("<!-- Say what\nyou learned -->\n- N/A\n-\n", []),
        ("", []),
        ('["a", {"text": "b"}]', ["a", "b"]),
        ("[]", []),
        ('```json\n["a", "b"]\n```\n', ["a", "b"]),
        ("-\xa0a\n-\xa0b", ["a", "b"]),
        ("- a\n\x1b[32m- AKIA" + "A" * 16 + "\x1b[0m", ["a", "[redacted:aws-access-key]"]),
        ("-\n\nBefore.\n\n- a\n-\n\nAfter.", ["Before.\n\na\n\nAfter."]),
        ("[PROJ-1] is the cause.", ["[PROJ-1] is the cause."]),
        ("[1] is the cause.", ["[1] is the cause."]),
        ("- Rotate ghp_" + "a" * 36, ["Rotate [redacted:github-token]"]),
    ],
)
def test_a_file_gives_its_findings(source, expected):
    assert [finding.text for finding in findings.parse(source, "f.md")] == expected


def test_kind_and_anchors_can_be_given():
    as_json = findings.parse('[{"text": "a", "kind": "Debt ", "anchors": ["r:a.py"]}]', "f")
    assert as_json == findings.parse("---\nkind: debt\nanchors: r:a.py\n---\n- a", "f")
    assert as_json == [findings.Finding("a", "debt", ("r:a.py",))]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('["a",]', "f is not valid JSON"),
        ('[{"txt": "a"}]', "f, item 1, key `text`"),
        ("[1, 2]", "item 1"),
        ('// Exported\n["a"]', "f is not valid JSON"),
        ("a" + "\u0301\u0323" * 100_000, "more than 100 accents"),
        ("- a\n" * 1001, "the limit is 1000"),
        ("a" * 70_000, "larger than the limit of 64 KiB"),
    ],
    ids=range(7),
)
def test_bad_findings_are_refused(source, message):
    with pytest.raises(BadInput, match=message):
        findings.parse(source, "f")


def test_a_shelf_gives_only_what_the_agent_wrote_for_the_demand(tmp_path):
    folder = tmp_path / "demand/proj-1"
    files = {
        "findings.md": "- a",
        "notes/more é.txt": "b",
        "spec.md": "- no",
        "progress.md": "no",
        "x.png": b"\xff",
    }
    write_files(folder, files)
    write_files(tmp_path, {"demand/PROJ-2/findings.md": "no", "outside.md": "no"})
    (folder / "link.md").symlink_to(tmp_path / "outside.md")
    assert findings.files_on_disk(tmp_path, "PROJ-1") == [
        "demand/proj-1/findings.md",
        "demand/proj-1/notes/more é.txt",
    ]


@pytest.mark.parametrize(
    "broken", ["{broken", "[broken", "{'text': 'Use cents.'}", "{text: 'Use cents.'}", "['Use cents.']"]
)
def test_broken_json_is_no_finding(broken):
    with pytest.raises(BadInput, match="is not valid JSON"):
        findings.parse(broken, "The findings")


@pytest.mark.parametrize("content", ["{broken", "Use cents.", "- Use cents."])
def test_a_file_that_is_named_as_json_must_be_json(project, cli, tmp_path, content):
    project.demands.open("A-1", title="Cents")
    (tmp_path / "findings.json").write_text(content)
    before = commit_count(project)

    ran = cli("demand", "close", "A-1", "--findings", "findings.json", code=2)

    assert "findings.json is not valid JSON" in ran.err
    assert commit_count(project) == before
    put(project, {"demand/A-1/findings.json": content})
    assert "findings.json is not valid JSON" in cli("demand", "close", "A-1").err
    assert (project.memories.list(), stored(project, "demand/A-1/findings.json")) == ([], content)


@pytest.mark.parametrize(
    "words",
    [
        "{{ name }} is escaped twice.",
        "[id] folders need quotes.",
        "{a,b} is expanded by the shell, unlike [ab]",
        "Tests need Redis.",
        "Tests do not pass on CI.",
        "Run lint and tests.",
        "税は最後",
    ],
)
def test_what_only_looks_like_json_or_a_status_is_kept(words):
    assert findings.parse(words, "f.md") == [findings.Finding(words)]


@pytest.mark.parametrize(
    "words",
    ["Done.", "All 42 tests pass ✅", "Nothing to report.", "LGTM", "No new findings", "**Not applicable**"],
)
def test_a_status_report_is_no_finding(words):
    for source in (words, f"## Findings\n- {words}\n", f"## Testing\n\n{words}\n", f'["{words}"]'):
        assert findings.parse(source, "f.md") == []


@pytest.mark.parametrize(
    "source",
    [
        "- Use cents.\n- How-to: Add a changeset.\n",
        "- Use cents.\n- **How to:** Add a changeset.\n",
        "Use cents.\n\nHOWTO: Add a changeset.\n",
        "- Use cents.\n\nHow-to: Add a changeset.\n",
        "- Use cents.\n\nHow-tos:\n- Add a changeset.\n",
        "## Findings\n- Use cents.\n\n### How-to\n- How-to: Add a changeset.\n",
        "## Findings\n- Use cents.\n## How-tos\n- Add a changeset.\n",
        "## Findings\nUse cents.\n## How-to\n\nAdd a changeset.\n",
        '["Use cents.", {"text": "Add a changeset.", "kind": "How-to"}]',
        '["Use cents.", "How-to: Add a changeset."]',
    ],
)
def test_a_label_makes_a_howto(source):
    found = [(finding.kind, finding.text) for finding in findings.parse(source, "f.md")]
    assert found == [("finding", "Use cents."), ("howto", "Add a changeset.")]


def test_a_howto_keeps_its_code_and_leaves_other_prose_alone():
    source = "How-to: Run one file with\n\n```sh\npytest FILE\n```\n\nUse cents.\nHow-to: Add a changeset.\n"
    assert [(finding.kind, finding.text) for finding in findings.parse(source, "f.md")] == [
        ("howto", "Run one file with\n\n```sh\npytest FILE\n```"),
        ("finding", "Use cents."),
        ("howto", "Add a changeset."),
    ]
