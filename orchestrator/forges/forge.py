"""What a module must offer to be a tracker or a forge. `forge_registry` lists the modules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

from orchestrator import limits
from orchestrator.demands.spec import Spec
from orchestrator.errors import BadInput
from orchestrator.forges.event_model import Event
from orchestrator.text import decoding

#: With their names in lower case.
Headers = Mapping[str, str]


@dataclass(frozen=True)
class Delivery:
    """One webhook."""

    #: The parsed body.
    payload: Mapping[str, Any]
    #: Empty for a body that was saved without them.
    headers: Headers = field(default_factory=dict)
    #: What messages call the body.
    origin: str = "The payload"

    def __post_init__(self) -> None:
        if not isinstance(self.payload, Mapping):
            raise BadInput(f"{self.origin} is not a JSON object. Pass the body of a webhook.")

    @classmethod
    def saved_at(cls, path: str, headers: Headers) -> Self:
        body = decoding.read_file(Path(path), limits.EVENT_BYTES)
        return cls(decoding.parse_json(body, path), headers, path)


class Tracker(Protocol):
    """Something whose issues can be given as a demand's spec."""

    #: As its makers spell it.
    NAME: str

    def ticket(self, export: Mapping[str, Any]) -> Spec | None:
        """The issue in an export, an API's answer or a webhook's body. None if it is not this tracker's."""


class Forge(Tracker, Protocol):
    """A tracker whose events are acted on."""

    #: The variable in which its CI names the job's checkout.
    CHECKOUT_VARIABLE: str

    def recognise(self, delivery: Delivery) -> bool:
        """Whether this forge sent it: by the headers if there are any, and else by the body's keys."""

    def verify(self, headers: Headers, body: bytes, secret: str) -> bool:
        """Whether the sender knew `secret`. It compares in constant time. An empty secret passes nothing."""

    def parse(self, delivery: Delivery) -> Event:
        """What happened. An event of no interest is `Ignored`, and a malformed one raises `BadInput`."""

    def job(self, variables: Mapping[str, str]) -> Delivery | Event | None:
        """What started the CI job that has these variables. None if the job is not this forge's."""
