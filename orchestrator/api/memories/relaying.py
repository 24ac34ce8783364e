"""What a server's client does to findings, since a server sees no checkout and no private memory."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from orchestrator.api.memories.memory_views import AddedMemory, added
from orchestrator.api.memories.private_memories import Keeper
from orchestrator.api.server_client import Server
from orchestrator.api.workspace import actor_name
from orchestrator.base.code_refs import Anchor
from orchestrator.base.errors import NotFound, OrchestratorError, Refused
from orchestrator.base.models import as_tuple
from orchestrator.demands.findings import Finding, labelled, parse
from orchestrator.memory import anchors, memory_file
from orchestrator.memory.demand_findings import as_memory
from orchestrator.memory.source_code import Code
from orchestrator.sandbox.checkouts import changed_files, checkouts
from orchestrator.sandbox.lock import read_lock
from orchestrator.sandbox.verify_sandbox import shelved


def findings_to_send(server: Server, root: Path | None, given: str | Sequence[Finding]) -> str:
    """`root` is the sandbox whose work they are about, if any."""
    found = parse(given, "The findings file") if isinstance(given, str) else given
    shared = _keeper(server).shareable(found, actor_name(None))
    return as_json(with_changed_code(root, shared) if root else shared)


def as_json(findings: Iterable[Finding]) -> str:
    return json.dumps([asdict(finding) for finding in findings], ensure_ascii=False)


def kept_private(server: Server, given: Mapping[str, Any]) -> AddedMemory | None:
    """For the arguments of `remember`."""
    finding = Finding(memory_file.clean_text(given["text"]), given["kind"] or "finding")
    arriving = as_memory(
        labelled(replace(finding, anchors=as_tuple(given["anchors"] or ()))), actor_name(None)
    )
    kept = _keeper(server).kept(arriving.changed(supersedes=as_tuple(given["supersedes"] or ())))
    return added(*kept) if kept else None


def _keeper(server: Server) -> Keeper:
    def is_shared(memory_id: str) -> bool:
        with suppress(NotFound, Refused):
            read = server.result("read", dict[str, Any], *server.post("read", {"refs": [memory_id]}))
            return read["records"][0]["status"] in ("active", "proposed")
        return False

    return Keeper(is_shared)


def with_changed_code(root: Path, findings: Sequence[Finding]) -> Sequence[Finding]:
    """Only names and hashes are added. With a damaged shelf, the findings go as they are."""
    with suppress(OrchestratorError, OSError):
        if changed := [Anchor(*file) for file in changed_files(root)] if findings else []:
            code = Code(shelved(root, read_lock(root)), checkouts(root))
            return [
                replace(one, anchors=(*one.anchors, *anchors.relayed(code, one.text, changed)))
                for one in findings
            ]
    return findings


def anchors_to_send(root: Path, text: str, given: Sequence[str]) -> list[str]:
    return list(with_changed_code(root, [Finding(text, anchors=as_tuple(given))])[0].anchors)
