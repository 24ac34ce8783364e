"""What an HTTP request passes before it reaches a verb: its host and origin, its sender and its rate."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import urlsplit

from starlette.requests import Request

from orchestrator import clock
from orchestrator.errors import OrchestratorError, Refused, Unavailable
from orchestrator.server.auth.authenticators import Authenticator, InvalidCredential
from orchestrator.server.auth.authority import Caller
from orchestrator.server.auth.principal import Principal
from orchestrator.server.auth.token_file import address_of
from orchestrator.server.served import Served

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class TurnedAway(Exception):
    """A request that reaches no verb. `cause` is for the log, and may say more than the caller is told."""

    def __init__(
        self, status: int, error: OrchestratorError, cause: str, headers: Mapping[str, str] | None = None
    ) -> None:
        self.status = status
        self.error = error
        self.cause = cause
        self.headers = headers


class Gate:
    def __init__(
        self,
        served: Sequence[Served],
        authenticators: Sequence[Authenticator],
        hosts: Collection[str],
        rate: int,
    ) -> None:
        """`hosts` are the server's names beside the loopback ones, and `rate` is in requests a minute."""
        self._authenticators = authenticators
        self._hosts = {*_LOOPBACK, *(_host_name(f"//{host}") or host.lower() for host in hosts)}
        self._rate = rate
        self._minute = clock.now().replace(second=0)
        self._requests: Counter[Principal | str] = Counter()
        self._served = {address_of(one.project): one for one in served}

    def check_addressing(self, request: Request) -> None:
        """A web page must not reach the server through its visitor's browser, even by rebinding a name."""
        hosts = request.headers.getlist("host")
        if len(hosts) != 1 or _host_name(f"//{hosts[0]}") not in self._hosts:
            message = "The server does not answer to this Host. Its operator can allow the name."
            raise TurnedAway(421, Refused(message), f"host {hosts}: see --allow-host")
        for origin in request.headers.getlist("origin"):
            if _host_name(origin) not in self._hosts:
                message = "The server does not answer pages from this Origin."
                raise TurnedAway(403, Refused(message), f"origin {origin}")

    def admit(self, request: Request, headers: Mapping[str, str] | None = None) -> Caller:
        """`headers` hold the credential in place of the request's own. A page gives those of its session."""
        self.check_addressing(request)
        try:
            principal = self._principal(request.headers if headers is None else headers)
            if principal.location not in self._served:
                raise InvalidCredential(f"{principal.actor} is for {principal.location}")
        except InvalidCredential as cause:
            address = request.client.host if request.client else ""
            self._count(address, address)
            message = "Send `Authorization: Bearer TOKEN` with a token for this server that is still valid."
            raise TurnedAway(401, Refused(message), str(cause), {"WWW-Authenticate": "Bearer"}) from None
        self._count(principal, principal.actor)
        return Caller(self._served[principal.location], principal)

    def _principal(self, headers: Mapping[str, str]) -> Principal:
        try:
            for authenticator in self._authenticators:
                if principal := authenticator.authenticate(headers):
                    return principal
        except (OrchestratorError, OSError) as problem:
            message = "The server cannot read its tokens. Its log has the cause."
            raise TurnedAway(503, Unavailable(message), str(problem)) from None
        raise InvalidCredential("no credential")

    def _count(self, key: Principal | str, name: str) -> None:
        now = clock.now()
        if now.replace(second=0) != self._minute:
            self._minute, self._requests = now.replace(second=0), Counter()
        self._requests[key] += 1
        if self._requests[key] > self._rate:
            wait = 60 - now.second
            message = f"The limit is {self._rate} requests a minute. Try again in {wait} seconds."
            raise TurnedAway(429, Refused(message), f"rate of {name}", {"Retry-After": str(wait)})


def _host_name(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None
