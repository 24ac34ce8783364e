"""Read the stored index of one source repository."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import cast

from orchestrator.base.errors import BadInput, NeedsRepair
from orchestrator.index import index_format, runner_table
from orchestrator.index.gaps import Gaps, file_notices, gaps_in
from orchestrator.index.model import MISSING, Change, File, Listed, Role
from orchestrator.store.snapshot import Snapshot
from orchestrator.text.redaction import redact


class RepoIndex:
    """Empty for a repository that was never indexed."""

    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self.name = name
        self.snapshot = snapshot
        self._folder = index_format.folder(name)
        # Thousands of anchors ask for files of the same few shards.
        self._shard = lru_cache(256)(lambda path, oid: snapshot.read(path) or b"")

    @cached_property
    def state(self) -> index_format.State | None:
        return index_format.State.read(self.snapshot, self.name)

    @property
    def commit(self) -> str | None:
        """The source commit that was indexed."""
        return (self.state.commit or None) if self.state else None

    @property
    def key(self) -> str | None:
        """Changes exactly when the files, symbols or words do."""
        return self.snapshot.oid(f"{self._folder}/{index_format.DATA}")

    @cached_property
    def is_sealed(self) -> bool:
        """Whether this program's indexer wrote it, and nobody has edited it."""
        written = self.state and (self.state.indexer, self.state.seal)
        return written == (index_format.INDEXER, index_format.seal(self.snapshot, self.name))

    @cached_property
    def follows_settings(self) -> bool:
        """Whether it was made with the present globs and notes."""
        settings = index_format.settings_digest(self.snapshot, self.name)
        return self.state is not None and self.state.settings == settings

    def is_current(self, commit: str) -> bool:
        """Whether an update to `commit` would leave it as it is."""
        if not (self.commit == commit and self.is_sealed and self.follows_settings):
            return False
        # Decoding every row takes several times as long.
        lines = (line for line in self._lines(index_format.FILES) if MISSING in line)
        return all(Listed._make(line.split("\t")).skipped != MISSING for line in lines)

    def map(self) -> str:
        data = self.snapshot.read(f"{self._folder}/{index_format.MAP}") or b""
        return self._redacted(data.decode(errors="replace"))

    def _redacted(self, text: str) -> str:
        """An older indexer knew fewer shapes of credentials."""
        return redact(text) if self.state and self.state.indexer < index_format.INDEXER else text

    def file(self, path: str) -> File | None:
        """None for a file that is absent or was skipped. Only its own line is decoded."""
        line = self._line(index_format.SYMBOLS, path)
        return self.decoded(line) if line else None

    def symbol_lines(self) -> Iterator[tuple[str, str]]:
        """Each indexed file's path, and its line for `decoded`."""
        return ((line[: line.find("\t")], line) for line in self._lines(index_format.SYMBOLS))

    def decoded(self, line: str) -> File:
        try:
            return index_format.parse_symbols_line(self._redacted(line))
        except (ValueError, TypeError):
            raise self.damaged() from None

    def listed(self, path: str) -> Listed | None:
        """Like one item of `listing`."""
        line = self._line(index_format.FILES, path)
        try:
            return Listed._make(line.split("\t")) if line else None
        except TypeError:
            raise self.damaged() from None

    def listing(self) -> dict[str, Listed]:
        """Every file of the tree by path, skipped ones too, in an order that depends on the paths alone."""
        try:
            rows = (Listed._make(line.split("\t")) for line in self._lines(index_format.FILES))
            return {row.path: row for row in rows}
        except TypeError:
            raise self.damaged() from None

    def sample(self, count: int) -> list[Listed]:
        """Some of `listing`, spread over the tree, without reading it all."""
        try:
            return [Listed._make(line.split("\t")) for line in islice(self._lines(index_format.FILES), count)]
        except TypeError:
            raise self.damaged() from None

    def gaps(self) -> Gaps:
        return gaps_in(self.listing().values())

    def notices(self, file: File | None = None) -> tuple[str, ...]:
        """Notices of what the index lacks, overall or for `file`. Only the indexer that wrote it can tell."""
        if self.state and self.state.indexer < index_format.INDEXER:
            return ("An older indexer wrote the index, and finds fewer definitions. Run `index update`.",)
        if not self.state or self.state.indexer > index_format.INDEXER:
            return ()
        try:
            row = file and self.listed(file.path)
            return file_notices(row, file) if row and file else self.gaps().notices()
        except BadInput as damage:
            return (str(damage),)

    def defining(self, names: Collection[str]) -> dict[str, list[str]]:
        """For each of `names` that ends a symbol's qualified name, the sorted paths of the files with one."""
        wanted = frozenset(names)
        found = defaultdict(list)
        for line in self._lines(index_format.SYMBOLS):
            for name in wanted.intersection(index_format.short_names(line)):
                found[name].append(line[: line.find("\t")])
        return {name: sorted(found[name]) for name in sorted(found)}

    def import_lists(self) -> Iterator[tuple[str, str]]:
        """Each indexed file's path, and its imports as JSON that is not decoded yet."""
        for line in self._lines(index_format.SYMBOLS):
            yield line[: line.find("\t")], line[line.rfind("],[") + 2 : -1]

    def words(self) -> Iterator[tuple[str, Role, str]]:
        """The path, role and words record of every indexed file."""
        for line in self._lines(index_format.WORDS):
            try:
                path, role, record = line.split("\t", 2)
            except ValueError:
                raise self.damaged() from None
            yield path, cast(Role, role), record

    def words_of(self, path: str) -> str:
        """One file's words record. Empty if it has none."""
        return (self._line(index_format.WORDS, path) or "").rpartition("\t")[2]

    def history(self) -> list[Change]:
        """Recent commits, newest first."""
        return self._changes(index_format.HISTORY)

    def landed(self) -> list[Change]:
        """What landed, newest first, each merge as one change. Paths have marks, and subjects are empty."""
        return self._changes(index_format.LANDED)

    def _changes(self, folder: str) -> list[Change]:
        months = sorted(self.snapshot.walk(f"{self._folder}/{folder}"), reverse=True)
        rows = (
            line.split("\t") for month in months for line in index_format.lines(self.snapshot.blob(month.oid))
        )
        return [
            Change(row[0], row[1], self._redacted(row[2]), tuple(row[3:])) for row in rows if len(row) >= 3
        ]

    def test_command(self, path: str, seen: Sequence[runner_table.Runner] = ()) -> str:
        """What runs this one file's tests, typed at the repository's root. Empty if that is not known.

        A runner that was `seen` to work comes before those that the build files suggest.
        """
        return runner_table.seen_or_guessed(seen, self.runners, self.file(path))

    @cached_property
    def runners(self) -> list[runner_table.Runner]:
        return runner_table.read(self.snapshot, self.name)

    def _lines(self, table: str) -> Iterator[str]:
        for entry in self.snapshot.walk(f"{self._folder}/{table}"):
            yield from index_format.lines(self.snapshot.blob(entry.oid))

    def _line(self, table: str, path: str) -> str | None:
        stored = f"{self._folder}/{index_format.shard(table, path)}"
        shard = self._shard(stored, self.snapshot.oid(stored))
        head = f"{path}\t".encode(errors="replace")
        start = 0 if shard.startswith(head) else shard.find(b"\n" + head) + 1
        if not shard.startswith(head, start):
            return None
        return shard[start : shard.find(b"\n", start)].decode(errors="replace")

    def damaged(self) -> BadInput:
        """The error for a line that cannot be read."""
        return NeedsRepair(
            f"{self._folder}/{index_format.DATA} is damaged, "
            "or was written by another version of this program.",
            f"Rebuild it with `orchestrator index update {self.name} --full`.",
        )
