"""A remedy is the difference between a command that failed before it reached its work, and one that did not.

It is stored as one sentence, which is all that is believed of it. So a reviewer reads exactly what agents
will be shown, and `parse` checks a remedy in the same way from wherever it comes. Hooks import this.
"""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.hosts import shell_commands
from orchestrator.hosts.shell_commands import PATH, VALUE, Attempt, Line
from orchestrator.hosts.shell_outcomes import IN_FOLDER, is_signature

if TYPE_CHECKING:
    from orchestrator.rules.check_list import Check

#: The separate runs that make a remedy a how-to.
CONFIRMED = 3
#: For one repository: the remedies that are kept, and those of them that are how-tos.
MOST_KEPT, _MOST_HOWTOS = 30, 3
ROOT = "<root>"

_MENDS = "In {}, use `{}` instead of `{}`, which fails with: {}."
_TESTS = "In {}, the test files `{}` run with `{}`."
_PLACEHOLDER = r"(?: --)? <(?:path|module|go|args)>$"
_STOPPED = "This has stopped working: "
#: The variables that a remedy may set, beside the one that its error names.
_SET_UP_VARIABLE = (
    r"(?:(?:PYTHON|NODE_|CLASS|GO|PKG_CONFIG_)?PATH|(?:JAVA|ANDROID|GRADLE|MAVEN)_HOME|\w+_ENV|NODE_OPTIONS"
    r"|DJANGO_(?:SETTINGS_MODULE|CONFIGURATION)|CGO_ENABLED|GO(?:FLAGS|WORK|TOOLCHAIN)|RUSTUP_TOOLCHAIN"
    r"|SPRING_PROFILES_ACTIVE|DISPLAY|QT_QPA_PLATFORM|MPLBACKEND|TZ|LANG|LC_ALL)=.*"
)
#: Variables that load code, or choose where it is fetched from and how that is checked.
_BARRED_VARIABLE = (
    r"(?i)(?:LD_|DYLD_|GIT_|SSH_|BASH_|ORCHESTRATOR_|HUSKY|PYTHONSTARTUP|PERL5OPT|RUBYOPT|JAVA_TOOL|ENV=|HOME="
    r"|SHELL=|PYTEST_(?:ADDOPTS|PLUGINS)|\w*(?:PROXY|INDEX|REGISTRY|MIRROR|SSL|TLS|CERT|CA_BUNDLE|SUMDB"
    r"|WRAPPER)\w*=|NODE_OPTIONS=(?!--(?:experimental-vm|openssl-legacy|max-old))|\w+=.*exec).*"
)
#: Words of a variable or an option that turn a safeguard off, or aim at the real system.
_UNSAFE = (
    r"(?i)skip|insecure|unsafe|verify|danger|bypass|deselect|WithNoTests|(?<![a-z])(?:force(?!-?exit)|ignore"
    r"|disable(?![a-z-]*warnings)|(?:allow|trust|trusted|confirm|delete|overwrite|break|yes|prod|production"
    r"|live)(?![a-z]))"
)
#: What differs between machines: an interpreter's version, an environment of one's own, a toolchain.
INSTALLED = (
    rf"(?:{PATH}|[\w./-]*env[\w.-]*/bin)/|(?<=python)[\d.]+|(?<=pip)[\d.]+|\bg(?=make)"
    r"|(?:(?:source|\.) \S+/activate|nvm use[ v\d.]*?|conda activate \S+) && |\b(?:PATH|\w+_HOME)=\S+ "
)


