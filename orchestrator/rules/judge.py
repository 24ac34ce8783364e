"""What checks say of a change. A hook runs this after each edit, so it imports no heavy library."""

import os
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from itertools import product, takewhile
from pathlib import Path

from orchestrator.base import globs
from orchestrator.base.errors import BadInput
from orchestrator.base.patterns import regex
from orchestrator.index import classify, languages
from orchestrator.index.source import Source, storable
from orchestrator.rules import changes, matches
from orchestrator.rules.changes import Change, Content, File
from orchestrator.rules.check_list import CHANGE, CODE, COMMAND, EDIT, TEXT, Check
from orchestrator.text.display import one_line
from orchestrator.text.redaction import redact

#: What ast-grep reads and the index does not.
_MORE_CODE = {".hs": "haskell", ".nix": "nix", ".sol": "solidity", ".zig": "zig"}
#: A pattern of code is tried on these only where a check's paths name the ending.
DATA_LANGUAGES = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".html": "html", ".md": "markdown"}
_MORE_BINARY = regex(
    r"\.(pdf|docx|xlsx|pptx|psd|bmp|tiff?|mov|tar|tgz|xz|bz2|zst|7z|whl|bin|db|sqlite3?|parquet|onnx)"
)
_COMMENT = r"(?://|#|/\*|\*|--|<!--|;|%|\{/\*|\{#|')"
_COMMENT_LINES = 10
#: This many lines in a row, taken out of one file and put into another, are old code.
_MOVED_LINES = 3
_WORKERS = 4
#: Tracing a match reads the whole change, so a file with more matches has the rest blamed.
_MOST_TRACED = 200


@dataclass(frozen=True)
class Violation:
    #: The rule's path in the knowledge repository.
    rule: str
    #: Empty for a command, whose `line` is 0.
    path: str
    line: int
    #: The rule's own words.
    message: str
    #: The check, as `KIND: PATTERN`.
    check: str
    #: The line, without credentials. Empty if the file may not be quoted.
    text: str = ""
    #: In a replay, the change.
    commit: str | None = None
    #: Why it is excused, if it is.
    reason: str = ""


@dataclass(frozen=True)
class Unchecked:
    """A check that could not run, or not on all of a file."""

    rule: str
    #: Empty if the check is malformed, and so runs nowhere.
    path: str
    message: str
    commit: str | None = None


@dataclass
class Judgement:
    violations: list[Violation] = field(default_factory=list)
    excused: list[Violation] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """A malformed check fails too: it would otherwise let through all that it was written to stop."""
        return not self.violations and all(one.path for one in self.unchecked)

    def extend(self, more: "Judgement", prefix: str = "") -> None:
        """Add what was said of other changes, with `prefix` before their paths."""
        self.violations += [replace(one, path=prefix + one.path) for one in more.violations]
        self.excused += [replace(one, path=prefix + one.path) for one in more.excused]
        gaps = (replace(one, path=one.path and prefix + one.path) for one in more.unchecked)
        self.unchecked = list(dict.fromkeys((*self.unchecked, *gaps)))


