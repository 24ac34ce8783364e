"""Find a tree's test runners. Adding a tool is a function and a row of `_TOOLS`."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from orchestrator.index.map.tools import jvm
from orchestrator.index.map.tree import Tree, folder_of
from orchestrator.index.one_test import managed_runners, native_runners, node_runners, python_runners
from orchestrator.index.one_test.runner_table import Runner

#: The most projects that are read for each tool, shallowest first. The tests of the rest get no command.
_MOST_PROJECTS = 300


class _Tool(NamedTuple):
    read: Callable[[Tree, str], Iterable[Runner]]
    #: The first of these in a folder is its manifest. `*` stands for any start of a name.
    names: tuple[str, ...]
    #: The file endings of its tests, with spaces between.
    endings: str
    companions: tuple[str, ...] = ()


_TOOLS = (
    _Tool(python_runners.project, python_runners.MANIFESTS, ".py", python_runners.COMPANIONS),
    _Tool(node_runners.deno, ("deno.json",), node_runners.ENDINGS),
    _Tool(node_runners.package, ("package.json",), node_runners.ENDINGS),
    _Tool(native_runners.go, ("go.mod",), ".go"),
    _Tool(native_runners.cargo, ("Cargo.toml",), ".rs"),
    _Tool(native_runners.cmake, ("CMakeLists.txt",), native_runners.C_ENDINGS),
    _Tool(native_runners.swift, ("Package.swift",), ".swift"),
    _Tool(managed_runners.maven, ("pom.xml",), managed_runners.JVM_ENDINGS),
    _Tool(managed_runners.gradle, jvm.GRADLE_BUILDS, managed_runners.JVM_ENDINGS),
    _Tool(managed_runners.sbt, ("build.sbt",), managed_runners.JVM_ENDINGS),
    _Tool(managed_runners.dotnet, ("*.csproj",), ".cs"),
    _Tool(managed_runners.bundler, ("Gemfile",), ".rb", ("Rakefile",)),
    _Tool(managed_runners.composer, ("composer.json",), ".php"),
    _Tool(managed_runners.mix, ("mix.exs",), ".exs"),
    _Tool(managed_runners.pubspec, ("pubspec.yaml",), ".dart"),
)


def runners_in(tree: Tree) -> Iterator[Runner]:
    tested = _tested_folders(tree)
    projects = {}
    for tool in _TOOLS:
        folders = {folder for ending in tool.endings.split() for folder in tested.get(ending, ())}
        found = (
            next((path for name in tool.names for path in tree.matching(folder, name)), "")
            for folder in sorted(folders, key=lambda folder: (folder.count("/"), folder))
        )
        projects[tool] = list(filter(None, found))
    tree.load(
        wanted
        for tool, paths in projects.items()
        for path in paths[:_MOST_PROJECTS]
        for wanted in (path, *(folder_of(path) + name for name in tool.companions))
    )
    for tool, paths in projects.items():
        for path in paths[:_MOST_PROJECTS]:
            yield from tool.read(tree, path)
        yield from (Runner(folder_of(path), tool.endings) for path in paths[_MOST_PROJECTS:])
    if ".py" in tested:
        yield from python_runners.by_import()


def _tested_folders(tree: Tree) -> dict[str, set[str]]:
    """For each ending, the folders that have such a test in or below them."""
    found: dict[str, set[str]] = {}
    for folder, files in tree.folders.items():
        tests = (name for name, role in files.items() if role == "test" or name.endswith(".rs"))
        for ending in {name[name.rfind(".") :] for name in tests}:
            known, place = found.setdefault(ending, set()), folder
            while place not in known:
                known.add(place)
                place = folder_of(place)
    return found
