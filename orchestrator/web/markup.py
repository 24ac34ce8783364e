"""Render stored text as HTML. The text is untrusted, so its raw HTML, scripts and images are not rendered."""

import difflib
import posixpath
import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from orchestrator.web.addresses import address_of

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_CODE_SPANS = MarkdownIt("zero").enable("backticks")
_KINDS = {"+": "added", "-": "removed", "@": "hunk", " ": "same"}
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
#: Longer texts take too long to parse, or to compare word by word.
_MOST_PARSED, _MOST_COMPARED = 300_000, 3000


def prose(text: str, path: str = "", top: int = 3) -> Markup:
    """Markdown, with headings from level `top` down. Relative links start at the file `path`."""
    if len(text) > _MOST_PARSED:
        return Markup("<pre>{}</pre>").format(text)
    tokens = _MARKDOWN.parse(text)
    levels = sorted({token.tag for token in tokens if token.type == "heading_open"})
    for token in tokens:
        if token.type.startswith("heading_"):
            token.tag = f"h{min(6, top + levels.index(token.tag))}"
        # Drop a table's alignment, which is an inline style, and a fence's language, which would set a CSS
        # class.
        token.attrs.pop("style", None)
        token.info = ""
        if token.type == "table_open":
            # Make a wide table scrollable from the keyboard.
            token.attrs["tabindex"] = 0
        if token.children and token.children[0].type == "text" and token.content[:4] in _BOXES:
            first = token.children[0]
            first.content = _BOXES[token.content[:4]] + first.content[4:]
        token.children = token.children and list(_tamed(token.children, path))
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def _tamed(tokens: Sequence[Token], path: str) -> Iterator[Token]:
    target = ""
    for token in tokens:
        if token.type == "image":
            yield Token("text", "", 0, content=f"[image: {token.content}]" if token.content else "[image]")
        elif token.type == "link_open":
            if target := _target(str(token.attrs["href"]), path):
                yield Token("link_open", "a", 1, attrs={"href": target, "rel": "nofollow noreferrer"})
        elif token.type != "link_close" or target:
            yield token


def _target(written: str, path: str) -> str:
    """Empty for a link that is to stay plain text."""
    if re.match(r"(?i)https?://|mailto:", written):
        return written
    file, _, section = unquote(written).partition("#")
    if not path or ":" in file or file.startswith("/"):
        return ""
    found = posixpath.normpath(posixpath.join(posixpath.dirname(path), file)) if file else path
    is_record = found.endswith(".md") and not found.startswith("../")
    return address_of(f"{found}#section={section}" if section else found) if is_record else ""


def line(text: str) -> Markup:
    """Text in which only code spans are marked, so that it can stand inside a link."""
    return Markup(_CODE_SPANS.renderInline(text))


def compared(old: str, new: str) -> tuple[Markup, Markup]:
    """Both texts, each with the words that the other lacks marked."""
    first, second = (re.findall(r"\w+\s*|\S\s*|\s+", text) for text in (old, new))
    if max(len(first), len(second)) > _MOST_COMPARED:
        first, second = old.splitlines(keepends=True), new.splitlines(keepends=True)
    words = ([one.strip() for one in side] for side in (first, second))
    left, right = [], []
    for kind, a, b, c, d in difflib.SequenceMatcher(None, next(words), next(words)).get_opcodes():
        left.append(_marked("".join(first[a:b]), "" if kind == "equal" else "del"))
        right.append(_marked("".join(second[c:d]), "" if kind == "equal" else "ins"))
    return Markup().join(left), Markup().join(right)


def _marked(text: str, tag: str) -> Markup:
    words = text.rstrip()
    if not (tag and words):
        return escape(text)
    return Markup("<{0}>{1}</{0}>{2}").format(tag, words, text[len(words) :])


def diff_lines(lines: Sequence[str]) -> list[tuple[str, Markup]]:
    """The kind and HTML of each line of a diff.

    Where one line replaces one other, the changed words are marked.
    """
    shown = [(_KINDS.get(one[:1], "said"), escape(one)) for one in lines]
    for pair in re.finditer(r"(?<!-)-\+(?!\+)", "".join(one[:1] or " " for one in lines)):
        at = pair.start()
        old, new = compared(lines[at][1:], lines[at + 1][1:])
        shown[at : at + 2] = ("removed", "-" + old), ("added", "+" + new)
    return shown
