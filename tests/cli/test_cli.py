"""How the command line ends."""

import json
import re
import subprocess
import sys

import pytest

from orchestrator.api.demands.demands import Demands
from orchestrator.api.sandboxes import briefing
from orchestrator.sandbox import joined
from tests.helpers import PROGRAM, put


def test_a_bug_is_a_sentence_and_exit_70(project, cli, monkeypatch):
    monkeypatch.delenv("ORCHESTRATOR_DEBUG")
    monkeypatch.setattr(Demands, "list", lambda self, **_: {}["ghp_" + "a" * 36])
    ran = cli("demand", "list", "--json", code=70)
    assert ran.json["error"]["message"].startswith(
        "This is a bug in orchestrator (KeyError: '[redacted:github-token]')"
    )
    assert "Traceback" not in ran.err


def test_help_groups_the_commands_by_task(cli):
    listed = re.findall(r"(?m)^  ([a-z]+)  ", cli("--help").out)
    assert listed[:7] == ["setup", "start", "rule", "check", "memory", "package", "ui"]
    assert "Usage:" in cli(code=2).err


def test_a_closed_pipe_ends_quietly(project):
    put(project, {"demand/long.txt": "A line.\n" * 100_000})
    command = [*PROGRAM, "show", "demand/long.txt", "--kb", project.location]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"A line.\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_terminal_gets_colour_unless_asked_not_to_and_no_stored_escapes(project, cli, monkeypatch):
    project.demands.open("D-1", spec="# Title\n\n\x1b]0;owned\x07")
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda self: True, raising=False)
    assert "\x1b" not in cli("demand", "show", "D-1").out
    assert "\x1b[3" in cli("meter", "D-1").out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in cli("meter", "D-1").out


_HEAVY = "boto3 filelock jinja2 markdown_it mcp numpy pydantic_core rich starlette tomlkit tree_sitter yaml"
#: The heavy libraries that a command needs.
_NEEDED = {
    "memory add": "filelock yaml",
    "index update": "filelock",
    "sandbox provision": "filelock jinja2 tomlkit yaml",
}


def _at_exit(printed, *args, **options):
    script = f"import atexit, sys; atexit.register(lambda: print({printed}, file=sys.stderr)); "
    script += "from orchestrator.__main__ import main; main()"
    command = [sys.executable, "-c", script, *args]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


@pytest.mark.parametrize(
    ("args", "unused"),
    [
        ("package D-1", "memory.writer rules.judge search.prompts"),
        ("memory search cart", "memory.writer rules.rule_file demands.demand_folder package search.files"),
        ("status", "memory.writer rules.judge rules.discovery package search.files"),
        ("memory list", "memory.writer rules.judge package search.files"),
        ("memory add Coupons", "rules.judge package search.files"),
        ("index update", "memory.writer rules.judge package search.files"),
        ("impact shop:README.md", "memory.writer rules.judge package.build"),
        ("check", "memory.writer package.build search.files"),
        ("sandbox provision D-1 ../box --host claude", "memory.writer api.events"),
    ],
)
def test_a_warm_command_imports_nothing_heavy_that_it_does_not_need(project, shop, args, unused):
    project.memories.add("The cart's total is in cents.")
    project.demands.open("D-1", title="Cart total")
    project.packages.build("D-1")
    done = _at_exit("*sys.modules", *args.split(), "--kb", project.location, cwd=shop)
    imported, needed = set(done.stderr.split()), _NEEDED.get(" ".join(args.split()[:2]), "")
    assert "pygit2" in imported
    assert imported & set(_HEAVY.split()) <= set(needed.split())
    assert not imported & {f"orchestrator.{name}" for name in unused.split()}


def test_the_first_prompt_imports_nothing_heavy(project, shop):
    project.memories.add("Coupon discounts are applied to the cart total before tax.")
    joined.record(joined.git_folders(shop), project.location, "shop", [])
    briefing.refresh(joined.around(shop))
    (joined.around(shop).state / "hooks/refresh").touch()
    call = {"session_id": "s", "cwd": str(shop), "prompt": "The cart total ignores the coupon discount"}
    hook = ["sandbox", "hook", "prompt", "--host", "claude", "--user"]
    done = _at_exit("*sys.modules", *hook, cwd=shop, input=json.dumps(call))
    assert "before tax" in done.stdout
    assert not set(done.stderr.split()) & {"click", *_HEAVY.split()}


def test_a_command_gives_pygit2_no_certificates(project):
    done = _at_exit("sys.modules['pygit2'].settings.ssl_cert_file", "log", "--kb", project.location)
    assert done.stderr == "None\n"


def test_an_unknown_home_folder_is_bad_input(cli):
    assert "no home folder is known" in cli("log", "--kb", "~no-such-user/kb", code=2).err
