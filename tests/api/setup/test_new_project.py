"""Creating and finding a knowledge repository."""

import re

import pytest

from orchestrator import BadInput, Conflict, Project
from orchestrator.store.config import parse_config
from tests.helpers import commit_count, git, put, stored, write_files


def test_init_again_makes_no_commit(location):
    assert commit_count(Project.init(location)) == 1


def test_init_keeps_every_file_that_is_there(make_repo):
    path = make_repo({"README.md": "Ours"}, "kb", branch="develop")
    write_files(path, {"rules/README.md": "Not committed"})
    kb = Project.init(path)
    assert stored(kb, "README.md") == "Ours"
    assert (path / "rules/README.md").read_text() == "Not committed"
    assert git(path, "ls-tree", "--name-only", "develop", "orchestrator.toml") == "orchestrator.toml"


def test_init_refuses_another_projects_repository(project):
    with pytest.raises(Conflict, match="already holds the knowledge of acme/shop"):
        Project.init(project.location, project="other")


def test_a_bad_name_creates_nothing(tmp_path):
    with pytest.raises(BadInput, match="`account`"):
        Project.init(tmp_path / "kb", account="../x")
    assert not (tmp_path / "kb").exists()


def test_the_templates_comments_show_the_real_defaults(project):
    written = stored(project, "orchestrator.toml")
    uncommented = re.sub(r"(?m)^# (?=\w+ = )", "", written)
    assert uncommented != written
    assert parse_config(uncommented.encode()) == parse_config(written.encode())


def test_the_repository_around_the_current_directory_is_found(tmp_path, monkeypatch):
    kb = Project.init(tmp_path / "my notes")
    monkeypatch.chdir(tmp_path / "my notes" / "rules")
    assert Project.open().location == kb.location
    assert kb.workspace.read().config.project == "my-notes"


def test_what_is_no_knowledge_repository_is_named(tmp_path, make_repo):
    with pytest.raises(BadInput, match="pass --kb"):
        Project.open()
    with pytest.raises(BadInput, match="does not exist"):
        Project.open(tmp_path / "absent")
    with pytest.raises(BadInput, match="not a knowledge repository"):
        Project.open(tmp_path)
    with pytest.raises(BadInput, match="not a knowledge repository"):
        Project.open(make_repo({"a": "a"})).workspace.read()


_NAMES = 'account = "a"\nproject = "p"\n'


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("format = 3\nfuture = true\n", "format 3.*Upgrade"),
        ("format = \n", "not valid TOML.*line 1"),
        (_NAMES, "does not state its format"),
        (f"format = 2\n{_NAMES}[package]\nbudjet = 1\n", "`package.budjet`: no such key"),
        (f"format = 2\n{_NAMES}[repos.a]\nsource = 'ext::sh -c x'\nbranch = 'b'\n", "`repos.a.source`"),
        (f"format = 2\n{_NAMES}[repos.a]\nsource = '--upload-pack=x'\nbranch = 'b'\n", "`repos.a.source`"),
        (f"format = 2\n{_NAMES}[repos.'../a']\nsource = 'x'\nbranch = 'b'\n", "a name has"),
        ("format = 2\nx = " + "[" * 5000, "nested deeper|not valid TOML"),
    ],
)
def test_a_bad_configuration_stops_reads_and_writes(project, config, message):
    put(project, {"orchestrator.toml": config})
    for use in (project.workspace.read, lambda: project.workspace.write(lambda draft: draft.put("a", "a"))):
        with pytest.raises(BadInput, match=message):
            use()
    assert commit_count(project) == 2


def test_a_configuration_saved_on_windows_reads_the_same(project):
    clean = project.workspace.read().config
    put(project, {"orchestrator.toml": "\ufeff" + stored(project, "orchestrator.toml").replace("\n", "\r\n")})
    assert project.workspace.read().config == clean


def test_init_takes_its_location_from_the_environment(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("ORCHESTRATOR_KB", "team")
    assert cli("init", "--json").json["location"] == str(tmp_path / "team")


def test_a_credential_is_not_taken_as_a_name(cli):
    token = "ghp_" + "a1" * 18
    refusal = cli("init", "kb", "--project", token, code=2).err
    assert "looks like a credential" in refusal and token not in refusal
