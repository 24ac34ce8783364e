"""Every link, followed as each role and laid out in Chromium, on knowledge from a real repository."""

import re

import pytest

from orchestrator import Project
from orchestrator.server import http
from orchestrator.server.auth.token_file import TokenFile
from orchestrator.web import ui_routes
from tests.web.browsing import Seen, Visitor
from tests.web.chromium import LAPTOP, PHONE, overflowing
from tests.web.lived_in import WAITING

pytestmark = [pytest.mark.slow("needs Chromium"), pytest.mark.xdist_group("crawling")]

#: Most pages are the same for several roles but for the navigation, and are laid out once.
_laid_out = set()


def crawl(visitor):
    """Each page that links lead to, with its address and that of a page that links to it."""
    pending, origins = ["/ui"], {"/ui": ""}
    for address in pending:
        seen = Seen(visitor.http.get(address))
        yield address, origins[address], seen
        for link in (given["href"] for tag, given in seen.tags if tag == "a"):
            if link.startswith("/") and link not in origins:
                origins[link] = address
                pending.append(link)


@pytest.mark.parametrize("who", ["operator", "admin", "writer", "reader", "a demand's agent"])
def test_no_link_leads_to_an_error_an_overflow_or_what_is_hidden(lived_in, tab, visiting, running, who):
    if who == "operator":
        visitor = visiting(lived_in.location)
    else:
        served = [Project.open(lived_in.location)]
        visitor = Visitor(
            running(http.application(served, TokenFile(), pages=ui_routes.routes, rate=10**5)).url
        )
        role, demand = (who, None) if " " not in who else ("writer", "APP-21")
        visitor.post(
            "/ui/sign-in", {"token": TokenFile().create(lived_in, "visitor", role, demand=demand).secret}
        )
    # Loading each page afresh would take ten times as long. The sign-in page brings the style sheet.
    tabs = {size["width"]: tab.context.new_page() for size in (LAPTOP, PHONE)}
    for width, one in tabs.items():
        one.set_viewport_size({"width": width, "height": 800})
        one.goto(str(visitor.http.base_url.join("/ui")))

    faults, told, reached = [], [], set()
    for address, origin, seen in crawl(visitor):
        reached |= {address, [*address.partition("?")[0].split("/"), ""][2]}
        told += [address] * (WAITING in seen.html)
        if seen.status != 200:
            faults.append(f"{address} answers {seen.status}, and is linked from {origin}")
        content = re.sub(r'<input type="hidden"[^>]*>|<time.*?</time>', "", seen.html.partition("<main")[2])
        if "content-disposition" not in seen.headers and (address == "/ui" or content not in _laid_out):
            _laid_out.add(content)
            for width, one in tabs.items():
                faults += [f"{address} at {width}: {wide}" for wide in overflowing(one, seen.html)]

    assert not faults, "\n".join(faults)
    assert {"memories", "rules", "demands", "artifacts", "records", "graph", "preview"} <= reached
    assert "/ui/repos/app/c%23%20notes.py" in reached
    # A writer may carry out the open order, and so is shown its items.
    assert bool(told) == (who in ("operator", "admin", "writer")), told
