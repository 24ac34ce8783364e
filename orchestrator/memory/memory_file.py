"""A memory, and the Markdown file that holds it."""

import hashlib
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from msgspec import field

from orchestrator.base import audiences, limits
from orchestrator.base.code_refs import Anchor, parse_anchor
from orchestrator.base.errors import BadInput
from orchestrator.base.models import After, Before, Model, Strings
from orchestrator.store import memory_paths
from orchestrator.store.snapshot import Draft, Snapshot
from orchestrator.text import decoding, frontmatter
from orchestrator.text.redaction import redact, without_stock_passwords

_WORDS = r"\w(?:[\w./@#+=-]++|:(?=\w)| (?=[\w@]))*+"
_VALUE = rf"(?:{_WORDS}|'{_WORDS}')"
_KEY = re.compile(rf"([a-z_]{{1,40}}):(?: ({_VALUE})\n|\n((?:- {_VALUE}\n)+))")


def plain_keys(source: str) -> dict[str, str | list[str]] | None:
    """What YAML would give for lines of plain words and lists of them, or None for anything else.

    With YAML alone, the first search of 5,000 memories takes a fifth longer.
    """
    keys: dict[str, str | list[str]] = {}
    position = 0
    while found := _KEY.match(source, position):
        key, value, items = found.groups()
        if key in keys:
            return None
        keys[key] = value.strip("'") if value else [item[2:].strip("'") for item in items.split("\n")[:-1]]
        position = found.end()
    return keys if position == len(source) else None


#: The kinds that can be added. A `fact` is made by promoting one of them.
KINDS = ("scratch", "finding", "lesson", "decision", "debt", "howto", "instruction")
FACT, HOWTO, INSTRUCTION = "fact", "howto", "instruction"

Status = Literal["active", "proposed", "superseded", "forgotten"]

ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{1,63}")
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
    decoding.check_size(len(words.encode()), limits.MEMORY_BYTES, name)
    if keys.get("kind") == "lesson" and str(keys.get(HOWTO)).lower() == "true":
        raise BadInput(f"{name}, key `howto`: write `kind: howto` instead, and take this key out.")
    extra = {key: value for key, value in keys.items() if key not in KEYS}
    known = {key: value for key, value in keys.items() if key not in extra and value not in ("", None)}
    if "id" not in known:
        known["id"] = id_of(words)
    memory = Memory.checked({**known, "text": words, "path": path, "extra": extra}, name)
    if not ID.fullmatch(memory.id):
        raise BadInput(f"{name}, key `id`: an id has 2 to 64 letters, digits, '-' or '_'. Or leave it out.")
    if memory.kind not in (*KINDS, FACT):
        raise BadInput(f"{name}, key `kind`: use one of {', '.join(KINDS)}.")
    if not words and memory.status != "forgotten":
        raise BadInput(f"{name} holds no text. Say what is worth remembering.")
    return memory


def keys_of(memory: Memory) -> dict[str, Any]:
    """A memory's front matter: id, kind, status and every other field that is not at its default."""
    always = {"id": memory.id, "kind": memory.kind, "status": memory.status}
    return always | memory.as_dict(without=_NOT_KEYS, defaults=False)


def parse(path: str, data: bytes) -> Memory:
    source = redact(decoding.decode(data, path, limits.MEMORY_BYTES + limits.FRONT_MATTER_BYTES))
    header, body = frontmatter.split(source)
    keys = plain_keys(header)
    if keys is None:
        keys, body = frontmatter.parse(source, path)
    return from_keys(keys, body.strip(), path, path)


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
