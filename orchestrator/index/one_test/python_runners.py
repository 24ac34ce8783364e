"""Python: pytest, Django's runner and unittest."""

import shlex
from collections.abc import Iterator

from orchestrator.index.map.tools import python
from orchestrator.index.map.tree import Tree, folder_of
from orchestrator.index.one_test.runner_table import Runner, typed_in

MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "Pipfile", "pytest.ini", "tox.ini", "manage.py")
#: What `project` reads besides. A script of this name may start Django's runner.
COMPANIONS = (*MANIFESTS, *python.COMPANIONS, "runtests.py", "tests/runtests.py")


def project(tree: Tree, path: str) -> Iterator[Runner]:
    folder = folder_of(path)
    if script := tree.first(folder, "tests/runtests.py", "runtests.py"):
        text, place = tree.text(script), folder_of(script)
        if "get_runner" in text and "test_labels" in text:
            line = f"python {shlex.quote(script.removeprefix(folder))} <module>"
            yield Runner(place, ".py", typed_in(folder, line), place)
    lines = [command.line for command in python.project(tree, path).commands if command.purpose == "Test"]
    for line in lines:
        if line.endswith("pytest"):
            yield Runner(folder, ".py", typed_in(folder, f"{line} <path>"), folder)
        elif line.endswith("manage.py test"):
            yield Runner(folder, ".py", typed_in(folder, f"{line} <module>"), folder)


def by_import() -> Iterator[Runner]:
    """Where no build file names a runner, a test's own imports do."""
    yield Runner("", ".py", "pytest <path>", framework="!pytest")
    yield Runner("", ".py", "python -m unittest <path>", framework="!unittest")
