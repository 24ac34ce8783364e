"""Every form in the table of screens, against a Git host that hangs, a double submit and Back."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect
from starlette.routing import compile_path

from orchestrator import Project
from orchestrator.web.ui_routes import SCREENS
from tests.helpers import commit_count, git
from tests.web.browsing import Seen, Visitor
from tests.web.chromium import says

pytestmark = [pytest.mark.slow("needs Chromium"), pytest.mark.xdist_group("forms")]


def _label(name, action):
    return f"{action.run.__module__.rpartition('.')[2]} {name}"


#: A draft's preview is asked for by the script, and is no form.
FORMS = {
    _label(name, action): (name, action)
    for screen in SCREENS
    for name, action in screen.actions.items()
    if not action.is_preview
}
TYPED = {
    "text": "Words that were typed.",
    "ticket": "Words that were typed.",
    "reason": "Words that were typed.",
    "ask": "Words that were typed.",
    "rollback": "Words that were typed.",
    "from.app": "main",
    "name": "typed",
    "evidence": "app:AGENTS.md",
    "confirmation": "FORGET ALL",
}
#: The page on which each form was found. Every test starts from the same knowledge.
_found = {}


def page_with(visitor, wanted):
    """Follow links, nearest first, to a page with that form."""
    pending = ["/ui"]
    for address in pending:
        if wanted in _found:
            break
        seen = Seen(visitor.http.get(address))
        for target, fields, buttons in seen.forms:
            path = unquote(urlsplit(target).path).removeprefix("/ui")
            screen = next((one for one in SCREENS if compile_path(one.path)[0].match(path)), None)
            for name in {(fields | button).get("do") for button in buttons} if screen else ():
                if name in screen.actions:
                    _found.setdefault(_label(name, screen.actions[name]), address)
        links = (given["href"] for tag, given in seen.tags if tag == "a")
        pending += [one for one in links if one not in pending and re.match("/ui/(?!graph|repos|artif)", one)]
    return _found[wanted]


@pytest.mark.parametrize("wanted", FORMS)
def test_a_form_outlasts_a_hang_is_carried_out_once_and_is_safe_to_go_back_to(
    lived_in, git_server, launch, tab, monkeypatch, wanted
):
    (name, action), url = FORMS[wanted], git_server.create("kb")
    git(lived_in.location, "push", "-q", git_server.path("kb"), "HEAD:refs/heads/main")
    project, (server, path) = Project.open(url), launch(url)
    visitor, before = Visitor(server.url), commit_count(lived_in)
    visitor.http.get(path)
    tab.goto(server.url + path)
    tab.goto(server.url + page_with(visitor, wanted))
    tab.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
    own = f"[name=do][value={name}]"
    form = tab.locator(f"form:has({own})").first
    fields = form.locator("textarea:not([name=checks], [name=anchors]), input:not([type])").all()
    typed = [TYPED[key] for key in (one.get_attribute("name") for one in fields) if key in TYPED]

    with monkeypatch.context() as patch:
        # Typing asks for a preview, which may meet the hang too, and would hold up the form for as long.
        patch.setenv("ORCHESTRATOR_TIMEOUT", "0.3")
        for field in (one for one in fields if one.get_attribute("name") in TYPED):
            field.fill(TYPED[field.get_attribute("name")])
        for box in form.get_by_role("checkbox").all():
            box.check()
        git_server.fault = "hang"
        form.locator(f"button{own}" if form.locator(f"button{own}").count() else "button").first.click()
        says(tab, "The Git server is not answering")
    git_server.fault = None
    kept = tab.evaluate("Object.fromEntries(new FormData(document.forms[0]))")
    # A preview has got as far as its own address, which holds the ticket.
    assert set(typed) <= set(kept.values()) or not action.writes

    def send(_):
        other = Visitor(server.url)
        other.http.cookies.update(visitor.http.cookies)
        return (other.http.post(tab.url, data=kept) if kept else other.http.get(tab.url)).status_code

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(send, range(2))) == [200, 200]
    tab.get_by_text("Try again", exact=True).click()
    expect(tab.get_by_role("navigation", name="Pages")).to_be_visible()
    expect(tab.locator("main > [role=alert]")).to_have_count(0)
    expect(tab.get_by_role("status")).to_have_count(int(action.writes))
    assert "Nothing had changed" not in tab.content()
    assert action.writes or typed[0] in tab.content()

    for _ in range(2):
        tab.go_back()
        expect(tab.get_by_role("navigation", name="Pages")).to_be_visible()
    assert commit_count(project) == before + action.writes
