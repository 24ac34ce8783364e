"""Learn remedies from the commands of a run, and count the runs in which each worked. Hooks import this."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple
from zlib import crc32

from orchestrator.hosts.shell_commands import PATH, Attempt, Line
from orchestrator.hosts.shell_outcomes import IN_FOLDER, Outcome
from orchestrator.memory.remedy import (
    INSTALLED,
    MOST_KEPT,
    Remedy,
    attempt_in,
    can_cure,
    command_of,
    consistent,
    is_named_by,
    is_unsafe,
    parse,
    settings_of,
)

#: Among a remedy's runs on one machine: the team had it before that machine confirmed it.
ELSEWHERE = "elsewhere"

_MOST_OPEN = 6
#: A success that comes more commands than this after a failure is about something else.
_MOST_BETWEEN = 12
#: These are given a class or a target, which the build files tell better than one run does.
_BUILD_TOOLS = {"mvn test": "java", "gradle test": "java", "cargo test": "rs"}
#: Users' names that are also everyday words of commands.
_COMMON_USERS = r"root|user|home|tests?|dev|app|node|python|gradle|runner|build|ci|local|"


def _checked(remedy: Remedy) -> Remedy | None:
    from orchestrator.text.redaction import redact

    def spaced(text: str) -> str:
        return " ".join(re.findall(r"[^\W_]+", text.lower()))

    words = f" {spaced(' '.join(remedy[1:]))} "
    for user in map(spaced, (os.environ.get("USER", ""), posixpath.basename(os.environ.get("HOME", "")))):
        if f" {user} " in words and user != spaced(remedy.repo) and not re.fullmatch(_COMMON_USERS, user):
            return None
    return remedy if parse(remedy.text) and redact(remedy.text) == remedy.text else None


def _work(attempt: Attempt) -> list[list[int]]:
    """What it was asked to work on, as hashes of each target's words: a target can be any text."""
    words = (
        set(re.findall(r"\w+", one)) - {"py", "tests", "Dtest"}
        for one in attempt.targets
        if not one.isdecimal()
    )
    return [sorted(crc32(word.encode(errors="replace")) for word in own) for own in words if own]


class _Failure(NamedTuple):
    attempt: Attempt
    work: list[list[int]]
    error: str
    cause: str
    #: The commands since, and the steps and variables among them that prepare.
    age: int = 0
    prepared: tuple[str, ...] = ()

    def is_same_work(self, line: Line) -> bool:
        if len(line.attempts) != 1:
            return False
        other = line.attempts[0]
        own, work = self.attempt, _work(other)
        if own.tool != other.tool and not (own.runs_tests and other.runs_tests):
            return False
        if not (self.work and work):
            return self.work == work or (own.tool != other.tool and not work)
        first, second = set(self.work[0]), set(work[0])
        return first <= second or second <= first


def _hides_the_cure(failure: _Failure, mended: Attempt) -> bool:
    """Whether the variant may owe its success to something that no remedy may name."""
    before = settings_of(failure.attempt)
    new = {*mended.variables, *(one for one in failure.prepared if " " not in one)} - before
    is_explained = failure.cause == "program" or any(is_named_by(one, failure.error) for one in new)
    is_plain = is_explained or all(can_cure(one, failure.error) for one in new)
    return not is_plain or is_unsafe({*new, *mended.options} - before)


def _difference(repo: str, failure: _Failure, mended: Attempt) -> Remedy | None:
    failed, before = failure.attempt, settings_of(failure.attempt)
    if failure.error == IN_FOLDER:
        return _checked(Remedy(repo, failed.head, ".", failure.error))
    prepared = [one for one in failure.prepared if " " in one or can_cure(one, failure.error)]
    options = [one for one in mended.options if can_cure(one, failure.error)]
    variables = tuple(one for one in mended.variables if can_cure(one, failure.error))
    use = mended._replace(variables=variables, options=())
    is_changed = use.head != failed.head or not settings_of(use) <= before
    # Beside another difference, a new option is more likely the agent's whim than the cure.
    is_alone = not is_changed and failed.folder == mended.folder
    if failed.tool == mended.tool and (failure.cause == "setting" or is_alone):
        use = use._replace(options=tuple(one for one in dict.fromkeys(options) if one not in before))
        is_changed |= bool(use.options)
    if prepared:
        if is_changed or failed.folder != mended.folder:
            return None
        variables = tuple(one for one in prepared if " " not in one)
        steps = tuple(one for one in prepared if one not in variables)
        use = use._replace(steps=(*steps, *use.steps), variables=(*variables, *use.variables))
        is_changed = True
    folder = None
    if failed.folder != mended.folder and (failure.cause == "folder" or not is_changed):
        # A command that works in a neighbouring folder works on another project.
        short, long = sorted((f"/{failed.folder or ''}/", f"/{mended.folder or ''}/"), key=len)
        is_placed = failure.cause in ("folder", "module", "setting") or "no such file" in failure.error
        if mended.folder is None or not is_placed or not long.startswith(short.replace("//", "/")):
            return None
        folder = mended.folder
    elif not is_changed:
        return None
    was = failed.head
    if failed.tool == use.tool and failure.cause in ("version", "module") and folder is None:
        # With the same script after it, it is the interpreter that was wrong.
        was, head = (re.sub(r"(python[\d.]*) (?!-)\S+( test)?$", r"\1", one) for one in (was, use.head))
        was, use = (failed.head, use) if was == head else (was, use._replace(head=head))
    if mended.folder != "" and re.search(
        r"/|\.\w{2,4}\b|PATH=", command_of(use, None).replace(f"{PATH}/", "")
    ):
        if mended.folder is None and "=" in command_of(use, None):
            return None
        folder = mended.folder
    if use.head.replace(f"{PATH}/", "") == was and settings_of(use) <= before and folder is None:
        return None
    return _checked(Remedy(repo, was, command_of(use, folder), failure.error))


