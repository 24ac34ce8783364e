import json
import shutil
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from orchestrator.hosts import hook_calls
from orchestrator.store import cache, disk
from tests.helpers import SHOP, commit_count, write_files
from tests.hosts.conversations import Conversation
from tests.sandbox.setting import open_demand

FINDINGS = ".knowledge/shelf/demand/PROJ-1/findings.md"


@pytest.fixture
def box(project, make_repo):
    shop = make_repo(SHOP)
    project.repos.add("shop", str(shop))
    open_demand(project, "PROJ-1")
    return project.sandboxes.provision("PROJ-1", shop, hosts=["codex"]).directory


@pytest.fixture
def stop(cli, box):
    def run(**payload):
        ran = cli(
            "sandbox", "hook", "stop", "--host", "codex", stdin=json.dumps({"cwd": str(box), **payload})
        )
        return ran.json["reason"] if ran.out else ""

    return run


def test_it_asks_once_after_a_change_and_then_collects(project, box, stop):
    assert stop() == ""
    write_files(box, {"new.py": ""})
    assert stop(stop_hook_active=True) == stop(status="aborted") == ""

    question = stop()

    assert [words in question for words in ('"none"', FINDINGS, "memory add")] == [True, True, False]
    assert stop() == ""
    write_files(box, {FINDINGS: "- Coupons never stack.\n"})
    assert stop(stop_hook_active=True) == ""
    assert [memory.text for memory in project.memories.list(demand="PROJ-1")] == ["Coupons never stack."]
    commits = commit_count(project)
    assert (stop(), commit_count(project)) == ("", commits)


@pytest.mark.parametrize("way", ["command", "file"])
def test_an_agent_that_has_recorded_is_not_asked(project, box, stop, way):
    write_files(box, {"new.py": ""})
    if way == "file":
        write_files(box, {FINDINGS: "- Coupons never stack.\n"})
    else:
        project.memories.add("Coupons never stack.", demand="PROJ-1")
    assert stop() == ""


def test_it_asks_while_the_knowledge_is_out_of_reach(project, box, stop):
    write_files(box, {"new.py": ""})
    shutil.rmtree(project.location)
    assert FINDINGS in stop()


def test_it_does_nothing_when_a_runs_lock_has_been_edited(project, box, stop, monkeypatch):
    write_files(box, {FINDINGS: "- Coupons never stack.\n"})
    monkeypatch.setenv("ORCHESTRATOR_LOCK", "0" * 64)
    assert (stop(), project.memories.list(demand="PROJ-1")) == ("", [])


@pytest.mark.parametrize("obstacle", ["push", "lock", "server"])
def test_it_gives_up_at_its_deadline_says_so_and_loses_nothing(
    cli, project, box, stop, monkeypatch, obstacle
):
    write_files(box, {FINDINGS: "- Coupons never stack.\n"})
    url, hook = f"file://{project.location}", Path(project.location, "hooks/pre-receive")
    with monkeypatch.context() as patch, ExitStack() as held:
        patch.setenv("ORCHESTRATOR_KB", url)
        patch.setitem(hook_calls.SECONDS, "stop", 30.5)
        if obstacle == "push":
            # It is never silent, so only the deadline ends it.
            write_files(hook.parent, {hook.name: "#!/bin/sh\nwhile echo wait; do sleep 0.1; done\n"})
            hook.chmod(0o755)
            held.callback(hook.unlink)
        elif obstacle == "lock":
            held.enter_context(disk.locked(cache.place("knowledge", url).with_suffix(".fetching")))
        else:
            silent = held.enter_context(socket.create_server(("127.0.0.1", 0)))
            patch.setenv("ORCHESTRATOR_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
            patch.setenv("ORCHESTRATOR_TOKEN", "made-up")
        said = cli("sandbox", "hook", "stop", "--host", "codex", stdin=json.dumps({"cwd": str(box)})).err

    assert "after 0.5 seconds" in said and "PROJ-1 were not sent" in said
    assert project.memories.list(demand="PROJ-1") == []
    stop()
    assert [memory.text for memory in project.memories.list(demand="PROJ-1")] == ["Coupons never stack."]


def test_a_sandbox_that_is_never_collected_loses_no_turn(project, shop, cli, tmp_path, monkeypatch):
    project.demands.open("C-1", title="Count")
    project.sandboxes.provision("C-1", shop, hosts=["claude"])
    monkeypatch.chdir(shop)
    talk = Conversation(tmp_path / "s.jsonl").says("Go")
    payload = json.dumps({"session_id": "s", "cwd": str(shop), "transcript_path": str(talk.file)})

    def commits_after(turns):
        for _ in range(turns):
            talk.runs("ls")
        before = commit_count(project)
        cli("sandbox", "hook", "stop", "--host", "claude", stdin=payload)
        return commit_count(project) - before

    assert [commits_after(turns) for turns in (20, 0, 1)] == [1, 0, 1]
    project.demands.close("C-1")
    assert project.curation.digest().evidence.work.turns == 21
