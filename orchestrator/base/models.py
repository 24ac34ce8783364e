"""Records that are stored or that people write. A refusal names the file, the key and the cause.

msgspec checks types and limits. This module adds what it lacks: other spellings of a value, checks of our
own, and unknown keys that survive a write.
"""

import json
import re
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from itertools import cycle
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Self, Union, dataclass_transform, get_args, get_origin

import msgspec
from msgspec import Meta, field, structs

from orchestrator.base.code_refs import Anchor
from orchestrator.base.errors import BadInput

_Step = Callable[[Any], Any]


class Before(NamedTuple):
    """In `Annotated`: rewrites a value before its type is checked. It may raise `ValueError`."""

    rewrite: _Step


class After(NamedTuple):
    """In `Annotated`: checks or rewrites a value of the right type. It may raise `ValueError`."""

    check: _Step


def matching(pattern: str) -> After:
    """`Meta(pattern=...)` would be compiled at import, and its `$` lets a final line break through."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"text should match the pattern '{pattern}'")
        return value

    return After(check)


def as_tuple(strings: Sequence[str]) -> tuple[str, ...]:
    """Treat a single string as one item, and not as a sequence of characters."""
    if isinstance(strings, str):
        return (strings,) if strings else ()
    return tuple(strings)


def as_list(value: Any) -> Any:
    return as_tuple(value) if isinstance(value, str) else value


#: A list of strings, which may also be written as a single string.
Strings = Annotated[tuple[str, ...], Before(as_list)]
#: Text that is not empty and can be printed. JSON can spell half of a character.
Text = Annotated[str, Meta(min_length=1), After(lambda text: text.encode().decode())]
#: A time with its zone.
Moment = Annotated[datetime, Meta(tz=True)]


class _ByKeyword(msgspec.StructMeta):
    """A struct does not inherit `kw_only`."""

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        return super().__new__(cls, *arguments, kw_only=True, **options)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class Model(msgspec.Struct, metaclass=_ByKeyword, frozen=True, omit_defaults=True):
    """An immutable value. `checked` validates, and the constructor and `changed` trust their caller.

    Unknown keys are dropped, or refused by a class that is declared with `forbid_unknown_fields=True`.
    """

    @classmethod
    def checked(cls, data: object, name: str) -> Self:
        """Validate `data` from the file that messages call `name`."""
        try:
            record: Self = _record(cls, data)
        except _Refusal as refusal:
            reason, *keys = refusal.args
            where = f"{name}, key `{'.'.join(map(str, keys))}`" if keys else name
            raise BadInput(f"{where}: {reason[0].lower()}{reason[1:]}.") from None
        return record

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        """Like `checked`, for a caller that needs no message. Raises `ValueError`."""
        try:
            record: Self = _record(cls, msgspec.json.decode(text))
        except RecursionError:
            raise ValueError("nested too deeply") from None
        return record

    @property
    def fields(self) -> dict[str, Any]:
        return structs.asdict(self)

    def changed(self, **fields: Any) -> Self:
        return structs.replace(self, **fields)

    def as_dict(
        self, *, only: Container[str] | None = None, without: Container[str] = (), defaults: bool = True
    ) -> dict[str, Any]:
        """As it is stored: JSON's types, in the order of the fields."""
        layout = _layout(type(self))
        stored = {
            key: value if type(value) is str else _plain(value, defaults)
            for key, default, value in zip(layout.keys, layout.defaults, structs.astuple(self), strict=True)
            if (defaults or value != default) and key not in without and (only is None or key in only)
        }
        unknown = stored.pop(_UNKNOWN, "")
        # NaN and Infinity are not JSON.
        return stored | json.loads(unknown, parse_constant=lambda _: None) if unknown else stored

    def as_json(self, *, only: Container[str] | None = None, defaults: bool = True, indent: int = -1) -> str:
        encoded = msgspec.json.encode(self.as_dict(only=only, defaults=defaults))
        return (encoded if indent < 0 else msgspec.json.format(encoded, indent=indent)).decode()

    def packed(self) -> str:
        """JSON for a cache: quick both ways, and not the stored form."""
        return msgspec.json.encode(self).decode()

    @classmethod
    def unpacked(cls, packed: str | bytes) -> Self:
        return msgspec.json.decode(packed, type=cls)


class StoredModel(Model):
    """Keys that a later release adds survive a write by this one."""

    #: Those keys as JSON text, which keeps the record hashable.
    _unknown: str = ""


_UNKNOWN = "_unknown"


def _plain(value: Any, defaults: bool) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Anchor):
        return value.stored()
    if isinstance(value, tuple | list):
        return [_plain(item, defaults) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item, defaults) for key, item in value.items()}
    return value.as_dict(defaults=defaults) if isinstance(value, Model) else msgspec.to_builtins(value)


class _Layout(NamedTuple):
    keys: tuple[str, ...]
    defaults: tuple[Any, ...]
    #: By key, for the fields that msgspec cannot read alone.
    steps: dict[str, _Step]
    known: frozenset[str]


@cache
def _layout(shape: type[Model]) -> _Layout:
    fields, keys = structs.fields(shape), shape.__struct_encode_fields__
    return _Layout(
        keys,
        tuple(one.default_factory() if callable(one.default_factory) else one.default for one in fields),
        {one.encode_name: step for one in fields if (step := _step(one.type))},
        frozenset(keys) - {_UNKNOWN},
    )


class _Refusal(ValueError):
    """Its arguments are the reason, and then the keys that lead to the value."""


