"""Streamable MCP and REST over HTTP. Replicas keep no session state, so any of them can answer any call."""

import logging
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from typing import Any

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic_core import from_json, to_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import Message, Receive, Scope, Send

from orchestrator.api.operations import Operation
from orchestrator.base import limits
from orchestrator.base.errors import BadInput, NotFound, OrchestratorError, Refused
from orchestrator.project import Project
from orchestrator.server import failures, logs, openapi
from orchestrator.server.auth import authorisation_server, resource
from orchestrator.server.auth.access_file import PROJECT_NAME, AccessFile
from orchestrator.server.auth.authenticators import BearerTokens
from orchestrator.server.auth.gate import Gate, TurnedAway, signing_in
from orchestrator.server.auth.state import State
from orchestrator.server.auth.token_file import TokenFile, address_of, require_outside
from orchestrator.server.calls import call
from orchestrator.server.served import Served
from orchestrator.server.tools import Connection, Context, mcp_server
from orchestrator.server.verbs import TOOLS, VERBS, Verb
from orchestrator.server.webhooks import Receiver
from orchestrator.text.display import human_size, one_line
from orchestrator.text.redaction import redact
from orchestrator.version import __version__

_SHUTDOWN_SECONDS = 30


def application(
    projects: Sequence[Project],
    tokens: TokenFile,
    *,
    hosts: Collection[str] = (),
    rate: int = limits.REQUESTS_PER_MINUTE,
    pages: Callable[[Gate], Sequence[BaseRoute]] = lambda _: (),
    access: AccessFile | None = None,
) -> Starlette:
    """The ASGI application. `hosts` are its names beside the loopback ones, and `pages` gives more routes."""
    served = [Served(project) for project in projects]
    gate = Gate(served, [BearerTokens(tokens)], hosts, rate, access, tokens)
    prefixes = ("", resource.PROJECT_PREFIX) if access else ("",)
    receiver = Receiver(served, os.environ)
    mcp = _Mcp(gate)
    description = cache(openapi.description)

    async def health(_: Request) -> Response:
        return _json({"status": "ok", "version": __version__})

    async def describe(request: Request) -> Response:
        gate.check_addressing(request)
        return _json(description())

    async def webhook(request: Request) -> Response:
        reply = await receiver.receive(request.headers, await body_of(request, limits.EVENT_BYTES))
        return _json(reply.body, reply.status)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        assert gate.logins
        async with gate.logins.running(), mcp.sessions.run():
            yield

    return Starlette(
        routes=[
            Route("/health", health),
            Route("/openapi.json", describe),
            *(Route(f"{prefix}/mcp", mcp) for prefix in prefixes),
            *_sign_in_routes(gate, prefixes),
            *([Route("/webhook", webhook, methods=["POST"])] if receiver.is_on else []),
            *(
                Route(f"{prefix}/v1/{verb.name}", _rest(gate, verb), methods=["POST"])
                for prefix in prefixes
                for verb in VERBS.values()
            ),
            *pages(gate),
        ],
        exception_handlers={TurnedAway: _turn_away, HTTPException: _turn_away},
        lifespan=lifespan,
    )


def check(projects: Sequence[Project], tokens: TokenFile, access: AccessFile | None = None) -> None:
    """Refuse to start with nothing to serve. One broken project does not stop the others."""
    problems = []
    named = _check_access(projects, access) if access else set()
    state = State(tokens.path)
    for project in projects:
        require_outside(tokens.path, project, "token")
        if state.path:
            require_outside(state.path, project, "state")
        if address_of(project) not in named and not any(
            token.state == "active" for token in tokens.of(project)
        ):
            message = f"{tokens.path} has no active token for it. Run `orchestrator token create`."
            logs.event("project", level=logging.WARNING, location=project.location, message=message)
        try:
            project.workspace.read()
        except OrchestratorError as problem:
            problems.append(problem)
            logs.event("project", level=logging.ERROR, location=project.location, message=str(problem))
    if len(problems) == len(projects):
        raise problems[0]


def _check_access(projects: Sequence[Project], access: AccessFile) -> set[str]:
    """The addresses in the access file.

    Servers may share the file, so one that is not served is only a warning.
    """
    for project in projects:
        require_outside(access.path, project, "access")
    for name, one in access.last.projects.items():
        if one.kb not in map(address_of, projects):
            message = f"{access.path} names it as {name}, and no --kb is spelled that way."
            logs.event("project", level=logging.WARNING, location=redact(one.kb), message=message)
    return {one.kb for one in access.last.projects.values()}


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        raise BadInput(f"Cannot listen on {host}, port {port} ({error}). Check --host and --port.") from None
    # Headers and body are separate writes, and Nagle's algorithm would delay the body by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def runner(app: Starlette) -> uvicorn.Server:
    """On SIGINT or SIGTERM it lets the calls under way finish."""
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
    )