class Judge:
    """The checks that hold in one repository. `may_quote` says whether a path's text may be shown.

    Redacting is slow for a hook, so a caller that shows no `text` or `reason` can give `str` as `clean`.
    """

    def __init__(
        self,
        checks: Iterable[Check],
        may_quote: Callable[[str], bool] = classify.may_quote,
        clean: Callable[[str], str] = redact,
    ) -> None:
        self.checks = list(checks)
        self._may_quote, self._clean = may_quote, clean
        #: The checks that hold for a path.
        self.holding = cache(self._holding)

    def command(self, line: str) -> Judgement:
        """A shell command that is about to run."""
        found, data = Judgement(), line.replace("\\\n", "").encode(errors="replace")
        for check in (check for check in self.checks if check.kind == COMMAND):
            if problem := malformed(check):
                found.unchecked.append(Unchecked(check.rule, "", problem))
            elif any(matches.expression(pattern).search(data) for pattern in check.patterns):
                found.violations.append(Violation(check.rule, "", 0, check.message, check.label))
        return found

    def edit(self, path: str) -> Judgement:
        """A path, from the repository's top, that is about to be written or deleted."""
        judge = Judge(check for check in self.checks if check.kind == EDIT)
        return judge.changes([Change([File(path, None, Content())])])

    def file(self, path: str, old: bytes | None, new: bytes | None) -> Judgement:
        """One file before and after. None says that it does not exist."""
        file = File(path, *(None if data is None else changes.content(data) for data in (old, new)))
        return self.changes([Change([file] if file.old != file.new else [])], only=[path])

    def checkout(
        self, top: Path, base: str = "HEAD", *, only: Collection[str] | None = None, message: str = ""
    ) -> Judgement:
        """All that was committed, staged, edited or created since HEAD left `base`.

        With `only`, just those paths are judged, and `require_change` waits for the whole change.
        """

        def change() -> Iterator[Change]:
            source = Source.at(top)
            fork = changes.fork_point(source, base)
            read = partial(changes.in_checkout, top, source, fork, self._reads)
            said = f"{changes.messages_since(source, fork)}\n{message}"
            yield Change(read(), said) if only is None else Change(read(paths=only), said, whole=read)

        held = self.checks if only is None else [check for path in only for check in self.holding(path)]
        if only is not None and not held:
            return Judgement()
        has_patterns = any(check.kind in (CODE, TEXT) for check in held)
        return self.changes(change(), only=only, start_early=has_patterns)

    def staged(self, top: Path, index: Path, base: str = "HEAD", message: str = "") -> Judgement:
        """The commit that `index` would make. Those since `base` can excuse it, or hold what it requires."""
        source = Source.at(top)
        head, fork = source.resolve("HEAD"), changes.fork_point(source, base)
        said = f"{changes.messages_since(source, fork)}\n{message}"
        branch = changes.in_checkout(top, source, fork, lambda _: False, index) if fork != head else []
        earlier = [file.path for file in branch if file.new]
        first, *others = (
            self.changes(
                [Change(changes.in_checkout(top, source, one, self._reads, index), said, None, earlier)]
            )
            for one in (head, *changes.merging(source))
        )
        # A merge adds only what none of its parents has.
        for other in others:
            places = {_place(one) for one in other.violations}
            first.violations = [one for one in first.violations if _place(one) in places]
        return first

    def history(self, source: Source, tip: str, count: int) -> tuple[int, Judgement]:
        """How many of the last `count` changes up to `tip` are here, and what is said of them."""
        total, found = 0, Judgement()
        for some in changes.landed(source, tip, count, self._reads):
            total += len(some)
            found.extend(self.changes(some))
        return total, found

    def changes(
        self, judged: Iterable[Change], *, only: Collection[str] | None = None, start_early: bool = False
    ) -> Judgement:
        trials: list[_Trial] = []
        asked: deque[tuple[_Trial, File, list[Check]]] = deque()

        def jobs() -> Iterator[matches.Job]:
            for change in judged:
                trials.append(trial := _Trial(change, self.holding, self._may_quote, self._clean, only))
                for file, checks, job in trial.jobs():
                    asked.append((trial, file, checks))
                    yield job

        for outcome in matches.run(jobs(), _WORKERS if only is None else 1, start_early=start_early):
            trial, file, checks = asked.popleft()
            for check, made in zip(checks, outcome, strict=True):
                trial.take(file, check, made)
        found = Judgement()
        for trial in trials:
            trial.judge_paths()
            for one in sorted(dict.fromkeys(trial.found), key=lambda one: (one.path, one.line, one.rule)):
                (found.excused if one.reason else found.violations).append(one)
        found.unchecked = list(dict.fromkeys(one for trial in trials for one in trial.unchecked))
        return found

    def _reads(self, path: str) -> bool:
        return bool(self.holding(path))

    def _holding(self, path: str) -> list[Check]:
        """A malformed check is given its `problem`, and holds wherever it might have."""
        found = []
        for check in self.checks:
            try:
                if check.kind != COMMAND and covers(check, path):
                    found.append(replace(check, problem=problem) if (problem := malformed(check)) else check)
            except BadInput as error:
                found.append(replace(check, problem=f"`{check.label}`: {error}"))
        return found


