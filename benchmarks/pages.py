"""The time of each web page as memory grows.

    python -m benchmarks.pages REPO [--small N] [--large N] [--runs N]

The memories are the subjects of REPO's commits, numbered apart where it has too few. Every other one also
names a file of REPO. Requests go to the application in this process, and the two sizes take turns. Each first
page has a process of its own, which has compiled its templates. Times are the processor's, with that of Git.
"""

import argparse
import gc
import json
import multiprocessing
import os
import random
import re
import resource
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

from starlette.testclient import TestClient

from benchmarks.common import git, orchestrator, print_table
from orchestrator import Project
from orchestrator.memory.memory_file import id_of
from orchestrator.web import ui_routes

KNOWN = "The admin changelist keeps its ordering in the query string."
CODE = (".py", ".go", ".rs", ".js", ".ts", ".java")
ADDRESSES = {
    "Overview": "",
    "Memories": "/memories",
    "Memories, page 15": "/memories?page=15",
    "Memories, filtered": "/memories?view=unused&kind=finding",
    "Memories, searched": "/memories?q=admin",
    "One memory": f"/memories/{id_of(KNOWN)}",
    "Review": "/review",
    "Rules": "/rules",
    "Demands": "/demands",
    "A package": "/demands/D-1/package",
    "History": "/history",
    "Search": "/search?q=admin",
}


def filled(indexed, texts, paths, size):
    kb, lines = indexed.with_name(f"{size}.git"), indexed.with_name(f"{size}.jsonl")
    now, chance = datetime.now(UTC), random.Random(1)
    records = (
        {
            "text": f"{text} ({n})" + f" See {chance.choice(paths)}." * (n % 2),
            "date": (now - timedelta(minutes=20 * n)).isoformat(),
        }
        for n, text in enumerate(islice(cycle(texts), size))
    )
    lines.write_text("\n".join(map(json.dumps, records)))
    shutil.copytree(indexed, kb)
    orchestrator("memory", "import", lines, "--kb", kb)
    git(kb, "repack", "-adq", "--window=0")
    orchestrator("memory", "search", "admin", "--kb", kb)
    return kb


def indexed_project(kb, source):
    project = Project.init(kb, bare=True)
    project.repos.add("code", source)
    project.index.update()
    project.memories.add(KNOWN)
    project.rules.add("style", "Name things plainly.")
    project.demands.open("D-1", title="The admin changelist crashes when ordering by an expression")
    return kb


def client_of(kb):
    application, path = ui_routes.application(Project.open(kb))
    client = TestClient(application, base_url="http://localhost")
    client.get(path, follow_redirects=False)
    return client


def first_page(kb, other):
    """Call it in a new process. A page of the `other` project compiles the templates."""
    gc.set_threshold(100_000)
    client_of(other).get("/ui").raise_for_status()
    return milliseconds(client_of(kb).get, "/ui")


def first_pages(stores, other):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return [pool.submit(first_page, kb, other).result() for kb in stores]


def milliseconds(request, *args, **options):
    def spent():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = spent()
    request(*args, **options).raise_for_status()
    return (spent() - start) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path)
    for name, default in (("--small", 500), ("--large", 50_000), ("--runs", 5)):
        parser.add_argument(name, type=int, default=default)
    given = parser.parse_args()
    texts = git(given.repo, "log", "--no-merges", "--format=%s", f"-{given.large}").splitlines()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ORCHESTRATOR_CACHE"] = f"{scratch}/cache"
        source, other = Path(scratch, "source.git"), Path(scratch, "other.git")
        git(scratch, "clone", "-q", "--bare", "--shared", given.repo.resolve(), source)
        newest = git(source, "rev-parse", "HEAD")
        git(source, "update-ref", "HEAD", f"HEAD~{given.runs}")
        listed = git(source, "ls-tree", "-r", "--name-only", "HEAD").splitlines()
        paths = [one for one in listed if one.endswith(CODE)]
        indexed = indexed_project(Path(scratch, "indexed.git"), source)
        stores = [filled(indexed, texts, paths, size) for size in (given.small, given.large)]
        Project.init(other, bare=True).memories.add(KNOWN)
        times = {"The first Overview on a machine": [first_pages(stores, other)]}
        times["The first after a start"] = [first_pages(stores, other) for _ in range(given.runs)]
        merges = times["The same, after a merge"] = []
        for behind in reversed(range(given.runs)):
            git(source, "update-ref", "HEAD", f"{newest}~{behind}")
            for kb in stores:
                orchestrator("index", "update", "--kb", kb)
            merges.append(first_pages(stores, other))
        clients = [client_of(kb) for kb in stores]
        # As the command does.
        gc.set_threshold(100_000)
        for name, address in ADDRESSES.items():
            runs = [[milliseconds(c.get, f"/ui{address}") for c in clients] for _ in range(given.runs + 1)]
            times[name] = runs[1:]
        tokens = [re.search(r'"csrf" value="(\w+)"', one.get("/ui/preview").text)[1] for one in clients]
        times["An added memory, and the page after it"] = [
            [
                milliseconds(one.post, "/ui/memories", data={"csrf": csrf, "do": "remember", "text": text})
                for one, csrf in zip(clients, tokens, strict=True)
            ]
            for text in texts[:3]
        ]
    medians = {name: [*map(statistics.median, zip(*runs, strict=True))] for name, runs in times.items()}
    print_table(
        ["Page", f"{given.small:,} memories", f"{given.large:,}", "Ratio"],
        ([name, f"{a:,.0f} ms", f"{b:,.0f} ms", f"{b / a:.1f}"] for name, (a, b) in medians.items()),
    )


if __name__ == "__main__":
    main()
