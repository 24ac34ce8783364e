"""The projects within a repository: the members of its workspaces, and where each one starts."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from orchestrator.index.map.build_file import Manifest
from orchestrator.index.map.prose import listing
from orchestrator.index.map.summary import Summary
from orchestrator.index.map.tree import Tree, folder_of, is_aside, name_of
from orchestrator.text.markdown import code

_PROGRAM_FILE = re.compile(
    r"__main__\.py|manage\.py|main\.(?:py|rs|swift|dart|[jt]sx?)|Program\.cs|config\.ru|server\.[jt]s"
)
#: In other languages, a function named `main` is a convention and does not mark an entry point.
_STARTS_AT_MAIN = ("go", "c", "cpp", "csharp", "java", "kotlin", "scala", "objc")
_LIBRARY_FILES = ("src/lib.rs", "src/index.ts", "src/index.js", "index.ts", "index.js", "lib/index.js")
_MAX_WORKSPACES = 2
_MAX_GLOBS = 20
_MAX_NAMED = 10


def workspace_lines(tree: Tree, manifests: Sequence[Manifest], folders: Sequence[str]) -> list[str]:
    """Declared workspaces, then the projects that belong to none. `folders` all hold a manifest."""
    lines = []
    workspaces = [manifest for manifest in manifests if manifest.members]
    roots = {"", *(workspace.folder for workspace in workspaces)}
    claimed: list[str] = []
    for workspace in workspaces[:_MAX_WORKSPACES]:
        members = _members(workspace, folders)
        claimed += members
        names = {m.folder: m.name for m in manifests if m.languages == workspace.languages}
        if listed := _listed(tree, workspace, members, names):
            hint = f" Select one with {code(workspace.selector)}." if workspace.selector else ""
            lines.append(f"- {code(workspace.members_source or workspace.path)}: {listed}.{hint}")
    loose = {
        m.folder: code(m.path)
        for m in manifests
        if m.folder not in roots
        and not m.folder.startswith(tuple(claimed))
        and any(command.purpose in ("Build", "Test") for command in m.commands)
        and m.languages
        and tree.magnitude(m.folder, m.languages)
    }
    if loose:
        lines.append(f"- Built separately: {listing(list(loose.values()), 50)}.")
    return lines


def _listed(tree: Tree, workspace: Manifest, members: list[str], names: Mapping[str, str]) -> str:
    """A few members by name, and many by their globs and the largest of them."""
    sizes = {member: tree.magnitude(member) for member in members if member in names}
    ranked = sorted(members, key=lambda member: (is_aside(member), -sizes.get(member, 0), member))
    labels = [_label(member, names.get(member, "")) for member in ranked[: 2 * _MAX_NAMED]]
    globs = [code(glob) for glob in workspace.members if not glob.startswith("!")]
    if len(members) > _MAX_NAMED and len(globs) < len(members):
        return f"{listing(globs, 40)}, such as {listing(labels[:3], 60)}"
    return listing(labels, 90, is_partial=len(labels) < len(members))


def _members(manifest: Manifest, folders: Sequence[str]) -> list[str]:
    from wcmatch import glob as globbing

    def absolute(glob: str) -> str:
        return posixpath.normpath(manifest.folder + glob.removeprefix("!")) + "/"

    def matches(folder: str, globs: Sequence[str]) -> bool:
        # Each star and brace multiplies the work.
        modest = [glob for glob in globs[:_MAX_GLOBS] if len(re.findall(r"\*+|,|\.\.(?!/)", glob)) <= 6]
        flags = globbing.GLOBSTAR | globbing.BRACE | globbing.FORCEUNIX
        return any(globbing.globmatch(folder, glob, flags=flags) for glob in modest)

    wanted = [absolute(glob) for glob in manifest.members if not glob.startswith("!")]
    unwanted = [absolute(glob) for glob in manifest.members if glob.startswith("!")]
    exact, wild = set(wanted), [glob for glob in wanted if re.search(r"[*?[{]", glob)]
    found = (folder for folder in folders if folder in exact or matches(folder, wild))
    return [folder for folder in found if folder != manifest.folder and not matches(folder, unwanted)]


def _label(folder: str, name: str) -> str:
    is_obvious = not name or name == name_of(folder) or name.endswith(folder.rstrip("/")) or len(name) > 40
    return code(folder) if is_obvious else f"{code(folder)} ({code(name)})"


def entry_point_lines(tree: Tree, manifests: Sequence[Manifest]) -> list[str]:
    declared: dict[str, str] = {}
    for manifest in manifests:
        for name, target in manifest.programs:
            declared.setdefault(target, name)
    programs = [path for path, file in tree.code.items() if _is_program(path, file) and path not in declared]
    programs = [
        path for path in programs if not (is_aside(folder := folder_of(path)) or tree.is_platform(folder))
    ]
    programs.sort(key=lambda path: (path.count("/"), -tree.code[path].size, path))
    libraries = {_library(tree, manifest): manifest.folder for manifest in manifests if manifest.name}
    by_size = sorted(filter(None, libraries), key=lambda path: (-tree.magnitude(libraries[path]), path))
    groups = (
        ("Commands", [f"{code(name)} ({code(target)})" for target, name in declared.items() if name]),
        ("Programs", list(map(code, programs))),
        ("Libraries", list(map(code, by_size))),
    )
    return [f"- {label}: {listed}" for label, items in groups if (listed := listing(items, 40))]


def _is_program(path: str, file: Summary) -> bool:
    if file.has_main and (file.language in _STARTS_AT_MAIN or "src/bin/" in path):
        return True
    name = name_of(path)
    # A module of a large library may well be called `server.ts` or `main.py`.
    is_shallow = path.count("/") <= 2 or name in ("main.rs", "Program.cs", "main.swift")
    return is_shallow and bool(_PROGRAM_FILE.fullmatch(name))


def _library(tree: Tree, manifest: Manifest) -> str:
    module = re.sub(r"\W", "_", manifest.name.lower())
    named = (f"src/{module}/__init__.py", f"{module}/__init__.py", f"lib/{module}.ex")
    return tree.first(manifest.folder, *manifest.libraries, *named, *_LIBRARY_FILES)
