"""A server in a process of its own, and the ways of writing through it."""

import json
import os
import re
import subprocess
import time

import httpx2

from orchestrator.server.auth.token_file import TokenFile
from tests.forges.payloads import Jira
from tests.helpers import PROGRAM

KINDS = ("remember", "collect", "webhook")
#: The demand that `collect` adds to.
DEMAND = "S-1"

_SECRET = "made-up-webhook-secret"


class Server:
    def __init__(self, root, project):
        root.mkdir(parents=True, exist_ok=True)
        project.demands.open(DEMAND, title="Work through the server")
        self._token = TokenFile(root / "tokens.json").create(project, "fleet", "admin").secret
        options = ["--http", "--port", "0", "--rate", "1000000", "--json", "--tokens", root / "tokens.json"]
        self._command = [*PROGRAM, "serve", *options, "--kb", project.location]
        self._variables = {"ORCHESTRATOR_CACHE": str(root / "cache"), "ORCHESTRATOR_WEBHOOK_SECRET": _SECRET}
        self._log = root / "server.log"
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
        self._http = httpx2.Client(trust_env=False, verify=False, timeout=3600, limits=limits)

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                env=os.environ | self._variables,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        with self.process.stdout as printed:
            self._url = json.loads(b"".join(printed.readline() for _ in range(3)))["url"]

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._http.close()

    def call(self, verb, **arguments):
        headers = {"Authorization": f"Bearer {self._token}"}
        return self._http.post(f"{self._url}/v1/{verb}", json=arguments, headers=headers)

    def write(self, kind, number):
        """One commit, which can be asked for again. Returns once it is acknowledged."""
        response = self._send(kind, number)
        # As a forge does when the receiver says that the work goes on.
        while kind == "webhook" and response.status_code == 503 and "again" in response.text:
            time.sleep(30)
            response = self._send(kind, number)
        assert response.status_code == 200, response.text

    def _send(self, kind, number):
        if kind == "remember":
            return self.call("remember", text=f"Lesson {number}.")
        if kind == "collect":
            return self.call("collect", demand=DEMAND, findings=f"- Lesson {number}.")
        body = json.dumps(Jira().issue("opened", 1, f"Lesson {number}.", key=f"HOOK-{number}")).encode()
        return self._http.post(f"{self._url}/webhook", content=body, headers=Jira().headers(body, _SECRET))


def lessons(project):
    """The number of each lesson, once for each file that holds it."""
    snapshot = project.workspace.read()
    files = (snapshot.blob(oid) for top in ("memory", "demand") for _, oid in snapshot.walk(top))
    return sorted(int(number) for data in files for number in re.findall(rb"(?m)^Lesson (\d+)\.$", data))
