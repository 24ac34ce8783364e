"""From format 1 to format 2. Snapshots import this only when they meet a commit in format 1.

Each step is a function over a draft. The steps describe formats that never change, so they call none of the
program's parsers. They never fail: what they cannot read stays as it is, and `verify` reports it.
"""

import hashlib
import json
import re
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import count
from typing import Any

from orchestrator.store import cache, databases
from orchestrator.store.objects import Migration, Objects
from orchestrator.store.snapshot import Draft
from orchestrator.version import __version__

_TOP = r"(?:inherited/[^/]+/)?"
_RULE = rf"{_TOP}rules/(?!(?i:readme\.md)$).+\.(?i:md)"
_FOR_AUDIENCE = rf"({_TOP})audiences/(?!(?i:readme\.md)$)(.+)(\.(?i:md))"
_MEMORY = (
    r"memory/(?!(?:demands|pages|past|reports)/|(?:system-state|past-summary|README)\.md$).+\.(?i:md)"
    r"|demand/[^/]+/memory/[0-9a-f]{8,}\.md|inherited/[^/]+/facts/.+\.md"
)
_FRONT_MATTER = re.compile(
    r"""\A(\ufeff?[\r\n]*---[ \t]*\r?\n)
        (?=(?:[ \t]*(?:\#[^\n]*|\r)?\n)*[ \t]*(?:\{|["']?[\w$.-][\w$. -]*+["']?[ \t]*:))((?:.*\n)*?)
        (?:---|\.\.\.)[ \t]*\r?(?:\n|\Z)""",
    re.VERBOSE,
)


class _Migrating(Draft):
    """A draft of `tree` that stores nothing. The steps look only at `paths`."""

    def __init__(self, objects: Objects, tree: str) -> None:
        super().__init__(objects, None, "")
        self._tree = tree
        self.paths: set[str] = set()
        #: The new path of each file that was moved, and the first content of each that was rewritten.
        self.moved: dict[str, str] = {}
        self.originals: dict[str, bytes] = {}

    def tree(self) -> str | None:
        if self._pending:
            self._tree, self._pending = self._objects.apply_in_memory(self._tree, self._pending), {}
        return self._tree

    def texts(self, pattern: str) -> Iterator[tuple[str, str]]:
        for path in sorted(filter(re.compile(pattern).fullmatch, self.paths)):
            yield path, _text(self.read(path))

    def rewrite(self, path: str, text: str) -> None:
        if (old := self.read(path) or b"") != (new := text.encode(errors="surrogateescape")):
            self.originals.setdefault(path, old)
            self._change(path, new)

    def move(self, old: str, new: str) -> None:
        self._change(new, self.read(old))
        self._change(old, None)
        self.paths = self.paths - {old} | {new}
        self.moved[old] = new
        if old in self.originals:
            self.originals[new] = self.originals.pop(old)
        self.describe(f"Moved {old} to {new}")

    def is_free(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return self.has_room_for(folder) and name.casefold() not in map(str.casefold, self.names(folder))


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="surrogateescape")


def _digest(data: bytes | str) -> str:
    return hashlib.sha256(data.encode(errors="replace") if isinstance(data, str) else data).hexdigest()[:16]


def _blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()


