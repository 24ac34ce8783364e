"""docs/tutorial.md, with its own commands. What a person does on the forge is done through Gitea's API."""

import json
import os
import queue
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.examples.workflows import run_workflow
from tests.helpers import ROOT, SHOP, commit, git, write_files
from tests.real_forge.gitea_server import eventually
from tests.real_hosts.tool_calls import create, read, shell
from tests.release.terminal import Terminal, fenced

pytestmark = [pytest.mark.slow("needs Gitea, Claude Code and Chromium"), pytest.mark.xdist_group("tutorial")]

FINDING = "A coupon can be worth more than the cart, so `Cart.total` must stop at zero."
FIXED = SHOP["shop/cart.py"].replace(
    "sum(self.prices) - discount(coupon)", "max(0, sum(self.prices) - discount(coupon))"
)
#: Stands on PATH as `claude`, and starts the real one where it can reach only the scripted model.
_HOST = """#!{python}
import json, sys
from pathlib import Path
sys.path.insert(0, {root!r})
from tests.real_hosts.isolation import run_isolated
command = ["claude", *{options!r}, *sys.argv[1:]]
session = run_isolated({scratch!r}, command, json.loads({turns!r}), cwd=Path.cwd(), home=Path.home())
Path({scratch!r}, "requests.json").write_text(json.dumps(session.requests))
print(session.output)
sys.exit(session.code)
"""


class Jobs:
    """Takes the place of a CI runner: it gets Gitea's events by webhook, and runs the example's scripts."""

    def __init__(self, gitea):
        self._gitea, self._events = gitea, queue.Queue()
        events = self._events

        class Receiver(BaseHTTPRequestHandler):
            def do_POST(self):
                events.put(
                    (self.headers["X-Gitea-Event"], self.rfile.read(int(self.headers["Content-Length"])))
                )
                self.send_response(204)
                self.end_headers()

        self.server = HTTPServer(("127.0.0.1", 0), Receiver)
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        hook = {"url": f"http://127.0.0.1:{self.server.server_port}", "content_type": "json"}
        wanted = {
            "events": ["push", "issues", "issue_comment", "pull_request_comment"],
            "branch_filter": "main",
        }
        gitea.call("admin", "POST /repos/acme/shop/hooks", type="gitea", active=True, config=hook, **wanted)

    def run_until(self, words):
        """Runs a job for each event, up to the one that prints `words`."""
        gitea, printed = self._gitea, ""
        while words not in printed:
            name, body = self._events.get(timeout=90)
            job = Path(f"job-{len(list(Path().glob('job-*')))}").resolve()
            write_files(job, {"event.json": body})
            (job / "checkout").mkdir()
            if name == "push":
                git(job, "clone", "-q", "--depth=1", f"{gitea.url}/acme/shop.git", "checkout")
            context = {
                "vars.KNOWLEDGE_URL": f"{gitea.url}/acme/shop-knowledge.git",
                "secrets.KNOWLEDGE_TOKEN": gitea.tokens["lead"],
                "github.server_url": gitea.url,
                "github.token": gitea.tokens["reader"],
            }
            variables = {"HOME": job, "ORCHESTRATOR_CACHE": job / "cache", "GITEA_ACTIONS": "true"}
            variables |= {"GITHUB_EVENT_NAME": name, "GITHUB_EVENT_PATH": job / "event.json"}
            variables |= {"GITHUB_WORKSPACE": job / "checkout"}
            done = run_workflow("knowledge.yml", context, variables, install=False)
            printed = done.stdout
            print(f"[{name}]", printed, done.stderr)
            assert (done.returncode, done.stderr) == (0, "")


@pytest.fixture
def jobs(gitea, make_repo):
    """A team with a repository `acme/shop`, and an empty one for its knowledge."""
    for name in ("shop", "shop-knowledge"):
        gitea.call("admin", "POST /orgs/acme/repos", name=name, default_branch="main", private=name != "shop")
        for user in ("dev", "lead"):
            gitea.call("admin", f"PUT /repos/acme/{name}/collaborators/{user}", permission="write")
    shop = make_repo(SHOP, "first-clone")
    commit(shop, {"AGENTS.md": "Name things plainly.\n"})
    git(shop, "push", "-q", gitea.clone_url("dev", "acme/shop"), "main")
    settings = "[user]\nname = Dev\nemail = dev@example.com\n[credential]\nhelper = store\n"
    signed_in = gitea.url.replace("//", f"//dev:{gitea.tokens['dev']}@")
    write_files(Path.home(), {".gitconfig": settings, ".git-credentials": f"{signed_in}\n"})
    started = Jobs(gitea)
    yield started
    started.server.shutdown()
    started.server.server_close()
    for name in ("shop", "shop-knowledge"):
        gitea.call("admin", f"DELETE /repos/acme/{name}")


def stand_in_for_claude(folder, turns, *options):
    script = _HOST.format(
        python=sys.executable, root=str(ROOT), scratch=str(folder), turns=json.dumps(turns), options=options
    )
    write_files(folder, {"claude": script})
    (folder / "claude").chmod(0o755)


def on_forge(gitea, user, route, **body):
    return gitea.call(user, route.replace(" ", " /repos/acme/shop"), **body)


def review_and_merge(gitea, page, body=""):
    """Gives what the reviewer taught."""
    eventually(lambda: gitea.attempt("dev", "GET /repos/acme/shop/branches/negative-total").is_success)
    pull = {"title": "Keep it at zero", "body": body, "head": "negative-total", "base": "main"}
    number = on_forge(gitea, "dev", "POST /pulls", **pull)["number"]
    (comment,) = fenced(page, "text")
    on_forge(gitea, "lead", f"POST /issues/{number}/comments", body=comment)
    gitea.merge("lead", "acme/shop", number, "squash")
    return comment.removeprefix("Lesson: ").strip()


