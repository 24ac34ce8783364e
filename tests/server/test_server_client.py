import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from orchestrator.base import limits

TOKEN = "made-up-token"


@pytest.fixture
def impostor(monkeypatch):
    """`impostor(status, body)`: something else answers at ORCHESTRATOR_URL. Gives the paths asked for."""
    asked, answer = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(answer[0])
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(answer[1])

        def do_GET(self):
            self.do_POST()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ORCHESTRATOR_URL", f"http://127.0.0.1:{server.server_port}/knowledge")
        monkeypatch.setenv("ORCHESTRATOR_TOKEN", TOKEN)
        yield lambda *given: answer.extend(given) or asked
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "body", "code", "message"),
    [
        (302, b"", 2, "a redirect is not followed"),
        (404, b'{"error": "Not found"}', 2, "Check ORCHESTRATOR_URL"),
        (200, b"<html>Sign in \xff</html>", 2, "Check ORCHESTRATOR_URL"),
        (200, b'{"demands": 7}', 3, "Install the server's version"),
        (502, b"Bad gateway", 4, "safe to try again"),
    ],
)
def test_an_answer_that_is_not_the_servers_names_its_cause(impostor, cli, status, body, code, message):
    asked = impostor(status, body)
    assert message in cli("demand", "list", code=code).err
    assert asked == ["/knowledge/v1/demands"]


def test_a_request_that_is_too_large_is_not_sent(impostor, cli):
    asked = impostor(200, b"{}")
    assert "2 MiB" in cli("memory", "search", "x" * limits.REQUEST_BYTES, code=2).err
    assert asked == []


def test_a_server_that_is_down_or_silent_is_an_outage(cli, monkeypatch):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ORCHESTRATOR_URL", f"http://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("ORCHESTRATOR_TOKEN", TOKEN)
        monkeypatch.setenv("ORCHESTRATOR_TIMEOUT", "0.05")
        assert "refused" in cli("demand", "list", code=4).err
        listener.listen()
        assert "timed out" in cli("demand", "list", code=4).err


def test_the_variables_as_people_paste_them(server, issue, cli, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_TOKEN", f" {issue()}\r\n")
    for ending in ("/", "/mcp", "/mcp/", "/v1", "\n"):
        monkeypatch.setenv("ORCHESTRATOR_URL", server.url + ending)
        assert cli("demand", "list").out == "No demands.\n"


def test_variables_that_cannot_be_used_are_named_and_not_quoted(server, cli, monkeypatch):
    address = server.url.removeprefix("http://")
    for token in ("", "two words", "tökén"):
        monkeypatch.setenv("ORCHESTRATOR_URL", server.url)
        monkeypatch.setenv("ORCHESTRATOR_TOKEN", token)
        assert "ORCHESTRATOR_TOKEN holds no token" in cli("demand", "list", code=2).err
    monkeypatch.setenv("ORCHESTRATOR_TOKEN", TOKEN)
    for url in (
        address,
        f"ftp://{address}",
        f"http://me:hunter2@{address}",
        "http://",
        "http://[",
        f"{server.url}x",
    ):
        monkeypatch.setenv("ORCHESTRATOR_URL", url)
        said = cli("demand", "list", code=2).err
        assert "ORCHESTRATOR_URL is not a server's address" in said and "hunter2" not in said
    assert cli("rule", "list").code == 0
