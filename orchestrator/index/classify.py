"""What part a file plays in its repository."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Protocol

from orchestrator.base.patterns import regex
from orchestrator.index.languages import ending, language_of
from orchestrator.index.model import Role


class Filtered(Protocol):
    """A source repository's globs. A hook has them without the configuration."""

    @property
    def include(self) -> tuple[str, ...]: ...
    @property
    def exclude(self) -> tuple[str, ...]: ...


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_VENDORED_FOLDERS = _set(
    "vendor vendored _vendor vendors node_modules bower_components third_party third-party thirdparty "
    "3rdparty 3rd_party extern site-packages pods .yarn"
)
_GENERATED_FOLDERS = _set(
    "generated __generated__ generated-sources __snapshots__ __pycache__ .next "
    "single_include single-include singleheader single_header single-header"
)
_TEST_FOLDERS = _set(
    "test tests integration_test __tests__ __mocks__ __fixtures__ testdata test-data test_data testfixtures "
    "e2e cypress testsuite unittests androidtest integrationtest"
)
_TEST_FOLDER = regex(r"[._-]tests?$|^tests?-|[a-z.]Tests$")
_DOCS_FOLDERS = _set("doc docs documentation man example examples _examples sample samples")
_PACKAGE_ROOTS = ("src/main/", "src/commonMain/")