def accept_in_the_browser(terminal, browser, lesson):
    with terminal.start(terminal.blocks.pop(0)[1]) as ui:
        try:
            tab = browser.new_page()
            tab.goto(ui.stdout.readline())
            assert "must stop at zero" in tab.inner_text("main")
            tab.get_by_role("link", name="Review").first.click()
            assert lesson in tab.inner_text("main")
            with tab.expect_navigation():
                tab.get_by_role("button", name="Accept").click()
        finally:
            os.killpg(ui.pid, 15)


@pytest.mark.timeout(600)
def test_the_tutorial(gitea, jobs, browser, tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text().replace("https://github.com/acme", f"{gitea.url}/acme")
    home, host = Path.home(), tmp_path / "host"
    path = os.pathsep.join([str(host), str(Path(sys.executable).resolve().parent), os.defpath])
    variables = {"PIP_CONSTRAINT": str(ROOT / "constraints.txt")}
    # Only what is imported is compiled, and only once.
    variables |= {"PIP_COMPILE": "0", "PYTHONDONTWRITEBYTECODE": ""}
    # Where the isolated host looks for the cache.
    variables |= {"ORCHESTRATOR_CACHE": str(home / "cache")}
    terminal = Terminal(page, PATH=path, PWD=str(ROOT), PYTHONPATH="", BROWSER="true", **variables)
    (home / "tmp").mkdir()

    def requests():
        return json.loads((host / "requests.json").read_text())

    cart = home / "shop/shop/cart.py"
    turns = [*read("claude", cart), *create("claude", cart, FIXED.replace("max(0,", "max(float(0),"))]
    turns += [
        *create("claude", cart, FIXED),
        "Fixed.",
        *shell("claude", f"orchestrator memory add '{FINDING}'"),
    ]
    stand_in_for_claude(host, turns, "--permission-mode", "acceptEdits", "-p")
    terminal.run()
    Path("temp").mkdir()
    Path("temp/orchestrator").symlink_to(home / "orchestrator-venv")
    for _step in ("connect", "write the rule", "add it", "open the agent", "look"):
        terminal.run()
    first, *_, last = requests()
    assert "Prices are integers, in cents." in first and "shop/cart.py" in first
    assert "Your change breaks a rule" in last and "Before you finish" in last

    terminal.run()
    terminal.run()
    label = on_forge(gitea, "lead", "POST /labels", name="agent", color="#000000")["id"]
    terminal.run()
    lesson = review_and_merge(gitea, page)
    jobs.run_until("Closed branch-negative-total")

    accept_in_the_browser(terminal, browser, lesson)

    title = "A coupon changes the tax in the cart total"
    on_forge(gitea, "dev", "POST /issues", title=title, labels=[label])
    jobs.run_until("shop#2")
    terminal.run()
    package = terminal.run()
    assert FINDING in package and "stale" not in package.lower()

    findings = home / "sandbox/.knowledge/shelf/demand/shop#2/findings.md"
    stand_in_for_claude(host, create("claude", findings, "- Tax is added in `Cart.total`, after coupons."))
    terminal.run()
    assert all(told in requests()[0] for told in (FINDING, lesson, "Name things plainly."))
    assert "after coupons" in terminal.type("orchestrator memory search tax --demand 'shop#2'")
    assert not terminal.blocks


@pytest.mark.timeout(600)
def test_the_tutorial_of_release_1_1(gitea, jobs, browser, tmp_path):
    old = ROOT / ".old-releases/1.1/source"
    page = (old / "docs/tutorial.md").read_text().replace("https://github.com/acme", f"{gitea.url}/acme")
    root, host, programs = Path.home() / "sandbox", tmp_path / "host", Path(sys.executable).parent
    cart, findings = root / "shop/shop/cart.py", root / ".knowledge/shelf/demand/shop#1/findings.md"
    turns = [*read("claude", cart), *create("claude", cart, FIXED), "Fixed."]
    stand_in_for_claude(host, [*turns, *create("claude", findings, f"- {FINDING}")])
    path = os.pathsep.join([str(host), str(programs), os.defpath])
    cache = str(Path.home() / "cache")
    terminal = Terminal(page, PATH=path, TOOL=str(old), BROWSER="true", ORCHESTRATOR_CACHE=cache)
    # This code is installed in its place.
    del terminal.blocks[0]
    for folder in (Path("temp"), Path.home() / "tmp"):
        folder.mkdir()
    Path("temp/orchestrator").symlink_to(programs.parent)

    def open_issue(title):
        number = on_forge(gitea, "dev", "POST /issues", title=title, labels=[label])["number"]
        jobs.run_until(f"shop#{number}")

    assert "warning" not in terminal.run()
    label = on_forge(gitea, "lead", "POST /labels", name="agent", color="#000000")["id"]
    terminal.run()
    open_issue("The cart total is negative with a large coupon")
    assert "shop#1" in terminal.run()
    assert "Prices are integers, in cents." in terminal.run()
    terminal.run()
    lesson = review_and_merge(gitea, page, "Closes #1")
    jobs.run_until("Closed shop#1")
    accept_in_the_browser(terminal, browser, lesson)
    open_issue("A coupon changes the tax in the cart total")
    package = terminal.run()
    assert FINDING in package and lesson in package and not terminal.blocks
