import json

import pytest

from tests.helpers import commit, put

SOURCE = "https://example.com/design"
WIKI = {
    "wiki/cart.md": (
        f"---\nentity: service\naliases: [basket]\nsources: [D-1]\nanchors: ['shop:shop/cart.py#Cart']\n"
        f"relations: [{{type: calls, to: Mailer, source: '{SOURCE}'}}]\n---\n"
        '# Cart "x" --> `y`\n\nIt also talks to the Vault.\n'
    ),
    "wiki/mailer.md": f"---\nentity: service\nsources: ['{SOURCE}']\n---\n# Mailer\n\nSee [[Vault]].\n",
    "wiki/vault.md": f"---\nentity: data store\nsources: ['{SOURCE}']\n---\n# Vault\n",
}


@pytest.fixture
def lesson(project, shop):
    project.demands.open("D-1", title="Round once")
    merge = commit(shop, {"shop/coupons.py": "RATE = 1\n"})
    (lesson,) = project.demands.close(
        "D-1", findings="- `Cart.total` rounds.", merged={"shop": merge}
    ).memories
    put(project, WIKI)
    return lesson


def edges(found):
    return {(edge["from"], edge["type"], edge["to"]) for edge in found["edges"]}


def test_it_walks_what_is_stated_both_ways_and_guesses_nothing(lesson, cli):
    def graph(ref, depth):
        return cli("graph", ref, "--depth", depth, "--json").json

    near = graph("the basket", 1)
    assert edges(near) == {
        ("wiki/cart.md", "calls", "wiki/mailer.md"),
        ("wiki/cart.md", "anchor", "shop:shop/cart.py"),
        ("wiki/cart.md", "evidence", "D-1"),
        ("wiki/cart.md", "evidence", SOURCE),
    }
    assert near["edges"][0]["source"] == SOURCE
    assert edges(graph("wiki/cart.md", 2)) >= {
        ("wiki/mailer.md", "link", "wiki/vault.md"),
        (lesson, "anchor", "shop:shop/cart.py"),
        (lesson, "demand", "D-1"),
        ("D-1", "changed", "shop:shop/coupons.py"),
    }
    assert edges(graph("shop/coupons.py", 1)) == {("D-1", "changed", "shop:shop/coupons.py")}
    assert ("wiki/cart.md", "calls", "wiki/mailer.md") in edges(graph("Mailer", 1))
    far = graph(lesson, 3)
    assert {end for start, _, to in edges(far) for end in (start, to)} == {
        node["ref"] for node in far["nodes"]
    }
    assert max(node["depth"] for node in far["nodes"]) == 3

    drawn = cli("graph", "basket", "--depth", 1, "--format", "mermaid").out.splitlines()
    assert drawn[:2] == ["flowchart LR", '    n0(["Cart #34;x#34; --#62; #96;y#96;"])']
    assert '    n0 -- "calls" --> n1' in drawn
    assert "from 1 to 3" in cli("graph", "basket", "--depth", 4, code=2).err
    assert "Nothing is called" in cli("graph", "nobody", code=2).err


def test_it_stops_at_200_nodes_and_says_so(project, shop):
    lines = ({"text": f"Note {number}.", "anchors": ["shop:shop/mail.py"]} for number in range(210))
    project.memories.import_lines("\n".join(map(json.dumps, lines)))
    put(project, {"wiki/shop.md": "---\nentity: service\nanchors: ['shop:shop/']\n---\n"})
    found = project.records.graph("wiki/shop.md")
    assert (len(found.nodes), len(found.edges), found.truncated) == (200, 199, True)
