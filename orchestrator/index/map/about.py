"""The map's introduction, taken from the project's own files, and the notes that people add."""

import re
from collections import Counter
from collections.abc import Sequence

from orchestrator.index.map import prose
from orchestrator.index.map.build_file import Manifest
from orchestrator.index.map.tree import Tree, is_aside
from orchestrator.text.markdown import code
from orchestrator.text.redaction import redact
from orchestrator.text.tokens import estimate

_SPELLINGS = {
    "javascript": "JavaScript",
    "typescript": "TypeScript",
    "tsx": "TypeScript",
    "cpp": "C++",
    "csharp": "C#",
    "objc": "Objective-C",
    "css": "CSS",
    "scss": "SCSS",
    "graphql": "GraphQL",
    "php": "PHP",
    "hcl": "HCL",
    "sql": "SQL",
}
_GUIDES = ("CONTRIBUTING", "DEVELOPMENT", "DEVELOPING", "HACKING", "ARCHITECTURE")
_NOTES_TOKENS = 500


def about_lines(tree: Tree, manifests: Sequence[Manifest]) -> list[str]:
    roots = [manifest for manifest in manifests if not manifest.folder and manifest.languages]
    roots.sort(key=lambda manifest: -tree.magnitude("", manifest.languages))
    described = next((prose.sentences(m.description, 200) for m in roots if m.description), "")
    introduced = prose.introduction(tree.text(prose.readme_of(tree, "")), 260)
    words = set(re.findall(r"\w+", described.lower()))
    is_repeated = len(words.intersection(re.findall(r"\w+", introduced.lower()))) * 2 > len(words)

    requires = [code(text) for text in _requirements(tree, manifests) if len(text) < 50]
    guides = [
        code(folder + name)
        for folder in ("", ".github/", "docs/")
        for name in tree.names(folder)
        if name.partition(".")[0].upper() in _GUIDES
    ]
    facts = (("Written in", _languages(tree)), ("Needs", requires[:3]), ("See", guides[:2]))
    lines = (
        f"{'' if is_repeated else described} {introduced}".strip(),
        " ".join(f"{label} {', '.join(items)}." for label, items in facts if items),
    )
    return [line for line in lines if line]


def _requirements(tree: Tree, manifests: Sequence[Manifest]) -> list[str]:
    """For each toolchain, main language first: what the root asks for, or else its largest project."""
    asking = [manifest for manifest in manifests if manifest.requires]
    sizes = {manifest.path: tree.magnitude(manifest.folder, manifest.languages) for manifest in asking}
    chosen: dict[tuple[str, ...], Manifest] = {}
    for manifest in sorted(asking, key=lambda manifest: (bool(manifest.folder), -sizes[manifest.path])):
        if not manifest.folder or sizes[manifest.path] >= max(1, tree.magnitude("") - 4):
            chosen.setdefault(manifest.languages, manifest)
    return [
        one.requires for one in sorted(chosen.values(), key=lambda one: -tree.magnitude("", one.languages))
    ]


def _languages(tree: Tree) -> list[str]:
    lines: Counter[str] = Counter()
    for (folder, language), count in tree.lines.items():
        lines[_SPELLINGS.get(language, language[:1].upper() + language[1:])] += (
            1 if is_aside(folder) else count
        )
    sizes = {language: count.bit_length() for language, count in lines.items()}
    large = [language for language, size in sizes.items() if size >= max(sizes.values()) - 3]
    return sorted(large, key=lambda language: (-sizes[language], language))[:4]


def note_lines(notes: str, repo: str) -> list[str]:
    """People's notes as a block quote, so that their headings and fences cannot break the map's structure."""
    lines: list[str] = []
    tokens = 0
    for line in redact(notes).strip().splitlines():
        quoted = f"> {line}".rstrip()
        tokens += estimate(quoted) + 1
        if tokens > _NOTES_TOKENS:
            return [*lines, f"- Read the whole of {code(f'index/{repo}/notes.md')}, which is longer."]
        lines.append(quoted)
    return lines
