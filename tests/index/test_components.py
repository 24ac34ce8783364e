import pytest

from orchestrator.index.reader import RepoIndex
from tests.helpers import commit
from tests.index.sources import names, read, spans


@pytest.mark.parametrize(("path", "name"), [("ui/Card.client.vue", "Card"), ("[...slug].astro", "[slug]")])
def test_a_component_is_named_after_its_file(path, name):
    assert names(path, "<p>hello</p>\n") == [name]


def test_lines_are_those_of_the_file_after_any_markup():
    text = "<template>\n订单\n</template>\n<script>export default {\n methods: { save() {} } }</script>\n"
    assert spans("Order.vue", text) == {"Order": (1, 5), "save": (5, 5)}


def test_a_script_is_read_in_its_own_dialect():
    text = "<script lang='tsx'>\nconst Row = (a: string) => <b>{a}</b>\nfunction after() {}\n</script>"
    assert names("A.vue", text) == ["A", "Row", "after"]


def test_a_renamed_component_gets_its_new_name(project, make_repo):
    text = "<script>function save() {}</script>\n"
    repo = make_repo({"Old.vue": text})
    project.repos.add("shop", repo)
    project.index.update()
    commit(repo, {"Old.vue": None, "New.vue": text})
    project.index.update()
    assert (
        RepoIndex(project.workspace.read(), "shop").file("New.vue").symbols == read("New.vue", text).symbols
    )