_VENDORED_NAME = regex(r"^(?:gradlew|mvnw)(?:\.bat|\.cmd)?$|^(?:jquery|bootstrap)(?:-[\d.]+)?\.(?:js|css)$")
# Long patterns are compiled at their first use, which most commands never reach.
_GENERATED_NAME = (
    r"[.-]min\.(?:js|mjs|css)$|\.(?:js|css)\.map$|\.pb\.(?:go|cc|h|gw\.go)$|_pb2(?:_grpc)?\.pyi?$|_pb\.(?:js|d\.ts)$"
    r"|\.(?:g|[Dd]esigner)\.cs$|[._]generated\.\w+$|^zz_generated|\.(?:lock|lockfile|snap)$"
    r"|\.(?:g|gr|freezed|mocks|mapper|chopper|pb|pbenum|pbgrpc|pbjson|pbserver)\.dart$|\.pbobjc\.[hm]$"
    r"|^(?:generated_plugin_registrant|GeneratedPluginRegistrant)\.|amalgamat(?:ed|ion)\.(?:[ch]|cc|[ch]pp)$"
    r"|^(?:package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum|go\.work\.sum|\.terraform\.lock\.hcl)$"
)
_TEST_NAME = (
    r"^test_.*\.(?:py|rb|c|cc|cpp|lua|sh)$|^(?:tests|conftest)\.py$|^tests?\.rs$|_(?:unit)?tests?\.\w+$"
    r"|_spec\.(?:rb|lua)$|[.-](?:test|spec|cy)\.[cm]?[jt]sx?$|\.bats$|\.tftest\.hcl$"
    r"|[a-z0-9]Tests?\.(?:java|kt|scala|cs|php|swift|mm?)$"
)
_DOCS_ENDINGS = _set(".md .markdown .mdx .rst .adoc .asciidoc .txt .org .rdoc .tex .pod .po .pot")
_DOCS_NAME = (
    r"(?:README|LICEN[SC]E|COPYING|NOTICE|AUTHORS|CHANGE(?:S|LOG)|CONTRIBUT|INSTALL|NEWS)"
    r"|Change(?:s|[Ll]og)(?:$|[.-]\d)|CITATION|CREDITS|HISTORY|MAINTAINERS|RELEASE[-_]?NOTES|THANKS"
)
#: An entry of a change log can have any file ending. Names such as `changes` could also be a feature's
#: folder, so they count only at the top level.
_NOTES_FOLDER = regex(
    r"(?:^|/)(?:release-?notes|changelog\.d|newsfragments)$|^(?:changelogs?|changes|licen[cs]es)$"
)
_CONFIG_ENDINGS = _set(
    ".toml .yaml .yml .json .jsonc .json5 .ini .cfg .conf .properties .xml .gradle .cmake .mk .mod .work .in "
    ".csproj .fsproj .sln .props .targets .plist .gemspec .sbt .bazel .bzl .tfvars .nix .dockerfile "
    "Makefile GNUmakefile makefile Dockerfile Containerfile Gemfile Rakefile Justfile justfile Jenkinsfile "
    "Procfile Pipfile Vagrantfile BUILD WORKSPACE CODEOWNERS"
)
_CONFIG_NAME = (
    r"^\.|^(?:setup\.py|noxfile\.py|mix\.exs|Package\.swift|CMakeLists\.txt|(?:Grunt|gulp)file\.js)$"
    r"|^(?:Podfile|gradle\.properties)$|\.(?:pbxproj|xcconfig|xcscheme|podspec)$"
    r"|^(?:requirements|constraints).*\.txt$|\.gradle\.kts$|\.(?:config|conf)\.[cm]?[jt]s$|^(?:Docker|Make)file\."
)
_DATA = r"(?:json|ya?ml|toml|ini|cfg|conf|properties|xml|txt|csv|enc)"
_SECRET_FILE = (
    r"(?i)(?:^|/)(?:\.env(?:rc|[._-][^/]*)?|env\.(?:local|dev|development|staging|prod|production)|\.flaskenv"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][\w-]*)?|ssh_host_\w+_key|kubeconfig|\.kube/config|\.docker/config\.json"
    r"|[._](?:netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|my\.cnf|s3cfg|boto|dockercfg|terraformrc|secrets?"
    r"|vault[-_](?:token|pass\w*)|dev\.vars)|auth\.json|local\.settings\.json|key(?:store)?\.properties|wp-config\.php"
    rf"|credentials|(?:[^/]*[._-])?(?:credentials|secrets?)(?:\.[\w-]+)?\.{_DATA}(?<!\.txt)(?:\.enc)?"
    r"|(?:credentials|secrets?)\.txt|(?:client_secret|service[_-]?account)[^/]*\.json"
    rf"|\.(?:ssh|gnupg|aws|secrets|envs)/.+|secrets/(?:[^/]+/)*(?:[^/.]+|[^/]+\.{_DATA})"
    r"|[^/]*\.(?:env(?:\.(?:local|dev|staging|prod|production))?|pem|key|p8|p12|pfx|jks|keystore|keytab|ppk|kdbx|gpg|asc"
    r"|ovpn|kubeconfig|secrets?|tfstate|tfvars(?:\.json)?))(?:\.(?:bak|backup|old|orig)|~)?$"
)
_GENERATED_HEADER = (
    r"(?im)^[ \t]*(?://|#|/?\*|--|<!--|;|\"\"\").{0,100}?"
    r"(?:@generated\b|<auto-?generated|\bgenerated\b.{0,200}\bdo not (?:edit|modify)"
    r"|\bdo not (?:edit|modify)\b.{0,100}generated|\bthis (?:file|code) (?:is|was|has been) "
    r"(?:auto-?|automatically |machine[ -])generated"
    r"|generated by (?:the protocol buffer|cython|gnu |bundler|rubygems))"
)
#: Such a file repeats the sources that it was joined from.
_AMALGAMATED_HEADER = (
    r"(?im)^[ \t]*(?:/{2,}|/?\*+) *(?:(?:[\w-]+ )?amalgamated (?:header|source|version|file)"
    r"|.{0,100}?(?:\bis (?:an|the) amalgamat|merged from multiple headers"
    r"|auto-generated on .{0,60}do not edit))"
)
_C_ENDINGS = _set(".h .hh .hpp .hxx .c .cc .cpp .cxx")
_MINIFIED_ENDINGS = _set(".js .mjs .cjs .css")
_BINARY_ENDINGS = _set(
    ".png .jpg .jpeg .gif .webp .avif .ico .icns .mp3 .mp4 .webm .ogg .wav .woff .woff2 .ttf .otf .eot "
    ".zip .gz .jar .class .pyc .dll .exe .so .wasm .mo"
)
_MINIFIED_LINE = 250

_LINGUIST: dict[str, Role] = {"vendored": "vendored", "generated": "generated", "documentation": "docs"}

#: The `linguist-*` attributes that are set or unset for a path, without the prefix.
Marks = Mapping[str, bool]


