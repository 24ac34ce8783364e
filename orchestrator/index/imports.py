"""Resolve imports to indexed files, by the names in their paths. No build configuration is read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from orchestrator.base.patterns import regex

#: A repository's name and a path in it.
Place = tuple[str, str]

#: These files also go by the name of their folder.
_FOLDER_MODULES = ("__init__", "index", "mod")
_SEGMENT = regex(r"[\w-]+")
_TEST_AFFIX = regex(r"^tests?[_-]|^Test(?=[A-Z])|[_-](?:unit)?(?:tests?|spec)$|(?:Tests?|Spec)$")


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
    own = _own_name(path)
    if own in _FOLDER_MODULES and (folder := path.rpartition("/")[0]):
        return folder.rpartition("/")[2]
    return own


def _own_name(path: str) -> str:
    return path.rpartition("/")[2].lstrip(".").partition(".")[0]


def tested_stem(test: str) -> str:
    """The `stem` of the file that a test is named after."""
    return _TEST_AFFIX.sub("", stem(test))


class ModulePaths:
    """Files, by the ways in which code and people write their paths."""

    def __init__(self, places: Iterable[Place]) -> None:
        self._by_name: defaultdict[str, list[Place]] = defaultdict(list)
        for place in places:
            own = _own_name(place[1])
            self._by_name[own].append(place)
            if own in _FOLDER_MODULES and (name := stem(place[1])) != own:
                self._by_name[name].append(place)
        self._narrowed: dict[tuple[str, ...], list[Spelling]] = {}
        self._namesakes: dict[tuple[str, tuple[str, ...], bool], _Namesakes] = {}

    def imported(self, importer: Place, imports: Iterable[str]) -> set[Place]:
        """The files of the importer's repository that its imports probably are."""
        found = (self._resolve(importer, written) for written in imports)
        return {place for place in found if place and place != importer}

    def _resolve(self, importer: Place, written: str) -> Place | None:
        repo, path = importer
        # An absolute Python import such as `os.path` must match more than a file's name, which could be
        # chance. For `.cart` or `cart.h` the name is enough.
        is_absolute = path.endswith(".py") and not written.startswith(".")
        parts = segments_of(written)
        for end, depth, fitting in self.fits(parts):
            only_at_top = is_absolute and depth == 1
            if (key := (repo, parts[end - depth : end], only_at_top)) not in self._namesakes:
                self._namesakes[key] = _Namesakes(
                    place[1]
                    for place, segments, _ in fitting
                    if place[0] == repo and (len(segments) == 1 or not only_at_top)
                )
            if nearest := self._namesakes[key].nearest(path, written):
                return repo, nearest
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
            spelt = (_spell(place, run[-1]) for place in self._by_name[run[-1]] if run[0] in place[1])
            self._narrowed[run] = [
                one for one in spelt if len(run) == 1 or tuple(one.segments[-len(run) :]) == run
            ]
        return self._narrowed[run]


def _spell(place: Place, name: str) -> Spelling:
    folder, _, file = place[1].rpartition("/")
    own, *ending = file.lstrip(".").split(".")
    folders = _SEGMENT.findall(folder)
    return Spelling(place, [*folders, own], ending) if own == name else Spelling(place, folders, [])


class _Namesakes:
    """Files with the same name. There can be hundreds, and each import of one asks for the nearest."""

    def __init__(self, paths: Iterable[str]) -> None:
        #: The shortest path of each ending below each folder. The empty ending stands for any.
        self._shortest: dict[tuple[str, str], str] = {}
        for path in sorted(paths, key=lambda path: (len(path), path)):
            for ending in ("", path[path.rfind(".") :]) if "." in path else ("",):
                for folder in _folders(path):
                    if self._shortest.setdefault((ending, folder), path) != path:
                        break

    def nearest(self, importer: str, written: str) -> str | None:
        """The right kind, in the closest folder."""
        for ending in ("." + written.rpartition(".")[2], "." + importer.rpartition(".")[2], ""):
            if (ending, "") in self._shortest:
                return next(filter(None, (self._shortest.get((ending, one)) for one in _folders(importer))))
        return None


def _folders(path: str) -> Iterator[str]:
    """Those that hold `path`, each with its last slash, from its own up to the empty root."""
    while path:
        path, slash, _ = path.rpartition("/")
        yield path + slash
