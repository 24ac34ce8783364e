"""Validation of what others send: forges' payloads, calls, an order's result, and the server's own files.

pydantic is slow to import, so only the commands that read these may load this module.
"""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from orchestrator.base.errors import BadInput
from orchestrator.base.models import as_list

#: A list of strings, which may also be written as a single string.
Strings = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class Payload(BaseModel):
    """A validated, immutable value. Its validator is built on first use, to keep start-up short."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def checked(cls, data: object, name: str) -> Self:
        """Validate `data` from the file that messages call `name`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise BadInput(next(complaints(error, name))) from None


def complaints(error: ValidationError, name: str) -> Iterator[str]:
    """A sentence for each thing that is wrong with the data that messages call `name`."""
    for one in error.errors(include_input=False):
        key = ".".join(str(part) for part in one["loc"] if part != "[key]")
        reason = one["msg"].removeprefix("Value error, ").replace("valid tuple", "valid list")
        if one["type"] == "extra_forbidden":
            reason = "no such key is known; check its spelling"
        where = f"{name}, key `{key}`" if key else name
        yield f"{where}: {reason[0].lower()}{reason[1:]}."
