"""What the index keeps of one file. It depends on the file's path, bytes and role, and on nothing else."""

from orchestrator import limits
from orchestrator.errors import BadInput
from orchestrator.index import components, headings, symbols
from orchestrator.index.languages import COMPONENTS, MARKDOWN, ending, is_notebook, language_of
from orchestrator.index.model import BINARY, File, Role, Unreadable
from orchestrator.text.decoding import composed
from orchestrator.text.redaction import redact


def decoded(data: bytes) -> str:
    """Bytes that are not UTF-8, as in a Latin-1 comment, are replaced, and the rest is still read."""
    if b"\0" in data:
        raise Unreadable(BINARY)
    if data.startswith(b"version https://git-lfs.github.com/spec/"):
        raise Unreadable("it is a Git LFS pointer")
    text = data.decode("utf-8-sig", errors="replace")
    # Looking for one character is many times faster than looking for two.
    return text.replace("\r\n", "\n") if "\r" in text else text


def cleaned(text: str) -> str:
    """The text in Unicode NFC, with credentials redacted."""
    try:
        return redact(composed(text, "The file"))
    except BadInput:
        raise Unreadable(f"it has a letter with more than {limits.MARKS} accents") from None


def source_text(data: bytes) -> str:
    return cleaned(decoded(data))


def extract(path: str, blob: str, text: str, role: Role) -> File:
    """`text` comes from `source_text`."""
    if is_notebook(path):
        return extract_notebook(path, blob, text, role)[0]
    language = language_of(path, text)
    found = symbols.Extracted("", (), ())
    if language in COMPONENTS and language and text:
        found = components.outline(path, language.name, text.encode())
    elif language and text:
        found = symbols.outline(language, text.encode())
    elif ending(path) in MARKDOWN:
        found = headings.outline(text)
    return File(path, blob, role, language.name if language else "", _lines(text), *found)


def extract_notebook(path: str, blob: str, text: str, role: Role) -> tuple[File, str]:
    """The file, and the text of its cells. `text` need not be cleaned, which would take long for outputs."""
    from orchestrator.index.notebooks import Notebook

    notebook = Notebook(text, cleaned)
    return File(path, blob, role, notebook.language, _lines(text), *notebook.outline()), notebook.words()


def _lines(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))
