"""`format-2/` is format 2 as release 2.0 stored it, with each kind of record, and the files beside it.

The home folder was `/home/tester`, and `shop.fast-export` has the commits of the checkout that was joined.
"""

import json
import shutil
import sqlite3
import subprocess
from contextlib import chdir, closing
from pathlib import Path

import pytest

from orchestrator import Project
from orchestrator.api.branches.syncing import sync
from orchestrator.api.events import event_records, review_comments
from orchestrator.demands import demand_folder
from orchestrator.memory import memory_file
from orchestrator.sandbox.lock import read_lock
from orchestrator.text import frontmatter
from orchestrator.web import ui_routes
from tests.helpers import git, stored
from tests.release import frozen
from tests.release.tour import KNOWLEDGE, SOURCE
from tests.server.conftest import serve, tokens  # noqa: F401
from tests.server.sign_in.hosting import ByHand

FROZEN = Path(__file__).with_name("format-2")
FEES = "The fees in shop/fees.py include tax."


@pytest.fixture
def kb(tmp_path, monkeypatch, fixed_clock):
    fixed_clock(days=353)
    return frozen.opened(FROZEN, tmp_path, monkeypatch)


@pytest.fixture
def at_its_url(kb, tmp_path):
    """The same knowledge where the files outside it expect it."""
    git(tmp_path, "clone", "-q", "--bare", kb.location, "knowledge.git")
    (Path.home() / ".gitconfig").write_text(
        f'[url "file://{tmp_path}/"]\ninsteadOf = {KNOWLEDGE.removesuffix("knowledge.git")}\n'
    )
    return Project.open(KNOWLEDGE)


def test_the_fixture_is_frozen():
    assert frozen.digest(FROZEN) == "fff961cfae74c10d"


def test_every_file_opens_with_no_problem_or_warning(kb, caplog):
    frozen.assert_every_file_opens(kb, caplog)


def test_a_demand_or_a_memory_that_is_written_again_keeps_every_key(kb):
    def keys():
        return {path: json.loads(stored(kb, path)) for path in demands} | {
            path: frontmatter.parse(stored(kb, path), path) for path in memories
        }

    def write_again(draft):
        for path in demands:
            demand = demand_folder.load(draft, path.split("/")[1])
            draft.put(path, "{}")
            demand_folder.save(draft, demand)
        for path in memories:
            memory = memory_file.load(draft, path)
            draft.delete(path)
            memory_file.save(draft, memory)
        draft.put("note.txt", "Written again.\n")

    paths = [path for path, _ in kb.workspace.read().walk("")]
    demands = [path for path in paths if path.endswith("/demand.json")]
    memories = [path for path in paths if path.endswith(".md") and ("/by-id/" in path or "/memory/" in path)]
    before = keys()
    kb.workspace.write(write_again)
    assert min(len(demands), len(memories)) > 20
    assert keys() == before


def test_a_package_has_each_kind_of_knowledge_for_its_audience(kb):
    plain, reviewers = (kb.packages.build("D-5", audience=name).text for name in (None, "reviewer"))
    for expected in (
        "Prices are integers.",
        "Log no addresses.",
        "Run the tests with pytest -q.",
        "The fee is shown before tax",
    ):
        assert expected in plain
    assert ("Read the tests first." in plain, "Read the tests first." in reviewers) == (False, True)


def test_checks_violations_and_counts(kb):
    kinds = {check.kind for check in kb.checks.list().checks}
    assert kinds == {"forbid_code", "forbid_text", "forbid_edit", "require_change", "forbid_command"}
    states = [one["state"] for name in ("D-4", "D-5") for one in kb.demands.show(name).violations]
    assert sorted(states) == ["excused", "mended", "refused"]
    evidence = kb.curation.digest("30d").evidence
    assert (evidence.work.turns, evidence.work.tokens, evidence.work.rounds) == (2, 200, 1)
    assert [(one.rule, one.count) for one in evidence.repeated_rules] == [("rules/logging.md", 1)]


def test_remedies_release_branches_and_what_waits_for_a_merge(kb):
    found = {one.text: one for one in kb.memories.list(status="all")}
    remedy = "In site, use `{}` instead of `pytest`, which fails with: No module named web.".format
    assert [found[remedy(one)].status for one in ("python -m pytest", "uv run pytest")] == [
        "superseded",
        "active",
    ]
    assert list(found["The old line has no coupon service."].branches) == ["v1.x"]
    assert found["`convert` in shop/rates.py takes cents, never euros."].unlanded
    assert found["Reset the rates with `make rates`."].status == "proposed"
    kb.demands.close("D-4")
    assert "Reset the rates with `make rates`." in [one.text for one in kb.memories.list(kind="howto")]


