"""A rule is a Markdown file below `rules/`, with optional front matter."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from orchestrator import globs, limits
from orchestrator.errors import BadInput, NotFound
from orchestrator.models import Model, Strings
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import decoding, display, frontmatter
from orchestrator.text.redaction import credential_families, redact

FOLDER = "rules"
IMPORTED = f"{FOLDER}/imported"
#: The first release stops every package when the always-loaded rules overflow, and only lists a scoped rule
#: that does not fit. So a large imported rule is stored with this scope, and is read as having none.
EVERY_PATH = ("**",)
#: What a new file may be called, with its folders and without its ending.
NAME = r"\w(?:[\w .-]{0,78}\w)?(?:/\w(?:[\w .-]{0,78}\w)?){0,7}"

Load = Literal["always", "on-demand"]

#: Other keys are people's own. Ignoring one of these would put a scoped rule in every package.
_MISTAKEN_KEYS = {
    **dict.fromkeys(("path", "paths", "glob", "globs", "applyto"), "paths"),
    **dict.fromkeys(("repo", "repos", "repository", "repositories"), "repos"),
    **dict.fromkeys(("load", "alwaysapply"), "load"),
}


@dataclass(frozen=True)
class Origin:
    """Where an imported rule came from."""

    repo: str
    #: The file that holds the text, then its copies and the files that import it.
    files: tuple[str, ...]


@dataclass(frozen=True)
class Rule:
    path: str
    text: str
    description: str
    load: Load
    paths: tuple[str, ...]
    repos: tuple[str, ...]
    #: None once someone has changed the text, since the source no longer says the same.
    origin: Origin | None
    #: Of the whole file. An edit can name it as what it was based on.
    hash: str

    def applies_to(self, repo: str, path: str | None = None) -> bool:
        """Whether the rule's scope holds a repository or, given `path`, one file of it."""
        if self.repos and repo not in self.repos:
            return False
        return path is None or not self.paths or _matcher(self.paths)(path)


def split_globs(listed: str) -> list[str]:
    """The globs of a comma-separated list. A comma within braces belongs to its glob."""
    parts = re.findall(r"(?:\{(?:[^{}]|\{[^{}]*\})*\}|[^,])+", listed)
    return [glob for part in parts if (glob := part.strip().strip("\"'"))]


def _as_list(value: Any) -> Any:
    return split_globs(value) if isinstance(value, str) else value


class _Origin(Model):
    repo: str
    files: Strings
    hash: str


class _Keys(Model):
    description: str = ""
    load: Load = "always"
    paths: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    repos: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    origin: _Origin | None = None


def is_rule_path(path: str) -> bool:
    lowered = path.lower()
    return path.startswith(f"{FOLDER}/") and lowered.endswith(".md") and lowered != f"{FOLDER}/readme.md"


def load_rules(snapshot: Snapshot) -> list[Rule]:
    """Every rule that says something, by path. One that is malformed is an error, never passed over."""
    entries = sorted(entry for entry in snapshot.walk(FOLDER) if is_rule_path(entry.path))
    rules = (parse_rule(path, snapshot.blob(oid)) for path, oid in entries)
    return [rule for rule in rules if rule.text]


def parse_rule(path: str, data: bytes) -> Rule:
    """A credential is redacted, not refused: it may have been stored before its shape was known."""
    content = decoding.decode(data, path, limits.RULE_BYTES)
    written, body = frontmatter.parse(content, path)
    if not written and re.match(r"---[ \t]*\n(?:load|paths|repos|description):", content):
        raise BadInput(f"The front matter of {path} never ends. Close it with a line of `---`.")
    for key in written:
        if (meant := _MISTAKEN_KEYS.get(key.lower(), key)) != key:
            raise BadInput(f"{path}, key `{key}`: a rule has no such key. Use `{meant}`.")
    keys = _Keys.checked(written, path) if written else _Keys.model_construct()
    body = trimmed(body)
    source, text = keys.origin, redact(body)
    return Rule(
        path=path,
        text=text,
        description=display.one_line(redact(keys.description), 300) or default_description(text),
        load=keys.load,
        paths=() if keys.paths == EVERY_PATH and path.startswith(f"{IMPORTED}/") else keys.paths,
        repos=keys.repos,
        origin=Origin(source.repo, source.files) if source and source.hash == digest(body) else None,
        hash=digest(content),
    )


def readable_rule(path: str, data: bytes) -> Rule | None:
    """None for a malformed rule, which must not stand in the way of writing one."""
    try:
        return parse_rule(path, data)
    except BadInput:
        return None


def refuse_credentials(content: str, name: str) -> None:
    if families := credential_families(content):
        raise BadInput(
            f"{name} holds a credential ({', '.join(families)}). Take it out of the rule, and rotate it."
        )


def stored_path(snapshot: Snapshot, name: str) -> str:
    """The file of a rule that exists."""
    path = rule_path(name, snapshot)
    if snapshot.read(path) is None:
        raise NotFound(f"There is no rule {path}. `rule list` shows those that exist.")
    return path


def rule_path(name: str, snapshot: Snapshot | None = None) -> str:
    """The file of the rule that people call `name`: `style`, `python/style.md` or `rules/style.md`.

    A rule that `snapshot` holds keeps its name, even one that a new rule could not get.
    """
    given = f"{FOLDER}/{name.removeprefix(f'{FOLDER}/')}"
    for path in filter(is_rule_path, (given, f"{given}.md")):
        if snapshot and snapshot.read(path) is not None:
            return path
    stem = unicodedata.normalize("NFC", name).removeprefix(f"{FOLDER}/").removesuffix(".md")
    path = f"{FOLDER}/{stem}.md"
    refuse_credentials(name, "The rule's name")
    if not re.fullmatch(NAME, stem):
        raise BadInput(
            f"{display.one_line(name, 80)!r} cannot name a rule. "
            "Use up to 80 letters, digits, spaces, '.', '_' and '-', and '/' between folders."
        )
    if not is_rule_path(path):
        raise BadInput(f"{path} explains the folder and is not a rule. Choose another name.")
    return path


def default_description(body: str) -> str:
    """The first line that is not a comment, or a title that only repeats a file name."""
    silent = r"(?ms)<!--.*?-->|^#+ +[\w.-]+\.md *$"
    return display.headline(re.sub(silent, "", body[:4000])) or display.headline(body)


def trimmed(body: str) -> str:
    return body.rstrip().lstrip("\n")


def digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:16]


@lru_cache(maxsize=1024)
def _matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    return globs.matcher(patterns)
