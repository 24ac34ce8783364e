import json
import random
import subprocess
import sys

import pytest

from orchestrator.base import limits
from orchestrator.index.source import Source
from orchestrator.rules import check_list, judge, matches
from orchestrator.rules.check_list import Check
from orchestrator.rules.judge import Judge
from tests.helpers import commit, git, write_files

RULE = "rules/strict.md"
FILLER = "".join(f"export const n{number} = {number};\n" for number in range(8))
OLD = f"const a = b as any;\n{FILLER}"


def check(kind, *patterns, **more):
    return Check(RULE, kind, patterns, "Be strict.", **more)


ANY, LOG = check("forbid_code", "$X as any"), check("forbid_text", r"console\.log")


def places(found):
    return [(one.path, one.line) for one in found.violations]


def blamed(one, old, new, path="a.ts"):
    return [v.line for v in Judge([one]).file(path, old and old.encode(), new.encode()).violations]


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        (None, "// as any\nconst s = 'b as any';\nconst a = b as any;\n", [3]),
        (OLD, OLD + "const c = 1;\n", []),
        (OLD, OLD + "const a = b as any;\n", [10]),
        (OLD, FILLER + "const a = b as any;\n", []),
        (OLD, FILLER + "const z = b as any;\n", [9]),
        (OLD, OLD.replace("b as", "c as"), [1]),
        (OLD, OLD.replace("= b as", "=\n  b as"), []),
        (OLD, "if (x) {\n  " + OLD + "}\n", []),
        (OLD, "\ufeff" + OLD.replace("\n", "\r\n"), []),
        ("f({\n  a: 1,\n} as any);\n", "f({\n  a: 2,\n  b: 3,\n} as any);\n", []),
        ("f({\n  a: 1,\n} as any);\n", "f({\n  a: b as any,\n} as any);\n", [2]),
        ("f({\n  a: 1,\n});\n", "f({\n  a: 1,\n} as any);\n", [3]),
        ("/*\nconst a = b as any;\n*/\n", "const a = b as any;\n", [1]),
    ],
)
def test_only_the_matches_that_a_change_made_are_blamed(old, new, lines):
    assert blamed(ANY, old, new) == lines


def test_a_deletion_can_make_a_match():
    empty = check("forbid_text", r"catch \{\n\s*\}")
    assert blamed(empty, "try {}\ncatch {\n  log();\n}\n", "try {}\ncatch {\n}\n") == [2]


def test_a_text_pattern_stays_within_a_line():
    assert blamed(check("forbid_text", r"\s+$"), None, "a\n\nb \nc\r\n") == [3]
    assert blamed(check("forbid_text", r"^a[^\n]\s*b"), None, "ax\nb\nax b\n") == [3]


def test_added_lines_are_blamed_and_no_others():
    rng = random.Random(7)
    files, expected = [], []
    for number in range(40):
        lines = [rng.choice(["f({} as any);", "g({});"]).format(f"v{at}") for at in range(30)]
        fate = [rng.choice(["kept", "kept", "added", "deleted"]) for _ in lines]
        old, new = (
            [x for x, f in zip(lines, fate, strict=True) if f != not_] for not_ in ("added", "deleted")
        )
        path = f"{number:02}.ts"
        files.append(judge.File(path, *(judge.Content("\n".join(one)) for one in (old, new))))
        expected += [(path, at) for at, line in enumerate(new, 1) if "any" in line and line not in old]
    for one in (ANY, check("forbid_text", "as any")):
        found = [
            place for file in files[:3] for place in places(Judge([one]).changes([judge.Change([file])]))
        ]
        assert found == expected[: len(found)] and found
        assert places(Judge([one]).changes([judge.Change([file]) for file in files])) == expected


