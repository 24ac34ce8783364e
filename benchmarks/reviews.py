"""How well review comments are grouped, beside plain TF-IDF.

    python -m benchmarks.reviews AWESOME_REVIEWERS

That is a clone of baz-scm/awesome-reviewers, whose makers put review threads under rules. Each repository's
threads are grouped by their first comments. A pair of comments on different requests is right if they are
under one rule. Repositories are split by a hash of their names: settings are chosen on one half, and reported
on the other.
"""

import json
import math
import re
import sys
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import combinations, takewhile
from typing import NamedTuple

import numpy as np
import pygit2

from benchmarks.common import print_table
from orchestrator.search import recurring
from orchestrator.search.recurring import Said

Grouping = Callable[[Sequence[Said]], list[list[int]]]
_STRONGEST = 3


class Threads(NamedTuple):
    comments: list[Said]
    rules: list[set[str]]


def load(clone: str) -> dict[str, Threads]:
    found: dict[str, dict[str, tuple[Said, set[str]]]] = defaultdict(dict)
    for blob in pygit2.Repository(clone).head.peel(pygit2.Tree) / "_reviewers":
        for thread in json.loads(blob.data) if blob.name.endswith(".json") else ():
            for first in thread["discussion_comments"][:1]:
                said = Said(thread["pr_number"], re.sub(r"(?m)^>.*", "", first["comment_body"])[:600])
                entry = found[thread["repo_full_name"]].setdefault(thread["discussion_id"], (said, set()))
                entry[1].add(blob.name)
    # The files are by rule, and that order must not help.
    ordered = {name: sorted(threads.values(), key=lambda one: one[0]) for name, threads in found.items()}
    return {name: Threads(*map(list, zip(*rows, strict=True))) for name, rows in ordered.items()}


@cache
def _merges(comments: tuple[Said, ...]) -> list[tuple[float, int, int]]:
    """Average-link clustering of the words' TF-IDF vectors: each pair of groups joined, and how alike."""
    counts = [Counter(re.findall(r"\w\w+", one.text.lower())) for one in comments]
    having = Counter(word for words in counts for word in words)
    rarity = {word: 1 + math.log((1 + len(counts)) / (1 + times)) for word, times in having.items()}
    vectors = [recurring.centre([{w: n * rarity[w] for w, n in words.items()}]) for words in counts]
    alike, sizes, merges = np.full((len(vectors), len(vectors)), -np.inf), [1] * len(vectors), []
    for a, b in combinations(range(len(vectors)), 2):
        alike[a, b] = alike[b, a] = recurring.cosine(vectors[a], vectors[b])
    for _ in vectors[1:]:
        a, b = divmod(int(alike.argmax()), len(vectors))
        merges.append((alike[a, b], a, b))
        alike[a] = alike[:, a] = (sizes[a] * alike[a] + sizes[b] * alike[b]) / (sizes[a] + sizes[b])
        alike[b] = alike[:, b] = -np.inf
        sizes[a] += sizes[b]
    return merges


def tf_idf(comments: Sequence[Said], threshold: float, least: int = 3) -> list[list[int]]:
    """The groups that are joined down to `threshold`, those with most requests first."""
    members = {at: [at] for at in range(len(comments))}
    for _, a, b in takewhile(lambda merge: merge[0] >= threshold, _merges(tuple(comments))):
        members[a] += members.pop(b)
    requests = {at: len({comments[one].request for one in group}) for at, group in members.items()}
    return [members[at] for at in sorted(members, key=lambda at: -requests[at]) if requests[at] >= least]


def score(repositories: Iterable[Threads], grouping: Grouping) -> dict[str, float]:
    """A group is right if one rule has most of its comments, on two requests or more."""
    total = Counter[str]()
    for comments, rules in repositories:
        pairs = partial(_pairs, comments)
        total["wanted"] += sum(bool(rules[a] & rules[b]) for a, b in pairs(range(len(comments))))
        for group in grouping(comments):
            total["pairs"] += len(pairs(group))
            total["right pairs"] += sum(bool(rules[a] & rules[b]) for a, b in pairs(group))
            rule, times = Counter(one for at in group for one in sorted(rules[at])).most_common(1)[0]
            requests = {comments[at].request for at in group if rule in rules[at]}
            total.update({"groups": 1, "right groups": 2 * times > len(group) and len(requests) > 1})
    precision, recall = (total["right pairs"] / max(1, total[key]) for key in ("pairs", "wanted"))
    return {
        "Groups": total["groups"],
        "Right groups": total["right groups"] / max(1, total["groups"]),
        "Pair precision": precision,
        "Pair recall": recall,
        "Pair F1": 2 * precision * recall / (precision + recall or 1),
    }


def _pairs(comments: Sequence[Said], places: Iterable[int]) -> list[tuple[int, int]]:
    return [(a, b) for a, b in combinations(places, 2) if comments[a].request != comments[b].request]


def _first(grouping: Grouping, comments: Sequence[Said]) -> list[list[int]]:
    return grouping(comments)[:_STRONGEST]


def halves(found: dict[str, Threads]) -> list[list[Threads]]:
    return [[found[name] for name in sorted(found) if zlib.crc32(name.encode()) % 2 == odd] for odd in (0, 1)]


def main(clone: str) -> None:
    tuning, held_out = halves(found := load(clone))
    ours = score(tuning, recurring.groups)
    tried = {at / 100: score(tuning, partial(tf_idf, threshold=at / 100)) for at in range(6, 25, 2)}
    best = max(tried, key=lambda at: tried[at]["Pair F1"])
    alike = min(tried, key=lambda at: abs(tried[at]["Groups"] - ours["Groups"]))
    methods: dict[str, Grouping] = {
        "`harvest --reviews`": recurring.groups,
        f"TF-IDF at {alike}, for as many groups": partial(tf_idf, threshold=alike),
        f"TF-IDF at {best}, its best F1": partial(tf_idf, threshold=best),
    }
    print(f"{len(held_out)} held-out repositories, {sum(len(one.comments) for one in held_out):,} comments\n")
    rows = ([name, *(round(x, 3) for x in score(held_out, one).values())] for name, one in methods.items())
    print_table(["Method", *ours], rows)
    strongest = (
        [name, *(round(x, 3) for x in score(held_out, partial(_first, one)).values())]
        for name, one in methods.items()
    )
    print(f"Each repository's {_STRONGEST} strongest groups\n")
    print_table(["Method", *ours], strongest)
    everything = [said for threads in found.values() for said in threads.comments]
    start = time.process_time()
    recurring.groups(everything)
    print(f"All {len(everything):,} comments as one history: {time.process_time() - start:.1f} s of CPU")


if __name__ == "__main__":
    main(*sys.argv[1:])
