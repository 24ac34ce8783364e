"""Mask the Python statements that define and import nothing, since they take most of the parsing time."""

import re

_STRING = (
    rb"""["]{3}(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{3}|"(?!"")(?:[^"\\\n]++|\\[\s\S])*+["]"""
    rb"""|'{3}(?:[^'\\]++|\\[\s\S]|'(?!''))*+'{3}|'(?!'')(?:[^'\\\n]++|\\[\s\S])*+'"""
)
_PARTS = {
    b"string": _STRING,
    b"line": rb"""[^"'\#\\\n]*+(?:(?:%s|\#.*+|\\\n)[^"'\#\\\n]*+)*+""" % _STRING,
    b"parameters": rb"""\((?:[^()"'\#]++|%s|\#.*+|\([^()"'\#]*+\))*+\)""" % _STRING,
    b"gap": rb"(?:[ \t]*+(?:\#.*+)?\n)++",
    b"keyword": rb"(?:def|class|async[ ]def)[ ]",
}
#: Matches from any point outside a string to the next `def` or `class`, and then the first statements of its
#: body. Brackets need no tracking: the match must be followed by a definition, a decorator or the end of the
#: file, and none of those can be inside brackets.
_NEXT = re.compile(
    rb"""(?x)
    (?: %(line)s \n (?! [ \t]*+ %(keyword)s ) )*+ %(line)s \n [ \t]*+ (?P<keyword> %(keyword)s )
    (?: \w++ (?:%(parameters)s)?+ [^:\n"'\#]*+ : %(gap)s
        (?: [ \t]++ [rRuU]? (?:%(string)s) %(gap)s )?+
        (?P<indent> [ \t]++ ) (?! \w{0,2} ["'] | %(keyword)s | @ | type[ ] )
        (?P<body> %(line)s (?: \n++ (?P=indent) [ \t]*+ (?! %(keyword)s | @ | type[ ] ) %(line)s )*+ )
        (?= \s*+ \Z | \n++ (?! (?P=indent) [ \t] ) [ \t]*+ (?: %(keyword)s | @\w ) )
    )?"""
    % _PARTS
)
_CONSTANT = re.compile(rb"(?m)^[ \t]*+[A-Z][A-Z0-9_]*+ *+[=:]")


def without_plain_bodies(source: bytes) -> bytes:
    """Replace each run of such statements with a number literal of the same length, to keep the offsets."""
    text = bytearray(source)
    position = 0
    while found := _NEXT.match(source, position):
        position = found.end()
        body = (found["body"] or b"").rstrip()
        is_wanted = b"import " in body or (found["keyword"] == b"class " and _CONSTANT.search(body))
        # A last comment may document what follows.
        if body and not is_wanted and b"#" not in body.rpartition(b"\n")[2]:
            start = found.start("body")
            text[start : start + len(body)] = b"1" * len(body)
    return bytes(text)
