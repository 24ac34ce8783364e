import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator import Project
from orchestrator.base.errors import BadInput, Conflict, NotFound, OverBudget, Unavailable
from orchestrator.cli import main
from orchestrator.sandbox.lock import read_lock
from tests.helpers import commit, git, put, write_files
from tests.sandbox.setting import contents, lock_of, open_demand, status, tip

HOSTS = ["claude", "codex", "cursor", "copilot"]


def test_a_new_folder_gets_the_package_the_manifest_the_lock_and_the_shelf(project, provision, tmp_path):
    project.index.update()
    root = provision(tmp_path / "caixa de areia" / "沙箱").directory

    assert [path.name for path in root.iterdir()] == [".knowledge"]
    context = (root / ".knowledge/CONTEXT.md").read_bytes()
    assert context.decode() == project.packages.build("PROJ-1").text
    assert "PROJ-1" in (root / ".knowledge/MANIFEST.md").read_text()
    lock = lock_of(root)
    assert (lock["location"], lock["demand"], lock["commit"]) == (project.location, "PROJ-1", tip(project))
    assert lock["sha256"] == hashlib.sha256(context).hexdigest()
    assert "shop:shop/cart.py" in lock["selected"]["files"]


def test_two_sandboxes_have_the_same_bytes(provision, tmp_path, fixed_clock):
    one = provision(tmp_path / "one", hosts=HOSTS, mcp=True).directory
    fixed_clock(days=40)
    other = provision(tmp_path / "other", hosts=HOSTS[::-1], mcp=True).directory
    assert contents(one) == contents(other)


def test_repeating_leaves_the_same_folder_in_place(provision):
    folder = provision().directory / ".knowledge"
    before = folder.stat().st_ino, contents(folder)
    provision(demand="proj-1")
    assert (folder.stat().st_ino, contents(folder)) == before


@pytest.mark.parametrize("place", ["top", "subfolder", "new subfolder", "worktree"])
def test_a_checkout_stays_clean(provision, shop, tmp_path, place):
    commit(shop, {".gitignore": "*.pyc\n", "AGENTS.md": "Be brief.\n"})
    (shop / ".git/info/exclude").write_text("mine.txt")
    top = shop
    if place == "worktree":
        top = tmp_path / "linked"
        git(shop, "worktree", "add", "-q", top)
    root = top / {"subfolder": "shop", "new subfolder": "out [1]/é *"}.get(place, "")
    (top / "mine.txt").write_text("Mine.")

    done = provision(root, hosts=HOSTS, mcp=True)

    assert (len(done.hosts), done.skipped) == (9, [])
    assert status(top) == status(shop) == ""
    assert done.checkouts == ({} if place == "new subfolder" else {"shop": top})


def test_worktrees_keep_each_others_files_hidden(provision, shop, tmp_path):
    git(shop, "worktree", "add", "-q", tmp_path / "linked")
    provision(tmp_path / "linked", hosts=["codex"])
    provision(shop, hosts=["codex"])
    provision(shop, hosts=[])
    assert status(tmp_path / "linked") == ""


def test_a_gitignore_that_brings_files_back_is_overruled(provision, shop):
    commit(shop, {".gitignore": "!.claude/rules/**\n!*.json\n"})
    for _ in range(2):
        provision(shop, hosts=["claude"])
        assert status(shop) == ""
    provision(shop, hosts=[])
    assert not (shop / ".claude").exists()


