"""JavaScript and TypeScript: the runner that a package's test scripts call, with its options."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from orchestrator.index.map.data import from_json
from orchestrator.index.map.tools.node import manager_of
from orchestrator.index.map.tree import Tree, folder_of
from orchestrator.index.one_test.runner_table import Runner, typed_in

ENDINGS = ".js .jsx .mjs .cjs .ts .tsx .mts .cts"

#: Each runner's command for a single run, and its `Runner.framework`. One marked `!` is used only for the
#: files that import it.
_PROGRAMS = {
    "jest": ("jest", "jest"),
    "vitest": ("vitest run", "vitest"),
    "mocha": ("mocha", "mocha"),
    "jasmine": ("jasmine", "jasmine"),
    "ava": ("ava", "!ava"),
    "tap": ("tap", "!tap"),
    "playwright": ("playwright test", "!playwright"),
}
_EXECUTE = {"npm": "npx", "pnpm": "pnpm exec", "yarn": "yarn", "bun": "bunx"}
_WRAPPERS = frozenset(("cross-env", "npx", "pnpm", "yarn", "exec", "nyc", "c8"))
#: Options without which a test would not load. Others only shape the report.
_LOADING = frozenset(("--config", "--require", "-r", "--import", "--loader", "--ui", "--env", "--file"))
_LOADING_FLAGS = re.compile(r"--experimental-(?!test-coverage)[\w-]+|--exit|--runInBand|--globals")
_ASSIGNMENT = re.compile(r"[A-Z_][A-Z\d_]*=[\w./:=,-]*")


def package(tree: Tree, path: str) -> Iterator[Runner]:
    folder, data = folder_of(path), from_json(tree.text(path))
    scripts = {name: script.text for name, script in data["scripts"].table().items()}
    names = [name for name in scripts if re.match(r"tests?\b|unit\b", name)]
    names = [name for name in names if "no test specified" not in scripts[name]]
    execute = _EXECUTE[manager_of(tree, folder, data)[0]]
    # The plainest name comes first, and the first row of a scope is the one that is used.
    for name in sorted(names, key=lambda name: (name != "test", "unit" not in name, len(name))):
        for step in re.split(r"&&|;", scripts[name]):
            # The steps after a build may test its output, so naming a file is not enough to run them.
            if re.search(r"\bbuild\b(?!/)", step):
                break
            yield from _runners(tree, folder, execute, step)
    if names:
        yield Runner(folder, ENDINGS)


def deno(tree: Tree, path: str) -> Iterator[Runner]:
    folder = folder_of(path)
    task = from_json(tree.text(path))["tasks"]["test"].text
    if task.startswith("deno test"):
        allowed = "".join(re.findall(r" (?:-A|--allow-\w+|--unstable[\w-]*)(?= |$)", task))
        yield Runner(folder, ENDINGS, typed_in(folder, f"deno test{allowed} <path>"), folder)


def _runners(tree: Tree, folder: str, execute: str, step: str) -> Iterator[Runner]:
    try:
        words = shlex.split(step)
    except ValueError:
        return
    variables = []
    while words and (words[0] in _WRAPPERS or _ASSIGNMENT.fullmatch(words[0])):
        variables += [word for word in [words.pop(0)] if word not in _WRAPPERS]
    program, *arguments = words or [""]
    if program in _PROGRAMS:
        call, framework = f"{execute} {_PROGRAMS[program][0]}", _PROGRAMS[program][1]
    elif program in ("node", "tsx") and "--test" in arguments:
        call, framework = "node --test" if program == "node" else f"{execute} tsx --test", "!node"
    elif [program, *arguments[:1]] == ["bun", "test"]:
        call, framework = "bun test", "bun"
    else:
        return
    if program in ("bun", "playwright"):
        arguments = arguments[1:]
    options, scopes = _arguments(tree, folder, program, arguments)
    # Options are quoted again below, which would stop the shell from expanding a variable in one.
    if not any("$" in option for option in options):
        line = typed_in(folder, " ".join([*variables, call, *map(shlex.quote, options), "<path>"]))
        yield from (Runner(scope, ENDINGS, line, folder, framework) for scope in scopes or [folder])


def _arguments(tree: Tree, folder: str, program: str, arguments: list[str]) -> tuple[list[str], list[str]]:
    """The options to keep, and the starts of the paths that the script runs."""
    options, scopes = [], []
    for before, word in zip(["", *arguments], arguments, strict=False):
        if before == "-c" and program in ("jest", "vitest", "playwright"):
            before = "--config"
        option, is_joined, value = word.partition("=")
        if is_joined and option in _LOADING:
            before, word = option, value
        if before in _LOADING:
            options += [before, word]
            place = posixpath.normpath(folder + word)
            if before == "--config" and re.search(r"(?:^|/)(?:tests?|spec|e2e)/", place.removeprefix(folder)):
                scopes.append(folder_of(place))
        elif _LOADING_FLAGS.fullmatch(word):
            options.append(word)
        elif not word.startswith("-") and (start := _start(tree, folder, word)):
            scopes.append(start)
    return options, scopes


def _start(tree: Tree, folder: str, word: str) -> str:
    """The part of a path or glob before any wildcard. Empty unless some path in the tree starts with it."""
    start = folder + re.split(r"[*{?\[]", word.removeprefix("./"))[0]
    above, name = start[: start.rfind("/") + 1], start.rpartition("/")[2]
    if start != folder and any(place.startswith(f"{start.rstrip('/')}/") for place in tree.folders):
        return f"{start.rstrip('/')}/"
    return start if above != folder and any(one.startswith(name) for one in tree.names(above)) else ""
