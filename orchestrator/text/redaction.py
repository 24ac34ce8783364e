"""Replace credentials of known shapes with `[redacted:<family>]`."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple


class _Shape(NamedTuple):
    family: str
    #: The pattern is only compiled and run on text that holds one of these.
    needles: tuple[str, ...]
    #: With a group named `secret`, only that group is replaced.
    pattern: str


_START = r"(?<![A-Za-z0-9])"
_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
# `$VAR`, `${{ secret }}`, `<password>`, `%s` and `***` stand for a secret and are none.
_NOT_PLACEHOLDER = r"(?![$<{*]|%[s(]|\[redacted:)"

_SHAPES = (
    _Shape(
        "private-key",
        ("PRIVATE KEY",),
        rf"-----BEGIN{_KEY_LABEL}(?:(?:(?!-----BEGIN)[\s\S]){{1,20000}}?-----END{_KEY_LABEL}"
        r"|(?:(?:\s|\\n){1,40}[A-Za-z0-9+/=]{20,})+)",
    ),
    _Shape("aws-access-key", ("AKIA", "ASIA", "ABIA", "ACCA"), r"\b(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b"),
    _Shape(
        "aws-secret-key",
        ("ecret", "ECRET"),
        r"(?i:secret[_ -]?access[_ -]?key|aws[_ -]?secret(?:[_ -]?key)?)\W{1,8}?"
        r"(?P<secret>[A-Za-z0-9/+]{40})(?![A-Za-z0-9/+])",
    ),
    _Shape(
        "github-token",
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}",
    ),
    _Shape(
        "gitlab-token",
        ("glpat-", "gldt-", "glrt-", "glptt-", "glcbt-"),
        r"gl(?:pat|dt|rt|ptt|cbt)-[\w-]{20,}(?:\.[\w-]+)*",
    ),
    _Shape("slack-token", ("xox", "xapp-"), _START + r"(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{9,}"),
    _Shape("slack-webhook", ("hooks.slack.com",), r"hooks\.slack\.com/[a-z]+/(?P<secret>[\w/]{20,})"),
    _Shape(
        "stripe-key",
        ("k_live_", "k_test_", "whsec_"),
        _START + r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{20,}",
    ),
    _Shape("google-key", ("AIza", "GOCSPX-", "ya29."), r"AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w-]{30,}"),
    _Shape("anthropic-key", ("sk-ant-",), _START + r"sk-ant-[\w-]{20,}"),
    _Shape(
        "openai-key",
        ("sk-",),
        _START + r"sk-(?:(?:proj|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{32,})",
    ),
    _Shape("npm-token", ("npm_",), _START + r"npm_[A-Za-z0-9]{36,}"),
    _Shape("pypi-token", ("pypi-Ag",), r"pypi-Ag[\w-]{40,}"),
    _Shape("huggingface-token", ("hf_",), _START + r"hf_[A-Za-z0-9]{34,}"),
    _Shape("sendgrid-key", ("SG.",), _START + r"SG\.[\w-]{22}\.[\w-]{43}"),
    _Shape("digitalocean-token", ("_v1_",), _START + r"do[por]_v1_[a-f0-9]{64}"),
    _Shape("docker-token", ("dckr_",), r"dckr_(?:pat|oat)_[\w-]{20,}"),
    _Shape("vault-token", ("hvs.", "hvb."), _START + r"hv[sb]\.[\w-]{24,}"),
    _Shape("atlassian-token", ("ATATT3",), r"ATATT3[\w=-]{40,}"),
    _Shape("azure-key", ("Key=",), r"(?:Account|SharedAccess)Key=(?P<secret>[A-Za-z0-9+/]{40,}={0,2})"),
    _Shape("orchestrator-token", ("okt_",), _START + r"okt_[\w-]{32,}"),
    _Shape("jwt", ("eyJ",), r"(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}"),
    _Shape(
        "authorization",
        ("uthorization", "UTHORIZATION"),
        r"(?i:authorization\W{1,6}(?:bearer|basic|token)) (?P<secret>(?=[\w.~+/-]*[\d=])[\w.~+/-]{16,}=*)",
    ),
    _Shape(
        "url-password",
        ("://",),
        rf"://[^\s/:@]{{0,200}}:{_NOT_PLACEHOLDER}(?P<secret>[^\s/\"'`]{{1,2000}})@(?=[\w\[])",
    ),
)
#: Characters that most needles have and most text has few of.
_ANCHORS = "_A-.:EJKxz"


def _suspected(text: str) -> list[_Shape]:
    found = {n for scan, needles in _needle_groups() if scan.search(text) for n in needles if n in text}
    return [shape for shape in _SHAPES if not found.isdisjoint(shape.needles)] if found else []


@cache
def _needle_groups() -> list[tuple[re.Pattern[str], list[str]]]:
    """Needles that share a character, and a pattern that finds any of them by skipping to that character.

    This takes half the time of a scan for each needle, and a plain alternation takes longer than either.
    """
    groups = defaultdict(list)
    for needle in (needle for shape in _SHAPES for needle in shape.needles):
        groups[next((anchor for anchor in _ANCHORS if anchor in needle), needle)].append(needle)

    def pattern(anchor: str) -> re.Pattern[str]:
        parts = (map(re.escape, needle.partition(anchor)) for needle in groups[anchor])
        branches = "|".join(f"(?<={before}{middle}){after}" for before, middle, after in parts)
        return re.compile(f"{re.escape(anchor)}(?:{branches})")

    return [(pattern(anchor), needles) for anchor, needles in groups.items()]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _apply(shape: _Shape, text: str) -> str:
    def replace(match: re.Match[str]) -> str:
        start, end = match.span("secret" if "secret" in match.re.groupindex else 0)
        # Line numbers after a multi-line key must stay true.
        marker = f"[redacted:{shape.family}]" + "\n" * text.count("\n", start, end)
        return text[match.start() : start] + marker + text[end : match.end()]

    return _compiled(shape.pattern).sub(replace, text)


def redact(text: str) -> str:
    """`text` without its credentials, and with as many lines. Redacting twice changes nothing."""
    for shape in _suspected(text):
        text = _apply(shape, text)
    return text


def credential_families(text: str) -> list[str]:
    """The kinds of credential in `text`, to name in a message that must not echo them."""
    families = []
    for shape in _suspected(text):
        before, text = text, _apply(shape, text)
        if text != before:
            families.append(shape.family)
    return families


def without_url_credentials(message: str) -> str:
    """`message` with each URL in it as `without_credentials` gives it."""
    return re.sub(r"\bhttps?://\S+", lambda url: without_credentials(url[0]), redact(message))


def without_credentials(url: str) -> str:
    """`url` as it may be stored. An HTTP user name goes too, since forges take a token in its place."""
    # People also paste a password with its slashes unescaped. Only a port is all digits.
    url = re.sub(r"(?i)^(https?://)(?:[^/]*|[^/:@\[]*:(?!\d*/)[^@]*)@", r"\1", url)
    return re.sub(r"^([\w+]+://[^/:@]*):[^/]*@", r"\1@", url)
