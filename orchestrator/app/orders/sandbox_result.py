"""The result that a curator left in its sandbox. Like everything there, it is not trusted."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from orchestrator import limits
from orchestrator.demands import ids, order_file
from orchestrator.errors import BadInput, NotFound, Refused, Unavailable
from orchestrator.sandbox import agent_files, sandbox_paths
from orchestrator.text import decoding


def _path(demand_id: str, name: str) -> str:
    return f"{sandbox_paths.SHELF}/{order_file.path_of(ids.clean(demand_id), name)}"


def holds_order(root: Path, demand_id: str) -> bool:
    return agent_files.head(root, _path(demand_id, order_file.ORDER), 0) is not None


def prompt(demand_id: str) -> str:
    return (
        f"Carry out the curation order {demand_id}. Your context has its instructions and its items. "
        f"Write your result to {_path(demand_id, order_file.RESULT)}, and change nothing else."
    )


def read(root: Path, demand_id: str) -> str:
    path = _path(demand_id, order_file.RESULT)
    data = agent_files.head(root, path, limits.RESULT_BYTES)
    if data is None:
        raise NotFound(f"There is no result at {path}, so the order {demand_id} stays open.")
    return decoding.decode(data, path, limits.RESULT_BYTES)


def objection(root: Path, demand_id: str, check: Callable[[str], object]) -> str:
    """What to tell a curator that is about to stop. Empty if its result would be applied."""
    with suppress(Unavailable):
        try:
            check(read(root, demand_id))
        except (BadInput, Refused) as problem:
            return f"{problem}\nWrite the whole corrected result to `{_path(demand_id, order_file.RESULT)}`."
    return ""
