from orchestrator import Project


def test_use_cases_see_their_writes_and_the_repository_gains_no_byte(project, tmp_path):
    project.rules.add("old", "Keep it.")
    project.rules.add("gone/rule", "Drop it.")
    files = sorted((tmp_path / "kb.git").rglob("*"))
    tried = Project(project.workspace.rehearsal())

    tried.rules.add("deep/new", "Round once.")
    tried.rules.remove("gone/rule")
    tried.demands.open("D-1", title="Totals are wrong")

    assert [rule.path for rule in tried.rules.list()] == ["rules/deep/new.md", "rules/old.md"]
    assert "Round once." in tried.packages.build("D-1").text
    assert sorted((tmp_path / "kb.git").rglob("*")) == files
    assert project.demands.list() == []
