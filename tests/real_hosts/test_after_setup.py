"""Each real host after only `setup` and `start .`."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.helpers import SHOP, commit, git, put, write_files
from tests.real_hosts.isolation import PROGRAMS, run_isolated
from tests.real_hosts.scripted_model import FULL
from tests.real_hosts.tool_calls import HOSTS, create, mcp, read, shell
from tests.sandbox.setting import open_demand

pytestmark = pytest.mark.slow("needs the agent hosts")

RULE, QUESTION = "Never round money twice.", "Before you finish"
LESSON = "The relay drops a receipt whose subject is empty."
FINDING = "A coupon can be worth more than the cart, so the total must stop at zero."
ABOUT_MAIL = "Why does the relay drop a receipt with an empty subject?"
ABOUT_COUPONS = "The cart total is negative when a coupon is worth more than the cart"
#: Each host as its own manual starts it headless, before the prompt. The flags stand in for a person who
#: trusts the folder and reviews Codex's hooks.
CODEX = "codex exec --trust --dangerously-bypass-hook-trust -s workspace-write"
PLAIN = {
    "claude": "claude -p",
    "codex": CODEX,
    "copilot": "copilot --trust-folder -p",
    "gemini": "GEMINI_CLI_TRUST_WORKSPACE=true gemini -p",
    "opencode": "opencode run",
}


@dataclass
class Person:
    home: Path
    clone: Path

    def runs(self, script, turns=(), **options):
        session = run_isolated(
            self.home.parent, ["bash", "-ec", script], turns, cwd=self.clone, home=self.home, **options
        )
        print(session.output)
        assert session.code == 0
        return session.requests

    def asks(self, host, prompt, turns=()):
        # Codex does not wait for a server that is optional, and the scripted model answers at once.
        waits = host == "codex" and any(name.startswith("mcp__") for name, _ in turns)
        option = "-c mcp_servers.orchestrator.required=true" * waits
        return self.runs(f"{PLAIN[host]} {option} {shlex.quote(prompt)}", turns)


@pytest.fixture
def person(project, make_repo, tmp_path):
    """`person(name, script)` has a new home and a new clone, and has run `script` there."""
    assert (PROGRAMS / "opencode2").exists(), "Run .ci/hosts to install the hosts."
    origin = tmp_path / "shop.git"
    git(tmp_path, "clone", "-q", "--bare", make_repo(SHOP), origin)
    project.repos.add("shop", origin.as_uri())
    project.index.update()
    project.memories.add(LESSON, anchors=["shop:shop/mail.py"])
    put(project, {"rules/money.md": f"{RULE}\n"})

    def arrive(name, script):
        git(tmp_path, "clone", "-q", origin.as_uri(), name)
        new = Person(tmp_path / f"home of {name}", tmp_path / name)
        new.runs(script, home_files={".gitconfig": f"[user]\nname = {name}\nemail = {name}@example.com\n"})
        return new

    return arrive


@pytest.fixture
def joining(project):
    return lambda host: (
        f"orchestrator setup --host {host}; orchestrator start . --kb file://{project.location}"
    )


@pytest.mark.parametrize("host", HOSTS)
def test_a_finding_reaches_its_author_at_once_and_a_teammate_after_the_merge(person, joining, host):
    author = person("author", joining(host))
    commit(author.clone, {}, "Say where the knowledge is")
    git(author.clone, "push", "-q")
    git(author.clone, "switch", "-qc", "stop-at-zero")
    turns = [*read(host, author.clone / "README.md"), *mcp(host, "remember", text=FINDING)]

    first, *_, last = author.asks(host, ABOUT_MAIL, turns)

    assert [request.count(text) for request in (first, last) for text in (RULE, LESSON)] == [1] * 4
    commit(author.clone, {"shop/cart.py": SHOP["shop/cart.py"] + "# It stops at zero.\n"})
    git(author.clone, "switch", "-qc", "other-work", "main")
    assert author.asks(host, ABOUT_COUPONS)[0].count(FINDING) == 1

    git(author.clone, "switch", "-q", "main")
    git(author.clone, "merge", "-q", "--squash", "stop-at-zero")
    commit(author.clone, {}, "Stop the total at zero")
    git(author.clone, "push", "-q")
    author.asks(host, "Hello")
    teammate = person("teammate", "orchestrator setup; orchestrator start .")
    assert teammate.asks(host, ABOUT_COUPONS)[0].count(FINDING) == 1


@pytest.mark.parametrize("host", HOSTS)
def test_a_clone_that_was_not_joined_gets_nothing(person, project, host):
    user = person("user", f"orchestrator setup --host {host}")
    commit(user.clone, {".orchestrator.toml": f'kb = "file://{project.location}"\n'})
    # OpenCode lets its agent run any command, unless its user says otherwise.
    turns = shell(host, f"orchestrator memory add Sent --kb {project.location}") * (host != "opencode")
    turns += mcp(host, "recall", text="relay")

    last = user.runs(f"{PLAIN[host]} Go", turns, env={"ORCHESTRATOR_KB": project.location})[-1]

    assert [text for text in (RULE, LESSON, "propose_rule") if text in last] == []
    assert [memory.text for memory in project.memories.list()] == [LESSON]


@pytest.mark.parametrize("host", HOSTS)
def test_nothing_arrives_twice_beside_a_sandboxs_own_hooks(person, project, host):
    open_demand(project, "PROJ-1")
    hosts = f"--host {host} --host claude"
    user = person(
        "user", f"orchestrator setup; orchestrator sandbox provision PROJ-1 . {hosts} --kb {project.location}"
    )
    reviewed = "-- --dangerously-bypass-hook-trust" * (host == "codex")
    turns = [*read(host, user.clone / "shop/mail.py"), *create(host, user.clone / "new.py", "# New.")]

    requests = user.runs(f"orchestrator sandbox run . --host {host} {reviewed}", turns)

    assert [requests[-1].count(text) for text in (RULE, LESSON)] == [1, 1]
    assert [QUESTION in request for request in requests] == [False, False, False, True]


def test_claude_codes_own_limits_outrank_the_hooks_approval(person, joining):
    user = person("user", joining("claude"))
    limits = {"ask": ["Bash(orchestrator outline *)"], "deny": ["Bash(orchestrator show *)"]}
    write_files(user.clone, {".claude/settings.local.json": json.dumps({"permissions": limits})})
    lines = ("outline shop/cart.py", "show orchestrator.toml", "memory search relay")
    turns = [turn for line in lines for turn in shell("claude", f"orchestrator {line}")]

    last = user.runs("claude -p Hello", turns)[-1]

    assert [text in last for text in ("def total", "[repos.shop]", LESSON)] == [False, False, True]


@pytest.mark.parametrize(
    ("host", "script"),
    [
        ("claude", "claude -p Hello; claude -c -p /compact; claude -c -p Again"),
        ("codex", f"{CODEX} Hello; {CODEX} resume --last Again"),
        ("copilot", "copilot -p Hello; copilot --continue -p /compact; copilot --continue -p Again"),
        ("gemini", "export GEMINI_CLI_TRUST_WORKSPACE=true; gemini -p Hello; gemini -r latest -p Again"),
    ],
    ids=HOSTS[:4],
)
def test_the_rules_come_back_once_when_a_conversation_has_lost_them(person, joining, host, script):
    requests = person("user", joining(host)).runs(script, [FULL])
    assert [request.count(RULE) for request in (requests[0], requests[-1])] == [1, 1]
    assert (FULL in requests[-1]) == (host == "gemini")


def test_the_plugin_works_in_opencode_2(person, joining, tmp_path):
    user = person("user", joining("opencode"))
    turns = [["read", {"path": "shop/mail.py"}], ["write", {"path": "new.py", "content": "# New."}]]
    # Its service goes on after the command has ended.
    wait = f"until grep -qs '{QUESTION}' {tmp_path}/session-*/requests.jsonl; do sleep 0.2; done"

    first, *_, last = user.runs(f"opencode2 run Hello; timeout 60 bash -c {shlex.quote(wait)}", turns)

    assert [(first.count(text), last.count(text)) for text in (RULE, LESSON, QUESTION)] == [
        (1, 1),
        (0, 1),
        (0, 1),
    ]
