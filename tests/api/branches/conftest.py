import shutil

import pytest

from tests.api.branches.team import Team
from tests.reuse import built_once


@pytest.fixture
def team(tmp_path, monkeypatch):
    """Its commits hold its addresses, so each copy is in the same place. No process may outlive a test."""
    root = tmp_path.parent / "team"
    root.mkdir()
    monkeypatch.setenv("ORCHESTRATOR_CACHE", str(root / "cache"))
    try:
        built_once(root, "team", ["alice", "cache", "forge", "kb.git", "shop.git"], lambda: Team(root))
        yield Team(root)
    finally:
        shutil.rmtree(root)
