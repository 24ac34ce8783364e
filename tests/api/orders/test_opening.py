import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator import BadInput, NotFound, OverBudget, Project, Refused
from tests.api.orders.ordering import LEDGER, LUNCH, apply, page, propose, verdict
from tests.helpers import SHOP, commit, commit_count, configure, put, stored, write_files


def refs(opened):
    return [item.ref for item in opened.items]


def test_with_nothing_to_do_it_says_so_and_commits_nothing(project, cli):
    project.memories.add("Prices are in cents.")
    before = commit_count(project)
    assert "Nothing to curate" in cli("curate", "open").out
    assert cli("curate", "open", "--json").json == {"id": None, "items": [], "remaining": 0}
    assert commit_count(project) == before


def test_the_package_holds_each_item_with_its_evidence(project, shop):
    stale = project.memories.add(
        "`Cart.total` subtracts the coupon last.", anchors=["shop:shop/cart.py#Cart.total"]
    ).id
    wrong = project.memories.add("Receipts go out at once.").id
    project.memories.rate(wrong, "wrong", reason="They are queued ``` now")
    project.memories.import_lines('{"text": "Refunds are paid by the nightly job.", "date": "2020-01-01"}')
    twin = project.memories.add("Refunds are never paid by the nightly job.").id
    (proposed,) = propose(project, "Gift cards expire.")
    commit(shop, {"shop/cart.py": SHOP["shop/cart.py"].replace("sum(", "max(")}, "Charge the dearest item")
    project.index.update()
    before = commit_count(project)

    opened = project.curation.open()

    reasons = [(proposed, "proposed"), (wrong, "wrong"), (stale, "stale"), (twin, "twin")]
    assert [(item.ref, item.reason) for item in opened.items] == reasons
    assert commit_count(project) == before + 1
    built = project.packages.build(opened.id)
    for part in (
        f".knowledge/shelf/demand/{opened.id}/result.json",
        "````text\ntester: They are queued ``` now\n````",
        "+        return max(self.prices) - discount(coupon)",
        "(twin): Refunds are paid by the nightly job.",
    ):
        assert part in built.text
    assert (built.omitted, built.files, built.memories) == ([], [], [])
    held = json.loads(stored(project, f"demand/{opened.id}/order.json"))["items"]
    assert all(len(item["hash"]) == 16 and "reject" in item["actions"] for item in held)
    project.demands.open("D-1", title="Coupons")
    assert built.blocks[0] == project.packages.build("D-1").blocks[0]


def test_an_old_lesson_comes_with_the_commit_that_outdated_it(project, shop):
    line = {"text": "Caching the coupon discount was reverted.", "date": "2001-01-01", "status": "proposed"}
    project.memories.import_lines(json.dumps(line | {"anchors": ["shop:shop/coupons.py"]}))
    commit(shop, {"shop/coupons.py": "CACHE = {}\n"}, "Cache the coupon discount again")
    commit(shop, {"shop/coupons.py": "CACHE = []\n"}, "Tidy up")
    project.index.update()
    text = project.packages.build(project.curation.open().id).text
    later = text.partition("Later commits to that code")[2].partition("```\n")[0]
    assert "Cache the coupon discount again" in later and "Tidy up" not in later


@pytest.mark.parametrize("budget", [2500, 8000])
def test_a_batch_is_what_its_package_has_room_for(project, budget):
    configure(project, "package", budget=budget)
    lines = (
        {"text": f"Lesson {n} is about part{n} of the shop. " * 5, "status": "proposed"} for n in range(40)
    )
    project.memories.import_lines("\n".join(map(json.dumps, lines)))
    opened = project.curation.open()
    built = project.packages.build(opened.id)
    assert 0 < len(opened.items) <= 25 and len(opened.items) + opened.remaining == 40
    assert built.tokens <= budget and built.omitted == []
    held = json.loads(stored(project, f"demand/{opened.id}/order.json"))["items"]
    assert len(held) >= 20 or budget < 8000


