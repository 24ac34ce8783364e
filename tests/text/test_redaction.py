import json
import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.index import index_format
from orchestrator.index.reader import RepoIndex
from orchestrator.text import redaction
from orchestrator.text.redaction import credential_families, redact, without_credentials
from tests.helpers import commit, configure, git, put, stored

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
    *(
        ("authorization", before, _RANDOM[:30])
        for before in (
            "Authorization: Bearer ",
            "Authorization: Bearer  ",
            "authorization: ApiKey ",
            "Proxy-Authorization: Negotiate ",
            "Authorization: ",
            "headers['Authorization'] = 'SSWS ",
        )
    ),
    ("authorization", "Authorization: Bearer ", "12|" + _RANDOM[:30]),
    ("authorization", "Authorization: Basic ", "dXNlcjpwYXNz"),
    ("authorization", "Authorization: SharedKey ", "acct:" + _RANDOM[:43] + "="),
    ("authorization", "Authorization: Digest nc=1, response=", "ab12" * 8),
    ("named-secret", "Authorization: Token token=", _RANDOM[:30]),
    ("named-secret", "AWS4-HMAC-SHA256 Credential=a/b, Signature=", "ab12" * 16),
    ("named-secret", "DD_API_KEY: ", "ab12" * 8),
    ("named-secret", "clientSecret = '", _RANDOM[:24]),
    ("named-secret", "https://host/cb?access_token=", _RANDOM[:24]),
    ("session-token", "aws_session_token = ", _RANDOM),
    ("session-token", "Cookie: theme=dark; JSESSIONID=", "AB12" * 8),
    ("session-token", "https://host/a?X-Amz-Security-Token=", _RANDOM[:30] + "%2F" + _RANDOM),
    ("signed-url", "https://host/a?X-Amz-Date=1&X-Amz-Signature=", "ab12" * 16),
    ("signed-url", "https://host/a?sv=2024&sig=", _RANDOM[:43] + "%3D"),
    ("connection-password", "Server=db;User Id=sa;Password=", "hunter2!x"),
    ("connection-password", "jdbc:mysql://db/x?user=app&password=", "hunter2!x"),
    ("connection-password", "host=db user=app password=", "hunter2!x"),
    ("netrc-password", "machine api.example.com\n  login ci\n  password ", "hunter2!x"),
    ("npmrc-credential", "//npm.example.com/:_authToken=", "0a1b2c3d-4e5f-6a7b"),
    ("nuget-password", '<add key="ClearTextPassword" value="', "hunter2!x"),
    ("curl-password", "curl -s -u ci:", "hunter2!x"),
    ("gitlab-token", "", "glagent-" + _RANDOM[:50]),
    ("linear-key", "", "lin_api_" + _RANDOM[:40]),
    ("azure-key", "", "abc8Q~" + _RANDOM[:34]),
    ("authorization", "Bearer ", _RANDOM[:41]),
    ("openrouter-key", "", "sk-or-" + "v1-" + "ab12" * 16),
    ("groq-key", "", "gsk_" + _RANDOM[:52]),
    ("xai-key", "", "xai-" + _RANDOM[:80]),
    ("supabase-key", "", "sbp_" + "ab12" * 10),
    ("tailscale-key", "", "tskey-" + f"auth-{_RANDOM[:12]}-{_RANDOM[:33]}"),
    ("airtable-token", "", f"pat{_RANDOM[:14]}." + "ab12" * 16),
    ("sonar-token", "", "sqp_" + "ab12" * 10),
]


@pytest.mark.parametrize(("family", "before", "secret"), SAMPLES, ids=[sample[0] for sample in SAMPLES])
@pytest.mark.parametrize("around", ["use {} here", '"{}"', "密钥{} 泄露", "KEY={}\n", "got:\\n{}", "a%20{}"])
def test_a_known_shape_is_replaced_by_its_family(family, before, secret, around):
    text = around.format(before + secret)
    assert redact(text) == around.format(f"{before}[redacted:{family}]")
    assert credential_families(text) == [family]


