"""Vue, Svelte and Astro files: the definitions of their scripts, and the component itself."""

import re
from collections.abc import Iterator

from orchestrator.index import symbols
from orchestrator.index.languages import NAMED
from orchestrator.index.masking import blanked
from orchestrator.index.model import Symbol
from orchestrator.index.syntax import Span
from orchestrator.text.display import one_line

_FRONT_MATTER = re.compile(rb"(?s)\s*+---[ \t]*\n(.*?)(?:(?<=\n)---|\Z)")
#: A comment is matched only to be passed over. An attribute may hold `>`, as Vue's `generic` does.
_SCRIPT = re.compile(
    rb"""(?s)<!--.*?(?:-->|\Z)|<script(?=[\s>])((?:[^<>"']|"[^"]{0,2000}+"|'[^']{0,2000}+')*+)"""
    rb"""(?<!/)>(.*?)(?:</script\s*>|\Z)"""
)
_DATA = re.compile(rb"""\btype=["']?[\w/+]*(?:json|importmap|template|html)""")
_DIALECT = re.compile(rb"""\blang=["']?(tsx|ts|typescript)\b""")


def outline(path: str, language: str, source: bytes) -> symbols.Extracted:
    scripts = list(_scripts(language, source))
    dialects = {dialect for _, dialect in scripts}
    dialect = next((name for name in ("tsx", "typescript") if name in dialects), "javascript")
    edges = [0, *(edge for span, _ in scripts for edge in span), len(source)]
    found = symbols.outline(NAMED[dialect], blanked(source, zip(edges[::2], edges[1::2], strict=True)))
    # `Card` for `Card.client.vue`, and `[slug]` for `[...slug].astro`.
    name = one_line(re.split(r"(?<=[^.\[])\.", path.rpartition("/")[2])[0].replace(".", ""), 200)
    lines = source.count(b"\n", 0, -1) + 1
    itself = Symbol("component", name, f"<{name}>", found.doc, 1, lines, symbols.body_hash(source))
    return found._replace(symbols=(itself, *found.symbols))


def _scripts(language: str, source: bytes) -> Iterator[tuple[Span, str]]:
    """Each script's span, and the language of the grammar that reads it."""
    front = _FRONT_MATTER.match(source) if language == "astro" else None
    if front:
        yield front.span(1), "typescript"
    for script in _SCRIPT.finditer(source, front.end() if front else 0):
        if script[2] and not _DATA.search(script[1]):
            stated = _DIALECT.search(script[1])
            if stated and stated[1] == b"tsx":
                yield script.span(2), "tsx"
            else:
                yield script.span(2), "typescript" if stated or language == "astro" else "javascript"