class Remedy(NamedTuple):
    repo: str
    #: The start of the command that fails. For a test command, the files that it runs, as `FOLDER/*.ENDING`.
    was: str
    use: str
    #: The error's signature. Empty for a test command.
    error: str = ""

    @property
    def text(self) -> str:
        if not self.error:
            return _TESTS.format(self.repo, self.was, self.use)
        return _MENDS.format(self.repo, self.use, self.was, self.error)

    @property
    def id(self) -> str:
        """That of its memory. `memory_file.id_of` gives the same, and takes a hook too long to import."""
        from hashlib import sha256

        return sha256(self.text.casefold().encode()).hexdigest()[:12]

    @property
    def failure_text(self) -> str:
        return _STOPPED + self.text

    @property
    def subject(self) -> tuple[str, str, str]:
        """Two remedies of one subject contradict each other."""
        return self.repo, self.was, self.error

    def contradicts(self, other: "Remedy") -> bool:
        is_reverse = (self.repo, self.was, self.use) == (other.repo, other.use, other.was)
        return self != other and (self.subject == other.subject or is_reverse)

    def has_room_among(self, howtos: Iterable["Remedy"]) -> bool:
        """A how-to is read with no error at hand, so only one for each command can be followed."""
        own = [one for one in howtos if one.repo == self.repo]
        clashes = (self.was in (one.was, one.use) or self.use == one.was for one in own)
        return len(own) < _MOST_HOWTOS and not any(clashes)

    @property
    def stays_here(self) -> bool:
        """Whether it can mean nothing on another machine."""
        return PATH in self.use + self.was or self.error == IN_FOLDER

    @property
    def is_about_the_machine(self) -> bool:
        """Whether it only picks among the programs that are installed."""
        was, use = (re.sub(INSTALLED, "", one) for one in (self.was, self.use))
        if self.error.endswith(("command not found", f"No module named {was.rpartition(' ')[2]}")):
            was, use = (one.removeprefix("python -m ") for one in (was, use))
            was, use = (re.sub(r"^(?:npm|pnpm|yarn|bun)(?: run)? ", "", one) for one in (was, use))
        return self.stays_here or was == use

    def adds_to(self, guessed: Iterable[str]) -> bool:
        """A guess with its wrapper left out may work only in the shell that it was seen in."""
        if (start := self.use.removesuffix("<args>")) != self.use:
            place = re.escape("".join(re.findall(r"^cd \S+ && ", start)))
            own = [one for one in guessed if re.match(rf"{place}(?:\./)?(?:mvn|gradle|cargo)", one)]
            plain = (re.sub(r"(?: -p \S+)? :?test ", " test ", one, count=1) for one in own)
            return bool(own) and not any(one.startswith(start) for one in plain)
        return not any(f" {command}".endswith(f" {self.use}") for command in guessed)

    def is_forbidden(self, checks: "Iterable[Check]") -> bool:
        """Whether a rule's check would refuse it. It is only a command's start, so it gets an argument."""
        return is_refused(f"{self.use} <args>", self.repo, checks)

    def is_confirmed(self, runs: int, machines: int = 1) -> bool:
        """Whether it is a how-to for the team by now. One about a machine must have worked on two."""
        return bool(self.error) and runs >= CONFIRMED and (machines > 1 or not self.is_about_the_machine)

    def fits(self, line: Line, error: str) -> bool:
        """Whether `line` failed in the way that this mends."""
        heads = [line.repeated_folder, *(attempt.head for attempt in line.attempts)]
        return error == self.error and any(_starts(head, self.was) for head in heads)

    def is_followed_by(self, attempt: Attempt) -> bool:
        if (own := attempt_in(self.use)) is None or not _starts(attempt.head, own.head):
            return False
        is_there = not self.use.startswith("cd ") or own.folder == attempt.folder
        return is_there and {*own.steps, *own.variables, *own.options} <= settings_of(attempt)


def is_refused(command: str, repo: str, checks: "Iterable[Check]") -> bool:
    if not (own := [check for check in checks if check.holds_in(repo)]):
        return False
    from orchestrator.rules.judge import Judge

    return bool(Judge(own).command(command).violations)


def _starts(head: str, words: str) -> bool:
    return f"{head} ".startswith(f"{words} ")


def settings_of(attempt: Attempt) -> set[str]:
    return {*attempt.steps, *attempt.variables, *attempt.options}