def test_a_file_that_cannot_be_hidden_is_named(provision, shop, caplog):
    commit(shop, {".gitignore": "!*.md\n"})
    provision(shop, hosts=["codex"])
    assert "makes `git status` show AGENTS.override.md" in caplog.text


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"demand": "NOPE-1"}, NotFound, "no demand 'NOPE-1'"),
        ({"demand": "../x"}, BadInput, "not a demand id"),
        ({"hosts": ["vim"]}, BadInput, "no host 'vim'. Choose from claude"),
        ({"mcp": True}, BadInput, "--mcp needs a host"),
        ({"budget": 0}, BadInput, "The budget is 0"),
        ({"budget": 4000.5}, BadInput, "`budget`: input should be a whole number"),
        ({"budget": 20}, OverBudget, "budget"),
    ],
)
def test_a_refusal_leaves_nothing(provision, tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        provision(**options)
    assert not (tmp_path / "box").exists()


def test_options_are_stored_so_that_the_lock_can_be_read(provision, tmp_path):
    provision(budget=8000 / 2, clone=None, hooks=None)
    options = read_lock(tmp_path / "box").options
    assert (str(options.budget), options.clone, options.hooks) == ("4000", False, False)


def test_what_is_not_a_place_for_a_sandbox_is_refused(project, refresh, shelf, tmp_path):
    write_files(tmp_path, {"file": "x", "notes/.knowledge/CONTEXT.md": "Mine.", "outside/keep": ""})
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/.knowledge").symlink_to(tmp_path / "outside")
    for folder, message in {
        tmp_path / "file": "is a file",
        shelf: "holds knowledge, not code",
        shelf / "demand": "holds knowledge, not code",
        tmp_path / "notes": "provisioning did not write",
        tmp_path / "linked": "must be a plain folder",
    }.items():
        with pytest.raises((BadInput, Conflict), match=message):
            project.sandboxes.provision("PROJ-1", folder)
    assert contents(tmp_path / "outside") == {"keep": b""}
    assert contents(tmp_path / "notes") == {".knowledge/CONTEXT.md": b"Mine."}


def test_a_tracked_knowledge_folder_is_refused(provision, shop):
    commit(shop, {".knowledge/notes.md": "Ours."})
    with pytest.raises(Conflict, match="is tracked by Git"):
        provision(shop)


def test_another_projects_sandbox_is_refused(shelf, tmp_path):
    other = Project.init(tmp_path / "other.git", account="rival", project="app", bare=True)
    open_demand(other, "PROJ-1")
    with pytest.raises(Conflict, match="is a sandbox of acme/shop"):
        other.sandboxes.provision("PROJ-1", tmp_path / "box")


def test_a_damaged_lock_is_repaired_and_the_work_kept(project, refresh, shelf):
    write_files(
        shelf, {"../lock.json": "{", "../notes.md": "Mine.", "demand/PROJ-1/findings.md": "- A trap."}
    )
    put(project, {"rules/new.md": "New."})
    assert lock_of(refresh().directory)["commit"] == tip(project)
    assert (shelf / "../notes.md").read_text() == "Mine."
    assert (shelf / "demand/PROJ-1/findings.md").read_text() == "- A trap."


def test_another_demand_keeps_the_findings_of_the_first(project, refresh, shelf, caplog, cli, monkeypatch):
    write_files(shelf, {"demand/PROJ-1/findings.md": "- Coupons are stored in cents."})
    open_demand(project, "PROJ-2")
    root = refresh("PROJ-2").directory
    assert "`orchestrator demand close PROJ-1`" in caplog.text

    monkeypatch.chdir(root)
    assert len(cli("demand", "close", "PROJ-1", "--json").json["memories"]) == 1


def test_simultaneous_runs_take_turns(project, tmp_path):
    open_demand(project, "PROJ-1")

    def run(budget):
        return Project.open(project.location).sandboxes.provision("PROJ-1", tmp_path / "box", budget=budget)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, [3000, 4000, 5000]))
    assert project.sandboxes.verify(tmp_path / "box").matches


def test_a_stale_cache_is_used_only_when_asked_for(git_server, tmp_path, cli, monkeypatch):
    url = git_server.create("kb")
    project = Project.init(url)
    open_demand(project, "PROJ-1")
    root = project.sandboxes.provision("PROJ-1", tmp_path / "box").directory
    git_server.fault = "down"

    monkeypatch.chdir(root)
    with pytest.raises(Unavailable, match="is unavailable"):
        Project.open().sandboxes.provision("PROJ-1", root)
    ran = cli("sandbox", "provision", "PROJ-1", tmp_path / "new", "--kb", url, "--allow-stale", "--json")
    assert "cached commit" in ran.err
    assert ran.json["sha256"] == lock_of(root)["sha256"]


def test_a_cache_that_lacks_what_only_the_shelf_needs_is_rebuilt(git_server, tmp_path):
    project = Project.init(git_server.create("kb"))
    packs = project.workspace.store.branch.objects.git_dir / "objects/pack"
    earlier = set(packs.iterdir())
    put(project, {"old.md": "Old."})
    holding_it = set(packs.iterdir()) - earlier
    open_demand(project, "PROJ-1")
    assert holding_it
    for file in holding_it:
        file.unlink()

    root = project.sandboxes.provision("PROJ-1", tmp_path / "box").directory
    assert (root / ".knowledge/shelf/old.md").read_text() == "Old."


def test_a_deleted_knowledge_folder_is_made_again(provision, shop):
    provision(shop, hosts=["codex", "claude"], mcp=True)
    shutil.rmtree(shop / ".knowledge")
    assert provision(shop, hosts=["codex"]).skipped == []
    assert not (shop / ".mcp.json").exists()


def test_a_shell_completes_hosts_and_folders(monkeypatch, capsys):
    monkeypatch.setenv("_ORCHESTRATOR_COMPLETE", "bash_complete")
    for typed, offered in {"--host co": "plain,codex\nplain,copilot\n", "PROJ-1 b": "file,b\n"}.items():
        monkeypatch.setenv("COMP_WORDS", f"orchestrator sandbox provision {typed}")
        monkeypatch.setenv("COMP_CWORD", "4")
        with pytest.raises(SystemExit):
            main([])
        assert capsys.readouterr().out == offered


def test_the_command_says_what_it_wrote(cli, demand, shop):
    out = cli("sandbox", "provision", demand, shop, "--host", "claude", "--budget", "3000").out
    assert f"Provisioned PROJ-1 in {shop}" in out
    assert "of 3,000 tokens" in out
    assert "claude   .claude/rules/orchestrator.md" in out


def test_a_skipped_step_gets_advice(project, provision, tmp_path):
    advice = " ".join(provision().advice)
    assert "shop has no index yet" in advice and "--clone" in advice
    project.index.update()
    assert provision(clone=True).advice == []


def test_a_closed_demand_and_a_host_that_was_left_out_are_named(project, provision, caplog):
    provision(hosts=["claude", "codex"])
    assert caplog.text == ""
    project.demands.close("PROJ-1")
    provision(hosts=["codex"])
    assert "PROJ-1 is closed" in caplog.text and "files for claude were removed" in caplog.text
