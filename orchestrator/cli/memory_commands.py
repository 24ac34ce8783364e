"""`orchestrator memory`"""

import json
import logging
import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.cli import TaskGroup, review_commands
from orchestrator.cli.context import FILE, App, TakesText, table, with_app
from orchestrator.text.display import human_size, one_line, plural

if TYPE_CHECKING:
    from orchestrator.api.memories.memory_views import ChangedMemories, MemoryHit, MemoryInfo

log = logging.getLogger(__name__)

_IDS = click.argument("ids", metavar="ID...", nargs=-1, required=True)
_repos = partial(click.option, "--repo", "repos", metavar="NAME", multiple=True)
_ONLY_REPOS = _repos(help="Leave out what belongs only to other repositories.")


@click.group(
    cls=TaskGroup,
    tasks={
        "Record and find": ("add", "rate", "search", "list"),
        "Review and correct": ("review", "accept", "confirm", "edit", "forget", "restore"),
        "Give more weight": ("pin", "unpin", "promote"),
        "Maintain": ("import", "export", "archive", "gc"),
    },
)
def memory() -> None:
    """Add, search and review findings and how-tos."""


@memory.command(cls=TakesText)
@click.argument("text")
@click.option(
    "--demand", metavar="ID", help="Keep it to this demand until it closes. Default: the sandbox's."
)
@click.option(
    "--kind",
    metavar="KIND",
    default="finding",
    help="finding (default), lesson, decision, debt, howto, instruction, or scratch (dropped at close).",
)
@click.option(
    "--anchor", "anchors", metavar="REPO:PATH[#SYMBOL]", multiple=True, help="Code that it is about."
)
@click.option("--supersedes", metavar="ID", multiple=True, help="A memory that this one replaces.")
@_repos(help="The repository that a how-to or instruction is for.")
@click.option(
    "--audience", metavar="NAME", multiple=True, help="Only for this kind of agent, such as reviewer."
)
@click.option("--private", is_flag=True, help="Keep it on this machine, for you alone.")
@with_app
def add(app: App, text: str, **options: Any) -> None:
    """Remember something. TEXT may be - for standard input.

    Files and symbols that the text clearly names are anchored too. The same words again are counted,
    not stored twice. A how-to or an instruction is in every package of its repositories.

    In a joined checkout, you recall it at once, and the team does when the branch lands.

    \b
    Examples:
      orchestrator memory add "Cart.total must round once, after tax"
      orchestrator memory add "Run one test file with: pytest -q FILE" --kind howto --repo shop
      orchestrator memory add "Show me the plan before a large change" --private
    """
    words = app.read("-", limits.MEMORY_BYTES) if text == "-" else text
    if not app.kb:
        from orchestrator.api.setup.find_project import require_own_knowledge

        require_own_knowledge()
    added = (app.project if options["private"] else app.for_agent).memories.add(words, **options)
    if added.twin:
        # A private memory and one of the team's cannot supersede each other.
        is_alike = added.twin.startswith("private/") == added.private
        advice = " To replace it, add this again with --supersedes." if is_alike else ""
        log.warning(f"{added.twin} says nearly the same.{advice}")
    scope = f"for {added.demand} until it closes" if added.demand else added.status
    if added.private:
        scope = "private"
    elif added.status != "active":
        scope = added.status
    elif added.demand and added.demand.startswith("branch-"):
        scope = "for you until the branch lands"
    outcome = "Remembered" if added.created else "Already known as"
    lines = [f"{outcome} {added.id} ({scope}, {plural(added.count, 'source')})."]
    app.emit(added, lines + [f"  anchored to {anchor}" for anchor in added.anchors])


