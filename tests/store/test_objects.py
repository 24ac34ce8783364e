"""Repositories that cannot be used, and the cause that is named."""

import os

import pytest

from orchestrator import BadInput, Project
from tests.helpers import commit, git, put


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("is_empty", [False, True])
def test_sha_256(tmp_path, scheme, is_empty):
    git(tmp_path, "init", "-q", "--object-format=sha256", "kb")
    is_empty or commit(tmp_path / "kb", {"a.md": "a"})
    with pytest.raises(BadInput, match="uses SHA-256"):
        Project.init(f"{scheme}{tmp_path}/kb")


def test_a_blobless_clone(project, tmp_path):
    git(project.location, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--bare", "--filter=blob:none", f"file://{project.location}", "thin.git")
    with pytest.raises(BadInput, match="is a partial clone"):
        Project.open(tmp_path / "thin.git").workspace.read()


def test_a_format_in_quotes(project):
    put(project, {"orchestrator.toml": 'format = "1"\naccount = "a"\nproject = "b"\n'})
    with pytest.raises(BadInput, match="with no quotes"):
        project.workspace.read()


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a folder away.")
def test_a_sandbox_that_another_user_owns(project, cli, tmp_path):
    project.demands.open("D-1", title="Totals")
    box = project.sandboxes.provision("D-1", tmp_path / "box").directory
    for path in (box, *box.rglob("*")):
        os.chown(path, 12345, 12345)
    assert "belongs to another user" in cli("sandbox", "verify", box, code=2).err


def test_a_draft_stores_its_files_only_when_their_folder_is_asked_for(project):
    """An import looks into the index between its memories, and must still store them as one pack."""

    def change(draft):
        draft.put("memory/a.md", "A ledger.")
        loose = git(project.location, "count-objects")
        assert draft.oid("orchestrator.toml") and git(project.location, "count-objects") == loose
        assert draft.blob(draft.oid("memory/a.md")) == b"A ledger."
        draft.delete("memory/a.md")
        draft.delete("orchestrator.toml")
        assert draft.oid("orchestrator.toml") is draft.oid("memory/a.md") is None
        draft.put_back("orchestrator.toml", before)
        assert draft.oid("") == before.oid("")

    before = project.workspace.read()
    project.workspace.store.write(change, "person")
