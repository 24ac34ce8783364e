"""A demand's `usage`: counts of what its work took, and its place in the holdout. It names nobody."""

from collections import Counter
from collections.abc import Mapping
from hashlib import sha256

from orchestrator.base import clock
from orchestrator.base.patterns import regex
from orchestrator.demands import demand_folder, ids, order_file
from orchestrator.demands.demand_folder import Demand
from orchestrator.store.snapshot import Snapshot

Usage = Mapping[str, Mapping[str, int]]

RUN_COUNTS = ("turns", "tokens", "seconds", "commands", "failed", "repeated", "recurred")
_RUN = regex(r"run-[0-9a-f]{12}")
_MOST_ENTRIES, _LARGEST = 200, 10**11
#: A share is stored in millionths.
_PARTS = 10**6


def is_held_out(snapshot: Snapshot, demand_id: str) -> bool:
    return falls_within(_share(snapshot, demand_id), demand_id)


def falls_within(share: float, demand_id: str) -> bool:
    """A larger share keeps the demands of a smaller one."""
    return int(sha256(demand_id.casefold().encode()).hexdigest()[:12], 16) < share * 16**12


def _share(snapshot: Snapshot, demand_id: str) -> float:
    """Only tickets take part: a branch gets its id after its work began, and a curator needs the memories."""
    is_exempt = demand_id.startswith((ids.BRANCH_PREFIX, order_file.PREFIX))
    is_exempt = is_exempt or demand_folder.is_release(snapshot, demand_id)
    return 0 if is_exempt else round(snapshot.config.package.holdout * _PARTS) / _PARTS


def with_share(snapshot: Snapshot, demand: Demand) -> Demand:
    """`demand` with the least and the largest holdout that it has been worked under."""
    share, known = _share(snapshot, demand.id), shares(demand)
    # A close has not been saved yet when it comes here, but a late or repeated one has.
    if not (known or share) or demand_folder.load(snapshot, demand.id).status != "open":
        return demand
    seen = [round(one * _PARTS) for one in (share, *(known or [0] * bool(demand.delivered)))]
    return demand.changed(usage=demand.usage | {"holdout": {"least": min(seen), "most": max(seen)}})


def shares(demand: Demand) -> set[float]:
    return {parts / _PARTS for parts in demand.usage.get("holdout", {}).values()}


def dated(before: Demand, after: Demand) -> Demand:
    """`after` with today as the day of its last work, if it differs from `before`."""
    return after if after == before else _with(after, "last", {"day": int(f"{clock.now():%Y%m%d}")})


def last_day(demand: Demand) -> str:
    """As `20260115`, or empty."""
    return str(demand.usage.get("last", {}).get("day", ""))


def recorded(demand: Demand, reported: Usage) -> Demand:
    """`demand` with the totals of its runs. A sandbox is untrusted, so anything but a count is dropped."""
    before = demand
    for name, counts in [*reported.items()][:_MOST_ENTRIES]:
        if _RUN.fullmatch(name) and isinstance(counts, Mapping):
            demand = _with(demand, name, {key: counts[key] for key in RUN_COUNTS if key in counts})
    return dated(before, demand)


def with_request(demand: Demand, repo: str, number: int | str, *, rounds: int) -> Demand:
    """`demand` with the rounds of review of one of its pull requests."""
    name = sha256(f"{repo} {number}".encode()).hexdigest()[:12]
    return _with(demand, f"request-{name}", {"rounds": rounds})


def _with(demand: Demand, name: str, counts: Mapping[str, object]) -> Demand:
    """A total only grows, so a report that comes twice or late changes nothing."""
    known = demand.usage.get(name, {})
    sound = {key: value for key, value in counts.items() if type(value) is int and 0 <= value <= _LARGEST}
    if not sound or (not known and len(demand.usage) >= _MOST_ENTRIES):
        return demand
    grown = {key: max(value, known.get(key, 0)) for key, value in sound.items()}
    return demand.changed(usage=demand.usage | {name: known | grown})


def totals(demand: Demand) -> Counter[str]:
    """The sums over its runs and requests. A count that none of them reported is absent."""
    summed: Counter[str] = Counter()
    for name, counts in demand.usage.items():
        if name.startswith(("run-", "request-")):
            summed.update({key: count for key, count in counts.items() if 0 <= count <= _LARGEST})
    return summed
