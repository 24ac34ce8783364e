"""What the index lacks is said by `index update`, `outline`, `status`, `doctor` and the map."""

import pytest

from orchestrator import NotFound
from orchestrator.index.model import FILE_BYTES
from orchestrator.index.reader import RepoIndex
from tests.helpers import commit, git

TREE = {
    "src/cart.py": "def total(): ...\n",
    "src/Tax.hs": "rate = 1\n",
    "src/Old.cs": "class Old {}".encode("utf-16"),
    "src/price.py": "def preço(): ...\ndef plain(): ...\n".encode("latin-1"),
    "src/table.c": "int a;\n" * (FILE_BYTES // 6),
    "src/mark.py": "MARK = '\ufffd'\n",
    "src/a.proto": "message A {}\n",
    "vendor/a.hs": "b = 1\n",
    "vendor/b.js": b"\0",
    "logo.png": b"\0",
}
REMEDY = "Name the encoding with `working-tree-encoding` in .gitattributes, then `git add --renormalize`."


@pytest.fixture
def repo(project, make_repo):
    made = make_repo(TREE)
    project.repos.add("shop", made)
    project.index.update()
    return made


def test_an_update_and_status_name_the_code_that_is_lacking(project, repo):
    notices = (
        "Skipped, as it is larger than 2 MiB: src/table.c.",
        f"Skipped, as it is not UTF-8 text: src/Old.cs. {REMEDY}",
        f"Read in part, as it is not UTF-8 text: src/price.py. {REMEDY}",
        "Not parsed, so found by words only: Haskell (1 file).",
    )
    assert project.index.update().repos[0].notices == notices
    assert project.curation.status().repos[0].notices == notices
    assert project.index.check().problems == ()


def test_the_map_names_it_without_counts(project, repo):
    assert (
        "Not indexed, as it is larger than 2 MiB: `src/table.c`.\n"
        "Not indexed, as it is not UTF-8 text: `src/Old.cs`.\n"
        "Read in part, as it is not UTF-8 text: `src/price.py`.\n"
        "Not parsed, so found by words only: Haskell.\n"
    ) in RepoIndex(project.workspace.read(), "shop").map()


def test_an_outline_says_why_definitions_may_be_absent(project, repo):
    def said(path):
        return project.code.outline(path).heading().partition("\n")[2]

    assert said("src/cart.py") == said("src/mark.py") == ""
    assert said("src/Tax.hs").startswith("Haskell is not parsed")
    assert said("src/price.py").endswith(REMEDY)
    assert "declarations only" in said("src/a.proto")
    assert "-linguist-vendored" in said("vendor/a.hs")
    with pytest.raises(NotFound, match=r"not UTF-8 text\. Name the encoding"):
        said("src/Old.cs")
    with pytest.raises(NotFound, match="Haskell is not parsed"):
        said("src/Tax.hs#rate")


def test_the_remedy_for_an_encoding_works(project, repo):
    (repo / ".gitattributes").write_text(
        "*.cs working-tree-encoding=UTF-16\nprice.py working-tree-encoding=latin1\n"
    )
    git(repo, "add", "--renormalize", ".")
    commit(repo, {})
    assert "UTF-8" not in "".join(project.index.update().repos[0].notices)
    assert [symbol.name for symbol in project.code.outline("src/price.py").symbols] == ["preço", "plain"]
    assert project.code.outline("src/Old.cs").symbols[0].name == "Old"


def test_a_partial_clone_is_reported_and_its_remedy_works(project, make_repo, tmp_path, cli):
    upstream = make_repo({"README.md": "# Shop\n", "src/cart.py": "def total(): ...\n"})
    git(upstream, "config", "uploadpack.allowFilter", "true")
    clone = tmp_path / "sparse"
    git(tmp_path, "clone", "-q", "--filter=blob:none", "--sparse", upstream.as_uri(), clone)
    project.repos.add("shop", clone)
    kb = ("--kb", project.workspace.store.branch.location)
    assert (
        "incomplete. Skipped, as Git cannot supply its contents: src/cart.py"
        in cli("index", "update", *kb).err
    )
    assert "git fetch --refetch --no-filter" in cli("status", *kb).out
    assert "It lacks 1 file" in cli("doctor", *kb, code=1).out

    git(clone, "fetch", "--refetch", "--no-filter")
    assert project.index.update().repos[0].notices == ()
    assert "lacks" not in cli("doctor", *kb).out
