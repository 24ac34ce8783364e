"""Each earlier release itself: what it wrote opens whole, and it stops at what this one writes."""

import json
import os
import shlex
import shutil
import subprocess
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import pytest

from orchestrator import Project
from tests.helpers import ROOT, commit_count, git, stored, write_files
from tests.release import surface, tour
from tests.server.conftest import serve, tokens  # noqa: F401

pytestmark = [pytest.mark.slow("needs the old releases"), pytest.mark.xdist_group("old-releases")]

_OWN_TOUR = "import json; from tests.release.tour import Tour; print(json.dumps(Tour().take()))"


@dataclass
class Release:
    version: str

    @property
    def folder(self):
        return ROOT / ".old-releases" / self.version

    def __call__(self, line, code=0):
        """The JSON of one of its commands."""
        return _run([self.folder / "bin/orchestrator", *shlex.split(line), "--json"], code, PYTHONPATH="")


@pytest.fixture(params=["1.0", "1.1"])
def old(request):
    return Release(request.param)


def _run(command, code=0, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(autouse=True)
def fleet(isolated, tmp_path, monkeypatch):
    """Both releases share the knowledge repository, the cache, the object store and the token file.

    What they write holds its own path, so it is the same for every test.
    """
    folder = tmp_path.with_name("fleet")
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name, value in tour.environment(folder).items():
        monkeypatch.setenv(name, value)
    # A release is installed uncompiled, since it imports little of what it depends on.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def written_by_old(old, fleet):
    """What it printed as it went through each of its commands."""
    saved = fleet.with_name(f"written-by-{old.version}")
    if saved.exists():
        shutil.copytree(saved / "fleet", fleet, symlinks=True, dirs_exist_ok=True)
    else:
        printed = _run([old.folder / "bin/python", "-c", _OWN_TOUR], PYTHONPATH=str(old.folder / "source"))
        shutil.copytree(fleet, saved / "fleet", symlinks=True)
        (saved / "printed.json").write_text(json.dumps(printed))
    return json.loads((saved / "printed.json").read_text())


def within(earlier, later):
    """`later` without the keys that `earlier` lacks."""
    if isinstance(earlier, dict):
        return {key: within(value, later[key]) for key, value in earlier.items()}
    if isinstance(earlier, list):
        return [within(*pair) for pair in zip(earlier, later, strict=True)]
    return later


def test_all_of_its_surface_is_still_promised(old):
    promised = (old.folder / "source/tests/release/surface.txt").read_text().splitlines()
    assert sorted(set(promised) - surface.released()) == []


def test_its_knowledge_opens_whole(old, written_by_old, cli):
    lines = [
        "repo list",
        "rule list",
        "demand list",
        "memory list --status all",
        "memory export",
        "token list",
    ]
    lines += ["demand show D-1", "demand show D-3", "memory list --demand D-3"]
    for line in lines:
        earlier = json.loads(json.dumps(old(line)).replace("audiences/", "rules/"))
        later = cli(*line.split(), "--json")
        for answer in (earlier, later.json) if line == "rule list" else ():
            answer["rules"].sort(key=lambda rule: rule["path"])
        assert (within(earlier, later.json), later.err) == (earlier, ""), line
    assert cli("log", "--json").json["commits"][0]["commit"] == old("log")["commits"][0]["commit"]
    assert cli("artifact", "get", "D-1/trace.txt", "--output", "-").out == "total=-5\n"
    assert cli("verify").err == ""

    memories = cli("memory", "list", "--json").json
    assert "shop/cart.py" in cli("package", "D-3").out
    cli("rule", "add", "new", "Be brief.")
    cli("index", "update")
    cli("index", "check")
    assert cli("memory", "list", "--json").json == memories
    assert {rule["status"] for rule in cli("rule", "import", "shop", "--json").json["rules"]} == {"unchanged"}
    assert cli("log", "--diff", "--limit", "200").err == cli("verify").err == ""


def test_it_stops_at_format_2_and_says_to_upgrade(old, written_by_old):
    project = Project.open()
    project.rules.add("new", "Be brief.")
    commits = commit_count(project)
    for line in (
        "package D-3",
        "rule list",
        "memory add 'Cards expire.'",
        "demand close D-3",
        "index update",
    ):
        assert "up to format 1. Upgrade" in old(line, code=2)["error"]["message"], line
    assert commit_count(project) == commits


def test_its_sandbox_is_collected_refreshed_and_closed(old, written_by_old, cli, monkeypatch):
    findings = "sandbox/.knowledge/shelf/demand/D-3/findings-2.md"
    write_files(".", {findings: "- Cards hold cents.\n"})
    cli("sandbox", "collect", "sandbox")
    assert "Cards hold cents." in [memory.text for memory in Project.open().memories.list(demand="D-3")]
    call = {
        "cwd": str(Path("sandbox").resolve()),
        "tool_name": "Read",
        "tool_input": {"file_path": "shop/shop/cart.py"},
    }
    with chdir("sandbox"):
        for event in ("start", "file", "stop"):
            assert cli("sandbox", "hook", event, stdin=json.dumps(call)).err == ""
    write_files(".", {findings: "- Cards hold cents.\n- Cards are single-use.\n"})

    cli("sandbox", "provision", "D-3", "sandbox", "--host", "claude", "--host", "codex", "--clone")
    cli("sandbox", "verify", "sandbox")
    monkeypatch.chdir("sandbox")
    cli("demand", "close")

    learned = {memory.text for memory in Project.open().memories.list(demand="D-3")}
    assert learned == {"Cards hold cents.", "Cards are single-use.", "Gift cards expire after a year."}


def test_its_tokens_keep_their_rights(written_by_old, serve):  # noqa: F811
    agent, revoked, *_ = (created["token"] for created in written_by_old["token create"])
    server = serve(tour.KNOWLEDGE)
    assert server.ask(agent, "status")["id"] == "D-3"
    server.error(404, agent, "status", demand="D-1")
    server.error(403, agent, "proposals")
    server.error(401, revoked, "demands")


@pytest.mark.parametrize("old", ["1.1"], indirect=True)
def test_its_audiences_orders_and_undo_carry_over(old, written_by_old, cli):
    old("sandbox provision D-3 critic --host claude --audience reviewer")
    old("memory add 'Refunds are made in cents.' --kind howto")
    order = old("curate open --ask 'Shorten the how-to on refunds in cents'")["id"]
    project = Project.open()
    items = json.loads(stored(project, f"demand/{order}/order.json"))["items"]
    howto = next(item["ref"] for item in items if "made in cents" in item["text"])

    cli("sandbox", "collect", "critic")
    assert "rules/review.md" in json.loads(stored(project, "demand/D-3/demand.json"))["delivered"]
    cli("sandbox", "provision", "D-3", "critic", "--host", "claude", "--audience", "reviewer")
    assert git("critic/.knowledge/shelf", "status", "--porcelain") == ""

    verdict = {"ref": howto, "action": "reword", "text": "Refund in cents.", "reason": "Shorter."}
    rule = {"name": "review", "text": "Tests first.", "reason": "Shorter."}
    project.curation.apply(order, json.dumps({"verdicts": [verdict], "rules": [rule]}))
    project.memories.accept(*(item.id for item in project.curation.review() if item.diff))
    assert "Refund in cents." in [memory.text for memory in project.memories.list(kind="howto")]
    assert (project.rules.get("review").text, project.rules.get("review").audience) == (
        "Tests first.",
        ("reviewer",),
    )

    applied = git("knowledge.git", "log", "-1", "--format=%H", "--diff-filter=A", "--", "wiki/queue.md")
    assert project.records.undo(applied) >= 2
    assert stored(project, "wiki/queue.md") is None
