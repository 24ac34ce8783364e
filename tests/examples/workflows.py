"""The examples' scripts, run as a CI system would run them."""

import os
import re
import subprocess
from pathlib import Path

import yaml

from tests.helpers import ROOT

EXAMPLES = ROOT / "examples"
ACTION = EXAMPLES / "github" / "action"


def load(path):
    return yaml.safe_load(path.read_text())


def shell(script, variables, cwd, program="bash"):
    settings = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run([program, "-ec", script], env=settings, cwd=cwd, capture_output=True, text=True)


def run_workflow(name, context, variables, *, install=True):
    """The scripts of the action, with the inputs that the workflow gives it."""

    def evaluate(value):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: str(context[found[1]]), value)

    action = load(ACTION / "action.yml")
    [job] = load(EXAMPLES / "github" / name)["jobs"].values()
    [given] = [step["with"] for step in job["steps"] if step.get("uses", "").startswith("YOUR-ORG")]
    Path("temp").mkdir(exist_ok=True)
    context = {"github.server_url": "", "github.token": ""} | context
    context |= {
        "runner.temp": "temp",
        "github.actor": "runner",
        "steps.python.outputs.python-path": "python3",
    }
    context |= {f"inputs.{k}": evaluate(given.get(k, v.get("default"))) for k, v in action["inputs"].items()}
    for step in action["runs"]["steps"][1 if install else 2 :]:
        settings = (
            variables | {"GITHUB_ACTION_PATH": ACTION} | {k: evaluate(v) for k, v in step["env"].items()}
        )
        done = shell(step["run"], settings, evaluate(step["working-directory"]))
    return done
