"""JSON over HTTP with a forge or tracker. A token is sent only to the API of its own site."""

import json
import re
from collections.abc import Iterator, Mapping
from email.message import Message
from itertools import count
from time import sleep
from typing import Any
from urllib.parse import urlencode, urljoin

from pydantic import AliasChoices, Field

from orchestrator.base import clock, http_request, limits
from orchestrator.base.errors import BadInput, NotFound, OrchestratorError, Refused, Unavailable
from orchestrator.base.payloads import Payload
from orchestrator.forges.event_model import Moment
from orchestrator.forges.forge import Site
from orchestrator.text import decoding
from orchestrator.text.display import one_line

_ATTEMPTS = 3
#: A rate limit that ends within so many seconds is waited for.
_LONGEST_WAIT = 60
#: Catching up leaves this share of a token's allowance to whatever else uses the token.
_RESERVE = 0.2
#: The names of the allowance's headers start so at GitHub and Jira, at GitLab, and at Linear.
_ALLOWANCES = ("x-ratelimit-", "ratelimit-", "x-ratelimit-requests-")
ANSWER = "The API's answer"

Item = dict[str, Any]


class Listed(Payload):
    """As much of a list's item as gives its place. The rest may be malformed without ending the list."""

    number: int = Field(default=0, ge=0, validation_alias=AliasChoices("iid", "id"))
    updated_at: Moment | None = None


class RateLimited(Unavailable):
    """No call with this token will succeed for over a minute."""


class WrongAnswer(BadInput):
    """The fault is the site's or its address's, and not that of the item that was asked for."""


