"""Where an index's files are in the knowledge repository, and how their lines are written."""

import json
import zlib
from functools import lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple, Self

from orchestrator.base.patterns import regex
from orchestrator.index.model import File, Symbol

if TYPE_CHECKING:
    # Worker processes import this module, and start faster without the store.
    from orchestrator.store.snapshot import Snapshot

#: Raise this with any change to the stored bytes: of the layout, a grammar, a query, the words or the map.
INDEXER = 5

STATE, MAP, NOTES, DATA, OUTLINE, HISTORY = "state.json", "map.md", "notes.md", "data", "outline", "history"
LANDED = "changes"
#: Tables with a line for each file, which starts with its path and a tab.
FILES, SYMBOLS, WORDS = "data/files", "data/symbols", "data/words"
#: The paths of the files whose text the map was made from.
MAP_SOURCES = "data/map-sources.tsv"

# In a symbols line, only a symbol is an array of four strings and then a number. Quotes in strings are
# escaped, so no string's content can match.
_SHORT_NAME = regex(r'\["[a-z]+","(?:[^"]*\.)?([^".]+)","(?:[^"\\]++|\\.)*+","(?:[^"\\]++|\\.)*+",\d')

_OUTLINE_FILE = "_outline.tsv"
#: What is percent-encoded in a folder's name: characters that Git or a file system would refuse or hide, and
#: a start that could clash with `_outline.tsv`.
_SPECIAL = regex(r"^\.|^_(?=outline)|[%\\~]")
_LONGEST_NAME = 200
_as_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def folder(name: str) -> str:
    return f"index/{name}"


def shard(table: str, path: str) -> str:
    """By path, so that a merge rewrites one shard of each table for each file that it touches."""
    return f"{table}/{zlib.crc32(path.encode(errors='replace')) & 0xFF:02x}.tsv"


def paths(snapshot: "Snapshot", name: str, *parts: str) -> list[str]:
    """The files in these parts of an index, relative to its folder."""
    prefix = f"{folder(name)}/"
    return [entry.path.removeprefix(prefix) for part in parts for entry in snapshot.walk(prefix + part)]


def lines(data: bytes | None) -> list[str]:
    return data.decode(errors="replace").split("\n")[:-1] if data else []


def symbols_line(file: File) -> str:
    return f"{file.path}\t{_as_json(file[1:])}"


def parse_symbols_line(line: str) -> File:
    path, _, fields = line.partition("\t")
    blob, role, language, length, doc, symbols, imports = json.loads(fields)
    return File(path, blob, role, language, length, doc, tuple(map(Symbol._make, symbols)), tuple(imports))


def short_names(line: str) -> list[str]:
    """The last part of each symbol's name in a symbols line, several times faster than decoding it."""
    return _SHORT_NAME.findall(line)


def outline_path(path: str) -> str:
    """The outline that holds a source file: the signatures of its folder as lines of text, for grep."""
    return _outline_of_folder(path.rpartition("/")[0])


@lru_cache(maxsize=256)
def _outline_of_folder(folder: str) -> str:
    return "/".join([OUTLINE, *map(_folder_name, folder.split("/") if folder else ()), _OUTLINE_FILE])


def _folder_name(name: str) -> str:
    escaped = _SPECIAL.sub(lambda found: f"%{ord(found[0]):02X}", name) or "%"
    if len(escaped.encode()) > _LONGEST_NAME:
        return f"{escaped[:40]}%%{blake2b(name.encode(), digest_size=8).hexdigest()}"
    return escaped


def outline_lines(file: File) -> str:
    """A line for each symbol: `name.py:12`, the qualified name, the signature and the documentation."""
    name = file.path.rpartition("/")[2]
    return "\n".join(f"{name}:{s.start}\t{s.name}\t{s.signature}\t{s.doc}".rstrip("\t") for s in file.symbols)


def outlined_file(line: str) -> str:
    return line.partition("\t")[0].rpartition(":")[0]


def digest(*values: object) -> str:
    return blake2b(json.dumps(values).encode(), digest_size=8).hexdigest()


def settings_digest(snapshot: "Snapshot", name: str) -> str:
    repo = snapshot.config.repo(name)
    return digest(repo.include, repo.exclude, snapshot.oid(f"{folder(name)}/{NOTES}"))


def seal(snapshot: "Snapshot", name: str) -> str:
    return digest(*(snapshot.oid(f"{folder(name)}/{part}") for part in (MAP, DATA, OUTLINE)))


class State(NamedTuple):
    """`state.json`."""

    indexer: int
    commit: str
    #: A digest of what the index depends on besides the source tree.
    settings: str
    #: A digest of the tree's `.gitattributes` files, and of which `vendor` folders are its own.
    attributes: str
    #: A digest of what was written. An index that no longer matches it was edited, and is rebuilt.
    seal: str

    @classmethod
    def read(cls, snapshot: "Snapshot", name: str) -> Self | None:
        """None also for a file that is damaged, since an update then mends it."""
        try:
            fields = json.loads(snapshot.read(f"{folder(name)}/{STATE}") or b"")
            state = cls(fields["indexer"], *(str(fields.get(key, "")) for key in cls._fields[1:]))
        except (ValueError, TypeError, KeyError, RecursionError):
            return None
        # The commit is passed to Git.
        is_sound = type(state.indexer) is int and not state.commit.strip("0123456789abcdef")
        return state if is_sound else None

    def text(self) -> str:
        return json.dumps(self._asdict(), indent=2) + "\n"
