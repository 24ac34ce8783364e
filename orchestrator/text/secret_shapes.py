"""The shapes of credentials. No redaction removes a quote or splits an escape, so JSON still parses."""

from collections.abc import Callable
from re import Match
from typing import NamedTuple

from orchestrator.text import secret_values


class Shape(NamedTuple):
    family: str
    #: Literal strings. The pattern is compiled and run only on text that holds one of them.
    needles: tuple[str, ...]
    #: If a group named `secret` or `random` matches, only that group is replaced. `random` is replaced only
    #: if it looks generated.
    pattern: str
    #: Whether it needs the whole text, and not only the lines that hold a needle.
    spans_lines: bool = False
    #: Gives the start of the group `value` that is a secret, or an empty string.
    judge: Callable[[Match[str]], str] | None = None


# In a log or a URL, the character before a token is often the end of an escape.
_ESCAPED = r"(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u00[0-9A-Fa-f]{2})"
_START = rf"(?:(?<![A-Za-z0-9\\])|{_ESCAPED}|(?<=\\\\)|(?<=\\)(?![bfnrtu]))"
# `$VAR`, `${{ secret }}`, `<password>`, `%s` and `***` stand for a secret and are none.
_NOT_PLACEHOLDER = r"(?![$<{*]|%[s(]|\[redacted:)"
_NOT_PATH = r"(?![.~]*/[a-z.]+/)"
_QUOTE = r"(?:\\*[\"'`])?"
_ASSIGNED = rf"{_QUOTE}\]?[ \t]*(?::=|=>|[:=])[ \t]*{_QUOTE}"
_VALUE = r"[\w.~+/|%-]"
_HEADER = rf"(?i:authorization)(?:{_ASSIGNED}|[\"'], *[\"'])"

_GITLAB = "pat|dt|rt|ptt|cbt|ft|ffct|imt|agent|oas|soat"

_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = r"[A-Za-z0-9+/=]"
_KEY_LINE = rf"(?=[a-z0-9+/]{{0,40}}+[A-Z]){_BASE64}{{60,}}+"
_BREAK = r"(?:[\s>#]|\\+[rn]){1,40}+"
_PRIVATE_KEY = (
    rf"-----BEGIN{_KEY_LABEL}(?:(?:(?!-----BEGIN)[\s\S]){{1,20000}}?-----END{_KEY_LABEL}"
    # Without its end. Headers, quotation marks or a log's prefix may stand before each line.
    rf"|(?:{_BREAK}{_BASE64}{{20,}}+|[\s\S]{{1,120}}?{_KEY_LINE})++)"
    # Without its start.
    rf"|(?:(?<![\w+/\\])|(?<=\\n))(?:{_BASE64}{{60,80}}+{_BREAK}){{1,60}}+(?:{_BASE64}{{1,60}}+{_BREAK})?"
    rf"-----END{_KEY_LABEL}"
)


def _prefixed(family: str, prefixes: str, rest: str) -> Shape:
    """A token that starts with one of the space-separated `prefixes`."""
    either = prefixes.replace(".", r"\.").replace(" ", "|")
    return Shape(family, tuple(prefixes.split()), f"{_START}(?:{either}){rest}")


def _cased(words: str) -> tuple[str, ...]:
    """Needles for each word in lower, title and upper case.

    They omit its first letter, so two cover all three.
    """
    return tuple(needle for word in words.split() for needle in (word[1:], word[1:].upper()))


#: Needles for names such as `api_key`, with the last letter of the word before. `key` alone would mostly find
#: the keys of dictionaries.
_KEY_NAMES = ("KEY", *(f"{last}{key}" for last in "istephg" for key in ("_key", "-key", "Key")), "pikey")

