import pytest

from orchestrator.errors import BadInput, NotFound, Refused
from orchestrator.memory import memory_paths
from tests.helpers import commit_count, git, put, stored

LESSON = "Refunds need a ledger entry."


def statuses(project):
    return {one.id: one.status for one in project.memories.list(status="all")}


def test_restore_undoes_forget(project, close):
    active = project.memories.add(LESSON).id
    [proposal] = close("A-1", "Refunds are free.", proposed=True)

    project.memories.forget(active, proposal)
    assert set(statuses(project).values()) == {"forgotten"}
    assert (project.memories.list(), project.memories.search("refunds").hits) == ([], ())
    with pytest.raises(Refused, match="Bring it back with `memory restore`"):
        project.memories.accept(proposal)

    project.memories.restore(active, proposal)
    assert statuses(project) == {active: "active", proposal: "proposed"}


@pytest.mark.parametrize("step", ["accept", "confirm", "pin", "unpin", "forget", "restore"])
def test_each_step_is_harmless_to_repeat_and_all_or_nothing(project, cli, fixed_clock, step):
    memory_id = project.memories.add(LESSON).id
    before = commit_count(project)
    assert "no memory 'ffff'" in cli("memory", step, memory_id, "ffff", code=2).err
    assert commit_count(project) == before

    first = cli("memory", step, memory_id, "--json").json
    before = commit_count(project)
    fixed_clock(days=1)

    assert cli("memory", step, memory_id, "--json").json == first
    assert commit_count(project) == before


def test_a_superseded_memory_leaves_recall_and_can_be_restored(project):
    old = project.memories.add(LESSON).id
    new = project.memories.add("Refunds skip the ledger.", supersedes=[old]).id
    assert [hit.id for hit in project.memories.search("refunds").hits] == [new]
    assert f"superseded_by: {new}" in stored(project, memory_paths.memory_path(old))
    with pytest.raises(BadInput, match="cannot supersede itself"):
        project.memories.add(LESSON, supersedes=[old])

    project.memories.restore(old)
    project.memories.add("Refunds skip the ledger.", supersedes=[old])
    assert statuses(project) == {old: "superseded", new: "active"}

    project.memories.add(LESSON, supersedes=[new])
    assert statuses(project) == {old: "active", new: "superseded"}


def test_at_most_twenty_are_pinned(project):
    project.memories.import_lines("\n".join(f'{{"text": "Lesson {n}"}}' for n in range(21)))
    last, *others = statuses(project)
    project.memories.pin(*others)

    with pytest.raises(Refused, match="more than 20 memories would be pinned"):
        project.memories.pin(last)
    project.memories.forget(others[0])
    project.memories.pin(last)
    with pytest.raises(Refused, match="more than 20 memories would be pinned"):
        project.memories.restore(others[0])

    assert len(project.memories.list(pinned=True)) == 20


def test_only_an_active_shared_memory_can_be_pinned(project, open_demand):
    open_demand("A-1")
    with pytest.raises(Refused, match="until its demand A-1 closes"):
        project.memories.pin(project.memories.add(LESSON, demand="A-1").id)
    with pytest.raises(Refused, match="Run `memory accept` first"):
        project.memories.pin(project.memories.add("Refunds are free.", proposed=True).id)


def test_gc_drops_old_forgotten_text_and_keeps_it_forgotten(project, close, fixed_clock):
    old, recent, kept = close("A-1", LESSON, "Refunds are free.", "Refunds are slow.")
    project.memories.forget(old)
    fixed_clock(days=30)
    project.memories.forget(recent)
    assert project.memories.gc().memories == ()

    fixed_clock(seconds=1)
    assert [one.id for one in project.memories.gc().memories] == [old]

    assert "ledger" not in stored(project, memory_paths.memory_path(old))
    assert close("A-2", LESSON) == []
    assert statuses(project) == {old: "forgotten", recent: "forgotten", kept: "active"}
    with pytest.raises(Refused, match="dropped the text"):
        project.memories.restore(old)
    project.memories.add(LESSON)
    assert [hit.text for hit in project.memories.search("ledger").hits] == [LESSON]


def test_forgetting_everything_needs_the_words_and_touches_only_memories(project, close, cli):
    [memory_id] = close("A-1", LESSON)
    put(
        project,
        {"memory/a.md": "By hand.\n", memory_paths.SYSTEM_STATE: "State.\n", "rules/a.md": "A rule.\n"},
    )

    for typed in ("", "yes\n", "forget all\n"):
        assert (
            "confirm with the words FORGET ALL" in cli("memory", "forget", "--all", stdin=typed, code=3).err
        )
    assert "not both" in cli("memory", "forget", code=2).err
    assert cli("memory", "forget", "--all", stdin="FORGET ALL\r\n").out == "Forgot 2 memories.\n"

    touched = git(project.location, "diff-tree", "-r", "--name-only", "HEAD~", "HEAD").split("\n")
    assert touched == ["memory/a.md", memory_paths.memory_path(memory_id)]
    assert set(statuses(project).values()) == {"forgotten"}


@pytest.mark.parametrize("name", ["", "../x", "memory/README.md", "rules/README.md", "a b", "a\0"])
def test_a_name_that_is_no_memory_is_not_found(project, name):
    with pytest.raises(NotFound, match="There is no memory"):
        project.memories.forget(name)
