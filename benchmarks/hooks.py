"""The time of the file hook as a whole process, and what hooks add to provisioning, beside F.

python -m benchmarks.hooks EVAL_FOLDER DJANGO_CLONE [--runs N]
"""

import argparse
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from uuid import uuid4

from benchmarks.common import floor, git, medians, orchestrator, print_table, run
from benchmarks.package import knowledge_bases
from orchestrator import Project

SCOPED_RULES = 20
FILE = "django/contrib/admin/options.py"


def file_hook(sandbox, session=None):
    """Without a session, the first read of a new one."""
    payload = {"session_id": session or uuid4().hex, "tool_input": {"file_path": FILE}}
    with tempfile.TemporaryFile() as stdin:
        stdin.write(json.dumps(payload).encode())
        stdin.seek(0)
        command = [Path(sys.executable).with_name("orchestrator"), "sandbox", "hook", "file"]
        return run([*command, "--host", "claude"], cwd=sandbox, stdin=stdin)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("evaluation", type=Path)
    parser.add_argument("django", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["ORCHESTRATOR_CACHE"] = str(scratch / "cache")
        _, location = next(knowledge_bases(scratch, options.evaluation, options.django))
        sandbox = scratch / "django"
        git(scratch, "clone", "--quiet", options.django.resolve(), sandbox)
        rules = Project.open(location).rules
        for part in sorted((sandbox / "django/contrib").iterdir())[:SCOPED_RULES]:
            rules.add(
                f"about-{part.stem.strip('_')}", "Keep it small.", paths=[f"django/contrib/{part.name}"]
            )
        provision = partial(orchestrator, "sandbox", "provision", "D-1", "--kb", location, "--host", "claude")
        provision(sandbox)
        cases = {
            "F": partial(floor, options.django),
            "Provisioning again, with --no-hooks": partial(provision, sandbox, "--no-hooks"),
            "Provisioning again": partial(provision, sandbox),
            "The file hook, with notes to show": partial(file_hook, sandbox),
            "The file hook, for a file already read": partial(file_hook, sandbox, "same"),
        }
        results = medians(cases, options.runs)
    assert FILE in results["The file hook, with notes to show"].output
    unit = results["F"]
    print_table(
        ["5,000 memories", "Seconds", "In F", "CPU, in F's"],
        (
            [
                label,
                f"{r.seconds:.3f}",
                f"{r.seconds / unit.seconds:.3f}",
                f"{r.cpu_seconds / unit.cpu_seconds:.3f}",
            ]
            for label, r in results.items()
        ),
    )


if __name__ == "__main__":
    main()