def test_releases_and_kept_answers(kb):
    published = kb.releases.show("1.0")
    assert (published.status, published.rollback) == ("published", "Deploy 0.9.")
    assert [(one.subject, list(one.demands)) for one in published.changes] == [("Add a notice", ["D-1"])]
    assert [one.status for one in kb.releases.list() if one.name == "1.1"] == ["open"]
    assert kb.answers.find("How is the total made?", similarity=1).hit.text == "By a sum."


def test_what_events_left(kb):
    snapshot = kb.workspace.read()
    assert len(review_comments.load(snapshot, "site")) == 7
    for file in (event_records.Positions, event_records.HarvestPositions):
        assert file.load(snapshot, "site").lists
    assert [one.author for one in event_records.SeenMerges.load(snapshot, "site").merges.values()] == [
        "member"
    ]
    assert [one.id for one in kb.demands.list() if one.proposed] == ["site#8"]


def test_its_open_orders_are_applied_and_its_proposed_changes_accepted(kb):
    for order in (one.id for one in kb.demands.list(status="open") if one.id.startswith("curate-")):
        assert order in kb.packages.build(order).text
        kb.curation.apply(order, "{}")
    changes = [item for item in kb.curation.review() if item.diff]
    kb.memories.accept(*(item.id for item in changes if "very short" not in str(item.diff)))
    assert [kb.rules.get(name).text for name in ("style", "restarts")] == [
        "Keep functions under a page.",
        "Drain the queue.",
    ]
    assert kb.rules.get("rules/checks/site/with-changes.md").checks
    assert "Deploy with `make ship`." in [one.text for one in kb.memories.list(kind="howto")]


def test_a_joined_checkout_keeps_its_private_memory_its_branch_and_its_remedies(at_its_url, tmp_path, cli):
    git(tmp_path, "init", "-q", "-b", "main", "shop.git")
    with (FROZEN / "shop.fast-export").open() as commits:
        subprocess.run(["git", "-C", "shop.git", "fast-import", "--quiet"], stdin=commits, check=True)
    git(tmp_path, "clone", "-q", "--branch", "shipping", SOURCE, "joined")
    state = shutil.copytree(FROZEN / "state", Path.home() / ".local/state/orchestrator")
    for file in state.rglob("*.json"):
        file.write_text(file.read_text().replace("/home/tester", str(tmp_path)))
    (checkout,) = (state / "checkouts").iterdir()
    (tmp_path / "joined/.git/orchestrator-joined").write_text(checkout.name)

    with chdir("joined"):
        for text in ("Answer briefly.", FEES):
            assert text in [hit.text for hit in Project.open().memories.search(text).hits]
        call = {"session_id": "s", "cwd": str(Path.cwd()), "tool_name": "Bash"}
        call |= {
            "tool_input": {"command": "yarn test"},
            "error": "Exit code 127\nbash: yarn: command not found",
        }
        for event in ("start", "failure"):
            told = cli("sandbox", "hook", event, "--host", "claude", "--user", stdin=json.dumps(call)).out
        assert "use `npm test`" in told

        git(".", "push", "-q", "origin", "shipping:refs/heads/landed")
        git(tmp_path / "shop.git", "update-ref", "refs/heads/main", "landed")
        git(".", "fetch", "-q")
        sync(Project.open().workspace)
    assert [one.status for one in at_its_url.memories.list() if one.text == FEES] == ["active"]
    assert at_its_url.curation.digest("30d").evidence.work.turns == 3


def test_the_servers_files_and_a_sandboxs_lock(at_its_url, tmp_path, monkeypatch, serve):  # noqa: F811
    shutil.copytree(FROZEN / "sandbox", tmp_path / ".knowledge")
    assert (read_lock(tmp_path).demand, list(read_lock(tmp_path).given)) == ("D-5", ["claude"])

    monkeypatch.setenv("ORCHESTRATOR_TOKENS", shutil.copy(FROZEN / "tokens.json", tmp_path))
    with closing(sqlite3.connect(tmp_path / "sign-in.sqlite")) as database:
        database.executescript((FROZEN / "sign-in.sql").read_text())
    server = serve(KNOWLEDGE, pages=ui_routes.routes)
    assert server.ask(ByHand(server.url).tokens(name="lead")["access_token"], "demands")["demands"]
