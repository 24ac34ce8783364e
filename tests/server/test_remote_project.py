"""The agent's commands, with ORCHESTRATOR_URL and ORCHESTRATOR_TOKEN and no Git credential."""

import json
import shutil

import pytest

from orchestrator import Project
from tests.helpers import SHOP, commit, commit_count, git, put, write_files
from tests.hosts.conversations import Conversation
from tests.server.serving import LESSON, SPEC

FINDINGS = ".knowledge/shelf/demand/D-1/findings.md"


@pytest.fixture
def sandbox(project, memory, tmp_path, server, issue, monkeypatch, cli):
    """The current folder. Its lock names a knowledge repository that is not there."""
    root = tmp_path / "sandbox"
    project.sandboxes.provision("D-1", root)
    lock = root / ".knowledge/lock.json"
    lock.write_text(lock.read_text().replace(project.location, str(tmp_path / "absent.git")))
    monkeypatch.setenv("ORCHESTRATOR_KB", str(tmp_path / "absent.git"))
    monkeypatch.setenv("ORCHESTRATOR_URL", server.url)
    monkeypatch.setenv("ORCHESTRATOR_TOKEN", issue(name="agent", demand="D-1"))
    monkeypatch.chdir(root)
    return root


def test_each_command_prints_what_it_prints_with_git(
    fixed_clock, project, memory, tmp_path, serve, issue, cli, monkeypatch
):
    copy = Project.open(shutil.copytree(project.location, tmp_path / "copy.git"))
    monkeypatch.setenv("ORCHESTRATOR_URL", serve(copy.location).url)
    monkeypatch.setenv("ORCHESTRATOR_TOKEN", issue(of=copy, name="tester"))
    reads = (
        ["package", "D-1", "--budget", "3000"],
        ["package", "D-1", "--format", "anthropic"],
        ["locate", "Cart total ignores coupons", "--repo", "shop", "--limit", "2"],
        ["impact", "shop/coupons.py", "--repo", "shop"],
        ["outline", "shop/cart.py#Cart"],
        ["show", memory, "shop:shop/cart.py"],
        ["memory", "search", "coupons", "--file", "shop/cart.py", "--repo", "shop"],
        ["demand", "show", "D-1"],
        ["demand", "progress", "D-1"],
        ["demand", "list", "--status", "open"],
    )
    writes = (
        ["memory", "add", "Run one test with `pytest -k`.", "--demand=D-1", "--kind=howto", "--repo=shop"],
        ["memory", "add", "Prices are «net».", "--demand=D-1", "--anchor=shop:shop/cart.py#Cart.total"],
        ["memory", "rate", memory, "wrong", "--demand", "D-1", "--reason", "Tax comes last"],
        ["demand", "claim", "D-1", "--minutes", "5"],
        ["demand", "progress", "D-1", "--save", "Cause found."],
        ["demand", "handoff", "D-1", "--to", "night-shift", "--reason", "Out of time"],
        ["demand", "criterion", "D-1", "1", "--evidence", "shop:shop/cart.py"],
        ["demand", "criterion", "D-1", "2", "--waive", "No manual exists"],
        ["demand", "close", "D-1", "--abandoned"],
    )
    before = commit_count(copy)

    for command in (*reads, *([*one, "--json"] for one in (*reads, *writes))):
        assert cli(*command) == cli(*command, "--kb", project.location), command

    assert commit_count(copy) == commit_count(project) == before + len(writes)


def test_a_sandbox_closes_the_loop(project, memory, sandbox, cli):
    cli("memory", "add", "An expired coupon has no value.")
    (sandbox / FINDINGS).write_text("- Totals are in cents.\n- How-to: Run `make check` before pushing.\n")
    (sandbox / FINDINGS).with_name("progress.md").write_text("Cause found.\n")

    collected = cli("sandbox", "collect", "--json").json
    commits = commit_count(project)

    assert cli("sandbox", "collect", "--json").json == collected and commit_count(project) == commits
    assert project.demands.show("D-1").progress == "Cause found.\n"
    with (sandbox / FINDINGS).open("a") as file:
        file.write("- Receipts are sent at night.\n")
    assert cli("demand", "close").out.startswith("D-1 is closed, with 4 memories.\nThese how-tos wait")
    commits = commit_count(project)
    cli("demand", "close")
    assert commit_count(project) == commits
    assert {(one.text, one.kind, one.status) for one in project.memories.list(demand="D-1")} == {
        ("An expired coupon has no value.", "finding", "active"),
        ("Totals are in cents.", "finding", "active"),
        ("Run `make check` before pushing.", "howto", "proposed"),
        ("Receipts are sent at night.", "finding", "active"),
    }
    assert [one.used for one in project.memories.list() if one.text == LESSON] == [1]
    assert project.records.log(limit=1)[0].actor == "agent"


