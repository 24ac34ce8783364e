"""A memory, and the Markdown file that holds it."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from msgspec import field

from orchestrator.base import audiences, limits
from orchestrator.base.code_refs import Anchor, parse_anchor
from orchestrator.base.errors import BadInput
from orchestrator.base.models import After, Before, Model, Strings
from orchestrator.base.patterns import regex
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text import decoding, frontmatter
from orchestrator.text.redaction import redact, redact_each, without_stock_passwords

_WORDS = r"\w(?:[\w./@#+=$-]++|:(?=[\w.])| (?=[\w@]))*+"
_VALUE = rf"(?:{_WORDS}|'{_WORDS}')"
#: A NUL, which no text holds, stands for the start of an item in a list.
_KEY = regex(rf"([a-z_]{{1,40}}):(?: ({_VALUE})|\0((?:{_VALUE}\0)*{_VALUE}))")

#: The kinds that can be added. A `fact` is made by promoting one of them.
KINDS = ("scratch", "finding", "lesson", "decision", "debt", "howto", "instruction")
FACT, HOWTO, INSTRUCTION = "fact", "howto", "instruction"

Status = Literal["active", "proposed", "superseded", "forgotten"]

ID = regex(r"[A-Za-z0-9][A-Za-z0-9_-]{1,63}")
#: Fields that are not keys of the front matter.
_NOT_KEYS = {"text", "path", "extra"}


def _anchors(value: Any) -> list[Anchor]:
    items = value if isinstance(value, list | tuple) else [value] if value else []
    return [item if isinstance(item, Anchor) else parse_anchor(item) for item in items]


_Anchors = Annotated[tuple[Anchor, ...], Before(_anchors)]


class Memory(Model):
    """One file that says one thing."""

    id: str
    text: str
    path: str = ""
    kind: str = "finding"
    status: Status = "active"
    pinned: bool = False
    #: The repositories that a how-to, an instruction or a pin is for. Empty means all.
    repos: Strings = ()
    #: The kinds of agent that it is for. Empty means all.
    audience: audiences.Audiences = ()
    #: The release branches that it holds on. Empty means all branches.
    branches: Strings = ()
    #: The person who vouched for a memory that came out of a demand or an order.
    accepted_by: str = ""
    #: When it stopped being a proposal.
    activated_at: str = ""
    #: Set on a how-to or a correction that waits only because its agent closed the demand with no merge.
    awaits_merge: bool = False
    #: The shelves whose findings files are all that holds a demand's own memory up. They can withdraw it.
    on_shelves: Strings = ()
    #: The order whose curator last accepted or worded it.
    curated_in: str = ""
    #: The demands and people that it helped.
    helped: Strings = ()
    #: The reason of each rater who found it wrong. Accepting or confirming the memory clears this.
    wrong: dict[str, str] = field(default_factory=dict)
    date: str = ""
    actor: str = ""
    demand: str = ""
    #: Who reported it: demands, people or the origins of an import. The memory's count is the length of this.
    sources: Annotated[Strings, After(lambda names: tuple(dict.fromkeys(names)))] = ()
    #: The words of its source, if it was harvested from one.
    quote: str = ""
    #: For a how-to that was learned from a command that failed: the error, and what worked.
    remedy: dict[str, str | tuple[str, ...]] = field(default_factory=dict)
    #: Code that its author pointed at.
    anchors: _Anchors = ()
    #: Code that its text names.
    mentions: _Anchors = ()
    #: What else its text names in the code. Only the loss of one matters: they play no part in recall.
    code_names: _Anchors = ()
    #: Code that its demand wrote, with the state that the index had without that work.
    unlanded: _Anchors = ()
    topic: str = ""
    #: Its evidence, in the form that `evidence.Citation.stored` gives.
    evidence: Strings = ()
    supersedes: Strings = ()
    superseded_by: str = ""
    #: The ids of twins that a person chose to keep as separate memories.
    distinct_from: Strings = ()
    #: The references of twins that were shown beside it in a verdict which did not choose between them.
    undecided_twins: Strings = ()
    forgotten_at: str = ""
    #: The status that `restore` brings back. It also marks a proposal that was superseded unaccepted.
    forgotten_as: Status = "active"
    #: Keys of the front matter that mean nothing to this program.
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def ref(self) -> str:
        """What `show` opens."""
        return self.id if self.path == memory_paths.memory_path(self.id) else self.path

    @property
    def about(self) -> tuple[Anchor, ...]:
        return self.anchors + self.mentions

    @property
    def has_own_anchors(self) -> bool:
        """Whether its author chose its `anchors`. Those of a harvested memory are its source's files."""
        return not self.quote or self.kind == FACT

    @property
    def is_withdrawn(self) -> bool:
        return self.status in ("forgotten", "superseded")

    @property
    def is_outdone(self) -> bool:
        """Whether it is a remedy that only lost to another, and so comes back once it has as many runs."""
        return self.status == "superseded" and self.superseded_by == self.remedy.get("outdone_by")

    @property
    def is_retracted(self) -> bool:
        """Whether it only marks a pushed finding that its agent has since removed from the shelf's file."""
        return self.status == "superseded" and bool(self.on_shelves) and not self.superseded_by

    @property
    def words_id(self) -> str:
        """The id that its words would get today."""
        return id_of(self.text)

    @property
    def hash(self) -> str:
        """A hash of the exact text. An edit passes it back, so that a concurrent change is detected."""
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]

    @property
    def is_protected(self) -> bool:
        """Whether only a person may change or replace it."""
        return self.pinned or self.kind in (FACT, INSTRUCTION)

    @property
    def is_accepted(self) -> bool:
        """For an active memory: whether a person wrote it, or has vouched for it."""
        return bool(self.accepted_by) or not (self.demand or self.curated_in)

    @property
    def is_a_persons(self) -> bool:
        """Whether it is in force on a person's word, so that no agent's may displace it."""
        return self.status == "active" and self.is_accepted

    @property
    def is_standing(self) -> bool:
        """Whether its kind puts it in every package of its repositories."""
        return self.kind == HOWTO or (self.kind == INSTRUCTION and self.is_accepted)

    def is_for(self, repos: Iterable[str]) -> bool:
        return not self.repos or any(name in self.repos for name in repos)

    def reaches(self, audience: str) -> bool:
        return audiences.reaches(self.audience, audience)

    def activated(self) -> Self:
        return self.changed(
            status="active", superseded_by="", forgotten_at="", forgotten_as="active", awaits_merge=False
        )

    def superseded(self, *, by: "Memory") -> Self:
        if self.is_withdrawn:
            return self
        return self.changed(status="superseded", superseded_by=by.id, forgotten_as=self.status)

    def forgotten(self, at: str) -> Self:
        if self.status == "forgotten":
            return self
        was = "proposed" if self.forgotten_as == "proposed" else self.status
        return self.changed(status="forgotten", forgotten_at=at, forgotten_as=was)

    def unforgotten(self) -> Self:
        if self.superseded_by and self.forgotten_as == "proposed":
            return self.changed(status="superseded", forgotten_at="")
        return self.changed(status=self.forgotten_as, forgotten_at="", forgotten_as="active")

    def without_code(self) -> Self:
        return self.changed(anchors=(), mentions=(), code_names=(), unlanded=())

    def with_sources(self, more: Iterable[str]) -> Self:
        return self.changed(sources=tuple(dict.fromkeys((*self.sources, *more))))


