"""Files that repeat a ticket's words without being where its change is made."""

import re

from orchestrator.index.model import File

#: The kinds of symbol that have a body of code.
FUNCTIONS = ("function", "method", "macro", "test", "procedure", "trigger")
_TYPINGS = (".d.ts", ".d.mts", ".d.cts", ".pyi")
_HEADERS = (".h", ".hh", ".hpp", ".hxx")
#: A header with less of its lines in functions than this only declares.
_IMPLEMENTING_FROM = 0.2
_SCRIPT = re.compile(
    r"(?:^|/)(?:scripts?|tools?|bin|build|ci|contrib|bench\w*|fuzz\w*|hack|misc|demos?)/|\.(?:sh|bash|bat|ps1)$"
)
_LANGUAGE = (
    r"(?:ar|bn|cn|cs|de|es|fa|fr|he|hi|hu|id|it|ja|jp|ko|kr|nl|pl|pt|ro|ru|sv|th|tr|uk|vi|zh)"
    r"(?:[_-][A-Za-z]{2,4})?"
)
_TRANSLATION = re.compile(rf"(?:^|/){_LANGUAGE}/|(?:\.|[A-Z]{{4}}[_-])(?i:{_LANGUAGE})\.\w+$")


def function_lines(file: File) -> int:
    return sum(symbol.end - symbol.start + 1 for symbol in file.symbols if symbol.kind in FUNCTIONS)


def only_declares(file: File) -> bool:
    """Typings, and headers whose functions are written elsewhere."""
    if file.path.endswith(_HEADERS):
        return function_lines(file) < _IMPLEMENTING_FROM * file.lines
    return file.path.endswith(_TYPINGS)


def is_script(file: File) -> bool:
    """Code that builds, measures or shows the product."""
    return bool(file.language and _SCRIPT.search(file.path))


def is_translation(path: str) -> bool:
    """For a document: `README.zh-CN.md`, `README_ja.md` or `docs/pt-br/usage.md`."""
    return bool(_TRANSLATION.search(path))
