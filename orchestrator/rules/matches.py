"""Where a check's patterns match in a file, and which of those matches a change made.

ast-grep cannot be interrupted, and odd input can crash it. So the work is done in a worker process, which the
system ends when its time is up.
"""

import os
import re
import signal
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

from orchestrator.base import limits, worker_pool
from orchestrator.base.errors import BadInput
from orchestrator.base.patterns import regex

_SCRIPT = ("class C {\n@\n}", "let v: @;", "function f(@) {}", "v = {@};", "try {} @")
_CLASS = ("class C { void f() {\n@;\n} }", "class C {\n@\n}", "class C { void f() { try {} @ } }")
#: ast-grep's languages, each with places in which a pattern may stand. Alone, Go's `fmt.Println($A)` is
#: read as a conversion and C's `gets($A)` as a declaration, and neither would ever match a call.
LANGUAGES: dict[str, tuple[str, ...]] = {
    "typescript": _SCRIPT,
    "tsx": (*_SCRIPT, "<a @ />"),
    "javascript": (*_SCRIPT, "<a @ />"),
    "python": ("v: @", "try:\n  pass\n@", "@\ndef f(): pass", "f(@)"),
    "go": ("func f() {\n@\n}", "var v @", "var v = @"),
    "rust": ("fn f() {\n@;\n}", "type T = @;"),
    "java": _CLASS,
    "csharp": _CLASS,
    "c": ("void f() {\n@;\n}",),
    "cpp": ("void f() {\n@;\n}",),
    "dart": ("void f() {\n@;\n}",),
    "php": ("<?php @;", "<?php @"),
    "solidity": ("contract C { function f() {\n@;\n} }",),
    "css": ("a { @ }", "a { @; }"),
    "json": ("{@}",),
    **dict.fromkeys(("ruby", "kotlin", "swift", "scala", "elixir", "lua", "bash", "haskell", "hcl"), ()),
    **dict.fromkeys(("nix", "zig", "html", "yaml", "markdown"), ()),
}
_VARIABLE = regex(r"\$\$\$(?:[A-Z_][A-Z0-9_]*)?|\$\$?[A-Z_][A-Z0-9_]*")
#: A `$$$` with the comma that sets it apart in a list.
_REST = regex(r",\s*\$\$\$\w*(?=\s*[,)\]}])|(?<=[(\[{])\s*\$\$\$\w*\s*,")
_EITHER_QUOTE = ("typescript", "tsx", "javascript", "python", "ruby", "php", "lua", "dart", "css")
_MOST_SPELLINGS = 16
_RUST_MACRO = regex(r"(?<=\w)!(?=[(\[])")
_BANG = "\N{LATIN LETTER RETROFLEX CLICK}"
_PROGRAM = "from orchestrator.rules.matches import serve; serve()"


class Job(NamedTuple):
    #: The patterns of each check, and its `not_inside`.
    checks: Sequence[tuple[tuple[str, ...], tuple[str, ...]]]
    #: Empty for regular expressions.
    language: str
    old: str
    new: str


class Made(NamedTuple):
    """What a change made of one check's matches. Lines count from 0."""

    #: Each match's first and last line, and the line to report.
    matches: Sequence[tuple[int, int, int]] = ()
    #: Why there may be more.
    gap: str = ""
    #: The matcher did not get through the file.
    is_unread: bool = False


class _Match(NamedTuple):
    first: int
    last: int
    column: int
    text: str


def run(jobs: Iterable[Job], workers: int = 1, *, start_early: bool = False) -> Iterator[list[Made]]:
    """For each job, the outcome of each of its checks. Workers can start while the jobs are being found."""
    pool: worker_pool.Pool[Job, list[Made]] = worker_pool.Pool(_PROGRAM)

    def ask(job: Job) -> list[Made]:
        try:
            return pool.ask(job)
        except worker_pool.WorkerDied as death:
            is_late = death.code == -signal.SIGPROF
            gap = f"matching took over {limits.CHECK_SECONDS} seconds" if is_late else "the matcher crashed"
            return [Made(gap=gap, is_unread=True)] * len(job.checks)

    count = min(worker_pool.cores(), workers)
    idle = [Job((), "", "", "")] * (count if start_early else 0)
    return islice(pool.map(ask, chain(idle, jobs), count), len(idle), None)


def serve() -> None:
    # A panic prints a backtrace, which may quote the source.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    worker_pool.limit_memory()
    # The import, while the caller is still listing the change.
    _parse("", "json")
    worker_pool.serve(_work)


