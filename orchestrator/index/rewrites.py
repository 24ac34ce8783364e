"""Rewrite source so that its grammar can parse it, or parse it faster. Every byte keeps its offset.

`#if` lines, macros and the like are blanked, and so are the plain statements of Python's bodies.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from orchestrator.base.patterns import regex
from orchestrator.index.syntax import MaskedCode, Span, blanked, comments_and_strings

_PYTHON_STRING = (
    rb"""["]{3}(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{3}|"(?!"")(?:[^"\\\n]++|\\[\s\S])*+["]"""
    rb"""|'{3}(?:[^'\\]++|\\[\s\S]|'(?!''))*+'{3}|'(?!'')(?:[^'\\\n]++|\\[\s\S])*+'"""
)
_PYTHON_PARTS = {
    b"string": _PYTHON_STRING,
    b"line": rb"""[^"'\#\\\n]*+(?:(?:%s|\#.*+|\\\n)[^"'\#\\\n]*+)*+""" % _PYTHON_STRING,
    b"parameters": rb"""\((?:[^()"'\#]++|%s|\#.*+|\([^()"'\#]*+\))*+\)""" % _PYTHON_STRING,
    b"gap": rb"(?:[ \t]*+(?:\#.*+)?\n)++",
    b"keyword": rb"(?:def|class|async[ ]def)[ ]",
}
#: Matches from any point outside a string to the next `def` or `class`, and then the first statements of its
#: body. Brackets need no tracking: the match must be followed by a definition, a decorator or the end of the
#: file, and none of those can be inside brackets.
_NEXT_DEFINITION = regex(
    rb"""(?x)
    (?: %(line)s \n (?! [ \t]*+ %(keyword)s ) )*+ %(line)s \n [ \t]*+ (?P<keyword> %(keyword)s )
    (?: \w++ (?:%(parameters)s)?+ [^:\n"'\#]*+ : %(gap)s
        (?: [ \t]++ [rRuU]? (?:%(string)s) %(gap)s )?+
        (?P<indent> [ \t]++ ) (?! \w{0,2} ["'] | %(keyword)s | @ | type[ ] )
        (?P<body> %(line)s (?: \n++ (?P=indent) [ \t]*+ (?! %(keyword)s | @ | type[ ] ) %(line)s )*+ )
        (?= \s*+ \Z | \n++ (?! (?P=indent) [ \t] ) [ \t]*+ (?: %(keyword)s | @\w ) )
    )?"""
    % _PYTHON_PARTS
)
_CONSTANT = regex(rb"(?m)^[ \t]*+[A-Z][A-Z0-9_]*+ *+[=:]")


_MOST_VARIANTS = 6
_DEEPEST_IF = 32

_C_TOKENS = regex(
    rb"""(?P<comment>//.*|/\*(?s:.*?)(?:\*/|\Z))|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.[^'\n]{0,8})'"""
)
_DIRECTIVE = regex(rb"(?m)^[ \t]*+#[ \t]*(\w*)(?:.*\\\n)*+.*")
_ARGUMENTS = rb"\((?:[^(){};]|\((?:[^(){};]|\([^(){};]*+\))*+\))*+\)"
_MACRO = rb"_*[A-Z][A-Z0-9]*+_\w*+(?:[ ]?%s)?" % _ARGUMENTS
_CAPITALS = rb"_*[A-Z][A-Z0-9]*+_[A-Z0-9_]++\b(?:%s)?" % _ARGUMENTS
#: Macros that decorate a declaration. Each pattern's first group is blanked.
_DECORATIONS = (
    # class GEO_API Polygon {
    rb"\b(?:class|struct|union|enum)\s++"
    rb"((?:(?:_*[A-Z]\w*+|\w+_(?:export|api))(?:%s)?\s++(?!final\b|sealed\b)(?=\w)){1,4})"
    rb"\w++(?:::\w+)*+\s*+(?:final\s*)?(?:[{<]|:(?!:))" % _ARGUMENTS,
    # QT_BEGIN_NAMESPACE, and GEO_API double area();
    rb"\b((?=[A-Z_][A-Z0-9_]*+\b)(?:Q_OBJECT|Q_GADGET"
    rb"|\w*?(?:_BEGIN|BEGIN_|_END|END_)\w*+(?=[ ]*\n\s*[\w@#}+-])"
    rb"|\w+(?:API|EXPORT|EXTERN|INLINE|CONSTEXPR|NODISCARD|NORETURN|_STATIC)\w*+(?=\s+[a-zA-Z_])))",
    # PURE_FUNCTION hash_t digest(state_t *state);
    rb"(?m)^[ \t]*+(?:(?:static|inline|extern)[ ]++)*+((?:%s[ ]++){1,4})"
    rb"(?=(?:const[ ]++)?(?!const\b)[\w:]++[ *&\n]{1,20}+[\w:]++[ ]?\()" % _CAPITALS,
    # DEPRECATED_SINCE(3) on a line of its own. Above a function's name, it would be the type.
    rb"(?m)^[ \t]*+(%s)(?=[ ]*+\n\s{0,2000}+(?:[A-Z_]++\b|[\w:]++(?![ ]?\()|[}@]))" % _CAPITALS,
    # void lock() const REQUIRES_LOCK(mutex) {
    rb"\)(?:\s++(?:const|noexcept|override|final))*+((?:\s++%s){1,4})\s*+(?:[{;]|->|:(?!:))" % _MACRO,
    # int count GUARDED_BY(mutex); and @property int count API_AVAILABLE(ios(9));
    rb"(?<=[a-z0-9_])(?<!typedef)((?:\s++(?:(?:PT_|ABSL_)?GUARDED_BY"
    rb"|(?:NS|(?:[A-Z]+_)?API|UI|DEPRECATED)_[A-Z_]++)(?:%s)?){1,4})\s*+[;={]" % _ARGUMENTS,
)
_KOTLIN_ARGUMENTS = rb"""\((?:[^()"@]|"(?:[^"\\\n]|\\.)*+"|\([^()@"]*+\))*+\)"""
_KOTLIN_ANNOTATIONS = (
    rb"(?m)^[ \t]*+((?:[ ]*+@[\w.:]++(?:%s|(?![(<\[])))++(?:[ ]*+//.*)?)" % _KOTLIN_ARGUMENTS
)
_KOTLIN_CONSTRUCTOR = rb"(?m)^[a-z ]{0,80}\bclass \w++(?:<[^\n/]*>)?\s++(?:[a-z]+\s++)?constructor\("
_NAMED_ENUM = regex(rb"\b(typedef\s+(?:NS|CF)_\w*(?:ENUM|OPTIONS)\s*\([\w ]+,)\s*\w+\s*(\))")


