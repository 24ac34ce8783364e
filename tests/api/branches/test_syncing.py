import json
import random
from unittest.mock import patch

import pytest

from orchestrator import Conflict, Project, Refused
from orchestrator.api.branches import branch_work, work_records
from orchestrator.api.branches.syncing import sync
from orchestrator.api.sandboxes import joined_hooks
from orchestrator.hosts import host_registry
from orchestrator.hosts.hook_calls import Call
from orchestrator.sandbox import joined
from tests.api.branches.team import LINES
from tests.helpers import commit, commit_count, git, put

TAX, MAIL = "Tax is added last.", "Receipts go through a queue."


def work_on(person, branch, text=TAX, **options):
    person.git("switch", "-qc", branch)
    added = person.learn(text, **options)
    person.commit()
    person.git("push", "-q", "origin", branch)
    return added


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_a_finding_reaches_the_team_when_its_deleted_branch_has_landed(team, how):
    alice, bob = team.alice, team.person("bob")
    work_on(alice, "coupons", kind="howto")
    alice.commit({"long.py": LINES.replace("= 5", "= 50")})
    alice.git("push", "-q", "origin", "coupons")
    alice.git("switch", "-q", "main")
    assert (alice.recalls("tax"), bob.recalls("tax")) == ([TAX], [])

    team.push({"long.py": "first = 0\n" + LINES.replace("= 7", "= 70")})
    team.land("coupons", how)
    tip = team.push({"long.py": "rewritten = 1\n"})
    alice.git("branch", "-qD", "coupons")
    alice.sync()

    assert alice.recalls("tax") == bob.recalls("tax") == [TAX]
    assert team.project.repos.list()[0].commit == tip
    with alice.present():
        assert work_records.load_all(team.kb) == []
    before = commit_count(team.project)
    alice.sync()
    assert commit_count(team.project) == before


@pytest.mark.parametrize(("new", "statuses"), [("x = 1\n", {TAX: "active"}), ("x = 2\n", {})])
def test_a_squash_lands_though_a_conflict_was_resolved_on_the_forge(team, new, statuses):
    alice = team.alice
    alice.git("switch", "-qc", "coupons")
    alice.learn(TAX)
    alice.commit({"long.py": LINES.replace("= 5", "= 50"), "new.py": "x = 1\n"})
    team.push({"long.py": LINES.replace("= 5", "= 6")})
    team.push({"long.py": LINES.replace("= 5", "= 60"), "new.py": new})
    alice.sync()
    assert team.statuses() == statuses


def test_a_chat_makes_no_commit_and_a_branch_is_never_queued(team):
    before = commit_count(team.project)
    team.alice.git("switch", "-qc", "look")
    team.alice.commit()
    team.alice.sync()
    assert commit_count(team.project) == before

    team.alice.learn(TAX)
    assert [demand.title for demand in team.project.demands.list()] == ["look"]
    with pytest.raises(Conflict, match="no demand is open"):
        team.project.demands.claim(next=True)
    with team.alice.present(), pytest.raises(Refused, match="closes by itself"):
        Project.open().demands.close(Project.open().sandbox_demand)


def test_a_branch_without_a_commit_does_not_land_with_what_it_started_from(team):
    alice = team.alice
    alice.git("switch", "-qc", "base")
    alice.commit()
    alice.git("push", "-q", "origin", "base")
    alice.git("switch", "-qc", "stacked")
    alice.learn(TAX)
    team.land("base")
    alice.git("pull", "-q", "--rebase", "origin", "main")
    alice.sync()
    assert team.statuses() == {}

    alice.git("switch", "-q", "main")
    alice.git("branch", "-qD", "stacked")
    alice.sync()
    assert team.statuses() == {TAX: "proposed"}


def test_branches_of_one_name_are_apart(team):
    alice, bob = team.alice, team.person("bob")
    bob.git("switch", "-qc", "fix")
    bob.learn(MAIL)
    bob.commit()
    work_on(alice, "fix")
    team.land("fix", "squash")
    alice.git("switch", "-q", "main")
    alice.git("branch", "-qD", "fix")
    work_on(alice, "fix", "Prices are in cents.")
    alice.sync()
    bob.sync()
    assert team.statuses() == {TAX: "active"}


