"""How often are the files that a fix changed among the first that `locate` names for its ticket?

    python -m benchmarks.localisation EVAL CLONES [--work DIR] [--signals FILE] [--only REPO]...

EVAL holds `localisation.jsonl`. CLONES holds each repository's clone, as `owner+name` or `owner+name/repo`.
Each repository is indexed at each ticket's base commit, oldest first, so the index holds only that commit's
tree and ancestors. `--work` keeps those indexes for the next run: empty it when the indexer changes.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.common import git, print_table
from orchestrator import Project
from orchestrator.app.transitions import open_demand
from orchestrator.demands.spec import from_markdown
from orchestrator.memory.revision import Revision
from orchestrator.package.build import build
from orchestrator.search.files import ranking
from orchestrator.store.snapshot import Draft, Snapshot

CUTOFFS = (1, 5, 10, 20, 30, 40)
#: Only gold files that are source code are scored. This does not ask the index, whose mistakes must count.
_SOURCE = (".py", ".js", ".ts", ".tsx", ".rs", ".go", ".java", ".c", ".h", ".cc", ".cpp", ".hpp")
NAME = "code"

Row = dict[str, Any]


def accuracy(results: Sequence[tuple[Sequence[str], Sequence[str]]]) -> list[str]:
    """For pairs of gold and ranked paths, the percentage with every gold file within each cutoff."""
    found = (sum(set(gold) <= set(ranked[:k]) for gold, ranked in results) for k in CUTOFFS)
    return [f"{100 * count / len(results):.1f}" for count in found]


def read_tickets(folder: Path) -> dict[str, list[Row]]:
    by_repo = defaultdict(list)
    for line in (folder / "localisation.jsonl").read_bytes().splitlines():
        ticket = json.loads(line)
        if gold := [path for path in ticket["gold_files"] if path.endswith(_SOURCE)]:
            by_repo[ticket["repo"]].append(ticket | {"gold": gold})
    return by_repo


def indexed(clone: Path, tickets: list[Row], work: Path) -> Iterator[tuple[Row, Draft]]:
    """Each ticket, with the knowledge as of its base commit, in a draft that is never committed."""
    location, journal = work / "kb.git", work / "indexed.json"
    if not location.exists():
        work.mkdir(parents=True, exist_ok=True)
        Project.init(location, bare=True).repos.add(NAME, str(clone))
    project = Project.open(location)
    done = json.loads(journal.read_text()) if journal.exists() else {}
    times = {t["id"]: int(git(clone, "log", "-1", "--format=%ct", t["base_commit"])) for t in tickets}
    for ticket in sorted(tickets, key=lambda ticket: times[ticket["id"]]):
        base = ticket["base_commit"]
        if base not in done:
            project.index.update(commit=base)
            done[base] = project.workspace.read().commit
            journal.write_text(json.dumps(done))
        branch = project.workspace.store.branch
        yield ticket, Draft(branch.objects, done[base], branch.location)


def _rank(ticket: Row, snapshot: Snapshot) -> Row:
    """The two halves of `locate`, so that the signals between them can be kept for fitting."""
    signals = ranking.measure(Revision(snapshot), ticket["text"], [NAME])
    return {key: ticket[key] for key in ("id", "set", "language", "repo", "gold")} | {
        "ranked": [hit.path for hit in ranking.hits(signals, max(CUTOFFS))],
        "candidates": {
            place[1]: {"share": signals.shares[signals.corpus.roles[place]]} | signals.of(place)
            for place in signals.examined
        },
    }


def _package(ticket: Row, draft: Draft) -> Row:
    """What the ticket's default package names."""
    open_demand(draft, "D-1", from_markdown(ticket["text"]), [], "benchmark")
    package = build(Revision(draft), "D-1")
    return {"named": [file.path for file in package.files], "tokens": package.tokens}


def _report(results: list[Row], key: str) -> None:
    groups = defaultdict(list)
    for result in results:
        groups[result[key]].append(result)
    rows = [
        (
            name,
            len(own),
            *accuracy([(result["gold"], result["ranked"]) for result in own]),
            accuracy([(result["gold"], result["named"]) for result in own])[-1],
            round(median(len(result["named"]) for result in own)),
            round(median(result["tokens"] for result in own)),
        )
        for name, own in sorted(groups.items())
    ]
    package = ["In the package", "Its median files", "Its median tokens"]
    print_table([key.title(), "Tickets", *(f"Acc@{k}" for k in CUTOFFS), *package], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("eval", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--work", type=Path, help="keep the indexes in this folder")
    parser.add_argument(
        "--signals", type=Path, default=os.devnull, help="write the input of fit_weights here"
    )
    parser.add_argument("--only", action="append", metavar="REPO", help="owner/name")
    args = parser.parse_args()

    tickets, results = read_tickets(args.eval), []
    with tempfile.TemporaryDirectory() as scratch, args.signals.open("w", buffering=1) as kept:
        os.environ["ORCHESTRATOR_CACHE"] = scratch
        for repo in args.only or sorted(tickets):
            name = repo.replace("/", "+")
            clone = args.clones.resolve() / name
            clone = clone / "repo" if (clone / "repo" / "HEAD").exists() else clone
            print(f"{repo}: {len(tickets[repo])} tickets", file=sys.stderr)
            for ticket, draft in indexed(clone, tickets[repo], (args.work or Path(scratch)) / name):
                results.append(_rank(ticket, draft) | _package(ticket, draft))
                print(json.dumps(results[-1]), file=kept)
    for key in ("set", "language", "repo"):
        _report(results, key)


if __name__ == "__main__":
    main()
