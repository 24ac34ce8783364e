"""The shapes of credentials. No redaction removes a quote or splits an escape, so JSON still parses."""

from typing import NamedTuple


class Shape(NamedTuple):
    family: str
    #: Literal strings. The pattern is compiled and run only on text that holds one of them.
    needles: tuple[str, ...]
    #: If a group named `secret` or `random` matches, only that group is replaced. `random` is replaced only
    #: if it looks generated.
    pattern: str
    #: Whether it needs the whole text, and not only the lines that hold a needle.
    spans_lines: bool = False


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

#: Applied in this order, so a token is labelled with its own service before a generic shape can match it.
SHAPES = (
    Shape("private-key", ("PRIVATE KEY",), _PRIVATE_KEY, spans_lines=True),
    Shape(
        "aws-secret-key",
        _cased("secret"),
        r"(?i:secret[_ -]?access[_ -]?key|aws[_ -]?secret(?:[_ -]?key)?)\W{1,8}?"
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
        r"(?i:token|secret|password|signature|(?:api|access|secret|private|app|auth|signing)[_-]?key|\"auth)"
        rf"{_ASSIGNED}{_NOT_PATH}(?P<random>{_VALUE}{{20,}}+=*+)(?!\()",
    ),
)
