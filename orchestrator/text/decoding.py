"""All of people's text is read here: as UTF-8 of bounded size, with LF line ends and in Unicode NFC."""

import io
import json
import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.patterns import regex
from orchestrator.text.display import human_size

_HELD_BYTES = 32 * limits.MIB
_COLOUR = regex(r"\x1b\[[0-9;]*[mK]")

_LFS_POINTER = regex(
    r"version https://git-lfs\.github\.com/spec/v1\s+(?:ext-\S+ \S+\s+)*oid \S+\s+size \d+\s*"
)


def is_lfs_pointer(text: str) -> bool:
    return _LFS_POINTER.fullmatch(text) is not None


def check_size(size: int, limit: int, name: str) -> None:
    if size > limit:
        raise BadInput(f"{name} is larger than the limit of {human_size(limit)}. Shorten or split it.")


def lenient(data: bytes) -> str:
    """Text from any bytes, for what must be hashed or shown even if it is malformed."""
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def decode(data: bytes, name: str, limit: int) -> str:
    """Clean text from the bytes of a file that messages call `name`."""
    check_size(len(data), limit, name)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"{name} is not UTF-8 text (line {line}): it is binary or in another encoding. Save it as UTF-8."
        ) from None
    if is_lfs_pointer(text):
        raise BadInput(
            f"{name} is a Git LFS pointer. Fetch the file and name it on disk, or keep it out of LFS."
        )
    return clean(text, name, limit)


def clean(text: str, name: str, limit: int) -> str:
    """Clean text from a string that a caller passed."""
    try:
        check_size(len(text.encode()), limit, name)
    except UnicodeEncodeError:
        raise BadInput(f"{name} is not UTF-8 text. Pass it as UTF-8.") from None
    if "\0" in text:
        raise BadInput(f"{name} holds NUL bytes: it is binary or UTF-16. Save it as UTF-8 text.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    # Colours come with pasted logs, and would hide a credential's first letter from redaction.
    return composed(_COLOUR.sub("", text), name)


def composed(text: str, name: str) -> str:
    """`text` in Unicode NFC."""
    if unicodedata.is_normalized("NFC", text):
        return text
    # Python sorts the marks on a letter in quadratic time.
    if re.search(rb"[^\0]{%d}" % (limits.MARKS + 1), bytes(map(unicodedata.combining, text))):
        raise BadInput(f"{name} has a letter with more than {limits.MARKS} accents. Take it out.")
    return unicodedata.normalize("NFC", text)


def read_file(path: Path, limit: int) -> str:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path), limit)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_stream(file: BinaryIO, name: str, limit: int) -> str:
    """Input that is too large is refused without being held in memory."""
    with suppress(io.UnsupportedOperation):
        check_size(os.fstat(file.fileno()).st_size, limit, name)
    if limit <= _HELD_BYTES:
        return decode(file.read(limit + 1), name, limit)
    import tempfile

    # The size of a pipe is known only at its end, so a long one waits on the disk.
    with tempfile.SpooledTemporaryFile(_HELD_BYTES) as held:
        while block := file.read(limits.MIB):
            check_size(held.tell() + len(block), limit, name)
            held.write(block)
        held.seek(0)
        return decode(held.read(), name, limit)


def parse_json(text: str, name: str) -> Any:
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep(name) from None
    except ValueError as error:
        raise BadInput(f"{name} is not valid JSON: {error}.") from None
    check_nesting(value, name, len(text))
    return value


def too_deep(name: str) -> BadInput:
    return BadInput(f"{name} is nested deeper than the limit of {limits.NESTING} levels. Flatten it.")


def check_nesting(value: object, name: str, length: int) -> None:
    """Refuse deep nesting, and YAML aliases that expand to more values than `length` characters can hold."""
    level = [value]
    for _ in range(limits.NESTING + 1):
        containers = [v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)]
        if not containers:
            return
        length -= sum(map(len, containers))
        if length < 0:
            break
        level = [child for container in containers for child in container]
    raise too_deep(name)
