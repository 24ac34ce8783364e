import random
from contextlib import suppress

from orchestrator import BadInput, Refused
from orchestrator.api.curation import review_queue, stale_memories
from orchestrator.api.curation.memory_stats import MemoryStats, MemoryStatsCache
from orchestrator.api.curation.review_queue import ReviewQueue
from tests.helpers import SHOP, commit, deliver, put

SUBJECTS = ["`Cart.total` rounds prices", "Receipts wait in queues", "shop/coupons.py checks codes"]


def seen(stats):
    return [stats.listed(one) for one in stats.memories], stats.waiting, stats.stale, stats.demands


def test_stats_that_followed_every_write_equal_new_ones(project, shop, fixed_clock, monkeypatch):
    chance, cache, memories, reasons = random.Random(3), MemoryStatsCache(), project.memories, set()

    def words():
        return f"{chance.choice(SUBJECTS)} nightly, {chance.choice(['twice', 'slowly', 'abroad', 'alone'])}."

    def change_code():
        commit(
            shop,
            {"shop/cart.py": SHOP["shop/cart.py"].replace("def total", f"def total{chance.random():.0f}")},
        )
        project.index.update()

    ids = [memories.add(words(), proposed=number == 0).id for number in range(6)]
    deliver(project, *ids[:4], to="GIVEN-0")
    steps = [
        lambda: ids.append(memories.add(words(), proposed=chance.random() < 0.5).id),
        lambda: memories.edit(chance.choice(ids), words()),
        lambda: memories.forget(chance.choice(ids)),
        lambda: memories.restore(chance.choice(ids)),
        lambda: memories.confirm(chance.choice(ids)),
        lambda: memories.rate(chance.choice(ids), "wrong"),
        lambda: memories.promote(chance.choice(ids), topic="data", evidence=[chance.choice(ids)]),
        lambda: put(project, {"memory/own.md": chance.choice([words(), None, "---\nkind: odd\n---\nBad"])}),
        lambda: project.demands.open(f"D-{len(ids)}", title="More work"),
        lambda: deliver(project, *chance.sample(ids, 5)),
    ]
    for step in [*chance.sample(steps, 10), change_code, *chance.sample(steps * 2, 18)]:
        fixed_clock(minutes=1)
        with suppress(BadInput, Refused):
            step()
        revision = project.workspace.revision()
        stats = cache.of(revision)
        assert seen(stats) == seen(MemoryStats(revision))
        whole = ReviewQueue(revision)
        assert stats.waiting == whole.waiting
        assert stats.stale == stale_memories.among(revision, revision.catalogue.memories())
        with monkeypatch.context() as large:
            large.setattr(stale_memories, "_WORTH_CACHING", 0)
            large.setattr(review_queue, "_WORTH_CACHING", 0)
            assert seen(stats) == seen(MemoryStats(revision))
            cached = ReviewQueue(revision)
            assert (cached.waiting, cached.dormant) == (whole.waiting, whole.dormant)
        reasons |= {one.reason for one in stats.waiting} | {"stale" for _ in stats.stale}
    assert reasons == {"proposed", "wrong", "stale", "twin"}
    assert cache.of(project.workspace.revision()) is stats
