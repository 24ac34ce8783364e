"""Which commits on a shelf came from the knowledge or were pushed to it. The others are the agent's work."""

from orchestrator.sandbox.shelf_git import ShelfGit
from orchestrator.store.knowledge import OPERATION

#: The commit of the last provisioning. Unlike `origin`'s refs, the agent's fetches do not move it.
PROVISIONED = "refs/orchestrator/provisioned"
ORIGIN = "refs/remotes/origin"

_MOST_FETCHES = 1000


def tips(shelf: ShelfGit) -> list[str]:
    """Commits that have been the tip of the knowledge. After a rewrite, some are no longer in its history."""
    followed = shelf.ask("symbolic-ref", "--quiet", f"{ORIGIN}/HEAD") or f"{ORIGIN}/HEAD"
    earlier = shelf.ask("rev-list", "--walk-reflogs", f"-{_MOST_FETCHES}", "--end-of-options", followed, "--")
    known = [*filter(None, map(shelf.resolve, (PROVISIONED, f"{ORIGIN}/HEAD"))), *(earlier or "").split()]
    # A pull by URL updates no remote ref, so also look for this program's own commits. It never commits on a
    # shelf, so they are published, unless the committer differs from the author, as after an amend.
    ours = (f"--grep=^{OPERATION}: ", "--format=%H%x00%an %at%x00%cn %ct")
    for line in (
        shelf.ask(
            "log", *ours, "--no-show-signature", "HEAD", "--branches", "--not", "--remotes", *known, "--"
        )
        or ""
    ).splitlines():
        commit, author, committer = [*line.split("\0"), "", ""][:3]
        known += [commit] if author and author == committer else []
    return (shelf.ask("merge-base", "--independent", *known) or "").split()
