"""A real Git server on loopback: `git http-backend` behind a small HTTP front, with passwords and faults."""

import base64
import os
import re
import subprocess
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class GitServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = Path(root)
        #: `user:password` for each repository that needs one.
        self.passwords = {}
        #: None, "down" (503) or "hang".
        self.fault = None
        #: This many pushes land, and then their connection drops without a reply.
        self.replies_to_lose = 0
        #: The next pushes are turned down, each with a line from the remote and the verdict on the ref.
        self.reports = []
        #: Seconds before each request is taken up.
        self.delay = 0
        #: How many requests there were for each of Git's services: listing refs, fetching and pushing.
        self.requests = Counter()
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def create(self, name, branch="main", credential=None):
        """Make an empty repository, and return its URL."""
        subprocess.run(["git", "init", "-q", "--bare", "-b", branch, self.path(name)], check=True)
        if credential:
            self.passwords[f"{name}.git"] = credential
        return self.url(name, credential)

    def path(self, name):
        return self.root / f"{name}.git"

    def url(self, name, credential=None):
        return f"http://{credential + '@' if credential else ''}127.0.0.1:{self.server_port}/{name}.git"

    def reject_pushes(self, name, message):
        hook = self.path(name) / "hooks" / "pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\necho '{message}' >&2\nexit 1\n")
        hook.chmod(0o755)

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


def _packet(data):
    return b"%04x%s" % (len(data) + 4, data)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        server = self.server
        path, _, query = self.path.partition("?")
        server.requests[path.rpartition("/")[2]] += 1
        server.stopping.wait(server.delay)
        if server.fault == "hang":
            server.stopping.wait(120)
            return
        if server.fault == "down":
            self._reply(503, [], b"")
            return
        wanted = server.passwords.get(path.split("/")[1])
        if wanted and self.headers["Authorization"] != "Basic " + base64.b64encode(wanted.encode()).decode():
            self._reply(401, [("WWW-Authenticate", 'Basic realm="git"')], b"")
            return
        if path.endswith("git-receive-pack") and server.reports:
            self._turn_down(*server.reports.pop(0))
            return
        cgi = {
            "GIT_PROJECT_ROOT": str(server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "tester",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
        }
        answer = subprocess.run(
            ["git", "http-backend"], input=self._body(), env=os.environ | cgi, capture_output=True
        )
        if path.endswith("git-receive-pack") and server.replies_to_lose:
            server.replies_to_lose -= 1
            return
        head, _, body = answer.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self._reply(int(headers.pop("Status", "200")[:3]), headers.items(), body)

    do_POST = do_GET

    def _turn_down(self, said, verdict):
        ref = re.search(rb"refs/[^\0]+", self._body())[0]
        report = _packet(b"unpack ok\n") + _packet(b"ng %s %s\n" % (ref, verdict.encode())) + b"0000"
        bands = _packet(b"\2%s\n" % said.encode()) + _packet(b"\1" + report) + b"0000"
        self._reply(200, [("Content-Type", "application/x-git-receive-pack-result")], bands)

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def _reply(self, status, headers, body):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
