"""An audience is a kind of agent, such as `reviewer`. It decides what is relevant, and hides nothing."""

from collections.abc import Collection, Iterable
from typing import Annotated

from orchestrator.base.errors import BadInput
from orchestrator.base.models import After, Strings
from orchestrator.base.patterns import regex
from orchestrator.text.display import one_line

NAME = regex(r"[a-z][a-z0-9_-]{0,39}")


def clean(given: str) -> str:
    """The normalised name of an audience, or empty for none."""
    name = given.strip().lower()
    if name and not NAME.fullmatch(name):
        raise BadInput(
            f"'{one_line(given, 60)}' cannot be an audience. Use up to 40 letters, digits, '-' and '_', "
            "as in reviewer."
        )
    return name


def clean_all(given: Iterable[str]) -> tuple[str, ...]:
    """The sorted, distinct audiences. Each string may be a list with commas."""
    return tuple(sorted({clean(name) for listed in given for name in listed.split(",")} - {""}))


def _stored(given: Iterable[str]) -> tuple[str, ...]:
    try:
        return clean_all(given)
    except BadInput as problem:
        raise ValueError(str(problem).removesuffix(".")) from None


#: The key `audience` of a file. A bad name is an error, or else its record would go to every agent.
Audiences = Annotated[Strings, After(_stored)]


def reaches(own: Collection[str], audience: str) -> bool:
    """Whether a record for the audiences `own` is given to `audience`. With none, it is for every agent."""
    return not own or audience in own


def joined(one: Collection[str], other: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted({*one, *other})) if one and other else ()
