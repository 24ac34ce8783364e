"""A curator's result. Each entry is read by itself, so that one mistake does not hide the next."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from pydantic import ConfigDict, Field, StringConstraints, ValidationError, model_validator

from orchestrator.base import limits
from orchestrator.base.errors import BadInput
from orchestrator.base.payloads import Payload, Strings, complaints
from orchestrator.demands.order_file import Action
from orchestrator.rules.rule_file import Load
from orchestrator.text import decoding, fences
from orchestrator.text.display import one_line
from orchestrator.text.redaction import credential_families

_NAME = "The result"
_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Line = Annotated[_Words, StringConstraints(max_length=limits.REASON_BYTES)]
_Refs = Annotated[Strings, Field(max_length=limits.REFS_PER_PAGE)]


class _Entry(Payload):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """Drop null and empty values, which language models write for keys that they do not need."""
        return {k: v for k, v in given.items() if v not in (None, "")} if isinstance(given, dict) else given


class Verdict(_Entry):
    ref: _Line
    action: Action
    reason: _Line
    text: str = ""
    #: The other memory of a `merge` or a `supersede`.
    other: str = Field("", alias="with")


class PageEntry(_Entry):
    path: _Line
    text: _Words
    sources: _Refs = ()
    reason: str = ""
    #: None keeps what the page has.
    entity: str | None = None
    aliases: _Refs | None = None
    anchors: _Refs | None = None
    relations: list[dict[str, str]] | None = None


class RuleEntry(_Entry):
    name: _Line
    reason: _Line
    #: Empty keeps the text of a rule that only gets `checks`.
    text: str = ""
    #: As front matter has them. None keeps those that the rule has.
    checks: list[dict[str, Any]] | None = None
    sources: _Refs = ()
    load: Load | None = None
    paths: _Refs | None = None
    repos: _Refs | None = None
    description: str | None = None


E = TypeVar("E", bound=_Entry)


@dataclass
class Result:
    #: A hash of the content that ignores white space and the order of keys.
    digest: str
    #: Each entry comes with its label for error messages, such as `verdicts[0]`.
    verdicts: list[tuple[str, Verdict]] = field(default_factory=list)
    pages: list[tuple[str, PageEntry]] = field(default_factory=list)
    rules: list[tuple[str, RuleEntry]] = field(default_factory=list)
    #: Why other entries could not be read.
    problems: list[str] = field(default_factory=list)


def parse(source: str) -> Result:
    given = decoding.parse_json(
        fences.unfenced_json(decoding.clean(source, _NAME, limits.RESULT_BYTES)), _NAME
    )
    if not isinstance(given, dict):
        raise BadInput(f"{_NAME} is not a JSON object with `verdicts`, `pages` or `rules`.")
    result = Result(hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest())
    result.verdicts += _entries(given.pop("verdicts", None), "verdicts", "ref", Verdict, result.problems)
    result.pages += _entries(given.pop("pages", None), "pages", "path", PageEntry, result.problems)
    result.rules += _entries(given.pop("rules", None), "rules", "name", RuleEntry, result.problems)
    result.problems += (
        f"`{one_line(key, 50)}`: only `verdicts`, `pages` and `rules` are known." for key in given
    )
    return result


def _entries(
    listed: object, key: str, named_by: str, shape: type[E], problems: list[str]
) -> Iterator[tuple[str, E]]:
    if not isinstance(listed, list | None) or len(listed or ()) > limits.ENTRIES_PER_RESULT:
        problems.append(f"`{key}`: it must be a list of at most {limits.ENTRIES_PER_RESULT} objects.")
        return
    for number, given in enumerate(listed or ()):
        name = given.get(named_by) if isinstance(given, dict) else None
        where = f"{key}[{number}]" + (
            f" ({one_line(ascii(name)[1:-1], 100)})" if isinstance(name, str) else ""
        )
        try:
            yield where, shape.model_validate(_cleaned(given))
        except ValidationError as error:
            problems += complaints(error, where)
        except BadInput as problem:
            problems.append(f"{where}: {problem}")


def _cleaned(value: Any) -> Any:
    """Clean every string.

    A credential is refused and not redacted, since redaction could change the meaning.
    """
    if isinstance(value, dict):
        return {_cleaned(key): _cleaned(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_cleaned, value))
    if not isinstance(value, str):
        return value
    text = decoding.clean(value, "It", limits.RULE_BYTES)
    if families := credential_families(text):
        raise BadInput(f"It holds a credential ({', '.join(families)}). Take it out.")
    return text
