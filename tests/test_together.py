"""Features that are used together."""

from contextlib import chdir

import pytest

from orchestrator import Project
from orchestrator.api.packages import explained
from orchestrator.api.sight import Sight
from orchestrator.base.errors import Conflict, Refused
from orchestrator.memory.memory_file import id_of
from orchestrator.memory.remedy_memories import allowed_map
from tests.api.branches.team import Team
from tests.helpers import SHOP, commit, configure, git, write_files
from tests.sandbox.setting import open_demand

ROUNDS, RETRIES = "`Cart.total` rounds once.", "`send_receipt` never retries."


def statuses(project):
    return {one["text"]: one["status"] for one in project.memories.export()}


def test_a_verdict_on_a_private_memory_stays_private(tmp_path):
    team = Team(tmp_path)
    worry = team.alice.learn("`total` worries me.", kind="lesson", private=True)
    team.alice.git("checkout", "-qb", "topic")

    assert team.alice.learn(f"Confirms {worry.id}").status == worry.status
    team.alice.learn(f"Corrects {worry.id}: `total` is why I am leaving.")

    assert team.alice.recalls("total") == ["`total` is why I am leaving."]
    assert "leaving" not in git(tmp_path / "kb.git", "log", "-p")


def test_impact_has_a_release_branchs_finding_only_there(tmp_path):
    team = Team(tmp_path)
    team.push({"old.py": "old = 1\n"}, to="release/1.x")
    team.project.memories.import_lines(
        '{"text": "It rounds twice.", "anchors": ["shop:cart.py"], "branches": ["release/1.x"]}'
    )
    team.alice.git("fetch", "-q")

    def listed(branch):
        team.alice.git("checkout", "-q", branch)
        with team.alice.present():
            return [one.summary for one in Project.open().code.impact(["cart.py"]).memories]

    assert (listed("main"), listed("release/1.x")) == ([], ["It rounds twice."])


def test_a_branch_corrects_its_own_finding(tmp_path):
    team = Team(tmp_path)
    team.alice.git("checkout", "-qb", "topic")
    wrong = team.alice.learn("`total` gives zero.")
    team.alice.learn(f"Corrects {wrong.id}: `total` gives one.")
    team.alice.commit()
    team.alice.git("push", "-q", "origin", "topic")
    team.land("topic")
    team.alice.sync()

    assert team.statuses() == {"`total` gives zero.": "superseded", "`total` gives one.": "active"}


@pytest.mark.parametrize("by_file", [False, True])
def test_a_demand_corrects_its_own_finding(project, shop, caplog, by_file):
    open_demand(project, "P-1")
    project.sandboxes.provision("P-1", shop)
    with chdir(shop):
        wrong = Project.open().memories.add(ROUNDS, kind="lesson")
        verdict = f"Corrects {wrong.id}: `Cart.total` rounds twice."
        if by_file:
            write_files(shop, {".knowledge/shelf/demand/P-1/findings.md": f"- {verdict}\n"})
        else:
            Project.open().memories.add(verdict)
    project.sandboxes.collect(shop)
    project.sandboxes.collect(shop)
    project.demands.close("P-1")

    assert statuses(project) == {ROUNDS: "superseded", "`Cart.total` rounds twice.": "active"}
    assert {one["kind"] for one in project.memories.export()} == {"lesson"}
    assert "no active memory" not in caplog.text


def test_a_demands_corrected_finding_needs_no_merge(project, shop):
    open_demand(project, "P-1")
    project.sandboxes.provision("P-1", shop)
    with chdir(shop):
        own = Project.open()
        own.memories.add(f"Corrects {own.memories.add(ROUNDS).id}: It rounds twice.")
        own.demands.close("P-1")

    assert statuses(project) == {ROUNDS: "superseded", "It rounds twice.": "active"}


def test_two_corrections_of_one_memory_come_up_for_review(project, shop):
    corrections = {"P-1": "It tries again twice.", "P-2": "A queue sends mail that failed."}
    for name in ("P-0", *corrections):
        open_demand(project, name)
    wrong = project.memories.add(RETRIES, demand="P-0")
    project.demands.close("P-0")
    for name, words in corrections.items():
        project.memories.add(f"Corrects {wrong.id}: {words}", demand=name)
    for name in corrections:
        project.demands.close(name)

    (pair,) = project.curation.review()
    assert {pair.text, pair.twin.text} == {*corrections.values()}
    project.curation.settle([pair.verdict("accept")])
    assert project.curation.review() == []


def test_a_correction_that_is_deleted_from_the_findings_file_replaces_nothing(project, shop):
    open_demand(project, "P-1")
    project.sandboxes.provision("P-1", shop)
    for more in ("", f"- Corrects {id_of(ROUNDS)}: It rounds twice.\n", ""):
        write_files(shop, {".knowledge/shelf/demand/P-1/findings.md": f"- {ROUNDS}\n{more}"})
        project.sandboxes.collect(shop)
    project.demands.close("P-1")

    assert statuses(project) == {ROUNDS: "active"}


