import pytest

from tests.helpers import put, write_files

FOUND_BY = {
    "C++": "The C++ bindings leak on shutdown.",
    "c#": "The C# client needs a retry.",
    "C": "The C extension holds the interpreter.",
    "4.2": "Window filters came with 4.2.1.",
    "2.4": "The proxy must be at 2.4.",
    "Vue 3": "Vue 3 has no filters.",
    "Vue 2": "Vue 2 has no fragments.",
    "锁": "先获取锁再写入缓存",
    "税の端数": "税は最後に計算する",
    "락": "먼저 락을 잡는다",
}


def texts(project, words):
    return [hit.text for hit in project.memories.search(words).hits]


def test_search_finds_short_names_and_versions(project):
    for text in FOUND_BY.values():
        project.memories.add(text)
    assert {words: texts(project, words)[0] for words in FOUND_BY} == FOUND_BY
    assert [len(texts(project, words)) for words in ("C++", "C#", "C", "4.2", "保存")] == [1, 1, 1, 1, 0]


def test_one_shared_character_brings_nothing_into_a_package(project):
    project.memories.add("在写入之前先获取锁, 3")
    project.demands.open("1", title="在Cart中 3")
    assert project.packages.build("1").memories == []


@pytest.mark.parametrize(
    "header",
    [
        "---\naliases: [Pager guide, Rota]\nowner: nobody\n---\n",
        "---\nAlias: Pager guide\n---\n",
        "---\ntags:\n- rota\n- ops/pager\nowner: nobody\n---\n",
        "---\r\ntags:\r\n  - '#pager'\r\n---\r\n",
        "---\ntags: [#rota, #pager]\n---\n",
        '+++\nkeywords = [\n"rota",\n"pager",\n]\nowner = "nobody"\n+++\n',
    ],
)
def test_a_page_is_found_by_its_aliases_and_tags(project, tmp_path, header):
    write_files(tmp_path, {"vault/On call.md": f"{header}Drain the queue.\n"})
    project.curation.ingest("vault")
    assert texts(project, "pager") == ["On call\n\nDrain the queue."]
    assert texts(project, "nobody") == []


@pytest.mark.parametrize("keys", ["tags: [rota, pager]", "aliases: Pager\ntags: {a: b}\nrepeated: [x]"])
def test_a_memory_is_found_by_its_aliases_and_tags(project, keys):
    put(project, {"memory/notes/a.md": f"---\n{keys}\n---\nDrain the queue.\n"})
    assert texts(project, "pager") == ["Drain the queue."]
