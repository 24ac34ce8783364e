"""What share of the definitions that Universal Ctags finds does the index have?

    python -m benchmarks.symbols CLONES [--ctags PROGRAM] [--only LANGUAGE]... [--missing]

CLONES holds each repository's clone, as `owner+name` or `owner+name/repo`. A tag counts as found if the
index has a definition of that name in the same file. Generated and vendored files are left out.
"""

import argparse
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import print_table
from orchestrator.index import index_format
from orchestrator.index.file_record import Job
from orchestrator.index.model import FILE_BYTES
from orchestrator.index.recorder import record
from orchestrator.index.source import Source


class Case(NamedTuple):
    repo: str
    endings: str
    #: The name of Ctags's parser.
    parser: str
    #: The kinds of tag that are not counted: fields, locals, packages and imports.
    ignored: str = ""


CASES = {
    "Bash": Case("nvm-sh/nvm", ".sh", "Sh", "heredoc"),
    "C": Case("facebook/zstd", ".c", "C", "member"),
    "C++": Case("google/leveldb", ".cc .h", "C++", "member"),
    "C#": Case("serilog/serilog", ".cs", "C#", "field namespace"),
    "CSS": Case("swe-bench/django__django", ".css", "CSS"),
    "Elixir": Case("elixir-plug/plug", ".ex .exs", "Elixir"),
    "Go": Case("github/github-mcp-server", ".go", "Go", "member anonMember package packageName"),
    "HCL": Case("terraform-aws-modules/terraform-aws-vpc", ".tf", "Terraform"),
    "Java": Case("FasterXML/jackson-core", ".java", "Java", "field package"),
    "JavaScript": Case("expressjs/express", ".js", "JavaScript", "property field"),
    "Kotlin": Case("square/moshi", ".kt", "Kotlin", "package"),
    "Lua": Case("nvim-telescope/telescope.nvim", ".lua", "Lua"),
    "Objective-C": Case("AFNetworking/AFNetworking", ".m .h", "ObjectiveC", "field"),
    "PHP": Case("slimphp/Slim", ".php", "PHP", "variable namespace alias"),
    "Protobuf": Case("etcd-io/etcd", ".proto", "Protobuf", "field oneof enumerator package"),
    "Python": Case("swe-bench/django__django", ".py", "Python", "namespace unknown"),
    "Ruby": Case("maybe-finance/maybe", ".rb", "Ruby"),
    "Rust": Case("BurntSushi/ripgrep", ".rs", "Rust", "field"),
    "SCSS": Case("jgthms/bulma", ".scss", "SCSS", "parameter namespace"),
    "SQL": Case("pgpartman/pg_partman", ".sql", "SQL", "field variable label"),
    "TypeScript": Case("modelcontextprotocol/typescript-sdk", ".ts", "TypeScript", "property"),
}
_SELECTED = re.compile(r"[.#]([\w-]+)")
_VALUES = ("variable", "constant", "var", "const")
_CALLABLE = ("function", "method", "func")
#: Include guards and other macros with no value, and imports.
_NO_DEFINITION = re.compile(
    r"^\s*#\s*define\s+\w+\s*(?:/[/*].*)?$|= require\b|await import\(|^(?:import|using) |\bmod \w+;"
)


class Tag(NamedTuple):
    path: str
    line: int
    kind: str
    name: str


def _tags(ctags: str, case: Case, files: dict[str, bytes]) -> Iterator[Tag]:
    with tempfile.TemporaryDirectory() as folder:
        for path, data in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(data)
        options = ["--options=NONE", "--quiet", "--sort=no", "--extras=-{anonymous}{subparser}", "-R", "-x"]
        fields = "--_xformat=%F\t%n\t%K\t%p\t%N"
        listed = subprocess.check_output(
            [ctags, *options, f"--language-force={case.parser}", fields],
            cwd=folder,
            stderr=subprocess.DEVNULL,
        )
    lines = {path: data.decode(errors="replace").split("\n") for path, data in files.items()}
    for row in listed.decode(errors="replace").split("\n"):
        if row.count("\t") == 4:
            path, line, kind, scope, name = row.split("\t")
            text = lines[path][int(line) - 1]
            is_local = kind in _VALUES and (scope in _CALLABLE or (text[:1].isspace() and not name.isupper()))
            is_named = bool(_SELECTED.search(name)) if case.parser == "CSS" else name != "<lambda>"
            if (
                is_named
                and kind not in case.ignored.split()
                and not is_local
                and not _NO_DEFINITION.search(text)
            ):
                yield Tag(path, int(line), kind, name)


def _is_among(tag: Tag, case: Case, names: set[str]) -> bool:
    """The tools qualify names differently, and Ctags names a style rule by its whole selector."""
    if case.parser == "CSS":
        return names.issuperset(_SELECTED.findall(tag.name))
    return _own_name(tag.name) in names


def _own_name(name: str) -> str:
    own = re.split(r"\.|::|(?<=\w):(?=\w+$)", name)[-1].strip("'\"`[] ").replace(" ", "")
    return own.removesuffix("=")


def compare(ctags: str, case: Case, clone: Path) -> tuple[list[Tag], list[Tag], int]:
    """The tags, those that the index lacks, and the number of the index's own definitions."""
    source = Source.at(clone)
    wanted = {
        path: blob for path, blob in source.tree("HEAD").items() if path.endswith((*case.endings.split(),))
    }
    files, names, own = {}, {}, 0
    for path, data in source.read(wanted, FILE_BYTES).items():
        made = record(Job(path, "", ()), data, None)
        if made.listed.role not in ("generated", "vendored"):
            files[path] = data
            symbols = index_format.parse_symbols_line(made.symbols).symbols if made.symbols else ()
            names[path] = {_own_name(symbol.name) for symbol in symbols}
            own += len(symbols)
    tags = list({(tag.path, tag.kind, tag.name): tag for tag in _tags(ctags, case, files)}.values())
    missing = [tag for tag in tags if not _is_among(tag, case, names[tag.path])]
    return tags, missing, own


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--ctags", default="ctags", metavar="PROGRAM")
    parser.add_argument("--only", action="append", choices=CASES, metavar="LANGUAGE")
    parser.add_argument("--missing", action="store_true", help="list the tags that the index lacks")
    args = parser.parse_args()
    rows = []
    for language in args.only or CASES:
        case = CASES[language]
        clone = args.clones / case.repo.replace("/", "+")
        clone = clone / "repo" if (clone / "repo" / "HEAD").exists() else clone
        tags, missing, own = compare(args.ctags, case, clone)
        for tag in missing if args.missing else ():
            print(f"{language}\t{tag.kind}\t{tag.path}:{tag.line}\t{tag.name}")
        share = f"{100 * (1 - len(missing) / len(tags)):.1f}"
        commit = Source.at(clone).resolve("HEAD")[:10]
        rows.append([language, f"{case.repo} at `{commit}`", f"{len(tags):,}", share, f"{own:,}"])
    print_table(["Language", "Repository", "Tags", "% in the index", "Definitions in the index"], rows)


if __name__ == "__main__":
    main()
