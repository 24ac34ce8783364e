"""The files and symbols that a memory's text clearly names."""

import re
from collections.abc import Iterable
from itertools import chain, islice
from typing import NamedTuple

from orchestrator.base.code_refs import Anchor, parse_anchor
from orchestrator.base.patterns import regex
from orchestrator.memory.source_code import Code, RepoCode

_MOST, _MOST_FURTHER = 8, 24
#: A name that this many files define is too common to mean one of them.
_MOST_DEFINITIONS = 200
_MOST_NEARBY = 50
_READ_CHARACTERS = 4000

_URL = regex(r"\b\w{2,10}://\S+")
_PATH = regex(r"(?<![\w./@+-])[\w./@+-]*(?:\.[A-Za-z]\w{0,9}|/\w+|Makefile|Dockerfile)(?![\w/-])")
#: Web frameworks write a route's parameters and groups into its path: `app/(shop)/[id]/page.tsx`.
_ROUTE = regex(r"(?<![\w./@+$-])(?:[\w.@+$-]+/)+(?:[\w./@+$-]|\[{1,2}[\w.]+\]{1,2}|\(\w+\)/)+\.[a-z]+\b")
_FLAG = regex(r"(?<![\w-])--([a-z]\w*(?:-\w+)+)")
_QUOTED = regex(r"`([^`\n]{1,200})`")
_NAME = regex(r"(?:(?<![\w/.-])|(?<=[)\]>]\.))(`?)([^\W\d]\w*(?:(?:\.|::|#)[^\W\d]\w*)*)(\(|`|)")
#: A dot, an underscore or camel case marks an identifier, since no English word has them.
_LOOKS_LIKE_CODE = regex(r"[._]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")
_COMPOUND = regex(r"[^\W_]_+[^\W_]|[a-z][A-Z]")


def paths_in(words: str) -> list[str]:
    """What might be paths, in order of appearance."""
    words = _URL.sub(" ", words[:_READ_CHARACTERS])
    spaced = [quoted for quoted in _QUOTED.findall(words) if " " in quoted and "." in quoted]
    routes = [path for path in _ROUTE.findall(words) if re.search(r"/[\[($]", path)]
    return list(dict.fromkeys(path.removeprefix("./") for path in [*_PATH.findall(words), *spaced, *routes]))


def full_paths_in(words: str) -> list[str]:
    """Those of `paths_in` that have a folder, and so can be matched without asking the index."""
    return [path for path in paths_in(words) if "/" in path] if "/" in words else []


def _names_in(words: str) -> list[str]:
    """What is written as code, with dots between its parts."""
    names = []
    for opening, name, closing in _NAME.findall(_URL.sub(" ", words[:_READ_CHARACTERS])):
        dotted = re.sub("::|#", ".", name)
        if closing == "(" or (opening and closing) or _LOOKS_LIKE_CODE.search(dotted):
            names.append(dotted)
    return list(dict.fromkeys(names))


def prepare(code: Code, texts: Iterable[str]) -> None:
    """Look up the names of many texts in one pass over the index."""
    names = {part for words in texts for name in _names_in(words) for part in name.split(".")}
    for repo in code.values():
        repo.defining(names)


class Named(NamedTuple):
    """What a text names, as anchors without hashes."""

    #: The first few paths and definitions that can mean only one thing.
    foremost: list[Anchor]
    #: The others, and the classes that hold one of `foremost`.
    further: list[Anchor]
    #: Identifiers that mean no single definition, such as attributes, each in a file that has it.
    identifiers: list[Anchor]


def find(code: Code, words: str, nearby: Iterable[Anchor] = ()) -> Named:
    """A name is sought first in the files that the text names, then in those `nearby`, then everywhere."""
    nearby = list(islice(nearby, _MOST_NEARBY))
    files = {path: found for path in paths_in(words) if (found := _file(code, path, nearby))}
    names = [name for name in _names_in(words) if name not in files]
    prepare(code, [words] if names else [])
    symbols = {name: found for name in names if (found := _symbol(code, name, [*files.values()], nearby))}
    named = list(filter(_can_be_stored, dict.fromkeys([*symbols.values(), *files.values()])))
    innermost = [anchor for anchor in named if not any(contains(anchor, other) for other in named)]
    further = [one for one in named if one not in innermost[:_MOST] and (one.symbol or one in innermost)]
    loose = [name for name in names if name not in symbols and _is_surely_code(name, words)]
    loose = loose[:_MOST_FURTHER]
    modules = (
        _only([Anchor(key, path) for key, repo in code.items() for path in module_files(repo, name)])
        for name in loose
    )
    further += filter(_can_be_stored, filter(None, modules))
    # The variable behind `--dry-run` is `dry_run` or `dryRun`, which the index does not tell apart.
    flags = [flag.replace("-", "_") for flag in _FLAG.findall(words[:_READ_CHARACTERS])[:_MOST]]
    used = (
        _use_of(code, part, [*files.values(), *symbols.values(), *nearby])
        for part in dict.fromkeys(part for name in (*loose, *flags) for part in name.split("."))
        if _COMPOUND.search(part)
    )
    identifiers = [one for one in used if one and _can_be_stored(one)]
    return Named(innermost[:_MOST], further[:_MOST_FURTHER], identifiers[:_MOST_FURTHER])