@memory.command(cls=TakesText)
@click.argument("memory_id", metavar="ID")
@click.argument("text")
@click.option("--based-on", metavar="HASH", help="Refuse if its `hash` in `show --json` is no longer this.")
@with_app
def edit(app: App, memory_id: str, text: str, based_on: str | None) -> None:
    """Reword a memory. TEXT may be - for standard input.

    It keeps its id, pin and sources, and is tied to the code as it is now.

    If another memory has the new words, the two become that one.

    \b
    Example:
      orchestrator memory edit 3f2a9c41d07b "Cart.total must round once, before tax"
    """
    words = app.read("-", limits.MEMORY_BYTES) if text == "-" else text
    edited = app.project.memories.edit(memory_id, words, based_on=based_on)
    app.emit(edited, f"{edited.id} ({edited.status}) now says: {one_line(edited.text, 200)}")


@memory.command("import")
@click.argument("path", type=FILE)
@with_app
def import_(app: App, path: str) -> None:
    """Add many memories in one commit.

    PATH is JSON Lines: an export, or objects with `text` and optionally `date` and `source`. It may also be a
    folder of Markdown memories, as agent hosts and other tools keep them, or an export of mem0 or of the MCP
    memory server. Their tables of contents and notes about the user are left out.

    One bad line or file refuses the whole. Words that are stored already only gain a source.

    \b
    Examples:
      orchestrator memory import lessons.jsonl
      orchestrator memory import .serena/memories
    """
    memories = app.project.memories
    if path == "-":
        imported = memories.import_lines(app.read(path, limits.IMPORT_BYTES))
    else:
        imported = memories.import_path(path)
    lines = [f"Added {plural(imported.added, 'memory', 'memories')}; {imported.known:,} already known."]
    if imported.proposed:
        lines.append(f"{imported.proposed:,} of them wait for `orchestrator memory review`.")
    for reason in dict.fromkeys(one.reason for one in imported.left_out):
        places = [one.source for one in imported.left_out if one.reason == reason]
        more = f" and {len(places) - 5:,} more" * (len(places) > 5)
        lines.append(f"Left out ({reason}): {'; '.join(places[:5])}{more}")
    app.emit(imported, lines)


@memory.command()
@with_app
def export(app: App) -> None:
    """Print every memory with every field, as JSON Lines.

    Forgotten ones are included, and those of open demands are not.

    \b
    Example:
      orchestrator memory export > memories.jsonl
    """
    memories = app.project.memories.export()
    app.emit({"memories": memories}, (json.dumps(fields, ensure_ascii=False) for fields in memories))


@memory.command(cls=TakesText)
@click.argument("text", default="")
@click.option(
    "--limit",
    type=click.IntRange(min=1, max=10**9),
    metavar="N",
    default=8,
    help="The most hits to show (default 8).",
)
@click.option(
    "--file", "files", metavar="[REPO:]PATH", multiple=True, help="Also find what is anchored there."
)
@click.option(
    "--demand", metavar="ID", help="Also search this demand's own memories. Default: the sandbox's."
)
@click.option("--at", metavar="COMMIT", help="Search the knowledge as it was at this commit.")
@_ONLY_REPOS
@with_app
def search(app: App, text: str, **options: Any) -> None:
    """Find active memories by words, by file, or by both. TEXT may be - for standard input.

    \b
    Examples:
      orchestrator memory search "rounding of totals"
      orchestrator memory search --file shop/cart.py
    """
    words = app.read("-", limits.SPEC_BYTES) if text == "-" else text
    found = app.for_agent.memories.search(words, **options)
    app.emit(found, [line for hit in found.hits for line in _hit_lines(hit)] or "No memory matches.")


def _hit_lines(hit: "MemoryHit") -> Iterator[str]:
    age = [] if hit.age_days is None else [f"{plural(hit.age_days, 'day')} old" if hit.age_days else "today"]
    count = [plural(hit.count, "source")] if hit.count > 1 else []
    scope = [_scope(hit)] if _scope(hit) else []
    yield f"{hit.id if scope else hit.ref}  {hit.summary}"
    yield "    " + ", ".join(
        [hit.kind, *scope, *age, human_size(hit.size), *count, f"by {' and '.join(hit.matched_by)}"]
    )
    if hit.stale:
        yield f"    stale: {hit.stale_reason}"
    if hit.remark:
        yield f"    {hit.remark}"
    if hit.wrong:
        yield f"    rated wrong {plural(hit.wrong, 'time')}"
    if hit.twin:
        yield f"    nearly the same as {hit.twin}"
    if hit.changed_since:
        yield "    changed since that commit"


