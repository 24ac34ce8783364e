"""`setup`: our hooks, server and permissions in a user's own settings of each host."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from orchestrator.base.errors import BadInput, Conflict, OrchestratorError, needs_extra
from orchestrator.base.models import Model
from orchestrator.hosts import host_registry, own_program
from orchestrator.hosts.host_protocol import Host, UserFile
from orchestrator.sandbox import agent_files, generated_files, joined, merged_settings
from orchestrator.sandbox.merged_settings import Added
from orchestrator.store import disk


@dataclass
class HostSetup:
    name: str
    #: The files that hold our entries. After a removal, those that held them.
    files: list[Path] = field(default_factory=list)
    #: Those that this run changed.
    changed: list[Path] = field(default_factory=list)
    #: What a person must still do, and what their own settings hold back.
    notes: list[str] = field(default_factory=list)
    #: Why its files could not be changed.
    problem: str | None = None


class _HostRecord(Model):
    """What is ours in a host's files. It is kept outside them, since a host may refuse an unknown key."""

    files: dict[str, Added] = {}  # noqa: RUF012
    #: The folders that were made for them.
    folders: tuple[str, ...] = ()


class _Change(NamedTuple):
    path: Path
    old: bytes | None
    new: bytes | None
    added: Added


def set_up(names: Sequence[str] = (), *, remove: bool = False) -> list[HostSetup]:
    """For the named hosts, or else for each that is installed. One host's problem stops no other."""
    agent_files.require_posix()
    hosts = [host_registry.named(name) for name in dict.fromkeys(names)] or list(
        filter(_is_installed, host_registry.every())
    )
    if not hosts and not remove:
        raise BadInput(
            f"No agent host was found. Install one, or name it with --host: {host_registry.CHOICES}."
        )
    results = [HostSetup(host.name) for host in hosts]
    for host, result in zip(hosts, results, strict=True):
        try:
            _apply(host, result, remove)
        except OrchestratorError as problem:
            result.problem = str(problem)
        except OSError as problem:
            result.problem = (
                f"{problem.filename} cannot be used ({problem.strerror}). Fix that, and try again."
            )
    return results


def has_run(name: str) -> bool:
    return _record_file(host_registry.named(name)).exists()


def has_settings(host: Host) -> bool:
    return host.user_folder().is_dir() or _record_file(host).exists()


def _is_installed(host: Host) -> bool:
    return has_settings(host) or any(map(shutil.which, host.programs or [host.name]))


def is_set_up(host: Host) -> bool:
    return any(change.old != change.new for change in _planned(host, _record(host), [], remove=True))


def outdated(host: Host, notes: list[str]) -> list[Path]:
    """The files that `setup` would change."""
    return [one.path for one in _planned(host, _record(host), notes, remove=False) if one.old != one.new]


def _apply(host: Host, result: HostSetup, remove: bool) -> None:
    record = _record(host)
    planned = list(_planned(host, record, result.notes, remove=remove))
    changes = [change for change in planned if change.old != change.new]
    for change in changes:
        merged_settings.require_writable(change.path)
    missing = {str(folder) for change in changes for folder in change.path.parents if not folder.exists()}
    folders = tuple(sorted({*record.folders, *missing}, reverse=True))
    files = {str(change.path): change.added for change in planned}
    if not remove:
        # First, so that an interrupted run leaves nothing that a removal would not know.
        _save(host, _HostRecord(files=files, folders=folders))
    for change in changes:
        merged_settings.write(change.path, change.old, change.new)
        result.changed.append(change.path)
    result.files = result.changed if remove else [change.path for change in planned if change.new is not None]
    if remove:
        _record_file(host).unlink(missing_ok=True)
        for folder in (_record_file(host).parent, *map(Path, folders)):
            with suppress(OSError):
                folder.rmdir()
    elif changes and host.after_setup:
        result.notes.append(host.after_setup)


def _planned(host: Host, record: _HostRecord, notes: list[str], *, remove: bool) -> Iterator[_Change]:
    program, has_server = own_program.installed(), own_program.has_server()
    possible = {file.path: file.content for file in host.user_files(program, mcp=True)}
    wanted = {} if remove else {file.path: file.content for file in host.user_files(program, mcp=has_server)}
    if not remove:
        notes += host.user_limits() + [needs_extra("Giving it the MCP tools", "server")] * (not has_server)
    # Files in another folder belong to another profile of the host, which stays set up.
    others = [Path(path) for path in record.files if remove or Path(path).is_relative_to(host.user_folder())]
    for path in dict.fromkeys((*possible, *others)):
        old, earlier = merged_settings.read(path), record.files.get(str(path), Added())
        content = possible.get(path, {} if earlier != Added() else "")
        if isinstance(content, str):
            yield _whole(UserFile(path, wanted.get(path, "")), old, notes)
            continue
        signed = [entry for entry in merged_settings.entries(content) if entry.is_signed]
        earlier = earlier.changed(entries=(*signed, *earlier.entries))
        ours = wanted.get(path, {})
        assert not isinstance(ours, str)
        merged = merged_settings.merge(str(path), old, ours, earlier)
        if merged.has_other_server:
            notes.append(
                f"{path} has your own server named {own_program.NAME}, which was kept in place of ours."
            )
        yield _Change(path, old, merged.data, merged.added)


def _whole(file: UserFile, old: bytes | None, notes: list[str]) -> _Change:
    """A file that is ours alone, until someone edits it."""
    name = file.path.name
    new = generated_files.with_marker(name, str(file.content).encode(), "setup") if file.content else None
    if old is not None and not generated_files.is_untouched(name, old):
        if new is not None:
            raise Conflict(f"{file.path} was edited, or not written by `setup`. Move it away, and try again.")
        notes.append(f"{file.path} was edited, or not written by `setup`, so it was kept.")
        new = old
    return _Change(file.path, old, new, Added())


def _record_file(host: Host) -> Path:
    return joined.state_folder() / "setup" / f"{host.name}.json"


def _record(host: Host) -> _HostRecord:
    """Without it, our hooks and our server are still known by their command lines."""
    with suppress(OSError, ValueError, BadInput):
        return _HostRecord.checked(json.loads(_record_file(host).read_bytes()), "")
    return _HostRecord()


def _save(host: Host, record: _HostRecord) -> None:
    earlier = _record(host)
    record = record.changed(files=earlier.files | record.files)
    if record != earlier:
        disk.write_atomically(_record_file(host), os.fsencode(json.dumps(record.as_dict())))