def module_files(repo: RepoCode, name: str) -> list[str]:
    """The files that a dotted name such as `shop.cart` imports in Python."""
    stem = name.replace(".", "/")
    return [*repo.ending_in(f"{stem}.py"), *repo.ending_in(f"{stem}/__init__.py")] if "." in name else []


def modules_for(words: str, anchor: Anchor) -> list[str]:
    """How a text writes an anchor's file as a module, if it does."""
    return [name for name in _names_in(words) if "." in name and _module(anchor.path).endswith(f".{name}")]


def _is_surely_code(name: str, words: str) -> bool:
    """Camel case alone also fits the names of products, such as GitHub."""
    return "_" in name or "." in name or f"`{name}" in words or f"{name}(" in words or name[:4].islower()


def _use_of(code: Code, identifier: str, files: list[Anchor]) -> Anchor | None:
    defining = (
        Anchor(name, path)
        for name, repo in code.items()
        for path in repo.defining([identifier])[identifier][:_MOST_NEARBY]
    )
    using = (
        Anchor(file.repo, file.path, identifier)
        for file in chain(files, defining)
        if file.repo in code and code[file.repo].uses(file.path, identifier)
    )
    anywhere = (
        Anchor(name, path, identifier)
        for name, repo in code.items()
        for path in repo.users_of(identifier, "source", "config")
    )

    def best(found: Iterable[Anchor]) -> Anchor | None:
        """Docs and tests go on naming what the code has lost."""
        return min(found, key=lambda one: not _is_source(code[one.repo], one.path), default=None)

    return best(using) or best(anywhere)


def paths_for(words: str, anchor: Anchor) -> list[str]:
    """How a text writes the path of an anchor's file, if it does."""
    return [path for path in paths_in(words) if is_end_of(path, anchor.path)]


def is_end_of(tail: str, path: str) -> bool:
    return f"/{path}".endswith(f"/{tail}")


def names_for(words: str, anchor: Anchor) -> list[str]:
    """How a text writes an anchor's symbol, if it does."""
    return [name for name in _names_in(words) if means(name, anchor)]


def _can_be_stored(anchor: Anchor) -> bool:
    """A `#` in a file's name would be read back as the start of a symbol."""
    try:
        return parse_anchor(anchor.stored()) == anchor
    except ValueError:
        return False


def contains(outer: Anchor, inner: Anchor) -> bool:
    """Whether `inner` is a symbol within the file or class `outer`.

    Only `inner` is then anchored, since the memory is not about the rest of `outer`.
    """
    if (outer.repo, outer.path) != (inner.repo, inner.path) or not inner.symbol:
        return False
    return not outer.symbol or inner.symbol.startswith(f"{outer.symbol}.")


def _file(code: Code, path: str, nearby: list[Anchor]) -> Anchor | None:
    exact = [
        Anchor(name, path)
        for name, repo in code.items()
        if path in repo.ending_in(path) or repo.checked_out(path)
    ]
    found = exact or [Anchor(name, full) for name, repo in code.items() for full in repo.ending_in(path)]
    if not found and path.startswith("/"):
        # An agent's tools write paths from the root of its machine.
        found = [
            Anchor(name, full)
            for name, repo in code.items()
            for full in repo.ending_in("/".join(path.split("/")[-2:]))
            if is_end_of(full, path)
        ]
    return _only(found) or _only([anchor for anchor in found if anchor in nearby])


def _symbol(code: Code, name: str, named: list[Anchor], nearby: list[Anchor]) -> Anchor | None:
    for files in (named, nearby):
        if found := [s for file in files if file.repo in code for s in _defined(code[file.repo], file, name)]:
            return _only(found)
    last = name.rpartition(".")[2]
    files = [Anchor(key, path) for key, repo in code.items() for path in repo.defining([last])[last]]
    if len(files) > _MOST_DEFINITIONS:
        return None
    found = [symbol for file in files for symbol in _defined(code[file.repo], file, name)]
    # A test double or a heading in the docs often has the name of the real thing.
    return _only(found) or _only([one for one in found if _is_source(code[one.repo], one.path)])


def _is_source(repo: RepoCode, path: str) -> bool:
    return path in repo.listing and repo.listing[path].role == "source"


def _defined(repo: RepoCode, file: Anchor, name: str) -> list[Anchor]:
    last = name.rpartition(".")[2]
    found = (file._replace(symbol=symbol) for symbol in repo.names_in(file.path) if symbol.endswith(last))
    return [symbol for symbol in found if means(name, symbol)]


def means(name: str, symbol: Anchor) -> bool:
    """Whether a name can mean a symbol. It may start with the file's module, as in `cart.total`."""
    return f"{_module(symbol.path)}.{symbol.symbol}".endswith(f".{name}")


def _module(path: str) -> str:
    return "." + re.sub(r"(/(__init__|mod|index))?\.\w+$", "", path).replace("/", ".")


def _only(found: list[Anchor]) -> Anchor | None:
    return found[0] if len(set(found)) == 1 else None
