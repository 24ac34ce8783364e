"""Whether the knowledge helps: the trend of mistakes that were on record, and what the holdout shows."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

from orchestrator.api.curation.memory_stats import MemoryStats
from orchestrator.api.events.review_comments import repeats
from orchestrator.base import clock
from orchestrator.demands import order_file
from orchestrator.demands.demand_folder import Demand
from orchestrator.memory import usage
from orchestrator.memory.memory_file import INSTRUCTION, Memory
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import tokens

_SHOWN, _MOST_PERIODS = 5, 13
#: With fewer demands in either group, the intervals cannot be trusted.
LEAST_DEMANDS = 15
#: What is compared, by its key in `_measured`. Less is better, but for `merged`.
_MEASURES = {
    "turns": "turns",
    "tokens": "tokens",
    "seconds": "seconds",
    "failed": "failed commands",
    "violations": "rules broken",
    "rounds": "rounds of review",
    "merged": "share merged",
}
#: The intervals hold together 95 times in 100, so that seven tries do not make a finding of chance.
_Z = NormalDist().inv_cdf(1 - 0.025 / len(_MEASURES))


@dataclass(frozen=True)
class Period:
    #: Its first day.
    start: str
    demands: int
    #: Errors of commands that came again though their remedy was on record.
    errors: int
    #: Rules broken, each once for a demand.
    violations: int
    #: Review comments that repeated a rule.
    comments: int
    #: Findings that were on record, but that a demand was not given and had to learn itself.
    relearned: int
    #: The sum of those four.
    mistakes: int


@dataclass(frozen=True)
class WorkTotals:
    demands: int
    merged: int
    #: The demands whose host reported turns. The counts of runs are sums over these.
    measured: int
    turns: int
    tokens: int
    seconds: int
    commands: int
    failed: int
    repeated: int
    rounds: int


@dataclass(frozen=True)
class RuleCount:
    rule: str
    count: int


@dataclass(frozen=True)
class MemoryCount:
    ref: str
    text: str
    demands: int
    #: Its size, times `demands`.
    tokens: int


@dataclass(frozen=True)
class Comparison:
    measure: str
    #: How many demands of each group report it.
    given: int
    withheld: int
    verdict: Literal["too few to tell", "no clear difference", "better with memories", "worse with memories"]
    given_mean: float | None = None
    withheld_mean: float | None = None
    #: With memories less without, and its interval.
    difference: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Holdout:
    """Of every demand that has ended under a holdout, whatever the period."""

    share: float
    given: int
    withheld: int
    #: Demands during which the share was changed.
    left_out: int
    measures: tuple[Comparison, ...]


@dataclass(frozen=True)
class Evidence:
    period_days: int
    #: Oldest first.
    periods: tuple[Period, ...]
    work: WorkTotals
    #: By the demands that broke them, and by the review comments that repeated them. Each list is a top five.
    broken_rules: tuple[RuleCount, ...]
    repeated_rules: tuple[RuleCount, ...]
    #: Findings that later demands had to learn again.
    relearned: tuple[MemoryCount, ...]
    #: What several demands were given, and nobody has rated helpful or confirmed.
    idle: tuple[MemoryCount, ...]
    #: None if there has never been one.
    holdout: Holdout | None


def evidence(snapshot: Snapshot, stats: MemoryStats, since: datetime) -> Evidence:
    first, today = since.date(), clock.now().date()
    tickets = [one for one in stats.demands if not (one.release or one.id.startswith(order_file.PREFIX))]
    dated = [(day, one) for one in tickets if (day := _last_worked_on(one)) and first <= day <= today]
    demands = [demand for _, demand in dated]
    comments = [
        (day, one.rule) for one in repeats(snapshot) if (day := _day(one.date)) and first <= day <= today
    ]
    again = {demand.id: _learned_again(stats, demand) for demand in demands}
    by_day = defaultdict[date, Counter[str]](Counter)
    for day, demand in dated:
        errors, broken = usage.totals(demand)["recurred"], len(_broken(demand))
        by_day[day].update(demands=1, errors=errors, violations=broken, relearned=len(again[demand.id]))
    for day, _ in comments:
        by_day[day].update(comments=1)
    given = Counter(ref for demand in demands for ref in set(demand.delivered))
    idle = _memory_counts(
        stats, {ref: n for ref, n in given.items() if n > 1 and _is_idle(stats.with_ref(ref))}
    )
    relearned = _memory_counts(stats, Counter(ref for refs in again.values() for ref in refs))
    return Evidence(
        *_periods(by_day, first, today),
        work=_work(demands),
        broken_rules=_top(rule for demand in demands for rule in _broken(demand)),
        repeated_rules=_top(rule for _, rule in comments),
        relearned=tuple(sorted(relearned, key=lambda one: -one.demands)[:_SHOWN]),
        idle=tuple(sorted(idle, key=lambda one: -one.tokens)[:_SHOWN]),
        holdout=stats.once("holdout", lambda: holdout(tickets, snapshot.config.package.holdout)),
    )


def _day(stamp: str) -> date | None:
    try:
        return date.fromisoformat(stamp[:10])
    except ValueError:
        return None


def _last_worked_on(demand: Demand) -> date | None:
    """None for one that only waits."""
    if demand.status != "open" and demand.closed_at:
        return _day(demand.closed_at)
    has_begun = demand.delivered or demand.violations or demand.usage
    return _day(usage.last_day(demand) or demand.opened_at) if has_begun else None


def _broken(demand: Demand) -> set[str]:
    return {one.rule for one in demand.violations if one.state != "excused"}


def _learned_again(stats: MemoryStats, demand: Demand) -> list[str]:
    """To report one that was given is to confirm it. A remedy that is seen again is among the errors."""
    # The holdout withholds on purpose, and no anchor or pin would have brought the memory.
    if any(usage.falls_within(share, demand.id) for share in usage.shares(demand)):
        return []
    unseen = (ref for ref in demand.memories if ref not in demand.delivered)
    found = (one for one in map(stats.with_ref, unseen) if one and one.status == "active")
    return [one.ref for one in found if demand.id in one.sources[1:] and not one.remedy]


def _is_idle(memory: Memory | None) -> bool:
    """An instruction is an order, and a remedy is kept only while it works."""
    if memory is None or memory.status != "active":
        return False
    return not (memory.helped or memory.remedy or memory.sources[1:] or memory.kind == INSTRUCTION)


def _memory_counts(stats: MemoryStats, demands: Mapping[str, int]) -> list[MemoryCount]:
    found = ((stats.with_ref(ref), count) for ref, count in sorted(demands.items()))
    return [MemoryCount(one.ref, one.text, n, n * tokens.estimate(one.text)) for one, n in found if one]


def _top(rules: Iterable[str]) -> tuple[RuleCount, ...]:
    return tuple(RuleCount(*counted) for counted in Counter(sorted(rules)).most_common(_SHOWN))


def _periods(by_day: Mapping[date, Counter[str]], first: date, today: date) -> tuple[int, tuple[Period, ...]]:
    """The last period ends today, so that it is as long as those that it is compared with."""
    if (today - first).days >= _MOST_PERIODS:
        first = min(by_day, default=today)
    days = (today - first).days + 1
    length = 1 if days <= _MOST_PERIODS else 7 * math.ceil(days / 7 / _MOST_PERIODS)
    summed = [Counter[str]() for _ in range(math.ceil(days / length))]
    for day, counts in by_day.items():
        summed[(today - day).days // length].update(counts)
    periods = []
    for back, counts in enumerate(summed):
        start = max(first, today - timedelta(length * (back + 1) - 1))
        mistakes = {key: counts[key] for key in ("errors", "violations", "comments", "relearned")}
        periods.append(Period(str(start), counts["demands"], **mistakes, mistakes=sum(mistakes.values())))
    return length, tuple(reversed(periods))


def _work(demands: Sequence[Demand]) -> WorkTotals:
    each = [usage.totals(demand) for demand in demands]
    keys = ("turns", "tokens", "seconds", "commands", "failed", "repeated", "rounds")
    return WorkTotals(
        demands=len(demands),
        merged=sum(bool(demand.merged) for demand in demands),
        measured=sum("turns" in totals for totals in each),
        **{key: sum(totals[key] for totals in each) for key in keys},
    )


class _Outcome(NamedTuple):
    share: float
    is_withheld: bool
    value: float


def holdout(demands: Sequence[Demand], share: float) -> Holdout | None:
    """A demand counts in the group that its id put it in, even if its agent then searched the memories.

    Leaving those out would compare the easy demands of one group with all of the other.
    """
    ended = [(usage.shares(one), one) for one in demands if one.status != "open" and any(usage.shares(one))]
    if not (share or ended):
        return None
    groups = [
        (min(shares), usage.falls_within(min(shares), demand.id), _measured(demand))
        for shares, demand in ended
        if len(shares) == 1
    ]
    withheld = sum(is_withheld for _, is_withheld, _ in groups)
    measures = (
        _compared(key, [_Outcome(of, side, values[key]) for of, side, values in groups if key in values])
        for key in _MEASURES
    )
    return Holdout(share, len(groups) - withheld, withheld, len(ended) - len(groups), tuple(measures))


def _measured(demand: Demand) -> dict[str, int]:
    return {**usage.totals(demand), "violations": len(_broken(demand)), "merged": int(bool(demand.merged))}


def _compared(key: str, outcomes: Sequence[_Outcome]) -> Comparison:
    """Demands are compared only with those of the same share, which are those of the same time."""
    # One runaway demand would decide a mean, so the highest twentieth count as the next below them.
    ceiling = max([1, *sorted(one.value for one in outcomes)[: math.ceil(0.95 * len(outcomes))]])
    by_share = defaultdict[float, tuple[list[float], list[float]]](lambda: ([], []))
    for one in outcomes:
        by_share[one.share][one.is_withheld].append(min(one.value, ceiling))
    pairs = [pair for pair in by_share.values() if min(map(len, pair)) > 1]
    given, withheld = (sum(len(pair[side]) for pair in pairs) for side in (0, 1))
    if min(given, withheld) < LEAST_DEMANDS:
        withheld = sum(one.is_withheld for one in outcomes)
        return Comparison(_MEASURES[key], len(outcomes) - withheld, withheld, "too few to tell")
    weights = [len(one) * len(other) / (len(one) + len(other)) for one, other in pairs]
    given_mean, withheld_mean = (fmean([fmean(pair[side]) for pair in pairs], weights) for side in (0, 1))
    # Welch's variance is too small for a small group that happens to lack a rare event, and the pooled one
    # for a small group that varies more.
    variances = (
        max(_spread(one) / len(one) + _spread(other) / len(other), _spread(one + other) / weight)
        for (one, other), weight in zip(pairs, weights, strict=True)
    )
    error = math.sqrt(sum(w * w * v for w, v in zip(weights, variances, strict=True))) / sum(weights)
    # Student's quantile, by the first term of its expansion around the normal one.
    margin = error * (_Z + (_Z**3 + _Z) / (4 * (given + withheld - 2 * len(pairs))))
    difference = given_mean - withheld_mean
    is_better = (difference > 0) == (key == "merged")
    return Comparison(
        _MEASURES[key],
        given,
        withheld,
        "no clear difference"
        if abs(difference) <= margin
        else "better with memories"
        if is_better
        else "worse with memories",
        *(
            round(one, 4)
            for one in (given_mean, withheld_mean, difference, difference - margin, difference + margin)
        ),
    )


def _spread(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values) / (len(values) - 1)


def in_words(found: Comparison) -> str:
    if found.given_mean is None:
        return f"{found.verdict} ({found.given:,} with memories, {found.withheld:,} without)"
    form = ".0%" if found.measure == _MEASURES["merged"] else ",.0f" if found.given_mean >= 100 else ".2f"
    return (
        f"{found.verdict}: {found.given_mean:{form}} with and {found.withheld_mean:{form}} without, "
        f"a difference of {found.difference:+{form}} (interval {found.low:+{form}} to {found.high:+{form}})"
    )
