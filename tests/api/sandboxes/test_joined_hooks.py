"""What the hooks say in a joined checkout."""

import os
import shutil
import subprocess
import sys
import time

import pytest

from orchestrator import Project
from orchestrator.api.branches.branch_work import workspace_of
from orchestrator.api.sandboxes import briefing, joined_hooks, joined_stop
from orchestrator.hosts import host_registry
from orchestrator.hosts.hook_calls import Call
from orchestrator.sandbox import joined
from orchestrator.search import prompts
from tests.helpers import commit, commit_count, git, put, write_files

COUPON = "Coupon discounts are applied to the cart total before tax."
SMTP = "The SMTP relay drops receipts that have no sender address."
TASK = "The cart total ignores the coupon discount"
OTHER_TASK = "Why does the SMTP relay lose receipts?"


class Agent:
    def __init__(self, top, session="s", host="claude"):
        self.top, self.session, self.host = top, session, host_registry.named(host)

    def __call__(self, event, *, path="", last=False, **more):
        call = Call(self.session, str(self.top), "Read", path, "", last, **more)
        return joined_hooks.answer(event, self.host, call, joined.around(self.top))

    def says(self, text):
        return self("prompt", prompt=text)

    def edits(self, files):
        write_files(self.top, files)
        later = time.time_ns() + 10**9
        for path in files:
            os.utime(self.top / path, ns=(later, later))


@pytest.fixture
def refreshes(monkeypatch):
    started = []
    for module in (joined_hooks, joined_stop):
        monkeypatch.setattr(module, "refresh_later", started.append)
    return started


@pytest.fixture
def top(project, shop, tmp_path, refreshes):
    project.memories.add(COUPON)
    project.memories.add(SMTP, anchors=["shop:shop/mail.py"])
    git(tmp_path, "clone", "-q", shop, "work")
    joined.record(joined.git_folders(tmp_path / "work"), f"file://{project.location}", "shop", [])
    briefing.refresh(joined.around(tmp_path / "work"))
    return tmp_path / "work"


def refresh(top):
    briefing.refresh(joined.around(top))


def here(top):
    return Project(workspace_of(joined.around(top)))


def test_each_thing_is_said_once_and_again_after_a_compaction(project, top):
    project.rules.add("style", "Name things plainly.")
    project.rules.add("cart", "Prices are in cents.", paths=["shop/cart.py"])
    project.rules.add("mail", "Never send in tests.", paths=["shop/mail.py"])
    project.memories.add("Run one test with pytest -k.", kind="howto")
    refresh(top)
    agent, before = Agent(top), commit_count(project)

    start = agent("start")
    assert all(
        said in start for said in ("Name things plainly.", "pytest -k", "## Repository shop", "memory add")
    )
    assert not any(unsaid in start for unsaid in (COUPON, "cents", ".knowledge"))
    assert agent.says("hi") == agent.says("/clear") == agent.says("run the tests") == ""
    assert agent.says("How are the tests of this repository laid out?") == ""

    first = agent.says(TASK)
    assert all(said in first for said in (COUPON, "Prices are in cents.", "shop/cart.py"))
    assert not any(unsaid in first for unsaid in (SMTP, "plainly", "pytest -k", "Never send", "rules/mail"))
    assert agent.says(TASK) == agent.says("Please keep the old wording of the message.") == ""
    assert agent("file", path="shop/cart.py") == agent("start", cause="resumed") == ""

    assert SMTP in agent.says(OTHER_TASK)
    opened = agent("file", path="shop/mail.py")
    assert "Never send" in opened
    assert SMTP not in opened

    assert agent("start", cause="compacted") == start
    assert agent.says(TASK) == first
    assert agent("stop") == ""
    assert commit_count(project) == before


def test_a_host_with_no_start_after_a_compaction_gets_both_texts_within_its_limit(project, top):
    put(project, {f"rules/r{n}.md": f"Rule {n}: {'say this. ' * 90}\n" for n in range(7)})
    refresh(top)
    agent = Agent(top, host="copilot")
    agent("start"), agent("compact")
    text = agent.says(TASK)
    assert "## Rules" in text
    assert COUPON in text
    assert len(text.encode()) <= agent.host.room("prompt")
    agent("compact")
    assert "## Rules" in agent("file", path="shop/mail.py")
    assert SMTP in agent("file", path="shop/mail.py")


@pytest.mark.parametrize("count", [9, 13, 24])
def test_rules_beyond_the_hosts_limit_come_with_the_first_prompt_or_are_to_be_read(project, top, count):
    put(project, {f"rules/r{n}.md": f"Rule {n}: {'dites ça. ' * 85}\n" for n in range(count)})
    refresh(top)
    agent = Agent(top)
    start, first = agent("start"), agent.says(TASK)
    assert max(len(start.encode()), len(first.encode())) <= agent.host.room("start")
    assert COUPON in first
    for n in range(count):
        assert f"rules/r{n}.md" in start
        assert (start + first).count(f"Rule {n}:") == 1 or (count > 13 and f"- `rules/r{n}.md`" in first)


