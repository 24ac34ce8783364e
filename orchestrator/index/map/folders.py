"""Which directories get a line in the map.

Sizes are rounded to powers of two and ties break by name, so most merges leave the map unchanged. That keeps
a host's prompt cache valid.
"""

import heapq
from collections import Counter, defaultdict

from orchestrator.index.map.tree import Tree, folder_of, name_of

_MAX_PLACES = 48
#: With fewer directories than this, the largest files get lines too.
_FEW_PLACES = 12
#: Thresholds on `Summary.size`, and on the sum of `_file_weight` over a directory's own files.
_LARGE_FILE = 8
_REAL_MODULES = 64
#: In units of `_importance`, which rises by two when a directory's code doubles.
_TOP_LEVEL_BONUS = 11
_DEPTH_PENALTY = 4


class Folders:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._own: Counter[str] = Counter()
        self._total: Counter[str] = Counter()
        self._children: dict[str, list[str]] = defaultdict(list)
        for folder, paths in tree.code_in.items():
            weight = sum(map(self._file_weight, paths))
            self._add(folder, weight // 32 if self._tree.is_aside(folder) else weight)
        self._namesakes = Counter(map(name_of, self._total))
        self._below: dict[str, list[str]] = {}
        #: The directories and files that could get a line, best first, each with the one above it.
        self.places = self._rank()

    def _file_weight(self, path: str) -> int:
        """Sublinear in the file's length, and much lower for a file with no public definitions."""
        file = self._tree.code[path]
        return 1 << (file.size * 2 // 3 if file.names else file.size // 4)

    def _add(self, folder: str, weight: int) -> None:
        self._own[folder] = weight
        while folder:
            parent = folder_of(folder)
            if folder not in self._total:
                self._children[parent].append(folder)
            self._total[folder] += weight
            folder = parent
        self._total[""] += weight

    def magnitude(self, folder: str) -> int:
        return self._total[folder].bit_length()

    def children(self, folder: str) -> list[str]:
        """The subdirectories that hold more than a trace of its code."""
        least = min(max(self.magnitude(folder) - 6, 3), self.magnitude("") - 7)
        return [child for child in self._children.get(folder, ()) if self.magnitude(child) >= least]

    def is_passage(self, place: str) -> bool:
        """Whether `place` is a pass-through directory, with nearly all of its code in subdirectories."""
        own = self._own[place].bit_length()
        return place not in self._tree.code and (not own or own < self.magnitude(place) - 4)

    def has_own_code(self, folder: str) -> bool:
        """Whether it has files that are worth naming, however much lies further down."""
        return not self.is_passage(folder) or self._own[folder] >= _REAL_MODULES

    def below(self, folder: str) -> list[str]:
        """Subdirectories, largest first.

        Pass-through chains such as `src/main/java` collapse to their end.
        """
        if folder not in self._below:
            found = []
            for child in self.children(folder):
                while self.is_passage(child) and len(further := self._substantial(child)) == 1:
                    child = further[0]
                found.append(child)
            self._below[folder] = sorted(found, key=lambda child: (-self.magnitude(child), child))
        return self._below[folder]

    def _substantial(self, folder: str) -> list[str]:
        return [c for c in self.children(folder) if self.magnitude(c) >= self.magnitude(folder) - 6]

    def chain(self, place: str) -> list[str]:
        """`place`, and the pass-through directories between it and the line above it."""
        chain = [place]
        while (parent := folder_of(chain[-1])) != self.places[place]:
            chain.append(parent)
        return chain

    def _rank(self) -> dict[str, str]:
        ranked: dict[str, str] = {}
        queue = [(-self._importance(folder) - _TOP_LEVEL_BONUS, folder, "", 0) for folder in self.below("")]
        heapq.heapify(queue)
        while queue and len(ranked) < _MAX_PLACES:
            _, folder, parent, depth = heapq.heappop(queue)
            ranked[folder] = parent
            for child in self.below(folder):
                if not self._tree.is_aside(child):
                    heapq.heappush(
                        queue, (_DEPTH_PENALTY * depth - self._importance(child), child, folder, depth + 1)
                    )
        return ranked | self._large_files(ranked)

    def _importance(self, folder: str) -> int:
        name = name_of(folder)
        return 2 * self.magnitude(folder) + (self._tree.importers[name] // self._namesakes[name]).bit_length()

    def _large_files(self, ranked: dict[str, str]) -> dict[str, str]:
        room = max(0, _FEW_PLACES - len(ranked))
        homes = [folder for folder in ("", *ranked) if room and not self._tree.is_aside(folder)]
        code = self._tree.code
        paths = [path for folder in homes for path in self._tree.code_in.get(folder, ())]
        paths.sort(key=lambda path: (-code[path].size, path))
        large = [path for path in paths if code[path].size >= _LARGE_FILE or not ranked]
        return {path: folder_of(path) for path in large[:room]}
