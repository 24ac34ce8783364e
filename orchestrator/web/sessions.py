"""A browser's session: a cookie holds the credential, which also signs CSRF tokens and flash messages.

A server keeps nothing, so any replica can answer, and a revoked token ends its sessions at once.
"""

import base64
import hmac
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from orchestrator.errors import Refused
from orchestrator.server.auth.authenticators import InvalidCredential, bearer_of
from orchestrator.server.auth.gate import TurnedAway
from orchestrator.server.auth.principal import Principal
from orchestrator.web.addresses import ROOT

#: Browsers drop a cookie of more than 4,096 bytes.
_MOST_FLASHED, _MOST_IN_A_COOKIE = 2500, 3500
#: An issuer's token can be longer than that, and is then split across cookies with these suffixes.
_PARTS = ("", "-part2", "-part3", "-part4")
LONGEST_CREDENTIAL = _MOST_IN_A_COOKIE * len(_PARTS)
_SIGN_IN_SECONDS = 900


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
    def __init__(self, request: Request, credential: str | None = None, *, is_secure: bool = False) -> None:
        # Browsers share cookies among all ports of a host, so the cookie's name includes the port.
        port = request.headers.get("host", "").rpartition(":")[2]
        self._cookie = f"orchestrator-{port}" if port.isascii() and port.isdigit() else "orchestrator"
        self._request = request
        # TLS ends at a proxy, so only a form's `Origin` header shows that the browser uses HTTPS.
        self._is_secure = is_secure or request.headers.get("origin", "").startswith("https:")
        bearer = bearer_of(request.headers)
        sent = "".join(map(self._get, _PARTS)) if bearer is None else bearer
        self.credential = sent if credential is None else credential
        #: The project chosen after a company sign-in. The choice itself grants no access.
        self.project = self._get("-project") if credential is None and bearer is None else ""

    @property
    def headers(self) -> dict[str, str]:
        """The credential, as the authenticators take it."""
        return {"authorization": f"Bearer {self.credential}"} if self.credential else {}

    @property
    def csrf(self) -> str:
        """The CSRF token.

        It covers the project, so that a form cannot change another one chosen in a second tab.
        """
        return self._signature(f"forms {self.project}" if self.project else "forms")

    def require_own_form(self, form: Mapping[str, str]) -> None:
        if self._request.method == "POST" and not is_same(form.get("csrf", ""), self.csrf):
            message = (
                "This form is not from your present session, so nothing was changed. Open the page again."
            )
            raise TurnedAway(403, Refused(message), "CSRF token")

    def begin(self, response: Response, project: str = "") -> Response:
        return self._keep(response, self.credential, project)

    def end(self, response: Response) -> Response:
        return self._keep(response, "", "")

    def choose(self, response: Response, project: str) -> Response:
        return self._set(response, f"{self._cookie}-project", project)

    def depart(self, response: Response, seed: str, then: str) -> Response:
        """Keep, while the browser is at the issuer, the sign-in's secret and the page that was asked for."""
        page = quote(then, safe="", errors="replace")
        value = f"{seed}.{page if len(page) < _MOST_IN_A_COOKIE else ''}"
        return self._set(response, f"{self._cookie}-away", value, _SIGN_IN_SECONDS)

    def departure(self) -> tuple[str, str]:
        seed, _, page = self._get("-away").partition(".")
        return seed, unquote(page)

    def arrive(self, response: Response) -> Response:
        return self._set(response, f"{self._cookie}-away", "")

    def flash(self, response: Response, said: dict[str, Any]) -> Response:
        """Set a flash message for the next page. The last `notices` are dropped if the cookie has no room."""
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

    def _keep(self, response: Response, credential: str, project: str) -> Response:
        values = {
            part: credential[at * _MOST_IN_A_COOKIE :][:_MOST_IN_A_COOKIE] for at, part in enumerate(_PARTS)
        }
        for suffix, value in (values | {"-project": project}).items():
            if value or not suffix or self._get(suffix):
                self._set(response, self._cookie + suffix, value)
        return response

    def _get(self, suffix: str) -> str:
        return self._request.cookies.get(self._cookie + suffix, "")

    def _set(self, response: Response, name: str, value: str, seconds: int | None = None) -> Response:
        """`Lax`, since a browser sends no `Strict` cookie when it comes back from the issuer."""
        lifetime, is_secure = seconds if value else 0, self._is_secure
        response.set_cookie(name, value, lifetime, path=ROOT, secure=is_secure, httponly=True, samesite="lax")
        return response
