"""Context packages."""

from orchestrator.app.workspace import Workspace
from orchestrator.package.build import Meter, Package, build, measure


class Packages:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def build(
        self, demand_id: str, *, budget: int | None = None, at: str | None = None, audience: str | None = None
    ) -> Package:
        """The demand's package within `budget` tokens, from the newest knowledge or the commit `at`.

        `audience` is the kind of agent that it is for. The default is that of the sandbox or the token.
        """
        return build(self._workspace.revision(at, audience), demand_id, budget=budget)

    def meter(
        self, demand_id: str | None = None, *, budget: int | None = None, audience: str | None = None
    ) -> Meter:
        """Where a package's tokens go, even if its rules do not fit.

        With no demand, it measures what all packages share.
        """
        return measure(self._workspace.revision(audience=audience), demand_id, budget)