def test_a_smaller_package_names_the_items_that_it_left_out(project):
    propose(project, *(f"Lesson{n} " * 150 for n in range(4)))
    opened = project.curation.open()
    with pytest.raises(OverBudget, match=r"at least (\d+)") as refusal:
        project.packages.build(opened.id, budget=500)
    least = int(str(refusal.value).split()[-1].rstrip("."))
    for budget in range(least, least + 2500, 131):
        built = project.packages.build(opened.id, budget=budget)
        shown = {ref for ref in refs(opened) if f"### `{ref}`" in built.text}
        assert built.tokens <= budget
        assert shown ^ {one.ref for one in built.omitted} == set(refs(opened))


def test_a_budget_with_no_room_for_an_item_says_what_would_do(project):
    propose(project, "Gift cards expire.")
    configure(project, "package", budget=900)
    with pytest.raises(OverBudget, match="no room for an item") as refusal:
        project.curation.open()
    configure(project, "package", budget=int(str(refusal.value).partition("] to ")[2].split()[0]))
    assert len(project.curation.open().items) == 1


def test_a_project_overrides_how_to_judge_but_not_the_form_of_the_result(project):
    propose(project, "Gift cards expire.")
    order = project.curation.open().id
    assert "Reject what the code already shows" in project.packages.build(order).text
    for load in ("on-demand", "always"):
        project.rules.add("curation", "Keep only what is about {money}.", load=load)
        text = project.packages.build(order).text
        assert text.count("Keep only what is about {money}.") == 1
        assert "Reject what the code already shows" not in text and '"verdicts"' in text


def test_an_unclaimed_order_is_given_again_and_a_claimed_one_keeps_its_items(project, fixed_clock):
    propose(project, "Gift cards expire.")
    first = project.curation.open()
    before = commit_count(project)
    assert (project.curation.open(), commit_count(project)) == (first, before)
    project.demands.claim(first.id, minutes=10)
    assert project.curation.open().id is None
    later = propose(project, "Refunds take two days.")
    second = project.curation.open()
    assert refs(second) == later
    project.demands.claim(second.id)
    fixed_clock(minutes=11)
    assert project.curation.open().id == first.id


def test_an_outdated_order_gives_way_to_a_new_one(project):
    edited, kept = propose(project, "Gift cards expire.", "Refunds take two days.")
    first = project.curation.open()
    project.memories.forget(edited)
    second = project.curation.open()
    assert (refs(second), project.demands.show(first.id).status) == ([kept], "abandoned")


def test_simultaneous_openers_share_one_order(project):
    propose(project, "Gift cards expire.")
    with ThreadPoolExecutor(4) as pool:
        opened = set(pool.map(lambda _: Project.open(project.location).curation.open().id, range(4)))
    assert [demand.id for demand in project.demands.list()] == list(opened)


def test_what_two_curators_left_is_for_a_person(project):
    (hard,) = propose(project, "Gift cards expire.")
    assert apply(project, project.curation.open().id).unanswered == [hard]
    project.memories.import_lines(
        '{"text": "Refunds take two days.", "status": "proposed", "date": "2001-01-01"}'
    )
    second = project.curation.open()
    assert refs(second)[1] == hard
    apply(project, second.id, verdict(refs(second)[0], "reject"))
    assert project.curation.open().id is None
    assert [item.ref for item in project.curation.review()] == [hard]


@pytest.mark.parametrize("name", ["memory/pages/files/runbooks/", "runbooks", "./runbooks", "/srv/runbooks"])
def test_a_source_is_named_as_it_is_stored_or_as_it_was_ingested(project, runbooks, name):
    assert refs(project.curation.open(sources=[name])) == [LEDGER, LUNCH]


def test_an_unknown_source_or_an_empty_wish_is_refused(project, runbooks):
    for name in ("handbook", "index", "runbooks/ledger.md#section=nothing", "", "../x"):
        with pytest.raises(NotFound, match="`ingest` first"):
            project.curation.open(sources=[name])
    with pytest.raises(BadInput, match="What you ask is empty"):
        project.curation.open(ask=" ")


