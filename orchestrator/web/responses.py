"""Render a template, and send it with the security headers that every page has."""

import hashlib
import re
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.responses import Response

from orchestrator import clock
from orchestrator.memory import evidence, memory_file
from orchestrator.text import display
from orchestrator.web import addresses, markup

STATIC = Path(__file__).with_name("static")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # With `no-referrer`, a browser would post each form with the Origin `null`.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_SPANS = (("year", 365 * 86400), ("month", 30 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60))


def html(template: str, status: int, **values: object) -> Response:
    text = _environment().get_template(f"{template}.html").render(values)
    return Response(text.encode(errors="replace"), status, HEADERS, "text/html")


def redirect(address: str) -> Response:
    return Response(status_code=303, headers=HEADERS | {"Location": address})


def _age(date: str) -> str:
    moment = memory_file.moment(date)
    if moment is None:
        return date
    seconds = int((clock.now() - moment).total_seconds())
    for unit, length in _SPANS:
        if abs(seconds) >= length:
            span = display.plural(abs(seconds) // length, unit)
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now"


@cache
def _asset(name: str) -> str:
    """A static file's URL, with a hash of its content so that browsers never use an outdated copy."""
    return addresses.address("static", name, v=hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:10])


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "age": _age,
        "citation": evidence.citation,
        "first_line": lambda text: re.sub(r"(?s)( Make your edit again|\n).*", "", text),
        "line": markup.line,
        "number": "{:,}".format,
        "one_line": display.one_line,
        "plural": display.plural,
        "prose": markup.prose,
        "size": display.human_size,
    }
    environment.globals |= {
        "address": addresses.address,
        "address_of": addresses.address_of,
        "asset": _asset,
        "compared": markup.compared,
        "diff_lines": markup.diff_lines,
    }
    return environment
