"""`data/`, `outline/` and `map.md`: the part of an index that depends only on the tree and the settings."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from orchestrator.base import limits
from orchestrator.base.patterns import regex
from orchestrator.base.progress import Progress
from orchestrator.index import index_format, scan
from orchestrator.index.attributes import Attributes
from orchestrator.index.file_record import UNREAD, Job, Record
from orchestrator.index.languages import language_of
from orchestrator.index.model import FILE_BYTES, GARBLED, MISSING, Changes, File, Listed, Plan
from orchestrator.index.reader import RepoIndex
from orchestrator.index.source import Blob, Source
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import decoding

_VENDOR_FOLDER = regex(r"(?i)(?:^|/)(?:vendors?|pods|extern)(?=/)")
#: The package managers of these files put dependencies in a folder beside them.
_MANIFESTS = ("go.mod", "composer.json", "Gemfile", "Cargo.toml", "Podfile")
_FOREIGN_FILE = regex(
    r"(?i)(?:^|/)(?:licen[sc]e|copying)[^/]*$|[.-]min\.(?:js|css)$|\.cargo-checksum\.json$"
    r"|^(?:modules\.txt$|autoload\.php$|manifest\.lock$|bundle/|github\.com/|golang\.org/)"
)
#: What only an application's own package has at its top: Django's modules, and the pages of a router.
_OWN_FILE = regex(r"(?:apps|models|views|urls|routes)\.py|\+?(?:page|layout|route)\.\w+")
_LAYER = regex(
    r"(?i)(?:controller|model|view|component|page|route|router|service|handler|feature|module|screen|domain"
    r"|serializer|mailer|job|request|resource|store|admin|api|app|internal|pkg|graphql|livewire|http)s?"
    r"|entities|repositories|policies"
)
_ASSETS = regex(r"(?i)static|assets|public|wwwroot|libs?|js|javascripts?|s?css|sass|styles?|stylesheets")


class Builder:
    """Keeps its records from one build to the next, so that a lost race parses nothing twice."""

    def __init__(self, name: str, progress: Progress) -> None:
        self._name = name
        self._folder = index_format.folder(name)
        self._progress = progress
        self._made: dict[Job, Record] = {}

    def build(
        self, snapshot: Snapshot, source: Source, commit: str, *, full: bool, pool: scan.Workers | None = None
    ) -> Plan:
        """The changes that bring the stored content to `commit`. With `full`, nothing stored is used."""
        index = RepoIndex(snapshot, self._name)
        stored = {} if full else index.listing()
        tree = source.tree(commit)
        attribute_files = source.read(scan.attribute_files(tree), FILE_BYTES)
        own = own_folders(tree)
        attributes = index_format.digest({path: tree[path].oid for path in attribute_files}, own)
        rules = (index_format.settings_digest(snapshot, self._name), attributes)
        same_rules = index.state and (index.state.settings, index.state.attributes) == rules
        listing = _untouched(stored, tree) if same_rules else {}
        jobs = scan.jobs_for(
            {path: blob for path, blob in tree.items() if path not in listing},
            snapshot.config.repo(self._name),
            Attributes(attribute_files, own),
        )
        listing |= {path: stored[path] for path, job in jobs.items() if _is_current(stored.get(path), job)}
        gone = [row for path, row in stored.items() if path not in listing and path not in jobs]
        records = self._records(
            source, [job for job in jobs.values() if job.path not in listing], index, gone, pool
        )
        listing |= {path: record.listed for path, record in records.items()}

        edits = {row.path: None for row in gone} | records
        if full:
            changes = dict.fromkeys(
                index_format.paths(snapshot, self._name, index_format.DATA, index_format.OUTLINE)
            )
            changes |= _tables(edits, lambda path: None)
        else:
            changes = _tables(edits, lambda path: snapshot.read(f"{self._folder}/{path}"))
        if full or gone or not same_rules or self._may_change_map(snapshot, stored, records):
            changes |= self._overviews(index, snapshot, source, tree, listing)
        else:
            changes[index_format.MAP] = index.map().encode()
        parsed = sum(record.parsed for record in records.values())
        touched = [row.path for row in gone]
        touched += [path for path in records if path not in stored or stored[path].blob != jobs[path].blob]
        return Plan(changes, list(listing.values()), parsed, attributes, sorted(touched))

    def _records(
        self, source: Source, jobs: list[Job], index: RepoIndex, gone: list[Listed], pool: scan.Workers | None
    ) -> dict[str, Record]:
        moved = {row.blob: row.path for row in gone}

        def twin(job: Job) -> File | None:
            return index.file(moved[job.blob]) if job.blob in moved else None

        if todo := [job for job in jobs if job not in self._made]:
            self._made |= scan.records_for(
                source, todo, twin, partial(self._progress, f"Indexing {self._name}"), pool
            )
        return {job.path: self._made[job] for job in jobs}

    def _may_change_map(
        self, snapshot: Snapshot, stored: Mapping[str, Listed], records: Mapping[str, Record]
    ) -> bool:
        sources = index_format.lines(snapshot.read(f"{self._folder}/{index_format.MAP_SOURCES}"))
        return any(
            path in sources
            or path not in stored
            or stored[path] != record.listed._replace(blob=stored[path].blob)
            for path, record in records.items()
        )

    def _overviews(
        self,
        index: RepoIndex,
        snapshot: Snapshot,
        source: Source,
        tree: dict[str, Blob],
        listing: dict[str, Listed],
    ) -> Changes:
        """The map and the test runners."""
        from orchestrator.index import runner_table
        from orchestrator.index.map.compose import build_map
        from orchestrator.index.map.summary import DamagedSummary
        from orchestrator.index.map.tree import Tree
        from orchestrator.index.runner_registry import runners_in

        sources: set[str] = set()

        def read(paths: Sequence[str]) -> Mapping[str, bytes]:
            sources.update(paths)
            indexed = {path: tree[path] for path in paths if path in tree and not listing[path].skipped}
            return source.read(indexed, limits.MIB)

        path = f"{self._folder}/{index_format.NOTES}"
        notes = decoding.decode(snapshot.read(path) or b"", path, limits.PAGE_BYTES)
        try:
            seen = Tree(listing.values(), read)
        except DamagedSummary:
            raise index.damaged() from None
        overviews = {
            index_format.MAP: build_map(self._name, listing.values(), seen, notes).encode(),
            runner_table.PATH: runner_table.table(runners_in(seen)),
        }
        listed = "".join(f"{path}\n" for path in sorted(sources))
        return overviews | {index_format.MAP_SOURCES: listed.encode() or None}


def _untouched(stored: Mapping[str, Listed], tree: Mapping[str, Blob]) -> dict[str, Listed]:
    """The stored rows of plain files whose blob is unchanged. After a merge, that is nearly every file."""
    return {
        path: row
        for path, blob in tree.items()
        if (row := stored.get(path))
        and blob.oid.startswith(row.blob)
        and blob.is_file
        and UNREAD not in row.traits
        and row.skipped != MISSING
    }


def _is_current(row: Listed | None, job: Job) -> bool:
    if row is None or row.skipped == MISSING or (job.skipped and job.skipped != row.skipped):
        return False
    return row.blob == job.blob and row.traits.removesuffix(GARBLED) == job.traits


def _tables(records: Mapping[str, Record | None], read: Callable[[str], bytes | None]) -> Changes:
    """Each shard and outline that holds one of these paths, with its lines replaced. None removes a path."""
    edits: dict[str, dict[str, str]] = defaultdict(dict)
    for path, record in records.items():
        edits[index_format.shard(index_format.FILES, path)][path] = "\t".join(record.listed) if record else ""
        edits[index_format.shard(index_format.SYMBOLS, path)][path] = record.symbols if record else ""
        edits[index_format.shard(index_format.WORDS, path)][path] = record.words if record else ""
        edits[index_format.outline_path(path)][path.rpartition("/")[2]] = record.outline if record else ""
    changes: Changes = {}
    for target, edit in edits.items():
        old = read(target)
        groups = defaultdict(list)
        for line in index_format.lines(old):
            key = (
                index_format.outlined_file(line)
                if target.startswith(index_format.OUTLINE)
                else line[: line.find("\t")]
            )
            groups[key].append(line)
        groups.update({key: [lines] if lines else [] for key, lines in edit.items()})
        new = "".join(f"{line}\n" for key in sorted(groups) for line in groups[key]).encode() or None
        if new != old:
            changes[target] = new
    return changes


def own_folders(paths: Collection[str]) -> list[str]:
    """The folders with a name such as `vendor` that hold the team's own code. Each ends in a slash."""
    contents = defaultdict(list)
    for path in paths:
        lowered = path.lower()
        # The pattern alone would take ten times as long.
        if ("vendor" in lowered or "pods" in lowered or "extern" in lowered) and (
            found := _VENDOR_FOLDER.search(path)
        ):
            contents[path[: found.end() + 1]].append(path[found.end() + 1 :])
    return sorted(folder for folder, files in contents.items() if _holds_own_code(folder, files, paths))


def _holds_own_code(folder: str, files: list[str], paths: Collection[str]) -> bool:
    *above, name, _ = folder.split("/")
    parent = folder[: -len(name) - 1]
    if any(parent + manifest in paths for manifest in _MANIFESTS) or any(map(_FOREIGN_FILE.search, files)):
        return False
    nearest = next((step for step in above[::-1] if _LAYER.fullmatch(step) or _ASSETS.fullmatch(step)), "")
    if "node_modules" in above or _ASSETS.fullmatch(nearest):
        return False
    # `vendor.service.ts` and `VendorCard.tsx` are about vendors. `vendor.js` is a bundle.
    about = re.compile(rf"(?i){name.removesuffix('s')}s?[._-]?(?!s\.|bundle)[a-z]+\.\w+")
    code = [file for file in files if "/" not in file and language_of(file)]
    return bool(nearest) or any(_OWN_FILE.fullmatch(file) or about.fullmatch(file) for file in code)
