"""The routes of `/ui`, and what a request passes to reach a screen: the gate, a session, a CSRF token."""

import asyncio
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from orchestrator.api.inspector import InspectorCache
from orchestrator.api.operations import OPERATIONS
from orchestrator.base.errors import BadInput, NeedsRepair, NotFound, OrchestratorError, Refused, Unavailable
from orchestrator.project import Project
from orchestrator.server import failures, http, logs
from orchestrator.server.auth.authenticators import parent_process
from orchestrator.server.auth.authority import Caller, authorise
from orchestrator.server.auth.gate import Gate, NoProject, TurnedAway
from orchestrator.server.served import Served
from orchestrator.text.display import one_line
from orchestrator.text.redaction import redact
from orchestrator.web import (
    demand_screens,
    document_screens,
    history_screens,
    memory_screens,
    overview_screens,
    release_screens,
    responses,
    review_screens,
    rule_screens,
    sign_in_pages,
)
from orchestrator.web.addresses import ROOT, address
from orchestrator.web.sessions import Cookies, Launch, Session, is_same
from orchestrator.web.visit import Action, Download, Html, Inputs, Redirect, Screen, Visit, fingerprint

_MOST_NOTICES, _FORMS_REMEMBERED = 5, 256
_TITLES = {
    "not_found": "Not found",
    "refused": "Not allowed",
    "conflict": "Someone else changed this first",
    "unavailable": "The Git server is not answering",
    "error": "Something went wrong",
}

#: The first whose path matches answers.
SCREENS = [
    *overview_screens.SCREENS,
    *memory_screens.SCREENS,
    *review_screens.SCREENS,
    *rule_screens.SCREENS,
    *demand_screens.SCREENS,
    *release_screens.SCREENS,
    *document_screens.SCREENS,
    *history_screens.SCREENS,
]
Endpoint = Callable[[Request, Inputs], Awaitable[Response]]
_ASSETS = {"ui.css": "text/css", "ui.js": "text/javascript", "icon.svg": "image/svg+xml"}
_MOST_FIELDS = 50
#: An address in a message has to fit its cookie.
_LONGEST_ADDRESS = 600
_CALLBACK = ROOT + sign_in_pages.CALLBACK
#: In effect no rate limit, since `orchestrator ui` has a single user.
_OWN_RATE = 1_000_000


class _Answer(NamedTuple):
    address: str
    flash: dict[str, Any]
    commit: str


@dataclass
class _SentForm:
    """A form that arrives again, as after a double click, waits for the first and gets its answer."""

    turn: threading.Lock = field(default_factory=threading.Lock)
    answer: _Answer | None = None