def may_quote(path: str, repo: Filtered | None = None, *, is_document: bool = False) -> bool:
    """Whether the text of a source file may be stored or shown. Whatever reads one for that asks here.

    It may not for an `.env`, key or credentials file, nor for one that `repo` leaves out. `include` selects
    code, so it does not limit the documents and instructions that are copied.
    """
    if re.search(_SECRET_FILE, path):
        return False
    return repo is None or path_filter(() if is_document else repo.include, repo.exclude)(path)


@lru_cache(maxsize=32)
def path_filter(include: tuple[str, ...], exclude: tuple[str, ...]) -> Callable[[str], bool]:
    # Workers import this module, and filter no paths.
    from orchestrator.base import globs

    included, excluded = globs.matcher(include), globs.matcher(exclude)
    return lambda path: (not include or included(path)) and not excluded(path)


def is_opaque(path: str, role: Role) -> bool:
    """Whether a file is indexed by its path alone. Translations repeat the source once for each language."""
    return role in ("generated", "vendored") or is_translation(path)


def is_translation(path: str) -> bool:
    return path.endswith((".po", ".pot", ".xlf", ".xliff"))


def is_binary(path: str) -> bool:
    """Whether its name is enough to tell, so that it need not be read."""
    return ending(path) in _BINARY_ENDINGS


def role_of(path: str, text: str = "", marks: Marks | None = None) -> Role:
    """`.gitattributes` has the last word, then come the usual paths, then the file's header."""
    marks = marks or {}
    for mark, role in _LINGUIST.items():
        if marks.get(mark):
            return role
    folder, _, name = path.rpartition("/")
    # Inside a Python package, `test` is a library for writing tests. Tests there are known by their names.
    roles = _folder_roles(f"{folder}/".replace("/test/", "/") if name.endswith(".py") else folder)
    if "vendored" not in marks and ("vendored" in roles or _VENDORED_NAME.search(name)):
        return "vendored"
    if "generated" not in marks and (
        "generated" in roles or re.search(_GENERATED_NAME, name) or _looks_generated(name, text)
    ):
        return "generated"
    if "test" in roles or re.search(_TEST_NAME, name):
        return "test"
    return _plain_role(folder, name, "docs" in roles, may_be_docs="documentation" not in marks)


def _plain_role(folder: str, name: str, in_docs: bool, may_be_docs: bool) -> Role:
    suffix = ending(name)
    if in_docs and may_be_docs:
        return "docs"
    if suffix in _CONFIG_ENDINGS or re.search(_CONFIG_NAME, name):
        return "config"
    is_note = re.match(_DOCS_NAME, name) or _NOTES_FOLDER.search(folder)
    is_docs = suffix in _DOCS_ENDINGS or (is_note and not language_of(name))
    return "docs" if is_docs and may_be_docs else "source"


@lru_cache(maxsize=4096)
def _folder_roles(folder: str) -> frozenset[Role]:
    # Below `src/main`, folders spell a package, as in `com/example/test`.
    for root in _PACKAGE_ROOTS:
        folder = folder.partition(root)[0]
    names = folder.split("/")
    lowered = {name.lower() for name in names}
    roles: set[Role] = set()
    if lowered & _VENDORED_FOLDERS or names[0] == "deps":
        roles.add("vendored")
    if lowered & _GENERATED_FOLDERS or "dist" in names[:1]:
        roles.add("generated")
    if lowered & _TEST_FOLDERS or names[0] in ("spec", "testing") or any(map(_TEST_FOLDER.search, names)):
        roles.add("test")
    if {name.lower() for name in names[:2]} & _DOCS_FOLDERS and names[0] not in ("src", "lib"):
        roles.add("docs")
    return frozenset(roles)


def _looks_generated(name: str, text: str) -> bool:
    if ending(name) in _MINIFIED_ENDINGS and len(text) > _MINIFIED_LINE * (text.count("\n") + 4):
        return True
    header = text[:1500]
    if ending(name) in _C_ENDINGS and re.search(_AMALGAMATED_HEADER, header):
        return True
    return "generated" in header.lower() and bool(re.search(_GENERATED_HEADER, header))
