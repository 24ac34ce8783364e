"""`orchestrator demand`"""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.cli.context import FILE, OPTIONAL_ID, App, table, with_app
from orchestrator.text.display import human_size, one_line, plural

if TYPE_CHECKING:
    from orchestrator.api.demands.demand_views import DemandDetails, DemandSummary
    from orchestrator.demands.demand_folder import Status
    from orchestrator.demands.demand_links import Relation

_ID = click.argument("demand_id", metavar="ID")


@click.group()
def demand() -> None:
    """Open, claim, inspect and close pieces of work.

    Inside a sandbox, an optional ID defaults to the sandbox's demand.
    """


@demand.command("open")
@OPTIONAL_ID
@click.option("--title", metavar="TEXT", help="What is wanted, in a line.")
@click.option("--spec", type=FILE, metavar="FILE", help="Markdown, or a forge's or tracker's issue as JSON.")
@click.option(
    "--repo", "repos", multiple=True, metavar="NAME", help="A repository it involves. Default: all."
)
@click.option("--follows", metavar="ID", help="It is a follow-up to this demand, and needs no id of its own.")
@with_app
def open_(app: App, spec: str | None, **options: Any) -> None:
    """Open a demand, or update its spec.

    Opening again leaves the status alone. A Markdown spec's title is its first line, or `title` in its
    front matter. A follow-up has the same repositories, and an id made from its words.

    \b
    Example:
      gh issue view 482 --json title,body,url | orchestrator demand open 482 --spec -
    """
    text = None if spec is None else app.read(spec, limits.SPEC_BYTES)
    project = app.project if options["follows"] is None else app.for_agent
    opened = project.demands.open(spec=text, **options)
    app.emit(opened, _headline(opened))


@demand.command()
@click.argument("first", metavar="ID")
@click.argument("relation", type=click.Choice(["blocks", "parent", "relates", "follows"]))
@click.argument("second", metavar="ID")
@click.option("--remove", is_flag=True, help="Take the link back.")
@with_app
def link(app: App, first: str, relation: "Relation", second: str, remove: bool) -> None:
    """Link two demands.

    Each one's package then has the other's findings. A demand is not ready while one that blocks it is open.
    `A parent B` makes A the parent: it waits for B, and what blocks A blocks B too.

    `follows` means that the first came out of the second. A cycle is refused, except of `relates`.

    \b
    Example:
      orchestrator demand link PROJ-7 blocks PROJ-9
    """
    details = app.project.demands.link(first, relation, second, remove=remove)
    app.emit(details, _status(details))


@demand.command()
@OPTIONAL_ID
@click.option("--findings", type=FILE, metavar="FILE", help="What was learned: Markdown or JSON.")
@click.option(
    "--merged",
    multiple=True,
    metavar="NAME=COMMIT",
    help="A merge to record, and to index if it is on the tracked branch.",
)
@click.option("--abandoned", is_flag=True, help="It was not done: its findings are only proposed.")
@with_app
def close(
    app: App, demand_id: str | None, findings: str | None, merged: tuple[str, ...], abandoned: bool
) -> None:
    """Close a demand and commit its findings to memory.

    Inside a sandbox this also takes what the agent wrote on the shelf under demand/ID/. Without --merged,
    its how-tos then wait: for a person to accept them, a close from outside the sandbox, or the merge.

    A findings file gives one finding for each `##` section, or else each top-level list item, or else for
    the whole text. JSON is a list of strings, or of objects with `text` and optionally `kind` and
    `anchors`. Front matter sets those two for a whole file. `How-to:` starts a how-to. Reports such as
    "None" or "All tests pass" are dropped.

    A file that cannot be read is passed over with a warning. An unpushed findings* file stops the close
    instead, since it would be lost with the sandbox.

    \b
    Example:
      orchestrator demand close PROJ-7 --findings findings.md --merged api=4f2a91c
    """
    merges = {name: commit for name, _, commit in (merge.partition("=") for merge in merged)}
    if not all(merges.values()) or len(merges) < len(set(merged)):
        raise BadInput("--merged takes NAME=COMMIT, once for each repository, as in --merged api=4f2a91c.")
    text = None if findings is None else app.read(findings, limits.FINDINGS_FILE_BYTES)
    if findings and text:
        from orchestrator.demands.findings import parse

        # The file's name can say that it is JSON, and belongs in any complaint about it.
        parse(text, "The findings file" if findings == "-" else findings)
    closed = app.for_agent.demands.close(
        app.demand(demand_id), findings=text, merged=merges, abandoned=abandoned
    )
    from orchestrator.api.demands.demand_views import counted

    count = counted(closed.memories, closed.waiting if closed.proposed else ())
    kept = f", with {count}" if closed.memories else ""
    indexed = f" The index of {' and '.join(closed.indexed)} holds the merge." if closed.indexed else ""
    if others := [name for name in merges if name not in closed.indexed]:
        indexed += f" The commit of {' and '.join(others)} is recorded, and not indexed."
    lines = [f"{closed.id} is {closed.status}{kept}.{indexed}"]
    for heading, howtos in (
        ("These how-tos are now active, for every agent:", closed.active_howtos),
        ("These how-tos wait for a person. Accept one with `memory accept ID`:", closed.waiting_howtos),
    ):
        lines += [heading, *(f"  {one.id}  {one_line(one.text, 500)}" for one in howtos)] if howtos else []
    app.emit(closed, lines)


