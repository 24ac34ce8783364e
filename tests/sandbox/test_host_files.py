import json
import tomllib

import pytest

from orchestrator.text import frontmatter
from tests.helpers import commit, configure, git, put, write_files
from tests.sandbox.setting import contents, lock_of, status

FILES = {
    "claude": ".claude/rules/orchestrator.md",
    "codex": "AGENTS.override.md",
    "cursor": ".cursor/rules/orchestrator.mdc",
    "copilot": ".github/instructions/orchestrator.instructions.md",
}


def test_each_host_gets_the_package_where_it_always_loads(provision):
    done = provision(hosts=list(FILES))
    package = done.context.read_text()

    parsed = {
        host: frontmatter.parse((done.directory / path).read_text(), path) for host, path in FILES.items()
    }
    assert all(body.startswith(package) for _, body in parsed.values())
    assert parsed["claude"][0] == {}
    assert parsed["cursor"][0]["alwaysApply"] == "true"
    assert parsed["copilot"][0] == {"applyTo": "**"}
    assert set(FILES.values()) < set(lock_of(done.directory)["written"])


def test_the_configuration_gives_the_default_hosts(project, provision):
    configure(project, "package", hosts=["cursor"])
    assert [file.path for file in provision().hosts] == [FILES["cursor"]]
    assert [file.path for file in provision(hosts=["claude"]).hosts] == [FILES["claude"]]


def test_a_rule_that_the_host_loads_from_the_checkout_is_not_repeated(project, provision, shop, tmp_path):
    commit(
        shop,
        {
            "AGENTS.md": "Prefer apples.\n",
            "CLAUDE.md": "Prefer cherries.\n",
            ".cursor/rules/fruit.mdc": "---\nalwaysApply: true\n---\nPrefer currants.\n",
            ".github/copilot-instructions.md": "Prefer coconuts.\n",
        },
    )
    project.rules.import_from("shop")
    fruit = {"apples", "cherries", "currants", "coconuts"}

    def left_out(path):
        return {word for word in fruit if word not in path.read_text()}

    assert left_out(provision(shop, hosts=list(FILES)).context) == set()
    assert left_out(shop / FILES["claude"]) == {"cherries"}
    assert left_out(shop / FILES["cursor"]) == {"apples", "currants"}
    assert left_out(shop / FILES["copilot"]) == {"apples", "coconuts"}
    assert [(shop / FILES["codex"]).read_text().count(word) for word in fruit] == [1, 1, 1, 1]

    # Above a clone, and in a checkout that lacks the file, the host has not loaded it.
    beside = provision(tmp_path / "beside", hosts=["claude"], clone=True).directory
    assert left_out(beside / FILES["claude"]) == set()
    (shop / "CLAUDE.md").unlink()
    provision(shop, hosts=["claude"])
    assert left_out(shop / FILES["claude"]) == set()


def test_a_host_that_is_no_longer_chosen_loses_its_files(provision, shop):
    commit(shop, {".github/workflows/ci.yml": "on: push\n"})
    before = sorted(shop.iterdir())
    provision(shop, hosts=list(FILES), mcp=True)
    provision(shop, hosts=[])

    assert sorted(shop.iterdir()) == sorted([*before, shop / ".knowledge"])
    write_files(shop, {".mcp.json": "{}"})
    assert status(shop) == "?? .mcp.json"


@pytest.mark.parametrize("tracked", [False, True])
def test_other_peoples_files_are_left_alone(provision, shop, caplog, tracked):
    theirs = {"AGENTS.override.md": b"Mine.\n", ".mcp.json": b'{"mcpServers": {}}', ".cursor": b"A file."}
    commit(shop, theirs) if tracked else write_files(shop, theirs)
    before = status(shop)

    done = provision(shop, hosts=["claude", "codex", "cursor"], mcp=True)
    provision(shop, hosts=[])

    assert theirs.items() < contents(shop).items()
    assert status(shop) == before
    assert [s.path for s in done.skipped] == [
        ".mcp.json",
        FILES["codex"],
        FILES["cursor"],
        ".cursor/mcp.json",
    ]
    assert "Run `claude mcp add orchestrator -- " in caplog.text
    assert "Tell the agent to read .knowledge/CONTEXT.md" in caplog.text


def test_a_generated_file_that_was_committed_is_left_alone(provision, shop):
    provision(shop, hosts=["codex"])
    git(shop, "add", "--force", FILES["codex"])
    commit(shop, {})
    assert "is tracked by Git" in provision(shop, hosts=["codex"], budget=900).skipped[0].reason
    provision(shop, hosts=[])
    assert status(shop) == ""


def test_an_edit_of_a_generated_file_is_kept(project, provision, caplog):
    root = provision(hosts=["codex", "claude"], mcp=True).directory
    edited = (root / FILES["codex"]).read_text() + "My note.\n"
    servers = json.loads((root / ".mcp.json").read_text())
    servers["mcpServers"]["mine"] = {"command": "mine"}
    write_files(root, {FILES["codex"]: edited, ".mcp.json": json.dumps(servers)})
    put(project, {"rules/new.md": "A new rule.\n"})

    provision(hosts=["codex"])

    assert "A new rule." in (root / FILES["codex"]).read_text()
    assert [path.read_text() for path in root.glob(".knowledge/edited-*")] == [edited]
    assert "had been edited" in caplog.text
    assert json.loads((root / ".mcp.json").read_text()) == servers


def test_nothing_is_written_through_a_link_that_leaves_the_folder(provision, shop, tmp_path):
    write_files(tmp_path, {"outside/file": "Theirs."})
    for name in (".claude", ".cursor"):
        (shop / name).symlink_to(tmp_path / "outside")
    (shop / ".github").symlink_to(tmp_path / "nowhere")
    (shop / ".vscode").symlink_to(".git")
    (shop / "AGENTS.override.md").symlink_to(tmp_path / "outside/file")
    commit(shop, {"AGENTS.md": "Be brief.\n"})

    done = provision(shop, hosts=list(FILES), mcp=True)

    assert contents(tmp_path / "outside") == {"file": b"Theirs."}
    assert not (tmp_path / "nowhere").exists()
    assert {file.path for file in done.hosts} == {"CLAUDE.local.md", ".mcp.json", ".codex/config.toml"}
    assert (shop / "CLAUDE.local.md").read_text().startswith("@AGENTS.md\n")
    assert status(shop) == ""


def test_a_link_within_the_folder_is_followed(provision, shop):
    (shop / ".claude").symlink_to(".agents")
    commit(shop, {".agents/README.md": "Shared."})
    provision(shop, hosts=["claude"])
    assert (shop / ".agents/rules/orchestrator.md").is_file()
    assert status(shop) == ""


@pytest.mark.parametrize("on_path", [True, False])
def test_the_server_is_registered_in_each_hosts_format(provision, monkeypatch, on_path):
    monkeypatch.setattr("shutil.which", lambda name: "/bin/orchestrator" if on_path else None)
    root = provision(hosts=list(FILES), mcp=True).directory

    servers = [
        json.loads((root / ".mcp.json").read_text())["mcpServers"],
        json.loads((root / ".cursor/mcp.json").read_text())["mcpServers"],
        json.loads((root / ".vscode/mcp.json").read_text())["servers"],
        tomllib.loads((root / ".codex/config.toml").read_text())["mcp_servers"],
    ]
    for server in servers:
        command = [server["orchestrator"]["command"], *server["orchestrator"]["args"]]
        assert command[-2:] == ["orchestrator", "serve"]
        assert (len(command) == 2) == on_path
