from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.base import limits
from orchestrator.base.code_refs import Anchor
from orchestrator.base.errors import BadInput
from orchestrator.memory import memory_file
from orchestrator.memory.memory_file import Memory
from orchestrator.store import memory_paths
from orchestrator.text import decoding, frontmatter
from orchestrator.text.redaction import redact
from tests.helpers import commit_count, put, stored


def texts(found):
    return [hit.text for hit in found.hits]


def test_a_memory_is_one_readable_file(project, fixed_clock):
    added = project.memories.add("Refunds need a ledger entry.", kind="lesson")

    assert stored(project, f"memory/by-id/{added.id[:2]}/{added.id}.md") == (
        f"---\nid: {added.id}\nkind: lesson\nstatus: active\ndate: '2026-01-15T12:00:00Z'\n"
        "actor: tester\nsources:\n- tester\n---\nRefunds need a ledger entry.\n"
    )


@pytest.mark.parametrize(
    "data", [b"Caf\xc3\xa9 rules\nhold.\n", b"\xef\xbb\xbfCafe\xcc\x81 rules\r\nhold.\r\n"]
)
def test_a_file_without_front_matter_is_a_memory(project, data):
    put(project, {"memory/team notes/café.md": data})

    [hit] = project.memories.search("cafe").hits

    assert (hit.text, hit.status, hit.ref) == ("Café rules\nhold.", "active", "memory/team notes/café.md")
    assert hit.id == memory_file.id_of("Café rules hold.")


def test_the_readme_and_other_documents_are_not_memories(project):
    put(
        project,
        {memory_paths.SYSTEM_STATE: "State.\n", "memory/reports/q1.md": "Report.\n", "memory/a.png": b"\0"},
    )

    assert project.memories.list(status="all") == []


def test_unknown_keys_and_comments_survive_an_update(project):
    put(
        project, {"memory/a.md": "---\n# Ask first.\nowner: 0123\ntags: [no, yes]\n---\nDeploy on Mondays.\n"}
    )

    [pinned] = project.memories.pin(memory_file.id_of("Deploy on Mondays.")).memories

    assert pinned.pinned
    assert stored(project, "memory/a.md").endswith(
        "# Ask first.\nowner: 0123\ntags: [no, yes]\n---\nDeploy on Mondays.\n"
    )


