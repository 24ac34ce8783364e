"""Answer a visitor who was let in: authorise, show the page or carry out its form, and log."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass

from starlette.responses import Response

from orchestrator.errors import BadInput, OrchestratorError, Refused, Unavailable
from orchestrator.server import failures, logs, notices
from orchestrator.server.auth.authority import Caller, authorise
from orchestrator.text.display import one_line
from orchestrator.text.redaction import redact
from orchestrator.web import rail, responses
from orchestrator.web.page import Done, Html, Page, least_role
from orchestrator.web.sessions import Session
from orchestrator.web.visit import Kept, Sent, Visit

_MOST_NOTICES = 5
_TITLES = {
    "not_found": "Not found",
    "refused": "Not allowed",
    "conflict": "Someone else changed this first",
    "unavailable": "The Git host is not answering",
    "error": "Something went wrong",
}


@dataclass
class Answering:
    page: Page
    caller: Caller
    sent: Sent
    session: Session
    kept: Kept
    is_operator: bool

    def respond(self) -> Response:
        started, action = time.perf_counter(), self.page.actions.get(self.sent.form.get("do", ""))
        verb = action.verb if action else self.page.verb
        with notices.collected() as self._warnings:
            try:
                if action:
                    result = action.run(visit := self._visit(verb, writes=action.effect == "writes"))
                elif self.sent.form:
                    raise BadInput("This page has no such action. Reload it, and try again.")
                else:
                    result = self.page.show(visit := self._visit(verb))
                response = self._done(result) if isinstance(result, Done) else self._shown(visit, result)
            except Exception as failure:
                self._log(verb, started, failure)
                return self._failed(failure)
        is_news = action.effect == "writes" if action else least_role(verb) == "admin"
        if is_news:
            self._log(verb, started, None)
        return response

    def _visit(self, verb: str, *, writes: bool = False) -> Visit:
        if self.page.spans_demands and self.caller.principal.is_confined:
            raise Refused("This page covers every demand, and your token is for one.")
        grant = authorise(self.caller, verb, least_role(verb), writes=writes)
        return Visit(self.caller, grant, self.sent, self.session, self.kept, self.is_operator)

    def _done(self, done: Done) -> Response:
        said = {"message": one_line(done.message, 300), "undo": done.undo, "notices": self._notices()}
        return self.session.flash(responses.redirect(done.address or self.sent.here()), said)

    def _shown(self, visit: Visit, shown: Html, status: int = 200) -> Response:
        if shown.is_fragment:
            return responses.html(shown.template, status, visit=visit, **shown.values)
        said = self.session.flashed()
        frame = {"area": self.page.area, "rail": rail.items(visit), "notices": self._notices(), "said": said}
        response = responses.html(shown.template, status, visit=visit, **frame, **shown.values)
        return self.session.clear_flash(response) if said else response

    def _failed(self, failure: Exception) -> Response:
        """Show the error. A failed form is shown again in its page or, if that fails too, on a bare page."""
        error = failures.for_caller(failure, self.caller.served)
        if self.is_operator and isinstance(failure, OrchestratorError):
            error = failure
        status, title = failures.STATUSES[error.code], _TITLES.get(error.code, "This cannot be done")
        if not isinstance(error, Unavailable):
            # The first failure is the one to report.
            with suppress(Exception):
                visit = self._visit(self.page.verb if self.sent.form else "read")
                visit.problem = error
                plain = Html("problem", {"title": title})
                return self._shown(visit, self.page.show(visit) if self.sent.form else plain, status)
        return bare_problem(status, title, str(error), self.sent, self.session.csrf)

    def _notices(self) -> list[str]:
        told = self._warnings[:_MOST_NOTICES]
        if not self.is_operator:
            told = [failures.without_places(one, self.caller.served) for one in told]
        return [one_line(one, 400) for one in told]

    def _log(self, verb: str, started: float, failure: Exception | None) -> None:
        principal = self.caller.principal
        error = failures.for_caller(failure, self.caller.served) if failure else None
        target = {key: value for key in ("id", "name") if (value := self.sent.form.get(key))}
        logs.event(
            "page",
            level=logging.WARNING if failure else logging.INFO,
            bug=None if isinstance(failure, OrchestratorError | OSError) else failure,
            path=one_line(redact(self.sent.path), 200),
            verb=verb,
            actor=principal.actor,
            role=principal.role,
            project=principal.project or principal.signed_in_to,
            target={key: one_line(redact(value), 200) for key, value in target.items()} or None,
            administration=least_role(verb) == "admin" or None,
            ms=round((time.perf_counter() - started) * 1000, 1),
            outcome=error.code if error else "ok",
            # Log only the first line, since a conflict's message ends with the record's text.
            message=failure and one_line(redact(str(failure).partition("\n")[0]), 1000),
        )


def bare_problem(status: int, title: str, message: str, sent: Sent, csrf: str = "") -> Response:
    """An error page that reads no knowledge. It shows what was typed and, with `csrf`, can send it again."""
    form = {key: redact(value) for key, value in sent.form.items() if key not in ("csrf", "token")}
    values = {"title": title, "message": message, "here": sent.here(), "form": form, "csrf": csrf}
    return responses.html("bare_problem", status, **values)
