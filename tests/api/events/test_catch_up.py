"""The APIs of GitHub, GitLab, Jira and Linear, as stand-ins. Gitea's is real, in `tests/real_forge`."""

import json

import pytest

from benchmarks import catch_up
from orchestrator import BadInput, Project, Refused, Unavailable
from orchestrator.demands import demand_folder
from orchestrator.forges import api_client
from tests.forges.github_stand_in import GitHubStandIn
from tests.forges.payloads import GitHub, GitLab, Jira, Linear, at
from tests.forges.stand_in import StandIn
from tests.helpers import commit, commit_count, configure, git, stored, write_files

DESCRIPTION = "Closes #1\n\n## Findings\n- Coupons are applied last.\n"
LEAD, STRANGER = {"id": 3, "login": "lead", "username": "lead"}, {"id": 4, "login": "x", "username": "x"}

pytestmark = pytest.mark.usefixtures("fixed_clock")


@pytest.fixture
def api(monkeypatch):
    """`api.act_as(name, token)` gives the program its address and a token."""
    server = StandIn()

    def act_as(name, token="made-up"):
        monkeypatch.setenv(f"ORCHESTRATOR_{name}_URL", f"{server.url}/")
        monkeypatch.setenv(f"ORCHESTRATOR_{name}_TOKEN", token)

    server.act_as = act_as
    yield server
    server.stop()


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr(api_client, "sleep", waited.append)
    return waited


@pytest.fixture
def merged(shop, api):
    git(shop, "remote", "add", "origin", "git@127.0.0.1:acme/shop.git")
    return commit(shop, {"shop/tax.py": "RATE = 1\n"})


def in_state(items):
    return lambda query: [one for one in items if query.get("state") in (None, one["state"])]


def as_github(api, merged):
    api.act_as("GITHUB")
    page = f"{api.url}/acme/shop"
    issues = [GitHub().issue("opened", 1)["issue"] | {"number": number} for number in range(1, 5)]
    issues += [issues[0] | {"number": 5, "pull_request": {"url": ""}}, issues[0] | {"number": 6, "title": ""}]
    issues[3] |= {"state": "closed", "state_reason": "duplicate"}
    # A member who keeps that private.
    by_lead = {"user": LEAD, "author_association": "CONTRIBUTOR", "html_url": f"{page}/pull/5#r1"}
    request = GitHub().request(merged, DESCRIPTION, "2-cart")["pull_request"] | by_lead
    request |= {"number": 5, "updated_at": at(30)}
    old = request | {"number": 9, "updated_at": "2020-01-01T00:00:00Z"}
    routes = {
        "": {"html_url": page},
        "/issues": in_state(issues),
        "/pulls": [request, old, old],
        "/pulls/5": request,
        f"/commits/{merged}/pulls": [request],
        "/pulls/5/reviews": [by_lead | {"body": "Lesson: Not sent yet."}],
        "/pulls/5/comments": [by_lead | {"body": "Lesson: Round last.", "path": "shop/tax.py"}],
        "/issues/comments": [
            by_lead | {"body": "Decision: Cents."},
            {"body": "Lesson: No.", "user": STRANGER},
        ],
        "/collaborators/lead/permission": {"permission": "write"},
        "/collaborators/x/permission": {"permission": "read"},
    }
    api.routes = {f"/api/v3/repos/acme/shop{path}": answer for path, answer in routes.items()}
    return GitHub(page), request


