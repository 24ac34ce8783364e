"""Events arrive late, twice or never. A demand stores its issue's last time and state, to detect old ones."""

from orchestrator.demands.demand_folder import Demand
from orchestrator.forges.event_model import Issue

#: The `tracker_state` of an issue that is open after it had been closed.
_REOPENED = "reopened"


def is_outdated(issue: Issue, demand: Demand) -> bool:
    if issue.action == "opened":
        # Times are in whole seconds. In a tie the opening is the older event, since it always comes first.
        return bool(demand.tracker_time) and issue.time <= demand.tracker_time
    return bool(issue.time) and issue.time < demand.tracker_time


def changes_status(issue: Issue, demand: Demand | None) -> bool:
    """Whether the issue was closed or reopened since the last event applied.

    A mere edit of an open issue must not reopen a demand that a merge closed, nor may a replay.
    """
    if demand is None:
        return True
    differs = issue.status != _last_status(demand)
    is_newer = issue.time > demand.tracker_time
    if {issue.status, _last_status(demand)} == {"closed", "abandoned"} and not is_newer:
        # GitLab closes a duplicate and marks it within one second, in two events.
        return issue.status == "abandoned"
    if issue.action in ("closed", "reopened"):
        return differs or is_newer
    return differs and (is_newer or issue.action == "found")


def noted(demand: Demand, issue: Issue) -> Demand:
    """The demand, with this event recorded as the last one applied."""
    has_been_closed = issue.action == "reopened" or demand.tracker_state not in ("", "open")
    state = _REOPENED if issue.status == "open" and has_been_closed else issue.status
    return demand.changed(tracker_time=issue.time or demand.tracker_time, tracker_state=state)


def reopened_since(demand: Demand, time: str) -> bool:
    """Whether the issue has been reopened, and was still open after `time`."""
    return demand.tracker_state == _REOPENED and "" < time < demand.tracker_time


def _last_status(demand: Demand) -> str:
    return "open" if demand.tracker_state in ("", _REOPENED) else demand.tracker_state
