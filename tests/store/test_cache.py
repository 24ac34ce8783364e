import os
import shutil
import time

import pytest

from orchestrator import Project, Refused, Unavailable
from orchestrator.base import limits
from orchestrator.index.importers import Importers
from orchestrator.index.reader import RepoIndex
from orchestrator.memory.revision import Revision
from orchestrator.search.files import locate
from orchestrator.store import cache
from tests.helpers import commit, git, put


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


def test_a_fetch_that_fills_the_disk_goes_on_elsewhere(project, cli, tmp_path, monkeypatch):
    """A `git` in front of the real one answers as that does on a small disk."""
    front = tmp_path / "bin/git"
    front.parent.mkdir()
    front.write_text(
        f'#!/bin/sh\ncase "$*" in *{tmp_path}/cache*fetch*)  '
        'echo "fatal: write error: No space left on device" >&2; '
        f'exit 128;; esac\nexec {shutil.which("git")} "$@"\n'
    )
    front.chmod(0o755)
    monkeypatch.setenv("PATH", f"{front.parent}:{os.environ['PATH']}")
    ran = cli("demand", "open", "D-1", "--title", "Totals", "--kb", f"file://{project.location}")
    assert "ORCHESTRATOR_CACHE" in ran.err
    assert project.demands.show("D-1").status == "open"


def test_folders_that_cannot_be_written_inside_a_usable_cache_change_no_result(project, make_repo):
    project.repos.add("shop", str(make_repo({"totals.py": "def total(): ...\n"})))
    project.index.update()
    project.demands.open("D-1", title="Totals")
    project.memories.add("Totals are in cents.")
    usual = project.packages.build("D-1").text
    for folder in [one for one in cache.derived_folder(project.location).iterdir() if one.is_dir()]:
        shutil.rmtree(folder)
        folder.touch()

    assert project.packages.build("D-1").text == usual


def test_a_rewritten_history_empties_the_derived_folders_and_leaves_them_to_their_readers(project):
    project.memories.add("Coupons expire.")
    assert project.memories.search("coupons").hits
    derived = cache.derived_folder(project.location)
    folders = {file.parent for file in derived.rglob("*.db")}
    git(project.location, "update-ref", "HEAD", "HEAD~")
    project.workspace.read()
    assert folders and all(folder.is_dir() for folder in folders) and not list(derived.rglob("*.db"))


def test_a_reader_of_a_purged_commit_stores_nothing_and_readers_of_the_new_history_do(project, make_repo):
    def stored_by(snapshot):
        revision, before = Revision(snapshot), set(derived.rglob("*.db"))
        assert len(revision.catalogue.memories()) == 1
        locate(revision, "Open the ledger", repos=["shop"], limit=1)
        Importers(index := RepoIndex(snapshot, "shop"), derived, index.listing())
        return set(derived.rglob("*.db")) - before

    derived = cache.derived_folder(project.location)
    project.repos.add("shop", str(make_repo({"ledger.py": "import sesame\ndef open_with_sesame(): ...\n"})))
    put(project, {"memory/a.md": "The ledger opens."})
    kept = project.workspace.read()
    put(project, {"memory/a.md": "The ledger opens at nine."})
    clean = project.workspace.read().commit
    put(project, {"memory/a.md": "The ledger opens with sesame."})
    project.index.update()
    purged = project.workspace.read()
    git(project.location, "update-ref", "HEAD", clean)
    project.workspace.read()

    assert not stored_by(purged)
    assert len(stored_by(kept)) == 3
    put(project, {"memory/a.md": "The ledger is closed."})
    assert stored_by(project.workspace.read())
    assert not stored_by(purged)
    assert not any(b"sesam" in file.read_bytes() for file in derived.rglob("*") if file.is_file())


def test_credentials_share_an_entry_which_serves_only_those_that_were_accepted(git_server):
    old = cache.root() / "knowledge" / ("a" * 24)
    old.mkdir(parents=True)
    url = git_server.create("kb", credential="ci:" + "s3cr3t")
    Project.init(url)
    wrong = git_server.url("kb", "ci:" + "guess")
    assert cache.place("knowledge", url) == cache.place("knowledge", wrong) and not old.exists()
    assert not any(b"s3cr3t" in file.read_bytes() for file in cache.root().rglob("*") if file.is_file())
    with pytest.raises(Refused):
        Project.open(wrong).demands.list()
    git_server.fault = "down"
    assert Project.open(url, allow_stale=True).demands.list() == []
    with pytest.raises(Unavailable):
        Project.open(wrong, allow_stale=True).demands.list()


@pytest.mark.parametrize("from_checkout", [False, True])
def test_a_sources_entry_drops_what_a_force_push_purged(project, make_repo, from_checkout):
    source = make_repo({"a.py": "a = 1\n"})
    leaked = commit(source, {"b.py": "b = 2\n"})
    project.repos.add("shop", source.as_uri())
    project.index.update()
    git(source, "reset", "-q", "--hard", "HEAD~")
    project.index.update(source=source if from_checkout else None)
    entry = cache.place("sources", source.as_uri())
    assert leaked not in git(entry, "cat-file", "--batch-all-objects", "--batch-check")
