"""The build tools that the map knows. Adding one is a function and a row of `_TOOLS`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from orchestrator.index.map.build_file import Manifest
from orchestrator.index.map.tools import dotnet, dynamic, jvm, native, node, pub, python, runners
from orchestrator.index.map.tree import Tree, folder_of, is_aside, name_of

_MAX_MANIFESTS = 60


class _Tool(NamedTuple):
    read: Callable[[Tree, str], Manifest]
    #: The first of these in a folder is its manifest. `*` stands for any start of a name.
    names: tuple[str, ...]
    #: Other files of the folder that `read` needs, written in the same way.
    companions: tuple[str, ...] = ()


# Task runners come first: a project that has one wants it used.
_TOOLS = (
    _Tool(runners.make, runners.MAKEFILES),
    _Tool(runners.just, ("justfile", "Justfile", ".justfile")),
    _Tool(runners.taskfile, ("Taskfile.yml", "Taskfile.yaml")),
    _Tool(
        python.project,
        ("pyproject.toml", "setup.cfg", "setup.py", "Pipfile", "pytest.ini", *python.REQUIREMENTS),
        python.COMPANIONS,
    ),
    _Tool(python.tox, ("tox.ini", "tox.toml")),
    _Tool(python.nox, ("noxfile.py",)),
    _Tool(node.package, ("package.json",), node.COMPANIONS),
    _Tool(node.deno, ("deno.json",)),
    _Tool(pub.pubspec, ("pubspec.yaml",), pub.COMPANIONS),
    _Tool(native.go, ("go.mod", "go.work"), native.GO_COMPANIONS),
    _Tool(native.cargo, ("Cargo.toml",), native.RUST_COMPANIONS),
    _Tool(native.cmake, ("CMakeLists.txt",)),
    _Tool(native.meson, ("meson.build",)),
    _Tool(native.swift, ("Package.swift",)),
    _Tool(native.terraform, ("main.tf",), native.TERRAFORM_COMPANIONS),
    _Tool(jvm.maven, ("pom.xml",)),
    _Tool(jvm.gradle, jvm.GRADLE_BUILDS + jvm.GRADLE_SETTINGS, jvm.GRADLE_SETTINGS),
    _Tool(jvm.sbt, ("build.sbt",)),
    _Tool(dotnet.solution_or_project, ("*.sln", "*.slnx", "*.csproj", "*.fsproj")),
    _Tool(dynamic.bundler, ("Gemfile",), dynamic.RUBY_COMPANIONS),
    _Tool(dynamic.composer, ("composer.json",)),
    _Tool(dynamic.mix, ("mix.exs",)),
    _Tool(native.bazel, ("MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel")),
    _Tool(runners.pre_commit, (".pre-commit-config.yaml",)),
)
_NAMES = frozenset(name for tool in _TOOLS for name in tool.names)
_SUFFIXES = tuple(name[1:] for name in _NAMES if name.startswith("*"))


class Manifests:
    """The build files of a tree. Only the shallowest of the product's own are read."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        found = [pair for folder in tree.folders for pair in self._in_folder(folder)]
        #: Every folder that holds one.
        self.folders = sorted({folder_of(path) for path, _ in found})
        own = (
            pair for pair in found if not (is_aside(folder := folder_of(pair[0])) or tree.is_platform(folder))
        )
        self._chosen = sorted(own, key=lambda pair: pair[0].count("/"))[:_MAX_MANIFESTS]

    def _in_folder(self, folder: str) -> Iterator[tuple[str, _Tool]]:
        files = self._tree.names(folder)
        for tool in _TOOLS if any(name in _NAMES or name.endswith(_SUFFIXES) for name in files) else ():
            matches = (path for wanted in tool.names for path in self._tree.matching(folder, wanted))
            if (path := next(matches, "")) and files[name_of(path)] != "vendored":
                yield path, tool

    def paths(self) -> list[str]:
        """The files to load first."""
        companions = [
            companion
            for path, tool in self._chosen
            for name in tool.companions
            for companion in self._tree.matching(folder_of(path), name)
        ]
        return [path for path, _ in self._chosen] + companions

    def included_paths(self) -> list[str]:
        """The files that the manifests include, to load second."""
        makefiles = (path for path, tool in self._chosen if tool.read is runners.make)
        included = [one for path in makefiles for one in runners.make_includes(self._tree, path)][:20]
        projects = (path for path, tool in self._chosen if tool.read is dotnet.solution_or_project)
        return included + [self._tree.nearest(folder_of(path), dotnet.SHARED) for path in projects]

    def read(self) -> list[Manifest]:
        """Shallowest first."""
        return [tool.read(self._tree, path) for path, tool in self._chosen]
