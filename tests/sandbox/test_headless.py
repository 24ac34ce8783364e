"""`sandbox run`, with a shell script in the place of the host."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from itertools import count
from types import SimpleNamespace

import pytest

from orchestrator import Project
from orchestrator.api.sandboxes import sandboxes
from orchestrator.api.sandboxes.stop_hook import StopHook
from orchestrator.hosts import host_registry
from orchestrator.sandbox import headless
from tests.api.orders.ordering import propose, verdict
from tests.helpers import PROGRAM, commit_count, write_files
from tests.sandbox.setting import contents, open_demand

RECORD = "echo '- Coupons never stack.' >.knowledge/shelf/demand/PROJ-1/findings.md"


@pytest.fixture
def box(refresh):
    return refresh(hosts=["claude"]).directory


@pytest.fixture(autouse=True)
def host(tmp_path, monkeypatch):
    """`host(script)` is what `claude` does. No real host can be found."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("git", "sed", "mv", "sleep"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))

    def write(script):
        write_files(folder, {"claude": f"#!/bin/sh\n{script}\n"})
        (folder / "claude").chmod(0o755)

    return write


def recorded(project):
    return [memory.text for memory in project.memories.list(demand="PROJ-1")]


@pytest.mark.parametrize(("ending", "code"), [("true", 0), ("exit 7", 7), ("kill -KILL $$", 137)])
def test_it_collects_however_the_host_ends(project, box, host, cli, ending, code):
    host(f"{RECORD}; printf '%s\\n' \"$@\" >arguments; {ending}")

    done = cli("sandbox", "run", box, "--prompt=-a $b", "--json", "--", "--model", "m", code=code).json

    assert done["exit_code"] == code
    assert (box / "arguments").read_text().splitlines() == done["command"][1:]
    assert done["command"][-4:] == ["--model", "m", "--", "-a $b"]
    assert recorded(project) == ["Coupons never stack."]


def test_a_signal_goes_to_the_host_and_what_it_then_writes_is_collected(project, box, host):
    # A child that the signal came too early for would hold the pipes open.
    host(f'trap "{RECORD}; exit 9" TERM; (echo up; exec sleep 100) & wait')
    runner = subprocess.Popen([*PROGRAM, "sandbox", "run", box, "--json"], stdout=-1, stderr=-1)
    assert runner.stderr.readline() == b"up\n"
    runner.send_signal(signal.SIGTERM)
    assert json.loads(runner.communicate()[0])["exit_code"] == runner.returncode == 9
    assert recorded(project) == ["Coupons never stack."]


def test_a_host_that_ignores_the_signal_is_killed(project, box, host, cli, monkeypatch):
    monkeypatch.setattr(headless, "_GRACE_SECONDS", 0)
    host(f"trap '' TERM; {RECORD}; kill -TERM {os.getpid()}; sleep 100")
    cli("sandbox", "run", box, code=137)
    assert recorded(project) == ["Coupons never stack."]


def test_an_edit_of_the_lock_redirects_nothing(project, box, host, cli, tmp_path, monkeypatch):
    other = Project.init(tmp_path / "other.git", account="acme", project="shop", bare=True)
    open_demand(other, "PROJ-2")
    commits = commit_count(other)
    monkeypatch.delenv("ORCHESTRATOR_KB")
    host(f"{RECORD}; sed -i 's/kb.git/other.git/; s/PROJ-1/PROJ-2/' .knowledge/lock.json")
    cli("sandbox", "run", box)
    assert (recorded(project), commit_count(other)) == (["Coupons never stack."], commits)


@pytest.mark.parametrize(("exits", "code"), [(0, 4), (7, 7)])
def test_what_cannot_be_sent_stays(project, box, host, cli, exits, code):
    host(f"{RECORD}; mv {project.location} away.git; exit {exits}")
    assert "Nothing was sent" in cli("sandbox", "run", box, code=code).err
    (box / "away.git").rename(project.location)
    cli("sandbox", "collect", box)
    assert recorded(project) == ["Coupons never stack."]


