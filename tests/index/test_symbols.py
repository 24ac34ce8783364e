"""Each language on realistic source, and what all of them share."""

import random
from pathlib import Path

import pytest

from orchestrator.index.languages import LANGUAGES, language_of
from orchestrator.index.model import Unreadable
from tests.index.sources import names, read

SAMPLES = Path(__file__).with_name("samples")
SOURCES = sorted(path for path in SAMPLES.iterdir() if path.suffix != ".expected")


def described(file):
    lines = [f"doc: {file.doc}", f"imports: {' '.join(file.imports)}"]
    lines += [f"{s.start}-{s.end} | {s.kind} | {s.name} | {s.signature} | {s.doc}" for s in file.symbols]
    return "".join(line.rstrip(" |") + "\n" for line in lines)


def hashes(path, text):
    return {symbol.name: symbol.body_hash for symbol in read(path, text).symbols}


def test_every_language_has_a_sample():
    assert {language_of(path.name) for path in SOURCES} == set(LANGUAGES)


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.name)
def test_sample(path):
    expected = path.with_name(f"{path.name}.expected").read_text("utf-8")
    assert described(read(path.name, path.read_bytes())) == expected


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.name)
def test_a_bom_and_crlf_change_nothing(path):
    data = path.read_bytes()
    assert read(path.name, b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")) == read(path.name, data)


@pytest.mark.parametrize("path", [p for p in SOURCES if p.suffix != ".ipynb"], ids=lambda path: path.name)
def test_source_cut_off_anywhere_gives_sound_symbols(path):
    data = path.read_bytes()
    for end in range(0, len(data), 23):
        file = read(path.name, data[:end])
        for symbol in file.symbols:
            assert 1 <= symbol.start <= symbol.end <= file.lines
            assert (symbol.name + symbol.signature + symbol.doc).isprintable()


def test_a_body_hash_ignores_whitespace_position_and_neighbours():
    before = hashes("a.go", "package a\nfunc f() int { return 1+2 }\nfunc g() {}\n")
    after = hashes("b.go", "package a\n\nfunc g() { f() }\n\n// New.\nfunc f() int {\n\treturn 1 + 2\n}\n")
    assert after["f"] == before["f"]
    assert after["g"] != before["g"]


def test_a_body_hash_covers_decorators():
    assert hashes("a.py", "@login_required\ndef f(): ...\n") != hashes("a.py", "def f(): ...\n")


def test_definitions_under_conditions_are_found():
    text = (
        "try:\n    import c\nexcept ImportError:\n    class A:\n        @property\n        def f(self): ...\n"
    )
    assert list(hashes("a.py", text)) == ["A", "A.f"]


def test_definitions_deep_inside_functions_are_found():
    text = "class A:\n def f():\n  if a:\n   with b:\n    class B:\n     def g(): ...\n"
    assert list(hashes("a.py", text)) == ["A", "A.f", "A.f.B", "A.f.B.g"]


def test_latin_1_and_broken_source_keep_their_other_definitions():
    data = b"# caf\xe9\ndef good(): ...\n\ndef bad(:\n\nclass Fine:\n    pass\n"
    assert {"good", "Fine"} <= {symbol.name for symbol in read("a.py", data).symbols}


def test_accents_have_one_spelling():
    assert list(hashes("a.py", "def cafe\u0301(): ...\nclass 订单: ...\n")) == ["caf\u00e9", "订单"]


def test_a_script_is_known_by_its_interpreter():
    assert read("bin/manage", "#!/usr/bin/env python3.12\ndef main(): ...\n").symbols[0].name == "main"
    assert read("bin/notes", "def main(): ...\n").symbols == ()


def test_a_value_is_no_part_of_a_signature():
    assert read("a.py", "PASSWORD: str = 'hunter2'\n").symbols[0].signature == "PASSWORD: str"


def test_a_long_signature_is_cut_after_it_is_redacted():
    key = "ghp" + "_" + "a1" * 18
    signature = read("a.py", f"def f({'x' * 165}, token='{key}', {'y' * 50}): ...\n").symbols[0].signature
    assert len(signature) == 200
    assert "ghp_" not in signature


@pytest.mark.parametrize("end", ["@", "@Name", "@Name("])
def test_kotlin_that_ends_in_an_annotation_does_not_hang(end):
    assert "PORT" in hashes("a.kt", f"const val PORT = 8080\n{end}")


def test_deep_nesting_is_read():
    assert list(hashes("a.js", "function f() {}\nx = " + "[" * 10_000 + "]" * 10_000)) == ["f"]


@pytest.mark.parametrize(("path", "text"), [("a.c", "/* " * 8000), ("a.sh", "a" + ".b()" * 5000)])
def test_the_parser_gives_up_on_source_that_takes_too_much_work(path, text):
    with pytest.raises(Unreadable, match="too much work"):
        read(path, text)


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.rb", "class A::B\n  attr_reader :c, :d\n  alias e c\nend\n", ["A.B", "A.B.c", "A.B.d", "A.B.e"]),
        ("a.rb", "class A\n  scope :open, -> { all }\nend\nA::MAX = 1\n", ["A", "A.open", "A.MAX"]),
        (
            "a.py",
            "try:\n    FAST = 1\nexcept E:\n    pass\nclass A:\n    MAX = 1\n    b = 2\n",
            ["FAST", "A", "A.MAX"],
        ),
        ("a.ex", "defmodule A do\n  @type t :: map\n  @callback run(t) :: :ok\nend\n", ["A", "A.t", "A.run"]),
        (
            "a.java",
            "@interface A { int size(); }\ninterface B { int MAX = 1; }",
            ["A", "A.size", "B", "B.MAX"],
        ),
        ("a.c", "struct log { int a; } last;\nenum side { LEFT = 1 };", ["last", "log", "side", "side.LEFT"]),
        ("a.ts", "class A { static MAX = 1; b = 2 }\nenum E { X, Y = 2 }", ["A", "A.MAX", "E", "E.X", "E.Y"]),
        ("a.js", "describe.each([1])('a', () => { it.only('b', () => {}) })", ["a", "a.b"]),
        ("a.js", "module.exports = function render() {}", ["module.exports", "module.exports.render"]),
        ("a.py", "LEFT, RIGHT = 1, 2", ["LEFT", "RIGHT"]),
        ("a.js", "export default class { connect() {} }", ["default", "connect"]),
        ("a.rs", "enum Side { Left, Right(u8) }", ["Side", "Side.Left", "Side.Right"]),
        ("a.c", "static int count = 0;\ntypedef int (*compare)(int);\n", ["count", "compare"]),
        ("a.cs", "class A { event Action Done; int this[int i] => i; }", ["A", "A.Done", "A.this"]),
    ],
)
def test_kinds_of_definition(path, text, expected):
    assert names(path, text) == expected


@pytest.mark.parametrize("path", [p for p in SOURCES if p.suffix != ".ipynb"], ids=lambda path: path.name)
def test_shuffled_source_gives_sound_symbols(path):
    chance, data = random.Random(path.name), path.read_bytes()
    for _ in range(15):
        starts = (chance.randrange(len(data)) for _ in range(12))
        file = read(path.name, b"".join(data[start : start + chance.randrange(80)] for start in starts))
        for symbol in file.symbols:
            assert 1 <= symbol.start <= symbol.end <= file.lines
            assert (symbol.name + symbol.signature + symbol.doc).isprintable()
        assert "".join(file.imports).isprintable()
