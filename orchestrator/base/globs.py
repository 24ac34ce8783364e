"""Path patterns, with one meaning everywhere: rule scopes, index filters and ingested documents."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import islice

from orchestrator.base.errors import BadInput
from orchestrator.base.patterns import regex

#: The most patterns allowed, after `{a,b}` is expanded.
_MOST = 500
_SPECIAL = regex(
    r"""
      \\.
    | (?P<brackets> \[\[[^][/]+\]\] | \[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^]/])*+\] )
    | (?P<plain> [()|[] )
    """,
    re.VERBOSE,
)
_WRAPPING = " \t\xa0\"'`“”‘’„«»"
#: What parts the globs of a list that was typed as one. Braces, brackets and escapes hide it.
_SEPARATOR = regex(r"\{(?:[^{}]|\{[^{}]*\})*\}|\[[^]/]*\]|\\[,; ]|([,;]|(?<=\*) +)")
_OUTSIDE = regex(r"^(?:[A-Za-z]:/|~/|\^|\w+:/)|(?:^|/)\.\.(?:/|$)")


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """A test for repository-relative paths.

    As in `.gitignore`, a pattern with no inner slash matches at any depth, a directory matches everything
    below it, and `!` excludes. `{a,b}` gives alternatives. Web frameworks name folders `[id]`, `[[...slug]]`
    and `(group)`, so brackets also match literally, and parentheses are always literal.

    A pattern also matches what it was probably meant to: see `_readings`.
    """
    return _compiled(tuple(patterns))


# Each package asks for every rule's, and wcmatch's own cache is too small for a large project.
@lru_cache(maxsize=2048)
def _compiled(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    readings = list(dict.fromkeys(one for pattern in patterns for one in _readings(pattern)))
    if not readings:
        return lambda path: False
    import bracex
    from wcmatch import glob

    anchored = []
    for pattern in readings:
        sign = "!" if pattern.startswith("!") else ""
        body = re.sub(r"^\.?$", "**", pattern.removeprefix("!").rstrip("/"))
        anchored.append(sign + (body.removeprefix("./").lstrip("/") if "/" in body else f"**/{body}"))
    alternatives = (one for body in anchored for one in bracex.iexpand(body, keep_escapes=True, limit=_MOST))
    try:
        expanded = list(islice(alternatives, _MOST + 1))
    except bracex.ExpansionLimitException:
        expanded = None
    if expanded is None or len(expanded) > _MOST:
        raise BadInput(f"The globs {', '.join(patterns)} expand to too many patterns. Use fewer.")
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.NEGATE | glob.NEGATEALL | glob.FORCEUNIX | glob.EXTGLOB
    extended = (_SPECIAL.sub(_as_extended, one) for one in expanded)
    return glob.compile(
        [one + below for one in extended for below in ("", "/**")], flags=flags, limit=0
    ).match


def problem(patterns: Sequence[str]) -> str:
    """Why `patterns` cannot work as meant in any repository. Empty if they can."""
    try:
        matches = matcher(patterns)
    except BadInput as error:
        return str(error)
    wanted = []
    for pattern in patterns:
        if not (meant := _meant(pattern)):
            return "A glob is empty. Remove it."
        for one in meant:
            if _OUTSIDE.search(one.removeprefix("!")) or one.count("{") != one.count("}"):
                return f"The glob '{pattern}' can match no file. Write it from the top, as in src/**/*.py."
        wanted += [one for one in meant if not one.startswith("!")]
    # A pattern's own text stands for the files that it matches.
    depths = (one.replace("**/", folders) for one in wanted for folders in ("", "*/"))
    samples = [re.sub(r"[*?]+", "\N{SECTION SIGN}", one).removeprefix("./").strip("/") for one in depths]
    if samples and all(map(matcher(wanted), samples)) and not any(map(matches, samples)):
        return f"The globs {', '.join(patterns)} exclude all that they match. Narrow the one with `!`."
    return ""


def portable(patterns: Sequence[str]) -> list[str]:
    """Globs from the top, with only `*`, `**` and `?`, which every host reads alike.

    They match at least what `patterns` match: an exclusion is dropped, and brackets become `*`.
    """
    import bracex

    found = []
    for pattern in (one for given in patterns for one in _meant(given) if not one.startswith("!")):
        for one in islice(bracex.iexpand(pattern, keep_escapes=True, limit=_MOST), _MOST):
            body = re.sub(r"^\.?$", "**", one.rstrip("/"))
            body = body.removeprefix("./").lstrip("/") if "/" in pattern.rstrip("/") else f"**/{body}"
            body = re.sub(r"\\.|[^\w*?./@+-]|-(?=--)", "?", re.sub(r"\*?(?:\\?\[+[^]/]*\]+\*?)+", "*", body))
            name = body.rpartition("/")[2]
            if name in ("*", "**"):
                found.append(body.removesuffix(name).removesuffix("**/") + "**")
            elif one.endswith("/"):
                found.append(f"{body}/**")
            else:
                found += [body] if "." in name[1:] and not name.endswith(".d") else [body, f"{body}/**"]
    return list(dict.fromkeys(found)) or ["**"]


def _readings(pattern: str) -> list[str]:
    """A pattern as it is written and as it may be meant, since a name can hold a comma or need an escape."""
    meant = _meant(pattern)
    # In a list that excludes, the whole would be one more pattern that includes, or the other way round.
    is_mixed = len({one.startswith("!") for one in (*meant, _unwrapped(pattern))}) > 1
    return meant if is_mixed or not meant else [_unwrapped(pattern), *meant]


def _meant(pattern: str) -> list[str]:
    """The globs that someone typed as one, without quotes and stray spaces, and with Windows' `\\` as `/`."""
    parts = _SEPARATOR.sub(lambda found: "\0" if found[1] else found[0], pattern).split("\0")
    meant = []
    for part in filter(None, map(_unwrapped, parts)):
        escapes = "/" in part or "\\]" in part
        part = re.sub(r"\\+(?=[\w*.]|$)" if escapes else r"\\+(?![ ,;])", "/", part)
        part = re.sub(r"\{[^{}]*\}", lambda braces: re.sub(r" *([{,}]) *", r"\1", braces[0]), part)
        meant.append(re.sub(r"/(?:\.?/)+", "/", part))
    return meant


def _unwrapped(pattern: str) -> str:
    plain = pattern.strip(_WRAPPING)
    return f"!{plain[1:].strip(_WRAPPING)}" if plain.startswith("!") else plain


def _as_extended(found: re.Match[str]) -> str:
    """In wcmatch's extended syntax, where `@(a|b)` is a choice."""
    literal = re.sub(r"\W", r"\\\g<0>", found[0])
    if found["brackets"]:
        return f"@({literal}|{found[0]})"
    return literal if found["plain"] else found[0]