class ApiClient:
    def __init__(
        self, site: Site, api: str, path: str, headers: Mapping[str, str], page_size: str = "per_page"
    ) -> None:
        """`api` and `path` start every address. `page_size` names the parameter that asks for long pages."""
        self._site = site
        self._api = api
        self._root = api + path
        self._page_size = page_size
        self._headers = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": "knowledge-orchestrator",
            **headers,
        }
        self._last = Message()
        #: How many calls it has made.
        self.calls = 0

    def get(self, path: str, **query: object) -> Item:
        return self._object(self._ask(path, query)[0])

    def post(self, path: str, body: Mapping[str, object]) -> Item:
        return self._object(self._ask(path, {}, json.dumps(body).encode())[0])

    def pages(self, path: str, **query: object) -> Iterator[Item]:
        """The items of a list. A page is asked for only when the one before is used up."""
        seen = 0
        for page in page_numbers(self._site):
            items, headers = self._ask(path, query | {self._page_size: 100, "page": page})
            if not isinstance(items, list):
                raise self._not_the_api()
            yield from map(self._object, items)
            seen += len(items)
            has_next = 'rel="next"' in headers.get("link", "") or seen < _number(headers, "x-total-count")
            if not (items and has_next):
                return

    def _ask(self, path: str, query: Mapping[str, object], data: bytes | None = None) -> tuple[Any, Message]:
        if self._site.keeps_reserve and (pause := _wait_for_allowance(self._last, _RESERVE)):
            self._wait(pause, "allows this token few more calls, and those are left for other jobs")
        for attempt in count(1):
            url = self._root + path + (f"?{urlencode(query)}" if query else "")
            status, headers, content = http_request.send(self._site.url, url, self._headers, data)
            self._last, self.calls = headers, self.calls + 1
            if status in (301, 302, 307, 308) and attempt < _ATTEMPTS and self._follow(url, path, headers):
                continue
            if (wait := _wait_after(status, headers, content)) is None:
                break
            if status >= 500 and (attempt >= _ATTEMPTS or wait > _LONGEST_WAIT):
                raise Unavailable(f"{self._site.url} answered with HTTP {status}. It is safe to try again.")
            self._wait(wait, "limits the rate of this token", is_last=attempt >= _ATTEMPTS)
        # Jira answers a token that it does not accept as it would a visitor: with 200, and no issues.
        login = headers.get("x-seraph-loginreason", "")
        if "FAILED" in login or "DENIED" in login or headers.get("x-ausername") == "anonymous":
            raise Refused(f"{self._site.url} does not accept {self._site.prefix}_TOKEN. It may have expired.")
        if status != 200:
            raise self._refusal(status, path, content)
        try:
            return decoding.parse_json(content.decode(errors="replace"), ANSWER), headers
        except BadInput:
            raise self._not_the_api() from None

    def _wait(self, seconds: int, cause: str, *, is_last: bool = False) -> None:
        if is_last or seconds > _LONGEST_WAIT:
            raise RateLimited(f"{self._site.url} {cause}. It is safe to try again in {seconds} seconds.")
        sleep(seconds)

    def _follow(self, url: str, path: str, headers: Message) -> bool:
        """Take up the new address of a repository that was renamed, if it is in the same API."""
        try:
            target = urljoin(url, headers.get("location", "")).partition("?")[0]
        except ValueError:
            return False
        root = target.removesuffix(path)
        is_moved = target.endswith(path) and root != self._root and root.startswith(f"{self._api}/")
        if not (is_moved and http_request.is_address(root)) or ".." in root:
            return False
        self._root = root
        return True

    def _refusal(self, status: int, path: str, content: bytes) -> OrchestratorError:
        site, said = self._site, one_line(content[:1000].decode(errors="replace"), 200)
        answer = f"{site.url} answered HTTP {status} for {(self._root + path).removeprefix(site.url)}"
        if status in (401, 403):
            return Refused(f"{answer} ({said}). Give {site.prefix}_TOKEN the right to read it.")
        if status in (404, 410):
            return NotFound(f"{answer}. Check {site.prefix}_URL, and that the token may see it.")
        if status < 400:
            return WrongAnswer(
                f"{answer}. A redirect is not followed out of the API: correct {site.prefix}_URL."
            )
        return WrongAnswer(f"{answer} ({said}).")

    def _object(self, value: object) -> Item:
        if not isinstance(value, dict):
            raise self._not_the_api()
        return value

    def _not_the_api(self) -> BadInput:
        return WrongAnswer(
            f"{self._site.url} does not answer as its API would. Check {self._site.prefix}_URL."
        )


def page_numbers(site: Site) -> Iterator[int]:
    yield from range(1, limits.API_PAGES + 1)
    raise BadInput(f"A list at {site.url} has over {limits.API_PAGES} pages. Ask for a shorter period.")


def _wait_after(status: int, headers: Message, content: bytes) -> int | None:
    """For how many seconds to wait before asking again. None if that would not help."""
    if "retry-after" in headers and status >= 400:
        return _number(headers, "retry-after", _LONGEST_WAIT)
    if status in (400, 403, 429) and (wait := _wait_for_allowance(headers, 0)):
        return wait
    # GitHub's secondary limit is a 403 that may have no header, and Linear's limit is a 400.
    if status == 429 or (status in (400, 403) and re.search(rb"(?i)rate ?limit", content)):
        return _LONGEST_WAIT
    return 1 if status >= 500 else None


def _wait_for_allowance(headers: Message, reserve: float) -> int:
    """The seconds until the allowance is renewed, if no more than the share `reserve` is left. Else 0."""
    for prefix in _ALLOWANCES:
        if 0 <= _number(headers, f"{prefix}remaining", -1) <= reserve * _number(headers, f"{prefix}limit"):
            # Linear counts milliseconds.
            reset = _number(headers, f"{prefix}reset") // (1000 if "requests" in prefix else 1)
            return max(1, reset - int(clock.now().timestamp()))
    return 0


def _number(headers: Message, name: str, default: int = 0) -> int:
    value = headers.get(name, "")
    return int(value) if re.fullmatch(r"[0-9]{1,13}", value) else default
