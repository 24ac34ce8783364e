import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.hosts.hook_calls import Call
from orchestrator.sandbox import file_hook
from orchestrator.text import tokens
from tests.helpers import SHOP, commit, put, stored, write_files

LESSON = "The relay drops a receipt whose subject is empty."


@pytest.fixture
def after(cli, shop):
    """What the agent is shown after a tool with these arguments."""

    def run(session="one", **arguments):
        payload = {"session_id": session, "cwd": str(shop), "tool_input": arguments}
        ran = cli("sandbox", "hook", "file", "--host", "claude", stdin=json.dumps(payload))
        assert ran.err == ""
        return ran.json["hookSpecificOutput"]["additionalContext"] if ran.out else ""

    return run


def test_what_the_package_lacks_is_shown_once_a_session_and_recorded(project, provision, shop, after):
    project.index.update()
    lesson = project.memories.add(LESSON, anchors=["shop:shop/mail.py"]).id
    held = project.memories.add("The cart total rounds once.", anchors=["shop:shop/cart.py"]).id
    rules = {
        "rules/mail.md": "---\npaths: ['**/mail*.py']\n---\nMail is plain text.\n",
        "rules/other.md": "---\npaths: ['**/mail*.py']\nrepos: [other]\n---\nNot here.\n",
    }
    put(project, rules)
    commit(shop, {"shop/mail.py": "def send(): ...\n", "shop/mail 2.py": ""})
    project.index.update()
    provision(shop, hosts=["claude"])

    shown = after(file_path=str(shop / "shop/mail.py"))

    assert [text in shown for text in (LESSON, "STALE", "plain text", "Not here")] == [True] * 3 + [False]
    assert after(file_path="shop/mail.py") == after(file_path="shop/mail 2.py") == ""
    assert after(file_path="shop/cart.py") == after(file_path=__file__) == after(command="x" * 5000) == ""
    assert after("two", command="sed -n 1,9p shop/cart.py|cat - shop/../shop/mail.py") == shown
    assert "plain text" in after("three", command="cat 'shop/mail 2.py'")
    assert after("four", command="*** Begin Patch\n*** Update File: shop/mail.py\n@@") == shown
    project.sandboxes.collect(shop)
    delivered = json.loads(stored(project, "demand/PROJ-1/demand.json"))["delivered"]
    assert {lesson, held, "rules/mail.md"} == set(delivered)


def test_a_memory_follows_its_file_through_a_rename(project, provision, shop, after):
    project.index.update()
    project.memories.add(LESSON, anchors=["shop:shop/mail.py#send_receipt"])
    commit(shop, {"shop/mail.py": None, "shop/post.py": SHOP["shop/mail.py"]})
    project.index.update()
    provision(shop, hosts=["claude"])
    assert LESSON in after(file_path="shop/post.py")


def test_the_hook_imports_nothing_heavy(project, provision, shop):
    project.memories.add(LESSON, anchors=["shop:shop/mail.py"])
    provision(shop, hosts=["claude"])
    command = [sys.executable, "-X", "importtime", "-m", "orchestrator", "sandbox", "hook", "file"]
    payload = '{"tool_input": {"path": "shop/mail.py"}}'
    done = subprocess.run(
        [*command, "--host", "claude"], input=payload, cwd=shop, capture_output=True, text=True
    )
    assert LESSON in done.stdout
    assert not {"click", "msgspec", "pygit2", "jinja2", "sqlite3", "yaml"} & set(done.stderr.split())


@pytest.mark.parametrize("event", ["file", "stop", "permit"])
def test_a_failure_never_blocks(cli, refresh, monkeypatch, event):
    assert cli("sandbox", "hook", event, stdin="{}").out == ""
    monkeypatch.chdir(refresh(hosts=["claude"]).directory)
    for payload in ("{", "[]", b"\xff", '{"cwd": "\\u0000"}'):
        ran = cli("sandbox", "hook", event, stdin=payload)
        assert (ran.out, "hook failed" in ran.err) == ("", True)
    write_files(".", {".knowledge/lock.json": "{"})
    assert cli("sandbox", "hook", event, stdin='{"tool_input": {"path": "x"}}').out == ""


@given(
    st.lists(st.tuples(st.integers(1, 60), st.integers(1, 300)), min_size=1, max_size=12), st.integers(0, 9)
)
def test_the_limit_holds_and_nothing_is_dropped_in_silence(tmp_path_factory, sizes, beyond):
    root = tmp_path_factory.mktemp("box")
    texts = {f"{n}-{'é/' * ref}": f"\nNote {n}:{' word' * words}\n" for n, (ref, words) in enumerate(sizes)}
    lock = {"demand": "D", "checkouts": {"r": {"path": "."}}, "given": {"h": {"held": []}}}
    table = {"rules": [], "file r:a": (list(texts), len(texts) + beyond)}
    notes = file_hook.encode(table | {f"text {ref}": text for ref, text in texts.items()})
    write_files(root, {"a": "", ".knowledge/lock.json": json.dumps(lock), ".knowledge/file-notes.tsv": notes})

    shown = file_hook.notes_for(root, "h", Call("", str(root), "", "a", "", False))

    assert tokens.estimate(shown) <= 500
    unnamed = beyond + sum(text not in shown and f"`{ref}`" not in shown for ref, text in texts.items())
    assert shown.endswith(f" {unnamed} more.\n") == bool(unnamed)
