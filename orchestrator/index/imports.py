"""Resolve imports to indexed files, by the names in their paths. No build configuration is read."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

#: A repository's name and a path in it.
Place = tuple[str, str]

#: These files also go by the name of their folder.
_FOLDER_MODULES = ("__init__", "index", "mod")
_SEGMENT = re.compile(r"[\w-]+")
_TEST_AFFIX = re.compile(r"^tests?[_-]|^Test(?=[A-Z])|[_-](?:unit)?(?:tests?|spec)$|(?:Tests?|Spec)$")


class Spelling(NamedTuple):
    """A way to write a file's path: its folders and name, and then its ending."""

    place: Place
    segments: list[str]
    ending: list[str]


def segments_of(written: str) -> tuple[str, ...]:
    """The names in a path or a module's name, whatever separates them."""
    return tuple(_SEGMENT.findall(written))


def stem(path: str) -> str:
    """The name that code knows a file by."""
    folder, _, name = path.rpartition("/")
    own = name.lstrip(".").partition(".")[0]
    return folder.rpartition("/")[2] if own in _FOLDER_MODULES and folder else own


def tested_stem(test: str) -> str:
    """The `stem` of the file that a test is named after."""
    return _TEST_AFFIX.sub("", stem(test))


class ModulePaths:
    """Files, by the ways in which code and people write their paths."""

    def __init__(self, places: Iterable[Place]) -> None:
        self._by_name: defaultdict[str, list[Place]] = defaultdict(list)
        for place in places:
            own = stem(place[1].rpartition("/")[2])
            self._by_name[own].append(place)
            if own in _FOLDER_MODULES and stem(place[1]) != own:
                self._by_name[stem(place[1])].append(place)
        self._narrowed: dict[tuple[str, ...], list[Spelling]] = {}

    def imported(self, importer: Place, imports: Iterable[str]) -> set[Place]:
        """The files of the importer's repository that its imports probably are."""
        found = (self._resolve(importer, written) for written in imports)
        return {place for place in found if place and place != importer}

    def _resolve(self, importer: Place, written: str) -> Place | None:
        repo, path = importer
        # An absolute Python import such as `os.path` must match more than a file's name, which could be
        # chance. For `.cart` or `cart.h` the name is enough.
        is_absolute = path.endswith(".py") and not written.startswith(".")
        for _, depth, fitting in self.fits(segments_of(written)):
            paths = [
                place[1]
                for place, segments, _ in fitting
                if place[0] == repo and (depth > 1 or len(segments) == 1 or not is_absolute)
            ]
            if paths:
                return repo, _nearest(path, written, paths)
        return None

    def fits(self, parts: tuple[str, ...]) -> Iterator[tuple[int, int, list[Spelling]]]:
        """For each of `parts` that is a file's name, last first, yield `(end, depth, files)`.

        `parts[end - depth : end]` is the longest run of parts that some paths end in, and `files` have those
        paths.
        """
        for end in range(len(parts), 0, -1):
            if parts[end - 1] in self._by_name:
                depth = 1
                while depth < end and self._ending_in(parts[end - depth - 1 : end]):
                    depth += 1
                yield end, depth, self._ending_in(parts[end - depth : end])

    def _ending_in(self, run: tuple[str, ...]) -> list[Spelling]:
        if run not in self._narrowed:
            if len(run) == 1:
                self._narrowed[run] = [_spell(place, run[0]) for place in self._by_name[run[0]]]
            else:
                wider = self._ending_in(run[1:])
                self._narrowed[run] = [one for one in wider if tuple(one.segments[-len(run) :]) == run]
        return self._narrowed[run]


def _spell(place: Place, name: str) -> Spelling:
    folder, _, file = place[1].rpartition("/")
    own, *ending = file.lstrip(".").split(".")
    folders = _SEGMENT.findall(folder)
    return Spelling(place, [*folders, own], ending) if own == name else Spelling(place, folders, [])


def _nearest(importer: str, written: str, paths: list[str]) -> str:
    """Of files with the same name: the right kind, in the closest folder."""
    for example in (written, importer):
        ending = "." + example.rpartition(".")[2]
        if same_kind := [path for path in paths if path.endswith(ending)]:
            paths = same_kind
            break
    folder = ""
    for name in importer.split("/")[:-1]:
        folder += f"{name}/"
        paths = [path for path in paths if path.startswith(folder)] or paths
    return min(paths, key=lambda path: (len(path), path))
