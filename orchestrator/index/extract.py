"""What the index keeps of one file. It depends on the file's path, bytes and role, and on nothing else."""

from orchestrator import limits
from orchestrator.errors import BadInput
from orchestrator.index import headings, symbols
from orchestrator.index.languages import ending, language_of
from orchestrator.index.model import BINARY, File, Role, Unreadable
from orchestrator.text.decoding import composed
from orchestrator.text.redaction import redact

_MARKDOWN = frozenset({".md", ".markdown", ".mdx"})


def decoded(data: bytes) -> str:
    """Bytes that are not UTF-8, as in a Latin-1 comment, are replaced, and the rest is still read."""
    if b"\0" in data:
        raise Unreadable(BINARY)
    if data.startswith(b"version https://git-lfs.github.com/spec/"):
        raise Unreadable("it is a Git LFS pointer")
    text = data.decode("utf-8-sig", errors="replace")
    # Looking for one character is many times faster than looking for two.
    return text.replace("\r\n", "\n") if "\r" in text else text


def source_text(data: bytes) -> str:
    """A file's text for the index: with one spelling of each line end and accent, and no credentials."""
    try:
        return redact(composed(decoded(data), "The file"))
    except BadInput:
        raise Unreadable(f"it has a letter with more than {limits.MARKS} accents") from None


def extract(path: str, blob: str, text: str, role: Role) -> File:
    """`text` comes from `source_text`."""
    language = language_of(path, text)
    found = symbols.Extracted("", (), ())
    if language and text:
        found = symbols.outline(language, text.encode())
    elif ending(path) in _MARKDOWN:
        found = headings.outline(text)
    lines = text.count("\n") + (text[-1:] not in ("", "\n"))
    return File(path, blob, role, language.name if language else "", lines, *found)