def of_test_run(repo: str, line: Line, top: str, is_file: Callable[[str], bool]) -> Remedy | None:
    """The way to run one test file that a `line` which worked shows. `is_file` takes paths below `top`."""
    attempt = line.attempts[0] if len(line.attempts) == 1 else None
    if not (attempt and attempt.runs_tests) or attempt.folder is None:
        return None
    command = command_of(
        attempt._replace(options=(*filter(can_cure, attempt.options),)), attempt.folder or None
    )
    if re.sub(INSTALLED, "", command) != re.sub(r"python3(?!\.)", "python", command):
        return None
    if ending := _BUILD_TOOLS.get(attempt.tool):
        # What suits one module of a project may not suit the others.
        is_partial = any(
            re.match(r"-(?:pl?|f|C|-manifest-path|-package|-project)\b", one) for one in attempt.options
        )
        if (
            is_partial
            or is_unsafe(attempt.options)
            or not re.fullmatch(r"\S+ (?:test|nextest run)", attempt.head)
        ):
            return None
        return _checked(Remedy(repo, f"{attempt.folder}/*.{ending}".lstrip("/"), f"{command} <args>"))
    if attempt.tool == "go test":
        return _checked(Remedy(repo, f"{attempt.folder}/*.go".lstrip("/"), f"{command} <go>"))
    if attempt.tool == "pytest" and all(re.fullmatch(r"tests?/?|testing/?", one) for one in attempt.targets):
        return _checked(Remedy(repo, f"{attempt.folder}/*.py".lstrip("/"), f"{command} <path>"))
    # A runner that takes dotted names looks for them beside its script.
    script = next((word for word in attempt.head.split() if word.endswith(".py")), "")
    # A word before the file may be an option's value, which tox needs and other runners do not.
    named = (one for one in attempt.targets if "." in one or attempt.tool in ("tox", "nox"))
    target = next(named, "").partition("::")[0]
    parts = target.split(".") if re.fullmatch(r"[\w.]+", target) else []
    modules = (
        posixpath.join(posixpath.dirname(script), *parts[:count]) for count in range(len(parts), 0, -1)
    )
    for placeholder, name in (("path", target), *(("module", f"{module}.py") for module in modules)):
        path = posixpath.relpath(posixpath.join(top, attempt.folder, name), top)
        if not path.startswith("..") and is_file(path):
            scope = re.findall(r"^(?:(?:[^/]+/)*?(?:tests?|testing|specs?|__tests__|src)/|(?:[^/]+/)*)", path)
            files = f"{scope[0]}*{posixpath.splitext(path)[1]}"
            # npm keeps for itself what comes before two dashes, and make takes a word for a target.
            is_plain = not attempt.tool.startswith(("make", "just")) and "=" not in target
            command += " --" * (attempt.head.startswith("npm ") or attempt.tool == "tox")
            return _checked(Remedy(repo, files, f"{command} <{placeholder}>")) if is_plain else None
    return None