def test_outside_a_sandbox_the_demand_is_the_tokens(sandbox, tmp_path, issue, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ORCHESTRATOR_KB")
    assert cli("demand", "show", "--json").json["id"] == "D-1"
    assert cli("memory", "add", "Totals are in cents.", "--json").json["demand"] == "D-1"
    monkeypatch.setenv("ORCHESTRATOR_TOKEN", issue())
    assert "Name a demand" in cli("demand", "show", code=2).err


def test_errors_keep_their_exit_codes_and_notices_become_warnings(project, sandbox, cli):
    assert cli("demand", "show", "D-2", "--json", code=2).json["error"]["code"] == "not_found"
    cli("package", "--budget", "1", code=5)
    cli("demand", "claim")
    cli("demand", "claim", code=3)
    assert "--kb" in cli("demand", "close", "--merged", "shop=abc1234", code=2).err
    put(project, {"demand/D-1/findings.json": "{broken"})
    assert cli("demand", "close").err.startswith("warning: demand/D-1/findings.json")


def test_an_unreadable_findings_file_stops_a_close(project, sandbox, cli):
    (sandbox / FINDINGS).with_suffix(".json").write_text("{broken")
    commits = commit_count(project)
    assert "findings.json" in cli("demand", "close", code=2).err
    assert commit_count(project) == commits


def test_findings_stay_in_the_sandbox_if_the_token_is_revoked_or_another_projects(
    project, sandbox, tmp_path, tokens, issue, serve, cli, monkeypatch
):
    (sandbox / FINDINGS).write_text("- Totals are in cents.\n")
    tokens.revoke(project, "agent")
    assert "does not accept ORCHESTRATOR_TOKEN" in cli("sandbox", "collect", code=4).err

    bank = Project.init(tmp_path / "bank.git", account="acme", project="bank", bare=True)
    bank.demands.open("D-1", spec=SPEC)
    monkeypatch.setenv("ORCHESTRATOR_URL", serve(bank.location).url)
    monkeypatch.setenv("ORCHESTRATOR_TOKEN", issue(of=bank))
    commits = commit_count(bank)
    assert "The sandbox is of acme/shop" in cli("sandbox", "collect", code=4).err
    assert "The sandbox is of acme/shop" in cli("demand", "close", code=3).err
    assert commit_count(bank) == commits

    assert cli("sandbox", "collect", "--kb", project.location).out == "Collected 1 finding.\n"


def test_a_diff_is_read_here_and_judged_there(project, shop, serve, issue, cli, monkeypatch):
    memory = project.memories.add("Values are net.", anchors=["shop:shop/coupons.py#discount"]).id
    monkeypatch.setenv("ORCHESTRATOR_URL", serve(project.location).url)
    monkeypatch.setenv("ORCHESTRATOR_TOKEN", issue("reader"))
    monkeypatch.chdir(shop)
    assert cli("impact", "--diff", "main", "--json").json["paths"] == []
    (shop / "shop/coupons.py").write_text("def discount(coupon):\n    return 0\n")
    found = cli("impact", "--diff", "main", "--json").json
    assert found == cli("impact", "--diff", "main", "--json", "--kb", project.location).json
    assert [one["id"] for one in found["memories"] if one["stale"]] == [memory]


def test_a_diff_is_of_the_sandboxs_checkout_that_it_is_asked_in(
    project, sandbox, make_repo, cli, monkeypatch
):
    project.repos.add("copy", str(make_repo(SHOP | {"NOTES.md": "A fork.\n"}, "copy")))
    project.index.update()
    project.demands.open("D-1", spec=SPEC, repos=["shop", "copy"])
    project.sandboxes.provision("D-1", sandbox.with_name("both"), clone=True)
    monkeypatch.chdir(sandbox.with_name("both") / "copy")
    write_files(".", {"shop/coupons.py": "RATE = 1\n"})
    assert cli("impact", "--diff", "main", "--json").json["repo"] == "copy"


def test_a_sandbox_keeps_its_audience_with_a_token_that_has_none(project, sandbox, cli):
    for audience in ("reviewer", "tester"):
        project.memories.add(f"Zebras matter to a {audience}.", audience=[audience])
    lock = sandbox / ".knowledge/lock.json"
    lock.write_text(lock.read_text().replace('"audience": ""', '"audience": "reviewer"'))
    hits = cli("memory", "search", "zebras", "--json").json["hits"]
    assert [hit["text"] for hit in hits] == ["Zebras matter to a reviewer."]


def test_an_outline_says_that_its_file_is_not_parsed(project, shop, server, issue):
    commit(shop, {"Main.hs": "main = print 1\n"})
    project.index.update()
    assert "not parsed" in " ".join(server.ask(issue(), "outline", target="Main.hs")["notices"])


def test_a_command_that_needs_git_says_so(sandbox, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ORCHESTRATOR_KB")
    assert "does not go through the server" in cli("demand", "link", "D-1", "blocks", "D-2", code=2).err


def test_a_correction_and_older_progress_through_the_server(project, sandbox, cli):
    write_files(sandbox, {FINDINGS: "- Rates are cached.\n"})
    cli("sandbox", "collect")
    project.demands.save_progress("D-1", "Migrated.")
    write_files(
        sandbox, {FINDINGS: "- How-to: Lint first.\n", FINDINGS.replace("findings", "progress"): "Begun."}
    )
    assert "has newer progress" in cli("sandbox", "collect").err
    closed = cli("demand", "close", "--json").json
    assert closed["memories"] == [one["id"] for one in closed["waiting_howtos"]] != []
    assert project.demands.show("D-1").progress == "Migrated.\n"


def test_check_takes_the_rules_from_the_server(project, shop, server, issue, cli, monkeypatch):
    project.rules.add("quiet", "Log, never print.", checks="forbid_code: print($$$)", repos=["shop"])
    monkeypatch.setenv("ORCHESTRATOR_URL", server.url)
    monkeypatch.setenv("ORCHESTRATOR_TOKEN", issue(name="agent"))
    monkeypatch.delenv("ORCHESTRATOR_KB")
    monkeypatch.chdir(shop)
    write_files(shop, {"shop/tax.py": "print(1)\n"})
    assert cli("check", code=1) == cli("check", "--kb", project.location, code=1)


def test_the_stop_hook_sends_counts_and_asks_about_a_denial(project, sandbox, cli, tmp_path):
    talk = Conversation(tmp_path / "s.jsonl").says("Go").runs("make", "no", 2).is_denied()
    payload = json.dumps({"session_id": "s", "cwd": str(sandbox), "transcript_path": str(talk.file)})

    first, second = (cli("sandbox", "hook", "stop", "--host", "claude", stdin=payload) for _ in range(2))

    assert ("denied a tool call" in first.out, first.err, second.out) == (True, "", "")
    work = project.curation.digest().evidence.work
    assert (work.turns, work.failed) == (2, 1)


@pytest.mark.parametrize("role", ["writer", "reader"])
def test_a_remedy_goes_through_the_server_unless_its_token_only_reads(
    project, memory, server, issue, tmp_path, cli, monkeypatch, role
):
    project.sandboxes.provision("D-1", root := tmp_path / "box", hosts=["claude"], clone=True)
    monkeypatch.setenv("ORCHESTRATOR_KB", str(tmp_path / "absent.git"))
    monkeypatch.setenv("ORCHESTRATOR_URL", server.url)
    monkeypatch.setenv("ORCHESTRATOR_TOKEN", issue(role, demand="D-1"))
    monkeypatch.chdir(root / "shop")
    talk, commits = Conversation(tmp_path / "s.jsonl").says("Go").runs("ls"), commit_count(project)

    def hook(event, line="", session="s", **more):
        payload = {"session_id": session, "cwd": str(root / "shop"), "transcript_path": str(talk.file)}
        payload |= {"tool_name": "Bash", "tool_input": {"command": line}, **more}
        return cli("sandbox", "hook", event, "--host", "claude", stdin=json.dumps(payload))

    error = "Exit code 2\nModuleNotFoundError: No module named 'shop'"
    assert hook("failure", "pytest", error=error).out == ""
    hook("file", "uv run pytest", tool_response={"stdout": "1 passed"})
    assert "use `uv run pytest`" in hook("failure", "pytest", "later", error=error).out
    stopped = hook("stop")

    if role == "reader":
        assert ("Nothing was sent" in stopped.err, stopped.out, commit_count(project)) == (True, "", commits)
        monkeypatch.setenv("ORCHESTRATOR_TOKEN", issue(demand="D-1"))
        stopped = hook("stop")
    assert stopped.err == ""
    project.demands.close("D-1")
    assert any("use `uv run pytest`" in one.text for one in project.memories.list())
    assert project.curation.digest().evidence.periods[-1].errors == 1


@pytest.mark.parametrize("is_served", [False, True])
@pytest.mark.parametrize("route", ["add", "supersedes", "file", "close", "close with a file"])
def test_a_correction_of_a_private_memory_stays_private(project, sandbox, cli, monkeypatch, route, is_served):
    worry = project.memories.add("The total worries me.", kind="lesson", private=True).id
    # A package names it by its path.
    worry = f"private/{worry}.md" if is_served == (route in ("add", "close")) else worry
    words = "The total is why I am leaving."
    report = f"- Corrects {worry}: {words}\n- Confirms {worry}\n- Totals are in cents.\n"
    if not is_served:
        monkeypatch.delenv("ORCHESTRATOR_URL")
        monkeypatch.setenv("ORCHESTRATOR_KB", project.location)
        project.sandboxes.provision("D-1", sandbox)

    if route in ("add", "supersedes"):
        given = [f"Corrects {worry}: {words}"] if route == "add" else [words, "--supersedes", worry]
        assert "(private, " in cli("memory", "add", *given).out
    elif route == "close":
        cli("demand", "close", "--findings", "-", stdin=report)
    else:
        (sandbox / FINDINGS).write_text(report)
        for _ in range(2):
            cli(*(["sandbox", "collect", sandbox] if route == "file" else ["demand", "close"]))

    history = git(project.location, "log", "-p")
    assert "leaving" not in history and "worries" not in history
    assert ("Totals are in cents." in history) == (route not in ("add", "supersedes"))
    assert [one.text for one in project.memories.list() if one.ref.startswith("private/")] == [words]


def test_a_correction_of_what_the_team_has_too_is_the_teams(project, memory, sandbox, cli):
    assert project.memories.add(LESSON, private=True).id == memory
    assert "for D-1" in cli("memory", "add", f"Corrects {memory}: Coupons come before tax.").out


def test_a_server_takes_no_correction_of_a_memory_that_it_lacks(project, memory, server, issue):
    token, said, before = issue(demand="D-1"), "Corrects 0123456789ab: I am leaving.", commit_count(project)
    for verb, key in (("remember", "text"), ("close", "findings"), ("collect", "findings")):
        assert "may be private" in server.error(404, token, verb, **{key: said})
    assert commit_count(project) == before


@pytest.mark.parametrize("route", ["close", "anchor"])
def test_a_finding_on_new_code_is_unlanded_through_a_server(
    project, shop, server, issue, cli, monkeypatch, route
):
    project.demands.open("D-1", spec=SPEC)
    project.sandboxes.provision("D-1", shop)
    write_files(shop, {"shop/gifts.py": "def wrap_gift():\n    return 1\n"})
    said, token = "`wrap_gift` is charged once.", issue(demand="D-1")
    monkeypatch.setenv("ORCHESTRATOR_URL", server.url)
    monkeypatch.setenv("ORCHESTRATOR_TOKEN", token)
    monkeypatch.chdir(shop)
    if route == "close":
        cli("demand", "close", "--abandoned", "--findings", "-", stdin=said)
    else:
        server.ask(token, "remember", text=said, anchors=["shop:shop/gifts.py#wrap_gift"])
        server.ask(token, "close", abandoned=True)
    assert [one.unlanded for one in project.memories.list()] == [("shop:shop/gifts.py#wrap_gift",)]
