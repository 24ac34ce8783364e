import shutil

from tests.helpers import commit, put
from tests.sandbox.setting import open_demand


def test_the_output_fits_and_needs_only_the_sandbox(project, provision, shop, cli, monkeypatch):
    commit(shop, {"CLAUDE.md": "Prefer cherries.\n"})
    project.index.update()
    project.rules.import_from("shop")
    spec = "# Cart total\n\n" + "".join(f"🛒🛒 The total {n} ignores the coupon.\n" for n in range(500))
    open_demand(project, "PROJ-2", {"rules/money.md": "Never round money.\n"}, spec)
    assert len(provision(shop, "PROJ-2", budget=20_000).context.read_text()) > 10_000
    shutil.rmtree(project.location)
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(shop / "tests"))

    out = cli("sandbox", "hook").out

    assert 8000 < len(out.encode("utf-16-le")) // 2 <= 10_000
    assert "Never round money." in out
    assert "shop/cart.py" in out
    assert "cherries" not in out
    assert cli("sandbox", "hook", "--json").json["hookSpecificOutput"]["additionalContext"] == out


def test_rules_that_do_not_fit_give_a_pointer(project, refresh, cli, monkeypatch):
    put(project, {"rules/long.md": "Keep it simple.\n" * 700})
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(refresh().directory))
    ran = cli("sandbox", "hook")
    assert "read all of `.knowledge/CONTEXT.md`" in ran.out
    assert "the host takes 10000" in ran.err


def test_outside_a_sandbox_nothing_is_printed(cli, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    assert cli("sandbox", "hook").out == ""
