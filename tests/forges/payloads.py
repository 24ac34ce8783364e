"""Webhook bodies with the keys that are read, as each maker's schemas or documentation give them."""

import hmac

URL = "https://forge.example/acme/shop"
SSH_URL = "git@forge.example:acme/shop.git"


def at(minute):
    return f"2026-01-15T12:{minute:02}:00Z"


class GitHub:
    def __init__(self, url=URL):
        self.repository = {"repository": {"html_url": url, "clone_url": f"{url}.git", "ssh_url": None}}

    def headers(self, body, secret):
        return {"x-github-event": "push", "x-hub-signature-256": f"sha256={signature(body, secret)}"}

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


class Gitea(GitHub):
    """As `tests/real_forge` gets them."""

    def __init__(self, url=URL):
        super().__init__(url)
        self.repository["repository"]["stars_count"] = 0

    def headers(self, body, secret):
        return {"x-forgejo-event": "push", "x-forgejo-signature": signature(body, secret)}

    def request(self, *args, **options):
        return super().request(*args, **options) | {"review": None}

    def issue(self, action, *args, **options):
        return super().issue(action.replace("labeled", "label_updated"), *args, **options)


class Jira:
    def headers(self, body, secret):
        return {"x-hub-signature": f"sha256={signature(body, secret)}"}

    def item(self, minute, body=None, labels=("agent",), closed=False, given_up=False, key="PLAT-7", **more):
        fields = {
            "summary": "Slow cart",
            "description": body,
            "labels": labels,
            "components": [{"name": "Checkout"}],
            "project": {"key": "PLAT"},
            "status": {"name": "Any", "statusCategory": {"key": "done" if closed else "new"}},
            "resolution": {"name": "Won't Do" if given_up else "Done"} if closed else None,
            "updated": f"2026-01-15T13:{minute:02}:00.000+0100",
        }
        return {"key": key, "self": "https://jira.example/rest/api/2/issue/1", "fields": fields | more}

    def issue(self, action, minute, *args, **options):
        name = {"opened": "created", "deleted": "deleted"}.get(action, "updated")
        changed = {"items": [{"field": "status" if action in ("closed", "reopened") else "description"}]}
        item = self.item(minute, *args, **{"closed": action == "closed"} | options)
        return {"webhookEvent": f"jira:issue_{name}", "issue": item, "changelog": changed}

    def remark(self, body, is_bot=False, **more):
        author = {"displayName": "lead", "accountType": "app" if is_bot else "atlassian"}
        return {"id": "9", "body": body, "author": author} | more

    def comment(self, *args, **options):
        return {
            "webhookEvent": "comment_created",
            "issue": self.item(5),
            "comment": self.remark(*args, **options),
        }


class Linear:
    def headers(self, body, secret):
        return {"linear-signature": signature(body, secret)}

    def item(self, minute, body=None, labels=("agent",), closed=False, given_up=False, key="PLAT-7"):
        return {
            "identifier": key,
            "title": "Slow cart",
            "description": body,
            "labels": [{"name": label} for label in labels],
            "team": {"key": "PLAT", "name": "Checkout"},
            "state": {"type": "canceled" if given_up else "completed" if closed else "started"},
            "updatedAt": at(minute),
        }

    def issue(self, action, minute, *args, **options):
        return {
            "action": {"opened": "create", "deleted": "remove"}.get(action, "update"),
            "type": "Issue",
            "url": "https://linear.example/acme/issue/PLAT-7/slow-cart",
            "data": self.item(minute, *args, **{"closed": action == "closed"} | options),
            "updatedFrom": {"stateId": "1"} if action in ("closed", "reopened") else {},
        }

    def remark(self, body, is_bot=False):
        bot = {"id": "1"} if is_bot else None
        return {"body": body, "user": {"name": "lead"}, "botActor": bot, "issue": {"identifier": "PLAT-7"}}

    def comment(self, *args, **options):
        url = "https://linear.example/acme/issue/PLAT-7#comment-9"
        return {"action": "create", "type": "Comment", "url": url, "data": self.remark(*args, **options)}


def signature(body, secret):
    return hmac.new(secret.encode(), body, "sha256").hexdigest()