@pytest.mark.parametrize(
    ("path", "pattern", "code"),
    [
        ("a.go", "fmt.Println($$$)", 'package a\nfunc f() { fmt.Println("a") }'),
        ("a.c", "gets($A)", "void f() {\n  gets(a); }"),
        ("a.cs", "Console.WriteLine($$$)", "class A {\n void F() { Console.WriteLine(1); } }"),
        ("a.java", "System.out.println($$$)", "class A {\n void f() { System.out.println(1); } }"),
        ("a.py", "Optional[$T]", "import a\ndef f(a: Optional[int]): pass"),
        ("a.py", "except Exception: $$$", "try: a\nexcept Exception:\n  pass"),
        ("a.rs", "$X.unwrap()", "fn f() {\n a.unwrap(); }"),
        ("a.php", "var_dump($$$)", "<?php\nvar_dump($a);"),
        ("a.rb", "T.must($X)", "a = 1\nT.must(a)"),
        ("a.kt", "$X!!", "fun f() {\n val a = b!!\n}"),
        ("a.tsx", "dangerouslySetInnerHTML={$X}", "const a =\n <b dangerouslySetInnerHTML={x} />;"),
        ("a.ts", 'require("fs")', "// fs\nrequire('fs');"),
        ("a.py", "open($F, 'w')", 'open(f, "r")\nopen(f, "w")'),
        ("a.py", "run($$$, shell=True, $$$)", "run(a, shell=False)\nrun(a, shell=True)"),
        ("a.py", "run($$$A, shell=True, $$$B)", "run(a)\nrun(shell=True)"),
        ("a.py", "print($$$)", "# Old Macs end lines so.\rprint(1)"),
        ("a.rs", "$X.unwrap()", 'fn f() { g!("a.unwrap()");\n println!("{}", a.unwrap()); }'),
        ("a.rs", "dbg!($$$)", "fn f() { dbg(1);\n vec![dbg!(1)]; }"),
        ("a.rs", "dbg!($$$)", "fn f() {\n dbg!(1); }"),
        ("a.ts", "$X: any", "function f(\n a: any) {}"),
    ],
)
def test_a_pattern_matches_wherever_its_language_allows_it(path, pattern, code):
    assert blamed(check("forbid_code", pattern), None, code, path) == [2]


