"""What a line of shell is for."""

import posixpath
import re

from orchestrator.index.map.build_file import Purpose, purpose_of
from orchestrator.index.map.tree import Tree, name_of

_WRAPPERS = re.compile(
    r"""^(?: \w+=\S*\ +
      | (?:uv|poetry|pdm|pipenv)\ run (?:\ +--(?:group|extra|with|python)\ \S+ | \ +-\S+)* \ +
      | (?:bundle\ exec|pnpm\ exec|npx|uvx|xvfb-run|time|coverage\ run\ -m|python3?\ -m)\ +
      | (?:python3?|bash|sh|node|php)\ +
    )*""",
    re.VERBOSE,
)
#: Options that only keep CI quiet and strict.
_NOISE = re.compile(
    r"^\./| run(?= |$)| --(?:frozen\S*|locked|immutable|verbose|quiet|no-[\w-]+)| -(?:[Bqv]|ntp|ff)\b"
)
_INSTALL = re.compile(
    r"""(?:uv\ )?pip3?\ install\b.*\ (?:-r|-e|--group|['"]?\.\[|\.$)
      | (?:uv\ sync|(?:poetry|pdm|composer)\ install|terraform\ init)\b
      | (?:npm\ ci|(?:npm|pnpm|yarn|bun|bundle)\ install) (?:\ --(?!global)\S+)* $""",
    re.VERBOSE,
)
_TESTERS = re.compile("pytest|unittest|jest|vitest|mocha|rspec|phpunit|pest|ctest|busted|bats|tox|nox")
_LINTERS = re.compile(
    "flake8|ruff|mypy|pyright|pylint|isort|black|pre-commit|eslint|tsc|biome|prettier|golangci-lint"
    "|staticcheck|rubocop|phpstan|psalm|phpcs|php-cs-fixer|swiftlint|shellcheck|luacheck|tflint"
)
_RUNNERS = re.compile(
    "make|just|task|npm|pnpm|yarn|bun|deno|cargo|go|mvnw?|gradlew?|sbt|dotnet|mix|composer|rake|rails"
    "|swift|bazel|meson|hatch|tox|nox|terraform|tofu|dart|flutter|zig|cabal|stack|dune|lein|rebar3"
)
_GOALS: dict[str, Purpose] = {"verify": "Test", "nextest": "Test", "validate": "Lint", "package": "Build"}
_FETCHING = frozenset(("install", "update", "add", "dlx", "get"))


def essence(line: str) -> str:
    """`line` without wrappers such as `uv run` and without verbosity options, for comparing commands."""
    return _NOISE.sub("", _WRAPPERS.sub("", line))


def purpose_of_line(tree: Tree, folder: str, line: str) -> Purpose | None:
    """None unless the line runs a known tool, or a script of the repository whose name tells."""
    bare = _WRAPPERS.sub("", line)
    if not bare or re.search(r" --(?:version|help|target)\b| -C ", bare):
        return None
    if _INSTALL.match(bare):
        return "Install"
    program, *arguments = bare.split()
    name = name_of(program)
    if _FETCHING.intersection(arguments):
        return None
    if _RUNNERS.fullmatch(name) and (purpose := _purpose_of_tasks(name, arguments)):
        return purpose
    if _TESTERS.fullmatch(name):
        return "Test"
    if _LINTERS.fullmatch(name):
        return "Lint"
    if tree.has(posixpath.normpath(folder + program)):
        task = arguments[0] if name == "manage.py" and arguments else name.partition(".")[0]
        task = re.sub(r"^run[-_]?(?=.)", "", task)
        return purpose_of(task) if task.isalpha() else None
    return None


def _purpose_of_tasks(runner: str, arguments: list[str]) -> Purpose | None:
    for word in arguments:
        if word == "check" and runner.startswith(("gradle", "make")):
            return "Test"
        if word != "run" and (purpose := _GOALS.get(word) or purpose_of(word)):
            return purpose
    return None
