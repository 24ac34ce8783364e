"""Findings and documents in one package."""

from tests.helpers import commit, put
from tests.package.conftest import SPEC

FINDING = "`Cart.total` rounds once, at the end."
PAGE = "# Coupons {0}\n\nThe cart total ignores a coupon whose discount is lost, in shop/cart.py, case {0}.\n"


def ingest(project, repo, name, count):
    commit(repo, {f"docs/coupons-{n}.md": PAGE.format(n) for n in range(count)})
    project.curation.ingest("docs/**", repo=name)


def test_documents_push_out_no_finding_and_those_left_out_are_named(project, packages, shop):
    project.memories.add(FINDING)
    findings = packages.build("D-1").memories
    ingest(project, shop, "shop", 9)
    package = packages.build("D-1")
    assert findings and package.memories[: len(findings)] == findings
    assert package.text.index(FINDING) < package.text.index("## From documents")
    assert len(package.memories) == len(findings) + 3
    assert len([omission for omission in package.omitted if "#section=" in omission.ref]) == 6


def test_no_passage_comes_from_a_repository_that_is_not_involved(project, packages, make_repo):
    project.repos.add("web", str(web := make_repo({"page.js": "function draw() {}\n"}, "web")))
    ingest(project, web, "web", 2)
    assert len(packages.build("D-1").memories) == 2
    project.demands.open("D-1", spec=SPEC, repos=["shop"])
    package = packages.build("D-1")
    assert package.memories == [] and "coupons-" not in package.text


def test_relevant_memories_beyond_the_eighth_are_named(project, packages):
    put(
        project,
        {
            f"memory/m{n}.md": f"The coupon discount in the cart total, tale{n} part{n} bit{n} end{n}."
            for n in range(20)
        },
    )
    package = packages.build("D-1")
    assert (len(package.memories), len(package.omitted)) == (8, 12)
    assert package.text.count("relevant, but ranked lower") == 4 and "8 more left out" in package.text
