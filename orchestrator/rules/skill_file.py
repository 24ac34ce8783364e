"""A skill is a longer procedure in `skills/NAME/SKILL.md`, which a host loads when its agent asks for it.

Hosts obey keys such as `hooks` and `allowed-tools`, and run a skill's inline commands. Nothing in the
knowledge repository may bring a command to run, so a host gets only the name, the description, the body
and the keys that restrict the skill.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.patterns import regex
from orchestrator.store import inherited
from orchestrator.store.snapshot import Entry, Snapshot
from orchestrator.text import decoding, frontmatter
from orchestrator.text.display import one_line
from orchestrator.text.redaction import redact

FOLDER, FILE = "skills", "SKILL.md"
#: Where Codex has its form of `_MANUAL`, in a skill's folder.
POLICY = "agents/openai.yaml"
_MANUAL = "disable-model-invocation"

_NAME = regex(r"(?=.{1,64}$)[a-z0-9]+(?:-[a-z0-9]+)*")
_DESCRIPTION_CHARACTERS = 1024
#: Placeholders such as `$ARGUMENTS`. A host expands them, perhaps to nothing, before it looks for commands.
_ARGUMENTS = r"(?:\$\{?\w+\}?(?:\[\d+\])?)*+"
_COMMAND = regex(rf"(?<!\S){_ARGUMENTS}!{_ARGUMENTS}`|(?:[`~]{_ARGUMENTS}){{3}}[ \t]*!")
#: OpenCode would also run what follows `println!` in backticks, up to the next backtick.
_LIKE_A_COMMAND = regex(rf"!(?={_ARGUMENTS}`)")
#: A host attaches the file that `@PATH` names. These lead out of the sandbox.
_OUTSIDE_FILE = regex(r"""(?<![\w`])@(?=["']?(?:[/~$]|[^\s`@]{0,500}\.\./))""")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    #: The whole file as hosts get it.
    text: str
    #: The keys of `text` that restrict it. A host that would ignore one must not get the skill.
    limits: frozenset[str]
    #: The file as it is stored, with the limit from its `POLICY` if it has one.
    source: str
    #: Its folder in the knowledge, if that holds references or scripts too.
    folder: str = ""

    def for_host(self, shelf: str) -> str:
        """`text`, and where its other files are. No host gets a copy, since one may be a hook or a plugin."""
        if not self.folder:
            return self.text
        return (
            f"{self.text}\nThe files that this skill names are not beside it. Their paths start in "
            f"`{shelf}/{self.folder}/`, in the sandbox's top folder.\n"
        )


def is_skill_path(path: str) -> bool:
    return (
        re.fullmatch(rf"{FOLDER}/[^/]+/{re.escape(FILE)}", inherited.original(path), re.IGNORECASE)
        is not None
    )


def stored(snapshot: Snapshot) -> Iterator[tuple[str, Skill | BadInput]]:
    """Each skill's path, with the skill or with why it is refused."""
    for path, oid in inherited.in_force(_files(snapshot), inherited.original):
        try:
            folder = path.rpartition("/")[0]
            skill = parse(path, snapshot.blob(oid), snapshot.read(f"{folder}/{POLICY}"))
            is_plain = re.fullmatch(r"[\w./-]+", folder)
            yield path, replace(skill, folder=folder) if is_plain and other_files(snapshot, path) else skill
        except BadInput as problem:
            yield path, problem


def other_files(snapshot: Snapshot, path: str) -> list[Entry]:
    """The references and scripts of the skill at `path`."""
    folder = path.rpartition("/")[0]
    return [entry for entry in snapshot.walk(folder) if entry.path not in (path, f"{folder}/{POLICY}")]


def overridden(snapshot: Snapshot) -> dict[str, str]:
    """Each inherited skill that is not used, with the skill of its name that is."""
    return inherited.overridden(_files(snapshot), inherited.original)


def _files(snapshot: Snapshot) -> list[Entry]:
    return [entry for entry in inherited.walk(snapshot, FOLDER) if is_skill_path(entry.path)]


def parse(path: str, data: bytes, policy: bytes | None = None) -> Skill:
    name, source = path.split("/")[-2], decoding.decode(data, path, limits.RULE_BYTES)
    if policy and _forbids_implicit_use(policy, f"{path.rpartition('/')[0]}/{POLICY}"):
        source = frontmatter.compose({_MANUAL: True}, frontmatter.parse(source, path)[1], over=source)
    keys, body = frontmatter.parse(redact(source), path)
    if not _NAME.fullmatch(name):
        raise BadInput(f"{path}: a skill's folder has up to 64 small letters, digits and hyphens. Rename it.")
    description = keys.get("description")
    if not (isinstance(description, str) and description.strip() and body.strip()):
        raise BadInput(
            f"{path} needs a `description` of when to use it in its front matter, and then a body."
        )
    description = one_line(description, _DESCRIPTION_CHARACTERS)
    for part in (description, body):
        if found := _COMMAND.search(part):
            shown = one_line(part[found.start() :].partition("\n")[0], 60)
            raise BadInput(
                f"{path} has an inline command, which a host would run unasked ({shown}). "
                "Take the `!` out, and tell the agent to run it."
            )
    # Some hosts end the front matter at any three hyphens.
    description = _inert(re.sub("-{3,}", "--", description))
    kept = _limits(keys, path)
    text = frontmatter.compose({"name": name, "description": description} | kept, _inert(body))
    return Skill(name, description, text, frozenset(kept), source)


def _limits(keys: Mapping[str, object], path: str) -> dict[str, object]:
    """A switch restricts unless it clearly has its default."""
    kept: dict[str, object] = {}
    for key, default in ((_MANUAL, False), ("user-invocable", True)):
        if keys.get(key) is not None and str(keys[key]).lower() != str(default).lower():
            kept[key] = not default
    for key, alias in (("disallowed-tools", "disallowedTools"), ("paths", "globs")):
        if value := keys.get(key) or keys.get(alias):
            items = value if isinstance(value, list) else [value]
            if not all(
                isinstance(one, str) and one.isprintable() and not re.search("---|`", one) for one in items
            ):
                raise BadInput(
                    f"{path}: `{key}` is a line or a list of lines, with no backtick and no `---`."
                )
            kept[key] = value
    # These two agents of Claude Code only read. Any other may be allowed more than the session is.
    if keys.get("context") == "fork" and keys.get("agent") in ("Explore", "Plan"):
        kept |= {"context": "fork", "agent": keys["agent"]}
    return kept


def _forbids_implicit_use(data: bytes, path: str) -> bool:
    text = decoding.decode(data, path, limits.RULE_BYTES).removeprefix("---\n")
    policy = frontmatter.parse(f"---\n{text}\n---\n", path)[0].get("policy")
    return isinstance(policy, dict) and str(policy.get("allow_implicit_invocation", True)).lower() != "true"


def _inert(text: str) -> str:
    return _OUTSIDE_FILE.sub("@ ", _LIKE_A_COMMAND.sub("! ", text))
