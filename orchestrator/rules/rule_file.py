"""A rule is a Markdown file below `rules/`, with optional front matter."""

import hashlib
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any, Literal

from orchestrator.base import audiences, globs, limits
from orchestrator.base.errors import BadInput, NotFound, Refused
from orchestrator.base.models import Before, Model, Strings, as_list
from orchestrator.base.problem import Problem
from orchestrator.rules import check_list
from orchestrator.rules.check_list import Check
from orchestrator.store import inherited
from orchestrator.store.snapshot import Entry, Snapshot
from orchestrator.text import decoding, display, frontmatter
from orchestrator.text.redaction import credential_families, redact

log = logging.getLogger(__name__)

FOLDER = "rules"
IMPORTED = f"{FOLDER}/imported"
#: What a new file may be called, with its folders and without its ending.
NAME = r"\w(?:[\w .-]{0,78}\w)?(?:/\w(?:[\w .-]{0,78}\w)?){0,7}"

#: How many characters of a rule a violation repeats.
_QUOTED = 400

Load = Literal["always", "on-demand"]

#: Near misses of our keys, which are errors: ignoring one would put a scoped rule in every package. Any other
#: unknown key is allowed.
_MISTAKEN_KEYS = {
    **dict.fromkeys(("path", "paths", "glob", "globs", "applyto"), "paths"),
    **dict.fromkeys(("repo", "repos", "repository", "repositories"), "repos"),
    **dict.fromkeys(("load", "alwaysapply"), "load"),
    **dict.fromkeys(("audience", "audiences"), "audience"),
    "publish": "publish",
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
    #: A hash of the whole file. An edit passes it as `based_on`, so that a concurrent change is detected.
    hash: str
    #: The kinds of agent that it is for. With none, it is for all.
    audience: tuple[str, ...] = ()
    #: What it adds to the acceptance criteria of a demand that it applies to.
    checklist: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    #: Whether `publish` may write it into a source repository. None leaves that to where it came from.
    publish: bool | None = None
    #: What must be met or waived before such a demand is claimed, and before a release is cut.
    claim_checklist: tuple[str, ...] = ()
    release_checklist: tuple[str, ...] = ()

    @property
    def has_checklist(self) -> bool:
        return bool(self.checklist or self.claim_checklist or self.release_checklist)

    def reaches(self, audience: str) -> bool:
        return audiences.reaches(self.audience, audience)

    def applies_to(self, repo: str, path: str | None = None) -> bool:
        """Whether the rule's scope holds a repository or, given `path`, one file of it."""
        if self.repos and repo not in self.repos:
            return False
        return path is None or not self.paths or globs.matcher(self.paths)(path)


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


def _as_typed(item: Any) -> Any:
    """YAML takes an item with a colon, such as `Docs: updated`, for a mapping."""
    pairs = list(item.items()) if isinstance(item, dict) else []
    return "{}: {}".format(*pairs[0]) if len(pairs) == 1 and isinstance(pairs[0][1], str) else item


_Items = Annotated[tuple[Annotated[str, Before(_as_typed)], ...], Before(as_list)]


class _Checklists(Model, forbid_unknown_fields=True):
    close: _Items = ()
    claim: _Items = ()
    release: _Items = ()


def _by_phase(value: Any) -> Any:
    """A plain list guards the close."""
    return value if isinstance(value, dict) else {"close": value}


def _items(written: Sequence[str]) -> tuple[str, ...]:
    items = (" ".join(redact(re.sub(r"^\s*\[[ xX]?\]", "", item)).split()) for item in written)
    return tuple(dict.fromkeys(filter(None, items)))


class _Keys(Model):
    description: str = ""
    load: Load = "always"
    paths: Annotated[tuple[str, ...], Before(_as_list)] = ()
    repos: Annotated[tuple[str, ...], Before(_as_list)] = ()
    audience: audiences.Audiences = ()
    checklist: Annotated[_Checklists | None, Before(_by_phase)] = None
    origin: _Origin | None = None
    publish: bool | None = None


def is_rule_path(path: str) -> bool:
    folder, _, name = inherited.original(path).partition("/")
    return folder == FOLDER and name.lower().endswith(".md") and name.lower() != "readme.md"


def name_of(path: str) -> str:
    """What people call the rule. A copy from a parent has the name of its original."""
    return inherited.original(path).partition("/")[2].removesuffix(".md")


def moved(snapshot: Snapshot, ref: str) -> str:
    """`ref`, or where its rule is if it names one in `audiences/`. Old packages and people's links do."""
    found = re.fullmatch(r"((?:inherited/[^/]+/)?)audiences/(.+?)(\.(?i:md)|)(#[a-z]+=.*|)", ref)
    if not found or snapshot.oid(ref.removesuffix(found[4])):
        return ref
    top, stem, ending, fragment = found.groups()
    # The migration gave the longer name to a rule whose own was taken.
    longer, plain = (f"{top}{FOLDER}/{stem}{mark}{ending or '.md'}" for mark in ("-audience", ""))
    path = longer if snapshot.oid(longer) else plain
    return path + fragment if ending or snapshot.oid(path) else ref


def former(snapshot: Snapshot, path: str) -> str:
    """The path in `audiences/` where the history of a rule may have begun, or else `path` itself."""
    earlier = re.sub(
        rf"^((?:inherited/[^/]+/)?){FOLDER}/(.+?)(?:-audience)?(\.\w+)$", r"\1audiences/\2\3", path
    )
    return earlier if moved(snapshot, earlier) == path else path


def stranded(snapshot: Snapshot) -> Iterator[Problem]:
    """Files of format 1 that were malformed at the migration, or came after it, as from an open branch."""
    for path, oid in snapshot.walk("audiences"):
        has_key = re.search(rb"""(?m)^["']?audience["']?[ \t]*:""", snapshot.blob(oid))
        if has_key and is_rule_path(path.replace("audiences", FOLDER, 1)):
            yield Problem(redact(path), f"No agent gets a rule in audiences/. Move it to {FOLDER}/.")
    for name in snapshot.names(IMPORTED):
        if snapshot.oid(path := f"{IMPORTED}/{name}/ledger-2.json"):
            yield Problem(redact(path), "It is not read. Move its entries to ledger.json, and delete it.")


def overridden(snapshot: Snapshot) -> dict[str, str]:
    """Each inherited rule that is not used, with the rule of its name that is."""
    return inherited.overridden(_files(snapshot), name_of)


def entries(snapshot: Snapshot) -> list[Entry]:
    """The files of the rules in force, by path."""
    return sorted(inherited.in_force(_files(snapshot), name_of))


def _files(snapshot: Snapshot) -> list[Entry]:
    return [entry for entry in inherited.walk(snapshot, FOLDER) if is_rule_path(entry.path)]


def load_rules(snapshot: Snapshot) -> list[Rule]:
    """Every rule that says something, by path. One that is malformed is an error, never passed over."""
    for problem in stranded(snapshot):
        log.warning(f"{problem.path}: {problem.message}")
    rules = (parse_rule(path, snapshot.blob(oid)) for path, oid in entries(snapshot))
    return [rule for rule in rules if rule.text]


def with_checklists(snapshot: Snapshot) -> list[Rule]:
    """A malformed rule stops packages, and must not also stop a demand from being shown or closed."""
    files = ((path, snapshot.blob(oid)) for path, oid in entries(snapshot))
    rules = (readable_rule(path, data) for path, data in files if b"checklist" in data)
    return [rule for rule in rules if rule and rule.has_checklist]


def checks_for(snapshot: Snapshot, audience: str) -> list[Check]:
    """The checks in force. A rule that may have some and cannot be read gives a malformed one."""
    found: list[Check] = []
    for path, oid in entries(snapshot):
        if re.search(
            rb"(?i)forbid|require.?change|checks\W*:", (data := snapshot.blob(oid)).replace(b"\0", b"")
        ):
            try:
                rule = parse_rule(path, data)
                found += rule.checks if rule.reaches(audience) else ()
            except BadInput as error:
                found.append(Check(path, problem=str(error)))
    return found


def cut_checks(content: str) -> tuple[str, str]:
    """A rule's file without its `checks` key, and the lines of that key, which need not be valid YAML."""
    source, body = frontmatter.split(content)
    if found := re.search(r"(?m)^checks[ \t]*:.*\n(?:(?:(?:[ \t]*(?:#.*)?\n)*[ \t\]}-].*)\n)*", source):
        return f"---\n{source[: found.start()]}{source[found.end() :]}---\n{body}", found[0]
    if "checks" in source and "checks" in (written := frontmatter.parse(content, "the rule")[0]):
        block = frontmatter.split(frontmatter.compose({"checks": written["checks"]}, ""))[0]
        return frontmatter.compose({"checks": None}, body, over=content), block
    return content, ""


def with_checks(content: str, block: str) -> str:
    """The reverse of `cut_checks`."""
    source, body = frontmatter.split(content)
    is_empty = re.fullmatch(r"(?:checks\s*:\s*(?:\[\s*\]|'')?\s*)?", block)
    return content if is_empty else f"---\n{source}{block}---\n{body}"


def _front_matter(content: str, path: str) -> tuple[dict[str, Any], str, str]:
    """The keys, the body, and why the checks are not among the keys: a pattern easily breaks YAML."""
    try:
        return *frontmatter.parse(content, path), ""
    except BadInput as error:
        rest, block = cut_checks(content)
        if not block:
            raise
        return *frontmatter.parse(rest, path), f"{error} A pattern needs single quotes."


@lru_cache(maxsize=512)
def parse_rule(path: str, data: bytes) -> Rule:
    """A credential is redacted, not refused: it may have been stored before its shape was known."""
    content = decoding.decode(data, path, limits.RULE_BYTES)
    written, body, problem = _front_matter(content, path)
    opening = r"---[ \t]*\n(?:load|paths|repos|description|audience|checklist|checks|publish):"
    if not (written or problem) and re.match(opening, content):
        raise BadInput(f"The front matter of {path} never ends. Close it with a line of `---`.")
    for key in written:
        if (meant := _MISTAKEN_KEYS.get(key.lower(), key)) != key:
            raise BadInput(f"{path}, key `{key}`: a rule has no such key. Use `{meant}`.")
    keys = _Keys.checked(written, path)
    body = trimmed(body)
    source, text = None if inherited.parent_of(path) else keys.origin, redact(body)
    lists = keys.checklist or _Checklists()
    checklist, for_claim, for_release = map(_items, (lists.close, lists.claim, lists.release))
    text = text or "\n".join(f"- {item}" for item in checklist)
    description = display.one_line(redact(keys.description), 300)
    blank = Check(path, paths=keys.paths, repos=keys.repos)
    checks = (replace(blank, problem=problem),) if problem else check_list.read(written, content, blank)
    if checks:
        text = text or description or "\n".join(f"- {check.message or check.label}" for check in checks)
        words = display.one_line(description if description and len(text) > _QUOTED else text, _QUOTED)
        checks = tuple(replace(check, message=check.message or words) for check in checks)
    load = keys.load
    if not text and (for_claim or for_release):
        # These are no part of an agent's work, so a package only names the rule.
        load = load if "load" in written else "on-demand"
        guarded = (("claim", for_claim), ("release", for_release))
        text = "\n".join(f"- Before a {phase}: {item}" for phase, items in guarded for item in items)
    return Rule(
        path=path,
        text=text,
        description=description or default_description(text),
        load=load,
        paths=keys.paths,
        repos=keys.repos,
        origin=Origin(source.repo, source.files) if source and source.hash == digest(body) else None,
        hash=digest(content),
        audience=keys.audience,
        checklist=checklist,
        checks=checks,
        publish=keys.publish,
        claim_checklist=for_claim,
        release_checklist=for_release,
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
    if snapshot.read(path) is not None:
        return path
    for entry in entries(snapshot):
        if name_of(entry.path) == name_of(path):
            return entry.path
    raise NotFound(f"There is no rule {path}. `rule list` shows those that exist.")


def refuse_copy(path: str) -> None:
    if parent := inherited.parent_of(path):
        raise Refused(
            f"{path} is a copy from the parent {parent}. Change it there, "
            f"or override it with `rule add {name_of(path)}`."
        )


def rule_path(name: str, snapshot: Snapshot | None = None) -> str:
    """The file of the rule that people call `name`: `style`, `python/style.md` or `rules/style.md`.

    A rule that `snapshot` holds keeps its name, even one that a new rule could not get.
    """
    current = moved(snapshot, name) if snapshot else name
    short = current.removeprefix(f"{FOLDER}/")
    for given in (f"{FOLDER}/" + name.removeprefix(f"{FOLDER}/"), current):
        for path in filter(is_rule_path, (given, f"{given}.md")):
            if snapshot and snapshot.read(path) is not None:
                return path
    stem = unicodedata.normalize("NFC", short).removesuffix(".md")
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
    """The first line that is neither a comment nor a title that only repeats a file name."""
    silent = r"(?ms)<!--.*?-->|^#+ +[\w.-]+\.md *$"
    return display.headline(re.sub(silent, "", body[:4000])) or display.headline(body)


def trimmed(body: str) -> str:
    return body.rstrip().lstrip("\n")


def digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:16]
