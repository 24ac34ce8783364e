"""`data/runners.tsv`: how the test files below each folder are run, and the command for one of them.

Each line is a `Runner`, with tabs between its fields.
"""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from orchestrator.base.patterns import regex
from orchestrator.index import index_format
from orchestrator.index.model import File
from orchestrator.store.snapshot import Snapshot
from orchestrator.text.redaction import redact

PATH = f"{index_format.DATA}/runners.tsv"

#: The imports that tie a test file to one runner.
_FRAMEWORKS = {
    "vitest": "vitest",
    "@jest/globals": "jest",
    "@playwright/test": "playwright",
    "node:test": "node",
    "bun:test": "bun",
    "ava": "ava",
    "tap": "tap",
}
_NAMED_AS_TEST = regex(
    r"^test_.*\.(?:rb|c|cc|cpp)$|(?:[._-](?:test|spec)|[a-z0-9](?:Tests?|Spec|Suite))\.(?!py$|go$)\w+$"
)
#: What lies in these folders is the input of tests, however much it looks like one.
_ONLY_DATA = regex(
    r"(?:^|/)(?:testdata|test-data|__(?:test)?fixtures__|__snapshots__|example_scripts|src/test/resources)/"
    r"|(?:^|/)tests?/(?:roots|data/[^/]*(?:cases|tests))/"
)
#: These folders may also be named after what is tested, so a file there counts if a runner would collect it.
_MOSTLY_DATA = regex(
    r"(?:^|/)(?:tests?|testing|specs?|__tests__)/(?:.*/)?(?:(?:\w+[_-])?(?:data|fixtures?)|cases|samples?"
    r"|snapshots?|golden|resources|inputs?|expected|corpus)/|(?:^|/)test_data/"
)
_COLLECTED = regex(r"^tests?[_.]|[._-](?:tests?|spec)\.|[a-z0-9](?:Tests?|Spec|Suite)\.")
_TEST_FUNCTION = regex(r"(?:^|\.)(?:[Tt]est|Fuzz|Example)\w*$")
_RUST_HELPER = regex(r"(?:mod|utils?|common|support|helpers?|macros)\.rs")
_RUST_TESTS = regex(r"(?:^|\.)(?:tests?|\w+_tests?)\.")
_BUILD_COMMAND = regex(
    r"(?:cd (?P<folder>\S+) && )?(?:\./)?(?P<tool>mvn|gradle|cargo)w?"
    r"(?P<task>(?: -p \S+)? :?test) (?P<args>.+)"
)
#: Go runs a package. A file's tests are named only while that stays short.
_GO_FILTER = 80


class Runner(NamedTuple):
    #: The start of the paths that it is for. The longest that fits decides.
    scope: str
    #: The endings of those paths, with spaces between.
    endings: str
    #: Empty if the project's way of running tests is unknown. Such a row keeps an enclosing project's command
    #: from being used.
    command: str = ""
    #: The folder that the command's placeholders are relative to.
    base: str = ""
    #: The test framework. With a leading `!`, the row applies only to files that import that framework.
    framework: str = ""


def seen_runner(files: str, command: str) -> Runner:
    """The row for a command that was seen to run one of `files`, which is `FOLDER/*.ENDING`."""
    scope, _, ending = files.partition("*")
    base = found[1] if (found := re.match(r"cd (\S+) && ", command)) else ""
    if command.endswith("<module>") and (script := re.search(r" (\S+)/[^/ ]+\.py ", command)):
        base = posixpath.join(base, script[1])
    framework = next((name for name in _FRAMEWORKS.values() if name in command.split()), "")
    return Runner(scope, ending, command, f"{base}/".lstrip("/"), framework)


def seen_or_guessed(seen: Sequence[Runner], guessed: Sequence[Runner], file: File | None) -> str:
    """A seen command with `<args>` replaces only the start of a guess for the same tool and folder."""
    guess = command_for(guessed, file)
    if parts := _BUILD_COMMAND.fullmatch(guess):
        for runner in seen:
            is_same = runner.scope.rstrip("/") == (parts["folder"] or "") and parts["tool"] in runner.command
            if is_same and runner.command.endswith("<args>"):
                start = runner.command.removesuffix("<args>").replace(" test ", f"{parts['task']} ")
                return start + parts["args"]
    return command_for([one for one in seen if not one.command.endswith("<args>")], file) or guess


def table(runners: Iterable[Runner]) -> bytes | None:
    rows = (row for row in dict.fromkeys(runners) if "".join(row).isprintable())
    return redact("".join("\t".join(row) + "\n" for row in rows)).encode() or None