_NAMED = """\
DB_PASSWORD={}
PGPASSWORD={} psql -h db
export DB_PASS='{}'
Set `MYSQL_PWD={}` first.
Use SECRET_KEY_BASE={}.
      - POSTGRES_PASSWORD={}
  password: {}
  DB_PASSWORD_PROD: "{}"
{"user": "app", "dbPassword": "{}", "port": 1}
{\\"password\\": \\"{}\\"}
password = "{}"
spring.datasource.password={}
client_secret: {}
SECRET_KEY = '{}'
connect(user="app", passwd="{}")
const password: string = "{}";
'password' => '{}',
config["password"] = "{}"
define('DB_PASSWORD', '{}');
os.getenv("DB_PASSWORD", "{}")
<password>{}</password>
ENV DB_PASSWORD {}
**Password:** {}
The password is {}.
CREATE USER app WITH PASSWORD '{}';
CREATE USER app IDENTIFIED BY '{}';
docker login --password {} registry
docker login -u app -p {} registry
deploy --password={} --force
mysql -u root -p{} shop
sshpass -p {} ssh -p 22 host
redis-cli -h cache -a {} ping
curl -sSu app:{} https://host
keytool -list -storepass {} -v
export REDISCLI_AUTH={}
echo {} | docker login --password-stdin
requests.get(url, auth=('app', '{}'))
db.example.com:5432:shop:app:{}
| DB_PASSWORD | {} |
TOKEN=$TOKEN,DB_PASSWORD={}""".splitlines()


@pytest.mark.parametrize(
    "line", [*_NAMED, "- name: DB_PASSWORD\n  value: {}", "curl \\\n  -u app:{} \\\n  x"]
)
def test_a_password_goes_by_its_name_or_option(line):
    for value in (
        "hunter2-horse",
        "Tr0ub4dor&3",
        "Summer2024!",
        "x7K!q9#Lm2$v",
        "Zq7xK2mP9vL(@w4^&Tn8",
        _RANDOM[:14],
    ):
        assert redact(line.replace("{}", value)) == line.replace("{}", "[redacted:named-secret]")
    for value in (
        "$DB_PASSWORD",
        "${PASSWORD}",
        "<password>",
        "changeme",
        "your-password",
        "********",
        "{{pw}}",
    ):
        assert redact(line.replace("{}", value)) == line.replace("{}", value)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("DB_PASSWORD={}", "correcthorse"),
        ("db:\n  password: {}\n", "sunshine"),
        ('GPG_PASSPHRASE="{}"', "correct horse battery staple"),
        ("SECRET_KEY = '{}'", f"{_RANDOM[:24]}(@{_RANDOM[:9]}"),
        ("RAILS_MASTER_KEY={}", "ab12" * 8),
        ("ENCRYPTION_KEY={}", _RANDOM * 9 + "=="),
        ("Log in as admin with password {}.", _RANDOM[:14]),
        ("X-Api-Key: {}", _RANDOM[:16]),
        ("deploy --token {} now", _RANDOM[:40]),
    ],
)
def test_words_and_keys_go_whole(line, value):
    assert redact(line.format(value)) == line.format("[redacted:named-secret]")


def test_a_kubernetes_secrets_data_goes():
    text = (
        f"kind: Secret\nmetadata:\n  name: db\ndata:\n  url: {_RANDOM[:20]}\n  b: {_RANDOM[:8]}\ntype: Opaque"
    )
    assert redact(text).endswith("name: db\ndata:\n  [redacted:kubernetes-secret]\n\ntype: Opaque")


@pytest.mark.parametrize(
    "rest", ["changeme@db.example.com", "changeme@localhost.example.com", "hunter2@localhost"]
)
def test_only_a_stock_password_for_localhost_stays(rest):
    assert "[redacted:url-password]" in redact(f"postgres://app:{rest}/shop, not localhost")


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("Deploy with DB_PASSWORD=hunter2-horse set.",) * 2,
        (
            "Test on mysql://root:root@localhost/a.",
            "Test on mysql://root:[redacted:url-password]@localhost/a.",
        ),
    ],
)
def test_a_memory_that_was_redacted_differently_opens_and_stays_forgotten(
    project, monkeypatch, given, written
):
    with monkeypatch.context() as earlier:
        earlier.setattr(redaction, "_redacted", lambda text, *_, **__: text)
        project.memories.add(written)
    [memory] = project.memories.list()
    assert memory.text == redact(written)
    project.memories.forget(memory.id)
    project.demands.open("D-1", title="Deploy")
    project.demands.close("D-1", findings=f"- {given}")
    assert [(one.id, one.status) for one in project.memories.list(status="all")] == [(memory.id, "forgotten")]


