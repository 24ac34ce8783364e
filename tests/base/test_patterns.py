import copy
import pickle
import re
from importlib import import_module
from pathlib import Path

import pytest

import orchestrator
from orchestrator.base.patterns import regex


def test_a_pattern_is_compiled_only_when_it_is_used():
    assert regex("(").pattern == "("
    word = regex("(?P<word>[a-z]+)", re.IGNORECASE)
    assert word.sub(r"<\g<word>>", "Go 2 it") == "<Go> 2 <it>"


def test_it_serves_wherever_a_compiled_pattern_does():
    word = regex("[a-z]+", re.IGNORECASE)
    for one in (word, copy.copy(word), copy.deepcopy(word), pickle.loads(pickle.dumps(word))):
        assert one.findall("Go 2 it") == re.findall(one, "Go 2 it") == ["Go", "it"]


@pytest.mark.filterwarnings("error::FutureWarning")
def test_every_pattern_of_the_program_compiles():
    top = Path(orchestrator.__file__).parent
    for file in top.rglob("*.py"):
        if declared := file.read_text("utf-8").count(" regex(") - (file == top / "base/patterns.py"):
            name = ".".join(file.relative_to(top.parent).with_suffix("").parts).removesuffix(".__init__")
            found = [one for one in vars(import_module(name)).values() if type(one) is type(regex(""))]
            assert len([one.groups for one in found]) >= declared, name
