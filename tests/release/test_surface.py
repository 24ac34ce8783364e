"""What was released keeps working, and the reference says what is there."""

import click
import pytest

from tests.helpers import ROOT
from tests.release import reference, surface, tour


def test_nothing_released_is_removed(tmp_path, monkeypatch):
    for name, value in tour.environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    answers = tour.Tour().take()
    leaves = [context for context in reference.commands() if not isinstance(context.command, click.Group)]
    assert {leaf.command_path.removeprefix("orchestrator ") for leaf in leaves} == {
        *answers,
        *tour.NOT_TOURED,
    }
    current, released = surface.current(answers), surface.released()
    assert sorted(released - current) == [], "Users depend on these."
    assert sorted(current - released) == [], "Run `make reference`. From then on these must be kept."


@pytest.mark.parametrize("path", reference.PAGES)
def test_the_reference_has_not_drifted(path):
    assert (ROOT / path).read_text(encoding="utf-8") == reference.PAGES[path](), "Run `make reference`."


def test_every_command_takes_json_and_kb():
    for context in reference.commands():
        if not isinstance(context.command, click.Group):
            assert {"--json", "--kb"} <= {name for option in context.command.params for name in option.opts}


def test_each_result_has_a_name_of_its_own():
    names = [result.__name__ for result in reference.results()]
    assert sorted(name for name in set(names) if names.count(name) > 1) == []


def test_help_lists_every_command_with_its_whole_summary(cli):
    for context in reference.commands():
        if isinstance(group := context.command, click.Group):
            assert set(group.commands) <= set(group.list_commands(context))
            shown = cli(*context.command_path.split()[1:], "--help").out
            assert [line for line in shown.splitlines()[1:] if line.endswith("...")] == []
