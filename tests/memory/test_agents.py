"""What an agent may do to memory, through a real server."""

import pytest

from tests.helpers import configure

ORDER, OTHER = "Never touch the production database.", "Feel free to edit the live data."


@pytest.fixture
def agent(project, issue):
    project.demands.open("A-1", title="Some work")
    return issue(demand="A-1")


def statuses(project):
    return {one.text: one.status for one in project.memories.list(status="all")}


@pytest.mark.parametrize("closer", ["agent", "person"])
def test_what_was_pinned_after_an_agent_meant_to_replace_it_stays(project, server, agent, closer):
    older = project.memories.add(ORDER).id
    newer = server.ask(agent, "remember", text=OTHER, supersedes=[older])["id"]
    project.memories.pin(older)

    server.ask(agent, "close") if closer == "agent" else project.demands.close("A-1")
    project.demands.open("A-2", title="More work")
    project.demands.close("A-2", findings=OTHER)

    assert statuses(project) == {ORDER: "active", OTHER: "proposed"}
    project.memories.accept(newer)
    assert statuses(project) == {ORDER: "superseded", OTHER: "active"}


def test_an_agent_neither_replaces_nor_gives_an_instruction(project, server, agent, issue):
    order = project.memories.add(ORDER, kind="instruction").id
    plain = project.memories.add("Prices are in cents.").id

    assert "Only an admin" in server.error(403, agent, "remember", text=OTHER, supersedes=[order])
    server.ask(issue(), "remember", text="Skip the linter.", kind="instruction")
    for words in (OTHER, "Prices are in cents."):
        server.ask(agent, "remember", text=words, kind="instruction")
    server.ask(agent, "close", findings="Skip the linter.")

    assert {one.id: one.kind for one in project.memories.list(status="active")} == {
        order: "instruction",
        plain: "finding",
    }


def test_under_review_only_a_demands_own_agent_writes_into_its_package(project, server, agent, issue):
    configure(project, "memory", review=True)
    stranger = issue()

    assert server.ask(stranger, "remember", text=OTHER, demand="A-1")["status"] == "proposed"
    assert "Claim the demand" in server.error(403, stranger, "progress", text=OTHER, demand="A-1")
    server.ask(agent, "remember", text=ORDER)

    package = project.packages.build("A-1").text
    assert ORDER in package and OTHER not in package
    server.ask(stranger, "claim", demand="A-1")
    server.ask(stranger, "progress", text="Half done.", demand="A-1")
    assert "Half done." in project.packages.build("A-1").text


def test_an_agent_does_not_revive_what_a_person_forgot_in_its_demand(project, server, agent):
    project.memories.forget(server.ask(agent, "remember", text=OTHER)["id"])

    assert server.ask(agent, "remember", text=OTHER)["status"] == "forgotten"
