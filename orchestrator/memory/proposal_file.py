"""A change that waits for a person, in `proposed/`. Nothing there is loaded or recalled."""

import hashlib
import json
import logging
from typing import Literal

from orchestrator.base import audiences, clock, limits
from orchestrator.base.errors import BadInput, Refused
from orchestrator.base.models import Model, Strings
from orchestrator.base.patterns import regex
from orchestrator.demands.demand_folder import parse_record
from orchestrator.demands.order_file import Action
from orchestrator.memory.memory_file import Memory
from orchestrator.store.snapshot import Draft, Snapshot

log = logging.getLogger(__name__)

FOLDER = "proposed"
_REF = regex(rf"(?:{FOLDER}/)?([0-9a-f]{{12}})(?:\.json)?")


class Scope(Model):
    """How a memory is given to agents, and to which."""

    kind: str
    repos: Strings = ()
    audience: audiences.Audiences = ()

    @classmethod
    def of(cls, memory: Memory) -> "Scope":
        return cls(
            kind=memory.kind, repos=tuple(sorted(memory.repos)), audience=tuple(sorted(memory.audience))
        )

    def __str__(self) -> str:
        repos, agents = ", ".join(self.repos) or "every repository", ", ".join(self.audience) or "every agent"
        return f"{self.kind} in {repos}, for {agents}"


class Proposal(Model):
    #: The name of its file.
    id: str = ""
    #: A rule, a wiki page or a memory.
    ref: str
    action: Literal[Action, "write", "rescope"]
    #: The whole file for `write`, and otherwise the verdict's new text.
    text: str = ""
    other: str = ""
    #: For `rescope`, what the memory would get.
    scope: Scope | None = None
    #: One of the `shown.Hashes` of each record that it changes. Empty for a file that is new.
    based_on: dict[str, str]
    #: For a verdict that ties a record to its code and sources, the hash of their state.
    grounds: str = ""
    reason: str = ""
    sources: tuple[str, ...] = ()
    by: str = ""
    demand: str = ""
    date: str = ""

    @property
    def path(self) -> str:
        return path_of(self.id)

    @property
    def summary(self) -> str:
        verb = self.action if self.action != "write" else "change" if self.based_on.get(self.ref) else "add"
        return f"{verb.capitalize()} {self.ref}" + f": {self.reason}" * bool(self.reason)


def path_of(proposal_id: str) -> str:
    return f"{FOLDER}/{proposal_id}.json"


def is_path(path: str) -> bool:
    named = _REF.fullmatch(path)
    return named is not None and path == path_of(named[1])


def find(snapshot: Snapshot, given: str) -> Proposal | None:
    """By its id or its path. Raises `BadInput` if it is malformed."""
    named = _REF.fullmatch(given)
    data = snapshot.read(path := path_of(named[1])) if named else None
    if named is None or data is None:
        return None
    return Proposal.checked(parse_record(data, path), path).changed(id=named[1])


def load_all(snapshot: Snapshot) -> list[Proposal]:
    found: list[Proposal] = []
    for name in snapshot.names(FOLDER):
        try:
            found += filter(None, [find(snapshot, f"{FOLDER}/{name}")])
        except BadInput as problem:
            log.warning(f"Passed over a proposal: {problem}")
    return found


def save(draft: Draft, proposal: Proposal) -> Proposal:
    """The same change has the same id, whoever proposes it, and is stored once."""
    change = proposal.as_json(only={"ref", "action", "text", "other", "based_on", "grounds"})
    change += str(proposal.scope or "")
    proposal_id = hashlib.sha256(change.encode()).hexdigest()[:12]
    if stored := find(draft, proposal_id):
        return stored
    if len(draft.names(FOLDER)) >= limits.WAITING_PROPOSALS:
        raise Refused(f"{limits.WAITING_PROPOSALS} proposed changes wait already. A person must review some.")
    proposal = proposal.changed(id=proposal_id, date=clock.stamp(clock.now()))
    fields = proposal.as_dict(without={"id"}, defaults=False)
    draft.put(path_of(proposal_id), json.dumps(fields, ensure_ascii=False, indent=2) + "\n")
    return proposal
