import itertools
from pathlib import Path

import pygit2

from orchestrator import Project
from tests.helpers import git


def test_a_gc_that_cannot_help_is_not_repeated_at_each_write(tmp_path):
    project = Project.init(tmp_path / "kb.git", bare=True)
    contents = (b"%d" % number for number in itertools.count())
    for data in itertools.islice((one for one in contents if str(pygit2.hash(one)).startswith("17")), 28):
        pygit2.Repository(project.location).create_blob(data)

    project.memories.add("Coupons apply last.")
    packs = {*Path(project.location).glob("objects/pack/*.pack")}
    project.memories.add("Receipts go out at night.")

    assert packs and {*Path(project.location).glob("objects/pack/*.pack")} == packs
    assert git(project.location, "fsck", "--no-dangling") == ""

    git(project.location, "prune")
    git(project.location, "config", "gc.autoPackLimit", "1")
    git(project.location, "repack", "-q")
    assert len([*Path(project.location).glob("objects/pack/*.pack")]) == 2
    project.memories.add("Once the loose objects are gone, the pause is over.")
    assert len([*Path(project.location).glob("objects/pack/*.pack")]) == 1
