"""The `linguist-*` attributes that a tree's `.gitattributes` files give to its paths.

`git check-attr` can read a commit only from Git 2.40 on, and it also applies the machine's own attribute
files.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

FILE_NAME = ".gitattributes"

_LINE = re.compile(r'\s*(?:"([^"]+)"|([^#\s]\S*))\s+(.*linguist-.*)')
_ATTRIBUTE = re.compile(r"(?<!\S)([-!]?)linguist-(vendored|generated|documentation)(?:=(\S*))?(?!\S)")


class _Rule(NamedTuple):
    folder: str
    matches: Callable[[str], bool]
    #: None takes an attribute back to unspecified.
    marks: dict[str, bool | None]


class Attributes:
    def __init__(self, files: Mapping[str, bytes], own_folders: Iterable[str] = ()) -> None:
        """`files` are the attribute files, by path.

        `own_folders` are not vendored unless those mark them so.
        """
        self._own_folders = tuple(own_folders)
        self._rules = [
            _rule(path.removesuffix(FILE_NAME), found[1] or found[2], found[3])
            for path in sorted(files, key=lambda path: (path.count("/"), path))
            for line in files[path].decode("utf-8-sig", errors="replace").splitlines()
            # Git itself ignores longer lines.
            if len(line) < 2048 and (found := _LINE.match(line))
        ]

    def marks(self, path: str) -> dict[str, bool]:
        """Later lines and deeper files win."""
        marks: dict[str, bool | None] = {"vendored": False} if path.startswith(self._own_folders) else {}
        for rule in self._rules:
            if path.startswith(rule.folder) and rule.matches(path[len(rule.folder) :]):
                marks |= rule.marks
        return {mark: value for mark, value in marks.items() if value is not None}


def _rule(folder: str, pattern: str, attributes: str) -> _Rule:
    from wcmatch import glob

    marks = {
        name: None if sign == "!" else sign != "-" and value != "false"
        for sign, name, value in _ATTRIBUTE.findall(attributes)
    }
    # Unlike in `.gitignore`, a pattern that names a folder says nothing about the files in it.
    anchored = pattern.lstrip("/") if "/" in pattern else f"**/{pattern}"
    return _Rule(
        folder, glob.compile(anchored, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX).match, marks
    )
