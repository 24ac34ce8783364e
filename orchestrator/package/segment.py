"""A segment is one part of a package with its own share of the budget."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct, field

from orchestrator.package.material import Note, Omission
from orchestrator.rules.rule_file import Rule
from orchestrator.text import markdown, tokens
from orchestrator.text.display import one_line

NO_ROOM = "no room in the budget"

BlockName = Literal["project", "repos", "demand"]

_LEFT_OUT = "\n## Left out\n\nOpen any of these with `orchestrator show REF`.\n\n"


class SegmentText(Struct):
    """What a segment holds when given some room. The text ends with a line end, so costs add up."""

    text: str = ""
    #: References of what went in.
    taken: list[str] = field(default_factory=list)
    #: What did not fit.
    cut: list[Omission] = field(default_factory=list)
    #: The references in `cut` that `text` already names.
    listed: set[str] = field(default_factory=set)

    @property
    def tokens(self) -> int:
        return tokens.estimate(self.text)


class BudgetedSegment(Struct, frozen=True):
    """A segment in its place."""

    name: str
    block: BlockName
    #: None for fixed text.
    share: int | None
    filled: SegmentText


class Piece(NamedTuple):
    """Something that goes in whole or not at all."""

    ref: str
    text: str
    #: What to say of it if it is left out.
    about: str


def pack(heading: str, pieces: Sequence[Piece], room: int) -> SegmentText:
    """As many pieces as fit, in order, under a heading. A large one does not keep later ones out."""
    filled = SegmentText()
    room -= tokens.estimate(heading)
    for piece in pieces:
        cost = tokens.estimate(piece.text)
        if cost <= room:
            room -= cost
            filled.text += piece.text
            filled.taken.append(piece.ref)
        else:
            filled.cut.append(Omission(piece.ref, f"{NO_ROOM}: {piece.about}"))
    filled.text = heading + filled.text if filled.text else ""
    return filled


def rule_piece(rule: Rule) -> Piece:
    scope = f" (for {', '.join(map(markdown.code, rule.paths))})" if rule.paths else ""
    text = f"\n### {markdown.code(rule.path)}{scope}\n\n{markdown.nested(rule.text, 4)}"
    return Piece(rule.path, text if rule.text else "", describe_rule(rule))


def describe_rule(rule: Rule) -> str:
    scopes = [
        f"{key}: {', '.join(values)}"
        for key, values in (("paths", rule.paths), ("repos", rule.repos), ("audience", rule.audience))
        if values
    ]
    return one_line(rule.description, 160) + (f" [{one_line('; '.join(scopes), 160)}]" if scopes else "")


def note_piece(note: Note) -> Piece:
    stale = f" STALE, check before you rely on it: {markdown.code(note.stale)}" if note.stale else ""
    text = f"{_label(note)}{stale}\n{markdown.fenced(note.text)}"
    return Piece(note.ref, text, one_line(note.text, 70))


def instruction_piece(note: Note) -> Piece:
    """An instruction is meant to be obeyed, so it is not fenced as information."""
    return Piece(note.ref, f"{_label(note)}\n{markdown.nested(note.text, 4)}", one_line(note.text, 70))


def _label(note: Note) -> str:
    return f"\n{note.label} {markdown.code(note.ref)}" + "".join(f" {remark}" for remark in note.remarks)


def stale_piece(note: Note) -> Piece:
    """A stale notice for a memory in a stable block, whose own text must not change with the code."""
    return Piece(note.ref, f"- {markdown.code(note.ref)}: {markdown.code(note.stale)}\n", "that it is stale")


def left_out_count(count: int) -> str:
    """The shortest form of `left_out`. The budget always has room for it."""
    return f"\n{count} more left out: `orchestrator meter` lists them.\n"


def left_out(omitted: Sequence[Omission], unlisted: int, room: int) -> SegmentText:
    """The last segment: as many of `omitted` as fit, then a count of the rest and of `unlisted` others."""
    lines = [f"{one_line(omission.ref, 300)}: {omission.reason}\n" for omission in omitted]

    def render(count: int) -> str:
        rest = len(lines) - count + unlisted
        listed = _LEFT_OUT + markdown.fenced("".join(lines[:count])) if count else ""
        return listed + (left_out_count(rest) if rest else "")

    count = tokens.fitting(lines, room - tokens.estimate(_LEFT_OUT))
    while count and tokens.estimate(render(count)) > room:
        count -= 1
    return SegmentText(render(count))
