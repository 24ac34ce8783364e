import json
from dataclasses import replace

import pytest

from orchestrator import NotFound, Project
from orchestrator.demands import demand_folder, findings
from orchestrator.memory import staleness
from orchestrator.memory.agents import Agent
from orchestrator.memory.revision import Revision
from tests.helpers import SHOP, commit, configure, git, put, write_files

CART, MAIL = SHOP["shop/cart.py"], SHOP["shop/mail.py"]
TAXED = CART.replace("sum(self.prices)", "taxed(self.prices)")
QUEUED = MAIL.replace("smtp.send", "queue")
RETRY = "def connect(options):\n    return options.retry_limit\n"
BEFORE = {
    "shop/net.py": RETRY,
    "shop/a/util.py": "def parse_row(x): ...\n",
    "shop/b/util.py": "def parse_row(y): ...\n",
    "shop/cli.py": "def main(args):\n    return args.skip_tax, environ['SHOP_TOKEN']\n",
    "srv/main.go": "package srv\ntype Server struct {\n\tMaxConns int\n}\nfunc (s *Server) handleConn() {}\n",
    "web/(shop)/[id]/page.tsx": "export default function Page() {}\n",
    "config/app.yml": "cache:\n  max_entries: 3\n",
    "docs/guide.md": "# Guide\n\n## dry_run\n\nText.\n",
    "tests/fixtures.py": "def timeout(): ...\n",
}
MOVED_SYMBOL = {"shop/mail.py": "", "shop/post.py": QUEUED}
#: For each merge, the texts that it leaves fresh, and those that it makes stale with a part of the reason.
CASES = [
    ({"shop/cart.py": TAXED}, ["Cart.total rounds once.", "shop/cart.py is legacy."], {}),
    (
        {"shop/cart.py": CART.replace("def total", "def amount")},
        ["shop/cart.py is legacy.", "`Cart` is not thread-safe."],
        {"Cart.total rounds once.": "Cart.total was removed"},
    ),
    (
        {"shop/cart.py": CART.replace("Cart", "Basket")},
        ["total() rounds once."],
        {"Cart.total rounds once.": "Cart.total", "In `Cart`, total() rounds.": "#Cart was removed"},
    ),
    (
        MOVED_SYMBOL,
        ["send_receipt blocks."],
        {"send_receipt in mail.py blocks.": "moved to shop/post.py", "mail.send_receipt blocks.": "moved"},
    ),
    (
        {"shop/mail.py": None, "shop/io/mail.py": QUEUED},
        ["mail.py blocks.", "send_receipt in mail.py blocks."],
        {"shop/mail.py blocks.": "moved to shop/io/mail.py", "send_receipt in shop/mail.py blocks.": "moved"},
    ),
    ({"shop/mail.py": None, "shop/post.py": MAIL}, ["send_receipt blocks."], {"mail.py blocks.": "moved"}),
    (
        {"shop/mail.py": None, "src/shop/mail.py": MAIL},
        ["mail.py blocks."],
        {"shop/mail.py blocks.": "moved"},
    ),
    ({"shop/mail.py": "", "tests/fakes.py": MAIL}, [], {"send_receipt blocks.": "was removed"}),
    (
        {"shop/a/util.py": None},
        ["parse_row is lax."],
        {"parse_row in a/util.py is lax.": "was removed", "a/util.py is lax.": "was removed"},
    ),
    ({"shop/a/util.py": None, "shop/b/util.py": None}, [], {"parse_row is lax.": "was removed"}),
    (
        {"shop/net.py": RETRY.replace("retry_limit", "tries")},
        ["connect() talks to GitHub, and has no `back_off`."],
        {"connect() ignores `retry_limit`.": "retry_limit was removed"},
    ),
    (
        {"shop/net.py": "def connect(options): ...\n", "shop/pool.py": RETRY.replace("connect", "take")},
        ["connect() ignores `retry_limit`."],
        {"shop/net.py ignores `retry_limit`.": "no longer has retry_limit"},
    ),
    (
        {"shop/cli.py": "def main(args): ...\n", "config/app.yml": "cache: {}\n"},
        ["`retry_limit` counts from 0.", "Never push with --force-with-lease."],
        {
            "`--skip-tax` still rounds.": "skip_tax was removed",
            "SHOP_TOKEN is read once.": "SHOP_TOKEN was removed",
            "`cache.max_entries` is for each worker.": "max_entries was removed",
        },
    ),
    (
        {"srv/main.go": "package srv\ntype Server struct {}\n", "web/(shop)/[id]/page.tsx": None},
        ["`Server` is not reusable."],
        {
            "(*Server).handleConn leaks.": "handleConn was removed",
            "Server.MaxConns of 0 is no limit.": "MaxConns was removed",
            "web/(shop)/[id]/page.tsx is cached.": "page.tsx was removed",
        },
    ),
    (
        {"shop/mail.py": None, "shop/mail/__init__.py": MAIL, "shop/net.py": None},
        ["Importing shop.mail is slow.", "/usr/lib/other/net.py hangs."],
        {"Importing shop.net is slow.": "net.py was removed", "/srv/work/shop/net.py hangs.": "was removed"},
    ),
    ({"docs/guide.md": "# Guide\n", "tests/fixtures.py": ""}, ["Pass dry_run.", "Raise `timeout`."], {}),
]


