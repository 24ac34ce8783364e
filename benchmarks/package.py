"""The time of `orchestrator package` as a whole process, beside F.

python -m benchmarks.package EVAL_FOLDER DJANGO_CLONE [--runs N]

Each warm run has a ticket that the cache has not seen, and those range from short to long.
"""

import argparse
import json
import os
import shutil
import tempfile
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path

from benchmarks.common import floor, git, medians, orchestrator, print_table
from orchestrator import Project
from orchestrator.package.manifest import render_manifest
from orchestrator.text.tokens import estimate

SIZES = (5_000, 50_000)


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def spread_tickets(evaluation, many):
    """Django tickets at even steps of length, so that the middle one has the median length."""
    rows = read_lines(evaluation / "localisation.jsonl")
    tickets = sorted((row["text"] for row in rows if "django" in row["repo"]), key=len)
    return [tickets[len(tickets) * (2 * step + 1) // (2 * many)] for step in range(many)]


def typical_ticket(evaluation):
    """The Django ticket of median length."""
    return spread_tickets(evaluation, 1)[0]


def knowledge_bases(scratch, evaluation, django, tickets=()):
    """One bare repository for each size, packed as a Git host keeps it. `tickets` are T-0, T-1 and so on."""
    project = Project.init(scratch / "kb.git", bare=True)
    project.repos.add("django", django)
    project.index.update()
    project.demands.open("D-1", spec=typical_ticket(evaluation))
    for number, ticket in enumerate(tickets):
        project.demands.open(f"T-{number}", spec=ticket)
    texts = [row["text"] for row in read_lines(evaluation / "django-commits/memories.jsonl")]
    numbered = (json.dumps({"text": f"{text} ({number})"}) for number, text in enumerate(cycle(texts)))
    for before, size in zip((0, *SIZES), SIZES, strict=False):
        project.memories.import_lines("\n".join(islice(numbered, size - before)))
        git(project.location, "repack", "-adq", "--window=0")
        yield size, shutil.copytree(project.location, scratch / f"kb-{size}.git")


def packages(location, cache, *, cold):
    """A case that takes the next ticket each time it is run."""
    numbers = count()

    def case():
        if cold:
            shutil.rmtree(cache, ignore_errors=True)
        # A warm case follows a cold one, which had another ticket.
        demand = "D-1" if cold else f"T-{next(numbers)}"
        return orchestrator("package", demand, "--kb", location, cache=cache)

    return case


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("evaluation", type=Path)
    parser.add_argument("django", type=Path)
    parser.add_argument("--runs", type=int, default=9)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["ORCHESTRATOR_CACHE"] = str(scratch / "cache")
        tickets = spread_tickets(options.evaluation, options.runs)
        bases = dict(knowledge_bases(scratch, options.evaluation, options.django, tickets))
        small, large = (bases[size] for size in SIZES)
        manifest = render_manifest(Project.open(large).workspace.revision(), "D-1")
        cases = {
            "F": partial(floor, options.django),
            "5,000 memories, empty cache": packages(small, scratch / "small", cold=True),
            "5,000 memories, warm": packages(small, scratch / "small", cold=False),
            "5,000 memories, empty cache, by URL": packages(f"file://{small}", scratch / "url", cold=True),
            "5,000 memories, warm, by URL": packages(f"file://{small}", scratch / "url", cold=False),
            "impact, warm": partial(
                orchestrator, "impact", "django/db/models/query.py", "--kb", small, cache=scratch / "small"
            ),
            "memory search, warm": partial(
                orchestrator, "memory", "search", "admin ordering", "--kb", small, cache=scratch / "small"
            ),
            "status, warm": partial(orchestrator, "status", "--kb", small, cache=scratch / "small"),
            "50,000 memories, empty cache": packages(large, scratch / "large", cold=True),
            "50,000 memories, warm": packages(large, scratch / "large", cold=False),
        }
        results = medians(cases, options.runs)
    print_table(
        ["Case", "Seconds", "In F"],
        [
            (label, f"{run.seconds:.2f}", f"{run.seconds / results['F'].seconds:.2f}")
            for label, run in results.items()
        ],
    )
    print(f"The manifest at 50,000 memories: {estimate(manifest)} tokens.")


if __name__ == "__main__":
    main()
