from dataclasses import replace

from orchestrator import Project
from tests.helpers import commit_count

TOKEN = "ghp_" + "a1B2" * 9


def test_a_private_memory_stays_with_its_writer(project, shop, cli, tmp_path, monkeypatch):
    project.demands.open("S-1", title="Show the plan")
    before = commit_count(project)
    added = cli("memory", "add", f"Show me the plan first. {TOKEN}", "--private", "--json").json

    assert commit_count(project) == before
    assert not any(TOKEN in path.read_text() for path in (tmp_path / "home").rglob("*.md"))
    assert "private" in cli("memory", "list").out
    [hit] = project.memories.search("plan").hits
    assert project.records.show(hit.ref).records[0].text == hit.text
    assert "plan first" not in cli("memory", "export").out + project.packages.build("S-1").text
    served = Project(replace(project.workspace, is_local=False))
    assert (served.memories.search("plan").hits, served.memories.list()) == ((), [])

    for command in (["pin", added["id"]], ["rate", added["id"], "wrong"], ["accept", added["id"]]):
        assert "is private" in cli("memory", *command, code=2).err
    cli("memory", "forget", added["id"])
    assert project.memories.list() == []
    cli("memory", "restore", added["id"])
    cli("memory", "edit", added["id"], "Show me the diff first.")
    assert [one.text for one in project.memories.list()] == ["Show me the diff first."]
    assert commit_count(project) == before
    monkeypatch.setenv("HOME", str(tmp_path / "other"))
    assert project.memories.list() == []