def _at(key: object, step: _Step, value: Any) -> Any:
    try:
        return step(value)
    except _Refusal as refusal:
        raise _Refusal(refusal.args[0], key, *refusal.args[1:]) from None
    except UnicodeError:
        raise _Refusal("input should be valid Unicode", key) from None
    except ValueError as error:
        raise _Refusal(str(error), key) from None


def _record(shape: type[Model], data: Any) -> Any:
    if isinstance(data, dict):
        _, _, steps, known = _layout(shape)
        unknown = {} if data.keys() <= known else {key: data[key] for key in data if key not in known}
        if unknown and shape.__struct_config__.forbid_unknown_fields:
            raise _Refusal("no such key is known; check its spelling", next(iter(unknown)))
        data = {
            key: _at(key, steps[key], value) if key in steps else value
            for key, value in data.items()
            if key in known
        }
        if unknown and issubclass(shape, StoredModel):
            data[_UNKNOWN] = json.dumps(unknown)
    return _converted(data, shape)


def _step(hint: Any) -> _Step | None:
    """What must be done to a value before msgspec reads it as `hint`, if anything."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        steps = [one.rewrite for one in arguments if isinstance(one, Before)]
        steps += filter(None, [_step(arguments[0])])
        if checks := [one.check for one in arguments if isinstance(one, After)]:
            steps += [partial(_converted, hint=hint), *checks]
        return partial(_in_turn, steps) if len(steps) > 1 else next(iter(steps), None)
    if origin is Literal:
        return partial(_choice, arguments)
    if origin is dict:
        # msgspec would not say under which key the fault is.
        return partial(_entries, *map(_reader, arguments))
    if origin in (tuple, list):
        of_items = [_step(one) for one in arguments if one is not ...]
        return partial(_items, [step or _same for step in of_items]) if any(of_items) else None
    if origin in (Union, UnionType) and arguments[1] is NoneType and (inner := _step(arguments[0])):
        return lambda value: value if value is None else inner(value)
    return partial(_record, hint) if isinstance(hint, _ByKeyword) else _SPELLINGS.get(hint)  # type: ignore[arg-type]


def _reader(hint: Any) -> _Step:
    step = _step(hint) or _same
    return partial(_in_turn, [step, partial(_converted, hint=hint)])


def _same(value: Any) -> Any:
    return value


def _in_turn(steps: list[_Step], value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value


def _items(steps: list[_Step], value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    return [_at(place, step, item) for place, (item, step) in enumerate(zip(value, cycle(steps)))]


def _entries(of_key: _Step, of_value: _Step, value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {_at(key, of_key, key): _at(key, of_value, item) for key, item in value.items()}


def _choice(choices: tuple[str, ...], value: Any) -> Any:
    if value not in choices:
        raise ValueError(f"input should be {', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}")
    return value


def _truth(value: Any) -> bool:
    word = value.lower() if isinstance(value, str) else value
    if word in (True, "true", "yes", "on", "1", "t", "y"):
        return True
    if word in (False, "false", "no", "off", "0", "f", "n"):
        return False
    raise ValueError("input should be true or false")


def _spelled(parse: _Step, value: Any) -> Any:
    if isinstance(value, str | bool):
        with suppress(ValueError, TypeError):
            return parse(value)
    return value


def _time(value: Any) -> Any:
    """A number counts from 1970: in seconds, or in milliseconds if that would be after the year 2600."""
    if type(count := _spelled(float, value)) in (int, float) and not isinstance(value, bool):
        return count / 1000 if 2e10 < abs(count) < 2e15 else count
    return _spelled(datetime.fromisoformat, value.upper().replace("−", "-") if type(value) is str else value)


def _whole(value: str | bool) -> int:
    return int(re.sub(r"\.0+\s*$", "", value) if isinstance(value, str) else value)


#: YAML gives every value as a string, and people quote values elsewhere.
_SPELLINGS: dict[Any, _Step] = {
    bool: _truth,
    int: partial(_spelled, _whole),
    float: partial(_spelled, float),
    datetime: _time,
}
#: msgspec's words, and ours.
_WORDING = {
    r"Object missing.*": "field required",
    r"Invalid enum value.*": "no such value is known",
    r".*surrogates not allowed": "input should be valid Unicode",
    r"(Invalid RFC3339|Invalid epoch|Timestamp is).*": "input should be a time, as in 2026-01-15T12:00:00Z",
    r"Expected `(.+?)( \| null)?`(, got .*)?": r"input should be `\1`",
    r"`str` of length >= 1$": "text that is not empty",
    r"`(array|object)` of length >= 1$": r"`\1` that is not empty",
    r"`str` of length <= (\d+)": r"text of at most \1 characters",
    r"of length <= (\d+)": r"of at most \1 items",
    r">= (\S+)": r"of at least \1",
    r"<= (\S+)": r"of at most \1",
    r"`str \| array`": "text or a list",
    r"`str`": "text",
    r"`int`": "a whole number",
    r"`float`": "a number",
    r"`bool`": "true or false",
    r"`datetime`": "a time",
    r"`array`": "a list",
    r"`object`": "a set of keys with values",
}


def _converted(value: Any, hint: Any) -> Any:
    if type(value) is hint or hint is Any:
        return value
    try:
        return msgspec.convert(value, hint, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        reason, _, path = str(error).partition(" - at ")
    keys = re.findall(r"(?<=[.\[])\w+", path) + re.findall(r"required field `(\w+)`", reason)
    for theirs, ours in _WORDING.items():
        reason = re.sub(theirs, ours, reason)
    raise _Refusal(reason, *keys)
