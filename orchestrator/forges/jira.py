"""Jira's issues, as its REST API and its webhooks give them."""

from collections.abc import Mapping
from typing import Any

from orchestrator.demands import spec
from orchestrator.forges import exported_issues

NAME = "Jira"


def ticket(export: Mapping[str, Any]) -> spec.Spec | None:
    issue = exported_issues.inside(export, "issue")
    fields = issue.get("fields")
    if not isinstance(fields, dict) or not isinstance(fields.get("summary"), str):
        return None
    site, is_api_address, _ = str(issue.get("self", "")).partition("/rest/api/")
    url = f"{site}/browse/{issue['key']}" if is_api_address and issue.get("key") else ""
    page = fields.get("comment")
    comments = page.get("comments") if isinstance(page, dict) else None
    body = exported_issues.discussion(fields.get("description"), comments)
    return spec.from_parts(fields["summary"], body, url)
