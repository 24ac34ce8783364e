"""What lives where: a line for each important directory, with its purpose and central names."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Set

from orchestrator.index.map.folders import Folders
from orchestrator.index.map.names import Names
from orchestrator.index.map.purposes import Purposes
from orchestrator.index.map.shrink import NAMES, names_line
from orchestrator.index.map.summary import stem_of
from orchestrator.index.map.tree import Tree, name_of
from orchestrator.text.markdown import code
from orchestrator.text.tokens import estimate

_MAX_SUBFOLDERS = 8
_MAX_FILES = 4
_MAX_OTHERS = 16


class Layout:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._folders = Folders(tree)
        self._names = Names(tree, self._folders)
        self.purposes = Purposes(tree, self._folders, self._names)
        self._tops = {
            folder[: folder.find("/") + 1]
            for folder, files in tree.folders.items()
            if folder[:1] not in ("", ".") and not {"generated", "vendored"}.issuperset(files.values())
        }

    def lines(self, descriptions: Mapping[str, str], tokens: int) -> list[str]:
        """Lines for as many folders and files as fit in `tokens`.

        `descriptions` are the manifests', by folder.
        """
        places = list(self._folders.places)
        purposes = {place: self.purposes.of(place, descriptions) for place in places}

        def render(count: int) -> list[str]:
            shown = {place: purposes[place] for place in places[:count]}
            covered = {step for place in shown for step in self._folders.chain(place)}
            return [*self._lines_below("", 0, shown, covered), *self._others(shown)]

        counts = range(1, len(places) + 1)
        return render(bisect_right(counts, tokens, key=lambda count: estimate("\n".join(render(count)))))

    def _lines_below(
        self, parent: str, depth: int, shown: Mapping[str, str], covered: Set[str]
    ) -> Iterator[str]:
        """`shown` has the purpose of each place that gets a line.

        `covered` also has the folders leading there.
        """
        files = [path for path in self._tree.code_in.get(parent, ()) if path in shown]
        for place in (*files, *(folder for folder in self._folders.below(parent) if folder in shown)):
            words = [shown[place]] if shown[place] else []
            if not (words and self._tree.is_aside(place)):
                said = (shown[place].partition(" — ")[0], stem_of(place) if place in files else "")
                names = [name for name in self._names.central(place, covered) if name not in said]
                if parts := self._parts(place, shown):
                    words.append(f"Includes {parts}.")
                if names:
                    words.append(f"{NAMES}{', '.join(names)}")
            below = list(self._lines_below(place, depth + 1, shown, covered))
            if words or below or not parent:
                label = code(place.removeprefix(parent)) + (":" if words else "")
                yield " ".join([f"{'  ' * depth}- {label}", *words])
            yield from below

    def _parts(self, folder: str, shown: Mapping[str, str]) -> str:
        """Subdirectories with no line of their own and, where nothing says the purpose, the main files."""
        hidden = [child for child in self._folders.below(folder) if child not in shown]
        parts = sorted(child.removeprefix(folder) for child in hidden[:_MAX_SUBFOLDERS])
        if not shown[folder] and self._folders.has_own_code(folder):
            files = [path for path in self._names.main_files(folder) if path not in shown]
            parts += sorted(map(name_of, files[: max(0, _MAX_FILES - len(parts))]))
        listed = ", ".join(part for part in parts if re.fullmatch(r"[\w./()\[\]-]{1,40}", part))
        return listed + " and more" * (bool(listed) and len(hidden) > _MAX_SUBFOLDERS)

    def _others(self, shown: Collection[str]) -> list[str]:
        """One line for the top-level directories that have none."""
        rest = sorted(self._tops - {place[: place.find("/") + 1] for place in shown})
        rest.sort(key=lambda top: -self._folders.magnitude(top))
        listed = ", ".join(map(code, sorted(top for top in rest[:_MAX_OTHERS] if len(top) <= 40)))
        if not listed:
            return []
        return [names_line(listed + " and more" * (len(rest) > _MAX_OTHERS), follows=bool(shown))]
