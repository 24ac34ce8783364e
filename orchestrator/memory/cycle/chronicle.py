"""The project's running story: the demands that were closed since the last archive, in order."""

import re
from collections.abc import Sequence

from orchestrator.demands.demand_folder import Demand
from orchestrator.memory import memory_paths
from orchestrator.store.snapshot import Snapshot
from orchestrator.text import markdown
from orchestrator.text.display import one_line

#: Past this, the story is too long to read in one sitting, and `status` asks for an archive.
WORD_LIMIT = 3000
#: The file in an archive that lists the closes it covers. A cut-off date would not do: runners' clocks
#: differ.
COVERED = "demands.tsv"
_MOST_FILES = 5


def archives(snapshot: Snapshot) -> list[str]:
    """The names of the archives' folders, by date and then by slug."""
    return [name for name in snapshot.names(memory_paths.PAST) if re.match(r"\d{4}-\d\d-\d\d_", name)]


def last_archive(snapshot: Snapshot) -> str | None:
    """The newest archive. Archives of the same day are ordered by `past-summary.md`, newest on top."""
    lines = (snapshot.read(memory_paths.PAST_SUMMARY) or b"").decode(errors="replace").splitlines()
    heights = {line.removeprefix("# "): height for height, line in enumerate(reversed(lines), 1)}
    return max(archives(snapshot), key=lambda name: (name[:10], heights.get(name, 0)), default=None)


def current(snapshot: Snapshot, demands: Sequence[Demand]) -> list[Demand]:
    """The `demands` that ended in this cycle. An archived demand counts again if it is closed again."""
    lists = (snapshot.read(f"{memory_paths.PAST}/{name}/{COVERED}") or b"" for name in archives(snapshot))
    archived = {line for listed in lists for line in listed.decode(errors="replace").splitlines()}
    ended = [demand for demand in demands if demand.status != "open" and _close(demand) not in archived]
    return sorted(ended, key=lambda demand: (demand.closed_at, demand.opened_at, len(demand.id), demand.id))


def covered(demands: Sequence[Demand]) -> str:
    return "".join(f"{_close(demand)}\n" for demand in demands)


def _close(demand: Demand) -> str:
    return f"{demand.id}\t{demand.closed_at}"


def story(demands: Sequence[Demand]) -> str:
    """A section for each demand."""
    return "".join(f"\n## {title(demand)}\n\n{_outcome(demand)}\n" for demand in demands)


def words(demands: Sequence[Demand]) -> int:
    return sum(len(f"{demand.id} {demand.title} {_outcome(demand)}".split()) for demand in demands)


def title(demand: Demand) -> str:
    return f"{demand.id}: {one_line(demand.title, 300)}"


def _outcome(demand: Demand) -> str:
    files = [markdown.code(file) for file in demand.files[:_MOST_FILES]]
    more = f" and {len(demand.files) - len(files)} more" if len(demand.files) > len(files) else ""
    ended = f"{demand.status.capitalize()} {one_line(demand.closed_at[:10], 10)}".strip()
    return f"{ended}. Changed {', '.join(files)}{more}." if files else f"{ended}."
