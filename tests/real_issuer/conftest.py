"""`orchestrator serve --http` as a process, and oidc-provider as its issuer."""

import os
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from orchestrator import Project
from orchestrator.server import http
from tests.helpers import PROGRAM, ROOT
from tests.server.sign_in.issuing import write_access

INSTALLED = ROOT / ".issuer"


@contextmanager
def _started(command, ready, **variables):
    """The process, once it has printed a line that starts with `ready`, and the rest of that line."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | variables) as process:
        try:
            line = next((line for line in process.stdout if line.startswith(ready)), None)
            assert line, f"{command[0]} did not start."
            yield process, line.removeprefix(ready).strip()
        finally:
            process.terminate()


@pytest.fixture
def site(project, tmp_path):
    """The projects shop and bank, each with a group of writers. The group leads are admins of shop."""
    assert (INSTALLED / "installed").exists(), "Run .ci/issuer to install oidc-provider."
    bank = Project.init(tmp_path / "bank.git", account="acme", project="bank", bare=True)
    project.demands.open("S-1", title="Coupons")
    bank.demands.open("B-1", title="Interest")
    projects = {
        "shop": (project, [{"group": "shop", "role": "writer"}, {"group": "leads", "role": "admin"}]),
        "bank": (bank, [{"group": "bank", "role": "writer"}]),
    }
    secret, audit = secrets.token_urlsafe(), tmp_path / "audit.jsonl"
    # Each must know the other's address before it starts.
    with http.listen("127.0.0.1", 0) as free:
        url = http.url_of(free)
    node = [INSTALLED / "node/bin/node", Path(__file__).with_name("issuer.mjs"), INSTALLED, url, secret]
    with _started(node, "listening at ") as (process, issuer):
        access = write_access(tmp_path / "access.toml", issuer, projects, url=url)
        serve = [*PROGRAM, "serve", "--http", "--port", url.rpartition(":")[2], "--access", access]
        serve += ["--audit", audit, "--kb", project.location, "--kb", bank.location]
        with _started(serve, "Serving", PYTHONPATH=str(ROOT), ORCHESTRATOR_CLIENT_SECRET=secret):
            yield SimpleNamespace(url=url, issuer=issuer, issuer_process=process, audit=audit)
