import json

from tests.helpers import commit


def test_the_teams_configuration_stays_beside_ours(provision, shop):
    commit(shop, {".opencode/opencode.json": "{}", ".opencode/opencode.jsonc": "{}"})
    assert provision(shop, hosts=["opencode"]).skipped == []
    assert json.loads((shop / "opencode.json").read_text())["instructions"] == [".opencode/orchestrator.md"]


def test_what_an_instruction_file_imports_stays_in_the_package(project, provision, shop):
    commit(shop, {"CLAUDE.md": "@docs/more.md\n", "docs/more.md": "Prefer guavas.\n"})
    project.rules.import_from("shop")
    provision(shop, hosts=["opencode"])
    assert "Prefer guavas." in (shop / ".opencode/orchestrator.md").read_text()
