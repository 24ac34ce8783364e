"""The routes of `/ui`, and what a request passes to reach a page: the gate, a session and its CSRF token."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import replace
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from orchestrator.errors import BadInput, NotFound, Refused
from orchestrator.project import Project
from orchestrator.server import http
from orchestrator.server.auth.authenticators import parent_process
from orchestrator.server.auth.gate import Gate, TurnedAway
from orchestrator.server.served import Served
from orchestrator.web import responses
from orchestrator.web.addresses import ROOT, address, is_own
from orchestrator.web.answering import Answering, bare_problem
from orchestrator.web.page import Html, Page
from orchestrator.web.page_registry import PAGES
from orchestrator.web.sessions import Launch, Session, is_same
from orchestrator.web.visit import Kept, Sent, Visit

Endpoint = Callable[[Request, Sent], Awaitable[Response]]

_ASSETS = {"ui.css": "text/css", "ui.js": "text/javascript", "icon.svg": "image/svg+xml"}
_MOST_FIELDS = 50
#: One person's browser is not limited in effect.
_OWN_RATE = 1_000_000


def routes(gate: Gate) -> list[BaseRoute]:
    """For `serve --http`, where a token signs in."""
    return _Site(gate, None).routes()


def application(project: Project) -> tuple[Starlette, str]:
    """For `orchestrator ui`: the pages alone, and the path that signs its user in."""
    person = replace(parent_process(project), role="admin", demand=None, shares_sandbox=False)
    launch = Launch(person)
    site = _Site(Gate([Served(project)], [launch], (), _OWN_RATE), launch)
    top = Route("/", lambda _: responses.redirect(ROOT))
    return Starlette(routes=[top, *site.routes()]), address(secret=launch.secret)


def _nowhere(visit: Visit) -> Html:
    raise NotFound("There is no page at this address.")


class _Site:
    def __init__(self, gate: Gate, launch: Launch | None) -> None:
        self._gate = gate
        self._launch = launch
        self._kept: dict[Served, Kept] = defaultdict(Kept)

    def routes(self) -> list[BaseRoute]:
        pages = [*PAGES, Page("/{name:path}", "", _nowhere)]
        endpoints: list[tuple[str, Endpoint]] = [
            ("/static/{name}", self._asset),
            ("/sign-in", self._sign_in),
            ("/sign-out", self._sign_out),
        ]
        endpoints += [(page.path, self._visiting(page)) for page in pages]
        return [Route(ROOT + path, self._guarded(one), methods=["GET", "POST"]) for path, one in endpoints]

    def _guarded(self, endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
        async def guarded(request: Request) -> Response:
            sent = Sent(request.scope["path"], request.path_params.get("name", ""), request.query_params, {})
            try:
                self._gate.check_addressing(request)
                if request.method == "POST":
                    sent = replace(sent, form=_form(await http.body_of(request)))
                return await endpoint(request, sent)
            except TurnedAway as refusal:
                # A browser's first request has no session, and that is no news.
                is_usual = refusal.status == 401 and not sent.form
                http.log_refusal(request, refusal, logging.INFO if is_usual else logging.WARNING)
                return self._turned_away(refusal, sent)

        return guarded

    def _visiting(self, page: Page) -> Endpoint:
        async def endpoint(request: Request, sent: Sent) -> Response:
            if self._launch and is_same(sent.query.get("secret", ""), self._launch.secret):
                return Session(request, self._launch.credential).begin(
                    responses.redirect(sent.here(secret=""))
                )
            session = Session(request)
            caller = self._gate.admit(request, session.headers)
            _require_own_form(request, sent, session)
            answering = Answering(page, caller, sent, session, self._kept[caller.served], bool(self._launch))
            action = page.actions.get(sent.form.get("do", ""))
            threads = caller.served.writers if action and action.effect == "writes" else caller.served.readers
            return await asyncio.wrap_future(threads.submit(answering.respond))

        return endpoint

    async def _asset(self, request: Request, sent: Sent) -> Response:
        if sent.name not in _ASSETS:
            raise TurnedAway(404, NotFound("There is no such file."), "route")
        headers = responses.HEADERS | {"Cache-Control": "max-age=31536000, immutable"}
        return Response((responses.STATIC / sent.name).read_bytes(), 200, headers, _ASSETS[sent.name])

    async def _sign_in(self, request: Request, sent: Sent) -> Response:
        if request.method != "POST" or self._launch:
            return self._sign_in_page(200, ROOT)
        if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
            raise TurnedAway(403, Refused("Sign in on this server's own page."), "sign-in from another site")
        session = Session(request, sent.form.get("token", "").strip())
        self._gate.admit(request, session.headers)
        return session.begin(responses.redirect(_next(sent)))

    async def _sign_out(self, request: Request, sent: Sent) -> Response:
        session, response = Session(request), responses.redirect(ROOT)
        _require_own_form(request, sent, session)
        return session.end(response) if request.method == "POST" else response

    def _sign_in_page(self, status: int, then: str, *, was_refused: bool = False) -> Response:
        return responses.html(
            "sign_in", status, then=then, was_refused=was_refused, takes_tokens=not self._launch
        )

    def _turned_away(self, refusal: TurnedAway, sent: Sent) -> Response:
        if refusal.status != 401:
            response = bare_problem(refusal.status, "Not allowed", str(refusal.error), sent)
        elif sent.path == address("sign-in"):
            response = self._sign_in_page(401, _next(sent), was_refused=True)
        elif sent.form:
            response = bare_problem(401, "You are signed out", "Nothing was changed. Sign in again.", sent)
        else:
            response = self._sign_in_page(401, sent.here(secret="", token=""))
        response.headers.update(refusal.headers or {})
        return response


def _next(sent: Sent) -> str:
    return then if is_own(then := sent.form.get("then", "")) else ROOT


def _form(body: bytes) -> dict[str, str]:
    try:
        return dict(parse_qsl(body.decode(), True, errors="strict", max_num_fields=_MOST_FIELDS))
    except ValueError:
        raise TurnedAway(400, BadInput("The form is not URL-encoded UTF-8 text."), "malformed form") from None


def _require_own_form(request: Request, sent: Sent, session: Session) -> None:
    if request.method == "POST" and not is_same(sent.form.get("csrf", ""), session.csrf):
        message = "This form is not from your present session, so nothing was changed. Open the page again."
        raise TurnedAway(403, Refused(message), "CSRF token")
