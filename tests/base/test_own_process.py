import os
import subprocess
import sys

import pytest

_START = "import atexit, os, threading; from orchestrator.base import own_process\n"


def ran(script, **variables):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("SSL_", "PYTHONUN"))
    }
    command = [sys.executable, "-c", _START + script]
    return subprocess.run(command, env=environment | variables, capture_output=True, text=True, check=False)


def test_a_command_leaves_after_its_threads_its_exit_handlers_and_its_output():
    done = ran(
        "atexit.register(print, 'handler')\n"
        "threading.Thread(target=lambda: (threading.main_thread().join(), print('thread'))).start()\n"
        "print('command'); own_process.end_command(4)"
    )
    assert (done.returncode, done.stdout.split(), done.stderr) == (4, ["command", "thread", "handler"], "")


@pytest.mark.parametrize(("given", "expected"), [(4, 4), (0, 120)])
def test_lost_output_is_no_success_and_hides_no_exit_code(given, expected):
    done = ran(f"print('lost'); os.close(1); own_process.end_command({given})")
    assert (done.returncode, bool(done.stderr)) == (expected, not given)


@pytest.mark.parametrize("is_command", [True, False])
def test_certificates_are_hidden_only_from_a_commands_pygit2(is_command):
    done = ran(
        "own_process.begin_command()\n" * is_command + "with own_process.without_certificates():\n"
        "    print(os.environ['SSL_CERT_FILE'])\n"
        "print(os.environ['SSL_CERT_FILE'], 'SSL_CERT_DIR' in os.environ)",
        SSL_CERT_FILE="company.pem",
    )
    assert done.stdout.split() == [os.devnull if is_command else "company.pem", "company.pem", "False"]


def test_a_child_of_another_thread_keeps_its_certificates():
    done = ran(
        "own_process.begin_command(); importing = threading.Event()\n"
        "other = threading.Thread(target=lambda: importing.wait() and os.system('printenv SSL_CERT_FILE'))\n"
        "other.start()\n"
        "with own_process.without_certificates():\n"
        "    importing.set(); other.join()",
        SSL_CERT_FILE="company.pem",
    )
    assert done.stdout == "company.pem\n"
