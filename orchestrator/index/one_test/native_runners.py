"""Go, Cargo, CMake and Swift."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from orchestrator.index.map.data import first_match, from_toml
from orchestrator.index.map.tree import Tree, folder_of, name_of
from orchestrator.index.one_test.runner_table import Runner, typed_in

C_ENDINGS = ".c .cc .cpp .cxx"

_CMAKE_CALL = re.compile(r"(?m)^[ \t]*(\w+)[ \t]*\(([^()]*)\)")
_SLOW = re.compile("e2e|integration|acceptance")
_MOST_TAGGED = 100
_TARGET = re.compile(r"\w[\w-]*", re.ASCII)


def go(tree: Tree, path: str) -> Iterator[Runner]:
    folder = folder_of(path)
    yield Runner(folder, "_test.go", typed_in(folder, "go test <go>"), folder)
    # Slow tests are often behind a build tag. Only the tests whose paths suggest that are read.
    places = (
        place + name for place, names in tree.folders.items() if place.startswith(folder) for name in names
    )
    slow = [one for one in places if one.endswith("_test.go") and _SLOW.search(one)][:_MOST_TAGGED]
    tree.load(slow)
    for test in slow:
        tag = first_match(r"^//go:build (\w+)$", tree.text(test))
        if _SLOW.search(tag) and folder_of(tree.nearest(folder_of(test), "go.mod")) == folder:
            yield Runner(test, "_test.go", typed_in(folder, f"go test -tags {tag} <go>"), folder)


def swift(tree: Tree, path: str) -> Iterator[Runner]:
    folder = folder_of(path)
    if ".testTarget" in tree.text(path):
        yield Runner(folder, ".swift", typed_in(folder, "swift test --filter <class>"))


def cargo(tree: Tree, path: str) -> Iterator[Runner]:
    folder, data = folder_of(path), from_toml(tree.text(path))
    if not data["package"]:
        return
    # A crate with a feature of this name has most of its code, and so its tests, behind features.
    features = " --features full" if "full" in data["features"].table() else ""

    def runner(scope: str, selection: str) -> Runner:
        return Runner(scope, ".rs", typed_in(folder, f"cargo test{features} {selection}"), scope)

    for kind in ("test", "bin"):
        for target in data[kind].each():
            name = target["name"].text
            root = posixpath.normpath(folder + (target["path"].text or f"{kind}s/{name}.rs"))
            if not _TARGET.fullmatch(name) or not tree.has(root) or folder_of(root) == f"{folder}src/":
                continue
            needed = ",".join(target["required-features"].strings())
            selection = f"--{kind} {name}" + (f" --features {shlex.quote(needed)}" if needed else "")
            yield runner(root, selection)
            if len(data[kind].each()) == 1 and (kind == "bin" or "autotests" in data["package"].table()):
                yield runner(folder_of(root), f"{selection} <mod>")
    if library := tree.first(folder, data["lib"]["path"].text or "src/lib.rs"):
        both = " --bins" if tree.has(folder_of(library) + "main.rs") else ""
        yield runner(folder_of(library), f"--lib{both} <mod>")
    elif tree.has(f"{folder}src/main.rs"):
        yield runner(f"{folder}src/", "--bins <mod>")
    yield runner(f"{folder}src/bin/", "--bin <target>")
    if not re.search(r"(?m)^autotests *= *false", tree.text(path)):
        yield runner(f"{folder}tests/", "--test <target>")
        for place in tree.folders:
            if folder_of(place) == f"{folder}tests/" and tree.has(f"{place}main.rs"):
                yield runner(place, f"--test {shlex.quote(name_of(place))} <mod>")
    yield Runner(folder, ".rs")


def cmake(tree: Tree, path: str) -> Iterator[Runner]:
    """The tests that are programs of their own, declared plainly or through a function of the same file."""
    folder, text = folder_of(path), re.sub(r"#.*", "", tree.text(path)).replace('"', "")
    if not tree.has("CMakeLists.txt"):
        return
    calls = [(name.lower(), arguments.split()) for name, arguments in _CMAKE_CALL.findall(text)]
    registered = {
        words[3]: words[1]
        for name, words in calls
        if name == "add_test" and words[:1] == ["NAME"] and words[2:3] == ["COMMAND"] and words[3:]
    }
    # Such a function is given the test's name or its file.
    makers = {
        name.lower()
        for name, body in re.findall(r"(?is)\b(?:function|macro) ?\((\w+)(.*?)\bend(?:function|macro)", text)
        if (made := re.search(r"add_executable ?\((\$\{\w+\})", body))
        and re.search(rf"add_test ?\(NAME {re.escape(made[1])}", body)
        and (body.split()[0].rstrip(")") == made[1][2:-1] or re.search(rf"{made[1][2:-1]} \S+ NAME_WE", body))
    }
    for name, words in calls:
        if name == "add_executable" and words and words[0] in registered:
            target, test, sources = words[0], registered[words[0]], words[1:]
        elif name in makers and words:
            target = test = name_of(words[0]).partition(".")[0]
            sources = [words[0], *(words[0] + ending for ending in C_ENDINGS.split())]
        else:
            continue
        if _TARGET.fullmatch(target) and _TARGET.fullmatch(test):
            line = f"cmake --build build --target {target} && ctest --test-dir build -R '^{test}$'"
            places = (posixpath.normpath(folder + source) for source in sources)
            yield from (Runner(place, C_ENDINGS, line) for place in places if tree.has(place))