@pytest.mark.parametrize(
    ("path", "content", "said"),
    [
        ("a.vue", b"<script>b as any</script>", "ast-grep cannot read vue"),
        ("a.pl", b"print 1;", "ast-grep cannot read Perl"),
        ("a.go", b"package a", "does not parse as go"),
        ("a.ts", b"const = = ) b as any (", "do not parse as typescript"),
        ("a.ts", b"// caf\xe9", "not UTF-8"),
        ("a.ts", b" " * (limits.CHECKED_FILE_BYTES + 1), "larger than 8 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_check_that_cannot_run_says_so(path, content, said):
    (gap,) = Judge([ANY]).file(path, None, content).unchecked
    assert (gap.rule, gap.path) == (RULE, path) and said in gap.message


def test_what_is_no_code_is_no_gap():
    assert Judge([ANY]).file("README.md", None, b"b as any") == judge.Judgement()
    assert Judge([LOG]).file("logo.png", None, b"\x89PNG\0") == judge.Judgement()


@pytest.mark.parametrize("content", [b"\0\xff\nconsole.log(1)", "\nconsole.log(1)".encode("utf-16")])
def test_odd_bytes_hide_nothing(content):
    assert places(Judge([LOG]).file("a.ts", None, content)) == [("a.ts", 2)]


def test_a_slow_match_is_ended_and_costs_no_other_check(monkeypatch):
    hurry = "from orchestrator.base import limits; limits.CHECK_SECONDS = 0.1; "
    monkeypatch.setattr(matches, "_PROGRAM", hurry + matches._PROGRAM)
    found = Judge([ANY, LOG]).file("a.ts", None, b"console.log(1);\nb" + b" as any" * 300_000)
    assert {one.check for one in found.violations} == {ANY.label, LOG.label}
    assert "matching took over" in found.unchecked[0].message


def test_a_file_that_is_too_large_to_check_needs_an_excuse(make_repo, monkeypatch):
    monkeypatch.setattr(limits, "CHECKED_FILE_BYTES", 100)
    repo, one = make_repo({"shrunk.ts": " " * 101}), Judge([LOG])
    commit(
        repo, {"padded.ts": "console.log(1)" + " " * 100, "shrunk.ts": "console.log(1)", "a.pdf": "x" * 101}
    )
    assert places(one.checkout(repo, "HEAD~")) == [("padded.ts", 1), ("shrunk.ts", 1)]
    assert one.checkout(repo, "HEAD~", message="Excuse: strict: it is a bundle").passed
    replayed = one.history(Source.at(repo), "HEAD", 1)[1]
    assert (len(replayed.violations), len(replayed.unchecked)) == (0, 2)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("console.log(1); // excuse strict: it is a CLI", "it is a CLI"),
        ("/* Excuse rules/strict.md: it is a CLI */\nconsole.log(1);", "it is a CLI"),
        ("// excuse strict: a CLI\n// excuse other: why\nconsole.log(1);", "a CLI"),
        ("// excuse strict: for f\nf();\n// Say it.\nconsole.log(1);", ""),
        ("console.log(1); // excuse strict:", ""),
        ("console.log(1); // excuse other: it is a CLI", ""),
        ("f(); // excuse strict: for that line\nconsole.log(1);", ""),
        ("// excuse strict: too far\n\nconsole.log(1);", ""),
    ],
)
def test_a_comment_with_a_reason_excuses_one_line(code, reason):
    found = Judge([LOG]).file("a.ts", None, f"{code}\nconsole.log(2);\n".encode())
    assert [one.reason for one in found.excused] == [reason] * bool(reason)
    assert len(found.violations) == 2 - bool(reason)


def test_quotes_hold_no_secret():
    token = "ghp_" + "Zq8xN2" * 6
    one = Judge([check("forbid_text", "KEY")])
    assert (
        one.file("a.py", None, f"KEY = '{token}'".encode()).violations[0].text.startswith("KEY = '[redacted")
    )
    assert one.file(".env", None, b"KEY=plain").violations[0].text == ""
    assert "plain" not in str(one.file(".env", None, b"KEY=1 # excuse strict: plain").excused[0])


def test_a_checkout_is_judged_from_where_it_left_the_base(make_repo):
    repo = make_repo({"old.ts": OLD, "moved.ts": OLD + "//m\n", "crlf.ts": OLD, "edited.ts": FILLER})
    git(repo, "switch", "-qc", "work")
    commit(repo, {"committed.ts": "c as any", ".gitattributes": "*.ts -diff\n"})
    git(repo, "switch", "-q", "main")
    commit(repo, {"old.ts": FILLER, "theirs.ts": "t as any"})
    git(repo, "switch", "-q", "work")
    write_files(repo, {"staged é.ts": "s as any"})
    git(repo, "add", "-A")
    files = {"moved.ts": None, "lib/new name.ts": OLD + "//m\nm as any\n", "edited.ts": FILLER + "e as any"}
    write_files(repo, files | {"crlf.ts": OLD.replace("\n", "\r\n"), "untracked.ts": "u as any"})
    (repo / "link.ts").symlink_to(repo / "old.ts")

    assert places(Judge([ANY]).checkout(repo, "main")) == [
        ("committed.ts", 1),
        ("edited.ts", 9),
        ("lib/new name.ts", 11),
        ("staged é.ts", 1),
        ("untracked.ts", 1),
    ]
    assert places(Judge([ANY]).checkout(repo, "main", only=["lib/new name.ts"])) == [("lib/new name.ts", 11)]


def test_a_block_that_moves_to_another_file_is_old_and_a_copy_is_new(make_repo):
    block = "function f() {\n  const a = b as any;\n  return a;\n}\n"
    repo = make_repo({"a.ts": FILLER + block, "b.ts": "// b\n"})
    write_files(repo, {"b.ts": "// b\n" + block})
    assert places(Judge([ANY]).checkout(repo)) == [("b.ts", 3)]
    write_files(repo, {"a.ts": FILLER})
    assert places(Judge([ANY]).checkout(repo)) == []


def test_a_forbidden_edit_is_any_change_to_the_file(make_repo):
    repo = make_repo({f"src/gen/{name}.ts": f"{name}\n" for name in "abc"})
    write_files(repo, {"src/gen/a.ts": None, "src/gen/b.ts": "b\nb\n", "src/gen/c.ts": "c\r\n"})
    found = Judge([check("forbid_edit", "src/gen/**", paths=("src/**/*.ts",))]).checkout(repo)
    assert places(found) == [("src/gen/a.ts", 1), ("src/gen/b.ts", 2)]


@pytest.mark.parametrize(
    ("scope", "glob", "path", "is_forbidden"),
    [
        ("api/**", "*.lock", "api/uv.lock", True),
        ("api/**", "*.lock", "web/yarn.lock", False),
        ("src/**/*.ts", "src/gen/**", "src/gen/notes.md", False),
        ("src/**/*.ts", "package-lock.json", "package-lock.json", True),
        ("src/**", "dist/**", "dist/a.js", True),
    ],
)
def test_a_scope_narrows_a_forbidden_edit_but_never_to_nothing(scope, glob, path, is_forbidden):
    assert bool(Judge([check("forbid_edit", glob, paths=(scope,))]).edit(path).violations) == is_forbidden


def test_a_required_change_must_be_there_or_be_excused_by_a_trailer(make_repo):
    repo, one = (
        make_repo({".changeset/old.md": "x"}),
        Judge([check("require_change", ".changeset/*", paths=("src",))]),
    )
    start = commit(repo, {"README.md": "x"})
    assert one.checkout(repo, "HEAD~").passed
    commit(repo, {"src/a.ts": "a", "src/b.ts": "b", ".changeset/old.md": None})
    assert places(one.checkout(repo, start)) == [("src/a.ts", 1)]
    write_files(repo, {".changeset/new.md": "y"})
    assert one.checkout(repo, start).passed
    commit(repo, {".changeset/new.md": None}, "Tidy\n\nExcuse: strict: nothing that users see")
    found = one.checkout(repo, start)
    assert found.passed and found.excused[0].reason == "nothing that users see"


def test_a_command_is_judged_by_its_text():
    one = Judge([check("forbid_command", "commit.*--no-verify"), LOG])
    assert one.command("git commit \\\n  --no-verify").violations[0].message == "Be strict."
    assert one.command("grep console.log; git commit").passed


def test_a_replay_takes_each_landed_change_whole(make_repo, tmp_path):
    repo = make_repo({"a.ts": FILLER})
    git(repo, "switch", "-qc", "work")
    commit(repo, {"b.ts": "mended as any"})
    commit(repo, {"b.ts": "console.log(1);\nkept as any"}, "Go on\n\nExcuse: loud: a CLI")
    git(repo, "switch", "-q", "main")
    direct = commit(repo, {"a.ts": FILLER + "d as any"})
    git(repo, "merge", "-q", "--no-ff", "work", "-m", "Merge")
    merge, _ = git(repo, "rev-parse", "HEAD"), commit(repo, {})
    one = Judge([ANY, Check("rules/loud.md", "forbid_text", ("console",))])

    count, found = one.history(Source.at(repo), "HEAD", 200)
    assert count == 4
    assert [(v.commit, v.path, v.line) for v in found.violations] == [(merge, "b.ts", 2), (direct, "a.ts", 9)]
    assert [(v.commit, v.reason) for v in found.excused] == [(merge, "a CLI")]
    git(tmp_path, "clone", "-q", "--depth=2", f"file://{repo}", "shallow")
    assert one.history(Source.at(tmp_path / "shallow"), "HEAD", 200) == (1, judge.Judgement())


def test_the_engine_works_from_json_without_a_heavy_library():
    program = (
        "import json, sys; from orchestrator.rules import check_list, judge;"
        "found = judge.Judge(check_list.from_json(json.load(sys.stdin))).file('a.ts', None, b'b as any');"
        "print(len(found.violations), {'msgspec', 'pygit2', 'yaml', 'click'} & set(sys.modules))"
    )
    stored = json.dumps([vars(ANY), vars(LOG)])
    assert check_list.from_json(json.loads(stored)) == [ANY, LOG]
    assert subprocess.check_output([sys.executable, "-c", program], input=stored, text=True) == "1 set()\n"


def test_a_match_is_allowed_inside_what_not_inside_names():
    one = check("forbid_code", "$X.unwrap()", not_inside=("mod tests { $$$ }",))
    code = "fn f() { a.unwrap(); }\n#[cfg(test)]\nmod tests {\n  fn t() { a.unwrap(); }\n}\n"
    assert blamed(one, None, code, "a.rs") == [1]
    one = check("forbid_code", "$X.unwrap()", not_inside=("assert!($$$)",))
    code = "fn f() {\n  assert!(a.unwrap());\n  g!(b.unwrap());\n}\n"
    assert blamed(one, None, code, "a.rs") == [3]
    assert blamed(one, code, code.replace("f()", "h()"), "a.rs") == []