def _object(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        return found if isinstance(found := json.loads(text.removeprefix("\ufeff")), dict) else {}
    return {}


def _json(fields: object) -> str:
    return (
        (json.dumps(fields, ensure_ascii=False, indent=2) + "\n").encode(errors="backslashreplace").decode()
    )


def _header(text: str) -> str:
    return found[2] if (found := _FRONT_MATTER.match(text)) else ""


def _with_header(text: str, header: str) -> str:
    found = _FRONT_MATTER.match(text)
    if found and not header:
        return text[found.end() :]
    return text[: found.start(2)] + header + text[found.end(2) :] if found else text


def _keys(text: str) -> dict[str, Any]:
    """The front matter. If it is malformed, the keys that start a line, each with an unknown value."""
    import yaml

    with suppress(yaml.YAMLError, ValueError, RecursionError):
        return found if isinstance(found := yaml.load(_header(text), yaml.CBaseLoader), dict) else {}
    return dict.fromkeys(re.findall(r"""(?m)^["']?(\w+)["']?[ \t]*:""", _header(text)))


def _edit_key(text: str, key: str, *, name: str = "", value: str | None = None) -> str:
    """Give one key a new `name` or a new one-word `value`, or else remove it. All other bytes stay."""
    header = _header(text)
    first = re.search(r"(?m)^([ \t]*)([^\s#])", header)
    if first is None:
        return text
    is_flow = first[2] == "{"
    start = r"[{,]\s*" if is_flow else f"^{first[1]}"
    word = r"""["']?[\w*-]+["']?"""
    plain = rf"\s*(?:- +{word}|\[\s*{word}\s*\]|{word})"
    pattern = rf"""(?m)({start})(["']?){key}\2([ \t]*:)"""
    if name:
        return _with_header(text, re.sub(pattern, rf"\g<1>{name}\3", header, count=1))
    if value:
        return _with_header(text, re.sub(pattern + plain, rf"\g<1>{key}: {value}", header, count=1))
    rest, kept = (r"\s*,?", r"\1") if is_flow else (r"[ \t]*(?:\r?\n)?", "")
    return _with_header(text, re.sub(pattern + plain + rest, kept, header, count=1))


def _are_texts(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(one, str) for one in values)


def _is_audience(value: Any) -> bool:
    names = value.split(",") if isinstance(value, str) else value
    return _are_texts(names) and all(re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", n.strip().lower()) for n in names)


def _is_checklist(value: Any) -> bool:
    # YAML takes an item with a colon for a mapping.
    return isinstance(value, list) and _are_texts(
        [next(iter(one.values())) if isinstance(one, dict) and len(one) == 1 else one for one in value]
    )


def _are_checks(value: Any) -> bool:
    """A team can merge its first check by hand, before any write has migrated the knowledge."""
    items = value if isinstance(value, list) else [value]
    keys = (key for one in items if isinstance(one, dict) for key in one)
    return any(re.fullmatch("forbid_(code|text|edit|command)|require_change", key) for key in keys)


def _is_mapping(value: Any, holds: Callable[[Any], bool] = _are_texts) -> bool:
    return isinstance(value, dict) and holds([*value.values()])


def _never(value: Any) -> bool:
    return False


#: For each key that format 2 claims: whether a value that format 1 has there is ours, and not a user's own.
_Claims = dict[str, Callable[[Any], bool]]
_RULE_KEYS: _Claims = {
    "checklist": _is_checklist,
    "checks": _are_checks,
    **dict.fromkeys(("branches", "publish"), _never),
}
_MEMORY_KEYS: _Claims = {
    **dict.fromkeys(("repos", "helped"), lambda value: isinstance(value, str) or _are_texts(value)),
    **dict.fromkeys(("accepted_by", "curated_in"), lambda value: isinstance(value, str)),
    "audience": _is_audience,
    "wrong": _is_mapping,
    "awaits_merge": lambda value: value == "true",
    "on_shelves": _are_texts,
    **dict.fromkeys(("branches", "remedy", "unlanded", "code_names", "undecided_twins"), _never),
    "activated_at": _never,
}
_PAGE_KEYS: _Claims = {"place": lambda value: bool(re.fullmatch(r"[0-9a-f]{12}", str(value)))}
_DEMAND_KEYS: _Claims = {
    "by_stranger": lambda value: value is True,
    "tracker_label": lambda value: value in ("on", "off"),
    "tracker_seen": _are_texts,
    "tracker_author": lambda value: value in ("member", "stranger"),
    **dict.fromkeys(("branches", "release", "usage", "violations", "checklists_seen"), _never),
}


def _new_names(draft: Draft, path: str, keys: dict[str, Any], claims: _Claims) -> dict[str, str]:
    names = {}
    for key, value in keys.items():
        if key in claims and (claims[key] is _never or (value not in ("", None) and not claims[key](value))):
            names[key] = next(name for n in count(1) if (name := "own_" * n + key) not in keys)
            draft.describe(f"Renamed the key `{key}` to `{names[key]}` in {path}")
    return names


def _with_new_names(draft: Draft, path: str, text: str, claims: _Claims) -> str:
    for key, name in _new_names(draft, path, _keys(text), claims).items():
        text = _edit_key(text, key, name=name)
    return text


def _as_rule(draft: Draft, path: str, text: str, *, has_audience: bool) -> str:
    """`has_audience` says whether the key `audience` had an effect."""
    idle = (key for key in _keys(text) if re.fullmatch(r"(?i)audiences?", key))
    claims = {key: _never for key in idle if key != "audience" or not has_audience}
    return _with_new_names(draft, path, text, _RULE_KEYS | claims)


def _is_for_audience(text: str) -> bool:
    return re.search(r"""(?m)^["']?audience["']?[ \t]*:""", text) is not None


def rename_users_keys(draft: _Migrating) -> None:
    for path, text in draft.texts(r"proposed/[0-9a-f]{12}\.json"):
        ref, proposed = (fields := _object(text)).get("ref"), fields.get("text")
        if isinstance(proposed, str) and re.fullmatch(f"{_RULE}|{_FOR_AUDIENCE}", str(ref)):
            # Accepting it would have given the rule its audience, unless the rule had an idle one already.
            is_idle = re.match(_RULE, str(ref)) and "audience" in _keys(_text(draft.read(str(ref))))
            if (renamed := _as_rule(draft, path, proposed, has_audience=not is_idle)) != proposed:
                draft.rewrite(path, _json(fields | {"text": renamed}))
    for path, text in draft.texts(_RULE):
        draft.rewrite(path, _as_rule(draft, path, text, has_audience=False))
    for path, text in draft.texts(_FOR_AUDIENCE):
        if _is_for_audience(text):
            draft.rewrite(path, _as_rule(draft, path, text, has_audience=True))
    for pattern, claims in ((_MEMORY, _MEMORY_KEYS), (r"memory/pages/.+\.md", _PAGE_KEYS)):
        for path, text in draft.texts(pattern):
            draft.rewrite(path, _with_new_names(draft, path, text, claims))
    for path, text in draft.texts(r"demand/[^/]+/demand\.json"):
        if names := _new_names(draft, path, fields := _object(text), _DEMAND_KEYS):
            draft.rewrite(path, _json({names.get(key, key): value for key, value in fields.items()}))


def clear_the_folder_of_answers(draft: _Migrating) -> None:
    folder = next(name for n in count(1) if draft.is_free(name := "own-" * n + "kept-answers"))
    for path, _ in draft.texts(r"kept-answers(?:/.+)?"):
        draft.move(path, folder + path.removeprefix("kept-answers"))


def move_rules_with_an_audience(draft: _Migrating) -> None:
    """A file in `audiences/` that names no audience is a user's own, and stays."""
    rules = [path for path, text in draft.texts(_FOR_AUDIENCE) if _is_for_audience(text)]
    # A rule whose name is free goes first, so that no other is given that name.
    for path in rules:
        if draft.is_free(new := re.sub(_FOR_AUDIENCE, r"\1rules/\2\3", path)):
            draft.move(path, new)
    for path in sorted(set(rules) - set(draft.moved)):
        top, stem, ending = re.findall(_FOR_AUDIENCE, path)[0]
        stems = (stem, stem.replace("/", "-"))
        tried = (f"{top}rules/{one}{'-audience' * n}{ending}" for one in stems for n in range(1, 5))
        if free := next(filter(draft.is_free, tried), None):
            draft.move(path, free)


def give_howtos_their_kind(draft: _Migrating) -> None:
    for path, text in draft.texts(_MEMORY):
        keys = _keys(text) if "howto" in text else {}
        if keys.get("kind") == "lesson" and str(keys.get("howto")).lower() == "true":
            draft.rewrite(path, _edit_key(_edit_key(text, "howto"), "kind", value="howto"))


def drop_the_false_scope(draft: _Migrating) -> None:
    for path, text in draft.texts(rf"{_TOP}rules/imported/.+\.(?i:md)"):
        if _keys(text).get("paths") in ("**", ["**"]):
            draft.rewrite(path, _edit_key(text, "paths"))


def merge_ledgers(draft: _Migrating) -> None:
    for path, text in draft.texts(r"rules/imported/[^/]+/ledger-2\.json"):
        first = path.replace("/ledger-2.json", "/ledger.json")
        ledgers = [_object(_text(draft.read(first)) or '{"rules": {}}'), _object(text)]
        if all(isinstance(one.get("rules"), dict) for one in ledgers):
            rules = ledgers[0]["rules"] | ledgers[1]["rules"]
            draft.rewrite(first, _json(ledgers[0] | ledgers[1] | {"rules": dict(sorted(rules.items()))}))
            draft.delete(path)
            draft.paths = draft.paths - {path} | {first}


def load_demoted_rules_again(draft: _Migrating) -> None:
    """Version 1.0 made a large imported rule on-demand. One that a person has edited since stays so."""
    for ledger_path, ledger_text in draft.texts(r"rules/imported/[^/]+/ledger\.json"):
        entries = (ledger := _object(ledger_text)).get("rules")
        for path, entry in entries.items() if isinstance(entries, dict) else ():
            keys = _keys(text := _text(draft.read(path)))
            if not (isinstance(entry, dict) and keys.get("load") == "on-demand"):
                continue
            now, meant = (
                _digest(json.dumps([keys.get("description", ""), load, [], keys.get("repos", [])]))
                for load in ("on-demand", "always")
            )
            body = _with_header(text, "").replace("\r\n", "\n").rstrip().lstrip("\n")
            hashes = [entry.get(key) for key in ("written_keys", "keys", "text")]
            if hashes == [now, meant, _digest(body)] and not keys.get("paths"):
                entry["written_keys"] = meant
                draft.rewrite(path, _edit_key(text, "load"))
                draft.rewrite(ledger_path, _json(ledger))
                draft.describe(f"{path} is always loaded again")


# Records name files by path and by hash. What matched a file before the migration must match it after.

_CITATION = (
    r"""(?P<path>(?:audiences|inherited|kept-answers|memory|rules)/[^\n"',#@]+?\.(?i:md))"""
    r"(?P<section>#section=[\w-]+)?(?: @ (?P<seen>\w+))?"
)
_IN_YAML = re.compile(
    rf"""(?m)(?:(?<=record:)|(?<=[-:,] )|(?<=[\["'])){_CITATION}(?=[ \t]*(?:["',\]}}\r]|$))"""
)
_IN_JSON = re.compile(rf"(?:\A|(?<=\Arecord:)){_CITATION}\Z")


def _cited(draft: _Migrating, found: re.Match[str]) -> str:
    path, seen = draft.moved.get(found["path"], found["path"]), found["seen"]
    # A rule that was removed is still named by the deliveries and orders of its time.
    if draft.read(path) is None and re.fullmatch(_FOR_AUDIENCE, path):
        path = re.sub(_FOR_AUDIENCE, r"\1rules/\2\3", path)
    if path in draft.originals and seen == _digest(draft.originals[path])[:8]:
        seen = _digest(draft.read(path) or b"")[:8]
    return path + (found["section"] or "") + (f" @ {seen}" if seen else "")


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _mapped(one, change) for key, one in value.items()}
    if isinstance(value, list):
        return [_mapped(one, change) for one in value]
    return change(value) if isinstance(value, str) else value


def update_citations(draft: _Migrating) -> None:
    for path, text in draft.texts(rf"(?!inherited/)(?:{_MEMORY}|wiki/.+\.(?i:md))"):
        draft.rewrite(path, _with_header(text, _IN_YAML.sub(partial(_cited, draft), _header(text))))


def update_records(draft: _Migrating) -> None:
    def with_lf(data: bytes) -> str:
        return _digest(_text(data).removeprefix("\ufeff").replace("\r\n", "\n"))

    def rehashed(text: str) -> str:
        return hashes.get(text, text)

    def updated(text: str) -> str:
        return draft.moved.get(text) or _IN_JSON.sub(partial(_cited, draft), rehashed(text))

    versions = [(old, draft.read(path) or b"") for path, old in draft.originals.items()]
    hashes = {of(old): of(new) for old, new in versions for of in (_digest, with_lf, _blob_id)}
    for pattern, change in (
        (r"(?:demand/[^/]+/(?:demand|order|receipt)|proposed/[^/]+)\.json", updated),
        # A ledger's other paths are those of a source repository.
        (r"rules/imported/[^/]+/ledger\.json", rehashed),
    ):
        for path, text in draft.texts(pattern):
            with suppress(RecursionError):
                if (fields := _mapped(stored := _object(text), change)) != stored:
                    draft.rewrite(path, _json(fields))
    for path, text in draft.texts(r"inherited/[^/]+/parent\.json"):
        top, files = path.removesuffix("parent.json"), (parent := _object(text)).get("files")
        if isinstance(files, dict):
            copies = {updated(top + name).removeprefix(top): updated(str(files[name])) for name in files}
            if copies != files:
                draft.rewrite(path, _json(parent | {"files": dict(sorted(copies.items()))}))


def state_the_format(draft: _Migrating) -> None:
    import tomlkit

    text = _text(draft.read("orchestrator.toml"))
    document = tomlkit.parse(text.removeprefix("\ufeff"))
    document["format"] = 2
    draft.rewrite("orchestrator.toml", "\ufeff" * text.startswith("\ufeff") + tomlkit.dumps(document))


_STEPS = (
    rename_users_keys,
    clear_the_folder_of_answers,
    move_rules_with_an_audience,
    give_howtos_their_kind,
    drop_the_false_scope,
    merge_ledgers,
    load_demoted_rules_again,
    update_citations,
    update_records,
    state_the_format,
)

# A large repository is read whole only once. The result for a tree is cached, with the files that mattered,
# and a later tree looks only at those and at the files that differ.

_FOLDERS = ("audiences", "demand", "inherited", "kept-answers", "memory", "proposed", "rules", "wiki")
#: A memory, a page or a demand with none of these words needs no step. Such files are nearly all there are.
_NUMEROUS = re.compile(r"memory/|demand/(?![^/]+/(?:order|receipt)\.json$)")
_CITES = re.compile(rb"audiences/|kept-answers/|record:(?!memory/pages/)")
_WORDS = re.compile("|".join(("howto", *_MEMORY_KEYS, *_PAGE_KEYS, *_DEMAND_KEYS)).encode())


def migrate(objects: Objects, tree: str, location: str) -> Migration:
    """The format 1 `tree` in format 2. Its new objects are held in memory by `objects`."""
    folder = cache.derived_folder(location) / f"migrations-{__version__}"
    # All are loaded, so that what was derived from an earlier migrated tree can be updated from it.
    for key in reversed(databases.keys(folder)):
        if (
            key not in objects.migrations
            and objects.has(key)
            and (stored := databases.open_stored(folder, key))
        ):
            with closing(stored):
                objects.in_memory.update(stored.execute("SELECT * FROM objects"))
                objects.migrations[key] = Migration(
                    *json.loads(*stored.execute("SELECT * FROM result").fetchone())
                )
    if tree not in objects.migrations:
        since, earlier = [(None, None), *objects.migrations.copy().items()][-1]
        is_usable = since and earlier and objects.has(since)
        result = _run(objects, tree, *((since, earlier.paths) if earlier and is_usable else (None, ())))
        with closing(sqlite3.connect(":memory:")) as database:
            database.executescript("CREATE TABLE objects (oid, data); CREATE TABLE result (json)")
            with database:
                database.executemany("INSERT INTO objects VALUES (?, ?)", objects.unstored(result.tree))
                database.execute("INSERT INTO result VALUES (?)", [json.dumps(result)])
            databases.store(folder, tree, database)
        objects.migrations[tree] = result
    return objects.migrations[tree]


def _run(objects: Objects, tree: str, since: str | None, mattered: Collection[str]) -> Migration:
    draft, before = _Migrating(objects, tree), objects.listing(since).folders
    files = {path: draft.oid(path) for path in (*mattered, "kept-answers") if draft.read(path) is not None}
    for folder in _FOLDERS:
        files.update(draft.changes(folder, before.get(folder)))
    lasting = set()
    for path, oid in files.items():
        # A name that is not UTF-8 could not be written again.
        if oid and "\ufffd" not in path:
            if not _NUMEROUS.match(path) or _CITES.search(data := draft.blob(oid)):
                lasting.add(path)
            elif _WORDS.search(data.partition(b"\n---\n")[0] if data.startswith(b"---") else data):
                draft.paths.add(path)
    draft.paths |= lasting
    for step in _STEPS:
        step(draft)
    return Migration(draft.tree() or "", draft.subjects, sorted(lasting | set(draft.originals)))