def test_a_renamed_branch_and_a_removed_worktree_are_followed(team):
    alice, tree = team.alice, team.root / "tree"
    alice.git("worktree", "add", "-q", "-b", "first", tree)
    alice.learn(TAX, top=tree)
    commit(tree, {"new.py": "x = 1\n"})
    alice.git("worktree", "remove", tree)
    alice.git("branch", "-m", "first", "second")
    alice.git("push", "-q", "origin", "second")
    team.land("second")
    alice.sync()
    assert team.statuses() == {TAX: "active"}


def test_one_picked_commit_is_not_the_branch(team):
    alice = team.alice
    alice.git("switch", "-qc", "two")
    alice.learn(TAX)
    alice.commit({"picked.py": "x = 1\n"})
    alice.commit()
    team.push({"picked.py": "x = 1\n"})
    alice.sync()
    assert team.statuses() == {}


def test_work_on_the_tracked_branch_lands_when_it_is_pushed(team):
    alice = team.alice
    alice.learn(TAX)
    team.push({"other.py": "x = 1\n"})
    alice.git("pull", "-q", "--rebase")
    alice.commit()
    alice.sync()
    assert team.statuses() == {}

    alice.git("push", "-q")
    alice.learn(MAIL)
    alice.sync()
    assert team.statuses() == {TAX: "active"}


def test_only_the_findings_of_the_pushed_commits_land(team):
    alice = team.alice
    alice.learn(TAX)
    pushed = alice.commit()
    alice.commit()
    alice.learn(MAIL)
    alice.git("push", "-q", "origin", f"{pushed}:main")
    alice.sync()
    assert (team.statuses(), alice.recalls("receipts")) == ({TAX: "active"}, [MAIL])
    alice.git("push", "-q")
    alice.sync()
    assert [(one["status"], len(one["sources"])) for one in team.memories().values()] == [("active", 1)] * 2


def test_work_that_began_on_the_tracked_branch_follows_its_commit(team):
    alice = team.alice
    alice.learn(TAX)
    alice.git("switch", "-qc", "late")
    alice.commit()
    alice.git("push", "-q", "origin", "late")
    alice.sync()
    assert team.statuses() == {}
    team.land("late", "squash")
    alice.sync()
    assert team.statuses() == {TAX: "active"}


def test_with_no_remote_a_local_merge_lands(make_repo, monkeypatch):
    shop = make_repo({"cart.py": "def total():\n    return 0\n"})
    monkeypatch.chdir(shop)
    location = Project.start(".").location
    git(shop, "switch", "-qc", "coupons")
    commit(shop, {"cart.py": "def total():\n    return 1\n"})
    Project.open().memories.add(TAX, anchors=["shop:cart.py#total"])
    sync(Project.open().workspace)
    assert Project.open(location).memories.export() == []

    git(shop, "switch", "-q", "main")
    git(shop, "merge", "-q", "coupons")
    sync(Project.open().workspace)
    [memory] = Project.open().memories.list()
    assert (memory.ref, memory.status, memory.stale) == (memory.id, "active", False)
    assert git(shop, "status", "--porcelain") == ""


def test_findings_made_offline_are_sent_once(team, caplog):
    alice = team.alice
    alice.git("switch", "-qc", "coupons")
    team.set_online(False)
    alice.learn(TAX)
    dropped = alice.learn(MAIL)
    alice.commit()
    alice.try_sync()
    with alice.present():
        Project.open().memories.forget(dropped.id)
        unsent = work_records.load_all(team.kb)
    assert "will be sent later" in caplog.text
    assert alice.recalls("tax receipts") == [TAX]

    team.set_online(True)
    alice.git("push", "-q", "origin", "coupons")
    team.land("coupons")
    alice.sync()
    with alice.present():
        # As after a kill between the push and the note of it.
        work_records.save(team.kb, *unsent)
    alice.sync()
    assert [(one["status"], len(one["sources"])) for one in team.memories().values()] == [("active", 1)]