def _place(violation: Violation) -> tuple[object, ...]:
    is_of_a_line = violation.check.startswith((CODE, TEXT))
    return violation.rule, violation.check, violation.path, is_of_a_line and violation.line


class _Trial:
    """The judging of one change."""

    def __init__(
        self,
        change: Change,
        on: Callable[[str], list[Check]],
        may_quote: Callable[[str], bool],
        clean: Callable[[str], str],
        only: Collection[str] | None,
    ) -> None:
        self._change, self._on, self._may_quote, self._is_whole = change, on, may_quote, only is None
        self._files = [file for file in change.files if only is None or file.path in only]
        self._all_files = cache(change.whole or (lambda: change.files))
        self._lines = cache(lambda text: text.split("\n"))
        self._quotable = cache(lambda text: clean(text).split("\n"))
        self._solid = cache(lambda text: "\n".join(("", *_solid(text.split("\n")), "")))
        self._counted = cache(lambda text: Counter(_solid(text.split("\n"))))
        self.found: list[Violation] = []
        self.unchecked: list[Unchecked] = []

    def jobs(self) -> Iterator[tuple[File, list[Check], matches.Job]]:
        moves = cache(lambda: changes.moves(self._all_files()))
        for file in self._files:
            checks = [one for one in self._on(file.path) if one.kind in (CODE, TEXT) and not one.problem]
            if not checks or file.new is None:
                continue
            old, new = file.old or moves().get(file.path) or Content(), file.new
            if old == new or (new.flaw and _is_binary(file.path)):
                continue
            language = language_for(file.path, new.text, checks)
            checks = [one for one in checks if one.kind == TEXT or language]
            missing = next((one.flaw for one in (new, old) if one.flaw and not one.text), "")
            for check in checks if missing or new.flaw else ():
                self._note(file, check, missing or new.flaw, is_unread=bool(missing))
            if missing or not new.text:
                continue
            data = new.text.encode()
            texts = [
                one
                for one in checks
                if one.kind == TEXT and any(matches.expression(p).search(data) for p in one.patterns)
            ]
            code = [one for one in checks if one.kind == CODE]
            if language not in matches.LANGUAGES:
                for check in code:
                    self._note(file, check, f"ast-grep cannot read {language}")
                code = []
            for some, read_as in ((texts, ""), (code, language)):
                if some:
                    yield (
                        file,
                        some,
                        matches.Job([(c.patterns, c.not_inside) for c in some], read_as, old.text, new.text),
                    )

    def take(self, file: File, check: Check, made: matches.Made) -> None:
        if made.gap:
            self._note(file, check, made.gap, is_unread=made.is_unread)
        for number, (first, last, line) in enumerate(made.matches):
            if number >= _MOST_TRACED or not self._is_moved(file, check, first, last):
                self._blame(file, check, line, sorted({first - 1, first, line - 1, line, last}))

    def judge_paths(self) -> None:
        present = [*(file.path for file in self._change.files if file.new), *self._change.earlier]
        asked: set[Check] = set()
        for file in self._files:
            for check in self._on(file.path):
                if check.problem:
                    self.unchecked.append(Unchecked(check.rule, "", check.problem))
                elif check.kind == EDIT:
                    self._blame(file, check, self._first_difference(file))
                elif check.kind == CHANGE and self._is_whole and check not in asked:
                    asked.add(check)
                    if not any(map(path_matcher(check.patterns), present)):
                        self._blame(file, check, self._first_difference(file))

    def _first_difference(self, file: File) -> int:
        old, new = (self._lines(_text(one)) for one in (file.old, file.new))
        return max(0, min(len(os.path.commonprefix([old, new])), len(new) - 2))  # noqa: RUF071

    def _note(self, file: File, check: Check, gap: str, *, is_unread: bool = False) -> None:
        """A file that was not read fails, or padding it would get anything through. A replay only tells."""
        if is_unread and not self._change.commit:
            words = f"This cannot pass unchecked, and {gap}."
            self._blame(file, replace(check, message=f"{words} {check.message}"), 0)
        message = f"`{check.label}` was not checked in full: {gap}."
        self.unchecked.append(Unchecked(check.rule, storable([file.path])[0], message, self._change.commit))

    def _blame(self, file: File, check: Check, line: int, near: Sequence[int] = ()) -> None:
        """A comment on one of the lines `near` can excuse it. Above the match, it must stand alone."""
        text = reason = ""
        if near and file.new and "orchestrator:begin" in file.new.text:
            from orchestrator.rules import readers

            if readers.is_published(file.path, file.new.text, line):
                return
        if near and file.new:
            lines, is_quotable = self._quotable(file.new.text), self._may_quote(file.path)
            text = one_line(lines[line], 200) if is_quotable else ""
            above = {at - 1 for at in near} - {line}
            # A reason can be wrapped, and each of several rules needs its own comment.
            stacked = [top for at in near if at in above for top in _comments_over(lines, at)]
            for at in (at for at in (*near, *stacked) if at >= 0 and not reason):
                opening = rf"^\s*{_COMMENT}" if at in above or at in stacked else _COMMENT
                reason = _excuse(check.rule, lines[at][-1000:], rf"{opening}[^\w\n]*")
            reason = reason if is_quotable or not reason else "It is given in a file that is not quoted."
        reason = reason or redact(_excuse(check.rule, self._change.messages, r"^[ \t*-]*"))
        (path,) = storable([file.path])
        self.found.append(
            Violation(
                check.rule, path, line + 1, check.message, check.label, text, self._change.commit, reason
            )
        )

    def _is_moved(self, file: File, check: Check, first: int, last: int) -> bool:
        """Whether the match is in a run of lines that the change took out of another file in scope."""
        lines, reach = self._lines(_text(file.new)), 4 * _MOVED_LINES
        before = _solid(lines[max(0, first - reach) : first])[1 - _MOVED_LINES :]
        own = _solid(lines[first : last + 1])
        around = [*before, *own, *_solid(lines[last + 1 : last + reach])[: _MOVED_LINES - 1]]

        @cache
        def has_moved(start: int) -> bool:
            run = around[start : start + _MOVED_LINES] if start >= 0 else []
            return len(run) == _MOVED_LINES and self._was_taken_out(run, check, file)

        places = range(len(before), len(before) + len(own))
        return bool(own) and all(any(has_moved(at - back) for back in range(_MOVED_LINES)) for at in places)

    def _was_taken_out(self, run: list[str], check: Check, target: File) -> bool:
        """Other files must have lost the run as often as any file gained it, or it is a copy."""
        # Listing the whole change is slow, and needless for a new line between old ones.
        was, now = (self._counted(_text(one)) for one in (target.old, target.new))
        if sum(now[line] > was[line] for line in run) < _MOVED_LINES - 1:
            return False
        joined = "\n".join(("", *run, ""))

        def lost(file: File) -> int:
            old, new = (self._solid(_text(one)).count(joined) for one in (file.old, file.new))
            return old - new

        longest = max(run, key=len)
        holding = (f for f in self._all_files() if longest in _text(f.old) or longest in _text(f.new))
        counts = {file.path: lost(file) for file in holding if check in self._on(file.path)}
        return counts.get(target.path, 0) < 0 and sum(counts.values()) >= 0


