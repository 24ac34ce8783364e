"""The forges and trackers that are known, and which of them a payload, a job or an issue comes from."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator.demands.spec import Spec
from orchestrator.errors import BadInput
from orchestrator.forges import github, gitlab, jira
from orchestrator.forges.event_model import Event, Ignored
from orchestrator.forges.forge import Delivery, Forge, Tracker

#: The first that recognises something gets it. Others imitate GitHub, so it comes last.
FORGES: tuple[Forge, ...] = (gitlab, github)
TRACKERS: tuple[Tracker, ...] = (jira, *FORGES)


def sender_of(delivery: Delivery) -> Forge | None:
    return next((forge for forge in FORGES if forge.recognise(delivery)), None)


def event_of(delivery: Delivery) -> Event:
    if forge := sender_of(delivery):
        return forge.parse(delivery)
    return Ignored(f"{delivery.origin} is not an event of {_either(FORGES)}.")


def event_of_job(variables: Mapping[str, str]) -> Event:
    for forge in FORGES:
        if cause := forge.job(variables):
            return event_of(cause) if isinstance(cause, Delivery) else cause
    raise BadInput(
        f"There is no event: this is no CI job of {_either(FORGES)}. "
        "Pass a webhook's body with --payload, or run `orchestrator index update`."
    )


def job_folder(variables: Mapping[str, str]) -> Path | None:
    """Where the CI job has its checkout, if it made one."""
    folders = filter(None, (variables.get(forge.CHECKOUT_VARIABLE) for forge in FORGES))
    return next((Path(folder) for folder in folders if Path(folder, ".git").exists()), None)


def ticket_of(export: object) -> Spec:
    """From one issue's JSON, alone or as a list's only item."""
    if isinstance(export, list) and len(export) == 1:
        export = export[0]
    for tracker in TRACKERS:
        if isinstance(export, dict) and (ticket := tracker.ticket(export)):
            return ticket
    raise BadInput(
        f"The spec is JSON, but not one {_either(TRACKERS)} issue: it has no `title` or `fields.summary`. "
        "Export one issue, as with `gh issue view 12 --json title,body,url`, or write Markdown."
    )


def _either(trackers: Sequence[Tracker]) -> str:
    *others, last = sorted(tracker.NAME for tracker in trackers)
    return f"{', '.join(others)} or {last}"
