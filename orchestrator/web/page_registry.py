"""Every page. The first whose path matches answers."""

from orchestrator.web import (
    demands_page,
    documents_page,
    graph_page,
    history_page,
    memories_page,
    memory_page,
    overview_page,
    package_page,
    repos_page,
    review_page,
    rules_page,
    search_page,
)

PAGES = [
    *overview_page.PAGES,
    *memories_page.PAGES,
    *memory_page.PAGES,
    *review_page.PAGES,
    *rules_page.PAGES,
    *package_page.PAGES,
    *demands_page.PAGES,
    *repos_page.PAGES,
    *documents_page.PAGES,
    *graph_page.PAGES,
    *history_page.PAGES,
    *search_page.PAGES,
]
