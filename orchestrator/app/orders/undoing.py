"""Take back all that one order's result changed, as a new commit."""

import logging

from orchestrator.app.differences import Difference
from orchestrator.app.workspace import Workspace
from orchestrator.demands import ids, order_file
from orchestrator.errors import BadInput, Conflict, Refused
from orchestrator.store.snapshot import Draft
from orchestrator.text.display import one_line

log = logging.getLogger(__name__)


def applied_by(difference: Difference) -> str | None:
    """The order whose result a commit applied."""
    for path in difference.paths([ids.FOLDER]):
        name = path.split("/")[1]
        is_receipt = name.startswith(order_file.PREFIX) and path == order_file.path_of(
            name, order_file.RECEIPT
        )
        if is_receipt and difference.before.oid(order_file.path_of(name, order_file.ORDER)):
            return name
    return None


def undo(workspace: Workspace, commit: str) -> int:
    """Revert an order's files, and return how many.

    A file that has changed again since is kept, with a warning.
    """
    if workspace.agent:
        raise Refused("Only an admin can undo an order.")
    difference = Difference(workspace.store, workspace.read(commit).commit)
    order_id = applied_by(difference)
    applied = order_file.load_receipt(difference.after, order_id) if order_id else None
    if order_id is None or applied is None:
        raise BadInput(f"The commit {difference.after.commit[:12]} applied no curation order.")

    def change(draft: Draft) -> int:
        receipt = order_file.load_receipt(draft, order_id)
        if receipt and receipt.undone_by:
            raise Conflict(f"{receipt.undone_by} has undone {order_id} already.")
        kept = [path for path in applied.changed if draft.oid(path) != difference.after.oid(path)]
        for path in applied.changed:
            if path not in kept:
                draft.put_back(path, difference.before)
        if kept:
            log.warning(f"These have changed since, and stay as they are: {one_line(', '.join(kept), 1000)}")
        if receipt:
            order_file.save(draft, order_id, receipt.model_copy(update={"undone_by": workspace.actor}))
        draft.describe(f"Undo the curation order {order_id}")
        return len(applied.changed) - len(kept)

    return workspace.write(change)
