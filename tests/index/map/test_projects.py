import json

import pytest

from tests.index.map.trees import map_of, section


@pytest.mark.parametrize(
    ("globs", "members"),
    [
        (["packages/**"], "`packages/a/`, `packages/ui/b/`, `packages/a/test/`"),
        (["packages/**/*", "!**/test/**"], "`packages/a/`, `packages/ui/b/`"),
        (["./packages/*/"], "`packages/a/`"),
        (["{apps,packages}/?"], "`apps/c/`, `packages/a/`"),
        (["**/b"], "`packages/ui/b/`"),
    ],
)
def test_workspace_globs(globs, members):
    files = {
        f"{folder}/package.json": "{}"
        for folder in ("packages/a", "packages/ui/b", "packages/a/test", "apps/c")
    }
    lines = section(map_of(files | {"package.json": json.dumps({"workspaces": globs})}), "Workspaces")
    assert lines[0].startswith(f"- `package.json`: {members}. ")
