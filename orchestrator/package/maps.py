"""The maps segment. A map quotes its repository's own prose, so it is fenced."""

from collections.abc import Collection, Mapping

from orchestrator.index.map import shrink
from orchestrator.package.material import Omission
from orchestrator.package.segment import NO_ROOM, Filled
from orchestrator.text import markdown, tokens

#: The least tokens in which a map is useful: its commands, and a little more.
USEFUL = 400


def fill(stored: Mapping[str, str], shown: Collection[str], room: int) -> Filled:
    """The short form of each `shown` map, in equal parts of `room`. Unused room goes to the others."""
    filled, texts = Filled(), {}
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
        texts[name] = _fitted(name, stored[name], room // (len(by_size) - done))
        room -= tokens.estimate(texts[name])
    for name in sorted(stored):
        path = f"index/{name}/map.md"
        if not stored[name]:
            filled.cut.append(Omission(path, f"not indexed yet: run `orchestrator index update {name}`"))
        elif texts.get(name) != _as_section(name, stored[name]):
            filled.cut.append(Omission(path, f"{NO_ROOM}: the map of {name}"))
    filled.text = "".join(texts[name] for name in sorted(texts)) + (line if filled.listed else "")
    return filled


def _fitted(name: str, whole: str, room: int) -> str:
    if not whole:
        return ""
    if tokens.estimate(text := _as_section(name, whole)) <= room:
        return text
    # The heading and the fence add a little to what `shrink` counted.
    allowed = room
    while allowed > 0 and (shrunk := shrink.shrink(whole, allowed)):
        text = _as_section(name, shrunk)
        if (excess := tokens.estimate(text) - room) <= 0:
            return text
        allowed -= excess
    pointer = f"\n## Repository {name}\n\nHow to build and test it: `index/{name}/map.md` on the shelf.\n"
    return pointer if tokens.estimate(pointer) <= room else ""


def _as_section(name: str, text: str) -> str:
    """The map is fenced, but its notes are not: the team wrote those in the knowledge repository."""
    body, has_notes, notes = text.partition("\n")[2].partition(f"\n{shrink.NOTES}\n")
    quoted = markdown.fenced(markdown.nested(body.strip("\n"), 3), "markdown") if body.strip() else ""
    own = "\n" + markdown.nested((has_notes + notes).strip("\n"), 3) if has_notes else ""
    return f"\n## Repository {name}\n\nFrom `index/{name}/map.md`, which has its whole layout:\n{quoted}{own}"
