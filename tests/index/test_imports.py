import pytest

from orchestrator.index.imports import ModulePaths

PATHS = [
    "shop/__init__.py",
    "shop/base.py",
    "shop/path.py",
    "shop/db/__init__.py",
    "shop/db/base.py",
    "web/cart/index.ts",
    "web/cart/cart.test.ts",
    "web/view.ts",
    "lib/zip.c",
    "lib/zip.h",
    "core/src/io/mod.rs",
    "core/src/lib.rs",
]
KNOWN = ModulePaths([("r", path) for path in PATHS] + [("other", "web/tax.ts")])


@pytest.mark.parametrize(
    ("importer", "written", "paths"),
    [
        ("shop/path.py", "shop.db.base.Model", {"shop/db/base.py"}),
        ("shop/db/__init__.py", ".base.Model", {"shop/db/base.py"}),
        ("shop/base.py", "os.path", set()),
        ("web/view.ts", "./cart", {"web/cart/index.ts"}),
        ("web/view.ts", "./tax", set()),
        ("lib/zip.c", "zip.h", {"lib/zip.h"}),
        ("core/src/lib.rs", "crate::io::Read", {"core/src/io/mod.rs"}),
    ],
)
def test_imported(importer, written, paths):
    assert KNOWN.imported(("r", importer), [written]) == {("r", path) for path in paths}
