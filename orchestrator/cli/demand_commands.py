"""`orchestrator demand`"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from orchestrator import limits
from orchestrator.cli.context import FILE, App, table, with_app
from orchestrator.errors import BadInput
from orchestrator.text.display import human_size, one_line, plural

if TYPE_CHECKING:
    from orchestrator.app.demand_views import DemandDetails
    from orchestrator.demands.demand_folder import Status

_ID = click.argument("demand_id", metavar="ID")
_ID_OR_SANDBOX = click.argument("demand_id", metavar="[ID]", required=False)


@click.group()
def demand() -> None:
    """Open, claim, inspect and close tickets.

    Inside a sandbox, an optional ID defaults to the sandbox's demand.
    """


@demand.command("open")
@_ID
@click.option("--title", metavar="TEXT", help="What is wanted, in a line.")
@click.option(
    "--spec", type=FILE, metavar="FILE", help="Markdown, or a GitHub, GitLab or Jira issue as JSON."
)
@click.option(
    "--repo", "repos", multiple=True, metavar="NAME", help="A repository it involves. Default: all."
)
@with_app
def open_(app: App, demand_id: str, title: str | None, spec: str | None, repos: tuple[str, ...]) -> None:
    """Open a demand, or update its spec.

    \b
    Example:
      gh issue view 482 --json title,body,url | orchestrator demand open 482 --spec -
    """
    text = None if spec is None else app.read(spec, limits.SPEC_BYTES)
    opened = app.project.demands.open(demand_id, title=title, spec=text, repos=repos)
    app.emit(opened, f"{opened.id} is {opened.status}: {opened.title}")


@demand.command()
@_ID_OR_SANDBOX
@click.option("--findings", type=FILE, metavar="FILE", help="What was learned: Markdown or JSON.")
@click.option("--merged", multiple=True, metavar="NAME=COMMIT", help="A merge to index in the same commit.")
@click.option("--abandoned", is_flag=True, help="It was not done: its findings are only proposed.")
@with_app
def close(
    app: App, demand_id: str | None, findings: str | None, merged: tuple[str, ...], abandoned: bool
) -> None:
    """Close a demand and commit its findings to memory.

    Inside a sandbox this also takes what the agent wrote on the shelf under demand/ID/.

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
    count = plural(len(closed.memories), "memory", "memories")
    kept = f", with {count}{' to review' if closed.proposed else ''}" if closed.memories else ""
    indexed = f" The index of {' and '.join(merges)} holds the merge." if merges else ""
    app.emit(closed, f"{closed.id} is {closed.status}{kept}.{indexed}")


@demand.command()
@_ID
@with_app
def reopen(app: App, demand_id: str) -> None:
    """Open a closed or abandoned demand again."""
    reopened = app.project.demands.reopen(demand_id)
    app.emit(reopened, f"{reopened.id} is open: {reopened.title}")


@demand.command("list")
@click.option("--status", type=click.Choice(["open", "closed", "abandoned"]), help="Only these.")
@with_app
def list_(app: App, status: "Status | None") -> None:
    """List demands: open ones first, then the newest."""
    demands = app.for_agent.demands.list(status=status)
    rows = [
        (
            one.id,
            one.status,
            one_line(one.title, 80) + (f" (held by {one.claim.holder})" if one.claim else ""),
        )
        for one in demands
    ]
    app.emit({"demands": demands}, table(rows) or "No demands.")


@demand.command()
@_ID_OR_SANDBOX
@with_app
def show(app: App, demand_id: str | None) -> None:
    """Show a demand's status, criteria, progress and spec."""
    details = app.for_agent.demands.show(app.demand(demand_id))
    app.emit(details, [*_status(details), "", details.spec])


@demand.command()
@_ID_OR_SANDBOX
@click.option(
    "--minutes",
    type=int,
    default=limits.DEFAULT_CLAIM_MINUTES,
    show_default=True,
    help="How long to hold it.",
)
@with_app
def claim(app: App, demand_id: str | None, minutes: int) -> None:
    """Hold a demand for a while, as ORCHESTRATOR_ACTOR.

    Exits with 3 while anyone holds it. Nothing renews a claim.
    """
    details = app.for_agent.demands.claim(app.demand(demand_id), minutes=minutes)
    app.emit(details, _status(details))


@demand.command()
@_ID_OR_SANDBOX
@click.option("--to", required=True, metavar="ACTOR", help="Who takes it over.")
@click.option("--reason", required=True, metavar="TEXT", help="Why.")
@with_app
def handoff(app: App, demand_id: str | None, to: str, reason: str) -> None:
    """Pass your claim to someone else."""
    details = app.for_agent.demands.handoff(app.demand(demand_id), to=to, reason=reason)
    app.emit(details, _status(details))


@demand.command()
@_ID_OR_SANDBOX
@click.option("--save", metavar="TEXT", help="Replace the snapshot with this; - reads standard input.")
@with_app
def progress(app: App, demand_id: str | None, save: str | None) -> None:
    """Save a progress snapshot, or get it back with the demand's status.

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

    The criteria are the spec's task-list items. `demand show` numbers them.

    \b
    Example:
      orchestrator demand criterion PROJ-7 2 --evidence api:tests/test_cart.py
    """
    if evidence is not None and waive is None:
        details = app.for_agent.demands.meet(demand_id, number, evidence=evidence)
    elif waive is not None and evidence is None:
        details = app.for_agent.demands.waive(demand_id, number, reason=waive)
    else:
        raise BadInput("Give either --evidence or --waive.")
    app.emit(details, _status(details))


def _status(details: "DemandDetails") -> Iterator[str]:
    yield f"{details.id} is {details.status}: {details.title}"
    if details.url:
        yield f"Ticket: {details.url}"
    if details.repos:
        yield f"Repositories: {', '.join(details.repos)}"
    if details.claim:
        yield f"Held by {details.claim.holder} until {details.claim.until}"
    for moved in details.handoffs:
        yield f"Handed from {moved['by']} to {moved['to']}: {moved['reason']}"
    for one in details.criteria:
        yield f"Criterion {one.number} ({one.state}{': ' + one.note if one.note else ''}): {one.text}"
    for artifact in details.artifacts:
        yield f"Artifact: {artifact.ref} ({human_size(artifact.size)})"
    if details.closed_at:
        yield f"{details.status.capitalize()} at {details.closed_at}"
    if details.merged:
        yield f"Merged: {', '.join(details.merged)}"
    if details.files:
        yield f"Changed {plural(len(details.files), 'file')}: {one_line(', '.join(details.files), 500)}"
    if details.progress:
        yield f"\nProgress:\n{details.progress.rstrip()}"
