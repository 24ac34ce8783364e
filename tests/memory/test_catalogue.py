import json
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.base import worker_pool
from orchestrator.memory import catalogue, catalogue_tables
from orchestrator.memory.catalogue_tables import CORPORA, RECALLABLE
from orchestrator.memory.revision import Revision
from orchestrator.search.memories import by_words
from orchestrator.store import disk
from tests.helpers import git, put

WORDS = ["ledger", "refund", "coupon", "gateway", "receipt"]


def fill(project, size=30):
    texts = (f"{WORDS[n % 5]} {WORDS[n % 3]} number{n}" for n in range(size))
    project.memories.import_lines("\n".join(json.dumps({"text": text}) for text in texts))


def answers(project, home=""):
    """What every kind of query gives. Each `home` has a cache of its own."""
    stored = Revision(project.workspace.read(), home=home).catalogue
    listed = catalogue.Selection(stored)
    active, wordings = listed.with_status("active"), stored.wordings()
    return {
        "ranked": [by_words.scored(stored, "ledger refund\ncoupon", 50, corpus) for corpus in RECALLABLE],
        "few": [[one[1:] for one in stored.candidates(corpus, WORDS[:3], 2)] for corpus in CORPORA],
        "frequencies": [stored.frequencies(corpus, WORDS) for corpus in CORPORA],
        "totals": [*map(stored.totals, ("area", "corpus", "title"))],
        "anchored": [stored.anchored(["shop:a.py", "src/b.py", "0a0a0a0a"], most) for most in (None, 1)],
        "citing": stored.citing(["shop:a.py", "D-1", "twin", "memory/a.md"]),
        "memories": (stored.memories(), stored.active(), stored.pinned(), stored.standing(), stored.debts()),
        "marked": (stored.judged(), stored.branches(), stored.with_ids(["twin"]), stored.outlines()),
        "listed": (
            listed[:],
            active.oldest_first()[:2],
            active.for_repo("web")[:],
            len(active.of_kind("debt")),
        ),
        "filtered": (active.since(1e9, ["D-1"], [])[:], listed.containing(["ledger"], 3)),
        "wordings": {key: stored.numbered([number])[number] for key, number in wordings.items()},
        "documents": (stored.wiki_pages(), stored.entity_names(), stored.sizes("memory/pages")),
        "others": (stored.closed_demands(), stored.problems()),
    }


def files_read(monkeypatch):
    read = []
    rows_of = catalogue_tables.rows_of
    monkeypatch.setattr(catalogue_tables, "rows_of", lambda batch: read.extend(dict(batch)) or rows_of(batch))
    return read


_KEYS = [
    "id: twin",
    "status: proposed",
    "status: forgotten",
    "pinned: true",
    "anchors: shop:a.py#f @ 0a0a0a0a",
    "mentions:\n- shop:a.py\n- web:c.js",
    "kind: [broken",
    "kind: howto",
    "kind: debt",
    "date: 2024-01-02",
    "demand: D-1",
    "supersedes: twin",
    "helped: D-2",
    "branches: v1",
    "entity: service",
    "tags: [coupon]",
    f"source: docs/a.md\nsha256: {'0' * 64}",
]
_FILE = st.builds(
    lambda keys, words: "\n".join(["---", "actor: a", *keys, "---", " ".join(words), ""]),
    st.lists(st.sampled_from(_KEYS), max_size=3, unique=True),
    st.lists(st.sampled_from([*WORDS, "\n", "\n\n## Part\n", "src/b.py", "[a](/memory/a.md)"]), max_size=8),
)
_MEMORY_PATHS = [
    f"memory/{name}.md" for name in ("a", "b", "x/c", "x/y/d", "by-id/tw/twin", "demands/00/D-1")
]
_OTHER_PATHS = ["memory/pages/files/a.md", "memory/reports/r.md", "memory/a.txt", "wiki/A.md", "wiki/B.md"]
_EDITS = st.one_of(
    st.dictionaries(st.sampled_from(paths), st.none() | st.just(b"\xff") | _FILE | _FILE, min_size=1)
    for paths in (_MEMORY_PATHS, [*_MEMORY_PATHS, *_OTHER_PATHS, "inherited/base/facts/f.md"])
)