def test_an_idle_branch_is_proposed_and_can_still_land(team, fixed_clock):
    work_on(team.alice, "slow")
    bob = team.person("bob")
    fixed_clock(days=31)
    bob.sync()
    assert team.statuses() == {TAX: "proposed"}
    team.alice.sync()
    team.land("slow")
    team.alice.sync()
    assert team.statuses() == {TAX: "active"}


@pytest.mark.parametrize(
    ("branch", "demand"),
    [
        ("PROJ-7-anything", "PROJ-7"),
        ("2-cart-total-ignores-coupons", "shop#2"),
        ("issue-2-quick", "shop#2"),
        ("fix/2", "shop#2"),
        ("feature/2-factor-login", None),
        ("fix-2-factor-login", None),
        ("PROJ-8-unknown", None),
    ],
)
def test_which_branch_names_a_ticket(project, shop, branch, demand):
    for name in ("PROJ-7", "shop#2"):
        project.demands.open(name, title="Cart total ignores coupons")
    assert branch_work.ticket_of(project.workspace.read(), "shop", branch) == demand


def test_a_tickets_branch_closes_it_and_a_dropped_one_leaves_it_open(team):
    alice = team.alice
    team.project.demands.open("PROJ-7", title="Coupons")
    assert work_on(alice, "PROJ-7-try", MAIL).demand == "PROJ-7"
    alice.git("switch", "-q", "main")
    alice.git("branch", "-qD", "PROJ-7-try")
    alice.git("push", "-q", "origin", ":PROJ-7-try")
    alice.sync()
    assert team.project.demands.show("PROJ-7").status == "open"

    work_on(alice, "PROJ-7-again")
    team.land("PROJ-7-again", "squash")
    alice.sync()
    assert team.project.demands.show("PROJ-7").status == "closed"
    assert team.statuses() == {MAIL: "proposed", TAX: "active"}


@pytest.mark.parametrize("is_rebased", [False, True])
def test_what_a_strangers_request_teaches_waits_for_a_person(team, is_rebased):
    alice = team.alice
    commit(team.forge, {"theirs.py": "x = 1\n"})
    git(team.forge, "push", "-q", "origin", "HEAD:refs/pull/9/head")
    alice.git("fetch", "-q", "origin", "pull/9/head")
    alice.git("switch", "-qc", "theirs", "FETCH_HEAD")
    if is_rebased:
        git(
            team.forge,
            "-c",
            "user.email=stranger@example.com",
            "commit",
            "-q",
            "--amend",
            "--reset-author",
            "--no-edit",
        )
        git(team.forge, "push", "-qf", "origin", "HEAD:refs/pull/9/head")
        alice.git("fetch", "-q", "origin", "pull/9/head")
        alice.git("reset", "-q", "--hard", "FETCH_HEAD")
        alice.git("rebase", "-q", "--force-rebase", "main")
    alice.learn(TAX, kind="howto")
    alice.git("push", "-q", "origin", "theirs")
    alice.git("switch", "-q", "main")
    assert alice.recalls("tax") == []
    team.land("theirs")
    alice.sync()
    assert team.statuses() == {TAX: "proposed"}


def test_a_release_branch_scopes_what_lands_there_and_a_feature_branch_is_none(team):
    alice, indexed = team.alice, team.project.repos.list()[0].commit
    team.push({"legacy.py": "x = 1\n"}, to="v1.x")
    team.push({"big.py": "x = 1\n"}, to="big-feature")
    alice.git("fetch", "-q")
    for base, branch, text in (("big-feature", "part", MAIL), ("v1.x", "backport", TAX)):
        alice.git("switch", "-q", base)
        work_on(alice, branch, text)
        team.land(branch, "squash", into=base)
    alice.sync()

    assert {text: one["branches"] for text, one in team.memories().items()} == {TAX: ["v1.x"]}
    assert team.project.repos.list()[0].commit == indexed
    assert alice.recalls("tax") == [TAX]
    alice.git("switch", "-q", "main")
    assert alice.recalls("tax") == []