@pytest.fixture
def checkout(shop, tmp_path):
    git(tmp_path, "clone", "-q", shop, "work")
    return tmp_path / "work"


@pytest.mark.parametrize(("files", "fresh", "lost"), CASES)
def test_what_a_text_names_makes_it_stale_only_when_it_is_gone(project, merge, stale, files, fresh, lost):
    merge(BEFORE)
    ids = {project.memories.add(text).id: text for text in (*fresh, *lost)}

    merge(files)

    reasons = {ids[one]: why for one, why in stale().items()}
    assert reasons.keys() == lost.keys()
    assert all(part in reasons[text] for text, part in lost.items()), reasons
    project.memories.confirm(*ids)
    assert stale() == {}


def test_an_import_of_many_memories_watches_the_identifiers_of_each(project, merge, stale):
    names = [f"limit_{a}{b}" for a in "bcdfghk" for b in "bcdfghk"]
    merge({"shop/net.py": "".join(f"use(options.{name})\n" for name in names)})
    project.memories.import_lines("\n".join(json.dumps({"text": f"{name} is small."}) for name in names))

    merge({"shop/net.py": "", "shop/pool.py": f"use(options.{names[0]}, options.{names[-1]})\n"})

    assert len(stale()) == len(names) - 2


def test_an_edit_gives_a_remark_that_counts_commits_until_it_is_confirmed(project, merge):
    added = project.memories.add("Cart.total rounds once.")
    merge({"shop/mail.py": QUEUED})
    assert project.memories.list()[0].remark == ""

    merge({"shop/cart.py": TAXED})
    merge({"shop/cart.py": TAXED.replace("taxed", "rounded")})
    assert "2 commits" in project.memories.search("rounds").hits[0].remark

    assert project.memories.confirm(added.id).memories[0].remark == ""


def test_in_a_memory_that_a_release_stored_only_the_authors_anchor_minds_an_edit(project, merge, stale):
    tied = "['shop:shop/mail.py#send_receipt @ 0123abcd']"
    keys = {
        "given": f"anchors: {tied}",
        "named": f"mentions: {tied}",
        "found": f"anchors: {tied}\nquote: Why",
    }
    put(
        project,
        {f"memory/{n}.md": f"---\nid: {n}\n{key}\n---\nsend_receipt {n}\n" for n, key in keys.items()},
    )
    assert list(stale()) == ["given"]

    merge(MOVED_SYMBOL)
    assert list(stale()) == ["given"]

    merge({"shop/post.py": None})
    assert stale().keys() == keys.keys()


def unlanded(project):
    return {one.text: one.unlanded for one in project.memories.list() if one.unlanded and not one.stale}