@lru_cache(maxsize=4096)
def expression(pattern: str) -> Any:
    """RE2 takes linear time. A match stays within a line, unless the pattern asks for a line end."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    options.never_nl = not re.search(r"\n|\\n|\(\?[a-zA-Z]*s", re.sub(r"\\\\|\[\^[^]]*\]", "", pattern))
    try:
        return re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").replace("(?m)", "")
        hint = "It has no look-around or back-reference" if re.search(r"\(\?<?[=!]|\\\d", pattern) else ""
        raise BadInput(
            f"RE2 cannot read it ({reason}). {hint or 'Put a backslash before a literal ( [ * + or ?'}."
        ) from None


@lru_cache(maxsize=4096)
def words_of(pattern: str) -> tuple[str, ...]:
    """What any code that matches must hold, in small letters."""
    return tuple(re.findall(r"\w+|[^\w\s;,'\"]", _VARIABLE.sub(" ", pattern).lower()))


def _work(job: Job) -> list[Made]:
    signal.setitimer(signal.ITIMER_PROF, limits.CHECK_SECONDS)
    old, new = _Version(job.old, job.language), _Version(job.new, job.language)
    edit = _Edit(old.lines, new.lines)
    return [_made(*check, old, new, edit) for check in job.checks]


def _made(
    patterns: tuple[str, ...], outer: tuple[str, ...], old: "_Version", new: "_Version", edit: "_Edit"
) -> Made:
    language, gap = new.language, ""
    if language:
        if not all(_parses(pattern, language) for pattern in (*patterns, *outer)):
            gap = f"the pattern does not parse as {language}"
        elif any(edit.added(*lines) for lines in new.unparsed(patterns)):
            gap = f"some of the new lines do not parse as {language}"
    matches = new.matches(patterns, outer)
    if matches and old.text:
        matches = _without_old(matches, old.matches(patterns, outer), edit, is_code=bool(language))
        touched = [match for match in matches if edit.added(match.first, match.last)]
        # Mending a syntax error uncovers matches that were there before.
        if language and touched != matches and old.errors:
            matches = touched
    spans = {(m.first, m.last, (edit.added(m.first, m.last) or [m.first])[0]) for m in matches}
    return Made(sorted(spans), gap)


class _Version:
    """A file's text before or after a change."""

    def __init__(self, text: str, language: str) -> None:
        self.text, self.language, self.lines = text, language, text.split("\n")
        self._has_word = cache(text.lower().__contains__)

    @cached_property
    def _root(self) -> Any:
        return _parse(self.text, self.language)

    def _may_hold(self, pattern: str) -> bool:
        return all(map(self._has_word, words_of(pattern)))

    @cached_property
    def errors(self) -> list[tuple[int, int]]:
        spans = (node.range() for node in self._root.find_all(kind="ERROR"))
        return [(span.start.line, span.end.line) for span in spans]

    def unparsed(self, patterns: Sequence[str]) -> Iterator[tuple[int, int]]:
        """The syntax errors that may hide a match."""
        for pattern in filter(self._may_hold, patterns):
            for first, last in self.errors:
                if max(words_of(pattern), key=len) in "".join(self.lines[first : last + 1]).lower():
                    yield first, last

    def matches(self, patterns: Sequence[str], outer: Sequence[str]) -> list[_Match]:
        found = (self._code(one, outer) if self.language else self._text(one) for one in patterns)
        return sorted({match for some in found for match in some})

    def _code(self, pattern: str, outer: Sequence[str]) -> Iterator[_Match]:
        yield from self._in_tree(pattern, outer)
        if self._with_macros_as_calls and self._may_hold(pattern):
            inner, *around = (_RUST_MACRO.sub(_BANG, one) for one in (pattern, *outer))
            for match in self._with_macros_as_calls._in_tree(inner, around):
                yield match._replace(text=match.text.replace(_BANG, "!"))

    @cached_property
    def _with_macros_as_calls(self) -> "_Version | None":
        """Rust's grammar leaves a macro's arguments unparsed. With a letter for its `!`, it is a call."""
        opened = _RUST_MACRO.sub(_BANG, self.text) if self.language == "rust" else self.text
        return None if opened == self.text else _Version(opened, self.language)

    def _in_tree(self, pattern: str, outer: Sequence[str]) -> Iterator[_Match]:
        if self._may_hold(pattern) and (readings := _readings(pattern, self.language)):
            around = [reading for one in outer for reading in _readings(one, self.language)]
            allowed = {node.range() for node in self._root.find_all(any=around)} if around else ()
            for node in self._root.find_all(any=readings):
                if not (allowed and any(one.range() in allowed for one in (node, *node.ancestors()))):
                    start, text = node.range().start, node.text().rstrip()
                    yield _Match(start.line, start.line + text.count("\n"), start.column, text)

    def _text(self, pattern: str) -> Iterator[_Match]:
        data, line, done = self.text.removesuffix("\n").encode(), 0, 0
        for found in expression(pattern).finditer(data) if self.text else ():
            line, done = line + data.count(b"\n", done, found.start()), found.start()
            yield _Match(line, line + found[0].removesuffix(b"\n").count(b"\n"), 0, "")


def _parse(text: str, language: str) -> Any:
    from ast_grep_py import SgRoot

    return SgRoot(text, language).root()


@lru_cache(maxsize=4096)
def _parses(pattern: str, language: str) -> bool:
    """Most patterns parse as they stand, which is much quicker to tell than all their readings."""
    return bool(_rules(pattern.strip(), language, ()) or _readings(pattern, language))


