"""`outline/`: the signatures of each source folder as lines of text, for grep."""

import re
from functools import lru_cache
from hashlib import blake2b

from orchestrator.index.index_format import OUTLINE
from orchestrator.index.model import File

_FILE_NAME = "_outline.tsv"
#: What is percent-encoded in a folder's name: characters that Git or a file system would refuse or hide, and
#: a start that could clash with `_outline.tsv`.
_SPECIAL = re.compile(r"^\.|^_(?=outline)|[%\\~]")
_LONGEST_NAME = 200


def path_for(path: str) -> str:
    """The outline that holds a source file."""
    return _path_for_folder(path.rpartition("/")[0])


@lru_cache(maxsize=256)
def _path_for_folder(folder: str) -> str:
    return "/".join([OUTLINE, *map(_folder_name, folder.split("/") if folder else ()), _FILE_NAME])


def _folder_name(name: str) -> str:
    escaped = _SPECIAL.sub(lambda found: f"%{ord(found[0]):02X}", name) or "%"
    if len(escaped.encode()) > _LONGEST_NAME:
        return f"{escaped[:40]}%%{blake2b(name.encode(), digest_size=8).hexdigest()}"
    return escaped


def text_for(file: File) -> str:
    """A line for each symbol: `name.py:12`, the qualified name, the signature and the documentation."""
    name = file.path.rpartition("/")[2]
    return "\n".join(f"{name}:{s.start}\t{s.name}\t{s.signature}\t{s.doc}".rstrip("\t") for s in file.symbols)


def file_name(line: str) -> str:
    return line.partition("\t")[0].rpartition(":")[0]