def test_a_finding_about_abandoned_work_is_marked_until_that_lands(project, checkout, close, merge):
    work = {"shop/cart.py": TAXED + "\n\ndef taxed_sum(prices): ...\n"}
    write_files(checkout, work)
    texts = ("taxed_sum rounds up.", "Cart.total includes tax.", "send_receipt blocks.")
    ids = close("A-1", *texts, proposed=True, checkouts={"shop": checkout}, files=("shop:shop/cart.py",))
    marked = {texts[0]: ("shop:shop/cart.py#taxed_sum",), texts[1]: ("shop:shop/cart.py#Cart.total",)}
    assert unlanded(project) == marked
    assert sum("not landed" in item.remark for item in project.curation.review()) == 2

    project.memories.accept(*ids)
    merge({"shop/cart.py": f"{CART}# One.\n"})
    merge({"shop/cart.py": f"{CART}# Two.\n"})
    assert unlanded(project) == marked

    merge(work)
    assert unlanded(project) == {}


def test_a_finding_about_code_that_its_merge_left_out_is_marked(project, shop, checkout, cli, monkeypatch):
    project.demands.open("A-1", title="Tax")
    cli("sandbox", "provision", "A-1", checkout)
    monkeypatch.chdir(checkout)
    write_files(checkout, {"shop/tax.py": "def taxed_sum(prices): ...\ndef tax_rate(): ...\n"})
    for text in ("taxed_sum rounds up.", "tax_rate is cached."):
        cli("memory", "add", text)

    project.demands.close("A-1", merged={"shop": commit(shop, {"shop/tax.py": "def tax_rate(): return 1\n"})})

    assert unlanded(project) == {"taxed_sum rounds up.": ("shop:shop/tax.py#taxed_sum",)}


@pytest.mark.parametrize("end", ["abandoned", "merged"])
def test_a_sandbox_tells_a_server_of_the_code_that_it_wrote(
    project, shop, checkout, cli, monkeypatch, server, issue, end
):
    project.demands.open("A-1", title="Tax")
    cli("sandbox", "provision", "A-1", checkout)
    work = {"shop/cart.py": TAXED, "shop/tax.py": "def taxed_sum(prices): ...\n"}
    write_files(checkout, work | {"shop/rates.py": "def tax_rate(): ...\n"})
    shelved = "- tax_rate is cached.\n- send_receipt blocks on some_library.\n"
    write_files(checkout, {".knowledge/shelf/demand/A-1/findings.md": shelved})
    with monkeypatch.context() as patch:
        patch.chdir(checkout)
        patch.setenv("ORCHESTRATOR_URL", server.url)
        patch.setenv("ORCHESTRATOR_TOKEN", issue(name="agent", demand="A-1"))
        for text in ("taxed_sum rounds up.", "Cart.total includes tax."):
            cli("memory", "add", text)
        cli(*(["demand", "close", "A-1", "--abandoned"] if end == "abandoned" else ["sandbox", "collect"]))
    if end == "merged":
        project.demands.close("A-1", merged={"shop": commit(shop, work)})

    never = {"taxed_sum rounds up.", "Cart.total includes tax."} if end == "abandoned" else set()
    assert unlanded(project).keys() == {"tax_rate is cached.", *never}
    commit(shop, {"shop/cart.py": TAXED + "\n# Edited.\n", "shop/tax.py": "def taxed_sum(): return 1\n"})
    project.index.update()
    assert not project.memories.list(stale=True)


def test_the_question_lists_three_delivered_memories_that_the_change_touches(project, shop, checkout):
    texts = ["shop/cart.py is old.", "shop/cart.py is long.", "Cart.total rounds.", "send_receipt blocks."]
    ids = [
        project.memories.add(text).id for text in (*texts, "Cart.clear is slow.", "shop/coupons.py is new.")
    ]
    project.memories.add("Cart.total was never delivered.")
    work = {"shop/cart.py": TAXED, "shop/mail.py": ""}
    write_files(checkout, work)
    revision = Revision(project.workspace.read(), checkouts={"shop": checkout})

    asked = staleness.question(revision, ["rules/a.md", *ids], [("shop", path) for path in work])

    assert sorted((one for one in ids if one in asked), key=asked.index) == [ids[3], ids[2], ids[0]]
    assert "never delivered" not in asked
    assert staleness.question(revision, ids[4:], [("shop", path) for path in work]) == ""