def test_a_document_is_digested_again_only_after_it_changes(project, runbooks):
    order = project.curation.open(sources=["runbooks"]).id
    assert "Entries are never edited." in project.packages.build(order).text
    apply(project, order, verdict(LUNCH, "reject"), pages=[page(sources=[f"{LEDGER}#section=Entries"])])
    assert project.curation.open(sources=["runbooks"]).id is None
    assert stored(project, LUNCH)
    write_files(runbooks, {"ledger.md": "# Ledger\n\n## Entries\n\nThey can be edited now.\n"})
    assert project.curation.ingest(runbooks).stale == ("wiki/ledger.md",)
    stale = project.curation.open()
    assert [(item.ref, item.reason) for item in stale.items] == [("wiki/ledger.md", "stale")]
    assert "They can be edited now." in project.packages.build(stale.id).text
    assert refs(project.curation.open(sources=["runbooks"])) == [LEDGER]


def test_a_long_document_gives_its_start_and_says_where_the_rest_is(project, tmp_path):
    lines = [f"Line {number} of the long handbook." for number in range(3000)]
    write_files(tmp_path, {"long/book.md": "\n".join(lines), "long/short.md": "Short."})
    project.curation.ingest(tmp_path / "long")
    opened = project.curation.open(sources=["long"])
    built = project.packages.build(opened.id)
    rest = built.text.partition("It goes on in `")[2].partition("`")[0]
    start = built.text.partition("A document.\n```text\n")[2].partition("\n```")[0]
    assert built.omitted == []
    assert [*start.split("\n"), *project.records.show(rest).records[0].text.splitlines()] == lines


def test_a_wish_brings_the_records_that_it_is_about(project):
    put(project, {"rules/testing.md": "Run every test, and then run them all again.\n"})
    put(project, {"rules/money.md": "Keep prices in cents.\n"})
    opened = project.curation.open(ask="Shorten the testing rule\n- [ ] now")
    assert [(item.ref, item.reason) for item in opened.items] == [("rules/testing.md", "related")]
    assert "\nShorten the testing rule\n" in project.packages.build(opened.id).text
    assert project.demands.show(opened.id).criteria == []
    assert project.curation.open(ask="Shorten the testing rule\n- [ ] now").id == opened.id


@pytest.mark.parametrize("how", ["forget", "edit", "forget all"])
def test_an_open_order_loses_the_words_of_a_memory_that_is_taken_back(project, how):
    said = "The staging door code is written on the {}."
    gone, other = (project.memories.add(said.format(one), proposed=True) for one in ("fridge", "wall"))
    order = project.curation.open().id
    project.memories.rate(other.id, "helped")
    assert "fridge" in project.packages.build(order).text

    if how == "forget all":
        project.memories.forget_all("FORGET ALL")
    else:
        getattr(project.memories, how)(gone.id, *["Ask for the code."] * (how == "edit"))
    held = stored(project, f"demand/{order}/order.json") + project.packages.build(order).text
    assert ("fridge" in held, "on the wall" in held) == (False, how != "forget all")


def test_a_restored_memory_is_not_judged_unseen(project):
    memory = project.memories.add("The door code is on the fridge.", proposed=True).id
    order = project.curation.open().id
    project.memories.forget(memory)
    project.memories.restore(memory)

    with pytest.raises(Refused, match="has changed since"):
        apply(project, order, verdict(memory, "reject"))
    assert "fridge" in project.packages.build(project.curation.open().id).text


def test_a_rating_takes_no_words_out_of_an_order(project):
    text = "Start it so:\n```\n" + "".join(f"run step_{n} --now\n" for n in range(300)) + "```"
    memory = project.memories.add(text, proposed=True).id
    configure(project, "package", budget=3000)
    path = f"demand/{project.curation.open().id}/order.json"
    before = stored(project, path)
    project.memories.rate(memory, "helped")
    assert '"rest"' in before and stored(project, path) == before
