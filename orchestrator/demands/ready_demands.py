"""The work queue: demands that are open, unclaimed and not blocked, the oldest first."""

from collections import Counter

from orchestrator.demands import claims, demand_folder, demand_links
from orchestrator.demands.demand_folder import Demand
from orchestrator.errors import Conflict
from orchestrator.store.snapshot import Snapshot


def ready(snapshot: Snapshot) -> list[Demand]:
    return [demand for demand in _open(snapshot) if not _obstacle(snapshot, demand)]


def first(snapshot: Snapshot) -> Demand:
    waiting: Counter[str] = Counter()
    for demand in _open(snapshot):
        if not (obstacle := _obstacle(snapshot, demand)):
            return demand
        waiting[obstacle] += 1
    why = ", ".join(f"{count:,} {obstacle}" for obstacle, count in sorted(waiting.items()))
    raise Conflict(f"Nothing is ready: {why or 'no demand is open'}. Try again later.")


def _open(snapshot: Snapshot) -> list[Demand]:
    return sorted(demand_folder.load_all(snapshot, only_open=True), key=lambda one: (one.opened_at, one.id))


def _obstacle(snapshot: Snapshot, demand: Demand) -> str:
    if claims.current(demand):
        return "claimed"
    return "proposed" if demand.proposed else "blocked" if demand_links.blockers(snapshot, demand) else ""