def test_a_dry_run_starts_nothing_and_no_flag_turns_a_guard_off(refresh, cli):
    root = refresh(hosts=host_registry.NAMES, mcp=True).directory
    before = contents(root)
    for name in host_registry.NAMES:
        printed = cli("sandbox", "run", root, "--host", name, "--dry-run").out
        assert "Resolve the demand PROJ-1" in shlex.split(printed)[-1]
        for guard in ("danger", "bypass", "yolo", "allow-all", "--auto", "--force", "-mode", "approv"):
            assert guard not in printed
    assert contents(root) == before
    assert "Choose one with --host" in cli("sandbox", "run", root, code=2).err


def test_what_cannot_work_is_refused_and_a_missing_package_is_pointed_to(box, cli):
    assert "`claude` is not on PATH" in cli("sandbox", "run", box, code=2).err
    assert "git worktree add" in cli("sandbox", "run", box, "--", "--worktree=x", code=2).err
    assert "prompt is empty" in cli("sandbox", "run", box, "--prompt= ", code=2).err
    printed = cli("sandbox", "run", box, "--host=codex", "--dry-run", "--", "-s", "read-only").out
    assert "read all of `.knowledge/CONTEXT.md`" in printed
    assert "--skip-git-repo-check" in printed
    assert "workspace-write" not in printed


@pytest.fixture
def curating(project, tmp_path):
    """An order's id, its sandbox, and a line of shell that writes a result with this action."""
    (item,) = propose(project, "Cards expire.")
    order = project.curation.open().id
    root = project.sandboxes.provision(order, tmp_path / "curator", hosts=["claude"]).directory

    def result(action, demand=order):
        text = json.dumps({"verdicts": [verdict(item, action)]})
        return f"echo '{text}' >.knowledge/shelf/demand/{demand}/result.json"

    return order, root, result


def test_a_run_applies_the_result_of_its_own_order_and_no_other(project, curating, host, cli):
    order, root, result = curating
    other = project.curation.open(ask="Tidy up").id
    project.sandboxes.provision(order, root, hosts=["claude"])
    redirect = f"sed -i s/{order}/{other}/ .knowledge/lock.json"
    host(f"echo {{}} >.knowledge/shelf/demand/{other}/result.json; {redirect}; {result('accept')}")
    done = cli("sandbox", "run", root, "--json").json
    assert f"curation order {order}" in done["command"][-1] and done["order"]["id"] == order
    assert {one.id: one.status for one in project.demands.list()} == {order: "closed", other: "open"}


def test_a_run_fails_while_its_result_is_missing_refused_or_a_link(project, curating, host, cli, tmp_path):
    order, root, result = curating
    (tmp_path / "outside.json").write_text("{}")
    file = root / f".knowledge/shelf/demand/{order}/result.json"
    file.symlink_to(tmp_path / "outside.json")
    host("true")
    assert "There is no result" in cli("sandbox", "run", root, code=2).err
    file.unlink()
    host(result("reword"))
    assert "needs the new words" in cli("sandbox", "run", root, code=3).err
    assert project.demands.show(order).status == "open"


def test_the_stop_hook_tells_a_curator_what_to_mend_and_applies_nothing(project, curating):
    order, root, result = curating
    told = []
    for line in ("true", result("reword"), result("accept")):
        subprocess.run(["/bin/sh", "-c", line], cwd=root, check=True)
        told.append(StopHook(project.workspace).answer(root, "claude"))
    assert ["There is no result" in told[0], "needs the new words" in told[1], told[2]] == [True, True, ""]
    assert project.demands.show(order).status == "open"


def test_the_time_of_a_host_that_reports_nothing_is_recorded(project, box, host, monkeypatch):
    host("true")
    monkeypatch.setattr(sandboxes, "time", SimpleNamespace(monotonic=count(step=60).__next__))
    for _ in range(2):
        project.sandboxes.run(box)
    project.sandboxes.collect(box)
    work = project.curation.digest().evidence.work
    assert (work.seconds, work.measured) == (120, 0)
