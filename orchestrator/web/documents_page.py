"""Documents: the ingested pages and the working documents, and any record by section with its citations."""

import re
from contextlib import suppress

from orchestrator.errors import BadInput
from orchestrator.memory import memory_paths
from orchestrator.memory.pages import page_file, passages
from orchestrator.text import decoding, frontmatter
from orchestrator.text.redaction import redact
from orchestrator.web.page import Html, Page
from orchestrator.web.visit import Visit

_FOLDERS = (memory_paths.REPORTS, memory_paths.PAGES, memory_paths.PAST)
_FILES = (memory_paths.SYSTEM_STATE, memory_paths.PAST_SUMMARY)


def stored_documents(visit: Visit) -> list[str]:
    snapshot = visit.snapshot

    def work() -> list[str]:
        below = (path for folder in _FOLDERS for path in sorted(e.path for e in snapshot.walk(folder)))
        return [*(path for path in _FILES if snapshot.oid(path)), *filter(page_file.is_document, below)]

    return visit.survey.once("documents", work)


def _row(visit: Visit, path: str) -> dict[str, object]:
    data, title, source = visit.snapshot.read(path) or b"", "", ""
    # A malformed one is listed by its path, and its own page says what is wrong.
    with suppress(BadInput):
        text = redact(decoding.decode(data, path, page_file.STORED_BYTES))
        title = next((one.title for one in passages.sections(path, text[:8000]) if one.level), "")
        source = str(frontmatter.parse(text, path)[0].get("source", ""))
    return {"path": path, "title": title or path.rpartition("/")[2], "source": source, "size": len(data)}


def documents(visit: Visit) -> Html:
    listed = visit.page_of(stored_documents(visit))
    return Html("documents", {"listed": listed, "rows": [_row(visit, path) for path in listed.items]})


def record(visit: Visit) -> Html:
    path, slug = visit.sent.name, visit.asked("section")
    refs = [path, f"{path}#section={slug}"] if slug else [path]
    shown = visit.project.records.show(*refs).records
    whole, part = shown[0], shown[-1]
    is_folder = visit.snapshot.read(whole.path) is None
    is_document = not is_folder and whole.path.lower().endswith(".md")
    sections = [one for one in passages.sections(whole.path, whole.text) if one.level] if is_document else []
    keys: dict[str, object] = {}
    with suppress(BadInput):
        keys = frontmatter.parse(whole.text, whole.path)[0] if is_document else {}
    return Html(
        "record",
        {
            "record": part,
            "title": sections[0].title if sections else whole.path.rpartition("/")[2] or "Files",
            "source": keys.get("source", ""),
            "sections": sections,
            "names": visit.page_of(whole.text.splitlines()) if is_folder else None,
            "text": frontmatter.split(part.text)[1] if is_document else part.text,
            "is_markdown": is_document and not re.search(r"(?i)\.(rst|rest|txt|text)\.md$", whole.path),
        },
    )


PAGES = [Page("/documents", "Documents", documents), Page("/records/{name:path}", "Documents", record)]
