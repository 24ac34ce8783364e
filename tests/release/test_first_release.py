"""The first release itself: what it wrote opens whole, and beside this release it does no harm."""

import json
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from orchestrator import Project
from tests.helpers import PROGRAM, ROOT, commit, commit_count, git, stored, write_files
from tests.release import surface, tour
from tests.server.conftest import serve, tokens  # noqa: F401

pytestmark = pytest.mark.slow("needs the first release")

INSTALLED = ROOT / ".first-release"
_OWN_TOUR = "import json; from tests.release.tour import Tour; print(json.dumps(Tour().take()))"


def old(line, code=0, cwd=None):
    """Its JSON."""
    return _run([INSTALLED / "bin/orchestrator", *shlex.split(line), "--json"], code, cwd=cwd, PYTHONPATH="")


def _run(command, code=0, cwd=None, **variables):
    done = subprocess.run(command, env=os.environ | variables, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(autouse=True)
def fleet(isolated, tmp_path, monkeypatch):
    """Both releases share the knowledge repository, the cache, the object store and the token file."""
    for name, value in tour.environment(tmp_path).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def written_by_old():
    """What it printed as it went through each of its commands."""
    return _run([INSTALLED / "bin/python", "-c", _OWN_TOUR], PYTHONPATH=str(INSTALLED / "source"))


@pytest.fixture
def written_by_new():
    tour.Tour().take()
    return Project.open()


def within(earlier, later):
    """`later` without the keys that `earlier` lacks."""
    if isinstance(earlier, dict):
        return {key: within(value, later[key]) for key, value in earlier.items()}
    if isinstance(earlier, list):
        return [within(*pair) for pair in zip(earlier, later, strict=True)]
    return later


def test_all_of_its_surface_is_still_promised():
    promised = (INSTALLED / "source/tests/release/surface.txt").read_text().splitlines()
    assert sorted(set(promised) - surface.released()) == []


def test_its_knowledge_opens_whole(written_by_old, cli):
    lines = [
        "repo list",
        "rule list",
        "demand list",
        "memory list --status all",
        "memory export",
        "token list",
    ]
    lines += ["demand show D-1", "demand show D-3", "memory list --demand D-3", "log"]
    for line in lines:
        earlier, later = old(line), cli(*line.split(), "--json")
        assert (within(earlier, later.json), later.err) == (earlier, ""), line
    assert cli("artifact", "get", "D-1/trace.txt", "--output", "-").out == "total=-5\n"
    assert cli("verify").err == ""

    memories = cli("memory", "list", "--json").json
    assert "shop/cart.py" in cli("package", "D-3").out
    cli("index", "update")
    cli("index", "check")
    assert cli("memory", "list", "--json").json == memories


def test_its_sandbox_is_collected_refreshed_and_closed(written_by_old, cli, monkeypatch):
    findings = "sandbox/.knowledge/shelf/demand/D-3/findings-2.md"
    write_files(".", {findings: "- Cards hold cents.\n"})
    assert "written by version 1.0.0" in cli("sandbox", "verify", "sandbox", code=1).out
    assert len(cli("sandbox", "collect", "sandbox", "--json").json["memories"]) == 1
    write_files(".", {findings: "- Cards hold cents.\n- Cards are single-use.\n"})

    cli("sandbox", "provision", "D-3", "sandbox", "--host", "claude", "--host", "codex", "--clone")
    cli("sandbox", "verify", "sandbox")
    monkeypatch.chdir("sandbox")
    cli("demand", "close")

    learned = {memory.text for memory in Project.open().memories.list(demand="D-3")}
    assert learned == {"Cards hold cents.", "Cards are single-use.", "Gift cards expire after a year."}


def test_its_tokens_keep_their_rights(written_by_old, serve):  # noqa: F811
    agent, revoked = (created["token"] for created in written_by_old["token create"])
    server = serve(tour.KNOWLEDGE)
    assert server.ask(agent, "status")["id"] == "D-3"
    server.error(404, agent, "status", demand="D-1")
    server.error(403, agent, "proposals")
    server.error(401, revoked, "demands")


def test_it_delivers_nothing_that_waits_for_review_and_no_rule_of_an_audience(written_by_new):
    assert old("verify")["problems"] == []
    assert len(old("token list")["tokens"]) == 2
    package = old("package D-3")["text"]
    assert "Keep functions short." in package
    for kept_back in ("Keep functions very short.", "Drain the queue.", "Read the tests first."):
        assert kept_back not in package
    assert [rule["path"] for rule in old("rule list")["rules"] if "review" in rule["path"]] == []
    assert "It holds receipts." not in json.dumps(old("memory search 'queue receipts' --limit 50"))


def test_its_writes_lose_nothing_new(written_by_new):
    project = written_by_new
    before, memories = project.workspace.read(), {one["id"]: one for one in project.memories.export()}
    active = [name for name, one in memories.items() if one["status"] == "active"]
    links = project.demands.show("D-3").links
    (order,) = (one.id for one in project.demands.list(status="open") if one.id.startswith("curate-"))

    for line in (
        f"memory confirm {' '.join(active)}",
        f"memory pin {' '.join(active)}",
        "memory gc",
        "rule import shop",
        "demand open D-3 --title 'Gift cards, again'",
        "demand close D-3",
        f"demand claim {order}",
        "memory archive second",
    ):
        old(line)

    after = project.workspace.read()
    for folder in ("audiences", "inherited", "proposed", "rules", "skills", "wiki", "index"):
        assert after.oid(folder) == before.oid(folder) is not None, folder
    now = {one["id"]: one for one in project.memories.export()}
    new_keys = ("kind", "repos", "audience", "helped", "wrong", "accepted_by", "curated_in")
    for name, memory in memories.items():
        assert [now[name].get(key) for key in new_keys] == [memory.get(key) for key in new_keys]
    assert project.demands.show("D-3").links == links != []
    assert "delivered" in stored(project, "demand/D-3/demand.json")
    assert old(f"demand close {order}")["memories"] == []
    assert not project.checks.verify().problems


@pytest.mark.parametrize("files", [{}, {"GEMINI.md": "Read @style.md first.\n", "style.md": "Use tabs.\n"}])
def test_its_import_leaves_rules_following_their_source(project, shop, monkeypatch, files):
    monkeypatch.setenv("ORCHESTRATOR_KB", project.location)
    commit(shop, files)
    project.rules.import_from("shop")
    commits = commit_count(project)
    old("rule import shop")
    assert commit_count(project) == commits
    commit(shop, {"GEMINI.md": "Use spaces.\n"})
    project.index.update()
    assert [rule.text for rule in project.rules.list()] == ["Use spaces."]


def test_what_it_cannot_do_stops_with_the_cause(written_by_new):
    commits = commit_count(written_by_new)
    merge = commit("shop.git", {"shop/tax.py": "RATE = 1\n"})
    for line in ("index update", f"demand close D-3 --findings findings.md --merged shop={merge}"):
        assert "Upgrade" in old(line, code=3)["error"]["message"]
    assert "audience" in old("token list --tokens audience-tokens.json", code=2)["error"]["message"]
    assert commit_count(written_by_new) == commits


def test_a_sandbox_that_it_provisioned_again_has_quiet_hooks(project, shop, cli, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_KB", project.location)
    project.memories.add("The relay drops empty subjects.", anchors=["shop:shop/mail.py"])
    for name in ("A-1", "A-2"):
        project.demands.open(name, title="Coupons")
    project.sandboxes.provision("A-1", shop, hosts=["claude"])
    old(f"sandbox provision A-2 {shop} --host claude")
    call = json.dumps({"cwd": str(shop), "tool_name": "Read", "tool_input": {"file_path": "shop/mail.py"}})
    monkeypatch.chdir(shop)
    for event in ("file", "stop"):
        ran = cli("sandbox", "hook", event, stdin=call)
        assert (ran.out, ran.err) == ("", "")
    project.sandboxes.provision("A-2", shop, hosts=["claude"])
    assert "empty subjects" in cli("sandbox", "hook", "file", stdin=call).out
    assert git(shop, "status", "--porcelain") == ""


def test_both_close_at_once_through_one_cache(git_server, monkeypatch):
    project = Project.init(git_server.create("kb"))
    monkeypatch.setenv("ORCHESTRATOR_KB", git_server.url("kb"))
    for n in range(12):
        project.demands.open(f"R-{n}", title="Race")
        Path(f"{n}.md").write_text(f"- Lesson number {n}.\n- Everyone learns this.\n")

    def close(n):
        line = f"demand close R-{n} --findings {n}.md"
        return old(line) if n % 2 else _run([*PROGRAM, *line.split(), "--json"], PYTHONPATH=str(ROOT))

    with ThreadPoolExecutor(12) as pool:
        assert {closed["status"] for closed in pool.map(close, range(12))} == {"closed"}
    counts = {memory.text: memory.count for memory in project.memories.list()}
    assert counts == {"Everyone learns this.": 12} | {f"Lesson number {n}.": 1 for n in range(12)}