def test_a_sandbox_in_a_joined_checkout_ends_with_its_branch_or_its_demand(team):
    alice = team.alice
    with alice.present():
        Project.start(".", title="Coupons", demand_id="S-1")
    assert alice.learn(TAX).demand == "S-1"
    alice.git("switch", "-qc", "other")
    assert alice.learn(MAIL).demand.startswith("branch-other-")
    alice.git("switch", "-q", "main")
    team.project.demands.close("S-1")
    assert alice.learn("Prices are in cents.").demand.startswith("branch-main-")
    assert not joined.sandbox_wins(alice.top)
    assert "is of earlier work" in hook(alice, "start")


def test_a_sandbox_alone_keeps_the_agents_branch_and_no_other(make_repo, monkeypatch):
    shop = make_repo({"cart.py": "x = 1\n"})
    monkeypatch.chdir(shop)
    Project.start(".", title="Coupons", demand_id="S-1")
    git(shop, "switch", "-qc", "work")
    assert Project.open().memories.add(TAX).demand == "S-1"
    git(shop, "switch", "-qc", "next")
    added = Project.open().memories.add(MAIL)
    assert (added.demand, added.status) == (None, "proposed")
    assert joined.around(shop) is None


class Week:
    """Random steps by one person, and a model of which findings have landed."""

    def __init__(self, team, seed):
        self.team, self.alice, self.rng = team, team.alice, random.Random(seed)
        self.here, self.is_online = "main", True
        #: For each branch, its findings that have not landed. Those in `committed` have commits to land.
        self.findings, self.committed = {"main": []}, set()
        self.learned, self.landed = [], set()
        #: The branches that have landed, and have had no commit since.
        self.finished = set()

    def branch(self):
        if free := sorted({"a", "b", "c"} - self.findings.keys()):
            self.here, self.findings[free[0]] = free[0], []
            self.alice.git("switch", "-q", "--no-track", "-c", self.here, "origin/main")

    def learn(self):
        self.learned.append(f"Lesson number{len(self.learned)} of the week.")
        self.alice.learn(self.learned[-1])
        if self.here in self.finished:
            self.landed.add(self.learned[-1])
        else:
            self.findings[self.here].append(self.learned[-1])
        # On the tracked branch, a finding with no commit would follow the next branch.
        if self.here == "main" or self.rng.random() < 0.7:
            self.commit()

    def commit(self):
        self.alice.commit()
        self.committed.add(self.here)
        self.finished.discard(self.here)

    def switch(self):
        self.here = self.rng.choice(sorted(self.findings))
        self.alice.git("switch", "-q", self.here)

    def rename(self):
        if self.here != "main" and (free := sorted({"a", "b", "c", "d"} - self.findings.keys())):
            self.alice.git("branch", "-m", free[-1])
            self.findings[free[-1]] = self.findings.pop(self.here)
            self.committed = {free[-1] if name == self.here else name for name in self.committed}
            self.finished = {free[-1] if name == self.here else name for name in self.finished}
            self.here = free[-1]

    def outage(self):
        self.is_online = not self.is_online
        self.team.set_online(self.is_online)

    def land(self):
        if not (self.is_online and self.here in self.committed):
            return
        if self.here == "main":
            self.alice.git("pull", "-q", "--rebase", "origin", "main")
            self.alice.git("push", "-q", "origin", "main")
        else:
            self.alice.git("push", "-qf", "origin", self.here)
            self.team.land(self.here, self.rng.choice(["merge", "squash", "rebase"]))
            # Otherwise the next findings could not be told from those that landed, while offline.
            self.alice.git("fetch", "-q")
            self.finished.add(self.here)
        self.landed.update(self.findings[self.here])
        self.findings[self.here] = []
        self.committed.discard(self.here)

    def delete(self):
        for name in sorted(self.findings.keys() - {self.here, "main"})[:1]:
            self.alice.git("branch", "-qD", name)
            del self.findings[name]
            self.committed.discard(name)
            self.finished.discard(name)

    def sync(self):
        self.alice.try_sync()
        if self.is_online:
            assert {
                text for text, status in self.team.statuses().items() if status == "active"
            } == self.landed


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow("plays many random steps")
def test_no_finding_is_lost_doubled_or_early(team, seed):
    week = Week(team, seed)
    steps = [
        week.branch,
        week.commit,
        week.switch,
        week.outage,
        week.delete,
        week.rename,
        week.sync,
        *[week.learn, week.land] * 2,
    ]
    for _ in range(32):
        week.rng.choice(steps)()
    team.set_online(True)
    team.alice.sync()

    waiting = {text for texts in week.findings.values() for text in texts}
    ended = set(week.learned) - waiting
    assert team.statuses() == {text: "active" if text in week.landed else "proposed" for text in ended}
    assert all(len(memory["sources"]) == 1 for memory in team.memories().values())
    assert sorted(team.alice.recalls("lesson week")) == sorted(week.landed | waiting)


