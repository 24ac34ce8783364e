"""The time and disk space of a new sandbox for one host, and the time to refresh one, beside F.

python -m benchmarks.provision EVAL_FOLDER CLONE [--others CLONE...] [--runs N]
"""

import argparse
import json
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path
from uuid import uuid4

from benchmarks.common import floor, git, medians, orchestrator, print_table
from benchmarks.package import read_lines, typical_ticket
from orchestrator import Project


def knowledge(path, evaluation, clone, others):
    """As this program leaves it. The demand is about the first repository alone."""
    project = Project.init(path, bare=True)
    for number, source in enumerate((clone, *others)):
        project.repos.add(f"code{number}", source.resolve())
    project.index.update()
    project.demands.open("D-1", spec=typical_ticket(evaluation), repos=["code0"])
    rows = read_lines(evaluation / "django-commits/memories.jsonl")
    project.memories.import_lines("\n".join(json.dumps({"text": row["text"]}) for row in rows))
    return path


def provision(location, folder, *, cold):
    """The `output` is the sandbox's size: on the disk, and as the sum of its files' lengths."""
    root, cache = folder / "sandbox", folder / "cache"
    for old in (root, cache) if cold else (root,):
        shutil.rmtree(old, ignore_errors=True)
    done = orchestrator(
        "sandbox", "provision", "D-1", root, "--host", "claude", "--kb", location, cache=cache
    )
    entries = [(path.is_file(), path.stat()) for path in root.rglob("*")]
    blocks = sum(status.st_blocks * 512 for _, status in entries)
    lengths = sum(status.st_size for is_file, status in entries if is_file)
    return done._replace(output=f"{blocks / 2**20:.0f} / {lengths / 2**20:.0f}")


def again(location, checkout, cache, *, has_moved):
    """In a checkout of the code, where the file hook also needs its table."""
    if has_moved:
        orchestrator("memory", "add", f"Run {uuid4().hex} went well.", "--kb", location, cache=cache)
    options = ("--host", "claude", "--kb", location)
    return orchestrator("sandbox", "provision", "D-1", checkout, *options, cache=cache)._replace(output="")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("evaluation", type=Path)
    parser.add_argument("clone", type=Path, help="such as Django's")
    parser.add_argument("--others", type=Path, nargs="+", default=[], help="more repositories to register")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ |= {"ORCHESTRATOR_CACHE": str(scratch / "cache"), "XDG_STATE_HOME": str(scratch / "state")}
        local = knowledge(scratch / "kb.git", options.evaluation, options.clone, options.others)
        hosted = shutil.copytree(local, scratch / "hosted.git")
        git(hosted, "repack", "-adfq")
        cases = {"F": partial(floor, options.clone)}
        for label, location in (("Bare repository", local), ("URL", hosted.as_uri())):
            cases[f"{label}, empty cache"] = partial(provision, location, scratch / label, cold=True)
            cases[f"{label}, warm"] = partial(provision, location, scratch / label, cold=False)
        moving, checkout = shutil.copytree(hosted, scratch / "moving.git"), scratch / "checkout"
        git(scratch, "clone", "--quiet", options.clone.resolve(), checkout)
        refresh = partial(again, moving, checkout, scratch / "cache")
        refresh(has_moved=False)
        cases["Again in a checkout, after a new memory"] = partial(refresh, has_moved=True)
        cases["The same, with nothing new"] = partial(refresh, has_moved=False)
        results = medians(cases, options.runs)
    print_table(
        ["Case", "Seconds", "In F", "CPU seconds", "MB on disk / in files"],
        [
            (
                label,
                f"{run.seconds:.2f}",
                f"{run.seconds / results['F'].seconds:.2f}",
                f"{run.cpu_seconds:.2f}",
                run.output,
            )
            for label, run in results.items()
        ],
    )


if __name__ == "__main__":
    main()
