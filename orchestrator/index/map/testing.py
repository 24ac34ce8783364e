"""Where a repository's tests are, and how their files are named."""

import re
from collections import Counter, defaultdict

from orchestrator.index.languages import LANGUAGES
from orchestrator.index.map.prose import listing
from orchestrator.index.map.tree import Tree, name_of
from orchestrator.text.markdown import code

_FOLDER = re.compile(r"(?:^|/)(?i:(?:[^/]*[-_.])?(?:tests?|specs?|e2e|__tests__)|tests?[-_][^/]*)/|Tests?/")
_PREFIXED = re.compile(r"test_.*(\.\w+)")
_SUFFIXED = re.compile(r".+?([._-](?:test|spec)s?\.\w+|(?:Tests?|Spec|Suite)\.\w+)")
_CODE = tuple(ending for language in LANGUAGES for ending in language.files.split())
_BESIDE = ""


def test_lines(tree: Tree) -> list[str]:
    places = _places(tree)
    sizes = {place: patterns.total().bit_length() for place, patterns in places.items()}
    ranked = sorted(places, key=lambda place: (-sizes[place], place))
    ranked = [place for place in ranked if sizes[place] >= sizes[ranked[0]] - 4]
    lines = []
    if folders := [place for place in ranked if place != _BESIDE]:
        named = _common(sum((places[place] for place in folders), Counter()))
        lines.append(f"- In {listing(list(map(code, folders)), 60)}{named and ', as ' + named}")
    if _BESIDE in ranked and (named := _common(places[_BESIDE])):
        lines.insert(min(ranked.index(_BESIDE), 1), f"- Beside the code, as {named}")
    return lines


def _places(tree: Tree) -> dict[str, Counter[str]]:
    """For each test directory, the number of its files that follow each naming pattern."""
    found: dict[str, list[str]] = defaultdict(list)
    for folder, files in tree.folders.items():
        if names := [name for name, role in files.items() if role == "test" and name.endswith(_CODE)]:
            match = _FOLDER.search(folder)
            found[folder[: match.end()] if match else _BESIDE] += map(_pattern, names)
    # Three or more test folders of the same name below one top-level directory are shown as one glob.
    globs = {place: f"{place.partition('/')[0]}/**/{name_of(place)}/" for place in found if place}
    uses = Counter(globs.values())
    places: dict[str, Counter[str]] = defaultdict(Counter)
    for place, patterns in found.items():
        places[globs[place] if place and uses[globs[place]] >= 3 else place].update(patterns)
    return places


def _pattern(name: str) -> str:
    if match := _PREFIXED.fullmatch(name):
        return f"test_*{match[1]}"
    if match := _SUFFIXED.fullmatch(name):
        return f"*{match[1]}"
    return name if name == "tests.py" else ""


def _common(counts: Counter[str]) -> str:
    least = counts.total().bit_length() - 3
    common = sorted(pattern for pattern, count in counts.items() if pattern and count.bit_length() >= least)
    return ", ".join(map(code, common[:3]))
