"""The few facts about a file that the map needs, as one line that the index stores.

Sizes are kept as powers of two, so that an ordinary edit changes neither the line nor the map.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from orchestrator.index.languages import unparsed_language
from orchestrator.index.model import File, Symbol
from orchestrator.text.display import one_line

#: A Python package's `test` folder, which may hold tools for its users' tests. `tree._test_kits` decides that
#: from the folder's other files.
TEST_KIT = re.compile(r"(?:src/)?\w+/test/(?=\w+\.py$)")
_TYPE_KINDS = frozenset(("class", "struct", "interface", "trait", "enum", "object", "module", "table"))
_MINOR_KINDS = frozenset(
    (
        "constant",
        "variable",
        "property",
        "impl",
        "extension",
        "test",
        "block",
        "heading",
        "selector",
        "keyframes",
    )
)
_MINOR_NAME = re.compile(r"(?:Error|Exception|Warning|Mixin|Options|Opts|Props|Metrics|Impl)$|^(?:New|Mock)")
_EXPORTED = ("pub ", "export ", "public ")
_EXTENSION = re.compile(r"\.(?:[cm]?[jt]sx?|h|hh|hpp|rb|lua|sh|php)$")
_NAMES_KEPT = 4
_IMPORTS_KEPT = 60
_DOC_WIDTH = 60


class DamagedSummary(Exception):
    """A stored line is not one that `summarize` writes."""


class Summary(NamedTuple):
    language: str
    #: The base-two logarithm of its lines.
    size: int
    has_main: bool
    #: Its largest public definitions, each with a weight, the heaviest first.
    names: list[tuple[str, int]]
    #: How the documentation of the file, and that of its first name, begin.
    doc: str
    name_doc: str


def summarize(file: File) -> str:
    """Fields joined by `|`. Imports come first, and are all that is kept of a test."""
    if file.role not in ("source", "test"):
        return ""
    language = file.language or unparsed_language(file.path)
    if not language:
        return ""
    imported = " ".join(_imported_words(file.imports))
    if file.role == "test" and not TEST_KIT.match(file.path):
        return imported
    has_main = any(s.name.rpartition(".")[2] in ("main", "Main") for s in file.symbols)
    main = _main_names(file)
    names = " ".join(f"{name}:{weight}" for name, weight, _ in main)
    docs = (_opening(doc) for doc in (file.doc, main[0][2] if main else ""))
    return "|".join((imported, language, str(file.lines.bit_length()), "main" * has_main, names, *docs))


def parse_summary(line: str) -> Summary:
    try:
        _, language, size, main, names, doc, name_doc = line.split("|")
        pairs = [(name, int(weight)) for name, _, weight in (pair.partition(":") for pair in names.split())]
        return Summary(language, int(size), bool(main), pairs, doc, name_doc)
    except ValueError:
        raise DamagedSummary from None


def count_importers(lines: Iterable[str]) -> Counter[str]:
    """For each name, module or directory, how many of these files import it."""
    return Counter(" ".join([line.partition("|")[0] for line in lines]).split())


def stem_of(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def _opening(doc: str) -> str:
    """Enough to find the documentation again in the file."""
    return one_line(doc, 200).partition("|")[0].rstrip("…")[:_DOC_WIDTH].rstrip()


def _imported_words(imports: Iterable[str]) -> list[str]:
    return sorted({word for statement in imports for word in _words_of(statement)})[:_IMPORTS_KEPT]


@lru_cache(maxsize=4096)
def _words_of(statement: str) -> list[str]:
    module, _, group = _EXTENSION.sub("", statement).partition("{")
    words = re.findall(r"\w[\w-]+", module)[-1 if group else -2 :] + re.findall(r"\w\w+", group)
    return [word for word in words if len(word) <= 60]


def _main_names(file: File) -> list[tuple[str, int, str]]:
    """The name, weight and documentation of the outermost public definitions."""
    # A script in `bin/` with no ending only starts something that is defined elsewhere.
    if file.language == "bash" or re.search(r"(?:^|/)bin/[^./]+$", file.path):
        return []
    outermost, lines = _outermost(file)
    components = [symbol for symbol in outermost if symbol.kind == "component"]
    exported = components or [symbol for symbol in outermost if symbol.signature.startswith(_EXPORTED)]
    stem = re.sub("[-_]", "", stem_of(file.path).lower())
    found = {}
    for symbol in exported or outermost:
        name = symbol.name if file.language == "elixir" else symbol.name.rpartition(".")[2]
        if _is_public(name, symbol, file.language):
            weight = lines[symbol.name].bit_length() + 2 * (symbol.kind in _TYPE_KINDS) + bool(exported)
            weight += (name.lower().replace("_", "") == stem) - 4 * bool(_MINOR_NAME.search(name))
            found[name] = (name, weight, symbol.doc)
    return sorted(found.values(), key=lambda item: (-item[1], item[0]))[:_NAMES_KEPT]


def _outermost(file: File) -> tuple[list[Symbol], Counter[str]]:
    """The definitions that are nested in nothing but namespaces, and the number of lines of each.

    The number includes methods that are declared outside their type, as in Go.
    """
    namespaces = {symbol.name for symbol in file.symbols if symbol.kind == "module"}
    if file.language == "elixir":
        namespaces = set()
    elif file.language == "ruby":
        namespaces &= {s.name.rpartition(".")[0] for s in file.symbols if s.kind in _TYPE_KINDS}
    outermost: dict[str, Symbol] = {}
    lines: Counter[str] = Counter()
    defined = {symbol.name for symbol in file.symbols}
    for symbol in file.symbols:
        owner = symbol.name.rpartition(".")[0]
        if symbol.name in namespaces or symbol.kind in _MINOR_KINDS or owner in ("test", "tests"):
            continue
        if owner in outermost:
            if symbol.start > outermost[owner].end:
                lines[owner] += symbol.end - symbol.start + 1
        elif not owner or owner in namespaces or _is_qualified(symbol, defined):
            outermost.setdefault(symbol.name, symbol)
            lines[symbol.name] += symbol.end - symbol.start + 1
    return list(outermost.values()), lines


def _is_qualified(symbol: Symbol, defined: set[str]) -> bool:
    """Whether it is written with its namespace, as `class Balance::Forward` and `shop.users` are."""
    is_alone = symbol.name.rpartition(".")[0] not in defined
    return symbol.kind == "module" or (is_alone and symbol.kind in (*_TYPE_KINDS, "view", "procedure"))


def _is_public(name: str, symbol: Symbol, language: str) -> bool:
    if not re.fullmatch(r"[^\W\d_][\w.]{1,39}", name) or name in ("main", "default", "index"):
        return False
    if language == "go":
        return name[0].isupper()
    return not symbol.signature.startswith(("private ", "static ", "local "))
