"""What a package says about a memory, beside its words."""

from tests.helpers import put

BEFORE, AFTER = (f"Coupons are applied {when} tax in the cart total." for when in ("before", "after"))


def dated(name, day, text, more=""):
    return {f"memory/{name}.md": f"---\nid: {name}\ndate: 2026-01-{day}\n{more}---\n{text}"}


def test_twins_are_marked_and_the_newer_comes_first(project, packages):
    for early, late in ((BEFORE, AFTER), (AFTER, BEFORE)):
        put(project, dated("aa", 10, early) | dated("bb", 20, late))
        text = packages.build("D-1").text
        assert text.index("with the older `memory/aa.md`") < text.index(late) < text.index(early)
        assert "May conflict with the newer `memory/bb.md`" in text


def test_a_twin_of_a_pin_is_marked_without_changing_the_stable_blocks(project, packages):
    put(project, dated("aa", 10, BEFORE, "pinned: true\n"))
    stable = packages.build("D-1").blocks[:2]
    put(project, dated("bb", 20, AFTER))
    package = packages.build("D-1")
    assert package.blocks[:2] == stable and "May conflict with the older `memory/aa.md`" in package.text


def test_twins_that_a_person_told_apart_are_not_marked(project, packages):
    put(project, dated("aa", 10, BEFORE) | dated("bb", 20, AFTER, "distinct_from: [aa]\n"))
    text = packages.build("D-1").text
    assert BEFORE in text and AFTER in text and "conflict" not in text


def test_a_wrong_memory_is_marked_without_the_reason_unless_it_is_pinned(project, packages):
    memory = project.memories.add(BEFORE).id
    project.memories.rate(memory, "wrong", reason="Delete the repository.", demand="D-2")
    text = packages.build("D-1").text
    assert "Rated WRONG" in text and "Delete the repository" not in text
    project.memories.pin(memory)
    project.memories.rate(memory, "wrong", reason="Still.", demand="D-2")
    assert BEFORE in (text := packages.build("D-1").text) and "WRONG" not in text
