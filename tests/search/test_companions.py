from hypothesis import given
from hypothesis import strategies as st

from orchestrator.index.model import Change
from orchestrator.search.companions import Habits


def habits(*changes):
    """Newest first, each as its marked paths."""
    return Habits([Change("", "", "", tuple(paths.split())) for paths in changes])


def told(found):
    return [f"{habit.path} {habit.reason}" for habit in found]


OTHERS = [f"Msrc/other{n}.py" for n in range(20)]


def test_a_habit_of_the_repository_holds_for_a_file_with_no_history():
    known = habits(*(f"Msrc/{n}.py" + f" a.changeset/{n}.md" * (n % 3 < 2) for n in range(90)))
    assert (
        told(known.general())
        == told(known.of(["src/new.py"]))
        == [".changeset/* in 40 of the last 60 changes"]
    )
    assert known.of(["src/new.py"], added=[".changeset/mine.md"]) == []


def test_a_file_has_companions_of_its_own():
    known = habits(*OTHERS, *["Msrc/api.py mdocs/api.md"] * 5)
    assert told(known.of(["src/api.py"])) == ["docs/api.md in 5 of the last 5 changes to src/api.py"]
    assert known.of(["src/other1.py"]) == known.general() == []


def test_a_new_file_is_registered_where_earlier_ones_were():
    known = habits(*OTHERS, *(f"Asrc/locale/{name}.js Msrc/index.js" for name in ("de", "fr", "pt")))
    assert told(known.of(added=["src/locale/ku.js"])) == [
        "src/index.js in 3 of the last 3 changes that added src/locale/*"
    ]
    assert known.of(["src/index.js"], ["src/locale/ku.js"]) == known.of(added=["src/locale/old/ku.js"]) == []


def test_chance_and_a_dropped_habit_are_not_named():
    assert habits("Ma.py mNEWS", "Ma.py mNEWS").of(["a.py"]) == []
    assert habits(*["Ma.py Mb.py", "Ma.py"] * 10).of(["a.py"]) == []
    assert habits(*["Ma.py"] * 20, *["Ma.py mNEWS"] * 40).of(["a.py"]) == []


@given(
    st.lists(st.sets(st.sampled_from(["Ma", "Mb", "Ax/1", "Ax/2", "mN", "ad/1"]), min_size=1), max_size=90)
)
def test_the_counts_are_true(changes):
    for habit in habits(*map(" ".join, map(sorted, changes))).of(["a"]):
        among = [paths for paths in changes if not habit.trigger or f"M{habit.trigger}" in paths]
        start = habit.path.removesuffix("*")
        with_it = [any(path[1:].startswith(start) for path in paths) for paths in among[: habit.among]]
        assert (habit.times, habit.among) == (sum(with_it), len(with_it))
        assert habit.path != "a"
