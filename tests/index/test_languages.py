import pytest

from orchestrator.index.languages import language_of, unparsed_language


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [("a.h", "@interface A\n@end", "objc"), ("a.h", "class A {};", "cpp"), ("a.m", "#include <a.h>", "objc")],
)
def test_text_decides_between_languages_that_share_an_ending(path, text, name):
    assert language_of(path, text).name == name


def test_matlab_is_not_read_as_objective_c():
    assert language_of("a.m", "function y = twice(x)\n% Doubles.\n") is None
    assert unparsed_language("a.m") == "MATLAB"
