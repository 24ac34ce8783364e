"""Which folders named `vendor` hold a team's own code, as a marketplace's `controllers/vendor/` does."""

import re
from collections import defaultdict
from collections.abc import Collection

from orchestrator.index.languages import language_of

_AMBIGUOUS = re.compile(r"(?i)(?:^|/)(?:vendors?|pods|extern)(?=/)")
#: The package managers of these files put dependencies in a folder beside them.
_MANIFESTS = ("go.mod", "composer.json", "Gemfile", "Cargo.toml", "Podfile")
_FOREIGN = re.compile(
    r"(?i)(?:^|/)(?:licen[sc]e|copying)[^/]*$|[.-]min\.(?:js|css)$|\.cargo-checksum\.json$"
    r"|^(?:modules\.txt$|autoload\.php$|manifest\.lock$|bundle/|github\.com/|golang\.org/)"
)
#: What only an application's own package has at its top: Django's modules, and the pages of a router.
_OWN_FILE = re.compile(r"(?:apps|models|views|urls|routes)\.py|\+?(?:page|layout|route)\.\w+")
_LAYER = re.compile(
    r"(?i)(?:controller|model|view|component|page|route|router|service|handler|feature|module|screen|domain"
    r"|serializer|mailer|job|request|resource|store|admin|api|app|internal|pkg|graphql|livewire|http)s?"
    r"|entities|repositories|policies"
)
_ASSETS = re.compile(r"(?i)static|assets|public|wwwroot|libs?|js|javascripts?|s?css|sass|styles?|stylesheets")


def own_folders(paths: Collection[str]) -> list[str]:
    """The folders with a name such as `vendor` that hold the team's own code. Each ends in a slash."""
    contents = defaultdict(list)
    for path in paths:
        lowered = path.lower()
        # The pattern alone would take ten times as long.
        if ("vendor" in lowered or "pods" in lowered or "extern" in lowered) and (
            found := _AMBIGUOUS.search(path)
        ):
            contents[path[: found.end() + 1]].append(path[found.end() + 1 :])
    return sorted(folder for folder, files in contents.items() if _is_own(folder, files, paths))


def _is_own(folder: str, files: list[str], paths: Collection[str]) -> bool:
    *above, name, _ = folder.split("/")
    parent = folder[: -len(name) - 1]
    if any(parent + manifest in paths for manifest in _MANIFESTS) or any(map(_FOREIGN.search, files)):
        return False
    nearest = next((step for step in above[::-1] if _LAYER.fullmatch(step) or _ASSETS.fullmatch(step)), "")
    if "node_modules" in above or _ASSETS.fullmatch(nearest):
        return False
    # `vendor.service.ts` and `VendorCard.tsx` are about vendors. `vendor.js` is a bundle.
    about = re.compile(rf"(?i){name.removesuffix('s')}s?[._-]?(?!s\.|bundle)[a-z]+\.\w+")
    code = [file for file in files if "/" not in file and language_of(file)]
    return bool(nearest) or any(_OWN_FILE.fullmatch(file) or about.fullmatch(file) for file in code)
