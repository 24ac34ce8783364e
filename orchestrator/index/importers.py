"""Which files import a file. Only the imports that contain its name are resolved.

This misses uses without an import, as within one Go or Java package, imports of a C# namespace, and aliases
that only a build's settings resolve.
"""

import json
import posixpath
import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

from orchestrator.index import index_format
from orchestrator.index.imports import ModulePaths, segments_of, stem
from orchestrator.index.languages import language_of
from orchestrator.index.model import Listed
from orchestrator.index.reader import RepoIndex
from orchestrator.index.script_imports import MANIFEST, ScriptImports
from orchestrator.store import databases
from orchestrator.version import __version__

_JVM = (".java", ".kt", ".scala")
_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte", ".astro")


class Importers:
    def __init__(self, index: RepoIndex, cache: Path, listing: Mapping[str, Listed]) -> None:
        manifests = ((path, row.summary) for path, row in listing.items() if path.endswith(MANIFEST))
        self._scripts = ScriptImports(listing, manifests)
        self._repo = index.name
        self._lists = _import_lists(index, cache / "imports" / index.name)
        self._modules = ModulePaths((index.name, path) for path in self._lists)

    def of(self, targets: Collection[str], among: Collection[str]) -> dict[str, list[str]]:
        """For each file of `among` that imports some of `targets`, which ones."""
        names = {name for path in targets for name in self._names(path)} - {""}
        found = {}
        for path in among:
            listed = self._lists.get(path, "")
            if spelt := [name for name in names if name in listed]:
                written = (one for one in _decoded(listed) if any(name in f'"{one}"' for name in spelt))
                own = {target for one in written for target in self._meant(path, one, targets)} - {path}
                if own:
                    found[path] = sorted(own)
        return found

    def _names(self, path: str) -> list[str]:
        """Any import of this file holds one of these, in its quotes."""
        name = posixpath.basename(path)
        if path.endswith(".go"):
            return [posixpath.dirname(path) or "/"]
        if name == "__init__.py":
            return [stem(path), '".']
        if not path.endswith(_SCRIPTS):
            return [stem(path)]
        of_folder = ("index", '."', '/"') if name.startswith("index.") else ()
        return [stem(path), *of_folder, *self._scripts.packages_of(path)]

    def _meant(self, importer: str, written: str, targets: Collection[str]) -> list[str]:
        if importer.endswith(".go"):
            # An import is of a whole package.
            return [
                path
                for path in targets
                if path.endswith(".go")
                and written == f"{self._go_module}/{posixpath.dirname(path)}".rstrip("/")
            ]
        if importer.endswith(_SCRIPTS) and (exact := self._scripts.resolve(importer, written)) is not None:
            return [path for path in exact if path in targets]
        if importer.endswith(".py") and (package := self._own_package(importer, written)):
            return [package] if package in targets else []
        folder = importer[: importer.rfind("/") + 1]
        is_below = written.startswith(".") and not written.startswith("..")
        if _is_foreign(importer, written) or (is_below and not any(t.startswith(folder) for t in targets)):
            return []
        found = [path for _, path in self._modules.imported((self._repo, importer), [written])]
        if importer.endswith(_JVM):
            # A class of the same name in another package is another class.
            found = [p for p in found if ".".join(p.split("/")[-2:]).rpartition(".")[0] in written]
        return [path for path in found if path in targets and _family(path) == _family(importer)]

    def _own_package(self, importer: str, written: str) -> str:
        """The `__init__.py` that `from . import name` reads, if no module has that name."""
        found = re.fullmatch(r"(\.+)([\w*]*)", written)
        if not found:
            return ""
        folder = posixpath.normpath(importer + "/.." * len(found[1]))
        module, package = (posixpath.normpath(f"{folder}/{one}") for one in (found[2] or "*", "__init__.py"))
        is_module = any(module + end in self._lists for end in (".py", ".pyi", ".pyx", "/__init__.py"))
        return package if package in self._lists and not is_module else ""

    @cached_property
    def _go_module(self) -> str:
        """The Go module's path, guessed as the commonest prefix of the repository's folders in imports."""
        sources = [path for path in self._lists if path.endswith(".go")]
        folders = set(map(posixpath.dirname, sources))
        starts: Counter[str] = Counter()
        for written in sorted({one for path in sources for one in _decoded(self._lists.get(path, ""))}):
            parts = written.split("/")
            ends = (at for at in range(1, len(parts)) if "/".join(parts[at:]) in folders)
            starts.update("/".join(parts[:at]) for at in ends)
        return max(starts, key=starts.__getitem__, default="")


def _import_lists(index: RepoIndex, folder: Path) -> dict[str, str]:
    """Each code file's imports, as JSON. Cached, since they are a small part of the symbols table."""
    key = index_format.digest(__version__, index.key)
    if (database := databases.open_stored(folder, key)) is None:
        database = sqlite3.connect(":memory:")
        with database:
            database.execute("CREATE TABLE imports (path TEXT, written TEXT)")
            own = (row for row in index.import_lists() if language_of(row[0]) or _family(row[0]))
            database.executemany("INSERT INTO imports VALUES (?, ?)", own)
        databases.store(folder, key, database, index.snapshot)
    with closing(database):
        return dict(database.execute("SELECT path, written FROM imports ORDER BY rowid"))


def _decoded(listed: str) -> list[str]:
    with suppress(ValueError):
        return [str(written) for written in json.loads(listed)]
    return []


def _is_foreign(importer: str, written: str) -> bool:
    """Whether it surely names a library, although a file of the repository may have that name too."""
    if importer.endswith(_SCRIPTS):
        return written.startswith("node:") or ("/" not in written and not written.startswith("."))
    return importer.endswith(".rs") and segments_of(written)[:1] in (("std",), ("core",), ("alloc",))


def _family(path: str) -> str:
    """Equal for files whose languages import each other."""
    for endings in (_JVM, (*_SCRIPTS, ".css", ".scss", ".less", ".json"), (".py", ".pyi", ".pyx", ".ipynb")):
        if path.endswith(endings):
            return endings[0]
    return ".rs" if path.endswith(".rs") else ""
