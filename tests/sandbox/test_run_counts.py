"""What the stop hook takes from a transcript: counts for the demand, and a person's objections."""

import json
import shutil
from contextlib import suppress
from datetime import timedelta
from itertools import count
from unittest.mock import patch

import pytest

from orchestrator import OrchestratorError
from orchestrator.api.sandboxes import briefing, joined_hooks, joined_stop, stop_hook
from orchestrator.base import clock
from orchestrator.demands import demand_folder
from orchestrator.memory import usage
from orchestrator.sandbox import joined, objections
from orchestrator.sandbox.journal import Journal
from tests.helpers import commit_count, configure, git, put, write_files
from tests.hosts.conversations import Conversation
from tests.sandbox.setting import open_demand

SECRET = "No, use the zanzibar helper"
COUPON = "Coupon discounts are applied to the cart total before tax."


class Place:
    """A sandbox or a joined checkout, in which work on PROJ-1 has begun."""

    def __init__(self, kind, project, shop, cli, folder):
        self.kind, self.project, self.top, self.cli, self.folder = kind, project, shop, cli, folder
        self.days = count(1)
        if kind == "joined":
            joined.record(joined.git_folders(shop), project.location, "shop", [])
        self.take_up("PROJ-1")

    def take_up(self, demand):
        open_demand(self.project, demand)
        if self.kind == "joined":
            git(self.top, "switch", "-qc", f"{demand}-work")
        else:
            self.project.sandboxes.provision(demand, self.top, hosts=["claude"])

    def talk(self, session="s", host="claude"):
        talk = Conversation(self.folder / f"{session}.jsonl", host, session, self.top).says("Do not round")
        self.hook("start", talk)
        return talk

    def hook(self, event, talk, **more):
        payload = {
            "session_id": talk.session,
            "cwd": str(self.top),
            "transcript_path": str(talk.file),
            **more,
        }
        user = ["--user"] * (self.kind == "joined")
        ran = self.cli("sandbox", "hook", event, "--host", talk.host, *user, stdin=json.dumps(payload))
        assert ran.err == ""
        return ran.out

    def a_day_later(self):
        if self.kind == "joined":
            with patch.object(clock, "now", return_value=clock.now() + timedelta(days=next(self.days))):
                briefing.refresh(joined.around(self.top))

    def totals(self, demand="PROJ-1"):
        totals = usage.totals(demand_folder.load(self.project.workspace.read(), demand))
        return [totals[key] for key in ("turns", "tokens", "commands", "failed", "repeated")]


@pytest.fixture(params=["sandbox", "joined"])
def place(request, project, shop, cli, tmp_path, monkeypatch):
    for module in (joined_hooks, joined_stop):
        monkeypatch.setattr(module, "refresh_later", lambda _: None)
    return Place(request.param, project, shop, cli, tmp_path / "transcripts")


def test_each_turn_counts_once_and_for_its_own_demand(place):
    talk = place.talk().runs("make", "no", 2).runs("make", "no", 2).edits().runs("make")
    place.hook("stop", talk)
    commits = commit_count(place.project)
    place.hook("stop", talk)
    assert (place.totals(), commit_count(place.project)) == ([4, 400, 3, 2, 1], commits)

    place.hook("stop", talk.says("Go on").runs("ls"))
    place.hook("stop", place.talk("other", "codex").runs("ls"))
    place.a_day_later()
    assert place.totals() == [6, 600, 5, 2, 1]

    fork = place.talk("fork")
    shutil.copy(talk.file, fork.file)
    fork.replies = talk.replies
    place.hook("stop", fork)
    place.take_up("PROJ-2")
    place.hook("stop", talk.runs("pwd"))
    assert (place.totals(), place.totals("PROJ-2")) == ([6, 600, 5, 2, 1], [1, 100, 1, 0, 0])


@pytest.mark.parametrize("place", ["joined"], indirect=True)
@pytest.mark.parametrize("end", ["a finding", "its own close", "a close elsewhere", "an outage"])
def test_a_turn_in_a_joined_checkout_is_no_commit_and_is_not_lost(place, monkeypatch, end):
    talk = place.talk().runs("ls")
    place.hook("stop", talk)
    commits = commit_count(place.project)
    for line in ("pwd", "date"):
        place.hook("stop", talk.runs(line))
    assert (commit_count(place.project), place.totals()[0]) == (commits, 1)

    if end in ("a close elsewhere", "an outage"):
        place.project.demands.close("PROJ-1")
        git(place.top, "switch", "-q", "-")
        if end == "an outage":
            moved = shutil.move(place.project.location, place.folder / "away")
            with suppress(OrchestratorError):
                briefing.refresh(joined.around(place.top))
            shutil.move(moved, place.project.location)
        briefing.refresh(joined.around(place.top))
    else:
        monkeypatch.chdir(place.top)
        monkeypatch.delenv("ORCHESTRATOR_KB")
        place.cli(*(("memory", "add", COUPON) if end == "a finding" else ("demand", "close", "PROJ-1")))
        assert commit_count(place.project) == commits + 1
    assert place.totals()[0] == 3

    if end == "its own close":
        for line in ("make", "make other"):
            place.hook("stop", talk.runs(line))
        commits = commit_count(place.project)
        place.cli("demand", "close", "PROJ-1")
        assert (place.totals()[0], commit_count(place.project)) == (4, commits)


