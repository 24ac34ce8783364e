"""Fit a package to a checkout, which may be of another branch than the index."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from msgspec import structs

from orchestrator.base.code_refs import CodeRef
from orchestrator.text import markdown

if TYPE_CHECKING:
    from orchestrator.package.material import CandidateFile, Material


@dataclass(frozen=True)
class View:
    """All that a package depends on in a checkout. A sandbox's lock records it."""

    #: The branch that the index is of.
    tracked: str
    #: The release branches that the checkout is on, or was branched from.
    releases: tuple[str, ...] = ()
    #: Whether most of the indexed files are missing or different there.
    is_far: bool = False
    #: The files that the package would name and the checkout lacks, each with its counterpart there, if any.
    #: Also the ids of the commits that it would name and the checkout cannot show.
    lacking: dict[str, str] = field(default_factory=dict)

    @property
    def is_other_branch(self) -> bool:
        return bool(self.releases) or self.is_far

    def caution(self, repo: str) -> str:
        if not self.is_other_branch:
            return ""
        names = " or ".join(map(markdown.code, self.releases[:3]))
        here = f"is of {names}" if names else "differs from that in most files"
        return (
            f"The map of {repo} is of the branch {markdown.code(self.tracked)}, and this checkout {here}. "
            "Its commands and layout may be wrong here, so check them against the checkout's own build files."
        )


def named_files(material: Material, repo: str) -> set[str]:
    past = material.past
    refs = [CodeRef(one.repo, path) for one in material.files for path in (one.path, *one.tests)]
    refs += [CodeRef(one.repo, one.path.removesuffix("*")) for one in past.companions]
    refs += [CodeRef(one.repo, path) for one in past.precedents for path in one.files]
    refs += [CodeRef.of_file(file) for one in past.demands for file in one.files]
    refs += [CodeRef(one.repo, path) for one in material.files if (path := _importer(one))]
    return {ref.path for ref in refs if ref.repo == repo}


def narrowed(material: Material, views: Mapping[str, View]) -> Material:
    """`material` with only what the checkouts have, and a caution for a map of another branch."""

    def has(repo: str, path: str) -> bool:
        return repo not in views or path not in views[repo].lacking

    def files() -> Iterator[CandidateFile]:
        for one in material.files:
            if (view := views.get(one.repo)) is None:
                yield one
            elif path := view.lacking.get(one.path, one.path):
                yield _in_checkout(one, path, view)

    past = material.past
    return structs.replace(
        material,
        files=tuple(files()),
        cautions={name: text for name, view in views.items() if (text := view.caution(name))},
        past=structs.replace(
            past,
            companions=tuple(one for one in past.companions if has(one.repo, one.path.removesuffix("*"))),
            precedents=tuple(
                replace(one, files=[f for f in one.files if has(one.repo, f)])
                for one in past.precedents
                if has(one.repo, one.commit)
            ),
            demands=tuple(
                replace(one, files=tuple(f for f in one.files if has(*CodeRef.of_file(f)[:2])))
                for one in past.demands
            ),
        ),
    )


def _in_checkout(file: CandidateFile, path: str, view: View) -> CandidateFile:
    tests = {view.lacking.get(test, test): test for test in file.tests}
    tests.pop("", None)
    why = file.why
    if (importer := _importer(file)) in view.lacking:
        why = why.replace(importer, view.lacking[importer] or f"a file of {view.tracked}")
    file = structs.replace(file, why=why)
    if view.is_other_branch or path != file.path:
        # Its lines, and how its tests are run, are those of the tracked branch.
        return structs.replace(file, path=path, spans=(), tests=tuple(tests), commands=())
    commands = dict(zip(file.tests, file.commands, strict=False))
    return structs.replace(file, tests=tuple(tests), commands=tuple(commands.get(test, "") for test in tests))


def _importer(file: CandidateFile) -> str:
    return file.why.partition("imported by ")[2].partition("; ")[0]
