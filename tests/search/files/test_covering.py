from orchestrator.search.files import locate

FILES = {
    "depot/stock.py": (
        'def reserve_item(item):\n    raise ValueError("the shelf is already exhausted")\n\n\n'
        "def count_pallets(aisle):\n    return 0\n"
    ),
    "depot/routes.py": "def plan_route(van):\n    return []\n",
    "tests/test_checkout.py": 'def test_refused():\n    assert "shelf is already exhausted" in buy()\n',
    "tests/test_audit.py": "def test_yearly():\n    assert depot.count_pallets(1) == 0\n",
    "tests/test_other.py": "def test_nothing():\n    assert shelf\n",
    "lib/pack.c": "int pack_frame(int size) { return size; }\n",
    "tests/fuzzer.c": "int main(void) { return pack_frame(0); }\n",
    "tests/frames.c": "int sample(void) { return pack_frame(1); }\n",
    "tests/conftest.py": "from depot.routes import plan_route\n\nROUTE = plan_route(1)\n",
    "tests/test_utils.py": "from depot.routes import plan_route\ndef route():\n    return plan_route(1)\n",
}


def test_a_test_uses_a_span_or_asserts_a_quoted_message_and_is_no_helper(project, make_repo):
    project.repos.add("depot", str(make_repo(FILES)))
    project.index.update()
    for text, path, tests in [
        ("Crash\nValueError: the shelf is already exhausted", "depot/stock.py", ("tests/test_checkout.py",)),
        ("The aisle is ignored", "depot/stock.py", ("tests/test_audit.py",)),
        ("`plan_route` forgets the van", "depot/routes.py", ()),
        ("`pack_frame` overflows", "lib/pack.c", ("tests/fuzzer.c",)),
    ]:
        first = locate(project.workspace.revision(), text, repos=["depot"], limit=1)[0]
        assert (first.path, first.tests) == (path, tests), text