class _Conditional(NamedTuple):
    #: From `#if` to `#endif`.
    lines: list[Span]

    @property
    def branches(self) -> list[Span]:
        return [(above[1], below[0]) for above, below in pairwise(self.lines)]


class RewrittenSource(NamedTuple):
    #: Versions of the source that together hold every branch of every `#if`. Usually there is one.
    variants: list[bytes]
    #: The lines from `#if` to `#endif` that were taken out.
    directives: list[Span]
    #: The macros and annotations that were taken out.
    attributes: list[Span]


def of_c(source: bytes) -> RewrittenSource:
    """Also for C++ and Objective-C."""
    code, directives = _code_and_directives(source)
    macros = [found.span(1) for pattern in _DECORATIONS for found in re.finditer(pattern, code)]
    text = bytearray(_with_plain_enums(blanked(source, macros), code))
    for directive in directives:
        # The grammars lose a macro at a comment in its value, and at some line breaks.
        if directive[1] == b"define":
            start, end = directive.start(), directive.start() + len(directive[0].rstrip())
            text[start:end] = directive.string[start:end].replace(b"\\\n", b"  ")
    return _by_branch(bytes(text), code, directives)._replace(attributes=macros)


def of_csharp(source: bytes) -> RewrittenSource:
    return _by_branch(source, *_code_and_directives(source))


def of_kotlin(source: bytes) -> RewrittenSource:
    """The grammar often takes an annotated declaration for an expression, and loses what follows."""
    runs = [run.span(1) for run in re.finditer(_KOTLIN_ANNOTATIONS, source)]
    # It also takes a constructor on the line after its class's name for the start of something new.
    joined = re.sub(_KOTLIN_CONSTRUCTOR, lambda head: head[0].replace(b"\n", b" "), blanked(source, runs))
    return RewrittenSource([joined], [], runs)


def of_python(source: bytes) -> RewrittenSource:
    return RewrittenSource([without_plain_bodies(source)], [], [])


def without_plain_bodies(source: bytes) -> bytes:
    """Replace the statements that start a body and define nothing with a number of the same length."""
    text = bytearray(source)
    position = 0
    while found := _NEXT_DEFINITION.match(source, position):
        position = found.end()
        body = (found["body"] or b"").rstrip()
        is_wanted = b"import " in body or (found["keyword"] == b"class " and _CONSTANT.search(body))
        # A last comment may document what follows.
        if body and not is_wanted and b"#" not in body.rpartition(b"\n")[2]:
            start = found.start("body")
            text[start : start + len(body)] = b"1" * len(body)
    return bytes(text)


def _code_and_directives(source: bytes) -> tuple[bytes, list[re.Match[bytes]]]:
    text = MaskedCode(source, comments_and_strings(_C_TOKENS, source)).text
    directives = list(_DIRECTIVE.finditer(text))
    return blanked(text, (directive.span() for directive in directives)), directives


def _by_branch(source: bytes, code: bytes, directives: list[re.Match[bytes]]) -> RewrittenSource:
    conditionals = list(_conditionals(directives))
    lines = [line for conditional in conditionals for line in conditional.lines]
    plain = blanked(source, lines)
    # Branches that hold whole declarations can be parsed one after the other. Any others need a variant each.
    rivals = [c.branches for c in conditionals if not all(_is_whole(code[slice(*b)]) for b in c.branches)]
    count = min(max(map(len, rivals), default=1), _MOST_VARIANTS)
    variants = [
        blanked(plain, (branch for own in rivals for branch in own if branch != own[min(turn, len(own) - 1)]))
        for turn in range(count)
    ]
    return RewrittenSource(variants, lines, [])


def _conditionals(directives: list[re.Match[bytes]]) -> Iterator[_Conditional]:
    begun: list[_Conditional] = []
    for directive in directives:
        if directive[1].startswith(b"if"):
            begun.append(_Conditional([directive.span()]))
        elif begun and directive[1].startswith((b"el", b"endif")):
            begun[-1].lines.append(directive.span())
            if directive[1] == b"endif" and (ended := begun.pop()) and len(begun) < _DEEPEST_IF:
                yield ended


def _is_whole(code: bytes) -> bool:
    is_balanced = code.count(b"{") == code.count(b"}") and code.count(b"(") == code.count(b")")
    text = code.strip()
    return is_balanced and (not text or (text[-1] in b";}" and text[0] not in b"{;=:,"))


def _with_plain_enums(source: bytes, code: bytes) -> bytes:
    """`enum Mode {` for Apple's `typedef NS_ENUM(NSInteger, Mode) {`."""
    macros = list(_NAMED_ENUM.finditer(code))
    text = bytearray(blanked(source, (macro.span(group) for macro in macros for group in (1, 2))))
    for macro in macros:
        text[macro.start() : macro.start() + 4] = b"enum"
    return bytes(text)
