import json
import shutil
from pathlib import Path

import pytest

from orchestrator import Project
from orchestrator.memory import catalogue
from orchestrator.sandbox.sandbox_paths import note_provisioned
from tests.helpers import commit, put, write_files
from tests.sandbox.setting import lock_of, open_demand, tip


@pytest.fixture
def verify(cli, shelf, monkeypatch):
    monkeypatch.delenv("ORCHESTRATOR_KB")
    return lambda *options, code=0: cli("sandbox", "verify", "box", *options, code=code)


def test_the_agents_work_and_a_lost_cache_change_nothing(verify, shelf, tmp_path):
    commit(shelf, {"rules/style.md": "The agent's own."})
    assert "matches its lock" in verify().out
    shutil.rmtree(tmp_path / "cache")
    assert "The knowledge has not changed since." in verify().out


def test_newer_knowledge_is_reported_and_is_no_failure(project, verify):
    put(project, {"README.md": "Reworded."})
    assert "1 file changed.\n  README.md\nThe package would be the same." in verify().out

    put(project, {"rules/new.md": "New.", "rules/style.md": None})
    assert verify("--json").json["since"] == {
        "commit": tip(project),
        "changes": 3,
        "changed": ["README.md", "rules/new.md", "rules/style.md"],
        "package_differs": True,
        "added": ["rules/new.md"],
        "removed": ["rules/style.md"],
    }


def test_the_index_s_files_are_counted_and_not_listed(project, verify):
    put(project, {"README.md": "Reworded.", "index/shop/notes.md": "Notes."})
    assert "2 files changed.\n  README.md\n  and 1 more\n" in verify().out


def test_edited_and_missing_files_are_problems(verify, refresh):
    root = refresh(hosts=["codex"]).directory
    write_files(root, {".knowledge/CONTEXT.md": "Edited.", "AGENTS.override.md": None})
    assert verify("--json", code=1).json["problems"] == [
        {"path": ".knowledge/CONTEXT.md", "message": "It has changed since provisioning."},
        {"path": "AGENTS.override.md", "message": "It is missing."},
    ]
    refresh(hosts=["codex"])
    assert verify("--json").json["matches"]


def test_the_package_is_really_rebuilt(project, verify, refresh):
    open_demand(project, "PROJ-2", spec="# Another thing\n")
    root = refresh().directory
    write_files(
        root, {".knowledge/lock.json": json.dumps(lock_of(root) | {"demand": "PROJ-2", "version": "0.1"})}
    )
    note_provisioned(root, project.location, "PROJ-2")
    assert "has other bytes. It was written by version 0.1" in verify(code=1).out


def test_it_works_where_the_knowledge_is_out_of_reach(project, verify, tmp_path):
    Path(project.location).rename(tmp_path / "moved.git")
    ran = verify("--json")
    assert (ran.json["matches"], ran.json["since"]) == (True, None)
    assert "What has changed since is unknown" in ran.err
    assert verify("--json", "--kb", "moved.git").json["since"]["changes"] == 0


def test_the_environment_can_supply_the_credential(git_server, cli, monkeypatch):
    url = git_server.create("kb", credential="bot:" + "pass")
    project = Project.init(url)
    open_demand(project, "PROJ-1")
    project.sandboxes.provision("PROJ-1", "box")
    assert "needs a credential" in cli("sandbox", "verify", "box").err
    monkeypatch.setenv("ORCHESTRATOR_KB", url)
    assert "has not changed" in cli("sandbox", "verify", "box").out


def test_a_lost_shelf_is_a_problem(verify, shelf):
    shutil.rmtree(shelf)
    assert [problem["path"] for problem in verify("--json", code=1).json["problems"]] == [".knowledge/shelf"]


def test_what_is_no_sandbox_is_bad_input(cli, verify, shelf):
    assert "is not a sandbox" in cli("sandbox", "verify", "box/typo", code=2).err
    write_files(shelf, {"../lock.json": json.dumps(lock_of(shelf.parent.parent) | {"commit": "HEAD"})})
    assert "Provision the sandbox again" in verify(code=2).err


def test_a_catalogue_that_is_a_few_memories_behind_is_not_built_again(project, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "_BYTES_PER_CHANGE", 1)
    project.memories.add("Coupons apply last.")
    project.memories.search("coupons")
    project.demands.open("D-1", title="Coupons are ignored")
    project.memories.add("Receipts go out at night.")
    cli("sandbox", "provision", "D-1", "box")
    stored = set((tmp_path / "cache").glob("derived/*/memories-*/*.db"))
    assert "matches its lock" in cli("sandbox", "verify", "box").out
    assert stored and set((tmp_path / "cache").glob("derived/*/memories-*/*.db")) == stored


def test_a_sessions_start_does_not_build_such_a_catalogue_either(project, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "_BYTES_PER_CHANGE", 1)
    project.memories.add("Coupons apply last.")
    project.memories.search("coupons")
    project.demands.open("D-1", title="Coupons are ignored")
    project.memories.add("Coupons end at night.")
    project.sandboxes.provision("D-1", tmp_path / "box")
    stored = set((tmp_path / "cache").glob("derived/*/memories-*/*.db"))
    assert "Coupons end at night." in project.sandboxes.session_context(tmp_path / "box")
    assert stored and set((tmp_path / "cache").glob("derived/*/memories-*/*.db")) == stored