def as_gitlab(api, merged):
    api.act_as("GITLAB")
    page = f"{api.url}/acme/shop"
    issue = {"title": "Slow", "state": "opened", "labels": ["agent"], "updated_at": at(1), "author": LEAD}
    issues = [issue | {"iid": number} for number in range(1, 5)]
    issues += [
        issue | {"iid": 5, "confidential": True, "user_notes_count": 1},
        issue | {"iid": 6, "title": ""},
    ]
    issues[0] |= {"user_notes_count": 3}
    issues[3] |= {"state": "closed", "_links": {"closed_as_duplicate_of": f"{api.url}/elsewhere"}}
    request = GitLab().request(merged, DESCRIPTION, "2-cart")["object_attributes"]
    request |= {"iid": 5, "state": "merged", "merged_at": at(30), "author": LEAD, "user_notes_count": 1}
    request |= {"source_project_id": 2, "target_project_id": 1}
    routes = {
        "": {"web_url": page, "visibility": "public"},
        "/issues": in_state(issues),
        "/merge_requests": [request],
        f"/repository/commits/{merged}/merge_requests": [request],
        "/merge_requests/5/notes": [
            {"body": "Lesson: Round last.", "author": LEAD, "position": {"new_path": "shop/tax.py"}}
        ],
        "/issues/1/notes": [
            {"body": "Lesson: Internal.", "author": LEAD, "internal": True},
            {"body": "Lesson: No.", "author": STRANGER},
            {"body": "Decision: Cents.", "author": LEAD},
        ],
        "/members/all/3": {"access_level": 30},
    }
    api.routes = {f"/api/v4/projects/acme%2Fshop{path}": answer for path, answer in routes.items()}
    return GitLab(page), request


FORGES = pytest.mark.parametrize("serve", [as_github, as_gitlab])


def demands(project):
    snapshot = project.workspace.read()
    names = (name for name in snapshot.names("demand") if name != "README.md")
    return {name: demand_folder.load(snapshot, name).status for name in names}


def memories(project):
    return {one["text"]: one["status"] for one in project.memories.export()}


@FORGES
def test_what_was_missed_lands_in_one_commit_and_only_once(project, api, merged, cli, serve):
    serve(api, merged)
    before = commit_count(project)
    assert "Passed over: The title is empty" in cli("event", "--catch-up").err
    assert demands(project) == {
        "shop#1": "closed",
        "shop#2": "open",
        "shop#3": "open",
        "shop#4": "abandoned",
    }
    assert memories(project) == {
        "Coupons are applied last.": "active",
        "Round last.": "proposed",
        "Cents.": "proposed",
    }
    assert project.repos.list()[0].commit == merged
    assert cli("event", "--catch-up").out == "Nothing was missed.\n"
    assert commit_count(project) == before + 1
    assert {token for _, token in api.asked} == {"Bearer made-up"}
    assert "/elsewhere" not in dict(api.asked)


@FORGES
def test_a_request_that_changed_after_its_merge_is_reviewed(project, api, merged, cli, serve):
    serve(api, merged)[1]["updated_at"] = at(40)
    cli("event", "--catch-up", "--since", "2026-01-15T12:35")
    assert demands(project)["shop#1"] == "open"
    cli("event", "--catch-up")
    assert (demands(project)["shop#1"], memories(project)["Coupons are applied last."]) == (
        "closed",
        "proposed",
    )


@FORGES
def test_a_push_finds_its_request_whose_words_beat_the_branch(project, api, merged, serve):
    forge, request = serve(api, merged)
    request["body"] = request["description"] = f"Does not fix #2. {DESCRIPTION}"
    for name in ("shop#1", "shop#2"):
        project.demands.open(name, title="Slow")
    project.events.handle(forge.push(merged, "Merge branch '2-cart' into 'main'"))
    assert demands(project) == {"shop#1": "closed", "shop#2": "open"}
    assert memories(project) == {"Coupons are applied last.": "active", "Round last.": "proposed"}


@FORGES
def test_a_missed_merge_lands_a_branch_with_no_ticket(project, shop, api, merged, cli, serve, monkeypatch):
    monkeypatch.chdir(shop)
    Project.start(".", location=project.location)
    git(shop, "switch", "-qc", "2-cart")
    tip = commit(shop, {"shop/vat.py": "RATE = 2\n"})
    Project.open().memories.add("Tax is added last.")
    git(shop, "switch", "-q", "main")
    git(shop, "merge", "-q", "2-cart")
    request = serve(api, tip)[1]
    request["body"] = request["description"] = ""
    project.events.catch_up()
    assert memories(project)["Tax is added last."] == "active"


