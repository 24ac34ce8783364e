"""Memories: the list with its filters and search, one memory, and what a form can do to them."""

from collections.abc import Sequence

from orchestrator.api.inspector import FORGET_ALL, MEMORY_KINDS, Memory
from orchestrator.api.memories.memory_views import ChangedMemories
from orchestrator.base import clock
from orchestrator.base.errors import BadInput, Conflict, Refused
from orchestrator.text.display import headline, one_line, plural
from orchestrator.web.addresses import address, address_of
from orchestrator.web.visit import Action, Html, Redirect, Screen, Visit

_MOST_FOUND = 50
_TABS = {
    "all": "All",
    "learned": "New",
    "pinned": "Pinned",
    "commands": "Commands",
    "proposed": "Proposed",
    "stale": "Stale",
    "wrong": "Rated wrong",
    "used": "Most used",
    "unused": "Never used",
    "forgotten": "Forgotten",
}


def memories(visit: Visit) -> Html:
    view, repo, kind, words = visit.query("view") or "all", *map(visit.query, ("repo", "kind", "q"))
    if view not in _TABS or kind not in ("", *MEMORY_KINDS):
        raise BadInput(f"'{one_line(kind if view in _TABS else view, 40)}' is no view or kind of memories.")
    inspector, groups = visit.inspector, {name: name for name in _TABS}
    groups["learned"] = clock.stamp(clock.start_of(visit.query("since") or "7d"))
    if not visit.may("proposals"):
        del groups["proposed"]
    if view not in groups:
        raise Refused("Only an admin is shown the proposals.")
    chosen: Sequence[Memory] = inspector.memories(groups[view], repo, kind)
    by_meaning = False
    if words:
        search = visit.project.memories.search(words, limit=_MOST_FOUND, repos=repo.split())
        hits = [hit.ref for hit in search.hits]
        chosen = inspector.matching(words, hits, _MOST_FOUND, groups[view], repo, kind)
        by_meaning = inspector.config.memory.semantic and not search.notices
    tabs = [(name, _TABS[name], inspector.count(group, repo, kind)) for name, group in groups.items()]
    shown = {"view": view, "tabs": tabs, "kinds": MEMORY_KINDS, "by_meaning": by_meaning, "most": _MOST_FOUND}
    return Html("memories", shown | {"listed": visit.paginate(chosen), "since": groups["learned"]})


def memory(visit: Visit) -> Html:
    return Html("memory", visit.inspector.memory(visit.inputs.name))


def forgetting_all(visit: Visit) -> Html:
    return Html("forget_all", {"going": visit.inspector.forgettable(), "words": FORGET_ALL})


def _forget_all(visit: Visit) -> Redirect:
    forgotten = visit.project.memories.forget_all(visit.field("confirmation").strip()).memories
    message = f"Forgot {plural(len(forgotten), 'memory', 'memories')}."
    return Redirect(message, address("memories", view="forgotten"), undo=address("memories"))


def _message(what: str, changed: ChangedMemories) -> str:
    return f"{what}: {headline(changed.memories[0].text, 70)}"


def _as_shown(visit: Visit) -> str:
    """The memory that a form names, unless its words have changed since the form was shown."""
    found = visit.inspector.find_memory(ref := visit.field("id"))
    if found and found.hash != visit.field("based_on"):
        raise Conflict(f"The memory {found.id} has been reworded since it was shown. Read it again.")
    return ref


def _simple(operation: str, past: str) -> Action:
    def run(visit: Visit) -> Redirect:
        changed = getattr(visit.project.memories, operation)(_as_shown(visit))
        outcome = f"{past}, with a warning" if visit.warnings else past
        return Redirect(_message(outcome, changed), undo=visit.inputs.here())

    return Action(operation, run)


def _remember(visit: Visit) -> Redirect:
    added = visit.project.memories.add(
        visit.field("text"),
        demand=visit.grant.own_demand,
        kind=visit.field("kind") or "finding",
        anchors=visit.lines("anchors"),
        repos=visit.lines("repo"),
    )
    outcome = "Remembered" if added.created else "This was known already"
    if added.demand:
        return Redirect(f"{outcome}, for {added.demand} until it closes.", address("demands", added.demand))
    twin = f" {added.twin} says nearly the same." if added.twin else ""
    return Redirect(
        f"{outcome}{'' if added.status == 'active' else f' ({added.status})'}.{twin}", address("memories")
    )


def _edit(visit: Visit) -> Redirect:
    ref, here = visit.field("id"), visit.inputs.here(edit="")
    edited = visit.project.memories.edit(ref, visit.field("text"), based_on=visit.field("based_on"))
    if "/" not in ref and edited.id != ref:
        return Redirect(
            "This memory had those words already, so the two are now one.", address_of(edited.id), here
        )
    return Redirect("Saved.", here, undo=here)


def _promote(visit: Visit) -> Redirect:
    topic, evidence = visit.field("topic"), visit.lines("evidence")
    changed = visit.project.memories.promote(_as_shown(visit), topic=topic, evidence=evidence)
    return Redirect(_message("Now a fact", changed), undo=visit.inputs.here())


def _rate(visit: Visit) -> Redirect:
    verdict, demand = visit.field("verdict"), visit.grant.own_demand
    if not verdict:
        raise BadInput("Say whether it helped or is wrong.")
    changed = visit.project.memories.rate(
        _as_shown(visit), verdict, demand=demand, reason=visit.field("reason")
    )
    return Redirect(_message("Rated", changed), undo=visit.inputs.here())


ACTIONS = {
    "accept": _simple("accept", "Accepted"),
    "confirm": _simple("confirm", "Confirmed"),
    "pin": _simple("pin", "Pinned"),
    "unpin": _simple("unpin", "Unpinned"),
    "forget": _simple("forget", "Forgotten"),
    "restore": _simple("restore", "Restored"),
    "remember": Action("remember", _remember),
    "edit": Action("edit", _edit),
    "promote": Action("promote", _promote),
    "rate": Action("rate", _rate),
}
_FORGET_ALL = {"forget_all": Action("forget_all", _forget_all)}
SCREENS = [
    Screen("/memories", "Memories", memories, "recall", ACTIONS),
    Screen("/memories/{name:path}", "Memories", memory, "read", ACTIONS),
    Screen("/forget-all", "Memories", forgetting_all, "forget_all", _FORGET_ALL),
]
