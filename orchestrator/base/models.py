"""Validation of data from outside, with messages that name the file and the key."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from orchestrator.base.errors import BadInput


def as_tuple(strings: Sequence[str]) -> tuple[str, ...]:
    """Treat a single string as one item, and not as a sequence of characters."""
    if isinstance(strings, str):
        return (strings,) if strings else ()
    return tuple(strings)


def as_list(value: Any) -> Any:
    return as_tuple(value) if isinstance(value, str) else value


#: A list of strings, which may also be written as a single string.
Strings = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class Model(BaseModel):
    """A validated, immutable value. Its validator is built on first use, to keep start-up short."""

    model_config = ConfigDict(frozen=True, defer_build=True, populate_by_name=True)

    @classmethod
    def checked(cls, data: object, name: str) -> Self:
        """Validate `data` from the file that messages call `name`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise BadInput(next(complaints(error, name))) from None

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Raises `ValueError`."""
        return cls.model_validate_json(text)

    @property
    def fields(self) -> dict[str, Any]:
        return dict(self)

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def as_dict(self, *, only: Any = None, without: Any = None, defaults: bool = True) -> dict[str, Any]:
        return self.model_dump(
            mode="json", by_alias=True, include=only, exclude=without, exclude_defaults=not defaults
        )

    def as_json(self, *, only: Any = None, defaults: bool = True, indent: int | None = None) -> str:
        return self.model_dump_json(include=only, exclude_defaults=not defaults, indent=indent)


class StoredModel(Model):
    """A stored value. Keys that a later release adds survive a write by this one."""

    model_config = ConfigDict(extra="allow")


def complaints(error: ValidationError, name: str) -> Iterator[str]:
    """A sentence for each thing that is wrong with the data that messages call `name`."""
    for one in error.errors(include_input=False):
        key = ".".join(str(part) for part in one["loc"] if part != "[key]")
        reason = one["msg"].removeprefix("Value error, ").replace("valid tuple", "valid list")
        if one["type"] == "extra_forbidden":
            reason = "no such key is known; check its spelling"
        where = f"{name}, key `{key}`" if key else name
        yield f"{where}: {reason[0].lower()}{reason[1:]}."
