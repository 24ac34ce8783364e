import pytest

from tests.helpers import put

TICKET = "The postman is too slow on Mondays"


def entity(anchor, sources="https://example.com"):
    keys = f"entity: service\naliases: [postman]\nanchors: ['{anchor}']\nsources: ['{sources}']"
    return {"wiki/courier.md": f"---\n{keys}\n---\n# Courier\n\nIt talks to customers.\n"}


@pytest.mark.parametrize("anchor", ["shop:shop/mail.py", "shop:shop/mail.py#send_receipt"])
def test_a_ticket_that_names_an_entity_gets_its_code_its_page_and_its_memories(
    project, shop, tmp_path, anchor
):
    add = project.memories.add
    cited, naming = add("Bounces are ignored.").id, add("Restart the courier after a deploy.").id
    anchored = add("An empty subject is dropped.", anchors=["shop:shop/mail.py"]).id
    add("Prices are in cents.")
    project.demands.open("D-1", title=TICKET)
    before = project.packages.build("D-1")
    assert (before.files, before.memories) == ([], [])

    put(project, entity(anchor, cited))

    built = project.packages.build("D-1")
    assert built.files[0].path == "shop/mail.py" and "(part of Courier)" in built.text
    assert {memory.id for memory in built.memories} == {cited, naming, anchored, "wiki/courier.md"}
    assert built.text.count("It talks to customers.") == 1
    assert project.code.locate(TICKET).files[0].path == "shop/mail.py"
    (tmp_path / "cache").rename(tmp_path / "old cache")
    assert project.packages.build("D-1") == built


def test_a_folder_stands_for_its_files_and_words_choose_among_them(project, shop):
    put(project, entity("shop:shop/"))
    found = [hit.path for hit in project.code.locate("The postman gets the coupon value wrong").files]
    assert found[0] == "shop/coupons.py" and "shop/mail.py" in found
