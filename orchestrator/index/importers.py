"""Which files import a file. Only the imports that spell its name are resolved."""

import json
import posixpath
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

from orchestrator.index.imports import ModulePaths, segments_of, stem
from orchestrator.index.reader import RepoIndex

_JVM = (".java", ".kt", ".scala")
_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte", ".astro")


class Importers:
    def __init__(self, index: RepoIndex, paths: Collection[str]) -> None:
        """`paths` are all the files of the repository."""
        self._repo, self._paths = index.name, paths
        self._lists = dict(index.import_lists())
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
        if _is_foreign(importer, written):
            return []
        found = [path for _, path in self._modules.imported((self._repo, importer), [written])]
        if importer.endswith(_JVM):
            # A class of the same name in another package is another class.
            found = [p for p in found if ".".join(p.split("/")[-2:]).rpartition(".")[0] in written]
        return [path for path in found if path in targets and _family(path) == _family(importer)]

    @cached_property
    def _go_module(self) -> str:
        """What most often stands before one of the repository's folders in an import."""
        sources = [path for path in self._paths if path.endswith(".go")]
        folders = set(map(posixpath.dirname, sources))
        starts: Counter[str] = Counter()
        for written in sorted({one for path in sources for one in _decoded(self._lists.get(path, ""))}):
            parts = written.split("/")
            ends = (at for at in range(1, len(parts)) if "/".join(parts[at:]) in folders)
            starts.update("/".join(parts[:at]) for at in ends)
        return max(starts, key=starts.__getitem__, default="")


def _name(path: str) -> str:
    """What an import of it must hold."""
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