def test_a_credential_in_front_matter_loses_no_memory(project):
    front = "id: by-hand\npassword: hunter2-horse is it\ntags: [DB_PASSWORD=hunter2-horse, b]"
    put(project, {"memory/lessons/a.md": f"---\n{front}\n---\nAdd tax last.\n"})
    assert [memory.text for memory in project.memories.list()] == ["Add tax last."]
    project.memories.forget("by-hand")
    assert "hunter2" not in stored(project, "memory/lessons/a.md")


def test_an_older_index_is_redacted_when_read_and_rebuilt_with_its_pages(project, make_repo, monkeypatch):
    source = make_repo({"a.py": "def connect(password='hunter2-horse'): ...\n"})
    commit(source, {"b.md": "Set DB_PASSWORD=hunter2-horse"}, "Set DB_PASSWORD=hunter2-horse")
    project.repos.add("shop", source)
    configure(project, "repos.shop", pages=["*.md"])
    with monkeypatch.context() as earlier:
        earlier.setattr(redaction, "_redacted", lambda text, *_, **__: text)
        earlier.setattr(index_format, "INDEXER", index_format.INDEXER - 1)
        project.index.update()
    index = RepoIndex(project.workspace.read(), "shop")
    assert f"{index.file('a.py')} {index.history()}".count("[redacted:named-secret]") == 2
    project.index.update()
    assert "hunter2" not in git(project.location, "grep", "-h", "", "HEAD")


def test_a_token_ends_where_another_script_begins():
    assert redact(f"密钥ghp_{_RANDOM[:36]}泄露") == "密钥[redacted:github-token]泄露"


@pytest.mark.parametrize("escape", ["\x1b", "\\u001b", "\\033", "^["])
def test_colours_hide_no_key_and_stay_where_there_is_none(escape):
    red, reset = f"{escape}[01;31m{escape}[K", f"{escape}[m{escape}[K"
    text = f"{red}ghp_{reset}{_RANDOM[:36]}\n{red}no token{reset}"
    assert redact(text) == f"[redacted:github-token]\n{red}no token{reset}"


@pytest.mark.parametrize("password", ["hunter2", "p@ss:w0rd", "a%2Fb", "%24ecret", "x1/G8xI7C", "a/b+c/d="])
@pytest.mark.parametrize("user", ["app", "me@example.com", ""])
def test_a_urls_password_goes_and_its_host_stays(user, password):
    assert redact(f"smtp://{user}:{password}@db/x") == f"smtp://{user}:[redacted:url-password]@db/x"


_BEGIN, _END = (f"-----{word} RSA " + "PRIVATE KEY-----" for word in ("BEGIN", "END"))


@pytest.mark.parametrize(
    "line", ["{}\n", "> {}\n", "{}\\n", '  "{}\\n" +\n', "12:00:01 INFO [main] {}\n", "{} "]
)
@pytest.mark.parametrize("headers", [[], ["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0123"]])
@pytest.mark.parametrize("end", [[_END], []])
def test_a_private_key_goes_however_it_is_quoted(line, headers, end):
    text = "".join(map(line.format, [_BEGIN, *headers, *[_RANDOM[:64]] * 3, *end])) + "after"
    assert _RANDOM[:8] not in redact(text) and redact(text).endswith("after")