def short_name(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')):08x}"


class Lesson(NamedTuple):
    """What one command taught."""

    #: The remedy for the error that it met.
    offered: Remedy | None = None
    worked: Sequence[Remedy] = ()
    failed: Sequence[Remedy] = ()


class Watch:
    """The failures of one run that a variant may still mend. `state` holds no output and no argument."""

    def __init__(self, repo: str, state: Iterable[Any] = ()) -> None:
        self._repo = repo
        self.state = [_Failure(Attempt._make(attempt), *rest) for attempt, *rest in state]

    def note_edit(self) -> None:
        """After an edit, nothing tells whether it was the edit or the variant that helped."""
        self.state = []

    def see(self, line: Line, outcome: Outcome, known: Sequence[Remedy]) -> Lesson:
        """`known` are the remedies on hand, best first."""
        prepared = line.prepares if outcome.worked else ()
        earlier = [
            one._replace(age=one.age + 1, prepared=(*one.prepared, *prepared * (not one.is_same_work(line))))
            for one in self.state
            if one.age < _MOST_BETWEEN and not line.changes
        ]
        attempt = line.attempts[0] if len(line.attempts) == 1 and not line.changes else None
        same = [one for one in earlier if one.is_same_work(line)]
        self.state = [] if len(line.attempts) > 1 else earlier
        if outcome.error:
            return self._see_error(line, attempt, outcome, same, known)
        if attempt is None:
            return Lesson()
        # Another program may have changed what the failure was about.
        is_harmless = attempt.runs_tests or line.prepares or "-c" in attempt.options
        self.state = [one for one in earlier if one not in same and is_harmless]
        if outcome.cause:
            return Lesson(failed=[one for one in known if _folder(one) and one.is_followed_by(attempt)])
        if not outcome.worked:
            return Lesson()
        plain = (one for one in same if not _hides_the_cure(one, attempt))
        mended = {remedy: one for one in plain if (remedy := _difference(self._repo, one, attempt))}
        failures = [one.attempt for remedy, one in mended.items() if not remedy.is_about_the_machine]
        replaced = (one for one in known if any(_is_replaced(one, failure, attempt) for failure in failures))
        return Lesson(None, [*mended], [*replaced])

    def _see_error(
        self,
        line: Line,
        attempt: Attempt | None,
        outcome: Outcome,
        same: list[_Failure],
        known: Sequence[Remedy],
    ) -> Lesson:
        followed = [one for one in known if attempt and one.is_followed_by(attempt)]
        failed = [one for one in followed if attempt and _has_failed(one, attempt, outcome, same)]
        offered = (one for one in known if one not in followed and one.fits(line, outcome.error))
        if attempt:
            work, attempt = _work(attempt), attempt._replace(targets=())
            if outcome.error == IN_FOLDER:
                attempt = attempt._replace(head=line.repeated_folder)
            failure = _Failure(attempt, work, outcome.error, outcome.cause or "")
            others = (
                one for one in self.state if (one.attempt.head, *one[1:3]) != (attempt.head, *failure[1:3])
            )
            self.state = [*others, failure][-_MOST_OPEN:]
        return Lesson(next(offered, None), failed=failed)


def _is_replaced(remedy: Remedy, failed: Attempt, mended: Attempt) -> bool:
    """Whether its very command failed, where one that does not follow it worked."""
    is_its_own = remedy.is_followed_by(failed) and (own := attempt_in(remedy.use)) and own.head == failed.head
    return bool(is_its_own) and not remedy.is_followed_by(mended)


def _has_failed(remedy: Remedy, attempt: Attempt, outcome: Outcome, same: Sequence[_Failure]) -> bool:
    """Whether its own program is gone, or it did not help. Any other error may be the work's own."""
    missing = re.sub(
        r"^(?:No module named|there is no script|there is no task|no rule to make) |: .*", "", outcome.error
    )
    own = {word.rpartition("/")[2] for word in re.findall(r"\S+", remedy.use)}
    is_gone = missing in own and (outcome.cause in ("program", "module") or attempt.folder == _folder(remedy))
    is_gone &= "/" not in attempt.head or attempt.folder == _folder(remedy)
    if outcome.error != remedy.error:
        return is_gone
    return is_gone or outcome.cause != "version" or any(one.error == remedy.error for one in same)


def _folder(remedy: Remedy) -> str:
    found = re.match(r"cd ([^<\s]+) && ", remedy.use)
    return found[1] if found else ""


class Book:
    """What one machine has seen: the runs in which each remedy worked. It has none once it has failed."""

    def __init__(self, runs: dict[str, list[str]] | None = None) -> None:
        #: By a remedy's text, with the latest last.
        self.runs = runs or {}

    def note(self, lesson: Lesson, run: str) -> None:
        for remedy in lesson.failed:
            self.runs.pop(remedy.text, None)
            self.runs[remedy.text] = []
        for remedy in lesson.worked:
            self.runs[remedy.text] = [*dict.fromkeys((*self.runs.pop(remedy.text, ()), run))][-10:]
        for text in sorted(self.runs, key=lambda text: len(self.runs[text]) > 1)[: -2 * MOST_KEPT]:
            del self.runs[text]

    def runs_here(self, remedy: Remedy) -> int:
        return len({*self.runs.get(remedy.text, ())} - {ELSEWHERE})

    def confirms(self, remedy: Remedy, runs_of_team: int) -> bool:
        machines = 1 + (ELSEWHERE in self.runs.get(remedy.text, ()))
        # The knowledge adds up the team's runs by itself, but cannot tell that they were on two machines.
        runs = max(self.runs_here(remedy), (runs_of_team + 1) * remedy.is_about_the_machine)
        return remedy.is_confirmed(runs, machines) and remedy in consistent(self.ranked())

    def ranked(self) -> list[Remedy]:
        """Those that work, by their runs, and then the latest first."""
        texts = sorted(self.runs, key=lambda text: len(self.runs[text]))[::-1]
        return [remedy for text in texts if self.runs[text] and (remedy := parse(text))]
