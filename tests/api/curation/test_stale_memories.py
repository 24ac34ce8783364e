import random

import pytest

from orchestrator.api.curation import stale_memories
from orchestrator.memory import staleness
from tests.helpers import SHOP, commit, git, put

TEXTS = [
    "`Cart.total` rounds prices.",
    "shop/coupons.py checks codes.",
    "`late_fee` is charged twice.",
    "The flag `USE_FAST_PATH` must stay off.",
]
FEES = "def late_fee(days):\n    return days * {} + settings.USE_FAST_PATH\n"


@pytest.fixture(autouse=True)
def always_stored(monkeypatch):
    monkeypatch.setattr(stale_memories, "_WORTH_CACHING", 0)


@pytest.fixture
def merge(project, shop):
    def merged(files):
        commit(shop, files)
        project.index.update()

    merged({"shop/fees.py": FEES.format(1)})
    return merged


def test_what_followed_any_history_equals_a_full_pass(project, merge):
    chance, memories, last, told = random.Random(1), project.memories, None, set()
    ids = [memories.add(text).id for text in TEXTS]
    memories.add("Fees are rounded.", anchors=["shop:shop/fees.py#late_fee"], proposed=True)
    memories.promote(ids[1], topic="data", evidence=[ids[0]])
    settings, start = (
        project.workspace.read().read("orchestrator.toml").decode(),
        project.workspace.read().commit,
    )
    steps = [
        lambda: merge({"shop/fees.py": FEES.format(2)}),
        lambda: merge({"shop/fees.py": None, "shop/moved.py": FEES.format(1)}),
        lambda: merge({"shop/moved.py": "OTHER = 1\n"}),
        lambda: merge({"shop/fees.py": FEES.format(1)}),
        lambda: merge({"shop/cart.py": SHOP["shop/cart.py"].replace("def total", "def sum")}),
        lambda: merge({"shop/coupons.py": None}),
        lambda: put(
            project,
            {
                "orchestrator.toml": settings.replace(
                    "[repos.shop]", '[repos.shop]\nexclude = ["shop/coupons.py"]'
                )
            },
        ),
        lambda: memories.forget(ids[0]),
        lambda: put(project, {"memory/own.md": "---\nanchors: ['shop:shop/gone.py']\n---\nBy hand."}),
        lambda: put(project, {"memory/own.md": None}),
        lambda: git(project.location, "update-ref", "HEAD", start),
        lambda: merge({"shop/fees.py": FEES.format(3)}),
    ]
    for step in [lambda: None, *steps]:
        step()
        revision = project.workspace.revision()
        expected = stale_memories.among(revision, revision.catalogue.memories())
        last = (
            stale_memories.of_all(revision, last)
            if chance.random() < 0.5
            else stale_memories.of_all(revision)
        )
        assert last.reasons == expected
        told |= {*expected.values()}
    assert len(told) >= 6


def test_a_merge_has_only_the_memories_of_its_files_judged_again(project, merge, monkeypatch):
    for text in TEXTS:
        project.memories.add(text)
    stale_memories.of_all(project.workspace.revision())
    merge({"shop/coupons.py": None})
    judged, reason = [], staleness.reason
    monkeypatch.setattr(staleness, "reason", lambda at, one: judged.append(one.text) or reason(at, one))
    found = stale_memories.of_all(project.workspace.revision())
    assert judged == [TEXTS[1]]
    assert [*found.reasons.values()] == ["shop:shop/coupons.py was removed"]
