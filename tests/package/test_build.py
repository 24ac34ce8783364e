"""Packages from real repositories."""

import json
import os
import re
import shutil
import subprocess

import pytest

from orchestrator import BadInput
from orchestrator.package.build import Limit, assemble
from orchestrator.package.gather import gather
from orchestrator.package.manifest import render_manifest
from orchestrator.package.withheld import withheld
from orchestrator.search.files import Span
from orchestrator.text.tokens import estimate
from tests.helpers import PROGRAM, SHOP, commit, git, put
from tests.package.conftest import SPEC


def test_a_package_names_the_code_with_its_lines_and_tests(packages):
    package = packages.build("D-1")
    assert package.files[0].path == "shop/cart.py"
    assert "  9-11 Cart.total, 13-14 clear\n" in package.text
    assert package.files[0].spans[0] == Span("Cart.total", 9, 11)
    assert "  test: pytest tests/test_cart.py\n" in package.text
    assert SPEC in package.text and "## Memories" not in package.text
    assert package.text == "".join(block.text for block in package.blocks)
    assert package.omitted == []


def test_the_json_has_the_files_that_the_text_leaves_out(project, packages, shop):
    commit(shop, {f"shop/cart{n}.py": SHOP["shop/cart.py"] + f"# {n}\n" for n in range(14)})
    project.index.update()
    package = packages.build("D-1")
    assert len(package.files) == 12 and package.omitted == []
    assert len(re.findall(r"^shop/", package.text, re.MULTILINE)) == 5


@pytest.mark.parametrize(
    ("glob", "named", "is_loaded"),
    [
        ("*.sql", "migrations/0042_add.sql.", True),
        ("*.sql", "`report.sql`", True),
        ("**/*.sql", "a new .sql file", True),
        ("db/migrations/*.sql", "0042.sql", True),
        ("db/", "db/new/seed", True),
        ("Dockerfile", "a Dockerfile", True),
        ("db/*.sql", "docs/example.sql", False),
        ("*.sql", "https://example.com/a.sql", False),
        ("api/**/*.py", "cart.py", False),
    ],
)
def test_a_file_that_the_ticket_names_loads_its_rule_before_it_exists(
    project, packages, glob, named, is_loaded
):
    project.rules.add("scoped", "Make it reversible.", paths=[glob])
    project.demands.open("D-3", title=f"Store the cart total in {named}")
    assert ("rules/scoped.md" in packages.build("D-3").rules) == is_loaded


def test_another_repository_is_left_out_unless_the_work_may_reach_it(project, packages, make_repo):
    project.repos.add("site", str(make_repo({"app.js": "function banner() {}\n"}, "site")))
    project.index.update()
    project.rules.add("site", "Use tabs.", repos=["site"])
    for name, title in (("W-1", "The banner covers the coupon"), ("W-2", "Cart total ignores the coupon")):
        project.demands.open(name, title=title, repos=["site"])
        project.demands.close(name, abandoned=True)
    title = "Cart total ignores the coupon"
    project.demands.open("D-3", title=title, repos=["shop"])
    project.demands.open("D-4", title=f"{title}, as on the site", repos=["shop"])
    project.demands.open("D-5", title=title)
    own, naming, open_ended = map(packages.build, ("D-3", "D-4", "D-5"))
    assert "site" not in own.text and "left out" not in own.text.lower()
    assert [omission.ref for omission in own.omitted] == ["rules/site.md"]
    assert "rules/site.md" not in render_manifest(project.workspace.revision(), "D-3")
    assert "rules/site.md" in naming.text and "Use tabs." in open_ended.text
    for package in (own, open_ended):
        assert "W-1" not in package.text and "W-2" in package.text


def test_people_can_learn_what_was_withheld(project, packages):
    add = project.memories.add
    add("The cart total takes the coupon discount last.", audience=["reviewer"])
    add("A coupon discount may make the cart total negative.", proposed=True)
    add("The coupon is lost from the cart total on a retry.", demand="D-2")
    add("Fonts are served from a mirror.", proposed=True)
    add("A cart total is in cents, like a coupon.")
    revision = project.workspace.revision()
    reasons = sorted(omission.reason for omission in withheld(revision, gather(revision, "D-1")))
    assert reasons == ["for reviewer", "kept by D-2 until it closes", "waits for review"]


def test_a_proposal_that_shares_no_word_is_withheld_for_its_anchor_or_kind(project, packages):
    revision = project.workspace.revision()
    likely = gather(revision, "D-1").files[0]
    add = project.memories.add
    anchored = add("Fonts are served from a mirror.", anchors=[f"{likely.repo}:{likely.path}"], proposed=True)
    howto = add("Warm the mirror with `make fonts`.", kind="howto", proposed=True)
    add("Icons are drawn by hand.", proposed=True)
    revision = project.workspace.revision()
    found = withheld(revision, gather(revision, "D-1"))
    assert [one.ref for one in found] == sorted([anchored.id, howto.id])