#: One character of a value, or an escape that ends no string or line. CJK prose has no spaces to end a value.
#: The set leaves out controls, space, quotes, `\` and U+2000 to U+FFFF. Negated, it is slow to compile.
_BARE = r"(?:[!#-&(-\[\]-_a-\u1fff\U00010000-\U0010ffff]|\\[^\s\"'`nrtu])"
#: Bounded, since a value that is no secret is searched again for names.
_LITERAL = (
    r"(?:\\{0,8}+(?P<quote>[\"'`]))?(?P<value>[\w+/-]{200,}+=*+|(?(quote)(?![ ,:\]}]|\)[ .,;:)])"
    rf"(?:(?!(?P=quote))(?:{_BARE}|[ '`])){{1,200}}+|{_BARE}{{1,200}}+(?!{_BARE})))"
)
#: The entries under `data` of a Kubernetes Secret, without the line break that ends them.
_MANIFEST = (
    r"kind: Secret\r?\n(?:(?!---|[ \t]*kind:)[^\n]{0,200}+\n){0,20}?"
    r"(?P<indent> {0,40}+)(?:stringD|d)ata:\r?\n"
    r"(?P=indent) {1,8}+(?P<secret>[\w.-]++: [\w+/=]{8,}+"
    r"(?:\r?\n(?P=indent) {1,8}+[\w.-]++: [\w+/=]++)*+)(?![^\r\n])"
)
_NAME = (
    r"(?=[PpSsTtKkCc])(?P<name>(?i:pass(?:word|wd|phrase|code)?|pwd?|secret|token|key|credentials?|salt)"
    r"(?i:[_-]?(?:base|prod|production|staging|dev|test|live|value|b64|base64|old|new|\d\d?))?)"
)
_NAMES = (
    *_cased("password passwd passphrase passcode pwd secret token credential"),
    *_KEY_NAMES,
    *(f"{last}{key}" for last in "rnc" for key in ("_key", "-key", "Key")),
    *("PASS", "Pass", "_pass", "-pass", ".pass", "pass:", "pass=", 'pass":', "_PW", "_pw"),
    *("SALT", "i.key", "t.key", "-Key", "_Key"),
)


def _named(needles: tuple[str, ...], before: str, *, spans_lines: bool = False) -> Shape:
    """A value that is a secret because of what stands `before` it."""
    return Shape("named-secret", needles, before + _LITERAL, spans_lines, secret_values.secret_in)


def _option(commands: str, option: str) -> Shape:
    """The password that one of the space-separated `commands` takes after a short option."""
    return _named(tuple(commands.split()), rf"\b(?:{commands.replace(' ', '|')})[^\n|;&`]{{0,200}}? {option}")


def _marked(family: str, needles: str, pattern: str) -> Shape:
    """A token whose mark also occurs in ordinary names, so that it must look generated too."""
    return Shape(family, tuple(needles.split()), rf"{_START}(?P<random>{pattern})(?![A-Za-z0-9])")


#: A needle that is common in ordinary text counts only where its pattern here, which is RE2's, matches.
IN_CONTEXT = {
    "pat": r"pat\w{14}\.[a-f0-9]{64}",
    "s.": r"s\.[A-Za-z0-9]{24}(?:[^A-Za-z0-9]|$)",
    "re_": "re_[A-Za-z0-9]{8}_[A-Za-z0-9]{24}",
    "sk_": r"sk_[\w-]{24}",
    "SK": "SK[A-Fa-f0-9]{32}",
    "|": r"\d{15}\|",
    "%": r"\d{15}%",
}

