"""Turn the matches of a language's query into definitions and imports.

A query says what it found by the names of its captures:

| Capture | Meaning |
|---|---|
| `@definition.KIND` | A definition. Where two patterns find the same name, the earlier pattern wins. |
| `@name` | Its name. Several are joined by dots. |
| `@selector` | The node whose labels, each with its colon, name an Objective-C method. |
| `@declarator` | In place of `@name`: a C declarator, with the name somewhere inside. |
| `@function` | A value that must be a function, perhaps inside wrapper calls. Its body is the `@body`. |
| `@owner` | What it belongs to without being written inside it, such as a Go receiver. |
| `@body` | Where its signature ends. Default: the field `body`, else the end of its first line. |
| `@import`, `@member` | An imported module, and a name taken from it. |
| `@comment` | Documents the definition below it. |
| `@docstring` | Documents the definition around it, or the file. |
| `@embedded` | Braces whose inside the grammar leaves unparsed, such as a Rust macro's. It is parsed again. |
| `@attribute` | A decorator or annotation: part of a definition, but not of its signature. |
"""

from itertools import pairwise

from orchestrator.base.patterns import regex
from orchestrator.index import grammar, rewrites
from orchestrator.index.comments import text_of
from orchestrator.index.grammar import Captures, Node
from orchestrator.index.languages import Language
from orchestrator.index.syntax import Definition, Syntax
from orchestrator.text.display import one_line

_DEEPEST_WRAPPER = 4
_FUNCTIONS = frozenset(("arrow_function", "function_expression", "generator_function", "function_definition"))
_CASTS = frozenset(("parenthesized_expression", "as_expression", "satisfies_expression"))
#: These take a function and return data, a promise or a handle.
_GIVES_DATA = regex(
    rb"(?<![\w$])(?:(?:tbl_)?(?:map|filter)|x?pcall|gsub|mapValues|flatMap|find\w*|some|every|reduce\w*"
    rb"|(?:to)?[sS]ort\w*|groupBy|from|replace|replaceAll|then|catch|finally|on|listen|subscribe"
    rb"|set(?:Timeout|Interval|Immediate)|requestAnimationFrame|refine|superRefine|transform"
    rb"|useMemo|useState|useSelector|use\w*Store|computed\w*|watch\w*|[$]?derived(?:\.by)?)$"
)


_WIDTH = 200
_GENERICS = regex(r" ?<.*(?:…$|>)|\[.*\]")
_SEPARATORS = regex(r"::|\\|(?<=\w):(?=\w)|\.prototype\.")
_REWRITES = dict.fromkeys(("c", "cpp", "objc"), rewrites.of_c) | {
    "csharp": rewrites.of_csharp,
    "kotlin": rewrites.of_kotlin,
    "python": rewrites.of_python,
}


def read(language: Language, source: bytes) -> Syntax:
    rewrite = _REWRITES.get(language.name)
    (first, *others), directives, attributes = rewrite(source) if rewrite else ([source], [], [])
    syntax = _read_variant(language, first)
    syntax.directives = directives
    syntax.attributes += attributes
    for variant in others:
        _merge_branch(syntax, _read_variant(language, variant))
    return syntax


def _merge_branch(syntax: Syntax, other: Syntax) -> None:
    """Merge in `other`, which was parsed from another branch of an `#if`."""
    known = {found.named_at for found in syntax.definitions}
    by_end = {found.end: found for found in syntax.definitions}
    for found in other.definitions:
        rival = by_end.get(found.end)
        if found.named_at in known or (rival and rival.name == found.name):
            continue
        if rival and rival.named_at < found.start:
            # Each `#if` branch has its own signature, and they share one body. The last signature gets the
            # body.
            rival.end = rival.body = min(rival.body or found.start, found.start)
            by_end[found.end] = found
        syntax.definitions.append(found)
    syntax.imports += other.imports
    syntax.comments += other.comments
    syntax.attributes += other.attributes


