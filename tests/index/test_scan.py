import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from orchestrator import Project, Unavailable
from orchestrator.base.worker_pool import Pool
from orchestrator.index import scan, update
from orchestrator.index.file_record import Job
from tests.helpers import ROOT, SHOP, commit

CRASH = "it crashes the parser or takes too much memory"


def batch(*names):
    return [(Job(name, "0" * 40, ()), b"def f(): ...\n", None) for name in names]


def test_workers_give_the_same_bytes_and_report_progress(project, shop, monkeypatch):
    monkeypatch.setattr(scan, "_SMALL_TOTAL_BYTES", 100)
    monkeypatch.setattr(scan, "_LEAST_BATCH_BYTES", 100)
    steps = []

    @contextmanager
    def progress(label, total):
        yield steps.append
        assert (label, total) == ("Indexing shop", sum(steps))

    assert Project.open(project.location, progress=progress).index.check().problems == ()
    assert sum(steps) == len("".join(SHOP.values()))


@pytest.mark.parametrize("lines", [1, 2000])
def test_workers_that_started_early_end_whether_used_or_not(project, shop, monkeypatch, lines):
    started, start = [], Pool._start
    monkeypatch.setattr(update, "_LARGE_SHARDS", 0)
    monkeypatch.setattr(Pool, "_start", lambda pool: started.append(start(pool)) or started[-1])
    commit(shop, {"more.py": "def more(): ...\n" * lines})

    assert project.index.update().repos[0].parsed == 1
    assert 1 <= len(started) <= 2
    assert all(process.returncode is not None for process in started)


def test_a_script_without_a_main_guard_runs_once(project, shop, tmp_path):
    commit(shop, {f"data{n}.txt": f"word{n} " * 100_000 for n in range(3)})
    script = tmp_path / "script.py"
    script.write_text(
        "from orchestrator import Project\n"
        f"print(Project.open({project.location!r}).index.update().repos[0].parsed)\n"
    )
    # The folder that the caller is in must not be able to shadow a module.
    (tmp_path / "cwd").mkdir()
    (tmp_path / "cwd/pickle.py").write_text("raise SystemExit(1)\n")
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    assert subprocess.check_output([sys.executable, script], cwd=tmp_path / "cwd", env=env) == b"3\n"


def dying_on(monkeypatch, path, number):
    program = (
        "import os; from orchestrator.index import recorder; record = recorder._stages\n"
        f"recorder._stages = lambda job, *rest: os.kill(os.getpid(), {number}) if job.path == {path!r} "
        "else record(job, *rest)\n"
        "recorder.serve()"
    )
    monkeypatch.setattr(scan, "_PROGRAM", program)


def test_a_file_that_crashes_the_parser_is_skipped(monkeypatch):
    dying_on(monkeypatch, "b.py", signal.SIGSEGV)
    (records,) = scan.run_in_workers([batch("a.py", "b.py", "c.py")], 1)
    assert [record.listed.skipped for record in records] == ["", CRASH, ""]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the memory limit.")
def test_a_file_that_takes_too_much_memory_is_skipped(monkeypatch):
    program = "from orchestrator.index import recorder; recorder._MEMORY_BYTES = 200 << 20; recorder.serve()"
    monkeypatch.setattr(scan, "_PROGRAM", program)
    (records,) = scan.run_in_workers([[(Job("A.java", "0" * 40, ()), b"a<" * 20_000, None)]], 1)
    assert records[0].listed.skipped == CRASH


def test_a_file_that_never_ends_is_skipped(monkeypatch):
    program = (
        "from orchestrator.index import recorder; recorder._CPU_SECONDS = 0.01\n"
        "recorder._stages = lambda *_: any(iter(int, 1)); recorder.serve()"
    )
    monkeypatch.setattr(scan, "_PROGRAM", program)
    (records,) = scan.run_in_workers([batch("a.py")], 1)
    assert records[0].listed.skipped == "it takes the parser too much work"


def test_a_killed_worker_fails_the_run_instead_of_changing_its_result(monkeypatch):
    dying_on(monkeypatch, "a.py", signal.SIGKILL)
    with pytest.raises(Unavailable, match="A parser process was killed by signal 9"):
        list(scan.run_in_workers([batch("a.py")], 1))


@pytest.mark.parametrize("workers", [1, 2, 16])
def test_batches_hold_each_file_once_and_shrink_towards_the_end(workers):
    sizes = {Job(f"{n}.py", "0" * 40, ()): 10_000 for n in range(10_000)}
    large = Job("large.py", "0" * 40, ())
    groups = list(scan._groups(sizes | {large: 1_000_000}, workers))
    assert [job for group in groups for job in group] == [large, *sizes]
    assert len(groups[1]) > 200 and all(len(group) < 40 for group in groups[-workers:])