def hook(person, event, *, is_last=False, top=None):
    """What the hook says to a session in this person's checkout."""
    call = Call("s", str(person.top), "", "", "", is_last)
    with person.present(), patch.object(joined_hooks, "refresh_later"):
        return joined_hooks.answer(
            event, host_registry.named("claude"), call, joined.around(top or person.top)
        )


@pytest.mark.parametrize("ending", ["pushed", "rebased", "left", "merged", "deleted", "detached"])
def test_what_is_recorded_after_the_sessions_last_commit_lands_with_it(team, ending):
    alice = team.alice
    hook(alice, "start")
    if is_on_main := ending in ("pushed", "rebased"):
        alice.commit()
        if ending == "rebased":
            team.push({"other.py": "x = 1\n"})
            alice.git("pull", "-q", "--rebase")
        alice.git("push", "-q")
    else:
        alice.git("switch", "-q", *(["--detach"] if ending == "detached" else ["-c", "fix"]))
        alice.commit()
        alice.git("push", "-q", "origin", "HEAD:refs/heads/fix")
        alice.git("switch", "-q", "main")
    if ending in ("merged", "deleted"):
        team.land("fix", "squash")
        alice.git("pull", "-q", "--prune")
        alice.git("branch", *["-D", "fix"] * (ending == "deleted"))
    alice.learn(TAX)
    hook(alice, "stop", is_last=True)
    if not is_on_main and ending not in ("merged", "deleted"):
        assert team.statuses() == {}
        team.land("fix", "squash")
        alice.sync()
    assert team.statuses() == {TAX: "active"}


@pytest.mark.parametrize("work", ["edited", "branched", "next turn"])
def test_what_is_recorded_for_the_next_piece_of_work_waits_for_that(team, work):
    alice = team.alice
    hook(alice, "start")
    alice.git("switch", "-qc", "fix")
    alice.commit()
    alice.git("push", "-q", "origin", "fix")
    team.land("fix", "squash")
    if work == "next turn":
        hook(alice, "stop", is_last=True)
    if work == "edited":
        (alice.top / "cart.py").write_text("more = 1\n")
    else:
        alice.git("switch", "-q", "main")
        alice.git("switch", "-qC", "next" if work == "branched" else "main")
    alice.learn(TAX)
    hook(alice, "stop", is_last=True)
    assert (team.statuses(), alice.recalls("tax")) == ({}, [TAX])


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_a_finding_on_a_branch_that_has_landed_needs_no_further_commit(team, how):
    work_on(team.alice, "fix")
    team.land("fix", how)
    team.alice.learn(MAIL)
    team.alice.sync()
    assert team.statuses() == {TAX: "active", MAIL: "active"}


