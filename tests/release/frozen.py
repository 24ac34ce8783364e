"""The folders beside this file hold what a release stored. Their files are never edited."""

import hashlib
import shutil

from orchestrator import Project
from tests.helpers import commit, git


def opened(frozen, tmp_path, monkeypatch):
    path = shutil.copytree(frozen / "knowledge", tmp_path / "kb")
    git(path, "init", "-q", "-b", "main")
    commit(path, {})
    monkeypatch.setenv("ORCHESTRATOR_STORE", str(frozen / "store"))
    return Project.open(path)


def digest(frozen):
    files = sorted(path for path in frozen.rglob("*") if path.is_file())
    whole = b"".join(str(file.relative_to(frozen)).encode() + file.read_bytes() for file in files)
    return hashlib.sha256(whole).hexdigest()[:16]


def assert_every_file_opens(kb, caplog):
    assert not kb.checks.verify().problems
    for path, _ in kb.workspace.read().walk(""):
        assert kb.records.show(path).records[0].text, path
    assert caplog.text == ""
