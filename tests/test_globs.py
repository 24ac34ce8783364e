import pytest

from orchestrator import BadInput, globs


@pytest.mark.parametrize(
    ("patterns", "matches", "others"),
    [
        (["*.{ts,tsx}"], ["a.ts", "src/b.tsx"], ["a.js"]),
        (["src/*.py"], ["src/a.py"], ["lib/src/a.py", "src/x/a.py"]),
        (["/docs", "./lib/"], ["docs/a/b.md", "lib/.hidden"], ["x/docs/a.md"]),
        (["vendor/"], ["vendor/a.go", "x/vendor/a.go"], ["vendors/a.go"]),
        (["**/*.py", "!tests"], ["a.py"], ["tests/a.py"]),
        ([], [], ["a"]),
        (["app/[id]/*.[jt]s"], ["app/[id]/a.ts", "app/[id]/b.js"], ["app/[key]/a.ts", "app/[id]/a.cs"]),
        (["app/(shop)/[...slug]/**"], ["app/(shop)/[...slug]/a"], ["app/shop/[...slug]/a"]),
        (["[[...all]]", "[user-id].{vue,tsx}"], ["x/[[...all]]/a", "[user-id].vue"], ["[...all]/a"]),
        (["app/**", "!(admin)", "!app/[id]"], ["app/admin/a"], ["app/(admin)/a", "app/[id]/a"]),
        (["@(a|b)", "*(.)x", "a["], ["@(a|b)", "(.)x", "a["], ["a", "x"]),
        ([r"\[id\]", "[[]k[]]", "v[[:digit:]x]", "w[!)|]"], ["[id]", "[k]", "v1", "wa"], ["i", "w)", "w|"]),
    ],
)
def test_globs(patterns, matches, others):
    assert list(filter(globs.matcher(patterns), matches + others)) == matches


@pytest.mark.parametrize("patterns", [["{a,b}" * 40], ["{1..400}", "x{1..400}"]])
def test_too_many_alternatives_are_refused(patterns):
    with pytest.raises(BadInput, match="too many patterns"):
        globs.matcher(patterns)
