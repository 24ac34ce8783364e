import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.text.redaction import credential_families, redact, without_credentials

_RANDOM = "Zq7xK2mP9vLw4Tn8Rb3Yc6Hd1Fg5Js0A" * 3
#: Family, the text before the secret, and the secret. Joined at run time, so that no key shape is stored.
SAMPLES = [
    ("aws-access-key", "", "AKIA" + _RANDOM[:16].upper()),
    ("aws-secret-key", "aws_secret_access_key = ", _RANDOM[:40]),
    ("github-token", "", "ghp_" + _RANDOM[:36]),
    ("github-token", "", "github_pat_" + _RANDOM[:82]),
    ("gitlab-token", "", "glpat-" + _RANDOM[:20]),
    ("slack-token", "", "xoxb-" + "1234567890-" + _RANDOM[:24]),
    ("slack-webhook", "https://hooks.slack.com/services/", "T000/B000/" + _RANDOM[:24]),
    ("stripe-key", "", "sk_live_" + _RANDOM[:24]),
    ("google-key", "", "AIza" + _RANDOM[:35]),
    ("anthropic-key", "", "sk-ant-" + "api03-" + _RANDOM),
    ("openai-key", "", "sk-proj-" + _RANDOM),
    ("npm-token", "", "npm_" + _RANDOM[:36]),
    ("pypi-token", "", "pypi-Ag" + _RANDOM),
    ("huggingface-token", "", "hf_" + _RANDOM[:34]),
    ("sendgrid-key", "", "SG." + _RANDOM[:22] + "." + _RANDOM[:43]),
    ("digitalocean-token", "", "dop_v1_" + "ab12" * 16),
    ("docker-token", "", "dckr_pat_" + _RANDOM[:27]),
    ("vault-token", "", "hvs." + _RANDOM),
    ("atlassian-token", "", "ATATT3" + _RANDOM),
    ("azure-key", "AccountKey=", _RANDOM[:86] + "=="),
    ("orchestrator-token", "", "okt_" + _RANDOM[:43]),
    ("jwt", "", f"eyJ{_RANDOM[:20]}.eyJ{_RANDOM[:30]}.{_RANDOM[:43]}"),
    ("authorization", "Authorization: Bearer ", _RANDOM[:30]),
]


@pytest.mark.parametrize(("family", "before", "secret"), SAMPLES, ids=[sample[0] for sample in SAMPLES])
@pytest.mark.parametrize("around", ["use {} here", '"{}"', "密钥{}泄露", "KEY={}\n"])
def test_a_known_shape_is_replaced_by_its_family(family, before, secret, around):
    text = around.format(before + secret)
    assert redact(text) == around.format(f"{before}[redacted:{family}]")
    assert credential_families(text) == [family]


@pytest.mark.parametrize("password", ["hunter2", "p@ss:w0rd", "a%2Fb", "%24ecret"])
def test_a_urls_password_goes_and_its_host_stays(password):
    assert redact(f"postgres://app:{password}@db/x") == "postgres://app:[redacted:url-password]@db/x"


@pytest.mark.parametrize("end", ["-----END RSA " + "PRIVATE KEY-----\n", ""])
def test_a_private_key_goes_whole_even_when_cut_short(end):
    text = "a\n-----BEGIN RSA " + "PRIVATE KEY-----\n" + f"{_RANDOM[:64]}\n" * 3 + end + "b"
    assert redact(text).split() == ["a", "[redacted:private-key]", "b"]
    assert redact(text).count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "a task-management-system-with-a-very-long-name-indeed and sk-learn",
        "https://user:${TOKEN}@host/ and https://x:<password>@host and http://host:8080/a@b",
        "git@github.com:acme/shop.git, ssh://git@host:22/x",
        "Authorization: Bearer $TOKEN, or Authorization: Basic authentication-scheme",
        "Keys start with -----BEGIN " + "PRIVATE KEY----- and are never committed.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


@given(st.lists(st.sampled_from([before + secret for _, before, secret in SAMPLES]) | st.text(max_size=8)))
def test_redacting_leaves_no_secret_and_is_idempotent(parts):
    once = redact(" ".join(parts))
    assert redact(once) == once
    assert not any(secret in once for _, _, secret in SAMPLES)


@pytest.mark.parametrize(
    ("url", "stored"),
    [
        ("https://token@host/a.git", "https://host/a.git"),
        ("https://user:p@ss@host/a.git", "https://host/a.git"),
        ("ssh://git:pass@host/a.git", "ssh://git@host/a.git"),
        ("git@host:a.git", "git@host:a.git"),
        ("https://host/a@b.git", "https://host/a@b.git"),
    ],
)
def test_a_url_is_stored_without_credentials(url, stored):
    assert without_credentials(url) == stored