#: Applied in this order. Add a shape at the end: a memory's id is a hash of its redacted text, so what one
#: shape has replaced must not get the label of another.
SHAPES = (
    Shape("private-key", ("PRIVATE KEY",), _PRIVATE_KEY, spans_lines=True),
    Shape(
        "aws-secret-key",
        _cased("secret"),
        # A pattern that starts with a set of characters skips ahead to one, so it starts at the rarest.
        r"[CcWw](?i:(?<=sec)ret[_ -]?access[_ -]?key|(?<=aw)s[_ -]?secret(?:[_ -]?key)?)\W{1,8}?"
        r"(?P<secret>[A-Za-z0-9/+]{40})(?![A-Za-z0-9/+])",
        spans_lines=True,
    ),
    Shape(
        "netrc-password",
        ("machine",),
        rf"machine +(?:localhost|[\w-]+\.[\w.:-]*\w){_BREAK}(?:(?:login|account) +[^\s\\]+{_BREAK}){{0,2}}"
        rf"password[ \t]+{_NOT_PLACEHOLDER}(?P<secret>[^\s\"'`\\]+)",
        spans_lines=True,
    ),
    _prefixed("aws-access-key", "AKIA ASIA ABIA ACCA", r"[A-Z0-9]{16}\b"),
    _prefixed("aws-bedrock-key", "ABSK bedrock-api-key-", _BASE64 + "{100,}"),
    Shape(
        "github-token",
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}",
    ),
    Shape(
        "gitlab-token",
        (*(f"gl{kind}-" for kind in _GITLAB.split("|")), "GR1348941"),
        rf"(?:gl(?:{_GITLAB})-|GR1348941)[\w-]{{20,}}(?:\.[\w-]+)*",
    ),
    Shape("slack-token", ("xox", "xapp-"), _START + r"(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{9,}"),
    Shape("slack-webhook", ("hooks.slack.com",), r"hooks\.slack\.com/[a-z]+/(?P<secret>[\w/]{20,})"),
    Shape("teams-webhook", (".office.com/webhook",), r"office\.com/webhook\w*/(?P<secret>[\w@/-]{60,})"),
    Shape("discord-webhook", (".com/api/webhooks/",), r"\.com/api/webhooks/\d+/(?P<secret>[\w-]{60,})"),
    _prefixed(
        "stripe-key", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_ whsec_", "[A-Za-z0-9]{20,}"
    ),
    Shape("google-key", ("AIza", "GOCSPX-", "ya29."), r"AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w-]{30,}"),
    _prefixed("anthropic-key", "sk-ant-", r"[\w-]{20,}"),
    _prefixed("openai-key", "sk-", r"(?:(?:proj|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{32,})"),
    _prefixed("perplexity-key", "pplx-", "[A-Za-z0-9]{48,}"),
    _prefixed("npm-token", "npm_", "[A-Za-z0-9]{36,}"),
    Shape("pypi-token", ("pypi-Ag",), r"pypi-Ag[\w-]{40,}"),
    _prefixed("rubygems-key", "rubygems_", "[a-f0-9]{48,}"),
    _prefixed("artifactory-token", "AKCp cmVmd", "[A-Za-z0-9]{59,}"),
    _prefixed("huggingface-token", "hf_ api_org_", "[A-Za-z0-9]{34,}"),
    _prefixed("sendgrid-key", "SG.", r"[\w-]{22}\.[\w-]{43}"),
    _prefixed("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", "[a-f0-9]{64}"),
    Shape("docker-token", ("dckr_",), r"dckr_(?:pat|oat)_[\w-]{20,}"),
    _prefixed("vault-token", "hvs. hvb.", r"[\w-]{24,}"),
    Shape("terraform-token", (".atlasv1.",), r"\.atlasv1\.(?P<secret>[\w=-]{60,})"),
    _prefixed("pulumi-token", "pul-", "[a-f0-9]{40,}"),
    _prefixed("openshift-token", "sha256~", r"[\w-]{43,}"),
    _prefixed("heroku-key", "HRKU-", r"[\w-]{36,}"),
    _prefixed("fly-token", "fm1a_ fm1r_ fm2_", _BASE64 + "{100,}"),
    _prefixed("planetscale-token", "pscale_", r"(?:tkn|pw|oauth)_[\w=.-]{32,}"),
    _prefixed("databricks-token", "dapi", "[a-f0-9]{32,}"),
    _prefixed("doppler-token", "dp.pt. dp.st. dp.ct. dp.sa.", r"(?:[\w-]{1,40}\.)?[A-Za-z0-9]{40,}"),
    _prefixed("1password-token", "ops_eyJ", r"[\w+/=-]{200,}"),
    _prefixed("age-key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    _prefixed("grafana-token", "glsa_ glc_ eyJrIjoi", r"[\w+/=]{32,}"),
    _prefixed("sentry-token", "sntrys_ sntryu_", r"[\w+/=]{60,}"),
    _prefixed("postman-key", "PMAK-", "[A-Fa-f0-9-]{59}"),
    _prefixed("shopify-token", "shpat_ shpca_ shppa_ shpss_", "[A-Fa-f0-9]{32,}"),
    _prefixed("linear-key", "lin_api_ lin_oauth_", "[A-Za-z0-9]{40,}"),
    _prefixed("notion-token", "ntn_", "[A-Za-z0-9]{40,}"),
    Shape("atlassian-token", ("ATATT3",), r"ATATT3[\w=-]{40,}"),
    Shape("azure-key", ("Key=",), r"(?:Account|SharedAccess)Key=(?P<secret>[A-Za-z0-9+/]{40,}={0,2})"),
    Shape("azure-key", ("Q~",), _START + r"[\w~.]{3}\dQ~[\w~.-]{31,}"),
    _prefixed("orchestrator-token", "okt_", r"[\w-]{32,}"),
    Shape("jwt", ("eyJ",), rf"(?:(?<![\w-])|{_ESCAPED})eyJ[\w-]{{10,}}\.eyJ[\w-]{{10,}}\.[\w-]{{10,}}"),
    Shape(
        "authorization",
        _cased("authorization"),
        r"(?i:authorization\W{1,6}(?:bearer|basic|token)) +"
        r"(?P<secret>(?=[\w.~+/|-]*[\d=])[\w.~+/|-]{16,}=*)(?![\w=]|\\*\"\w)",
    ),
    Shape(
        "authorization",
        _cased("authorization"),
        rf"{_HEADER}(?:[A-Za-z][\w-]{{0,30}}[ \t]+(?P<random>[\w.~+/|:%-]{{8,}}+=*+)(?![\w]|\\*\"\w))",
    ),
    Shape("authorization", _cased("authorization"), rf"{_HEADER}(?P<random>{_VALUE}{{20,}}+=*+)"),
    Shape("authorization", ("response=",), rf"\bresponse={_QUOTE}(?P<secret>[a-f0-9]{{32,}})"),
    Shape(
        "url-password",
        ("://",),
        rf"://(?!git@)[^\s/:@\"]{{0,200}}+(?:@[\w.-]{{1,200}}+)?:{_NOT_PLACEHOLDER}"
        r"(?P<secret>[^\s/\"'`]{1,2000}"
        # With a slash in it, unless that follows a port or a drive.
        r"|(?<!/\w:)(?!(?i:\d*|port|\w*_port)/|[\w:]*\])[^\s\"'`@]{1,128}+(?<!/))@(?=[\w\[])",
    ),
    Shape(
        "signed-url",
        (*_cased("signature"), "sig="),
        rf"(?:[?&]|&amp;|\\u0026)(?i:(?:x-amz-|x-goog-)?signature|sig)=(?P<secret>{_VALUE}{{20,}}=*)",
    ),
    Shape(
        "connection-password",
        _cased("password pwd"),
        # After another setting: ODBC's and .NET's, one of a URL's query, or libpq's.
        r"(?:=[^;=\"\n]{0,200}+; ?|[?&]|\b(?:host|user|dbname|port)=[\w.@/-]+ +)(?i:password|pwd)="
        rf"{_NOT_PLACEHOLDER}(?P<secret>[^\s;&\"'`\\]+)",
    ),
    Shape(
        "connection-password",
        _cased("password pwd"),
        rf"\b(?i:password|pwd)={_NOT_PLACEHOLDER}(?P<secret>[^\s;\"'`\\]{{1,200}}+);(?=[A-Z][\w ]{{1,40}}=)",
    ),
    Shape(
        "npmrc-credential",
        ("_auth", ":_password"),
        rf"(?m:(?:/:_(?:authToken|auth|password)|^_auth(?:Token)?) ?= ?{_QUOTE}(?P<random>{_VALUE}{{8,}}=*))",
    ),
    Shape(
        "nuget-password",
        ("ClearTextPassword",),
        rf"ClearTextPassword\\?\" +value=\\?\"(?!%){_NOT_PLACEHOLDER}(?P<secret>[^\s\"\\]+)",
    ),
    Shape(
        "curl-password",
        ("curl ",),
        rf"curl [^\n]{{0,300}}?(?<= )(?:-u|--user)[ =]?{_QUOTE}[\w.@-]{{0,100}}:{_NOT_PLACEHOLDER}"
        r"(?P<secret>[^\s\"'`\\]+)",
    ),
    Shape(
        "session-token",
        ("session", "Session", "SESSION", "SESSID", "connect.sid", "-Token", "-token"),
        r"(?i:session(?:[_-]?(?:id|token|key))?|sessid|connect\.sid|security-token)"
        rf"{_ASSIGNED}{_NOT_PATH}(?P<random>{_VALUE}{{24,}}+=*+)",
    ),
    Shape(
        "named-secret",
        (*_cased("token secret password signature"), *_KEY_NAMES, '"auth"'),
        r"[TtSsPpAa\"](?i:oken(?<=token)|ecret(?<=secret)(?:[_-]?key)??|assword(?<=password)|auth(?<=\"auth)"
        r"|ignature(?<=signature)|(?:(?<=a)(?:pi|ccess|pp|uth)|(?<=p)rivate|(?<=s)igning)[_-]?key)"
        rf"{_ASSIGNED}{_NOT_PATH}(?P<random>{_VALUE}{{20,}}+=*+)(?!\()",
    ),
    _prefixed("1password-key", "A3-", r"[A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}"),
    _prefixed("adobe-secret", "p8e-", r"[\w-]{32,}"),
    _prefixed("alibaba-key", "LTAI", r"[A-Za-z0-9]{12,20}\b"),
    _prefixed("aws-access-key", "A3T", r"[A-Z0-9]{17}\b"),
    _prefixed("aws-bedrock-key", "bedrock-api-key-YmVk", _BASE64 + "{20,}"),
    _prefixed("brevo-key", "xkeysib- xsmtpsib-", r"[a-f0-9]{64}-\w{16}"),
    _prefixed("buildkite-token", "bkua_ bkct_", "[A-Za-z0-9]{40,}"),
    _prefixed("circleci-token", "CCIPAT_ CCIPRJ_", r"\w{40,}"),
    _prefixed("clojars-token", "CLOJARS_", "[A-Za-z0-9]{60}"),
    _prefixed("cloudflare-key", "v1.0-", "[a-f0-9]{24}-[a-f0-9]{146}"),
    _prefixed("duffel-token", "duffel_test_ duffel_live_", r"[\w=-]{43,}"),
    _prefixed("dynatrace-token", "dt0c01. dt0s01. dt0s02. dt0s16.", r"\w{8,24}\.\w{64}"),
    _prefixed("easypost-key", "EZAK EZTK", "[A-Za-z0-9]{54,}"),
    _prefixed("flutterwave-key", "FLWSECK FLWPUBK", r"(?:_TEST)?-[A-Za-z0-9]{12,}(?:-X)?"),
    _prefixed("fly-token", "fo1_", r"[\w-]{43,}"),
    _prefixed("frameio-token", "fio-u-", r"[\w=-]{64,}"),
    _prefixed("groq-key", "gsk_", "[A-Za-z0-9]{48,}"),
    _prefixed("harness-key", "pat. sat.", r"[\w-]{22}\.\w{24}\.\w{20,}"),
    _prefixed("infracost-key", "ico-", r"[A-Za-z0-9]{32}\b"),
    _prefixed("intra42-secret", "s-s4t2", r"(?:ud|af)-[A-Fa-f0-9]{64}"),
    _prefixed("langsmith-key", "lsv2_", r"(?:pt|sk)_[a-f0-9]{32}\w*"),
    _prefixed("netlify-token", "nfp_ nfc_ nfo_", "[A-Za-z0-9]{36,}"),
    _prefixed("newrelic-key", "NRAK- NRII- NRJS- NRAA-", r"[A-Za-z0-9][\w-]{18,}"),
    _prefixed("octopus-key", "API-", r"[A-Z0-9]{26,32}\b"),
    _prefixed("openrouter-key", "sk-or-", r"v\d-[A-Za-z0-9]{32,}"),
    _prefixed("pinecone-key", "pcsk_", r"\w{50,}"),
    _prefixed("prefect-key", "pnu_ pnb_", "[A-Za-z0-9]{36,}"),
    _prefixed("readme-key", "rdme_", "[a-z0-9]{70}"),
    _prefixed("replicate-token", "r8_", "[A-Za-z0-9]{37,}"),
    _prefixed("scalingo-token", "tk-us-", r"[\w-]{48,}"),
    _prefixed("settlemint-token", "sm_aat_ sm_pat_ sm_sat_", "[A-Za-z0-9]{16,}"),
    _prefixed("shippo-token", "shippo_live_ shippo_test_", "[A-Fa-f0-9]{40}"),
    _prefixed("sonar-token", "sqp_ squ_ sqa_", "[a-f0-9]{40}"),
    _prefixed("sourcegraph-token", "sgp_", r"(?:\w{5,16}_)?[A-Fa-f0-9]{40}"),
    _prefixed("supabase-key", "sbp_ sb_secret_", r"(?=[\w-]{0,40}\d)[\w-]{30,}"),
    _prefixed("twilio-key", "SK", r"[A-Fa-f0-9]{32}\b"),
    _prefixed("xai-key", "xai-", "[A-Za-z0-9]{60,}"),
    _marked(
        "authress-key",
        ".acc_ .acc-",
        r"(?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[\w-]{11,33}\.[\w+/=-]{30,}+",
    ),
    _marked("clickhouse-key", "4b1d", r"4b1d(?![a-f0-9]{38})[A-Za-z0-9]{38}"),
    _marked("facebook-token", "EAA", r"(?<![+/])EAA[B-Z][A-Za-z0-9]{100,}+(?![+/=])"),
    _marked("jwt", ".ey", r"ey\w{17,2000}+\.ey(?:[\w/-]|\\(?![\"'])){17,4000}+\.[\w/-]*+(?<!\\)=*+"),
    _prefixed("jwt", "ZXlK", r"[A-Za-z0-9]{7}[\w+/-]*+=*+"),
    _marked("vault-token", "s.", r"(?<!\.)s\.[A-Za-z0-9]{24}(?![(_])"),
    Shape(
        "freemius-key",
        ("ecret_key",),
        r"secret_key[\"']\s{0,40}=>\s{0,40}[\"'](?P<secret>sk_[^\s\"'\\]*)",
        True,
    ),
    Shape(
        "slack-webhook",
        ("com/services/", "com/workflows/", "com/triggers/"),
        r"hooks.slack.com/[a-z]+/(?P<secret>[\w+/]{43,})",
    ),
    Shape(
        "nuget-password",
        ('Password"',),
        r'(?i:<add key="(?:ClearText)?Password")\s{0,40}value="'
        r'(?!%\w+%|\$[({]|\[redacted:|[<{*][^"\n]{0,60}[>}*]")(?P<secret>(?:[^"\\\n]|\\[^"\n])++)(?=")',
        True,
    ),
    _marked("maxmind-key", "_mmk", r"[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk"),
    _marked("resend-key", "re_", r"re_[A-Za-z0-9]{8}_[A-Za-z0-9]{24}"),
    _marked("sendgrid-key", "SG.", r"SG\.[\w=.-]{66}"),
    _marked("slack-token", "xox", r"xox[abeoprs]-[A-Za-z0-9-]{8,}+"),
    _marked(
        "square-token",
        "EAAA sq0atp- sq0csp-",
        r"(?<![+/])(?:EAAA(?![\w-]{0,60}AAA)|sq0atp-|sq0csp-)[\w-]{22,60}+(?![+/=])",
    ),
    _marked("stripe-key", "k_live_ k_test_ k_prod_", r"[sr]k_(?:live|test|prod)_[A-Za-z0-9]{10,}+"),
    _marked("tailscale-key", "tskey-", r"tskey-[A-Za-z0-9-]{20,}+"),
    _marked(
        "service-key",
        "tvly- nvapi- csk- fw_ rnd_ napi_ npg_ vcp_ phx_ figd_ sk_ AVNS_ cfut_ cfat_ hcaik_ rpa_ jina_",
        r"(?:(?:tvly(?:-dev|-prod)?|nvapi|csk)-|(?:fw|rnd|napi|vcp|phx|figd|sk|cfut|cfat|hcaik|rpa|jina)_)"
        r"[\w-]{24,200}+|(?:npg|AVNS)_[\w-]{12,200}+",
    ),
    _prefixed("airtable-token", "pat", r"[A-Za-z0-9]{14}\.[a-f0-9]{64}"),
    _marked("facebook-token", "| %", r"\d{15,16}[|%][\w-]{27,40}+"),
    Shape("slack-token", ("xoxb-", "xoxp-"), r"xox[bp]-\d-[A-Za-z0-9]{160,}"),
    Shape("telegram-token", (":AA",), r"(?<!\d)\d{8,10}:AA[\w-]{32,}"),
    Shape(
        "private-key",
        ("PuTTY-User-Key",),
        rf"Private-Lines: \d+{_BREAK}(?P<secret>(?:{_BASE64}{{20,}}+{_BREAK})++)",
        True,
    ),
    Shape(
        "private-key",
        ("PRIVATE KEY",),
        # With a label that no standard has, or a damaged last line.
        r"-----BEGIN[\w -]{0,100}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?!-----BEGIN)[\s\S]){64,4000}?(?<!PUBLIC )KEY(?: BLOCK)?-----",
        spans_lines=True,
    ),
    Shape(
        "private-key",
        ("LS0tLS1CRUdJTi",),
        rf"LS0tLS1CRUdJTi(?={_BASE64}{{0,30}}?(?:UFJJVkFUR|BSSVZBVE|QUklWQVRF)){_BASE64}{{60,}}",
    ),
    Shape(
        "authorization",
        ("Bearer ", "bearer ", "BEARER "),
        r"(?i:bearer) +(?P<random>[\w.~+/|-]{16,}+=*+)(?!\\*\"\w)",
    ),
    Shape("kubernetes-secret", ("kind: Secret",), _MANIFEST, spans_lines=True),
    _named(
        _NAMES,
        rf"{_NAME}(?:\\{{0,8}}+[\"'`]\]?|\*\*)?(?:: ?&?[A-Za-z]{{3,9}}(?= = [\"']))?"
        r"(?P<sign>[ \t]{0,40}+(?::=|=>|\?=|=(?![=~])|:(?![:?]))(?:\*\*(?= ))?[ \t]{0,40}+)",
    ),
    _named(
        _NAMES,
        rf"{_NAME}(?P<sign>(?:\\{{0,8}}+[\"'], ?(?=\\{{0,8}}+[\"'])| (?:is )?|>(?=[^<\s]{{1,200}}</)))",
    ),
    # As Kubernetes and ECS list variables.
    _named(
        ("PASSW", "SECRET", "TOKEN", "_KEY"),
        r"(?P<name>PASSWORD|SECRET|TOKEN|KEY)\\?[\"']?,?\s{1,40}+\\?\"?value\\?\"?(?P<sign>: |=)",
        spans_lines=True,
    ),
    _named(("IDENTIFIED", "identified"), r"(?i:identified (?:with \w{1,40} )?by )(?=\\?[\"'])"),
    _named(("requirepass", "masterauth"), r"(?m:(?:^|--)(?:requirepass|masterauth) )"),
    _named(
        ("curl ", "--auth", "--proxy-user"),
        r" (?:--proxy-user|--auth|--user|-[A-Za-z]{0,4}[uU])[ =]?\\?[\"']?[\w.@-]{1,100}:(?!\d+(?!\S)|//)",
    ),
    # In a command that is continued over lines.
    _named(
        ("  -u ", "  --user "), r"(?m:^) ++(?:-u|--user) \\?[\"']?[\w.@-]{1,100}:(?=[^\s\d]{0,50}\d)(?!\d+\b)"
    ),
    Shape("authorization", ("curl ",), r" (?:-u|--user) [\"']?(?P<random>[\w-]{16,200}+):(?![^\s\"'])"),
    _option("mysql mariadb", "-p(?! )"),
    _named(("sshpass",), "sshpass -p ?"),
    _option("mongo", r"-p (?!\d+\b)"),
    _named((" login ",), r"\b(?:docker|podman|registry|az|oc|cf) login(?: [^\n|;&]{0,200}?)? -p "),
    _option("redis-cli", "-a "),
    _option("sqlcmd", "-P ?"),
    _option("ldapsearch ldapadd ldapmodify", "-w "),
    _named(("storepass", "keypass"), r" -(?:src|dest)?(?:store|key)pass "),
    _named(("REDISCLI_AUTH",), "REDISCLI_AUTH="),
    _named(("--password-stdin",), r"\becho (?:-n )?(?=\S{1,200}+ ?\| ?[^\n|]{0,200}--password-stdin)"),
    _named(("auth=(", "BasicAuth("), r"(?:auth=|BasicAuth)\([\"'][\w.@-]{1,100}[\"'], ?(?=[\"'])"),
    # A line of `.pgpass`.
    _named((":5432:",), r"[\w*]:5432:[\w*-]{1,64}:[\w*.@-]{1,64}:"),
    # A row of a Markdown table, and a sentence with no verb.
    _named(
        ("PASSW", "SECRET", "TOKEN", "_KEY"),
        r"(?P<name>PASSWORD|SECRET|TOKEN|KEY)`?(?P<sign> {1,40}+\| {1,40}+)",
    ),
    Shape(
        "named-secret",
        ("assword ",),
        r"\b(?:with|and|using|use) (?:the )?password (?P<random>[^\s\"'`\\\[]{8,200}(?<![.,;:)]))",
    ),
)
