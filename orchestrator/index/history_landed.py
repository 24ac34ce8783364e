"""`changes/`: each merge or direct commit on the branch, with only the paths that companions need."""

import re
from collections.abc import Mapping
from functools import lru_cache

from orchestrator.index.classify import role_of
from orchestrator.index.model import EDITED, EDITED_SOURCE, NEW, NEW_SOURCE

#: A change to more files than this is a bulk edit, such as a reformatting.
BULK = 30
_RELEASE = re.compile(
    r"(?i)^(?:(?:chore|build)\W+)?(?:release\b(?! (?:the|a|an|all) )|v?\d+\.\d+[\w.-]*$|version packages"
    r"|bump\b|prepare\b.{0,30}(?:release|\d+\.\d+|next development)|\[maven-release"
    r"|Merge pull request \S+ from \S*release)"
)

_role = lru_cache(maxsize=16384)(role_of)


def marked(subject: str, statuses: Mapping[str, str]) -> tuple[str, ...]:
    """Each path prefixed with its mark, given Git's status letters. Tests and deleted files are left out.

    Empty for a release, a bulk edit, or a change to no source file.
    """
    if len(statuses) > BULK or _RELEASE.search(subject):
        return ()
    found = []
    for path, status in statuses.items():
        if status != "D" and (role := _role(path)) != "test":
            new, edited = (NEW_SOURCE, EDITED_SOURCE) if role == "source" else (NEW, EDITED)
            found.append((new if status == "A" else edited) + path)
    return tuple(found) if any(one[0] in (EDITED_SOURCE, NEW_SOURCE) for one in found) else ()
