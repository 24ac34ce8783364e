"""Fixtures that take many Git processes are built once in each process, and copied after that."""

import os
import shutil

import pygit2
from pygit2.enums import FileMode, SortMode

from orchestrator.base import clock

_REAL_CLOCK = clock.now
#: By name: the folder in which it was built, and the path, mode and bytes of all that it consists of.
_built = {}


def built_once(tmp_path, name, folders, build, holding_paths=()):
    """Put in `tmp_path` the `folders` that `build()` makes there. Gives the folder in which it did.

    `holding_paths` are the files among them in which `tmp_path` itself is written.
    """
    # What was built under one clock is not reused under another.
    name = name, None if clock.now is _REAL_CLOCK else clock.now()
    if name not in _built:
        build()
        _built[name] = tmp_path, [entry for folder in folders for entry in _entries(tmp_path, folder)]
        return tmp_path
    origin, entries = _built[name]
    for folder in folders:
        shutil.rmtree(tmp_path / folder, ignore_errors=True)
    for path, mode, data in entries:
        if data is None:
            os.mkdir(f"{tmp_path}/{path}", mode)  # noqa: PTH102
            continue
        file = os.open(f"{tmp_path}/{path}", os.O_WRONLY | os.O_CREAT, mode)
        os.write(file, data.replace(bytes(origin), bytes(tmp_path)) if path in holding_paths else data)
        os.close(file)
    return origin


def _entries(root, path):
    found = root / path
    yield path, found.stat().st_mode & 0o777, None if found.is_dir() else found.read_bytes()
    for inner in found.iterdir() if found.is_dir() else ():
        if inner.suffix != ".sample":
            yield from _entries(root, f"{path}/{inner.name}")


def is_origin(tmp_path):
    """Whether copies may name a repository in this folder."""
    return any(origin == tmp_path for origin, _ in _built.values())


def point_at(tmp_path, origin, location):
    """Rewrite a copied knowledge repository's history, so that it names the sources in `tmp_path`."""
    repository, parents = pygit2.Repository(location), []
    for old in repository.walk(repository.head.target, SortMode.TOPOLOGICAL | SortMode.REVERSE):
        tree = repository.TreeBuilder(old.tree)
        settings = old.tree["orchestrator.toml"].data.replace(bytes(origin), bytes(tmp_path))
        tree.insert("orchestrator.toml", repository.create_blob(settings), FileMode.BLOB)
        parents = [
            repository.create_commit(None, old.author, old.committer, old.message, tree.write(), parents)
        ]
    repository.head.set_target(*parents)
