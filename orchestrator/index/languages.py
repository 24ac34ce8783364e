"""The languages that are parsed. Adding one takes a row here and a file in `queries/` or `declarations/`."""

from typing import NamedTuple

from orchestrator.base.patterns import regex


class Language(NamedTuple):
    name: str
    #: Name endings such as `.py`, and whole file names such as `Rakefile`.
    files: str
    #: The distribution that holds its grammar.
    wheel: str = ""
    #: Files in `queries/`, read as one query.
    queries: tuple[str, ...] = ()
    #: Programs that name it in the `#!` line of a file with no ending.
    interpreters: str = ""
    #: The wheel's function that returns the grammar.
    entry: str = "language"
    #: What joins an imported module and a name taken from it.
    separator: str = "."
    #: How deep in the syntax tree a match may start. Staying out of function bodies saves most of the time.
    depth: int = 24
    #: For a language with no grammar, the module in `declarations/` that reads it.
    declarations: str = ""


_TYPESCRIPT = ("ecmascript", "typescript")

#: Their scripts are JavaScript or TypeScript.
COMPONENTS = (Language("astro", ".astro"), Language("svelte", ".svelte"), Language("vue", ".vue"))
MARKDOWN = (".md", ".markdown", ".mdx")

LANGUAGES = (
    *COMPONENTS,
    Language("bash", ".sh .bash", "tree-sitter-bash", ("bash",), "sh bash"),
    Language("c", ".c", "tree-sitter-c", ("c",)),
    # A `.h` file may hold either language, and the C++ grammar reads both.
    Language(
        "cpp",
        ".h .cc .cpp .cxx .c++ .hh .hpp .hxx .ipp .inl .tpp .cu .cuh .ino",
        "tree-sitter-cpp",
        ("c", "cpp"),
    ),
    Language("csharp", ".cs", "tree-sitter-c-sharp", ("csharp",)),
    Language("css", ".css", declarations="stylesheet"),
    Language("dart", ".dart", declarations="dart"),
    Language("elixir", ".ex .exs", "tree-sitter-elixir", ("elixir",), "elixir"),
    Language("go", ".go", "tree-sitter-go", ("go",), depth=4),
    Language("graphql", ".graphql .graphqls .gql", declarations="graphql"),
    Language("hcl", ".tf .hcl", "tree-sitter-hcl", ("hcl",)),
    Language("java", ".java", "tree-sitter-java", ("java",)),
    Language(
        "javascript", ".js .jsx .mjs .cjs", "tree-sitter-javascript", ("ecmascript", "javascript"), "node"
    ),
    # Its cells are in the language of its kernel.
    Language("jupyter", ".ipynb"),
    Language("kotlin", ".kt .kts", "tree-sitter-kotlin", ("kotlin",)),
    Language("less", ".less", declarations="stylesheet"),
    Language("lua", ".lua", "tree-sitter-lua", ("lua",), "lua"),
    Language("objc", ".m .mm", "tree-sitter-objc", ("c", "objc")),
    Language("php", ".php", "tree-sitter-php", ("php",), "php", entry="language_php"),
    Language("protobuf", ".proto", declarations="protobuf"),
    Language("python", ".py .pyi", "tree-sitter-python", ("python",), "python", depth=11),
    Language("ruby", ".rb .rake Rakefile", "tree-sitter-ruby", ("ruby",), "ruby"),
    Language("rust", ".rs", "tree-sitter-rust", ("rust",), separator="::"),
    Language("scala", ".scala .sc", "tree-sitter-scala", ("scala",)),
    Language("scss", ".scss", declarations="stylesheet"),
    Language("sql", ".sql .ddl .pgsql .psql .pks .pkb", declarations="sql"),
    Language("swift", ".swift", "tree-sitter-swift", ("swift",)),
    Language("tsx", ".tsx", "tree-sitter-typescript", _TYPESCRIPT, entry="language_tsx"),
    Language(
        "typescript", ".ts .mts .cts", "tree-sitter-typescript", _TYPESCRIPT, entry="language_typescript"
    ),
)

#: Languages that nothing here reads. Their files are found by their words, and reports say so.
_UNPARSED = """
    Ada .adb .ads, Apex .trigger, Assembly .asm .s, Clojure .clj .cljs .cljc, COBOL .cbl .cob,
    CoffeeScript .coffee, Crystal .cr, Cython .pyx .pxd, Elm .elm, Erlang .erl .hrl, F# .fs .fsx,
    Fortran .f .f90 .f95, GDScript .gd, Gleam .gleam, Groovy .groovy, Haskell .hs, Julia .jl, Lisp .lisp .el,
    MATLAB .m, Nim .nim, OCaml .ml .mli, Pascal .pas, Perl .pl .pm, PowerShell .ps1 .psm1, Prisma .prisma,
    R .r .rmd, Razor .razor .cshtml, Sass .sass, Solidity .sol, Stylus .styl, Tcl .tcl, Thrift .thrift,
    VB.NET .vb, Verilog .sv, VHDL .vhd .vhdl, Zig .zig, Zsh .zsh
"""
_UNPARSED_BY_ENDING = {end: row[0] for row in map(str.split, _UNPARSED.split(",")) for end in row[1:]}
_OBJECTIVE_C = regex(r"(?m)^[ \t]*+(?:@(?:interface|protocol|implementation|class|import) \w|#import [<\"])")
_C = regex(r"(?m)^(?:#|//|/\*)")

NAMED = {language.name: language for language in LANGUAGES}
_BY_FILE = {file: language for language in LANGUAGES for file in language.files.split()}
_BY_INTERPRETER = {program: language for language in LANGUAGES for program in language.interpreters.split()}
_TEXT = frozenset((*_BY_FILE, *_UNPARSED_BY_ENDING, *MARKDOWN))


def ending(path: str) -> str:
    """`.py` for `a/b.PY`, and the whole name for a file such as `Makefile`."""
    name = path.rpartition("/")[2]
    _, dot, suffix = name.rpartition(".")
    return f".{suffix.lower()}" if dot else name


def language_of(path: str, text: str = "") -> Language | None:
    suffix = ending(path)
    if suffix in (".h", ".m") and text:
        if _OBJECTIVE_C.search(text):
            return NAMED["objc"]
        if suffix == ".m" and not _C.search(text):
            return None
    if suffix in _BY_FILE or suffix.startswith(".") or not text.startswith("#!"):
        return _BY_FILE.get(suffix)
    words = text[:200].partition("\n")[0].replace("/", " ").split()
    programs = (word.rstrip("0123456789.") for word in words)
    return next((_BY_INTERPRETER[program] for program in programs if program in _BY_INTERPRETER), None)


def unparsed_language(path: str) -> str:
    """The name of a file's language, for one that `language_of` has no answer for. Empty if it is unknown."""
    return _UNPARSED_BY_ENDING.get(ending(path), "")


def is_notebook(path: str) -> bool:
    return ending(path) == ".ipynb"


def is_text(path: str) -> bool:
    """Whether its name says that it is code or Markdown."""
    return ending(path) in _TEXT
