"""Findings as people and agents write them: Markdown or JSON, in a file or in a demand's folder."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from textwrap import dedent
from typing import Annotated

from pydantic import StringConstraints

from orchestrator import limits
from orchestrator.demands import demand_folder, ids
from orchestrator.errors import BadInput
from orchestrator.models import Model, Strings
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import decoding, frontmatter, markdown
from orchestrator.text.redaction import redact

_SUFFIXES = (".md", ".markdown", ".txt")
#: JSON has no comments, but a file that starts with one was meant as JSON and gets its error.
_JSON_START = re.compile(r"""(?://.*\n)*\s*(\[\s*(["{\]\[]|$)|\{\s*["}]|\[[\d\s,.]*\]\s*$)""")
_FENCED_JSON = re.compile(r"\s*```json\n((?:(?!```).*\n)*)```\s*")
_MARKER = re.compile(r" *(?:[-*+]|\d+[.)])(?:\s+\[[ xX]\](?=\s))?\s*")
#: A heading that labels a list of findings, and is not one itself.
_LABEL = re.compile(r"(key )?(findings?|lessons?( learn(ed|t))?|learnings?|notes)\b:?", re.IGNORECASE)
_NOTHING = re.compile(r"[\W_]*(none|n/?a|nothing|no findings|no response)?[\W_]*", re.IGNORECASE)
_COMMENT = re.compile(r"^ {0,3}<!--(?:(?!<!--|-->).)*-->[ \t]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Finding:
    """Clean, redacted text. `anchors` are `REPO:PATH[#SYMBOL]`."""

    text: str
    kind: str = "finding"
    anchors: tuple[str, ...] = ()


class _Details(Model):
    kind: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] = "finding"
    anchors: Strings = ()


class _JsonFinding(_Details):
    text: str


def parse(source: str, name: str) -> list[Finding]:
    """The findings in a file's text: JSON, or Markdown's `##` sections, top-level list items or whole."""
    source = decoding.clean(source, name, limits.FINDINGS_FILE_BYTES)
    if fenced := _FENCED_JSON.fullmatch(source):
        # As a language model answers when it is asked for JSON.
        source = fenced[1]
    if _JSON_START.match(source):
        found = list(_from_json(decoding.parse_json(source, name), name))
    else:
        keys, body = frontmatter.parse(source, name)
        details = _Details.checked(keys, name)
        found = [(piece, details) for piece in _split(body)]
    findings = [
        Finding(
            redact(decoding.clean(words, f"{name} has a finding that", limits.MEMORY_BYTES)).strip(),
            d.kind,
            d.anchors,
        )
        for words, d in found
        if _says_something(words)
    ]
    if len(findings) > limits.FINDINGS_PER_FILE:
        raise BadInput(
            f"{name} holds {len(findings)} findings, and the limit is {limits.FINDINGS_PER_FILE}. "
            "Use `memory import` for bulk."
        )
    return findings


def _from_json(value: object, name: str) -> Iterator[tuple[str, _Details]]:
    if isinstance(value, dict):
        value = value.get("findings", [value])
    if not isinstance(value, list):
        raise BadInput(f"{name} is JSON, but not a list of strings or of objects with `text`.")
    for number, item in enumerate(value, 1):
        finding = _JsonFinding.checked(
            item if isinstance(item, dict) else {"text": item}, f"{name}, item {number}"
        )
        yield finding.text, finding


def _split(body: str) -> list[str]:
    sections = [section for section in markdown.sections(body) if section.level == 2]
    if not sections:
        return _items(body)
    lines = body.split("\n")
    spans = []
    for section in sections:
        content = "\n".join(lines[section.body - 1 : section.end]).strip("\n")
        is_label = _LABEL.fullmatch(section.title)
        spans.append(
            (section.start, section.end, _items(content) if is_label else [f"{section.title}\n\n{content}"])
        )
    return _with_prose(lines, spans)


def _items(body: str) -> list[str]:
    lines = body.split("\n")
    spans = []
    for item in markdown.list_items(body):
        if item.depth == 0:
            first, *rest = lines[item.start - 1 : item.end]
            spans.append(
                (item.start, item.end, [_MARKER.sub("", first, count=1) + "\n" + dedent("\n".join(rest))])
            )
    if spans:
        return _with_prose(lines, spans)
    first, _, remainder = _COMMENT.sub("", body).strip().partition("\n")
    is_label = first.startswith("#") and _LABEL.match(first.lstrip("# "))
    return [remainder if is_label else f"{first}\n{remainder}"]


def _with_prose(lines: list[str], spans: list[tuple[int, int, list[str]]]) -> list[str]:
    """The findings of each span of lines. Prose between them joins the nearest, so that none is lost."""
    groups: list[list[str]] = [[]]
    done = 0
    for start, end, found in [*spans, (len(lines) + 1, 0, [])]:
        groups[-1].append(_prose(lines[done : start - 1]))
        groups += [[piece] for piece in found if _says_something(piece)]
        done = end
    groups[:2] = [[part for group in groups[:2] for part in group]]
    return ["\n\n".join(part.rstrip() for part in group if part) for group in groups]


def _prose(lines: list[str]) -> str:
    """Without what only introduces findings: headings, a template's comments, a line ending in a colon."""
    block = _COMMENT.sub("", "\n".join(lines))
    block = re.sub(r"(?m)^#+ .*$|^.+\n=+$", "", block).strip() if "```" not in block else block.strip()
    return "" if block.endswith(":") and "\n" not in block else block


def _says_something(words: str) -> bool:
    return len(words.strip()) > 100 or not _NOTHING.fullmatch(words.strip())


def is_findings_file(relative: str) -> bool:
    """Whether a file at this path in a demand's folder holds findings that were written by hand."""
    path = PurePosixPath(relative)
    if (
        relative in (demand_folder.SPEC, demand_folder.PROGRESS)
        or path.parts[0] == demand_folder.ARTIFACTS_FOLDER
    ):
        return False
    if path.parts[0] == demand_folder.MEMORY_FOLDER and re.fullmatch(r"[0-9a-f]{8,}", path.stem):
        return False
    is_json = path.suffix == ".json" and path.parts[0].lower().startswith("finding")
    return not path.name.startswith(".") and (is_json or path.suffix.lower() in _SUFFIXES)


def committed_files(snapshot: Snapshot, demand_id: str) -> list[str]:
    """The findings files in a demand's folder."""
    folder = ids.folder(demand_id)
    return [entry.path for entry in snapshot.walk(folder) if is_findings_file(entry.path[len(folder) + 1 :])]


def read_committed(snapshot: Snapshot, path: str) -> list[Finding]:
    return decode(snapshot.read(path) or b"", path)


def decode(data: bytes, name: str) -> list[Finding]:
    return parse(decoding.decode(data, name, limits.FINDINGS_FILE_BYTES), name)


def files_on_disk(clone: Path, demand_id: str) -> list[str]:
    """The findings files in a demand's folder of a clone. Symbolic links are not followed."""
    clone = clone.resolve()
    folders = (path for path in clone.glob(f"{ids.FOLDER}/*") if path.name.casefold() == demand_id.casefold())
    found = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    paths = (file.relative_to(clone).as_posix() for file in found if file.resolve() == file)
    return sorted(path for path in paths if belongs_to(demand_id, path))


def belongs_to(demand_id: str, path: str) -> bool:
    """Whether a path from the top of the repository is one of a demand's findings files."""
    parts = path.split("/", 2)
    return len(parts) == 3 and parts[1].casefold() == demand_id.casefold() and is_findings_file(parts[2])
