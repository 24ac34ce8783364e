"""Findings that only a shelf holds. A close by an event cannot see them, and they die with the sandbox."""

import logging
from pathlib import Path

from orchestrator import limits
from orchestrator.demands import demand_folder, findings
from orchestrator.errors import BadInput
from orchestrator.memory import lookup
from orchestrator.memory.identity import StoredMemories
from orchestrator.memory.memory_file import id_of
from orchestrator.sandbox import sandbox_paths
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import decoding

log = logging.getLogger(__name__)


def warn_of_findings(root: Path, snapshot: Snapshot, demand_id: str, *, is_current: bool) -> None:
    """`snapshot` is the newest knowledge. `is_current` says that the sandbox is still this demand's."""
    remedy = "sandbox collect" if is_current else f"demand close {demand_id}"
    shelf = root / sandbox_paths.SHELF
    if any(
        _is_uncollected(shelf, path, snapshot, demand_id) for path in findings.files_on_disk(shelf, demand_id)
    ):
        log.warning(
            f"The shelf holds findings of {demand_id} that are not in memory yet. "
            f"`orchestrator {remedy}`, run in this sandbox, collects them."
        )


def _is_uncollected(shelf: Path, path: str, snapshot: Snapshot, demand_id: str) -> bool:
    try:
        written = set(findings.parse(decoding.read_file(shelf / path, limits.FINDINGS_FILE_BYTES), path))
        # Findings that were pushed are safe: the demand's close will read them.
        if demand_folder.load(snapshot, demand_id).status == "open":
            written -= set(findings.read_committed(snapshot, path))
        known = StoredMemories(snapshot, quick=True)
        ids = {id_of(finding.text) for finding in written}
        kept = {memory.id for memory in lookup.own(snapshot, demand_id)}
        return any(known.get(one) is None for one in ids - kept)
    except BadInput:
        # The close will say what is wrong with the file.
        return True
