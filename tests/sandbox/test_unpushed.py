import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.sandbox import shelf as shelves
from orchestrator.sandbox import staging
from orchestrator.store.working import WorkingBranch
from tests.helpers import commit, git, write_files
from tests.sandbox.setting import contents

START = {"a.md": b"start\n", "é b.md": b"start\n", "d/c.md": b"start\n"}
PATHS = [*START, "new.md", "d/new.md"]


def edits(who):
    """Files written or deleted. Any two sides' writes to one file conflict."""
    return st.dictionaries(st.sampled_from(PATHS), st.sampled_from([f"{who}\n".encode(), None]), max_size=3)


def possible(top, changes):
    return {path: data for path, data in changes.items() if data or (top / path).exists()}


def update(root, knowledge):
    upstream = shelves.Upstream(WorkingBranch(knowledge), git(knowledge, "rev-parse", "HEAD"))
    live = root / ".knowledge/shelf"
    with staging.scratch_folder(root) as scratch:
        staged = staging.stage(
            root, scratch, lambda new: shelves.update(new / ".knowledge/shelf", live, upstream)
        )
        staging.publish(root, staged)
    return live


@settings(max_examples=10)
@given(committed=edits("committed"), uncommitted=edits("uncommitted"), theirs=edits("theirs"))
def test_the_agents_files_stand_and_everything_else_is_the_newest(tmp_path, committed, uncommitted, theirs):
    root = Path(tempfile.mkdtemp(dir=tmp_path))
    knowledge = root / "knowledge"
    git(root, "init", "-q", "-b", "main", knowledge)
    commit(knowledge, START)
    shelf = update(root, knowledge)
    if committed:
        commit(shelf, possible(shelf, committed))
    write_files(shelf, possible(shelf, uncommitted))
    commit(knowledge, possible(knowledge, theirs))
    before, newest = contents(shelf), contents(knowledge)

    after = contents(update(root, knowledge))

    for path in PATHS:
        written = before.get(path) not in (None, START.get(path))
        moved_on = newest.get(path) != START.get(path)
        assert after.get(path) == (newest if moved_on and not written else before).get(path), path