@demand.command()
@_ID
@with_app
def reopen(app: App, demand_id: str) -> None:
    """Open an ended demand again, or accept a proposed follow-up."""
    reopened = app.project.demands.reopen(demand_id)
    app.emit(reopened, f"{reopened.id} is open: {reopened.title}")


@demand.command("list")
@click.option("--status", type=click.Choice(["open", "closed", "abandoned"]), help="Only these.")
@click.option(
    "--ready", is_flag=True, help="Only those open, unclaimed and waiting for no other, the next one first."
)
@with_app
def list_(app: App, status: "Status | None", ready: bool) -> None:
    """List demands: open ones first, then the newest."""
    demands = app.for_agent.demands.list(status=status, ready=ready)
    rows = [(one.id, one.status, one_line(one.title, 80) + _obstacles(one)) for one in demands]
    app.emit({"demands": demands}, table(rows) or ("Nothing is ready." if ready else "No demands."))


def _obstacles(one: "DemandSummary") -> str:
    found = [f"held by {one.claim.holder}, {one.claim.presence()}"] if one.claim else []
    found += [f"blocked by {', '.join(one.blocked_by)}"] if one.blocked_by else []
    found += ["proposed"] if one.proposed and one.status == "open" else []
    return f" ({'; '.join(found)})" if found else ""


@demand.command()
@OPTIONAL_ID
@with_app
def show(app: App, demand_id: str | None) -> None:
    """Show a demand's status, criteria, progress and spec."""
    details = app.for_agent.demands.show(app.demand(demand_id))
    app.emit(details, [*_status(details), "", details.spec])


@demand.command()
@OPTIONAL_ID
@click.option(
    "--minutes",
    type=int,
    default=limits.DEFAULT_CLAIM_MINUTES,
    show_default=True,
    help="How long to hold it.",
)
@click.option("--next", "takes_next", is_flag=True, help="Pick the oldest ready demand, in place of ID.")
@click.option("--host", metavar="NAME", default="", help="The agent host that will work on it, for lists.")
@click.option("--model", metavar="NAME", default="", help="Its model, for lists.")
@with_app
def claim(app: App, demand_id: str | None, minutes: int, takes_next: bool, host: str, model: str) -> None:
    """Hold a demand for a while, as ORCHESTRATOR_ACTOR.

    Exits with 3 while anyone holds it, or with --next if nothing is ready. Nothing renews a claim.

    \b
    Example:
      orchestrator demand claim --next --host codex --json | jq -r .id
    """
    chosen = demand_id if takes_next else app.demand(demand_id)
    details = app.for_agent.demands.claim(chosen, minutes=minutes, next=takes_next, host=host, model=model)
    app.emit(details, _status(details))


@demand.command()
@OPTIONAL_ID
@click.option("--reason", metavar="TEXT", help="Why. It is needed to release someone else's claim.")
@with_app
def release(app: App, demand_id: str | None, reason: str | None) -> None:
    """End a claim, so that the demand can be taken again."""
    details = app.for_agent.demands.release(app.demand(demand_id), reason=reason)
    app.emit(details, _status(details))