@pytest.mark.parametrize("route", ["add", "file"])
@pytest.mark.parametrize("end", ["merged", "abandoned", "review", "stranger"])
def test_an_agents_verdict_counts_once_its_work_lands(project, shop, close, stale, route, end):
    given = ("shop:shop/cart.py#Cart.total",)
    holds, wrong = close("A-0", *(findings.Finding(t, anchors=given) for t in ("Round once.", "No tax.")))
    persons = project.memories.add("Totals are untaxed.").id
    configure(project, "memory", review=end == "review")
    project.demands.open("A-1", title="Tax")
    if end == "stranger":
        project.workspace.write(
            lambda draft: demand_folder.save(
                draft, demand_folder.load(draft, "A-1").changed(by_stranger=True)
            )
        )
    said = [f"Confirms {holds}", f"Corrects {wrong}: Tax is added.", f"Corrects {persons}: Totals have tax."]
    if route == "add":
        adder = Project(replace(project.workspace, agent=Agent("A-1"))) if end == "stranger" else project
        for text in said:
            adder.memories.add(text, demand="A-1")
    else:
        put(project, {"demand/A-1/findings.md": "\n".join([*said, "", "Confirms 0123456789ab"])})
    landed = commit(shop, {"shop/cart.py": TAXED})
    project.index.update()
    assert stale().keys() == {holds, wrong}

    project.demands.close(
        "A-1", **{"abandoned": True} if end == "abandoned" else {"merged": {"shop": landed}}
    )

    active = {one.text for one in project.memories.list(status="active")}
    if end == "merged":
        # A person who runs `memory add` vouches for a replacement.
        third = "Totals have tax." if route == "add" else "Totals are untaxed."
        assert (active, stale()) == ({"Round once.", "Tax is added.", third}, {})
    else:
        assert (active, stale().keys()) == ({"Round once.", "No tax.", "Totals are untaxed."}, {holds, wrong})


def test_only_an_active_memory_can_be_judged_and_a_correction_is_never_lost(project):
    proposed = project.memories.add("A stranger's words.", proposed=True).id
    for name in (proposed, "0123456789ab"):
        with pytest.raises(NotFound, match=name):
            project.memories.add(f"Confirms {name}")

    project.memories.add(f"Corrects {proposed}: Tax is added.")

    assert [one.text for one in project.memories.list(status="active")] == ["Tax is added."]
    assert len(project.memories.proposals()) == 1


def test_an_agent_that_closes_its_own_demand_changes_nothing_until_a_merge(
    project, shop, close, merge, stale
):
    given = ("shop:shop/cart.py#Cart.total",)
    holds, wrong = close("A-0", *(findings.Finding(t, anchors=given) for t in ("Round once.", "No tax.")))
    merge({"shop/cart.py": TAXED})
    project.demands.open("A-1", title="Tax")
    agent = Project(replace(project.workspace, agent=Agent("A-1")))

    agent.demands.close("A-1", findings=f"- Confirms {holds}\n- Corrects {wrong}: Tax is added.")
    assert stale().keys() == {holds, wrong}

    project.demands.close("A-1", merged={"shop": commit(shop, {"shop/mail.py": QUEUED})})
    assert ({one.text for one in project.memories.list()}, stale()) == ({"Round once.", "Tax is added."}, {})


def test_verdicts_stand_apart_from_the_findings_around_them():
    text = """Confirmed `timeout` is in seconds.

- **Confirms** `0123456789ab`: it still holds.
- Corrects 0123456789ac: `Cart.total` adds tax,
  and rounds once.
- Coupons expire at midnight.
Confirms `by-hand`
"""
    found = [one.text for one in findings.parse(text, "findings.md")]

    assert [findings.verdict_in(one) for one in found] == [
        None,
        ("0123456789ab", ""),
        ("0123456789ac", "`Cart.total` adds tax,\nand rounds once."),
        ("by-hand", ""),
    ]


def test_the_question_covers_a_field_that_only_changed_its_style(project, shop, checkout):
    source = "def address(given):\n    uri_template = given.uriTemplate\n    return given.mimeType\n"
    commit(shop, {"shop/links.py": source})
    project.index.update()
    lost, kept = (project.memories.add(f"`{name}` may be empty.").id for name in ("uriTemplate", "mimeType"))
    write_files(checkout, {"shop/links.py": source.replace("uriTemplate", "uri_template")})
    revision = Revision(project.workspace.read(), checkouts={"shop": checkout})

    asked = staleness.question(revision, [lost, kept], [("shop", "shop/links.py")])

    assert (lost in asked, kept in asked) == (True, False)
