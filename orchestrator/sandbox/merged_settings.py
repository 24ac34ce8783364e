"""Add our entries to someone's settings file, and take exactly those out again."""

import json
import os
import re
import stat
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from orchestrator.base.errors import BadInput, Conflict, Refused
from orchestrator.base.models import Model, matching
from orchestrator.base.patterns import regex
from orchestrator.hosts.own_program import FOR_USER, NAME, SERVE_IN
from orchestrator.text import jsonc
from orchestrator.text.jsonc import Route

_BOM = "\ufeff"
_HOOK = regex(rf" sandbox hook \w+ --host \w+( {FOR_USER})? \|\| true$")
#: The keys of a server that say which program it is.
_PROGRAM = ("command", "args")


class Entry(NamedTuple):
    """Our server, a hook or another item of a list, or the value of a key."""

    route: tuple[str, ...]
    value: Any
    is_item: bool

    @property
    def is_server(self) -> bool:
        return not self.is_item and self.route[-1] == NAME

    @property
    def slot(self) -> str:
        """What stays the same when the program moves, or an option changes."""
        hook = _HOOK.search(_line(self.value))
        return json.dumps([self.route, hook[0] if hook else self.value if self.is_item else None])

    @property
    def is_signed(self) -> bool:
        """Whether only `setup` writes such an entry, so that it is known as ours with no record."""
        if self.is_server:
            return f'"serve", "{SERVE_IN}"' in json.dumps(self.value, default=str)
        return (hook := _HOOK.search(_line(self.value))) is not None and hook[1] is not None


class Added(Model):
    """What is ours in one file."""

    entries: tuple[Entry, ...] = ()
    #: Each object or list that was empty, with its text, or that was not there, with none.
    containers: tuple[tuple[tuple[str, ...], Annotated[str, matching(r"(\[\s*\]|\{\s*\})?")]], ...] = ()
    #: The top-level values that only a new file gets. None if the file had settings.
    skeleton: dict[str, Any] | None = None
    #: The white space that the file held, if that was all. None if it had more, or did not exist.
    blank: Annotated[str, matching(r"\s*")] | None = None


class Merged(NamedTuple):
    #: None if the file is not needed.
    data: bytes | None
    added: Added
    #: Whether a server of our name is someone's own, and was left as it is.
    has_other_server: bool = False


def entries(content: Mapping[str, Any], route: tuple[str, ...] = ()) -> Iterator[Entry]:
    for key, value in content.items():
        if isinstance(value, list):
            yield from (Entry((*route, key), item, True) for item in value)
        elif isinstance(value, dict) and key != NAME:
            yield from entries(value, (*route, key))
        elif route:
            yield Entry((*route, key), value, False)


def merge(name: str, data: bytes | None, wanted: Mapping[str, Any], earlier: Added) -> Merged:
    """Make `wanted` all that is ours in the file `name`. An entry that is already someone's stays theirs."""
    try:
        text = (data or b"").decode()
        file = (_Toml if name.endswith(".toml") else _Json)(text.removeprefix(_BOM), earlier)
        if wanted and file.is_blank:
            file.begin({k: v for k, v in wanted.items() if not isinstance(v, dict | list)}, data is not None)
        if file.is_blank and not wanted:
            return Merged(data, Added())
        ours, has_other_server = _update(file, list(entries(wanted)), earlier)
        result = file.finished(keeps_ours=bool(wanted))
    except UnicodeDecodeError:
        raise BadInput(f"{name} is not UTF-8 text. Save it as UTF-8, and try again.") from None
    except (ValueError, RecursionError) as cause:
        raise BadInput(f"{name} cannot be read as settings ({cause}). Fix that, and try again.") from None
    added = Added(
        entries=tuple(ours),
        containers=tuple(file.containers.items()),
        skeleton=file.skeleton,
        blank=file.blank,
    )
    if result is None:
        return Merged(None, Added())
    return Merged((_BOM * text.startswith(_BOM) + result).encode(), added, has_other_server)


def write(path: Path, old: bytes | None, new: bytes | None) -> None:
    """Replace a person's file in one step. It keeps its mode, and a link to it stays a link."""
    real = Path(os.path.realpath(path))
    if new is None and not path.is_symlink():
        path.unlink(missing_ok=True)
        return
    if new is None:
        new = b"{}\n" if ".json" in path.suffix else b""
    mode = 0o600 if old is None else stat.S_IMODE(real.stat().st_mode)
    real.parent.mkdir(parents=True, exist_ok=True)
    temporary = real.with_name(f".{real.name}.{os.urandom(6).hex()}.tmp")
    try:
        with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(new)
            file.flush()
            os.fsync(file.fileno())
        if old is not None:
            with suppress(PermissionError):
                os.chown(temporary, real.stat().st_uid, real.stat().st_gid)
        temporary.chmod(mode)
        if read(path) != old:
            raise Conflict(f"Another program has just changed {path}. Try again.")
        temporary.replace(real)
    finally:
        temporary.unlink(missing_ok=True)