def test_a_rule_a_memory_and_an_objection_at_once_make_one_question_that_ends(place):
    ref = place.project.memories.add(COUPON, anchors=["shop:shop/cart.py"]).id
    put(place.project, {"rules/logs.md": "---\nchecks: [{forbid_text: 'print\\('}]\n---\nNever print.\n"})
    place.take_up("PROJ-2")
    talk = place.talk()
    place.hook("file", talk, tool_name="Read", tool_input={"file_path": "shop/cart.py"})
    write_files(place.top, {"shop/cart.py": "print(0)\n"})

    asked = json.loads(place.hook("stop", talk.is_denied().runs("ls")))["reason"]

    parts = ("breaks a rule", "Before you finish", "did you learn", "denied a tool", ref)
    assert [asked.count(words) for words in parts] == [1] * 5
    later = [place.hook("stop", talk.says(asked).runs("ls"), stop_hook_active=n < 3) for n in range(5)]
    assert "Before you finish" not in "".join(later) and later[2:] == [""] * 3


def test_a_subagents_work_counts(place):
    talk = place.talk().runs("ls")
    Conversation(talk.file.with_suffix("") / "subagents/agent-1.jsonl").runs("make", "no", 1)
    place.hook("stop", talk)
    assert place.totals() == [2, 200, 2, 1, 0]


@pytest.mark.parametrize("place", ["sandbox"], indirect=True)
def test_a_sandbox_can_report_nothing_but_counts(place):
    forged = [
        ["", "run-" + "0" * 12, {"turns": 10**30, "failed": -1, "tokens": "9", "ann": 1, "commands": 2}]
    ]
    forged += [["", "holdout", {"least": 1}], ["", "ann@example.com", {"turns": 1}], [1], ["", 1, []]]
    Journal(place.top, "PROJ-1").add("spent", "{", *map(json.dumps, forged))
    Journal(place.top, "PROJ-1").add("recurred", "a", "a", session="s")
    for _ in range(2):
        place.project.sandboxes.collect(place.top)
    demand = demand_folder.load(place.project.workspace.read(), "PROJ-1")
    assert (usage.totals(demand), usage.shares(demand)) == ({"commands": 2, "recurred": 2}, set())
    assert "ann" not in json.dumps(demand.usage)


@pytest.mark.parametrize("place", ["sandbox"], indirect=True)
def test_the_turn_that_closed_its_demand_counts_and_is_asked_nothing(place):
    place.project.demands.close("PROJ-1")
    assert place.hook("stop", place.talk().is_denied().runs("ls")) == ""
    assert place.totals() == [2, 200, 1, 0, 0]


@pytest.mark.parametrize("place", ["joined"], indirect=True)
def test_a_branch_with_no_ticket_gets_its_earlier_counts_with_its_first_finding(place, monkeypatch):
    git(place.top, "switch", "-qc", "tidy")
    place.hook("stop", place.talk("first").runs("ls"))
    talk = place.talk("second").runs("ls")
    monkeypatch.chdir(place.top)
    demand = place.cli("memory", "add", COUPON, "--json").json["demand"]
    place.hook("stop", talk)
    assert place.totals(demand) == [2, 200, 2, 0, 0]


def test_objections_are_mentioned_once_in_the_one_question_and_never_stored(place, tmp_path):
    talk = place.talk().is_denied(by_person=False).runs("ls").says("Now add a test, thanks")
    assert place.hook("stop", talk) == ""

    write_files(place.top, {"new.py": ""})
    asked = place.hook("stop", talk.is_denied().is_interrupted().says(SECRET).runs("ls"))

    assert asked.count("Before you finish") == asked.count("did you learn") == 1
    assert "interrupted you and denied a tool call and corrected you: should that hold" in asked
    # Some hosts record a stop hook's text as the person's.
    assert place.hook("stop", talk.says("No, run the linter first"), stop_hook_active=True) == ""
    assert place.hook("stop", talk) == ""
    again = [place.hook("stop", talk.runs("ls").says(SECRET)) for _ in range(3)]
    assert ["corrected you" in one and "did you learn" not in one for one in again] == [True, True, False]
    assert place.project.memories.list() == [] and "zanzibar" not in asked
    written = (file for file in tmp_path.rglob("*") if file.is_file() and file != talk.file)
    assert not any(b"zanzibar" in file.read_bytes() for file in written)


