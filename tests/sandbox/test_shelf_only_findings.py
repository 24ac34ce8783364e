from tests.helpers import put, write_files

FINDINGS = {"demand/PROJ-1/findings.md": "- Coupons are stored in cents.\n"}
WARNING = "findings of PROJ-1 that are not in memory yet"


def test_findings_that_a_close_elsewhere_missed_are_reported(
    project, shelf, refresh, cli, monkeypatch, caplog
):
    write_files(shelf, FINDINGS)
    project.demands.close("PROJ-1")
    refresh()
    assert WARNING in caplog.text

    monkeypatch.chdir(shelf.parent.parent)
    assert WARNING in cli("sandbox", "verify").err
    assert len(cli("demand", "close", "--json").json["memories"]) == 1
    assert cli("sandbox", "verify").err == ""


def test_pushed_findings_count_only_until_the_close(project, shelf, cli):
    write_files(shelf, FINDINGS)
    put(project, FINDINGS)
    assert cli("sandbox", "verify", "box").err == ""
    put(project, {"demand/PROJ-1/demand.json": '{"title": "Cart", "status": "closed"}'})
    assert WARNING in cli("sandbox", "verify", "box").err
