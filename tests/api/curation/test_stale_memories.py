import random
from contextlib import suppress

import pytest

from orchestrator import OrchestratorError
from orchestrator.api.curation import review_queue, stale_memories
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


@pytest.mark.parametrize("seed", range(2))
def test_the_queue_after_a_random_history_equals_a_new_one(project, merge, monkeypatch, seed):
    chance, memories, last = random.Random(seed), project.memories, None
    ids = [memories.add(text).id for text in TEXTS]
    ids += [memories.add("Fees are rounded.", anchors=["shop:shop/fees.py#late_fee"]).id]
    memories.promote(ids[1], topic="data", evidence=[ids[0], "shop:shop/fees.py"])
    settings = project.workspace.read().read("orchestrator.toml").decode()
    tips = [project.workspace.read().commit]
    bodies = [None, FEES.format(1), FEES.format(2), SHOP["shop/cart.py"], "OTHER = 1\n"]
    paths = ["shop/fees.py", "shop/moved.py", "shop/cart.py", "shop/coupons.py"]

    def change_code():
        path, body = chance.choice(paths), chance.choice(bodies)
        merge({path: body or f"# {len(tips)}\n", "count.txt": str(len(tips))})
        if body is None:
            merge({path: None})

    def exclude():
        globs = f'[repos.shop]\nexclude = ["{chance.choice(paths)}"]'
        put(project, {"orchestrator.toml": settings.replace("[repos.shop]", globs)})

    steps = [
        *[change_code] * 4,
        exclude,
        lambda: memories.confirm(chance.choice(ids)),
        lambda: memories.edit(chance.choice(ids), text=f"{chance.choice(TEXTS)} Since {len(tips)}."),
        lambda: memories.forget(chance.choice(ids)),
        lambda: project.repos.remove("shop"),
        lambda: git(project.location, "update-ref", "HEAD", chance.choice(tips)),
    ]
    for _ in range(15):
        with suppress(OrchestratorError):
            chance.choice(steps)()
        revision = project.workspace.revision()
        tips.append(revision.snapshot.commit)
        monkeypatch.setattr(review_queue, "_WORTH_CACHING", 500)
        expected = review_queue.ReviewQueue(revision)
        monkeypatch.setattr(review_queue, "_WORTH_CACHING", 0)
        last = review_queue.ReviewQueue(revision, chance.choice([last, None]))
        assert (last.stale, last.waiting, last.dormant) == (
            expected.stale,
            expected.waiting,
            expected.dormant,
        )