@memory.command("list")
@click.option(
    "--status",
    type=click.Choice(["active", "proposed", "superseded", "forgotten", "all"]),
    help="Default: active and proposed.",
)
@click.option(
    "--kind",
    type=click.Choice(["scratch", "finding", "lesson", "decision", "debt", "howto", "instruction", "fact"]),
    metavar="KIND",
    help="Only this kind, such as debt or fact.",
)
@click.option("--stale", is_flag=True, help="Only those that are stale.")
@click.option("--pinned", is_flag=True, help="Only those that are in every package.")
@click.option("--demand", metavar="ID", help="Only those that this demand reported, with its own.")
@click.option("--limit", type=click.IntRange(min=1, max=10**9), metavar="N", help="Only the newest N.")
@_ONLY_REPOS
@with_app
def list_(app: App, **filters: Any) -> None:
    """List memories, newest first, with their use and ratings.

    \b
    Example:
      orchestrator memory list --stale
    """
    listed = app.project.memories.list(**filters)
    app.emit({"memories": listed}, table(_row(one, one.twin, one.used) for one in listed) or "No memories.")


def _scope(one: "MemoryInfo") -> str:
    """Why an active memory is not the team's. Empty if it is."""
    folder = one.ref.partition("/")[0] if one.status == "active" else ""
    return {"private": "private", "demand": "unlanded"}.get(folder, "")


def _row(one: "MemoryInfo", twin: str | None = None, used: int = 0) -> tuple[str, ...]:
    state = "pinned" if one.pinned and one.status == "active" else one.status
    state = _scope(one) or state
    counts = {"delivered": used, "helped": one.helped, "wrong": one.wrong}
    notes = (
        f"for {', '.join(one.repos)}" if one.repos else "",
        f"on {', '.join(one.branches)}" if one.branches else "",
        f"audience {', '.join(one.audience)}" if one.audience else "",
        ", ".join(f"{name} {count}" for name, count in counts.items() if count),
        f"stale: {one.stale_reason}" if one.stale else "",
        "not landed" if one.unlanded else "",
        f"nearly the same as {twin}" if twin else "",
    )
    return one.id, one.kind, state, one.date[:10], one.summary + "".join(f"  [{n}]" for n in notes if n)


def _show(app: App, changed: "ChangedMemories") -> None:
    app.emit(changed, table(map(_row, changed.memories)))


@memory.command()
@_IDS
@with_app
def accept(app: App, ids: tuple[str, ...]) -> None:
    """Accept proposals, and vouch for agents' how-tos.

    An ID can also be that of a proposed change to a rule, a page or a memory, which is then applied.
    A stale memory or wiki page is confirmed too.

    \b
    Example:
      orchestrator memory accept 3f2a9c41d07b
    """
    _show(app, app.project.memories.accept(*ids))


@memory.command()
@_IDS
@with_app
def confirm(app: App, ids: tuple[str, ...]) -> None:
    """Say that memories which are stale or rated wrong still hold.

    Given the path of a wiki page, it ties the page to its sources as they are now.
    Withdrawn evidence is dropped, and a fact that would be left with none is refused.

    \b
    Example:
      orchestrator memory confirm 3f2a9c41d07b
    """
    _show(app, app.project.memories.confirm(*ids))


@memory.command()
@_IDS
@_repos(help="Only in the packages of this repository.")
@with_app
def pin(app: App, ids: tuple[str, ...], repos: tuple[str, ...]) -> None:
    """Put memories in every package (20 at most).

    \b
    Example:
      orchestrator memory pin 3f2a9c41d07b
    """
    _show(app, app.project.memories.pin(*ids, repos=repos))