def attempt_in(command: str) -> Attempt | None:
    """The one thing that a remedy's command runs."""
    typed = (
        re.sub(_PLACEHOLDER, "", command).replace(ROOT, ".").replace(PATH, "/elsewhere").replace(VALUE, "://")
    )
    line = shell_commands.parse(typed, "/<top>", "/<top>")
    return line.attempts[0] if len(line.attempts) == 1 and not (line.changes or line.hides_exit) else None


def is_learned(text: str) -> bool:
    """Whether a finding is a remedy or the report of its failure, and so nothing that an agent wrote."""
    return parse(text.removeprefix(_STOPPED)) is not None


def stopped(text: str) -> Remedy | None:
    """The remedy whose failure `text` reports."""
    return parse(text.removeprefix(_STOPPED)) if text.startswith(_STOPPED) else None


def parse(text: str) -> Remedy | None:
    """None unless `text` is the sentence of a remedy that could have been learned."""
    if not text.startswith("In ") or len(text) > 400:
        return None
    repo, command = r"([\w.-]+)", r"([\w ./:,@+=&*<>-]+)"
    if found := re.fullmatch(_MENDS.format(repo, command, command, r"([\w ./:@'+-]+)"), text, re.ASCII):
        remedy = Remedy(found[1], found[3], found[2], found[4])
    elif found := re.fullmatch(_TESTS.format(repo, r"((?:[\w.@-]+/)*\*\.\w+)", command), text, re.ASCII):
        remedy = Remedy(*found.groups())
    else:
        return None
    return remedy if remedy.text == text and _is_sound(remedy) else None


def _is_sound(remedy: Remedy) -> bool:
    """Other agents will run it, so it may only be the same work, started in another way."""
    if remedy.error == IN_FOLDER:
        return remedy.use == "." and re.fullmatch(r"\w[\w./-]*", remedy.was) is not None
    command = remedy.use if remedy.error else re.sub(_PLACEHOLDER, "", remedy.use)
    use = attempt_in(command)
    if use is None or use.folder is None or use.targets or ".." in command.replace("./...", ""):
        return False
    if command.removeprefix(f"cd {ROOT} && ") != command_of(use, use.folder or None):
        return False
    if is_unsafe((*use.variables, *use.options)):
        return False
    if not all(can_cure(one, remedy.error) for one in (*use.variables, *use.options)):
        return False
    if not remedy.error:
        return use.runs_tests and command != remedy.use and VALUE not in command
    was = attempt_in(remedy.was)
    is_same_work = (
        was and was.head == remedy.was and (was.tool == use.tool or (was.runs_tests and use.runs_tests))
    )
    return bool(is_same_work) and remedy.was != remedy.use and is_signature(remedy.error)


def is_unsafe(settings: Iterable[str]) -> bool:
    return any(re.fullmatch(_BARRED_VARIABLE, one) or re.search(_UNSAFE, one) for one in settings)


def is_named_by(setting: str, error: str) -> bool:
    name = re.split("[ =]", setting)[0]
    return error in (f"{name} is not set", f"{name} is required")


def can_cure(setting: str, error: str = "") -> bool:
    """Whether a variable or an option can be the cure for `error`."""
    return is_named_by(setting, error) or bool(
        re.fullmatch(f"{_SET_UP_VARIABLE}|{shell_commands.SETTING}", setting)
    )


def command_of(attempt: Attempt, folder: str | None) -> str:
    command = " ".join((*attempt.variables, attempt.head, *attempt.options))
    return " && ".join((*([] if folder is None else [f"cd {folder or ROOT}"]), *attempt.steps, command))


def consistent(ranked: Iterable[Remedy]) -> list[Remedy]:
    """The first few of `ranked`, without any that contradicts one before it."""
    kept: list[Remedy] = []
    for remedy in ranked:
        if remedy not in kept and not any(map(remedy.contradicts, kept)):
            kept.append(remedy)
    return kept[:MOST_KEPT]
