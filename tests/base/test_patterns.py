import copy
import re

from orchestrator.base.patterns import regex


def test_a_pattern_is_compiled_only_when_it_is_used():
    assert regex("(").pattern == "("
    word = regex("(?P<word>[a-z]+)", re.IGNORECASE)
    assert word.sub(r"<\g<word>>", "Go 2 it") == "<Go> 2 <it>"
    assert copy.copy(word).fullmatch("Go")["word"] == "Go"