@lru_cache(maxsize=4096)
def _readings(pattern: str, language: str) -> list[Any]:
    """The ast-grep rules for a pattern. Alone it would tell ' from ", and need the comma beside a `$$$`."""
    spellings = [pattern.strip()]
    if language in _EITHER_QUOTE and ("'" in pattern) != ('"' in pattern):
        spellings.append(spellings[0].translate(str.maketrans("'\"", "\"'")))
    for one in spellings:
        shorter = (one[: found.start()] + one[found.end() :] for found in _REST.finditer(one))
        spellings += [new for new in shorter if new not in spellings][: _MOST_SPELLINGS - len(spellings)]
    return [rule for one in spellings for rule in _rules(one, language, LANGUAGES[language])]


def _rules(pattern: str, language: str, places: Sequence[str]) -> list[Any]:
    """One for each way in which `pattern` is one piece of code in the language, alone or in `places`."""
    rules: dict[str, Any] = {}
    # The grammar knows no variables. A `$$$` is tried as a name and as nothing, since it stands for a list.
    for many in ("many", "") if "$$$" in pattern else ("",):
        plain = _VARIABLE.sub(lambda found: many if found[0].startswith("$$$") else "one", pattern)  # noqa: B023
        for place in ("@", *places):
            before, _, after = place.partition("@")
            root = _parse(before + plain + after, language)
            if root.find(kind="ERROR"):
                continue
            if place == "@":
                rules[""] = {"pattern": pattern}
            elif kind := _kind_at(root, len(before), len(before + plain)):
                rules[kind] = {"pattern": {"context": before + pattern + after, "selector": kind}}
    return [rule for rule in rules.values() if _compiles(rule, language)]


def _kind_at(root: Any, start: int, end: int) -> str:
    """The kind of the innermost node with just this span, if a selector of that kind would find it."""
    node, exact = root, None
    while node:
        if (node.range().start.index, node.range().end.index) == (start, end):
            exact = node
        around = (n for n in node.children() if n.range().start.index <= start < end <= n.range().end.index)
        node = next((one for one in around if one.is_named()), None)
    return str(exact.kind()) if exact and root.find(kind=exact.kind()).range() == exact.range() else ""


def _compiles(rule: Any, language: str) -> bool:
    with suppress(RuntimeError):
        _parse("", language).find(**rule)
        return True
    return False


class _Edit:
    """How the lines of two versions correspond."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        self.old, self.new = old, new

    @cached_property
    def kept(self) -> dict[int, int]:
        """The old number of each line that stayed, by its new number."""
        from difflib import SequenceMatcher

        old, new = self.old, self.new
        head = len(os.path.commonprefix([old, new]))  # noqa: RUF071
        tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
        middle = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
        blocks = [(head + was, head + now, size) for was, now, size in middle.get_matching_blocks()]
        blocks = [(0, 0, head), *blocks, (len(old) - tail, len(new) - tail, tail)]
        return {now + step: was + step for was, now, size in blocks for step in range(size)}

    @cached_property
    def _stayed(self) -> tuple[list[int], list[int]]:
        return list(self.kept.values()), list(self.kept)

    def added(self, first: int, last: int) -> list[int]:
        return [line for line in range(first, last + 1) if line not in self.kept]

    def hunk(self, line: int, *, is_new: bool) -> int:
        """Equal for the old and the new lines that stand between the same two kept lines."""
        return bisect_left(self._stayed[is_new], line)


def _without_old(new: list[_Match], old: list[_Match], edit: _Edit, *, is_code: bool) -> list[_Match]:
    """Each old match accounts for one new match at most, so a copy of old code is new."""

    def lines(match: _Match, is_new: bool) -> Hashable:
        return _squeezed("".join((edit.new if is_new else edit.old)[match.first : match.last + 1]))

    def start(match: _Match, is_new: bool) -> Hashable:
        return edit.kept.get(match.first) if is_new else match.first, match.column

    def same(match: _Match, is_new: bool) -> Hashable:
        return start(match, is_new), match.text

    def end(match: _Match, is_new: bool) -> Hashable:
        return edit.kept.get(match.last) if is_new else match.last, match.text.rpartition("\n")[2]

    def rewrapped(match: _Match, is_new: bool) -> Hashable:
        return edit.hunk(match.first, is_new=is_new), _squeezed(match.text)

    # Most edits leave every match alone, and then need no diff.
    if not Counter(lines(match, True) for match in new) - Counter(lines(match, False) for match in old):
        return []
    keys: list[Callable[[_Match, bool], Hashable]] = [same, start, end, lines]
    for key in [*keys, rewrapped] if is_code else keys:
        waiting = defaultdict(list)
        for match in old:
            waiting[key(match, False)].append(match)
        new = [match for match in new if not ((alike := waiting.get(key(match, True))) and alike.pop())]
        old = [match for alike in waiting.values() for match in alike]
    return new


def _squeezed(text: str) -> str:
    return "".join(text.split())
