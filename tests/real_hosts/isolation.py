"""A real host in a network namespace with only loopback, an empty environment and a new home."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from orchestrator.store import cache
from tests.helpers import ROOT, write_files
from tests.real_hosts import scripted_model

#: Filled by `.ci/hosts`. No other copy of a host is ever started.
PROGRAMS = ROOT / ".hosts" / "bin"
#: The hosts' own code, unpacked and compiled, which takes longer than a session. It holds no setting.
#: Each worker has its own, since a host in a namespace cannot tell that another process is writing there.
_PREPARED = ROOT / ".hosts" / "prepared" / os.environ.get("PYTEST_XDIST_WORKER", "alone")

_URL = f"http://127.0.0.1:{scripted_model.PORT}"
_KEY = "made-up"
_SWITCHES = {
    "ANTHROPIC_BASE_URL": _URL,
    "ANTHROPIC_API_KEY": _KEY,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "SCRIPTED_KEY": _KEY,
    "COPILOT_OFFLINE": "true",
    "COPILOT_AUTO_UPDATE": "false",
    "COPILOT_MODEL": "gpt-4.1",
    "COPILOT_PROVIDER_BASE_URL": f"{_URL}/v1",
    "COPILOT_PROVIDER_API_KEY": _KEY,
    "GOOGLE_GEMINI_BASE_URL": _URL,
    "GEMINI_API_KEY": _KEY,
    "GEMINI_MODEL": "gemini-2.5-pro",
    "GEMINI_TELEMETRY_ENABLED": "false",
    "COPILOT_PKG_CACHE_HOME": _PREPARED / "copilot",
    "NODE_COMPILE_CACHE": _PREPARED / "node",
    "npm_config_offline": "true",
    **{
        f"OPENCODE_DISABLE_{feature}": "1"
        for feature in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE")
    },
}
HOME = {
    "tmp/.keep": "",
    ".codex/config.toml": f"""
model_provider = "scripted"
check_for_update_on_startup = false
[analytics]
enabled = false
[feedback]
enabled = false
# The tests' knowledge repository is in /tmp, and must be as far out of reach as a real one.
[sandbox_workspace_write]
exclude_slash_tmp = true
[model_providers.scripted]
name = "scripted"
base_url = "{_URL}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
""",
    ".gemini/settings.json": json.dumps(
        {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
    ),
    # As after OpenCode's first start. Without them it spends seconds on an install that cannot succeed.
    ".config/opencode/node_modules/.keep": "",
    ".config/opencode/package-lock.json": '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": ""}}}}',
    ".config/opencode/opencode.json": json.dumps(
        {
            "model": "scripted/m",
            "provider": {
                "scripted": {
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": f"{_URL}/v1", "apiKey": _KEY},
                    "models": {"m": {}},
                }
            },
        }
    ),
}


@dataclass
class Session:
    code: int
    output: str
    home: Path
    #: Every string of each request that the model got.
    requests: list[str]


def run_isolated(scratch, command, turns=(), *, cwd, env=None, home_files=None, home=None):
    """Runs that are given the same `home` are those of one person, with a cache of their own."""
    folder = Path(tempfile.mkdtemp(prefix="session-", dir=scratch))
    # The shared cache knows which sandboxes were provisioned on this machine.
    home, cache_folder = (home, home / "cache") if home else (folder / "home", cache.root())
    write_files(home, ({} if home.exists() else HOME) | (home_files or {}))
    write_files(folder, {"turns.json": json.dumps(turns), "requests.jsonl": ""})
    (folder / "bin").mkdir()
    (folder / "bin/orchestrator").symlink_to(Path(sys.executable).with_name("orchestrator"))
    variables = {
        "PATH": f"{PROGRAMS}:{folder}/bin:/usr/bin:/bin",
        "HOME": home,
        "TMPDIR": home / "tmp",
        "CLAUDE_CONFIG_DIR": home / ".claude",
        "CODEX_HOME": home / ".codex",
        "COPILOT_HOME": home / ".copilot",
        "ORCHESTRATOR_CACHE": cache_folder,
        "LANG": "C.UTF-8",
        "SHELL": "/bin/bash",
        **_SWITCHES,
        **(env or {}),
    }
    unshare = [
        "unshare",
        *(["--map-root-user"] if os.geteuid() else []),
        "--net",
        "--pid",
        "--fork",
        "--mount-proc",
        "--kill-child",
    ]
    bare = ["env", "-i", *(f"{name}={value}" for name, value in variables.items())]
    done = subprocess.run(
        [*unshare, *bare, sys.executable, scripted_model.__file__, folder, *command],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=240,
    )
    lines = (folder / "requests.jsonl").read_text().splitlines()
    return Session(done.returncode, done.stdout, home, ["\n".join(_strings(json.loads(x))) for x in lines])


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
