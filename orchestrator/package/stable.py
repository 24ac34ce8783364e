"""The `project` and `repos` blocks, which a prompt cache can keep from one demand to the next."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from orchestrator.base import templating
from orchestrator.index.map import shrink
from orchestrator.package import excerpt, imported_rules
from orchestrator.package.imported_rules import RuleSection
from orchestrator.package.material import Material, Note, Omission
from orchestrator.package.segment import (
    NO_ROOM,
    BlockName,
    BudgetedSegment,
    SegmentText,
    describe_rule,
    instruction_piece,
    note_piece,
    pack,
    rule_piece,
)
from orchestrator.rules.rule_file import Rule
from orchestrator.text import markdown, tokens

#: The least tokens in which a map is useful: its commands, and a little more.
_USEFUL_MAP_TOKENS = 400

#: Tokens always reserved for the `demand` block: enough for the longest id and a count of what is left out.
DEMAND_FLOOR = 180
#: Fractions of the whole budget. Rules may exceed their share, which only tells the meter when to warn.
_RULES_SHARE, _INSTRUCTIONS_SHARE, _IMPORTED_SHARE, _MAPS_SHARE = 1 / 4, 1 / 8, 0.7, 1 / 3
#: The fractions of the budget that imported rules leave for maps and the demand, and maps for the demand.
_AFTER_IMPORTED, _AFTER_MAPS = 0.15, 1 / 4
#: Maps do not shrink below this fraction to make room for the demand. It is enough for their commands.
_LEAST_MAPS_SHARE = 1 / 16
_HOWTO_TOKENS, _STATE_TOKENS = 600, 200
#: With more repositories than this, those that hold the likely files go first where room is short.
_FEW_REPOS = 3
_OTHER_BRANCH = "\n## Warning: another branch\n"
_ORDER = (
    *("guide", "rules", "project imports", "instructions", "pinned", "state"),
    *("repository rules", "imported rules", "repo instructions", "repo pins", "how-tos", "cautions", "maps"),
)


class StableBlocks(Struct):
    #: In the order of the text.
    segments: list[BudgetedSegment] = field(default_factory=list)
    #: What imported rules have not used of their share, and their sections that are not in yet.
    imported_room: int = 0
    sections: list[RuleSection] = field(default_factory=list)

    @property
    def tokens(self) -> int:
        return sum(placed.filled.tokens for placed in self.segments)


def is_standing(rule: Rule) -> bool:
    """Whether a rule is for every package of its repositories."""
    return rule.load == "always" and not rule.paths


def required_rules(material: Material, repos: Sequence[str]) -> list[Rule]:
    """The rules that are never cut: always loaded, not scoped by path, and not imported."""
    return [rule for rule in _standing(material, repos) if not imported_rules.is_imported(rule)]


def required_tokens(material: Material, repos: Sequence[str]) -> int:
    return sum(placed.filled.tokens for placed in _required(material, repos, 0)) + DEMAND_FLOOR


def lay_out(material: Material, budget: int) -> StableBlocks:
    """Each segment gets room from what earlier ones left. Required ones go in even over the budget."""
    blocks = _Blocks(material, budget)
    blocks.fill_project()
    blocks.fill_repos()
    blocks.stable.segments.sort(key=lambda placed: _ORDER.index(placed.name))
    return blocks.stable


def _standing(material: Material, repos: Sequence[str]) -> list[Rule]:
    return [r for r in material.rules if is_standing(r) and (not r.repos or any(map(r.applies_to, repos)))]


def _required(material: Material, repos: Sequence[str], share: int) -> list[BudgetedSegment]:
    def whole(heading: str, rules: Sequence[Rule]) -> SegmentText:
        text = "".join(rule_piece(rule).text for rule in rules)
        return SegmentText(heading + text if rules else "", [rule.path for rule in rules])

    rules = required_rules(material, repos)
    guide = templating.fill(
        "guide.md", project=material.project, reading=material.reading, recording=material.recording
    )
    return [
        BudgetedSegment("guide", "project", None, SegmentText(guide)),
        BudgetedSegment("rules", "project", share, whole("\n## Rules\n", [r for r in rules if not r.repos])),
        BudgetedSegment(
            "repository rules",
            "repos",
            share,
            whole("\n## Repository rules\n", [r for r in rules if r.repos]),
        ),
        *cautions(material),
    ]


def cautions(material: Material) -> list[BudgetedSegment]:
    text = "".join(f"\n{caution}\n" for _, caution in sorted(material.cautions.items()))
    return [BudgetedSegment("cautions", "repos", None, SegmentText(_OTHER_BRANCH + text))] if text else []


class _Blocks:
    def __init__(self, material: Material, budget: int) -> None:
        self._material, self._budget = material, budget
        self._repos = tuple(material.maps)
        self._block: BlockName = "project"
        self._spare = 0
        required = _required(material, self._repos, int(budget * _RULES_SHARE))
        self.stable = StableBlocks(required, int(budget * _IMPORTED_SHARE))
        with_files = {candidate.repo for candidate in material.files if candidate.likely}
        narrows = len(self._repos) > _FEW_REPOS and with_files
        self._foremost = [name for name in self._repos if name in with_files or not narrows]

    def fill_project(self) -> None:
        """This block must be the same for every demand, so it reserves room for all repositories' rules."""
        material = self._material
        self._spare = max(0, self._budget - required_tokens(material, material.all_repos))
        self._instructions("instructions", "Instructions", [n for n in material.instructions if not n.repos])
        self._pins("pinned", "Pinned memories", [note for note in material.pinned if not note.repos])
        room = min(_STATE_TOKENS, self._spare // 4)
        self._place("state", room, excerpt.start_of_state(material.state, room))
        self._imported("project imports", [])

    def fill_repos(self) -> None:
        material, budget = self._material, self._budget
        self._block, self._spare = "repos", max(0, budget - self.stable.tokens - DEMAND_FLOOR)
        instructions, pins = ([n for n in own if n.repos] for own in (material.instructions, material.pinned))
        self._instructions("repo instructions", "Instructions for these repositories", instructions)
        self._pins("repo pins", "Pinned for these repositories", pins)
        self._howtos(min(_HOWTO_TOKENS, self._spare // 3))
        self._imported("imported rules", self._repos)
        leaving = max(
            self._spare - int(budget * _AFTER_MAPS) - self._kept_for_sections(),
            int(budget * _LEAST_MAPS_SHARE),
        )
        room = min(int(budget * _MAPS_SHARE), self._spare // 2, leaving)
        filled = _fill_maps(material.maps, self._repos, room)
        if filled.cut and room < _USEFUL_MAP_TOKENS * len(self._repos):
            filled = _fill_maps(material.maps, self._foremost, room)
        self._place("maps", room, filled)

    def _kept_for_sections(self) -> int:
        return self.stable.imported_room if self.stable.sections else 0

    def _place(self, name: str, share: int, filled: SegmentText) -> None:
        self.stable.segments.append(BudgetedSegment(name, self._block, share, filled))
        self._spare -= filled.tokens

    def _instructions(self, name: str, heading: str, notes: Sequence[Note]) -> None:
        room = min(int(self._budget * _INSTRUCTIONS_SHARE), self._spare // 2)
        self._place(name, room, pack(f"\n## {heading}\n", list(map(instruction_piece, notes)), room))

    def _pins(self, name: str, heading: str, notes: Sequence[Note]) -> None:
        # Staleness changes with the code, so it is reported in the demand block, and this block stays stable.
        pieces, room = [note_piece(replace(note, stale="")) for note in notes], self._spare // 2
        self._place(name, room, pack(f"\n## {heading}\n", pieces, room))

    def _howtos(self, room: int) -> None:
        def packed(notes: Sequence[Note]) -> SegmentText:
            pieces = [note_piece(replace(note, stale="")) for note in notes]
            return pack("\n## How work is done here\n", pieces, room)

        def is_remote(note: Note) -> bool:
            return bool(note.repos) and not set(note.repos) & set(self._foremost)

        filled = packed(self._material.howtos)
        self._place(
            "how-tos", room, packed(sorted(self._material.howtos, key=is_remote)) if filled.cut else filled
        )

    def _imported(self, name: str, repos: Sequence[str]) -> None:
        """Place the imported rules scoped to `repos` or, if that is empty, the project-wide ones."""
        leaving = max(0, int(self._budget * _AFTER_IMPORTED) - DEMAND_FLOOR)
        room = max(0, min(self.stable.imported_room, self._spare - leaving))
        standing = _standing(self._material, repos)
        rules = [r for r in standing if imported_rules.is_imported(r) and bool(r.repos) == bool(repos)]
        filled, left = imported_rules.standing(rules, room)
        if left and (remote := [r for r in rules if r.repos and not any(map(r.applies_to, self._foremost))]):
            filled, left = imported_rules.standing([rule for rule in rules if rule not in remote], room)
            reason = "for a repository with no likely file"
            filled.cut += [Omission(rule.path, f"{reason}: {describe_rule(rule)}") for rule in remote]
        self._place(name, room, filled)
        self.stable.imported_room = room - filled.tokens if rules else self.stable.imported_room
        self.stable.sections += left


def _fill_maps(stored: Mapping[str, str], shown: Collection[str], room: int) -> SegmentText:
    """The short form of each `shown` map, in equal parts of `room`. Unused room goes to the others."""
    filled, texts = SegmentText(), {}
    stored = {
        name: whole and shrink.lean(whole) if name in shown else whole for name, whole in stored.items()
    }
    others = sorted(name for name in stored if name not in shown and stored[name])
    line = f"\nAlso involved, each with a map at `index/NAME/map.md` on the shelf: {', '.join(others)}.\n"
    if others and tokens.estimate(line) <= room // 2:
        room -= tokens.estimate(line)
        filled.listed = {f"index/{name}/map.md" for name in others}
    by_size = sorted(shown, key=lambda name: (tokens.estimate(stored[name]), name))
    for done, name in enumerate(by_size):
        texts[name] = _fitted_map(name, stored[name], room // (len(by_size) - done))
        room -= tokens.estimate(texts[name])
    for name in sorted(stored):
        path = f"index/{name}/map.md"
        if not stored[name]:
            filled.cut.append(Omission(path, f"not indexed yet: run `orchestrator index update {name}`"))
        elif texts.get(name) != _map_section(name, stored[name]):
            filled.cut.append(Omission(path, f"{NO_ROOM}: the map of {name}"))
    filled.text = "".join(texts[name] for name in sorted(texts)) + (line if filled.listed else "")
    return filled


def _fitted_map(name: str, whole: str, room: int) -> str:
    if not whole:
        return ""
    if tokens.estimate(text := _map_section(name, whole)) <= room:
        return text
    # The heading and the fence add a little to what `shrink` counted.
    allowed = room
    while allowed > 0 and (shrunk := shrink.shrink(whole, allowed)):
        text = _map_section(name, shrunk)
        if (excess := tokens.estimate(text) - room) <= 0:
            return text
        allowed -= excess
    pointer = f"\n## Repository {name}\n\nHow to build and test it: `index/{name}/map.md` on the shelf.\n"
    return pointer if tokens.estimate(pointer) <= room else ""


def _map_section(name: str, text: str) -> str:
    """A map quotes its repository's prose, so it is fenced. Its notes are the team's own, and are not."""
    body, has_notes, notes = text.partition("\n")[2].partition(f"\n{shrink.NOTES}\n")
    quoted = markdown.fenced(markdown.nested(body.strip("\n"), 3), "markdown") if body.strip() else ""
    own = "\n" + markdown.nested((has_notes + notes).strip("\n"), 3) if has_notes else ""
    return f"\n## Repository {name}\n\nFrom `index/{name}/map.md`:\n{quoted}{own}"
