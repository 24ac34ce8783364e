"""The operations that a server offers, with their arguments checked as their methods declare them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from inspect import Parameter
from operator import attrgetter
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter, create_model

from orchestrator.api.operations import OPERATIONS, Operation
from orchestrator.base import limits
from orchestrator.base.errors import BadInput, Refused
from orchestrator.base.payloads import Payload, Strings
from orchestrator.project import Project
from orchestrator.server.auth.authority import Grant

MOST_BUDGET = 50_000

_Name = Annotated[str, Field(max_length=limits.REASON_BYTES)]
_Names = Annotated[Strings, Field(max_length=100)]
#: How a caller sends a parameter of each type. Any other type is kept.
_BY_TYPE = {str: _Name, str | None: _Name | None, Sequence[str]: _Names, Sequence[str] | None: _Names | None}
#: Arguments whose methods limit their length, and whose type is kept.
_TEXTS = ("text", "title", "spec", "description", "progress", "result", "reason", "waive", "question")
#: Arguments that a server bounds more tightly than their methods do, or whose schema says more.
_BY_NAME = {
    "budget": Annotated[int, Field(ge=1, le=MOST_BUDGET)] | None,
    "delivered": Annotated[tuple[_Name, ...], Field(max_length=limits.DELIVERED_PER_DEMAND)],
    "depth": Annotated[int, Field(ge=1, le=limits.GRAPH_DEPTH)],
    "findings": str | None,
    "from": dict[_Name, _Name],
    "ids": Annotated[_Names, Field(min_length=1)],
    "impact.paths": Annotated[Strings, Field(min_length=1, max_length=10_000)],
    "items": Annotated[Strings, Field(min_length=1, max_length=100_000)],
    "limit": Annotated[int, Field(ge=1, le=50)],
    "minutes": Annotated[int, Field(ge=1, le=limits.CLAIM_MINUTES)],
    "refs": Annotated[Strings, Field(min_length=1, max_length=limits.REFS_PER_READ)],
    "removed": str,
    "verdict": Literal["helped", "wrong"],
}


class _Arguments(Payload):
    model_config = ConfigDict(extra="forbid")


class Verb(Operation):
    @cached_property
    def _parameters(self) -> dict[str, Parameter]:
        return self.arguments(attrgetter(self.method)(Project))

    @property
    def listed_arguments(self) -> list[str]:
        return [name for name in self._parameters if name not in self.unlisted]

    @cached_property
    def takes(self) -> type[Payload]:
        fields: dict[str, Any] = {name: self._field(name, one) for name, one in self._parameters.items()}
        return create_model(f"{self.name.title().replace('_', '')}Arguments", __base__=_Arguments, **fields)

    @cached_property
    def answer(self) -> TypeAdapter[Any]:
        return TypeAdapter(self._gives)

    @cached_property
    def _gives(self) -> Any:
        return self.answer_type(attrgetter(self.method)(Project))

    def run(self, grant: Grant, arguments: object) -> object:
        given = dict(self.takes.checked(arguments, f"The call of `{self.name}`"))
        given |= {name: value for name, value in self.defaults.items() if given[name] is None}
        if self.most_items:
            # The extra one shows whether there are more.
            given["limit"] = given["limit"] or self.most_items + 1
        if given.get(self.chooses_demand) and grant.own_demand:
            # It can claim no other, and may not see the demands that block its own.
            raise Refused(f"This connection is for {grant.own_demand}. Claim that one.")
        if self.means_own_demand(given):
            # Only a parameter that the method itself calls `demand` can do without one.
            is_needed = self._parameters["demand"].name != "demand"
            is_needed &= not (self.works_on_branch and grant.project.workspace.joined)
            given["demand"] = grant.own_demand or (grant.project.sandbox_demand if is_needed else None)
            if given["demand"] is None and is_needed:
                raise BadInput("Name a demand: this connection has none of its own.")
        listed = [name for name, one in self._parameters.items() if one.kind is one.VAR_POSITIONAL]
        values = given.pop(listed[0]) if listed else ()
        named = {self._parameters[name].name: value for name, value in given.items() if value is not None}
        result = attrgetter(self.method)(grant.project)(*values, **named)
        if self.emptied:
            return replace(result, **dict.fromkeys(self.emptied, ()))
        return self._gives(result) if isinstance(result, list) else result

    def _field(self, name: str, parameter: Parameter) -> tuple[object, object]:
        if name == "demand":
            return _Name | None, None
        declared = parameter.annotation
        kind = declared if name in _TEXTS else _BY_TYPE.get(declared, declared)
        default = ... if parameter.default is parameter.empty else parameter.default
        return _BY_NAME.get(f"{self.name}.{name}", _BY_NAME.get(name, kind)), self.defaults.get(name, default)


VERBS = {name: Verb(**vars(one)) for name, one in OPERATIONS.items() if one.description}
#: Those that MCP offers.
TOOLS = {name: verb for name, verb in VERBS.items() if not verb.rest_only}