@pytest.fixture(params=["copied", "changed in memory"])
def after_a_write(request, monkeypatch):
    """Only a large catalogue is changed in memory."""
    if request.param != "copied":
        monkeypatch.setattr(catalogue, "_BYTES_PER_CHANGE", 1)


def test_a_few_changes_write_nothing_until_they_are_many(project, monkeypatch):
    monkeypatch.setattr(catalogue, "_BYTES_PER_CHANGE", 1)
    monkeypatch.setattr(catalogue, "_MOST_CHANGES", 3)
    fill(project)
    answers(project)

    def files():
        stored = project.workspace.revision().cache.glob("memories-*/*")
        return {file: (file.stat().st_ctime_ns, file.read_bytes()) for file in stored}

    before = files()
    for number in range(4):
        assert files() == before
        put(project, {f"memory/{number}.md": "A ledger of " + " ".join(f"w{n}" for n in range(900))})
        assert answers(project) == answers(project, f"new-{number}")
        catalogue._changed.cache_clear()
    assert len(files()) == len(before) + 1


def test_diffs_and_a_whole_build_give_the_same_answers(project, after_a_write):
    fresh = count()

    @settings(max_examples=30)
    @given(_EDITS)
    def check(edits):
        put(project, edits)
        assert answers(project) == answers(project, f"new-{next(fresh)}")

    check()


@pytest.mark.parametrize("name", ["wiki", "inherited"])
def test_a_file_can_have_the_name_of_a_folder_that_is_read(project, name, after_a_write):
    for number, edits in enumerate([{name: "See the site."}, {}, {name: None}]):
        put(project, edits | {f"memory/{number}.md": "A ledger."})
        assert len(project.workspace.revision().catalogue.memories()) == number + 1


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_branch_that_was_set_back_leaves_no_trace(project, is_pruned, after_a_write):
    fill(project)
    first = project.workspace.read().commit
    before = answers(project)
    put(project, {"memory/a.md": "The ledger opens with sesame."})
    assert answers(project) != before

    git(project.location, "update-ref", "HEAD", first)
    if is_pruned:
        git(project.location, "gc", "--quiet", "--prune=now")
    put(project, {"memory/b.md": "A refund."})

    assert answers(project) == answers(project, "new")
    assert not any(
        b"sesame" in file.read_bytes() for file in project.workspace.revision().cache.rglob("*.db")
    )


def test_a_build_that_a_rewrite_overtakes_is_not_stored(project, monkeypatch):
    first, rows_of = project.workspace.read().commit, catalogue_tables.rows_of
    put(project, {"memory/a.md": "The ledger opens with sesame."})

    def overtaken(batch):
        git(project.location, "update-ref", "HEAD", first)
        project.workspace.read()
        return rows_of(batch)

    monkeypatch.setattr(catalogue_tables, "rows_of", overtaken)
    revision = project.workspace.revision()

    assert len(revision.catalogue.memories()) == 1
    assert [file.name for file in revision.cache.glob("memories-*/*")] == ["build.lock"]


def test_one_new_memory_is_all_that_is_read(project, monkeypatch, after_a_write):
    fill(project)
    project.memories.search("ledger")
    put(project, {"memory/new.md": "Zebras cross here.\n"})
    read = files_read(monkeypatch)

    assert [hit.ref for hit in project.memories.search("zebra").hits] == ["memory/new.md"]
    put(project, {"rules/a.md": "A rule.\n"})
    project.memories.search("zebra")

    assert read == ["memory/new.md"]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:5000], lambda data: data.replace(b"ledger", b"lodger")],
    ids=["emptied", "cut", "altered"],
)
@pytest.mark.parametrize("then_write", [False, True])
def test_damage_changes_no_result(project, damage, then_write, after_a_write):
    fill(project)
    cache = project.workspace.revision().cache
    # The second read checks the file, and a process remembers that.
    for _ in range(2):
        answers(project)
    for file in cache.rglob("*.db"):
        file.write_bytes(damage(file.read_bytes()))
    if then_write:
        put(project, {"memory/new.md": "A ledger.\n"})

    assert answers(project) == answers(project, "new")