def test_an_id_survives_an_edit_and_both_wordings_are_counted(project):
    first = project.memories.add("Deploy on Mondays.")
    path = memory_paths.memory_path(first.id)
    put(project, {path: stored(project, path).replace("Mondays", "Tuesdays")})

    again = project.acting_as("other").memories.add("Deploy on Tuesdays.")

    assert (again.id, again.created, again.count) == (first.id, False, 2)
    assert project.memories.add("Deploy on Mondays.").id == first.id


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("---\nkind: [oops\n---\nLedger.\n", "not valid YAML"),
        ("---\nkind: rumour\n---\nLedger.\n", "key `kind`"),
        ("---\nstatus: maybe\n---\nLedger.\n", "key `status`"),
        ("---\nid: ../x\n---\nLedger.\n", "key `id`"),
        ("---\nanchors: nowhere\n---\nLedger.\n", "an anchor is REPO:PATH"),
        ("---\nkind: lesson\n---\n", "holds no text"),
        (b"Ledger \xff", "not UTF-8"),
        ("Ledger " * limits.MEMORY_BYTES, "larger than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_is_reported_and_passed_over(project, cli, content, cause):
    put(project, {"memory/bad.md": content, "memory/good.md": "The ledger is append-only.\n"})
    before = commit_count(project)

    ran = cli("memory", "search", "ledger", "--json")

    assert [hit["ref"] for hit in ran.json["hits"]] == ["memory/good.md"]
    assert "memory/bad.md" in ran.err
    assert cause in ran.err
    assert commit_count(project) == before


def test_a_malformed_file_is_never_rewritten(project, close):
    path = memory_paths.memory_path(memory_file.id_of("Deploy on Mondays."))
    put(project, {path: "---\nkind: [oops\n---\nDeploy on Mondays.\n"})

    with pytest.raises(BadInput, match="not valid YAML"):
        project.memories.add("Deploy on Mondays.")
    [kept] = close("A-1", "Deploy on Mondays.")

    assert stored(project, path) == "---\nkind: [oops\n---\nDeploy on Mondays.\n"
    assert "Deploy on Mondays." in stored(project, memory_paths.own_path("A-1", kept))


def test_credentials_are_redacted_on_the_way_in_and_from_hand_written_files(project):
    key = "AKIA" + "QWERTYUIOPASDFGH"
    added = project.memories.add(f"The uploader uses {key}.")
    put(project, {"memory/a.md": f"The other uploader uses {key}.\n"})

    assert key not in stored(project, memory_paths.memory_path(added.id))
    assert [key in text for text in texts(project.memories.search("uploader"))] == [False, False]


@pytest.mark.parametrize(
    "anchor",
    [Anchor("a", "C#/b c.cs", "X.y", ("12ab",)), Anchor("a", "注文.py"), Anchor("a", "t.js", "a/b.works")],
)
def test_anchors_are_read_back(anchor):
    assert memory_file.parse_anchor(anchor.stored()) == anchor


_TEXT = st.text(st.sampled_from(list("ab1 :#-'\"@é日\n\t{}[]\\%&*,._/$")), max_size=12)


@given(words=_TEXT, actor=_TEXT, sources=st.lists(_TEXT, unique=True, max_size=3), note=_TEXT)
def test_whatever_is_written_is_read_back(words, actor, sources, note):
    body = f"{words}x".strip()
    memory = Memory(id="0123", text=body, path="p", actor=actor, sources=(*sources,), extra={"note": note})

    written = frontmatter.compose(memory_file.keys_of(memory) | memory.extra, memory.text)

    assert memory_file.parse("p", written.encode()) == memory


def outcome(read):
    try:
        return read()
    except BadInput as problem:
        return str(problem)


_STARTS = ["a: ", "b:\n- ", "- ", "c: 'x", "d: x", "d: x:", "actor: x", "sources:\n- x", "topic:\n- x"]
_WHOLE = ["id: ab", "pinned: yes", "status: odd", "kind: lesson\nhowto: true", "anchors: a:.b#$c"]
_LINE = st.tuples(st.sampled_from(_STARTS), _TEXT).map("".join) | st.sampled_from(_WHOLE)


@settings(max_examples=300)
@given(st.lists(_LINE, max_size=3))
def test_the_short_cut_agrees_with_yaml(lines):
    data = "\n".join(["---", *lines, "---", "Words."]).encode()

    def with_yaml():
        keys, body = frontmatter.parse(redact(decoding.decode(data, "p", 9999)), "p")
        return memory_file.from_keys(keys, body.strip(), "p", "p")

    assert outcome(lambda: memory_file.parse("p", data)) == outcome(with_yaml)


def test_the_short_cut_covers_what_commands_write(project, shop, monkeypatch):
    added = project.memories.add("Cart.total rounds once.", anchors=["shop:shop/mail.py"])
    monkeypatch.setattr(frontmatter, "parse", lambda *_: pytest.fail("It was given to YAML."))

    assert memory_file.load(project.workspace.read(), memory_paths.memory_path(added.id)).anchors


def test_files_that_are_read_together_are_read_as_each_alone():
    token = "ghp_" + "a1B2" * 9
    contents = [
        "Plain.",
        f"---\nactor: {token}\n---\nUse {token}",
        "",
        "\0",
        "---\nkind: odd\n---\nA",
        "Last",
    ]
    files = [(f"memory/{number}.md", text.encode()) for number, text in enumerate(contents)]

    together = memory_file.parse_each(files)

    for path, data in files:
        found = together[path] if isinstance(together[path], Memory) else str(together[path])
        assert found == outcome(partial(memory_file.parse, path, data))
    assert token not in repr(together)


def test_a_repeated_key_is_refused_however_plain_the_front_matter():
    with pytest.raises(BadInput, match="has the key `status` twice"):
        memory_file.parse("memory/a.md", b"---\nstatus: forgotten\nstatus: active\n---\nUse cents.\n")


def test_a_howto_is_stored_with_its_kind(project):
    path = memory_paths.memory_path(project.memories.add("Add a changeset.", kind="howto").id)
    keys, _ = frontmatter.parse(stored(project, path), path)
    assert (keys["kind"], "howto" in keys) == ("howto", False)


@pytest.mark.parametrize("key", ["repos: {main: shop}", "wrong: never", "helped: [[a]]", "howto: true"])
def test_a_key_of_the_wrong_shape_is_reported(project, key):
    put(project, {"memory/a.md": f"---\nkind: lesson\n{key}\n---\nUse cents.\n"})
    [problem] = set(project.checks.verify().problems)
    assert f"memory/a.md, key `{key.partition(':')[0]}" in problem.message
