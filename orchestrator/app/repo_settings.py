"""Change what `orchestrator.toml` says of the source repositories."""

from collections.abc import Callable, MutableMapping
from typing import Any

from orchestrator import limits
from orchestrator.config import CONFIG_PATH, parse_config
from orchestrator.errors import BadInput
from orchestrator.store.snapshot import Draft
from orchestrator.text import decoding


def edit_repos(draft: Draft, change: Callable[[MutableMapping[str, Any]], object]) -> None:
    """Change the `repos` table, and keep people's comments."""
    import tomlkit

    document = tomlkit.parse(
        decoding.decode(draft.read(CONFIG_PATH) or b"", CONFIG_PATH, limits.CONFIG_BYTES)
    )
    if "repos" not in document:
        document["repos"] = tomlkit.table(is_super_table=True)
    repos: Any = document["repos"]
    change(repos)
    edited = tomlkit.dumps(document).encode()
    try:
        changed = parse_config(edited) != draft.config
    except BadInput:
        # tomlkit puts a new table in the middle of dotted keys.
        raise BadInput(
            f"{CONFIG_PATH} cannot be edited as it is written. Give each repository a [repos.NAME] table."
        ) from None
    if changed:
        draft.put(CONFIG_PATH, edited)