def test_a_repository_and_a_request_are_each_asked_for_once(project, api, merged):
    forge, request = as_github(api, merged)
    request.pop("changed_files", None)
    push = forge.push(merged)
    push["commits"] *= 3
    for act in (project.events.catch_up, lambda: project.events.handle(push)):
        api.asked.clear()
        act()
        paths = [path.removeprefix("/api/v3/repos/acme/shop") for path, _ in api.asked]
        assert (paths.count(""), paths.count("/pulls/5")) == (1, 1)


def test_a_merge_does_not_wait_for_an_api_that_is_down(project, api, merged, waits, caplog):
    forge, request = as_github(api, merged)
    project.demands.open("shop#1", title="Slow")
    api.faults = [(502, {})] * 9
    project.events.handle(forge.request(merged) | {"pull_request": request})
    assert (demands(project), memories(project)) == (
        {"shop#1": "closed"},
        {"Coupons are applied last.": "proposed"},
    )
    assert "HTTP 502" in caplog.text


def test_a_short_rate_limit_is_waited_for(project, api, merged, waits):
    as_github(api, merged)
    reset = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 1768478400 + 30}
    api.faults = [(429, {"Retry-After": 7}), (403, reset)]
    project.events.catch_up()
    assert (waits, len(demands(project))) == ([7, 30], 4)


def test_what_was_read_before_a_long_limit_is_kept(project, api, merged):
    as_github(api, merged)
    api.routes["/api/v3/repos/acme/shop/pulls/5/reviews"] = lambda _: api.faults.append(
        (429, {"Retry-After": 900})
    )
    with pytest.raises(Unavailable):
        project.events.catch_up()
    assert memories(project) == {"Coupons are applied last.": "active", "Cents.": "proposed"}


def test_a_checkout_limits_it_to_that_repository(project, shop, api, merged):
    as_github(api, merged)
    configure(project, "repos.bank", source=f"{api.url}/acme/bank", branch="main")
    project.events.catch_up(source=shop)
    assert len(demands(project)) == 4
    assert not any("bank" in path for path, _ in api.asked)


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ((429, {"Retry-After": 900}), Unavailable, "limits the rate.*in 900 seconds"),
        ((401, {}), Refused, "Give ORCHESTRATOR_GITHUB_TOKEN the right"),
        ((301, {"Location": "/elsewhere"}), BadInput, "redirect is not followed"),
        ((200, {}), BadInput, "does not answer as its API would"),
    ],
)
def test_an_api_that_fails_is_named(project, api, merged, waits, fault, error, message):
    as_github(api, merged)
    api.faults = [fault]
    with pytest.raises(error, match=message):
        project.events.catch_up()
    assert (len(api.asked), waits) == (1, [])


def test_only_the_environment_says_where_a_token_goes(project, api, cli, monkeypatch):
    configure(project, "repos.shop", source=f"{api.url}/acme/shop", branch="main")
    monkeypatch.setenv("ORCHESTRATOR_GITHUB_TOKEN", "made-up")
    assert "ORCHESTRATOR_GITHUB_URL does not say" in cli("event", "--catch-up", code=2).err
    monkeypatch.setenv("ORCHESTRATOR_GITHUB_URL", "http://127.0.0.1:9")
    assert "nobody to ask" in cli("event", "--catch-up", code=2).err
    assert api.asked == []