def test_the_one_question_lists_once_a_given_memory_that_the_change_touches(place):
    ref = place.project.memories.add(COUPON, anchors=["shop:shop/cart.py"]).id
    place.take_up("PROJ-2")
    talk = place.talk()
    place.hook("file", talk, tool_name="Read", tool_input={"file_path": "shop/cart.py"})
    write_files(place.top, {"new.py": ""})
    assert "did you learn" in (first := place.hook("stop", talk)) and ref not in first

    write_files(place.top, {"shop/cart.py": "TOTAL = 0\n"})
    asked = place.hook("stop", talk.is_interrupted())

    assert [asked.count(words) for words in ("Before you finish", "interrupted you", ref, COUPON)] == [1] * 4
    assert place.hook("stop", talk) == ""


@pytest.mark.parametrize("place", ["joined"], indirect=True)
def test_with_no_transcript_the_hooks_own_calls_show_an_objection(place):
    talk = place.talk()
    talk.file.unlink()
    place.hook("prompt", talk, prompt="Do not round the total")
    assert place.hook("stop", talk) == ""
    place.hook("prompt", talk, prompt=SECRET)
    assert place.hook("stop", talk, status="aborted") == ""
    assert "interrupted you and corrected you" in place.hook("stop", talk)
    assert place.hook("stop", talk, status="error") == place.hook("stop", talk) == ""


@pytest.mark.parametrize(
    "message",
    [
        "No, use pnpm",
        "no don’t touch the lock file",
        "Stop. That's the wrong file.",
        "Don't mock the database",
        "Actually, use the helper in utils",
        "I told you to keep the old name",
        "We never commit generated files here",
        "Use uv, not pip",
        "You forgot the changeset",
        "Looks fine. From now on run the linter first",
    ],
)
def test_a_correction_is_noticed(message):
    assert objections.is_correction(message)


@pytest.mark.parametrize(
    "message",
    [
        *("No", "no, thanks", "No problem, go on", "Never mind", "Don't worry about it", "Yes, do that"),
        *("Stop the server and run the tests", "Now add a note", "No tests fail. Commit it", "/review wrong"),
        "Here is the log:\nWrong type. Do not call this twice",
        "Your change still breaks a rule of this project.\n- Never print. Use the logger instead.",
        stop_hook.reminder_of([]),
        stop_hook.question("", is_first=True, objected=""),
        stop_hook.question("", is_first=False, objected="corrected you"),
        stop_hook.question("", is_first=True, objected="corrected you"),
    ],
)
def test_other_messages_and_our_own_texts_are_no_corrections(message):
    assert not objections.is_correction(message)


@pytest.mark.parametrize("place", ["joined"], indirect=True)
def test_no_hook_shows_a_memory_on_the_branch_of_a_held_out_demand(place):
    project = place.project
    project.memories.add(COUPON, anchors=["shop:shop/cart.py"])
    project.memories.add("The SMTP relay drops receipts.", anchors=["shop:shop/mail.py"])
    project.memories.add("Run one test with -k.", kind="howto")
    project.memories.add("Bob worries me.", private=True)
    project.memories.add("Reviewers are slow.", private=True, audience=["reviewer"])
    project.rules.add("mail", "Never send in tests.", paths=["shop/mail.py"])

    def shown(session):
        briefing.refresh(joined.around(place.top))
        talk = Conversation(place.folder / "unread.jsonl", session=session)
        texts = [
            place.hook("start", talk),
            place.hook("prompt", talk, prompt="The cart total ignores coupons"),
        ]
        texts += [place.hook("prompt", talk, prompt="Why does the SMTP relay drop receipts?")]
        texts += [place.hook("file", talk, tool_name="Read", tool_input={"file_path": "shop/mail.py"})]
        wanted = (COUPON, "SMTP", "-k.", "Bob", "are slow", "`private/`", "Never send", "holdout")
        return [words for words in wanted if words in "".join(texts)]

    assert shown("before") == [COUPON, "SMTP", "-k.", "Bob", "`private/`", "Never send"]
    configure(project, "package", holdout=1)
    assert shown("during") == ["Never send", "holdout"]
    git(place.top, "switch", "-qc", "no-ticket")
    assert shown("elsewhere") == [COUPON, "SMTP", "-k.", "Bob", "`private/`", "Never send"]