def test_verdicts_that_were_collected_are_not_left_to_collect(project, shop, cli):
    ids = [project.memories.add(text).id for text in (ROUNDS, RETRIES)]
    open_demand(project, "P-1")
    project.sandboxes.provision("P-1", shop)
    written = ""
    for verdict in (f"Confirms {ids[0]}", f"Corrects {ids[1]}: `send_receipt` retries twice."):
        written += f"- {verdict}\n"
        write_files(shop, {".knowledge/shelf/demand/P-1/findings.md": written})
        assert "not in memory yet" in cli("sandbox", "verify", shop).err
        project.sandboxes.collect(shop)
        assert "not in memory yet" not in cli("sandbox", "verify", shop).err
    project.demands.close("P-1")
    assert "not in memory yet" not in cli("sandbox", "verify", shop).err


def test_confirmed_words_leave_a_package_once_a_person_changes_them(project, shop):
    ids = [project.memories.add(text).id for text in (ROUNDS, RETRIES)]
    open_demand(project, "P-1")
    for one in ids:
        project.memories.add(f"Confirms {one}", demand="P-1")
    project.memories.edit(ids[0], "`Cart.total` rounds each line.")
    project.memories.add("`send_receipt` retries twice.", supersedes=[ids[1]])

    text = project.packages.build("P-1").text
    assert "rounds each line" in text and ROUNDS not in text and RETRIES not in text
    assert ROUNDS not in [hit.text for hit in project.memories.search("rounds", demand="P-1").hits]


def test_a_release_is_no_ticket_to_the_evidence_nor_a_precedent(project, shop, cli):
    configure(project, "package", holdout=1.0)
    project.releases.open("2.4.0", {"shop": "HEAD"})
    assert "holdout" not in project.packages.build("release-2.4.0").text
    project.releases.cut("2.4.0")
    project.releases.publish("2.4.0", rollback="Deploy the last one.")
    open_demand(project, "P-1", spec="# Release 2.4.0 lists its changes wrongly\n")

    found = cli("status", "--since", "1w", "--json").json["evidence"]
    assert (found["work"]["demands"], found["holdout"]["given"], found["holdout"]["withheld"]) == (0, 0, 0)
    assert "release-2.4.0" not in project.packages.build("P-1").text


@pytest.mark.parametrize(("holdout", "relearned"), [(0.0, 1), (1.0, 0)])
def test_what_the_holdout_withheld_is_not_learned_again(project, shop, cli, holdout, relearned):
    configure(project, "package", holdout=holdout)
    project.memories.add(RETRIES)
    open_demand(project, "P-1")
    project.memories.add(RETRIES, demand="P-1")
    project.demands.close("P-1")

    assert len(cli("status", "--since", "1w", "--json").json["evidence"]["relearned"]) == relearned


def test_the_page_says_that_the_holdout_withholds_a_memory(project, shop):
    configure(project, "package", holdout=1.0)
    project.memories.add(ROUNDS)
    open_demand(project, "P-1")
    revision = project.workspace.revision()

    kept = explained(revision, "P-1", Sight(project.workspace, revision.snapshot)).withheld
    assert [one.reason for one in kept] == ["withheld by the holdout"]


def test_code_that_is_excluded_later_was_not_removed(project, shop):
    project.memories.add(RETRIES)
    project.memories.add("It is slow.", anchors=["shop:shop/mail.py#send_receipt"])
    configure(project, "repos.shop", exclude=["shop/mail.py"])
    project.index.update()

    assert [one.stale_reason for one in project.memories.list()] == ["", ""]


def test_a_proposal_is_learned_in_the_week_that_it_is_accepted(project, cli, fixed_clock):
    project.memories.add(RETRIES)
    waiting = project.memories.add(ROUNDS, proposed=True)
    fixed_clock(days=30)
    project.memories.accept(waiting.id, id_of(RETRIES))

    assert f"## Learned (1)\n\n- `{waiting.id}`" in cli("status", "--since", "1w").out
    fixed_clock(days=30)
    assert "## Learned" not in cli("status", "--since", "1w").out


@pytest.mark.parametrize("action", ["edit", "supersede"])
def test_a_verdict_pushes_no_pin_out_of_packages(project, shop, action):
    configure(project, "package", budget=1000)
    project.memories.pin(project.memories.add(ROUNDS).id)
    project.memories.rate(id_of(ROUNDS), "wrong")
    project.memories.add(RETRIES, proposed=True)
    items = {item.text: item for item in project.curation.review()}

    long = items[ROUNDS].verdict(action, "Mind the long coupons. " * 300)
    refused, accepted = project.curation.settle([long, items[RETRIES].verdict("accept")])

    assert "no room" in refused.problem and not accepted.problem
    assert statuses(project) == {ROUNDS: "active", RETRIES: "active"}


