"""One project's life, through every command. It shows each JSON key, and writes every kind of record."""

import contextlib
import io
import json
import os
import shlex
from pathlib import Path

from orchestrator.cli import orchestrator as root
from orchestrator.cli import run
from tests.helpers import SHOP, commit, git, write_files

KNOWLEDGE = "https://git.example.com/acme/knowledge.git"
SOURCE = "https://git.example.com/acme/shop.git"
#: These never end, so the tour cannot run them.
NOT_TOURED = {"serve", "ui"}

_SOURCE_FILES = SHOP | {
    "AGENTS.md": "Keep prices in cents.\n",
    "GEMINI.md": "Answer in English.\n",
    "docs/adr/0001-queue.md": "# Queue receipts\n\n## Decision\n\nUse a queue, since SMTP is slow.\n",
    "logo.png": b"\x89PNG\0",
}
_INPUTS = {
    "spec.md": "# Cart total ignores coupons\n\n- [ ] The discount applies\n- [ ] It is documented\n",
    "findings.md": "- `Cart.total` in shop/cart.py must not go below zero.\n",
    "runbook.md": "# Runbook\n\n## Restart\n\nDrain the queue before a restart.\n",
    "lessons.jsonl": '{"text": "Refunds take two days.", "date": "2025-03-01", "source": "wiki"}\n',
    "trace.txt": "total=-5\n",
    "money.md": "---\nchecks:\n- forbid_code: float($X)\n  bad: [float(1)]\n---\nPrices are integers.\n",
    "issue.json": json.dumps(
        {
            "action": "opened",
            "repository": {"html_url": SOURCE.removesuffix(".git")},
            "issue": {
                "number": 12,
                "title": "Receipts are sent twice",
                "body": "After a restart.",
                "state": "open",
                "labels": [{"name": "agent"}],
                "html_url": "https://git.example.com/acme/shop/issues/12",
                "updated_at": "2026-01-15T12:00:00Z",
            },
        }
    ),
}
_BY_HAND = {
    "memory/by-hand.md": "Coupon codes are case-sensitive.\n",
    "memory/with-keys.md": "---\nkind: instruction\nreviewed: yes  # finance\n---\nAsk about tax rates.\n",
    "memory/system-state.md": "# State\n\nOne region, one database.\n",
    "memory/reports/launch.md": "# Launch\n\nThe shop opened on time.\n",
    "rules/tested.md": "---\nchecklist: [A test covers it]\n---\nTest every change.\n",
    "skills/refunds/SKILL.md": "---\ndescription: How to refund an order.\n---\nCredit the ledger.\n",
    "index/shop/notes.md": "The tests need no database.\n",
    "demand/D-3/findings.md": "- Gift cards expire after a year.\n",
}


