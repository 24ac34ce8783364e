import os
import shutil
import time

import pytest

from orchestrator import Project, limits
from orchestrator.store import cache


@pytest.mark.parametrize("trouble", ["Not a directory", "No space left"])
def test_a_cache_that_cannot_be_used_changes_no_result(project, cli, tmp_path, monkeypatch, trouble):
    project.demands.open("D-1", title="Totals")
    project.memories.add("Totals are in cents.")
    usual = project.packages.build("D-1").text
    monkeypatch.setenv("ORCHESTRATOR_CACHE", str(tmp_path / "bad/cache"))
    if trouble == "Not a directory":
        (tmp_path / "bad").touch()
    real = shutil.disk_usage
    monkeypatch.setattr(
        shutil, "disk_usage", lambda at: real(at)._replace(free=0 if "bad" in at.parts else 2**40)
    )
    ran = cli("package", "D-1", "--kb", f"file://{project.location}")
    assert ran.out == usual
    assert trouble in ran.err and ran.err.count("ORCHESTRATOR_CACHE") == 1
    Project.open(f"file://{project.location}").demands.close("D-1")
    assert project.demands.show("D-1").status == "closed"


def aged(path, hours):
    os.utime(path, (time.time() - hours * 3600,) * 2)
    return path


def test_what_is_old_or_beyond_the_limit_is_thrown_out_once_a_day(monkeypatch):
    monkeypatch.setattr(limits, "CACHE_BYTES", 250)
    entries = {}
    for name, hours in {"busy": 0, "recent": 2, "beyond": 3}.items():
        (cache.derived_folder(name) / "data").write_bytes(bytes(100))
        entries[name] = aged(cache.derived_folder(name), hours)
    earlier_version = entries["busy"] / "memories-0/a.db"
    earlier_version.parent.mkdir()
    earlier_version.touch()
    foreign = cache.root() / "derived/photos"
    foreign.mkdir()
    for path in (earlier_version, foreign):
        aged(path, 31 * 24)

    def left():
        cache.place("knowledge", "any")
        return [name for name, path in entries.items() if path.exists()]

    assert left() == ["busy", "recent", "beyond"]
    aged(cache.root() / "trimmed", 25)
    assert (left(), earlier_version.exists(), foreign.exists()) == (["busy", "recent"], False, True)
    aged(cache.root() / "trimmed", 25)
    aged(entries["recent"], 31 * 24)
    assert left() == ["busy"]
