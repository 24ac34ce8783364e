import pytest

from orchestrator import BadInput, Conflict, NotFound
from tests.helpers import SHOP, commit_count, git, put, stored


def test_add_stores_an_absolute_path_and_the_default_branch(project, make_repo, cli):
    path = make_repo(SHOP, "my shop é", branch="trunk")
    added = cli("repo", "add", "shop", "my shop é/", "--json").json
    assert added == {"name": "shop", "source": str(path), "branch": "trunk", "commit": None}
    assert cli("repo", "list", "--json").json == {"repos": [added]}
    assert cli("repo", "list").out == f"shop  trunk  not indexed  {path}\n"


def test_a_clone_on_a_topic_branch_tracks_the_default_branch(project, make_repo, tmp_path):
    git(tmp_path, "clone", "-q", make_repo(SHOP, branch="trunk"), "clone")
    git(tmp_path / "clone", "checkout", "-q", "-b", "topic")
    assert project.repos.add("shop", "clone").branch == "trunk"


def test_a_url_is_stored_without_its_credential(project, make_repo, git_server):
    url = git_server.create("shop", branch="trunk", credential="ci:" + "s3cr3t")
    git(make_repo(SHOP), "push", "-q", url, "main:trunk", "main:main")
    assert project.repos.add("shop", url).branch == "trunk"
    assert "s3cr3t" not in stored(project, "orchestrator.toml")


def test_adding_again_changes_only_a_given_branch(project, shop):
    git(shop, "checkout", "-q", "-b", "next")
    before = commit_count(project)
    assert project.repos.add("shop", shop).branch == "main"
    assert commit_count(project) == before
    assert project.repos.add("shop", shop, "next").branch == "next"


@pytest.mark.parametrize("repos", ["", "[repos]\n", 'repos = {old = {source = "/x", branch = "b"}}\n'])
def test_peoples_comments_and_spellings_are_kept(project, make_repo, repos):
    text = f'\ufeffformat = 1 # why\naccount = "a"\nproject = "p"\n{repos}\n[package]\nbudget = 9000\n'
    put(project, {"orchestrator.toml": text.replace("\n", "\r\n")})
    project.repos.add("shop.v2", make_repo(SHOP))
    assert "format = 1 # why" in stored(project, "orchestrator.toml")
    assert project.repos.list()[-1].name == "shop.v2"
    project.repos.remove("shop.v2")
    assert project.workspace.read().config.package.budget == 9000


def test_a_spelling_that_cannot_be_edited_is_not_damaged(project, make_repo):
    text = 'format = 1\naccount = "a"\nproject = "p"\nrepos.old.source = "/x"\nrepos.old.branch = "b"\n'
    put(project, {"orchestrator.toml": text})
    with pytest.raises(BadInput, match=r"Give each repository a \[repos.NAME\] table"):
        project.repos.add("shop", make_repo(SHOP))
    assert stored(project, "orchestrator.toml") == text


def test_remove_drops_the_index_and_keeps_the_notes(project, shop, cli):
    put(project, {"index/shop/notes.md": "Ours.\n"})
    assert cli("repo", "remove", "shop").out == "Removed shop and its index.\n"
    assert project.repos.list() == []
    assert project.workspace.read().names("index/shop") == ["notes.md"]
    assert "no source repository 'shop'" in cli("repo", "remove", "shop", code=2).err


def test_bad_input_changes_nothing(project, shop, make_repo, tmp_path):
    git(tmp_path, "init", "-q", "empty")
    other = make_repo(SHOP, "other")
    before = commit_count(project)
    for arguments, error, message in [
        (("new", "empty"), BadInput, "is empty"),
        (("new", (tmp_path / "empty").as_uri()), BadInput, "is empty"),
        (("new", "nowhere"), NotFound, "does not exist"),
        (("new", shop / "tests"), NotFound, "not the top folder"),
        (("new", shop, "nope"), NotFound, "no branch 'nope'. Its default branch is 'main'"),
        (("new", shop, "-x"), BadInput, "not a Git branch name"),
        (("new", "ext::true"), BadInput, "a source is a path"),
        (("../x", shop), BadInput, "a name has up to 100"),
        (("shop", other), Conflict, "is already"),
        (("Shop", other), Conflict, "differs only in case"),
    ]:
        with pytest.raises(error, match=message):
            project.repos.add(*arguments)
    assert commit_count(project) == before