def test_a_squash_lands_the_branches_that_it_holds_with_what_others_added(team):
    alice = team.alice
    for branch, text, line in (("base", TAX, "first = 0\n"), ("stacked", MAIL, "second = 0\n")):
        alice.git("switch", "-qc", branch)
        alice.commit({"long.py": line + (alice.top / "long.py").read_text()})
        alice.learn(text)
        alice.git("push", "-q", "origin", branch)
    team.land("stacked", "squash", into="base")
    git(team.forge, "fetch", "-q")
    git(team.forge, "checkout", "-q", "--detach", "origin/main")
    git(team.forge, "merge", "-q", "--squash", "origin/base")
    (team.forge / "long.py").write_text((team.forge / "long.py").read_text() + "suggested = 1\n")
    git(team.forge, "commit", "-qam", "Both", "--author=alice <1+alice@noreply.example.com>")
    git(team.forge, "push", "-q", "origin", "HEAD:main", ":base")
    alice.sync()
    assert team.statuses() == {TAX: "active", MAIL: "active"}


def test_a_finding_made_in_a_rebase_that_is_aborted_lands_with_the_branch(team):
    alice = team.alice
    work_on(alice, "fix")
    alice.git("-c", "sequence.editor=echo break >", "rebase", "-qi", "main")
    alice.learn(MAIL)
    alice.git("rebase", "--abort")
    team.land("fix")
    alice.sync()
    assert team.statuses() == {TAX: "active", MAIL: "active"}


def test_a_close_with_a_release_branchs_commit_limits_the_findings_to_it(team, caplog):
    project = team.project
    team.push({"old.py": "x = 0\n"}, to="v0.x")
    for name, text, branch in (("P-1", TAX, "v1.x"), ("P-2", MAIL, "feature")):
        project.demands.open(name, title="Coupons")
        merged = team.push({f"{name}.py": "x = 1\n"}, to=branch)
        project.demands.close(name, findings=f"- {text}", merged={"shop": merged})
    assert {text: one.get("branches") for text, one in team.memories().items()} == {TAX: ["v1.x"], MAIL: None}
    assert caplog.text.count("is not on main") == 1


def test_a_finding_outlasts_a_broken_configuration(team):
    git(team.root, "clone", "-q", team.kb, "kb")
    commit(team.root / "kb", {"orchestrator.toml": "[memory"})
    git(team.root / "kb", "push", "-q")
    work_on(team.alice, "fix")
    git(team.root / "kb", "revert", "--no-edit", "HEAD")
    git(team.root / "kb", "push", "-q")
    team.land("fix")
    team.alice.sync()
    assert team.statuses() == {TAX: "active"}


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_finding_follows_its_session_into_a_worktree(team, is_committed):
    alice, tree = team.alice, team.root / "tree"
    hook(alice, "start")
    alice.git("worktree", "add", "-q", "-b", "side", tree)
    if is_committed:
        commit(tree, {"new.py": "x = 1\n"})
    alice.learn(TAX)
    hook(alice, "stop", is_last=True, top=tree)
    if not is_committed:
        commit(tree, {"new.py": "x = 1\n"})
    alice.commit()
    alice.git("push", "-q", "origin", "main", "side")
    alice.sync()
    assert team.statuses() == {}
    team.land("side", "squash")
    alice.sync()
    assert team.statuses() == {TAX: "active"}


@pytest.mark.parametrize("by_path", [True, False])
def test_an_outdated_index_is_renewed_though_the_source_has_not_moved(team, by_path):
    project = team.project
    settings = project.workspace.read().read("orchestrator.toml").decode()
    settings = settings.replace(team.url, str(team.root / "shop.git")) if by_path else settings
    state = project.workspace.read().read("index/shop/state.json").decode()
    for edit in (
        {"index/shop/state.json": json.dumps(json.loads(state) | {"indexer": 1})},
        {"index/shop/map.md": "Edited by hand."},
        {"index/shop/notes.md": "Carts are never stored."},
        {"orchestrator.toml": settings.replace("[repos.shop]", '[repos.shop]\nexclude = ["long.py"]')},
    ):
        put(project, {"orchestrator.toml": settings} | edit)
        team.alice.sync()
        assert not project.index.update().repos[0].changed, edit
    assert "long.py" not in project.workspace.revision().code["shop"].listing
