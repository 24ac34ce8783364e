"""How long a recall takes over HTTP under concurrent clients, against the health route."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx2

from benchmarks.common import ROOT, print_table
from orchestrator import Project
from orchestrator.server.auth.token_file import TokenFile

CLIENTS = 8
MEMORIES = 5000


class Request(NamedTuple):
    method: str
    path: str
    body: dict[str, object] | None = None


def prepare(folder: Path, repo: Path, lines: Sequence[str]) -> Project:
    project = Project.init(folder / "knowledge.git", project="django", bare=True)
    project.repos.add("django", str(repo.resolve()))
    project.index.update()
    project.memories.import_lines("\n".join(lines))
    return project


@contextmanager
def serving(location: str) -> Iterator[str]:
    """The address of `orchestrator serve --http`, in its own process."""
    options = ["--http", "--port", "0", "--rate", "1000000", "--json", "--kb", location]
    command = [sys.executable, "-m", "orchestrator", "serve", *options]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, cwd=ROOT) as process,
    ):
        try:
            yield json.loads("".join(process.stdout.readline() for _ in range(3)))["url"]
        finally:
            process.terminate()


def latencies(clients: Sequence[httpx2.Client], requests: Sequence[Request]) -> list[float]:
    """In milliseconds. Each client sends its next request as soon as it has an answer."""

    def send_share(number: int) -> list[float]:
        times = []
        for request in requests[number :: len(clients)]:
            start = time.perf_counter()
            response = clients[number].request(request.method, request.path, json=request.body)
            response.raise_for_status().json()
            times.append((time.perf_counter() - start) * 1000)
        return times

    with ThreadPoolExecutor(len(clients)) as pool:
        return [one for share in pool.map(send_share, range(len(clients))) for one in share]


def measure(url: str, token: str, questions: Sequence[str], rounds: int) -> dict[str, list[float]]:
    """The routes take turns, so that a noisy moment hits both. No question is asked twice."""
    headers = {"Authorization": f"Bearer {token}"}
    clients = [
        httpx2.Client(base_url=url, headers=headers, trust_env=False, timeout=120) for _ in range(CLIENTS)
    ]
    times: dict[str, list[float]] = {"health": [], "recall": []}
    # The first round opens the connections and builds the caches, and is not counted.
    for number in range(rounds + 1):
        recalls = [Request("POST", "/v1/recall", {"text": text}) for text in questions[number :: rounds + 1]]
        for route, requests in (("health", [Request("GET", "/health")] * len(recalls)), ("recall", recalls)):
            measured = latencies(clients, requests)
            times[route] += measured if number else []
    for client in clients:
        client.close()
    return times


def p95(times: Sequence[float]) -> float:
    return statistics.quantiles(times, n=20)[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path, help="a clone of Django")
    parser.add_argument("data", type=Path, help="the folder django-commits, with its two JSON Lines files")
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    lines = (options.data / "memories.jsonl").read_text(encoding="utf-8").splitlines()
    asked = (options.data / "queries.jsonl").read_text(encoding="utf-8").splitlines() + lines[MEMORIES:]
    questions = list(dict.fromkeys(json.loads(line)["text"] for line in asked))

    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["ORCHESTRATOR_CACHE"] = str(folder / "cache")
        os.environ["ORCHESTRATOR_TOKENS"] = str(folder / "tokens.json")
        project = prepare(folder, options.repo, lines[:MEMORIES])
        token = TokenFile().create(project, "benchmark", "reader").secret
        for kind, location in (("Bare repository", project.location), ("URL", f"file://{project.location}")):
            with serving(location) as url:
                times = measure(url, token, questions, options.rounds)
            for route, taken in times.items():
                ratio = p95(taken) / p95(times["health"])
                rows.append(
                    (
                        kind,
                        route,
                        len(taken),
                        f"{statistics.median(taken):.1f}",
                        f"{p95(taken):.1f}",
                        f"{ratio:.1f}",
                    )
                )
    print(f"{MEMORIES:,} memories, {CLIENTS} clients, {os.cpu_count()} cores.\n")
    print_table(("Knowledge", "Route", "Requests", "Median ms", "p95 ms", "p95 over health's"), rows)


if __name__ == "__main__":
    main()
