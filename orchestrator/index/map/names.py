"""The central names of a directory: its largest and most imported definitions."""

from collections import Counter
from collections.abc import Set
from typing import NamedTuple

from orchestrator.index.map.folders import Folders
from orchestrator.index.map.summary import stem_of
from orchestrator.index.map.tree import Tree

_MAX_NAMES = 4
#: How much worse a name's `rank` may be than the best in the subdirectories, for it still to be shown.
_SPREAD = 6
_NAMELESS = ("__init__", "doc", "index", "mod", "package-info")


class Name(NamedTuple):
    #: Lower is better.
    rank: int
    name: str
    path: str


class Names:
    def __init__(self, tree: Tree, folders: Folders) -> None:
        self._tree = tree
        self._folders = folders
        self._stems = Counter(map(stem_of, tree.code))
        self._definers = Counter(name for file in tree.code.values() for name, _ in file.names)
        self._own: dict[str, list[Name]] = {}
        self._files: dict[str, list[str]] = {}
        self._all: dict[str, list[Name]] = {}

    def central(self, place: str, covered: Set[str]) -> list[str]:
        """In alphabetical order, and from no directory in `covered`, which have lines of their own."""
        children = self._folders.children(place)
        hidden = [child for child in children if child not in covered]
        ranked = self.own(place)[: 2 * _MAX_NAMES]
        if self._folders.is_passage(place) and hidden != children:
            # Some subdirectories have their own lines. This directory's names are shown only if they rank
            # nearly as well as the best below it.
            best = min((name.rank for child in children for name in self._within(child)), default=0)
            ranked = [name for name in ranked if name.rank <= best + _SPREAD]
            if not self._folders.has_own_code(place):
                return []
        else:
            ranked += [name for child in hidden for name in self._within(child)]
        return sorted(list(dict.fromkeys(name.name for name in sorted(ranked)))[:_MAX_NAMES])

    def own(self, place: str) -> list[Name]:
        """The names that a file defines, or the files directly in a directory, best first."""
        if place not in self._own:
            ranked = []
            for path in self._tree.code_in.get(place) or ([place] if place in self._tree.code else []):
                file_use = self._file_use(path)
                for name, weight in self._tree.code[path].names:
                    ranked.append(Name(-weight - self._name_use(name) - file_use // 2, name, path))
            self._own[place] = sorted(ranked)
        return self._own[place]

    def main_files(self, folder: str) -> list[str]:
        """The largest and most imported first, without those whose name says nothing new."""
        if folder not in self._files:
            code = self._tree.code
            paths = [
                path
                for path in self._tree.code_in.get(folder, ())
                if stem_of(path) not in (*_NAMELESS, *(name for name, _ in code[path].names[:1]))
            ]
            self._files[folder] = sorted(paths, key=lambda path: -code[path].size - self._file_use(path))
        return self._files[folder]

    def _file_use(self, path: str) -> int:
        stem = stem_of(path)
        return (self._tree.importers[stem] // self._stems[stem] // 2).bit_length()

    def _name_use(self, name: str) -> int:
        """Imports are matched by name alone, so they say little of a name that many files define."""
        definers = self._definers[name]
        imports = self._tree.importers[name.rpartition(".")[2]] // definers**2
        return (imports // 2).bit_length() * 3 // 2 - (definers // 3).bit_length()

    def _within(self, folder: str) -> list[Name]:
        if folder not in self._all:
            ranked = []
            pending = [(folder, 1)]
            for current, depth in pending:
                if not self._tree.is_aside(current):
                    ranked += [
                        name._replace(rank=name.rank + depth) for name in self.own(current)[:_MAX_NAMES]
                    ]
                    pending += [(child, min(depth + 1, 3)) for child in self._folders.children(current)]
            self._all[folder] = sorted(ranked)[: 2 * _MAX_NAMES]
        return self._all[folder]
