"""Access tokens, and the file that holds their hashes."""

import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from pydantic import AwareDatetime, ConfigDict, Field

from orchestrator.api.operations import Role
from orchestrator.base import audiences, clock, limits
from orchestrator.base.errors import BadInput, Conflict, NotFound
from orchestrator.base.payloads import Payload
from orchestrator.project import Project
from orchestrator.store import cache, disk
from orchestrator.text import decoding, display
from orchestrator.text.redaction import credential_families

State = Literal["active", "expired", "revoked"]

_NAME = re.compile(r"\w(?:[\w.@#/-]{0,98}\w)?")
_MOST_SIGNED_OUT = 5000


class Token(Payload):
    # An unknown key might be a later release's restriction on the token, so it is an error.
    model_config = ConfigDict(extra="forbid")

    name: str
    sha256: str
    role: Role
    account: str
    project: str
    #: Whoever can push can edit the account and project, but not where the repository is.
    location: str
    demand: str | None = None
    audience: str | None = None
    #: Whether a person signs in with a passphrase. `sha256` is then only the entry's id.
    passphrase: bool | None = None
    created_at: AwareDatetime
    created_by: str
    expires_at: AwareDatetime | None = None
    revoked_at: AwareDatetime | None = None
    revoked_by: str | None = None

    @property
    def state(self) -> State:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= clock.now() else "active"

    def described(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude={"sha256"}) | {
            "state": self.state,
            "passphrase": bool(self.passphrase),
        }


class Sessions(Payload):
    """What the replicas must agree on about browsers' sessions."""

    #: Encrypts the cookies. It signs nobody in, since a cookie must also hold a valid token.
    key: str = Field(default_factory=lambda: f"{secrets.token_urlsafe(32)}=", pattern=r"^[A-Za-z0-9_-]{43}=$")
    signed_out: tuple[str, ...] = ()

    def without(self, session_id: str) -> "Sessions":
        """When the list is full, a new key ends every session, and the list starts again."""
        if len(self.signed_out) >= _MOST_SIGNED_OUT:
            return Sessions()
        return Sessions(key=self.key, signed_out=(*self.signed_out, session_id))


class _FileContent(Payload):
    format: Literal[1] = 1
    tokens: tuple[Token, ...] = ()
    sessions: Sessions | None = None


@dataclass(frozen=True)
class NewToken:
    #: Shown once, and stored nowhere.
    secret: str
    token: Token


