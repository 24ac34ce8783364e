import asyncio
import json
import time
from urllib.parse import parse_qsl, urlsplit

import httpx2
import jwt
import pytest
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from tests.helpers import git
from tests.server.serving import bearer

pytestmark = pytest.mark.slow("needs an OpenID Connect issuer and Chromium")

PLAIN = {"trust_env": False, "timeout": 120}
#: Nothing listens there: the code is read from the redirect.
BACK = "http://127.0.0.1/back"


class Host:
    """The SDK's client, which registers itself and signs in knowing only the endpoint's address."""

    def __init__(self, name, resource=None):
        self.name, self.resource = name, resource
        self.tokens = self.client = self.answer = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client

    async def visit(self, address):
        async with httpx2.AsyncClient(**PLAIN) as person:
            form = await person.get(address, follow_redirects=True)
            assert form.status_code == 200, form.text
            step = await person.post(form.url, data={"name": self.name})
            while not step.headers["Location"].startswith(BACK):
                step = await person.send(step.next_request)
        self.answer = dict(parse_qsl(urlsplit(step.headers["Location"]).query))

    async def code(self):
        return AuthorizationCodeResult(**self.answer)

    def _web(self, endpoint):
        about = OAuthClientMetadata(redirect_uris=[BACK], token_endpoint_auth_method="none")
        auth = OAuthClientProvider(endpoint, about, self, self.visit, self.code)
        if self.resource:
            auth.context.get_resource_url = lambda: self.resource
        return httpx2.AsyncClient(auth=auth, **PLAIN)

    def call(self, endpoint, tool, **arguments):
        async def run():
            async with (
                self._web(endpoint) as web,
                Client(streamable_http_client(endpoint, http_client=web)) as client,
            ):
                return await client.call_tool(tool, arguments)

        result = asyncio.run(run())
        assert not result.is_error, result.content
        return result.structured_content

    def knock(self, endpoint):
        """The status of a first message, once it has signed in."""

        async def run():
            async with self._web(endpoint) as web:
                return await web.post(endpoint, json={"jsonrpc": "2.0", "id": 1, "method": "ping"})

        return asyncio.run(run()).status_code


def audited(site):
    return [json.loads(line) for line in site.audit.read_text().splitlines()]


def test_a_host_signs_in_and_wrong_tokens_get_nothing(site, project):
    def status(token, at="shop"):
        answer = httpx2.post(f"{site.url}/projects/{at}/v1/demands", headers=bearer(token), **PLAIN)
        assert answer.status_code == 200 or list(answer.json()) == ["error"]
        return answer.status_code

    def cause():
        return audited(site)[-1]["cause"]

    shop, bank = (f"{site.url}/projects/{name}/mcp" for name in ("shop", "bank"))
    writer = Host("shop")
    writer.call(shop, "remember", text="Totals are in cents.")
    assert git(project.location, "log", "-1", "--format=%an").strip() == "shop@example.com"
    assert [one["id"] for one in Host("bank").call(f"{site.url}/mcp", "demands")["demands"]] == ["B-1"]
    token = writer.tokens.access_token
    assert (status(token), status(token, "bank")) == (200, 401)

    assert (Host("shop").knock(bank), cause()) == (403, "no role in bank")
    assert Host("shop", "https://other.example.com").knock(shop) == 401 and "Audience" in cause()
    unsigned = jwt.encode(jwt.decode(token, options={"verify_signature": False}), None, "none")
    assert status(unsigned) == 401 and "not signed" in cause()
    (brief := Host("shop+brief")).knock(shop)
    ends = jwt.decode(brief.tokens.access_token, options={"verify_signature": False})["exp"]
    time.sleep(max(0, ends + 0.1 - time.time()))
    assert status(brief.tokens.access_token) == 401 and "expired" in cause()

    site.issuer_process.terminate()
    site.issuer_process.wait()
    assert (status(token), status(token[:-8] + "AAAAAAAA")) == (200, 503)


def test_a_person_signs_in_with_a_browser(site, browser, project):
    from axe_playwright_python.sync_playwright import Axe

    faults = []

    def sign_in(name, address):
        page = browser.new_page()
        page.set_default_timeout(60_000)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on(
            "request", lambda asked: asked.url.startswith((site.url, site.issuer)) or faults.append(asked.url)
        )
        page.goto(site.url + address)
        shows(page, "Sign in")
        page.get_by_role("link", name="Use your company account").click()
        page.get_by_label("Name").fill(name)
        with page.expect_response(lambda answer: "/ui/sign-in/callback?" in answer.url) as back:
            press(page, "Go on")
        # The server lets loopback origins in, and would refuse that of an issuer elsewhere.
        sent = back.value.request.all_headers()
        assert (sent["sec-fetch-site"], sent.get("origin")) == ("cross-site", None)
        return page

    def press(page, name):
        page.get_by_role("button", name=name, exact=True).click()

    def shows(page, heading):
        page.get_by_role("heading", name=heading, exact=True).wait_for()
        page.wait_for_load_state()
        found = Axe().run(page).response["violations"]
        assert [one["id"] for one in found if one["impact"] in ("serious", "critical")] == []
        return page.get_by_role("main").inner_text()

    page = sign_in("leads+bank", "/ui/demands")
    shows(page, "Choose a project")
    press(page, "bank")
    assert "Interest" in (text := shows(page, "Demands")) and "Coupons" not in text
    page.get_by_role("link", name="Projects").click()
    press(page, "shop")
    page.get_by_role("link", name="Memories").first.wait_for()
    page.goto(f"{site.url}/ui/memories?add=1")
    page.get_by_label("What should agents know?").fill("Refunds take two days.")
    press(page, "Remember")
    page.get_by_role("status").first.wait_for()
    assert git(project.location, "log", "-1", "--format=%an").strip() == "leads+bank@example.com"
    assert page.evaluate("document.cookie") == ""
    press(page, "Sign out")
    shows(page, "Sign in")
    assert page.context.cookies(f"{site.url}/ui") == []

    # Its token is too large for one cookie.
    page = sign_in("shop+many", "/ui/demands")
    assert "Coupons" in shows(page, "Demands")
    assert any(one["name"].endswith("-part2") for one in page.context.cookies())

    assert "has no role" in shows(sign_in("guests", "/ui/demands"), "No project is open to you")
    assert audited(site)[-1]["actor"] == "guests@example.com"
    assert faults == []
