"""What an agent may do to memory. A caller who is no `Agent` is a person, or acts for one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Agent:
    #: The demand that it was given, by its token or its sandbox.
    demand: str | None
