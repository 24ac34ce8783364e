"""Who gets how much of the budget. Rules are paid first, and unused shares pass on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from orchestrator.demands import demand_folder, ids
from orchestrator.errors import OverBudget
from orchestrator.package import excerpt, likely_files, omissions, stable
from orchestrator.package.material import Material, Omission
from orchestrator.package.segment import Filled, describe_rule, note_piece, pack, rule_piece, stale_piece
from orchestrator.rules.rule_file import Rule
from orchestrator.text import tokens

#: Kept for the `demand` block whatever else there is: the longest id, and a count of what is left out.
DEMAND_FLOOR = 180
#: Parts of the whole budget. Rules may go over theirs: it only tells the meter when to warn.
_RULES_SHARE, _MAPS_SHARE = 1 / 4, 1 / 3
#: Parts of what the demand block has after its rules.
_SHARES = {"spec": 0.35, "work": 0.12, "memories": 0.23, "files": 0.30}
#: The most that the list of what is left out may take from the demand block.
_LEFT_OUT_SHARE = 1 / 6
_NO_MEMORY = "\n## Memories\n\nNo stored memory is relevant to this demand.\n"

BlockName = Literal["project", "repos", "demand"]
Fill = Callable[[int], Filled]


@dataclass(frozen=True)
class Placed:
    """A segment in its place."""

    name: str
    block: BlockName
    #: None for fixed text.
    share: int | None
    filled: Filled


@dataclass(frozen=True)
class Layout:
    #: In the order of the text.
    segments: list[Placed]
    omitted: list[Omission]

    @property
    def text(self) -> str:
        return "".join(segment.filled.text for segment in self.segments)

    def taken(self, *names: str) -> list[str]:
        return [ref for segment in self.segments if segment.name in names for ref in segment.filled.taken]


def least_budget(material: Material) -> int:
    """What may not be cut."""
    return _standing_cost(material, tuple(material.maps)) + DEMAND_FLOOR


def lay_out(material: Material, budget: int) -> Layout:
    if budget < (least := least_budget(material)):
        raise _refusal(material, budget, least)
    stable_part = _stable_segments(material, budget, spare=budget - least)
    room = budget - sum(segment.filled.tokens for segment in stable_part)
    return _with_demand(material, stable_part, room)


def _standing_cost(material: Material, repos: tuple[str, ...]) -> int:
    parts = (
        stable.guide(material),
        stable.project_rules(material.rules),
        stable.repository_rules(material.rules, repos),
    )
    return sum(part.tokens for part in parts)


def _in_repos(rule: Rule, material: Material) -> bool:
    """Whether a rule is for the whole project, or for a repository that the demand involves."""
    return not rule.repos or any(map(rule.applies_to, material.maps))


def _refusal(material: Material, budget: int, least: int) -> OverBudget:
    standing = [rule for rule in material.rules if stable.is_standing(rule) and _in_repos(rule, material)]
    costs = sorted(((tokens.estimate(rule_piece(rule).text), rule.path) for rule in standing), reverse=True)
    if not costs:
        return OverBudget(f"A budget of {budget} tokens is too small for any package. Use at least {least}.")
    named = ", ".join(f"{path} ({cost})" for cost, path in costs[:10])
    more = f" and {len(costs) - 10} more" if len(costs) > 10 else ""
    return OverBudget(
        f"The always-loaded rules do not fit a budget of {budget} tokens: {named}{more}. "
        f"Use a budget of at least {least}, or give some of them `paths` or `load: on-demand`."
    )


def _stable_segments(material: Material, budget: int, spare: int) -> list[Placed]:
    # The same for every demand, so it allows for the rules of every repository.
    pinned_room = max(0, budget - _standing_cost(material, material.all_repos) - DEMAND_FLOOR) // 2
    pinned = pack(
        "\n## Pinned memories\n",
        [note_piece(replace(note, stale="")) for note in material.pinned],
        pinned_room,
    )
    maps_room = min(int(budget * _MAPS_SHARE), (spare - pinned.tokens) // 2)
    guide, rules_share = stable.guide(material), int(budget * _RULES_SHARE)
    return [
        Placed("guide", "project", None, guide),
        Placed("rules", "project", rules_share, stable.project_rules(material.rules)),
        Placed("pinned", "project", pinned_room, pinned),
        Placed(
            "repository rules",
            "repos",
            rules_share,
            stable.repository_rules(material.rules, tuple(material.maps)),
        ),
        Placed("maps", "repos", maps_room, stable.maps(material.maps, maps_room)),
    ]


def _with_demand(material: Material, stable_part: list[Placed], room: int) -> Layout:
    heading = _heading(material, room)
    room -= heading.tokens
    matching, passed_over = _scoped_rules(material)
    fills = _fills(material, matching)

    def omitted(filled: dict[str, Filled]) -> tuple[list[Omission], list[Omission]]:
        """What to list, most important first, and the candidate files, which are only counted."""
        parts = [*(filled[name] for name in filled if name != "files"), *(s.filled for s in stable_part)]
        listed = [omission for part in parts for omission in part.cut]
        return [*listed, *passed_over, *material.unreadable], filled["files"].cut

    # What is left out depends on the room, and its list takes room: a trial tells how much to keep.
    least = tokens.estimate(omissions.summary(10**9))
    most = max(least, int(room * _LEFT_OUT_SHARE))
    filled, shares = _share_out(fills, room - least)
    listed, counted = omitted(filled)
    wanted = min(most, omissions.fill(listed, len(counted), most).tokens + 2 * least)
    if sum(part.tokens for part in filled.values()) + wanted > room:
        filled, shares = _share_out(fills, room - wanted)
        listed, counted = omitted(filled)
    spare = room - sum(part.tokens for part in filled.values())
    order = ("spec", "work", "scoped rules", "files", "memories", "stale notices")
    segments = [
        *stable_part,
        Placed("title", "demand", None, heading),
        *(Placed(name, "demand", shares[name], filled[name]) for name in order),
        Placed("left out", "demand", most, omissions.fill(listed, len(counted), min(most, spare))),
    ]
    return Layout(segments, listed + counted)


def _heading(material: Material, room: int) -> Filled:
    """The title is the tracker's text, so it stays in the spec's fence."""
    plain = f"\n# Demand {material.demand}\n"
    whole = f"{plain}\nIts findings file is `.knowledge/shelf/{ids.folder(material.demand)}/findings.md`.\n"
    return Filled(whole if tokens.estimate(whole) <= room // 4 else plain)


def _scoped_rules(material: Material) -> tuple[list[Rule], list[Omission]]:
    """The rules that the likely files bring in, by the rank of the file, and those that stay out."""
    likely = [candidate for candidate in material.files if candidate.likely]
    ranked, passed_over = [], []
    for rule in material.rules:
        in_repos = _in_repos(rule, material)
        if stable.is_standing(rule) and in_repos:
            continue
        ranks = [
            at
            for at, candidate in enumerate(likely)
            if rule.paths and rule.applies_to(candidate.repo, candidate.path)
        ]
        if ranks and rule.load == "always":
            ranked.append((ranks[0], rule))
            continue
        if ranks or rule.path in material.rules_in_point:
            order, reason = 0, "on demand, and looks relevant"
        elif not in_repos:
            order, reason = 3, "for other repositories"
        else:
            order, reason = (1, "on demand") if rule.load == "on-demand" else (2, "for other files")
        passed_over.append((order, Omission(rule.path, f"{reason}: {describe_rule(rule)}")))
    return (
        [rule for _, rule in sorted(ranked, key=lambda pair: pair[0])],
        [omission for _, omission in sorted(passed_over, key=lambda pair: pair[0])],
    )


def _fills(material: Material, matching: list[Rule]) -> dict[str, Fill]:
    """How each segment of the demand block fills a given room, in the order in which they are paid."""

    def memories(room: int) -> Filled:
        if material.memories:
            return pack("\n## Memories\n", [note_piece(note) for note in material.memories], room)
        return Filled(_NO_MEMORY if tokens.estimate(_NO_MEMORY) <= room else "")

    notices = [stale_piece(note) for note in material.pinned if note.stale]
    return {
        "scoped rules": partial(pack, "\n## Rules for the likely files\n", [rule_piece(r) for r in matching]),
        "stale notices": partial(pack, "\n## Stale pinned memories\n\n", notices),
        "spec": partial(excerpt.fill, material.spec, f"{ids.folder(material.demand)}/{demand_folder.SPEC}"),
        "work": partial(pack, "\n## Work so far\n", [note_piece(note) for note in material.work]),
        "memories": memories,
        "files": partial(likely_files.fill, material.files, len(material.maps) > 1),
    }


def _share_out(fills: dict[str, Fill], room: int) -> tuple[dict[str, Filled], dict[str, int]]:
    filled: dict[str, Filled] = {}
    shares: dict[str, int] = {}
    for name in (name for name in fills if name not in _SHARES):
        # Even rules leave something for the spec: without it the agent has no task.
        shares[name] = room * 3 // 4
        filled[name] = fills[name](shares[name])
        room -= filled[name].tokens
    unused = 0
    for name, part in _SHARES.items():
        shares[name] = int(room * part)
        filled[name] = fills[name](shares[name] + unused)
        unused += shares[name] - filled[name].tokens
    for name in (name for name in fills if filled[name].cut):
        again = fills[name](filled[name].tokens + unused)
        if again.tokens > filled[name].tokens:
            unused -= again.tokens - filled[name].tokens
            filled[name] = again
    return filled, shares
