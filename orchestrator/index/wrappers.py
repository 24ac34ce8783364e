"""In JavaScript, TypeScript and Lua, the function inside a value like `memo(forwardRef(() => ...))`."""

import re

from orchestrator.index.grammar import Node

_DEEPEST = 4
_FUNCTIONS = frozenset(("arrow_function", "function_expression", "generator_function", "function_definition"))
_CASTS = frozenset(("parenthesized_expression", "as_expression", "satisfies_expression"))
#: These take a function and return data, a promise or a handle.
_GIVES_DATA = re.compile(
    rb"(?<![\w$])(?:(?:tbl_)?(?:map|filter)|x?pcall|gsub|mapValues|flatMap|find\w*|some|every|reduce\w*"
    rb"|(?:to)?[sS]ort\w*|groupBy|from|replace|replaceAll|then|catch|finally|on|listen|subscribe"
    rb"|set(?:Timeout|Interval|Immediate)|requestAnimationFrame|refine|superRefine|transform"
    rb"|useMemo|useState|useSelector|use\w*Store|computed\w*|watch\w*|[$]?derived(?:\.by)?)$"
)


def function_in(source: bytes, value: Node, depth: int = 0) -> Node | None:
    if value.type in _FUNCTIONS:
        return value
    inner: list[Node] = []
    if value.type in _CASTS:
        inner = value.named_children[:1]
    elif value.type in ("call_expression", "function_call"):
        callee, arguments = value.child(0), value.child_by_field_name("arguments")
        if callee and arguments and not _GIVES_DATA.search(source, callee.end_byte - 30, callee.end_byte):
            inner = arguments.named_children[::-1]
    found = (function_in(source, node, depth + 1) for node in inner) if depth < _DEEPEST else ()
    return next(filter(None, found), None)
