"""The `project` and `repos` blocks. Nothing of the demand reaches them, so a prompt cache can keep them."""

from collections.abc import Mapping, Sequence

from orchestrator import templating
from orchestrator.index.map.shrink import shrink
from orchestrator.package.material import Material, Omission
from orchestrator.package.segment import NO_ROOM, Filled, rule_piece
from orchestrator.rules.rule_file import Rule
from orchestrator.text import markdown, tokens


def guide(material: Material) -> Filled:
    return Filled(templating.render("guide.md.j2", project=material.project, recording=material.recording))


def is_standing(rule: Rule) -> bool:
    """Whether a rule is in every package of its repositories, and so is never left out."""
    return rule.load == "always" and not rule.paths


def project_rules(rules: Sequence[Rule]) -> Filled:
    return _whole("\n## Rules\n", [rule for rule in rules if is_standing(rule) and not rule.repos])


def repository_rules(rules: Sequence[Rule], repos: Sequence[str]) -> Filled:
    chosen = [r for r in rules if is_standing(r) and r.repos and any(map(r.applies_to, repos))]
    return _whole("\n## Repository rules\n", chosen)


def _whole(heading: str, rules: Sequence[Rule]) -> Filled:
    text = "".join(rule_piece(rule).text for rule in rules)
    return Filled(heading + text if rules else "", [rule.path for rule in rules])


def maps(stored: Mapping[str, str], room: int) -> Filled:
    """Each map within an equal part of `room`. What a short one leaves passes to the longer ones."""
    filled, texts = Filled(), {}
    by_size = sorted(stored, key=lambda name: (tokens.estimate(stored[name]), name))
    for done, name in enumerate(by_size):
        path, part = f"index/{name}/map.md", room // (len(by_size) - done)
        texts[name] = _fit_map(name, stored[name], part)
        room -= tokens.estimate(texts[name])
        if not stored[name]:
            filled.cut.append(Omission(path, f"not indexed yet: run `orchestrator index update {name}`"))
        elif texts[name] != _as_section(name, stored[name]):
            filled.cut.append(Omission(path, f"{NO_ROOM}: the whole map of {name}"))
    filled.text = "".join(texts[name] for name in sorted(texts))
    return filled


def _fit_map(name: str, whole: str, room: int) -> str:
    if not whole:
        return ""
    if tokens.estimate(text := _as_section(name, whole)) <= room:
        return text
    # Moving headings down and fencing can add a little to what `shrink` counted.
    allowed = room
    while allowed > 0 and (shrunk := shrink(whole, allowed)):
        text = _as_section(name, shrunk)
        if (excess := tokens.estimate(text) - room) <= 0:
            return text
        allowed -= excess
    pointer = _as_section(name, f"# {name}\n\nHow to build and test it: `index/{name}/map.md` on the shelf.")
    return pointer if tokens.estimate(pointer) <= room else ""


def _as_section(name: str, text: str) -> str:
    body = text.partition("\n")[2].strip("\n")
    return f"\n## Repository {name}\n\n{markdown.nested(body, 3)}"
