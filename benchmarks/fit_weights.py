"""Fit the weights for files, spans and tests, and cross-validate them by repository.

    python -m benchmarks.localisation EVAL CLONES --signals signals.jsonl
    python -m benchmarks.fit_weights signals.jsonl

The loss is the cross-entropy of a softmax over each ticket's candidates. The candidates were picked under the
weights of that run, so run both again after a large change.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.answer_keys import holds_all
from benchmarks.common import print_table
from benchmarks.localisation import CUTOFFS, Row, accuracy, percentage
from orchestrator.search.files.spans import MOST_SPANS
from orchestrator.search.files.weights import SPAN_WEIGHTS, TEST_WEIGHTS, WEIGHTS

#: Each a path, or a path and its lines, with its signals.
Candidates = Sequence[tuple[Any, dict[str, float]]]
#: For each choice, what the fix changed, and the candidates in order.
Results = Sequence[tuple[Any, list[Any]]]

_RIDGE = 0.5
_STEPS = 50


class Choice:
    """A ticket's candidates, with each one's signals and whether the fix changed it."""

    def __init__(self, row: Row, candidates: Candidates, gold: Sequence[Any], names: list[str]) -> None:
        self.row, self.gold = row, gold
        self.keys = [key for key, _ in candidates]
        values = [[own.get(name, 0.0) * own.get("share", 1.0) for name in names] for _, own in candidates]
        self.signals = np.array(values).reshape(-1, len(names))
        self.is_gold = np.array([key in gold for key in self.keys])
        # Neither a repository with many tickets nor a fix of many files may set the weights alone.
        self.importance = 8 / np.sqrt((row["tickets_in_repo"] + 10) * len(gold))

    def ranked(self, weights: np.ndarray) -> list[Any]:
        return [self.keys[at] for at in np.argsort(-(self.signals @ weights), kind="stable")]


def fit(choices: list[Choice], start: np.ndarray) -> np.ndarray:
    """Newton's method. The loss is convex, so the result does not depend on `start`."""
    weights = start.copy()
    for _ in range(_STEPS):
        gradient, curvature = _RIDGE * weights, _RIDGE * np.eye(len(weights))
        for choice in (choice for choice in choices if choice.is_gold.any()):
            scores = choice.signals @ weights
            chances = np.exp(scores - scores.max())
            chances /= chances.sum()
            centred = choice.signals - chances @ choice.signals
            gradient -= choice.importance * centred[choice.is_gold].mean(axis=0)
            curvature += choice.importance * (centred.T * chances) @ centred
        step = np.linalg.solve(curvature, gradient)
        weights -= step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-3:
            break
    return weights


def _files(results: Results) -> Row:
    return {f"Acc@{k}": share for k, share in zip(CUTOFFS, accuracy(results), strict=True)}


def _spans(results: Results) -> Row:
    found = [holds_all(ranked[:MOST_SPANS], edited) for edited, ranked in results]
    return {f"Every edited function in the first {MOST_SPANS}": percentage(found)}


def _tests(results: Results) -> Row:
    return {"The first was edited": percentage([ranked[0] in edited for edited, ranked in results])}


def _report(table: dict[str, float], choices: list[Choice], columns: Callable[[Results], Row]) -> None:
    repos = {choice.row["repo"] for choice in choices}
    shipped = np.array(list(table.values()))
    fitted = fit(choices, shipped)
    without = {repo: fit([one for one in choices if one.row["repo"] != repo], fitted) for repo in repos}
    print_table(["Signal", "Shipped", "Fitted"], zip(table, shipped, fitted.round(1), strict=True))
    cases = {
        "shipped": dict.fromkeys(repos, shipped),
        "fitted on all": dict.fromkeys(repos, fitted),
        "fitted without the ticket's repository": without,
    }
    rows = []
    for name in sorted({choice.row["set"] for choice in choices}):
        own = [choice for choice in choices if choice.row["set"] == name]
        for label, weights in cases.items():
            results = [(choice.gold, choice.ranked(weights[choice.row["repo"]])) for choice in own]
            rows.append({"Set": name, "Weights": label} | columns(results))
    print_table(list(rows[0]), [list(row.values()) for row in rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("signals", type=Path)
    rows = [json.loads(line) for line in parser.parse_args().signals.read_bytes().splitlines()]
    sizes = Counter(row["repo"] for row in rows)
    rows = [row | {"tickets_in_repo": sizes[row["repo"]]} for row in rows]

    files = [Choice(row, list(row["candidates"].items()), row["gold"], list(WEIGHTS)) for row in rows]
    _report(WEIGHTS, files, _files)
    spans = [
        Choice(row, row["definitions"], row["edited"], list(SPAN_WEIGHTS)) for row in rows if row["edited"]
    ]
    _report(SPAN_WEIGHTS, spans, _spans)
    tests = [
        Choice(row, list(links.items()), row["edited_tests"], list(TEST_WEIGHTS))
        for row in rows
        for links in row["links"].values()
        if links and row["edited_tests"]
    ]
    _report(TEST_WEIGHTS, tests, _tests)


if __name__ == "__main__":
    main()
