import json
import os
import shutil

import pytest

from orchestrator import Project
from tests.helpers import commit, commit_count, git, put, stored, write_files

FINDINGS, PROGRESS = "demand/D-1/findings.md", "demand/D-1/progress.md"


@pytest.fixture
def shelf(project, tmp_path):
    project.demands.open("D-1", title="Totals")
    put(project, {"rules/style.md": "Be brief.\n", PROGRESS: "Nothing yet.\n"})
    project.sandboxes.provision("D-1", tmp_path / "box")
    return tmp_path / "box/.knowledge/shelf"


def in_memory(project):
    project.demands.close("D-1")
    return sorted(memory.text for memory in project.memories.list())


def test_a_close_elsewhere_has_what_was_collected(project, shelf, cli):
    write_files(shelf, {FINDINGS: "- Prices are cents.\n- None.\n", PROGRESS: "Half way.\n"})
    first = cli("sandbox", "collect", "box", "--json").json
    before = commit_count(project)
    assert cli("sandbox", "collect", "box", "--json").json == first and len(first["memories"]) == 1
    assert commit_count(project) == before
    assert cli("sandbox", "verify", "box").err == ""
    assert project.demands.show("D-1").status == "open" and stored(project, PROGRESS) == "Half way.\n"
    assert json.loads(stored(project, "demand/D-1/demand.json"))["delivered"] == ["rules/style.md"]
    shutil.rmtree("box")
    assert in_memory(project) == ["Prices are cents."]


def test_a_close_in_the_sandbox_records_what_was_delivered(project, shelf, cli, monkeypatch):
    monkeypatch.chdir("box")
    write_files(shelf, {FINDINGS: "- Prices are cents.\n"})
    cli("demand", "close")
    assert json.loads(stored(project, "demand/D-1/demand.json"))["delivered"] == ["rules/style.md"]
    before = commit_count(project)
    cli("sandbox", "collect")
    assert commit_count(project) == before


def test_old_progress_does_not_replace_newer(project, shelf):
    for on_shelf in ({}, {PROGRESS: "Half way.\n"}):
        write_files(shelf, on_shelf)
        project.sandboxes.collect("box")
        project.demands.save_progress("D-1", "Nearly there.")
        project.sandboxes.collect("box")
        assert stored(project, PROGRESS) == "Nearly there.\n"


def test_findings_that_come_after_the_close_are_proposals(project, shelf):
    project.demands.close("D-1")
    write_files(shelf, {FINDINGS: "- Prices are cents.\n"})
    project.sandboxes.collect("box")
    assert [memory.text for memory in project.memories.list(status="proposed")] == ["Prices are cents."]


def test_what_could_not_be_sent_stays(project, shelf, cli, tmp_path, monkeypatch):
    write_files(shelf, {FINDINGS: "- Prices are cents.\n"})
    other = Project.init(tmp_path / "other.git", account="acme", project="bank", bare=True)
    other.demands.open("D-1", title="Another project's")
    assert "is of acme/shop" in cli("sandbox", "collect", "box", "--kb", other.location, code=4).err
    (tmp_path / "kb.git").rename("away")
    assert "Nothing was sent" in cli("sandbox", "collect", "box", code=4).err
    (tmp_path / "away").rename("kb.git")
    monkeypatch.delenv("ORCHESTRATOR_KB")
    cli("sandbox", "collect", "box")
    assert in_memory(project) == ["Prices are cents."]


def test_an_unreadable_file_does_not_hold_back_the_rest(project, shelf, cli):
    write_files(
        shelf, {FINDINGS: "- Prices are cents.\n", "demand/D-1/findings.json": "[1,", PROGRESS: b"\xff"}
    )
    error = cli("sandbox", "collect", "box", code=2).err
    assert "findings.json is not valid JSON" in error and "progress.md is not UTF-8" in error
    assert in_memory(project) == ["Prices are cents."]


@pytest.mark.parametrize(
    "linked", [f"shelf/{FINDINGS}", f"shelf/{PROGRESS}", "shelf/demand/D-1", "shelf/demand", "shelf", ""]
)
def test_no_link_is_followed(project, shelf, cli, tmp_path, linked):
    link = shelf.parent / linked
    write_files(
        shelf,
        {name: "- The runner's.\n" for name in (FINDINGS, PROGRESS) if (shelf / name).is_relative_to(link)},
    )
    link.symlink_to(link.rename(tmp_path / "outside"))
    cli("sandbox", "collect", "box", code=0 if "/" in linked else 2)
    assert stored(project, PROGRESS) == "Nothing yet.\n" and in_memory(project) == []


def test_no_other_repository_is_read_and_no_other_file_written(project, shelf, tmp_path):
    git(shelf, "switch", "-qc", "notes")
    commit(shelf, {FINDINGS: "- The runner's.\n"})
    git(shelf, "switch", "-q", "main")
    (shelf / ".git").symlink_to((shelf / ".git").rename(tmp_path / "outside.git"))
    (shelf.parent / "journal.jsonl").symlink_to(tmp_path / "made")
    (shelf / PROGRESS).unlink()
    os.mkfifo(shelf / PROGRESS)
    assert project.sandboxes.collect("box").memories == []
    assert not (tmp_path / "made").exists()


def test_no_command_in_the_shelfs_settings_is_run(project, shelf, tmp_path):
    git(shelf, "switch", "-qc", "notes")
    commit(shelf, {FINDINGS: "- Lost.\n"})
    blob = git(shelf, "rev-parse", f"HEAD:{FINDINGS}")
    git(shelf, "switch", "-q", "main")
    (shelf / ".git/objects" / blob[:2] / blob[2:]).unlink()
    git(shelf, "config", "remote.origin.promisor", "true")
    git(shelf, "config", "remote.origin.uploadpack", f"touch {tmp_path}/made; false")
    project.sandboxes.collect("box")
    assert not (tmp_path / "made").exists()