@dataclass
class ScreenHandler:
    """Answer a visitor who was let in: authorise, show the screen or carry out its form, and log."""

    screen: Screen
    caller: Caller
    inputs: Inputs
    session: Session
    cache: InspectorCache
    is_operator: bool
    sent: _SentForm

    def respond(self) -> Response:
        started, action = time.perf_counter(), self.screen.actions.get(self.inputs.form.get("do", ""))
        operation = action.operation if action else self.screen.operation
        with logs.collected() as self._warnings:
            try:
                if action:
                    with self.sent.turn:
                        response = self._carried_out(action)
                elif self.inputs.form:
                    raise BadInput("This page has no such action. Reload it, and try again.")
                else:
                    response = self._shown(visit := self._visit(operation), self.screen.show(visit))
            except Exception as failure:
                self._log(operation, started, failure)
                return self._failed(failure)
        is_news = action.writes if action else OPERATIONS[operation].role == "admin"
        if is_news:
            self._log(operation, started, None)
        return response

    def _visit(self, operation: str, *, writes: bool = False) -> Visit:
        if self.screen.spans_demands and self.caller.principal.is_confined:
            raise Refused("This page covers every demand, and your token is for one.")
        grant = authorise(self.caller, operation, OPERATIONS[operation].role, writes=writes)
        return Visit(
            self.caller, grant, self.inputs, self.session, self.cache, self.is_operator, self._warnings
        )

    def _carried_out(self, action: Action) -> Response:
        visit, answer = self._visit(action.operation, writes=action.writes), self.sent.answer
        if not (answer and answer.commit and visit.inspector.stands(answer.commit)):
            result = action.run(visit)
            if isinstance(result, Html):
                return self._shown(visit, result)
            answer = self.sent.answer = self._answer(visit, result)
        response = responses.redirect(answer.address)
        return self.session.flash(response, answer.flash) if answer.flash["message"] else response

    def _answer(self, visit: Visit, redirect: Redirect) -> _Answer:
        commit = visit.grant.written
        may_undo = commit and redirect.undo and visit.may("undo") and visit.sees_all_demands
        flash = {
            "message": one_line(redirect.message, 300),
            "undo": {"commit": commit, "then": redirect.undo[:_LONGEST_ADDRESS]} if may_undo else None,
            "notices": self._notices(),
        }
        return _Answer(redirect.address or self.inputs.here(), flash, commit)

    def _shown(self, visit: Visit, shown: Html | Download, status: int = 200) -> Response:
        if isinstance(shown, Download):
            return responses.download(shown.name, shown.file)
        if shown.is_fragment:
            return responses.html(shown.template, status, visit=visit, **shown.values)
        flash = self.session.flashed()
        frame = {"area": self.screen.area, "navigation": overview_screens.navigation(visit)}
        messages = {"notices": self._notices(), "flash": flash}
        response = responses.html(shown.template, status, visit=visit, **frame, **messages, **shown.values)
        return self.session.clear_flash(response) if flash else response

    def _failed(self, failure: Exception) -> Response:
        """Show the error. A failed form is shown again on its screen or, if that fails too, alone."""
        error = failures.for_caller(failure, self.caller.served)
        if self.is_operator and isinstance(failure, OrchestratorError):
            error = failure
        status, title = failures.STATUSES[error.code], _TITLES.get(error.code, "This cannot be done")
        if not isinstance(error, Unavailable):
            # The first failure is the one to report.
            with suppress(Exception):
                visit = self._visit(self.screen.operation if self.inputs.form else "read")
                visit.problem = error
                plain = Html("problem", {"title": title})
                return self._shown(visit, self.screen.show(visit) if self.inputs.form else plain, status)
        # Only whoever runs the program can repair its storage, and needs the command for that.
        is_to_repair = self.is_operator and isinstance(error, NeedsRepair | Unavailable)
        message = str(error) if is_to_repair else responses.without_commands(str(error))
        return _bare_problem(status, title, message, self.inputs, self.session.csrf)

    def _notices(self) -> list[str]:
        warnings = self._warnings[:_MOST_NOTICES]
        if not self.is_operator:
            warnings = [failures.without_places(one, self.caller.served) for one in warnings]
        return [one_line(responses.without_commands(one), 600) for one in warnings]

    def _log(self, operation: str, started: float, failure: Exception | None) -> None:
        principal = self.caller.principal
        error = failures.for_caller(failure, self.caller.served) if failure else None
        target = {key: value for key in ("id", "name") if (value := self.inputs.form.get(key))}
        logs.event(
            "page",
            level=logging.WARNING if failure else logging.INFO,
            bug=None if isinstance(failure, OrchestratorError | OSError) else failure,
            path=one_line(redact(self.inputs.path), 200),
            verb=operation,
            actor=principal.actor,
            role=principal.role,
            project=principal.project or principal.signed_in_to,
            target={key: one_line(redact(value), 200) for key, value in target.items()} or None,
            administration=OPERATIONS[operation].role == "admin" or None,
            ms=round((time.perf_counter() - started) * 1000, 1),
            outcome=error.code if error else "ok",
            # Log only the first line, since a conflict's message ends with the record's text.
            message=failure and one_line(redact(str(failure).partition("\n")[0]), 1000),
        )


def _bare_problem(status: int, title: str, message: str, inputs: Inputs, csrf: str = "") -> Response:
    """An error that reads no knowledge. It shows what was typed and, with `csrf`, can send it again."""
    form = {
        key: redact(value) for key, value in inputs.form.items() if key not in ("csrf", "token", "passphrase")
    }
    values = {"title": title, "message": message, "here": inputs.here(), "form": form, "csrf": csrf}
    return responses.html("bare_problem", status, **values)


def routes(gate: Gate) -> list[BaseRoute]:
    """For `serve --http`, where a token or the company's issuer signs in."""
    return _Site(gate, None).routes()


