import copy
import json
import pickle
import random

import pytest

from orchestrator.base.errors import BadInput
from orchestrator.demands.demand_folder import Demand
from orchestrator.demands.order_file import Receipt
from orchestrator.documents.wiki_page import WikiPage
from orchestrator.memory.memory_file import Memory
from orchestrator.store.config import Config

COMMIT = "a" * 40
LATER = {"later": [1, {"é": None}], "_unknown": "kept"}
DEMAND = {
    "id": "D-1",
    "title": "Größe",
    "claim": {"holder": "ana", "until": "2026-01-15T12:00:00Z", **LATER},
    "links": [{"type": "blocks", "id": "D-2", **LATER}],
    "proposed": True,
    "verdicts": {"k": {"state": "met", "note": "", "by": "ana", "date": "", **LATER}},
    "usage": {"hook": {"calls": 2}},
    "release": {"ranges": {"api": {"start": COMMIT, "branch": "main", **LATER}}, **LATER},
    **LATER,
}
CONFIG = {
    "format": 2,
    "account": "acme",
    "project": "shop",
    "repos": {"api": {"source": "../api", "branch": "main", "include": ["src/**"]}},
    "package": {"budget": 900, "hosts": ["codex"], "holdout": 0.5},
}
MEMORY = {
    "id": "m1",
    "text": "Retry.",
    "pinned": True,
    "audience": ["qa"],
    "remedy": {"error": "E1", "worked": ["make"]},
    "anchors": ["api:pay.py#charge @ 12ab"],
}
PAGE = {"aliases": ["Pay"], "relations": [{"type": "uses", "to": "Queue"}], "path": "wiki/pay.md"}
RECEIPT = {"result": "", "by": "ana", "date": "", "applied": [], "items": {}, "changed": ["wiki/pay.md"]}
SAMPLES = [(Demand, DEMAND), (Config, CONFIG), (Memory, MEMORY), (WikiPage, PAGE), (Receipt, RECEIPT)]


@pytest.mark.parametrize(("shape", "stored"), SAMPLES)
def test_a_record_is_written_as_it_was_read(shape, stored):
    record = shape.checked(stored, "file").changed()
    assert json.dumps(record.as_dict(defaults=False)) == json.dumps(stored)
    assert record.as_json(defaults=False, indent=2) == json.dumps(stored, indent=2, ensure_ascii=False)
    assert shape.unpacked(record.packed()) == record
    assert pickle.loads(pickle.dumps(record)) == copy.deepcopy(record) == record


def test_defaults_that_were_spelled_out_are_left_out():
    spelled = json.loads('{"kind": "finding", "status": "active", "wrong": {}, "repos": [], "pinned": "no"}')
    memory = Memory.checked({**spelled, "text": "Retry.", "id": "m1"}, "file")
    assert [*memory.as_dict(defaults=False).items()] == [("id", "m1"), ("text", "Retry.")]


def test_a_record_with_unknown_keys_can_be_hashed():
    assert len({Demand.checked(DEMAND, "file").links[0] for _ in range(2)}) == 1


def test_values_may_be_typed_as_text():
    typed = {
        "repos": {"api": {"source": "../api", "branch": "main", "include": "src/**", "exclude": ""}},
        "package": {"budget": "+0_900.0", "hosts": ["codex"], "holdout": ".5"},
        "memory": {"review": "Off"},
    }
    assert Config.checked(CONFIG | typed, "file") == Config.checked(CONFIG, "file")
    claim = Demand.checked(DEMAND | {"claim": {"holder": "", "until": "2026-01-15 14:00+02:00"}}, "").claim
    assert claim.as_dict()["until"] == "2026-01-15T14:00:00+02:00"


@pytest.mark.parametrize(
    "until", [1768478400, 1768478400000, "+1768478400000", "2026-01-15t12:00z", "2026-01-15T12:00−00:00"]
)
def test_a_time_has_several_spellings(until):
    claim = Demand.checked(DEMAND | {"claim": {"holder": "", "until": until}}, "").claim
    assert claim.as_dict()["until"] == "2026-01-15T12:00:00Z"


@pytest.mark.parametrize("words", ["depends on", "निर्भर है", "ใช้", "de\u0301pend", "می\u200cخواند"])
def test_a_relation_may_be_named_in_any_script(words):
    page = WikiPage.checked(PAGE | {"relations": [{"type": words, "to": "Queue"}]}, "file")
    assert page.relations[0].type == words


@pytest.mark.parametrize(
    ("sample", "key", "value", "reason"),
    [
        (0, "title", 5, "input should be text"),
        (0, "status", "done", "input should be 'open', 'closed' or 'abandoned'"),
        (0, "proposed", "maybe", "input should be true or false"),
        (0, "claim.until", "2026-01-15T12:00:00", "input should be a time with a timezone component"),
        (0, "claim.until", "soon", "input should be a time, as in 2026-01-15T12:00:00Z"),
        (0, "claim.until", "nan", "input should be a time, as in 2026-01-15T12:00:00Z"),
        (0, "claim.until", True, "input should be a time"),
        (0, "links.0.id", ..., "field required"),
        (0, "usage.hook.calls", "many", "input should be a whole number"),
        (0, "release.ranges.api.start", f"{COMMIT}\n", "text should match the pattern"),
        (0, "release.ranges.api.start", "", "input should be text that is not empty"),
        (1, "repos.api.brunch", "main", "no such key is known; check its spelling"),
        (1, "repos.api.include.0", [], "input should be text"),
        (1, "repos.api", "../api", "input should be a set of keys with values"),
        (1, "package.budget", 0, "input should be a whole number of at least 1"),
        (1, "package.holdout", "nan", "input should be a number of at least 0"),
        (1, "package.hosts.0", "vim", "a host is claude"),
        (3, "relations.0.type", "uses\n", "a relation's type is a few words"),
        (3, "relations.0.type", "a" * 41, "a relation's type is a few words"),
        (3, "aliases", ["a"] * 101, "input should be a list of at most 100 items"),
    ],
)
def test_a_refusal_names_the_file_the_key_and_the_cause(sample, key, value, reason):
    shape, stored = copy.deepcopy(SAMPLES[sample])
    *route, last = (int(part) if part.isdigit() else part for part in key.split("."))
    inner = stored
    for part in route:
        inner = inner[part]
    inner[last] = value
    if value is ...:
        del inner[last]
    with pytest.raises(BadInput) as refused:
        shape.checked(stored, "the file")
    assert str(refused.value).startswith(f"the file, key `{key}`: {reason}")


def containers(value):
    if isinstance(value, dict | list) and value:
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


@pytest.mark.parametrize(("shape", "sample"), SAMPLES)
def test_a_damaged_record_is_refused_at_a_key_or_is_read_back_the_same(shape, sample):
    chance = random.Random(37)
    junk = [None, True, 0, -1.5, 2**70, "", "7", "yes", "a:b", [], [[]], ["a", "a"], {}, {"a": {"b": 1}}]
    accepted = set()
    for _ in range(300):
        stored = json.loads(json.dumps(sample))
        inner = chance.choice([*containers(stored)])
        inner[chance.choice([*inner, "new"] if isinstance(inner, dict) else [0])] = chance.choice(junk)
        try:
            record = shape.checked(stored, "the file")
        except BadInput as refused:
            record = None
            assert str(refused).startswith("the file, key `")
        else:
            assert shape.from_json(record.as_json(defaults=False).encode()) == record
            assert shape.checked(record.as_dict(), "the file") == record
        accepted.add(record is not None)
    assert accepted == {True, False}