KEYS = dict.fromkeys(name for name in Memory.__struct_fields__ if name not in _NOT_KEYS)
_ANY_TEXT = {name for name, hint in Memory.__annotations__.items() if hint is str}
_FILE_BYTES = limits.MEMORY_BYTES + limits.FRONT_MATTER_BYTES


def id_of(words: str) -> str:
    """The id that clean, redacted text gets when it is first stored. Case and spacing do not count."""
    return hashlib.sha256(" ".join(without_stock_passwords(words).casefold().split()).encode()).hexdigest()[
        :12
    ]


def moment(date: str) -> datetime | None:
    """The time that a memory's date means, if it is ISO 8601. One with no zone is in UTC."""
    try:
        parsed = datetime.fromisoformat(date)
    except ValueError:
        return None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def chronologically(memory: Memory) -> datetime:
    """A key for sorting. Imported and hand-written dates may be in any zone, or missing."""
    return moment(memory.date) or datetime.min.replace(tzinfo=UTC)


def clean_text(given: str, name: str = "The memory") -> str:
    words = redact(decoding.clean(given, name, limits.MEMORY_BYTES)).strip()
    if not words:
        raise BadInput(f"{name} holds no text. Say what is worth remembering.")
    return words


def from_keys(keys: dict[str, Any], words: str, name: str, path: str = "") -> Memory:
    """The memory that front matter, or a line of an import, describes. Messages call it `name`."""
    known = {key: value for key, value in keys.items() if key not in KEYS or value not in ("", None)}
    return _from_fields(known, words, name, path, lambda **fields: Memory.checked(fields, name))


