"""Webhook bodies with the keys that are read, as GitHub's schemas and GitLab's documentation give them."""

import hmac

URL = "https://forge.example/acme/shop"
SSH_URL = "git@forge.example:acme/shop.git"


def at(minute):
    return f"2026-01-15T12:{minute:02}:00Z"


class GitHub:
    def __init__(self, url=URL):
        self.repository = {"repository": {"html_url": url, "clone_url": f"{url}.git", "ssh_url": None}}

    def headers(self, body, secret):
        digest = hmac.new(secret.encode(), body, "sha256").hexdigest()
        return {"x-github-event": "push", "x-hub-signature-256": f"sha256={digest}"}

    def push(self, after, message="Change files", ref="refs/heads/main"):
        commits = [{"id": after, "message": message}]
        return self.repository | {"ref": ref, "after": after, "commits": commits, "head_commit": commits[0]}

    def request(self, commit, body=None, branch="work", base="main", merged=True, minute=30):
        request = {
            "title": "Speed up",
            "body": body,
            "merged": merged,
            "merged_at": at(minute) if merged else None,
            "merge_commit_sha": commit,
            "base": {"ref": base},
            "head": {"ref": branch, "sha": commit},
        }
        return self.repository | {"action": "closed", "pull_request": request}

    def issue(self, action, minute, body=None, labels=("agent",), closed=False, given_up=False):
        issue = {
            "number": 12,
            "title": "Slow cart",
            "body": body,
            "html_url": f"{URL}/issues/12",
            "state": "closed" if closed or action == "closed" else "open",
            "state_reason": "not_planned" if given_up else None,
            "labels": [{"name": label} for label in labels],
            "comments": 2,
            "updated_at": at(minute),
        }
        return self.repository | {"action": action, "issue": issue}


class GitLab:
    def __init__(self, url=URL):
        self.project = {"project": {"web_url": url, "git_http_url": f"{url}.git"}}

    def headers(self, body, secret):
        return {"x-gitlab-event": "Push Hook", "x-gitlab-token": secret}

    def push(self, after, message="Change files", ref="refs/heads/main"):
        kind = "tag_push" if ref.startswith("refs/tags/") else "push"
        commits = [{"id": after, "message": message}]
        return self.project | {"object_kind": kind, "ref": ref, "after": after, "commits": commits}

    def request(self, commit, body=None, branch="work", base="main", merged=True, minute=30):
        """As after a fast-forward, which has no merge commit."""
        request = {
            "action": "merge" if merged else "close",
            "title": "Speed up",
            "description": body,
            "target_branch": base,
            "source_branch": branch,
            "merge_commit_sha": None,
            "last_commit": {"id": commit},
            "updated_at": at(minute),
        }
        return self.project | {"object_kind": "merge_request", "object_attributes": request}

    def issue(self, action, minute, body=None, labels=("agent",), closed=False, given_up=False):
        issue = {
            "action": {"opened": "open", "closed": "close", "reopened": "reopen"}.get(action, "update"),
            "id": 301,
            "iid": 12,
            "title": "Slow cart",
            "description": body,
            "url": f"{URL}/issues/12",
            "state": "closed" if closed or action == "closed" else "opened",
            "duplicated_to_id": 7 if given_up else None,
            "updated_at": f"2026-01-15 12:{minute:02}:00 UTC",
        }
        titles = [{"title": label} for label in labels]
        return self.project | {"object_kind": "issue", "object_attributes": issue, "labels": titles}
