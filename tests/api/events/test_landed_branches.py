# ruff: noqa: F811
import pytest

from tests.api.branches.conftest import team  # noqa: F401
from tests.forges.payloads import GitLab

TAX, MAIL = "Tax is added last.", "Receipts go through a queue."


def merged(team, branch, commit, into="main", body=""):
    repository = {"id": 1, "full_name": "acme/shop", "clone_url": team.url, "html_url": team.url}
    request = {
        "number": 5,
        "title": "A change",
        "body": body,
        "state": "closed",
        "merged": True,
        "merged_at": "2026-01-15T12:00:00Z",
        "merge_commit_sha": commit,
        "author_association": "MEMBER",
        "user": {"login": "alice"},
        "head": {"ref": branch, "repo": repository},
        "base": {"ref": into, "repo": repository},
    }
    payload = {"action": "closed", "pull_request": request, "repository": repository}
    return team.project.events.handle(payload, headers={"X-GitHub-Event": "pull_request"})


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
@pytest.mark.parametrize("is_committed", [False, True])
def test_an_event_lands_its_branch_and_no_other_of_that_name(team, how, is_committed):
    alice, bob = team.alice, team.person("bob")
    for person, text in ((bob, MAIL), (alice, TAX)):
        person.git("switch", "-qc", "fix")
        if is_committed:
            person.commit()
        person.learn(text, kind="howto")
    alice.commit()
    alice.git("push", "-q", "origin", "fix")
    commit = team.land("fix", how)
    merged(team, "fix", commit)
    assert team.statuses() == {TAX: "active"}

    alice.git("switch", "-q", "main")
    alice.git("branch", "-qD", "fix")
    alice.git("switch", "-qc", "fix")
    alice.learn("Prices are in cents.")
    merged(team, "fix", commit)
    alice.sync()
    assert [(one["text"], len(one["sources"])) for one in team.memories().values()] == [(TAX, 1)]


def test_a_merge_to_a_release_branch_closes_its_demand_and_a_later_one_to_main_widens_it(team):
    alice, project = team.alice, team.project
    indexed = project.repos.list()[0].commit
    project.demands.open("PROJ-7", title="Coupons")
    for base in ("big-feature", "v1.x"):
        team.push({"base.py": f"name = '{base}'\n"}, to=base)
        alice.git("fetch", "-q")
        alice.git("switch", "-q", "--no-track", "-C", "work", f"origin/{base}")
        alice.commit()
        alice.git("push", "-qf", "origin", "work")
        assert project.demands.show("PROJ-7").status == "open"
        merged(team, "work", team.land("work", into=base), base, f"Fixes PROJ-7\n\n## Findings\n- {TAX}")

    assert project.demands.show("PROJ-7").status == "closed"
    assert (team.memories()[TAX]["branches"], project.repos.list()[0].commit) == (["v1.x"], indexed)
    merged(team, "forward", team.push({"port.py": "x = 1\n"}), body="Fixes PROJ-7")
    assert not team.memories()[TAX].get("branches")


def pushed(team, commit):
    repository = {"id": 1, "full_name": "acme/shop", "clone_url": team.url, "html_url": team.url}
    head = {"id": commit, "message": "A change", "author": {"name": "alice"}}
    payload = {"ref": "refs/heads/main", "after": commit, "commits": [head], "head_commit": head}
    team.project.events.handle(payload | {"repository": repository}, headers={"X-GitHub-Event": "push"})


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_a_push_lands_the_branch_whose_change_it_has(team, how):
    alice = team.alice
    alice.git("switch", "-qc", "fix")
    alice.commit()
    alice.learn(TAX)
    alice.git("push", "-q", "origin", "fix")
    pushed(team, team.push({"other.py": "x = 1\n"}))
    assert team.statuses() == {}
    pushed(team, team.land("fix", how))
    assert team.statuses() == {TAX: "active"}


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
@pytest.mark.parametrize("kind", ["request", "push"])
def test_gitlabs_events_land_a_branch(team, how, kind):
    alice, gitlab = team.alice, GitLab(team.url.removesuffix(".git"))
    alice.git("switch", "-qc", "work")
    alice.commit()
    alice.learn(TAX)
    alice.git("push", "-q", "origin", "work")
    team.project.events.handle(getattr(gitlab, kind)(team.land("work", how)))
    assert team.statuses() == {TAX: "active"}
