"""What an index lacks of the code, in sentences that say what to do about it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from orchestrator.index.classify import is_opaque
from orchestrator.index.languages import MARKDOWN, NAMED, ending, is_text, unparsed_language
from orchestrator.index.model import GARBLED, LINK_SKIPPED, MISSING, NOT_UTF8, SUBMODULE_SKIPPED, File, Listed
from orchestrator.text.display import plural

_EXAMPLES = 3
_ENCODING = "Name the encoding with `working-tree-encoding` in .gitattributes, then `git add --renormalize`."
_REMEDIES = {
    MISSING: "In a partial clone, run `git fetch --refetch --no-filter`, and then `index update`.",
    NOT_UTF8: _ENCODING,
    SUBMODULE_SKIPPED: "To index one, give it to `repo add`.",
}


class Gaps(NamedTuple):
    #: Skipped paths by reason. Images, links, and generated or vendored code are not worth reporting.
    skipped: dict[str, list[str]]
    #: Files that were indexed without their bytes that are not UTF-8.
    garbled: list[str]
    #: The product's source files by their language, where nothing parses that.
    unparsed: dict[str, list[str]]

    def notices(self) -> tuple[str, ...]:
        lines = [skip_notice(reason, paths) for reason, paths in self.skipped.items()]
        if self.garbled:
            lines.append(f"Read in part, as {NOT_UTF8}: {_some(self.garbled)}. {_ENCODING}")
        if self.unparsed:
            counts = (f"{name} ({plural(len(paths), 'file')})" for name, paths in self.unparsed.items())
            lines.append(f"Not parsed, so found by words only: {', '.join(counts)}.")
        return tuple(lines)

    def without_counts(self, quote: Callable[[str], str]) -> list[str]:
        """The notices for the map. They have no counts, so that most merges do not change the map."""

        def first(paths: Sequence[str]) -> str:
            return quote(paths[0][-100:]) + " and more" * (len(paths) > 1)

        lines = [f"Not indexed, as {reason}: {first(paths)}." for reason, paths in self.skipped.items()]
        if self.garbled:
            lines.append(f"Read in part, as {NOT_UTF8}: {first(self.garbled)}.")
        if self.unparsed:
            lines.append(f"Not parsed, so found by words only: {', '.join(self.unparsed)}.")
        return lines


def gaps_in(listing: Iterable[Listed]) -> Gaps:
    skipped, unparsed, garbled = defaultdict(list), defaultdict(list), []
    for row in listing:
        if row.skipped:
            if _is_missed(row):
                skipped[row.skipped].append(row.path)
        elif row.traits.endswith(GARBLED):
            garbled.append(row.path)
        if row.role == "source" and row.summary and (language := _language_in(row.summary)) not in NAMED:
            unparsed[language].append(row.path)
    return Gaps(_sorted(skipped), sorted(garbled), _sorted(unparsed))


def skip_notice(reason: str, paths: Sequence[str]) -> str:
    return f"Skipped, as {reason}: {_some(paths)}. {remedy_for(reason)}".rstrip()


def remedy_for(reason: str) -> str:
    return _REMEDIES.get(reason, "")


def file_notices(row: Listed, file: File) -> tuple[str, ...]:
    """Why the outline of a file that was indexed may lack definitions."""
    if file.role in ("generated", "vendored"):
        return (
            f"It is {file.role}, so only its path is indexed. "
            f"If that is wrong, give it `-linguist-{file.role}` in .gitattributes.",
        )
    lines = []
    if row.traits.endswith(GARBLED):
        lines.append(f"It was read in part, as {NOT_UTF8}. {_ENCODING}")
    if is_opaque(file.path, file.role):
        lines.append("It is a translation, so only its path is indexed.")
    elif file.language in NAMED:
        if NAMED[file.language].declarations:
            lines.append("This language is read without a grammar: declarations only.")
    elif ending(file.path) not in MARKDOWN:
        language = file.language or unparsed_language(file.path) or "This kind of file"
        lines.append(f"{language} is not parsed: its words are indexed, but no definition. Read the file.")
    return tuple(lines)


def _is_missed(row: Listed) -> bool:
    if row.role in ("generated", "vendored"):
        return False
    return row.skipped in (MISSING, SUBMODULE_SKIPPED) or (row.skipped != LINK_SKIPPED and is_text(row.path))


def _language_in(summary: str) -> str:
    return summary.partition("|")[2].partition("|")[0]


def _sorted(groups: dict[str, list[str]]) -> dict[str, list[str]]:
    return {key: sorted(groups[key]) for key in sorted(groups)}


def _some(paths: Sequence[str]) -> str:
    more = len(paths) - _EXAMPLES
    return ", ".join(paths[:_EXAMPLES]) + (f" and {more:,} more" if more > 0 else "")
