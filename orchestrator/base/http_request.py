"""One HTTP request that carries a token. It follows no redirect, which would take the token along."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from orchestrator.base.errors import Unavailable
from orchestrator.base.patterns import regex
from orchestrator.base.timeout import timeout_seconds
from orchestrator.text.display import one_line

if TYPE_CHECKING:
    from email.message import Message

#: What an address or a header may hold.
PRINTABLE = regex(r"[!-~]+")


def send(site: str, url: str, headers: Mapping[str, str], data: bytes | None) -> "tuple[int, Message, bytes]":
    """The answer's status, headers and body. With `data` it is a POST. `site` is for messages."""
    from http.client import HTTPException
    from urllib import request

    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler()):
        opener.add_handler(handler)
    try:
        with opener.open(request.Request(url, data, dict(headers)), timeout=timeout_seconds()) as reply:
            return reply.status, reply.headers, reply.read()
    except (OSError, HTTPException) as failure:
        cause = one_line(str(getattr(failure, "reason", failure)), 200)
        raise Unavailable(f"{site} did not answer ({cause}). It is safe to try again.") from None


def is_address(url: str) -> bool:
    """Whether `url` is an HTTP or HTTPS address with no user, password or query."""
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.port != 0
        has_host = bool((parts.hostname or "").encode("idna"))
    except ValueError:
        return False
    return is_web and has_host and bool(PRINTABLE.fullmatch(url)) and not re.search("[@?#]", url)
