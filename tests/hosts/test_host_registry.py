import ast
import subprocess
import sys

import pytest

from orchestrator.base.errors import BadInput
from orchestrator.hosts import hook_calls, host_registry
from tests.helpers import ROOT, configure
from tests.sandbox.setting import status


@pytest.mark.parametrize("name", host_registry.NAMES)
def test_a_host_gets_the_package_unseen_by_git_and_loses_it_again(provision, shop, name):
    host, before = host_registry.named(name), {*shop.iterdir(), shop / ".knowledge"}
    done = provision(shop, hosts=[name], mcp=True)

    assert host.name == name
    assert "Cart total ignores the coupon" in (shop / host.package_paths[0]).read_text()
    assert (done.skipped, status(shop)) == ([], "")
    provision(shop, hosts=[])
    assert set(shop.iterdir()) == before


def test_an_unknown_host_is_refused_with_the_choices(project, provision):
    with pytest.raises(BadInput, match=r"no host 'os'\. Choose from claude, codex"):
        provision(hosts=["os"])
    configure(project, "package", hosts=["Claude"])
    with pytest.raises(BadInput, match=r"package\.hosts\.0`: a host is claude, codex"):
        provision()


def test_no_other_module_names_a_host():
    for file in (ROOT / "orchestrator").rglob("*.py"):
        if file.parent.name != "hosts":
            nodes = ast.walk(ast.parse(file.read_text()))
            strings = {node.value for node in nodes if isinstance(node, ast.Constant)}
            # A cursor is also a place in a list.
            assert strings & set(host_registry.NAMES) <= {"cursor"}, file


def test_the_hosts_import_nothing_heavy():
    code = "import sys; from orchestrator.hosts import host_registry as r; r.every(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"msgspec", "pygit2", "tomlkit", "wcmatch", "jinja2"} & set(loaded)


@pytest.mark.parametrize(
    ("result", "output", "failed"),
    [
        ({"error": "Exit code 127\nNo", "is_interrupt": False}, "No", True),
        ({"error": "Exit code 130\nNo", "is_interrupt": True}, None, True),
        ({"error": "Permission denied"}, None, None),
        ({"tool_response": {"stdout": "Yes", "stderr": ""}}, "Yes\n", False),
        ({"tool_response": {"stdout": "", "backgroundTaskId": "b1"}}, None, None),
        ({"tool_response": "Either"}, "Either", None),
        (
            {"tool_result": {"text_result_for_llm": "No\n<shellId: 1 completed with exit code 3>"}},
            "No\n",
            True,
        ),
        ({"tool_result": {"text_result_for_llm": "<command with shellId: 1 is still running>"}}, None, None),
        ({"tool_response": {"llmContent": "Output: No\nExit Code: 3\nProcess Group PGID: 4"}}, "No", True),
        ({"tool_response": {"llmContent": "Output: Yes\nProcess Group PGID: 4"}}, "Yes", False),
        ({"tool_response": {"output": "No", "exitCode": 1}}, "No", True),
        ({"tool_output": '{"exitCode": 0, "stdout": "Yes"}'}, "Yes", False),
    ],
)
def test_each_hosts_result_of_a_command_is_read(result, output, failed):
    call = hook_calls.parse({"tool_input": {"command": "make"}, **result})
    assert (call.output, call.failed) == (output, failed)
