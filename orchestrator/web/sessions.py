"""A browser's session: a cookie that holds a credential, and what is signed with it.

A server keeps nothing, so any replica can answer, and a revoked token ends its sessions at once.
"""

import base64
import hmac
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from orchestrator.server.auth.authenticators import InvalidCredential
from orchestrator.server.auth.principal import Principal
from orchestrator.web.addresses import ROOT

#: Browsers drop a cookie of more than 4,096 bytes.
_MOST_FLASHED = 2500


@dataclass(frozen=True)
class Launch:
    """The `Authenticator` of `orchestrator ui`: whoever has the address that it printed is its user."""

    principal: Principal
    secret: str = field(default_factory=lambda: secrets.token_urlsafe(32))
    #: What the cookie holds. Unlike the secret, it is in no browser's history.
    credential: str = field(default_factory=lambda: secrets.token_urlsafe(32))

    def authenticate(self, headers: Mapping[str, str]) -> Principal | None:
        if not is_same(headers.get("authorization", ""), f"Bearer {self.credential}"):
            raise InvalidCredential("not this launch's session")
        return self.principal


def is_same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


class Session:
    def __init__(self, request: Request, credential: str | None = None) -> None:
        # All ports of a host share their cookies.
        port = request.headers.get("host", "").rpartition(":")[2]
        self._cookie = f"orchestrator-{port}" if port.isascii() and port.isdigit() else "orchestrator"
        self._request = request
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        sent = bearer.strip() if scheme.lower() == "bearer" else request.cookies.get(self._cookie, "")
        self.credential = sent if credential is None else credential

    @property
    def headers(self) -> dict[str, str]:
        """The credential, as the authenticators take it."""
        return {"authorization": f"Bearer {self.credential}"} if self.credential else {}

    @property
    def csrf(self) -> str:
        return self._signature("forms")

    def begin(self, response: Response) -> Response:
        return self._set(response, self._cookie, self.credential)

    def end(self, response: Response) -> Response:
        return self._set(response, self._cookie, "")

    def flash(self, response: Response, said: dict[str, Any]) -> Response:
        """Have the next page say something. `notices` loses its last items if the cookie has no room."""
        while len(data := json.dumps(said, ensure_ascii=False).encode()) > _MOST_FLASHED and said["notices"]:
            said = said | {"notices": said["notices"][:-1]}
        text = base64.urlsafe_b64encode(data).decode().rstrip("=")
        return self._set(response, f"{self._cookie}-said", f"{text}.{self._signature(f'flash {text}')}")

    def flashed(self) -> dict[str, Any] | None:
        text, _, signature = self._request.cookies.get(f"{self._cookie}-said", "").partition(".")
        if not is_same(signature, self._signature(f"flash {text}")):
            return None
        said: dict[str, Any] = json.loads(base64.urlsafe_b64decode(f"{text}=="))
        return said

    def clear_flash(self, response: Response) -> Response:
        return self._set(response, f"{self._cookie}-said", "")

    def _signature(self, message: str) -> str:
        key, data = (text.encode(errors="replace") for text in (self.credential, message))
        return hmac.new(key, data, "sha256").hexdigest()

    def _set(self, response: Response, name: str, value: str) -> Response:
        """TLS ends at a proxy, so only the Origin of a form shows that the browser has it."""
        is_secure = self._request.headers.get("origin", "").startswith("https:")
        lifetime = None if value else 0
        response.set_cookie(name, value, lifetime, path=ROOT, secure=is_secure, httponly=True, samesite="lax")
        return response
