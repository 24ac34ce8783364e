import base64
import random
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from orchestrator.server.auth import logins
from tests.server.sign_in.issuing import PERSON, URL, new_key
from tests.web.browsing import Seen, Visitor

LOCAL = "http://127.0.0.1"


@pytest.fixture
def visitor(server, access):
    access(url=LOCAL)
    return Visitor(server.url)


def depart(visitor, then="/ui"):
    return visitor.http.get("/ui/sign-in/start", params={"then": then}, follow_redirects=False)


def sign_in(visitor, issuer, status=200, then="/ui", **claims):
    answer = issuer.consent(depart(visitor, then).headers["Location"], **claims)
    return visitor.get(f"/sign-in/callback?{answer}", status)


def test_a_person_signs_in_returns_to_their_page_and_signs_out(visitor, issuer):
    sent = depart(visitor, "/ui/search?q=a.b%26c").headers["Location"]
    asked = dict(parse_qsl(urlsplit(sent).query))
    assert (asked["code_challenge_method"], asked["scope"]) == ("S256", "openid email")
    link = f"{LOCAL}/ui/sign-in/start?then=%2Fui%2Frules"
    assert link in [given.get("href") for _, given in visitor.get("/rules", 401).tags]
    page = visitor.get(f"/sign-in/callback?{issuer.consent(sent)}")
    assert f"{PERSON} writer" in page.text and 'value="a.b&amp;c"' in page.html
    assert issuer.exchanges[0][0]["code_verifier"] not in sent
    cookies = dict(visitor.http.cookies)
    assert not any("." in value for value in cookies.values())
    assert "Use your company account" in visitor.post("/ui/sign-out", {"csrf": visitor.csrf}, 401).text
    assert not visitor.http.cookies
    visitor.http.headers["Cookie"] = "; ".join(map("=".join, cookies.items()))
    visitor.get("/rules", 401)


def test_an_answer_from_another_sign_in_opens_nothing(visitor, server, issuer):
    def answer(**options):
        return dict(parse_qsl(issuer.consent(depart(visitor).headers["Location"], **options)))

    def refused(query, who=visitor):
        page = who.get(f"/sign-in/callback?{urlencode(query)}", 401)
        assert "did not succeed" in page.text and "<script>x" not in page.html
        who.get("", 401)

    refused(answer(), Visitor(server.url))
    refused(answer() | {"state": "é"})
    refused(answer() | {"iss": "https://other.example.com"})
    refused(answer() | {"error": "<script>x"})
    assert issuer.exchanges == []
    refused({"code": answer()["code"], "state": answer()["state"]})
    for flaw in ({"nonce": "other"}, {"nonce": None}, {"aud": "other"}, {"iss": URL}, {"exp": 1}):
        refused(answer(**flaw))
    refused(answer(key=new_key()))
    refused(answer(beside={"id_token": None}))


def test_the_way_back_stays_on_these_pages(visitor, issuer):
    for then in ("https://other.example.com", "//other.example.com", "/ui\r\nX: y", "/ui/" + "x" * 5000):
        answer = issuer.consent(depart(visitor, then).headers["Location"])
        back = visitor.http.get(f"/ui/sign-in/callback?{answer}", follow_redirects=False)
        assert back.headers["Location"] == "/ui"


def test_behind_https_the_cookies_are_secure(server, issuer):
    sent = depart(Visitor(server.url))
    away = {"Cookie": sent.headers["Set-Cookie"].partition(";")[0]}
    back = server.http.get(f"/ui/sign-in/callback?{issuer.consent(sent.headers['Location'])}", headers=away)
    assert back.status_code == 303 and issuer.exchanges[0][0]["redirect_uri"] == f"{URL}/ui/sign-in/callback"
    for cookie in [sent.headers["Set-Cookie"], *back.headers.get_list("Set-Cookie")]:
        assert {"Secure", "HttpOnly", "SameSite=lax", "Path=/ui"} <= set(cookie.split("; "))


def test_a_large_token_is_kept_in_several_cookies(visitor, issuer):
    form, many = visitor.get("", 401).form(then="/ui"), ["shop", random.Random(1).randbytes(4500).hex()]
    assert PERSON in visitor.send(form, token=issuer.token(aud=LOCAL, groups=many)).text
    assert any(one.name.endswith("-part2") for one in visitor.http.cookies.jar)
    assert max(len(one.name + one.value) for one in visitor.http.cookies.jar) < 4000
    huge = issuer.token(aud=LOCAL, groups=["g" * 12000])
    assert "too large for a browser" in visitor.send(form, 400, token=huge).text
    assert PERSON in sign_in(visitor, issuer, groups=["shop", "g" * 30000]).text
    assert not any(one.name.endswith("-part2") for one in visitor.http.cookies.jar)


