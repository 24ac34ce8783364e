"""One memory: all that is known of it, and its editor."""

from orchestrator.memory import lookup, memory_paths, staleness
from orchestrator.search.citations import links
from orchestrator.web import memory_actions
from orchestrator.web.page import Html, Page
from orchestrator.web.visit import Visit


def memory(visit: Visit) -> Html:
    found = lookup.require(visit.snapshot, visit.sent.name)
    cites, cited_by = links(visit.revision, found.ref)
    return Html(
        "memory",
        {
            "memory": found,
            "stale": "" if found.is_withdrawn else staleness.reason(visit.revision, found),
            "is_own": memory_paths.is_own(found.path),
            "twin": visit.survey.twin(found),
            "given_to": [one for one in visit.survey.demands if found.ref in one.delivered],
            "cites": [link for link in cites if link.role not in ("anchor", "demand")],
            "cited_by": cited_by,
            "topics": visit.snapshot.config.memory.topics,
        },
    )


PAGES = [Page("/memories/{name:path}", "Memories", memory, memory_actions.ACTIONS)]