@pytest.mark.parametrize(
    ("token", "path", "sent"),
    [("a@b:c", "/jql", "Basic YUBiOmM="), ("c", "", "Bearer c")],
    ids=["Cloud", "DC"],
)
def test_jira(project, api, token, path, sent):
    configure(project, "events", label='a" OR "b')
    configure(project, "demands", criteria_field="customfield_1")
    more = {
        "labels": ['a" OR "b'],
        "customfield_1": "Fast",
        "comment": {"comments": [Jira().remark("Lesson: Go.")]},
    }
    issues = [Jira().item(1, key=f"PLAT-{number}", **more) for number in range(3)]
    issues[1]["fields"]["security"] = {"name": "Staff"}

    def search(query):
        assert query["jql"].startswith(
            r'labels = "a\" OR \"b" AND (statusCategory != Done OR updated >= -20161m)'
        )
        assert query["fields"].endswith(",customfield_1")
        start = int(query.get("nextPageToken" if path else "startAt", 0))
        rest = {"nextPageToken": None if start else "2"} if path else {"total": 3}
        return {"issues": issues[start : start + 2]} | rest

    api.act_as("JIRA", token)
    api.routes = {f"/rest/api/2/search{path}": search}
    project.events.catch_up()
    assert (demands(project), memories(project)) == (
        {"PLAT-0": "open", "PLAT-2": "open"},
        {"Go.": "proposed"},
    )
    assert stored(project, "demand/PLAT-0/spec.md").endswith("## Acceptance criteria\n\n- [ ] Fast\n")
    assert [token for _, token in api.asked] == [sent, sent]


def test_linear_goes_on_when_another_tracker_fails(project, api):
    def graphql(body):
        is_last = bool(body["variables"]["after"])
        issue = Linear().item(1, key=f"PLAT-{7 + is_last}", closed=is_last)
        nodes = [issue | {"labels": {"nodes": issue["labels"]}}]
        nodes = nodes if "issues(" in body["query"] else [Linear().remark("Lesson: Go.")]
        return {
            "data": {"page": {"nodes": nodes, "pageInfo": {"hasNextPage": not is_last, "endCursor": "1"}}}
        }

    api.act_as("LINEAR", "lin_api_made-up")
    api.act_as("JIRA")
    api.routes = {"/graphql": graphql}
    with pytest.raises(BadInput, match="Check ORCHESTRATOR_JIRA_URL"):
        project.events.catch_up()
    assert (demands(project), memories(project)) == (
        {"PLAT-7": "open", "PLAT-8": "closed"},
        {"Go.": "proposed"},
    )
    assert api.asked[-1] == ("/graphql", "lin_api_made-up")


def queue(project):
    return sorted(one.id for one in project.demands.list(ready=True))


@FORGES
def test_who_labelled_a_stranger_s_issue_is_asked_and_a_lost_label_is_noticed(project, api, merged, serve):
    serve(api, merged)
    root = min(api.routes, key=len)
    api.routes[root]["private"] = False
    listed = api.routes[f"{root}/issues"]({})
    for number, (user, minute) in enumerate([(LEAD, 1), (STRANGER, 1), (LEAD, 0)], 7):
        listed.append(listed[1] | {"number": number, "iid": number, "user": STRANGER, "author": STRANGER})
        entry = {"event": "labeled", "action": "add", "label": {"name": "agent"}, "created_at": at(minute)}
        for path in ("events", "resource_label_events"):
            api.routes[f"{root}/issues/{number}/{path}"] = [entry | {"actor": user, "user": user}]
    listed[1] |= {"user": STRANGER, "author": STRANGER}
    listed[2] |= {"user": LEAD, "author": LEAD}
    api.routes[f"{root}/issues"] = in_state(listed)
    project.events.catch_up()
    assert queue(project) == ["shop#3", "shop#7"]

    listed[-3] |= {"body": "Leak", "description": "Leak", "updated_at": at(2)}
    own = listed.pop(2)
    project.events.catch_up()
    assert (queue(project), "Leak" in stored(project, "demand/shop#7/spec.md")) == (["shop#7"], False)
    listed.append(own)
    project.events.catch_up()
    assert queue(project) == ["shop#3", "shop#7"]


def test_a_push_whose_request_cannot_be_asked_for_waits_for_it(project, api, merged, waits):
    forge, request = as_github(api, merged)
    project.demands.open("shop#1", title="Slow")
    api.faults = [(502, {})] * 3
    project.events.handle(forge.push(merged, f"Speed up\n\n{DESCRIPTION}"))
    assert memories(project) == {"Coupons are applied last.": "proposed"}
    project.events.handle(forge.request(merged) | {"pull_request": request})
    assert memories(project)["Coupons are applied last."] == "active"