def test_nothing_of_the_template_reaches_a_package(project, packages):
    snapshot, text = project.workspace.read(), packages.build("D-1").text
    readmes = [snapshot.blob(oid).decode() for path, oid in snapshot.walk("") if path.endswith("README.md")]
    lines = [line for readme in readmes for line in readme.split("\n") if len(line) > 30]
    assert lines and not [line for line in lines if line in text]


def test_a_closed_demands_finding_reaches_the_next_related_one_only(project, packages):
    project.demands.open("D-0", title="Coupon rounding")
    (memory,) = project.demands.close(
        "D-0", findings="A coupon discount must never exceed the cart total."
    ).memories
    assert [one.id for one in packages.build("D-1").memories] == [memory]
    assert packages.build("D-2").memories == []


def test_the_first_two_blocks_are_shared_and_survive_a_merge(project, packages, shop):
    project.rules.add("style", "Keep functions short.")
    project.memories.pin(project.memories.add("Mail is slow.", anchors=["shop:shop/mail.py"]).id)
    before = packages.build("D-1").blocks
    commit(
        shop,
        {"shop/mail.py": SHOP["shop/mail.py"].replace("smtp.send", "queue")},
    )
    project.index.update()
    after = packages.build("D-2").blocks
    assert before[:2] == after[:2]
    assert "Keep functions short." in before[0].text and "is slow" in before[0].text
    assert "Stale pinned memories" in after[2].text


def test_a_scoped_rule_enters_with_its_files_and_the_others_are_listed(project, packages):
    project.rules.add("cart", "Use integer cents.", paths=["shop/cart.py"])
    project.rules.add("sql", "Name every index.", paths=["**/*.sql"], description="Schema changes")
    project.rules.add("promo", "Ask finance.", load="on-demand", description="Coupon and discount policy")
    package = packages.build("D-1")
    assert package.rules == ["rules/cart.md"]
    assert "rules/sql.md: for other files: Schema changes [paths: **/*.sql]" in package.text
    assert "rules/promo.md: on demand, and looks relevant: Coupon and discount policy" in package.text
    assert "Name every index." not in package.text and "Ask finance." not in package.text


@pytest.mark.parametrize(
    ("ticket", "lesson"),
    [
        ("O cálculo do frete em Cart.total está errado", "O calculo do frete ignora o CEP de destino."),
        ("购物车的Cart.total没有计算优惠券折扣", "优惠券折扣必须先于税费计算。"),
    ],
)
def test_a_ticket_in_another_language_finds_code_rules_and_memories(project, packages, ticket, lesson):
    project.rules.add("cart", "Use integer cents.", paths=["shop/cart.py"])
    project.memories.add(lesson)
    project.demands.open("D-3", title=ticket)
    package = packages.build("D-3")
    assert (package.files[0].path, package.rules) == ("shop/cart.py", ["rules/cart.md"])
    assert lesson in package.text


def test_work_so_far_is_seen_by_its_own_demand_alone(project, packages):
    project.demands.save_progress("D-1", "Next: a test.")
    project.memories.add("The receipt email over SMTP repeats the total.", demand="D-1")
    put(project, {"demand/D-1/findings.md": "- Pushed by the agent."})
    for said in ("Next: a test.", "repeats the total", "Pushed by the agent."):
        assert said in packages.build("D-1").text
        assert said not in packages.build("D-2").text


def test_a_malformed_memory_is_reported_and_a_malformed_rule_stops_the_package(project, packages):
    put(project, {"memory/bad.md": "---\nstatus: [\n---\nCart total"})
    assert [omission.ref for omission in packages.build("D-1").omitted] == ["memory/bad.md"]
    put(project, {"rules/bad.md": "---\nload: sometimes\n---\nText"})
    with pytest.raises(BadInput, match=r"rules/bad\.md"):
        packages.build("D-1")


def test_rules_that_do_not_fit_exit_5(project, packages, cli):
    project.rules.add("long", "Be careful. " * 500)
    message = cli("package", "D-1", "--budget", 1000, "--json", code=5).json["error"]["message"]
    assert "rules/long.md" in message and "at least" in message


def test_an_earlier_commit_gives_its_package_again(project, packages):
    first = packages.build("D-1")
    project.memories.add("The cart total must include the coupon discount.")
    assert packages.build("D-1").sha256 != first.sha256
    assert packages.build("D-1", at=first.commit) == first