def test_an_old_version_of_a_pin_needs_room_too(project, shop):
    pin = project.memories.add("Mind the long coupons. " * 200)
    project.memories.pin(pin.id)
    earlier = project.workspace.read().commit
    project.memories.edit(pin.id, ROUNDS)
    configure(project, "package", budget=1000)

    with pytest.raises(Refused, match="no room"):
        project.records.restore(f"memory/by-id/{pin.id[:2]}/{pin.id}.md", earlier)


def test_a_decision_that_a_demand_only_confirmed_is_not_the_releases(project, shop):
    old = project.memories.add(ROUNDS, kind="decision")
    project.releases.open("2.4.0", {"shop": "HEAD"})
    open_demand(project, "P-1")
    project.sandboxes.provision("P-1", shop)
    project.memories.add(f"Confirms {old.id}", demand="P-1")
    project.memories.add(RETRIES, kind="decision", demand="P-1")
    project.sandboxes.collect(shop)
    project.demands.close("P-1", merged={"shop": commit(shop, {"b.py": "x = 1\n"})})

    assert [one.text for one in project.releases.show("2.4.0").decisions] == [RETRIES]


def test_only_what_waits_is_counted_as_to_review(project, cli):
    known = project.memories.add(ROUNDS).id
    for name, more, said in (
        ("P-1", "", "1 memory."),
        ("P-2", f"- {RETRIES}", "2 memories, 1 of them to review."),
    ):
        project.demands.open(name, title="Round")
        ran = cli(
            "demand", "close", name, "--abandoned", "--findings", "-", stdin=f"- Confirms {known}\n{more}"
        )
        assert ran.out == f"{name} is abandoned, with {said}\n"


def test_undoing_a_closed_demands_finding_says_what_to_do(project):
    project.demands.open("P-1", title="Round")
    finding = project.memories.add(ROUNDS, demand="P-1")
    added = project.records.log()[0].commit
    project.demands.close("P-1")

    with pytest.raises(Conflict, match=f"Forget the memory {finding.id}"):
        project.records.undo(added)
    project.memories.forget(finding.id)
    assert project.records.undo(added) == 0


def test_a_forbidden_command_is_not_offered(project, make_repo):
    files = SHOP | {"Makefile": "test:\n\tpytest\nlint:\n\truff check .\n"}
    project.repos.add("shop", str(make_repo(files)))
    project.index.update()
    project.demands.open("P-1", title="Cart total ignores coupons")

    def offered():
        tests = project.code.impact(["shop/cart.py"]).tests
        return [one.command for one in tests], project.packages.build("P-1").text

    commands, before = offered()
    assert "pytest" in commands[0] and "`make test`" in before and commands[0] in before
    project.rules.add("deploy", "Never deploy.", checks="[{forbid_command: deploy}]")
    assert offered()[0] == commands
    assert allowed_map(revision := project.workspace.revision(), "shop") == revision.code["shop"].index.map()
    project.rules.add("runner", "Use the script.", checks="[{forbid_command: 'pytest|make test'}]")
    commands, after = offered()
    assert commands == [""] and "`make lint`" in after
    assert "`make test`" not in after and "`pytest" not in after and "- Test:" not in after


def test_a_merge_that_no_hook_has_seen_is_no_fault(tmp_path, cli):
    team = Team(tmp_path)
    team.alice.git("checkout", "-qb", "topic")
    finding = team.alice.learn("`total` gives zero.")
    team.push({"more.py": "more = 1\n"})
    with team.alice.present():
        assert "1 commit behind main. It catches up" in cli("doctor").out
        assert cli("memory", "list").out.split()[:3] == [finding.id, "finding", "unlanded"]
        assert cli("memory", "search", "total").out.startswith(f"{finding.id}  `total` gives zero.\n")
        cli("start", ".")
        assert "It is at the tip of main" in cli("doctor").out


def test_a_confirmation_is_no_twin_of_its_memory(project):
    project.demands.open("P-1", title="Round")
    project.memories.add(f"Confirms {project.memories.add(ROUNDS).id}", demand="P-1")
    assert [one.twin for one in project.memories.list(demand="P-1")] == [None]


@pytest.mark.parametrize("how", ["forget", "edit"])
def test_a_change_can_be_undone_though_an_open_order_quoted_it(project, how):
    memory = project.memories.add(ROUNDS, proposed=True).id
    project.curation.open()
    getattr(project.memories, how)(memory, *[RETRIES] * (how == "edit"))

    assert project.records.undo(project.records.log()[0].commit) == 1
    assert [one.text for one in project.memories.list()] == [ROUNDS]
