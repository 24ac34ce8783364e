from dataclasses import replace

import pytest

from orchestrator import NotFound, Project
from orchestrator.api.memories import private_memories
from orchestrator.memory.memory_file import id_of
from tests.helpers import commit_count

TOKEN = "ghp_" + "a1B2" * 9


def test_a_private_memory_stays_with_its_writer(project, shop, cli, tmp_path, monkeypatch):
    project.demands.open("S-1", title="Show the plan")
    before = commit_count(project)
    added = cli("memory", "add", f"Show me the plan first. {TOKEN}", "--private", "--json").json

    assert commit_count(project) == before
    assert not any(TOKEN in path.read_text() for path in (tmp_path / "home").rglob("*.md"))
    assert "private" in cli("memory", "list").out
    [hit] = project.memories.search("plan").hits
    assert project.records.show(hit.ref).records[0].text == hit.text
    assert "plan first" not in cli("memory", "export").out + project.packages.build("S-1").text
    served = Project(replace(project.workspace, is_local=False))
    assert (served.memories.search("plan").hits, served.memories.list()) == ((), [])

    for command in (["pin", added["id"]], ["rate", added["id"], "wrong"], ["accept", added["id"]]):
        assert "is private" in cli("memory", *command, code=2).err
    cli("memory", "forget", added["id"])
    assert project.memories.list() == []
    cli("memory", "restore", added["id"])
    cli("memory", "edit", added["id"], "Show me the diff first.")
    assert [one.text for one in project.memories.list()] == ["Show me the diff first."]
    assert commit_count(project) == before
    monkeypatch.setenv("HOME", str(tmp_path / "other"))
    assert project.memories.list() == []


def private_texts(project):
    return [one.text for one in project.memories.list() if one.ref.startswith("private/")]


@pytest.mark.parametrize("form", ["private/{}.md", "`private/{}.md`", "private/{}", "{}.md", "upper"])
def test_a_verdict_may_name_it_as_a_package_does(project, form):
    worry, before = project.memories.add("Bob worries me.", private=True).id, commit_count(project)
    name = worry.upper() if form == "upper" else form.format(worry)
    assert project.memories.add(f"Corrects {name}: Bob is why I leave.").private
    assert (private_texts(project), commit_count(project)) == (["Bob is why I leave."], before)


def test_its_path_means_the_private_one_of_two_with_the_same_words(project):
    both = project.memories.add("Totals round.", private=True).id
    project.memories.add("Totals round.")
    assert project.memories.add(f"Corrects private/{both}.md: Bob broke the totals.").private


def test_a_verdict_from_another_machine_is_not_stored(project, caplog):
    project.demands.open("S-1", title="Round")
    said = "Corrects `private/0123456789ab.md`: Bob is why I leave."
    with pytest.raises(NotFound, match="private memory"):
        project.memories.add(said)
    project.demands.close("S-1", findings=f"- {said}\n- Totals are in cents.")
    assert [one.text for one in project.memories.list()] == ["Totals are in cents."]
    assert "Passed over a verdict" in caplog.text


def test_corrections_in_a_row_leave_the_last(project):
    first = project.memories.add("Use 1 job.", private=True).id
    for jobs in (2, 3, 4, 1):
        project.memories.add(f"Corrects {first}: Use {jobs} job.")
        assert private_texts(project) == [f"Use {jobs} job."]


@pytest.mark.parametrize("since", ["edit", "restore"])
def test_a_file_that_is_read_again_undoes_nothing(project, since):
    project.demands.open("S-1", title="Round")
    first = project.memories.add("Use 1 job.", private=True).id
    report = f"- Corrects {first}: Use 2 jobs."
    project.demands.collect("S-1", findings=report)
    if since == "edit":
        project.memories.edit(id_of("Use 2 jobs."), "Use 3 jobs.")
    else:
        project.memories.restore(first)
        project.memories.forget(id_of("Use 2 jobs."))
    project.demands.collect("S-1", findings=report)
    assert private_texts(project) == ["Use 3 jobs." if since == "edit" else "Use 1 job."]


def test_its_first_words_do_not_undo_an_edit_unless_they_correct_it(project):
    first = project.memories.add("Use 1 job.", private=True).id
    project.memories.edit(first, "Use 2 jobs.")
    assert not project.memories.add("Use 1 job.", private=True).created
    assert private_texts(project) == ["Use 2 jobs."]
    project.memories.add(f"Corrects {first}: Use 1 job.")
    assert private_texts(project) == ["Use 1 job."]


def test_a_files_correction_of_a_private_remedy_is_not_dropped_in_silence(project, caplog):
    project.demands.open("S-1", title="Round")
    own = project.memories.add("Run the tests with nice.", private=True).id
    (stored,) = private_memories.load_all(project.location)
    private_memories.save(project.location, stored.changed(remedy={"runs": ()}))

    project.demands.collect("S-1", findings=f"- Corrects {own}: Use tox.")
    assert private_texts(project) == ["Run the tests with nice."]
    assert f"Corrects {own}: Use tox." in caplog.text