class Tour:
    """Runs in the current directory, which it fills. The two URLs stand for folders in it."""

    def __init__(self):
        self.here = Path.cwd()
        #: The JSON of each run, by command.
        self.answers = {}

    def __call__(self, line, code=0):
        args = shlex.split(line)
        with contextlib.redirect_stdout(io.StringIO()) as out:
            assert run(root, [*args, "--json"]) == code, line
        answer = json.loads(out.getvalue())
        is_group = hasattr(root.get_command(None, args[0]), "commands")
        self.answers.setdefault(" ".join(args[: 1 + is_group]), []).append(answer)
        return answer

    def take(self):
        self._set_up()
        self._work_on_demands()
        self._look_after_memory()
        self._curate()
        self._share()
        self._release_and_answer()
        self._read_and_check()
        self._work_with_no_ticket()
        return self.answers

    def _set_up(self):
        shop = self.here / "shop.git"
        git(self.here, "init", "-q", "-b", "main", shop)
        git(self.here, "init", "-q", "-b", "main", "--bare", "knowledge.git")
        git(
            self.here,
            "config",
            "--global",
            f"url.file://{self.here}/.insteadOf",
            "https://git.example.com/acme/",
        )
        commit(
            shop,
            _SOURCE_FILES,
            "Start the shop\n\nLesson: A coupon is checked on the server, never in the page.",
        )
        write_files(self.here, _INPUTS)
        self(f"init {KNOWLEDGE} --account acme --project shop")
        self(f"start {SOURCE} --id D-1 --spec spec.md --dest first")
        self(f"repo add spare {SOURCE}")
        self("repo remove spare")
        self("rule import shop")
        self("rule add style 'Keep functions short.'")
        self("rule add sql 'Name every index.' --path '**/*.sql' --repo shop --description 'Schema changes'")
        self("rule add draft 'To be taken back.'")
        self("rule remove draft")
        self("rule add release 'Tag after the changelog.' --load on-demand")
        self("ingest runbook.md")

    def _work_on_demands(self):
        self("demand claim D-1")
        self("demand handoff D-1 --to agent-2 --reason 'End of shift'")
        self("demand progress D-1 --save 'Cause found. Next: a test.'")
        artifact = self("artifact put trace.txt --demand D-1")["ref"]
        self(f"artifact get {artifact} --output copy.txt")
        self(f"artifact url {artifact}")
        self(f"demand criterion D-1 1 --evidence {artifact}")
        self("demand criterion D-1 2 --waive 'No docs yet'")
        self("demand show D-1")
        merge = commit(self.here / "shop.git", {"shop/coupons.py": "def discount(coupon):\n    return 0\n"})
        self(f"demand close D-1 --findings findings.md --merged shop={merge}")
        self("memory archive launch")
        self("demand open D-2 --title 'Try a new mail provider'")
        self("memory add 'The new provider drops attachments.' --demand D-2")
        self("demand close D-2 --abandoned")
        self("demand open D-3 --title 'Gift cards in the cart total'")
        self("demand close D-3")
        self("demand reopen D-3")
        self("demand claim D-3")
        self("memory add 'Try redeem() first.' --demand D-3 --kind scratch")
        self("event --payload issue.json")

    def _look_after_memory(self):
        git(self.here, "clone", "-q", KNOWLEDGE, "by-hand")
        commit(self.here / "by-hand", _BY_HAND)
        git(self.here / "by-hand", "push", "-q")
        self("index update")
        old = self("memory add 'The cart total is rounded for each item.'")["id"]
        new = self(f"memory add 'Round the cart total once.' --kind decision --supersedes {old}")["id"]
        self(f"memory promote {new} --topic data --evidence shop:shop/cart.py --evidence D-1")
        debt = self(
            "memory add 'Receipts block checkout.' --kind debt --anchor shop:shop/mail.py#send_receipt"
        )["id"]
        wrong = self("memory add 'Coupons stack.' --kind lesson")["id"]
        self(f"memory edit {wrong} 'Coupons add up.'")
        for step in (f"pin {debt}", f"unpin {debt}", f"pin {new}", f"confirm {debt}", f"forget {wrong}"):
            self(f"memory {step}")
        self(f"memory restore {wrong}")
        self(f"memory rate {wrong} wrong --reason 'Only one counts.'")
        self(f"memory forget {wrong}")
        howto = self("memory add 'Run the tests with pytest -q.' --kind howto --repo shop")["id"]
        self(f"memory rate {howto} helped --demand D-3")
        self(f"memory rate {howto} wrong --reason 'It needs -x.'")
        self("memory import lessons.jsonl")
        harvested = self("harvest")["proposals"][0]["id"]
        self("memory review")
        self(f"memory accept {harvested}")
        self("memory gc")
        self(f"show {new} {debt} demand/D-1/spec.md")

    def _curate(self):
        runbook = "memory/pages/files/" + self("ingest runbook.md")["pages"][0]["source"]
        order = self("curate open --source runbook.md")["id"]
        page = {"path": "wiki/queue.md", "text": "# Queue\n\nIt holds receipts.", "sources": [runbook]}
        relation = {"type": "feeds", "to": "Mailer", "source": runbook}
        pages = [
            page | {"entity": "service", "relations": [relation]},
            page | {"path": "wiki/mail.md", "text": "# Mailer", "entity": "service"},
        ]
        rule = {"name": "restarts", "text": "Drain the queue.", "reason": "Always.", "sources": [runbook]}
        write_files(self.here, {"result.json": json.dumps({"pages": pages, "rules": [rule]})})
        self(f"curate apply {order} result.json")
        self("rule add style 'Keep functions very short.' --propose --reason 'They still grow.'")
        self("graph queue --format mermaid")

    def _share(self):
        git(self.here, "init", "-q", "-b", "main", "--bare", "company.git")
        company = KNOWLEDGE.replace("knowledge", "company")
        self(f"init {company} --account acme --project company")
        for rule in ("style 'Follow the house style.'", "privacy 'Log no addresses.'"):
            self(f"rule add {rule} --kb {company}")
        self(f"inherit add spare {company}")
        self("inherit remove spare")
        self(f"inherit add company {company}")
        self("inherit update")
        self("rule add review 'Read the tests first.' --audience reviewer")
        self("memory add 'Faults in the cart total hide behind gift cards.' --audience reviewer")
        later = self("demand open --follows D-3 --title 'Gift cards in refunds'")["id"]
        self(f"demand link D-3 blocks {later}")
        self("demand release " + self("demand claim --next --host codex --model small-1")["id"])
        self(f"demand claim {later} --host codex --model small-1")
        self("curate open --ask 'Shorten the release rule'")

    def _release_and_answer(self):
        self("release open 1.0 --from shop=main --surface changelog")
        typo = commit(self.here / "shop.git", {"NOTICE": "A shop.\n"}, "Add a notice")
        self("release cut 1.0", code=3)
        self(f"release record 1.0 shop={typo} --demand D-1")
        self("release record 1.0 changelog --waive 'Nothing for users'")
        self("release cut 1.0")
        self("release publish 1.0 --rollback 'Deploy 0.9.'")
        self("release show 1.0")
        self("index update")
        self("answer add 'When is tax added?' Last. --ttl 30d --anchor shop:shop/cart.py")
        self("answer find 'When is tax added?' --similarity 1")

    def _read_and_check(self):
        self("sandbox provision D-3 sandbox --host claude --host codex --clone")
        self("sandbox verify sandbox")
        self("sandbox run sandbox --host claude --dry-run")
        write_files(self.here, {"sandbox/.knowledge/shelf/demand/D-3/findings-2.md": "- Cards hold cents.\n"})
        self("sandbox collect sandbox")
        with contextlib.chdir("sandbox"):
            self("sandbox hook")
        for shape in ("markdown", "anthropic", "openai"):
            self(f"package D-3 --format {shape}")
        self("meter D-3 --budget 800")
        self("package D-3 --budget 1", code=5)
        for line in (
            "locate 'cart total'",
            "outline shop/cart.py",
            "impact shop/cart.py shop/coupons.py",
            "memory search 'cart total'",
            "memory list",
            "status --since 7d",
            "log --since 1d --diff --limit 2",
        ):
            self(line)
        for line in (
            "memory export",
            "demand list",
            "repo list",
            "rule list",
            "index check",
            "check --history 1",
            "log",
            "status",
        ):
            self(line)
        git(self.here, "clone", "-q", SOURCE, "published")
        self("publish published --repo shop --host cursor")
        self("publish published --repo shop --check")
        self("token create agent-7 --demand D-3")
        self("token create retired --role reader --expires 8h")
        self("token revoke retired")
        self(f"token create critic --audience reviewer --tokens {self.here}/audience-tokens.json")
        self("token list")
        self("verify")
        self("setup --host claude")
        self("doctor")
        self("setup --host claude --remove")

    def _work_with_no_ticket(self):
        git(self.here, "clone", "-q", SOURCE, "joined")
        self("rule add money --file money.md")
        with contextlib.chdir("joined"):
            self("start .")
            git(".", "switch", "-qc", "shipping")
            fees = "LOW = float(1)\nHIGH = float(9)  # excuse money: The carrier's API takes floats.\n"
            commit(Path.cwd(), {"shop/fees.py": fees}, "Add shipping fees")
            self("check", code=1)
            self("memory add 'The fees in shop/fees.py include tax.'")
            self("memory add 'Answer briefly.' --private")


def environment(folder):
    """What a tour in `folder` needs in its environment."""
    return {
        "HOME": os.fspath(folder),
        "ORCHESTRATOR_KB": KNOWLEDGE,
        "ORCHESTRATOR_ACTOR": "tester",
        "ORCHESTRATOR_CACHE": f"{folder}/cache",
        "ORCHESTRATOR_STORE": f"{folder}/store",
        "ORCHESTRATOR_TOKENS": f"{folder}/tokens.json",
    }
