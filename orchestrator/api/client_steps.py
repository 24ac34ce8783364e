"""The parts of operations that need the caller's files, and so run on a server's client.

A row of `operations.py` names its step, as `on_client` or as `sent_by`.
"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from orchestrator.api.server_client import Posted, Server
from orchestrator.api.workspace import Sandbox
from orchestrator.base.errors import Unavailable

if TYPE_CHECKING:
    from orchestrator.api.checks.check_report import CheckReport
    from orchestrator.api.code.impact_model import Impact
    from orchestrator.api.orders.order_views import AppliedOrder
    from orchestrator.api.remote import RemoteArea
    from orchestrator.sandbox.surrounding_checkout import SurroundingCheckout


def impact(
    area: "RemoteArea", paths: Sequence[str], *, diff: str | None = None, repo: str | None = None
) -> "Impact":
    """The diff is taken here, and only its paths are sent."""
    from orchestrator.api.code.checkout_diff import impact_of
    from orchestrator.api.code.impact_model import Impact
    from orchestrator.sandbox.checkouts import checkouts

    def ask(changed: list[str], around: "SurroundingCheckout | None") -> Impact:
        known = checkouts(area.sandbox.root) if area.sandbox and around and not repo else {}
        name = repo or next((name for name, top in known.items() if around and top == around.top), None)
        if not changed:
            return Impact("", name or "", [], [], [], [], [], [], [], {})
        return cast(Impact, area.call("impact", changed, repo=name))

    return impact_of(paths, diff, Path(), ask)


def judge(area: "RemoteArea", *, audience: str | None = None, **options: Any) -> "CheckReport":
    """The server gives the checks, and no source is sent to it."""
    from orchestrator.api.checks import enforcing

    try:
        listed = area.call("list", audience)
    except Unavailable as outage:
        if not (area.sandbox and (shelf := area.sandbox.read_shelf(outage))):
            raise
        listed = enforcing.in_force(shelf, audience or area.sandbox.audience)
    return enforcing.judge(listed, **options)


def apply(area: "RemoteArea", order: str, result: str, **options: Any) -> "AppliedOrder":
    """The server reads no source, so the result's checks are replayed here."""
    applied: AppliedOrder = area.call("apply", order, result, **options)
    if not applied.has_checks:
        return applied
    from orchestrator.api.checks.checks import Checks

    return applied.with_replays(type(area)(Checks, area.server, None).list())


def close(server: Server, sandbox: Sandbox | None, given: dict[str, Any]) -> Posted:
    from orchestrator.api.memories import relaying
    from orchestrator.api.sandboxes.collecting import send_before_close

    if given["findings"]:
        own = sandbox.root if sandbox and given["demand"] == sandbox.demand else None
        given["findings"] = relaying.findings_to_send(server, own, given["findings"])
    if sandbox:
        send_before_close(server, sandbox, given["demand"])
    return server.post("close", given)


def remember(server: Server, sandbox: Sandbox | None, given: dict[str, Any]) -> Posted:
    from orchestrator.api.memories import relaying

    if kept := relaying.kept_private(server, given):
        return 200, asdict(kept)
    if sandbox and given["demand"] == sandbox.demand:
        given["anchors"] = relaying.anchors_to_send(sandbox.root, given["text"], given["anchors"] or ())
    return server.post("remember", given)


def progress(server: Server, sandbox: Sandbox | None, given: dict[str, Any]) -> Posted:
    from orchestrator.api.sandboxes.shelf_progress import note_progress

    status, body = server.post("progress", given)
    if sandbox and status == 200:
        note_progress(sandbox.root, body["id"], given["text"])
    return status, body
