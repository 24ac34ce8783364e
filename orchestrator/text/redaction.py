"""Replace credentials of known shapes with `[redacted:<family>]`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from orchestrator.text.secret_shapes import IN_CONTEXT, SHAPES, Shape
from orchestrator.text.secret_values import LOCALHOST, is_random, is_stock_for_localhost

#: A terminal's codes for colours, as they are and as logs spell them. `grep --color` puts them inside a key.
_CODE_STARTS = ("\x1b[", "u001b[", "u001B[", "033[", "x1b[", "x1B[", "^[[")
_CODE = r"(?:\x1b|(?<!\\)\\++(?:u001[bB]|033|x1[bB])|\^\[)\[[0-9;]*[mK]"
_PASSES = 4


def redact(text: str) -> str:
    """`text` without its credentials, and with as many lines. Redacting twice changes nothing."""
    return _redacted(text, [])


def redact_each(texts: Sequence[str]) -> list[str]:
    """`redact` of each text, several times faster for many short ones."""
    suspect = set(_suspect_lines("\n".join(texts))[1].split("\n"))
    return [text if suspect.isdisjoint(text.split("\n")) else redact(text) for text in texts]


def without_stock_passwords(text: str) -> str:
    """Redacted `text` as ids are made from it: stored ids count even a stock password as redacted."""
    return _redacted(text, [], keeps_stock=False) if any(host in text for host in LOCALHOST) else text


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


def _redacted(text: str, families: list[str], *, keeps_stock: bool = True) -> str:
    """A marker can end a word, and so uncover a credential that was joined to the one before."""
    for _ in range(_PASSES):
        before, text = text, _one_pass(text, families, keeps_stock)
        if text == before:
            break
    return text


def _one_pass(text: str, families: list[str], keeps_stock: bool) -> str:
    """Most shapes are tried only on the few lines that hold a needle."""
    spans, lines, needles = _suspect_lines(text)
    if not spans:
        return text
    if not needles.isdisjoint(_CODE_STARTS) and (plain := _uncoloured(lines)) != lines:
        text = _spliced(text, spans, plain)
        spans, lines, needles = _suspect_lines(text)
    shapes = _shapes_of(needles)
    for shape in (shape for shape in shapes if shape.spans_lines):
        if (whole := _apply(shape, text, families, keeps_stock)) != text:
            text = whole
            spans, lines, _ = _suspect_lines(text)
    changed = lines
    for shape in (shape for shape in shapes if not shape.spans_lines):
        changed = _apply(shape, changed, families, keeps_stock)
    return text if changed == lines else _spliced(text, spans, changed)


def _shapes_of(needles: set[str]) -> list[Shape]:
    return [SHAPES[place] for place in sorted({place for one in needles for place in _needles()[one]})]


def _uncoloured(lines: str) -> str:
    """`lines`, with the colour codes removed from each line in which they hide a credential."""

    def revealing(line: str) -> str:
        plain, count = re.subn(_CODE, "", line)
        shapes = _shapes_of(_suspect_lines(plain)[2]) if count else []
        hides = "PRIVATE KEY" in plain or any(_apply(shape, plain, []) != plain for shape in shapes)
        return plain if hides else line

    return "\n".join(map(revealing, lines.split("\n")))


def _suspect_lines(text: str) -> tuple[list[tuple[int, int]], str, set[str]]:
    """The byte spans of the lines that hold a needle or a colour code, their joined text, and the needles."""
    data = text.encode(errors="surrogatepass")
    spans: list[tuple[int, int]] = []
    end = -1
    for hit in _any_needle().finditer(data):
        if (position := hit.start()) > end:
            end = data.find(b"\n", position)
            end = len(data) if end < 0 else end
            spans.append((data.rfind(b"\n", 0, position) + 1, end))
    if not spans:
        return spans, "", set()
    lines = b"\n".join([data[start:end] for start, end in spans])
    needles, finder = _each_needle()
    return spans, lines.decode(errors="surrogatepass"), {needles[place] for place in finder.Match(lines)}


def _spliced(text: str, spans: list[tuple[int, int]], lines: str) -> str:
    data = text.encode(errors="surrogatepass")
    parts: list[bytes] = []
    done = 0
    for (start, end), line in zip(spans, lines.encode(errors="surrogatepass").split(b"\n"), strict=True):
        parts += (data[done:start], line)
        done = end
    return b"".join([*parts, data[done:]]).decode(errors="surrogatepass")


@cache
def _needles() -> dict[str, list[int]]:
    """Each needle, and the places of its shapes in `SHAPES`."""
    places = defaultdict[str, list[int]](list, {start: [] for start in _CODE_STARTS})
    for place, shape in enumerate(SHAPES):
        for needle in shape.needles:
            places[needle].append(place)
    return places


@cache
def _needle_patterns() -> tuple[dict[str, bytes], Any]:
    """The pattern of each needle, and RE2's options. RE2 looks for all of them in one pass over a text."""
    import re2

    options = re2.Options()
    options.encoding, options.log_errors = options.Encoding.LATIN1, False
    return {one: (IN_CONTEXT.get(one) or re.escape(one)).encode() for one in sorted(_needles())}, options


@cache
def _any_needle() -> Any:
    import re2

    patterns, options = _needle_patterns()
    return re2.compile(b"|".join(patterns.values()), options)


@cache
def _each_needle() -> tuple[list[str], Any]:
    import re2

    patterns, options = _needle_patterns()
    finder = re2.Set.SearchSet(options)
    for pattern in patterns.values():
        finder.Add(pattern)
    finder.Compile()
    return list(patterns), finder


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _apply(shape: Shape, text: str, families: list[str], keeps_stock: bool = True) -> str:
    parts: list[str] = []
    search, done, position = _compiled(shape.pattern).search, 0, 0
    while match := search(text, position):
        start, end = match.span(match.lastgroup or 0)
        position = match.end()
        if shape.judge:
            # What is no secret may hold the next name.
            position = end = start + len(shape.judge(match))
        is_harmless = (
            not is_random(match["random"])
            if match.lastgroup == "random"
            else keeps_stock and shape.family.endswith("-password") and is_stock_for_localhost(match)
        )
        if start < end and not is_harmless:
            families.append(shape.family)
            # Line numbers after a multi-line key must stay true.
            parts += (text[done:start], f"[redacted:{shape.family}]", "\n" * text.count("\n", start, end))
            done = end
    return "".join(parts) + text[done:]


def without_url_credentials(message: str) -> str:
    """`message` with each URL in it as `without_credentials` gives it."""
    return re.sub(r"\bhttps?://\S+", lambda url: without_credentials(url[0]), redact(message))


def without_credentials(url: str) -> str:
    """`url` as it may be stored. An HTTP user name goes too, since forges take a token in its place."""
    # People also paste a password with its slashes unescaped. Only a port is all digits.
    url = re.sub(r"(?i)^(https?://)(?:[^/]*|[^/:@\[]*:(?!\d*/)[^@]*)@", r"\1", url)
    return re.sub(r"^([\w+]+://[^/:@]*):[^/]*@", r"\1@", url)
