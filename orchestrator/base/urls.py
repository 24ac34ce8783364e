"""When two addresses name the same Git repository."""

import re
from pathlib import Path
from urllib.parse import unquote

from orchestrator.base.patterns import regex

_WITH_SCHEME = regex(
    r"[a-z][a-z0-9+.-]*://(?:[^/]*@)?+(?P<host>\[[^\]]*\]|[^/:]+)(?::\d*)?(?P<path>/.*|)", re.IGNORECASE
)
_SCP_LIKE = regex(r"(?:[^/@]*@)?(?P<host>\[[^\]]*\]|[^/:\\]{2,}):(?P<path>.*)")
#: Other names that the forges give their own hosts, such as those for SSH on port 443.
_ALIASES = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


def same_repository(one: str, other: str) -> bool:
    """Whether two URLs or paths name one repository.

    Scheme, user, port, letter case and `.git` do not count in a URL: a forge serves one repository
    over HTTPS and SSH, on different ports.
    """
    return identity(one) == identity(other)


def path_below(site: str, address: str) -> str:
    """The path of the repository at `address` in a forge, such as `acme/shop`. Empty if it is elsewhere."""
    (host, folder), (its_host, path) = identity(site), identity(address)
    is_web = address.lower().startswith(("http://", "https://"))
    if host != its_host or (is_web and _port(site) != _port(address)):
        return ""
    # A forge may be served under a path prefix, which its SSH addresses do not have.
    if folder and is_web:
        path = path.removeprefix(f"{folder}/") if path.startswith(f"{folder}/") else ""
    return "" if {"", ".", ".."} & set(path.split("/")) else path


def _port(url: str) -> str:
    """The URL's port. Empty if it has none, or 80 or 443."""
    found = re.match(r"[^/]*//[^/]*:(\d+)(?:/|$)", url)
    return found[1] if found and found[1] not in ("80", "443") else ""


def identity(address: str) -> tuple[str, str]:
    """The host, which is empty for this machine, and the path."""
    address = address.strip()
    if address.startswith("file://"):
        address = unquote(address.removeprefix("file://").removeprefix("localhost"))
    elif remote := _WITH_SCHEME.fullmatch(address) or _SCP_LIKE.fullmatch(address):
        host = remote["host"].lower().removeprefix("www.")
        path = unquote(remote["path"]).casefold().strip("/").removesuffix(".git").rstrip("/")
        return _ALIASES.get(host, host), path
    folder = Path(address).resolve()
    return "", str(folder.parent if folder.name == ".git" else folder)