def test_a_session_renews_itself_until_the_issuer_says_no(visitor, issuer, fixed_clock):
    issuer.renewals["r"] = {}
    sign_in(visitor, issuer, beside={"refresh_token": "r"})
    for _ in range(2):
        fixed_clock(days=1)
        assert visitor.csrf == visitor.csrf
    assert list(issuer.renewals) == ["r++"]
    fixed_clock(minutes=15)
    issuer.outage = (500, {})
    visitor.get("", 503)
    issuer.outage, issuer.renewals = None, {}
    visitor.get("", 401)


def test_no_page_is_shown_while_the_issuer_is_being_asked(visitor, issuer, fixed_clock, monkeypatch):
    monkeypatch.setattr(logins, "_LOOKS", 1)
    sign_in(visitor, issuer, beside={"refresh_token": "withdrawn"})
    fixed_clock(days=1)
    issuer.may_answer.clear()
    issuer.is_asked.clear()
    with ThreadPoolExecutor() as threads:
        first = threads.submit(visitor.get, "", 401)
        issuer.is_asked.wait()
        second = visitor.http.get("/ui")
        issuer.may_answer.set()
    assert second.status_code == 503 and "Sign in" in first.result().text


def test_a_form_from_one_project_cannot_change_another(visitor, issuer, project, bank):
    chooser = sign_in(visitor, issuer, then="/ui/memories?add=1", groups=["shop", "bank"])
    visitor.post("/ui/projects", {"project": "shop"}, 403)
    visitor.send(chooser.form(project="shop"), 403, project="none")
    form = visitor.send(chooser.form(project="shop")).form(do="remember")
    visitor.send(visitor.get("/projects").form(project="bank"))
    assert "not from your present session" in visitor.send(form, 403, text="Totals are in cents.").text
    visitor.send(visitor.get("/memories?add=1").form(do="remember"), text="Interest is daily.")
    held = [[one.text for one in kb.memories.list(status="proposed")] for kb in (project, bank)]
    assert held == [[], ["Interest is daily."]]


def test_a_cookie_grants_no_project_and_a_denial_ends_a_session(visitor, issuer, access):
    sign_in(visitor, issuer, email="a&lt;b@example.com")
    chosen = next(one for one in visitor.http.cookies.jar if one.name.endswith("-project"))
    chosen.value = "bank"
    page = visitor.get("", 403)
    assert "a&lt;b@example.com has no role in this project" in page.text
    visitor.send(page.form(project="shop"))
    access({"group": "shop", "role": "denied"}, url=LOCAL)
    visitor.get("", 401)
    assert "has no role" in sign_in(visitor, issuer, 403).text
    access(url=LOCAL)
    visitor.get("", 401)


def test_both_kinds_of_token_can_be_pasted(visitor, issuer, issue, access):
    form = visitor.get("", 401).form(then="/ui")
    assert PERSON in visitor.send(form, token=issuer.token(aud=LOCAL, groups=["bank"])).text
    assert "own writer" in visitor.send(form, token=issue(name="own")).text
    assert "unknown, expired or revoked" in visitor.send(form, 401, token=issuer.token()).text
    access(client_id=None)
    assert depart(visitor).status_code == 404 and "company" not in visitor.get("/sign-in").text


def test_an_issuer_that_is_down_is_503_in_the_browser(visitor, issuer):
    issuer.outage = (502, b"")
    assert "cannot reach its issuer" in Seen(down := depart(visitor)).text and down.status_code == 503
    issuer.outage = None
    answer = issuer.consent(depart(visitor).headers["Location"])
    issuer.outage = (500, {})
    assert "code=" not in visitor.get(f"/sign-in/callback?{answer}", 503).html


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_a_client_secret_is_sent_as_the_issuer_asks(visitor, issuer, monkeypatch, method):
    monkeypatch.setenv("ORCHESTRATOR_CLIENT_SECRET", "made:up\n")
    issuer.metadata = {"token_endpoint_auth_methods_supported": [method]}
    sign_in(visitor, issuer)
    form, headers = issuer.exchanges[0]
    basic = "Basic " + base64.b64encode(b"pages:made%3Aup").decode()
    expected = (None, basic) if method.endswith("basic") else ("made:up", None)
    assert (form.get("client_secret"), headers["Authorization"]) == expected


def test_an_admin_form_is_audited_when_its_sender_is_turned_away(visitor, issuer, log):
    sign_in(visitor, issuer)
    next(one for one in visitor.http.cookies.jar if one.name.endswith("-project")).value = "bank"
    log()
    for do in ("forget", "remember"):
        visitor.post("/ui/memories", {"do": do}, 403)
    assert [(one["actor"], one["verb"]) for one in log() if one.get("administration")] == [(PERSON, "forget")]