def _comments_over(lines: Sequence[str], line: int) -> Iterator[int]:
    """The lines of comment that run up from `line`, if that is one too."""
    upwards = range(line, max(-1, line - _COMMENT_LINES), -1)
    return takewhile(lambda at: re.match(rf"\s*{_COMMENT}", lines[at]), upwards)


def _is_binary(path: str) -> bool:
    return classify.is_binary(path) or bool(_MORE_BINARY.fullmatch(languages.ending(path)))


def _text(content: Content | None) -> str:
    return content.text if content else ""


def _solid(lines: Iterable[str]) -> list[str]:
    """The lines that say something, without their indentation."""
    return [line.strip() for line in lines if line.strip(" \t(){}[];,")]


def short_name(rule: str) -> str:
    """What an excuse calls a rule."""
    return rule.rpartition("/")[2].removesuffix(".md")


def _excuse(rule: str, text: str, opening: str) -> str:
    """The reason of `excuse RULE: REASON` in `text`. Without a reason there is no excuse."""
    if "excuse" not in text.lower():
        return ""
    name = rf"(?:[\w./+-]*/)?{re.escape(short_name(rule))}(?:\.md)?"
    for found in re.finditer(rf"(?im){opening}excuse:?[ \t]+{name}(?::|[ \t]+[-–—]+[ \t])(.*)", text):
        if re.search(r"\w", reason := re.sub(r"(?:\*/\}?|-->|#\})\s*$", "", found[1])):
            return one_line(reason, 300)
    return ""