@pytest.mark.parametrize(
    ("teams", "expected"),
    [
        ([{"visibility": "public"}], ["opened", "proposed"]),
        ([{"visibility": "restricted"}], ["ignored"] * 2),
        ([], ["ignored"] * 2),
    ],
)
def test_linear_is_asked_who_can_see_a_webhook_s_team(project, api, teams, expected):
    api.act_as("LINEAR")
    page = {"nodes": teams, "pageInfo": {"hasNextPage": False, "endCursor": None}}
    api.routes = {"/graphql": {"data": {"page": page}}}
    events = (Linear().issue("opened", 1), Linear().comment("Lesson: Go."))
    assert [project.events.handle(one).actions[0].action for one in events] == expected


def test_a_busy_repository_ends_as_with_webhooks_and_leaves_a_reserve(tmp_path):
    heard, caught_up, hours = catch_up.compare(tmp_path, requests=26, allowance=40)
    assert (caught_up, len(heard["demands"]), bool(heard["memories"])) == (heard, 6, True)
    assert max(hour.calls for hour in hours) == 32
    assert all(hour.commits == 1 for hour in hours if not hour.is_finished)
    assert (len(hours) > 2, hours[-1].commits, hours[-1].is_finished) == (True, 0, True)


@pytest.fixture
def github(project, shop, monkeypatch, waits):
    server = GitHubStandIn()
    git(shop, "remote", "add", "origin", f"{server.url}/acme/shop.git")
    monkeypatch.setenv("ORCHESTRATOR_GITHUB_URL", server.url)
    monkeypatch.setenv("ORCHESTRATOR_GITHUB_TOKEN", "made-up")
    server.asked = []
    server.watch = lambda path, *_: server.asked.append(path)
    yield server
    server.stop()


def merge(github, shop, body, **options):
    number = github.open_request(body, **options)
    github.merge(number, commit(shop, {"shop/tax.py": f"RATE = {number}\n"}))
    return number


def test_a_merge_with_no_demand_proposes_its_correction_and_no_bare_verdict(project, shop, github):
    holds, wrong = (project.memories.add(text).id for text in ("Round once.", "No tax."))
    private = "- Corrects `private/0123456789ab.md`: Bob broke the tax."
    merge(github, shop, f"## Findings\n- Confirms {holds}\n- Corrects {wrong}: Tax is added.\n{private}")
    project.events.catch_up()
    assert memories(project) == {"Round once.": "active", "No tax.": "active", "Tax is added.": "proposed"}

    project.memories.accept(project.memories.list(status="proposed")[0].id)
    assert {one.text for one in project.memories.list(status="active")} == {"Round once.", "Tax is added."}


def test_what_is_recorded_costs_no_call(project, shop, github):
    github.open_issue("Slow", by="hidden")
    github.open_issue("Spam", by="visitor", labelled_by="visitor")
    merge(github, shop, DESCRIPTION, by="hidden")
    project.events.catch_up()
    github.asked.clear()
    project.events.catch_up()
    assert github.asked == ["", "/issues", "/issues", "/pulls", "/issues/comments", "/pulls/3/reviews"]


@pytest.mark.parametrize(
    ("path", "status", "error", "missing"),
    [
        ("/collaborators/hidden/permission", 403, Refused, "Hidden."),
        ("/issues/comments", 403, Refused, ""),
        ("/pulls/2/reviews", 500, Unavailable, "Two."),
        ("/pulls/2", 422, BadInput, "Found."),
    ],
)
def test_a_failure_is_reported_keeps_the_rest_and_is_tried_again(
    project, shop, github, fixed_clock, path, status, error, missing
):
    github.open_issue("Slow")
    first, second = merge(github, shop, "Closes #1\n\n## Findings\n- Found."), github.open_request("")
    github.comment(first, "Lesson: Hidden.", by="hidden")
    github.comment(first, "Lesson: Said.")
    github.review(first, "Lesson: Two.")
    github.review(second, "Lesson: Three.")
    # Enough for the position to be stored.
    for _ in range(50):
        github.open_request("")
    fixed_clock(hours=1)
    everything, github.faults = {"Found.", "Hidden.", "Said.", "Two.", "Three."}, {path: status}
    with pytest.raises(error):
        project.events.catch_up()
    assert set(memories(project)) == everything - set(missing.split())
    github.faults, github.used = {}, 0
    project.events.catch_up()
    assert (set(memories(project)), github.used < 10) == (everything, True)