def read(path: Path) -> bytes | None:
    if path.exists() and not path.is_file():
        raise BadInput(f"{path} is not a plain file. Move it away, and try again.")
    return path.read_bytes() if path.exists() else None


def require_writable(path: Path) -> None:
    """Renaming over a read-only file would succeed, against its owner's wish."""
    if path.exists() and not path.stat().st_mode & stat.S_IWUSR:
        raise Refused(f"{path} is read-only. Make it writable, and try again.")


def _update(file: "_Json", wanted: list[Entry], earlier: Added) -> tuple[list[Entry], bool]:
    known = {entry.slot: entry for entry in (*filter(lambda e: e.is_signed, wanted), *earlier.entries)}
    ours, has_other_server = [], False
    for slot in known.keys() - {entry.slot for entry in wanted}:
        while found := _find(file.value, known[slot]):
            _take_out(file, found[-1])
    for entry in wanted:
        old = known.get(entry.slot)
        if old and (found := _find(file.value, old)):
            for copy in reversed(found[1:]):
                _take_out(file, copy)
            _renew(file, found[0], old, entry)
        elif _find(file.value, entry) or (not entry.is_item and _get(file.value, entry.route) is not None):
            has_other_server |= entry.is_server and not _find(file.value, entry)
            continue
        else:
            file.add(entry)
        ours.append(entry)
    return ours, has_other_server


def _find(settings: Any, entry: Entry) -> list[Route]:
    """Where `entry` is, even with other options. For a hook, that is the object with its command."""
    there = _get(settings, entry.route)
    if not entry.is_item:
        is_same: bool = there == entry.value
        if entry.is_server and isinstance(there, dict):
            is_same = all(there.get(key) == entry.value.get(key) for key in _PROGRAM)
            is_same |= entry.is_signed and entry._replace(value=there).is_signed
        return [entry.route] * is_same
    items = dict(enumerate(there if isinstance(there, list) else ()))
    if not (line := _line(entry.value)):
        return [(*entry.route, at) for at, item in items.items() if item == entry.value]
    hooks: dict[Route, Any] = {}
    for at, item in items.items():
        if isinstance(inner := _get(item, ("hooks",)), list):
            hooks |= {(*entry.route, at, "hooks", n): hook for n, hook in enumerate(inner)}
        else:
            hooks[*entry.route, at] = item
    return [
        route
        for route, hook in hooks.items()
        if _line(hook) == line or (entry.is_signed and entry._replace(value=hook).slot == entry.slot)
    ]


def _take_out(file: "_Json", route: Route) -> None:
    """A hook's group goes with it, unless someone has put another hook there."""
    is_alone = len(route) > 3 and route[-2] == "hooks" and len(_get(file.value, route[:-1])) == 1
    file.delete(route[:-2] if is_alone else route)


def _renew(file: "_Json", route: Route, old: Entry, new: Entry) -> None:
    """An entry that its owner has changed keeps all but the program that it starts."""
    whole = route[: len(old.route) + old.is_item]
    if _get(file.value, whole) == old.value:
        route, value = whole, new.value
    elif new.is_server:
        value = _get(file.value, route) | {key: new.value[key] for key in _PROGRAM if key in new.value}
    else:
        route, value = (*route, "command"), _line(new.value)
    if _get(file.value, route) != value:
        file.replace(route, value)


def _line(hook: object) -> str:
    line = _get(hook, ("command",)) or _get(hook, ("hooks", 0, "command"))
    return line if isinstance(line, str) else ""


def _get(value: Any, route: Route) -> Any:
    try:
        return reduce(getitem, route, value)
    except (KeyError, IndexError, TypeError):
        return None


