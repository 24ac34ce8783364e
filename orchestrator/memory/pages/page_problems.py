"""The checks that `verify` runs on pages, and on the links in any file under `memory/`."""

import logging
from collections.abc import Iterator

from orchestrator.code_refs import CodeRef
from orchestrator.memory import entries, memory_paths
from orchestrator.memory.pages import links, page_file
from orchestrator.store.snapshot import Snapshot

log = logging.getLogger(__name__)


def problems(snapshot: Snapshot, path: str, data: bytes) -> Iterator[str]:
    """A sentence for each problem of one file. A page with no source raises `BadInput`."""
    elsewhere: tuple[str, ...] = ()
    remedy = "Correct or remove the link."
    if page_file.is_page(path):
        lock, document = page_file.parse(path, data)
        elsewhere, remedy = lock.elsewhere, f"Correct the link in {lock.source}, and ingest that again."
        if page_file.is_edited(lock, document):
            yield f"It was edited by hand. Make the change in {lock.source}, and ingest that again."
        repo = CodeRef.of_file(lock.source).repo
        if path.startswith(f"{page_file.repo_folder(repo)}/") and repo not in snapshot.config.repos:
            yield f"Its source is in '{repo}', which is no source repository. Add that, or delete the page."
    if memory_paths.area(path) == memory_paths.PAST or memory_paths.is_wiki(path):
        return
    current = (entry for entry in entries.of_file(path, data) if not entry.is_withdrawn)
    targets = dict.fromkeys(target for entry in current for target in links.targets(path, entry.text))
    missing = [target for target in targets if target not in elsewhere and snapshot.read(target) is None]
    if not path.startswith(f"{page_file.FROM_REPOS}/"):
        yield from (f"It links to {target}, which does not exist. {remedy}" for target in missing)
    elif missing:
        # Only a warning: any merge in the source can break a link, and only the source can fix it.
        log.warning(f"{path} links to what does not exist: {', '.join(missing)}. Correct it in its source.")