def test_the_bytes_do_not_depend_on_the_machine(project, packages, tmp_path):
    for number in range(12):
        project.memories.add(f"Coupon {'x' * number} é changes the cart total.")
    expected = packages.build("D-1").text.encode()
    git(tmp_path, "clone", "-q", project.location, "élsewhere 2")
    damaged = shutil.copytree(tmp_path / "cache", tmp_path / "damaged")
    for file in damaged.rglob("*"):
        if file.is_file():
            file.write_bytes(file.read_bytes()[:700])
    for kb, env in [
        (project.location, {"PYTHONHASHSEED": "1", "LC_ALL": "C", "PYTHONUTF8": "0", "TZ": "Asia/Tokyo"}),
        (project.location, {"PYTHONHASHSEED": "2", "ORCHESTRATOR_CACHE": str(damaged)}),
        (tmp_path / "élsewhere 2", {"PYTHONHASHSEED": "3", "LC_ALL": "C.UTF-8", "TZ": "America/Lima"}),
        (
            f"file://{project.location}",
            {"PYTHONIOENCODING": "latin-1", "ORCHESTRATOR_CACHE": str(tmp_path / "new")},
        ),
    ]:
        ran = subprocess.run(
            [*PROGRAM, "package", "D-1", "--kb", kb], env=os.environ | env, capture_output=True
        )
        assert (ran.stdout, ran.stderr) == (expected, b"")


@pytest.mark.parametrize("limit", [Limit(3000, "bytes"), Limit(2500, "characters")])
def test_a_hosts_limit_shrinks_the_package_without_cutting_rules(project, packages, limit):
    project.rules.add("style", "Keep functions short.")
    project.demands.open("D-3", spec="# 购物车\n\n" + "优惠券😀折扣\n" * 3000)
    revision = project.workspace.revision()
    text = assemble(gather(revision, "D-3"), revision.snapshot, fit=limit).text
    assert limit.size * 0.7 < limit.measure(text) <= limit.size
    assert "Keep functions short." in text and "skipped" in text


def test_formats_keep_the_blocks_in_order(project, packages, cli):
    blocks = [block.text for block in packages.build("D-1").blocks]
    anthropic = json.loads(cli("package", "D-1", "--format", "anthropic").out)
    assert anthropic == [
        {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}} for text in blocks
    ]
    messages = cli("package", "D-1", "--format", "openai", "--json").json["messages"]
    assert [(m["role"], m["content"]) for m in messages] == list(
        zip(["system", "system", "user"], blocks, strict=True)
    )


def test_the_meter_has_the_packages_numbers(project, packages, cli):
    project.demands.open("D-1", spec=SPEC + "More detail.\n" * 900)
    package, meter = packages.build("D-1", budget=2000), cli("meter", "D-1", "--budget", 2000, "--json").json
    assert sum(segment["tokens"] for segment in meter["segments"]) == meter["tokens"] == package.tokens
    states = {segment["name"]: segment["state"] for segment in meter["segments"]}
    assert (states["spec"], states["memories"]) == ("over", "under")
    drawn = cli("meter", "D-1", "--budget", 2000).out
    assert "█" in drawn and package.omitted[0].ref in drawn and "\x1b" not in drawn


def test_the_meter_needs_no_demand(project, packages, cli):
    project.rules.add("style", "Keep functions short.")
    meter, package = cli("meter", "--json").json, packages.build("D-1")
    assert (meter["demand"], meter["tokens"]) == (
        "",
        estimate(package.blocks[0].text + package.blocks[1].text),
    )
    assert "maps" in cli("meter").out


@pytest.mark.parametrize("demand", [[], ["D-1"]])
def test_the_meter_draws_rules_that_stop_packages(project, packages, cli, demand):
    project.rules.add("long", "Be careful. " * 500)
    drawn = cli("meter", *demand, "--budget", 1000, code=5)
    assert re.search(r"rules +█{24} +15\d\d / 250 +over", drawn.out) and "rules/long.md" in drawn.err
    meter = cli("meter", *demand, "--budget", 1000, "--json", code=5).json
    assert meter["tokens"] > meter["budget"] and "at least" in meter["error"]["message"]


def test_the_manifest_is_bounded(project, packages):
    many = ("rules/{}.md", "memory/reports/{}.md", "demand/D-1/note-{}.md", "memory/{}.md")
    put(project, {path.format(n): f"{path} 规则 {n} " * 20 for path in many for n in range(150)})
    manifest = render_manifest(project.workspace.revision(), "D-1")
    assert estimate(manifest) < 2000
    for listed in (
        "demand/D-1/spec.md",
        "rules/0.md",
        "index/shop/map.md",
        "150 files",
        "memory/reports/99.md",
    ):
        assert listed in manifest
