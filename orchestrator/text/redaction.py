"""Replace credentials of known shapes with `[redacted:<family>]`."""

import re
from collections import defaultdict
from functools import cache
from typing import Any

from orchestrator.text.secret_shapes import SHAPES, Shape

#: A terminal's codes for colours, as they are and as logs spell them. `grep --color` puts them inside a key.
_CODE_STARTS = ("\x1b[", "u001b[", "u001B[", "033[", "x1b[", "x1B[", "^[[")
_CODE = r"(?:\x1b|(?<!\\)\\++(?:u001[bB]|033|x1[bB])|\^\[)\[[0-9;]*[mK]"
#: The scan for a needle skips ahead to the first of these characters that the needle contains. The rarest in
#: ordinary text come first.
_ANCHORS = "[~JAEKSkw-:._ci"


def redact(text: str) -> str:
    """`text` without its credentials, and with as many lines. Redacting twice changes nothing."""
    return _redacted(text, [])


def redact_values(value: Any) -> Any:
    """Parsed JSON with each string redacted separately, so that no private key's match spans two strings."""
    if isinstance(value, dict):
        return {redact(key): redact_values(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [*map(redact_values, value)]
    return redact(value) if isinstance(value, str) else value


def credential_families(text: str) -> list[str]:
    """The kinds of credential in `text`, to name in a message that must not echo them."""
    families: list[str] = []
    _redacted(text, families)
    return list(dict.fromkeys(families))


def _redacted(text: str, families: list[str]) -> str:
    """Most shapes are tried only on the few lines that hold a needle."""
    spans, lines = _suspect_lines(text)
    if not spans:
        return text
    if any(start in lines for start in _CODE_STARTS) and (plain := _uncoloured(lines)) != lines:
        text = _spliced(text, spans, plain)
        spans, lines = _suspect_lines(text)
    shapes = _suspected(lines)
    for shape in (shape for shape in shapes if shape.spans_lines):
        if (whole := _apply(shape, text, families)) != text:
            text = whole
            spans, lines = _suspect_lines(text)
    changed = lines
    for shape in (shape for shape in shapes if not shape.spans_lines):
        changed = _apply(shape, changed, families)
    return text if changed == lines else _spliced(text, spans, changed)


def _suspected(lines: str) -> list[Shape]:
    found = {needle for needle in _needles() if needle in lines}
    return [shape for shape in SHAPES if not found.isdisjoint(shape.needles)]


def _uncoloured(lines: str) -> str:
    """`lines`, with the colour codes removed from each line in which they hide a credential."""

    def revealing(line: str) -> str:
        plain, count = re.subn(_CODE, "", line)
        hides = count and (
            "PRIVATE KEY" in plain or any(_apply(shape, plain, []) != plain for shape in _suspected(plain))
        )
        return plain if hides else line

    return "\n".join(map(revealing, lines.split("\n")))


def _suspect_lines(text: str) -> tuple[list[tuple[int, int]], str]:
    """The spans of the lines that hold a needle or a colour code, and those lines joined into one text."""
    spans: list[tuple[int, int]] = []
    # Most texts are short and have none, and a search is set up faster than an iterator.
    firsts = [first for scan in _scans() if (first := scan.search(text))]
    for position in sorted(
        found.start() for first in firsts for found in first.re.finditer(text, first.start())
    ):
        if not spans or position > spans[-1][1]:
            end = text.find("\n", position)
            spans.append((text.rfind("\n", 0, position) + 1, len(text) if end < 0 else end))
    return spans, "\n".join([text[start:end] for start, end in spans])


def _spliced(text: str, spans: list[tuple[int, int]], lines: str) -> str:
    parts: list[str] = []
    done = 0
    for (start, end), line in zip(spans, lines.split("\n"), strict=True):
        parts += (text[done:start], line)
        done = end
    return "".join(parts) + text[done:]


@cache
def _needles() -> list[str]:
    return sorted({needle for shape in SHAPES for needle in shape.needles})


@cache
def _scans() -> list[re.Pattern[str]]:
    """Patterns that each find the needles that share a character, by skipping to that character.

    This is many times faster than a scan for each needle, and a plain alternation is slower than either.
    """
    branches = defaultdict(list)
    for needle in (*_needles(), *_CODE_STARTS):
        anchor = next((one for one in _ANCHORS if one in needle), needle[0])
        branches[anchor].append(f"{re.escape(needle.partition(anchor)[2])}(?<={re.escape(needle)})")
    return [re.compile(f"{re.escape(anchor)}(?:{'|'.join(found)})") for anchor, found in branches.items()]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _apply(shape: Shape, text: str, families: list[str]) -> str:
    def replace(match: re.Match[str]) -> str:
        if match.lastgroup == "random" and not _is_random(match["random"]):
            return match[0]
        families.append(shape.family)
        start, end = match.span(match.lastgroup or 0)
        # Line numbers after a multi-line key must stay true.
        marker = f"[redacted:{shape.family}]" + "\n" * text.count("\n", start, end)
        return text[match.start() : start] + marker + text[end : match.end()]

    return _compiled(shape.pattern).sub(replace, text)


def _is_random(value: str) -> bool:
    """Whether it is generated, and not a name or a placeholder such as `YOUR_API_TOKEN`."""
    if len(re.findall(r"[0-9][A-Za-z]", value)) >= 3:
        return True
    pieces = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", value)
    changes_within_words = len(pieces) - len(re.findall(r"[A-Za-z0-9]+", value))
    return changes_within_words >= 3 and sum(map(len, pieces)) < 3 * len(pieces)


def without_url_credentials(message: str) -> str:
    """`message` with each URL in it as `without_credentials` gives it."""
    return re.sub(r"\bhttps?://\S+", lambda url: without_credentials(url[0]), redact(message))


def without_credentials(url: str) -> str:
    """`url` as it may be stored. An HTTP user name goes too, since forges take a token in its place."""
    # People also paste a password with its slashes unescaped. Only a port is all digits.
    url = re.sub(r"(?i)^(https?://)(?:[^/]*|[^/:@\[]*:(?!\d*/)[^@]*)@", r"\1", url)
    return re.sub(r"^([\w+]+://[^/:@]*):[^/]*@", r"\1@", url)
