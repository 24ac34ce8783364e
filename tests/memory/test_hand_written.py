from orchestrator.memory import hand_written, memory_file
from orchestrator.store import cache, memory_paths
from tests.helpers import put

LESSON = "Refunds need a ledger entry."


def test_words_are_compared_with_every_hand_written_file(project, close):
    others = {f"memory/a/{n}.md": f"Note {n}.\n" for n in range(600)}
    gone = "---\nstatus: forgotten\n---\nRefunds are free.\n"
    put(project, others | {"memory/z/kept.md": LESSON, "memory/zz.md": gone, "memory/bad.md": b"\xff"})

    close("A-1", LESSON, "Refunds are free.")

    hits = project.memories.search("refunds").hits
    assert [(hit.ref, hit.sources) for hit in hits] == [("memory/z/kept.md", ("A-1",))]


def test_the_cache_follows_edits_and_survives_damage(project, monkeypatch):
    def paths():
        return hand_written.paths(project.workspace.read())

    put(project, {"memory/a.md": "One.\n", "memory/b/c.md": "Two.\n"})
    paths()
    put(project, {"memory/a.md": None, "memory/b/d.md": "---\nid: three\n---\nThree.\n"})
    project.memories.add(LESSON)
    expected = {memory_file.id_of("Two."): ["memory/b/c.md"]}
    expected |= {key: ["memory/b/d.md"] for key in ("three", memory_file.id_of("Three."))}
    assert paths() == expected

    cached = list(cache.root().glob("derived/*/hand-written-*/*.db"))
    assert cached
    for file in cached:
        file.write_bytes(b"damaged")
    assert paths() == expected

    monkeypatch.delattr(memory_file, "parse")
    assert paths() == expected


def test_forgetting_takes_every_copy_of_the_words_out_of_recall(project):
    memory_id = project.memories.add(LESSON).id
    put(project, {"memory/a.md": LESSON, "memory/b.md": LESSON.upper()})

    project.memories.forget(memory_id)
    assert project.memories.search("refunds").hits == ()

    project.memories.restore(memory_id)
    assert [hit.id for hit in project.memories.search("refunds").hits] == [memory_id]


def test_no_replay_revives_a_memory_with_its_own_id_after_gc(project, close, fixed_clock):
    put(project, {"memory/a.md": f"---\nid: refunds\n---\n{LESSON}\n"})
    assert close("A-1", LESSON) == ["refunds"]
    project.memories.forget("refunds")
    fixed_clock(days=40)
    project.memories.gc()

    assert close("A-1", LESSON) == []
    assert project.memories.add(LESSON).status == "active"


def test_only_files_that_a_cached_catalogue_cannot_vouch_for_are_read(project, monkeypatch):
    def path(text):
        return memory_paths.memory_path(memory_file.id_of(text))

    def stored(first, now):
        return {path(first): f"---\nid: {memory_file.id_of(first)}\n---\n{now}\n"}

    put(project, stored("One.", "One.") | stored("Two.", "Second.") | stored("Three.", "Three."))
    project.memories.search("one")
    put(project, stored("Three.", "Third."))
    read, not_as_stored = [], hand_written._not_as_stored
    monkeypatch.setattr(hand_written, "_QUICK_TO_READ", 0)
    monkeypatch.setattr(
        hand_written, "_not_as_stored", lambda at, files: read.extend(dict(files)) or not_as_stored(at, files)
    )

    found = hand_written.paths(project.workspace.read())

    assert sorted(read) == sorted([path("Two."), path("Three.")])
    assert found[memory_file.id_of("Second.")] == [path("Two.")]
    assert found[memory_file.id_of("Third.")] == [path("Three.")]