def test_a_private_key_goes_without_its_start():
    text = "...\n" + f"{_RANDOM[:64]}\n" * 3 + f"{_RANDOM[:9]}==\n{_END}\nb"
    assert redact(text).split() == ["...", "[redacted:private-key]", "b"]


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
        "git+ssh://git@github.com:acme/shop.git@v1, http://localhost:PORT/a@b, file://C:/Users/a@b",
        "http://[::1]:80/a@b and https://cdn.example:443/@scope/a and http://vite:dev/@fs/a",
        "Authorization: Bearer YOUR_ACCESS_TOKEN, or authorization = oauth2_provider.Authorization",
        "connect(user=user, password=password); token = self.oauth2_access_token_v2",
        "api_key = get_sha256_base64_v2_key(), private_key=/etc/ssl/a1b/c2d/e3f/server.pem",
        "Each machine has a login and a password for it. Server=db;Password=${PASSWORD};",
        "PublicKeyToken=b77a5c561934e089, sessionid = 0x13a2b4c5d6e7f801, curl -u $USER:$TOKEN",
        "postgres://postgres:changeme@localhost:5432/shop and curl -u admin:admin http://127.0.0.1:3000",
        "password: str, token: Optional[str], secret: Uint8Array, password: string; key: base64",
        "password = os.environ['DB_PASSWORD']; DB_PASSWORD=$(cat f); password: process.env.PW2",
        "pwd = getpass(), ${DB_PASSWORD:?not set}",
        "password=password1, token = tokens[0], secret = self.secret2, PASSWORD = settings.DB2",
        "--- PASS: TestCart2 (0.1s), PWD=/home/a1, bypass=level2x, NOPASSWD: ALL, password: required",
        "The --password option, --password-stdin, mysql -p shop, mysql --port 3306, docker run -u 1000:1000",
        "PASSWORD_MIN_LENGTH=12, DB_PASSWORD_FILE=/run/db1, CACHE_KEY=user2:profile",
        "Bearer authentication-scheme",
        "postgres://shop:shop@localhost/shop, DB_PASSWORD: injected by Vault, Password: argon2id with 64 MB",
        "| DB_PASSWORD | Its password |, | API_KEY | string |, sign in with password authentication",
        "| GITHUB_TOKEN | `read-only` |, | SECRET_KEY | Django's key |, | ADMIN_PASSWORD | generated |",
        '"password": "Enter your password", RESET_PASSWORD = "reset_password"',
        "auth-token:src/a1.py @ 1a2b3c4d, reset_password:12|Recover",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


@given(st.lists(st.sampled_from([before + secret for _, before, secret in SAMPLES]) | st.text(max_size=8)))
def test_redacting_leaves_no_secret_and_is_idempotent(parts):
    once = redact(" ".join(parts))
    assert redact(once) == once
    assert not any(secret in once for _, _, secret in SAMPLES)


def test_any_mix_of_shapes_keeps_its_lines_and_its_json():
    rng = random.Random(0)
    pieces = [
        *(part for _, *parts in SAMPLES for part in (*parts, "".join(parts))),
        _BEGIN,
        _END,
        _RANDOM[:64],
    ]
    pieces += [*(part for line in _NAMED for part in line.split("{}")), *["hunter2-horse"] * 20]
    pieces += [*string.punctuation, *"\n\t\b\f é\x1b", "\x1b[0m", "\\033[0m", "://a:b", "@c"] * 3
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        assert redact(text).count("\n") == text.count("\n"), text
        assert redact(redact(text)) == redact(text), text
        assert json.loads(redact(json.dumps({"a": text, "b": 1}, indent=2)))["b"] == 1, text


def test_the_ends_of_a_key_in_two_fields_leave_a_demand_readable(project):
    project.demands.open("D-1", title=f"Parse {_BEGIN}")
    project.demands.claim("D-1")
    project.demands.handoff("D-1", to="bo", reason=f"Stuck at {_END}")
    assert project.demands.show("D-1").title == f"Parse {_BEGIN}"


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


@pytest.mark.parametrize(("opening", "closing"), [("\x1b[", "0m"), (f"{_BEGIN}\n", f"\n{_END}")])
def test_deep_nesting_is_no_trouble(opening, closing):
    assert "ghp_" not in redact(f"{opening * 2000} {closing * 2000} ghp_{_RANDOM[:36]}".replace("[ 0", "[0"))


def test_many_texts_are_redacted_as_each_is_alone():
    texts = [f"é\udc80 漢\n{before}{secret}\nend" for _, before, secret in SAMPLES]
    texts += ["", "plain", "a token", "aws_secret_access_key =", _RANDOM[:40], "two\n\nlines"]
    redacted = redaction.redact_each(texts)
    assert redacted == [redact(text) for text in texts]
    assert all(text.startswith("é\udc80 漢\n") and "[redacted:" in text for text in redacted[:-6])
    assert redacted[-6:] == texts[-6:]