def language_for(path: str, text: str, checks: Sequence[Check]) -> str:
    """The language in which a pattern of code is tried on a file. Empty if the file is not code."""
    ending = languages.ending(path)
    if known := languages.language_of(path, text):
        return known.name
    if code := _MORE_CODE.get(ending) or languages.unparsed_language(path):
        return code
    is_named = any(ending in endings_of(check) for check in checks if check.kind == CODE)
    return DATA_LANGUAGES.get(ending, f"{ending} files") if is_named else ""


def endings_of(check: Check) -> list[str]:
    """The file endings that a check's scope names."""
    for scope in (check.within, check.paths):
        named = (found for one in scope if not one.startswith("!") for found in _ENDING.findall(one))
        if endings := [f".{word.lower()}" for found in named for word in re.findall(r"\w+", found)]:
            return endings
    return []


_ENDING = regex(r"[^/]\.(\w+|\{[\w, ]+\})\s*(?:$|[,;])")


def covers(check: Check, path: str) -> bool:
    if check.within and not path_matcher(check.within)(path):
        return False
    in_scope = not check.paths or path_matcher(check.paths)(path)
    if check.kind != EDIT:
        return in_scope
    # The rule's scope narrows a glob. One that lies wholly outside it was meant to hold there.
    return path_matcher(check.patterns)(path) and (
        in_scope or any(path_matcher((one,))(path) and _is_apart(one, check.paths) for one in check.patterns)
    )


@lru_cache(maxsize=1024)
def _is_apart(glob: str, scope: tuple[str, ...]) -> bool:
    """Whether no file is likely to match both, judged by paths put together from the two."""
    wanted = tuple(one for one in scope if not one.startswith("!"))
    plain = (re.sub(r"\{([^,}]*)[^}]*\}", r"\1", one).strip("/") for one in (glob, *wanted))
    whole = [re.sub(r"[*?]+", "x", one.replace("**/", "")) for one in plain]
    parts = [one.rpartition("/")[::2] if "." in one.rpartition("/")[2] else (one, "x") for one in whole]
    samples = [f"{a}/{b}".lstrip("/") for (a, _), (_, b) in product(parts, parts)]
    samples += [f"{folder}/{whole[0]}".lstrip("/") for folder, _ in parts]
    is_inside = any(path_matcher((glob,))(one) and path_matcher(wanted)(one) for one in samples)
    return bool(wanted) and not is_inside and not glob.startswith("!")


@lru_cache(maxsize=1024)
def path_matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Compiling globs is much of a hook's time, and a path that lacks their plain words cannot match."""
    compiled = cache(lambda: globs.matcher(patterns))
    is_plain = all(re.fullmatch(r"[\w./*-]+", one, re.ASCII) for one in patterns)
    words = [re.findall(r"\w+", one) for one in patterns] if is_plain else [[]]

    # Many checks share a scope, and each asks about the same path.
    @lru_cache(maxsize=1)
    def is_matched(path: str) -> bool:
        return any(all(word in path for word in some) for some in words) and compiled()(path)

    return is_matched


@lru_cache(maxsize=4096)
def malformed(check: Check) -> str:
    """Why a check can run nowhere, as far as that shows without a parser. Empty if it can run."""
    if check.problem:
        return check.problem
    try:
        for pattern in check.patterns:
            if check.kind == CODE and not matches.words_of(pattern):
                raise BadInput("It matches any code. Put some code around the variable.")
            if check.kind in (TEXT, COMMAND) and all(map(matches.expression(pattern).search, (b"", b"\1"))):
                raise BadInput("It matches any text. Look for a stray | * or ?.")
    except BadInput as error:
        return f"`{check.label}`: {error}"
    return ""
