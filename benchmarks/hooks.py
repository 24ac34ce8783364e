"""The time of each hook as a whole process, beside F, and how often a later prompt brings something.

python -m benchmarks.hooks EVAL_FOLDER DJANGO_CLONE [--runs N]
"""

import argparse
import fcntl
import json
import os
import random
import re
import sys
import tempfile
from functools import partial
from pathlib import Path
from uuid import uuid4

from benchmarks.common import floor, git, medians, orchestrator, print_table, run
from benchmarks.package import knowledge_bases, read_lines, typical_ticket
from orchestrator import Project
from orchestrator.search import prompts
from orchestrator.text.prose_terms import prose_terms

SCOPED_RULES = 20
FILE = "django/contrib/admin/options.py"
NO_DJANGO = "ModuleNotFoundError: No module named 'django'"
REMEDY = "In django, use `python -m pytest` instead of `pytest`, which fails with: No module named django."
SENTENCES = 500
FOLLOW_UP = "That looks right, but please keep the old wording of the message."
NEW_TOPIC = "Also make HttpResponse.delete_cookie() keep the SameSite and Secure cookie flags."


def hook(event, folder, session, *options, env=None, **payload):
    """What Claude Code runs. The `output` is the text that its agent gets."""
    with tempfile.TemporaryFile() as stdin:
        stdin.write(json.dumps({"session_id": session, "cwd": str(folder), **payload}).encode())
        stdin.seek(0)
        command = [Path(sys.executable).with_name("orchestrator"), "sandbox", "hook", event]
        done = run([*command, "--host", "claude", *options], env, cwd=folder, stdin=stdin)
    reply = json.loads(done.output or "{}")
    return done._replace(
        output=reply.get("hookSpecificOutput", {}).get("additionalContext") or reply.get("reason", "")
    )


def wait_for_refresh(home):
    for path in Path(home).glob(".local/state/orchestrator/checkouts/*/hooks/refresh"):
        with path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)


def in_new_session(checkout, *steps):
    """The last of these hooks, each an event and its payload, after a session's start."""
    session = uuid4().hex
    for event, payload in (("start", {"source": "startup"}), *steps):
        done = hook(event, checkout, session, "--user", **payload)
        wait_for_refresh(Path.home())
    return done


def later_prompts(evaluation):
    """Sentences of tickets stand in for later prompts. Django's share their subjects with the memories."""
    tickets, memories = (
        read_lines(evaluation / name) for name in ("localisation.jsonl", "django-commits/memories.jsonl")
    )

    def sentences(is_django):
        texts = (row["text"].partition("\n")[2] for row in tickets if ("django" in row["repo"]) == is_django)
        pieces = (piece for text in texts for piece in re.split(r"(?<=[.?!])\s+|\n", text))
        return random.Random(1).sample(
            [one for one in pieces if re.fullmatch(r"[A-Z].{15,200}[.?!]", one)], SENTENCES
        )

    for count in (50, 500, 5000):
        stored = random.Random(1).sample(memories, count)
        table = prompts.table({one["source"]: prose_terms(one["text"]) for one in stored}, "django")
        found = (
            sum(
                bool(prompts.clearly_relevant(table.get, prompts.task_in(text), ()))
                for text in sentences(is_django)
            )
            for is_django in (False, True)
        )
        yield count, *(f"{number / SENTENCES:.0%}" for number in found)


def file_hook(sandbox, session=None):
    """Without a session, the first read of a new one."""
    return hook("file", sandbox, session or uuid4().hex, tool_input={"file_path": FILE})


def shell_hook(folder, line, *options, error=None):
    """After a command that succeeds, or else fails with `error`."""
    result = {"error": f"Exit code 1\n{error}"} if error else {"tool_response": {"stdout": "Done"}}
    event = "failure" if error else "file"
    return hook(
        event, folder, uuid4().hex, *options, tool_name="Bash", tool_input={"command": line}, **result
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("evaluation", type=Path)
    parser.add_argument("django", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ.update(ORCHESTRATOR_CACHE=str(scratch / "cache"), HOME=folder, XDG_STATE_HOME="")
        _, location = next(knowledge_bases(scratch, options.evaluation, options.django))
        sandbox = scratch / "django"
        git(scratch, "clone", "--quiet", options.django.resolve(), sandbox)
        rules = Project.open(location).rules
        for part in sorted((sandbox / "django/contrib").iterdir())[:SCOPED_RULES]:
            rules.add(
                f"about-{part.stem.strip('_')}", "Keep it small.", paths=[f"django/contrib/{part.name}"]
            )
        Project.open(location).memories.add(REMEDY)
        orchestrator("sandbox", "provision", "D-1", sandbox, "--kb", location, "--host", "claude")
        checkout = scratch / "joined"
        git(scratch, "clone", "--quiet", options.django.resolve(), checkout)
        orchestrator("start", checkout, "--kb", f"file://{location}")
        joined, first = (
            partial(in_new_session, checkout),
            ("prompt", {"prompt": typical_ticket(options.evaluation)}),
        )
        joined()
        cases = {
            "F": partial(floor, options.django),
            "The file hook, with notes to show": partial(file_hook, sandbox),
            "The file hook, for a file already read": partial(file_hook, sandbox, "same"),
            "After a shell command that succeeds": partial(shell_hook, sandbox, "make docs"),
            "The same hook, with no command": partial(hook, "file", sandbox, "same"),
            "After a command that fails, with a remedy": partial(
                shell_hook, sandbox, "pytest", error=NO_DJANGO
            ),
            "Joined: after a shell command that succeeds": partial(
                shell_hook, checkout, "make docs", "--user"
            ),
            "Joined: the start": joined,
            "Joined: the first prompt": partial(joined, first),
            "Joined: a later prompt that brings nothing": partial(
                joined, first, ("prompt", {"prompt": FOLLOW_UP})
            ),
            "Joined: a later prompt that brings a memory": partial(
                joined, first, ("prompt", {"prompt": NEW_TOPIC})
            ),
            "Joined: the file hook": partial(joined, ("file", {"tool_input": {"file_path": FILE}})),
            "Joined: the stop, with no change": partial(joined, ("stop", {})),
        }
        results = medians(cases, options.runs)
    assert FILE in results["The file hook, with notes to show"].output
    assert REMEDY in results["After a command that fails, with a remedy"].output
    assert FILE in results["Joined: the file hook"].output
    assert "## Likely files" in results["Joined: the first prompt"].output
    assert not results["Joined: a later prompt that brings nothing"].output
    assert "SameSite" in results["Joined: a later prompt that brings a memory"].output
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
    print_table(
        ["Memories", "Sentences about other projects", "About Django"], later_prompts(options.evaluation)
    )


if __name__ == "__main__":
    main()