def application(project: Project) -> tuple[Starlette, str]:
    """For `orchestrator ui`: the screens alone, and the path that signs its user in."""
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
        self._cookies = Cookies(gate.tokens)
        self._sign_in = sign_in_pages.SignInPages(gate, self._cookies)
        self._caches: dict[Served, InspectorCache] = defaultdict(InspectorCache)
        self._sent_form = lru_cache(_FORMS_REMEMBERED)(lambda _: _SentForm())

    def routes(self) -> list[BaseRoute]:
        screens = [*SCREENS, Screen("/{name:path}", "", _nowhere, "read")]
        endpoints: list[tuple[str, Endpoint]] = [
            ("/static/{name}", self._asset),
            *self._sign_in.endpoints().items(),
        ]
        endpoints += [(screen.path, self._visiting(screen)) for screen in screens]
        return [Route(ROOT + path, self._guarded(one), methods=["GET", "POST"]) for path, one in endpoints]

    def _guarded(self, endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
        async def guarded(request: Request) -> Response:
            inputs = Inputs(
                request.scope["path"], request.path_params.get("name", ""), request.query_params, {}
            )
            try:
                self._gate.check_addressing(request)
                if request.method == "POST":
                    inputs = replace(inputs, form=_form(await http.body_of(request)))
                return await endpoint(request, inputs)
            except TurnedAway as refusal:
                # A first visit has no session, and then no chosen project. Those refusals are routine.
                is_usual = (
                    refusal.status in (400, 401) and request.method != "POST" and inputs.path != _CALLBACK
                )
                http.log_refusal(request, refusal, logging.INFO if is_usual else logging.WARNING)
                return self._turned_away(refusal, inputs, Session(self._cookies, request))

        return guarded

    def _visiting(self, screen: Screen) -> Endpoint:
        async def endpoint(request: Request, inputs: Inputs) -> Response:
            if self._launch and is_same(inputs.query.get("secret", ""), self._launch.secret):
                return Session(self._cookies, request, self._launch.credential).begin(
                    responses.redirect(inputs.here(secret=""))
                )
            session = Session(self._cookies, request)
            action, sent = screen.actions.get(inputs.form.get("do", "")), _SentForm()
            asked = OPERATIONS[action.operation if action else screen.operation]
            with http.asking_for(asked):
                caller = await self._gate.admit(request, session.headers, session.project)
            with http.asking_for(asked, caller.principal.actor):
                session.require_own_form(inputs.form)
            if action and action.writes:
                # The CSRF token is among the fields, and tells one visitor's form from another's.
                sent = self._sent_form(fingerprint(inputs.path, inputs.form))
            handler = ScreenHandler(
                screen, caller, inputs, session, self._caches[caller.served], bool(self._launch), sent
            )
            threads = caller.served.writers if action and action.writes else caller.served.readers
            return await asyncio.wrap_future(threads.submit(handler.respond))

        return endpoint

    async def _asset(self, request: Request, inputs: Inputs) -> Response:
        if inputs.name not in _ASSETS:
            raise TurnedAway(404, NotFound("There is no such file."), "route")
        headers = responses.HEADERS | {"Cache-Control": "max-age=31536000, immutable"}
        return Response((responses.STATIC / inputs.name).read_bytes(), 200, headers, _ASSETS[inputs.name])

    def _turned_away(self, refusal: TurnedAway, inputs: Inputs, session: Session) -> Response:
        if inputs.path == _CALLBACK:
            # Drop the callback's query: its authorisation code cannot be used twice.
            inputs = replace(inputs, path=ROOT, query={}, form={})
            if refusal.status == 401:
                return self._sign_in.form(401, ROOT, "company")
        here = inputs.here(secret="", token="")
        if isinstance(refusal, NoProject) and not inputs.form:
            status, problem = (403, str(refusal.error)) if refusal.status == 403 else (200, "")
            response = sign_in_pages.chooser(status, session, refusal.names, here, problem)
        elif refusal.status != 401:
            title = "Sign-in is not available" if refusal.status == 503 else "Not allowed"
            response = _bare_problem(refusal.status, title, str(refusal.error), inputs)
        elif inputs.path == address("sign-in"):
            response = self._sign_in.form(401, inputs.form.get("then", ""), "token")
        elif inputs.form:
            response = _bare_problem(401, "You are signed out", "Nothing was changed. Sign in again.", inputs)
        else:
            response = self._sign_in.form(401, here)
        response.headers.update(refusal.headers or {})
        return response


def _form(body: bytes) -> dict[str, str]:
    try:
        return dict(parse_qsl(body.decode(), True, errors="strict", max_num_fields=_MOST_FIELDS))
    except ValueError:
        raise TurnedAway(400, BadInput("The form is not URL-encoded UTF-8 text."), "malformed form") from None