def test_a_long_imported_rule_comes_by_section_and_each_once(project, shop, top):
    topics = [f"## Part {n}\n\nAlways {'mind the gap. ' * 40}\n" for n in range(40)]
    commit(
        shop, {"CLAUDE.md": "\n".join([*topics, "## Coupons\n\nA coupon discount is a number of cents.\n"])}
    )
    project.index.update()
    project.rules.import_from("shop")
    refresh(top)
    git(top, "switch", "-qc", "one")
    agent = Agent(top, host="codex")
    start, first = agent("start"), agent.says(TASK)
    assert max(len(start.encode()), len(first.encode())) <= agent.host.room("start")
    assert "not all of it is here" in start
    assert "number of cents" in first
    git(top, "switch", "-qc", "two")
    assert "number of cents" not in agent.says(TASK)


def test_what_the_host_loads_itself_is_left_out(project, shop, top):
    commit(shop, {"CLAUDE.md": "Always use tabs.\n"})
    project.index.update()
    project.rules.import_from("shop")
    git(top, "pull", "-q")
    refresh(top)
    assert "use tabs" not in Agent(top)("start")
    assert "use tabs" in Agent(top, host="codex")("start")


def test_a_host_that_cannot_add_to_a_prompt_is_told_to_search(top):
    assert "Before you start on a task" in Agent(top, host="cursor")("start")
    assert "Before you start on a task" not in Agent(top)("start")


def test_a_tickets_branch_brings_its_spec_and_records_what_was_delivered(project, top):
    project.demands.open("PROJ-7", spec=f"# {TASK}\n\nIt happens with gift cards.\n")
    put(project, {"demand/PROJ-7/progress.md": "Half of it is done.\n"})
    refresh(top)
    agent = Agent(top)
    agent("start"), agent.says(OTHER_TASK)
    git(top, "switch", "-qc", "PROJ-7-total")
    text = agent.says("fix the ticket")
    assert all(said in text for said in ("gift cards", "Half of it is done.", COUPON))
    assert "gift cards" in here(top).packages.build().text

    agent("stop")
    assert b"delivered" not in project.workspace.read().read("demand/PROJ-7/demand.json")
    agent.edits({"shop/cart.py": "total = 0\n"})
    agent("stop")
    assert (
        project.memories.search(COUPON).hits[0].id
        in project.workspace.read().read("demand/PROJ-7/demand.json").decode()
    )


def test_a_branch_that_the_agent_makes_goes_on_with_the_task_and_the_next_one_is_new_work(top):
    agent = Agent(top)
    agent("start"), agent.says(TASK)
    git(top, "switch", "-qc", "total")
    assert agent.says("Rename the prices variable in the cart") == ""
    git(top, "switch", "-qc", "mail", "main")
    assert "## Likely files" in agent.says("send_receipt raises an error")


def test_the_author_gets_unlanded_and_private_memories_on_any_branch(top):
    git(top, "switch", "-qc", "total")
    here(top).memories.add("Gift vouchers expire at midnight UTC in shop/coupons.py.")
    here(top).memories.add("I prefer short answers.", private=True)
    git(top, "switch", "-q", "main")
    agent = Agent(top)
    assert "short answers" in agent("start")
    assert "midnight UTC" in agent.says("Gift vouchers expire too early")
    assert "midnight UTC" in Agent(top, "other")("file", path="shop/coupons.py")
    here(top).memories.add("Invoices are numbered per warehouse, without gaps.")
    assert "without gaps" in agent.says("How are invoices numbered in a warehouse?")
    assert "short answers" in here(top).packages.build().text


def test_a_release_branch_is_named_at_the_start_and_its_missing_files_are_not(top):
    git(top, "switch", "-qc", "v1.x")
    commit(top, {"shop/coupons.py": None})
    agent = Agent(top)
    assert "this checkout is of `v1.x`" in agent("start")
    text = agent.says(TASK)
    assert "shop/cart.py" in text
    assert "shop/coupons.py" not in text
    assert "v1.x" not in text


def test_the_question_comes_once_for_a_branch_and_only_after_this_session_changed_files(shop, top):
    git(top, "switch", "-qc", "total")
    write_files(top, {"notes.txt": "Left from yesterday."})
    agent = Agent(top)
    agent("start")
    commit(shop, {"shop/mail.py": "pulled = True\n"})
    git(top, "pull", "-q", "origin", "main")
    assert agent("stop") == ""

    agent.edits({"shop/cart.py": "total = 0\n"})
    git(top, "commit", "-qam", "Fix the total")
    assert agent("stop", last=True) == ""
    question = agent("stop")
    assert "did you learn" in question
    assert agent.says(question) == agent("stop") == ""

    other = Agent(top, "other")
    other("start"), other.edits({"shop/cart.py": "total = 1\n"})
    assert other("stop") == ""
    git(top, "switch", "-qc", "more")
    here(top).memories.add("Totals are whole cents.")
    assert other("stop") == ""
    git(top, "branch", "-qD", "total")
    git(top, "switch", "-qc", "total")
    assert "did you learn" in other("stop")