class _Json:
    """A file's text, as it is being edited."""

    def __init__(self, text: str, earlier: Added) -> None:
        self.text, self.containers = text, dict(earlier.containers)
        self.skeleton, self.blank = earlier.skeleton, earlier.blank
        if not self.is_blank and not isinstance(self.value, dict):
            raise ValueError("it is no object")

    @property
    def is_blank(self) -> bool:
        return jsonc.is_blank(self.text)

    @property
    def value(self) -> Any:
        return jsonc.parse(self.text).value

    def begin(self, skeleton: dict[str, Any], exists: bool) -> None:
        comments = self.text if self.text.strip() else ""
        self.containers = {}
        if not comments:
            self.skeleton, self.blank = skeleton, self.text if exists else None
        self.text = comments + "\n" * (comments[-1:] not in "\n") + json.dumps(skeleton, indent=2) + "\n"

    def add(self, entry: Entry) -> None:
        route = entry.route if entry.is_item else entry.route[:-1]
        for depth in range(len(route) + 1):
            here, kind = route[:depth], list if entry.is_item and depth == len(route) else dict
            if here and here[-1] not in _get(self.value, here[:-1]):
                self.text, self.containers[here] = jsonc.add(self.text, here[:-1], here[-1], kind()), ""
            if not isinstance(_get(self.value, here), kind):
                raise ValueError(f"`{'.'.join(here)}` must be {'a list' if kind is list else 'an object'}")
            if not (source := jsonc.source(self.text, here))[1:-1].strip():
                self.containers.setdefault(here, source)
        self.text = jsonc.add(self.text, route, None if entry.is_item else entry.route[-1], entry.value)

    def replace(self, route: Route, value: Any) -> None:
        self.text = jsonc.replace(self.text, route, value)

    def delete(self, route: Route) -> None:
        self.text = jsonc.delete(self.text, route)

    def finished(self, *, keeps_ours: bool) -> str | None:
        """The text, without what only held our entries. None if that was the whole file."""
        for route in sorted(self.containers, key=len, reverse=True):
            if _get(self.value, route) in ({}, []) and not jsonc.source(self.text, route)[1:-1].strip():
                if source := self.containers.pop(route):
                    self.text = jsonc.replace_source(self.text, route, source)
                elif route:
                    self.delete(route)
        with suppress(ValueError):
            if not keeps_ours and json.loads(self.text) == self.skeleton:
                return self.blank
        return self.text


class _Toml(_Json):
    """It takes only a server. That is edited as text, since tomlkit drops the comments after a table."""

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()

    @property
    def value(self) -> Any:
        return tomllib.loads(self.text)

    def begin(self, skeleton: dict[str, Any], exists: bool) -> None:
        self.text, self.skeleton, self.blank = "", skeleton, self.text if exists else None

    def add(self, entry: Entry) -> None:
        import tomlkit

        if not isinstance(self.value.get(entry.route[0], {}), dict):
            raise ValueError(f"`{entry.route[0]}` must be a table")
        newline = jsonc.line_end(self.text)
        block = tomlkit.dumps({entry.route[0]: {NAME: entry.value}}).strip().replace("\n\n", "\n")
        block, body = block.replace("\n", newline), self.text.removesuffix(newline)
        self._change(
            f"{body}{newline * 2}{block}{self.text[len(body) :]}" if self.text else block + newline,
            entry.route,
            entry.value,
        )

    def replace(self, route: Route, value: Any) -> None:
        self.delete(route)
        self.add(Entry((str(route[0]), NAME), value, False))

    def delete(self, route: Route) -> None:
        # Each of its tables, up to the last line that is no comment.
        line = r"(?:\r?\n[ \t]*(?:#[^\r\n]*)?)*\r?\n[ \t]*[^\s\[#][^\r\n]*"
        table = rf"(?:\A|(?:\r?\n){{1,2}})\[{route[0]}\.{NAME}[\].][^\r\n]*(?:{line})*"
        rest = re.sub(table, "", self.text)
        self._change(
            re.sub(r"\A(?:\r?\n){1,2}", "", rest) if re.match(table, self.text) else rest, route, None
        )

    def _change(self, text: str, route: Route, server: Any) -> None:
        """Take `text` if it differs by `server` alone. It does not where the servers are an inline table."""
        import tomlkit

        def with_server(settings: Any) -> Any:
            servers = settings.setdefault(route[0], {})
            servers.pop(NAME, None)
            servers.update({NAME: server} if server else {})
            return settings

        with suppress(ValueError):
            if {route[0]: {}} | tomllib.loads(text) == with_server(self.value):
                self.text = text
                return
        self.text = tomlkit.dumps(with_server(tomlkit.parse(self.text)))
        tomllib.loads(self.text)

    def finished(self, *, keeps_ours: bool) -> str | None:
        return self.blank if not keeps_ours and not self.text and self.skeleton is not None else self.text