def test_a_longer_look_back_reads_what_the_position_does_not_cover(project, github, fixed_clock):
    github.review(github.open_request(""), "Lesson: Old.")
    fixed_clock(days=20)
    for _ in range(50):
        github.open_request("")
    fixed_clock(hours=1)
    project.events.catch_up()
    assert (memories(project), bool(stored(project, "events/repos/shop/catch-up.json"))) == ({}, True)
    project.events.catch_up(since="30d")
    assert memories(project) == {"Old.": "proposed"}


def test_a_list_that_fails_takes_no_demand_out_of_the_queue(project, github):
    github.open_issue("Slow")
    project.events.catch_up()
    github.faults = {"/issues": 403}
    with pytest.raises(Refused):
        project.events.catch_up()
    assert queue(project) == ["shop#1"]


@pytest.mark.parametrize("route", ["webhook", "catch-up", "job"])
def test_a_renamed_repository(project, shop, github, route):
    github.name = "store"
    github.open_issue("Slow")
    merge(github, shop, f"Closes {github.url}/acme/store/issues/1")
    for _, body in github.webhooks if route == "webhook" else ():
        project.events.handle(body)
    if route == "job":
        configure(
            project,
            "repos.bank",
            source=f"{github.url}/other/bank".replace("127.0.0.1", "localhost"),
            branch="main",
        )
        git(shop.parent, "clone", "-q", shop, "job")
        git(shop.parent / "job", "remote", "set-url", "origin", f"{github.url}/acme/store")
    if route != "webhook":
        project.events.catch_up(source=shop.parent / "job" if route == "job" else None)
    assert demands(project) == {"shop#1": "closed"}


def test_a_stack_that_lands_in_one_commit(project, shop, github):
    merged = commit(shop, {"shop/tax.py": "RATE = 1\n"})
    for number, author in ((1, "lead"), (2, "visitor")):
        project.demands.open(f"D-{number}", title="Slow")
        body = f"Closes D-{number}\n\n## Findings\n- By {author}."
        github.merge(github.open_request(body, author, is_stacked=number == 2), merged)
    push = GitHub(f"{github.url}/acme/shop").push(merged, "Merge\n\nRefs D-1\n\nHow-to: Run `make a`.")
    project.events.handle(push)
    assert demands(project) == {"D-1": "closed", "D-2": "closed"}
    assert memories(project) == {"By lead.": "active", "By visitor.": "proposed", "Run `make a`.": "proposed"}


@pytest.mark.parametrize(
    ("serve", "off"), [(as_github, "has_issues"), (as_gitlab, "issues_enabled")], ids=["GitHub", "GitLab"]
)
def test_issues_that_are_switched_off_are_not_asked_for(project, api, merged, serve, off):
    serve(api, merged)
    project.demands.open("shop#1", title="Slow")
    root = min(api.routes, key=len)
    api.routes[root][off] = False
    del api.routes[f"{root}/issues"]
    project.events.catch_up()
    assert demands(project) == {"shop#1": "closed"}


@pytest.mark.parametrize(
    "header", [{"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"}, {"X-AUSERNAME": "anonymous"}]
)
def test_jira_answers_an_expired_token_with_no_issues(project, api, header):
    api.act_as("JIRA", "a@b:c")
    api.routes, api.headers = {"/rest/api/2/search/jql": {"issues": []}}, header
    with pytest.raises(Refused, match="does not accept ORCHESTRATOR_JIRA_TOKEN"):
        project.events.catch_up()


