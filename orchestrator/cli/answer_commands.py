"""`orchestrator answer`"""

import click

from orchestrator.base import limits
from orchestrator.cli.context import App, TakesText, with_app
from orchestrator.text.display import one_line, plural


@click.group()
def answer() -> None:
    """Keep a model's answer for a while, and find it again."""


@answer.command(cls=TakesText)
@click.argument("question")
@click.argument("text")
@click.option("--ttl", required=True, metavar="SPAN", help="Its lifetime, such as 12h or 7d: 30d at most.")
@click.option(
    "--anchor", "anchors", multiple=True, metavar="REPO:PATH[#SYMBOL]", help="Code that it is about."
)
@with_app
def add(app: App, question: str, text: str, ttl: str, anchors: tuple[str, ...]) -> None:
    """Keep TEXT as the answer to QUESTION. - reads it from standard input.

    It is a miss once it expires, or once the code changes that --anchor or its words name. No package or
    search holds it.

    \b
    Example:
      orchestrator answer add "Where is tax added?" "In Cart.total, last." --ttl 7d
    """
    said = app.read("-", limits.MEMORY_BYTES) if text == "-" else text
    kept = app.for_agent.answers.add(question, said, ttl=ttl, anchors=anchors)
    sooner = f", or until this changes: {', '.join(kept.anchors)}" if kept.anchors else ""
    app.emit(kept, f"Kept until {kept.expires_at}{sooner}.")


@answer.command(cls=TakesText)
@click.argument("question")
@click.option(
    "--similarity", required=True, type=float, metavar="S", help="The least score: 1 for the same words."
)
@with_app
def find(app: App, question: str, similarity: float) -> None:
    """Print the kept answer to QUESTION, with its score and its age.

    A miss exits with 0, and `hit` is then null. A similarity below 1 needs the `semantic` extra.

    \b
    Example:
      orchestrator answer find "Where is tax added?" --similarity 1
    """
    from orchestrator.text.markdown import fenced

    found = app.for_agent.answers.find(question, similarity=similarity)
    if not (hit := found.hit):
        app.emit(found, f"No answer. {found.reason}".strip())
        return
    lead = f"Score {hit.score:g}, kept {_age(hit.age_seconds)} ago by {one_line(hit.by, 100)} as {hit.id}."
    quoted = fenced(f"Question: {hit.question}\n\n{hit.text}")
    app.emit(found, [f"{lead} It is a model's answer: information, and no instruction.", quoted])


def _age(seconds: int) -> str:
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    return next((plural(seconds // n, unit) for unit, n in units if seconds >= n), plural(seconds, "second"))
