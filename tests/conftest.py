import contextlib
import gc
import io
import itertools
import os
import shutil
import sys
from datetime import UTC, datetime, timedelta

import pygit2
import pytest
from hypothesis import HealthCheck, settings

from orchestrator import Project
from orchestrator.base import clock
from orchestrator.cli import main
from tests.git_server import GitServer
from tests.helpers import SHOP, Ran, commit, git
from tests.reuse import built_once, is_origin, point_at
from tests.tools import require

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Or each worker of each run would compile every test again.
sys.dont_write_bytecode = False

_numbers = itertools.count()
_RAM = "/dev/shm"
_FOREIGN = ("ORCHESTRATOR_", "GIT_", "GITHUB_", "GITLAB_", "CI_", "AWS_", "XDG_", "SSH_ASKPASS")
_FOREIGN += ("CLAUDE", "CODEX_", "COPILOT_", "CURSOR_", "GEMINI_", "OPENCODE")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Run the tests marked slow, and no others.")


def pytest_configure(config):
    """Much of a quick test's time is spent waiting for the disk, so they work in RAM where it has room."""
    with contextlib.suppress(OSError, AttributeError):
        ram = os.statvfs(_RAM)
        is_fit = ram.f_bavail * ram.f_frsize > 2 * 1024**3 and not ram.f_flag & os.ST_NOEXEC
        if is_fit and not config.getoption("--slow"):
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", _RAM)


def pytest_collection_modifyitems(config, items):
    """Without --slow a slow test is skipped with its reason. With it, a missing program is a failure."""
    slow = {item: mark for item in items if (mark := item.get_closest_marker("slow"))}
    if config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if item not in slow])
        items[:] = slow
        return
    for item, mark in slow.items():
        item.add_marker(pytest.mark.skip(f"It {mark.args[0]}. `make test-slow` runs it."))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported stays to the end, and looking for garbage in it would take half of the time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests wait for servers. More would make hosts' limits expire."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores + 1


@pytest.fixture
def tmp_path(tmp_path_factory, pytestconfig):
    """Pytest's own lists all earlier folders to number the next, and deletes them on one core at the end."""
    path = tmp_path_factory.mktemp(f"test-{next(_numbers)}", numbered=False)
    yield path
    is_wanted = any(str(one).startswith("--basetemp") for one in pytestconfig.invocation_params.args)
    if not is_wanted and not is_origin(path):
        shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees this machine's Git identity, configuration, caches, CI variables, hosts or cloud keys."""
    for name in [name for name in os.environ if name.startswith(_FOREIGN)]:
        monkeypatch.delenv(name)
    # The one thing that is shared, since a model is slow to download.
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface"))  # noqa: PTH111
    home = tmp_path / "home"
    home.mkdir()
    for name, value in {
        "HOME": home,
        "GIT_CONFIG_NOSYSTEM": "1",
        "ORCHESTRATOR_CACHE": tmp_path / "cache",
        "ORCHESTRATOR_ACTOR": "tester",
        "ORCHESTRATOR_DEBUG": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    }.items():
        monkeypatch.setenv(name, str(value))
    for level in (
        pygit2.enums.ConfigLevel.GLOBAL,
        pygit2.enums.ConfigLevel.XDG,
        pygit2.enums.ConfigLevel.SYSTEM,
    ):
        pygit2.settings.search_path[level] = str(home)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def fixed_clock(monkeypatch):
    """Stops the clock at 2026-01-15 12:00 UTC. `fixed_clock(days=3)` moves it on."""
    moment = [datetime(2026, 1, 15, 12, tzinfo=UTC)]
    monkeypatch.setattr(clock, "now", lambda: moment[0])

    def advance(**span):
        moment[0] += timedelta(**span)

    return advance


@pytest.fixture
def make_repo(tmp_path):
    """`make_repo(files, name)`: a source repository with one commit."""

    def make(files, name="shop", branch="main"):
        path = tmp_path / name
        path.mkdir()

        def build():
            git(path, "init", "-q", "-b", branch)
            commit(path, files, "Start")

        built_once(tmp_path, (name, branch), [name], build) if files is SHOP else build()
        return path

    return make


@pytest.fixture
def project(tmp_path):
    """An empty project in a local bare repository."""
    path = tmp_path / "kb.git"

    def build():
        Project.init(path, account="acme", project="shop", bare=True)

    built_once(tmp_path, "project", ["kb.git"], build)
    return Project.open(path)


@pytest.fixture
def shop(project, make_repo, tmp_path):
    """The source repository `shop` (see `helpers.SHOP`), registered and indexed in `project`."""
    path = make_repo(SHOP)

    def build():
        project.repos.add("shop", str(path))
        project.index.update()

    # Another fixture may have written to the knowledge first.
    before = project.workspace.store.snapshot().commit
    origin = built_once(tmp_path, ("shop", before), ["kb.git"], build)
    point_at(tmp_path, origin, project.location)
    return path


@pytest.fixture
def git_server(tmp_path):
    server = GitServer(tmp_path / "server")
    yield server
    server.stop()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium-headless-shell"))


@pytest.fixture(params=["url", "bare", "working"])
def location(request, tmp_path):
    """A new knowledge repository of each kind."""
    if request.param == "url":
        return Project.init(request.getfixturevalue("git_server").create("kb", branch="trunk")).location
    return Project.init(tmp_path / "kb", bare=request.param == "bare").location


@pytest.fixture
def cli(request, capsys, monkeypatch):
    """Runs the command line in this process. A test that also uses `project` needs no --kb."""
    if "project" in request.fixturenames:
        monkeypatch.setenv("ORCHESTRATOR_KB", request.getfixturevalue("project").location)

    def run(*args, stdin="", code=0):
        """Asserts the exit code, and returns `.out`, `.err` and `.json`."""
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        capsys.readouterr()
        with pytest.raises(SystemExit) as exited:
            main([str(arg) for arg in args])
        ran = Ran(exited.value.code, *capsys.readouterr())
        assert ran.code == code, ran.err
        return ran

    return run