def test_jira_s_search_embeds_only_some_comments_and_finds_a_moved_issue(project, api):
    said = [Jira().remark(f"Lesson: Rule {number}.") for number in range(3)]
    issue = Jira().item(1, comment={"comments": said[:1], "total": 3}) | {"id": "10"}

    def comments(query):
        return {"comments": said[int(query["startAt"]) :][:2], "total": 3}

    api.act_as("JIRA", "a@b:c")
    api.routes = {"/rest/api/2/search/jql": {"issues": [issue]}}
    api.routes |= {f"/rest/api/2/issue/{key}/comment": comments for key in ("PLAT-7", "WEB-3")}
    project.events.catch_up()
    issue["key"] = "WEB-3"
    project.events.catch_up()
    assert (len(memories(project)), queue(project)) == (3, ["PLAT-7"])


@pytest.mark.parametrize(
    ("token", "fields", "expected"),
    [
        ("c", {}, "proposed"),
        ("c", {"security": {"name": "Staff"}}, "ignored"),
        ("c", None, "ignored"),
        ("", {}, "ignored"),
    ],
)
def test_jira_is_asked_whether_a_comment_s_issue_is_restricted(project, api, token, fields, expected):
    api.act_as("JIRA", token)
    project.demands.open("PLAT-7", title="Slow")
    short = {"key": "PLAT-7", "fields": {"summary": "Slow", "project": {"key": "PLAT"}}}
    if fields is not None:
        api.routes = {"/rest/api/2/issue/PLAT-7": short | {"fields": short["fields"] | fields}}
    assert (
        project.events.handle(Jira().comment("Lesson: Go.") | {"issue": short}).actions[0].action == expected
    )


@pytest.mark.parametrize(
    ("token", "is_app", "is_heard"), [("c", False, True), ("c", True, False), ("", False, False)]
)
def test_linear_is_asked_whether_a_user_is_an_app(project, api, token, is_app, is_heard):
    api.act_as("LINEAR", token)
    page = {
        "nodes": [{"app": is_app, "visibility": "public"}],
        "pageInfo": {"hasNextPage": False, "endCursor": None},
    }
    api.routes = {"/graphql": {"data": {"page": page}}}
    labelled = Linear().issue("edited", 1) | {
        "actor": {"id": "5", "type": "user"},
        "updatedFrom": {"labelIds": []},
    }
    labelled["data"]["externalUserCreatorId"] = "4"
    comment = Linear().comment("Lesson: Go.")
    comment["data"]["user"]["id"] = "5"
    for payload in (labelled, comment):
        project.events.handle(payload)
    assert (bool(queue(project)), bool(memories(project))) == (is_heard, is_heard)


def test_gitlab_lists_issues_only_by_a_label_s_exact_name(project, api, merged):
    as_gitlab(api, merged)
    root = min(api.routes, key=len)
    issues = [one | {"labels": ["Agent"]} for one in api.routes[f"{root}/issues"]({})]
    api.routes[f"{root}/labels"] = [{"name": "Agent"}, {"name": "agent-later"}]
    api.routes[f"{root}/issues"] = lambda query: (
        in_state(issues)(query) if query.get("labels") == "Agent" else []
    )
    project.events.catch_up()
    assert queue(project) == ["shop#2", "shop#3"]


def test_with_no_token_an_event_says_which_to_set(project, merged, cli, monkeypatch):
    issue = GitLab("https://127.0.0.1/acme/shop").issue("opened", 1)
    issue["project"]["visibility_level"] = 10
    comment = Linear().comment("Lesson: Go.")
    comment["data"]["user"]["id"] = "5"
    write_files(".", {"issue.json": json.dumps(issue), "comment.json": json.dumps(comment)})
    assert "ORCHESTRATOR_GITLAB_TOKEN" in cli("event", "--payload", "issue.json").err
    assert "ORCHESTRATOR_LINEAR_TOKEN" in cli("event", "--payload", "comment.json").out
    write_files(".", {"issue.json": json.dumps(Linear().issue("opened", 1))})
    monkeypatch.setenv("TRIGGER_PAYLOAD", "issue.json")
    assert "ORCHESTRATOR_LINEAR_TOKEN" in cli("event").out
    assert "PLAT-7" not in demands(project)