def read(snapshot: Snapshot, name: str) -> list[Runner]:
    lines = index_format.lines(snapshot.read(f"{index_format.folder(name)}/{PATH}"))
    return [Runner(*row) for line in lines if len(row := line.split("\t")) == len(Runner._fields)]


def command_for(runners: Sequence[Runner], file: File | None) -> str:
    """What runs this file's tests, from the repository's root. Empty if it holds none, or nothing tells."""
    if file is None or not holds_tests(file):
        return ""
    fitting = [
        runner
        for runner in runners
        if file.path.startswith(runner.scope)
        and file.path.endswith(tuple(runner.endings.split()))
        and _suits(runner, file)
    ]
    if not fitting:
        return ""
    runner = max(fitting, key=lambda runner: len(runner.scope))
    own = file.path.removeprefix(runner.base)
    used = re.findall(r"<(\w+)>", runner.command)
    values = {name: fill(own, file) for name, fill in _PLACEHOLDERS.items() if name in used}
    if None in values.values():
        return ""
    return re.sub(r"<(\w+)>", lambda found: values.get(found[1], found[0]) or "", runner.command).strip()


def holds_tests(file: File) -> bool:
    """Helpers and fixtures lie among the tests, and Rust has tests among its source."""
    name = posixpath.basename(file.path)
    if _ONLY_DATA.search(file.path) or (_MOSTLY_DATA.search(file.path) and not _COLLECTED.search(name)):
        return False
    if name.endswith(".rs"):
        is_inline = any(_RUST_TESTS.search(symbol.name) for symbol in file.symbols)
        return is_inline or (file.role == "test" and not _RUST_HELPER.fullmatch(name))
    if file.role != "test" or name in ("conftest.py", "runtests.py"):
        return False
    return bool(_NAMED_AS_TEST.search(name)) or any(
        symbol.kind == "test"
        or (symbol.kind in ("function", "method") and _TEST_FUNCTION.search(symbol.name))
        for symbol in file.symbols
    )


def _suits(runner: Runner, file: File) -> bool:
    if not runner.command:
        return True
    if file.language == "python":
        imported = {written.partition(".")[0] for written in file.imports}
        return not runner.framework or runner.framework.lstrip("!") in imported
    if tied := {_FRAMEWORKS[written] for written in file.imports if written in _FRAMEWORKS}:
        return runner.framework.lstrip("!") in tied
    return not runner.framework.startswith("!")


def _path(own: str, _: File) -> str:
    return shlex.quote(f"./{own}" if own.startswith("-") else own)


def _python_module(own: str, _: File) -> str | None:
    parts = own.removesuffix(".py").removesuffix("/__init__").split("/")
    return ".".join(parts) if all(map(str.isidentifier, parts)) else None


def _class(own: str, file: File) -> str | None:
    """The class that the file is named after. None if there is none, or it is abstract."""
    name = posixpath.basename(own).partition(".")[0]
    found = [symbol for symbol in file.symbols if symbol.name.rpartition(".")[2] == name]
    return name if found and name.isidentifier() and "abstract " not in found[0].signature else None


def _go_tests(own: str, file: File) -> str:
    folder = posixpath.dirname(own)
    package = shlex.quote(f"./{folder}") if folder else "."
    tests = [symbol.name for symbol in file.symbols if re.search(r"\b(?:Test|Fuzz|Example)", symbol.name)]
    names = "|".join(name for name in tests if name != "TestMain")
    is_listed = all(map(str.isidentifier, tests)) and 0 < len(names) <= _GO_FILTER
    return f"{package} -run '^({names})$'" if is_listed else package


def _rust_target(own: str, _: File) -> str | None:
    return own.removesuffix(".rs") if re.fullmatch(r"\w[\w-]*\.rs", own) else None


def _rust_module(own: str, _: File) -> str | None:
    module = re.sub(r"^(?:lib|main)\.rs$|(?:/mod)?\.rs$", "", own)
    parts = module.split("/") if module else []
    return "".join(f"{part}::" for part in parts) if all(map(str.isidentifier, parts)) else None


#: Each is given the file's path below the runner's base. None means that the command cannot run this file.
_PLACEHOLDERS: dict[str, Callable[[str, File], str | None]] = {
    "path": _path,
    "module": _python_module,
    "class": _class,
    "go": _go_tests,
    "target": _rust_target,
    "mod": _rust_module,
}


def typed_in(folder: str, line: str) -> str:
    """`line` as it is typed at the repository's root."""
    place = f"./{folder}" if folder.startswith("-") else folder
    return f"cd {shlex.quote(place.rstrip('/'))} && {line}" if folder else line
