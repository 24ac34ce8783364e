"""A token that is tied to a demand cannot tell other demands from ones that never were."""

import pytest

from orchestrator import Project
from tests.helpers import git, put, stored
from tests.server.serving import SPEC

PRIVATE = "The vault's coupon code is hidden behind the painting."


def probes(memory, commit):
    """Every way to name the demand `shop#7`, or something of it."""
    refs = ["demand/shop#7", "demand/shop#7/spec.md", "demand/SHOP#7/spec.md#lines=1-1", memory]
    refs += [f"demand/shop#7/memory/{memory}.md", ".knowledge/shelf/demand/shop#7/progress.md"]
    for demand in ("shop#7", "SHOP#7", "7", "#7"):
        for verb, arguments in {
            "package": {},
            "status": {},
            "recall": {"text": "coupon"},
            "remember": {"text": "Mine now."},
            "progress": {"text": "Mine now."},
            "claim": {},
            "handoff": {"to": "me", "reason": "Mine"},
            "criterion": {"number": 1, "waive": "No"},
            "close": {},
            "collect": {"findings": "- Mine now."},
            "rate": {"id": memory, "verdict": "wrong"},
        }.items():
            yield verb, arguments | {"demand": demand}
    yield "package", {"demand": "7", "at": commit}
    for ref in refs:
        yield "read", {"refs": [ref]}
        yield "read", {"refs": [ref], "at": commit}
    for evidence in ("demand:7", "shop#7", "record:demand/shop#7/spec.md", "artifact:shop#7/log.txt", memory):
        yield "criterion", {"number": 1, "evidence": evidence}
    yield "rate", {"id": memory, "verdict": "wrong"}
    yield "remember", {"text": "Not so.", "supersedes": [memory]}


@pytest.fixture
def other(project):
    """The id of a memory that belongs to the demand `shop#7`."""
    project.demands.open("D-1", spec=SPEC)
    project.demands.open("shop#7", spec="# Vault\n\n- [ ] Secret\n")
    project.demands.save_progress("7", PRIVATE)
    return project.memories.add(PRIVATE, demand="7").id


def test_another_demand_gets_the_same_answer_as_one_that_does_not_exist(
    project, other, tmp_path, serve, issue
):
    alone = Project.init(tmp_path / "alone.git", bare=True)
    alone.demands.open("D-1", spec=SPEC)
    server = serve(project.location, alone.location)
    answers = []
    for asked in (project, alone):
        token, commit = issue(of=asked, demand="D-1"), asked.workspace.read().commit
        responses = [server.post(token, verb, **arguments) for verb, arguments in probes(other, commit)]
        assert {response.status_code for response in responses} == {404}
        answers.append([response.text for response in responses])
    assert answers[0] == answers[1]
    assert server.ask(issue("reader"), "read", refs=[other])["records"][0]["text"] == PRIVATE


def test_listings_searches_and_links_leave_other_demands_out(project, other, server, issue):
    shared = project.memories.add("A coupon has a code.").id
    project.memories.add("A coupon has two codes.", demand="7", supersedes=[shared])
    token, commit = issue(demand="D-1"), project.workspace.read().commit
    # What a wider token has put into the caches must not show either.
    assert other in str(server.ask(issue(), "recall", text="coupon", demand="7"))
    project.demands.save_progress("D-1", "Started.")

    assert [one["id"] for one in server.ask(token, "demands")["demands"]] == ["D-1"]
    seen = []
    for at in (None, commit):
        listing = server.ask(token, "read", refs=["demand", shared, "."], at=at)
        assert listing["records"][0]["text"].split() == ["D-1/", "README.md"]
        seen += [
            listing,
            server.ask(token, "recall", text="coupon", at=at),
            server.ask(token, "package", at=at),
        ]
    seen.append(server.ask(token, "remember", text=PRIVATE + " Really."))
    assert not any(word in str(seen) for word in ("shop#7", other, "painting", "two codes"))


def test_its_writes_keep_the_other_demands(location, tokens, serve):
    project = Project.open(location)
    for name in ("api#7", "web#7"):
        project.demands.open(name, spec=SPEC)
    put(project, {"demand/README.md": None})
    theirs = project.workspace.read().oid("demand/web#7")
    server, token = serve(location), tokens.create(project, "agent", "writer", demand="api#7").secret

    # To anyone else the bare number is ambiguous, and the message would name both.
    assert server.ask(token, "claim", demand="7")["id"] == "api#7"
    added = server.ask(token, "remember", text="Totals are in cents.")
    assert (added["demand"], added["status"]) == ("api#7", "active")
    assert server.ask(token, "close")["memories"] == [added["id"]]
    assert project.workspace.read().oid("demand/web#7") == theirs
    assert '"closed"' in stored(project, "demand/api#7/demand.json")
    git(project.workspace.store.branch.objects.git_dir, "fsck", "--strict")