@demand.command()
@OPTIONAL_ID
@click.option("--to", required=True, metavar="ACTOR", help="Who takes it over.")
@click.option("--reason", required=True, metavar="TEXT", help="Why.")
@with_app
def handoff(app: App, demand_id: str | None, to: str, reason: str) -> None:
    """Pass your claim to someone else."""
    details = app.for_agent.demands.handoff(app.demand(demand_id), to=to, reason=reason)
    app.emit(details, _status(details))


@demand.command()
@OPTIONAL_ID
@click.option("--save", metavar="TEXT", help="Replace the snapshot with this; - reads standard input.")
@with_app
def progress(app: App, demand_id: str | None, save: str | None) -> None:
    """Save a progress snapshot, or print it with the status.

    \b
    Example:
      orchestrator demand progress --save "Cause found in Cart.total. Next: a test."
    """
    demands, demand_id = app.for_agent.demands, app.demand(demand_id)
    if save is None:
        details = demands.show(demand_id)
    else:
        details = demands.save_progress(
            demand_id, app.read("-", limits.PROGRESS_BYTES) if save == "-" else save
        )
    app.emit(details, _status(details))


@demand.command()
@_ID
@click.argument("number", type=int)
@click.option("--evidence", metavar="REF", help="It is met: a commit, file, artifact or link shows it.")
@click.option("--waive", metavar="REASON", help="It does not have to be met.")
@with_app
def criterion(app: App, demand_id: str, number: int, evidence: str | None, waive: str | None) -> None:
    """Meet or waive an acceptance criterion.

    The criteria are the spec's task-list items, and the checklists of rules. `demand show` numbers them.

    \b
    Example:
      orchestrator demand criterion PROJ-7 2 --evidence api:tests/test_cart.py
    """
    details = app.for_agent.demands.decide(demand_id, number, evidence=evidence, waive=waive)
    app.emit(details, _status(details))


def _headline(one: "DemandSummary") -> str:
    return f"{one.id} is {'proposed' if one.proposed and one.status == 'open' else one.status}: {one.title}"


def _broken_rules(details: "DemandDetails") -> Iterator[str]:
    for rule in dict.fromkeys(one["rule"] for one in details.violations):
        states = Counter(one["state"] for one in details.violations if one["rule"] == rule)
        yield f"Broke {rule}: {', '.join(f'{count} {state}' for state, count in states.items())}"


def _status(details: "DemandDetails") -> Iterator[str]:
    from orchestrator.api.demands.demand_views import lateness
    from orchestrator.demands.demand_links import in_words

    yield _headline(details)
    if details.url:
        yield f"Ticket: {details.url}"
    if details.repos:
        yield f"Repositories: {', '.join(details.repos)}"
    if details.claim:
        yield f"Held by {details.claim.holder} until {details.claim.until}, {details.claim.presence()}"
    for linked in details.links:
        yield f"It {in_words(linked.type)} {linked.id}"
    for moved in details.handoffs:
        what = f"Handed from {moved['by']} to {moved['to']}" if moved["to"] else f"Released by {moved['by']}"
        yield f"{what}: {moved['reason']}"
    for one in details.criteria:
        guards = f"guards the {one.guards}" if one.guards != "close" else ""
        about = "; ".join(filter(None, (guards, lateness(one.written_before, one.guards))))
        line = f"Criterion {one.number} ({one.state}{': ' + one.note if one.note else ''}): {one.text}"
        yield line + (f" [{one.rule}]" if one.rule else "") + (f" ({about})" if about else "")
    for artifact in details.artifacts:
        yield f"Artifact: {artifact.ref} ({human_size(artifact.size)})"
    yield from _broken_rules(details)
    if details.closed_at:
        yield f"{details.status.capitalize()} at {details.closed_at}"
    if details.merged:
        yield f"Merged: {', '.join(details.merged)}"
    if details.files:
        yield f"Changed {plural(len(details.files), 'file')}: {one_line(', '.join(details.files), 500)}"
    if details.progress:
        yield f"\nProgress:\n{details.progress.rstrip()}"
