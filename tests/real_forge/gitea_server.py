"""A real Gitea on loopback, offline, with its state in one folder."""

import os
import socket
import subprocess
import time
from base64 import b64encode
from contextlib import suppress
from pathlib import Path

import httpx2

PASSWORD = "made-up-password"
_SETTINGS = """\
RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DOMAIN = 127.0.0.1
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
[api]
; So that a few items take several pages.
MAX_RESPONSE_ITEMS = 2
[queue]
TYPE = channel
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""


def eventually(probe, seconds=90):
    """What `probe` returns once that is true. The limit only ends a hang."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if answer := probe():
                return answer
        time.sleep(0.1)
    raise AssertionError(f"{probe} never came true")


class GiteaServer:
    def __init__(self, program, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url, self.tokens = f"http://127.0.0.1:{port}", {}
        settings = Path(folder, "app.ini")
        settings.write_text(_SETTINGS.format(port=port))
        command = [program, "--work-path", folder, "--config", settings]
        # Every push starts Gitea again for each hook, and Go would collect garbage all through that start.
        variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "GOGC": "off", "GOMEMLIMIT": "1GiB"}
        options = {"env": variables, "cwd": folder}
        admin = ["--admin", "--username", "admin", "--password", PASSWORD, "--email", "admin@example.com"]
        for arguments in (["migrate"], ["admin", "user", "create", *admin]):
            subprocess.run([*command, *arguments], check=True, capture_output=True, **options)
        with Path(folder, "out.log").open("wb") as log:
            self._process = subprocess.Popen([*command, "web"], stdout=log, stderr=log, **options)
        self._client = httpx2.Client(base_url=f"{self.url}/api/v1", trust_env=False, timeout=60)
        try:
            eventually(lambda: self._client.get("/version").is_success)
            self.issue_token("admin")
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self._process.kill()
        self._process.wait()
        self._client.close()

    def issue_token(self, user, name="all", scopes=("all",)):
        body = {"name": name, "scopes": scopes}
        token = self._client.post(f"/users/{user}/tokens", json=body, auth=(user, PASSWORD)).json()["sha1"]
        self.tokens.setdefault(user, token)
        return token

    def add_user(self, name):
        details = {"email": f"{name}@example.com", "password": PASSWORD, "must_change_password": False}
        self.call("admin", "POST /admin/users", username=name, **details)
        self.issue_token(name)

    def attempt(self, user, route, **body):
        method, path = route.split()
        headers = {"Authorization": f"token {self.tokens[user]}"}
        return self._client.request(method, path, json=body or None, headers=headers)

    def call(self, user, route, /, **body):
        reply = self.attempt(user, route, **body)
        assert reply.is_success, (route, reply.status_code, reply.text)
        return reply.json() if reply.content else None

    def clone_url(self, user, repo):
        return f"{self.url.replace('//', f'//{user}:{self.tokens[user]}@')}/{repo}.git"

    def add_files(self, user, repo, files, **branches):
        operations = [
            {"operation": "upload", "path": path, "content": b64encode(text.encode()).decode()}
            for path, text in files.items()
        ]
        return self.call(user, f"POST /repos/{repo}/contents", files=operations, **branches)["commit"]["sha"]

    def merge(self, user, repo, number, style="merge"):
        """Gitea first checks in the background whether it can."""
        route = f"POST /repos/{repo}/pulls/{number}/merge"
        eventually(lambda: self.attempt(user, route, Do=style).is_success)