def _read_variant(language: Language, source: bytes) -> Syntax:
    syntax = Syntax()
    spans = {"comment": syntax.comments, "attribute": syntax.attributes, "docstring": syntax.docstrings}
    by_name: dict[int, tuple[int, Definition]] = {}
    for pattern, matched in grammar.matches(language, source):
        captures = _resolved(source, matched) if "function" in matched or "declarator" in matched else matched
        for capture, nodes in captures.items():
            if capture == "name":
                continue
            if capture in spans:
                spans[capture].append((nodes[0].start_byte, nodes[-1].end_byte))
            elif capture == "import":
                syntax.imports.append(_import(source, captures, language.separator))
            elif (kind := capture.removeprefix("definition.")) != capture:
                named_at = (captures.get("selector") or captures["name"])[0].start_byte
                if named_at not in by_name or pattern < by_name[named_at][0]:
                    by_name[named_at] = pattern, _definition(source, kind, nodes[0], captures)
    syntax.definitions = [found for _, found in by_name.values()]
    return syntax


def _resolved(source: bytes, captures: Captures) -> Captures:
    """Add the body or name that is nested too deeply for a query to capture. Empty if there is none."""
    if "function" in captures:
        function = _function_in(source, captures["function"][0])
        if not function:
            return {}
        return captures | {"body": [function.child_by_field_name("body") or function.children[-1]]}
    node: Node | None = captures["declarator"][0]
    value = node and node.child_by_field_name("value")
    while node and node.type.endswith("_declarator"):
        node = node.child_by_field_name("declarator") or next(reversed(node.named_children), None)
    if not node or node.has_error:
        return {}
    return captures | {"name": [node]} | ({"body": [value]} if value else {})


def _function_in(source: bytes, value: Node, depth: int = 0) -> Node | None:
    if value.type in _FUNCTIONS:
        return value
    inner: list[Node] = []
    if value.type in _CASTS:
        inner = value.named_children[:1]
    elif value.type in ("call_expression", "function_call"):
        callee, arguments = value.child(0), value.child_by_field_name("arguments")
        if callee and arguments and not _GIVES_DATA.search(source, callee.end_byte - 30, callee.end_byte):
            inner = arguments.named_children[::-1]
    found = (_function_in(source, node, depth + 1) for node in inner) if depth < _DEEPEST_WRAPPER else ()
    return next(filter(None, found), None)


def _definition(source: bytes, kind: str, node: Node, captures: Captures) -> Definition:
    body = captures["body"][0] if "body" in captures else node.child_by_field_name("body")
    last = captures["name"][-1]
    named_at = last.end_byte
    name = text_of(source, last.start_byte, named_at)
    # Nearly every name is one plain word.
    if not name.isidentifier() or len(captures["name"]) > 1 or "owner" in captures or "selector" in captures:
        name = _name(source, kind, captures)
    return Definition(kind, name, node.start_byte, node.end_byte, named_at, body.start_byte if body else None)


def _name(source: bytes, kind: str, captures: Captures) -> str:
    """`Matrix.at` for `Matrix<T>::at`."""
    name = ".".join([_word(source, node) for node in captures.get("owner", []) + captures["name"]])
    if "selector" in captures:
        parts = pairwise(captures["selector"][0].named_children)
        labels = (a for a, b in parts if (a.type, b.type) == ("identifier", "method_parameter"))
        return "".join(f"{_word(source, label)}:" for label in labels) or name
    if name.isidentifier() or kind == "test":
        return name
    name = name.removeprefix(":").removeprefix(":")
    return _SEPARATORS.sub(".", name if "operator" in name else _GENERICS.sub("", name) or name)


def _word(source: bytes, node: Node) -> str:
    text = text_of(source, *node.byte_range)
    return text if text.isidentifier() else one_line(text, _WIDTH).strip("\"'`")


def _import(source: bytes, captures: Captures, separator: str) -> str:
    name = _word(source, captures["import"][0]).removeprefix("import ").strip("<>")
    if "member" in captures:
        name += ("" if name.endswith(".") else separator) + _word(source, captures["member"][0])
    return name