@memory.command()
@_IDS
@with_app
def unpin(app: App, ids: tuple[str, ...]) -> None:
    """Recall pinned memories only when they are relevant.

    \b
    Example:
      orchestrator memory unpin 3f2a9c41d07b
    """
    _show(app, app.project.memories.unpin(*ids))


@memory.command()
@click.argument("memory_id", metavar="ID")
@click.option("--topic", required=True, metavar="TOPIC", help="One of the topics in orchestrator.toml.")
@click.option(
    "--evidence",
    metavar="REF",
    multiple=True,
    required=True,
    help="A commit (REPO@ID), file (REPO:PATH), demand, artifact, memory or knowledge path.",
)
@with_app
def promote(app: App, memory_id: str, topic: str, evidence: tuple[str, ...]) -> None:
    """Make a memory a fact, which the project vouches for.

    Every piece of evidence must resolve. If a name could be of two kinds, put commit:, file:, demand:,
    artifact:, memory: or record: before it. The fact goes stale when a file, symbol or record changes, or a
    memory is withdrawn.

    \b
    Example:
      orchestrator memory promote 3f2a9c41d07b --topic data --evidence shop:shop/cart.py
    """
    _show(app, app.project.memories.promote(memory_id, topic=topic, evidence=evidence))


@memory.command()
@click.argument("memory_id", metavar="ID")
@click.argument("verdict", metavar="helped|wrong", type=click.Choice(["helped", "wrong"]))
@click.option("--demand", metavar="ID", help="The demand that used it. Default: the sandbox's.")
@click.option("--reason", metavar="TEXT", default="", help="What is wrong with it, for whoever reviews it.")
@with_app
def rate(app: App, memory_id: str, verdict: str, demand: str | None, reason: str) -> None:
    """Say that a memory helped, or was wrong.

    A wrong one waits for review, and is marked in packages unless it is a pin, an instruction or a fact.

    \b
    Example:
      orchestrator memory rate 3f2a9c41d07b wrong --reason "Tax comes last since v2"
    """
    _show(app, app.for_agent.memories.rate(memory_id, verdict, demand=demand, reason=reason))


@memory.command()
@click.argument("ids", metavar="[ID...]", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Forget every memory. Asks for the words FORGET ALL.")
@with_app
def forget(app: App, ids: tuple[str, ...], everything: bool) -> None:
    """Take memories out of recall, or turn proposals down.

    Given the path of a wiki page, or the id of a kept answer, it deletes that. `restore` brings back a memory
    or a page.

    \b
    Examples:
      orchestrator memory forget 3f2a9c41d07b
      echo "FORGET ALL" | orchestrator memory forget --all
    """
    if everything == bool(ids):
        raise BadInput("Name the memories to forget, or pass --all, but not both.")
    memories = app.project.memories
    if not everything:
        _show(app, memories.forget(*ids))
        return
    if sys.stdin.isatty():
        click.echo("Type FORGET ALL to forget every memory of this project: ", nl=False, err=True)
    forgotten = memories.forget_all(sys.stdin.buffer.readline(100).decode("utf-8-sig", "replace").strip())
    app.emit(forgotten, f"Forgot {plural(len(forgotten.memories), 'memory', 'memories')}.")


@memory.command()
@_IDS
@with_app
def restore(app: App, ids: tuple[str, ...]) -> None:
    """Bring back forgotten or superseded memories, or a deleted page.

    \b
    Example:
      orchestrator memory restore 3f2a9c41d07b
    """
    _show(app, app.project.memories.restore(*ids))


@memory.command()
@with_app
def gc(app: App) -> None:
    """Drop dead answers, and the text of what was forgotten 30 days ago.

    The Git history keeps it.

    \b
    Example:
      orchestrator memory gc
    """
    emptied = app.project.memories.gc()
    answers = f" Dropped {plural(emptied.answers, 'kept answer')}." if emptied.answers else ""
    app.emit(emptied, f"Dropped the text of {plural(len(emptied.memories), 'memory', 'memories')}.{answers}")


memory.add_command(review_commands.review)
memory.add_command(review_commands.archive)
