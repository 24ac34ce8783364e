"""Is the knowledge sound, and can this machine work with it? Neither check makes a commit."""

from dataclasses import dataclass

from orchestrator.app import doctor, verify_knowledge
from orchestrator.app.doctor import Probed
from orchestrator.app.workspace import Workspace
from orchestrator.demands import artifact_refs
from orchestrator.problems import Problem
from orchestrator.store.blobs.choose_store import store_at_hand
from orchestrator.store.blobs.content import Contents


@dataclass(frozen=True)
class Verification:
    commit: str
    problems: tuple[Problem, ...]
    #: What could not be checked here, and why.
    unchecked: tuple[str, ...]


@dataclass(frozen=True)
class Diagnosis:
    checks: tuple[Probed, ...]
    #: The checks that failed, each with its subject as the path.
    problems: tuple[Problem, ...]


class Checks:
    """Checks of the knowledge, and of this machine's access to it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def verify(self) -> Verification:
        """Check every file of the newest commit, and each artifact's object if a store is available."""
        snapshot = self._workspace.read()
        problems = list(verify_knowledge.problems(snapshot))
        unchecked = []
        if attached := list(artifact_refs.of_project(snapshot)):
            if store := store_at_hand(self._workspace.store.branch):
                problems += verify_knowledge.missing_objects(attached, Contents(store, snapshot.config))
            else:
                unchecked.append(
                    "The objects of artifacts were not looked for: ORCHESTRATOR_STORE is not set."
                )
        by_path = sorted(dict.fromkeys(problems), key=lambda problem: problem.path)
        return Verification(snapshot.commit, tuple(by_path), tuple(unchecked))

    def doctor(self) -> Diagnosis:
        """Try Git, the cache, reading, writing, the object store and each source repository."""
        checks = tuple(doctor.probe_all(self._workspace))
        return Diagnosis(checks, tuple(Problem(c.subject, c.message) for c in checks if not c.ok))
