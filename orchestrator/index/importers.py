"""Which files import a file. Only the imports that contain its name are resolved.

This misses uses without an import, as within one Go or Java package, imports of a C# namespace, and package
names that only a build's settings resolve.
"""

import json
import posixpath
import sqlite3
from collections import Counter
from collections.abc import Collection
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

from orchestrator.index import index_format
from orchestrator.index.imports import ModulePaths, segments_of, stem
from orchestrator.index.languages import language_of
from orchestrator.index.reader import RepoIndex
from orchestrator.store import databases
from orchestrator.version import __version__

_JVM = (".java", ".kt", ".scala")
_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte", ".astro")


class Importers:
    def __init__(self, index: RepoIndex, cache: Path) -> None:
        self._repo = index.name
        self._lists = _import_lists(index, cache / "imports" / index.name)
        self._modules = ModulePaths((index.name, path) for path in self._lists)

    def of(self, targets: Collection[str], among: Collection[str]) -> dict[str, list[str]]:
        """For each file of `among` that imports some of `targets`, which ones."""
        names = {_name(path) for path in targets} - {""}
        found = {}
        for path in among:
            listed = self._lists.get(path, "")
            if spelt := [name for name in names if name in listed]:
                written = (one for one in _decoded(listed) if any(name in one for name in spelt))
                own = {target for one in written for target in self._meant(path, one, targets)} - {path}
                if own:
                    found[path] = sorted(own)
        return found

    def _meant(self, importer: str, written: str, targets: Collection[str]) -> list[str]:
        if importer.endswith(".go"):
            # An import is of a whole package.
            return [
                path
                for path in targets
                if path.endswith(".go")
                and written == f"{self._go_module}/{posixpath.dirname(path)}".rstrip("/")
            ]
        folder = importer[: importer.rfind("/") + 1]
        is_below = written.startswith(".") and not written.startswith("..")
        if _is_foreign(importer, written) or (is_below and not any(t.startswith(folder) for t in targets)):
            return []
        found = [path for _, path in self._modules.imported((self._repo, importer), [written])]
        if importer.endswith(_JVM):
            # A class of the same name in another package is another class.
            found = [p for p in found if ".".join(p.split("/")[-2:]).rpartition(".")[0] in written]
        return [path for path in found if path in targets and _family(path) == _family(importer)]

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
        databases.store(folder, key, database)
    with closing(database):
        return dict(database.execute("SELECT path, written FROM imports ORDER BY rowid"))


def _name(path: str) -> str:
    """The text that any import of this file must contain."""
    return (posixpath.dirname(path) or "/") if path.endswith(".go") else stem(path)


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
