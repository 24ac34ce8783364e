import pytest

from orchestrator import Project
from tests.helpers import commit_count, configure


@pytest.fixture(autouse=True)
def demands(project):
    for name in ("D-1", "D-2"):
        project.demands.open(name, title="Coupons")


def test_a_writer_takes_the_next_and_only_it_or_an_admin_releases_it(server, issue):
    agent, other, admin = issue(name="agent"), issue(), issue("admin")
    taken = server.ask(agent, "claim", next=True, host="codex")
    assert (taken["id"], taken["claim"]["holder"], taken["claim"]["host"]) == ("D-1", "agent", "codex")
    assert [one["id"] for one in server.ask(other, "demands", ready=True)["demands"]] == ["D-2"]
    assert "only they or an admin" in server.error(403, other, "release", demand="D-1", reason="Mine")
    assert "Give a reason" in server.error(409, admin, "release", demand="D-1")
    assert server.ask(admin, "release", demand="D-1", reason="It died")["claim"] is None
    assert "is for D-2" in server.error(403, issue(demand="D-2"), "claim", next=True)


def test_a_writer_opens_a_follow_up_to_its_own_demand_and_no_other(project, server, issue):
    agent = issue()
    assert "Claim it first" in server.error(403, agent, "follow_up", demand="D-1", title="Refunds")
    server.ask(agent, "claim", demand="D-1")
    assert "exists already" in server.error(409, agent, "follow_up", demand="D-1", title="Mine", id="D-2")
    opened = server.ask(agent, "follow_up", demand="D-1", title="Refunds")["id"]
    assert [(one.type, one.id) for one in project.demands.show(opened).links] == [("follows", "D-1")]
    assert project.demands.show("D-2").title == "Coupons"


def test_a_token_for_one_demand_opens_one_follow_up_and_sees_nothing_of_a_linked_demand(
    project, server, issue
):
    project.demands.link("D-2", "relates", "D-1")
    project.demands.save_progress("D-2", "Private notes.")
    agent = issue(demand="D-1")
    opened, before = server.ask(agent, "follow_up", title="Refunds")["id"], commit_count(project)
    assert server.ask(agent, "follow_up", title="Refunds")["id"] == opened and commit_count(project) == before
    assert project.demands.show(opened).title == "Refunds"
    assert "Private notes" not in server.ask(agent, "package")["text"]


def test_no_follow_up_is_lost_or_replaces_another(project, server, issue):
    agent = issue(demand="D-1")
    first, second = (
        server.ask(agent, "follow_up", title="Tests", spec=body)["id"] for body in ("One", "Two")
    )
    assert first != second and "Two" in project.demands.show(second).spec
    assert "opened earlier" in server.ask(agent, "follow_up", title="Tests", spec="One")["notices"][0]
    project.demands.close(first)
    project.demands.link(first, "follows", "D-1", remove=True)
    assert "would replace" in server.error(403, agent, "follow_up", title="Tests", spec="One")
    assert project.demands.show(first).status == "closed"


def test_under_review_an_agents_follow_up_waits_for_a_person(project, server, issue):
    configure(project, "memory", review=True)
    opened = server.ask(issue(demand="D-1"), "follow_up", title="Refunds")
    assert opened["proposed"] and len(project.demands.list(ready=True)) == 2
    assert "Refunds" not in project.packages.build("D-1").text
    assert project.curation.status().proposed_demands == (opened["id"],)
    assert "only proposed" in server.error(409, issue(), "claim", demand=opened["id"])
    project.sandboxes.provision("D-1", "box")
    assert Project.open("box").demands.open(title="From a sandbox", follows="D-1").proposed
    project.demands.reopen(opened["id"])
    assert len(project.demands.list(ready=True)) == 3


def test_the_token_chooses_the_audience(project, server, issue):
    project.rules.add("review", "Read the tests first.", audience=["reviewer"], description="Reviewing")
    packages = [server.ask(issue(audience=one), "package", demand="D-1") for one in ("reviewer", None)]
    assert ["Read the tests first." in one["text"] for one in packages] == [True, False]