def test_old_databases_and_what_a_killed_writer_left_are_cleared(project):
    project.memories.search("ledger")
    [folder] = project.workspace.revision().cache.glob("memories-*")
    leftover = folder / ".abc.db.123.tmp"
    leftover.write_bytes(b"half a database")
    os.utime(leftover, (0, 0))

    for number in range(6):
        put(project, {"memory/a.md": f"Ledger {number}.\n"})
        assert project.memories.search("ledger").hits[0].text == f"Ledger {number}."

    assert len(list(folder.glob("*.db"))) == 4
    assert not leftover.exists()


def test_readers_of_different_commits_do_not_disturb_each_other(project, after_a_write):
    commits = []
    for number in range(6):
        put(project, {"memory/a.md": f"Ledger {number}.\n"})
        commits.append(project.workspace.read().commit)

    def read(turn):
        return project.memories.search("ledger", at=commits[turn % 6]).hits[0].text

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(read, range(36))) == [f"Ledger {turn % 6}." for turn in range(36)]


def test_the_cache_can_vanish_during_a_read(project):
    fill(project)
    project.memories.search("ledger")

    stored = project.workspace.revision().catalogue
    shutil.rmtree(project.workspace.revision().cache)
    assert len(stored.memories()) == 30


def test_a_writer_never_waits_for_a_reader_that_is_building(project, monkeypatch):
    """That reader may need the writers' lock, to repair the cache of a remote."""
    memory_id = project.memories.add("Ledger first.").id
    [folder] = project.workspace.revision().cache.glob("memories-*")
    monkeypatch.setattr(disk, "_LOCK_SECONDS", 0.1)

    with disk.locked(folder / "build.lock"):
        assert project.memories.pin(memory_id).memories[0].pinned
        assert len(project.memories.forget_all("FORGET ALL").memories) == 1


@pytest.mark.parametrize("can_start", [True, False])
def test_another_process_builds_a_large_catalogue_meanwhile(project, monkeypatch, tmp_path, can_start):
    fill(project)
    expected, snapshot = answers(project), project.workspace.read()
    cache, read = Revision(snapshot, home="new").cache, files_read(monkeypatch)
    monkeypatch.setattr(catalogue, "_FILES_FOR_A_BUILDER", 10)
    monkeypatch.setattr(worker_pool, "cores", lambda: 2)
    if not can_start:
        monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))

    def until_it_is_stored():
        deadline = time.monotonic() + 60
        while not any(cache.glob("memories-*/*.db")) and time.monotonic() < deadline:
            time.sleep(0.01)

    catalogue.build_during(until_it_is_stored, snapshot, cache)

    assert answers(project, "new") == expected
    assert bool(read) != can_start
    catalogue.build_during(lambda: pytest.fail("One is stored already."), snapshot, cache)


def test_the_other_process_ends_with_the_one_that_started_it(project, monkeypatch, tmp_path):
    snapshot, cache = project.workspace.read(), tmp_path / "derived"
    place = str(snapshot.git_dir), snapshot.commit, str(cache)
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])
    pool = worker_pool.Pool(f"from orchestrator.memory.catalogue import _build_at; _build_at(*{place!a})")

    # It would wait for this lock for minutes.
    with disk.locked(catalogue._folder_in(cache) / "build.lock"), pool.starting(1):
        [builder] = pool._spare
        builder.stdin.close()
        assert builder.wait(60) == 1
