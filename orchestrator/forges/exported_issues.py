"""What the trackers' exports of an issue have in common."""

from collections.abc import Mapping
from typing import Any

from orchestrator.errors import BadInput
from orchestrator.forges import adf


def inside(export: Mapping[str, Any], envelope: str) -> Mapping[str, Any]:
    """The issue, which a webhook's body keeps under the key `envelope`."""
    issue = export.get(envelope)
    return issue if isinstance(issue, dict) else export


def first_text(issue: Mapping[str, Any], *keys: str) -> str:
    return next((issue[key] for key in keys if isinstance(issue.get(key), str)), "")


def discussion(description: object, comments: object) -> str:
    """Both as Markdown. A webhook gives only the number of comments; an export gives the comments."""
    body = _markdown(description)
    if not isinstance(comments, list):
        return body
    texts = [_markdown(comment.get("body")).strip() for comment in comments if isinstance(comment, dict)]
    if not any(texts):
        return body
    return f"{body.rstrip()}\n\n## Comments\n\n" + "\n\n---\n\n".join(filter(None, texts))


def _markdown(description: object) -> str:
    if description is None or isinstance(description, str):
        return description or ""
    if isinstance(description, dict) and description.get("type") == "doc":
        return adf.to_markdown(description)
    raise BadInput("The issue's description is neither text nor an Atlassian document. Export it again.")