def _from_fields(
    fields: dict[str, Any], words: str, name: str, path: str, make: Callable[..., Memory]
) -> Memory:
    decoding.check_size(len(words.encode()), limits.MEMORY_BYTES, name)
    if fields.get("kind") == "lesson" and str(fields.get(HOWTO)).lower() == "true":
        raise BadInput(f"{name}, key `howto`: write `kind: howto` instead, and take this key out.")
    if not fields.keys() <= KEYS.keys():
        fields["extra"] = {key: fields.pop(key) for key in [*fields] if key not in KEYS}
    if "id" not in fields:
        fields["id"] = id_of(words)
    memory = make(**fields, text=words, path=path)
    if not ID.fullmatch(memory.id):
        raise BadInput(f"{name}, key `id`: an id has 2 to 64 letters, digits, '-' or '_'. Or leave it out.")
    if memory.kind not in KINDS and memory.kind != FACT:
        raise BadInput(f"{name}, key `kind`: use one of {', '.join(KINDS)}.")
    if not words and memory.status != "forgotten":
        raise BadInput(f"{name} holds no text. Say what is worth remembering.")
    return memory


def keys_of(memory: Memory) -> dict[str, Any]:
    """A memory's front matter: id, kind, status and every other field that is not at its default."""
    always = {"id": memory.id, "kind": memory.kind, "status": memory.status}
    return always | memory.as_dict(without=_NOT_KEYS, defaults=False)


def parse(path: str, data: bytes) -> Memory:
    return _from_source(path, redact(decoding.decode(data, path, _FILE_BYTES)))


def parse_each(files: Iterable[tuple[str, bytes]]) -> dict[str, Memory | BadInput]:
    """What `parse` returns or raises for each path. Redacting many files together is faster."""
    found: dict[str, Memory | BadInput] = {}
    sources = {}
    for path, data in files:
        try:
            sources[path] = decoding.decode(data, path, _FILE_BYTES)
        except BadInput as problem:
            found[path] = problem
    for path, source in zip(sources, redact_each([*sources.values()]), strict=True):
        try:
            found[path] = _from_source(path, source)
        except BadInput as problem:
            found[path] = problem
    return found


def _from_source(path: str, source: str) -> Memory:
    header, body = frontmatter.split(source)
    lines = header.replace("\n- ", "\0").split("\n")[:-1]
    fields = dict(map(_plain_field, lines))
    if len(fields) == len(lines) and "" not in fields:
        return _from_fields(fields, body.strip(), path, path, Memory)
    return from_keys(frontmatter.parse(source, path)[0], body.strip(), path, path)


@lru_cache(maxsize=4096)
def _plain_field(line: str) -> tuple[str, Any]:
    """A key and its checked value, if that is plain words or a list of them. Otherwise the key is empty.

    Most lines recur in many files. To give each file to YAML and check it whole takes several times as long.
    """
    if found := _KEY.fullmatch(line):
        key, word, items = found.groups()
        value = word.strip("'") if word else [item.strip("'") for item in items.split("\0")]
        if key not in KEYS or (word and key in _ANY_TEXT):
            return key, value
        with suppress(BadInput):
            return key, getattr(Memory.checked({"id": "", "text": "", key: value}, ""), key)
    return "", None


def load(snapshot: Snapshot, path: str) -> Memory | None:
    """The memory in a file, or None if there is no such file. Raises `BadInput` if it is malformed."""
    data = snapshot.read(path)
    return None if data is None else parse(path, data)


def save(draft: Draft, memory: Memory, *, moved_from: str = "") -> bool:
    """Only `writer` calls this. Unknown keys stay as they were written. False if nothing changed."""
    keys = keys_of(memory)
    earlier_path = moved_from or memory.path
    earlier = draft.read(earlier_path)
    if earlier is None:
        content = frontmatter.compose(
            keys | {k: v for k, v in memory.extra.items() if k not in keys}, memory.text
        )
    elif moved_from or parse(earlier_path, earlier) != memory:
        over = redact(decoding.decode(earlier, earlier_path, len(earlier)))
        content = frontmatter.compose(KEYS | keys, memory.text, over=over)
    else:
        return False
    # What could not be read back must not be written.
    size = len(memory.text.encode())
    decoding.check_size(size, limits.MEMORY_BYTES, f"The memory {memory.id}")
    decoding.check_size(
        len(content.encode()) - size, limits.FRONT_MATTER_BYTES, f"The front matter of {memory.path}"
    )
    draft.put(memory.path, content)
    return True
