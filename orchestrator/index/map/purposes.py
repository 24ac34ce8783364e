"""What a directory is for, in the repository's own words where it has any."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from orchestrator.index.map import prose
from orchestrator.index.map.folders import Folders
from orchestrator.index.map.names import Names
from orchestrator.index.map.summary import stem_of
from orchestrator.index.map.tree import Tree, name_of

#: Files whose documentation describes their whole directory, best first.
_FRONT_FILES = ("__init__", "doc", "package-info", "lib", "mod", "main")

_WIDTH = 100
_CENTRAL = 4
_PREAMBLE = re.compile(
    r"""(?: Package\ \w+ | This\ (?:package|directory|folder|module|crate|project|plugin|library)
          | The\ \S+\ (?:package|crate|directory)(?!\ for) )
        \ (?:that\ )? (?:(?:is|contains|provides|implements|houses|offers)\ )?""",
    re.VERBOSE,
)
_ONLY_A_NAME = re.compile(r"The \S+ (?:module|package|crate)\.")
_USUAL = {
    "Tests.": "tests|specs?|e2e",
    "Examples.": "examples?|samples?|demos?|playground",
    "Benchmarks.": "bench|benches|benchmarks?",
    "Development scripts.": "scripts?|hack|ci",
    "Programs.": "cmd|bin",
    "Shared helpers.": "utils?|helpers",
    "Public headers.": "include",
}


class _Doc(NamedTuple):
    path: str
    opening: str
    #: The definition that it describes, unless that is the whole file.
    name: str = ""


class Purposes:
    def __init__(self, tree: Tree, folders: Folders, names: Names) -> None:
        self._tree = tree
        self._folders = folders
        self._names = names

    def paths(self) -> Iterator[str]:
        """The files to load."""
        for place in self._folders.places:
            yield from (prose.readme_of(self._tree, step) for step in self._folders.chain(place))
            docs = (self._front_doc(place), self._name_doc(place))
            yield from (doc.path for doc in docs if doc and not doc.opening.endswith("."))

    def of(self, place: str, descriptions: Mapping[str, str]) -> str:
        """`descriptions` are those of the manifests, by folder."""
        chain = self._folders.chain(place)
        texts = [descriptions.get(step, "") for step in chain]
        texts.append(self._sentence(self._front_doc(place)))
        texts += [prose.lead(self._tree.text(prose.readme_of(self._tree, step))) for step in chain]
        for text in texts:
            plain = prose.sentences(text, 400)
            if preamble := _PREAMBLE.match(plain):
                plain = plain[preamble.end() :]
                plain = plain[:1].upper() + plain[1:]
            if plain.count(" ") >= (2 if preamble else 1) and not _ONLY_A_NAME.fullmatch(plain):
                return prose.shortened(plain, _WIDTH)
        usual = (text for text, names in _USUAL.items() if re.fullmatch(names, name_of(place)))
        return next(usual, "") or self._by_central_name(place)

    def _by_central_name(self, place: str) -> str:
        doc = self._name_doc(place)
        sentence = prose.sentences(self._sentence(doc), _WIDTH)
        if not doc or sentence.count(" ") < 2:
            return ""
        is_named = doc.name in sentence.split()[:2] or doc.name == stem_of(place)
        return sentence if is_named else f"{doc.name} — {sentence}"

    def _front_doc(self, place: str) -> _Doc | None:
        files = {stem_of(path): path for path in self._tree.code_in.get(place, ())}
        # Rust may describe `a/` in `a.rs`, and Go describes a package in any of its files.
        paths = [
            place,
            *(files.get(stem, "") for stem in (*_FRONT_FILES, name_of(place))),
            place[:-1] + ".rs",
        ]
        paths += [path for path in files.values() if self._tree.code[path].doc.startswith("Package ")]
        docs = (_Doc(path, self._tree.code[path].doc) for path in paths if path in self._tree.code)
        # One that starts in lower case is a remark on the code below it.
        return next((doc for doc in docs if doc.opening and not doc.opening.split()[0].islower()), None)

    def _name_doc(self, place: str) -> _Doc | None:
        """The documentation of a main definition, to describe its file or a directory that it is named after.

        Documentation that mentions the directory's name serves too.
        """
        if self._folders.is_passage(place):
            return None
        topic = name_of(place).lower().removesuffix("s")
        for _, name, path in self._names.own(place)[:_CENTRAL]:
            file = self._tree.code[path]
            if name != file.names[0][0] or not file.name_doc:
                continue
            is_namesake = name.lower().removeprefix("base").removesuffix("s") == topic
            mentions = (
                re.search(rf"(?i)\b{re.escape(topic)}s?\b", file.name_doc) and topic not in name.lower()
            )
            is_apt = name[0].isupper() and (is_namesake or mentions)
            if path == place or (is_apt and path not in self._folders.places):
                return _Doc(path, file.name_doc, name)
        return None

    def _sentence(self, doc: _Doc | None) -> str:
        """The index keeps only how documentation begins. The file has the rest of its paragraph."""
        if doc is None or doc.opening.endswith("."):
            return doc.opening if doc else ""
        text = self._tree.text(doc.path)
        start = text.find(doc.opening)
        if start < 0:
            return ""
        before = text[text.rfind("\n", 0, start) + 1 : start]
        first, *following = text[start : start + 2000].split("\n")[:5]
        # A line comment goes on only in lines that start as it did.
        mark = re.match(r"\s*(//[/!]?|#|--)?", before)
        lines = [first]
        for line in following:
            rest = line.strip().removeprefix(mark[1] if mark and mark[1] else "*").strip()
            has_ended = re.search(r'"""|\*/|</summary>', lines[-1]) or re.match(
                r"$|[@\\/=~-]|<(?!see|c>|code)", rest
            )
            if has_ended or (mark and mark[1] and not line.strip().startswith(mark[1])):
                break
            lines.append(rest)
        return re.split(r'"""|\*/|"$', " ".join(lines))[0]
