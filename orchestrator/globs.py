"""Path patterns, with one meaning everywhere: rule scopes, index filters and ingested pages."""

import re
from collections.abc import Callable, Sequence
from itertools import islice

from orchestrator.errors import BadInput

#: The most patterns allowed, after `{a,b}` is expanded.
_MOST = 500
_SPECIAL = re.compile(
    r"""
      \\.
    | (?P<brackets> \[\[[^][/]+\]\] | \[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^]/])*+\] )
    | (?P<plain> [()|[] )
    """,
    re.VERBOSE,
)


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """A test for repository-relative paths.

    As in `.gitignore`, a pattern with no inner slash matches at any depth, a directory matches everything
    below it, and `!` excludes. `{a,b}` gives alternatives. Web frameworks name folders `[id]`, `[[...slug]]`
    and `(group)`, so brackets also match literally, and parentheses are always literal.
    """
    if not patterns:
        return lambda path: False
    import bracex
    from wcmatch import glob

    anchored = []
    for pattern in patterns:
        sign = "!" if pattern.startswith("!") else ""
        body = pattern.removeprefix("!").rstrip("/")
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


def _as_extended(found: re.Match[str]) -> str:
    """In wcmatch's extended syntax, where `@(a|b)` is a choice."""
    literal = re.sub(r"\W", r"\\\g<0>", found[0])
    if found["brackets"]:
        return f"@({literal}|{found[0]})"
    return literal if found["plain"] else found[0]
