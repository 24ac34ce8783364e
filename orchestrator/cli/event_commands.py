"""`event`: what a CI job runs."""

import click

from orchestrator import limits
from orchestrator.cli.context import FILE, App, with_app
from orchestrator.text import decoding


@click.command()
@click.option(
    "--payload", type=FILE, metavar="FILE", help="A webhook's body, instead of this CI job's event."
)
@click.option(
    "--source",
    type=click.Path(),
    metavar="PATH",
    help="A checkout to take objects from. Default: the job's own.",
)
@with_app
def event(app: App, payload: str | None, source: str | None) -> None:
    """Act on a GitHub or GitLab event, in one commit.

    A push or merge updates the index and closes the demands that it names, with its findings. A labelled
    issue opens, updates, closes or reopens its demand. Any other event does nothing and says why.

    \b
    Examples:
      orchestrator event                          (in GitHub Actions or GitLab CI)
      orchestrator event --payload webhook.json
    """
    if payload is None:
        handled = app.project.events.handle_job(source=source)
    else:
        body = decoding.parse_json(app.read(payload, limits.EVENT_BYTES), "The payload")
        handled = app.project.events.handle(body, source=source)
    app.emit(handled, (action.message for action in handled.actions))
