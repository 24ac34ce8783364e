"""The file that a JavaScript or TypeScript import means: by its relative path, or by a package's name."""

import json
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from orchestrator.base.patterns import regex

MANIFEST = "package.json"
_ENDINGS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".d.ts", ".vue", ".svelte", ".json")
_COMPILED = regex(r"(?:\.d\.[cm]?ts|\.[cm]?jsx?)$")
_BUILT = regex(r"^(?:dist|build|lib|out)/(?:(?:esm|cjs|es|types|src)/)?")
_MOST_ENTRIES = 200

#: For `.` and each `./SUBPATH` that a package offers, the files that its manifest names.
_Entries = dict[str, list[str]]


def declared(manifest: str) -> str:
    """A `package.json`'s name and entries, as the index stores them. The map reads what is before a `|`."""
    try:
        data = json.loads(manifest)
        name, exports = data["name"], data.get("exports")
        has_subpaths = isinstance(exports, dict) and all(key.startswith(".") for key in exports)
        entries = {
            key: list(_paths(one)) for key, one in (exports if has_subpaths else {".": exports}).items()
        }
        entries.setdefault(".", []).extend(
            _paths([data.get(key) for key in ("source", "module", "main", "types")])
        )
    except (ValueError, TypeError, KeyError, RecursionError):
        return ""
    kept = {key: list(dict.fromkeys(paths))[:8] for key, paths in list(entries.items())[:_MOST_ENTRIES]}
    return "|" + json.dumps([name, kept], separators=(",", ":")) if name and isinstance(name, str) else ""


def _paths(value: Any) -> Iterator[str]:
    """Under every condition, such as `import` or `types`."""
    if isinstance(value, str):
        yield posixpath.normpath(value)
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _paths(inner)


class ScriptImports:
    """`manifests` are pairs of a path and what `declared` gave for it."""

    def __init__(self, files: Collection[str], manifests: Iterable[tuple[str, str]]) -> None:
        self._files = files
        self._folders: dict[str, _Entries] = {}
        self._named: dict[str, list[str]] = {}
        for path, stored in sorted(manifests):
            with suppress(ValueError, TypeError):
                name, self._folders[posixpath.dirname(path)] = json.loads(stored[1:])
                self._named.setdefault(name, []).append(posixpath.dirname(path))

    def packages_of(self, path: str) -> list[str]:
        """The names of the packages that a file is in."""
        return [
            n for n, folders in self._named.items() if any(not f or path.startswith(f"{f}/") for f in folders)
        ]

    def resolve(self, importer: str, written: str) -> list[str] | None:
        """None if only a build's settings can tell, as for an alias."""
        written = written.partition("?")[0]
        if re.match(r"\.\.?(?:/|$)", written):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), written))
            is_folder = written.rpartition("/")[2] in ("", ".", "..")
            return (not is_folder and self._file(path)) or self._entry("" if path == "." else path, ".")
        parts = written.rstrip("/").split("/")
        size = 2 if written.startswith("@") else 1
        folders = self._named.get("/".join(parts[:size]))
        if not folders:
            return None
        nearest = max(folders, key=lambda one: len(posixpath.commonpath([one, importer])))
        return self._entry(nearest, "/".join([".", *parts[size:]]))

    def _entry(self, folder: str, subpath: str) -> list[str]:
        """A manifest often names what is built, so the source of that name counts too."""
        entries = self._folders.get(folder, {})
        named = list(entries.get(subpath, ()))
        for key, paths in entries.items() if not named else ():
            before, star, after = key.partition("*")
            if star and subpath.startswith(before) and subpath.endswith(after):
                named += [path.replace("*", subpath[len(before) :].removesuffix(after)) for path in paths]
        usual = [subpath, *([f"src/{subpath}"] if folder in self._folders else [])]
        for paths in (named, usual):
            sources = (
                one for path in paths for one in (path, _BUILT.sub("src/", path), _BUILT.sub("", path))
            )
            places = (posixpath.normpath(posixpath.join(folder, one)) for one in sources)
            found = [self._file(p) or self._file(posixpath.normpath(f"{p}/index")) for p in places]
            if any(found):
                return sorted({path for some in found for path in some})
        return []

    def _file(self, path: str) -> list[str]:
        """TypeScript imports `a.ts` as `a.js`."""
        stem = _COMPILED.sub("", path)
        spellings = (path, *(stem + ending for ending in _ENDINGS))
        return [one for one in spellings if one in self._files][:1]
