import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator import Project
from orchestrator.server.auth.token_file import TokenFile
from orchestrator.text.redaction import redact
from tests.helpers import commit_count


def test_a_token_is_shown_once_and_stored_hashed(project, cli, tokens, fixed_clock):
    project.demands.open("shop#7", title="Coupons")
    before = commit_count(project)
    made = cli("token", "create", "agent", "--demand", "7", "--expires", "8h", "--json").json
    secret = made.pop("token")
    assert re.fullmatch(r"okt_[\w-]{43}", secret) and secret not in redact(f"It is {secret}.")
    wanted = {"role": "writer", "demand": "shop#7", "account": "acme", "expires_at": "2026-01-15T20:00:00Z"}
    assert made.items() >= wanted.items()
    assert secret[4:] not in tokens.path.read_text() and tokens.path.stat().st_mode & 0o777 == 0o600
    assert commit_count(project) == before
    assert cli("token", "list", "--json").json == {"tokens": [made]}
    fixed_clock(hours=8)
    assert cli("token", "list").out == "agent  writer  expired  shop#7  until 2026-01-15T20:00:00Z\n"


def test_a_running_server_sees_a_token_come_and_go(server, cli):
    secret = cli("token", "create", "agent").out.strip()
    assert server.ask(secret, "demands") == {"demands": []}
    revoked = cli("token", "revoke", "agent", "--json").json
    assert (revoked["state"], revoked["revoked_by"]) == ("revoked", "tester")
    server.error(401, secret, "demands")
    assert cli("token", "revoke", "agent", "--json").json == revoked
    server.ask(cli("token", "create", "agent").out.strip(), "demands")
    server.error(401, secret, "demands")


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (["create", "taken"], 3, "is active. Revoke it first"),
        (["create", "a b"], 2, "A token's name has"),
        (["create", "okt_" + "a" * 40], 2, "A token's name has"),
        (["create", "x", "--expires", "0h"], 2, "Give a span such as 90m"),
        (["create", "x", "--expires", "soon"], 2, "Give a span such as 90m"),
        (["create", "x", "--demand", "D-9"], 2, "There is no demand 'D-9'"),
        (["create", "x", "--demand", "D-9", "--role", "admin"], 2, "An admin acts on the whole project"),
        (["create", "x", "--tokens", "kb.git/tokens.json"], 2, "inside the knowledge repository"),
        (["create", "x", "--tokens", "cache/tokens.json"], 2, "inside the cache"),
        (["revoke", "nobody"], 2, "has no token 'nobody'"),
    ],
)
def test_refusals_leave_the_file_alone(project, cli, tokens, issue, args, code, message):
    issue(name="taken")
    before = tokens.path.read_bytes()
    assert message in cli("token", *args, code=code).err
    assert tokens.path.read_bytes() == before


def test_projects_share_a_file_and_not_their_tokens(project, tmp_path, tokens, issue):
    bank = Project.init(tmp_path / "bank.git", bare=True)
    ours, theirs = issue(name="agent"), issue(name="agent", of=bank)
    tokens.path.chmod(0o640)
    tokens.revoke(Project.open(f"file://{bank.location}"), "agent")
    assert (tokens.find(ours).state, tokens.find(theirs).state) == ("active", "revoked")
    assert tokens.path.stat().st_mode & 0o777 == 0o640


def test_simultaneous_creations_are_all_kept(project, tokens):
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda n: TokenFile().create(project, f"agent-{n}", "reader"), range(16)))
    assert all(tokens.find(one.secret) == one.token for one in made)


def test_a_token_is_revoked_while_the_remote_is_down(git_server, cli):
    url = Project.init(git_server.create("kb", credential="bot:" + "hunter2")).location
    with_password = git_server.url("kb", "bot:" + "hunter2")
    assert cli("token", "create", "agent", "--kb", with_password, "--json").json["location"] == url
    git_server.fault = "down"
    assert cli("token", "revoke", "agent", "--kb", with_password).out == "The token agent is revoked.\n"


def test_a_damaged_file_lets_nobody_in_and_is_not_overwritten(project, server, tokens, issue, cli):
    secret = issue()
    server.ask(secret, "demands")
    content = json.loads(tokens.path.read_text())
    content["tokens"][0]["demands"] = "D-1"
    for damaged in ("{", json.dumps(content)):
        tokens.path.write_text(damaged)
        assert (
            server.error(503, secret, "demands")
            == "The server cannot read its tokens. Its log has the cause."
        )
        assert str(tokens.path) in cli("token", "create", "other", code=2).err
        assert tokens.path.read_text() == damaged


def test_without_the_extra_tokens_and_help_work_and_serve_says_how_to_install(project, cli, monkeypatch):
    for name in [
        name
        for name in sys.modules
        if name.startswith(("orchestrator.server", "orchestrator.cli.serve_commands"))
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr("orchestrator.server")
    for name in [name for name in sys.modules if name.partition(".")[0] in ("mcp", "starlette", "uvicorn")]:
        monkeypatch.setitem(sys.modules, name, None)
    assert "--http" in cli("serve", "--help").out
    assert cli("token", "create", "agent").out.startswith("okt_")
    assert "pip install '.[server]'" in cli("serve", code=2).err
