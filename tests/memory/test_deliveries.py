"""Use and ratings."""

import pytest

from orchestrator import BadInput, Refused
from tests.helpers import commit_count


@pytest.fixture
def memory(project):
    for demand in ("D-1", "D-2"):
        project.demands.open(demand, title="Totals")
    return project.memories.add("Totals are rounded once.").id


def counts(project):
    (listed,) = project.memories.list()
    return listed.used, listed.helped, listed.wrong


def test_use_is_counted_once_for_each_demand_and_reading_commits_nothing(project, memory):
    project.demands.collect("D-1", delivered=[memory, "ffffffffffff", "rules/none.md", "../x"])
    for demand in ("D-1", "D-2"):
        project.demands.collect(demand, delivered=[memory])
        project.demands.close(demand)
    commits = commit_count(project)
    project.packages.build("D-1")
    assert counts(project) == (2, 0, 0) and commit_count(project) == commits
    assert b"none.md" not in project.workspace.read().read("demand/D-1/demand.json")


def test_each_rater_has_one_say_which_is_the_latest(project, memory, cli):
    for demand in ("D-1", "D-1", "D-2"):
        cli("memory", "rate", memory, "helped", "--demand", demand)
    assert counts(project) == (0, 2, 0)
    cli("memory", "rate", memory, "wrong", "--demand", "D-2", "--reason", "Twice since v2")
    assert counts(project) == (0, 1, 1)
    (item,) = project.curation.review()
    assert (item.reason, item.complaints) == ("wrong", {"D-2": "Twice since v2"})
    project.memories.confirm(memory)
    assert counts(project) == (0, 1, 0) and project.curation.review() == []


def test_a_bad_rating_changes_nothing(project, memory):
    commits = commit_count(project)
    with pytest.raises(BadInput, match="helped"):
        project.memories.rate(memory, "great")
    with pytest.raises(BadInput, match="D-9"):
        project.memories.rate(memory, "helped", demand="D-9")
    project.memories.forget(memory)
    with pytest.raises(Refused, match="forgotten"):
        project.memories.rate(memory, "helped")
    assert commit_count(project) == commits + 1