def test_a_missing_companion_is_mentioned_once(project, shop, top):
    for n in range(5):
        commit(shop, {"shop/cart.py": f"total = {n}\n", "CHANGES.md": f"{n}\n"})
    git(top, "pull", "-q")
    refresh(top)
    agent = Agent(top)
    agent("start"), agent.edits({"shop/cart.py": "total = 9\n"})
    assert "CHANGES.md" in agent("stop")
    assert agent("stop") == ""


def test_hooks_work_offline_and_keep_nothing_of_a_prompt(project, top, tmp_path, caplog):
    (tmp_path / "kb.git").rename(tmp_path / "away")
    agent = Agent(top)
    agent("start")
    assert COUPON in agent.says(f"{TASK} zanzibar")
    assert COUPON in Agent(top, "huge").says(f"{TASK} zanzibar\n{'lorem ' * 500_000}\ud800")
    assert SMTP in agent.says(f"{OTHER_TASK} zanzibar")
    agent.edits({"shop/cart.py": "total = 0\n"})
    assert "did you learn" in agent("stop")
    assert "zanzibar" not in caplog.text
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"zanzibar" in path.read_bytes()]


@pytest.mark.parametrize("damaged", ["*.db", "*.table", None])
def test_a_damaged_or_missing_cache_is_left_to_the_refresh(top, tmp_path, refreshes, damaged):
    for folder in (tmp_path / "cache", tmp_path / "home") if damaged else ():
        for path in folder.rglob(damaged):
            path.unlink()
            path.write_bytes(b"damaged")
    if not damaged:
        shutil.rmtree(tmp_path / "cache")
    agent = Agent(top)
    text = agent("start")
    assert "memory add" in text
    assert refreshes
    if not damaged:
        assert agent.says(TASK) == ""
        refresh(top)
        text = agent.says(TASK)
    else:
        text += agent.says(TASK)
    assert "## Repository shop" in text
    assert COUPON in text
    assert SMTP in agent.says(OTHER_TASK)


def test_idle_sessions_are_cleaned_up(top):
    for name in ("old", "new"):
        Agent(top, name)("start")
        files = set((joined.around(top).state / "hooks").iterdir())
        if name == "old":
            old = {file for file in files if file.suffix != ".table"}
            for file in old:
                os.utime(file, (0, 0))
    refresh(top)
    assert set((joined.around(top).state / "hooks").iterdir()) == files - old


def test_a_later_prompt_and_the_file_hook_do_not_open_the_knowledge(top):
    agent = Agent(top)
    agent("start"), agent.says(TASK)
    (joined.around(top).state / "hooks/refresh").touch()
    script = f"""
import sys
from pathlib import Path
from orchestrator.api.sandboxes.joined_hooks import answer
from orchestrator.hosts import hook_calls, host_registry
from orchestrator.sandbox.joined import around
call = hook_calls.Call("s", ".", "Read", "shop/coupons.py", "", False, {OTHER_TASK!r})
print([answer(event, host_registry.named("claude"), call, around(Path())) for event in ("prompt", "file")])
print({{"msgspec", "pygit2", "click"}} & set(sys.modules))
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=top, capture_output=True, text=True, check=True
    )
    assert SMTP in printed.stdout
    assert printed.stdout.endswith("set()\n")


@pytest.mark.parametrize(
    ("typed", "task"),
    [
        ("Hello, Claude!", ""),
        ("ok, go ahead", ""),
        ("Continue.", ""),
        ("/review the cart", ""),
        ("<task-notification>The cart build ended</task-notification>", ""),
        ("<system-reminder>Plan</system-reminder>\nFix the cart", "Fix the cart"),
        ("/srv/shop/cart.py crashes", "/srv/shop/cart.py crashes"),
        ("<div> is not closed", "<div> is not closed"),
        ("<date-picker> shows no month", "<date-picker> shows no month"),
    ],
)
def test_what_counts_as_a_task(typed, task):
    assert prompts.task_in(typed) == task


def test_the_start_text_does_not_repeat_what_is_published(project, top):
    project.rules.add("money", "Prices are in cents.")
    project.rules.add("tax", "Tax comes last.")
    project.memories.add("Ask before a release.", kind="instruction")
    project.rules.publish(top)
    project.rules.add("tax", "Tax comes first.")
    briefing.refresh(joined.around(top))
    told = Agent(top)("start")
    assert [words in told for words in ("in cents", "Ask before", "comes first")] == [False, False, True]