class TokenFile:
    """The file is read at each use, so a revocation needs no restart."""

    def __init__(self, given: str | None = None) -> None:
        chosen = given or os.environ.get("ORCHESTRATOR_TOKENS") or disk.settings_folder() / "tokens.json"
        self.path = Path(chosen).expanduser().absolute()
        self._parsed: tuple[bytes, dict[str, Token], Sessions | None] = (b"", {}, None)

    def find(self, secret: str) -> Token | None:
        return self._read()[0].get(hashed(secret))

    def of(self, project: Project) -> list[Token]:
        """Oldest first. It does not read the repository, so a token can be revoked while that is down."""
        return [one for one in self._read()[0].values() if one.location == address_of(project)]

    def passphrases(self) -> list[Token]:
        """Those of every project, whatever their state."""
        return [one for one in self._read()[0].values() if one.passphrase]

    def create(
        self,
        project: Project,
        name: str,
        role: Role,
        *,
        demand: str | None = None,
        expires: str | None = None,
        audience: str | None = None,
    ) -> NewToken:
        """`expires` is a span such as `90m`, `8h` or `30d`."""
        issued = self._new(project, name, role, demand, expires, audience)
        with self._editing() as tokens:
            self._require_free(project, issued.token.name)
            tokens[issued.token.sha256] = issued.token
        return issued

    def set_passphrase(
        self,
        project: Project,
        name: str,
        passphrase: str,
        role: Role | None = None,
        *,
        demand: str | None = None,
        expires: str | None = None,
        audience: str | None = None,
    ) -> Token:
        """An earlier passphrase of that name is revoked, and passes on whatever is not given."""
        import asyncio

        from orchestrator.server.auth.passphrases import Passphrases
        from orchestrator.server.auth.state import State

        name, state = decoding.clean(name, "The name", limits.REASON_BYTES), State(self.path)
        if state.path:
            require_outside(state.path, project, "state")
        with self._editing() as tokens:
            namesakes = [one for one in self.passphrases() if (one.name, one.state) == (name, "active")]
            old = next((one for one in namesakes if one.location == address_of(project)), None)
            if old:
                role, demand, audience = role or old.role, demand or old.demand, audience or old.audience
                tokens[old.sha256] = old.model_copy(update=_revocation(project))
            else:
                self._require_free(project, name)
            token = self._new(project, name, role or "writer", demand, expires, audience).token
            ends = token.expires_at or (old.expires_at if old else None)
            token = tokens[token.sha256] = token.model_copy(update={"passphrase": True, "expires_at": ends})
            # The hash is stored first, so that a failure leaves the earlier passphrase as it was.
            asyncio.run(Passphrases(state).set(token, passphrase, namesakes))
        if old:
            self._forget_hash(old)
        return token

    def _forget_hash(self, token: Token) -> None:
        import asyncio

        from orchestrator.server.auth.passphrases import Passphrases
        from orchestrator.server.auth.state import State

        asyncio.run(Passphrases(State(self.path)).forget(token))

    def _require_free(self, project: Project, name: str) -> None:
        if any(one.name == name and one.state == "active" for one in self.of(project)):
            raise Conflict(f"A token named {name} is active. Revoke it first, or choose another name.")

    def _new(
        self,
        project: Project,
        name: str,
        role: Role,
        demand: str | None,
        expires: str | None,
        audience: str | None,
    ) -> NewToken:
        name = decoding.clean(name, "The name", limits.REASON_BYTES)
        if not _NAME.fullmatch(name) or credential_families(name):
            raise BadInput(
                "A token's name has up to 100 letters, digits and any of . _ - @ # /, "
                "and starts and ends with a letter or digit."
            )
        if demand is not None and role == "admin":
            raise BadInput("An admin acts on the whole project. Leave out --demand, or use --role writer.")
        require_outside(self.path, project, "token")
        config = project.workspace.read().config
        secret = f"okt_{secrets.token_urlsafe(32)}"
        token = Token(
            name=name,
            sha256=hashed(secret),
            role=role,
            account=config.account,
            project=config.project,
            location=address_of(project),
            demand=None if demand is None else project.demands.show(demand).id,
            audience=audiences.clean(audience or "") or None,
            created_at=clock.now(),
            created_by=project.workspace.actor,
            expires_at=None if expires is None else clock.now() + _span(expires),
        )
        return NewToken(secret, token)

    def revoke(self, project: Project, name: str) -> Token:
        """The entry stays, as the record of who revoked it and when."""
        name = decoding.clean(name, "The name", limits.REASON_BYTES)
        with self._editing() as tokens:
            named = [one for one in self.of(project) if one.name == name]
            if not named:
                raise NotFound(f"{self.path} has no token '{name}' for this project. See `token list`.")
            ended = _revocation(project)
            tokens |= {one.sha256: one.model_copy(update=ended) for one in named if not one.revoked_at}
        if named[-1].passphrase:
            # The revocation stands, even where the state or its libraries are not at hand.
            with suppress(ImportError, BadInput):
                self._forget_hash(named[-1])
        return tokens[named[-1].sha256]

    def sessions(self) -> Sessions | None:
        return self._read()[1]

    def change_sessions(self, change: Callable[[Sessions], Sessions]) -> Sessions:
        with self._locked():
            tokens, before = self._read()
            after = change(before or Sessions())
            self._write(tokens, after)
        return after

    def _read(self) -> tuple[dict[str, Token], Sessions | None]:
        try:
            decoding.check_size(self.path.stat().st_size, limits.IMPORT_BYTES, str(self.path))
            data = self.path.read_bytes()
        except FileNotFoundError:
            return {}, None
        parsed = self._parsed
        if data != parsed[0]:
            name = str(self.path)
            stored = _FileContent.checked(
                decoding.parse_json(decoding.decode(data, name, limits.IMPORT_BYTES), name), name
            )
            parsed = self._parsed = (data, {token.sha256: token for token in stored.tokens}, stored.sessions)
        return parsed[1:]

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Token]]:
        with self._locked():
            tokens = dict(self._read()[0])
            yield tokens
            self._write(tokens, self.sessions())

    def _locked(self) -> AbstractContextManager[None]:
        file = self.path.resolve()
        file.parent.mkdir(parents=True, exist_ok=True)
        return disk.locked(file.with_name(f"{file.name}.lock"))

    def _write(self, tokens: dict[str, Token], sessions: Sessions | None) -> None:
        stored = _FileContent(tokens=tuple(tokens.values()), sessions=sessions)
        content = stored.model_dump(mode="json", exclude_none=True)
        _replace(self.path.resolve(), json.dumps(content, ensure_ascii=False, indent=2) + "\n")


def _revocation(project: Project) -> dict[str, object]:
    return {"revoked_at": clock.now(), "revoked_by": project.workspace.actor}


def address_of(project: Project) -> str:
    """The address that a token is bound to.

    It is barely normalised, since another port, SSH user or letter case can be another repository.
    """
    return address_at(project.location)


def address_at(location: str) -> str:
    if location.startswith("file:///"):
        return str(Path(unquote(location.removeprefix("file://"))).resolve())
    return location.rstrip("/")


def require_outside(path: Path, project: Project, kind: Literal["token", "access", "audit", "state"]) -> None:
    """Refuse a path in the knowledge repository, which agents may push to, or in the disposable cache."""
    places = {"the cache": cache.root(), "the knowledge repository": Path(address_of(project))}
    option = {"token": "--tokens", "state": "ORCHESTRATOR_STATE"}.get(kind, f"--{kind}")
    for what, folder in places.items():
        if path.resolve().is_relative_to(folder.resolve()):
            raise BadInput(f"The {kind} file {path} is inside {what}. Name another with {option}.")


def _replace(file: Path, content: str) -> None:
    """Replace the file atomically and sync it, since a revocation must survive a power cut.

    A new file is readable only by its owner. An existing one keeps its mode and, if it can, its owner.
    """
    staged = file.with_name(f"{file.name}.new")
    staged.touch(0o600)
    with suppress(FileNotFoundError):
        shutil.copymode(file, staged)
    _give_to_owner(file, staged)
    with staged.open("w", encoding="utf-8") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    staged.replace(file)
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def create_for(token_file: Path, path: Path) -> None:
    """Create `path` unless it exists, for the token file's owner alone."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        _give_to_owner(token_file, path)


def _give_to_owner(of: Path, path: Path) -> None:
    """The server and its operator both write these files, and one of them may be root."""
    with suppress(FileNotFoundError, PermissionError, AttributeError):
        os.chown(path, of.stat().st_uid, of.stat().st_gid)


def hashed(secret: str) -> str:
    """A secret is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _span(given: str) -> timedelta:
    if span := clock.span(given, "mhd"):
        return span
    raise BadInput(f"--expires is '{display.one_line(given, 40)}'. Give a span such as 90m, 8h or 30d.")