def _sign_in_routes(gate: Gate, prefixes: Sequence[str]) -> list[Route]:
    async def resource_metadata(request: Request) -> Response:
        gate.check_addressing(request)
        # Answer for any well-formed name, so that a stranger cannot learn which projects exist.
        is_named = PROJECT_NAME.fullmatch(request.path_params.get("project", "any"))
        with signing_in():
            if gate.company:
                gate.company.file.read()
        if not is_named or not (directions := gate.directions(request)):
            raise HTTPException(404)
        return _json(directions.metadata(request.scope["path"].removeprefix(resource.WELL_KNOWN)))

    async def oauth(request: Request) -> Response:
        gate.check_addressing(request)
        try:
            with signing_in():
                return await _oauth(gate, request)
        except TurnedAway as refusal:
            log_refusal(request, refusal)
            code = "invalid_request" if refusal.status in (400, 413) else "temporarily_unavailable"
            response = _json({"error": code, "error_description": str(refusal.error)}, refusal.status)
            response.headers.update(refusal.headers or {})
            return response

    paths = ("", *(f"{prefix}/mcp" for prefix in prefixes))
    return [
        *(Route(resource.WELL_KNOWN + path, resource_metadata) for path in paths),
        *(Route(path, oauth) for path in (authorisation_server.METADATA, "/authorize")),
        *(Route(path, oauth, methods=["POST"]) for path in ("/register", "/token", "/revoke")),
    ]


async def _oauth(gate: Gate, request: Request) -> Response:
    path, url = request.scope["path"], gate.url(request)
    if not gate.logins or not gate.logins.is_offered(ever=path in ("/token", "/revoke")):
        raise HTTPException(404)
    if path == authorisation_server.METADATA:
        return _json(authorisation_server.metadata(url))
    bounded = Request(
        request.scope, _replaying(request, await body_of(request, limits.SIGN_IN_REQUEST_BYTES))
    )
    provider = authorisation_server.Provider(gate.logins, await gate.logins.sealer(), url, bounded)
    response = await provider.respond(path)
    if response.status_code >= 400:
        # Only failures count, so that behind a proxy a stranger cannot hold up everyone's renewals.
        gate.count(request.client.host if request.client else "")
        cause = authorisation_server.error_of(response)
        log_refusal(request, TurnedAway(response.status_code, Refused(cause), cause))
    return response


def _rest(gate: Gate, verb: Verb) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        with asking_for(verb):
            caller = await gate.admit(request)
        with asking_for(verb, caller.principal.actor):
            gate.require_scope(request, caller.principal, verb.role)
            try:
                arguments = from_json((await body_of(request)).removeprefix(b"\xef\xbb\xbf") or b"{}")
            except ValueError as error:
                problem = BadInput(f"The body is not valid JSON: {error}.")
                raise TurnedAway(400, problem, f"malformed JSON from {caller.principal.actor}") from None
        reply = await call(caller, verb, arguments)
        return _json(reply.body, reply.status)

    return endpoint


@contextmanager
def asking_for(verb: Operation, actor: str | None = None) -> Iterator[None]:
    """Have a known caller's refusal audited, if it is for an admin's verb."""
    try:
        yield
    except TurnedAway as refusal:
        refusal.actor = refusal.actor or actor
        refusal.administration = verb.name if refusal.actor and verb.role == "admin" else None
        raise


class _Mcp:
    """The SDK's endpoint, behind the gate."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self.sessions = StreamableHTTPSessionManager(
            mcp_server(_connection), json_response=True, stateless=True
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            caller = request.state.caller = await self._gate.admit(request)
        except TurnedAway as refusal:
            # A stranger's body is not read.
            if refusal.actor and (verb := _tool_called(await body_of(request))):
                with asking_for(verb):
                    raise
            raise
        body = await body_of(request)
        if caller.principal.full_role and (verb := _tool_called(body)):
            with asking_for(verb):
                self._gate.require_scope(request, caller.principal, verb.role)
        await self.sessions.handle_request(scope, _replaying(request, body), send)


def _tool_called(body: bytes) -> Verb | None:
    with suppress(ValueError, TypeError, KeyError):
        message = from_json(body)
        return TOOLS[message["params"]["name"]] if message["method"] == "tools/call" else None
    return None


def _replaying(request: Request, body: bytes) -> Receive:
    """Give a body that was already read to the next reader."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await request.receive()

    return replay


def _connection(context: Context) -> Connection:
    assert context.request is not None, "every message arrives in an HTTP request"
    return Connection.of(context.request.state.caller)


async def body_of(request: Request, limit: int = limits.REQUEST_BYTES) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                message = f"The request is larger than the limit of {human_size(limit)}."
                raise TurnedAway(413, BadInput(message), "size")
    except ClientDisconnect:
        raise TurnedAway(400, BadInput("The request ended early."), "disconnected") from None
    return bytes(body)


async def _turn_away(request: Request, refusal: Exception) -> Response:
    if isinstance(refusal, HTTPException):
        kind = NotFound if refusal.status_code == 404 else BadInput
        error = kind("There is no such route, or not with this method. /openapi.json describes them.")
        refusal = TurnedAway(refusal.status_code, error, "route", refusal.headers)
    assert isinstance(refusal, TurnedAway)
    log_refusal(request, refusal)
    response = _json(failures.body(refusal.error), refusal.status)
    response.headers.update(refusal.headers or {})
    return response


def log_refusal(request: Request, refusal: TurnedAway, level: int = logging.WARNING) -> None:
    logs.event(
        "refusal",
        level=level,
        status=refusal.status,
        path=one_line(redact(request.scope["path"]), 200),
        client=request.client.host if request.client else None,
        actor=one_line(redact(refusal.actor), 300) if refusal.actor else None,
        verb=refusal.administration,
        administration=bool(refusal.administration) or None,
        cause=one_line(redact(refusal.cause), 500),
    )


def _json(body: dict[str, Any], status: int = 200) -> Response:
    return Response(to_json(body), status, media_type="application/json")
